"""Activations, each in floats, in rigorous balls and as a formula.

A real activation is one row of `_ROWS`. Evaluation, the provers, `.nnx` and `.npz` need no more.
"""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np
import sympy as sp
from flint import acb, arb, fmpq

from nnalg.scalars import exact
from nnalg.scalars.balls import Ball, ball
from nnalg.scalars.complex.double_double import DoubleDouble
from nnalg.scalars.complex.expansions import Offsets, ScaledSeries, power_part
from nnalg.scalars.exact import Exact
from nnalg.scalars.floats import float_function
from nnalg.scalars.numbers import exact_number
from nnalg.scalars.unevaluated import folded, node
from nnalg.support import limits
from nnalg.support.errors import NnalgError, brief, suggestion
from nnalg.support.threads import cached_property

U = sp.Dummy("u", real=True)
_NEAR_CIRCLE = 2.0**-6
_MODRELU_NAME = re.compile(
    r"modrelu\((?:b=)?([-+]?(?:\d{1,40}/[1-9]\d{0,40}|\d{0,40}\.?\d{1,40}(?:e[-+]?\d\d?)?))\)"
)


class Activation(ABC):
    """What a hidden layer applies to each neuron. A built-in one equals its name."""

    name: str
    is_complex = False
    #: Its slope left of zero, if it is linear there and the identity right of zero.
    leak: fmpq | None = None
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

    def expansion(self, center: Exact, offsets: Offsets) -> list[ScaledSeries] | None:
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


#: One for the whole layer; or, only if they differ, one for each neuron. Those are all real.
LayerActivation = Activation | tuple[Activation, ...]
Activations = tuple[LayerActivation, ...]


def layer_activation(neurons: Sequence[Activation]) -> LayerActivation:
    """The entry of `.activations` for a layer of these neurons."""
    return tuple(neurons) if len(set(neurons)) > 1 else neurons[0]


def each_neuron(layer: LayerActivation, width: int) -> tuple[Activation, ...]:
    return layer if isinstance(layer, tuple) else (layer,) * width


def kinds_in(layer: LayerActivation) -> tuple[Activation, ...]:
    """The different activations of a layer, in the order in which they first occur."""
    return tuple(dict.fromkeys(layer)) if isinstance(layer, tuple) else (layer,)


def neuron_groups(layer: LayerActivation, width: int) -> dict[Activation, list[int]]:
    """The positions of the neurons that have each activation."""
    groups: dict[Activation, list[int]] = {}
    for position, kind in enumerate(each_neuron(layer, width)):
        groups.setdefault(kind, []).append(position)
    return groups


def is_complex_layer(layer: LayerActivation) -> bool:
    return not isinstance(layer, tuple) and layer.is_complex


@dataclass(eq=False, repr=False)
class RealActivation(Activation):
    """A formula in `U` that has a real value at every real input.

    `in_floats` and `in_balls` are optional: quicker or sharper ways to compute the same formula.
    """

    name: str
    expression: sp.Expr
    in_floats: Callable[[np.ndarray], np.ndarray] | None = None
    in_balls: Callable[[Ball], Ball] | None = None
    tunnel_scale: sp.Rational | None = None

    @cached_property
    def _formula_in_floats(self) -> Callable[..., np.ndarray]:
        return float_function(self.expression, U)

    def floats(self, values: np.ndarray) -> np.ndarray:
        return self.in_floats(values) if self.in_floats else self._formula_in_floats(values).copy()

    def ball(self, value: Ball) -> Ball:
        return self.in_balls(value) if self.in_balls else ball(self.expression, {U: value})

    def formula(self, value: sp.Expr) -> sp.Expr:
        def rebuilt(part: sp.Basic, arguments: list[sp.Basic]) -> sp.Basic:
            if not arguments:
                return value if part == U else part
            # To evaluate a function, sympy studies its argument: minutes, for a nested formula.
            is_quick = value.is_Atom or part.is_Add or part.is_Mul or part.is_Pow
            return part.func(*arguments) if is_quick else node(part.func, *arguments)

        return folded(self.expression, rebuilt)

    def __reduce__(self) -> tuple[Any, ...]:
        return read_activation, (self.name,)


class Rectifier(Activation):
    """u right of zero, and `leak` times u left of it, for a leak from 0 up to 1."""

    leak: fmpq

    def __init__(self, name: str, leak: fmpq) -> None:
        self.name, self.leak = name, leak
        self.tunnel_scale = exact.to_sympy(1 / (1 + leak))

    def floats(self, values: np.ndarray) -> np.ndarray:
        leaked = values / float(1 / self.leak) if self.leak else 0
        return np.maximum(values, leaked, out=values)

    def ball(self, value: Ball) -> Ball:
        return value.max(value * self.leak if self.leak else 0)

    def formula(self, value: sp.Expr) -> sp.Expr:
        # Evaluating Max compares its arguments, which takes minutes on nested formulas.
        rectified = sp.Max(0, value, evaluate=bool(value.is_number))
        leak = exact.to_sympy(self.leak)
        return leak * value + (1 - leak) * rectified if leak else rectified

    def exact(self, value: exact.Exact) -> exact.Exact:
        return value if value > 0 else value * self.leak


class Gained(Activation):
    """A complex activation that multiplies its input u by a real gain."""

    is_complex = True

    @abstractmethod
    def gain(self, real: DoubleDouble, inverse_size: DoubleDouble) -> DoubleDouble:
        """The gain, from Re u and 1/|u|. The latter is given as 0 where u is 0."""


