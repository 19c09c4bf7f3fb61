"""Handing a goal to the provers of concrete networks, which bound them from their weights.

Establishes: the goal holds if its generalisation does. That has a real variable for each term that
is not concrete, such as `f(n - 1)(x)`, and it keeps only some of the hypotheses.
"""

from collections.abc import Iterator, Sequence

import sympy as sp
from sympy.concrete.expr_with_limits import ExprWithLimits
from sympy.logic.boolalg import Boolean

from nnalg.algebra.application import Application
from nnalg.algebra.parameters import SizeFunction
from nnalg.scalars.arrays import Entry
from nnalg.scalars.unevaluated import node, simplified, substitute, subterms, symbols_in
from nnalg.verify.claims.statement import Statement, conjuncts
from nnalg.verify.parametric.induction.goals import Goal
from nnalg.verify.parametric.instances import as_statement
from nnalg.verify.parametric.parametric_problem import ParametricProblem
from nnalg.verify.parametric.substitution import replaced

_NOT_CONCRETE = (Entry, ExprWithLimits, SizeFunction, sp.floor, sp.ceiling, sp.factorial)


def generalised(goal: Goal) -> Statement | None:
    """None unless the claim holds a concrete network."""
    problem = goal.problem
    parts = [problem.claim, *(h for h in problem.hypotheses if not h.has(sp.Contains))]

    def is_replaced(part: sp.Basic) -> bool:
        if isinstance(part, Application):
            return bool(part.net.free_symbols)
        if part.is_Pow:
            return not symbols_in(part.exp).isdisjoint(problem.integers)
        return isinstance(part, _NOT_CONCRETE) or part in problem.integers

    found = subterms(*parts, below=lambda part: () if is_replaced(part) else part.args)
    terms = [part for part in dict.fromkeys(found) if is_replaced(part)]
    names = {term: sp.Dummy("y", real=True) for term in terms}
    multiples = dict(_from_least_powers(terms, names, goal))
    parts += _power_bounds([term for term in terms if term not in multiples], goal)
    variables = names | multiples
    claim, *hypotheses = (replaced(replaced(part, variables), names) for part in parts)
    if not any(isinstance(part, Application) for part in subterms(claim)):
        return None
    for name in names.values():
        claim, hypotheses = _centred(name, claim, hypotheses)
    related = symbols_in(claim)
    while wider := symbols_in(*(h for h in hypotheses if symbols_in(h) & related)) - related:
        related |= wider
    kept = conjuncts([h for h in hypotheses if symbols_in(h) & related])
    general = ParametricProblem(simplified(claim), tuple(sp.ordered(related)), kept)
    return as_statement(general)


def _power_bounds(terms: Sequence[sp.Expr], goal: Goal) -> Iterator[Boolean]:
    for power in (term for term in terms if term.is_Pow):
        base, exponent = power.args
        if goal.follows(node(sp.Ge, base, 0)) and _is_defined(power, goal):
            yield node(sp.Ge, power, 0)
            for side, sign in ((sp.Le, sp.Ge), (sp.Ge, sp.Le)):
                if goal.follows(node(sp.And, node(side, base, 1), node(sign, exponent, 0))):
                    yield node(sp.Le, power, 1)


def _from_least_powers(
    terms: Sequence[sp.Expr], names: dict[sp.Expr, sp.Symbol], goal: Goal
) -> Iterator[tuple[sp.Expr, sp.Expr]]:
    """b^(n + 1) is b times b^n."""
    powers = [term for term in terms if term.is_Pow and _is_defined(term, goal)]
    for power in powers:
        gaps = {sp.expand(power.exp - p.exp): p for p in powers if p.base == power.base}
        if gap := max(gap for gap in gaps if gap.is_Integer):
            yield power, node(sp.Mul, node(sp.Pow, power.base, gap), names[gaps[gap]])


def _is_defined(power: sp.Pow, goal: Goal) -> bool:
    base, exponent = power.args
    at_zero = node(sp.And, node(sp.Ge, base, 0), node(sp.Ge, exponent, 0))
    return goal.follows(node(sp.Or, node(sp.Gt, base, 0), at_zero))


def _centred(
    name: sp.Symbol, claim: Boolean, hypotheses: list[Boolean]
) -> tuple[Boolean, list[Boolean]]:
    """From y = t or |y - t| <= c, y becomes t plus a variable in a range, which suits a box."""
    for hypothesis in filter(lambda h: h.is_Relational, hypotheses):
        if isinstance(hypothesis, sp.Eq):
            gap, radius = hypothesis.lhs - hypothesis.rhs, sp.S.Zero
        elif isinstance(hypothesis, sp.Le | sp.Ge) and isinstance(hypothesis.lts, sp.Abs):
            gap, radius = hypothesis.lts.args[0], hypothesis.gts
        else:
            continue
        slope = gap.coeff(name)
        rest = gap - slope * name
        if slope.is_Rational and slope and radius.is_Rational and name not in symbols_in(rest):
            offset = sp.Dummy("u", real=True) if radius else sp.S.Zero
            value = {name: (offset - rest) / slope}
            others = (substitute(h, value) for h in hypotheses if h is not hypothesis)
            ends = [node(sp.Ge, offset, -radius), node(sp.Le, offset, radius)]
            return substitute(claim, value), [*others, *ends]
    return claim, hypotheses
