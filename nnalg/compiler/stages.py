"""The steps of a formula. Each knows its range, how it passes errors on, and how it is built."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence

import numpy as np
import sympy as sp

from nnalg.compiler.folding import Approximant, product
from nnalg.compiler.goal import Goal
from nnalg.compiler.partition import cusps
from nnalg.compiler.univariate import UnivariateSearch
from nnalg.compiler.wiring import ReluNode, Signal
from nnalg.scalars import exact
from nnalg.scalars.exact import nearest_float
from nnalg.scalars.floats import float_function
from nnalg.support.clock import Clock

StageRange = tuple[float, float]

_NEAR_AN_END = np.geomspace(1e-30, 1e-3, 109)
_PROBES = np.sort(np.concatenate([np.linspace(0, 1, 4097), _NEAR_AN_END, 1 - _NEAR_AN_END]))
# A difference over a step shorter than this, relative to where it is taken, is mostly rounding.
_SHORTEST_STEP = 2.0**-36


class Stage(ABC):
    #: Whether it is built with no error of its own.
    is_exact = True

    def __init__(self, expression: sp.Expr, arguments: Sequence[Stage], bounds: StageRange) -> None:
        self.expression, self.arguments = expression, list(arguments)
        self.low, self.high = bounds

    @property
    def magnitude(self) -> float:
        return max(-self.low, self.high)

    def slopes(self, errors: Sequence[float]) -> list[float]:
        """The factor by which each argument's error grows here, if it is as large as given."""
        return [1.0] * len(errors)

    @abstractmethod
    def build(
        self, signals: Sequence[Signal], tol: float, goal: Goal, clock: Clock
    ) -> Approximant | None:
        """The signal for these arguments, or None if tol is out of reach."""


class InputStage(Stage):
    def __init__(self, symbol: sp.Symbol, bounds: StageRange) -> None:
        super().__init__(symbol, [], bounds)
        self.signal = Signal(bounds=bounds)

    def build(self, signals: Sequence[Signal], tol: float, goal: Goal, clock: Clock) -> Approximant:
        return Approximant(self.signal, 0, 0)


class LinearStage(Stage):
    """A constant plus multiples of the arguments."""

    def __init__(
        self, expression: sp.Expr, terms: dict[Stage, sp.Expr], constant: sp.Expr = sp.S.Zero
    ) -> None:
        self.weights, self.constant = list(terms.values()), constant
        self._factors = [nearest_float(weight) for weight in self.weights]
        ends = [sorted((f * s.low, f * s.high)) for s, f in zip(terms, self._factors, strict=True)]
        low, high = (nearest_float(constant) + sum(end[side] for end in ends) for side in (0, 1))
        super().__init__(expression, list(terms), (low, high))

    def slopes(self, errors: Sequence[float]) -> list[float]:
        return [abs(factor) for factor in self._factors]

    def build(self, signals: Sequence[Signal], tol: float, goal: Goal, clock: Clock) -> Approximant:
        terms = zip(signals, map(exact.from_sympy, self.weights), strict=True)
        return Approximant(Signal(terms, exact.from_sympy(self.constant)), 0, 0)


class AbsStage(Stage):
    def __init__(self, expression: sp.Expr, argument: Stage) -> None:
        least = max(0.0, argument.low, -argument.high)
        super().__init__(expression, [argument], (least, argument.magnitude))

    def build(self, signals: Sequence[Signal], tol: float, goal: Goal, clock: Clock) -> Approximant:
        [value] = signals
        return Approximant(Signal([(ReluNode(value, 0), 2), (value, -1)]), 0, 0)


class ExtremumStage(Stage):
    """The larger of two arguments, or with sign -1 the smaller."""

    def __init__(self, expression: sp.Expr, first: Stage, second: Stage, sign: int) -> None:
        pick = max if sign == 1 else min
        bounds = pick(first.low, second.low), pick(first.high, second.high)
        super().__init__(expression, [first, second], bounds)
        self.sign = sign

    def slopes(self, errors: Sequence[float]) -> list[float]:
        """A proof may count an error twice: in the neuron, and in the value that passes it."""
        return [2.0, 2.0]

    def build(self, signals: Sequence[Signal], tol: float, goal: Goal, clock: Clock) -> Approximant:
        # The base crosses the layer, which a constant does for free.
        other, base = sorted(signals, key=lambda signal: signal.width == 0)
        lead = ReluNode(Signal([(other, self.sign), (base, -self.sign)]), 0)
        return Approximant(Signal([(base, 1), (lead, self.sign)]), 0, 0)


class ProductStage(Stage):
    is_exact = False

    def __init__(self, expression: sp.Expr, first: Stage, second: Stage) -> None:
        corners = [a * b for a in (first.low, first.high) for b in (second.low, second.high)]
        super().__init__(expression, [first, second], (min(corners), max(corners)))

    def slopes(self, errors: Sequence[float]) -> list[float]:
        first, second = self.arguments
        return [second.magnitude + errors[1], first.magnitude]

    def build(self, signals: Sequence[Signal], tol: float, goal: Goal, clock: Clock) -> Approximant:
        return product(signals[0], signals[1], tol, goal)


class UnivariateStage(Stage):
    """Any formula in one subexpression, its argument."""

    is_exact = False

    def __init__(self, expression: sp.Expr, variable: sp.Expr, argument: Stage) -> None:
        self.curve = float_function(expression, variable, clipped=True)
        values = self.curve(self._probe_points(argument))
        super().__init__(expression, [argument], (float(values.min()), float(values.max())))

    def _probe_points(self, argument: Stage) -> np.ndarray:
        ends = argument.low, argument.high
        return np.append(_spread_over(*ends), cusps(self.curve, *ends))

    def slopes(self, errors: Sequence[float]) -> list[float]:
        """Slopes of chords, not of tangents: those of a root are infinite."""
        [argument], [error] = self.arguments, errors
        if not error:
            return [0.0]
        points = self._probe_points(argument)
        steps = np.maximum(error, np.abs(points) * _SHORTEST_STEP)
        rises = [self.curve(points + side * steps) - self.curve(points) for side in (1, -1)]
        return [float(np.nan_to_num(np.abs(rises) / steps, nan=0.0).max())]

    def build(
        self, signals: Sequence[Signal], tol: float, goal: Goal, clock: Clock
    ) -> Approximant | None:
        [signal], [argument] = signals, self.arguments

        def held_in_range(points: np.ndarray) -> np.ndarray:
            return self.curve(np.clip(points, argument.low, argument.high))

        is_defined = np.isfinite(self.curve(_spread_over(signal.low, signal.high))).all()
        curve = self.curve if is_defined else held_in_range
        if signal.width == 0:
            return Approximant(Signal(constant=self.low), 0, 0)
        return UnivariateSearch(curve, signal, goal, clock).run(tol)


def _spread_over(low: float, high: float) -> np.ndarray:
    """Points that crowd at the ends and take in zero, where formulas tend to be steepest."""
    return np.append(low * (1 - _PROBES) + high * _PROBES, np.clip(0, low, high))
