"""What the package must know about a function of numbers: one row of `FUNCTIONS`."""

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from typing import Any, Literal

import numpy as np
import sympy as sp
from flint import acb, arb, arb_series
from sympy.logic.boolalg import Boolean

from nnalg.scalars.functions.cuts import Ball, Cut, across_the_axes
from nnalg.scalars.unevaluated import node


@dataclass(frozen=True, eq=False)
class ScalarFunction:
    """Each form takes the function's arguments in sympy's order.

    The last argument is the variable. Intervals, cuts and series are about it, with any earlier
    ones, such as the order of a Bessel function, held fixed.
    """

    #: The sympy class.
    head: Any
    #: On NumPy arrays, real or complex.
    floats: Callable[..., Any]
    #: On flint balls, real or complex. The result is not finite at a pole.
    balls: Callable[..., Ball]
    #: On the series c + t, for a real ball c. It fails or is not finite unless the function is
    #: smooth on all of c. The real provers need this or `real_rewrite`.
    series: Callable[..., arb_series] | None = None
    _: KW_ONLY
    #: The same function of real arguments, written with other rows.
    real_rewrite: Callable[..., sp.Expr] | None = None
    #: Its names in `.nnx`, where they are not just sympy's. The first is printed.
    spellings: tuple[str, ...] = ()
    #: Outside this interval it has no real value. A callable takes the fixed arguments.
    interval: Any = sp.Reals
    #: The condition that keeps complex arguments off its poles.
    finite_if: Callable[..., Boolean] | None = None
    #: The condition for a real value, where that is neither `interval` nor `finite_if`.
    real_if: Callable[..., Boolean] | None = None
    #: Whether it has no meaning for complex arguments.
    real_only: bool = False
    cut: Cut | None = None
    #: What it is like away from its poles and its cut.
    regularity: Literal["analytic", "continuous", "jumps"] = "analytic"
    #: 1 if it rises over all of `interval`, -1 if it falls, and else 0.
    direction: int = 0
    #: About how many bits sympy may write out for its exact value at an argument of a given size.
    value_bits: Callable[[float], float] = lambda size: 0

    @property
    def names(self) -> tuple[str, ...]:
        return self.spellings or (self.head.__name__,)

    @property
    def has_real_bounds(self) -> bool:
        """Whether the real provers can bound it through a series or a rewrite."""
        return self.series is not None or self.real_rewrite is not None

    @property
    def is_smooth(self) -> bool:
        """Whether it is analytic and has real bounds, as the compiler needs."""
        return self.regularity == "analytic" and self.has_real_bounds

    def real_domain(self, *arguments: sp.Expr) -> Boolean:
        """The unevaluated condition under which real arguments give a real value."""
        if self.real_if is not None:
            return self.real_if(*arguments)
        *fixed, variable = arguments
        if (interval := self.interval_for(*fixed)) == sp.Reals:
            return self.complex_domain(*arguments)
        above = node(sp.Gt if interval.left_open else sp.Ge, variable, interval.start)
        below = node(sp.Lt if interval.right_open else sp.Le, variable, interval.end)
        sides = [side for side in (above, below) if side.rhs.is_finite]
        return node(sp.And, *sides) if len(sides) > 1 else sides[0]

    def complex_domain(self, *arguments: sp.Expr) -> Boolean:
        """The unevaluated condition for a finite value, besides what `real_only` asks."""
        if self.real_only and (self.real_if is not None or self.interval != sp.Reals):
            return self.real_domain(*arguments)
        return sp.true if self.finite_if is None else self.finite_if(*arguments)

    def interval_for(self, *fixed: sp.Expr) -> sp.Interval:
        return self.interval(*fixed) if callable(self.interval) else self.interval

    def in_floats(self, *arguments: Any) -> Any:
        """Complex where real arguments leave the real domain, and NaN where there is no value."""
        if self.real_only:
            return self.floats(*map(real_or_nan, arguments))
        *fixed, variable = arguments
        if not np.iscomplexobj(variable):
            values = self.floats(*arguments)
            if self.cut is None or not np.any(np.isnan(values) & ~np.isnan(variable)):
                return values
        variable = np.asarray(variable, complex)
        return self.floats(*fixed, self.cut.signed(variable) if self.cut else variable)

    def in_balls(self, *arguments: Ball) -> Ball:
        """Not finite where there may be no value, or where a real ball may have a complex one."""
        if any(x.real.is_nan() or x.imag.is_nan() for x in arguments):
            return arb("nan")
        if self.real_only:
            are_real = all(argument.imag.is_zero() for argument in arguments)
            return self.balls(*(x.real for x in arguments)) if are_real else arb("nan")
        if self.cut is None:
            return self.balls(*arguments)
        *fixed, variable = arguments
        value = self.balls(*fixed, across_the_axes(variable))
        if value.is_finite() or isinstance(variable, acb):
            return value
        value = self.balls(*fixed, acb(variable))
        return arb("nan") if value.imag.contains(0) else value


def real_or_nan(values: Any) -> Any:
    if not np.iscomplexobj(values):
        return values
    return np.where(np.imag(values) == 0, np.real(values), np.nan)
