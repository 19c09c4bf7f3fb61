"""The 1-norm, the maximum, and interpolation by maximum convolution."""

from typing import Any

import numpy as np
import sympy as sp

from nnalg.algebra.construction import Adder, Construction, Cpy, Kernel
from nnalg.algebra.families.recursion import Recursion
from nnalg.algebra.layers.affine import Affine
from nnalg.algebra.layers.layer_runs import Run, staircase
from nnalg.algebra.layers.written_arrays import read_array
from nnalg.algebra.leaf import Leaf
from nnalg.algebra.network import Network
from nnalg.algebra.nodes import Stack
from nnalg.algebra.parameters import (
    NoSuchConstruction,
    SizeFunction,
    counted,
    read_count,
    read_real,
)
from nnalg.catalog.basic import Aff, Id
from nnalg.passes.sizes.halvings import halvings
from nnalg.scalars import exact
from nnalg.scalars.exact import Exact
from nnalg.scalars.numbers import Scalar, Size, plain
from nnalg.support.errors import NnalgError, brief


class Nrm(Construction, closed_forms=True):
    """The 1-norm of d inputs."""

    def __init__(self, d: Scalar) -> None:
        d = read_count(d, "d of Nrm", 1)
        self._describe((d,), counted(d, 1), depth=2)

    def definition(self) -> Network:
        if self.input_dim == 1:
            return Leaf([([[1], [-1]], 0), ([[1, 1]], 0)])
        (d,) = self.arguments
        return Adder(d, 1) @ self.repeated(Stack, Nrm(1), d)

    def hidden_runs(self) -> list[Run]:
        return [Run(2 * self.input_dim, 1)]

    def kernel(self) -> Kernel:
        return Kernel(lambda x: np.abs(x).sum(axis=0, keepdims=True), self.input_dim)


class Mxm(Construction, closed_forms=True):
    """The maximum of d inputs, by a tournament of pairs."""

    has_summable_runs = False

    def __init__(self, d: Scalar) -> None:
        d = read_count(d, "d of Mxm", 1)
        self._describe((d,), counted(d, 1), depth=halvings(counted(d, 1)) + 1)

    def definition(self) -> Network:
        d = self.known(self.input_dim)
        if d == 1:
            return Aff(1, 0)
        if d == 2:
            return Leaf([([[1, -1], [0, 1], [0, -1]], 0), ([[1, 1, -1]], 0)])
        pairs = self.repeated(Stack, Mxm(2), d // 2)
        return Mxm((d + 1) // 2) @ (pairs | Id() if d % 2 else pairs)

    def recursion(self) -> Recursion[Network]:
        def step(d: Size) -> Network:
            """The last group has two inputs or one. Padded, Mxm(1) has the weights of Id()."""
            groups = plain(sp.ceiling(sp.S(d) / 2))
            pairs = self.repeated(Stack, Mxm(2), groups - 1)
            return Mxm(groups) @ (pairs | Mxm(d - 2 * (groups - 1)))

        return Recursion(Mxm, self.arguments[0], least=1, start=3, at=Mxm, step=step)

    def hidden_runs(self) -> list[Run]:
        def width(j: Size) -> Size:
            entrants = sp.ceiling(sp.S(self.input_dim) / 2 ** (j - 1))
            return entrants + sp.ceiling(entrants / 2)  # 3 for a pair, and 2 for one left over

        return staircase(self.hidden, 1, width)

    def kernel(self) -> Kernel:
        return Kernel(lambda x: x.max(axis=0, keepdims=True))


class valid_slope(SizeFunction):
    """1, for an L that MC accepts."""

    @classmethod
    def eval(cls, slope: sp.Expr) -> sp.Expr | None:
        if slope.is_negative:
            raise NoSuchConstruction(f"L of MC must be at least 0, not {brief(slope)}.")
        return sp.S.One if slope.is_number or slope.is_nonnegative else None

    def domain(self) -> list[sp.Basic]:
        return [self.args[0] >= 0]

    def meaning(self) -> sp.Expr:
        return sp.S.One


class MC(Construction, closed_forms=True):
    """max_i (values[i] - L |x - points[i]|_1), which interpolates if L is large enough."""

    #: One row of weights for each point, with its value as the bias.
    samples: Affine

    def __init__(self, points: Any, values: Any, L: Scalar) -> None:
        samples = _read_samples(points, values)
        slope = read_real(L, "L of MC")
        self._set(samples=samples)
        depth = Mxm(samples.rows).depth + 1
        self._describe((samples, slope), samples.columns, depth=depth, needs=valid_slope(slope))

    @classmethod
    def _from_arguments(cls, arguments: tuple[Any, ...]) -> Network:
        return cls(arguments[0], None, arguments[1])

    def definition(self) -> Network:
        count, d = self.samples.rows, self.input_dim
        offsets = Affine.identity(count * d, bias=[-c for point in self._points() for c in point])
        distances = self.repeated(Stack, Nrm(d), count) @ Leaf([offsets])
        slope = exact.from_sympy(self.arguments[1])
        cones = Leaf([Affine.identity(count, -slope, self.samples.exact_bias)])
        return Mxm(count) @ cones @ distances @ Cpy(count, d)

    def hidden_runs(self) -> list[Run]:
        count = self.samples.rows
        return [Run(2 * self.input_dim * count, 1), *Mxm(count).hidden_runs()]

    def kernel(self) -> Kernel:
        from scipy.spatial.distance import cdist

        points, values, slope = (
            self.samples.dense(),
            self.samples.floats[1],
            float(self.arguments[1]),
        )

        def run(x: np.ndarray) -> np.ndarray:
            cones = cdist(x.T, points, "cityblock")
            cones *= -slope
            cones += values
            return np.max(cones, axis=1)[None]

        return Kernel(run, len(points))

    def exact_values(self, values: tuple[Exact, ...]) -> tuple[Exact, ...]:
        slope = exact.from_sympy(self.arguments[1])
        cones = (
            height - slope * sum(abs(x - c) for x, c in zip(values, point, strict=True))
            for point, height in zip(self._points(), self.samples.exact_bias, strict=True)
        )
        return (max(cones),)

    def _points(self) -> list[list[Exact]]:
        rows = map(dict, self.samples.exact_rows)
        return [[row.get(axis, exact.ZERO) for axis in range(self.input_dim)] for row in rows]


def _read_samples(points: Any, values: Any) -> Affine:
    if isinstance(points, Affine):
        samples = points
    else:
        places = read_array(points, "The points of MC")
        heights = read_array(values, "The values of MC").reshape(-1)
        if places.ndim > 2 or not places.size:
            raise NnalgError(f"MC needs a list of points, not {brief(points)}.")
        places = places if places.ndim == 2 else places.reshape(-1, 1)
        if len(places) != len(heights):
            raise NnalgError(
                f"Dimensions {len(places)} and {len(heights)} do not match: MC has {len(places)} "
                f"points and {len(heights)} values. Give one value for each point."
            )
        samples = Affine.from_arrays(places, heights)
    if samples.is_complex:
        raise NnalgError("The points and values of MC must be real, but some are complex.")
    return samples
