"""Deciding a condition by bisection with linear bounds, on batches of boxes of floats.

Establishes: the condition holds on a box if that box is covered by parts on each of which the lower
bound on its margin is positive. The first box is rounded outward, and halves share their cut.
"""

from collections.abc import Generator, Iterator
from typing import Any, NamedTuple

import numpy as np

from nnalg.scalars import exact
from nnalg.support.errors import Undecided
from nnalg.verify.proof import Proof, proved
from nnalg.verify.real.circuits.conditions import Condition, forms_in, margin, signs_in
from nnalg.verify.real.linear.back_substitution import KEPT_FLOATS, LinearBounds, Survey, float_ends
from nnalg.verify.real.problem import Problem
from nnalg.verify.search.boxes import Box
from nnalg.verify.search.decide import BoxDecision, Settled, Split, Stop

#: The lengths of the steps downhill that are tried, as shares of the ranges.
_STEPS = 0.5 ** np.arange(24)[:, None]
_INSEPARABLE = "linear bounds cannot separate the two sides at one point"


class _FloatBox(NamedTuple):
    #: The lower and the upper corner.
    corners: np.ndarray
    #: Bounds on the neurons' arguments, from a box that contains this one.
    known: np.ndarray


class LinearSearch:
    """The box with the lowest bound goes first, since a counterexample is likeliest there."""

    def __init__(self, problem: Problem, condition: Condition, box: Box) -> None:
        if not signs_in(condition):
            raise Undecided("")
        self._problem, self._condition, self._forms = problem, condition, forms_in(condition)
        self._bounds = LinearBounds(problem.inputs, self._forms, problem.clock)
        self._whole = float_ends(box)
        if not np.isfinite(2 * self._whole).all():
            raise Undecided("the ranges are too large for linear bounds")
        self._boxes: BoxDecision[_FloatBox, None] = BoxDecision(
            _FloatBox(self._whole, self._bounds.nothing_known()),
            self._examine,
            self._bounds.batch,
            most_open=KEPT_FLOATS // (self._bounds.atoms + 2 * len(box) + 50),
        )
        #: Points of the latest batch where the claim may fail.
        self._candidates = np.empty((0, len(box)))
        self._downhill, self._lowest = np.empty((0, len(box))), np.inf

    def run(self, steps: list[str]) -> Generator[str, None, Proof]:
        method, boxes = self._bounds.method, self._boxes
        while not boxes.is_finished:
            self._problem.margin.bounded(boxes, method)
            yield f"{method}: {boxes.progress}"
            with np.errstate(all="ignore"):
                boxes.step()
                if not boxes.is_proved and (verdict := self._refutation()) is not None:
                    return verdict
        if not boxes.is_proved:
            raise Undecided(_INSEPARABLE)
        return proved(
            method,
            *steps,
            "Each neuron was bounded by two lines, and those were substituted back to the inputs.",
            f"These bounds, rounded outward, confirm the claim on each of {boxes.settled:,} "
            "box(es), which cover the ranges.",
        )

    def _examine(self, batch: list[_FloatBox]) -> Iterator[Settled | Split[_FloatBox] | Stop[None]]:
        boxes, known = map(np.array, zip(*batch, strict=True))
        low, high = boxes[:, 0], boxes[:, 1]
        found = self._bounds.survey(low, high, self._forms, known)
        margins, slopes, gains = self._deciding(found)
        is_settled, middle = margins > 0, low / 2 + high / 2
        corners = np.where(slopes > 0, low, high)
        self._candidates = np.vstack([middle[~is_settled], corners[~is_settled]])
        can_cut = (low < middle) & (middle < high)
        for index, axis in enumerate(np.where(can_cut, gains, -1).argmax(axis=1)):
            if is_settled[index]:
                yield Settled()
            elif not can_cut[index, axis]:
                yield Stop()
            else:
                upper, lower, own = (
                    boxes[index].copy(),
                    boxes[index].copy(),
                    found.known[index].copy(),
                )
                upper[0, axis] = lower[1, axis] = middle[index, axis]
                yield Split([_FloatBox(upper, own), _FloatBox(lower, own)], float(margins[index]))

    def _refutation(self) -> Proof | None:
        """Follow the lowest point seen so far, and confirm it if the claim seems to fail there."""
        points = np.vstack([self._candidates, self._downhill])
        margins = np.nan_to_num(
            self._margin(self._bounds.levels.values(points, self._forms)), nan=np.inf
        )
        if not len(points) or not margins.min() < self._lowest:
            self._downhill = self._downhill[:0]
            return None
        point, self._lowest = points[margins.argmin()][None], margins.min()
        self._problem.margin.sampled(self._lowest, point[0].tolist())
        found = self._bounds.survey(point, point, self._forms, self._bounds.nothing_known()[None])
        (floor,), slopes, _ = self._deciding(found)
        low, high = self._whole
        self._downhill = np.clip(
            point - _STEPS * np.sign(np.nan_to_num(slopes)) * (high - low), low, high
        )
        if floor > 0:
            return None
        # A float32 point can be given as it is to most programs that run networks.
        for place in (point[0].astype(np.float32), point[0]):
            if np.isfinite(place).all():
                inputs = list(map(exact.from_float, place.tolist()))
                if (verdict := self._problem.refutation(inputs, self._bounds.method)) is not None:
                    return verdict
        raise Undecided(_INSEPARABLE)

    def _deciding(self, found: Survey) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For each box a lower bound on the margin, and the slopes and gains of its form."""
        margins = self._margin(found.floors[0])
        chosen = 0, np.arange(len(margins)), (found.floors[0] == margins[:, None]).argmax(axis=1)
        return margins, found.slopes[chosen], found.gains[chosen]

    def _margin(self, values: np.ndarray) -> Any:
        return margin(self._condition, dict(zip(self._forms, values.T, strict=True)).__getitem__)
