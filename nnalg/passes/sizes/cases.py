"""Running an integer computation on symbols, by splitting it into cases at each comparison."""

from collections.abc import Callable

import sympy as sp

from nnalg.algebra.parameters import bare
from nnalg.scalars.numbers import Size, plain
from nnalg.support import limits


class _Fork(Exception):
    """The computation asked whether this expression is positive, and the case does not say."""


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
        raise _Fork(value)


def by_cases(compute: Callable[[Case], Size]) -> Size:
    """The result of `compute`: a `Piecewise` if it depends on comparisons that stay open."""
    branches: list[tuple[Size, sp.Basic]] = []
    pending = [Case({})]
    while pending:
        case = pending.pop()
        try:
            value = compute(case)
        except _Fork as fork:
            pending.extend(Case({**case.facts, fork.args[0]: holds}) for holds in (False, True))
            limits.require(
                len(branches) + len(pending),
                limits.SIZE_CASES,
                "cases in a symbolic size",
                "Fill in some symbols with .subs().",
            )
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
