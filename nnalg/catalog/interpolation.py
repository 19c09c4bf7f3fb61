"""The maximum convolution through samples, and the smallest Lipschitz constant that fits them."""

import math
from collections.abc import Iterator
from decimal import ROUND_CEILING, Context
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import sympy as sp
from flint import fmpq

from nnalg.algebra.layers.activations import RELU
from nnalg.algebra.layers.affine import Affine
from nnalg.algebra.leaf import Leaf
from nnalg.algebra.network import Network
from nnalg.catalog.maxima import MC
from nnalg.scalars import exact
from nnalg.scalars.ranges import Range
from nnalg.support import limits
from nnalg.support.clock import Clock
from nnalg.support.errors import NnalgError

_DIGITS = 12
_PAIRS_AT_ONCE = 2**18


class Samples(NamedTuple):
    """Distinct points in increasing order, with their values, as object arrays of fmpq."""

    points: np.ndarray
    values: np.ndarray
    #: The row of the table that each came from, for messages.
    lines: list[int]

    def ranges(self) -> list[Range]:
        """The smallest box that holds the points."""
        return [
            (sp.Symbol(f"x{axis}"), exact.to_sympy(column.min()), exact.to_sympy(column.max()))
            for axis, column in enumerate(self.points.T)
        ]

    def slope(self, first: int, second: int) -> fmpq:
        distance = abs(self.points[first] - self.points[second]).sum()
        return abs(self.values[first] - self.values[second]) / distance


def interpolant(samples: Samples, lipschitz: sp.Expr | None = None) -> MC:
    """The MC through the samples, by default with the smallest L that fits, rounded up."""
    if lipschitz is not None and not (lipschitz.is_Rational and lipschitz >= 0):
        raise NnalgError(f"The Lipschitz constant must be a decimal from 0 up, not {lipschitz}.")
    given = exact.ZERO if lipschitz is None else exact.from_sympy(lipschitz)
    pair = _steepest(samples, given)
    if pair is not None:
        smallest = _rounded_up(samples.slope(*pair))
        if lipschitz is not None:
            first, second = sorted(samples.lines[index] for index in pair)
            raise NnalgError(
                f"With L = {float(lipschitz):.{_DIGITS}g} the network would miss samples: rows "
                f"{first} and {second} need {exact.to_float(smallest):.{_DIGITS}g}. "
                "Give at least that, or leave L out."
            )
        given = smallest
    return MC(Affine.from_arrays(samples.points, samples.values), None, given)


def _rounded_up(slope: fmpq) -> fmpq:
    decimal = Context(_DIGITS, ROUND_CEILING).divide(int(slope.numerator), int(slope.denominator))
    return fmpq(*decimal.as_integer_ratio())


def _steepest(samples: Samples, floor: fmpq) -> tuple[int, int] | None:
    """A pair whose slope, rounded up, is the largest; None if no slope is above `floor`."""
    count, inputs = samples.points.shape
    if inputs == 1:
        slopes = abs(np.diff(samples.values)) / np.diff(samples.points[:, 0])
        first = int(slopes.argmax()) if count > 1 else 0
        return (first, first + 1) if count > 1 and slopes[first] > floor else None
    advice = "Use fewer samples, or build MC(points, values, L) with an L that you know."
    limits.require(
        inputs * math.comb(count, 2), limits.SAMPLE_COMPARISONS, "comparisons of samples", advice
    )
    search, steepest = _PairSearch(samples), None
    with Clock(task="Finding the Lipschitz constant") as clock:
        for rows in search.blocks():
            clock.check(f"sample {rows.start:,} of {count:,}")
            while pair := search.steeper_than(floor, rows):
                steepest, floor = pair, _rounded_up(samples.slope(*pair))
    return steepest


