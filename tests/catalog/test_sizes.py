"""Sizes against closed forms that were derived from exactly built networks."""

from fractions import Fraction as F

import pytest
import sympy as sp

from nnalg import MC, Cpy, Csn, E, Mxm, Phi, Prd, Pwr, Sne, Sqr, Tun, Xpn, eps, q
from tests.trees import exact_weights, same_weights


def power_params(n, M):
    return M * n * (4 * n**2 + 141 * n + 1655) // 3 - (2 * n**2 + 44 * n + 481)


def exp_params(n, M):
    leading = F(M * n * (n + 1) * (3 * n**3 + 182 * n**2 + 3088 * n + 1992), 15)
    return leading - F(3 * n**4 + 142 * n**3 + 1731 * n**2 + 1736 * n + 126, 6)


def cos_params(n, M):
    leading = F(M * n * (n + 1) * (24 * n**3 + 746 * n**2 + 6574 * n + 4011), 15)
    return leading - F(6 * n**4 + 148 * n**3 + 942 * n**2 + 872 * n + 63, 3)


@pytest.mark.parametrize(
    ("accuracy", "of_square", "of_product"),
    [(1, 1, 4), (F(5, 16), 3, 6), (0.1, 5, 9), (0.01, 10, 14), (1e-6, 30, 34)],
)
def test_levels(accuracy, of_square, of_product):
    assert (Sqr(3, accuracy).hidden, Prd(3, accuracy).hidden) == (of_square, of_product)


@pytest.mark.parametrize("k", [1, 2, 13, 40, 400])
def test_ties_are_decided_exactly(k):
    below = 1 - F(1, 10**60)
    tie = F(1, 4 ** (k + 1))
    assert (Phi(eps=tie).hidden, Phi(eps=tie * below).hidden) == (k, k + 1)
    assert (Prd(3, F(5, 4**k)).hidden, Prd(3, F(5, 4**k) * below).hidden) == (3 * k, 3 * k + 1)


@pytest.mark.parametrize("n", [1, 2, 3, 10, 200, 2000])
@pytest.mark.parametrize(("accuracy", "M"), [(4, 1), (0.01, 14)])
def test_series(n, accuracy, M):
    assert (Pwr(n, 3, accuracy).depth, Pwr(n, 3, accuracy).params) == (
        n * M + 1,
        power_params(n, M),
    )
    assert Xpn(n, 3, accuracy).params == exp_params(n, M)
    assert Csn(n, 3, accuracy).params == Sne(n, 3, accuracy).params == cos_params(n, M)
    assert E(n, 4, 1, 3, accuracy).params == exp_params(n, M) + 4 * (n**2 + 23 * n + 2)


def test_the_large_exponential():
    assert (Xpn(10, 3, 1e-6).depth, Xpn(10, 3, 1e-6).params) == (341, 13_421_521)


def test_maxima():
    assert [Mxm(d).params for d in range(1, 10)] == [2, 13, 42, 55, 115, 135, 185, 211, 327]
    assert Mxm(2**16).params == 3 * 2**32 + 3 * 2**16 - 5
    assert [MC([[i, 0] for i in range(N)], [0] * N, 1).params for N in (1, 2, 3, 5)] == [
        17,
        55,
        123,
        295,
    ]


@pytest.mark.parametrize("n", [1, 2, 3])
def test_the_step_written_by_hand_lowers_to_the_power(n):
    d = Pwr(n - 1, 3, 1).depth
    step = Prd(3, 1) @ (Tun(d) | Pwr(n - 1)) @ Cpy(2, 1)
    assert same_weights(exact_weights(step), exact_weights(Pwr(n, 3, 1)))


@pytest.mark.parametrize("assumptions", [{}, {"integer": True, "positive": True}])
def test_symbolic_sizes_agree_with_each_instance(assumptions):
    n = sp.Symbol("n", **assumptions)
    step = Prd(q, eps) @ (Tun(Pwr(n - 1).depth) | Pwr(n - 1)) @ Cpy(2, 1)
    for net in (step, Pwr(n), Xpn(n), Csn(n), Tun(n), Mxm(n), Phi(n), Pwr(n) + Tun(20)):
        for value in (1, 2, 7):
            values = {n: value, q: sp.Rational(5, 2), eps: sp.Rational(1, 10)}
            instance = net.subs({s: v for s, v in values.items() if s in net.free_symbols})
            for size in ("depth", "params", "neurons"):
                assert sp.S(getattr(net, size)).subs(values).doit() == getattr(instance, size)
    assert step.subs(n=7, q=3, eps=0.01).params == power_params(7, 14)
