"""Deciding a condition with linear bounds: cuts in inputs, cuts in neurons and descent take turns.

Establishes: the condition holds on a box if that box is covered by parts on each of which the lower
bound on its margin is positive. The first box is rounded outward, and halves share their cut. A
form is above its floor plus its slope times the distance from the lowest corner, in each input, so
before a box is cut it is clipped to where that still lets the condition fail.
"""

from collections.abc import Generator, Iterator
from typing import NamedTuple

import numpy as np

from nnalg.support.errors import Undecided
from nnalg.verify.proof import Proof, proved
from nnalg.verify.real.circuits.conditions import Condition, Sign, forms_in, signs_in
from nnalg.verify.real.linear.back_substitution import KEPT_FLOATS, LinearBounds, Survey, float_ends
from nnalg.verify.real.linear.descent import INSEPARABLE, Descent
from nnalg.verify.real.linear.lines import ROUNDOFF, UNDERFLOW
from nnalg.verify.real.linear.neurons.splitting import NeuronSplitting
from nnalg.verify.real.problem import Problem
from nnalg.verify.search.boxes import Box
from nnalg.verify.search.decide import BoxDecision, Settled, Split, Stop

#: A search that pauses with a line of progress, and returns the steps of a proof.
PausingSearch = Generator[str, None, list[str]]

#: With this many inputs that matter, cuts in inputs and cuts in neurons get equal work.
_EVEN_INPUTS = 8
_LEAST_SHARE, _DESCENT_SHARE = 0.03, 0.06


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
        self._columns = {form: column for column, form in enumerate(self._forms)}
        self._bounds = LinearBounds(problem.inputs, self._forms, problem.clock)
        self._whole = float_ends(box)
        if not np.isfinite(2 * self._whole).all():
            raise Undecided("the ranges are too large for linear bounds")
        self._descent = Descent(problem, condition, self._forms, self._bounds, self._whole)
        self._first: Survey | None = None

    def run(self, steps: list[str]) -> Generator[str, None, Proof]:
        """The search that has used least of its share of the work goes next."""
        method, clock, inputs = self._bounds.method, self._problem.clock, self._cut_inputs()
        shares, used = {inputs: 1.0}, {inputs: 0.0}
        yield method
        while True:
            search, started = min(used, key=used.__getitem__), clock.work
            with np.errstate(all="ignore"):
                try:
                    progress = next(search)
                except StopIteration as finished:
                    return proved(method, *steps, *finished.value)
                except Undecided as reason:
                    if str(reason):
                        raise
                    used[search] = np.inf
                used[search] += (clock.work - started) / shares[search]
                if (verdict := self._descent.refutation()) is not None:
                    return verdict
                if len(shares) == 1:
                    shares = self._shares(inputs)
                    used = dict.fromkeys(shares, used[inputs])
            yield f"{method}: {progress}"

    def _shares(self, inputs: PausingSearch) -> dict[PausingSearch, float]:
        """Cutting the box suits few inputs, and the first bounds show how many matter."""
        assert self._first is not None
        gains = self._deciding(self._first)[2][0]
        count = np.nan_to_num(gains.sum() ** 2 / (gains**2).sum(), nan=len(gains))
        share = np.clip(1 / (1 + (count / _EVEN_INPUTS) ** 4), _LEAST_SHARE, 1 - _LEAST_SHARE)
        neurons = NeuronSplitting(
            self._problem,
            self._condition,
            self._forms,
            self._bounds.levels,
            self._whole,
            self._first.known[0],
            self._descent.suspect,
        )
        return {self._descend(): _DESCENT_SHARE, inputs: share, neurons.run(): 1 - share}

    def _descend(self) -> PausingSearch:
        while True:
            self._descent.descend()
            yield "following gradients"

    def _cut_inputs(self) -> PausingSearch:
        boxes: BoxDecision[_FloatBox, None] = BoxDecision(
            _FloatBox(self._whole, self._bounds.nothing_known()),
            self._examine,
            self._bounds.batch,
            most_open=KEPT_FLOATS // (self._bounds.atoms + self._whole.size + 50),
        )
        while not boxes.is_finished:
            boxes.step()
            if not boxes.is_proved:
                self._problem.margin.bounded(boxes, self._bounds.method)
                yield boxes.progress
        if not boxes.is_proved:
            raise Undecided(INSEPARABLE)
        return [
            "Each neuron was bounded by two lines, and those were substituted back to the inputs.",
            "These bounds, rounded outward, confirm the claim on parts that cover the ranges. "
            f"That took {boxes.examined:,} box(es).",
        ]

    def _examine(self, batch: list[_FloatBox]) -> Iterator[Settled | Split[_FloatBox] | Stop[None]]:
        boxes, known = map(np.array, zip(*batch, strict=True))
        found = self._bounds.survey(boxes[:, 0], boxes[:, 1], self._forms, known)
        self._first = self._first or found
        margins, slopes, gains = self._deciding(found)
        low, high = self._doubtful(self._condition, found, boxes[:, 0], boxes[:, 1])
        is_open, middle = (low <= high)[:, 0], low / 2 + high / 2
        corners = np.where(slopes > 0, low, high)
        self._descent.suspect(np.vstack([middle[is_open], corners[is_open]]))
        can_cut = (low < middle) & (middle < high)
        gains = gains * (high - low) / (boxes[:, 1] - boxes[:, 0])
        clipped = np.stack([low, high], axis=1)
        for index, axis in enumerate(np.where(can_cut, gains, -1).argmax(axis=1)):
            if not is_open[index]:
                yield Settled()
            elif not can_cut[index, axis] and (clipped[index] == boxes[index]).all():
                yield Stop()
            else:
                parts = [clipped[index].copy() for _ in range(1 + can_cut[index, axis])]
                if can_cut[index, axis]:
                    parts[0][0, axis] = parts[1][1, axis] = middle[index, axis]
                own = found.known[index].copy()
                yield Split([_FloatBox(part, own) for part in parts], float(margins[index]))

    def _doubtful(
        self, condition: Condition, found: Survey, low: np.ndarray, high: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """In each box, the corners of a box outside which the condition holds.

        An empty one has all its lower ends at infinity, and its upper ends at minus infinity.
        """
        if isinstance(condition, Sign):
            floors, slopes = (part[0, :, self._columns[condition.form]] for part in found[:2])
            reach = -floors[:, None] / abs(slopes) * (1 + 4 * ROUNDOFF) + UNDERFLOW
            start = np.fmax(low, np.nextafter(high - reach, -np.inf))
            end = np.fmin(high, np.nextafter(low + reach, np.inf))
            low, high = np.where(slopes < 0, start, low), np.where(slopes > 0, end, high)
            is_empty = floors > 0
        else:
            parts = (self._doubtful(part, found, low, high) for part in condition.parts)
            lows, highs = map(np.array, zip(*parts, strict=True))
            if condition.every:
                return lows.min(axis=0), highs.max(axis=0)
            low, high = lows.max(axis=0), highs.min(axis=0)
            is_empty = (low > high).any(axis=1)
        return np.where(is_empty[:, None], np.inf, low), np.where(is_empty[:, None], -np.inf, high)

    def _deciding(self, found: Survey) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For each box a lower bound on the margin, and the slopes and gains of its form."""
        margins = self._descent.margins(found.floors[0])
        chosen = 0, np.arange(len(margins)), (found.floors[0] == margins[:, None]).argmax(axis=1)
        return margins, found.slopes[chosen], found.gains[chosen]
