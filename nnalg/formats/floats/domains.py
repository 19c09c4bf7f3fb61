"""Where a network is meant to be used: on given or certified ranges, or at its samples."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import sympy as sp

from nnalg.algebra.certificates.certificate import in_input_order
from nnalg.algebra.flow import Machine, Values
from nnalg.algebra.layers.activations import Activation
from nnalg.algebra.layers.affine import Affine
from nnalg.algebra.leaf import Leaf
from nnalg.algebra.network import Network
from nnalg.algebra.traversal import fold
from nnalg.catalog import MC
from nnalg.catalog.interpolation import one_layer_peaks
from nnalg.scalars.numbers import exact_number
from nnalg.scalars.ranges import Range, is_rectangle, read_ranges
from nnalg.support import limits
from nnalg.support.errors import NnalgError


def boxes_to_check(net: Network, ranges: Sequence[Any]) -> list[Sequence[Range]]:
    """The user's ranges, else the certificate's, else [-1, 1] and the box around any samples."""
    limits.require(net.input_dim, limits.WIDTH, "inputs")
    if not ranges:
        if net.certificate:
            return [net.certificate.ranges]
        corner = 1 + sp.I if _takes_complex(net) else sp.S.One
        names, samples = [sp.Symbol("x")] * net.input_dim, sample_points(net)
        usual = [(name, -corner, corner) for name in names]
        return [usual, around(samples, names)] if samples.size else [usual]
    box = in_input_order(net.certificate, read_ranges(ranges))
    net.require_ranges(box)
    for symbol, *ends in box:
        if not all(end.is_number and end.is_finite and abs(end) < 1e300 for end in ends):
            raise NnalgError(f"Floats are checked on finite ranges. Give {symbol} two numbers.")
    if any(map(is_rectangle, box)) and not all(kind.is_complex for kind in net.kinds):
        raise NnalgError(f"{net.outline()} has a real activation, so its ranges must be real.")
    return [box]


def boxes_text(boxes: Sequence[Sequence[Range]]) -> str:
    return " and ".join(dict.fromkeys(map(_box_text, boxes)))


def _box_text(box: Sequence[Range]) -> str:
    def text(end: sp.Expr) -> str:
        return f"{float(end):.15g}" if end.is_Rational else str(end)

    sides = (f"[{text(low)}, {text(high)}]" for _, low, high in box[:3])
    return f"on {', '.join(sides)}" + ", ..." * (len(box) > 3)


def _takes_complex(net: Network) -> bool:
    return net.is_complex and all(kind.is_complex for kind in net.kinds)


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
    if type(node) is MC:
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
