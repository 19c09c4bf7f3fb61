"""Tightening the bounds on a form by cutting its box, worst part first."""

import heapq
import math
from collections.abc import Sequence
from itertools import count

from nnalg.scalars import exact
from nnalg.scalars.exact import ZERO, Exact
from nnalg.verify.real.bounder import Bounder, Estimate
from nnalg.verify.real.circuits.forms import Form
from nnalg.verify.search.boxes import Box, centre, float_above, halves

#: Side 1 is the upper bound on a form, and side -1 the upper bound on its negative.
SIDES = (1, -1)
_PROBE_SHRINK = 2**80


class Refinement:
    """The bounds on one form, each with the boxes that still decide it."""

    def __init__(self, bounder: Bounder, form: Form, box: Box) -> None:
        self.bounder, self._form = bounder, form
        self._estimates: dict[Box, Estimate] = {}
        self._order = count()
        self._heaps: dict[int, list[tuple[float, int, Box]]] = {side: [] for side in SIDES}
        self._steps = dict.fromkeys(SIDES, 0)
        #: The bound that tiny boxes give. Cutting further will not get below it.
        self._floor = dict.fromkeys(SIDES, -math.inf)
        for side in SIDES:
            self._push(side, [box])

    @property
    def boxes(self) -> int:
        return len(self._estimates)

    def bound(self, side: int) -> float:
        return -self._heaps[side][0][0]

    def worst_box(self, side: int) -> Box:
        return self._heaps[side][0][2]

    def gap(self, side: int) -> float:
        """How much cutting may still gain."""
        bound, floor = self.bound(side), self._floor[side]
        return 0 if bound <= floor else bound - floor

    def improve(self, side: int) -> None:
        heap = self._heaps[side]
        if self._steps[side] % 6 == 0:
            (probe,) = self.bounder.estimate([_shrunk(heap[0][2])], [self._form])
            self._floor[side] = max(self._floor[side], self._on(side, probe))
        self._steps[side] += 1
        worst = [heapq.heappop(heap) for _ in range(min(self.bounder.batch, len(heap) // 4 + 1))]
        parts = [halves(box, *self._estimates[box][1:]) for _, _, box in worst]
        self._push(side, [box for pair in parts for box in pair])

    def _push(self, side: int, boxes: Sequence[Box]) -> None:
        if new := [box for box in boxes if box not in self._estimates]:
            self._estimates.update(zip(new, self.bounder.estimate(new, [self._form]), strict=True))
        for box in boxes:
            bound = self._on(side, self._estimates[box])
            heapq.heappush(self._heaps[side], (-bound, -next(self._order), box))

    def _on(self, side: int, estimate: Estimate) -> float:
        low, high = estimate.bounds[self._form]
        return high if side > 0 else -low


class Total:
    """The bounds on a sum of independent parts and a fixed interval."""

    def __init__(self, parts: Sequence[Refinement], low: Exact = ZERO, high: Exact = ZERO) -> None:
        self.parts = parts
        self._fixed = {1: high, -1: -low}

    @property
    def work(self) -> float:
        return sum(part.bounder.work for part in self.parts)

    def bound(self, side: int) -> float:
        bounds = [part.bound(side) for part in self.parts]
        if not all(map(math.isfinite, bounds)):
            return math.inf
        return float_above(sum(map(exact.from_float, bounds), self._fixed[side]))

    def gap(self, side: int) -> float:
        return sum(part.gap(side) for part in self.parts)

    def improve(self, side: int) -> None:
        max(self.parts, key=lambda part: part.gap(side)).improve(side)

    def reaches(self, side: int, goal: float, work: float) -> bool:
        """Cut until the bound is at most `goal`, that is hopeless, or the work is spent."""
        limit = self.work + work
        while (bound := self.bound(side)) > goal:
            if bound - self.gap(side) > goal or not self.gap(side) or self.work > limit:
                return False
            self.improve(side)
        return True

    def settle(self, precision: float, work: float) -> tuple[float, float]:
        """Cut until both bounds are good to this share of the range, or the work is spent."""
        limit = self.work + work
        while self.work < limit:
            side = max(SIDES, key=self.gap)
            width = self.bound(1) + self.bound(-1)
            if not self.gap(side) or self.gap(side) <= precision * width < math.inf:
                break
            self.improve(side)
        return -self.bound(-1), self.bound(1)


def _shrunk(box: Box) -> Box:
    sides = zip(centre(box), box, strict=True)
    return tuple(
        (x - (x - low) / _PROBE_SHRINK, x + (high - x) / _PROBE_SHRINK) for x, (low, high) in sides
    )
