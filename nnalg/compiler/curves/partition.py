"""Cutting a range into as few cells as a polynomial of a given degree on each allows."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.polynomial import chebyshev

from nnalg.scalars.exact import Exact
from nnalg.support import limits
from nnalg.support.clock import spend

ScalarCurve = Callable[[np.ndarray], np.ndarray]

_PROBES = 4097
_WORK_FOR_A_SAMPLE = 5e-8
_TRIALS = 12
_BALANCING_ROUNDS = 6
_MOST_REFITS = 8
_MOST_WASTE = 2
_MOST_CUSPS, _ZOOMS = 200, 14
# The peak of the error can lie between the samples of a cell.
_BETWEEN_SAMPLES = 1.004
# Beside a zero, rounding swamps a relative error. So no weight counts as less of a cell's largest.
_LEAST_WEIGHT = 0.02


class Weighting(NamedTuple):
    """How many times the tolerance a fit may err at each point."""

    weight: ScalarCurve
    #: The points where the curve and the weight are both zero, as floats and exactly.
    zeros: Mapping[float, Exact]


@dataclass(frozen=True)
class PiecewisePolynomial:
    """A continuous piecewise polynomial."""

    knots: np.ndarray
    #: For each cell, the Chebyshev coefficients in a variable that runs from -1 to 1 across it.
    coefficients: np.ndarray
    #: The largest, after any weighting.
    error: float
    #: With a weighting, the cell that may err least.
    strictest: int | None = None
    #: The exact places of the knots at which it must be exactly zero.
    zeros: Mapping[float, Exact] = field(default_factory=dict)
    #: The cells come in runs of this many that are equally long.
    run: int = 1

    @property
    def count(self) -> int:
        return len(self.coefficients)

    @property
    def heights(self) -> np.ndarray:
        """The values at the knots."""
        first = chebyshev.chebval(-1.0, self.coefficients[0])
        heights = np.append(first, self.coefficients.sum(axis=1))
        return np.where(np.isin(self.knots, list(self.zeros)), 0.0, heights)

    def __call__(self, points: np.ndarray) -> np.ndarray:
        cell = np.clip(np.searchsorted(self.knots, points) - 1, 0, self.count - 1)
        across = 2 * (points - self.knots[cell]) / np.diff(self.knots)[cell] - 1
        return np.asarray(chebyshev.chebval(across, self.coefficients[cell].T, tensor=False))


def fit_cells(
    curve: ScalarCurve,
    low: float,
    high: float,
    degree: int,
    tol: float,
    most: int,
    weighting: Weighting | None = None,
) -> PiecewisePolynomial | None:
    """The fit to within tol, or None if it takes more than `most` cells."""
    weight, zeros = weighting or (None, {})
    fit = _CellFitter(curve, degree, tol, weight)
    probes = np.union1d(np.linspace(low, high, _PROBES), cusps(curve, low, high))
    for zero in zeros:
        probes = probes[np.abs(probes - zero) > (high - low) / _PROBES**2]
    stops = sorted({*zeros, high} - {low})
    for _ in range(_MOST_REFITS):
        cells = fit.greedy(low, stops, most)
        if cells is None:
            return None
        if degree > 1 and len(stops) == 1:
            cells = min(cells, fit.balanced(cells.knots), key=lambda option: option.error)
        misses = np.abs(cells(probes) - curve(probes)) / (weight(probes) if weight else 1)
        if misses.max() <= tol * 1.01:
            strictest = weight and min(int(weight(cells.knots).argmin()), cells.count - 1)
            error = max(cells.error, misses.max())
            return replace(cells, error=error, strictest=strictest, zeros=zeros)
        # A narrow feature slipped between the samples of a cell. A knot on it cannot miss it.
        peaks = (misses > tol) & (misses >= np.roll(misses, 1)) & (misses >= np.roll(misses, -1))
        stops = sorted({*stops, *probes[peaks].tolist()} - {low})
    return None


def fit_runs(
    curve: ScalarCurve,
    cells: PiecewisePolynomial,
    runs: int,
    tol: float,
    weighting: Weighting | None = None,
) -> PiecewisePolynomial | None:
    """A fit like this one, whose cells come in that many runs. None if it takes far more cells."""
    weight = weighting and weighting.weight
    fit = _CellFitter(curve, cells.coefficients.shape[1] - 1, tol, weight)
    ends = np.interp(np.linspace(0, cells.count, runs + 1), np.arange(cells.count + 1), cells.knots)
    run = math.ceil(cells.count / runs)
    while run * runs <= _MOST_WASTE * cells.count:
        found = fit.balanced(ends, run)
        if found.error <= tol:
            probes = np.union1d(np.linspace(ends[0], ends[-1], _PROBES), cells.knots)
            misses = np.abs(found(probes) - curve(probes)) / (weight(probes) if weight else 1)
            return found if misses.max() <= found.error * 1.01 else None
        ends = found.knots[::run]
        run = max(run + 1, int(run * (found.error / tol) ** (1 / (fit.degree + 1))))
    return None


@np.errstate(all="ignore")
def cusps(curve: ScalarCurve, low: float, high: float) -> np.ndarray:
    """Where the curve bends far more than nearby. Samples alone would miss the tip of a cusp."""
    points = np.linspace(low, high, _PROBES)
    bends = np.nan_to_num(np.abs(np.diff(values := curve(points), n=2)))
    padded = np.pad(bends, 4, mode="edge")
    is_peak = (bends >= padded[3:-5]) & (bends > padded[5:-3])
    is_sharp = bends > 4 * np.maximum(padded[:-8], padded[8:]) + 2.0**-44 * np.abs(values).max()
    tips = points[1:-1][is_peak & is_sharp][:_MOST_CUSPS]
    step, offsets = points[1] - points[0], np.arange(-16, 17)
    for _ in range(_ZOOMS if tips.size else 0):
        step /= 8
        around = np.clip(tips[:, None] + step * offsets, low, high)
        sharpest = np.nan_to_num(np.abs(np.diff(curve(around), n=2))).argmax(axis=1)
        tips = around[np.arange(len(tips)), sharpest + 1]
    return tips


class _CellFitter:
    def __init__(
        self, curve: ScalarCurve, degree: int, tol: float, weight: ScalarCurve | None
    ) -> None:
        self.curve, self.degree, self.tol, self.weight = curve, degree, tol, weight
        self.places, self.to_coefficients, self.to_samples = _interpolation(degree)
        # A chord errs to one side only, so lifting or lowering its ends halves the error.
        self.lifts = np.array([0.0, -tol, tol] if degree == 1 else [0.0]) / (
            _BETWEEN_SAMPLES + 1e-3
        )

    def sample(self, starts: np.ndarray, ends: np.ndarray) -> tuple[np.ndarray, ...]:
        """For each cell: the values at its nodes, and errors and weights at its samples."""
        spend(_WORK_FOR_A_SAMPLE * (len(starts) * len(self.places) + 2000))
        points = np.outer(starts, 1 - self.places) + np.outer(ends, self.places)
        values = self.curve(points)
        nodes, samples = values[:, : self.degree + 1], values[:, self.degree + 1 :]
        level = nodes[:, :1]
        weights = self.weight(points[:, self.degree + 1 :]) if self.weight else np.ones_like(level)
        return nodes, (nodes - level) @ self.to_samples - (samples - level), weights

    def greedy(self, low: float, stops: list[float], most: int) -> PiecewisePolynomial | None:
        knots, lifts, length = [low], [0.0], stops[0] - low
        if self.degree == 1:
            options = self.lifts * (self.weight(np.array([low])) if self.weight else 1)
            lifts = [max(options, key=lambda lift: self.reach(low, lift, stops[0], length)[0])]
        for stop in stops:
            while knots[-1] < stop:
                end, lift = self.reach(knots[-1], lifts[-1], stop, length)
                if len(knots) > most or end - knots[-1] <= limits.SHORTEST_CELL * (stops[-1] - low):
                    return None
                length = end - knots[-1]
                knots.append(end)
                lifts.append(lift)
        return self.cells(np.array(knots), np.array(lifts))[0]

    def reach(self, start: float, lift: float, stop: float, guess: float) -> tuple[float, float]:
        """How far a cell can run from `start`, and the lift of its end."""
        across = self.places[self.degree + 1 :]
        good, end_lift, bad = start, 0.0, np.inf
        lengths = guess * np.geomspace(0.75, 1.5, _TRIALS)
        while True:
            ends = np.minimum(start + lengths, stop)
            _, errors, weights = self.sample(np.full(len(ends), start), ends)
            lifts = weights[:, -1:] * self.lifts
            shifts = lift * (1 - across) + lifts[..., None] * across
            worst = _weighted(errors[:, None] + shifts, weights[:, None])
            fits = worst.min(axis=1) * _BETWEEN_SAMPLES <= self.tol
            count = len(ends) if fits.all() else int(fits.argmin())
            if count:
                good, end_lift = ends[count - 1], lifts[count - 1, worst[count - 1].argmin()]
            if count < len(ends):
                bad = ends[count]
            near, far = good - start, bad - start
            if good == stop or far <= 1.006 * near or bad <= np.nextafter(good, np.inf) + 1e-200:
                return good, end_lift
            span = (near or far / 4096, far if far < np.inf else near * 64)
            lengths = np.geomspace(*span, _TRIALS + 2)[1:-1]

    def cells(self, knots: np.ndarray, lifts: np.ndarray) -> tuple[PiecewisePolynomial, np.ndarray]:
        nodes, errors, weights = self.sample(knots[:-1], knots[1:])
        shifts = np.outer(lifts[:-1], 1 - self.places) + np.outer(lifts[1:], self.places)
        nodes = nodes + shifts[:, : self.degree + 1]
        worst = _weighted(errors + shifts[:, self.degree + 1 :], weights) * _BETWEEN_SAMPLES
        coefficients = (nodes - nodes[:, :1]) @ self.to_coefficients
        coefficients[:, 0] += nodes[:, 0]
        return PiecewisePolynomial(knots, coefficients, float(worst.max())), worst

    def balanced(self, ends: np.ndarray, run: int = 1) -> PiecewisePolynomial:
        """Runs of equal cells between these ends, which move until all runs err alike."""
        options, numbers = [], np.arange(len(ends))
        for _ in range(_BALANCING_ROUNDS if len(ends) > 2 else 1):
            knots = np.interp(np.arange(numbers[-1] * run + 1) / run, numbers, ends)
            cells, worst = self.cells(knots, np.zeros(len(knots)))
            options.append(replace(cells, run=run))
            shares = worst.reshape(-1, run).max(axis=1) / self.tol + 1e-30
            load = np.cumsum(np.append(0, shares ** (1 / (self.degree + 1))))
            inner = np.interp(np.linspace(0, load[-1], len(ends))[1:-1], load, ends)
            ends = np.concatenate([ends[:1], inner, ends[-1:]])
            if not (np.diff(ends) > run * np.spacing(np.abs(ends[1:])) * (run > 1)).all():
                break
        return min(options, key=lambda option: option.error)


def _weighted(errors: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The largest error of each cell."""
    floor = _LEAST_WEIGHT * weights.max(axis=-1, keepdims=True)
    is_at_a_zero = weights.min(axis=-1, keepdims=True) <= floor * 1e-6
    worst: np.ndarray = (np.abs(errors) / np.maximum(weights, floor * is_at_a_zero)).max(axis=-1)
    return worst


@cache
def _interpolation(degree: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Nodes and then samples in [0, 1], and the maps from node values to coefficients and samples.

    The nodes are the zeros of a Chebyshev polynomial, stretched to take in both ends: of all fits
    that join up, that one is nearly the best.
    """
    nodes = chebyshev.chebpts1(degree + 1)
    nodes /= nodes[-1]
    samples = chebyshev.chebpts2(20 * degree + 21)
    to_coefficients = np.linalg.inv(chebyshev.chebvander(nodes, degree)).T
    places = (np.concatenate([nodes, samples]) + 1) / 2
    return places, to_coefficients, to_coefficients @ chebyshev.chebvander(samples, degree).T
