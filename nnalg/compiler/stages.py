"""The steps of a formula. Each knows its range, how it passes errors on, and how it is built."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence

import numpy as np
import sympy as sp

from nnalg.compiler.curves.breaks import bridged, find_jumps, find_zeros, simplest_near
from nnalg.compiler.curves.partition import ScalarCurve, Weighting, cusps
from nnalg.compiler.curves.univariate import UnivariateSearch
from nnalg.compiler.goal import Band, Goal, OutOfReach
from nnalg.compiler.signals.folding import Approximant, norm, product
from nnalg.compiler.signals.wiring import ReluNode, Signal
from nnalg.scalars import exact
from nnalg.scalars.exact import Exact, nearest_float
from nnalg.support.clock import Clock
from nnalg.support.errors import brief
from nnalg.verify.real.restating.restatements import in_floats

StageRange = tuple[float, float]

_NEAR_AN_END = np.geomspace(1e-30, 1e-3, 109)
_PROBES = np.sort(np.concatenate([np.linspace(0, 1, 4097), _NEAR_AN_END, 1 - _NEAR_AN_END]))
# A difference over a step shorter than this, relative to where it is taken, is mostly rounding.
_SHORTEST_STEP = 2.0**-36
# A jump of the whole tolerance is still bridged, though a build gets a little less than that.
_LARGEST_JUMP = 1.1
ADD_A_TOL = "a tol beside rtol"


class Stage(ABC):
    #: Whether it is built with no error of its own.
    is_exact = True
    #: No signal for it goes below this, however much it errs.
    floor = -math.inf
    #: The most that an error of 1 can stand for.
    error_unit = 1.0

    def __init__(self, expression: sp.Expr, arguments: Sequence[Stage], bounds: StageRange) -> None:
        self.expression, self.arguments = expression, list(arguments)
        self.low, self.high = bounds
        self.is_all_exact: bool = self.is_exact and all(s.is_all_exact for s in arguments)

    @property
    def magnitude(self) -> float:
        return max(-self.low, self.high)

    @property
    def size_in_error_units(self) -> float:
        return self.magnitude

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


class NormStage(Stage):
    """The root of the sum of the squares of two arguments."""

    is_exact = False
    floor = 0.0

    def __init__(self, first: Stage, second: Stage) -> None:
        expression = sp.sqrt(first.expression**2 + second.expression**2)
        longest = math.hypot(first.magnitude, second.magnitude)
        super().__init__(expression, [first, second], (0.0, longest))

    def build(self, signals: Sequence[Signal], tol: float, goal: Goal, clock: Clock) -> Approximant:
        sizes = []
        for stage, signal in zip(self.arguments, signals, strict=True):
            sides = [ReluNode(signal, 0, faces_left) for faces_left in (False, True)]
            used = [(side, 1) for side in sides if side.high > stage.magnitude * 2.0**-40]
            size = Signal(used, bounds=(0, max(signal.high, -signal.low)))
            sizes.append(signal if isinstance(stage, NormStage) else size)
        return norm(sizes[0], sizes[1], tol)


class UnivariateStage(Stage):
    """Any formula in one subexpression. Its argument is that, or what `inner` maps to it."""

    is_exact = False

    def __init__(
        self,
        expression: sp.Expr,
        variable: sp.Expr,
        argument: Stage,
        inner: ScalarCurve | None = None,
    ) -> None:
        ends, outer = (argument.low, argument.high), in_floats(expression, variable)
        self.variable, self.curve = variable, (lambda u: outer(inner(u))) if inner else outer
        self.points = np.append(_spread_over(*ends), cusps(self.curve, *ends))
        values = self.curve(self.points)
        self._jumps = [] if inner else find_jumps(expression, variable, self.points)
        self.curve = bridged(self.curve, self._jumps, *ends)
        super().__init__(expression, [argument], (float(values.min()), float(values.max())))

    def weight(self, points: np.ndarray) -> np.ndarray:
        """What an error of 1 stands for at each point."""
        return np.ones(np.shape(points))

    @np.errstate(all="ignore")
    def slopes(self, errors: Sequence[float]) -> list[float]:
        """Slopes of chords, not of tangents: those of a root are infinite."""
        [error], points = errors, self.points
        if not error:
            return [0.0]
        steps = np.maximum(error, np.abs(points) * _SHORTEST_STEP)
        ends = self.arguments[0].low, self.arguments[0].high
        # A large error may reach a pole beyond the range. The budget then shrinks it.
        rises = [
            self.curve(np.clip(points + s * steps, *ends)) - self.curve(points) for s in (1, -1)
        ]
        slopes = np.abs(rises) / np.minimum(steps, ends[1] - ends[0]) / self.weight(points)
        return [float(np.nan_to_num(slopes, nan=0.0).max())]

    def build(
        self, signals: Sequence[Signal], tol: float, goal: Goal, clock: Clock
    ) -> Approximant | None:
        [signal], [argument] = signals, self.arguments

        def held_in_range(points: np.ndarray) -> np.ndarray:
            return self.curve(np.clip(points, argument.low, argument.high))

        if signal.width == 0:
            return Approximant(Signal(constant=float(self.curve(self.points)[0])), 0, 0)
        is_defined = np.isfinite(self.curve(_spread_over(signal.low, signal.high))).all()
        curve = self.curve if is_defined else held_in_range
        at_jumps = self._error_at_jumps(tol)
        unit, weighting = self._weighting()
        found = UnivariateSearch(curve, signal, goal, clock, weighting).run((tol - at_jumps) * unit)
        return found and found._replace(error=found.error / unit + at_jumps)

    def _weighting(self) -> tuple[float, Weighting | None]:
        """The least weight, and the weights as multiples of it."""
        return 1.0, None

    def _error_at_jumps(self, tol: float) -> float:
        largest = 0.0
        for place, _, size in self._jumps:
            weight = float(self.weight(np.array([place]))[0])
            if size > _LARGEST_JUMP * tol * weight:
                point = simplest_near(place, self.arguments[0].magnitude)
                reason = f"jumps by {size:.3g} at {brief(self.variable)} = {float(point):.9g}"
                advice = "a range on one side of the jump, or a ramp such as Min(1, Max(0, 100*x))"
                raise OutOfReach(
                    self.expression, f"{reason}, and a network is continuous", 2, advice
                )
            largest = max(largest, size / weight / 2)
        return largest


class RelativeStage(UnivariateStage):
    """An output that follows the middle of a band. Its errors are shares of the band's radius."""

    def follow(self, band: Band) -> None:
        formula, [argument] = self.curve, self.arguments
        self._formula, self._band = formula, band
        self.curve = lambda points: band.middle(formula(points))
        zeros = find_zeros(formula, self.points)
        self.points = np.append(self.points, list(map(float, zeros)))
        self.error_unit = band.radius(self.magnitude)
        self.zeros: dict[float, Exact] = {}
        for zero in zeros if not band.tol else ():
            self._require_simple(zero)
            ends = (
                e for e in (argument.low, argument.high) if math.isclose(e, zero, rel_tol=1e-14)
            )
            self.zeros[next(ends, float(zero))] = exact.from_sympy(zero)

    @property
    def size_in_error_units(self) -> float:
        return self.magnitude / self.error_unit

    def weight(self, points: np.ndarray) -> np.ndarray:
        weights = self._band.radius(self._formula(points))
        return np.where(np.isin(points, list(self.zeros)), 0, weights)

    def _weighting(self) -> tuple[float, Weighting]:
        least = self.error_unit if self.zeros else float(self.weight(self.points).min())
        return least, Weighting(lambda points: self.weight(points) / least, self.zeros)

    def _require_simple(self, zero: sp.Rational) -> None:
        """Only a line can follow the formula into a zero, and its knot must be exactly there."""
        [argument], place = self.arguments, float(zero)
        step = (argument.high - argument.low) / 1e6 * (1 if place < argument.high else -1)
        near, far = self._formula(place + step * np.array([1, 2]))
        is_simple = isinstance(argument, InputStage) and abs(far - 2 * near) < abs(near) / 20
        if not (is_simple and self.expression.xreplace({self.variable: zero}) == 0):
            reason = (
                f"is 0 at {brief(self.variable)} = {place:.9g}, where rtol alone allows no error"
            )
            raise OutOfReach(self.expression, reason, 2, ADD_A_TOL)


def _spread_over(low: float, high: float) -> np.ndarray:
    """Points that crowd at the ends and take in zero, where formulas tend to be steepest."""
    return np.append(low * (1 - _PROBES) + high * _PROBES, np.clip(0, low, high))
