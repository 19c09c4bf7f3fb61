"""Shared symbols, and a forward pass in mpmath that shares no arithmetic with the package."""

import mpmath
import numpy as np
import sympy as sp

from nnalg import Leaf
from nnalg.scalars import exact

z, z1, z2, u = sp.symbols("z z1 z2 u")
SQUARE = (z, -1 - 1j, 1 + 1j)
SQUARES = ((z1, -1 - 1j, 1 + 1j), (z2, -1 - 1j, 1 + 1j))

ACTIVATIONS = {
    "modrelu": lambda v: v - v / abs(v) if abs(v) >= 1 else mpmath.mpc(0),
    "cardioid": lambda v: v * (1 + v.real / abs(v)) / 2 if v else mpmath.mpc(0),
}


def neuron(activation):
    """The network that is the activation itself."""
    return Leaf([([[1]], [0]), ([[1]], [0])], activation)


def grid(count, low=-1 - 1j, high=1 + 1j):
    x, y = np.linspace(low.real, high.real, count), np.linspace(low.imag, high.imag, count)
    return x[:, None] + 1j * y


def random_points(count, seed=0, low=-1 - 1j, high=1 + 1j):
    x, y = np.random.default_rng(seed).uniform(size=(2, count))
    return low + x * (high - low).real + 1j * y * (high - low).imag


def number(value):
    """An exact weight with rational parts, at mpmath's current precision."""
    terms = value.terms if isinstance(value, exact.Combination) else {1: value}
    parts = (terms.get(unit, exact.ZERO) for unit in (1, sp.I))
    return mpmath.mpc(*(mpmath.mpf(int(part.p)) / int(part.q) for part in parts))


def forward(leaf, *point, activation=None):
    """The outputs of a leaf by its definition, at mpmath's current precision."""
    values = [mpmath.mpc(entry) for entry in point]
    for layer, kind in zip(leaf.maps, (*leaf.between, None), strict=True):
        values = [
            mpmath.fsum([number(bias), *(number(w) * values[column] for column, w in row)])
            for row, bias in zip(layer.exact_rows, layer.exact_bias, strict=True)
        ]
        if kind is not None:
            values = list(map(activation or ACTIVATIONS[kind.name], map(mpmath.mpc, values)))
    return values


def true_error(leaf, target, ranges, point, bits, activation=None):
    """|leaf - target| at a point, with so many bits."""
    function = sp.lambdify([given[0] for given in ranges], target, "mpmath")
    with mpmath.workprec(bits):
        point = [
            number(exact.from_sympy(v)) if isinstance(v, sp.Expr) else mpmath.mpc(v) for v in point
        ]
        return float(abs(forward(leaf, *point, activation=activation)[0] - function(*point)))


def has_digits(value, expected):
    """Whether the value is the expected one to two digits."""
    return abs(value / expected - 1) < 0.025
