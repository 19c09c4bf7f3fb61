"""The function that a plot compares a network with, in floats and in high precision."""

import operator
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from functools import cache, reduce
from typing import Any

import numpy as np
import sympy as sp
from flint import acb, arb, ctx
from scipy import special

from nnalg.algebra.application import Application
from nnalg.algebra.network import Network
from nnalg.pictures.labels import printable, scalar_text
from nnalg.pictures.plots.precision import BallBatch, as_balls
from nnalg.scalars import exact
from nnalg.scalars.balls import Ball, ball, rational_end
from nnalg.support.errors import NnalgError, Undecided, brief

_LONGEST_NAME = 48


class Target(ABC):
    """Inputs have one row for each input and results one for each output, with a column a point."""

    name: str
    #: Whether `balls` knows more digits than `floats`.
    is_exact = True
    #: The networks in it that take the plot's own inputs.
    networks: Sequence[Network] = ()

    @abstractmethod
    def floats(self, inputs: np.ndarray) -> np.ndarray:
        """Not finite where the target is undefined."""

    @abstractmethod
    def balls(self, inputs: np.ndarray) -> np.ndarray:
        """The same for an object array of balls, at the current precision."""


class Formulas(Target):
    def __init__(self, formulas: Sequence[sp.Expr], symbols: Sequence[sp.Symbol]) -> None:
        self._formulas, self._symbols = formulas, symbols
        self._batch = cache(BallBatch)
        self.name = printable(
            ", ".join(scalar_text(f, _LONGEST_NAME) for f in formulas), _LONGEST_NAME
        )
        calls = sp.Tuple(*formulas).atoms(Application)
        self.networks = [call.net for call in calls if tuple(call.inputs) == tuple(symbols)]

    def floats(self, inputs: np.ndarray) -> np.ndarray:
        known = dict(zip(self._symbols, inputs, strict=True))
        return np.array(
            [np.broadcast_to(_floats(f, known), inputs[0].shape) for f in self._formulas]
        )

    def balls(self, inputs: np.ndarray) -> np.ndarray:
        points = [dict(zip(self._symbols, point, strict=True)) for point in inputs.T]
        return np.array([[self._ball(f, p) for p in points] for f in self._formulas], dtype=object)

    def _ball(self, formula: sp.Expr, point: dict[sp.Expr, Ball]) -> Ball:
        known = dict(point)
        try:
            for call in sorted(formula.atoms(Application), key=lambda a: len(a.atoms(Application))):
                inputs = np.array([[ball(entry, known)] for entry in call.inputs], dtype=object)
                known[call] = self._batch(call.net)(inputs)[call.index, 0]
            return ball(formula, known)
        except (Undecided, TypeError, AttributeError):  # Balls have no rule for some part of it.
            return _by_sympy(formula, point)


class OtherNetwork(Target):
    def __init__(self, net: Network) -> None:
        self._net, self._batch = net, BallBatch(net)
        self.networks = [net]
        self.name = printable(net.outline(_LONGEST_NAME), _LONGEST_NAME)

    def floats(self, inputs: np.ndarray) -> np.ndarray:
        return network_floats(self._net, inputs)

    def balls(self, inputs: np.ndarray) -> np.ndarray:
        return self._batch(inputs)


class PythonFunction(Target):
    """A callable with one argument for each input. It may take arrays, or only numbers."""

    is_exact = False

    def __init__(self, function: Callable[..., Any], outputs: int) -> None:
        self._function, self._outputs = function, outputs
        name = str(getattr(function, "__name__", ""))
        self.name = printable(name, _LONGEST_NAME) if name.isidentifier() else "target"

    def floats(self, inputs: np.ndarray) -> np.ndarray:
        count = inputs.shape[1]
        try:
            result = self._function(*inputs.copy())
            values = np.array(result, dtype=complex)
        except (TypeError, ValueError, ArithmeticError):
            values = np.empty(0)
        if values.shape == (self._outputs, count) or (
            values.shape == (count,) and self._outputs == 1
        ):
            return values.reshape(self._outputs, count)
        return np.array([self._at(point) for point in inputs.T.tolist()]).T

    def _at(self, point: list[complex]) -> np.ndarray:
        try:
            result = self._function(*point)
            values = np.array(result if result is not None else [], dtype=complex).reshape(-1)
        except (ValueError, ArithmeticError):  # This is how the math module says "undefined".
            return np.full(self._outputs, np.nan)
        except TypeError as error:
            raise NnalgError(
                f"The target must map {len(point)} number(s), one for each input, to numbers, "
                f"but it failed: {brief(error, 120)}."
            ) from error
        if len(values) != self._outputs:
            raise NnalgError(
                f"Dimensions {self._outputs} and {len(values)} do not match: the target must "
                f"return one number for each of the network's outputs, not {brief(result)}."
            )
        return values

    def balls(self, inputs: np.ndarray) -> np.ndarray:
        points = inputs.astype(complex)
        return as_balls(_narrowed(self.floats(_narrowed(points))))


def network_floats(net: Network, inputs: np.ndarray) -> np.ndarray:
    return np.reshape(net(*inputs), (inputs.shape[1], net.output_dim)).T


