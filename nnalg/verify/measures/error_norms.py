"""The L1 and L2 norms of an error on a box.

Establishes: lower <= the norm <= upper, from an enclosure of the integral of |error| or of its
square. The norm is also at most the largest error times that root of the box's volume.
"""

from contextlib import suppress

import sympy as sp
from flint import arb

from nnalg.scalars import exact
from nnalg.support.clock import OutOfTime
from nnalg.verify.measures.integral_bounds import IntegralBounds
from nnalg.verify.measures.measured_box import good_enough, volume_of
from nnalg.verify.real.error_bounds import ErrorBounds
from nnalg.verify.real.problem import Problem
from nnalg.verify.search.boxes import float_above, float_below

#: After this much work with bounds that are still this far apart, the largest error is bounded.
_WORK_BEFORE_SUP, _FAR_APART = 3.0, 4


class NormBounds:
    """It answers as `ErrorBounds` does. The bounds are valid whenever the work is stopped."""

    def __init__(
        self, problem: Problem, output: sp.Expr, target: sp.Expr, tol: float | None, power: int
    ) -> None:
        self._problem, self._error, self._tol, self._power = problem, output - target, tol, power
        self._largest = ErrorBounds(problem, output, target, None, persists=False)
        self._volume = volume_of(problem)
        self._integral: IntegralBounds | None = None

    @property
    def upper(self) -> float:
        return self._least_bound()[0]

    @property
    def method(self) -> str:
        return self._least_bound()[1]

    def witness(self) -> tuple[float, dict[sp.Symbol, sp.Expr]]:
        """The lower bound, and the point with the largest error seen."""
        return self._lower, self._largest.witness()[1]

    def find(self, samples_only: bool = False) -> None:
        self._largest.find(samples_only=True)
        if samples_only or not self.upper:
            return
        clock, has_sup = self._problem.clock, False
        integral = self._integral = IntegralBounds(self._problem, self._error, self._power)
        patience = min(_WORK_BEFORE_SUP, clock.timeout / 10, clock.work_left / 3)
        while integral.can_improve and not self._is_finished():
            clock.check(f"between {self._lower:.3g} and {self.upper:.3g}")
            if not has_sup and clock.work > patience and self.upper > _FAR_APART * self._lower:
                has_sup, self._problem.clock = True, clock.share(0.3)
                with suppress(OutOfTime):
                    self._largest.find()
                self._problem.clock = clock
            integral.step()

    @property
    def _lower(self) -> float:
        return float_below(self._root(arb(self._integral.low))) if self._integral else 0.0

    def _least_bound(self) -> tuple[float, str]:
        if not exact.sign(self._volume):
            return 0.0, "exact evaluation"
        by_sup = self._root(exact.to_ball(self._volume)) * self._largest.upper
        found = [(float_above(by_sup), self._largest.method)]
        if self._integral:
            found.append((float_above(self._root(arb(self._integral.high))), self._integral.method))
        return min(found)

    def _root(self, value: arb) -> arb:
        return value.sqrt() if self._power == 2 else value

    def _is_finished(self) -> bool:
        if self._tol is not None:
            return self.upper <= self._tol or self._lower > self._tol
        return self.upper <= self._lower * good_enough(self._problem.clock.work)
