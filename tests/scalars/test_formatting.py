import random
from fractions import Fraction

import pytest
import sympy as sp

from nnalg.scalars.formatting import bound_text, decimal_text, exact_or_about, rounded_text
from nnalg.support.errors import brief

R, x = sp.Rational, sp.Symbol("x")


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (0, "0"),
        (0.25, "0.25"),
        (4_200_001, "4.2e6"),
        (R(1, 10**400), "1e-400"),
        (1 - 2j, "1-2i"),
        (sp.I * sp.pi, "3.14i"),
    ],
)
def test_rounded(value, text):
    assert rounded_text(value, 3) == text


def test_a_rounded_bound_still_holds():
    rng = random.Random(0)
    for _ in range(500):
        value = rng.uniform(-1, 1) * 10.0 ** rng.randint(-300, 300)
        low, high = (Fraction(bound_text(value, 3, is_upper)) for is_upper in (False, True))
        assert low <= value <= high and high - low <= abs(value) / 100


def test_constants_of_any_size():
    assert decimal_text(sp.sqrt(2)) == "1.4142135623730951"
    assert decimal_text(sp.Integer(10) ** 400 / 3) == "3.333333333333333e+399"
    assert exact_or_about(R(1, 3), 30) == "1/3"
    assert exact_or_about(R(1, 4) + R(1, 10**9000), 30) == "about 0.25"


def test_a_formula_with_shared_parts_is_not_written_out():
    formula = x
    for _ in range(60):
        formula = sp.Add(formula, sp.cos(formula, evaluate=False), evaluate=False)
    assert "cos(" in brief(formula, 200) and "..." in brief(formula, 2000)
    assert brief([formula, 1]).startswith("[")
    assert brief(sp.sin(x) ** 2 / 3) == "sin(x)**2/3"
