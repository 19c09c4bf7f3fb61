"""Formulas stay as they were built, and shared parts are visited once."""

import numpy as np
import pytest
import sympy as sp

from nnalg.scalars.numbers import exact_number
from nnalg.scalars.unevaluated import (
    AndThen,
    after,
    branch,
    formula_text,
    node,
    simplified,
    substitute,
    subterms,
    symbols_in,
    tree_size,
)

x, y, i = sp.symbols("x y i", real=True)


def test_substitution_evaluates_nothing():
    ratio = substitute(node(sp.Mul, x, node(sp.Pow, y, -1)), {y: x})
    assert ratio.args == (x, 1 / x)
    assert simplified(ratio) == 1
    assert substitute(branch(x > 0, x, y), {x: sp.S.One}).args[0].cond.args == (1, 0)


def test_a_bound_index_is_no_symbol():
    total = sp.Sum(i * x, (i, 1, y))
    assert symbols_in(total) == {x, y}
    assert substitute(total + i, {i: sp.S(2), y: sp.S(3)}).doit() == 6 * x + 2


def test_what_was_only_evaluated_leaves_the_simplified_form():
    assert simplified(after(x, 1 / y)) == x
    assert symbols_in(after(x > 0, 1 / y)) == {x, y}
    assert simplified(node(AndThen, x > 0, sp.true)) == (x > 0)


def test_nested_remainders_keep_their_values():
    n = sp.Symbol("n", integer=True)
    formula = simplified(node(sp.Mod, node(sp.Mul, 2, node(sp.Mod, n, 3)), 5))
    assert [formula.subs(n, k) for k in range(-6, 7)] == [2 * (k % 3) % 5 for k in range(-6, 7)]


def test_shared_parts_cost_one_visit():
    part = x
    for _ in range(2000):
        part = node(sp.Add, part, node(sp.Mul, part, y))
    assert tree_size(part) > 2**2000
    assert len(list(subterms(part))) == 4002
    assert symbols_in(simplified(substitute(part, {y: i}))) == {x, i}
    assert "..." in formula_text(part)


@pytest.mark.parametrize("kind", [np.float16, np.float32])
def test_a_short_numpy_float_is_its_binary_value_inside_sympy(kind):
    for value in [np.nextafter(kind(1), kind(0)), kind(0.1), kind(1234.5)]:
        assert exact_number(sp.S(value)) == sp.Rational(float(value))


def test_a_sympy_float_of_any_precision_is_not_rounded_again():
    for digits in (3, 8, 30):
        assert exact_number(sp.Float("0.1", digits)) == sp.Rational(1, 10)
        assert exact_number(1 - sp.Float(2, digits) ** -(sp.Float(1, digits)._prec - 1)) < 1
