"""The function that a plot compares a network with, in floats and in high precision."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from typing import Any

import numpy as np
import sympy as sp
from flint import acb, arb, ctx

from nnalg.algebra.application import Application, applications_in
from nnalg.algebra.certificates.targets import require_outputs, sampled
from nnalg.algebra.network import Network
from nnalg.pictures.labels import printable, scalar_text
from nnalg.pictures.plots.ball_batches import BallBatch, as_balls
from nnalg.scalars import exact
from nnalg.scalars.balls import Ball, ball, no_enclosure, rational_end
from nnalg.scalars.floats import FloatCall, float_function, narrowed
from nnalg.scalars.functions.scalar_function import real_or_nan
from nnalg.scalars.unevaluated import symbols_in
from nnalg.scalars.walk import Steps, values_of
from nnalg.support.errors import NnalgError, Undecided, brief

_LONGEST_NAME = 48


class TargetValues(ABC):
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


class Formulas(TargetValues):
    def __init__(self, formulas: Sequence[sp.Expr], symbols: Sequence[sp.Symbol]) -> None:
        self._formulas, self._symbols = formulas, symbols
        self._batch = cache(BallBatch)
        self._in_floats = [float_function(f, *symbols, other=_other_in_floats) for f in formulas]
        self.name = printable(
            ", ".join(scalar_text(f, _LONGEST_NAME) for f in formulas), _LONGEST_NAME
        )
        calls = applications_in(*formulas)
        self.networks = [call.net for call in calls if tuple(call.inputs) == tuple(symbols)]

    def floats(self, inputs: np.ndarray) -> np.ndarray:
        return np.array([function(*inputs) for function in self._in_floats])

    def balls(self, inputs: np.ndarray) -> np.ndarray:
        points = [dict(zip(self._symbols, point, strict=True)) for point in inputs.T]
        return np.array([[self._ball(f, p) for p in points] for f in self._formulas], dtype=object)

    def _ball(self, formula: sp.Expr, point: dict[sp.Expr, Ball]) -> Ball:
        try:
            return ball(formula, point, self._network_ball)
        except Undecided:  # Balls have no rule for some part of it.
            return _by_sympy(formula, point)

    def _network_ball(self, part: sp.Expr) -> Steps:
        if not isinstance(part, Application):
            raise no_enclosure(part)
        inputs = yield from values_of(part.inputs)
        return self._batch(part.net)(np.array(inputs, dtype=object)[:, None])[part.index, 0]


class OtherNetwork(TargetValues):
    def __init__(self, net: Network) -> None:
        self._net, self._batch = net, BallBatch(net)
        self.networks = [net]
        self.name = printable(net.outline(_LONGEST_NAME), _LONGEST_NAME)

    def floats(self, inputs: np.ndarray) -> np.ndarray:
        return network_floats(self._net, inputs)

    def balls(self, inputs: np.ndarray) -> np.ndarray:
        return self._batch(inputs)


class PythonFunction(TargetValues):
    """A callable with one argument for each input. It may take arrays, or only numbers."""

    is_exact = False

    def __init__(self, function: Callable[..., Any], net: Network) -> None:
        self._function, self._net = function, net
        name = str(getattr(function, "__name__", ""))
        self.name = printable(name, _LONGEST_NAME) if name.isidentifier() else "target"

    def floats(self, inputs: np.ndarray) -> np.ndarray:
        values = sampled(self._function, inputs)
        if np.isnan(values).all():  # Such values do not tell how many outputs there are.
            return np.full((self._net.output_dim, inputs.shape[1]), np.nan)
        require_outputs(self._net, len(values))
        return values

    def balls(self, inputs: np.ndarray) -> np.ndarray:
        points = inputs.astype(complex)
        return as_balls(narrowed(self.floats(points)))


def network_floats(net: Network, inputs: np.ndarray) -> np.ndarray:
    return np.reshape(net(*inputs), (inputs.shape[1], net.output_dim)).T


def _other_in_floats(part: sp.Basic) -> FloatCall:
    """A network, or else a function outside the table, which sympy evaluates point by point."""
    if isinstance(part, Application):

        def output(*inputs: Any) -> Any:
            is_complex = all(kind.is_complex for kind in part.net.kinds)
            rows = np.broadcast_arrays(*(inputs if is_complex else map(real_or_nan, inputs)))
            return network_floats(part.net, np.array(rows))[part.index]

        return output, part.inputs
    symbols = list(symbols_in(part))

    def at_point(*values: complex) -> complex:
        return _number(part, dict(zip(symbols, values, strict=True)))

    return np.vectorize(at_point, [complex]) if symbols else at_point, symbols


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
