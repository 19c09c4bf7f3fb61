"""A sympy formula as a graph of stages, with each subexpression made once."""

import math
from collections import defaultdict
from collections.abc import Sequence
from functools import cache

import sympy as sp

from nnalg.compiler.stages import (
    AbsStage,
    ExtremumStage,
    InputStage,
    LinearStage,
    ProductStage,
    Stage,
    UnivariateStage,
)
from nnalg.scalars import exact
from nnalg.scalars.exact import Exact
from nnalg.scalars.ranges import Range
from nnalg.support import limits
from nnalg.support.clock import Clock, OutOfTime
from nnalg.support.errors import NnalgError, Undecided, brief
from nnalg.verify.certifying import value_range
from nnalg.verify.real.circuits.circuit import factor_halves
from nnalg.verify.search.boxes import float_above, float_below


class StageGraph:
    """With `fuse`, all that depends on one subexpression alone becomes one function of it."""

    def __init__(
        self, targets: Sequence[sp.Expr], ranges: Sequence[Range], fuse: bool, clock: Clock
    ) -> None:
        self._ranges, self._fuse, self._clock = ranges, fuse, clock
        self._pivot, self._range = cache(self._find_pivot), cache(self._find_range)
        self.inputs = [InputStage(x, _outward(*map(exact.from_sympy, ends))) for x, *ends in ranges]
        self._made: dict[sp.Expr, Stage] = {stage.expression: stage for stage in self.inputs}
        self.outputs = [self._stage(target) for target in targets]
        #: Each stage comes after its arguments.
        self.stages = list(dict.fromkeys(self._made.values()))

    @property
    def is_exact(self) -> bool:
        return all(stage.is_exact for stage in self.stages)

    @property
    def longest_chain(self) -> int:
        """The most approximate stages that feed one another."""
        chains: dict[Stage, int] = {}
        for stage in self.stages:
            before = max((chains[argument] for argument in stage.arguments), default=0)
            chains[stage] = before + (not stage.is_exact)
        return max(chains.values())

    def _stage(self, expression: sp.Expr) -> Stage:
        if expression not in self._made:
            self._clock.check()
            self._made[expression] = _in_bounds(self._make(expression))
        return self._made[expression]

    def _make(self, expression: sp.Expr) -> Stage:
        if not expression.free_symbols:
            return LinearStage(expression, {}, expression)
        if expression.is_Add or _without_factor(expression) != expression:
            return self._linear(expression)
        if isinstance(expression, sp.Abs | sp.Max | sp.Min) and not self._is_fused(expression):
            return self._kink(expression)
        if self._is_fused(expression):
            return self._function(expression, self._pivot(expression))
        varying = [argument for argument in expression.args if argument.free_symbols]
        if expression.is_Mul:
            first, second = map(self._argument, factor_halves(expression))
            return ProductStage(expression, first, second)
        if len(varying) == 2:
            exponent = expression.exp * sp.log(expression.base)
            return self._stage(sp.exp(exponent, evaluate=False))
        return self._function(expression, varying[0])

    def _function(self, expression: sp.Expr, variable: sp.Expr) -> Stage:
        return _in_bounds(UnivariateStage(expression, variable, self._argument(variable)))

    def _linear(self, expression: sp.Expr) -> Stage:
        constant, weights = sp.S.Zero, defaultdict[sp.Expr, sp.Expr](lambda: sp.S.Zero)
        pending = [(expression, sp.S.One)]
        while pending:
            part, weight = pending.pop()
            if not part.free_symbols:
                constant += weight * part
            elif part.is_Add:
                pending += [(term, weight) for term in reversed(part.args)]
            elif (rest := _without_factor(part)) != part:
                pending.append((rest, weight * sp.Mul(*(f for f in part.args if f.is_number))))
            else:
                weights[part] += weight

        terms = defaultdict[Stage, sp.Expr](lambda: sp.S.Zero)
        by_pivot = defaultdict(list)
        for part in filter(lambda part: weights[part] != 0, weights):
            by_pivot[self._pivot(part) if self._is_fused(part) else part].append(part)
        for pivot, parts in by_pivot.items():
            curved = [part for part in parts if part != pivot]
            if len(curved) > 1:
                together = sp.Add(*(weights[part] * part for part in curved))
                key = sp.Tuple(together)  # The sum itself may be the expression that is being made.
                if key not in self._made:
                    self._made[key] = self._function(together, pivot)
                terms[self._made[key]] += 1
            for part in parts:
                if len(curved) < 2 or part == pivot:
                    terms[self._stage(part)] += weights[part]
        return LinearStage(expression, terms, constant)

    def _kink(self, expression: sp.Expr) -> Stage:
        if isinstance(expression, sp.Abs):
            inner = self._stage(expression.args[0])
            if inner.low >= 0 or inner.high <= 0:
                return LinearStage(expression, {inner: sp.Integer(1 if inner.low >= 0 else -1)})
            return AbsStage(expression, inner)
        arguments, middle = expression.args, len(expression.args) // 2
        first, second = (
            self._stage(expression.func(*half, evaluate=False))
            for half in (arguments[:middle], arguments[middle:])
        )
        sign = 1 if isinstance(expression, sp.Max) else -1
        for lower, upper in ((first, second), (second, first)):
            if lower.high < upper.low:
                return upper if sign == 1 else lower
        return ExtremumStage(expression, first, second, sign)

    def _argument(self, expression: sp.Expr) -> Stage:
        """The stage, with the range on which a proof will check whatever is built on it."""
        stage = self._stage(expression)
        if stage.arguments:
            stage.low, stage.high = self._range(stage.expression)
        return _in_bounds(stage)

    def _find_range(self, expression: sp.Expr) -> tuple[float, float]:
        own = [given for given in self._ranges if given[0] in expression.free_symbols]
        try:
            return _outward(*value_range(expression, own, self._clock))
        except OutOfTime:
            raise
        except Undecided:
            return -math.inf, math.inf

    def _is_fused(self, expression: sp.Expr) -> bool:
        pivot = self._pivot(expression)
        return self._fuse and pivot != expression and not is_piecewise_linear(expression, pivot)

    def _find_pivot(self, expression: sp.Expr) -> sp.Expr:
        """The innermost subexpression through which all variables enter."""
        pivots = {self._pivot(argument) for argument in expression.args if argument.free_symbols}
        return pivots.pop() if len(pivots) == 1 else expression


def _outward(low: Exact, high: Exact) -> tuple[float, float]:
    return float_below(low), float_above(high)


def _in_bounds(stage: Stage) -> Stage:
    if not (stage.low >= -limits.COMPILED_VALUE and stage.high <= limits.COMPILED_VALUE):
        raise NnalgError(
            f"{brief(stage.expression)} could not be kept below {limits.COMPILED_VALUE:g} in size "
            "on the ranges. Narrow them, or move them further from a pole."
        )
    return stage


def is_piecewise_linear(expression: sp.Expr, variable: sp.Expr) -> bool:
    varying = [argument for argument in expression.args if argument.free_symbols]
    if expression == variable or not varying:
        return True
    is_linear = expression.is_Add or (expression.is_Mul and len(varying) == 1)
    keeps_lines = is_linear or isinstance(expression, sp.Abs | sp.Max | sp.Min)
    return keeps_lines and all(is_piecewise_linear(part, variable) for part in varying)


def _without_factor(expression: sp.Expr) -> sp.Expr:
    if not expression.is_Mul or all(factor.free_symbols for factor in expression.args):
        return expression
    return sp.Mul(*(factor for factor in expression.args if factor.free_symbols))
