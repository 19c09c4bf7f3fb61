"""Sizes under sympy's own `lambdify`, `latex` and `limit`."""

import numpy as np
import pytest
import sympy as sp

from nnalg import Csn, Mxm, NnalgError, Phi, Prd, Pwr, Tun, eps, q

n, d = sp.symbols("n d")
LOG = sp.log(1 / eps)


@pytest.mark.parametrize("modules", [None, "math", "mpmath"])
def test_lambdify_gives_the_counts_of_the_networks(modules):
    def run(size, **values):
        symbols = [{"q": q, "eps": eps}.get(name, sp.Symbol(name)) for name in values]
        return sp.lambdify(symbols, size, modules)(*values.values())

    # 5/16 lies exactly on a jump of the number of levels.
    assert run(Prd(3, eps).params, eps=5 / 16) == Prd(3, 5 / 16).params == 3097
    assert run(Pwr(n).params, n=3, q=3, eps=0.01) == pytest.approx(28965)
    assert run(Csn(n, 3, 0.01).params, n=2) == pytest.approx(111591)
    assert run(Mxm(d).params, d=5) == 115
    assert run((Phi(n) + Phi(n + 1)).depth, n=4) == 6
    with pytest.raises(NnalgError, match="at least 1"):
        run(Phi(n).params, n=0)


def test_lambdify_takes_arrays():
    counts = sp.lambdify(d, Mxm(d).params)(np.arange(1, 10))
    assert counts.tolist() == [2, 13, 42, 55, 115, 135, 185, 211, 327]


def test_latex_writes_epsilon_and_ceilings():
    for size in (Prd(3, eps).params, Pwr(n).depth, Phi(eps=sp.Symbol("eps")).neurons):
        text = sp.latex(size)
        assert r"\lceil" in text
        assert text.count("eps") == text.count(r"\varepsilon") > 0


@pytest.mark.parametrize(
    ("ratio", "symbol", "place", "value"),
    [
        (Prd(3, eps).params / LOG, eps, 0, 900 / sp.log(2)),
        (Prd().params / LOG, eps, 0, 300 * q / (q - 2) / sp.log(2)),
        (Prd(3, eps).params, eps, sp.oo, 97),
        (Prd(3, 2**-n).params / n, n, sp.oo, 900),
        (Mxm(d).depth / sp.log(d), d, sp.oo, 1 / sp.log(2)),
        (Tun(n).params / n, n, sp.oo, 6),
    ],
    ids=str,
)
def test_limits(ratio, symbol, place, value):
    assert sp.simplify(sp.limit(ratio, symbol, place) - value) == 0


def test_a_limit_that_the_rounding_decides_is_no_number():
    assert not sp.limit(Prd(3, eps).params - 900 * LOG / sp.log(2), eps, 0).is_number
