"""Dividing the tolerance among the stages of a formula, and building them.

An error in a stage reaches each output multiplied by at most its sensitivity. The total size is
least when each stage's part of the tolerance is in proportion to its marginal cost: the neurons
that it would save if it could err e times as much. A first build measures that. What one stage
leaves unused goes to those after it.
"""

from typing import NamedTuple

import numpy as np

from nnalg.compiler.goal import Band, Goal, OutOfReach
from nnalg.compiler.signals.scheduling import Schedule
from nnalg.compiler.signals.wiring import Signal
from nnalg.compiler.stage_graph import StageGraph
from nnalg.compiler.stages import Stage
from nnalg.support import limits
from nnalg.support.clock import Clock
from nnalg.support.errors import brief

_SETTLING_ROUNDS = 40
TOO_FINE = "would need more digits than float64 weights have"
# A stage is built for arguments whose errors are this many times their estimates.
_ROOM = 1.5


class Build(NamedTuple):
    schedule: Schedule
    #: An estimate of the largest error, as a share of the band's radius.
    error: float


def smallest_build(
    formula: StageGraph, band: Band, share: float, goal: Goal, clock: Clock
) -> Build:
    """A schedule that is estimated to take at most that share of the band."""
    budget = _Budget(formula, band, share)
    found = [budget.build(goal, clock)]
    if len(budget.marginal_costs) > 1:
        found.append(budget.build(goal, clock))
    return min(found, key=lambda build: goal.rank(build.schedule.size))


class _Budget:
    def __init__(self, formula: StageGraph, band: Band, share: float) -> None:
        self.formula, self.band, self.share = formula, band, share
        #: The error that each output may have. An exact one sets no limit.
        self.tols = share * np.array(
            [
                np.inf if stage.is_all_exact else formula.radius(stage, band)
                for stage in formula.outputs
            ]
        )
        self.marginal_costs = {stage: 1.0 for stage in formula.stages if not stage.is_exact}
        self.own = {stage: _recognisable(stage) for stage in self.marginal_costs}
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
            finest = limits.FINEST_RELATIVE_ERROR * stage.size_in_error_units
            if allowed < finest and not stage.is_exact:
                raise OutOfReach(stage.expression, TOO_FINE, finest / max(allowed, 1e-300))
            built = stage.build([signals[s] for s in stage.arguments], allowed, goal, clock)
            if built is None:
                reason = f"would need too many pieces, or more digits than {goal.dtype} has"
                raise OutOfReach(stage.expression, reason)
            if not stage.is_exact:
                del waiting[stage]
                self.own[stage], self.marginal_costs[stage] = (
                    built.error,
                    max(built.marginal_cost, 0.5),
                )
                self._pass_errors_to(stage)
            room = _ROOM * self.errors[stage] * stage.error_unit
            bounds = max(stage.floor, stage.low - room), stage.high + room
            signals[stage] = Signal([(built.signal, 1)], 0, bounds) if stage.arguments else built[0]
        inputs, outputs = self.formula.inputs, self.formula.outputs
        results = [Signal([(signals[s], 1)], self.formula.shift(s, self.band)) for s in outputs]
        errors = np.array([self.errors[stage] for stage in outputs]) / self.tols
        return Build(Schedule([s.signal for s in inputs], results), self.share * errors.max())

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
            sensitivity[stage][position] = 1 / self.tols[position]
        for stage in reversed(self.formula.stages):
            for argument, slope in zip(stage.arguments, self.slopes[stage], strict=True):
                sensitivity[argument] += slope * sensitivity[stage]
        spent = sum(sensitivity[s] * error for s, error in self.own.items() if s not in waiting)
        total_cost = sum(
            (sensitivity[s] > 0) * marginal_cost for s, marginal_cost in waiting.items()
        )
        left = np.maximum(1 - spent, 1 / 1000)
        allowances = {}
        for stage, marginal_cost in waiting.items():
            load = (sensitivity[stage] * total_cost / left).max() / marginal_cost
            loosest = limits.COMPILED_VALUE if stage in outputs else _recognisable(stage)
            allowances[stage] = 1 / max(float(load), 1 / loosest)
        return allowances


def _recognisable(stage: Stage) -> float:
    """A value must still look like its subexpression, for a proof to match the two."""
    error = max((stage.high - stage.low) / 200, stage.magnitude * 2.0**-30)
    return error / stage.error_unit or 1.0
