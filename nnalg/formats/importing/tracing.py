"""Following a model's input through its operators, as the steps that one sample goes through.

A tensor that depends on the input holds indices in place of numbers. An operator that only moves
entries is therefore NumPy's own, applied to the indices. One that computes adds a step, after a
check that it does the same to each sample of the batch and keeps the samples apart.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate
from typing import Any

import numpy as np

from nnalg.algebra.layers.activations import Activation
from nnalg.algebra.layers.affine import Affine
from nnalg.algebra.network import Network
from nnalg.formats.importing.branches import Vertex, steps_to
from nnalg.formats.importing.chain import ChainStep, entrywise
from nnalg.support import limits
from nnalg.support.errors import NnalgError

#: Tracing may make this many entries, and `_GROWTH` more for each one that the file stores.
_SPARE_ENTRIES, _GROWTH = 10_000_000, 8


@dataclass(frozen=True, eq=False)
class Traced:
    """A tensor that depends on the input, and holds each value of a vertex once for each sample.

    Lay those values out flat, one sample after another. `indices` has the tensor's shape, and says
    where each entry is in that row.
    """

    indices: np.ndarray
    vertex: Vertex

    @property
    def shape(self) -> tuple[int, ...]:
        return self.indices.shape


class NotABatch(Exception):
    """An operator mixes the entries along the supposed batch axis, or treats them differently."""


class Tracer:
    """What operators are made of. `input` is the tensor to start from."""

    def __init__(self, shape: Sequence[int], batch_axis: int | None, stored_entries: int) -> None:
        self._samples = 1 if batch_axis is None else shape[batch_axis]
        self._budget = _SPARE_ENTRIES + _GROWTH * stored_entries
        self._spent = self._batch_entries = 0
        self.has_dense_layer = False
        self.input_dim = math.prod(shape) // self._samples
        limits.require(self.input_dim, limits.WIDTH, "inputs")
        self._spend_on_batch(math.prod(shape))
        indices, start = np.arange(math.prod(shape)), Vertex(self.input_dim)
        if batch_axis is None:
            self.input = Traced(indices.reshape(shape), start)
        else:
            others = [size for axis, size in enumerate(shape) if axis != batch_axis]
            indices = np.moveaxis(indices.reshape(self._samples, *others), 0, batch_axis)
            self.input = Traced(indices, start)

    def steps_to(self, output: Traced) -> list[ChainStep | Network]:
        """What one sample goes through, for `chained`. The samples must come out in their order."""
        places, _ = self._by_sample(output.indices.reshape(-1, 1), output.vertex.width)
        strides = np.diff(places, axis=0)
        if strides.size and not 0 < strides.min() == strides.max():
            raise NotABatch
        return steps_to(self.picked(output, output.indices).vertex, self.spend)

    def dense(self, x: Traced, matrix: np.ndarray) -> Traced:
        """The matrix applied along the last axis."""
        *leading, columns = x.shape
        if matrix.ndim not in (1, 2) or matrix.shape[-1] != columns or not matrix.size:
            raise NnalgError(
                f"weights of shape {matrix.shape} do not fit values of shape {x.shape}."
            )
        self.has_dense_layer = True
        vectors, rows = x.indices.reshape(-1, columns), np.atleast_2d(matrix)
        groups, sources = self._by_sample(vectors, x.vertex.width)
        self.spend(len(sources) * matrix.size)
        self._spend_on_batch(len(vectors) * len(rows))
        indices = _numbered(groups)[:, None] * len(rows) + np.arange(len(rows))
        if len(sources) > 1:
            from scipy.sparse import eye_array, kron

            rows = kron(eye_array(len(sources)), rows, "csr")
        order = np.argsort(sources.ravel())
        if (order != np.arange(len(order))).any():
            rows = rows[:, order]
        layer = Affine.from_arrays(rows, np.zeros(rows.shape[0]))
        return _after(x, layer, indices.reshape((*leading, *matrix.shape[:-1])))

    def scaled(self, x: Traced, factors: Any = 1.0, offsets: Any = 0.0) -> Traced:
        """factors * x + offsets, with broadcasting. The result is in the order of its entries."""
        shape = np.broadcast_shapes(x.shape, np.shape(factors), np.shape(offsets))
        self.spend_on(x, math.prod(shape))
        return self.picked(x, np.broadcast_to(x.indices, shape), factors, offsets)

    def picked(
        self, x: Traced, chosen: np.ndarray, factors: Any = 1.0, offsets: Any = 0.0
    ) -> Traced:
        """The same for a tensor of some of `x.indices`, which may repeat."""
        groups, sources = self._by_sample(chosen.reshape(-1, 1), x.vertex.width)
        factors, offsets = (
            _shared(np.broadcast_to(array, chosen.shape).ravel()[groups])
            if np.ndim(array)
            else array
            for array in (factors, offsets)
        )
        layer = entrywise(sources.ravel(), x.vertex.width, factors, offsets)
        return _after(x, layer, _numbered(groups).reshape(chosen.shape))

    def summed(self, x: Traced, chosen: np.ndarray, factors: Any) -> Traced:
        """Weighted sums along the last axis. An entry may repeat in a sum only with 1 or -1."""
        from scipy.sparse import csr_array

        self.spend_on(x, chosen.size)
        terms = chosen.shape[-1]
        groups, sources = self._by_sample(chosen.reshape(-1, terms), x.vertex.width)
        factors = _shared(np.broadcast_to(factors, chosen.shape).reshape(-1, terms)[groups])
        entries = factors.ravel(), sources.ravel(), terms * np.arange(len(sources) + 1)
        matrix = csr_array(entries, (len(sources), x.vertex.width))
        layer = Affine.from_arrays(matrix, np.zeros(len(sources)))
        return _after(x, layer, _numbered(groups).reshape(chosen.shape[:-1]))

    def broadcast(self, *tensors: Traced) -> list[Traced]:
        """Their entries may repeat, so these only serve as parts of `joined`."""
        shape = np.broadcast_shapes(*(x.shape for x in tensors))
        return [replace(x, indices=np.broadcast_to(x.indices, shape)) for x in tensors]

    def joined(self, parts: Sequence[Traced]) -> tuple[Traced, list[np.ndarray]]:
        """One tensor to pick from that holds them all, and each part's indices in it."""
        vertices = tuple(dict.fromkeys(part.vertex for part in parts))
        *offsets, width = accumulate((vertex.width for vertex in vertices), initial=0)
        starts, found = dict(zip(vertices, offsets, strict=True)), []
        for part in parts:
            self.spend_on(part, part.indices.size)
            sample, place = np.divmod(part.indices, part.vertex.width)
            found.append(np.asarray(sample * width + starts[part.vertex] + place))
        whole = Vertex(width, None, vertices) if len(vertices) > 1 else vertices[0]
        return Traced(np.arange(width * self._samples), whole), found

    def activated(self, x: Traced, activation: Activation) -> Traced:
        self.spend(x.vertex.width)
        return Traced(x.indices, Vertex(x.vertex.width, activation, (x.vertex,)))

    def for_each_value(self, x: Traced, settings: np.ndarray) -> np.ndarray:
        """A constant that broadcasts to the tensor, in the order of the values of its vertex."""
        ordered = np.empty(x.indices.size, settings.dtype)
        ordered[x.indices] = settings
        return _shared(ordered.reshape(self._samples, -1))

    def moved(self, x: Any, move: Callable[[np.ndarray], np.ndarray]) -> Any:
        """A tensor or constant with the same entries, each once, in other places."""
        self.spend_on(x, math.prod(x.shape))
        return replace(x, indices=move(x.indices)) if isinstance(x, Traced) else move(x)

    def spend(self, entries: int) -> None:
        """Count entries before they are made, so that a small file cannot fill the memory."""
        self._spent += entries
        limits.require(self._spent, self._budget, "weights and values for a file of this size")

    def spend_on(self, x: Any, entries: int) -> None:
        """The same for a tensor made from x, which holds the whole batch if x is traced."""
        self.spend(entries // self._samples if isinstance(x, Traced) else entries)
        self._spend_on_batch(entries if isinstance(x, Traced) else 0)

    def _spend_on_batch(self, entries: int) -> None:
        if self._samples > 1:
            self._batch_entries += entries
            what, advice = "inputs and values in its batch", "Export it with a batch of one."
            limits.require(self._batch_entries, limits.ONNX_BATCH_ENTRIES, what, advice)

    def _by_sample(self, vectors: np.ndarray, width: int) -> tuple[np.ndarray, np.ndarray]:
        """For each sample, which of these rows of indices are its own; and the first one's rows."""
        if self._samples == 1:
            return np.arange(len(vectors))[None], vectors
        if len(vectors) % self._samples:
            raise NotABatch
        groups = np.argsort(vectors[:, 0] // width, kind="stable").reshape(self._samples, -1)
        starts = width * np.arange(self._samples)
        return groups, _shared(vectors[groups] - starts[:, None, None])


def _after(x: Traced, layer: Affine, indices: np.ndarray) -> Traced:
    return Traced(indices, Vertex(layer.rows, layer, (x.vertex,)))


def _numbered(groups: np.ndarray) -> np.ndarray:
    """For each row, its place when the rows are taken sample by sample."""
    places = np.empty(groups.size, np.int64)
    places[groups.ravel()] = np.arange(groups.size)
    return places


def _shared(per_sample: np.ndarray) -> np.ndarray:
    if (per_sample[1:] != per_sample[0]).any():
        raise NotABatch
    first: np.ndarray = per_sample[0]
    return first
