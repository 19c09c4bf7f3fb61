"""Rigorous enclosures of sympy expressions, as flint balls at the current precision."""

import operator
from collections.abc import Callable, Mapping
from functools import lru_cache, reduce
from itertools import count
from typing import Any

import sympy as sp
from flint import acb, arb, ctx, fmpq

from nnalg.scalars.functions.cuts import Ball, on_both_sides
from nnalg.scalars.functions.function_table import FUNCTIONS
from nnalg.scalars.walk import Steps, evaluated, values_of
from nnalg.support.errors import Undecided, brief

_LONGEST_RATIONAL_BITS = 2**24
_CONSTANTS: dict[sp.Basic, Callable[[], Ball]] = {
    sp.pi: arb.pi,
    sp.E: arb.const_e,
    sp.EulerGamma: arb.const_euler,
    sp.I: lambda: acb(0, 1),
}


class SealedConstant(sp.AtomicExpr):
    """A real constant that sympy takes as one unknown number. Only `ball` looks inside.

    Functions of sums of functions share their parts, and sympy would walk them as a tree.
    """

    is_number = is_commutative = is_real = True
    _serials = count()

    def __init__(self, value: sp.Expr) -> None:
        self.value, self._serial = value, next(self._serials)
        #: For each precision.
        self.balls: dict[int, Ball] = {}

    def __new__(cls, value: sp.Expr) -> "SealedConstant":
        constant: SealedConstant = super().__new__(cls)
        return constant

    def _hashable_content(self) -> tuple[int]:
        return (self._serial,)

    def _sympystr(self, printer: Any) -> str:
        return "(a long constant)"


#: Equal values get the same constant, so that they still cancel.
sealed = lru_cache(maxsize=4096)(SealedConstant)


def ball(
    expression: sp.Expr,
    values: Mapping[sp.Expr, Ball] | None = None,
    other: Callable[[Any], Steps] | None = None,
) -> Ball:
    """A ball that holds the expression for all `values` of its symbols.

    It is not finite where the expression may be undefined. `other` evaluates the parts that are
    neither arithmetic nor in the table, such as networks.
    """

    def steps(part: sp.Expr) -> Steps:
        if part.is_Rational:
            return arb(fmpq(part.p, part.q))
        if part in _CONSTANTS:
            return _CONSTANTS[part]()
        if isinstance(part, SealedConstant):
            if ctx.prec not in part.balls:
                (part.balls[ctx.prec],) = yield from values_of([part.value])
            return part.balls[ctx.prec]
        if part.is_Add or part.is_Mul or part.is_Pow or part.func in FUNCTIONS:
            return _applied(part, (yield from values_of(part.args)))
        if other is None:
            raise no_enclosure(part)
        return (yield from other(part))

    return evaluated(expression, steps, dict(values or {}))


def no_enclosure(part: sp.Basic) -> Undecided:
    return Undecided(f"There is no rigorous way here to compute {brief(part)}.")


def rational_end(end: arb) -> fmpq:
    """The value of an exact ball, such as `x.lower()`, `x.mid()` or `x.upper()`."""
    mantissa, exponent = end.man_exp()
    if abs(exponent) > _LONGEST_RATIONAL_BITS:
        raise Undecided("a value is too large or too small to be written exactly")
    return fmpq(mantissa) * fmpq(2) ** int(exponent)


def integer_power(base: Ball, exponent: int) -> Ball:
    """`base ** exponent`, which flint leaves undefined for a real ball around zero."""
    if isinstance(base, acb) or exponent < 0 or not base.contains(0):
        return base**exponent
    if exponent == 0:
        return arb(1)
    ends = (base.lower() ** exponent).union(base.upper() ** exponent)
    return ends.union(arb(0))


def principal_power(base: Ball, exponent: Ball) -> Ball:
    """`base ** exponent`, which on the negative real axis is its limit from above."""
    return on_both_sides(base, lambda w: w**exponent, lambda w, k: w * acb(k * exponent).exp_pi_i())


def _applied(part: sp.Expr, arguments: list[Ball]) -> Ball:
    if part.is_Add or part.is_Mul:
        return reduce(operator.add if part.is_Add else operator.mul, arguments)
    if not part.is_Pow:
        return FUNCTIONS[part.func].in_balls(*arguments)
    base, exponent = arguments
    if part.exp.is_Integer:
        return integer_power(base, int(part.exp))
    if base.is_zero() and exponent.real > 0:
        return arb(0)
    return principal_power(base, exponent)
