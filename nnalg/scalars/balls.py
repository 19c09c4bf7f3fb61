"""Rigorous enclosures of sympy expressions, as flint balls at the current precision."""

from collections.abc import Callable, Mapping
from functools import reduce
from typing import Any, TypeAlias

import sympy as sp
from flint import acb, arb, fmpq

from nnalg.support.errors import Undecided, brief

Ball: TypeAlias = Any  # an arb, or an acb where the value may be complex

_LONGEST_RATIONAL_BITS = 2**24

_METHODS = {
    function: function.__name__
    for function in (
        *(sp.exp, sp.sin, sp.cos, sp.tan, sp.sinh, sp.cosh, sp.tanh, sp.atan, sp.asin, sp.acos),
        *(sp.asinh, sp.acosh, sp.atanh, sp.cot, sp.erf, sp.erfc, sp.gamma, sp.floor),
    )
} | {sp.ceiling: "ceil"}

# The functions with branch cuts, besides powers and the logarithm.
_WITH_CUTS = (sp.asin, sp.acos, sp.atan, sp.asinh, sp.acosh, sp.atanh)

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
    sp.log: lambda x: _by_sides(x, lambda w: w.log(), lambda w, k: w + acb(0, k * arb.pi())),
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


def principal_power(base: Ball, exponent: Ball) -> Ball:
    """`base ** exponent`, which on the negative real axis is its limit from above."""
    return _by_sides(base, lambda w: w**exponent, lambda w, k: w * acb(k * exponent).exp_pi_i())


def _apply(part: sp.Expr, arguments: list[Ball]) -> Ball:
    if part.is_Pow:
        base, exponent = arguments
        if part.exp.is_Integer:
            return integer_power(base, int(part.exp))
        if base.is_zero() and exponent.real > 0:
            return arb(0)
        return principal_power(base, exponent)
    if part.func in _RULES:
        return _RULES[part.func](*arguments)
    if part.func in _METHODS:
        value = _past_the_axes(arguments[0]) if part.func in _WITH_CUTS else arguments[0]
        return getattr(value, _METHODS[part.func])()
    raise Undecided(f"There is no rigorous way here to compute {brief(part)}.")


def _by_sides(
    value: Ball, function: Callable[[Ball], Ball], turned: Callable[[Ball, int], Ball]
) -> Ball:
    """A function with a cut along the negative real axis, which belongs to the upper side.

    `turned(function(-w), k)` is its value at w above the cut if k is 1, and below it if k is -1.
    """
    if value.imag.is_zero():
        return function(acb(value) if value.real < 0 else value)
    if not (value.real < 0 and value.imag.contains(0)):
        return function(_past_the_axes(value))
    mirrored = function(-value)
    above = turned(mirrored, 1)
    return above if value.imag >= 0 else above.union(turned(mirrored, -1))


def _past_the_axes(value: Ball) -> Ball:
    """A ball that touches an axis, widened so that it crosses it.

    flint's square root, on which its powers and inverse functions rest, leaves out the values on
    its cut for a ball that only touches the cut from below.
    """
    if not isinstance(value, acb):
        return value
    parts = value.real, value.imag
    return acb(*(x + arb(0, x.rad() / 2**20) if x.contains(0) else x for x in parts))
