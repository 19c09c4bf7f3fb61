"""Filling in some symbols changes no value, by Python's own arithmetic on fractions."""

import math
import operator
import random
from fractions import Fraction
from itertools import product

import pytest
import sympy as sp

from nnalg.scalars.unevaluated import branch, node
from nnalg.support.clock import Clock
from nnalg.verify.parametric.parametric_problem import ParametricProblem
from nnalg.verify.parametric.relaxations.attempts import settle
from nnalg.verify.parametric.relaxations.catalog_lemmas import CatalogLemmas
from nnalg.verify.parametric.relaxations.network_values import Abstraction
from nnalg.verify.parametric.substitution import filled

n, k, i = sp.symbols("n k i", integer=True, nonnegative=True)
OPERATIONS = {sp.Add: operator.add, sp.Mul: operator.mul, sp.Max: max, sp.Min: min}


def remainders(value):
    """sympy's own evaluation of this is wrong."""
    return node(sp.Mod, node(sp.Mul, 2, node(sp.Mod, value, 3)), 5)


def formula(chance, depth):
    """A formula in n and k, and the same as a Python function."""
    if not depth:
        number = Fraction(chance.randint(-7, 7), chance.choice([1, 1, 2]))
        leaves = (n, lambda *p: p[0]), (k, lambda *p: p[1]), (sp.S(number), lambda *p: number)
        return chance.choice(leaves)
    (a, f), (b, g) = formula(chance, depth - 1), formula(chance, chance.randrange(depth))
    kind, divisor = chance.choice(list(OPERATIONS)), chance.choice([2, 3, 5, -4])
    return chance.choice(
        [
            (node(kind, a, b), lambda *p: OPERATIONS[kind](f(*p), g(*p))),
            (node(sp.Mod, a, divisor), lambda *p: f(*p) % divisor),
            (remainders(a), lambda *p: 2 * (f(*p) % 3) % 5),
            (node(sp.floor, a), lambda *p: math.floor(f(*p))),
            (branch(node(sp.Lt, a, b), b, k), lambda *p: g(*p) if f(*p) < g(*p) else p[1]),
        ]
    )


def test_filling_in_one_symbol_at_a_time_gives_the_value():
    chance = random.Random(0)
    for _ in range(60):
        expression, function = formula(chance, 3)
        for first, second in product((0, 2), (1, 2, 5)):
            rest = filled(expression, {k: sp.S(first)}, Clock())
            assert filled(rest, {n: sp.S(second)}, Clock()) == function(second, first), expression


def is_proved(claim):
    problem = ParametricProblem(claim, (n, k), (node(sp.Ge, n, 0), node(sp.Ge, k, 0)))
    proof = settle(problem, [Abstraction.CLOSED], CatalogLemmas(Clock()), Clock())
    return bool(proof)


def test_a_relaxation_reads_remainders_as_written():
    assert is_proved(node(sp.Le, remainders(n), 4))
    assert not is_proved(node(sp.Le, remainders(n), 3))
    total = node(sp.Sum, node(sp.Mul, i, remainders(k)), sp.Tuple(i, 1, n))
    assert is_proved(node(sp.Eq, total, node(sp.Mul, n * (n + 1) / 2, remainders(k))))


@pytest.mark.parametrize("degree", range(5))
def test_a_sum_of_polynomial_terms_has_its_closed_form(degree):
    total = sp.Sum((2 * i - k) ** degree + i, (i, k, n))
    closed = sp.expand(total.doit())
    assert is_proved(node(sp.Eq, total, closed))
    assert not is_proved(node(sp.Eq, total, closed + n))
