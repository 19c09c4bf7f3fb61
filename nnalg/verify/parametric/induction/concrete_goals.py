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
from nnalg.scalars.unevaluated import node, replaced, simplified, substitute, subterms, symbols_in
from nnalg.verify.claims.statement import Statement, conjuncts
from nnalg.verify.parametric.induction.goals import ProofGoal
from nnalg.verify.parametric.instances import as_statement
from nnalg.verify.parametric.parametric_problem import ParametricProblem

_NOT_CONCRETE = (Entry, ExprWithLimits, SizeFunction, sp.floor, sp.ceiling, sp.factorial)


def generalised(goal: ProofGoal) -> Statement | None:
    """None if it is only about sizes, sums and whole numbers, where a relaxation knows more."""
    problem = goal.problem
    parts = [problem.claim, *(h for h in problem.hypotheses if not h.has(sp.Contains))]

    def is_replaced(part: sp.Basic) -> bool:
        if isinstance(part, Application):
            return bool(part.net.free_symbols)
        if isinstance(part, sp.Pow | sp.exp):
            return not symbols_in(part.exp).isdisjoint(problem.integers)
        return isinstance(part, _NOT_CONCRETE) or part in problem.integers

    found = subterms(*parts, below=lambda part: () if is_replaced(part) else part.args)
    terms = [part for part in dict.fromkeys(found) if is_replaced(part)]
    names = {term: sp.Dummy("y", real=True) for term in terms}
    powers = [t for t in terms if isinstance(t, sp.Pow | sp.exp) and _is_defined(t, goal)]
    if terms and not powers and not problem.claim.has(Application):
        return None
    multiples = dict(_from_earlier_powers(powers, problem))
    parts += _power_bounds([power for power in powers if power not in multiples], goal)
    claim, *hypotheses = (replaced(replaced(part, multiples), names) for part in parts)
    for name in names.values():
        claim, hypotheses = _centred(name, claim, hypotheses)
    related = symbols_in(claim)
    while wider := symbols_in(*(h for h in hypotheses if symbols_in(h) & related)) - related:
        related |= wider
    kept = conjuncts([h for h in hypotheses if symbols_in(h) & related])
    general = ParametricProblem(simplified(claim), tuple(sp.ordered(related)), kept)
    return as_statement(general)


def _power_bounds(powers: Sequence[sp.Expr], goal: ProofGoal) -> Iterator[Boolean]:
    for power in powers:
        yield node(sp.Ge, power, 0)
        for side, other in ((sp.Le, sp.Ge), (sp.Ge, sp.Le)):
            for relation, sign in ((side, sp.Ge), (other, sp.Le)):
                if goal.follows(
                    node(sp.And, node(relation, power.base, 1), node(sign, power.exp, 0))
                ):
                    yield node(side, power, 1)


def _from_earlier_powers(
    powers: Sequence[sp.Expr], problem: ParametricProblem
) -> Iterator[tuple[sp.Expr, sp.Expr]]:
    """b^(n + 1) is b times b^n, and exp(h n) is exp(h) times exp(h (n - 1))."""
    kept: list[sp.Expr] = []
    in_claim = set(subterms(problem.claim))
    for power in sorted(powers, key=lambda p: (p in in_claim, sp.expand(p.exp).as_coeff_Add()[0])):
        for earlier in (own for own in kept if own.base == power.base):
            gap = sp.expand(power.exp - earlier.exp)
            is_plain = power.base is sp.E and gap.free_symbols.isdisjoint(problem.integers)
            if is_plain or (
                gap.is_Integer and (gap > 0 or (power.base.is_Rational and power.base))
            ):
                yield power, node(sp.Mul, power.base**gap, earlier)
                break
        else:
            kept.append(power)


def _is_defined(power: sp.Expr, goal: ProofGoal) -> bool:
    """With a base that is not negative."""
    base, exponent = power.base, power.exp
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
