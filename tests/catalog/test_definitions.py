"""Each construction has the paper's weights, and its shortcuts agree with them."""

from fractions import Fraction as F
from random import Random

import numpy as np
import pytest
import sympy as sp

from nnalg import (
    MC,
    Act,
    Aff,
    Cpy,
    Csn,
    E,
    Etr,
    Id,
    Mxm,
    NnalgError,
    Nrm,
    Phi,
    Pnm,
    Prd,
    Pwr,
    Sne,
    Sqr,
    Sum,
    Trp,
    Tun,
    Xpn,
    random_network,
)  # fmt: skip
from tests import reference as paper
from tests.trees import as_tuple, exact_weights, fraction, same_weights

POINTS, VALUES = [[0, 1], [F(1, 2), -1], [2, 2]], [1, 0, F(-1, 3)]
CASES = [
    (Cpy(3, 2), lambda: paper.cpy(3, 2)),
    (Sum(3, 2), lambda: paper.adder(3, 2)),
    (Id(3), lambda: paper.identity(3)),
    (Act(3), lambda: paper.act(3)),
    *((Tun(n, d), lambda n=n, d=d: paper.tun(n, d)) for n in (1, 2, 5) for d in (1, 2)),
    *((Phi(k), lambda k=k: paper.phi(k)) for k in (1, 2, 7)),
    (Phi(eps=F(1, 256)), lambda: paper.phi(3)),
    (Sqr(3, 0.1), lambda: paper.sqr(F(1, 10))),
    (Prd(3, 1), lambda: paper.prd(1)),
    *((Pwr(n, 3, 3), lambda n=n: paper.pwr(n, 3)) for n in range(4)),
    (Pnm([2, 0, -1], 3, 3), lambda: paper.pnm([2, 0, -1], 3)),
    *((Xpn(n, 3, 4), lambda n=n: paper.xpn(n, 4)) for n in (0, 1, 3)),
    *((Csn(n, 3, 4), lambda n=n: paper.csn(n, 4)) for n in (0, 2)),
    (Trp(0.1), lambda: paper.etr(1, F(1, 10))),
    (Etr(4, 0.25), lambda: paper.etr(4, F(1, 4))),
    (E(2, 3, 0.5, 3, 4), lambda: paper.compose(paper.xpn(2, 4), paper.etr(3, F(1, 2)))),
    *((Nrm(d), lambda d=d: paper.nrm(d)) for d in (1, 4)),
    *((Mxm(d), lambda d=d: paper.mxm(d)) for d in (1, 2, 3, 6, 11)),
    (MC(POINTS, VALUES, 2), lambda: paper.mc(POINTS, VALUES, 2)),
    (MC([0.5], [2], 1), lambda: paper.mc([[F(1, 2)]], [2], 1)),
]


@pytest.mark.parametrize(("net", "define"), CASES, ids=[net.outline() for net, _ in CASES])
def test_weights_sizes_and_values(net, define):
    weights, random = define(), Random(0)
    assert same_weights(exact_weights(net), weights)
    assert net.layers == paper.widths(weights)
    assert net.params == sum(W.size + b.size for W, b in weights)
    for size in (1, 1, 1, 2, 5, 40):
        point = [fraction(random, size) for _ in range(net.input_dim)]
        wanted = paper.forward(weights, point)
        assert list(as_tuple(net.exact(*point))) == wanted
        np.testing.assert_allclose(
            net(*map(float, point)), np.squeeze(np.array(wanted, float)), 1e-12, 1e-12
        )


def test_sine_is_cosine_shifted_by_exactly_half_pi():
    assert Sne(1, 3, 4).lower(exact=True) == (Csn(1, 3, 4) @ Aff(1, -sp.pi / 2)).lower(exact=True)
    assert Sne(1, 3, F(5, 16)).exact(sp.pi / 2 + sp.Rational(4, 3)) == F(1, 8)


def test_values_worked_by_hand():
    pair, x = (3, F(5, 16)), F(4, 3)
    products = [Prd(*pair).exact(*p) for p in ((F(1, 3), F(1, 3)), (0.75, -1.25), (32, 32))]
    assert products == [F(1, 12), -1, 0]
    assert [Pwr(n, *pair).exact(x) for n in range(4)] == [1, x, F(7, 4), F(55, 24)]
    assert (Pwr(1, *pair).exact(40), Xpn(3, *pair).exact(x)) == (F(31, 2), F(517, 144))
    assert (Sqr(3, F(1, 16)).exact(F(1, 3)), Sqr(3, F(1, 16)).exact(40)) == (F(1, 6), 1280)


def test_a_seed_fixes_a_random_network():
    assert random_network([2, 5, 1], seed=1) == random_network([2, 5, 1], seed=1)
    assert random_network([2, 5, 1]) != random_network([2, 5, 1])
    assert random_network([2, 5, 1]).layers == (2, 5, 1)


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: Sqr(2, 0.1), "q.* 2"),
        (lambda: Prd(3, -0.5), "eps.*(-0.5|-1/2)"),
        (lambda: Pwr(-1, 3, 0.1), "n of Pwr.*-1"),
        (lambda: Xpn(2.5, 3, 0.1), "n of Xpn.*(2.5|5/2)"),
        (lambda: Pwr(sp.Symbol("n")).subs(n=-2), "-2"),
        (lambda: Tun(0), "n of Tun.*0"),
        (lambda: Phi(), "k or eps"),
        (lambda: Phi(0.01), "0.01|1/100"),
        (lambda: Pnm([], 3, 0.1), "coefficients"),
        (lambda: MC([0, 1], [1], 1), "^Dimensions 2 and 1"),
        (lambda: MC([0, 1], [1, 2], -1), "-1"),
        (lambda: random_network([3]), "two widths"),
    ],
)
def test_bad_arguments_show_the_offending_value(build, message):
    with pytest.raises(NnalgError, match=message):
        build()
