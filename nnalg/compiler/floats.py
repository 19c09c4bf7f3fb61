"""Float values of formulas and networks. They guide the search; they prove nothing."""

from collections.abc import Callable
from functools import reduce
from typing import Any

import numpy as np
import sympy as sp

from nnalg.algebra.network import Network
from nnalg.scalars import exact

_PROBING_NOISE = 2.0**-40
_ROUNDING = 2.0**-53


def _special(name: str) -> Callable[[np.ndarray], Any]:
    def function(values: np.ndarray) -> Any:
        import scipy.special

        return getattr(scipy.special, name)(values)

    return function


# A computed argument can pass the closed end of a domain, so those functions run on flat.
FUNCTIONS: dict[type, Callable[..., Any]] = {
    **{getattr(sp, name): getattr(np, name) for name in ("exp", "log", "sin", "cos", "tan")},
    **{getattr(sp, name): getattr(np, name) for name in ("sinh", "cosh", "tanh")},
    **{getattr(sp, name): getattr(np, name) for name in ("atan", "asinh", "atanh")},
    sp.asin: lambda values: np.asin(np.clip(values, -1, 1)),
    sp.acos: lambda values: np.acos(np.clip(values, -1, 1)),
    sp.acosh: lambda values: np.acosh(np.maximum(values, 1)),
    sp.cot: lambda values: 1 / np.tan(values),
    sp.erf: _special("erf"),
    sp.erfc: _special("erfc"),
    sp.Abs: np.abs,
    sp.Max: lambda *values: reduce(np.maximum, values),
    sp.Min: lambda *values: reduce(np.minimum, values),
}


def evaluator(expression: sp.Expr, *inputs: sp.Expr) -> Callable[..., np.ndarray]:
    """The expression as a function of arrays, one for each of these subexpressions."""
    places: dict[sp.Expr, int] = {given: index for index, given in enumerate(inputs)}
    steps: list[tuple[Callable[..., Any], list[int]]] = []

    def place(part: sp.Expr) -> int:
        if part not in places:
            arguments = [place(argument) for argument in part.args] if part.free_symbols else []
            steps.append((_operation(part), arguments))
            places[part] = len(inputs) + len(steps) - 1
        return places[part]

    result = place(expression)

    def run(*arrays: np.ndarray) -> np.ndarray:
        values = list(arrays)
        with np.errstate(all="ignore"):
            for operation, arguments in steps:
                values.append(operation(*(values[index] for index in arguments)))
        return np.broadcast_to(values[result], arrays[0].shape)

    return run


def nearest_float(number: sp.Expr) -> float:
    return float(exact.to_float(exact.from_sympy(number)))


def _operation(part: sp.Expr) -> Callable[..., Any]:
    if not part.free_symbols:
        value = np.float64(nearest_float(part))
        return lambda: value
    if part.is_Add or part.is_Mul:
        return lambda *values: reduce(np.add if part.is_Add else np.multiply, values)
    if not part.is_Pow:
        return FUNCTIONS[part.func]
    if part.exp.is_Integer:
        return np.power
    return lambda base, exponent: np.maximum(base, 0) ** exponent


def rounding_noise(net: Network, points: np.ndarray) -> float:
    """About how far rounding moves a float64 pass over the layers, at points given as columns.

    Each sum is disturbed in proportion to the size of its terms, by far more than one rounding so
    that the effect can be measured, and the effect is then scaled back.
    """
    random = np.random.default_rng(0)
    plain = disturbed = points
    with np.errstate(all="ignore"):
        for number, (weights, bias) in enumerate(net.lower(sparse=True)):
            if number:
                plain, disturbed = np.maximum(plain, 0), np.maximum(disturbed, 0)
            size = abs(weights) @ np.abs(plain) + np.abs(bias)[:, None]
            plain = weights @ plain + bias[:, None]
            disturbed = weights @ disturbed + bias[:, None]
            disturbed += _PROBING_NOISE * size * random.uniform(-1, 1, size.shape)
        noise = np.abs(disturbed - plain).max() * _ROUNDING / _PROBING_NOISE
    return float(np.nan_to_num(noise, nan=np.inf))
