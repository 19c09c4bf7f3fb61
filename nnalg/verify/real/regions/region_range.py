"""Bounds on the range of a form, which tighten as its box is cut along its kinks.

Establishes: each bound is the largest over regions that cover the box. Where the form is a
polynomial of degree two or less, a region's bound is its exact extreme.
"""

import math
from collections.abc import Callable, Iterator
from functools import cache, partial
from typing import NamedTuple

from nnalg.scalars.functions.unary import STEP
from nnalg.support.errors import Undecided
from nnalg.verify.real.circuits.forms import Form, Smooth, atoms_under
from nnalg.verify.real.circuits.sampling import Place
from nnalg.verify.real.enclosures.curves import Curves
from nnalg.verify.real.problem import Problem
from nnalg.verify.real.range_bounds import SIDES
from nnalg.verify.real.regions.region_bounds import RegionBounds
from nnalg.verify.real.regions.subdivision import MOST_DIMENSIONS, LinearRegion, Subdivision
from nnalg.verify.search.boxes import Box, float_above
from nnalg.verify.search.maximise import BoxMaximum


class _Ranged(NamedTuple):
    region: LinearRegion
    low: float
    high: float
    is_sharp: bool = False


class RegionRange:
    method = "linear regions"

    def __init__(
        self, problem: Problem, form: Form, digits: int, report: Callable[[int, float, Place], None]
    ) -> None:
        """`report` is told of each exact extreme: its side, its bound and its place."""
        box = problem.box()
        if len(box) > MOST_DIMENSIONS or any(low == high for low, high in box):
            raise Undecided("the box has too many sides for regions, or is flat")
        if any(isinstance(atom, Smooth) and atom.function is STEP for atom in atoms_under([form])):
            raise Undecided("regions leave out the values at a jump")
        self._clock, self._report, self.work = problem.clock, report, 0.0
        self._subdivision = Subdivision(problem.inputs, box)
        self._bounds = RegionBounds(self._subdivision, problem.clock, digits, problem.is_dense)
        self._parts = cache(self._find_parts)
        whole = self._ranged(self._subdivision.region(form), -math.inf, math.inf)
        self._maxima = {
            side: BoxMaximum([_ranked(side, whole)], partial(self._expand, side)) for side in SIDES
        }

    def bound(self, side: int) -> float:
        return self._maxima[side].upper

    def worst_box(self, side: int) -> Box:
        return self._maxima[side].worst.region.shape.box

    def gap(self, side: int) -> float:
        return math.inf if self._maxima[side].can_improve else 0

    def improve(self, side: int) -> None:
        started = self._clock.work
        self._maxima[side].step()
        self.work += 1000 * (self._clock.work - started)

    def _expand(self, side: int, batch: list[_Ranged]) -> Iterator[list[tuple[float, _Ranged]]]:
        return ([_ranked(side, part) for part in self._parts(own)] for own in batch)

    def _find_parts(self, whole: _Ranged) -> list[_Ranged]:
        regions = [] if whole.is_sharp else self._subdivision.parts(whole.region)
        return [self._ranged(region, whole.low, whole.high) for region in regions]

    def _ranged(self, region: LinearRegion, low: float, high: float) -> _Ranged:
        if extremes := self._bounds.extremes(region.form, region.shape):
            bounds = {}
            for side, (value, place) in zip((-1, 1), extremes, strict=True):
                bounds[side] = float_above(side * value)
                self._report(side, bounds[side], place)
            return _Ranged(region, -bounds[-1], bounds[1], True)
        if self._bounds.is_due(region):
            ((least, most),) = self._bounds.ranges([Curves().gathered(region.form)], region.shape)
            low, high = max(low, least), min(high, most)
        return _Ranged(region, low, high)


def _ranked(side: int, ranged: _Ranged) -> tuple[float, _Ranged]:
    return ranged.high if side > 0 else -ranged.low, ranged
