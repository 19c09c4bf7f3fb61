"""Linear bounds for networks with no structure, on many boxes at once.

Each atom lies between two lines in its argument. Substituting these lines back, level by level,
bounds a form by a linear function of the inputs. The arithmetic is in floats, and each step adds a
rigorous bound on its own rounding.
"""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
from flint import arb, ctx

from nnalg.core import limits
from nnalg.core.clock import Clock
from nnalg.core.errors import Undecided
from nnalg.verify.boxes import Box, Estimate, float_above, float_below
from nnalg.verify.forms import Atom, Form, Input, Product, Relu, Smooth, atoms_under
from nnalg.verify.functions import SQUARE, Function

_ROUNDOFF, _UNDERFLOW = 2.0**-52, 1e-290
_MOST_LEVELS = 80
_MOST_WEIGHTS = 40_000_000


class _Rows(NamedTuple):
    """Forms in floats: a matrix for each level that they use, and their constants."""

    blocks: dict[int, np.ndarray]
    constants: np.ndarray


class _Lines(NamedTuple):
    """For each box and atom of a level: lines below and above it, and bounds on sizes."""

    low_slope: np.ndarray
    low_offset: np.ndarray
    high_slope: np.ndarray
    high_offset: np.ndarray
    #: Bounds the atom, and the sum of the sizes of all terms in each line.
    size: np.ndarray


class LinearBounds:
    method = "linear bounds"

    def __init__(
        self, inputs: Sequence[Input], box: Box, forms: Sequence[Form], clock: Clock
    ) -> None:
        self._clock = clock
        self._widths = np.array([float_above(high - low) or 1 for low, high in box])
        self._places: dict[Atom, list[tuple[int, int, float]]] = {
            atom: [(0, index, 1.0)] for index, atom in enumerate(inputs)
        }
        self._sizes = [len(inputs)]
        self._functions: list[list[Function | None]] = [[]]
        arguments: list[list[Form]] = [[]]
        for atom in atoms_under(forms):
            if atom not in self._places:
                self._place(atom, arguments)
        self._rows_for = cache(self._rows)
        self._levels = [self._rows(tuple(level)) for level in arguments]
        weights = sum(block.size for rows in self._levels for block in rows.blocks.values())
        smooth = sum(function is not None for level in self._functions for function in level)
        self._cost = weights * len(arguments) / 60_000 + smooth / 8 + len(inputs) / 40 + 0.2
        self.batch = int(np.clip(min(100 / self._cost, 4e6 / max(self._sizes) ** 2), 1, 48))
        self._rounding = 4 * (sum(self._sizes) + 16) * _ROUNDOFF
        self.work = 0.0

    def _place(self, atom: Atom, arguments: list[list[Form]]) -> None:
        unary: list[tuple[Form, Function | None, float]]
        if isinstance(atom, Relu):
            unary = [(atom.arguments[0] - atom.knot, None, 1.0)]
        elif isinstance(atom, Smooth):
            unary = [(atom.arguments[0], atom.function, 1.0)]
        elif isinstance(atom, Product):
            first, second = atom.arguments
            unary = [(first + second, SQUARE, 0.25), (first - second, SQUARE, -0.25)]
        else:
            raise Undecided("linear bounds take only neurons, products and smooth functions")
        level = 1 + max(self._places[a][0][0] for form in atom.arguments for a in form.terms)
        if level > _MOST_LEVELS:
            raise Undecided(f"linear bounds take at most {_MOST_LEVELS} layers")
        if level == len(arguments):
            arguments.append([])
            self._functions.append([])
            self._sizes.append(0)
        self._places[atom] = []
        for form, function, weight in unary:
            self._places[atom].append((level, self._sizes[level], weight))
            self._sizes[level] += 1
            arguments[level].append(form)
            self._functions[level].append(function)

    def _rows(self, forms: tuple[Form, ...]) -> _Rows:
        blocks: dict[int, np.ndarray] = {}
        for row, form in enumerate(forms):
            self._clock.check()
            for atom, weight in zip(form.terms, form.floats[1], strict=True):
                if not 1e-150 < abs(weight) < 1e150:
                    raise Undecided("a weight is too large or too small for linear bounds")
                for level, column, share in self._places[atom]:
                    if level not in blocks:
                        limits.require(len(forms) * self._sizes[level], _MOST_WEIGHTS, "weights")
                        blocks[level] = np.zeros((len(forms), self._sizes[level]))
                    blocks[level][row, column] = weight * share
        return _Rows(blocks, np.array([form.floats[0] for form in forms]))

    def estimate(self, boxes: Sequence[Box], forms: Sequence[Form]) -> list[Estimate]:
        self.work += self._cost * len(boxes)
        low = np.array([[float_below(side[0]) for side in box] for box in boxes])
        high = np.array([[float_above(side[1]) for side in box] for box in boxes])
        size = np.maximum(np.abs(low), np.abs(high))
        lines = [_Lines(low, low, high, high, size)]
        with np.errstate(all="ignore"):
            for rows, functions in zip(self._levels[1:], self._functions[1:], strict=True):
                self._clock.check()
                ends = self._bounds(rows, lines)
                lines.append(_lines(*ends, functions, _term_sizes(rows, lines)))
            lows, highs = self._bounds(self._rows_for(tuple(forms)), lines)
            axes = self._axes(self._rows_for(tuple(forms)), lines, high - low)
        return [
            Estimate(dict(zip(forms, zip(*ends, strict=True), strict=True)), axis)
            for *ends, axis in zip(lows.tolist(), highs.tolist(), axes.tolist(), strict=True)
        ]

    def _bounds(self, rows: _Rows, lines: list[_Lines]) -> tuple[np.ndarray, np.ndarray]:
        """Lower bounds on the rows and on their negatives, substituted back to the inputs."""
        count, boxes = len(rows.constants), len(lines[0].size)
        pending = {
            level: np.broadcast_to(np.vstack([block, -block]), (boxes, 2 * count, block.shape[1]))
            for level, block in rows.blocks.items()
        }
        total = np.tile(np.concatenate([rows.constants, -rows.constants]), (boxes, 1))
        # `handled` sums the size of all that is added or multiplied; rounding is a share of it.
        handled = np.tile(_term_sizes(rows, lines), 2)
        for level in range(max(pending, default=-1), -1, -1):
            if level not in pending:
                continue
            weights, own = pending.pop(level), lines[level]
            rising = np.maximum(weights, 0)
            falling = weights - rising
            ups = rising @ np.stack([own.low_offset, own.size], axis=-1)
            downs = falling @ np.stack([own.high_offset, -own.size], axis=-1)
            total += ups[..., 0] + downs[..., 0]
            handled += ups[..., 1] + downs[..., 1]
            if level:
                rising *= own.low_slope[:, None]
                falling *= own.high_slope[:, None]
                rising += falling
                flat = rising.reshape(-1, rising.shape[-1])
                total += rising @ self._levels[level].constants
                for below, block in self._levels[level].blocks.items():
                    step = (flat @ block).reshape(boxes, 2 * count, -1)
                    pending[below] = pending[below] + step if below in pending else step
        underflow = _UNDERFLOW * (1 + sum(own.size.sum(axis=1) for own in lines))[:, None]
        total -= self._rounding * handled + underflow
        total = np.where(np.isfinite(total), total, -np.inf)
        return total[:, :count], -total[:, count:]

    def _axes(self, rows: _Rows, lines: list[_Lines], widths: np.ndarray) -> np.ndarray:
        """Cut where the input moves the neurons whose lines lose the most."""
        boxes = len(widths)
        influence = {k: np.tile(np.abs(b).sum(axis=0), (boxes, 1)) for k, b in rows.blocks.items()}
        for level in range(len(lines) - 1, 0, -1):
            if level in influence:
                own = lines[level]
                passed = influence[level] * np.maximum(
                    np.abs(own.high_slope), np.abs(own.low_slope)
                )
                for below, block in self._levels[level].blocks.items():
                    influence[below] = influence.get(below, 0) + passed @ np.abs(block)
        scores = np.nan_to_num(influence.get(0, widths) * widths, nan=0, posinf=0)
        shares = widths / self._widths
        axes: np.ndarray = (
            scores / (scores.max(axis=1, keepdims=True) + _UNDERFLOW) + shares / 1e3
        ).argmax(axis=1)
        return axes


