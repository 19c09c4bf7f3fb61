"""The one table of functions of numbers. `ScalarFunction` explains its columns.

A new row is all that `.nnx`, printing, `prove`, `certify`, `approximate` and `plot` need.
"""

import math
from collections.abc import Callable
from functools import partial, reduce
from importlib import import_module
from operator import methodcaller
from typing import Any

import numpy as np
import sympy as sp
from flint import acb, arb, arb_series
from sympy.logic.boolalg import Boolean

from nnalg.scalars.functions import special
from nnalg.scalars.functions.cuts import (
    BELOW_ONE,
    IMAGINARY_RAYS,
    IMAGINARY_SEGMENT,
    NEGATIVE_AXIS,
    REAL_RAYS,
)
from nnalg.scalars.functions.scalar_function import ScalarFunction as Row
from nnalg.scalars.functions.scalar_function import real_or_nan
from nnalg.scalars.unevaluated import node

_flint = methodcaller
_POSITIVE = sp.Interval.open(0, sp.oo)
_CLOSED_UNIT, _OPEN_UNIT = sp.Interval(-1, 1), sp.Interval.open(-1, 1)


def _scipy(name: str) -> Callable[..., Any]:
    """SciPy loads when it is first needed."""
    return lambda *values: getattr(import_module("scipy.special"), name)(*values)


def _reciprocal(function: Callable[[Any], Any]) -> Callable[[Any], Any]:
    return lambda values: 1 / function(values)


def _always(*_: sp.Expr) -> Boolean:
    return sp.true


def _nonzero(value: sp.Expr) -> Boolean:
    return node(sp.Ne, value, 0)


def _off_zeros_of(head: Any) -> Callable[[sp.Expr], Boolean]:
    return lambda z: _nonzero(node(head, z))


def _off_both(point: sp.Expr) -> Callable[[sp.Expr], Boolean]:
    return lambda z: node(sp.And, node(sp.Ne, z, point), node(sp.Ne, z, -point))


def _is_whole(value: sp.Expr) -> Boolean:
    return node(sp.Eq, node(sp.floor, value), value)


def _off_integers_up_to(last: int, value: sp.Expr, real_part: sp.Expr | None = None) -> Boolean:
    is_right_of_them = node(sp.Gt, node(sp.re, value) if real_part is None else real_part, last)
    return node(sp.Or, is_right_of_them, _nonzero(node(sp.sin, node(sp.Mul, sp.pi, value))))


def _bessel_interval(order: sp.Expr) -> sp.Interval:
    return sp.Reals if order.is_Integer else sp.Interval(0, sp.oo, not order.is_positive)


def _bessel_is_real(order: sp.Expr, x: sp.Expr) -> Boolean:
    if order.is_Rational:
        return sp.true if order.is_Integer else node(sp.Ge if order > 0 else sp.Gt, x, 0)
    at_zero = node(sp.And, node(sp.Eq, x, 0), node(sp.Gt, order, 0))
    return node(sp.Or, node(sp.Gt, x, 0), at_zero, _is_whole(order))


def _bessel_is_finite(order: sp.Expr, z: sp.Expr) -> Boolean:
    if order.is_Rational:
        return sp.true if order.is_Integer or order > 0 else _nonzero(z)
    return node(sp.Or, _nonzero(z), node(sp.Gt, node(sp.re, order), 0), _is_whole(order))


def _by_half_angle(y: sp.Expr, x: sp.Expr) -> sp.Expr:
    """atan2. Off the axis y = 0 the two branches are equal, so their seam costs little."""
    radius = sp.sqrt(x**2 + y**2)
    left = sp.Piecewise((sp.pi, y >= 0), (-sp.pi, True)) - 2 * sp.atan(y / (radius - x))
    return sp.Piecewise((2 * sp.atan(y / (radius + x)), x >= 0), (left, True))


def _by_parts(function: Callable[[Any], Any]) -> Callable[[Any], Any]:
    return lambda z: function(z.real) + 1j * function(z.imag) if np.iscomplexobj(z) else function(z)


def _exponential_bits(size: float) -> float:
    return size * math.log2(math.e)


def _factorial_bits(size: float) -> float:
    return size * math.log2(max(size / math.e, 1))


