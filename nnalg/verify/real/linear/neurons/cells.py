"""Bounding forms on cells, in batches, and cutting the cells.

Establishes: a cell's floor is one that `RelaxedNetwork.floors` gave for it or for a cell around it,
and its two halves cover it, since they share their cut.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from nnalg.support.clock import spend
from nnalg.verify.real.linear.matrices import Rows
from nnalg.verify.real.linear.neurons.ascent import Ascent
from nnalg.verify.real.linear.neurons.duality import RelaxedNetwork

_FLOATS_AT_ONCE = 2**15
#: A cut changes an atom's lower line too, so that line's weight breaks ties.
_TIE = 1e-4
_FASTER, _SLOWER, _LEAST_PACE = 1.5, 0.7, 0.02


class NeuronCell(NamedTuple):
    #: Four rows over the atoms: the ends of their arguments, and slopes and prices to start from.
    state: np.ndarray
    #: The weights of the forms, with sum 1. One that is zero stays so.
    mix: np.ndarray
    floor: float = -np.inf
    #: The share of the usual steps that the ascent takes. It falls where they overshoot.
    pace: float = 1.0
    #: Cuts in ReLUs whose effect on other ranges is still to come: the atom, and the end moved.
    cuts: tuple[tuple[int, int], ...] = ()


class BoundedCell(NamedTuple):
    #: With its floor, and the slopes, prices and mix that were reached.
    cell: NeuronCell
    #: The atom whose lines cost the floor most, and about what all lines cost it.
    atom: int
    loss: float


class CellBounds:
    def __init__(self, relaxation: RelaxedNetwork, forms: Rows) -> None:
        self.relaxation, self.forms = relaxation, relaxation.restricted(forms)
        self._rows = [rows.single() for rows in (*relaxation.arguments, self.forms)]
        self.batch = int(np.clip(_FLOATS_AT_ONCE // (len(relaxation.atoms) + 1), 64, 256))
        #: For each cell of the latest batch, a point near which the relaxation is least.
        self.points: np.ndarray = np.empty((0, relaxation.corners.shape[1]))

    def whole(self, mix: np.ndarray) -> NeuronCell:
        low, high = self.relaxation.ends
        state = np.array([low, high, high > -low, np.zeros_like(low)])
        return NeuronCell(state, (mix / mix.sum()).astype(np.float32))

    def halves(self, found: BoundedCell) -> list[NeuronCell]:
        """A ReLU is cut at zero, and another atom in the middle. There may be nothing to cut."""
        if not found.loss > 0:
            return []
        (state, mix, floor, pace, cuts), atom = found.cell, found.atom
        low, high, is_relu = state[0, atom], state[1, atom], self.relaxation.is_relu[atom]
        cut = 0 if is_relu else low / 2 + high / 2
        if not low < cut < high:
            return []
        parts = [
            NeuronCell(state.copy(), mix, floor, pace, (*cuts, (atom, end)) if is_relu else cuts)
            for end in (0, 1)
        ]
        parts[0].state[0, atom] = parts[1].state[1, atom] = cut
        return parts

    def examine(self, cells: Sequence[NeuronCell], steps: int) -> list[BoundedCell]:
        batches = (cells[start : start + self.batch] for start in range(0, len(cells), self.batch))
        return [found for batch in batches for found in self._examine(batch, steps)]

    def _examine(self, cells: Sequence[NeuronCell], steps: int) -> list[BoundedCell]:
        relaxation = self.relaxation
        state = np.array([cell.state for cell in cells]).transpose(1, 2, 0).copy()
        mix = np.array([cell.mix for cell in cells]).T.copy()
        spend(3e-4 + 8e-6 * len(cells) + 5e-9 * state.size)
        low, high = state[:2]
        lines = relaxation.lines(low, high)
        ascent = Ascent(relaxation, self._rows, state, mix, lines)
        before, paces = np.array([(cell.floor, cell.pace) for cell in cells]).T
        floors = relaxation.floors(self.forms, ascent.run(steps, paces), low, high)
        paces = np.clip(paces * np.where(floors > before, _FASTER, _SLOWER), _LEAST_PACE, 1)
        self.points = ascent.points.T
        # As in BaBSR, a line costs its weight times its greatest distance from the atom.
        weights = abs(ascent.weights)
        losses = (ascent.pulls + _TIE * weights + 1e-20) * lines.high_offset
        if not relaxation.is_relu.all():
            gaps = lines.gap(low / 2 + high / 2) / 2
            losses = np.where(relaxation.is_relu[:, None], losses, weights * gaps)
        atoms = losses.argmax(axis=0).tolist() if len(losses) else [0] * len(cells)
        states, mixes = map(np.copy, state.transpose(2, 0, 1)), map(np.copy, mix.T)
        floors, cuts = np.maximum(before, floors), (cell.cuts for cell in cells)
        reached = map(NeuronCell, states, mixes, floors.tolist(), paces.tolist(), cuts)
        return list(map(BoundedCell, reached, atoms, losses.sum(axis=0).tolist()))
