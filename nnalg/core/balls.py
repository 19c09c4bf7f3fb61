"""Rigorous enclosures of sympy expressions, as flint balls at the current precision."""

from collections.abc import Callable, Mapping
from functools import reduce
from typing import Any, TypeAlias

import sympy as sp
from flint import acb, arb, fmpq

from nnalg.core.errors import Undecided, brief

Ball: TypeAlias = Any  # an arb, or an acb where the value may be complex

_LONGEST_RATIONAL_BITS = 2**24

_METHODS = {
    function: function.__name__
    for function in (
        *(sp.exp, sp.sin, sp.cos, sp.tan, sp.sinh, sp.cosh, sp.tanh, sp.atan, sp.asin, sp.acos),
        *(sp.asinh, sp.acosh, sp.atanh, sp.cot, sp.erf, sp.erfc, sp.gamma, sp.floor),
    )
} | {sp.ceiling: "ceil"}

_RULES: dict[type, Callable[..., Ball]] = {
    sp.Add: lambda *terms: sum(terms[1:], terms[0]),
    sp.Mul: lambda *factors: reduce(lambda a, b: a * b, factors),
    sp.Max: lambda *values: reduce(arb.max, values),
    sp.Min: lambda *values: reduce(arb.min, values),
    sp.Abs: abs,
    sp.sign: lambda x: x.sgn(),
    sp.Heaviside: lambda x, at_zero: at_zero if x.is_zero() else (x.sgn() + 1) / 2,
    sp.re: lambda z: z.real,
    sp.im: lambda z: z.imag,
    sp.conjugate: lambda z: z.conjugate() if isinstance(z, acb) else z,
    sp.factorial: lambda n: (n + 1).gamma(),
    sp.log: lambda x: _off_the_real_line(x).log(),
    type(sp.pi): lambda: arb.pi(),
    type(sp.E): lambda: arb(1).exp(),
    type(sp.I): lambda: acb(0, 1),
}


def ball(expression: sp.Expr, values: Mapping[sp.Expr, Ball] | None = None) -> Ball:
    """A ball that holds the expression for all `values` of its symbols.

    It is not finite where the expression may be undefined.
    """
    known = dict(values or {})

    def enclose(part: sp.Expr) -> Ball:
        if part.is_Rational:
            return arb(fmpq(part.p, part.q))
        if part not in known:
            known[part] = _apply(part, [enclose(argument) for argument in part.args])
        return known[part]

    return enclose(expression)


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


def _apply(part: sp.Expr, arguments: list[Ball]) -> Ball:
    if part.is_Pow:
        base, exponent = arguments
        if part.exp.is_Integer:
            return integer_power(base, int(part.exp))
        if base.is_zero() and exponent.real > 0:
            return arb(0)
        return _off_the_real_line(base) ** exponent
    if part.func in _RULES:
        return _RULES[part.func](*arguments)
    if part.func in _METHODS:
        return getattr(arguments[0], _METHODS[part.func])()
    raise Undecided(f"There is no rigorous way here to compute {brief(part)}.")


def _off_the_real_line(value: Ball) -> Ball:
    """Roots and logarithms of negative numbers take sympy's principal, complex, value."""
    return acb(value) if isinstance(value, arb) and value < 0 else value
