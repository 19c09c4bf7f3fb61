"""Networks that are estimated to keep a tolerance, with room for their rounding. None is proved."""

import math
from dataclasses import replace
from functools import cache
from typing import NamedTuple

import numpy as np

from nnalg.algebra.certificates.tolerance import Tolerance
from nnalg.algebra.network import Network
from nnalg.compiler.budget import smallest_build
from nnalg.compiler.goal import Band, Goal, OutOfReach
from nnalg.compiler.request import CompilerRequest
from nnalg.compiler.stage_graph import Recipe, StageGraph
from nnalg.compiler.stages import ADD_A_TOL
from nnalg.support.clock import Clock
from nnalg.verify.certifying import Accuracy
from nnalg.verify.rounding.guarantee import NEGLIGIBLE, rounding_share

# The share of the tolerance that a build uses: a proof is a little loose at each stage in a chain.
_FIRST_SHARE, SHARE_PER_STAGE = 0.97, 0.9
# The share that rounding may take, and the builds that may go to making room for it.
_MOST_ROUNDING, _BUILDS = 0.85, 5
# A relative error is proved on boxes, and not from a bound on the largest one.
_RELATIVE_SHARE = 0.95


class Draft(NamedTuple):
    net: Network
    #: An estimate, as a share of what is allowed.
    error: float
    #: Whether its proof is to cover rounding.
    is_rounded: bool = True
    #: None for a network that was fitted to samples.
    recipe: Recipe | None = None


class TooMuchRounding(OutOfReach):
    """A network can be built, but its rounding leaves too little of the tolerance."""


class Drafter:
    """Unless `is_typed`, certificates are about exact arithmetic, with room left for float64."""

    def __init__(self, request: CompilerRequest, goal: Goal, is_typed: bool, clock: Clock) -> None:
        self.request, self.goal, self.is_typed, self.clock = request, goal, is_typed, clock
        self._graph = cache(lambda recipe, band: StageGraph(recipe, request.ranges, band, clock))

    def graph(self, recipe: Recipe, band: Band) -> StageGraph:
        graph: StageGraph = self._graph(recipe, band if band.rtol else Band(1, 0, 0))
        return graph

    def accuracy(self, tolerance: Tolerance) -> Accuracy:
        return Accuracy(self.request.given, self.request.given_ranges, tolerance)

    def draft(
        self,
        recipe: Recipe,
        tolerance: Tolerance,
        share: float | None = None,
        most_neurons: float = math.inf,
    ) -> Draft:
        """The room for rounding is proved. If no `dtype` asks for that, a measurement may do."""
        goal = replace(self.goal, most_neurons=most_neurons)
        try:
            return self.with_room(recipe, tolerance, share, goal)
        except TooMuchRounding:
            if self.is_typed or tolerance.rtol is not None:
                raise
        return self.with_room(recipe, tolerance, share, replace(goal, proves_rounding=False))

    def with_room(
        self, recipe: Recipe, tolerance: Tolerance, most: float | None, goal: Goal
    ) -> Draft:
        """Its estimated error is at most that share of what rounding leaves."""
        band = Band.of(tolerance)
        graph = self.graph(recipe, band)
        usual, widest = first_share(graph, band), max(graph.outputs, key=lambda s: s.magnitude)
        share = most = most or usual
        has_zeros = graph.has_exact_zeros(band)
        if has_zeros and self.is_typed:
            reason = f"reaches 0, where rtol alone leaves no room for rounding in {goal.dtype}"
            raise OutOfReach(widest.expression, reason, 2, ADD_A_TOL)
        for _ in range(_BUILDS):
            goal = replace(goal, rounding_ratio=max(0.5, most / share - 1))
            schedule, error = smallest_build(graph, band, share, goal, self.clock)
            if has_zeros or (graph.is_exact and not self.is_typed):
                return Draft(schedule.network(in_floats=False), error, False, recipe)
            net = schedule.network()
            rounding = self._rounding(net, tolerance, goal)
            if error * _FIRST_SHARE / usual + rounding <= 1:
                return Draft(net, error, goal.proves_rounding, recipe)
            if rounding > _MOST_ROUNDING:
                break
            share = min(share * SHARE_PER_STAGE, most * (1 - 1.1 * rounding))
        size = f"{rounding:.2g} times the tolerance" if band.rtol else f"{rounding * band.tol:.2g}"
        reason = f"would need more digits than {goal.dtype} has: rounding may reach {size}"
        if math.isinf(rounding):
            reason, rounding = f"may overflow in {goal.dtype}", 1
            if widest.magnitude > float(np.finfo(goal.dtype).max):
                raise OutOfReach(widest.expression, reason, 2, "dtype float64, or narrower ranges")
        raise TooMuchRounding(widest.expression, reason, max(1, rounding))

    def _rounding(self, net: Network, tolerance: Tolerance, goal: Goal) -> float:
        """As a share of the band's radius."""
        band = Band.of(tolerance)
        if band.rtol:
            accuracy, (low, high) = self.accuracy(tolerance), tolerance.band
            share = rounding_share(net, goal.float_layers(net), accuracy, goal.dtype, self.clock)
            return share * 2 / (high - low)
        ranges = self.request.given_ranges
        return goal.rounding(net, ranges, NEGLIGIBLE * band.tol, self.clock) / band.tol


def first_share(graph: StageGraph, band: Band) -> float:
    share = _FIRST_SHARE * SHARE_PER_STAGE ** max(0, min(graph.longest_chain - 1, 6))
    return share * _RELATIVE_SHARE if band.rtol else share
