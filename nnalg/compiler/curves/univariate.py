"""The smallest network found for a function of one value."""

import math
from operator import itemgetter
from typing import NamedTuple

import numpy as np
import sympy as sp

from nnalg.compiler.curves.partition import (
    PiecewisePolynomial,
    ScalarCurve,
    Weighting,
    fit_cells,
    fit_runs,
)
from nnalg.compiler.curves.splines import (
    SignalTerms,
    as_a_square,
    broken_line,
    cubic_spline,
    gated_spline,
    quadratic_spline,
)
from nnalg.compiler.curves.symmetry import Symmetry, find_symmetry
from nnalg.compiler.goal import WIDEST_BANK, Goal
from nnalg.compiler.signals.folding import Approximant, short_above
from nnalg.compiler.signals.scheduling import Schedule
from nnalg.compiler.signals.wiring import ReluNode, Signal
from nnalg.support import limits
from nnalg.support.clock import Clock

#: The most cells of a piecewise polynomial of degree 2 or more.
MOST_CELLS = 500
# The proof must visit each cell of each run.
_MOST_CELLS_IN_STAGES = 80
_GATED_DEGREES = (4, 6, 8, 12, 16)
# The part of the tolerance that may go to a symmetry's defect.
_ASYMMETRY = 1 / 16
# Rounding is only looked at for a tolerance of fewer units in the last place of the values.
_DELICATE_ULPS, _FEWEST_ULPS = 4.5e7, 300
# Below this size, a fold can cost more than it saves.
_SMALL = 100
# Nothing beats a broken line with so few cells, and at such a tolerance anything looks symmetric.
_FEW_CELLS = 3


class _Nesting(NamedTuple):
    """In runs, n cells take about `beside + 2 sqrt(per_run * n)` neurons."""

    degree: int
    #: The part of the tolerance that goes to the cells.
    share: float
    per_run: int
    beside: int
    #: It is only tried against a rival with this many neurons.
    fewest: int


_CUBIC, _QUADRATIC = _Nesting(3, 0.8, 4, 36, 64), _Nesting(2, 0.85, 3, 12, 32)


