"""Cutting a range into as few cells as a polynomial of a given degree on each allows."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache

import numpy as np
from numpy.polynomial import chebyshev

from nnalg.support import limits
from nnalg.support.clock import spend

ScalarCurve = Callable[[np.ndarray], np.ndarray]

_PROBES = 4097
_WORK_FOR_A_SAMPLE = 5e-8
_TRIALS = 12
_BALANCING_ROUNDS = 6
_MOST_REFITS = 8
_MOST_CUSPS, _ZOOMS = 200, 14
# The peak of the error can lie between the samples of a cell.
_BETWEEN_SAMPLES = 1.004


@dataclass(frozen=True)
class PiecewisePolynomial:
    """A continuous piecewise polynomial."""

    knots: np.ndarray
    #: For each cell, the Chebyshev coefficients in a variable that runs from -1 to 1 across it.
    coefficients: np.ndarray
    error: float

    @property
    def count(self) -> int:
        return len(self.coefficients)

    @property
    def heights(self) -> np.ndarray:
        """The values at the knots."""
        first = chebyshev.chebval(-1.0, self.coefficients[0])
        return np.append(first, self.coefficients.sum(axis=1))

    def __call__(self, points: np.ndarray) -> np.ndarray:
        cell = np.clip(np.searchsorted(self.knots, points) - 1, 0, self.count - 1)
        across = 2 * (points - self.knots[cell]) / np.diff(self.knots)[cell] - 1
        return np.asarray(chebyshev.chebval(across, self.coefficients[cell].T, tensor=False))


def fit_cells(
    curve: ScalarCurve, low: float, high: float, degree: int, tol: float, most: int
) -> PiecewisePolynomial | None:
    """The fit to within tol, or None if it takes more than `most` cells."""
    fit = _CellFitter(curve, degree, tol)
    probes = np.union1d(np.linspace(low, high, _PROBES), cusps(curve, low, high))
    stops = [high]
    for _ in range(_MOST_REFITS):
        cells = fit.greedy(low, stops, most)
        if cells is None:
            return None
        if degree > 1 and len(stops) == 1:
            cells = fit.balanced(cells)
        misses = np.abs(cells(probes) - curve(probes))
        if misses.max() <= tol * 1.01:
            return replace(cells, error=max(cells.error, misses.max()))
        # A narrow feature slipped between the samples of a cell. A knot on it cannot miss it.
        peaks = (misses > tol) & (misses >= np.roll(misses, 1)) & (misses >= np.roll(misses, -1))
        stops = sorted({*stops, *probes[peaks].tolist()} - {low})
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
    def __init__(self, curve: ScalarCurve, degree: int, tol: float) -> None:
        self.curve, self.degree, self.tol = curve, degree, tol
        self.places, self.to_coefficients, self.to_samples = _interpolation(degree)
        # A chord errs to one side only, so lifting or lowering its ends halves the error.
        self.lifts = np.array([0.0, -tol, tol] if degree == 1 else [0.0]) / (
            _BETWEEN_SAMPLES + 1e-3
        )

    def sample(self, starts: np.ndarray, ends: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For each cell, the values at its nodes and the interpolant's errors at its samples."""
        spend(_WORK_FOR_A_SAMPLE * (len(starts) * len(self.places) + 2000))
        values = self.curve(np.outer(starts, 1 - self.places) + np.outer(ends, self.places))
        nodes, samples = values[:, : self.degree + 1], values[:, self.degree + 1 :]
        level = nodes[:, :1]
        return nodes, (nodes - level) @ self.to_samples - (samples - level)

    def greedy(self, low: float, stops: list[float], most: int) -> PiecewisePolynomial | None:
        knots, lifts, length = [low], [0.0], stops[0] - low
        if self.degree == 1:
            lifts = [max(self.lifts, key=lambda lift: self.reach(low, lift, stops[0], length))]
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
        shifts = lift * (1 - across) + np.outer(self.lifts, across)
        good, end_lift, bad = start, 0.0, np.inf
        lengths = guess * np.geomspace(0.75, 1.5, _TRIALS)
        while True:
            ends = np.minimum(start + lengths, stop)
            errors = self.sample(np.full(len(ends), start), ends)[1]
            worst = np.abs(errors[:, None] + shifts).max(axis=2)
            fits = worst.min(axis=1) * _BETWEEN_SAMPLES <= self.tol
            count = len(ends) if fits.all() else int(fits.argmin())
            if count:
                good, end_lift = ends[count - 1], self.lifts[worst[count - 1].argmin()]
            if count < len(ends):
                bad = ends[count]
            near, far = good - start, bad - start
            if good == stop or far <= 1.006 * near or bad <= np.nextafter(good, np.inf) + 1e-200:
                return good, end_lift
            span = (near or far / 4096, far if far < np.inf else near * 64)
            lengths = np.geomspace(*span, _TRIALS + 2)[1:-1]

    def cells(self, knots: np.ndarray, lifts: np.ndarray) -> tuple[PiecewisePolynomial, np.ndarray]:
        nodes, errors = self.sample(knots[:-1], knots[1:])
        shifts = np.outer(lifts[:-1], 1 - self.places) + np.outer(lifts[1:], self.places)
        nodes = nodes + shifts[:, : self.degree + 1]
        worst = np.abs(errors + shifts[:, self.degree + 1 :]).max(axis=1) * _BETWEEN_SAMPLES
        coefficients = (nodes - nodes[:, :1]) @ self.to_coefficients
        coefficients[:, 0] += nodes[:, 0]
        return PiecewisePolynomial(knots, coefficients, float(worst.max())), worst

    def balanced(self, cells: PiecewisePolynomial) -> PiecewisePolynomial:
        """As many cells, with the room that the last one had spread over all."""
        knots, lifts = cells.knots, np.zeros(cells.count + 1)
        for _ in range(_BALANCING_ROUNDS if cells.count > 1 else 0):
            moved, worst = self.cells(knots, lifts)
            cells = min(cells, moved, key=lambda option: option.error)
            load = np.cumsum(np.append(0, (worst / self.tol + 1e-30) ** (1 / (self.degree + 1))))
            inner = np.interp(np.linspace(0, load[-1], len(knots))[1:-1], load, knots)
            knots = np.concatenate([knots[:1], inner, knots[-1:]])
            if not (np.diff(knots) > 0).all():
                break
        return cells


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
