"""Bounds on the range of a form, which tighten as its box is cut.

Establishes: at every moment, `bound(1)` is at least the form's maximum on the box and `bound(-1)`
at least that of its negative. Each is the largest enclosure over parts that cover the box. For a
sum, the bounds of the terms are added exactly and rounded up.
"""

import math
from collections.abc import Sequence
from functools import partial
from typing import Protocol

from nnalg.scalars import exact
from nnalg.scalars.exact import ZERO, Exact
from nnalg.verify.real.bounder import Bounder, Estimate
from nnalg.verify.real.circuits.forms import Form
from nnalg.verify.search.boxes import Box, centre, float_above, halves
from nnalg.verify.search.maximise import BoxMaximum

#: Side 1 is the upper bound on a form, and side -1 the upper bound on its negative.
SIDES = (1, -1)
_PROBE_SHRINK, _STEPS_PER_PROBE = 2**80, 6


class RangeSearch(Protocol):
    @property
    def work(self) -> float: ...

    def bound(self, side: int) -> float: ...

    def worst_box(self, side: int) -> Box: ...

    def gap(self, side: int) -> float: ...

    def improve(self, side: int) -> None: ...


class Refinement:
    """The bounds on one form, each with the boxes that still decide it."""

    def __init__(self, bounder: Bounder, form: Form, box: Box) -> None:
        self.bounder, self._form = bounder, form
        self._estimates: dict[Box, Estimate] = {}
        #: The bound that tiny boxes give. Cutting further will not get below it.
        self._floor = dict.fromkeys(SIDES, -math.inf)
        self._maxima = {
            side: BoxMaximum(self._bounded(side, [box]), partial(self._expand, side), bounder.batch)
            for side in SIDES
        }

    @property
    def work(self) -> float:
        return self.bounder.work

    def bound(self, side: int) -> float:
        return self._maxima[side].upper

    def worst_box(self, side: int) -> Box:
        return self._maxima[side].worst

    def gap(self, side: int) -> float:
        """How much cutting may still gain."""
        bound, floor = self.bound(side), self._floor[side]
        return 0 if bound <= floor else bound - floor

    def improve(self, side: int) -> None:
        maximum = self._maxima[side]
        if maximum.steps % _STEPS_PER_PROBE == 0:
            (probe,) = self.bounder.estimate([_shrunk(maximum.worst)], [self._form])
            self._floor[side] = max(self._floor[side], self._on(side, probe))
        maximum.step()

    def _expand(self, side: int, boxes: list[Box]) -> list[list[tuple[float, Box]]]:
        parts = [half for box in boxes for half in halves(box, *self._estimates[box][1:])]
        bounded = self._bounded(side, parts)
        return [bounded[start : start + 2] for start in range(0, len(parts), 2)]

    def _bounded(self, side: int, boxes: Sequence[Box]) -> list[tuple[float, Box]]:
        if new := [box for box in boxes if box not in self._estimates]:
            self._estimates.update(zip(new, self.bounder.estimate(new, [self._form]), strict=True))
        return [(self._on(side, self._estimates[box]), box) for box in boxes]

    def _on(self, side: int, estimate: Estimate) -> float:
        low, high = estimate.bounds[self._form]
        return high if side > 0 else -low


class Total:
    """The bounds on a sum of independent parts and a fixed interval."""

    def __init__(self, parts: Sequence[RangeSearch], low: Exact = ZERO, high: Exact = ZERO) -> None:
        self.parts = parts
        self._fixed = {1: high, -1: -low}

    @property
    def work(self) -> float:
        return sum(part.work for part in self.parts)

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
