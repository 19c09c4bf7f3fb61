"""Polynomial conditions that tie the value y of a function to its argument u, for z3.

Establishes: each condition holds whenever y is the function's true value at u. The global ones are
alternating Taylor bounds and defining equations. The local ones are Taylor's theorem with the
Lagrange remainder, whose coefficients are enclosed in balls.
"""

from flint import arb, fmpq

from nnalg.scalars.balls import rational_end
from nnalg.scalars.functions.unary import UnaryFunction
from nnalg.support.threads import working_precision
from nnalg.verify.search.boxes import middle
from nnalg.verify.search.z3_terms import Smt, all_of, if_else

_HIGHEST_ROOT = 12


def chord_bounds(levels: int, u: Smt, y: Smt) -> list[Smt]:
    """For the interpolant of u^2 at the multiples of 2^-levels in [0, 1], and relu(u) outside."""
    square, gap = u * u, fmpq(1, 4 ** (levels + 1))
    inside = all_of(square <= y, y <= square + gap, u * fmpq(1, 2**levels) <= y, y <= u)
    return [if_else(u <= 0, y.equals(0), if_else(u >= 1, y.equals(u), inside))]


def chord_near(levels: int, u: Smt, y: Smt, at: fmpq) -> list[Smt]:
    """The piece of that interpolant on which `at` lies."""
    if not 0 < at < 1:
        return []
    left, right = (fmpq((at * 2**levels).floor() + k, 2**levels) for k in (0, 1))
    return [u.between(left, right) >> y.equals(u * (left + right) - left * right)]


def global_bounds(function: UnaryFunction, u: Smt, y: Smt) -> list[Smt]:
    """Most are Taylor polynomials, so they are sharp at one point."""

    def odd(least: Smt, most: Smt) -> Smt:
        return if_else(u >= 0, y.between(least, most), y.between(most, least))

    square = u * u
    match function.name:
        case "exp":
            quadratic = 1 + u + square / 2
            cubic = quadratic + square * u / 6
            return [y > 0, y >= 1 + u, y >= cubic, (u <= 0) >> (y <= quadratic), y * (1 - u) <= 1]
        case "log":
            return [(u > 0) >> ((y <= u - 1) & (y * u >= u - 1))]
        case "sin":
            return [y * y <= 1, odd(u - square * u / 6, u)]
        case "cos":
            return [y * y <= 1, y >= 1 - square / 2, y <= 1 - square / 2 + square * square / 24]
        case "tan":
            cubic = u + square * u / 3
            return [(abs(u) * 100 <= 157) >> if_else(u >= 0, y >= cubic, y <= cubic)]
        case "step":
            return [y.equals(if_else(u > 0, 1, 0))]
        case "tanh":
            return [y * y < 1, y * u >= 0, odd(u - square * u / 3, u)]
        case "atan":
            return [abs(y) * 10**7 < 15707964, y * u >= 0, odd(u - square * u / 3, u)]
        case "erf":
            return [y * y < 1, y * u >= 0]
        case "power" if (e := function.formula.exp).is_Rational and e.q <= _HIGHEST_ROOT:
            equation = (y**e.q).equals(u**e.p) if e > 0 else (y**e.q * u**-e.p).equals(1)
            if e.q == 1:
                return [~u.equals(0) >> equation]
            return [(u >= 0 if e > 0 else u > 0) >> (equation & (y >= 0))]
    return []


def local_bounds(function: UnaryFunction, u: Smt, y: Smt, near: fmpq, reach: fmpq) -> list[Smt]:
    """Two parabolas within `reach` of a simple point by `near`, and monotonicity about it."""
    at = middle(near - reach, near + reach)
    with working_precision(64):
        series = function.series(arb(at), 2)
        around = function.series(arb(at - reach).union(arb(at + reach)), 3)
        if series is None or around is None or not abs(series[0]) < 1e100:
            return []
        (low, high), slope = _ends(series[0]), rational_end(series[1].mid())
        slope_error = _ends(abs(series[1] - slope) * reach)[1]
        least, most = _ends(around[2])
    offset = u - at
    below = offset * slope + (low - slope_error) + offset * offset * least
    above = offset * slope + (high + slope_error) + offset * offset * most
    facts = [(abs(offset) <= reach) >> y.between(below, above)]
    if function.direction:
        rising, in_domain = offset * function.direction, _in_domain(function, u)
        facts.append(((rising >= 0) & in_domain) >> (y >= low))
        facts.append(((rising <= 0) & in_domain) >> (y <= high))
    return facts


def _in_domain(function: UnaryFunction, u: Smt) -> Smt:
    """Facts are stated only strictly inside the domain, where they cannot contradict each other."""
    start, end = function.domain
    return all_of(*([] if start is None else [u > start]), *([] if end is None else [u < end]))


def _ends(enclosure: arb) -> tuple[fmpq, fmpq]:
    return rational_end(enclosure.lower()), rational_end(enclosure.upper())