def real_or_nan(values: Any) -> Any:
    return np.where(np.imag(values) == 0, np.real(values), np.nan)


def _narrowed(values: Any) -> Any:
    return np.real(values) if np.iscomplexobj(values) and not np.imag(values).any() else values


def _of_reals(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda *values: function(*map(real_or_nan, values))


def _folded(function: Callable[[Any, Any], Any]) -> Callable[..., Any]:
    return lambda *values: reduce(function, values)


_RULES: dict[Any, Callable[..., Any]] = {
    **{getattr(sp, name): getattr(np, name) for name in ("exp", "sin", "cos", "tan", "sign")},
    **{getattr(sp, name): getattr(np, name) for name in ("sinh", "cosh", "tanh", "conjugate")},
    **{getattr(sp, name): getattr(special, name) for name in ("erf", "erfc", "gamma")},
    sp.Add: _folded(operator.add),
    sp.Mul: _folded(operator.mul),
    sp.log: np.emath.log,
    sp.atan: np.arctan,
    sp.asinh: np.arcsinh,
    sp.asin: _of_reals(np.arcsin),
    sp.acos: _of_reals(np.arccos),
    sp.acosh: _of_reals(np.arccosh),
    sp.atanh: _of_reals(np.arctanh),
    sp.atan2: _of_reals(np.arctan2),
    sp.floor: _of_reals(np.floor),
    sp.ceiling: _of_reals(np.ceil),
    sp.Mod: _of_reals(np.mod),
    sp.Heaviside: _of_reals(np.heaviside),
    sp.Max: _of_reals(_folded(np.maximum)),
    sp.Min: _of_reals(_folded(np.minimum)),
    sp.Abs: np.abs,
    sp.re: np.real,
    sp.im: np.imag,
    sp.arg: np.angle,
    sp.Lt: _of_reals(np.less),
    sp.Le: _of_reals(np.less_equal),
    sp.Gt: _of_reals(np.greater),
    sp.Ge: _of_reals(np.greater_equal),
    sp.Eq: np.equal,
    sp.Ne: np.not_equal,
    sp.And: _folded(np.logical_and),
    sp.Or: _folded(np.logical_or),
    sp.Not: np.logical_not,
    sp.ITE: np.where,
}
# NumPy and sympy take different sides of these functions' cuts, so sympy does the complex case.
_REAL_ONLY = (sp.asin, sp.acos, sp.acosh, sp.atanh)


def _floats(part: sp.Basic, known: dict[Any, Any]) -> Any:
    """A formula on arrays, by walking its tree. `known` starts with the values of the symbols."""
    if part not in known:
        known[part] = _narrowed(_computed(part, known))
    return known[part]


def _computed(part: sp.Basic, known: dict[Any, Any]) -> Any:
    if part in (sp.true, sp.false):
        return bool(part)
    if isinstance(part, sp.Piecewise):
        values, cases = ([_floats(pair[side], known) for pair in part.args] for side in (0, 1))
        return np.select(cases, values, np.nan)
    if isinstance(part, Application):
        inputs = np.broadcast_arrays(*(real_or_nan(_floats(x, known)) for x in part.inputs))
        return network_floats(part.net, np.array(inputs))[part.index]
    if part.is_Pow:
        base, exponent = (_floats(argument, known) for argument in part.args)
        return np.power(base, exponent) if part.exp.is_Integer else np.emath.power(base, exponent)
    if part.func in _RULES and (part.free_symbols or not isinstance(part, sp.Expr)):
        arguments = [_floats(argument, known) for argument in part.args]
        if not (isinstance(part, _REAL_ONLY) and np.iscomplexobj(arguments[0])):
            return _RULES[part.func](*arguments)
    symbols = list(part.free_symbols)
    at_point = np.vectorize(lambda *v: _number(part, dict(zip(symbols, v, strict=True))), [complex])
    return at_point(*(known[s] for s in symbols)) if symbols else np.complex128(_number(part, {}))


def _number(part: sp.Basic, point: Mapping[sp.Symbol, complex]) -> complex:
    values = {
        s: sp.Float(v.real) + sp.I * v.imag if v.imag else sp.Float(v.real)
        for s, v in point.items()
    }
    try:
        return complex(part.subs(values).evalf(17))
    except (ValueError, ArithmeticError):
        return np.nan
    except (TypeError, AttributeError):
        raise NnalgError(
            f"The target's {brief(part)} has no numerical value. Use functions that sympy can "
            "evaluate, or give a Python function."
        ) from None


def _by_sympy(formula: sp.Expr, point: Mapping[sp.Expr, Ball]) -> Ball:
    digits = ctx.dps
    values = {
        symbol: sp.N(exact.to_sympy(exact.gaussian(*map(_middle, (v.real, v.imag)))), digits + 10)
        for symbol, v in point.items()
    }
    try:
        parts = formula.subs(values).evalf(digits).as_real_imag()
        real, imaginary = (arb(exact.from_sympy(sp.Rational(part))) for part in parts)
    except (TypeError, ValueError, ArithmeticError):
        return arb("nan")
    value = real if imaginary.is_zero() else acb(real, imaginary)
    return value * arb(1, arb(10) ** (3 - digits))


def _middle(value: arb) -> Any:
    return rational_end(value.mid())
