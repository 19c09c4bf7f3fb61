"""Linear bounds for networks with no structure, on many boxes at once.

Each atom lies between two lines in its argument. Substituting these lines back, level by level,
bounds a form by a linear function of the inputs.

The arithmetic is in floats. Every number that is rounded while c * atom is substituted is at most
|c| times the atom's size: its steeper slope times the sum of its argument's absolute terms, plus
its larger offset. So moving both lines outward by a share of that size pays for all rounding, in
whatever order the sums are taken.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from nnalg.support.clock import Clock
from nnalg.verify.real.bounder import Estimate
from nnalg.verify.real.circuits.forms import Form, Input
from nnalg.verify.real.linear.lines import ROUNDOFF, UNDERFLOW, Lines, lines_around, work_for_lines
from nnalg.verify.real.linear.matrices import AtomLevels, Rows
from nnalg.verify.search.boxes import Box, float_above, float_below, halves

#: Floats that the open boxes may keep from their parents.
KEPT_FLOATS = 2**24
_FLOATS_AT_ONCE = 2**15
#: A gap at an early level also widens the later ones, so those count for less.
_DISCOUNT = 0.8
_SIDES = np.array([1.0, -1.0])[:, None]


class Survey(NamedTuple):
    """What the bounds say on each box. Side 0 is a form, and side 1 its negative."""

    #: Rigorous lower bounds: (sides, boxes, forms).
    floors: np.ndarray
    #: The slopes of the linear functions that gave them: (sides, boxes, forms, inputs).
    slopes: np.ndarray
    #: How much cutting each input should gain, in the same shape.
    gains: np.ndarray
    #: Lower bounds on the arguments of all atoms: (boxes, sides, atoms). They hold on any part.
    known: np.ndarray


class LinearBounds:
    method = "linear bounds"

    def __init__(self, inputs: Sequence[Input], forms: Sequence[Form], clock: Clock) -> None:
        self._clock = clock
        self.levels = levels = AtomLevels(inputs, forms, clock)
        self.atoms = sum(levels.widths[1:])
        self._absolute = [rows.absolute() for rows in levels.arguments]
        self._rounding = 4 * (sum(levels.widths) + 16) * ROUNDOFF
        self._from_parent: dict[Box, np.ndarray] = {}
        #: The work on one box for the lines of smooth atoms, in about milliseconds.
        self._smooth_work = sum(
            1000 * len(columns) * work_for_lines(function)
            for functions in levels.functions
            for function, columns in functions.items()
            if function is not None
        )
        products = levels.weights * (self.atoms + len(forms))
        floats = sum(levels.widths) * (len(forms) + len(inputs))
        most = min(100 / (products / 4e6 + self._smooth_work + 0.1), 2e6 / floats)
        self.batch = int(np.clip(most, 1, 128))
        self.work = 0.0

    def estimate(self, boxes: Sequence[Box], forms: Sequence[Form]) -> list[Estimate]:
        low, high = np.stack(list(map(float_ends, boxes)), axis=1)
        known = np.array([self._from_parent.pop(box, self.nothing_known()) for box in boxes])
        found = self.survey(low, high, forms, known)
        self._charge(len(boxes) * (len(boxes[0]) + 2) / 25)
        axes = found.gains.sum(axis=(0, 2)).argmax(axis=1).tolist()
        if len(self._from_parent) * (self.atoms + 50 * len(boxes[0])) > KEPT_FLOATS:
            self._from_parent.clear()
        for box, axis, own in zip(boxes, axes, found.known, strict=True):
            self._from_parent |= dict.fromkeys(halves(box, axis), own.copy())
        lows, highs = found.floors[0].tolist(), (-found.floors[1]).tolist()
        return [
            Estimate(dict(zip(forms, zip(*ends, strict=True), strict=True)), axis)
            for *ends, axis in zip(lows, highs, axes, strict=True)
        ]

    def nothing_known(self) -> np.ndarray:
        return np.full((2, self.atoms), -np.inf)

    @np.errstate(all="ignore")
    def survey(
        self, low: np.ndarray, high: np.ndarray, forms: Sequence[Form], known: np.ndarray
    ) -> Survey:
        """The ends are (boxes, inputs). `known` is from a survey of boxes that contain these."""
        known, widths = known.copy(), (high - low)[:, None]
        self._charge(len(self.levels.widths) / 5 + len(low) * self._smooth_work)
        sizes = [np.maximum(abs(low), abs(high)) + UNDERFLOW]
        flat = np.zeros_like(low)
        lines = [self._widened(Lines(flat, low, flat, high), sizes[0])]
        # A weight that underflows is off by a tiny amount, times whatever it multiplies.
        lost = UNDERFLOW * (1 + sizes[0].sum(axis=1, keepdims=True))
        blame: dict[int, np.ndarray] = {}
        by_level = np.split(known, np.cumsum(self.levels.widths[1:-1], dtype=int), axis=2)
        for level in range(1, len(self.levels.widths)):
            terms = self._absolute[level].at(sizes) + UNDERFLOW
            slack, ends = self._rounding * terms + lost, by_level[level - 1]
            own, slopes = self._relaxed(level, ends, lines, slack)
            sizes.append(own.size(terms))
            lost = lost + UNDERFLOW * (sizes[-1] + terms).sum(axis=1, keepdims=True)
            lines.append(self._widened(own, sizes[-1]))
            # The gap between the lines is shared among the inputs that move the argument.
            self._charge(slopes.size / 4e4)
            moves = slopes * widths
            shares = moves / (moves.sum(axis=2, keepdims=True) + UNDERFLOW)
            nearest_zero = np.clip(0, ends[:, 0], -ends[:, 1])
            blame[level] = shares * own.gap(nearest_zero)[..., None] * _DISCOUNT**level
        rows, shape = self.levels.rows(tuple(forms)), (2, len(low), len(forms), -1)
        boxes, columns = np.indices(shape[1:3]).reshape(2, -1)
        slack = self._rounding * rows.absolute().at(sizes) + lost
        floors, weights = self._substituted(rows, boxes, columns, lines, slack)
        slopes = weights.pop(0).reshape(shape)
        gains = abs(slopes) * widths / 100
        for level, own_weights in weights.items():
            gains += abs(own_weights).reshape(shape) @ blame[level]
        most = gains.max(axis=3, keepdims=True)
        gains = np.where((most > 0) & (most < np.inf), gains, widths)
        return Survey(floors.reshape(shape[:3]), slopes, gains, known)

    def _relaxed(
        self, level: int, known: np.ndarray, lines: list[Lines], slack: np.ndarray
    ) -> tuple[Lines, np.ndarray]:
        """The level's lines, and how steep its arguments are. It tightens `known` in place."""
        functions, rows = self.levels.functions[level], self.levels.arguments[level]
        is_open = np.ones(slack.shape, bool)
        relus = functions.get(None, [])
        is_open[:, relus] = (known[:, :, relus] < 0).all(axis=1)
        boxes, columns = np.nonzero(is_open)
        slopes = np.zeros((*slack.shape, self.levels.widths[0]))
        count = max(_FLOATS_AT_ONCE // max(self.levels.widths[:level]), 128)
        for start in range(0, len(boxes), count):
            some = boxes[start : start + count], columns[start : start + count]
            floors, weights = self._substituted(rows, *some, lines, slack)
            known[some[0], :, some[1]] = np.maximum(known[some[0], :, some[1]], floors.T)
            slopes[some] = abs(weights[0]).sum(axis=0)
        found = np.empty((4, *slack.shape))
        for function, own in functions.items():
            found[:, :, own] = lines_around(function, known[:, 0, own], -known[:, 1, own])
        return Lines(*found), slopes

    def _charge(self, milliseconds: float) -> None:
        self.work += milliseconds
        self._clock.spend(milliseconds / 1000)

    def _widened(self, lines: Lines, sizes: np.ndarray) -> Lines:
        slack = self._rounding * sizes
        return lines._replace(
            low_offset=lines.low_offset - slack, high_offset=lines.high_offset + slack
        )

    def _substituted(
        self,
        rows: Rows,
        boxes: np.ndarray,
        columns: np.ndarray,
        lines: list[Lines],
        slack: np.ndarray,
    ) -> tuple[np.ndarray, dict[int, np.ndarray]]:
        """Lower bounds on both sides of each row on its box, and the weights met at each level."""
        weights = {level: _SIDES[:, None] * block[columns] for level, block in rows.blocks.items()}
        weights.setdefault(0, np.zeros((2, len(boxes), self.levels.widths[0])))
        total = _SIDES * rows.constants[columns] - slack[boxes, columns]
        for level in range(len(lines) - 1, -1, -1):
            if level not in weights:
                continue
            own, below = lines[level], self.levels.arguments[level]
            rising = np.maximum(weights[level], 0)
            falling = weights[level] - rising
            total += np.einsum("sra,ra->sr", rising, own.low_offset[boxes])
            total += np.einsum("sra,ra->sr", falling, own.high_offset[boxes])
            if level:
                rising *= own.low_slope[boxes]
                falling *= own.high_slope[boxes]
                rising += falling
                total += rising @ below.constants
            for lower, block in below.blocks.items():
                step = rising @ block
                weights[lower] = weights[lower] + step if lower in weights else step
                self._charge(step.size * (len(block) + 100) / 1e7)
        return np.where(np.isfinite(total), total, -np.inf), weights


def float_ends(box: Box) -> np.ndarray:
    """The lower and upper corner of the least box of floats around a box."""
    return np.array([(float_below(low), float_above(high)) for low, high in box]).T