# fmt: off
_ROWS = (
    Row(sp.exp, np.exp, _flint("exp"), arb_series.exp, direction=1, value_bits=_exponential_bits),
    Row(sp.log, np.log, special.log, arb_series.log, spellings=("log", "ln"), direction=1,
        interval=_POSITIVE, finite_if=_nonzero, cut=NEGATIVE_AXIS),

    Row(sp.sin, np.sin, _flint("sin"), arb_series.sin),
    Row(sp.cos, np.cos, _flint("cos"), arb_series.cos),
    Row(sp.tan, np.tan, _flint("tan"), arb_series.tan, finite_if=_off_zeros_of(sp.cos)),
    Row(sp.cot, _reciprocal(np.tan), _flint("cot"), finite_if=_off_zeros_of(sp.sin),
        real_rewrite=lambda x: sp.cos(x) / sp.sin(x)),
    Row(sp.sec, _reciprocal(np.cos), _flint("sec"), finite_if=_off_zeros_of(sp.cos),
        real_rewrite=lambda x: 1 / sp.cos(x)),
    Row(sp.csc, _reciprocal(np.sin), _flint("csc"), finite_if=_off_zeros_of(sp.sin),
        real_rewrite=lambda x: 1 / sp.sin(x)),
    Row(sp.sinc, lambda z: np.where(z == 0, 1, np.sin(z) / z), _flint("sinc"), special.sinc_series),

    Row(sp.asin, np.asin, _flint("asin"), arb_series.asin, direction=1,
        interval=_CLOSED_UNIT, cut=REAL_RAYS),
    Row(sp.acos, np.acos, _flint("acos"), direction=-1, interval=_CLOSED_UNIT, cut=REAL_RAYS,
        real_rewrite=lambda x: sp.pi / 2 - sp.asin(x)),
    Row(sp.atan, np.atan, _flint("atan"), arb_series.atan, direction=1,
        finite_if=_off_both(sp.I), real_if=_always, cut=IMAGINARY_RAYS),
    Row(sp.acot, lambda z: np.where(z == 0, np.pi / 2, FUNCTIONS[sp.atan].in_floats(1 / z)),
        special.acot, finite_if=_off_both(sp.I), real_if=_always, cut=IMAGINARY_SEGMENT,
        real_rewrite=lambda x: sp.pi * (sp.Heaviside(x, 1) - sp.S.Half) - sp.atan(x)),

    Row(sp.sinh, np.sinh, _flint("sinh"), direction=1, value_bits=_exponential_bits,
        real_rewrite=lambda x: (sp.exp(x) - sp.exp(-x)) / 2),
    Row(sp.cosh, np.cosh, _flint("cosh"), value_bits=_exponential_bits,
        real_rewrite=lambda x: (sp.exp(x) + sp.exp(-x)) / 2),
    Row(sp.tanh, np.tanh, _flint("tanh"), special.tanh_series, direction=1,
        finite_if=_off_zeros_of(sp.cosh), real_if=_always),
    Row(sp.coth, _reciprocal(np.tanh), _flint("coth"), finite_if=_off_zeros_of(sp.sinh),
        real_if=_nonzero, real_rewrite=lambda x: 1 / sp.tanh(x)),
    Row(sp.sech, _reciprocal(np.cosh), _flint("sech"), finite_if=_off_zeros_of(sp.cosh),
        real_if=_always, real_rewrite=lambda x: 1 / sp.cosh(x)),
    Row(sp.csch, _reciprocal(np.sinh), _flint("csch"), finite_if=_off_zeros_of(sp.sinh),
        real_if=_nonzero, real_rewrite=lambda x: 1 / sp.sinh(x)),

    Row(sp.asinh, np.asinh, _flint("asinh"), direction=1, cut=IMAGINARY_RAYS,
        real_rewrite=lambda x: sp.log(x + sp.sqrt(x**2 + 1))),
    Row(sp.acosh, np.acosh, _flint("acosh"), direction=1, interval=sp.Interval(1, sp.oo),
        cut=BELOW_ONE, real_rewrite=lambda x: sp.log(x + sp.sqrt(x**2 - 1))),
    Row(sp.atanh, np.atanh, _flint("atanh"), direction=1, interval=_OPEN_UNIT, cut=REAL_RAYS,
        finite_if=_off_both(sp.S.One), real_rewrite=lambda x: (sp.log(1 + x) - sp.log(1 - x)) / 2),

    Row(sp.erf, _scipy("erf"), _flint("erf"), arb_series.erf, direction=1),
    Row(sp.erfc, _scipy("erfc"), _flint("erfc"), direction=-1,
        real_rewrite=lambda x: 1 - sp.erf(x)),
    Row(sp.erfi, _scipy("erfi"), _flint("erfi"), arb_series.erfi, direction=1),
    Row(sp.erfinv, _scipy("erfinv"), special.erfinv, special.erfinv_series, direction=1,
        interval=_OPEN_UNIT, real_only=True),

    Row(sp.gamma, _scipy("gamma"), _flint("gamma"), arb_series.gamma, value_bits=_factorial_bits,
        finite_if=partial(_off_integers_up_to, 0), real_if=lambda x: _off_integers_up_to(0, x, x)),
    Row(sp.loggamma, _scipy("loggamma"), _flint("lgamma"), arb_series.lgamma, interval=_POSITIVE,
        finite_if=partial(_off_integers_up_to, 0), cut=NEGATIVE_AXIS, value_bits=_factorial_bits),
    Row(sp.factorial, lambda n: _scipy("gamma")(n + 1), lambda n: (n + 1).gamma(),
        finite_if=partial(_off_integers_up_to, -1), real_if=lambda n: _off_integers_up_to(-1, n, n),
        real_rewrite=lambda n: sp.gamma(n + 1), value_bits=_factorial_bits),
    Row(sp.binomial, _scipy("binom"), special.binomial, real_only=True,
        finite_if=lambda n, k: node(sp.Or, _is_whole(k), *_off_integers_up_to(-1, n, n).args),
        value_bits=_factorial_bits),
    Row(sp.besselj, lambda order, z: _scipy("jv")(real_or_nan(order), z), special.besselj,
        special.besselj_series, interval=_bessel_interval, cut=NEGATIVE_AXIS,
        real_if=_bessel_is_real, finite_if=_bessel_is_finite),

    Row(sp.Abs, np.abs, abs, spellings=("abs", "Abs"), regularity="continuous"),
    Row(sp.Max, lambda *xs: reduce(np.maximum, xs), lambda *xs: reduce(arb.max, xs),
        spellings=("max", "Max"), regularity="continuous", real_only=True),
    Row(sp.Min, lambda *xs: reduce(np.minimum, xs), lambda *xs: reduce(arb.min, xs),
        spellings=("min", "Min"), regularity="continuous", real_only=True),
    Row(sp.re, np.real, lambda z: z.real, regularity="continuous", real_rewrite=lambda x: x),
    Row(sp.im, np.imag, lambda z: z.imag, regularity="continuous", real_rewrite=lambda x: 0 * x),
    Row(sp.conjugate, np.conj, lambda z: z if isinstance(z, arb) else z.conjugate(),
        spellings=("conj", "conjugate"), regularity="continuous", real_rewrite=lambda x: x),

    Row(sp.arg, lambda z: np.where(z == 0, np.nan, np.angle(z)), special.arg, regularity="jumps",
        finite_if=_nonzero, cut=NEGATIVE_AXIS, real_rewrite=lambda x: sp.pi * sp.Heaviside(-x, 0)),
    Row(sp.atan2, lambda y, x: FUNCTIONS[sp.arg].in_floats(x + 1j * y),
        lambda y, x: special.arg(acb(x, y)), regularity="jumps", real_only=True,
        finite_if=lambda y, x: node(sp.Or, _nonzero(x), _nonzero(y)), real_rewrite=_by_half_angle),
    Row(sp.sign, np.sign, _flint("sgn"), regularity="jumps",
        real_rewrite=lambda x: sp.Piecewise((1, x > 0), (-1, x < 0), (0, True))),
    Row(sp.Heaviside, np.heaviside, special.heaviside, regularity="jumps", real_only=True,
        real_rewrite=lambda x, tie: sp.Piecewise((1, x > 0), (0, x < 0), (tie, True))),
    Row(sp.floor, _by_parts(np.floor), partial(special.by_parts, arb.floor), regularity="jumps"),
    Row(sp.ceiling, _by_parts(np.ceil), partial(special.by_parts, arb.ceil), regularity="jumps",
        spellings=("ceil", "ceiling")),
    Row(sp.frac, _by_parts(lambda x: x % 1), partial(special.by_parts, lambda x: x - x.floor()),
        regularity="jumps"),
    Row(sp.Mod, np.mod, lambda x, m: x - m * (x / m).floor(), regularity="jumps", real_only=True,
        finite_if=lambda x, m: _nonzero(m)),
)
# fmt: on

FUNCTIONS: dict[Any, Row] = {row.head: row for row in _ROWS}


def smooth_names() -> list[str]:
    """For advice in messages."""
    return sorted(head.__name__ for head, row in FUNCTIONS.items() if row.is_smooth)
