"""Boxes with rational corners, and rounding outward."""

import math
from collections.abc import Sequence
from typing import Any

from flint import arb, fmpq

from nnalg.scalars import exact
from nnalg.scalars.balls import rational_end
from nnalg.scalars.exact import Exact
from nnalg.support.threads import working_precision

Box = tuple[tuple[fmpq, fmpq], ...]


def rational_bounds(value: Exact, bits: int = 160) -> tuple[fmpq, fmpq]:
    """Rationals just below and above; a rational value twice."""
    if not isinstance(value, exact.Combination):
        return value, value
    with working_precision(bits):
        enclosure = exact.to_ball(value)
        return rational_end(enclosure.lower()), rational_end(enclosure.upper())


def float_above(value: Any) -> float:
    """The least float that is at least an exact number, or every point of a ball."""
    if isinstance(value, arb):
        if not value.is_finite():
            return math.inf
        end = value.upper()
        nearest = float(end)
        return nearest if arb(nearest) >= end else math.nextafter(nearest, math.inf)
    end = rational_bounds(value)[1]
    nearest = exact.to_float(end)
    if math.isfinite(nearest) and exact.from_float(nearest) >= end:
        return float(nearest)
    return math.nextafter(nearest, math.inf)


def float_below(value: Any) -> float:
    return 0.0 - float_above(-value)


def simplest_between(low: fmpq, high: fmpq) -> fmpq:
    """The binary fraction with the fewest digits in [low, high]."""
    if low <= 0 <= high or low == high:
        return exact.ZERO if low <= 0 <= high else low
    width = high - low
    step = fmpq(2) ** (width.p.bit_length() - width.q.bit_length() + 1)
    while (candidate := (low / step).ceil() * step) > high:
        step /= 2
    return candidate


def middle(low: fmpq, high: fmpq) -> fmpq:
    """A simple number near the middle: knots and extreme errors tend to sit on those."""
    quarter = (high - low) / 4
    return simplest_between(low + quarter, high - quarter)


def centre(box: Box) -> tuple[fmpq, ...]:
    return tuple(middle(low, high) for low, high in box)


def halves(box: Box, axis: int, cut: fmpq | None = None) -> list[Box]:
    low, high = box[axis]
    cut = middle(low, high) if cut is None else cut
    return [(*box[:axis], side, *box[axis + 1 :]) for side in ((low, cut), (cut, high))]


def widest_axis(box: Box, whole: Box, axes: Sequence[int]) -> int:
    """The one of `axes` that has been cut least."""

    def share(axis: int) -> fmpq:
        return (box[axis][1] - box[axis][0]) / ((whole[axis][1] - whole[axis][0]) or 1)

    return max(axes, key=share, default=0)
