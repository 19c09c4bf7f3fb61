"""Deciding a condition by bisection with Taylor models.

Establishes: the condition holds on a box if that box is covered by parts on each of which the
enclosures of its forms make it true. The parts are exact halves, so they always cover it.
"""

from collections.abc import Generator, Iterator
from contextlib import suppress

import numpy as np
from flint import fmpq

from nnalg.scalars import exact
from nnalg.support.errors import Undecided
from nnalg.support.threads import working_precision
from nnalg.verify.proof import Proof, proved
from nnalg.verify.real.circuits.circuit import Circuit
from nnalg.verify.real.circuits.conditions import FALSE, TRUE, Condition, forms_in, margin, narrowed
from nnalg.verify.real.circuits.sampling import FloatSamples
from nnalg.verify.real.enclosures.slopes import SlopeBounds
from nnalg.verify.real.enclosures.taylor_bounds import TaylorBounds
from nnalg.verify.real.problem import Problem
from nnalg.verify.search.boxes import Box, centre, halves
from nnalg.verify.search.decide import BoxDecision, Settled, Split, Stop

_SMALLEST_SHARE = exact.ONE / 2**300
_BOXES_PER_CANDIDATE = 8
# An open box this short may hold a point at which the two sides touch.
_TOUCHING_SHARE = exact.ONE / 2**24
# Every box holds some fraction. One that is this much simpler than expected is no accident.
_SIMPLER = 256


class TaylorBisection:
    """The box with the lowest margin goes first, since a counterexample is likeliest there."""

    def __init__(self, problem: Problem, condition: Condition, box: Box, digits: int) -> None:
        self._problem, self._condition, self._whole = problem, condition, box
        self._forms = forms_in(condition)
        self._bounder = TaylorBounds(problem.inputs, box, self._forms, problem.clock, digits)
        self._boxes: BoxDecision[Box, Proof] = BoxDecision(box, self._examine)

    def run(self, steps: list[str]) -> Generator[str, None, Proof]:
        boxes = self._boxes
        while not boxes.is_finished:
            self._problem.margin.bounded(boxes, "enclosures")
            yield f"enclosures: {boxes.progress}"
            boxes.step()
        if boxes.result is not None:
            return boxes.result
        if not boxes.is_proved:
            raise Undecided("enclosures cannot separate the two sides at one point")
        return proved(
            "enclosures",
            *steps,
            f"Bounds that are rounded outward confirm the claim on each of {boxes.settled:,} "
            "box(es), which cover the ranges.",
        )

    def _examine(self, boxes: list[Box]) -> Iterator[Settled | Split[Box] | Stop[Proof]]:
        estimates = self._bounder.estimate(boxes, self._forms)
        for box, (bounds, axis, cut) in zip(boxes, estimates, strict=True):
            left = narrowed(self._condition, bounds.__getitem__)
            width, full = (side[axis][1] - side[axis][0] for side in (box, self._whole))
            if left == TRUE or (width <= full * _TOUCHING_SHARE and self._holds_by_slopes(box)):
                yield Settled()
            elif left == FALSE or width <= full * _SMALLEST_SHARE:
                yield Stop(self._problem.refutation(centre(box), "enclosures"))
            elif (verdict := self._occasional_refutation(box)) is not None:
                yield Stop(verdict)
            else:
                lows = {form: low for form, (low, _) in bounds.items()}
                yield Split(halves(box, axis, cut), float(margin(left, lows.__getitem__)))

    def _holds_by_slopes(self, box: Box) -> bool:
        """From the simplest fraction in the box, out to each of its ends."""
        (low, high), *others = box
        if others or low == high:
            return False
        point = _simplest_fraction(low, high)
        if point.q**2 * (high - low) * _SIMPLER > 1:
            return False
        with suppress(Undecided), working_precision(128):
            condition = self._problem.condition(Circuit)
            ends = (end for end in (low, high) if end != point)
            return all(narrowed(condition, SlopeBounds(point, end)) == TRUE for end in ends)
        return False

    def _occasional_refutation(self, box: Box) -> Proof | None:
        if self._boxes.examined % _BOXES_PER_CANDIDATE:
            return None
        problem, place = self._problem, centre(box)
        samples = FloatSamples(problem.inputs, np.array([[exact.to_float(x)] for x in place]))
        if np.all(margin(problem.condition(problem.usual_circuit), samples) > 1e-14):
            return None
        return problem.refutation(place, "enclosures")


def _simplest_fraction(low: fmpq, high: fmpq) -> fmpq:
    """The one with the least denominator in [low, high], from their continued fractions."""
    if (whole := low.ceil()) <= high:
        return fmpq(whole)
    return whole - 1 + 1 / _simplest_fraction(1 / (high - whole + 1), 1 / (low - whole + 1))