class _PairSearch:
    """Floats clear the pairs that are safely below a slope, and integers decide the others."""

    def __init__(self, samples: Samples) -> None:
        self._points, self._point_unit = _as_integers(samples.points)
        self._values, self._value_unit = _as_integers(samples.values)
        self._width = int(self._points.max()) + 1
        self._height = int(self._values.max()) + 1
        self._x = (self._points / self._width).astype(float)
        self._y = (self._values / self._height).astype(float)
        # Entries lie in [0, 1], so this is more than any distance or rise can be off by.
        self._rounding = (self._x.shape[1] + 4) ** 2 * np.finfo(float).eps

    def blocks(self) -> Iterator[slice]:
        size = max(1, _PAIRS_AT_ONCE // len(self._y))
        return (slice(start, start + size) for start in range(0, len(self._y), size))

    def steeper_than(self, slope: fmpq, rows: slice) -> tuple[int, int] | None:
        """One of these samples and a later one that are exactly steeper, if there are any."""
        from scipy.spatial.distance import cdist

        ratio = slope * self._value_unit / self._point_unit
        scaled = min(exact.to_float(ratio * self._width / self._height), 1e300)
        distances = cdist(self._x[rows], self._x[rows.start :], "cityblock")
        rises = np.abs(self._y[rows, None] - self._y[rows.start :])
        undecided = rises >= scaled * (distances - self._rounding) - self._rounding
        first, second = np.nonzero(undecided)
        if self._height == 1 or not (later := first < second).any():
            return None
        first, second = first[later], second[later]
        estimates = rises[first, second] / (distances[first, second] + self._rounding)
        first, second = first + rows.start, second + rows.start
        for chosen in (estimates.argmax(keepdims=True), slice(None)):
            steep = np.flatnonzero(self._exceed(ratio, first[chosen], second[chosen]))
            if len(steep):
                best = steep[estimates[chosen][steep].argmax()]
                return int(first[chosen][best]), int(second[chosen][best])
        return None

    def _exceed(self, ratio: fmpq, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        up, across = int(ratio.numerator), int(ratio.denominator)
        largest = max((up + 1) * self._width * self._x.shape[1], across * self._height)
        points, values = self._points, self._values
        if largest < 2**63 and len(first) > len(values):  # Samples of a plane tie in most pairs.
            points, values = points.astype(np.int64), values.astype(np.int64)
        distances = sum(np.abs(column[first] - column[second]) for column in points.T)
        exceeds: np.ndarray = across * np.abs(values[first] - values[second]) > up * distances
        return exceeds


def _as_integers(numbers: np.ndarray) -> tuple[np.ndarray, int]:
    """Python integers from 0 up in each column, and how many of them make one unit."""
    unit = math.lcm(*{int(number.denominator) for number in numbers.flat})
    return np.frompyfunc(int, 1, 1)((numbers - numbers.min(axis=0)) * fmpq(unit)), unit


def one_layer_form(samples: Samples, lipschitz: sp.Expr) -> Network:
    """Exactly the function of `interpolant`, for one input, in at most 2n neurons.

    It has a peak at each sample and a valley between neighbours, and slope L or -L elsewhere.
    """
    slope = exact.from_sympy(lipschitz)
    xs, ys = samples.points[:, 0].tolist(), samples.values.tolist()
    slope_changes: dict[fmpq, fmpq] = {xs[0]: -slope}
    for (left, start), (right, end) in pairwise(zip(xs, ys, strict=True)) if slope else ():
        valley = (left + right + (start - end) / slope) / 2
        for place, change in ((valley, 2 * slope), (right, -2 * slope)):
            slope_changes[place] = slope_changes.get(place, exact.ZERO) + change
    kinks = [
        (place, change) for place, change in slope_changes.items() if change or place == xs[-1]
    ]
    # The changes alternate in sign, and a program adds every 4th or 8th term in one register.
    # Swapping neighbours by the Thue-Morse sequence keeps those sums small too.
    for index in range(len(kinks) // 2):
        if index.bit_count() % 2:
            kinks[2 * index : 2 * index + 2] = kinks[2 * index + 1], kinks[2 * index]
    signs = [{0: exact.ONE}] * len(kinks) + [{0: -exact.ONE}]
    hidden = Affine.from_rows(signs, [*(-place for place, _ in kinks), xs[0]], 1)
    changes = dict(enumerate([*(change for _, change in kinks), -slope]))
    return Leaf([hidden, Affine.from_rows([changes], [ys[0]], len(signs))])


def one_layer_peaks(leaf: Leaf) -> np.ndarray | None:
    """If the leaf is a `one_layer_form`, its samples: the peaks and both ends, in one row."""
    if (
        leaf.input_dim != 1
        or leaf.output_dim != 1
        or tuple(leaf.between) != (RELU,)
        or leaf.is_complex
    ):
        return None
    (signs, bias), last = leaf.maps[0].floats, leaf.maps[1]
    places = -bias[:-1]
    if len(places) < 2 or signs.tolist() != [1] * len(places) + [-1] or bias[-1] != places.min():
        return None
    is_sample = (last.dense()[0, :-1] < 0) | (places == bias[-1]) | (places == places.max())
    peaks: np.ndarray = places[None, is_sample]
    return peaks
