"""The range of each subexpression of a formula."""

from collections.abc import Sequence
from functools import cache

import sympy as sp

from nnalg.core import exact
from nnalg.core.clock import Clock
from nnalg.core.ranges import Range
from nnalg.verify.boxes import float_above, float_below
from nnalg.verify.certifying import value_range


class Bounds:
    def __init__(self, ranges: Sequence[Range], clock: Clock) -> None:
        self._ranges, self._clock = ranges, clock
        self.of = cache(self._find)

    def _find(self, expression: sp.Expr) -> tuple[float, float]:
        own = [given for given in self._ranges if given[0] in expression.free_symbols]
        if expression.is_Symbol:
            low, high = map(exact.from_sympy, own[0][1:])
        else:
            low, high = value_range(expression, own, self._clock)
        return float_below(low), float_above(high)
