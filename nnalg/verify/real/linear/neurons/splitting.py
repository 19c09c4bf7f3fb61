"""Deciding a condition by cutting the ranges of neurons' arguments.

Establishes: the condition is a conjunction of clauses, and a clause holds where one of its forms is
positive. That is so on a cell where a sum of its forms, with no negative weight, has a positive
floor. For each clause the cells cover the box: halves cover a cell, a cell is narrowed only to
ranges that its cuts imply, and one with an empty range holds no point.
"""

import math
from collections.abc import Callable, Generator, Iterator, Sequence
from itertools import chain, product

import numpy as np

from nnalg.support.errors import Undecided
from nnalg.verify.real.circuits.conditions import Condition, Sign
from nnalg.verify.real.circuits.forms import Form
from nnalg.verify.real.linear.back_substitution import KEPT_FLOATS
from nnalg.verify.real.linear.matrices import AtomLevels
from nnalg.verify.real.linear.neurons.cells import BoundedCell, CellBounds, NeuronCell
from nnalg.verify.real.linear.neurons.programs import solved
from nnalg.verify.real.linear.neurons.tightening import ArgumentRanges
from nnalg.verify.real.problem import Problem
from nnalg.verify.search.decide import BoxDecision, Settled, Split, Stop

_MOST_CLAUSES = 4096
_FIRST_STEPS, _LATER_STEPS = 30, 10
#: The work of the first round of tightening, and how it grows.
_FIRST_WORK, _GROWTH = 0.15, 3.5
#: A round that leaves more than this share of the looseness is not worth starting again for.
_LITTLE_GAIN = 0.95
#: What probing and linear programs may spend, as shares of the work on the cells.
_PROBING_SHARE, _PROGRAM_SHARE = 0.5, 1.0
#: The work of loading the solver.
_FIRST_PROGRAM = 0.1


class NeuronSplitting:
    """Rounds of growing length narrow all ranges, and then cut cells until those are settled."""

    def __init__(
        self,
        problem: Problem,
        condition: Condition,
        forms: Sequence[Form],
        levels: AtomLevels,
        corners: np.ndarray,
        known: np.ndarray,
        suspect: Callable[[np.ndarray], None],
    ) -> None:
        """`suspect` is given points where the claim may fail."""
        self._problem, self._clock, self._suspect = problem, problem.clock, suspect
        self._condition, self._forms, self._levels = condition, forms, levels
        self._rows = levels.rows(tuple(forms))
        self._ranges = ArgumentRanges(levels, self._rows, corners, known, self._clock)
        self._implied: dict[tuple[int, int], np.ndarray] = {}
        self._probing_left, self._programs_left = 0.0, -_FIRST_PROGRAM
        self._examined = 0

    def run(self) -> Generator[str, None, list[str]]:
        """It returns the steps of a proof."""
        clauses = _clauses(self._condition)
        self._mixes = [np.array([form in own for form in self._forms]) for own in clauses]
        work, looseness, cells = _FIRST_WORK, math.inf, None
        while True:
            tightening = self._ranges.tighten(work)
            yield from ("narrowing the neurons' ranges" for _ in tightening)
            if cells is None or self._ranges.looseness() < _LITTLE_GAIN * looseness:
                cells, looseness, left = self._restarted(cells), self._ranges.looseness(), work / 4
            else:
                left = 4 * work
            while left > 0:
                started = self._clock.work
                cells.step()
                left -= self._clock.work - started
                if cells.is_proved:
                    return self._steps(self._examined + cells.examined)
                self._problem.margin.bounded(cells, "cuts in neurons")
                yield f"cutting neurons: {cells.progress}"
                if cells.is_finished:
                    raise Undecided("")
            work *= _GROWTH

    def _restarted(
        self, old: BoxDecision[NeuronCell, None] | None
    ) -> BoxDecision[NeuronCell, None]:
        """A search of the whole box, for the clauses that are still open."""
        if old is not None:
            open_mixes = {(cell.mix != 0).tobytes() for cell in old.open_boxes}
            self._mixes = [mix for mix in self._mixes if mix.tobytes() in open_mixes]
            self._examined += old.examined
        self._bounds = bounds = CellBounds(self._ranges.relaxation(), self._rows)
        roots = list(map(bounds.whole, self._mixes))
        most_open = 2 * KEPT_FLOATS // (roots[0].state.size + len(self._forms) + 100)
        return BoxDecision(roots[0], self._examine, bounds.batch, most_open).add(roots[1:])

    def _examine(
        self, cells: list[NeuronCell]
    ) -> Iterator[Settled | Split[NeuronCell] | Stop[None]]:
        started = self._clock.work
        steps = _LATER_STEPS if cells[0].floor > -np.inf else _FIRST_STEPS
        findings = self._bounds.examine(cells, steps)
        self._probing_left += _PROBING_SHARE * (self._clock.work - started)
        self._programs_left += _PROGRAM_SHARE * (self._clock.work - started)
        floors = np.array([found.cell.floor for found in findings])
        self._suspect(self._bounds.points[np.argsort(floors)[: min((floors <= 0).sum(), 16)]])
        return map(self._outcome, findings)

    def _outcome(self, found: BoundedCell) -> Settled | Split[NeuronCell] | Stop[None]:
        floor = found.cell.floor
        if floor > 0:
            return Settled()
        halves = self._bounds.halves(found)
        # If the lines cannot be to blame, the multipliers are, or else the claim is false.
        if not halves or floor + found.loss < 0:
            if self._programs_left < 0:
                return Split([found.cell], floor)
            started = self._clock.work
            is_settled, points = solved(self._bounds, found.cell, self._clock)
            self._programs_left -= self._clock.work - started
            if is_settled:
                return Settled()
            self._suspect(points)
        return Split(list(self._narrowed(halves)), floor) if halves else Stop()

    def _narrowed(self, cells: list[NeuronCell]) -> Iterator[NeuronCell]:
        """With what their cuts imply, as far as that is known, and without the empty ones."""
        atoms = self._bounds.relaxation.atoms
        for cell in cells:
            self._clock.spend(1.5e-5)
            low, high, waiting = cell.state[0], cell.state[1], []
            for atom, end in cell.cuts:
                if (cut := (atoms[atom], end)) not in self._implied and self._probing_left > 0:
                    started = self._clock.work
                    self._implied[cut] = self._ranges.implied(*cut)
                    self._probing_left -= self._clock.work - started
                if cut in self._implied:
                    ends = self._implied[cut].take(atoms, axis=1)
                    np.maximum(low, ends[0], out=low)
                    np.minimum(high, ends[1], out=high)
                else:
                    waiting.append((atom, end))
            if not (low > high).any():
                yield cell._replace(cuts=tuple(waiting))

    def _steps(self, examined: int) -> list[str]:
        return [
            "The box was cut into cells by the ranges of neurons' arguments, such as their signs.",
            "Lagrange multipliers were sought in floats. The bounds that they give, rounded "
            "outward, confirm the claim on cells that cover the ranges. "
            f"That took {examined:,} cell(s).",
        ]


def _clauses(condition: Condition) -> list[frozenset[Form]]:
    """The conjunctive normal form."""
    if isinstance(condition, Sign):
        return [frozenset([condition.form])]
    parts = list(map(_clauses, condition.parts))
    if (sum if condition.every else math.prod)(map(len, parts)) > _MOST_CLAUSES:
        raise Undecided("")
    joined = chain(*parts) if condition.every else (frozenset(chain(*c)) for c in product(*parts))
    return list(dict.fromkeys(joined))
