"""Each part of a claim must have a value wherever its guards let it be evaluated."""

import pytest
import sympy as sp
from sympy import Abs, Eq, Implies, Ne, Piecewise, Rational, Sum, log, sqrt

from nnalg import Aff, Id, Phi, Prd, Sqr, Tun, eps, prove, q
from nnalg.algebra.application import Held
from nnalg.scalars.unevaluated import AndThen, OrElse, after, branch, no_value, node
from nnalg.verify.claims.statement import UndefinedPoint

x, y, a, i = sp.symbols("x y a i")
k, n = sp.symbols("k n", integer=True)
UNIT, BOTH = (x, 0, 1), (x, -1, 1)
RATIO = node(sp.Mul, x, node(sp.Pow, x, -1))


def undefined_point(claim, *ranges, given=()):
    with pytest.raises(UndefinedPoint) as caught:
        prove(claim, *ranges, given=given)
    return caught.value.point


@pytest.mark.parametrize(
    "value",
    [
        Piecewise((Phi(k)(x), k > 0), (x, True)),
        Piecewise((x, Eq(k, 0)), (Phi(k)(x), True)),
        Piecewise((Phi(k)(x), (k > 0) & (Tun(k).depth > 0)), (x, True)),
        Piecewise((x**2 * Tun(k).depth / k, k > 0), (x, True)),
    ],
)
def test_a_construction_in_a_branch_narrows_nothing(value):
    assert prove(Abs(value - x**2) <= Rational(1, 16), (k, 0, 6), UNIT).counterexample[k] == 0
    assert prove(Abs(value - x**2) <= Rational(1, 4), (k, 0, 3), UNIT)


def test_a_count_in_a_branch_that_is_not_declared_an_integer():
    value = Piecewise((Phi(a)(x), a > 0), (x, True))
    assert prove(Abs(value - x**2) <= Rational(1, 16), (a, 0, 6), UNIT).counterexample[a] == 0
    with pytest.raises(UndefinedPoint, match=r"Symbol\('a', integer=True\)"):
        prove(Abs(value - x**2) <= Rational(1, 4), (a, 0, 3), UNIT)


@pytest.mark.parametrize("count", [k, a])
@pytest.mark.parametrize(
    "join",
    [
        lambda test, claim: test & claim,
        lambda test, claim: test & claim & (x <= 1),
        lambda test, claim: ~Implies(test, ~claim),
        lambda test, claim: sp.Nor(~test, ~claim),
        lambda test, claim: sp.ITE(test, claim, x > 5),
    ],
)
def test_a_side_that_tests_a_count_keeps_its_other_values(join, count):
    claim = join(count > 0, Phi(count)(x) >= 0)
    assert prove(claim, (count, 0, 3), UNIT).counterexample[count] == 0
    assert prove(claim, (count, 1, 3), UNIT, given=[sp.Contains(count, sp.Integers)])


def test_a_test_that_lets_a_missing_construction_through_is_an_error():
    assert undefined_point((k > 0) | (Phi(k)(x) >= 0), (k, 0, 3), UNIT)[k] == 0
    assert undefined_point(Implies(k >= 0, Phi(k)(x) >= 0), UNIT)[k] == 0
    assert prove(Implies(a >= 2, Eq(Tun(a).params, 6 * a - 5)))
    assert prove(Eq(k, 0) | (Phi(k)(x) >= 0), (k, 0, 0), UNIT)


def test_a_construction_behind_an_implication_narrows_nothing():
    claim = Implies(n >= 1, Eq(Tun(n).depth, n)) & Implies(Eq(n, 0), x > 5)
    assert prove(claim, (n, 0, 3), UNIT).counterexample[n] == 0
    assert prove(node(AndThen, n >= 1, Eq(Tun(n).depth, n)), (n, 0, 3)).counterexample == {n: 0}


def test_a_construction_must_exist_where_its_branch_is_taken():
    claim = Piecewise((Phi(k)(x), k < 3), (x, True)) <= 1
    assert undefined_point(claim, (k, 0, 6), UNIT)[k] == 0
    assert undefined_point(Sum(Tun(i).depth, (i, 0, n)) >= 0, (n, 0, sp.oo)) == {n: 0, i: 0}


@pytest.mark.parametrize(
    "claim",
    [
        (Phi(n) + Phi(n + 1)).depth >= 3,
        (Tun(n + 5) | Tun(n)).depth >= 6,
        Piecewise((Tun(n).depth, x > 0), (2 * Tun(n).depth, True)) > x / 2,
        (Tun(n).depth >= x) & (x <= 1),
        (Tun(n).depth >= x) & (Tun(n + 1).depth >= 2),
        (Tun(n).depth >= x) | (x > 7),
        after(n >= 1, Held(Tun(n))),
    ],
)
def test_a_construction_on_every_path_narrows_the_domain(claim):
    proof = prove(claim, UNIT)
    assert proof and "n >= 1" in proof.statement


