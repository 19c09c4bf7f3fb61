"""Activations, each in floats, in rigorous balls and as a formula."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np
import sympy as sp
from flint import acb, arb

from nnalg.scalars import exact
from nnalg.scalars.balls import Ball
from nnalg.scalars.complex.double_double import Doubled
from nnalg.scalars.complex.expansions import Offsets, Part, power_part
from nnalg.scalars.exact import Exact
from nnalg.support.errors import NnalgError, brief, suggestion

_NEAR_CIRCLE = 2.0**-6


class Activation(ABC):
    """What a hidden layer applies to each neuron. A built-in one equals its name."""

    name: str
    is_complex = False
    #: The c with x = c (f(x) - f(-x)) for every x, if there is one. That identity is a tunnel.
    tunnel_scale: sp.Rational | None = None
    #: For a complex activation: where it is smooth and none of its Wirtinger derivatives is zero.
    point: sp.Expr
    #: How far from the point its Taylor series converges.
    radius: float
    #: Whether its networks hold their information in the digits of their biases.
    reads_long_biases = False
    #: Whether it is known to have a value at every input.
    is_total = True

    @abstractmethod
    def floats(self, values: np.ndarray) -> np.ndarray:
        """The activation of each entry. It may overwrite `values`."""

    @abstractmethod
    def ball(self, value: Ball) -> Ball: ...

    @abstractmethod
    def formula(self, value: sp.Expr) -> sp.Expr: ...

    def exact(self, value: exact.Exact) -> exact.Exact:
        return exact.from_sympy(self.formula(exact.to_sympy(value)))

    def expansion(self, center: Exact, offsets: Offsets) -> list[Part] | None:
        """Parts that add up to f(center + u), for all the offsets u at which they converge.

        None if the activation is real, or may not be smooth there.
        """
        return None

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


class Gained(Activation):
    """A complex activation that multiplies its input u by a real gain."""

    is_complex = True

    @abstractmethod
    def gain(self, real: Doubled, inverse_size: Doubled) -> Doubled:
        """The gain, from Re u and 1/|u|. The latter is given as 0 where u is 0."""


class ModRelu(Gained):
    """u - u/|u| where |u| >= 1, and else 0."""

    name = "modrelu"
    point, radius = sp.Integer(2), 2.0

    def floats(self, values: np.ndarray) -> np.ndarray:
        size = np.abs(values)
        gain = 1 - 1 / np.maximum(size, 1)
        # Near the unit circle that cancels, so |u|^2 - 1 is taken in doubled floats.
        if (is_near := np.abs(size - 1) < _NEAR_CIRCLE).any():
            x, y, near = Doubled(values.real[is_near]), Doubled(values.imag[is_near]), size[is_near]
            excess = (x * x + Doubled(-1.0) + y * y).floats()
            gain[is_near] = np.maximum(excess, 0) / (near * (near + 1))
        return values * gain

    def ball(self, value: Ball) -> Ball:
        return acb(value) * (1 - 1 / abs(value).max(1))

    def formula(self, value: sp.Expr) -> sp.Expr:
        return value * (1 - 1 / sp.Max(1, sp.Abs(value)))

    def gain(self, real: Doubled, inverse_size: Doubled) -> Doubled:
        gain = Doubled(1.0) + -inverse_size
        is_active = gain.floats() > 0
        return Doubled(gain.high * is_active, gain.low * is_active)

    def expansion(self, center: Exact, offsets: Offsets) -> list[Part] | None:
        middle = acb(exact.to_ball(center))
        if abs(middle) - offsets.reach >= 1:
            return [power_part(1, 2, 0, middle), power_part(-1, 1, -1, middle)]
        return [] if abs(middle) + offsets.reach <= 1 else None


class Cardioid(Gained):
    """u (1 + cos(arg u)) / 2."""

    name = "cardioid"
    point, radius = sp.Rational(3, 2) + 2 * sp.I, 2.5
    tunnel_scale = sp.S.One

    def floats(self, values: np.ndarray) -> np.ndarray:
        size = np.abs(values)
        cosine, sine = (part / np.where(size > 0, size, 1) for part in (values.real, values.imag))
        # 1 + cos cancels near the negative real axis, where it equals sin^2 / (1 - cos).
        larger = 1 + np.abs(cosine)
        return np.where(cosine < 0, values * sine * sine / (2 * larger), values * (larger / 2))

    def ball(self, value: Ball) -> Ball:
        size = abs(value)
        cosine = value.real / size if size > 0 else arb(0, 1)
        if cosine < 0 and value.imag.rel_accuracy_bits() > 8:
            sine = value.imag / size
            return acb(value) * (sine * sine / (2 - 2 * cosine))
        return acb(value) * ((1 + cosine) / 2)

    def formula(self, value: sp.Expr) -> sp.Expr:
        away_from_zero = value * (1 + sp.re(value) / sp.Abs(value)) / 2
        return sp.Piecewise((0, sp.Eq(value, 0)), (away_from_zero, True))

    def gain(self, real: Doubled, inverse_size: Doubled) -> Doubled:
        gain = Doubled(1.0) + real * inverse_size
        return Doubled(gain.high / 2, gain.low / 2)

    def expansion(self, center: Exact, offsets: Offsets) -> list[Part] | None:
        middle = acb(exact.to_ball(center))
        if not abs(middle) > offsets.reach:
            return None
        return [power_part(*term, middle) for term in ((0.5, 2, 0), (0.25, 3, -1), (0.25, 1, 1))]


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
    if callable(activation) or isinstance(activation, sp.Expr):
        raise NnalgError(
            f"An activation is one of {', '.join(BUILT_IN)}, not {brief(activation)}. For a "
            "complex one of your own, write cvnn.Activation(expr, u) with a sympy expression in u."
        )
    raise NnalgError(
        f"Unknown activation {brief(activation)}.{suggestion(str(activation), BUILT_IN)} "
        f"The built-in ones are {', '.join(BUILT_IN)}."
    )