class ModReLU(Gained):
    """(|u| + b) u/|u| where |u| + b >= 0, and else 0, for a rational b < 0."""

    def __init__(self, b: Any = -1) -> None:
        self.b = _read_offset(b)
        #: The radius -b of the disc on which it is zero.
        self.threshold: fmpq = exact.from_sympy(-self.b)
        self.name = "modrelu" if self.b == -1 else f"modrelu({self.b})"
        self.point, self.radius = -2 * self.b, float(-2 * self.b)

    def floats(self, values: np.ndarray) -> np.ndarray:
        size, edge = np.abs(values), float(self.threshold)
        gain = 1 - edge / np.maximum(size, edge)
        # Near the circle that cancels, so |u|^2 - b^2 is taken in double-double arithmetic.
        if (is_near := np.abs(size - edge) < _NEAR_CIRCLE * edge).any():
            x, y, near = (
                DoubleDouble(values.real[is_near]),
                DoubleDouble(values.imag[is_near]),
                size[is_near],
            )
            excess = (x * x + _double_double(-(self.threshold**2)) + y * y).floats()
            gain[is_near] = np.maximum(excess, 0) / (near * (near + edge))
        return values * gain

    def ball(self, value: Ball) -> Ball:
        return acb(value) * (1 - 1 / (abs(value) / self.threshold).max(1))

    def formula(self, value: sp.Expr) -> sp.Expr:
        return modrelu_formula(value, self.b)

    def gain(self, real: DoubleDouble, inverse_size: DoubleDouble) -> DoubleDouble:
        gain = DoubleDouble(1.0) + _double_double(-self.threshold) * inverse_size
        is_active = gain.floats() > 0
        return DoubleDouble(gain.high * is_active, gain.low * is_active)

    def expansion(self, center: Exact, offsets: Offsets) -> list[ScaledSeries] | None:
        middle = acb(exact.to_ball(center))
        if abs(middle) - offsets.reach >= self.threshold:
            return [power_part(1, 2, 0, middle), power_part(-self.threshold, 1, -1, middle)]
        return [] if abs(middle) + offsets.reach <= self.threshold else None

    def source(self) -> str:
        return super().source() if self.b == -1 else f"cvnn.ModReLU({self.b})"

    def __reduce__(self) -> tuple[Any, ...]:
        return ModReLU, (self.b,)


def modrelu_formula(value: sp.Expr, b: sp.Expr) -> sp.Expr:
    return value * (1 + b / sp.Max(-b, sp.Abs(value)))


def _read_offset(value: Any) -> sp.Rational:
    b = exact_number(value, "b of modReLU")
    if not (b.is_Rational and b < 0):
        raise NnalgError(
            f"b of modReLU must be a rational number below 0, such as -0.5, not {brief(value)}."
            + " From 0 up it has no threshold, and is not the paper's." * bool(b.is_nonnegative)
        )
    limits.require(max(-b.p, b.q).bit_length(), limits.MODRELU_BITS, "bits in b of modReLU")
    return b


def _double_double(number: fmpq) -> DoubleDouble:
    high = exact.to_float(number)
    return DoubleDouble(high, exact.to_float(number - exact.from_float(high)))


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

    def gain(self, real: DoubleDouble, inverse_size: DoubleDouble) -> DoubleDouble:
        gain = DoubleDouble(1.0) + real * inverse_size
        return DoubleDouble(gain.high / 2, gain.low / 2)

    def expansion(self, center: Exact, offsets: Offsets) -> list[ScaledSeries] | None:
        middle = acb(exact.to_ball(center))
        if not abs(middle) > offsets.reach:
            return None
        return [power_part(*term, middle) for term in ((0.5, 2, 0), (0.25, 3, -1), (0.25, 1, 1))]


def _expit(values: np.ndarray) -> np.ndarray:
    from scipy.special import expit

    return expit(values, out=values)


RELU = Rectifier("relu", fmpq(0))
_ROWS = (
    RELU,
    Rectifier("leaky_relu", fmpq(1, 100)),
    RealActivation("tanh", sp.tanh(U), lambda u: np.tanh(u, out=u), lambda u: u.tanh()),
    RealActivation("sigmoid", 1 / (1 + sp.exp(-U)), _expit, lambda u: (1 + (u / 2).tanh()) / 2),
    RealActivation(
        "softplus",
        sp.log(1 + sp.exp(U)),
        lambda u: np.logaddexp(0, u, out=u),
        lambda u: u.exp().log1p(),
        tunnel_scale=sp.S.One,
    ),
    ModReLU(),
    Cardioid(),
)
BUILT_IN = {activation.name: activation for activation in _ROWS}


def read_activation(activation: Any) -> Activation:
    if isinstance(activation, Activation):
        return activation
    if isinstance(activation, str) and activation.lower() in BUILT_IN:
        return BUILT_IN[activation.lower()]
    if isinstance(activation, str) and (
        named := _MODRELU_NAME.fullmatch(activation.lower().replace(" ", ""))
    ):
        return ModReLU(sp.Rational(Fraction(named[1])))
    if callable(activation) or isinstance(activation, sp.Expr):
        raise NnalgError(
            f"An activation is one of {', '.join(BUILT_IN)}, not {brief(activation)}. For a "
            "complex one of your own, write cvnn.Activation(expr, u) with a sympy expression in u."
        )
    raise NnalgError(
        f"Unknown activation {brief(activation)}.{suggestion(str(activation), BUILT_IN)} "
        f"The built-in ones are {', '.join(BUILT_IN)}, and modrelu with a number, as modrelu(-1/2)."
    )
