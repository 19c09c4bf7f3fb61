"""Two lines, one below and one above a function, on each of many intervals.

Establishes: in exact arithmetic, the function lies between the lines on the whole interval. Any
slope would do, so floats choose it, and the offset is then bounded outward. ReLU is convex, so its
ends decide. A smooth function leaves its chord by at most |f''| width^2 / 8, with f'' in a ball.
"""

from typing import NamedTuple

import numpy as np
from flint import arb

from nnalg.scalars.functions.unary import UnaryFunction
from nnalg.support.threads import working_precision
from nnalg.verify.real.linear.tanh_table import sure_tanh
from nnalg.verify.search.boxes import float_above, float_below

ROUNDOFF = 2.0**-52
#: More than any sum of underflows can lose.
UNDERFLOW = 1e-290


class Lines(NamedTuple):
    """In exact arithmetic, the function is between the two on the whole interval."""

    low_slope: np.ndarray
    low_offset: np.ndarray
    high_slope: np.ndarray
    high_offset: np.ndarray

    def gap(self, x: np.ndarray) -> np.ndarray:
        return (self.high_slope - self.low_slope) * x + self.high_offset - self.low_offset

    def size(self, reach: np.ndarray) -> np.ndarray:
        """The most that the terms of either line add up to, for arguments of at most that size."""
        steepest = np.maximum(abs(self.low_slope), abs(self.high_slope))
        offset = np.maximum(abs(self.low_offset), abs(self.high_offset))
        return steepest * reach + offset + UNDERFLOW


def lines_around(function: UnaryFunction | None, low: np.ndarray, high: np.ndarray) -> Lines:
    """None stands for ReLU. Where there are no such lines, an offset is not finite."""
    if function is None:
        return _relu_lines(low, high)
    if function.name == "tanh":
        low_slope, mirrored_offset = _above_tanh(-high, -low)
        return Lines(low_slope, -mirrored_offset, *_above_tanh(low, high))
    each = np.vectorize(_parallel_lines, otypes=[float] * 3, excluded={0})
    slope, low_offset, high_offset = each(function, low, high)
    return Lines(slope, low_offset, slope, high_offset)


def work_for_lines(function: UnaryFunction) -> float:
    """For one interval."""
    return 1e-6 if function.name == "tanh" else 1.25e-4


def _relu_lines(low: np.ndarray, high: np.ndarray) -> Lines:
    is_on, bends = low >= 0, (low < 0) & (high > 0)
    high_slope = np.where(bends, high / (high - low), is_on)
    # Whatever the slope was rounded to, this offset puts the line above both ends.
    offset = np.maximum(-high_slope * low, high * (1 - high_slope)) * (1 + 4 * ROUNDOFF)
    # Below, both 0 and x are valid. The sloping one passes on errors, so it must fit much better.
    low_slope = (is_on | (high > -2 * low)).astype(low.dtype)
    return Lines(low_slope, np.zeros_like(low), high_slope, np.where(bends, offset + UNDERFLOW, 0))


def _above_tanh(low: np.ndarray, high: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The slope and offset of a line above tanh: parallel to its chord, or flat.

    Left of 0, tanh(x) - slope * x is convex, so it is largest at an end. Right of 0 it is below
    each of its tangents. Any slope and tangent are valid, so plain floats may choose them.
    """
    chord = (np.tanh(high) - np.tanh(low)) / (high - low)
    slope = np.where(high - low > 1e-7, chord, 1 - np.tanh(low) ** 2).clip(0, 1)
    start = np.minimum(np.maximum(low, 0), high)
    touch = np.clip(np.arctanh(np.sqrt(1 - slope)), start, high)
    at_low, at_touch, at_high = sure_tanh(np.stack([low, touch, high]))
    tilt = 1 - at_touch**2 - slope
    peak = at_touch - slope * touch + np.maximum(tilt * (start - touch), tilt * (high - touch))
    offset = np.maximum(at_low - slope * low, peak) + 64 * ROUNDOFF * (1 + abs(low) + abs(high))
    # On a wide interval the sloping line ends far above 1.
    is_close = slope * high + offset - at_high < (at_high - at_low) / 4
    return np.where(is_close, slope, 0), np.where(is_close, offset, at_high + 4 * ROUNDOFF)


def _parallel_lines(function: UnaryFunction, low: float, high: float) -> tuple[float, float, float]:
    """The slope of the chord, and the offsets of two lines with it around the function."""
    if not np.isfinite(high - low):
        return 0.0, -np.inf, np.inf
    with working_precision(80):
        ends = arb(low), arb(high)
        least, most = function.interval(*ends)
        flat = 0.0, float_below(least), float_above(most)
        series = function.series(ends[0].union(ends[1]), 3)
        if series is None or not high > low:
            return flat
        values = [function.ball(end) for end in ends]
        slope = float((values[1] - values[0]) / (ends[1] - ends[0]))
        gaps = (values[0] - ends[0] * slope).union(values[1] - ends[1] * slope)
        chord_error = -series[2] * (ends[1] - ends[0]) ** 2 / 4
        offsets = float_below(gaps + chord_error.min(0)), float_above(gaps + chord_error.max(0))
    return (slope, *offsets) if offsets[1] - offsets[0] < flat[2] - flat[1] else flat
