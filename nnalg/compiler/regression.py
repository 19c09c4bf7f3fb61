"""Networks of one or two hidden layers that are fitted to samples, for loose tolerances.

A network grows by the random neuron that best explains its misses. Levenberg-Marquardt steps then
lower the sum of a power of the misses, and a rising power leads from least squares to the least
largest miss. All random numbers are seeded.
"""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import sympy as sp

from nnalg.compiler.goal import Band
from nnalg.compiler.signals.scheduling import Schedule
from nnalg.compiler.signals.wiring import ReluNode, Signal
from nnalg.scalars.exact import nearest_float
from nnalg.scalars.ranges import Range
from nnalg.support.clock import Clock
from nnalg.verify.real.restating.restatements import in_floats

#: Each is a matrix whose last column holds the biases.
Layers = list[np.ndarray]

_POINTS_FOR_AN_INPUT, _TEST_POINTS, _ADDED_POINTS = 250, 20_000, 60
_CANDIDATES = 96
_GROWING_STEPS, _POLISHING_STEPS, _POWERS = 10, 10, (4, 8, 16, 32, 32)
# Polishing gains at most about this factor on a least-squares fit.
_POLISH_GAIN = 3
_FAIR_TRIAL, _FEWEST_FOR_TWO_LAYERS = 8, 6


class Regression(NamedTuple):
    layers: Layers
    #: The largest miss seen, as a share of the band's radius.
    error: float

    @property
    def neurons(self) -> int:
        return sum(len(layer) for layer in self.layers[:-1])


