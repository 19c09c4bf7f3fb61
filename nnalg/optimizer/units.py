"""Layers as lists of exact units, and the linear algebra on them."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import sympy as sp
from flint import fmpq, fmpq_mat, fmpz_mat, nmod_mat

from nnalg.scalars.exact import ONE, ZERO, Combination, Exact
from nnalg.support.clock import spend

SparseVector = dict[int, Exact]
#: A rigorous bound, or None where there is none.
OptionalBound: TypeAlias = fmpq | None

#: The work of one step on one exact weight.
ENTRY_WORK = 1e-6
# Past this many entries, a matrix is not searched for dependent rows.
_LARGEST_MATRIX = 250_000
_PRIME = 2**61 - 1
# Right-hand sides times the cube of the rank, in one exact solution.
_SOLVED_AT_ONCE = 10**7


@dataclass
class PreActivation:
    """What a neuron takes in: weights on the layer before, a bias, and proved bounds on the sum."""

    weights: SparseVector
    bias: Exact
    low: OptionalBound = None
    high: OptionalBound = None

    def times(self, factor: fmpq) -> PreActivation:
        low, high = (None if end is None else end * factor for end in (self.low, self.high))
        weights = {column: weight * factor for column, weight in self.weights.items()}
        return PreActivation(
            weights, self.bias * factor, *((low, high) if factor > 0 else (high, low))
        )

    def plus(self, other: PreActivation) -> PreActivation:
        weights = dict(self.weights)
        add_into(weights, other.weights, ONE)
        low, high = sum_of_ends(self.low, other.low), sum_of_ends(self.high, other.high)
        return PreActivation(weights, self.bias + other.bias, low, high)

    def narrow(self, low: OptionalBound, high: OptionalBound) -> None:
        self.low = max((end for end in (self.low, low) if end is not None), default=None)
        self.high = min((end for end in (self.high, high) if end is not None), default=None)

    def direction(self) -> tuple[fmpq, Hashable]:
        """A rational scale, and a key that is the same for all multiples of these weights."""
        spend(3 * ENTRY_WORK * len(self.weights))
        first = self.weights[min(self.weights)]
        scale = (
            first.terms[next(sp.ordered(first.terms))] if isinstance(first, Combination) else first
        )
        return scale, frozenset((column, w / scale) for column, w in self.weights.items())


def sum_of_ends(first: OptionalBound, second: OptionalBound) -> OptionalBound:
    return None if first is None or second is None else first + second


def add_into(total: SparseVector, vector: Mapping[int, Exact], factor: Exact) -> None:
    spend(ENTRY_WORK * len(vector))
    for index, entry in vector.items():
        if value := total.get(index, ZERO) + entry * factor:
            total[index] = value
        else:
            total.pop(index, None)


def dependencies(vectors: Sequence[SparseVector]) -> dict[int, dict[int, fmpq]]:
    """For each vector that is a rational combination of earlier ones, their factors."""
    places: dict[Any, int] = {}
    entries = []
    for position, vector in enumerate(vectors):
        spend(ENTRY_WORK * len(vector))
        for index, entry in vector.items():
            terms = entry.terms if isinstance(entry, Combination) else {sp.S.One: entry}
            for term, weight in terms.items():
                entries.append((places.setdefault((index, term), len(places)), position, weight))
    if not 0 < len(places) * len(vectors) <= _LARGEST_MATRIX:
        return {position: {} for position, vector in enumerate(vectors) if not vector}
    matrix = fmpq_mat(len(places), len(vectors))
    for row, column, weight in entries:
        matrix[row, column] = weight
    return _dependent_columns(matrix.numer_denom()[0])


def _dependent_columns(matrix: fmpz_mat) -> dict[int, dict[int, fmpq]]:
    """The basis is chosen modulo a prime, so that the exact work comes in short steps."""
    modular = nmod_mat(matrix, _PRIME)
    basis, rows = _pivots(modular), _pivots(modular.transpose())
    others = sorted(set(range(matrix.ncols())) - set(basis))
    entries = matrix.tolist()

    def part(chosen: Sequence[int], columns: Sequence[int]) -> fmpz_mat:
        spend(ENTRY_WORK * len(chosen) * len(columns))
        return fmpz_mat(len(chosen), len(columns), [entries[r][c] for r in chosen for c in columns])

    if not others or not basis:
        return {}
    every = range(len(entries))
    square, tall, found = part(rows, basis), part(every, basis), {}
    step = max(1, _SOLVED_AT_ONCE // len(basis) ** 3)
    for columns in (others[start : start + step] for start in range(0, len(others), step)):
        spend(1e-8 * len(columns) * len(basis) ** 3)
        factors = square.solve(part(rows, columns))
        numerators, denominator = factors.numer_denom()
        if len(rows) == len(every) or tall * numerators == part(every, columns) * denominator:
            for column, solved in zip(columns, factors.transpose().tolist(), strict=True):
                found[column] = {
                    b: factor for b, factor in zip(basis, solved, strict=True) if factor
                }
    return found


def _pivots(matrix: nmod_mat) -> list[int]:
    reduced, rank = matrix.rref()
    pivots: list[int] = []
    for column in range(matrix.ncols()):
        if len(pivots) < rank and reduced[len(pivots), column] != 0:
            pivots.append(column)
    return pivots
