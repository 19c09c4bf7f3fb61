"""Counterexamples by projected gradient descent, from many points at once.

Floats only suggest a point. `Problem.refutation` confirms it with no rounding.
"""

from collections.abc import Sequence

import numpy as np

from nnalg.scalars import exact
from nnalg.support.errors import Undecided
from nnalg.verify.proof import Proof
from nnalg.verify.real.circuits.conditions import Condition, Sign, margin
from nnalg.verify.real.circuits.forms import Form
from nnalg.verify.real.linear.back_substitution import LinearBounds
from nnalg.verify.real.problem import Problem

INSEPARABLE = "linear bounds cannot separate the two sides at one point"
_STARTS, _STEPS, _MOMENTUM = 48, 40, 0.6
#: The last step of a descent, as a share of its first.
_SHRINKING = 0.01
_WORK_AFTER_A_TIE = 0.2
_SAMPLED_FLOATS = 10_000


class Descent:
    def __init__(
        self,
        problem: Problem,
        condition: Condition,
        forms: Sequence[Form],
        bounds: LinearBounds,
        corners: np.ndarray,
    ) -> None:
        self._problem, self._condition, self._forms = problem, condition, forms
        self._bounds, self._corners = bounds, corners
        self._columns = {form: column for column, form in enumerate(forms)}
        self._random = np.random.default_rng(0)
        #: The lowest points that were suggested since the last descent, and their margins.
        self._suspects, self._margins = corners[:0], np.empty(0)
        self._best, self._lowest, self._lowest_tried = corners.mean(axis=0), np.inf, np.inf
        #: The count of work at which to give up.
        self._last_work = np.inf

    def suspect(self, points: np.ndarray) -> None:
        """Note points where the claim may fail."""
        points = np.clip(points, *self._corners)
        margins = self._note(points, self._bounds.levels.values(points, self._forms))
        margins, points = np.hstack([self._margins, margins]), np.vstack([self._suspects, points])
        lowest = np.argsort(margins)[: _STARTS // 3]
        self._suspects, self._margins = points[lowest], margins[lowest]

    def descend(self) -> None:
        """From the best point, the suspects and random points. Each works against one clause."""
        (low, high), levels, random = self._corners, self._bounds.levels, self._random
        known = np.vstack([self._best, self._suspects])
        self._suspects, self._margins = known[:0], np.empty(0)
        known = np.vstack([known, self._sampled()])
        points = np.vstack([known, random.uniform(low, high, (_STARTS - len(known), len(low)))])
        values = levels.values(points, self._forms)
        values[len(known) :] = random.uniform(size=values[len(known) :].shape)
        clauses = self._weakest_clauses(self._condition, values)[1]
        # A point that is good already may need only short steps, down to a narrow pocket.
        lengths = np.full(_STARTS, 0.3)
        lengths[: len(known)] *= 10 ** random.uniform(-3, 0, len(known))
        steps, trend, size = np.outer(lengths, high - low), 0 * points, 0 * points + 1e-300
        for _ in range(_STEPS):
            values, gradients = levels.gradients(points, self._forms, clauses)
            self._note(points, values)
            trend, size = _MOMENTUM * trend + gradients, _MOMENTUM * size + abs(gradients)
            points = np.clip(points - steps * np.nan_to_num(trend / size), low, high)
            steps *= _SHRINKING ** (1 / _STEPS)

    def refutation(self) -> Proof | None:
        """Confirms the lowest point so far, if it is new and the bounds there leave a doubt."""
        clock = self._problem.clock
        if not self._lowest < self._lowest_tried:
            if clock.work > self._last_work:
                raise Undecided(INSEPARABLE)
            return None
        if self._lowest <= 0:  # Further down, the claim fails also where the network is rounded.
            self.descend()
        point, bounds, self._lowest_tried = self._best, self._bounds, self._lowest
        self._problem.margin.sampled(self._lowest, point.tolist())
        if self._lowest > 0:
            at_point = point[None], point[None], self._forms, bounds.nothing_known()[None]
            if self.margins(bounds.survey(*at_point).floors[0])[0] > 0:
                return None
        for place in (self._as_single(point), point):
            inputs = list(map(exact.from_float, place.tolist()))
            if (verdict := self._problem.refutation(inputs, bounds.method)) is not None:
                return verdict
        # No bound can settle this point, but it may lie at the edge of the counterexamples.
        self._last_work = min(self._last_work, 2 * clock.work + _WORK_AFTER_A_TIE)
        return None

    def margins(self, values: np.ndarray) -> np.ndarray:
        """By how much the condition holds, for each row of values of the forms."""
        found: np.ndarray = margin(self._condition, lambda form: values[:, self._columns[form]])
        return found

    def _sampled(self) -> np.ndarray:
        """The lowest of some random points, many on faces. With more inputs, fewer are worth it."""
        low, high = self._corners
        shares = self._random.uniform(-0.3, 1.3, (_SAMPLED_FLOATS // len(low) + 1, len(low)))
        points = np.clip(low + shares * (high - low), low, high)
        margins = self._note(points, self._bounds.levels.values(points, self._forms))
        return points[np.argsort(margins)[: _STARTS // 4]]

    def _note(self, points: np.ndarray, values: np.ndarray) -> np.ndarray:
        margins = np.nan_to_num(self.margins(values), nan=np.inf)
        if len(points) and margins.min() < self._lowest:
            self._best, self._lowest = points[margins.argmin()], margins.min()
        return margins

    def _weakest_clauses(
        self, condition: Condition, values: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """For each point its margin, and which forms must all fall for the margin to fall."""
        if isinstance(condition, Sign):
            column, clauses = self._columns[condition.form], np.zeros(values.shape, bool)
            clauses[:, column] = True
            return values[:, column], clauses
        parts = (self._weakest_clauses(part, values) for part in condition.parts)
        margins, clauses = next(parts)
        for own_margins, own in parts:
            if condition.every:
                clauses = np.where((own_margins < margins)[:, None], own, clauses)
                margins = np.minimum(margins, own_margins)
            else:
                margins, clauses = np.maximum(margins, own_margins), clauses | own
        return margins, clauses

    def _as_single(self, point: np.ndarray) -> np.ndarray:
        """Most programs that run networks take float32, so the nearest such point in the box."""
        (low, high), single = self._corners, point.astype(np.float32)
        single = np.where(single < low, np.nextafter(single, np.inf), single)
        single = np.where(single > high, np.nextafter(single, -np.inf), single)
        return np.where((low <= single) & (single <= high), single, point)
