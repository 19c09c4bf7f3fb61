"""How much rounding a network may show at sample points, where nothing is proved about it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from nnalg.algebra.certificates.certificate import Certificate
from nnalg.algebra.layers.affine import Affine
from nnalg.algebra.network import Network
from nnalg.formats.floats.accuracy import output_eps, smallest_eps
from nnalg.formats.floats.domains import boxes_text, sample_points
from nnalg.passes.values.measured_rounding import (
    affordable_points,
    box_corners,
    measure_rounding,
    seeded_points,
)
from nnalg.scalars.float_types import DOUBLE, SINGLE
from nnalg.scalars.ranges import Range
from nnalg.verify.certifying import certify

#: Ordinary rounding, relative to the size of an output.
ORDINARY = {SINGLE: 3e-4, DOUBLE: 1e-9}
#: The same for an interpolant, relative to its largest sample. A large L costs digits.
INTERPOLANT = 1e-6
#: Other points, and programs that add in another order, err somewhat more than the sample.
MARGIN = 2

_SECONDS = 30  # for tightening a certificate


class SampledRounding(NamedTuple):
    """At the point and output where rounding is largest against what is allowed."""

    rounding: float
    allowed: float
    #: What sets the allowance, as words that follow "more than".
    reason: str
    where: str

    @property
    def is_allowed(self) -> bool:
        return self.rounding <= self.allowed


def sampled_rounding(
    net: Network, layers: Sequence[Affine], boxes: Sequence[Sequence[Range]], dtype: np.dtype
) -> SampledRounding:
    count = affordable_points(layers)
    places = {boxes_text([box]): seeded_points(box_corners(box), count, dtype) for box in boxes}
    samples, floor = sample_points(net), np.zeros(1)
    if samples.size:
        # Between far samples an interpolant is huge, which would excuse missing the samples.
        low, high = box_corners(boxes[-1]).real
        samples = np.where(np.isnan(samples), (low + high) / 2, samples)
        samples = np.random.default_rng(0).permutation(samples, axis=1)
        floor = INTERPOLANT * _largest_outputs(net, samples[:, : 64 * count])
        if (inside := ((low <= samples) & (samples <= high)).all(axis=0)).any():
            places[f"at its samples {boxes_text(boxes[-1:])}"] = samples[:, inside][:, :count]
    found = (
        _at_points(net, layers, points, dtype, floor, where) for where, points in places.items()
    )
    return max(found, key=lambda sampled: (not sampled.is_allowed, sampled.rounding))


def _largest_outputs(net: Network, points: np.ndarray) -> np.ndarray:
    """In plain floats, which are quick enough for many points."""
    run = net._float_program
    batches = np.array_split(points, -(-points.shape[1] // run.points_at_once), axis=1)
    with np.errstate(all="ignore"):
        largest: np.ndarray = np.max([np.abs(run(batch)).max(axis=1) for batch in batches], axis=0)
    return largest


def _at_points(
    net: Network,
    layers: Sequence[Affine],
    points: np.ndarray,
    dtype: np.dtype,
    floor: np.ndarray,
    where: str,
) -> SampledRounding:
    """Rounding up to `floor` counts as ordinary."""
    measured = measure_rounding(net, layers, points, dtype)
    with np.errstate(all="ignore"):
        errors = MARGIN * measured.errors
        # An output near zero may be the difference of larger terms.
        size = np.fmax(measured.values, np.fmin(measured.terms, 1))
        ordinary = np.fmin(np.fmax(ORDINARY[dtype] * size, floor), 1e300)
        found = []
        for allowed, reason in _allowances(net, points, ordinary, float(errors.max())):
            output = np.argmax(np.nan_to_num(errors / allowed, nan=0, posinf=np.inf))
            limit = float(allowed[output])
            found.append(SampledRounding(float(errors[output]), limit, reason.format(limit), where))
    return max(found, key=lambda sampled: not sampled.is_allowed)


def _allowances(
    net: Network, points: np.ndarray, ordinary: np.ndarray, rounding: float
) -> list[tuple[np.ndarray, str]]:
    """Each bound that rounding must keep, by output, with the words for it."""
    found = []
    certificate = net.certificate
    if certificate and certificate.rtol is None and certificate.keeps_tolerance:
        tol, upper = float(certificate.tol or 0), _bound_with_room(net, certificate, rounding)
        reason = f"the {{:.2g}} between the certified bound {upper:.4g} and tol {tol:.4g}"
        found.append((np.full(len(ordinary), tol - upper), reason))
    if smallest := smallest_eps(net):
        eps = output_eps(net, points[:, :64])
        # Where later layers damp the eps, they still round as any layer does.
        allowed = np.where(eps > 0, np.maximum(eps, np.minimum(ordinary, smallest)), ordinary)
        found.append((allowed, "the {:.2g} that its eps allows"))
    if not found and certificate and net.is_complex:
        found.append((np.maximum(ordinary, certificate.lower), "its own error of {:.2g}"))
    return found or [(ordinary, "the {:.2g} of ordinary rounding")]


def _bound_with_room(net: Network, certificate: Certificate, rounding: float) -> float:
    """Certifying stops once it is below tol, so more work may leave room for the rounding."""
    goal = float(certificate.tol or 0) - 1.01 * rounding
    if not certificate.lower < goal < certificate.upper:
        return certificate.upper
    tighter = certify(net, certificate.target, *certificate.ranges, tol=goal, timeout=_SECONDS)
    return min(certificate.upper, tighter.upper)