def test_a_size_with_cases_narrows_by_all_its_counts():
    proof = prove((Tun(k) @ Tun(k - 3)).params >= 19)
    assert proof.status == "proved" and "k - 3 >= 1" in proof.statement
    assert prove((Tun(k) @ Tun(k - 3)).params >= 20).counterexample == {k: 4}


def test_a_branch_that_another_variable_rules_out_needs_no_value():
    y = sp.Symbol("y")
    claim = Piecewise((sp.log(x), y > 2), (0, True)) <= 1
    assert prove(claim, BOTH, (y, 0, 2)).status == "proved"
    with pytest.raises(UndefinedPoint, match=r"log\(x\) is undefined"):
        prove(claim, BOTH, (y, 0, 3))


def test_a_divisor_whose_variable_cancels_is_still_refused():
    zero = sp.Add(x, -x, evaluate=False)
    with pytest.raises(UndefinedPoint, match="undefined at x = "):
        prove(sp.Le(sp.Pow(zero, -1, evaluate=False), 1, evaluate=False), BOTH)


def test_an_omitted_pair_narrows_from_a_branch_if_nothing_else_uses_it():
    assert prove(Piecewise((Sqr().params, x > 0), (30, True)) >= 25, BOTH)
    claim = Piecewise((Prd(q, eps).depth, q > 2), (0, True)) >= 1
    assert prove(claim).counterexample[q] <= 2


@pytest.mark.parametrize(
    ("claim", "ranges", "point"),
    [
        (node(Eq, RATIO, 1), [BOTH], {x: 0}),
        (node(Eq, node(sp.Mul, 0, log(x)), 0), [UNIT], {x: 0}),
        (node(sp.Ge, node(sp.Pow, sqrt(x), 2), -1), [(x, -1, -1)], {x: -1}),
        (node(sp.Ge, node(Abs, node(log, -1)), 0), [], {}),
        (node(Eq, node(sp.Mod, 1, n), node(sp.Mod, 1, n)), [(n, -3, 3)], {n: 0}),
        (after(x <= 1, 1 / (3 * x - 1)), [UNIT], {x: Rational(1, 3)}),
        (Aff(1 / a, 0)(x) * a <= 1, [UNIT, (a, 0, 1)], {a: 0}),
        (x**y >= 0, [(x, 0, 1), (y, -1, -1)], {x: 0, y: -1}),
        (node(sp.Lt, 1 / x, sp.oo), [UNIT], {x: 0}),
        (node(sp.Le, branch(x < 1, x, no_value("No such thing.")), 1), [UNIT], {x: 1}),
        (node(OrElse, 1 / x > 0, x <= 0), [BOTH], {x: 0}),
        (Sum(1 / (i - 2), (i, 1, n)) <= n, [(n, 0, 2)], {n: 2, i: 2}),
    ],
)
def test_a_part_that_cancels_must_still_be_defined(claim, ranges, point):
    assert undefined_point(claim, *ranges) == point


@pytest.mark.parametrize(
    "claim",
    [
        (x <= 0) | (log(x) < Id()(x) + 1),
        Implies(x > 0, sqrt(x) <= 1),
        node(OrElse, Eq(x, 0), node(Eq, RATIO, 1)),
        branch(x > 0, log(x) <= 0, node(sp.Le, x, 0)),
        node(sp.Le, branch(x < 2, x, no_value("No such thing.")), 1),
        Piecewise((sqrt(x), x > 0), (sqrt(-x), True)) <= 1,
    ],
)
def test_a_guard_keeps_a_part_from_its_undefined_points(claim):
    assert prove(claim, BOTH)


def test_a_point_where_a_condition_is_undefined_is_outside_the_domain():
    assert prove(Id()(x) > 0, BOTH, given=[log(x) < 0])
    assert prove(Ne(Id()(x), 0), BOTH, given=[node(Eq, RATIO, 1)])
    either = (log(x) > -1) | (log(-x) > -1)
    assert prove(Id()(x) > 0, BOTH, given=[either]).counterexample[x] < 0
    assert prove(Id()(x) < 0, BOTH, given=[either]).counterexample[x] > 0


def test_a_jump_across_zero_is_no_pole():
    assert prove(Abs(1 / Piecewise((1, x**2 > 2), (-1, True), evaluate=False)) <= x, (x, 1, 2))
    assert prove(Id()(x) ** 2 / (x**2 - 2) ** 2 > 0, (x, 1, 2), given=[Ne(x**2, 2)])


def test_a_negative_base_has_whole_powers():
    assert prove(Abs(x**n) <= 1, (x, -1, 1), (n, 0, 4))
    assert undefined_point(x**y <= 9, (x, -1, -1), (y, 0, 1))[y] not in (0, 1)
