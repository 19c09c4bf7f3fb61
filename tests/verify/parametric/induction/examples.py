"""Families for the tests, and the induction on its own, with no search for counterexamples."""

import sympy as sp

from nnalg import Aff, Leaf, Prd, family
from nnalg.support.clock import Clock
from nnalg.support.errors import Undecided
from nnalg.verify.claims.statement import read_statement
from nnalg.verify.parametric.induction.driver import Induction
from nnalg.verify.parametric.instances import as_statement
from nnalg.verify.parametric.parametric_problem import read_problem
from nnalg.verify.parametric.relaxations.catalog_lemmas import CatalogLemmas
from nnalg.verify.parametric.turns import outcome_of
from nnalg.verify.real.decision import decide_concrete
from nnalg.verify.routing import search

x, y, h = sp.symbols("x y h", real=True)
n, m, k, d, N, i, j = sp.symbols("n m k d N i j")
X = sp.IndexedBase("X")
R = sp.Rational
UNIT = (x, 0, 1)

tent = Leaf([([[1], [1]], [0, -0.5]), ([[2, -4]], [0])]).named("tent")


@family({1: tent})
def saw(n):
    return tent @ saw(n - 1)


@family({1: tent})
def inner_saw(n):
    return inner_saw(n - 1) @ tent


@family({0: Aff(0, 1)})
def horner(n):
    return Prd(3, R(1, 1000)) @ (Aff(1, 0) & horner(n - 1)) + 1


def in_unit(value):
    return (value >= 0) & (value <= 1)


def by_induction(claim, *ranges, given=(), work=2.0):
    """Whether it is proved within that much work. No second look stands behind this."""
    problem = read_problem(read_statement(claim, ranges, given))

    def decide_case(case, clock):
        return search(as_statement(case), clock)

    with Clock(work=work) as clock:
        try:
            induction = Induction(
                problem, CatalogLemmas(clock), decide_case, decide_concrete, clock
            )
            return bool(outcome_of(induction.attempts()))
        except Undecided:
            return False