class UnivariateSearch:
    """Tries constructions for `curve(argument)` on the argument's range, and keeps the best."""

    def __init__(
        self,
        curve: ScalarCurve,
        argument: Signal,
        goal: Goal,
        clock: Clock,
        weighting: Weighting | None = None,
        copies: int = 1,
    ) -> None:
        """Weights are at least 1, but beside zeros. Folds have laid `copies` ranges onto this."""
        self._weighting, self._copies = weighting, copies
        self.curve, self.argument, self.goal, self.clock = curve, argument, goal, clock
        size = np.abs(curve(np.linspace(argument.low, argument.high, 257))).max()
        self._ulp = float(np.finfo(goal.dtype).eps) * size
        self._best: Approximant | None = None
        self._rank: tuple[float, ...] = (math.inf,) * 3
        #: Of the candidates that round too much, the one that rounds least.
        self._fallback: tuple[float, Approximant | None] = (math.inf, None)

    def run(self, tol: float, may_be_odd: bool = True) -> Approximant | None:
        if self._copies > limits.STAGE_CELLS:
            return None
        low, high = self.argument.low, self.argument.high
        # A square errs as much at a zero as anywhere.
        has_zeros = bool(self._weighting and self._weighting.zeros)
        most = int(min(WIDEST_BANK, self.goal.most_neurons)) if has_zeros else _FEW_CELLS
        if cells := fit_cells(self.curve, low, high, 1, tol, most, self._weighting):
            return broken_line(self.argument, cells)
        if has_zeros:
            return None
        for odd in (False, True) if may_be_odd else (False,):
            if symmetry := find_symmetry(self.curve, low, high, tol * _ASYMMETRY, odd):
                folded = self._fold(symmetry, tol, may_be_odd)
                if folded is None:
                    return None
                self._offer(folded, tol)
                break
        if self._best is None or self.goal.minimize == "depth" or self._rank[1] < _SMALL:
            self._splines(tol)
        return self._best or self._fallback[1]

    def _offer(self, candidate: Approximant, tol: float, most_params: float = math.inf) -> None:
        schedule = Schedule([self.argument], [candidate.signal])
        rank = self.goal.rank(schedule.size)
        is_too_large = rank[1] > self.goal.most_neurons or rank[2] > most_params
        if rank >= self._rank or is_too_large:
            return
        # A broken line rounds least where a weighting allows least.
        if tol < _DELICATE_ULPS * self._ulp and not (self._weighting and schedule.size.depth == 2):
            ends = map(sp.Rational, (self.argument.low, self.argument.high))
            allowed, ranges = tol * self.goal.rounding_ratio, [(sp.Symbol("u"), *ends)]
            rounding = self.goal.rounding(schedule.network(), ranges, allowed, self.clock)
            if rounding > allowed:
                self._fallback = min((rounding, candidate), self._fallback, key=itemgetter(0))
                return
        self._best, self._rank = candidate, rank

    def _fit(self, degree: int, tol: float) -> PiecewisePolynomial | None:
        """Cells, unless there are so many that they cannot beat the best candidate."""
        self.clock.check()
        neurons_each, least_depth = {1: (1, 2), 2: (1, 3)}.get(degree, (2, 5))
        most: float = min(
            WIDEST_BANK if degree == 1 else MOST_CELLS, self.goal.most_neurons / neurons_each
        )
        most = min(most, limits.STAGE_CELLS / self._copies / (1 if degree <= 2 else degree))
        if self.goal.minimize != "depth":
            cost_each = neurons_each * (3 if self.goal.minimize == "params" else 1)
            most = min(most, self._rank[0] / cost_each)
        elif self._rank[0] < least_depth:
            return None
        ends = self.argument.low, self.argument.high
        return fit_cells(self.curve, *ends, degree, tol, int(most), self._weighting)

    def _splines(self, tol: float) -> None:
        # Squares round as much where the curve is small as where it is large.
        if not (self._weighting and tol < _FEWEST_ULPS * self._ulp):
            self._curved_splines(tol)
        if cells := self._fit(1, tol):
            self._offer(broken_line(self.argument, cells), tol)
        # Beside other stages, wide layers cost more parameters than they do alone.
        measures = ("neurons", "params") if self.goal.has_one_input else ("neurons",)
        if self.goal.minimize in measures and tol >= _FEWEST_ULPS * self._ulp:
            self._nested_splines(tol)

    def _nested_splines(self, tol: float) -> None:
        """Wide layers follow each other here, so neurons may not be saved by adding parameters."""
        ends = self.argument.low, self.argument.high
        # A proof finds the range of a cubic spline's root by sweeping over one input.
        reads_one = self.goal.has_one_input or not self.argument.terms
        nestings = (_CUBIC, _QUADRATIC) if reads_one else (_QUADRATIC,)
        limit = MOST_CELLS if self.goal.has_one_input else _MOST_CELLS_IN_STAGES
        for degree, share, per_run, beside, fewest in nestings:
            rival, allowed = min(self._rank[1], self.goal.most_neurons + 1), share * tol
            if not fewest <= rival < math.inf:
                continue
            most = int(min((rival - beside) ** 2 / (4 * per_run), limit / self._copies))
            if cells := fit_cells(self.curve, *ends, degree, allowed, most, self._weighting):
                least, most_params = max(2, math.isqrt(cells.count // per_run)), self._rank[2]
                for runs in range(least, least + 3):
                    nested = fit_runs(self.curve, cells, runs, allowed, self._weighting)
                    if nested and (spline := self._nested_spline(nested, degree, tol)):
                        self._offer(spline, tol, most_params)

    def _nested_spline(
        self, cells: PiecewisePolynomial, degree: int, tol: float
    ) -> Approximant | None:
        if degree == 2:
            return quadratic_spline(self.argument, cells, tol, self.goal)
        cubic = as_a_square(self.curve, cells, self._weighting)
        if cubic is None or not cubic.error < tol:
            return None
        return cubic_spline(self.argument, cubic, tol, self.goal)

    def _curved_splines(self, tol: float) -> None:
        # High degrees have few cells, so they are quick to try, and then cut the others short.
        for degree in reversed(_GATED_DEGREES):
            if cells := self._fit(degree, tol / 2):
                self._offer(gated_spline(self.argument, cells, tol, self.goal), tol)
        # One cell more leaves more of the tolerance to the squares, which may save two neurons.
        allowed = 0.85 * tol
        for _ in range(3):
            if allowed < tol / 12 or not (cells := self._fit(2, allowed)):
                break
            self._offer(quadratic_spline(self.argument, cells, tol, self.goal), tol)
            allowed = cells.error * min(0.75, (cells.count / (cells.count + 0.9)) ** 3)

    def _fold(self, symmetry: Symmetry, tol: float, may_be_odd: bool) -> Approximant | None:
        """The curve from its longer half, as a function of the distance from the centre."""
        centre, odd, defect = symmetry
        right, left = (
            ReluNode(self.argument, centre),
            ReluNode(self.argument, centre, faces_left=True),
        )
        side, ahead = (1, right) if right.high >= left.high else (-1, left)
        level = float(self.curve(np.array([centre]))[0]) if odd else 0.0

        def half(points: np.ndarray) -> np.ndarray:
            return self.curve(centre + side * points) - level

        def weight(points: np.ndarray) -> np.ndarray:
            assert self._weighting is not None
            both = np.clip(
                [centre + points, centre - points], self.argument.low, self.argument.high
            )
            return np.asarray(self._weighting.weight(both).min(axis=0))

        distance = Signal([(right, 1), (left, 1)], bounds=(0, ahead.high))
        weighting = self._weighting and Weighting(weight, {})
        search = UnivariateSearch(
            half, distance, self.goal, self.clock, weighting, 2 * self._copies
        )
        found = search.run(tol - defect, may_be_odd and not odd)
        if found is None or not odd:
            return found and found._replace(error=found.error + defect)

        # sign(u) g(|u|) = relu(2 g + M u) - M relu(u) - g, if |g(u)| is below M u / 2.
        points = ahead.high * np.append(np.geomspace(1e-30, 1, 257), np.linspace(0, 1, 1025)[1:])
        slopes = (np.maximum(np.abs(half(points)), tol / 4) - tol / 4) / points
        steepness = short_above(8 * slopes.max() + tol / ahead.high)
        gate = Signal([(found.signal, 2), (right, side * steepness), (left, -side * steepness)])
        terms: SignalTerms = [(ReluNode(gate, 0), 1.0), (ahead, -steepness), (found.signal, -1.0)]
        return Approximant(Signal(terms, level), found.error + defect, found.marginal_cost)
