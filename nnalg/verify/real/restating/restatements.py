"""Identities that turn a formula in several variables into sums and functions of one value.

Establishes: a `Restatement` equals its part wherever each formula in `positive` is positive. The
rules are the laws of log and exp on positive numbers, the angle of a point in a half plane, and a
case split that needs no condition.

Samples only guess the signs; whoever relies on a restatement proves them.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import cache, lru_cache, reduce
from typing import Any, NamedTuple

import numpy as np
import sympy as sp

from nnalg.scalars.floats import float_function
from nnalg.scalars.unevaluated import branch, node, substitute, symbols_in
from nnalg.support.errors import Undecided, brief

#: A product whose values lie within this ratio gains nothing from logarithms.
_NARROW = 8


class Intermediate(sp.Function):
    """Its argument. sympy cannot see inside, so exp(log(a) + log(b)) does not turn into a*b."""

    is_real = True

    def _sympystr(self, printer: Any) -> str:
        return str(printer.parenthesize(self.args[0], sp.printing.precedence.PRECEDENCE["Mul"]))


class Restatement(NamedTuple):
    formula: sp.Expr
    positive: tuple[sp.Expr, ...] = ()


def in_floats(expression: sp.Expr, *inputs: sp.Expr) -> Callable[..., np.ndarray]:
    """`float_function` on real values, for a formula that may have been restated."""

    def operation(part: sp.Basic) -> Any:
        if not isinstance(part, Intermediate):
            raise Undecided(f"{brief(part)} has no value in floats.")
        return np.positive, part.args

    return float_function(expression, *inputs, clipped=True, other=operation)


@lru_cache(maxsize=4096)
def pivot_of(expression: sp.Basic) -> Any:
    """The innermost subexpression through which all variables enter."""
    pivots = {pivot_of(argument) for argument in expression.args if argument.free_symbols}
    pivot = pivots.pop() if len(pivots) == 1 else None
    return pivot if isinstance(pivot, sp.Expr) else expression


def without_factor(expression: sp.Expr) -> sp.Expr:
    """A product without its constant factors."""
    if not expression.is_Mul or all(factor.free_symbols for factor in expression.args):
        return expression
    return sp.Mul(*(factor for factor in expression.args if factor.free_symbols))


class Restater:
    """The identities that need some formulas to keep their signs."""

    def __init__(self, symbols: Sequence[sp.Symbol], points: np.ndarray) -> None:
        """`points` has a row of samples for each symbol."""
        self.values = cache(lambda part: in_floats(part, *symbols)(*points))
        self._positive: list[sp.Expr] = []
        self.has_joined_exponentials = False

    def in_a_half_plane(self, part: sp.Expr) -> Restatement | None:
        """An atan2 as the atan of a quotient, by whichever argument stays further from zero."""
        if not isinstance(part, sp.atan2):
            return None
        (y, x), options = part.args, []
        if side := self._sign(y):
            options.append(Restatement(side * sp.pi / 2 - sp.atan(x / y), (side * y,)))
        if self._sign(x) == 1:
            options.append(Restatement(sp.atan(y / x), (x,)))
        return max(options, key=lambda own: self.values(own.positive[0]).min(), default=None)

    def through_logarithms(self, part: sp.Expr) -> Restatement | None:
        """A product with no constant factor as exp of a sum, or a log of a sum by pairs."""
        self._positive = []
        if isinstance(part, sp.log) and self._is_exponential_sum(part.args[0]):
            formula = self._log(part.args[0])
        elif part.is_Mul and pivot_of(part) == part and self._is_wide(part):
            formula = self._sign(part) * sp.exp(Intermediate(self._log(part)))
        else:
            return None
        return Restatement(formula, tuple(dict.fromkeys(self._positive)))

    def _sign(self, part: sp.Expr) -> int:
        """1 or -1 if the samples all have that sign, and else 0."""
        values = self.values(part)
        return int((values > 0).all()) - int((values < 0).all())

    def _is_wide(self, product: sp.Expr) -> bool:
        sizes = np.abs(self.values(product))
        return all(map(self._sign, product.args)) and sizes.max() > _NARROW * sizes.min()

    def _is_exponential_sum(self, part: sp.Expr) -> bool:
        if not (part.is_Add and pivot_of(part) == part):
            return False
        is_exponential = any(isinstance(without_factor(term), sp.exp) for term in part.args)
        return is_exponential and all(self._sign(term) == 1 for term in part.args)

    def _log(self, part: sp.Expr, beside: sp.Expr = sp.S.Zero) -> sp.Expr:
        """log|part|. It will be added to `beside`, or taken from it."""
        if isinstance(part, sp.exp):
            return part.args[0]
        if isinstance(part, sp.Abs) and self._sign(part.args[0]):
            return self._log(part.args[0], beside)
        if part.is_Mul and all(map(self._sign, part.args)):
            self._positive += [self._sign(factor) * factor for factor in part.args]
            total = sp.S.Zero
            for factor in sorted(part.args, key=lambda f: self._is_exponential_sum(_base(f))):
                total += self._log(factor, total)
            return total
        if part.is_Pow and self._sign(part.base) == 1:
            self._positive.append(part.base)
            return part.exp * self._log(part.base, beside)
        if self._is_exponential_sum(part):
            self._positive += part.args
            self.has_joined_exponentials = True
            return _log_of_sum([self._log(term) for term in part.args], beside)
        self._positive.append(size := self._sign(part) * part)
        return sp.log(Intermediate(size) if size.free_symbols and size.args else size)


def _base(part: sp.Expr) -> sp.Expr:
    return part.base if part.is_Pow else part


def _log_of_sum(logs: list[sp.Expr], beside: sp.Expr) -> sp.Expr:
    """As a balanced tree. A term that cancels `beside` comes last, so softmax is a sigmoid."""

    def tree(terms: list[sp.Expr]) -> sp.Expr:
        half = len(terms) // 2
        return _log_of_pair(tree(terms[:half]), tree(terms[half:])) if half else terms[0]

    def others(terms: list[sp.Expr], index: int) -> Iterator[sp.Expr]:
        """The largest subtrees without that term, which other quotients by this sum share."""
        while half := len(terms) // 2:
            if index < half:
                yield tree(terms[half:])
                terms = terms[:half]
            else:
                yield tree(terms[:half])
                terms, index = terms[half:], index - half

    logs = list(sp.ordered(logs))
    for index, own in enumerate(logs):
        if beside.free_symbols and not (own - beside).free_symbols:
            return _log_of_pair(reduce(_log_of_pair, others(logs, index)), own)
    return tree(logs)


def _log_of_pair(first: sp.Expr, second: sp.Expr) -> sp.Expr:
    return second + sp.log(1 + sp.exp(Intermediate(first - second)))


class Border(NamedTuple):
    """Where `symbol` equals `place`, one case of a Piecewise gives way to another."""

    symbol: sp.Symbol
    place: sp.Expr
    #: The difference of the two cases there.
    jump: sp.Expr


def joined_cases(cases: sp.Expr) -> tuple[sp.Expr, list[Border]] | None:
    """A formula with no cases, which equals a Piecewise if all the jumps are zero.

    With h for x > k and g elsewhere, h(max(x, k)) + g(min(x, k)) - h(k) is g(x) up to k, and then
    h(x) less the jump h(k) - g(k). Nothing is evaluated here, so this holds for any h and g.
    """
    if not isinstance(cases, sp.Piecewise):
        return cases, []
    (inside, condition), *others = cases.args
    if not others or others[-1].cond is not sp.true:
        return None
    outside = node(sp.Piecewise, *others) if others[1:] else others[0].expr
    if isinstance(condition, sp.And | sp.Or):
        first, *rest = condition.args
        inner = branch(node(condition.func, *rest) if rest[1:] else rest[0], inside, outside)
        pair = (inner, outside) if isinstance(condition, sp.And) else (inside, inner)
        return joined_cases(branch(first, *pair))
    if not isinstance(condition, sp.Gt | sp.Ge | sp.Lt | sp.Le):
        return None
    if isinstance(condition.gts, sp.Abs) or isinstance(condition.lts, sp.Abs):
        is_outer = isinstance(condition.gts, sp.Abs)
        size, edge = (condition.gts, condition.lts)[:: 1 if is_outer else -1]
        beyond = node(sp.Or, *(node(sp.Gt, side * size.args[0], edge) for side in (1, -1)))
        return joined_cases(branch(beyond, *(inside, outside)[:: 1 if is_outer else -1]))
    lead, joined = condition.gts - condition.lts, [joined_cases(inside), joined_cases(outside)]
    for symbol in sp.ordered(symbols_in(lead)):
        rest, own = lead.as_independent(symbol, as_Add=True)
        slope, variable = own.as_coeff_Mul()
        if variable == symbol and joined[0] and joined[1]:
            (h, own_borders), (g, other_borders) = (joined[0], joined[1])[:: 1 if slope > 0 else -1]
            place = -rest / slope
            places = node(sp.Max, symbol, place), node(sp.Min, symbol, place), place, place
            above, below, start, end = (
                substitute(case, {symbol: at}) for case, at in zip((h, g) * 2, places, strict=True)
            )
            border = Border(symbol, place, node(sp.Add, start, node(sp.Mul, -1, end)))
            formula = node(sp.Add, above, below, node(sp.Mul, -1, start))
            return formula, [border, *own_borders, *other_borders]
    return None
