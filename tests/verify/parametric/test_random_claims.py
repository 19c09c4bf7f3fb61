"""Random claims, judged by sympy's own evaluation and by the paper's definitions on fractions."""

import random
from fractions import Fraction
from itertools import product

import pytest
import sympy as sp

from nnalg import Phi, Prd, Pwr, Sqr, Xpn, prove
from nnalg.algebra.application import apply_to_symbols
from nnalg.support.clock import Clock
from nnalg.support.errors import Undecided
from nnalg.verify.parametric.parametric_problem import ParametricProblem
from nnalg.verify.parametric.relaxations.attempts import Relaxation
from nnalg.verify.parametric.relaxations.catalog_lemmas import CatalogLemmas
from nnalg.verify.parametric.relaxations.network_values import Abstraction
from nnalg.verify.parametric.relaxations.solver import solve
from tests import reference

n, m = sp.symbols("n m", integer=True)
x, y, q, eps = sp.symbols("x y q eps", real=True)
i = sp.Symbol("i", integer=True)
R = sp.Rational
REALS = [R(-2), R(-1), R(-1, 2), R(0), R(1, 4), R(1, 3), R(1), R(3, 2), R(2), R(4)]
STRATEGIES = ("cells", "products")


def formula(chance, depth, leaves=(n, m, x, y), is_total=False):
    """With `is_total`, one that is defined everywhere."""
    if not depth:
        return chance.choice([*leaves, *leaves, chance.choice(REALS)])
    a, b = (formula(chance, chance.randrange(depth), leaves, is_total) for _ in "ab")
    leaf = chance.choice(leaves)
    total = [
        *(lambda: a + b, lambda: a - b, lambda: a * b, lambda: abs(a), lambda: sp.Max(a, b)),
        *(lambda: sp.floor(a / 2), lambda: sp.ceiling(a), lambda: 2**n * a, lambda: (-1) ** n + a),
        lambda: sp.Piecewise((a, leaf > 1), (b, True)),
    ]
    partial = [
        *(lambda: a / b, lambda: sp.floor(a / b), lambda: a**leaf, lambda: leaf**m * leaf**n),
        *(lambda: sp.log(a, 2), lambda: sp.log(a), lambda: sp.exp(leaf) * a, lambda: sp.sqrt(a)),
        *(lambda: sp.Mod(a, 3), lambda: sp.factorial(n) - sp.factorial(m), lambda: sp.cos(a)),
        *(lambda: sp.Sum(i**2 * a, (i, m, n)), lambda: sp.Sum(2**i + a, (i, 0, n))),
    ]
    try:
        return chance.choice(total if is_total else total + partial)()
    except (TypeError, ValueError):  # sympy refuses to order what is not real
        return a


def value_at(expression, point):
    """None unless every part is a real number there."""
    for part in sp.postorder_traversal(expression):
        if isinstance(part, sp.Expr) and i not in part.free_symbols:
            value = part.subs(point).doit()
            if not value.is_real or abs(value) > 10**9:
                return None
    return value


def is_ruled_out(expression, value, point, chance, abstraction, conditions=()):
    """Whether all the facts together deny the true value; None if the budget does not tell.

    No search for counterexamples runs, which would hide a wrong denial.
    """
    low = sp.floor(value * 10**6) / 10**6 - R(1, 10**6)
    elsewhere = sp.Or(
        sp.Lt(expression, low, evaluate=False),
        sp.Gt(expression, low + R(3, 10**6), evaluate=False),
    )
    hypotheses = list(conditions)
    for symbol, place in point.items():
        hypotheses += [symbol >= place - chance.choice([0, 0, 1]), symbol <= place]
    problem = ParametricProblem(elsewhere, tuple(point), tuple(hypotheses))
    lemmas = CatalogLemmas(Clock())
    try:
        with Clock(work=2) as clock:
            relaxation = Relaxation(problem, abstraction, lemmas, clock)
            *_, facts = relaxation.stages()
            answers = (solve(facts, strategy, clock, 30_000).status for strategy in STRATEGIES)
            return next((status == "unsat" for status in answers if status != "unknown"), None)
    except Undecided:
        return None


