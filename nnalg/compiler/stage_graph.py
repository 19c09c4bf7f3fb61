"""A sympy formula as a graph of stages, with each subexpression made once."""

import math
from collections import defaultdict
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
import sympy as sp

from nnalg.compiler.curves.breaks import can_jump
from nnalg.compiler.goal import Band, OutOfReach
from nnalg.compiler.quadratic_forms import as_squares
from nnalg.compiler.stages import (
    ADD_A_TOL,
    AbsStage,
    ExtremumStage,
    InputStage,
    LinearStage,
    NormStage,
    ProductStage,
    RelativeStage,
    Stage,
    UnivariateStage,
)
from nnalg.scalars import exact
from nnalg.scalars.exact import Exact
from nnalg.scalars.ranges import Range
from nnalg.support import limits
from nnalg.support.clock import Clock, OutOfTime
from nnalg.support.errors import Undecided
from nnalg.verify.real.circuits.circuit import factor_halves
from nnalg.verify.real.restating.following import FormulaRanges
from nnalg.verify.real.restating.restatements import Intermediate, pivot_of, without_factor
from nnalg.verify.search.boxes import float_above, float_below

# A band whose radius varies less than this is taken at its narrowest.
_EVEN_BAND = 1.1


class Recipe(NamedTuple):
    """One way to compute the formulas."""

    targets: tuple[sp.Expr, ...]
    #: Whether all that depends on one subexpression alone becomes one function of it.
    fuses: bool = True
    #: Whether a function of a sum of squares starts from their norm.
    uses_norms: bool = False


