"""Bounds on the allowed error tol + rtol*|f| over boxes, from Taylor models of the formula.

Establishes: on each box, the lower bound is at most the allowed error at every point. The model
gives low <= f <= high, so |f| >= max(low, -high, 0), and the result is rounded down.
"""

import numpy as np
import sympy as sp

from nnalg.scalars import exact
from nnalg.support.clock import Clock
from nnalg.verify.certifying import Accuracy
from nnalg.verify.claims.statement import read_statement
from nnalg.verify.real.enclosures.taylor_bounds import TaylorBounds
from nnalg.verify.real.problem import Problem
from nnalg.verify.rounding.groups import Intervals, slack
from nnalg.verify.search.boxes import float_below

_DIGITS = 3


class AllowedErrors:
    """The lower bounds are rigorous. The upper ones only say whether halving a box may help."""

    def __init__(self, accuracy: Accuracy, clock: Clock) -> None:
        sizes = (exact.from_sympy(size or sp.S.Zero) for size in accuracy.tolerance[:2])
        self._tol, self._rtol = map(float_below, sizes)
        self._bounders = []
        for formula in accuracy.formulas:
            statement = read_statement(sp.Le(formula, 0, evaluate=False), accuracy.ranges)
            problem = Problem(statement, clock)
            form = problem.circuit(problem.usual_circuit).form(statement.claim.lhs)
            bounder = TaylorBounds(problem.inputs, problem.box(), [form], clock, _DIGITS)
            self._bounders.append((bounder, form))

    def __call__(self, boxes: Intervals) -> np.ndarray:
        """Indexed by the end, the output and the box."""
        corners = np.stack(boxes).T.tolist()
        rational = [tuple(tuple(map(exact.from_float, side)) for side in box) for box in corners]
        spans = [
            [estimate.bounds[form] for estimate in bounder.estimate(rational, [form])]
            for bounder, form in self._bounders
        ]
        low, high = np.moveaxis(np.array(spans), 2, 0)
        sizes = np.array([np.maximum(np.maximum(low, -high), 0), np.maximum(-low, high)])
        with np.errstate(all="ignore"):
            allowed = (self._tol + self._rtol * sizes) * (1 - slack(2))
        return np.where(allowed < np.finfo(float).tiny, 0, allowed)
