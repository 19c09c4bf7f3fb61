"""Affine maps, identities and tunnels."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from nnalg.algebra.construction import Construction
from nnalg.algebra.families.recursion import Recursion
from nnalg.algebra.layers.affine import Affine
from nnalg.algebra.layers.layer_runs import Run
from nnalg.algebra.layers.written_arrays import read_layer
from nnalg.algebra.leaf import Leaf
from nnalg.algebra.network import Network
from nnalg.algebra.nodes import Compose, Stack
from nnalg.algebra.parameters import counted, read_count
from nnalg.scalars.numbers import Scalar
from nnalg.support import limits
from nnalg.support.errors import NnalgError, brief


def Aff(W: Any, b: Any) -> Network:
    """The affine map x -> W x + b. Plain numbers give one input and one output."""
    return Leaf([read_layer(W, b, "Aff")])


class Id(Construction, closed_forms=True):
    """The identity on d inputs, as relu(x) - relu(-x)."""

    def __init__(self, d: Scalar = 1) -> None:
        d = read_count(d, "d of Id", 1)
        self._describe((d,), counted(d, 1), counted(d, 1), depth=2)

    def definition(self) -> Network:
        if self.input_dim == 1:
            return Leaf([([[1], [-1]], 0), ([[1, -1]], 0)])
        return self.repeated(Stack, Id(), self.arguments[0])

    def hidden_runs(self) -> list[Run]:
        return [Run(2 * self.input_dim, 1)]

    def route(self, values: tuple[Any, ...]) -> tuple[Any, ...]:
        return values


class Tun(Construction, closed_forms=True):
    """A tunnel: the identity on d inputs, with depth n."""

    def __init__(self, n: Scalar, d: Scalar = 1) -> None:
        n, d = read_count(n, "n of Tun", 1), read_count(d, "d of Tun", 1)
        self._describe((n, d), counted(d, 1), counted(d, 1), depth=counted(n, 1))
        self._set(is_tunnel=self.depth != 1)

    def definition(self) -> Network:
        n, d = self.arguments
        if d != 1:
            return self.repeated(Stack, Tun(n), d)
        if self.depth in (1, 2):
            return Aff(1, 0) if self.depth == 1 else Id()
        if not isinstance(n, int) and not (n - 1).is_positive:
            self.require_numbers("The definition of Tun, which differs at n = 1,")
        return self.repeated(Compose, Id(), n - 1)

    def recursion(self) -> Recursion[Network]:
        n, d = self.arguments
        return Recursion((Tun, d), n, 1, 2, lambda k: Tun(k, d), lambda k: Id(d) @ Tun(k - 1, d))

    def hidden_runs(self) -> list[Run]:
        return [Run(2 * self.input_dim, self.hidden)]

    def route(self, values: tuple[Any, ...]) -> tuple[Any, ...]:
        return values

    def written_arguments(self) -> tuple[Sequence[Any], dict[str, Any]]:
        return self.arguments[: 1 if self.input_dim == 1 else 2], {}


class Act(Construction, closed_forms=True):
    """The paper's i_d: the activation itself, on each of d inputs."""

    def __init__(self, d: Scalar) -> None:
        d = read_count(d, "d of Act", 1)
        self._describe((d,), counted(d, 1), counted(d, 1), depth=2)

    def definition(self) -> Network:
        (d,) = self.arguments
        if isinstance(d, int):
            return Leaf([Affine.identity(d)] * 2)
        return self.repeated(Stack, Act(1), d)

    def hidden_runs(self) -> list[Run]:
        return [Run(self.input_dim, 1)]


def random_network(layers: Sequence[int], seed: Any = None) -> Network:
    """A ReLU network with these widths, and normal weights of variance 2 / inputs."""
    if not isinstance(layers, list | tuple | np.ndarray) or len(layers) < 2:
        raise NnalgError(f"random_network needs at least two widths, not {brief(layers)}.")
    widths = [read_count(width, "A width of random_network", 1) for width in layers]
    if not all(isinstance(width, int) for width in widths):
        raise NnalgError(f"The widths of random_network must be numbers, not {brief(layers)}.")
    weights = sum(inputs * outputs for inputs, outputs in pairwise(widths))
    limits.require(weights, limits.SPARSE_ENTRIES, "random weights")
    random = np.random.default_rng(seed if seed is None else read_count(seed, "The seed", 0))
    return Leaf(
        (random.normal(0, (2 / inputs) ** 0.5, (outputs, inputs)), random.normal(0, 0.5, outputs))
        for inputs, outputs in pairwise(widths)
    )
