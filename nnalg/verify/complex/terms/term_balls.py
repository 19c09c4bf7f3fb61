"""Terms in balls: at a point, over a box, or on a whole grid of points.

A real value is an `arb`. A condition is True, False, or None where it may be either.
"""

import operator
from collections.abc import Sequence
from functools import reduce
from typing import Any

import numpy as np
from flint import acb, arb, ctx, fmpq

from nnalg.scalars import exact
from nnalg.scalars.balls import Ball, integer_power, principal_power
from nnalg.scalars.exact import Exact
from nnalg.support.clock import spend
from nnalg.verify.complex.terms.term_graph import Term, postorder

UNDEFINED = acb("nan", "nan")
_WORK_PER_TERM, _WORK_PER_OPERATION, _WORK_PER_FUNCTION = 3e-6, 1e-6, 1e-5
_UNIT_SQUARE = acb(arb(0, 1), arb(0, 1))


class TermBalls:
    """The values of terms for these values of the real axes: balls, or arrays that broadcast.

    `sharper` has balls for some smooth terms, to be used in place of the computed ones.
    """

    def __init__(
        self,
        axes: Sequence[Any],
        known: dict[Term, Any] | None = None,
        sharper: dict[Term, Ball] | None = None,
    ) -> None:
        self._axes, self._sharper = axes, sharper or {}
        self.known = dict(known or {})

    def __call__(self, root: Term) -> Any:
        known = self.known
        if root not in known:
            for term in postorder([root], lambda term: () if term in known else term.args):
                if term not in known:
                    known[term] = self._value(term, [known[arg] for arg in term.args])
        return known[root]

    def _value(self, term: Term, args: list[Any]) -> Any:
        if term in self._sharper:
            return self._sharper[term]
        operations = sum(getattr(arg, "size", 1) for arg in args)
        spend(_WORK_PER_TERM + operations * _WORK_PER_OPERATION)
        if term.kind == "sum":
            constant, weights = weight_balls(term)
            return sum(map(operator.mul, args, weights), constant)
        if term.kind == "product":
            return reduce(operator.mul, sorted(args, key=lambda arg: getattr(arg, "size", 1)))
        if term.kind == "axis":
            return self._axes[term.data]
        if term.kind == "input":
            args = list(self._axes[2 * term.data : 2 * term.data + 2])

        def rule(*balls: Any) -> Any:
            if term.kind in ("function", "neuron", "power", "abs"):
                spend(_WORK_PER_FUNCTION)
            return _RULES[term.kind](term.data, *balls)

        if any(isinstance(arg, np.ndarray) for arg in args):
            return np.frompyfunc(rule, len(args), 1)(*args)
        return rule(*args)


def weight_balls(term: Term) -> tuple[Ball, list[Ball]]:
    """A sum's constant and weights at the current precision. The term keeps the latest ones."""
    if term.balls is None or term.balls[0] != ctx.prec:
        constant, weights = term.data
        term.balls = ctx.prec, exact.to_ball(constant), [exact.to_ball(w) for w in weights]
    return term.balls[1:]


def as_real(value: Ball) -> arb:
    """The value where only a real one has a meaning; undefined unless it is surely real."""
    return value.real if value.imag.is_zero() and value.is_finite() else UNDEFINED.real


def is_whole(exponent: Exact) -> bool:
    return isinstance(exponent, fmpq) and exponent.q == 1


def between(low: arb, high: arb) -> arb:
    """A ball from low to high. One that starts at zero or above holds nothing below zero."""
    span = low.union(high)
    return span.nonnegative_part() if low >= 0 else span


def size_power(exponent: Exact, size: arb) -> arb:
    """size^exponent for a size that is not negative, whatever its ball says."""
    power = exact.to_ball(exponent)
    low, high = size.lower().max(0), size.upper()
    if not size.is_finite() or (power < 0 and not low > 0):
        return UNDEFINED.real
    ends = [end**power if end > 0 else arb(0) for end in (low, high)]
    return ends[0].union(ends[1]).nonnegative_part()


def _size(value: Ball) -> arb:
    return between(value.abs_lower(), value.abs_upper()) if value.is_finite() else UNDEFINED.real


def _power(exponent: Exact, base: Ball) -> Ball:
    if not base.is_finite():
        return UNDEFINED
    if is_whole(exponent):
        return integer_power(base, int(exponent))
    if isinstance(base, arb) and base >= 0:
        return size_power(exponent, base)
    if base.contains(0):
        reach = arb(0, size_power(exponent, abs(base)).upper())
        return acb(reach, reach)
    return principal_power(acb(base), exact.to_ball(exponent))


def _sign(_: None, value: Ball, direction: Ball) -> Ball:
    if not value.is_finite():
        return UNDEFINED
    if value.imag.is_zero():
        return value.real.sgn()
    return direction if direction.rad() < 1 and direction.is_finite() else _UNIT_SQUARE


def _neuron(activation: Any, value: Ball) -> Ball:
    if not value.is_finite():
        return UNDEFINED
    return activation.ball(value if activation.is_complex else as_real(value))


def _max(_: None, first: Ball, second: Ball) -> arb:
    first, second = as_real(first), as_real(second)
    return first.max(second) if first.is_finite() and second.is_finite() else UNDEFINED.real


def _choice(_: None, holds: bool | None, first: Ball, second: Ball) -> Ball:
    if holds is not None:
        return first if holds else second
    are_real = isinstance(first, arb) and isinstance(second, arb)
    return first.union(second) if are_real else acb(first).union(acb(second))


def _positive(is_strict: bool, value: Ball) -> bool | None:
    value = as_real(value)
    if value > 0 or value < 0:
        return bool(value > 0)
    return not is_strict if (value <= 0 if is_strict else value >= 0) else None


def _zero(_: None, value: Ball) -> bool | None:
    if value.is_zero():
        return True
    return False if value.is_finite() and not value.contains(0) else None


def _all(_: None, *conditions: bool | None) -> bool | None:
    return False if False in conditions else None if None in conditions else True


_RULES: dict[str, Any] = {
    "input": lambda _, x, y: x if y.is_zero() else acb(x, y),
    "power": _power,
    "abs": lambda exponent, value: size_power(exponent, _size(value)),
    "re": lambda _, value: value.real if value.is_finite() else UNDEFINED.real,
    "im": lambda _, value: value.imag if value.is_finite() else UNDEFINED.real,
    "conj": lambda _, value: value.conjugate() if isinstance(value, acb) else value,
    "max": _max,
    "sign": _sign,
    "function": lambda f, value: f.complex_ball(value) if value.is_finite() else UNDEFINED,
    "neuron": _neuron,
    "choice": _choice,
    "positive": _positive,
    "zero": _zero,
    "not": lambda _, holds: None if holds is None else not holds,
    "all": _all,
    "ball": lambda value: value,
    "undefined": lambda _: UNDEFINED,
}
