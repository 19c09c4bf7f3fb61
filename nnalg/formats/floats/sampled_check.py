"""Float weights for other programs, handed over only if they still compute the network."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import sympy as sp

from nnalg.algebra.affine import Affine
from nnalg.algebra.certificate import Certificate, in_input_order
from nnalg.algebra.network import Network
from nnalg.formats.floats.accuracy import output_eps, smallest_eps
from nnalg.formats.floats.domains import around, sample_points
from nnalg.passes.lowering.float_layers import rounded
from nnalg.passes.lowering.layers import affine_layers
from nnalg.passes.values.measured_rounding import (
    affordable_points,
    box_corners,
    measure_rounding,
    seeded_points,
)
from nnalg.scalars.float_types import DOUBLE, SINGLE, element_type
from nnalg.scalars.ranges import Range, is_rectangle, read_ranges
from nnalg.support import limits
from nnalg.support.errors import LimitError, NnalgError, brief

#: Ordinary rounding, relative to the size of an output.
ORDINARY = {SINGLE: 3e-4, DOUBLE: 1e-9}
#: The same for an interpolant, relative to its largest sample. A large L costs digits.
INTERPOLANT = 1e-6
#: Other points, and programs that add in another order, err somewhat more than the sample.
MARGIN = 2

_SECONDS = 30  # for tightening a certificate


class RoundingError(NnalgError):
    """Floats would compute something other than the network."""

    def __init__(self, message: str, rounding: float = np.inf) -> None:
        super().__init__(message)
        self.rounding = rounding


class _Damage(NamedTuple):
    """At the point and output where rounding is largest against what is allowed."""

    rounding: float
    allowed: float
    #: What sets the allowance, as words that follow "more than".
    reason: str
    where: str


def require_exportable(net: Any, purpose: str) -> None:
    if not isinstance(net, Network):
        raise NnalgError(f"{purpose} takes a network first, not {brief(net)}.")
    if net.free_symbols:
        names = ", ".join(sorted({symbol.name for symbol in net.free_symbols}))
        raise NnalgError(
            f"Float weights need a value for {names}. Fill it in with .subs(...), or save to "
            ".nnx, which keeps symbols."
        )


def checked_layers(net: Network, ranges: Sequence[Any], dtype: np.dtype) -> list[Affine]:
    """The layers in floats."""
    boxes = _boxes(net, ranges)
    try:
        doubles = list(affine_layers(net, rounded=True))
    except LimitError:
        raise
    except NnalgError:
        raise RoundingError(
            f"{net.outline()} has a weight too large for any float. Save to .nnx, which is exact."
        ) from None
    layers = [rounded(layer, dtype) for layer in doubles]
    damage = _worst_damage(net, layers, boxes, dtype)
    if damage.rounding <= damage.allowed:
        return layers
    advice = "Save to .nnx, which is exact"
    if dtype == SINGLE and (other := _worst_damage(net, doubles, boxes, DOUBLE))[0] <= other[1]:
        advice = f"Use dtype float64, where it is {other.rounding:.2g}"
    elif net.is_complex:
        advice = "Save to .npz or .nnx, which keep every digit"
    elif net.written_pairs:
        advice += "; a larger q or eps, or approximate(...), gives weights that floats can run"
    if net.certificate and (tol := net.certificate.tol) is not None:
        if smaller := tol_with_room(float(tol), damage.rounding):
            advice += (
                f". A smaller tol may leave room: approximate with tol={smaller:.2g}, and save "
                f"net.with_certificate(certify(net, target, *ranges, tol={float(tol):.4g})); "
                "the command nnalg approximate -o does both"
            )
        elif damage.rounding > tol:
            advice += ", or approximate with a larger tol"
        if net.hidden > 1 and not net.is_complex:
            advice += '. With minimize="depth" (--minimize depth) a network rounds less'
    raise RoundingError(
        f"In {element_type(dtype, net.is_complex)} the weights of {net.outline()} compute "
        f"something else: rounding reaches {damage.rounding:.2g} {damage.where}, more than "
        f"{damage.reason}. {advice}.",
        damage.rounding,
    )


def tol_with_room(tol: float, rounding: float) -> float | None:
    """A tolerance to build for, so that this much rounding, and a little more, stays in `tol`."""
    smaller = 0.95 * tol - 1.25 * rounding
    return float(f"{smaller:.2g}") if smaller > tol / 20 else None


def checked_on(net: Network, ranges: Sequence[Any]) -> str:
    """Words for where `checked_layers` runs the weights."""
    return " and ".join(dict.fromkeys(map(_box_text, _boxes(net, ranges))))


def _box_text(box: Sequence[Range]) -> str:
    def text(end: sp.Expr) -> str:
        return f"{float(end):.15g}" if end.is_Rational else str(end)

    sides = (f"[{text(low)}, {text(high)}]" for _, low, high in box[:3])
    return f"on {', '.join(sides)}" + ", ..." * (len(box) > 3)


def _takes_complex(net: Network) -> bool:
    return net.is_complex and all(kind.is_complex for kind in net.kinds)


def _boxes(net: Network, ranges: Sequence[Any]) -> list[Sequence[Range]]:
    """The user's ranges, else the certificate's, else [-1, 1] and the box around any samples."""
    limits.require(net.input_dim, limits.WIDTH, "inputs")
    if not ranges:
        own = net.certificate.ranges if net.certificate else ()
        if len(own) == net.input_dim:
            return [[_bounded(*given) for given in own]]
        corner = 1 + sp.I if _takes_complex(net) else sp.S.One
        names, samples = [sp.Symbol("x")] * net.input_dim, sample_points(net)
        usual = [(name, -corner, corner) for name in names]
        return [usual, around(samples, names)] if samples.size else [usual]
    box = in_input_order(net.certificate, read_ranges(ranges))
    net.require_ranges(box)
    for symbol, *ends in box:
        if not all(end.is_number and end.is_finite and abs(end) < 1e300 for end in ends):
            raise NnalgError(f"Floats are checked on finite ranges. Give {symbol} two numbers.")
    if any(map(is_rectangle, box)) and not all(kind.is_complex for kind in net.kinds):
        raise NnalgError(f"{net.outline()} has a real activation, so its ranges must be real.")
    return [box]


def _bounded(symbol: sp.Symbol, low: sp.Expr, high: sp.Expr) -> Range:
    if low == -sp.oo:
        low = sp.Min(-1, high - 2)
    return symbol, low, sp.Max(1, low + 2) if high == sp.oo else high


def _worst_damage(
    net: Network, layers: Sequence[Affine], boxes: Sequence[Sequence[Range]], dtype: np.dtype
) -> _Damage:
    count = affordable_points(layers)
    places = {_box_text(box): seeded_points(box_corners(box), count, dtype) for box in boxes}
    samples, floor = sample_points(net), np.zeros(1)
    if samples.size:
        # Between far samples an interpolant is huge, which would excuse missing the samples.
        low, high = box_corners(boxes[-1]).real
        samples = np.where(np.isnan(samples), (low + high) / 2, samples)
        samples = np.random.default_rng(0).permutation(samples, axis=1)
        floor = INTERPOLANT * _largest_outputs(net, samples[:, : 64 * count])
        if (inside := ((low <= samples) & (samples <= high)).all(axis=0)).any():
            places[f"at its samples {_box_text(boxes[-1])}"] = samples[:, inside][:, :count]
    found = (_damage(net, layers, points, dtype, floor, where) for where, points in places.items())
    return max(found, key=lambda damage: (damage.rounding > damage.allowed, damage.rounding))


def _largest_outputs(net: Network, points: np.ndarray) -> np.ndarray:
    """In plain floats, which are quick enough for many points."""
    run = net._float_program
    batches = np.array_split(points, -(-points.shape[1] // run.points_at_once), axis=1)
    with np.errstate(all="ignore"):
        largest: np.ndarray = np.max([np.abs(run(batch)).max(axis=1) for batch in batches], axis=0)
    return largest


def _damage(
    net: Network,
    layers: Sequence[Affine],
    points: np.ndarray,
    dtype: np.dtype,
    floor: np.ndarray,
    where: str,
) -> _Damage:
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
            found.append(_Damage(float(errors[output]), limit, reason.format(limit), where))
    return max(found, key=lambda damage: damage.rounding > damage.allowed)


def _allowances(
    net: Network, points: np.ndarray, ordinary: np.ndarray, rounding: float
) -> list[tuple[np.ndarray, str]]:
    """Each bound that rounding must keep, by output, with the words for it."""
    found = []
    certificate = net.certificate
    if certificate and certificate.tol is not None and certificate.upper <= certificate.tol:
        tol, upper = float(certificate.tol), _bound_with_room(net, certificate, rounding)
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
    from nnalg.verify import certify

    tighter = certify(net, certificate.target, *certificate.ranges, tol=goal, timeout=_SECONDS)
    return min(certificate.upper, tighter.upper)