@pytest.mark.parametrize("seed", range(4))
def test_no_relaxation_rules_out_a_true_value(seed):
    chance, tried, outcomes = random.Random(seed), 0, []
    while tried < 10:
        expression = formula(chance, 3)
        point = {s: R(chance.randint(-2, 4)) for s in (n, m)}
        point |= {s: chance.choice(REALS) for s in (x, y)}
        if expression.free_symbols and (value := value_at(expression, point)) is not None:
            tried += 1
            outcomes.append(is_ruled_out(expression, value, point, chance, Abstraction.LEMMAS))
            assert not outcomes[-1], expression
            # As a condition, the true value must leave the point in the domain.
            condition = [sp.Le(expression, sp.ceiling(value), evaluate=False)]
            outcomes.append(is_ruled_out(x, point[x], point, chance, Abstraction.LEMMAS, condition))
            assert not outcomes[-1], condition
    assert outcomes.count(False) >= 16


def test_a_wrong_value_is_ruled_out():
    point = {n: R(3), x: R(1, 2)}
    assert is_ruled_out(n * x, R(7), point, random.Random(0), Abstraction.LEMMAS)


def exact_value(layers, *inputs):
    return R(reference.forward(layers, [Fraction(v.p, v.q) for v in inputs])[0])


@pytest.mark.parametrize("seed", range(3))
def test_no_lemma_rules_out_a_true_value_of_a_network(seed):
    chance = random.Random(seed)
    accuracy, k = chance.choice([Fraction(5, 16), Fraction(1), Fraction(4)]), chance.randint(1, 3)
    a, b, c = chance.choice(REALS), chance.choice(REALS), R(chance.randint(0, 24), 24)
    point = {n: R(k), q: R(3), eps: R(accuracy), x: a, y: b}
    outcomes = []
    coarse, finer = (exact_value(reference.phi(k + more), abs(a) / 4) for more in (0, 1))
    for expression, value in [
        (Phi(n)(x), exact_value(reference.phi(k), a)),
        (apply_to_symbols(Phi(2 * n), [c]), exact_value(reference.phi(2 * k), c)),
        (Phi(n)(abs(x) / 4) - Phi(n + 1)(abs(x) / 4), coarse - finer),
        (Sqr(q, eps)(x), exact_value(reference.sqr(accuracy), a)),
        (Prd(q, eps)(x, y), exact_value(reference.prd(accuracy), a, b)),
        (Pwr(n, q, eps)(x), exact_value(reference.pwr(k, accuracy), a)),
    ]:
        for abstraction in (Abstraction.LEMMAS, Abstraction.LEVELS):
            given = [q > 2, eps > 0]
            outcomes.append(is_ruled_out(expression, value, point, chance, abstraction, given))
    assert True not in outcomes and outcomes.count(False) >= 6


def test_verdicts_agree_with_a_grid_of_instances():
    chance, verdicts = random.Random(1), []
    grid = [{n: R(a), x: b} for a, b in product(range(5), REALS[2:8])]
    while len(verdicts) < 20:
        expression = formula(chance, 3, (n, x), is_total=True)
        if n not in expression.free_symbols:
            continue
        # A bound that the grid just meets, or just misses.
        highest = max(expression.subs(point) for point in grid)
        claim = sp.Le(expression, highest - chance.choice([0, R(1, 10**9)]), evaluate=False)
        with Clock(work=5):
            proof = prove(claim, (n, 0, 4), (x, R(-1, 2), R(3, 2)))
        verdicts.append(proof.status)
        if proof:
            assert claim.rhs == highest, claim
        elif proof.status == "refuted":
            point = proof.counterexample
            assert point[n] in range(5) and R(-1, 2) <= point[x] <= R(3, 2)
            assert expression.subs(point) > claim.rhs
    assert min(verdicts.count("proved"), verdicts.count("refuted")) >= 4
    assert verdicts.count("unknown") <= 1


@pytest.mark.parametrize("seed", range(6))
def test_a_bound_on_a_size_agrees_with_the_built_networks(seed):
    chance = random.Random(seed)
    family, build = chance.choice([(Pwr, reference.pwr), (Xpn, reference.xpn)])

    def count(degree):
        return sum(W.size + b.size for W, b in build(degree, Fraction(4)))

    tight = chance.randint(1, 3)
    bound = count(tight) + seed % 2
    proof = prove(family(n, 3, 4).params >= bound, (n, tight, sp.oo))
    assert proof.counterexample == {n: tight} if seed % 2 else proof
