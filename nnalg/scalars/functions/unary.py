"""Functions of one variable, as the provers use them: a row of the table, or a constant power."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import lru_cache, partial
from typing import Any, ClassVar

import numpy as np
import sympy as sp
from flint import acb, arb, arb_series

from nnalg.scalars import exact
from nnalg.scalars.balls import ball, sealed
from nnalg.scalars.functions.cuts import NEGATIVE_AXIS, Ball, Cut
from nnalg.scalars.functions.function_table import FUNCTIONS
from nnalg.scalars.functions.special import tanh_series
from nnalg.scalars.unevaluated import node, tree_size
from nnalg.support.errors import Undecided, brief
from nnalg.support.threads import series_length

_X = sp.Dummy("x", real=True)
WHOLE_LINE = (arb("-inf"), arb("inf"))
#: In nodes. Each smooth layer multiplies the length of a constant by its width.
_LONGEST_OPEN_CONSTANT = 100


@dataclass(frozen=True)
class UnaryFunction:
    name: str
    #: The function of `_X`.
    formula: sp.Expr
    #: On real arrays.
    floats: Callable[[np.ndarray], np.ndarray] = field(compare=False)
    on_balls: Callable[[Ball], Ball] = field(compare=False)
    on_series: Callable[[Any], Any] | None = field(compare=False)
    #: 1 if it rises over its whole domain, -1 if it falls, and else 0.
    direction: int = 0
    #: The ends of its real domain, where that is a proper interval.
    domain: tuple[int | None, int | None] = (None, None)
    cut: Cut | None = None
    #: Whether it is complex differentiable away from its poles and its cut.
    is_analytic: bool = False

    def at(self, value: sp.Expr) -> sp.Expr:
        return self.formula.xreplace({_X: value})

    def at_constant(self, value: exact.Exact) -> sp.Expr:
        """At a real number. sympy would find its sign from floats, and walk it as a tree."""
        if self is STEP:
            return sp.S.One if exact.sign(value) > 0 else sp.S.Zero
        argument = exact.to_sympy(value)
        is_long = tree_size(argument) > _LONGEST_OPEN_CONSTANT
        return self.at(sealed(argument) if is_long else argument)

    def ball(self, value: arb) -> arb:
        """Not finite where the function is undefined or complex."""
        result = self.on_balls(value)
        return result if isinstance(result, arb) else arb("nan")

    def complex_ball(self, value: Ball) -> Ball:
        """Not finite where the function is undefined. A real ball stays real where it can."""
        result = self.on_balls(value)
        is_final = result.is_finite() or isinstance(value, acb)
        return result if is_final else self.on_balls(acb(value))

    def is_analytic_on(self, value: Ball) -> bool:
        """But for poles, at which its ball is not finite."""
        return self.is_analytic and (self.cut is None or self.cut.is_missed_by(value))

    def series(self, centre: arb, terms: int) -> list[arb] | None:
        """Taylor coefficients that hold at each point of `centre`, if it is smooth there."""
        if self.on_series is None:
            return None
        try:
            with series_length(terms):
                found = self.on_series(arb_series([centre, 1], prec=terms))
        except (ValueError, ZeroDivisionError):
            return None
        # Only coefficients below `prec` are known. flint gives zero for the others too.
        known = [found[order] for order in range(min(terms, found.prec))]
        return known if len(known) == terms and all(term.is_finite() for term in known) else None

    def clipped(self, low: arb, high: arb) -> tuple[arb, arb]:
        """The part of an interval in the domain. That claims stay there is proved beforehand."""
        start, end = self.domain
        if start is not None:
            low, high = max(low, arb(start)), max(high, arb(start))
        if end is not None:
            low, high = min(low, arb(end)), min(high, arb(end))
        return low, high

    def interval(self, low: arb, high: arb) -> tuple[arb, arb]:
        """Bounds on the values between two exact ends."""
        low, high = self.clipped(low, high)
        is_monotone = self.direction or (self.name == "power" and not low <= 0 <= high)
        span = low.union(high)
        if low >= 0 and span.is_finite():  # Its rounding must not leave a domain that starts at 0.
            span = span.nonnegative_part()
        values = [self.ball(x) for x in ((low, high) if is_monotone else (span,))]
        if not all(value.is_finite() for value in values):
            return WHOLE_LINE
        return min(v.lower() for v in values), max(v.upper() for v in values)


class Filled(sp.Function):
    """A formula in one value, with its limits at its gaps. Each subclass is one such function."""

    nargs = 1
    formula: ClassVar[sp.Lambda]
    limits: ClassVar[dict[sp.Expr, sp.Expr]]
    function: ClassVar[UnaryFunction]

    @classmethod
    def eval(cls, value: sp.Expr) -> sp.Expr | None:
        if not value.is_number:
            return None
        return cls.limits[value] if value in cls.limits else cls.formula(value)

    @classmethod
    def call(cls) -> sp.Expr:
        return cls(_X)


@lru_cache(maxsize=1024)
def unary(head: Any, *fixed: sp.Expr) -> UnaryFunction:
    """A function of the table in its last argument, with rationals for any others."""
    if not all(value.is_Rational for value in fixed):
        raise Undecided(
            f"{head.__name__} can be bounded only with a rational number in place of "
            f"{brief(fixed[0])}"
        )
    row = FUNCTIONS[head]
    series, interval = row.series, row.interval_for(*fixed)
    # Whole ends around the interval; one that is wider than the domain only gives looser bounds.
    ends = sp.floor(interval.inf), sp.ceiling(interval.sup)
    start, end = (int(end) if end.is_finite else None for end in ends)
    is_analytic = row.regularity == "analytic" and not row.real_only
    # By reflection, the two sides of a cut agree where the function is real on it.
    loses_cut = is_analytic and row.cut is NEGATIVE_AXIS and interval == sp.Reals
    return UnaryFunction(
        head.__name__,
        node(head, *fixed, _X),
        partial(row.floats, *map(exact.nearest_float, fixed)),
        lambda value: row.in_balls(*map(ball, fixed), value),
        series and (lambda variable: series(*map(ball, fixed), variable)),
        row.direction,
        (start, end),
        None if loses_cut else row.cut,
        is_analytic,
    )


def power(exponent: sp.Expr) -> UnaryFunction:
    """x^exponent, for a negative or fractional real constant."""
    nearest, formula = float(exponent), _X**exponent
    if exponent.is_Integer:
        return UnaryFunction(
            "power", formula, lambda x: x**nearest, _in_balls(formula), lambda s: 1 / s**-exponent.p
        )
    return UnaryFunction(
        "power",
        formula,
        lambda x: np.maximum(x, 0) ** nearest,
        _in_balls(formula),
        lambda series: (series.log() * ball(exponent)).exp(),
        direction=exact.sign_of(exponent),
        domain=(0, None),
    )


def _in_balls(formula: sp.Expr) -> Callable[[Ball], Ball]:
    return lambda value: ball(formula, {_X: value})


def _step_series(series: Any) -> Any:
    at = series[0]
    return arb_series([1 if at > 0 else 0 if at < 0 else arb("nan")], prec=series.prec)


#: 1 where its argument is positive, and else 0.
STEP = UnaryFunction(
    "step",
    sp.Heaviside(_X, 0),
    lambda x: 1.0 * (x > 0),
    _in_balls(sp.Heaviside(_X, 0)),
    _step_series,
    1,
)
SQUARE = UnaryFunction("power", _X**2, np.square, _in_balls(_X**2), lambda series: series * series)
EXP, LOG = unary(sp.exp), unary(sp.log)


def _softplus_series(variable: arb_series) -> arb_series:
    """By its derivative, the sigmoid, which stays tight on wide balls."""
    terms = tanh_series(arb_series([variable[0] / 2], prec=variable.prec))
    higher = (((n == 0) + terms[n]) / (2 ** (n + 1) * (n + 1)) for n in range(variable.prec - 1))
    ends = (end.exp().log1p() for end in (variable[0].lower(), variable[0].upper()))
    return arb_series([arb.union(*ends), *higher], prec=variable.prec)


#: As one function it encloses more tightly than its two parts, and does not overflow.
SOFTPLUS = UnaryFunction(
    "softplus",
    sp.log(1 + sp.exp(_X)),
    partial(np.logaddexp, 0),
    lambda u: u.exp().log1p(),
    _softplus_series,
    direction=1,
)
