"""Deciding a condition with linear bounds: boxes of floats are cut until each one is settled."""

import heapq
from collections.abc import Generator
from itertools import count
from typing import Any

import numpy as np

from nnalg.scalars import exact
from nnalg.support.errors import Undecided
from nnalg.verify.proof import Proof, proved
from nnalg.verify.real.circuits.conditions import Condition, forms_in, margin, signs_in
from nnalg.verify.real.linear.back_substitution import KEPT_FLOATS, LinearBounds, Survey, float_ends
from nnalg.verify.real.problem import Problem
from nnalg.verify.search.boxes import Box

#: The lengths of the steps downhill that are tried, as shares of the ranges.
_STEPS = 0.5 ** np.arange(24)[:, None]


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
        self._order, self._settled = count(1), 0
        self._open = [(0.0, 0, self._whole, self._bounds.nothing_known())]
        self._most_open = KEPT_FLOATS // (self._bounds.atoms + 2 * len(box) + 50)
        self._downhill, self._lowest = np.empty((0, len(box))), np.inf

    def run(self, steps: list[str]) -> Generator[str, None, Proof]:
        method = self._bounds.method
        while self._open:
            yield f"{method}: {self._settled:,} boxes settled, {len(self._open):,} open"
            with np.errstate(all="ignore"):
                suspects = self._cut_some()
                if self._open and (verdict := self._refutation(suspects)) is not None:
                    return verdict
        return proved(
            method,
            *steps,
            "Each neuron was bounded by two lines, and those were substituted back to the inputs.",
            f"These bounds, rounded outward, confirm the claim on each of {self._settled:,} "
            "box(es), which cover the ranges.",
        )

    def _cut_some(self) -> np.ndarray:
        """Settle or halve a batch of boxes. Returns points where the claim may fail."""
        batch = [heapq.heappop(self._open) for _ in self._open[: self._bounds.batch]]
        boxes, known = (np.array([entry[part] for entry in batch]) for part in (2, 3))
        low, high = boxes[:, 0], boxes[:, 1]
        found = self._bounds.survey(low, high, self._forms, known)
        margins, slopes, gains = self._deciding(found)
        is_settled, middle = margins > 0, low / 2 + high / 2
        self._settled += int(is_settled.sum())
        can_cut = (low < middle) & (middle < high)
        for index in np.flatnonzero(~is_settled):
            if not can_cut[index].any():
                raise Undecided("linear bounds cannot separate the two sides at one point")
            axis = np.where(can_cut[index], gains[index], -1).argmax()
            # Once memory is full, the newest boxes go first, which opens few more.
            rank = float(margins[index]) if len(self._open) < self._most_open else -np.inf
            own = found.known[index].copy()
            for end in (0, 1):
                half = boxes[index].copy()
                half[end, axis] = middle[index, axis]
                heapq.heappush(self._open, (rank, -next(self._order), half, own))
        corners = np.where(slopes > 0, low, high)
        return np.vstack([middle[~is_settled], corners[~is_settled]])

    def _refutation(self, suspects: np.ndarray) -> Proof | None:
        """Follow the lowest point seen so far, and confirm it if the claim seems to fail there."""
        points = np.vstack([suspects, self._downhill])
        margins = np.nan_to_num(
            self._margin(self._bounds.levels.values(points, self._forms)), nan=np.inf
        )
        if not len(points) or not margins.min() < self._lowest:
            self._downhill = self._downhill[:0]
            return None
        point, self._lowest = points[margins.argmin()][None], margins.min()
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
        raise Undecided("linear bounds cannot separate the two sides at one point")

    def _deciding(self, found: Survey) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For each box a lower bound on the margin, and the slopes and gains of its form."""
        margins = self._margin(found.floors[0])
        chosen = 0, np.arange(len(margins)), (found.floors[0] == margins[:, None]).argmax(axis=1)
        return margins, found.slopes[chosen], found.gains[chosen]

    def _margin(self, values: np.ndarray) -> Any:
        return margin(self._condition, dict(zip(self._forms, values.T, strict=True)).__getitem__)
