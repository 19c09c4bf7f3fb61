"""A symbolic size carries the conditions of its whole network."""

import pickle

import pytest
import sympy as sp

from nnalg import MC, Aff, Id, Mxm, NnalgError, Nrm, Phi, Pwr, Sqr, Tun, eps, parse, prove, q
from nnalg.algebra.existence import existence_conditions

n, k, d, L, x = sp.symbols("n k d L x")


def count(symbol, least):
    return {sp.Contains(symbol, sp.S.Integers), symbol >= least}


@pytest.mark.parametrize(
    ("net", "conditions"),
    [
        (Phi(n) + Phi(n + 1), count(n, 1) | count(n + 1, 1)),
        (Tun(n) | Tun(n + 5) | Phi(k), count(n, 1) | count(n + 5, 1) | count(k, 1)),
        (Tun(n, d), count(n, 1) | count(d, 1)),
        (Tun(n) @ Nrm(d), count(n, 1) | count(d, 1)),
        (Tun(n) @ Pwr(0), count(n, 1) | {q > 2}),
        (Phi(k).depth * Phi(n), count(n, 1) | count(k, 1)),
        (Aff(Phi(k).depth, 0) @ Phi(n), count(n, 1) | count(k, 1)),
        (Phi(n) @ MC([0, 1], [0, 1], L), count(n, 1) | {L >= 0}),
        (Sqr(q, L) @ Mxm(d), count(d, 1) | {q > 2, L > 0}),
    ],
    ids=lambda value: getattr(value, "outline", str)(),
)
def test_each_size_has_the_conditions_of_its_network(net, conditions):
    assert set(existence_conditions(net)) == conditions
    sizes = [net.depth, net.hidden, net.params, net.neurons, net.input_dim, net.width(1)]
    for size in (size for size in sizes if not isinstance(size, int)):
        assert set(existence_conditions(size)) == conditions
        assert pickle.loads(pickle.dumps(size)) == size
    tunnel = Tun(net.depth)
    assert set(existence_conditions(tunnel)) >= conditions
    assert parse(str(tunnel)) == tunnel


def test_a_branch_restricts_nothing():
    formula = sp.Piecewise((Phi(k)(x) + Tun(n).depth, k > 0), (x, True)) + Id(d).params
    assert set(existence_conditions(formula)) == count(d, 1)
    assert existence_conditions(Sqr(3, eps)) == existence_conditions(7) == ()


def test_claims_range_over_the_whole_domain():
    net = Phi(n) + Phi(n + 1)
    assert prove(sp.Ge(net.depth, 3, evaluate=False)).status == "proved"
    assert prove(net.depth >= 4).counterexample == {n: 1}
    assert prove(net.neurons >= 14).status == "proved"
    assert prove(net.neurons >= 15).counterexample == {n: 1}


def test_a_size_has_no_value_where_its_network_does_not_exist():
    depth = (Phi(n) + Phi(n + 1)).depth
    assert depth.subs(n, 1) == 3
    with pytest.raises(NnalgError, match="at least 1"):
        depth.subs(n, 0)
