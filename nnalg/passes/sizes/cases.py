"""Running an integer computation on symbols, by splitting it into cases at each comparison.

A `Case` gives the sizes of a network that is written out. They keep their `whole` and `omitted`
parts, so that `subs` still checks and fills them. The sizes of families need plain whole symbols
and stronger reasoning about signs, which the subclass `Measuring` takes from a `CountRegion`.
"""

from collections.abc import Callable
from typing import Any

import sympy as sp

from nnalg.algebra.families.sizes_of import SizeOf
from nnalg.algebra.network import Network
from nnalg.algebra.parameters import bare, without_domain
from nnalg.scalars.numbers import Size, plain
from nnalg.support import limits


class Fork(Exception):
    """The computation asked whether this expression is positive, and the case does not say."""


class NoFormula(Exception):
    """No split into cases gives a formula, as this expression shows."""


class Case:
    """One branch of a computation: which integer expressions it takes to be positive."""

    def __init__(self, facts: dict[sp.Expr, bool]) -> None:
        self.facts = facts

    def positive(self, value: Size) -> bool:
        if isinstance(value, int):
            return value > 0
        value = _without_positive_factors(value)
        for spelling in (value, _without_positive_factors(sp.S(bare(value)))):
            if spelling.is_positive or spelling.is_nonpositive:
                return bool(spelling.is_positive)
        for fact, holds in self.facts.items():
            gap, total = sp.S(bare(value - fact)), sp.S(bare(value + fact))
            if gap.is_nonnegative if holds else total.is_positive:
                return True
            if (total - 1).is_nonpositive if holds else gap.is_nonpositive:
                return False
        raise Fork(value)

    def value(self, size: Size) -> Size:
        """The size as it goes into sums and comparisons."""
        size = without_domain(size)
        if not isinstance(size, int) and size.has(SizeOf):
            raise NoFormula(size)
        return size

    def open_widths(self, node: Network) -> Any:
        """The `Widths` of a network that is not written out."""
        raise NoFormula(node.depth)


def require_few_cases(count: int) -> None:
    advice = "Fill in some symbols with .subs()."
    limits.require(count, limits.SIZE_CASES, "cases in a symbolic size", advice)


def by_cases(compute: Callable[[Case], Size]) -> Size:
    """The result of `compute`: a `Piecewise` if it depends on comparisons that stay open."""
    branches: list[tuple[Size, sp.Basic]] = []
    pending = [Case({})]
    while pending:
        case = pending.pop()
        try:
            value = compute(case)
        except Fork as fork:
            pending.extend(Case({**case.facts, fork.args[0]: holds}) for holds in (False, True))
            require_few_cases(len(branches) + len(pending))
            continue
        if not case.facts:
            return plain(value)
        # Earlier branches have taken every case in which a denied fact holds.
        branches.append((value, sp.And(*(f > 0 for f, holds in case.facts.items() if holds))))
    return plain(sp.Piecewise(*branches))


def _without_positive_factors(value: sp.Expr) -> sp.Expr:
    """An integer expression with the same sign."""
    factors = sp.Mul.make_args(sp.factor_terms(sp.expand(value)))
    reduced = sp.Mul(*(factor for factor in factors if not factor.is_positive))
    return reduced if reduced.is_integer else value
