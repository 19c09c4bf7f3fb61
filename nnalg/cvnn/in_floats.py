"""A complex formula in NumPy, which by itself picks the side of a cut by the sign of a zero."""

from collections.abc import Callable
from typing import Any

import numpy as np
import sympy as sp
from sympy.utilities.lambdify import implemented_function


def _nan_where(name: str, is_on_cut: Callable[[Any], Any]) -> Any:
    return implemented_function(name, lambda v: np.where(is_on_cut(v), np.nan, v))


_FROM_ABOVE = implemented_function("from_above", lambda v: v + 0.0)
_OFF_REAL_RAYS = _nan_where("off_real_rays", lambda v: (v.imag == 0) & (abs(v.real) > 1))
_OFF_UPRIGHT_RAYS = _nan_where("off_upright_rays", lambda v: (v.real == 0) & (abs(v.imag) > 1))
_GUARDS = {
    **dict.fromkeys((sp.Pow, sp.log, sp.arg, sp.acosh), _FROM_ABOVE),
    **dict.fromkeys((sp.asin, sp.acos, sp.atanh), _OFF_REAL_RAYS),
    **dict.fromkeys((sp.atan, sp.asinh), _OFF_UPRIGHT_RAYS),
}


def float_function(formula: sp.Expr, symbol: sp.Symbol) -> Any:
    """On a branch cut it gives sympy's value, or else NaN, which sends a point to balls."""

    def has_cut(part: sp.Basic) -> bool:
        is_whole_power = part.is_Pow and part.exp.is_integer
        return part.func in _GUARDS and not is_whole_power and part.args[0].has(symbol)

    def guarded(part: sp.Expr) -> sp.Expr:
        return part.func(_GUARDS[part.func](part.args[0]), *part.args[1:])

    return sp.lambdify(symbol, formula.replace(has_cut, guarded), modules=["scipy", "numpy"])
