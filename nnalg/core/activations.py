"""Activations, each in floats, in rigorous balls and as a formula."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np
import sympy as sp
from flint import acb, arb

from nnalg.core import exact
from nnalg.core.balls import Ball
from nnalg.core.errors import NnalgError, brief, suggestion


class Activation(ABC):
    """What a hidden layer applies to each neuron. A built-in one equals its name."""

    name: str
    is_complex = False
    #: The c with x = c (f(x) - f(-x)) for every x, if there is one. That identity is a tunnel.
    tunnel_scale: sp.Rational | None = None

    @abstractmethod
    def floats(self, values: np.ndarray) -> np.ndarray:
        """The activation of each entry. It may overwrite `values`."""

    @abstractmethod
    def ball(self, value: Ball) -> Ball: ...

    @abstractmethod
    def formula(self, value: sp.Expr) -> sp.Expr: ...

    def exact(self, value: exact.Exact) -> exact.Exact:
        return exact.from_sympy(self.formula(exact.to_sympy(value)))

    def source(self) -> str:
        """The `.nnx` text for this activation. Two activations with the same text are equal."""
        return f'"{self.name}"'

    def __eq__(self, other: object) -> bool:
        if isinstance(other, str):
            return self.source() == f'"{other}"'
        return isinstance(other, Activation) and self.source() == other.source()

    def __hash__(self) -> int:
        return hash(self.name)

    def __str__(self) -> str:
        return self.name

    def __repr__(self) -> str:
        return self.source()


Activations = tuple[Activation, ...]


class Relu(Activation):
    name = "relu"
    tunnel_scale = sp.S.One

    def floats(self, values: np.ndarray) -> np.ndarray:
        return np.maximum(values, 0, out=values)

    def ball(self, value: Ball) -> Ball:
        return value.max(0)

    def formula(self, value: sp.Expr) -> sp.Expr:
        # Evaluating Max compares its arguments, which takes minutes on nested formulas.
        return sp.Max(0, value, evaluate=bool(value.is_number))

    def exact(self, value: exact.Exact) -> exact.Exact:
        return value if value > 0 else exact.ZERO


class LeakyRelu(Activation):
    name = "leaky_relu"
    tunnel_scale = sp.Rational(100, 101)

    def floats(self, values: np.ndarray) -> np.ndarray:
        return np.maximum(values, values / 100, out=values)

    def ball(self, value: Ball) -> Ball:
        return value.max(value / 100)

    def formula(self, value: sp.Expr) -> sp.Expr:
        return (value + 99 * RELU.formula(value)) / 100

    def exact(self, value: exact.Exact) -> exact.Exact:
        return value if value > 0 else value / 100


class Tanh(Activation):
    name = "tanh"

    def floats(self, values: np.ndarray) -> np.ndarray:
        return np.tanh(values, out=values)

    def ball(self, value: Ball) -> Ball:
        return value.tanh()

    def formula(self, value: sp.Expr) -> sp.Expr:
        return sp.tanh(value, evaluate=bool(value.is_Atom))


class Sigmoid(Activation):
    name = "sigmoid"

    def floats(self, values: np.ndarray) -> np.ndarray:
        from scipy.special import expit

        return expit(values, out=values)

    def ball(self, value: Ball) -> Ball:
        return (1 + (value / 2).tanh()) / 2

    def formula(self, value: sp.Expr) -> sp.Expr:
        return 1 / (1 + sp.exp(-value, evaluate=bool(value.is_Atom)))


class Softplus(Activation):
    name = "softplus"
    tunnel_scale = sp.S.One

    def floats(self, values: np.ndarray) -> np.ndarray:
        return np.logaddexp(0, values, out=values)

    def ball(self, value: Ball) -> Ball:
        return value.exp().log1p()

    def formula(self, value: sp.Expr) -> sp.Expr:
        return sp.log(1 + sp.exp(value, evaluate=bool(value.is_Atom)))


class ModRelu(Activation):
    """u - u/|u| where |u| >= 1, and else 0."""

    name = "modrelu"
    is_complex = True

    def floats(self, values: np.ndarray) -> np.ndarray:
        return values * (1 - 1 / np.maximum(np.abs(values), 1))

    def ball(self, value: Ball) -> Ball:
        return acb(value) * (1 - 1 / abs(value).max(1))

    def formula(self, value: sp.Expr) -> sp.Expr:
        return value * (1 - 1 / sp.Max(1, sp.Abs(value)))


class Cardioid(Activation):
    """u (1 + cos(arg u)) / 2."""

    name = "cardioid"
    is_complex = True
    tunnel_scale = sp.S.One

    def floats(self, values: np.ndarray) -> np.ndarray:
        size = np.abs(values)
        return values * (0.5 + 0.5 * values.real / np.where(size > 0, size, 1))

    def ball(self, value: Ball) -> Ball:
        size = abs(value)
        cosine = value.real / size if size > 0 else arb(0, 1)
        return acb(value) * ((1 + cosine) / 2)

    def formula(self, value: sp.Expr) -> sp.Expr:
        away_from_zero = value * (1 + sp.re(value) / sp.Abs(value)) / 2
        return sp.Piecewise((0, sp.Eq(value, 0)), (away_from_zero, True))


RELU = Relu()
BUILT_IN = {
    activation.name: activation
    for activation in (RELU, LeakyRelu(), Tanh(), Sigmoid(), Softplus(), ModRelu(), Cardioid())
}


def read_activation(activation: Any) -> Activation:
    if isinstance(activation, Activation):
        return activation
    if isinstance(activation, str) and activation.lower() in BUILT_IN:
        return BUILT_IN[activation.lower()]
    raise NnalgError(
        f"Unknown activation {brief(activation)}.{suggestion(str(activation), BUILT_IN)} "
        f"The built-in ones are {', '.join(BUILT_IN)}."
    )
