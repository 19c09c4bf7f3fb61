"""The one way to float weights: with a proof where there is a tolerance, else by sampling."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from nnalg.algebra.certificates.certificate import Certificate
from nnalg.algebra.layers.affine import Affine
from nnalg.algebra.network import Network, require_network
from nnalg.formats.floats.domains import boxes_text, boxes_to_check
from nnalg.formats.floats.sampled_check import sampled_rounding
from nnalg.passes.lowering.float_layers import rounded
from nnalg.passes.lowering.layers import affine_layers
from nnalg.passes.values.piecewise import has_only_rectifiers
from nnalg.scalars.float_types import DOUBLE, SINGLE, element_type
from nnalg.scalars.formatting import bound_text
from nnalg.scalars.ranges import Range, contains
from nnalg.support.clock import Clock, OutOfTime
from nnalg.support.errors import LimitError, NnalgError
from nnalg.verify.certifying import Accuracy, allowed_range
from nnalg.verify.rounding.guarantee import certify_rounded

#: For the proof about a file's weights, when it is written and when it is read.
PROOF_SECONDS = 120


class RoundingError(NnalgError):
    """Floats would compute something other than the network, or might."""

    def __init__(self, message: str, rounding: float = np.inf) -> None:
        super().__init__(message)
        self.rounding = rounding


def require_exportable(net: Any, purpose: str) -> None:
    require_network(net, purpose)
    if net.free_symbols:
        names = ", ".join(sorted({symbol.name for symbol in net.free_symbols}))
        raise NnalgError(
            f"Float weights need a value for {names}. Fill it in with .subs(...), or save to "
            ".nnx, which keeps symbols."
        )


def needs_proof(net: Network) -> bool:
    """Whether its rounding must be proved. No runtime promises an accuracy for tanh or a root."""
    certificate = net.certificate
    if certificate is None or certificate.sampled or not has_only_rectifiers(net):
        return False
    return certificate.tolerance.has_size


def checked_layers(net: Network, ranges: Sequence[Any], dtype: np.dtype) -> list[Affine]:
    """The layers in floats, or a `RoundingError` that says what would work."""
    boxes = _sampled_boxes(net, ranges)
    try:
        doubles = list(affine_layers(net, rounded=True))
    except LimitError:
        raise
    except NnalgError:
        raise RoundingError(
            f"{net.outline()} has a weight too large for any float. Save to .nnx, which is exact."
        ) from None
    layers = [rounded(layer, dtype) for layer in doubles]
    if needs_proof(net) and not (found := _proved(net, layers, dtype)).keeps_tolerance:
        is_pointwise = net.certificate and net.certificate.tolerance.is_pointwise
        raise (_unproved_pointwise if is_pointwise else _unproved)(net, doubles, dtype, found)
    if boxes and not (sampled := sampled_rounding(net, layers, boxes, dtype)).is_allowed:
        advice = _advice_after_sampling(net, doubles, boxes, dtype, sampled.rounding)
        raise RoundingError(
            f"In {element_type(dtype, net.is_complex)} the weights of {net.outline()} compute "
            f"something else: sampled rounding reaches {sampled.rounding:.2g} {sampled.where}, "
            f"more than {sampled.reason}. {advice}.",
            sampled.rounding,
        )
    return layers


def checked_on(net: Network, ranges: Sequence[Any]) -> str:
    """Words for where and how `checked_layers` checks the weights."""
    places = []
    if net.certificate and needs_proof(net):
        places.append(f"{boxes_text([net.certificate.ranges])} (rounding proved)")
    if boxes := _sampled_boxes(net, ranges):
        places.append(f"{boxes_text(boxes)} (rounding sampled)")
    return " and ".join(places)


def tol_with_room(tol: float, rounding: float) -> float | None:
    """A tolerance to build for, so that this much rounding, and a little more, stays in `tol`."""
    smaller = 0.95 * tol - 1.25 * rounding
    return float(f"{smaller:.2g}") if smaller > tol / 20 else None


def _sampled_boxes(net: Network, ranges: Sequence[Any]) -> list[Sequence[Range]]:
    """The boxes that no proof covers."""
    boxes = boxes_to_check(net, ranges)
    if not (net.certificate and needs_proof(net)):
        return boxes
    return [box for box in boxes if not all(map(contains, net.certificate.ranges, box))]


def _proved(net: Network, layers: Sequence[Affine], dtype: np.dtype) -> Certificate:
    certificate = net.certificate
    assert certificate is not None
    if certificate.dtype == dtype.name and certificate.keeps_tolerance:
        return certificate
    known = certificate.unrounded or certificate
    assert known.network is not None
    accuracy = Accuracy(certificate.target, certificate.ranges, certificate.tolerance)
    try:
        with Clock(PROOF_SECONDS, "Bounding the rounding") as clock:
            return certify_rounded(known.network, layers, accuracy, dtype, clock, known)
    except OutOfTime as reason:
        raise RoundingError(
            f"The rounding of {net.outline()} was not proved: {reason}. Save to .nnx, which is "
            "exact, or save net.with_certificate(None), whose rounding is only sampled."
        ) from None


def _unproved(
    net: Network, doubles: Sequence[Affine], dtype: np.dtype, found: Certificate
) -> RoundingError:
    assert found.tol is not None
    assert found.rounding is not None
    tol, total, options = float(found.tol), found.upper + found.rounding, []
    if dtype == SINGLE and _proved(net, doubles, DOUBLE).keeps_tolerance:
        options.append("use dtype float64")
    if tol_with_room(tol, found.rounding):
        options.append(f'build it with approximate(..., dtype="{dtype}"), which leaves room')
    if np.isfinite(total):
        options.append(f"certify it with tol={_above(1.01 * total)}")
    advice = ", or ".join([*options, "save to .nnx, which is exact"])
    cause = "a weight or a sum may overflow"
    if np.isfinite(found.rounding):
        cause = (
            f"its error is at most {_above(found.upper)}, and rounding may add "
            f"{_above(found.rounding)} {boxes_text([found.ranges])}"
        )
    return RoundingError(
        f"In {dtype} the weights of {net.outline()} are not proved to keep tol={tol:.4g}: "
        f"{cause}. To go on, {advice}.",
        found.rounding,
    )


def _unproved_pointwise(
    net: Network, doubles: Sequence[Affine], dtype: np.dtype, found: Certificate
) -> RoundingError:
    assert net.certificate is not None
    assert found.rounding is not None
    tolerance, options = net.certificate.tolerance, []
    accuracy = Accuracy(found.target, found.ranges, tolerance)
    cause = "a weight or a sum may overflow"
    if np.isfinite(found.rounding):
        cause = f"rounding may add {_above(found.rounding)} {boxes_text([found.ranges])}"
        with Clock(PROOF_SECONDS, "Bounding the rounding") as clock:
            spans = [allowed_range(f, found.ranges, tolerance, clock) for f in accuracy.formulas]
        extra = ""
        if not min(least for least, _ in spans):
            cause += ", and rtol alone allows no error where the formula is zero"
            extra = f"tol={float(bound_text(20 * found.rounding, 1, is_upper=True)):g}, "
        elif dtype == SINGLE and _proved(net, doubles, DOUBLE).keeps_tolerance:
            options.append("use dtype float64")
        options.append(f'build it with approximate(..., {extra}dtype="{dtype}"), which leaves room')
    advice = ", or ".join([*options, "save to .nnx, which is exact"])
    return RoundingError(
        f"In {dtype} the weights of {net.outline()} are not proved to keep {tolerance}: {cause}. "
        f"To go on, {advice}."
    )


def _above(value: float) -> str:
    return f"{float(bound_text(value, 3, is_upper=True)):g}"


def _advice_after_sampling(
    net: Network,
    doubles: Sequence[Affine],
    boxes: Sequence[Sequence[Range]],
    dtype: np.dtype,
    rounding: float,
) -> str:
    advice = "Save to .nnx, which is exact"
    if dtype == SINGLE and (other := sampled_rounding(net, doubles, boxes, DOUBLE)).is_allowed:
        advice = f"Use dtype float64, where it is {other.rounding:.2g}"
    elif net.is_complex:
        advice = "Save to .npz or .nnx, which keep every digit"
    elif net.written_pairs:
        advice += "; a larger q or eps, or approximate(...), gives weights that floats can run"
    if net.certificate and (tol := net.certificate.tol) is not None:
        if smaller := tol_with_room(float(tol), rounding):
            advice += (
                f". A smaller tol may leave room: approximate with tol={smaller:.2g}, and save "
                f"net.with_certificate(certify(net, target, *ranges, tol={float(tol):.4g})); "
                "the command nnalg approximate -o does both"
            )
        elif rounding > tol:
            advice += ", or approximate with a larger tol"
    return advice
