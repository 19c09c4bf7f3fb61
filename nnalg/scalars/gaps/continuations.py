"""Functions of one variable that are continued over a gap, as sin(t)/t is over 0.

Statement: each equals its formula wherever that has a value, and its enclosures hold on both.

Let N and D be analytic around p, and let both vanish there to order k. By Taylor's theorem with
the integral remainder, coefficient j of N(t)/(t - p)^k at any t is a mean of coefficient j + k of
N between p and t. So the series of N and D on a ball that reaches p, each without its first k
terms, have a quotient that encloses the series of N/D.
"""

import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache, lru_cache, reduce
from operator import add, mul
from typing import Any

import numpy as np
import sympy as sp
from flint import arb, arb_series, ctx

from nnalg.scalars import exact
from nnalg.scalars.balls import ball, integer_power
from nnalg.scalars.floats import float_function
from nnalg.scalars.functions.function_table import FUNCTIONS
from nnalg.scalars.functions.unary import EXP, Filled, UnaryFunction, power, unary
from nnalg.scalars.unevaluated import folded, symbols_in, tree_size
from nnalg.support.clock import spend
from nnalg.support.errors import Undecided
from nnalg.support.threads import series_length, working_precision

T = sp.Dummy("t", real=True)

_HIGHEST_ORDER, _LARGEST_DERIVATIVE = 8, 1000
_FLOAT_TERMS = 24
# Near a gap, each term of a quotient's series cancels about this many bits.
_BITS_FOR_A_TERM = 32


def is_analytic(formula: sp.Expr) -> bool:
    """Whether it is made of functions that have Taylor series away from poles and ends."""

    def combine(part: sp.Basic, inner: list[bool]) -> bool:
        is_smooth = part.func in FUNCTIONS and FUNCTIONS[part.func].is_smooth
        return all(inner) and (
            part.is_Atom or part.is_Add or part.is_Mul or part.is_Pow or is_smooth
        )

    return bool(folded(formula, combine))


def with_plain_poles(formula: sp.Expr) -> sp.Expr:
    """With only functions that have a series, so that cot(t) shows its divisor."""

    def combine(part: sp.Basic, inner: list[sp.Expr]) -> sp.Basic:
        row = FUNCTIONS.get(part.func)
        if row and row.is_smooth and row.real_rewrite and symbols_in(part):
            return with_plain_poles(row.real_rewrite(*inner))
        return part.func(*inner) if inner else part

    return folded(formula, combine)


@lru_cache(maxsize=1024)
def zero_order(formula: sp.Expr, point: sp.Expr) -> int | None:
    """How many derivatives in T are exactly zero at the point. None if that is not known."""
    with suppress(Undecided), working_precision(256):
        # Balls go first, since sympy can take minutes over the exact value at an odd fraction.
        series = _series(formula := with_plain_poles(formula), ball(point), _HIGHEST_ORDER + 1)
        order = next((k for k, term in enumerate(series) if not term.contains(0)), _HIGHEST_ORDER)
        for k in range(order):
            formula = formula.diff(T) if k else formula
            spend(1e-4 * (size := tree_size(formula)))
            if size > _LARGEST_DERIVATIVE or exact.sign(
                exact.from_sympy(formula.xreplace({T: point}))
            ):
                return None
        return order
    return None


@lru_cache(maxsize=256)
def continued(formula: sp.Expr, points: tuple[sp.Expr, ...]) -> type[Filled] | None:
    """The formula in T, over those of the points that are removable gaps; None if none is."""
    top, bottom = with_plain_poles(formula).as_numer_denom()
    orders, limits = {}, {}
    for point in points:
        order = zero_order(bottom, point)
        if order and order < _HIGHEST_ORDER and (zero_order(top, point) or 0) >= order:
            above, below = (part.diff(T, order).xreplace({T: point}) for part in (top, bottom))
            orders[point], limits[point] = order, above / below
    if not orders:
        return None
    quotient = _GapQuotient(formula, top, bottom, orders)
    return _filled(formula, limits, quotient.floats, quotient.ball, quotient.series)


def _filled(
    formula: sp.Expr,
    limits: dict[sp.Expr, sp.Expr],
    floats: Callable[[np.ndarray], np.ndarray],
    on_balls: Callable[[Any], Any],
    on_series: Callable[[arb_series], arb_series],
    **facts: Any,
) -> type[Filled]:
    name = f"[t -> {formula.xreplace({T: sp.Symbol('t')})}]"
    head: type[Filled] = type(name, (Filled,), {"formula": sp.Lambda(T, formula), "limits": limits})
    head.function = UnaryFunction("filled", head.call(), floats, on_balls, on_series, **facts)
    return head


