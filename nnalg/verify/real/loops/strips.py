"""A linear function and a radius that enclose an atom, on each of many intervals.

Establishes: in exact arithmetic, |atom - slopes . arguments - offset| <= radius wherever the
arguments are in their intervals, and the atom lies in [low, high]. Any slope would do, so floats
choose it, and the rest is bounded outward. An end that is not finite gives a radius that is not.
"""

from typing import NamedTuple

import numpy as np

from nnalg.scalars.functions.unary import UnaryFunction
from nnalg.verify.real.circuits.forms import Product, Relu, State
from nnalg.verify.real.linear.lines import ROUNDOFF, UNDERFLOW, lines_around, work_for_lines
from nnalg.verify.real.loops.schedule import AtomKind


class Strip(NamedTuple):
    #: One for each argument, along the first axis.
    slopes: np.ndarray
    offset: np.ndarray
    radius: np.ndarray
    low: np.ndarray
    high: np.ndarray


def strip_around(operation: AtomKind, low: np.ndarray, high: np.ndarray) -> Strip:
    """The ends are (arguments, atoms, boxes)."""
    if isinstance(operation, UnaryFunction):
        return _smooth(operation, low[0], high[0])
    return {State: _same, Relu: _relu, Product: _product}[operation](low, high)


def work_for_strip(operation: AtomKind) -> float:
    """For one argument on one box."""
    return work_for_lines(operation) if isinstance(operation, UnaryFunction) else 5e-8


def _same(low: np.ndarray, high: np.ndarray) -> Strip:
    nothing = np.zeros_like(low[0])
    return Strip(np.ones_like(low), nothing, nothing, low[0], high[0])


def _relu(low: np.ndarray, high: np.ndarray) -> Strip:
    """For a slope in [0, 1], relu(x) - slope x is convex and its least value is 0."""
    below, above = np.maximum(-low, 0), np.maximum(high, 0)
    slopes = above / np.maximum(above + below, UNDERFLOW)
    half = np.maximum(slopes * below, (1 - slopes) * above)[0] * (0.5 + 2 * ROUNDOFF) + UNDERFLOW
    return Strip(slopes, half, half, np.maximum(low[0], 0), above[0])


def _product(low: np.ndarray, high: np.ndarray) -> Strip:
    """x y = b x + a y - a b + (x - a)(y - b), at the middle (a, b)."""
    middle = low / 2 + high / 2
    offset, rest = -middle.prod(axis=0), np.maximum(high - middle, middle - low).prod(axis=0)
    corners = np.stack([x * y for x in (low[0], high[0]) for y in (low[1], high[1])])
    slack = 8 * ROUNDOFF * abs(corners).max(axis=0) + UNDERFLOW
    ends = corners.min(axis=0) - slack, corners.max(axis=0) + slack
    return Strip(middle[::-1], offset, rest + slack, *ends)


def _smooth(function: UnaryFunction, low: np.ndarray, high: np.ndarray) -> Strip:
    """Two lines leave any third by most at an end."""
    lines, ends = lines_around(function, low, high), np.stack([low, high])
    slope = lines.low_slope / 2 + lines.high_slope / 2
    below = lines.low_slope * ends + lines.low_offset
    above = lines.high_slope * ends + lines.high_offset
    least, most = (below - slope * ends).min(axis=0), (above - slope * ends).max(axis=0)
    size = (abs(lines.low_slope) + abs(lines.high_slope)) * abs(ends).max(axis=0)
    slack = 8 * ROUNDOFF * (size + abs(lines.low_offset) + abs(lines.high_offset)) + UNDERFLOW
    reached = below.min(axis=0) - slack, above.max(axis=0) + slack
    return Strip(slope[None], least / 2 + most / 2, most / 2 - least / 2 + slack, *reached)
