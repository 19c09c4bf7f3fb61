"""A claim that sympy's own rules would have changed keeps its values."""

from decimal import Decimal
from itertools import product

import pytest
import sympy as sp

from nnalg import Id, Tun, prove
from nnalg.scalars.functions.function_table import FUNCTIONS
from nnalg.scalars.unevaluated import node, simplified

m, n = sp.symbols("m n", integer=True)
even, odd = sp.Symbol("even", even=True), sp.Symbol("odd", odd=True, positive=True)


@pytest.mark.parametrize(
    "top", [even, sp.Max(2 * m, 2 * n), (2 * n + 2) ** 2, sp.Piecewise((0, n < 0), (6, True))]
)
def test_an_even_number_may_be_a_multiple_of_three(top):
    point = {even: 6, m: 3, n: 2}
    assert simplified(node(sp.Mod, top, 3)).subs(point) == 0
    assert Tun(top / 3).subs({s: point[s] for s in top.free_symbols}).depth == top.subs(point) / 3
    assert prove(sp.Ne(top / 3, top.subs(point) / 3)).status == "refuted"


def test_what_is_no_integer_is_still_known():
    assert (odd / 2).is_integer is False and (even / 2).is_integer
    assert (6 / (odd + 2)).is_integer is None


@pytest.mark.parametrize(("factor", "inner", "outer"), [(2, 3, 5), (2, 5, 5), (-3, 4, 4)])
def test_a_remainder_of_a_remainder(factor, inner, outer):
    formula = sp.Mod(factor * sp.Mod(n, inner), outer)
    values = [factor * (k % inner) % outer for k in range(6)]
    assert [formula.subs(n, k) for k in range(6)] == values
    assert values[prove(formula < max(values), (n, 0, 5)).counterexample[n]] == max(values)


def test_a_decimal_keeps_its_digits():
    x = sp.Symbol("x")
    assert prove(Id()(x) <= Decimal("0." + "9" * 25), (x, 0, 1)).status == "refuted"
    assert prove(Id()(x) <= Decimal("0.1"), (x, 0, sp.Rational(1, 10))).status == "proved"


natural, real = sp.Symbol("n", integer=True, nonnegative=True), sp.Symbol("x", real=True)


@pytest.mark.parametrize(
    ("formula", "symbol", "at"),
    [
        (lambda n: sp.sign(sp.acos(n)) ** 2, natural, 1),
        (lambda n: sp.sign(sp.asin(n)), natural, 0),
        (lambda n: sp.sign(sp.atan(n)), natural, 0),
        (lambda n: sp.sinc(sp.pi * n / 2), natural, 2),
        (lambda n: sp.re((-1) ** (n / 2)), natural, 2),
        (lambda x: sp.acot(-x), real, 0),
        (lambda x: sp.besselj(1, -x), real, 0),
        (lambda x: sp.binomial(-3, x), real, 1),
    ],
)
def test_a_formula_has_the_value_that_its_numbers_give(formula, symbol, at):
    value = formula(sp.Integer(at))
    assert formula(symbol).subs(symbol, at) == value
    proof = prove(sp.Ne(formula(symbol), value, evaluate=False), (symbol, at, at))
    assert proof.status == "refuted"


@pytest.mark.parametrize("head", [h for h in FUNCTIONS if 1 in h.nargs], ids=str)
def test_what_sympy_concludes_about_a_function_of_the_table_is_true(head):
    for symbol, sign, at in product((n, natural), (1, -1), range(3)):
        formula, value = head(sign * symbol), head(sign * at)
        if value.is_real:
            assert float(formula.subs(symbol, at)) == pytest.approx(float(value))
            for fact in ("is_zero", "is_positive", "is_negative", "is_integer"):
                assert {getattr(formula, fact), getattr(value, fact)} != {True, False}, fact


@pytest.mark.parametrize("sign", [1, -1])
def test_atan2_of_a_constant_too_near_zero_for_sympy_stays_real(sign):
    x, tiny = sp.Symbol("x"), sp.pi - sp.floor(sp.pi.evalf(400) * 10**300) / 10**300
    assert prove(sign * sp.atan2(sign * tiny, -1) >= Id()(x), (x, 0, 3))
    assert prove(sp.atan2(1, sign * tiny) >= Id()(x), (x, 0, 2)).status == "refuted"


def test_abs_of_a_long_rollout_is_left_as_it_is():
    angle = speed = sp.Symbol("x")
    for _ in range(30):
        angle, speed = angle + speed / 10, speed + Id()(angle) / 10
    assert abs(angle).args[0] is angle
