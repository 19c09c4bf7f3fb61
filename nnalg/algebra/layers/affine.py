"""One layer's weights and biases, held exactly."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import sympy as sp

from nnalg.scalars import exact
from nnalg.scalars.exact import ONE, ZERO, Combination, Exact
from nnalg.support import limits
from nnalg.support.clock import charged, spend
from nnalg.support.threads import cached_property

Row = list[tuple[int, Exact]]

# Past this many products, a lowering to floats multiplies two matrices in floats.
_EXACT_PRODUCTS = 200_000
_WORK_PER_MAP, _WORK_PER_ENTRY = 3e-5, 2e-6


class Affine:
    """The immutable map x -> W x + b, with W in compressed sparse rows.

    `weights` and `bias` are float64 or complex128 arrays whenever that loses nothing, and else
    object arrays of exact numbers. Equal maps therefore have equal arrays.
    """

    def __init__(
        self,
        columns: int,
        starts: np.ndarray,
        indices: np.ndarray,
        weights: np.ndarray,
        bias: np.ndarray,
    ) -> None:
        spend(_WORK_PER_MAP)
        self.rows, self.columns = len(bias), columns
        self.starts, self.indices = starts.astype(np.int64), indices.astype(np.int64)
        self.weights, self.bias = _canonical(weights), _canonical(bias)
        for array in (self.starts, self.indices, self.weights, self.bias):
            array.flags.writeable = False

    @classmethod
    def from_rows(
        cls, rows: Iterable[Mapping[int, Exact]], bias: Sequence[Exact], columns: int
    ) -> Affine:
        """From one {column: exact weight} for each output."""
        starts, indices, weights = [0], [], []
        for row in rows:
            spend(len(row) * _WORK_PER_ENTRY)
            for column in sorted(row):
                if row[column]:
                    indices.append(column)
                    weights.append(row[column])
            starts.append(len(indices))
        return cls(columns, np.array(starts), np.array(indices), _objects(weights), _objects(bias))

    @classmethod
    def from_arrays(cls, matrix: Any, bias: np.ndarray) -> Affine:
        """From a dense or SciPy sparse matrix of finite floats, or a dense one of exact numbers."""
        if isinstance(matrix, np.ndarray):
            present = matrix.astype(bool)
            starts = np.concatenate([[0], np.cumsum(present.sum(axis=1))])
            return cls(matrix.shape[1], starts, np.nonzero(present)[1], matrix[present], bias)
        matrix = matrix.tocsr(copy=True)
        matrix.sum_duplicates()
        matrix.eliminate_zeros()
        return cls(matrix.shape[1], matrix.indptr, matrix.indices, matrix.data, bias)

    @classmethod
    def identity(cls, size: int, scale: Exact = ONE, bias: Sequence[Exact] = ()) -> Affine:
        limits.require(size, limits.WIDTH, "values side by side")
        return cls.from_rows(({i: scale} for i in range(size)), bias or [ZERO] * size, size)

    @classmethod
    def copies(cls, count: int, size: int) -> Affine:
        """`count` identity blocks, one above the other."""
        total = count * size
        limits.require(total, limits.WIDTH, "values side by side")
        every = np.arange(total + 1)
        return cls(size, every, every[:-1] % size, np.ones(total), np.zeros(total))

    @classmethod
    def adder(cls, count: int, size: int) -> Affine:
        """`count` identity blocks, side by side."""
        total = count * size
        limits.require(total, limits.WIDTH, "values side by side")
        indices = np.arange(total).reshape(count, size).T.ravel()
        return cls(total, np.arange(size + 1) * count, indices, np.ones(total), np.zeros(size))

    @classmethod
    def diagonal(cls, blocks: Sequence[Affine]) -> Affine:
        """The blocks side by side, each on its own inputs."""
        if len(blocks) == 1:
            return blocks[0]
        counts = [len(block.indices) for block in blocks]
        column_offsets = np.cumsum([0, *(block.columns for block in blocks)])
        indices = np.concatenate([block.indices for block in blocks])
        indices += np.repeat(column_offsets[:-1], counts)
        lengths = np.concatenate([[0], *(block.row_lengths for block in blocks)])
        weights = _joined([block.weights for block in blocks])
        bias = _joined([block.bias for block in blocks])
        return cls(int(column_offsets[-1]), np.cumsum(lengths), indices, weights, bias)

    @cached_property
    def row_lengths(self) -> np.ndarray:
        return np.diff(self.starts)

    @cached_property
    def exact_rows(self) -> list[Row]:
        entries = list(zip(self.indices.tolist(), _exact_list(self.weights), strict=True))
        return [entries[start:end] for start, end in pairwise(self.starts.tolist())]

    @cached_property
    def exact_bias(self) -> list[Exact]:
        return _exact_list(self.bias)

    @cached_property
    def floats(self) -> tuple[np.ndarray, np.ndarray]:
        """The non-zero weights and the biases, each rounded to the nearest float."""
        return _rounded(self.weights), _rounded(self.bias)

    @cached_property
    def nonzeros(self) -> int:
        return len(self.weights) + int(np.count_nonzero(self.bias))

    @cached_property
    def symbolic_terms(self) -> frozenset[sp.Expr]:
        """The terms of its entries that hold a symbol."""
        terms = {term for value in self._combinations() for term in value.terms}
        return frozenset(term for term in terms if term.free_symbols)

    @cached_property
    def is_complex(self) -> bool:
        in_floats = np.iscomplexobj(self.weights) or np.iscomplexobj(self.bias)
        return in_floats or any(map(exact.is_complex, self._combinations()))

    @property
    def in_floats(self) -> bool:
        """Whether every entry is exactly a float."""
        return self.weights.dtype != object and self.bias.dtype != object

    @cached_property
    def selection(self) -> list[int] | None:
        """The input that each output copies, if copying is all that the map does."""
        if len(self.weights) != self.rows or not self.in_floats or self.bias.any():
            return None
        copies = (self.weights == 1).all() and (self.row_lengths == 1).all()
        return self.indices.tolist() if copies else None

    def dense(self) -> np.ndarray:
        weights = self.floats[0]
        matrix = np.zeros((self.rows, self.columns), weights.dtype)
        matrix[np.repeat(np.arange(self.rows), self.row_lengths), self.indices] = weights
        return matrix

    def sparse(self) -> Any:
        from scipy.sparse import csr_array

        index_type = np.int32 if max(len(self.indices), self.columns) < 2**31 else np.int64
        indices, starts = self.indices.astype(index_type), self.starts.astype(index_type)
        return csr_array((self.floats[0].copy(), indices, starts), (self.rows, self.columns))

    def sympy_rows(self) -> list[list[sp.Expr]]:
        rows = [[sp.S.Zero] * self.columns for _ in range(self.rows)]
        for filled, row in zip(rows, self.exact_rows, strict=True):
            for column, weight in row:
                filled[column] = exact.to_sympy(weight)
        return rows

    def apply(self, values: Sequence[Any]) -> list[Any]:
        """The map on exact numbers, or on anything that they can multiply."""
        return [
            sum((values[column] * weight for column, weight in row), bias)
            for row, bias in zip(_charged_rows(self.exact_rows), self.exact_bias, strict=True)
        ]

    def after(self, inner: Affine, may_round: bool = False) -> Affine:
        """The one map that runs `inner` and then this one."""
        if may_round and inner.row_lengths[self.indices].sum() > _EXACT_PRODUCTS:
            matrix = self.sparse()
            crowded = 8 * len(self.weights) > self.rows * self.columns
            product = self.dense() @ inner.dense() if crowded else matrix @ inner.sparse()
            return Affine.from_arrays(product, matrix @ inner.floats[1] + self.floats[1])
        rows = []
        for row in self.exact_rows:
            merged: dict[int, Exact] = {}
            for middle, weight in row:
                spend(len(inner.exact_rows[middle]) * _WORK_PER_ENTRY)
                for column, inner_weight in inner.exact_rows[middle]:
                    merged[column] = merged.get(column, ZERO) + weight * inner_weight
            rows.append(merged)
        return Affine.from_rows(rows, self.apply(inner.exact_bias), inner.columns)

    def mapped(self, change: Callable[[sp.Expr], sp.Expr]) -> Affine:
        """The map with `change` applied to each entry that may hold a symbol."""
        if not self.symbolic_terms:
            return self

        def changed(value: Exact) -> Exact:
            return exact.from_sympy(change(exact.to_sympy(value)))

        rows = ({column: changed(weight) for column, weight in row} for row in self.exact_rows)
        return Affine.from_rows(rows, [changed(b) for b in self.exact_bias], self.columns)

    def _combinations(self) -> list[Combination]:
        arrays = (array for array in (self.weights, self.bias) if array.dtype == object)
        return [value for array in arrays for value in array if isinstance(value, Combination)]

    def _key(self) -> tuple[Any, ...]:
        arrays = (self.starts, self.indices, self.weights, self.bias)
        return self.columns, *map(_hashable, arrays)

    @cached_property
    def _hash(self) -> int:
        spend(_WORK_PER_MAP)
        return hash(self._key())

    def __hash__(self) -> int:
        return self._hash

    def __eq__(self, other: object) -> bool:
        return self is other or (isinstance(other, Affine) and self._key() == other._key())

    def __reduce__(self) -> tuple[Any, ...]:
        return Affine, (self.columns, self.starts, self.indices, self.weights, self.bias)


def _charged_rows(rows: Iterable[Row]) -> Iterator[Row]:
    """The rows, each charged to the current clock, so that a timeout holds inside a layer."""
    for row in rows:
        spend(len(row) * _WORK_PER_ENTRY)
        yield row


def _objects(values: Sequence[Exact]) -> np.ndarray:
    return np.fromiter(values, dtype=object, count=len(values))


def _hashable(values: np.ndarray) -> Hashable:
    if values.dtype != object:
        return values.tobytes()
    # Hashing a rational takes ten times as long as hashing its two integers.
    return tuple(v if isinstance(v, Combination) else (v.numerator, v.denominator) for v in values)


def _canonical(values: np.ndarray) -> np.ndarray:
    """A fresh array in the narrowest of float64, complex128 and object that is exact."""
    if values.dtype == object:
        floats = []
        for value in values:
            if isinstance(value, Combination) and not value.terms.keys() <= {sp.S.One, sp.I}:
                return values.copy()
            nearest = exact.to_float(value)
            if nearest - nearest != 0 or exact.from_float(nearest) != value:
                return values.copy()
            floats.append(nearest)
        values = np.array(floats)
    if np.iscomplexobj(values) and values.imag.any():
        return values.astype(np.complex128) + 0j
    return np.add(values.real, 0.0, dtype=np.float64)  # Adding zero turns -0.0 into 0.0.


def _exact_list(values: np.ndarray) -> list[Exact]:
    if values.dtype == object:
        return list(values)
    return list(map(exact.from_float, charged(values.tolist(), _WORK_PER_ENTRY)))


def _rounded(values: np.ndarray) -> np.ndarray:
    return np.array(list(map(exact.to_float, values))) if values.dtype == object else values


def _joined(arrays: Sequence[np.ndarray]) -> np.ndarray:
    if any(array.dtype.hasobject for array in arrays):
        return _objects([value for array in arrays for value in _exact_list(array)])
    return np.concatenate(arrays)
