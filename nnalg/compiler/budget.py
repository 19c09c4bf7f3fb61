"""Dividing the tolerance among the stages of a formula, and building them.

An error in a stage reaches each output multiplied by at most its sensitivity. The total size is
least when each stage's part of the tolerance is in proportion to its marginal cost: the neurons
that it would save if it could err e times as much. A first build measures that. What one stage
leaves unused goes to those after it.
"""

from typing import NamedTuple

import numpy as np
import sympy as sp

from nnalg.compiler.goal import Goal
from nnalg.compiler.scheduling import Schedule
from nnalg.compiler.stage_graph import StageGraph
from nnalg.compiler.stages import Stage
from nnalg.compiler.wiring import Signal
from nnalg.support import limits
from nnalg.support.clock import Clock
from nnalg.support.errors import brief

_SETTLING_ROUNDS = 40
TOO_FINE = "would need more digits than float64 weights have"
# A stage is built for arguments whose errors are this many times their estimates.
_ROOM = 1.5


class Build(NamedTuple):
    schedule: Schedule
    #: An estimate of the largest error.
    error: float


class OutOfReach(Exception):
    """A subexpression cannot be built as accurately as it would have to be."""

    def __init__(self, expression: sp.Expr, reason: str, shortfall: float = 1) -> None:
        super().__init__(f"{brief(expression)} {reason}")
        #: The tolerance would have to be at least this many times larger.
        self.shortfall = shortfall


def smallest_build(formula: StageGraph, tol: float, goal: Goal, clock: Clock) -> Build:
    """A schedule that is estimated to be within tol."""
    budget = _Budget(formula, tol)
    found = [budget.build(goal, clock)]
    if len(budget.marginal_costs) > 1:
        found.append(budget.build(goal, clock))
    return min(found, key=lambda build: goal.rank(build.schedule.size))


class _Budget:
    def __init__(self, formula: StageGraph, tol: float) -> None:
        self.formula, self.tol = formula, tol
        self.marginal_costs = {stage: 1.0 for stage in formula.stages if not stage.is_exact}
        self.own = dict.fromkeys(self.marginal_costs, tol)
        self.slopes: dict[Stage, list[float]] = {}
        self.errors: dict[Stage, float] = {}

    def build(self, goal: Goal, clock: Clock) -> Build:
        self._settle(clock)
        signals: dict[Stage, Signal] = {}
        waiting = dict(self.marginal_costs)
        for stage in self.formula.stages:
            clock.check(f"building {brief(stage.expression, 40)}")
            self._pass_errors_to(stage)
            allowed = 0.0 if stage.is_exact else self._allowances(waiting)[stage]
            if (
                allowed < (finest := limits.FINEST_RELATIVE_ERROR * stage.magnitude)
                and not stage.is_exact
            ):
                raise OutOfReach(stage.expression, TOO_FINE, finest / max(allowed, 1e-300))
            built = stage.build([signals[s] for s in stage.arguments], allowed, goal, clock)
            if built is None:
                raise OutOfReach(
                    stage.expression, "would need too many pieces, or too large weights"
                )
            if not stage.is_exact:
                del waiting[stage]
                self.own[stage], self.marginal_costs[stage] = (
                    built.error,
                    max(built.marginal_cost, 0.5),
                )
                self._pass_errors_to(stage)
            room = _ROOM * self.errors[stage]
            bounds = stage.low - room, stage.high + room
            signals[stage] = Signal([(built.signal, 1)], 0, bounds) if stage.arguments else built[0]
        inputs, outputs = self.formula.inputs, self.formula.outputs
        schedule = Schedule(
            [stage.signal for stage in inputs], [signals[stage] for stage in outputs]
        )
        return Build(schedule, max(self.errors[stage] for stage in outputs))

    def _settle(self, clock: Clock) -> None:
        """Slopes and errors depend on each other, so go round until both rest."""
        for _ in range(_SETTLING_ROUNDS):
            clock.check()
            for stage in self.formula.stages:
                self._pass_errors_to(stage)
            before, self.own = self.own, self._allowances(self.marginal_costs)
            if all(abs(self.own[stage] - before[stage]) <= before[stage] / 500 for stage in before):
                return

    def _pass_errors_to(self, stage: Stage) -> None:
        incoming = [self.errors[argument] for argument in stage.arguments]
        self.slopes[stage] = stage.slopes(incoming)
        passed = sum(s * e for s, e in zip(self.slopes[stage], incoming, strict=True))
        self.errors[stage] = passed + self.own.get(stage, 0.0)

    def _allowances(self, waiting: dict[Stage, float]) -> dict[Stage, float]:
        """The error that each stage not yet built may have."""
        outputs = self.formula.outputs
        sensitivity = {stage: np.zeros(len(outputs)) for stage in self.formula.stages}
        for position, stage in enumerate(outputs):
            sensitivity[stage][position] = 1
        for stage in reversed(self.formula.stages):
            for argument, slope in zip(stage.arguments, self.slopes[stage], strict=True):
                sensitivity[argument] += slope * sensitivity[stage]
        spent = sum(sensitivity[s] * error for s, error in self.own.items() if s not in waiting)
        total_cost = sum(
            (sensitivity[s] > 0) * marginal_cost for s, marginal_cost in waiting.items()
        )
        left = np.maximum(self.tol - spent, self.tol / 1000)
        allowances = {}
        for stage, marginal_cost in waiting.items():
            load = (sensitivity[stage] * total_cost / left).max() / marginal_cost
            # A value must still look like its subexpression, for a proof to match the two.
            recognisable = max((stage.high - stage.low) / 200, stage.magnitude * 2.0**-30)
            loosest = self.tol if stage in outputs else recognisable or self.tol
            allowances[stage] = 1 / max(float(load), 1 / loosest)
        return allowances