def _term_sizes(rows: _Rows, lines: list[_Lines]) -> np.ndarray:
    sizes = np.tile(np.abs(rows.constants), (len(lines[0].size), 1))
    for level, block in rows.blocks.items():
        sizes += lines[level].size @ np.abs(block).T
    return sizes


def _lines(
    low: np.ndarray, high: np.ndarray, functions: list[Function | None], terms: np.ndarray
) -> _Lines:
    unstable = (low < 0) & (high > 0)
    is_on = (low >= 0) & (high > 0)
    high_slope = np.where(unstable, high / (high - low), is_on)
    # Whatever the slope was rounded to, this offset puts the line above both ends.
    high_offset = np.maximum(-high_slope * low, high * (1 - high_slope)) * (1 + 4 * _ROUNDOFF)
    high_offset = np.where(unstable, high_offset + _UNDERFLOW, 0)
    low_slope = np.where(unstable, high > -low, is_on).astype(float)
    low_offset = np.zeros_like(low)
    for column, function in enumerate(functions):
        if function is None:
            continue
        for box in range(len(low)):
            slope, *offsets = _smooth_lines(function, low[box, column], high[box, column])
            low_slope[box, column] = high_slope[box, column] = slope
            low_offset[box, column], high_offset[box, column] = offsets
    steepest = np.maximum(np.abs(low_slope), np.abs(high_slope))
    size = steepest * terms + np.maximum(np.abs(low_offset), np.abs(high_offset))
    return _Lines(low_slope, low_offset, high_slope, high_offset, size)


def _smooth_lines(function: Function, low: float, high: float) -> tuple[float, float, float]:
    """The slope of the chord, and the offsets of two parallel lines around the function."""
    if not np.isfinite(high - low):
        return 0.0, -np.inf, np.inf
    with ctx.workprec(80):
        ends = arb(low), arb(high)
        least, most = function.interval(*ends)
        flat = 0.0, float_below(least), float_above(most)
        series = function.series(ends[0].union(ends[1]), 3)
        if series is None or not high > low:
            return flat
        values = [function.ball(end) for end in ends]
        slope = float((values[1] - values[0]) / (ends[1] - ends[0]))
        gaps = (values[0] - ends[0] * slope).union(values[1] - ends[1] * slope)
        bow = -series[2] * (ends[1] - ends[0]) ** 2 / 4
        offsets = float_below(gaps + bow.min(0)), float_above(gaps + bow.max(0))
    return (slope, *offsets) if offsets[1] - offsets[0] < flat[2] - flat[1] else flat
