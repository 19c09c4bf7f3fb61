"""Seeded networks, and what NumPy and a linear-programming solver say about them."""

from itertools import pairwise, product

import numpy as np
import sympy as sp
from scipy.optimize import linprog
from scipy.special import expit

from nnalg import Leaf

#: Each activation, and its derivative.
ACTIVATIONS = {
    "relu": (lambda u: np.maximum(u, 0), lambda u: 1.0 * (u > 0)),
    "leaky_relu": (lambda u: np.maximum(u, u / 100), lambda u: np.where(u > 0, 1, 0.01)),
    "tanh": (np.tanh, lambda u: np.cosh(u) ** -2),
    "sigmoid": (expit, lambda u: expit(u) * expit(-u)),
    "softplus": (lambda u: np.logaddexp(0, u), expit),
}


class Plain:
    """Its box is [-1, 1] for each input. Whole weights make kinks meet each other and the faces."""

    def __init__(self, seed, widths, kinds="relu", whole=False):
        chance = np.random.default_rng(seed)

        def drawn(*shape):
            return chance.integers(-2, 3, shape) if whole else chance.normal(size=shape).round(3)

        self.layers = [(drawn(rows, columns), drawn(rows)) for columns, rows in pairwise(widths)]
        self.kinds = [
            [str(kind) for kind in chance.choice(kinds.split(), width)] for width in widths[1:-1]
        ]
        self.net = Leaf(self.layers, self.kinds)
        self.ranges = [(symbol, -1, 1) for symbol in sp.symbols(f"x:{widths[0]}")]

    def grid(self, count=40_000, ends=True):
        side = round(count ** (1 / len(self.ranges)))
        axis = np.linspace(-1, 1, side) if ends else (2 * np.arange(side) + 1) / side - 1
        return np.array(list(product(axis, repeat=len(self.ranges))))

    def at(self, points):
        """Each layer before its activation, and the (points, inputs, outputs) Jacobian."""
        layers, values, slopes = [], points, np.eye(points.shape[1])[None]
        for (weights, bias), kinds in zip(self.layers, [*self.kinds, []], strict=True):
            layers.append(values @ weights.T + bias)
            slopes = slopes @ weights.T
            if kinds:
                pairs = [(ACTIVATIONS[k], u) for k, u in zip(kinds, layers[-1].T, strict=True)]
                values, gains = (np.array([f[i](u) for f, u in pairs]).T for i in (0, 1))
                slopes = slopes * gains[:, None]
        return layers, slopes

    def linear_regions(self):
        """For each pattern of ReLUs that has an interior: rows with (x, 1) >= 0, and the map."""
        inputs = len(self.ranges)
        faces = np.hstack([np.vstack([np.eye(inputs), -np.eye(inputs)]), np.ones((2 * inputs, 1))])
        found = [(faces, np.eye(inputs, inputs + 1))]
        for number, (weights, bias) in enumerate(self.layers, 1):
            constants = np.outer(bias, np.eye(inputs + 1)[-1])
            found = [(rows, weights @ affine + constants) for rows, affine in found]
            for neuron in range(len(bias) * (number < len(self.layers))):
                found = [own for region in found for own in _sides(*region, neuron)]
        return found


def _sides(rows, affine, neuron):
    for sign in (1, -1) if affine[neuron].any() else (1,):
        more = np.vstack([rows, sign * affine[neuron]]) if affine[neuron].any() else rows
        room = np.hstack([-more[:, :-1], np.ones((len(more), 1))])
        if -linprog(-np.eye(rows.shape[1])[-1], room, more[:, -1], bounds=(None, None)).fun > 1e-9:
            yield more, affine * np.where(np.arange(len(affine)) == neuron, sign > 0, 1)[:, None]


def least_on(rows, line):
    return linprog(line[:-1], -rows[:, :-1], rows[:, -1], bounds=(None, None)).fun + line[-1]
