"""A claim that sympy's own rules would have changed keeps its values."""

from decimal import Decimal

import pytest
import sympy as sp

from nnalg import Id, Tun, prove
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