class _GapQuotient:
    def __init__(
        self, formula: sp.Expr, top: sp.Expr, bottom: sp.Expr, orders: dict[sp.Expr, int]
    ) -> None:
        self._parts, self._orders = (top, bottom), orders
        self._places = {point: exact.nearest_float(point) for point in orders}
        self._directly = float_function(formula, T, clipped=True)
        self._polynomial = cache(self._find_polynomial)

    def ball(self, value: arb) -> arb:
        return self._coefficients(value, 1)[0]

    def series(self, variable: arb_series) -> arb_series:
        return arb_series(self._coefficients(variable[0], variable.prec), prec=variable.prec)

    def floats(self, values: np.ndarray) -> np.ndarray:
        """Near a gap the formula cancels its digits, so its Taylor polynomial is used there."""
        result = self._directly(values := np.asarray(values))
        for point, place in self._places.items():
            coefficients, reach = self._polynomial(point)
            near = np.polyval(coefficients, np.clip(values - place, -reach, reach))
            result = np.where(np.abs(values - place) <= reach, near, result)
        return result

    def _find_polynomial(self, point: sp.Expr) -> tuple[list[float], float]:
        with working_precision(256):
            centre = ball(point)
            coefficients = list(map(float, self._coefficients(centre, _FLOAT_TERMS)))[::-1]
            for reach in 2.0 ** np.arange(24, -200, -1):
                steps = reach * np.array([-1, -0.6, 0.6, 1])
                true = np.array([float(self.ball(centre.mid() + step)) for step in steps.tolist()])
                with np.errstate(all="ignore"):
                    miss = np.abs(np.polyval(coefficients, steps) - true).max()
                if miss <= 1e-15 * np.abs(true).max() < math.inf:
                    break
        return coefficients, reach

    def _coefficients(self, centre: arb, terms: int) -> list[arb]:
        point = min(self._places, key=lambda p: abs(self._places[p] - float(centre.mid())))
        order, found = self._orders[point], [arb("nan")] * terms
        with working_precision(ctx.prec + _BITS_FOR_A_TERM * (order + terms)):
            for span, skipped in ((centre, 0), (centre.union(ball(point)), order)):
                with suppress(Undecided):
                    top, bottom = (_series(p, span, skipped + terms) for p in self._parts)
                    own = _divided(top[skipped:], bottom[skipped:])
                    found = list(map(_common, found, own))
        return found


def _common(first: arb, second: arb) -> arb:
    if first.is_finite() and second.is_finite():
        return first.intersection(second)
    return first if first.is_finite() else second


def _divided(top: Sequence[arb], bottom: Sequence[arb]) -> list[arb]:
    found: list[arb] = []
    for term in top:
        found.append((term - sum(map(mul, reversed(found), bottom[1:]))) / bottom[0])
    return found


def _series(formula: sp.Expr, centre: arb, terms: int) -> list[arb]:
    """Taylor coefficients in T that hold all over the ball. Raises where it may not be analytic.

    A single term is only a bound on the values, which may reach the end of a domain.
    """

    def constant(value: arb) -> arb_series:
        if not isinstance(value, arb):
            raise Undecided("")
        return arb_series([value], prec=terms)

    def applied(function: UnaryFunction, inner: arb_series) -> arb_series:
        if terms == 1:
            low, high = function.interval(inner[0].lower(), inner[0].upper())
            outer = [low.union(high)] if inner[0].is_finite() else None
        else:
            outer = function.series(inner[0], terms)
        if outer is None:
            raise Undecided("")
        shift = arb_series([0, *(inner[k] for k in range(1, terms))], prec=terms)
        return reduce(lambda total, c: total * shift + c, outer[-2::-1], constant(outer[-1]))

    def of(part: sp.Expr) -> arb_series:
        spend(1e-5 * terms)
        if not part.has(T):
            return constant(ball(part))
        if part == T:
            return arb_series([centre, 1], prec=terms)
        if part.is_Add or part.is_Mul:
            return reduce(add if part.is_Add else mul, map(of, part.args))
        if part.is_Pow and part.exp.has(T):
            return applied(EXP, of(part.exp) * of(sp.log(part.base, evaluate=False)))
        if part.is_Pow and part.exp.is_Integer and part.exp > 0:
            base = of(part.base)
            return (
                base ** int(part.exp) if terms > 1 else constant(integer_power(base[0], part.exp.p))
            )
        if part.is_Pow:
            return applied(power(part.exp), of(part.base))
        if part.func not in FUNCTIONS:
            raise Undecided("")
        return applied(unary(part.func, *part.args[:-1]), of(part.args[-1]))

    with series_length(terms):
        found = of(formula)
    coefficients = [found[order] for order in range(min(terms, found.prec))]
    if len(coefficients) < terms or not all(c.is_finite() for c in coefficients):
        raise Undecided("")
    return coefficients


# Two functions that have a limit at 0, but no series there


def _entropy_ball(value: arb) -> arb:
    """t log(t) falls from 0 to -1/e, and then rises."""
    if value > 0:
        return value * value.log()
    if (end := value.upper()) <= 0:
        return arb(0)
    last = (end * end.log()).union(arb(0))
    return last if end < 0.36 else last.union(-arb(-1).exp())


def _flat_ball(value: arb) -> arb:
    """exp(-1/t) rises from 0 for t > 0."""
    if value >= 0:
        low, high = ((-1 / t).exp() if t > 0 else arb(0) for t in (value.lower(), value.upper()))
        return low.union(high)
    return (-1 / value).exp()


def _above_zero(function: Callable[[np.ndarray], np.ndarray]) -> Callable[[Any], np.ndarray]:
    return lambda t: np.where(t > 0, function(np.where(t > 0, t, 1)), 0.0)


def _flat(**facts: Any) -> type[Filled]:
    def floats(t: np.ndarray) -> np.ndarray:
        return np.where(t == 0, 0.0, np.exp(-1 / np.where(t == 0, 1, t)))

    on_floats = _above_zero(floats) if facts else floats
    return _filled(sp.exp(-1 / T), _ZERO, on_floats, _flat_ball, lambda s: (-1 / s).exp(), **facts)


_ZERO = {sp.S.Zero: sp.S.Zero}
ENTROPY = _filled(
    T * sp.log(T),
    _ZERO,
    _above_zero(lambda t: t * np.log(t)),
    _entropy_ball,
    lambda series: series * series.log(),
    domain=(0, None),
)
#: exp(-1/t), and the same for an argument that is known not to be negative.
FLAT, ONE_SIDED_FLAT = _flat(), _flat(direction=1, domain=(0, None))
