"""Lagrangian lower bounds on a cell: the points of a box where each atom's argument is in a range.

Establishes: `floors` is below a weighted sum of forms on the whole cell, whatever multipliers it is
given. Add v * (argument - z), which is zero, for each atom a = f(z) with multiplier v. The sum then
falls apart into a constant, a term w * x for each input and a term w * f(z) - v * z for each atom,
and each term is minimised alone over its range (weak duality).

The arithmetic is in floats. Every number that is rounded, times what it multiplies, is at most a
multiplier times the absolute terms of its argument, so a share of those pays for all rounding.
"""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from nnalg.support.clock import spend
from nnalg.support.errors import Undecided
from nnalg.verify.real.linear.lines import ROUNDOFF, UNDERFLOW, Lines, lines_around, work_for_lines
from nnalg.verify.real.linear.matrices import AtomLevels, Rows


class Multipliers(NamedTuple):
    """Each has a column for each cell."""

    #: The weight of each form in the sum, which is not negative.
    mix: np.ndarray
    atoms: np.ndarray


class RelaxedNetwork:
    """The first levels of atoms on a box, without the ReLUs that are off on all of it."""

    def __init__(
        self, levels: AtomLevels, corners: np.ndarray, ranges: np.ndarray, depth: int
    ) -> None:
        """`ranges` holds the lower and the upper ends of all atoms' arguments on the box."""
        self.corners = corners
        is_live = ~(levels.is_relu & (ranges[1] <= 0))
        columns = [np.flatnonzero(is_live[span]) for span in levels.spans[:depth]]
        self._columns = [np.arange(levels.widths[0]), *columns]
        #: The numbers that the atoms which are kept have in `levels`.
        self.atoms = np.flatnonzero(is_live[: sum(levels.widths[1 : depth + 1])])
        #: For each level from 1 up, where its atoms are among those kept, and their arguments.
        self.spans = [slice(*ends) for ends in pairwise(np.cumsum([0, *map(len, columns)]))]
        self.arguments = [
            self.restricted(rows.chosen(own))
            for rows, own in zip(levels.arguments[1:], columns, strict=False)
        ]
        self.weights = sum(block.size for rows in self.arguments for block in rows.blocks.values())
        self.is_relu = levels.is_relu[self.atoms]
        self._smooth = [
            (function, np.isin(self.atoms, np.add(own, span.start)))
            for span, functions in zip(levels.spans[:depth], levels.functions[1:], strict=False)
            for function, own in functions.items()
            if function is not None
        ]
        #: The ranges in float32, in which cells are kept.
        self.ends = single_around(ranges[:, self.atoms])
        low, high = self.ends.astype(float)
        self._lines = np.array(lines_around(None, low, high))
        for function, atoms in self._smooth:
            self._lines[:, atoms] = lines_around(function, low[atoms], high[atoms])
            spend(atoms.sum() * work_for_lines(function))
        if not np.isfinite(self._lines).all() or not np.isfinite(self.ends).all():
            raise Undecided("")
        reach = np.maximum(abs(low), abs(high))
        values = Lines(*self._lines).size(reach)
        self._sizes = [abs(corners).max(axis=0), *(values[span] for span in self.spans)]
        self._terms = np.hstack([[], *map(self._absolute_terms, self.arguments)]) + reach
        self._lost = UNDERFLOW * (1 + self._sizes[0].sum() + values.sum() + reach.sum())
        spend(5e-4 + 1e-8 * self.weights)

    def restricted(self, forms: Rows) -> Rows:
        """The same forms over the atoms that are kept."""
        blocks = {level: block[:, self._columns[level]] for level, block in forms.blocks.items()}
        return Rows(blocks, forms.constants)

    def lines(self, low: np.ndarray, high: np.ndarray) -> Lines:
        """Around each atom on each cell. Here and below, ends are (atoms, cells)."""
        lines = lines_around(None, low, high)
        for function, atoms in self._smooth:
            is_cut = (low > self.ends[0, :, None]) | (high < self.ends[1, :, None])
            is_cut &= atoms[:, None]
            cut = lines_around(function, low[is_cut].astype(float), high[is_cut].astype(float))
            spend(len(cut[0]) * work_for_lines(function))
            for part, on_box, on_cell in zip(lines, self._lines, cut, strict=True):
                part[atoms], part[is_cut] = on_box[atoms, None], on_cell
        return lines

    def floors(
        self, forms: Rows, multipliers: Multipliers, low: np.ndarray, high: np.ndarray
    ) -> np.ndarray:
        """For each cell, a lower bound on its sum of the forms, which are `restricted`."""
        mix, own, low, high = (array.astype(float) for array in (*multipliers, low, high))
        on_inputs = np.zeros((self.corners.shape[1], mix.shape[1]))
        on_atoms, total = np.zeros_like(own), np.zeros(mix.shape[1])
        spend(1e-4 + mix.shape[1] * 4e-11 * self.weights + 2e-8 * own.size + 3e-9 * on_inputs.size)
        weights = [on_inputs, *(on_atoms[span] for span in self.spans)]
        factors = [mix, *(own[span] for span in self.spans)]
        for rows, factor in zip([forms, *self.arguments], factors, strict=True):
            total += rows.constants @ factor
            for level, block in rows.blocks.items():
                weights[level] += block.T @ factor
        total += self.corners[0] @ np.maximum(on_inputs, 0)
        total += self.corners[1] @ np.minimum(on_inputs, 0)
        # With a ReLU, the term is linear on both sides of zero.
        at_low, at_high, at_bend = (
            on_atoms * np.maximum(z, 0) - own * z for z in (low, high, np.clip(0, low, high))
        )
        least = np.minimum(np.minimum(at_low, at_high), at_bend)
        sizes = self._absolute_terms(forms) @ mix + self._terms @ abs(own)
        if self._smooth:
            lines = self.lines(low, high)
            slope, offset = np.where(on_atoms > 0, lines[:2], lines[2:])
            at_low, at_high = (on_atoms * (slope * z + offset) - own * z for z in (low, high))
            least = np.where(self.is_relu[:, None], least, np.minimum(at_low, at_high))
            sizes += (abs(on_atoms) * lines.size(np.maximum(abs(low), abs(high)))).sum(axis=0)
        rounding = 4 * (len(on_inputs) + len(own) + len(mix) + 16) * ROUNDOFF
        total += least.sum(axis=0) - rounding * sizes - self._lost
        return np.where(np.isfinite(total) & (mix >= 0).all(axis=0), total, -np.inf)

    def _absolute_terms(self, forms: Rows) -> np.ndarray:
        terms: np.ndarray = forms.absolute().at([size[None] for size in self._sizes])[0]
        return terms + UNDERFLOW


def single_around(ends: np.ndarray) -> np.ndarray:
    """Lower and upper ends, rounded outward to float32."""
    low, high = ends.astype(np.float32)
    low = np.where(low > ends[0], np.nextafter(low, -np.inf), low)
    return np.array([low, np.where(high < ends[1], np.nextafter(high, np.inf), high)])
