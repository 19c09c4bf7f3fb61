"""Where a network is meant to be used: at the samples of its interpolants."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import sympy as sp

from nnalg.algebra.activations import Activation
from nnalg.algebra.affine import Affine
from nnalg.algebra.flow import Machine, Values
from nnalg.algebra.leaf import Leaf
from nnalg.algebra.network import Network
from nnalg.algebra.traversal import fold
from nnalg.catalog import MC
from nnalg.catalog.interpolation import one_layer_peaks
from nnalg.scalars.numbers import exact_number
from nnalg.scalars.ranges import Range


def sample_points(net: Network) -> np.ndarray:
    """The (inputs, points) at which an interpolant in the network meets one of its samples.

    An entry is NaN if that input does not go into the interpolant, or only through other neurons.
    """
    tracer = _Tracer(net.input_dim)
    if fold(net, lambda node, parts: any(parts) or _samples(node) is not None):
        tracer.run(net, [_Line(index, 1, 0) for index in range(net.input_dim)])
    return np.concatenate(tracer.found, axis=1)


def around(points: np.ndarray, names: Sequence[sp.Symbol]) -> list[Range]:
    """The smallest box that holds `sample_points`, with [-1, 1] for an input that has none."""
    ends = np.array([np.fmin.reduce(points, axis=1), np.fmax.reduce(points, axis=1)])
    ends = np.where(np.isnan(ends), [[-1], [1]], ends)
    return [
        (name, exact_number(low), exact_number(high))
        for name, (low, high) in zip(names, ends.T.tolist(), strict=True)
    ]


def _samples(node: Network) -> np.ndarray | None:
    if isinstance(node, MC):
        return node.samples.dense().T
    return one_layer_peaks(node) if isinstance(node, Leaf) else None


class _Line(NamedTuple):
    input: int
    slope: float
    offset: float


class _Tracer(Machine):
    """A value is a `_Line` in one input, or None if it is anything else."""

    def __init__(self, inputs: int) -> None:
        self.found = [np.empty((inputs, 0))]

    def affine(self, layer: Affine, values: Values) -> Sequence[Any]:
        lines: list[_Line | None] = [None] * layer.rows
        weights, bias = layer.floats
        for row in () if layer.is_complex else np.flatnonzero(layer.row_lengths == 1):
            weight, line = weights[layer.starts[row]], values[layer.indices[layer.starts[row]]]
            if line:
                with np.errstate(all="ignore"):
                    offset = weight * line.offset + bias[row]
                    lines[row] = _Line(line.input, weight * line.slope, offset)
        return lines

    def activate(self, activation: Activation, values: Values) -> Sequence[Any]:
        return [None] * len(values)

    def shortcut(self, node: Network, values: Values) -> Sequence[Any] | None:
        if any(values) and (samples := _samples(node)) is not None:
            points = np.full((len(self.found[0]), samples.shape[1]), np.nan)
            for line, row in zip(values, samples, strict=True):
                if line:
                    with np.errstate(all="ignore"):
                        points[line.input] = (row - line.offset) / line.slope
            self.found.append(np.where(np.isfinite(points), points, np.nan))
        return [None] * node.output_dim if node.hidden else None
