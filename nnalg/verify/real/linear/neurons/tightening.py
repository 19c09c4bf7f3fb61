"""Narrower ranges for the arguments of atoms, on the whole box and on one side of a ReLU.

Establishes: each range still holds every value that its argument takes there. An end is the least
floor among cells that cover the region, and those floors rest only on ranges found before.
"""

import heapq
from collections.abc import Iterator
from itertools import count

import numpy as np

from nnalg.support.clock import Clock
from nnalg.verify.real.linear.back_substitution import KEPT_FLOATS
from nnalg.verify.real.linear.matrices import AtomLevels, Rows
from nnalg.verify.real.linear.neurons.cells import BoundedCell, CellBounds, NeuronCell
from nnalg.verify.real.linear.neurons.duality import RelaxedNetwork, single_around

#: Steps of ascent from nothing, from a parent's multipliers, and for the price of a single cut.
_FIRST_STEPS, _LATER_STEPS, _PROBING_STEPS = 16, 3, 8
_ENDS_AT_ONCE = 32
#: A level's errors widen all later ones, so each gets this share of the work of the one before.
_DISCOUNT = 0.7
#: The lower end of an argument, and the lower end of its negative.
_SIGNS = np.array([1.0, -1.0])


class ArgumentRanges:
    def __init__(
        self, levels: AtomLevels, forms: Rows, corners: np.ndarray, known: np.ndarray, clock: Clock
    ) -> None:
        """`known` has lower bounds on the box for all arguments, and for their negatives."""
        self._levels, self._forms, self._corners, self._clock = levels, forms, corners, clock
        self._ends = known * _SIGNS[:, None]
        self._probes: dict[int, tuple[CellBounds, np.ndarray, np.ndarray]] = {}

    def relaxation(self, depth: int | None = None) -> RelaxedNetwork:
        depth = len(self._levels.spans) if depth is None else depth
        return RelaxedNetwork(self._levels, self._corners, self._ends, depth)

    def looseness(self) -> float:
        """The gaps between the atoms' lines, weighted by their effect on the forms."""
        low, high = self._ends
        gaps = np.where(self._levels.is_relu, -low * high / (high - low), high - low)
        return float((self._effects() * gaps)[self._is_open()].sum())

    def tighten(self, work: float) -> Iterator[None]:
        """Branch and bound for each end, from the second level up. It pauses after each batch."""
        self._probes.clear()
        spans = self._levels.spans
        shares = _DISCOUNT ** np.arange(len(spans) - 1)
        for level, share in enumerate(shares / shares.sum(), 2):
            relaxation = self.relaxation(level - 1)
            ends, atoms = self._open_ends(level)
            # Branching gains about the logarithm of its work, so work goes by what is at stake.
            low, high = self._ends[:, atoms]
            other = np.where(self._levels.is_relu[atoms], self._ends[1 - ends, atoms], high - low)
            stakes = np.nan_to_num(self._effects()[atoms] * other**2 / (high - low)) + 1e-300
            order, left = np.argsort(-stakes), work * share
            for start in range(0, len(order), _ENDS_AT_ONCE):
                some, started = order[start : start + _ENDS_AT_ONCE], self._clock.work
                own = left * stakes[some].sum() / stakes[order[start:]].sum()
                if len(some := some[self._is_open()[atoms[some]]]):
                    yield from self._narrow(relaxation, ends[some], atoms[some], started + own)
                left -= self._clock.work - started

    def implied(self, atom: int, end: int) -> np.ndarray:
        """The ranges, in float32, where that end of a ReLU's range is moved to zero.

        Neurons of one level are often much alike, so a cut in one narrows many others.
        """
        level = next(i for i, span in enumerate(self._levels.spans, 1) if atom < span.stop)
        if level not in self._probes:
            ends, atoms = self._open_ends(level)
            bounds = CellBounds(self.relaxation(level), self._signed(level, ends, atoms))
            self._probes[level] = bounds, ends, atoms
        bounds, ends, atoms = self._probes[level]
        known = self._ends * _SIGNS[:, None]
        if self._is_open()[atom]:
            state = bounds.whole(np.ones(1)).state
            state[end, bounds.relaxation.atoms == atom] = 0
            cells = [NeuronCell(state, mix) for mix in np.eye(len(atoms), dtype=np.float32)]
            floors = [found.cell.floor for found in bounds.examine(cells, _PROBING_STEPS)]
            known[ends, atoms] = np.maximum(known[ends, atoms], floors)
        return single_around(known * _SIGNS[:, None])

    def _narrow(
        self, relaxation: RelaxedNetwork, ends: np.ndarray, atoms: np.ndarray, until: float
    ) -> Iterator[None]:
        """Each end has its own cells, and the lowest are cut. All ends share the batches."""
        bounds = CellBounds(relaxation, self._signed(len(relaxation.spans) + 1, ends, atoms))
        heaps: list[list[tuple[float, int, BoundedCell]]] = [[] for _ in atoms]
        owners, cells = heaps, list(map(bounds.whole, np.eye(len(atoms))))
        order, steps, signs = count(), _FIRST_STEPS, _SIGNS[ends]
        while cells:
            for heap, found in zip(owners, bounds.examine(cells, steps), strict=True):
                heapq.heappush(heap, (found.cell.floor, next(order), found))
            floors = [heap[0][0] for heap in heaps]
            self._ends[ends, atoms] = signs * np.maximum(signs * self._ends[ends, atoms], floors)
            yield
            kept = sum(map(len, heaps)) * (cells[0].state.size + 100)
            if self._clock.work >= until or kept > 2 * KEPT_FLOATS:
                return
            wanted = [
                h for h, is_open in zip(heaps, self._is_open()[atoms], strict=True) if is_open
            ]
            owners, cells, steps = [], [], _LATER_STEPS
            for heap in wanted:
                # Only the lowest quarter is likely to need cutting at all.
                for _ in range(min(len(heap) // 4 + 1, bounds.batch // (2 * len(wanted)))):
                    if not (halves := bounds.halves(heap[0][2])):
                        break
                    heapq.heappop(heap)
                    owners += [heap, heap]
                    cells += halves

    def _is_open(self) -> np.ndarray:
        """The atoms that are not linear on their ranges."""
        low, high = self._ends
        return np.where(self._levels.is_relu, (low < 0) & (high > 0), low < high)

    def _open_ends(self, level: int) -> tuple[np.ndarray, np.ndarray]:
        span = self._levels.spans[level - 1]
        atoms = span.start + np.flatnonzero(self._is_open()[span])
        return np.repeat([0, 1], len(atoms)), np.tile(atoms, 2)

    def _signed(self, level: int, ends: np.ndarray, atoms: np.ndarray) -> Rows:
        """The forms whose lower bounds give these ends."""
        rows = self._levels.arguments[level].chosen(atoms - self._levels.spans[level - 1].start)
        blocks = {below: _SIGNS[ends, None] * block for below, block in rows.blocks.items()}
        return Rows(blocks, _SIGNS[ends] * rows.constants)

    def _effects(self) -> np.ndarray:
        """About how much the forms move with each atom."""
        levels, (low, high) = self._levels, self._ends
        self._clock.spend(3e-9 * levels.weights)
        slopes = np.where(levels.is_relu, np.nan_to_num(high / (high - low)).clip(0, 1), 1)
        effects = np.zeros_like(low)
        stages = zip([*levels.arguments[1:], self._forms], [*levels.spans, None], strict=True)
        for rows, span in reversed(list(stages)):
            own = np.ones(len(rows.constants)) if span is None else (effects * slopes)[span]
            for level in rows.blocks.keys() - {0}:
                effects[levels.spans[level - 1]] += own @ abs(rows.blocks[level])
        return effects
