"""Where a formula in one value jumps, and where it is zero. These are guesses from samples."""

from collections.abc import Iterator
from fractions import Fraction
from typing import NamedTuple

import numpy as np
import sympy as sp

from nnalg.compiler.curves.partition import ScalarCurve
from nnalg.scalars.unevaluated import subterms
from nnalg.verify.real.restating.restatements import in_floats

_BISECTIONS = 110
_SIMPLE_DENOMINATOR = 10**7


class CurveJump(NamedTuple):
    #: The last point before it.
    place: float
    #: From the value there to the one after it.
    rise: float
    #: The same without sign, or more if one point has a value of its own.
    size: float


def can_jump(expression: sp.Expr) -> bool:
    return any(True for _ in _switches(expression))


def _switches(expression: sp.Expr) -> Iterator[sp.Expr]:
    """The values at whose change of sign the formula may jump."""
    for part in subterms(expression):
        if isinstance(part, sp.sign | sp.Heaviside | sp.atan2):
            yield part.args[0]
        elif part.is_Relational:
            yield part.lhs - part.rhs


def find_jumps(expression: sp.Expr, variable: sp.Expr, points: np.ndarray) -> list[CurveJump]:
    curve = in_floats(expression, variable)
    found: dict[sp.Rational, CurveJump] = {}
    for switch in _switches(expression):
        for before, after in zip(*_sign_changes(in_floats(switch, variable), points), strict=True):
            beyond = min(after + max(np.spacing(abs(after)), after - before), points.max())
            values = np.nan_to_num(curve(np.array([before, after, beyond])))
            if np.ptp(values) > 2.0**-46 * np.abs(values).max():
                jump = CurveJump(float(before), float(values[2] - values[0]), float(np.ptp(values)))
                found.setdefault(simplest_near(before, np.abs(points).max()), jump)
    return sorted(found.values())


def bridged(curve: ScalarCurve, jumps: list[CurveJump], low: float, high: float) -> ScalarCurve:
    """A continuous curve that passes through the middle of each jump."""
    gaps = np.diff([low, *(jump.place for jump in jumps), high])
    reaches = np.minimum(gaps[:-1], gaps[1:]) / 2

    def continuous(points: np.ndarray) -> np.ndarray:
        values = curve(points)
        for (place, rise, _), reach in zip(jumps, reaches, strict=True):
            if reach > 0:
                nearness = np.maximum(1 - np.abs(points - place) / reach, 0)
                values = values + np.where(points <= place, rise, -rise) / 2 * nearness
        return values

    return continuous if jumps else curve


def find_zeros(curve: ScalarCurve, points: np.ndarray) -> list[sp.Rational]:
    """Simple fractions near the places where the curve is zero, or changes its sign."""
    ends, scale = points[[points.argmin(), points.argmax()]], np.abs(points).max()
    # Rounding may have moved an end of the range, or the value there, off a zero.
    at_ends = ends[
        np.abs(curve(ends))
        <= 2.0**-30 * np.abs(curve(ends + np.ptp(ends) / 1e4 * np.array([1, -1])))
    ]
    places = [*_sign_changes(curve, points)[1], *at_ends]
    return sorted({simplest_near(place, scale) for place in places})


def simplest_near(place: float, scale: float) -> sp.Rational:
    """A short decimal or fraction that differs from the place by rounding, or else the place."""
    fraction = Fraction(place).limit_denominator(_SIMPLE_DENOMINATOR)
    for option in (Fraction(f"{place:.9g}") * (abs(place) > scale * 2.0**-48), fraction):
        if abs(option - Fraction(place)) <= scale * 2.0**-48:
            return sp.Rational(option)
    return sp.Rational(place)


def _sign_changes(curve: ScalarCurve, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The two ends of a tiny interval around each."""
    points = np.unique(points)
    signs = np.sign(np.nan_to_num(curve(points)))
    changes = np.flatnonzero(signs[1:] != signs[:-1])
    before, after = points[changes], points[changes + 1]
    for _ in range(_BISECTIONS if changes.size else 0):
        middle = before / 2 + after / 2
        is_before = np.sign(np.nan_to_num(curve(middle))) == signs[changes]
        before, after = np.where(is_before, middle, before), np.where(is_before, after, middle)
    return before, after
