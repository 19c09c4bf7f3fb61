import numpy as np
import pytest
import sympy as sp

from nnalg import Act, Aff, certify, prove
from nnalg.scalars.exact import ZERO, to_float
from nnalg.support.clock import Clock
from nnalg.verify.real.circuits.circuit import Circuit
from nnalg.verify.real.circuits.forms import Input


@pytest.mark.parametrize("factor", [sp.Rational(1, 3), sp.sqrt(2)], ids=str)
def test_dense_maps_in_a_row_give_their_exact_product(factor):
    random = np.random.default_rng(0)
    A, B = random.integers(-9, 10, (70, 30)), random.integers(-9, 10, (30, 30))
    a, b = random.integers(-9, 10, 70), random.integers(-9, 10, 30)
    inputs = [Input((), sp.Dummy(real=True)) for _ in range(30)]
    net = Aff(A, a) @ Aff(np.diag([factor, *[1] * 29]).tolist(), 0) @ Aff(B, b)
    forms = Circuit(inputs, Clock()).run(net, [atom.form for atom in inputs])
    scaled = A * np.array([float(factor), *[1] * 29])
    found = [[to_float(form.terms.get(atom, ZERO)) for atom in inputs] for form in forms]
    np.testing.assert_allclose(found, scaled @ B, atol=1e-12)
    np.testing.assert_allclose([to_float(f.constant) for f in forms], scaled @ b + a, atol=1e-12)


@pytest.mark.parametrize("zero", [Aff(0, 0), Act(1) @ Aff(1, -2)], ids=["constant", "switched off"])
def test_a_case_on_a_constant_is_chosen_by_its_exact_sign(zero):
    x, tiny = sp.Symbol("x"), sp.Rational(1, 10**90)
    negative = sp.log(sp.cos(tiny)) + tiny**2 / 10**20  # sympy's floats make it positive.
    five = sp.Piecewise((1, zero(x) + negative > 0), (5, True))
    assert prove(sp.Integral(five, (x, 0, 1)) <= 2).status == "refuted"
    for norm in (1, sp.oo):
        found = certify(Aff(0, 0), five, (x, 0, 1), norm=norm)
        assert 4.9 <= found.lower <= 5 <= found.upper <= 5.1