class StageGraph:
    """It serves any multiple of its band that has the same `rtol`."""

    def __init__(self, recipe: Recipe, ranges: Sequence[Range], band: Band, clock: Clock) -> None:
        self._recipe, self._ranges, self._clock = recipe, ranges, clock
        self._proved_ranges = FormulaRanges(ranges, clock)
        self._range, self._norm = cache(self._find_range), cache(self._find_norm)
        self.inputs = [InputStage(x, _outward(*map(exact.from_sympy, ends))) for x, *ends in ranges]
        self._made: dict[sp.Expr, Stage] = {stage.expression: stage for stage in self.inputs}
        self.outputs = [self._output(target, band) for target in recipe.targets]
        #: Each stage comes after its arguments.
        self.stages: list[Stage] = [*self.inputs]
        for stage in self.outputs:
            self._list(stage)
        for stage in self.outputs:
            if not (stage.is_all_exact or self.radius(stage, band)):
                reason = "reaches 0 or comes too near it, where rtol alone allows no error"
                raise OutOfReach(stage.expression, reason, 2, ADD_A_TOL)

    def radius(self, output: Stage, band: Band) -> float:
        """The error that an output may have."""
        least = max(0.0, output.low, -output.high)
        return 1.0 if isinstance(output, RelativeStage) else float(band.radius(least))

    def shift(self, output: Stage, band: Band) -> float:
        """What puts an output in the middle of the band."""
        return 0.0 if isinstance(output, RelativeStage) else band.shift * self.radius(output, band)

    def has_exact_zeros(self, band: Band) -> bool:
        """Whether some output may not err at all at some point."""
        return any(
            stage.zeros if isinstance(stage, RelativeStage) else not self.radius(stage, band)
            for stage in self.outputs
        )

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

    def _list(self, stage: Stage) -> None:
        if stage not in self.stages:
            for argument in stage.arguments:
                self._list(argument)
            self.stages.append(stage)

    def _output(self, target: sp.Expr, band: Band) -> Stage:
        if not band.rtol:
            return self._stage(target)
        pivot = pivot_of(target)
        if not is_piecewise_linear(target, pivot):
            stage = self._function(target, pivot, RelativeStage)
            assert isinstance(stage, RelativeStage)
            if band.radius(stage.magnitude) > _EVEN_BAND * band.radius(
                max(0, stage.low, -stage.high)
            ):
                stage.follow(band)
                return stage
        return self._argument(target)

    def _stage(self, expression: sp.Expr) -> Stage:
        if expression not in self._made:
            self._clock.check()
            self._made[expression] = _in_bounds(self._make(expression))
        return self._made[expression]

    def _make(self, expression: sp.Expr) -> Stage:
        if not expression.free_symbols:
            return LinearStage(expression, {}, expression)
        if isinstance(expression, Intermediate):
            return self._stage(expression.args[0])
        if expression.is_Add or without_factor(expression) != expression:
            return self._linear(expression)
        if isinstance(expression, sp.Abs | sp.Max | sp.Min) and not self._is_fused(expression):
            return self._kink(expression)
        if self._is_fused(expression):
            return self._function(expression, pivot_of(expression))
        varying = [argument for argument in expression.args if argument.free_symbols]
        if expression.is_Mul:
            first, second = map(self._argument, factor_halves(expression))
            return ProductStage(expression, first, second)
        if isinstance(expression, sp.atan2):
            advice = "ranges that stay off the negative x axis and the origin"
            raise OutOfReach(expression, "may jump by 2*pi on the ranges", 2, advice)
        if len(varying) == 2:
            exponent = expression.exp * sp.log(expression.base)
            return self._stage(sp.exp(exponent, evaluate=False))
        return self._function(expression, varying[0])

    def _function(
        self, expression: sp.Expr, variable: sp.Expr, kind: type[UnivariateStage] = UnivariateStage
    ) -> Stage:
        squares = as_squares(variable, self._ranges) if self._recipe.uses_norms else None
        if squares is None or can_jump(expression):
            return _in_bounds(kind(expression, variable, self._argument(variable)))
        norm, constant = self._norm(squares.roots), exact.nearest_float(squares.constant)
        if expression == sp.sqrt(variable) and not constant and kind is UnivariateStage:
            return norm

        def inner(lengths: np.ndarray) -> np.ndarray:
            return constant + squares.sign * lengths**2

        return _in_bounds(kind(expression, variable, norm, inner))

    def _find_norm(self, roots: tuple[sp.Expr, ...]) -> Stage:
        if not (half := len(roots) // 2):
            return self._stage(roots[0])
        return NormStage(self._norm(roots[:half]), self._norm(roots[half:]))

    def _linear(self, expression: sp.Expr) -> Stage:
        constant, weights = sp.S.Zero, defaultdict[sp.Expr, sp.Expr](lambda: sp.S.Zero)
        pending = [(expression, sp.S.One)]
        while pending:
            part, weight = pending.pop()
            if not part.free_symbols:
                constant += weight * part
            elif part.is_Add:
                pending += [(term, weight) for term in reversed(part.args)]
            elif (rest := without_factor(part)) != part:
                pending.append((rest, weight * sp.Mul(*(f for f in part.args if f.is_number))))
            else:
                weights[part] += weight

        terms = defaultdict[Stage, sp.Expr](lambda: sp.S.Zero)
        by_pivot = defaultdict(list)
        for part in filter(lambda part: weights[part] != 0, weights):
            by_pivot[pivot_of(part) if self._is_fused(part) else part].append(part)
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
        try:
            return _outward(*self._proved_ranges.of(expression))
        except OutOfTime:
            raise
        except Undecided:
            return -math.inf, math.inf

    def _is_fused(self, expression: sp.Expr) -> bool:
        pivot = pivot_of(expression)
        # Apart, the factors of a continuous function might jump.
        may_fuse = self._recipe.fuses or can_jump(expression)
        return may_fuse and not is_piecewise_linear(expression, pivot)


def _outward(low: Exact, high: Exact) -> tuple[float, float]:
    return float_below(low), float_above(high)


def _in_bounds(stage: Stage) -> Stage:
    if not (stage.low >= -limits.COMPILED_VALUE and stage.high <= limits.COMPILED_VALUE):
        reason = f"could not be kept below {limits.COMPILED_VALUE:g} in size on the ranges"
        raise OutOfReach(stage.expression, reason, 1, "narrower ones, or ones further from a pole")
    return stage


def is_piecewise_linear(expression: sp.Expr, variable: sp.Expr) -> bool:
    varying = [argument for argument in expression.args if argument.free_symbols]
    if expression == variable or not varying:
        return True
    is_linear = isinstance(expression, sp.Add | Intermediate) or (
        expression.is_Mul and len(varying) == 1
    )
    keeps_lines = is_linear or isinstance(expression, sp.Abs | sp.Max | sp.Min)
    return keeps_lines and all(is_piecewise_linear(part, variable) for part in varying)
