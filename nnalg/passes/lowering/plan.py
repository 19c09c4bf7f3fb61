"""Layers as a plan of shared blocks, and laying those out along the diagonals."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cache
from itertools import pairwise

import numpy as np

from nnalg.algebra.layers.affine import Affine


class Plan:
    """Consecutive layers: pieces that follow each other, or plans that are `stacked`.

    Only a plan of plain layers is repeated several `times`.
    """

    def __init__(self, pieces: Sequence[Affine | Plan], stacked: bool = False, times: int = 1):
        self.pieces, self.stacked, self.times = pieces, stacked, times
        lengths = [piece.length if isinstance(piece, Plan) else 1 for piece in pieces]
        self.length: int = times * (lengths[0] if stacked else sum(lengths))
        self.nonzeros: int = times * sum(piece.nonzeros for piece in pieces)

    def exact_layers(self) -> Iterator[Affine]:
        pool, chosen, bounds = self._blocks()
        for start, stop in pairwise(bounds):
            yield Affine.diagonal([pool[number] for number in chosen[start:stop]])

    def rounded_layers(self) -> Iterator[Affine]:
        """All entries are gathered at once, since a deep network has many small layers."""
        pool, chosen, bounds = self._blocks()

        def gathered(arrays: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
            """The arrays of the chosen blocks, end to end, and where each starts."""
            sizes = np.array([len(array) for array in arrays])
            starts = _running_total(sizes[chosen])
            places = np.repeat(_running_total(sizes)[chosen] - starts[:-1], sizes[chosen])
            places += np.arange(starts[-1])
            return np.concatenate(arrays)[places], starts

        weights, entries = gathered([block.floats[0] for block in pool])
        bias, rows = gathered([block.floats[1] for block in pool])
        row_starts = _running_total(gathered([block.row_lengths for block in pool])[0])
        columns = _running_total(np.array([block.columns for block in pool])[chosen])
        indices = gathered([block.indices for block in pool])[0]
        indices += np.repeat(columns[:-1], np.diff(entries))
        corners = np.stack([entries[bounds], rows[bounds], columns[bounds]], axis=1).tolist()
        for (first, top, left), (last, bottom, right) in pairwise(corners):
            yield Affine(
                right - left,
                row_starts[top : bottom + 1] - first,
                indices[first:last] - left,
                weights[first:last],
                bias[top:bottom],
            )

    def _blocks(self) -> tuple[list[Affine], np.ndarray, np.ndarray]:
        """The distinct blocks, the number of each block in turn, and where each layer starts."""
        numbers: dict[Affine, int] = {}

        @cache
        def contents(plan: Plan) -> tuple[np.ndarray, list[tuple[Plan, int]]]:
            """(layer, block number) for its own blocks, and its inner plans with their layers."""
            own, inner, layer = [], [], 0
            for piece in plan.pieces:
                if not isinstance(piece, Plan):
                    own.append((layer, numbers.setdefault(piece, len(numbers))))
                    layer += 1
                elif piece.length:
                    inner.append((piece, layer))
                    layer += 0 if plan.stacked else piece.length
            placed = np.array(own, dtype=np.int64).reshape(-1, 2)
            if plan.times != 1:
                placed = np.stack([np.arange(plan.length), np.tile(placed[:, 1], plan.times)], 1)
            return placed, inner[::-1]

        groups, offsets, pending = [], [], [(self, 0)]
        while pending:
            plan, offset = pending.pop()
            placed, inner = contents(plan)
            groups.append(placed)
            offsets.append(offset)
            pending += [(piece, offset + layer) for piece, layer in inner]
        layers, chosen = np.concatenate(groups).T
        layers += np.repeat(offsets, [len(group) for group in groups])
        bounds = _running_total(np.bincount(layers))
        return list(numbers), chosen[np.argsort(layers, kind="stable")], bounds


def _running_total(counts: np.ndarray) -> np.ndarray:
    return np.concatenate([[0], np.cumsum(counts)])
