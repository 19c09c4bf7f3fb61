from dataclasses import replace

import pytest
import sympy as sp

from nnalg.audit.second_paper import CARDIOID, MODRELU, SECOND_PAPER

x, y = sp.symbols("x y", real=True)
z, size = x + sp.I * y, sp.sqrt(x**2 + y**2)


@pytest.mark.parametrize(
    ("formula", "definition"),
    [(MODRELU, (size - 2) * z / size), (CARDIOID, z * (1 + x / size) / 2)],
)
def test_the_formulas_agree_with_differentiation_in_x_and_y(formula, definition):
    polar = {"r": 5, "t": sp.atan2(4, 3), "b": -2}
    for m, conjugate_order in [(0, 0), (1, 0), (0, 1), (2, 1)]:
        value = definition
        for sign in [-1] * m + [1] * conjugate_order:
            value = (value.diff(x) + sign * sp.I * value.diff(y)) / 2
        claimed = formula.derivative(m, conjugate_order)
        claimed = claimed.subs({s: polar[s.name] for s in claimed.free_symbols})
        assert complex(claimed) == pytest.approx(complex(value.subs({x: 3, y: 4})))


def test_a_changed_formula_is_not_proved():
    (term,) = MODRELU.terms
    for wrong in (term._replace(weight=2 * term.weight), term._replace(alpha=term.alpha + 1)):
        assert replace(MODRELU, terms=(wrong,)).examine(600).verdict == "unknown"


def test_the_cardioid_is_not_admissible_on_the_axes():
    found = replace(SECOND_PAPER[-1], where=()).examine(600)
    assert (found.verdict, found.evidence) == (
        "unknown",
        "Not shown: That of order (0, 0) is not 0.",
    )