class Regressor:
    """It works on inputs in [-1, 1], and on outputs that are scaled to a spread near 1."""

    def __init__(
        self, targets: Sequence[sp.Expr], ranges: Sequence[Range], band: Band, clock: Clock
    ) -> None:
        self._clock, self._random = clock, np.random.default_rng(0)
        self._ends = np.array([list(map(nearest_float, ends)) for _, *ends in ranges]).T
        # Misses are largest on faces, edges and corners, which clipping crowds.
        self._points = self._random.uniform(-1.2, 1.2, (_TEST_POINTS, len(ranges))).clip(-1, 1)
        places = (self._ends[0] * (1 - self._points) + self._ends[1] * (1 + self._points)).T / 2
        symbols = [symbol for symbol, _, _ in ranges]
        values = np.array([in_floats(target, *symbols)(*places) for target in targets], float).T
        with np.errstate(all="ignore"):
            self._level, self._spread = values.mean(axis=0), np.ptp(values, axis=0)
            self._spread[self._spread == 0] = band.tol or 1
            self._values = (band.middle(values) - self._level) / self._spread
            self._weights = self._spread / band.radius(values)
        #: How many radii the largest spread is. It is not finite if samples are of no use.
        self.difficulty = float(np.nan_to_num(self._weights.max(), nan=np.inf, posinf=np.inf))
        self._usual = np.arange(_POINTS_FOR_AN_INPUT * min(len(ranges) + 1, 8))

    def smallest(self, most: int, enough: float) -> Regression | None:
        """One with few neurons, and an error of at most `enough`."""
        shallow, found = [], None
        for fit in self._fits(most, enough):
            shallow.append(fit)
            if fit.error <= enough:
                found, most = fit, fit.neurons - 1
                break
            # Even the best case, an error that falls with the square of the size, would not do.
            if fit.neurons >= _FAIR_TRIAL and fit.error > _POLISH_GAIN * (most / fit.neurons) ** 2:
                return None
        if most >= _FEWEST_FOR_TWO_LAYERS:
            deep = self._fits(most, enough, shallow[most // 2])
            return next((fit for fit in deep if fit.error <= enough), found)
        return found

    def best(self, most: int) -> Regression:
        """The one with the least error found."""
        fits = list(self._fits(most, 0))
        for first in (most // 2, most * 2 // 3) if most >= _FEWEST_FOR_TWO_LAYERS else ():
            fits += self._fits(most, 0, fits[first - 1])
        return min(fits, key=lambda fit: fit.error)

    def _fits(
        self, most: int, enough: float, start: Regression | None = None
    ) -> Iterator[Regression]:
        """Larger and larger ones. Those that may reach `enough`, and the last, are polished.

        With `start`, its neurons are a first layer, and a second one grows.
        """
        below = [] if start is None else start.layers[:-1]
        width = len(below[0]) if below else self._points.shape[1]
        layers = [*below, np.zeros((0, width + 1)), np.zeros((self._values.shape[1], 1))]
        for count in range(width + 1 if below else 1, most + 1):
            layers = self._grown(layers)
            if count <= 16 or count % 4 == 0 or count == most:
                layers = self._descended(layers, self._usual, 2, _GROWING_STEPS)
            fit = self._measured(layers)
            yield self._polished(fit) if fit.error < _POLISH_GAIN * enough or count == most else fit

    def schedule(self, fit: Regression, offset: float = 0) -> Schedule:
        inputs = [Signal(bounds=ends) for ends in zip(*self._ends.tolist(), strict=True)]
        values: list[Signal | ReluNode] = [
            Signal([(x, 2 / x.width)], -(x.low + x.high) / x.width) if x.width else Signal()
            for x in inputs
        ]
        last = fit.layers[-1] * self._spread[:, None]
        last[:, -1] += self._level + offset
        for layer, seen in zip(
            [*fit.layers[:-1], last], _forward(fit.layers, self._points)[1], strict=True
        ):
            signals = [
                Signal(zip(values, row[:-1], strict=True), row[-1], (own.min(), own.max()))
                for row, own in zip(layer.tolist(), seen.T, strict=True)
            ]
            values = [ReluNode(signal, 0) if signal.high > 0 else Signal() for signal in signals]
        return Schedule(inputs, signals)

    def _misses(self, layers: Layers, rows: np.ndarray | slice) -> np.ndarray:
        outputs = _forward(layers, self._points[rows])[1][-1]
        self._clock.spend(3e-5 + 4e-9 * len(outputs) * sum(layer.size for layer in layers) / 3)
        misses: np.ndarray = (outputs - self._values[rows]) * self._weights[rows]
        return misses

    def _measured(self, layers: Layers) -> Regression:
        return Regression(layers, float(np.abs(self._misses(layers, slice(None))).max()))

    def _grown(self, layers: Layers) -> Layers:
        """With one more neuron in the last hidden layer, and the best weights for the outputs."""
        rows, random = self._usual, self._random
        *_, taken, features = _forward(layers, self._points[rows])[0]
        directions = random.normal(size=(_CANDIDATES, taken.shape[1]))
        directions *= random.uniform(size=directions.shape) < random.uniform(
            0.4, 1.5, (_CANDIDATES, 1)
        )
        sums = taken @ directions.T
        shares = random.uniform(-0.1, 0.9, _CANDIDATES)
        directions[:, -1] -= sums.min(axis=0) + shares * np.ptp(sums, axis=0)
        directions /= np.ptp(sums, axis=0)[:, None] / 2 + 1e-6
        new = np.maximum(taken @ directions.T, 0)
        weights = self._weights[rows]
        scale = np.sqrt((weights**2).mean(axis=1, keepdims=True) / (weights**2).mean())
        unexplained = new * scale - features * scale @ _solved(features * scale, new * scale)
        gains = ((unexplained.T @ self._misses(layers, rows)) ** 2).sum(axis=1)
        best = (gains / ((unexplained**2).sum(axis=0) + 1e-9)).argmax()
        features = np.insert(features, -1, new[:, best], axis=1)
        columns = zip(self._values[rows].T, weights.T / weights.max(), strict=True)
        last = np.array([_solved(features * own[:, None], values * own) for values, own in columns])
        return [*layers[:-2], np.vstack([layers[-2], directions[best]]), last]

    def _polished(self, fit: Regression) -> Regression:
        layers, rows = fit.layers, self._usual
        for power in _POWERS:
            worst = np.argsort(
                -np.abs(self._misses(layers, slice(None))).max(axis=1), kind="stable"
            )
            rows = np.union1d(rows, worst[: 5 * _ADDED_POINTS : 5])
            layers = self._descended(layers, rows, power, _POLISHING_STEPS)
            fit = min(fit, self._measured(layers), key=lambda option: option.error)
        return fit

    @np.errstate(over="ignore", under="ignore")
    def _descended(self, layers: Layers, rows: np.ndarray, power: int, steps: int) -> Layers:
        damping, misses = 1e-3, self._misses(layers, rows).ravel()
        for _ in range(steps):
            unit = np.abs(misses).max() + 1e-30
            emphasis = np.abs(misses / unit) ** (power / 2 - 1)
            counted = emphasis > 1e-3
            factors = (self._weights[rows].ravel() / unit * emphasis)[counted, None]
            slopes = _jacobian(layers, self._points[rows])[counted] * factors
            self._clock.spend(2e-4 + slopes.size * (6e-9 + 3e-11 * slopes.shape[1]))
            curvature, gradient = slopes.T @ slopes, slopes.T @ (misses / unit * emphasis)[counted]
            ridge = np.eye(len(gradient)) * (np.trace(curvature) / len(gradient) + 1e-30)
            for _ in range(8):
                moved = _moved(
                    layers, np.linalg.solve(curvature + damping * ridge, gradient) / (1 - power)
                )
                after = self._misses(moved, rows).ravel()
                if (np.abs(after / unit) ** power).sum() < (np.abs(misses / unit) ** power).sum():
                    layers, misses, damping = moved, after, max(damping / 5, 1e-9)
                    break
                damping *= 5
            else:
                break
        return layers


def _solved(matrix: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Least squares, with a ridge that keeps weights small where columns nearly repeat."""
    square = matrix.T @ matrix
    ridge = np.eye(len(square)) * (1e-9 * np.trace(square) + 1e-30)
    return np.linalg.solve(square + ridge, matrix.T @ values)


def _forward(layers: Layers, points: np.ndarray) -> tuple[Layers, Layers]:
    """For each layer, what it takes in, with a column of ones, and its sums."""
    taken, sums = [], []
    for layer in layers:
        taken.append(np.column_stack([points, np.ones(len(points))]))
        sums.append(taken[-1] @ layer.T)
        points = np.maximum(sums[-1], 0)
    return taken, sums


def _jacobian(layers: Layers, points: np.ndarray) -> np.ndarray:
    """A row for each point and output, and a column for each weight."""
    taken, sums = _forward(layers, points)
    outputs, blocks = len(layers[-1]), []
    slopes = np.broadcast_to(np.eye(outputs), (len(points), outputs, outputs))
    for index in reversed(range(len(layers))):
        block = slopes[..., None] * taken[index][:, None, None]
        blocks.append(block.reshape(len(points) * outputs, -1))
        if index:
            slopes = slopes @ layers[index][:, :-1] * (sums[index - 1] > 0)[:, None]
    return np.hstack(blocks[::-1])


def _moved(layers: Layers, step: np.ndarray) -> Layers:
    spans = pairwise(np.cumsum([0, *(layer.size for layer in layers)]))
    return [own + step[a:b].reshape(own.shape) for own, (a, b) in zip(layers, spans, strict=True)]
