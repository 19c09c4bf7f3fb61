"""Ranges, Lipschitz constants and L2 errors: how close the two bounds get, and how soon."""

from collections.abc import Iterator
from functools import partial
from itertools import pairwise

import numpy as np
import sympy as sp
from sympy import pi, sin

from benchmarks.measure import table, timed
from nnalg import Leaf, Network, Phi, Prd, approximate, bounds, certify, lipschitz

x, y = sp.symbols("x y")
UNIT, LINE, SQUARE = [(x, 0, 1)], [(x, -1, 1)], [(x, -1, 1), (y, -1, 1)]
SECONDS = 10


def dense(widths: list[int], activation: str) -> Network:
    chance = np.random.default_rng(0)
    shapes = [(rows, columns) for columns, rows in pairwise(widths)]
    layers = [(chance.normal(0, s[1] ** -0.5, s), chance.normal(0, 0.3, s[0])) for s in shapes]
    return Leaf(layers, activation)


def rows() -> Iterator[list[object]]:
    relu, smooth = (dense([2, 16, 16, 1], activation) for activation in ("relu", "tanh"))
    wave, product = approximate(sin(pi * x), *LINE, tol=1e-4), Prd(3, 1e-9)
    ten = [(symbol, -1, 1) for symbol in sp.symbols("x:10")]
    slope, error = partial(lipschitz, timeout=SECONDS), partial(certify, norm=2, timeout=SECONDS)
    for name, call in {
        "slope of Phi(30)": partial(slope, Phi(30), *UNIT),
        "slope of Phi(30) - x²": partial(slope, Phi(30), *UNIT, target=x**2),
        "slope of Prd(3, 1e-9) - xy": partial(slope, product, *SQUARE, target=x * y),
        "slope of 2-16-16-1, ReLU": partial(slope, relu, *SQUARE),
        "slope of 2-16-16-1, tanh": partial(slope, smooth, *SQUARE),
        "slope of 10-20-20-1, ReLU": partial(slope, dense([10, 20, 20, 1], "relu"), *ten),
        "L² error of Phi(30)": partial(error, Phi(30), x**2, *UNIT),
        "L² error of Prd(3, 1e-9)": partial(error, product, x * y, *SQUARE),
        "L² error of sin(πx), compiled to 1e-4": partial(error, wave, sin(pi * x), *LINE),
        "L² distance of the two 2-16-16-1": partial(error, relu, smooth, *SQUARE),
    }.items():
        found, time = timed(call)
        yield [name, found.lower, found.upper, found.upper / found.lower, time]
    grid = np.meshgrid(*[np.linspace(-1, 1, 500)] * 2)
    for name, net in {"ReLU": relu, "tanh": smooth}.items():
        ((low, high),), time = timed(partial(bounds, net, *SQUARE))
        seen = float(np.ptp(net(*grid)))
        yield [f"spread of 2-16-16-1, {name}", seen, high - low, (high - low) / seen, time]


def main() -> None:
    table(["Measure", "Lower", "Upper", "Ratio", "Time (s)"], rows())
