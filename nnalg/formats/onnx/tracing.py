"""Following a model's input through its operators, as the steps that one sample goes through.

A tensor that depends on the input holds indices in place of numbers. An operator that only moves
entries is therefore NumPy's own, applied to the indices. One that computes adds a step, after a
check that it does the same to each sample of the batch and keeps the samples apart.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from nnalg.algebra.affine import Affine
from nnalg.formats.chain import ChainStep, entrywise
from nnalg.support import limits
from nnalg.support.errors import NnalgError

#: Tracing may make this many entries, and `_GROWTH` more for each one that the file stores.
_SPARE_ENTRIES, _GROWTH = 10_000_000, 8


@dataclass(frozen=True, eq=False)
class Traced:
    """A tensor that depends on the input: the result of `step` after `earlier`.

    Lay that result out flat for each sample, one sample after another. `indices` has the tensor's
    shape, and says where each entry is in that row.
    """

    indices: np.ndarray
    step: ChainStep | None = None
    earlier: "Traced | None" = None

    @property
    def shape(self) -> tuple[int, ...]:
        return self.indices.shape

    def steps(self) -> Iterator[ChainStep]:
        """From the last to the first."""
        tensor: Traced | None = self
        while tensor is not None and tensor.step is not None:
            yield tensor.step
            tensor = tensor.earlier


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
        indices = np.arange(math.prod(shape))
        if batch_axis is None:
            self.input = Traced(indices.reshape(shape))
        else:
            others = [size for axis, size in enumerate(shape) if axis != batch_axis]
            self.input = Traced(np.moveaxis(indices.reshape(self._samples, *others), 0, batch_axis))

    def dense(self, x: Traced, matrix: np.ndarray) -> Traced:
        """The matrix applied along the last axis."""
        *leading, columns = x.shape
        if matrix.ndim not in (1, 2) or matrix.shape[-1] != columns or not matrix.size:
            raise NnalgError(
                f"weights of shape {matrix.shape} do not fit values of shape {x.shape}."
            )
        self.has_dense_layer = True
        vectors, rows = x.indices.reshape(-1, columns), np.atleast_2d(matrix)
        groups, sources = self._by_sample(vectors, self._width(x))
        self.spend(len(sources) * matrix.size)
        self._spend_on_batch(len(vectors) * len(rows))
        indices = np.empty((len(vectors), len(rows)), np.int64)
        indices[groups.ravel()] = np.arange(indices.size).reshape(indices.shape)
        if len(sources) > 1:
            from scipy.sparse import eye_array, kron

            rows = kron(eye_array(len(sources)), rows, "csr")
        order = np.argsort(sources.ravel())
        if (order != np.arange(len(order))).any():
            rows = rows[:, order]
        layer = Affine.from_arrays(rows, np.zeros(rows.shape[0]))
        return Traced(indices.reshape((*leading, *matrix.shape[:-1])), layer, x)

    def scaled(self, x: Traced, factors: Any = 1.0, offsets: Any = 0.0) -> Traced:
        """factors * x + offsets, with broadcasting. The result is in the order of its entries."""
        shape = np.broadcast_shapes(x.shape, np.shape(factors), np.shape(offsets))
        self.spend_on(x, math.prod(shape))
        return self.picked(x, np.broadcast_to(x.indices, shape), factors, offsets)

    def picked(
        self, x: Traced, chosen: np.ndarray, factors: Any = 1.0, offsets: Any = 0.0
    ) -> Traced:
        """The same for a tensor of some of `x.indices`, which may repeat."""
        groups, sources = self._by_sample(chosen.reshape(-1, 1), self._width(x))
        factors, offsets = (
            _shared(np.broadcast_to(array, chosen.shape).ravel()[groups])
            if np.ndim(array)
            else array
            for array in (factors, offsets)
        )
        indices = np.empty(chosen.size, np.int64)
        indices[groups.ravel()] = np.arange(chosen.size)
        layer = entrywise(sources.ravel(), self._width(x), factors, offsets)
        return Traced(indices.reshape(chosen.shape), layer, x)

    def activated(self, x: Traced, steps: Callable[[int], Sequence[ChainStep]]) -> Traced:
        """`steps(width)` together do the same to each entry, and leave it in its place."""
        for step in steps(self._width(x)):
            self.spend(self._width(x))
            x = Traced(x.indices, step, x)
        return x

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

    def _width(self, x: Traced) -> int:
        return x.indices.size // self._samples

    def _by_sample(self, vectors: np.ndarray, width: int) -> tuple[np.ndarray, np.ndarray]:
        """For each sample, which of these rows of indices are its own; and the first one's rows."""
        if self._samples == 1:
            return np.arange(len(vectors))[None], vectors
        if len(vectors) % self._samples:
            raise NotABatch
        groups = np.argsort(vectors[:, 0] // width, kind="stable").reshape(self._samples, -1)
        starts = width * np.arange(self._samples)
        return groups, _shared(vectors[groups] - starts[:, None, None])


def _shared(per_sample: np.ndarray) -> np.ndarray:
    if (per_sample[1:] != per_sample[0]).any():
        raise NotABatch
    first: np.ndarray = per_sample[0]
    return first
