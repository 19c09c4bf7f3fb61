"""The smooth functions that claims may use, in floats, balls and power series."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import sympy as sp
from flint import arb, arb_series, ctx

from nnalg.scalars import exact
from nnalg.scalars.balls import ball

_X = sp.Dummy("x", real=True)
WHOLE_LINE = (arb("-inf"), arb("inf"))


@dataclass(frozen=True)
class Function:
    name: str
    #: The function of `_X`.
    formula: sp.Expr
    floats: Callable[[np.ndarray], np.ndarray] = field(compare=False)
    on_series: Callable[[Any], Any] = field(compare=False)
    #: 1 if it rises over its whole domain, -1 if it falls, and else 0.
    direction: int = 0
    #: The ends of its domain, where that is a proper interval.
    domain: tuple[int | None, int | None] = (None, None)

    def at(self, value: sp.Expr) -> sp.Expr:
        return self.formula.xreplace({_X: value})

    def ball(self, value: arb) -> arb:
        """Not finite where the function is undefined or complex."""
        result = ball(self.formula, {_X: value})
        return result if isinstance(result, arb) else arb("nan")

    def series(self, centre: arb, terms: int) -> list[arb] | None:
        """Taylor coefficients that hold at each point of `centre`, if it is smooth there."""
        previous, ctx.cap = ctx.cap, terms
        try:
            found = self.on_series(arb_series([centre, 1], prec=terms)).coeffs()
        except (ValueError, ZeroDivisionError):
            return None
        finally:
            ctx.cap = previous
        padded = [*found, *[arb(0)] * terms][:terms]
        return padded if all(term.is_finite() for term in padded) else None

    def clipped(self, low: arb, high: arb) -> tuple[arb, arb]:
        """The part of an interval in the domain. That claims stay there is proved beforehand."""
        start, end = self.domain
        if start is not None:
            low, high = max(low, arb(start)), max(high, arb(start))
        if end is not None:
            low, high = min(low, arb(end)), min(high, arb(end))
        return low, high

    def interval(self, low: arb, high: arb) -> tuple[arb, arb]:
        """Bounds on the values between two exact ends."""
        low, high = self.clipped(low, high)
        is_monotone = self.direction or (self.name == "power" and not low <= 0 <= high)
        values = [self.ball(x) for x in ((low, high) if is_monotone else (low.union(high),))]
        if not all(value.is_finite() for value in values):
            return WHOLE_LINE
        return min(v.lower() for v in values), max(v.upper() for v in values)


def power(exponent: sp.Expr) -> Function:
    """x^exponent, for a negative or fractional real constant."""
    nearest = float(exponent)
    if exponent.is_Integer:
        return Function("power", _X**exponent, lambda x: x**nearest, lambda s: 1 / s**-exponent.p)
    return Function(
        "power",
        _X**exponent,
        lambda x: np.maximum(x, 0) ** nearest,
        lambda series: (series.log() * ball(exponent)).exp(),
        direction=exact.sign(exact.from_sympy(exponent)),
        domain=(0, None),
    )


def _erf(values: np.ndarray) -> np.ndarray:
    from scipy.special import erf

    return erf(values)


def _step_series(series: Any) -> Any:
    at = series.coeffs()[0] if series.coeffs() else arb(0)
    return arb_series([1 if at > 0 else 0 if at < 0 else arb("nan")])


def _tanh_series(series: Any) -> Any:
    """By tanh' = 1 - tanh^2, which stays tight on wide balls where exponentials would not."""
    terms = [series.coeffs()[0].tanh() if series.coeffs() else arb(0)]
    for order in range(1, ctx.cap):
        square = sum(a * b for a, b in zip(terms, reversed(terms), strict=True))
        terms.append(((order == 1) - square) / order)
    return arb_series(terms, prec=ctx.cap)


FUNCTIONS = {
    function.formula.func: function
    for function in (
        Function("exp", sp.exp(_X), np.exp, arb_series.exp, 1),
        Function("log", sp.log(_X), np.log, arb_series.log, 1, (0, None)),
        Function("sin", sp.sin(_X), np.sin, arb_series.sin),
        Function("cos", sp.cos(_X), np.cos, arb_series.cos),
        Function("tan", sp.tan(_X), np.tan, arb_series.tan),
        Function("atan", sp.atan(_X), np.arctan, arb_series.atan, 1),
        Function("asin", sp.asin(_X), np.arcsin, arb_series.asin, 1, (-1, 1)),
        Function("tanh", sp.tanh(_X), np.tanh, _tanh_series, 1),
        Function("erf", sp.erf(_X), _erf, arb_series.erf, 1),
    )
}

#: 1 where its argument is positive, and else 0.
STEP = Function("step", sp.Heaviside(_X, 0), lambda x: 1.0 * (x > 0), _step_series, 1)
SQUARE = Function("power", _X**2, np.square, lambda series: series * series)

#: Functions that are written in terms of the ones above.
SPELLED_OUT: dict[type, Callable[..., sp.Expr]] = {
    sp.sinh: lambda x: (sp.exp(x) - sp.exp(-x)) / 2,
    sp.cosh: lambda x: (sp.exp(x) + sp.exp(-x)) / 2,
    sp.cot: lambda x: sp.cos(x) / sp.sin(x),
    sp.erfc: lambda x: 1 - sp.erf(x),
    sp.acos: lambda x: sp.pi / 2 - sp.asin(x),
    sp.asinh: lambda x: sp.log(x + sp.sqrt(x**2 + 1)),
    sp.acosh: lambda x: sp.log(x + sp.sqrt(x**2 - 1)),
    sp.atanh: lambda x: (sp.log(1 + x) - sp.log(1 - x)) / 2,
    sp.sign: lambda x: sp.Piecewise((1, x > 0), (-1, x < 0), (0, True)),
    sp.Heaviside: lambda x, at_zero: sp.Piecewise((1, x > 0), (0, x < 0), (at_zero, True)),
    sp.re: lambda x: x,
    sp.conjugate: lambda x: x,
    sp.im: lambda x: sp.S.Zero,
}
