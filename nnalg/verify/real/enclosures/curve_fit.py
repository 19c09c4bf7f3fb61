"""A polynomial close to a piecewise-linear function, with a rigorous bound on the gap.

Establishes: on the range, the function minus the polynomial lies in [low, high]. Least squares only
suggests the polynomial. The gap is computed in balls at each knot, and between two knots it leaves
its chord by at most the polynomial's second derivative times width^2 / 8.
"""

from bisect import bisect_left, bisect_right
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from flint import arb, arb_poly, fmpq

from nnalg.scalars import exact
from nnalg.scalars.hinges import Hinges

_HIGHEST_DEGREE = 6


class Fit(NamedTuple):
    """The function lies between `low` and `high` above a polynomial in x - centre."""

    coefficients: list[arb]
    centre: arb
    low: arb
    high: arb


def fitted(function: Hinges, low: fmpq, high: fmpq) -> Fit:
    first, last = bisect_right(function.knots, low), bisect_left(function.knots, high)
    if first >= last:
        slope, intercept = map(exact.to_ball, function.lines[first])
        return Fit([intercept, slope], arb(0), arb(0), arb(0))
    if last - first > 8:  # Neighbouring boxes then ask for the same range, and share its fit.
        width = high - low
        step = fmpq(2) ** (width.p.bit_length() - width.q.bit_length() - 3)
        low, high = (low / step).floor() * step, (high / step).ceil() * step
    return _fitted(function, low, high)


@lru_cache(maxsize=4096)
def _fitted(function: Hinges, low: fmpq, high: fmpq) -> Fit:
    first, last = bisect_right(function.knots, low), bisect_left(function.knots, high)
    places = [low, *function.knots[first:last], high]
    lines = [function.lines[first], *function.lines[first : last + 1]]
    centre, radius = (low + high) / 2, (high - low) / 2
    xs = [exact.to_ball(x - centre) for x in places]
    ys = [exact.to_ball(m * x + c) for x, (m, c) in zip(places, lines, strict=True)]

    # The fit is made to what the chord leaves, so that floats see it at full precision.
    chord = arb_poly([((ys[0] + ys[-1]) / 2).mid(), ((ys[-1] - ys[0]) / arb(2 * radius)).mid()])
    polynomial = chord
    if (degree := min(_HIGHEST_DEGREE, (last - first + 2) // 2)) > 1:
        t = np.array([float(x / radius) for x in xs])
        rest = np.array([float(y - chord(x)) for x, y in zip(xs, ys, strict=True)])
        # An interpolant's error swings between knots and midpoints, so both are fitted.
        t, rest = (np.concatenate([v, (v[1:] + v[:-1]) / 2]) for v in (t, rest))
        inner = np.ones(len(t))
        inner[[0, len(xs) - 1, len(xs), -1]] = 0.05 if len(xs) > 2 * degree else 1
        basis = np.vander(t, degree + 1, increasing=True) * inner[:, None]
        found = np.linalg.lstsq(basis, np.nan_to_num(rest * inner), rcond=None)[0]
        polynomial += arb_poly([(arb(c) / arb(radius) ** n).mid() for n, c in enumerate(found)])

    # On a piece, the gap departs from its own chord by at most curvature * width^2 / 8.
    curvature = polynomial.derivative().derivative()
    gaps = [y - polynomial(x) for x, y in zip(xs, ys, strict=True)]
    lows, highs = [], []
    for (left, right), (at_left, at_right) in zip(pairwise(xs), pairwise(gaps), strict=True):
        chord_error = curvature(left.union(right)) * (right - left) * (right - left) / 8
        lows.append(_lowest(at_left, at_right, chord_error))
        highs.append(-_lowest(-at_left, -at_right, -chord_error))
    return Fit(polynomial.coeffs() or [arb(0)], arb(centre), min(lows), max(highs))


def _lowest(left: arb, right: arb, chord_error: arb) -> arb:
    """A bound below the line from `left` to `right` plus 4 t (1 - t) chord_error, on [0, 1]."""
    sag = (-chord_error).upper()
    left, right = left.lower(), right.lower()
    rise = abs(right - left)
    if not sag > 0 or rise >= 4 * sag:
        return min(left, right)
    return ((left + right) / 2 - sag - rise * rise / (16 * sag)).lower()
