"""A real activation is one row, and its quicker forms agree with its formula."""

import pickle

import numpy as np
import pytest
import sympy as sp
from flint import arb, fmpq

from nnalg import Aff, Leaf, load, parse, prove, save, to_sympy
from nnalg.algebra.layers.activations import BUILT_IN, RealActivation, Rectifier, U

x = sp.Symbol("x", real=True)
POINTS = [-30, -2, -0.25, 0, 0.5, 3, 30]


@pytest.mark.parametrize("kind", [k for k in BUILT_IN.values() if not k.is_complex], ids=str)
def test_the_forms_of_a_row_agree(kind):
    expected = [float(kind.formula(x).subs(x, sp.Rational(p)).evalf(40)) for p in POINTS]
    assert kind.floats(np.array(POINTS)) == pytest.approx(expected, rel=1e-14, abs=0)
    for point, value in zip(POINTS, expected, strict=True):
        assert kind.ball(arb(point)).overlaps(arb(value, abs(value) * 1e-15))
        if kind.tunnel_scale is not None:
            ahead, behind = kind.floats(np.array([point, -point], float))
            assert float(kind.tunnel_scale) * (ahead - behind) == pytest.approx(point)


@pytest.mark.parametrize(
    ("row", "value"),
    [
        (RealActivation("silu", U / (1 + sp.exp(-U))), -1 / (1 + sp.E)),
        (RealActivation("elu", sp.Max(0, U) + sp.exp(sp.Min(0, U)) - 1), 1 / sp.E - 1),
        (Rectifier("quarter", fmpq(1, 4)), -sp.Rational(1, 4)),
    ],
    ids=str,
)
def test_one_new_row_serves_values_proofs_and_files(row, value, monkeypatch, tmp_path):
    monkeypatch.setitem(BUILT_IN, row.name, row)
    net = Leaf([(1, 0), (1, 0)], activation=row.name) @ Aff(2, 1)
    assert net.exact(-1) == to_sympy(net, x).subs(x, -1) == value
    assert net(-1.0) == pytest.approx(float(value))
    assert prove(net(x) <= 3.1, (x, -1, 1)).status == "proved"
    assert prove(net(x) <= 2.8, (x, -1, 1)).status == "refuted"
    assert parse(str(net)) == pickle.loads(pickle.dumps(net)) == net
    save(net, tmp_path / "net.npz")
    assert load(tmp_path / "net.npz") == net
