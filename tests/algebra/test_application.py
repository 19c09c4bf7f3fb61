"""What sympy may do with a network: it neither samples it nor keeps it."""

import gc
import weakref

import pytest
import sympy as sp

from nnalg import Act, Aff, Id, Nrm, Phi, prove, random_network

x, y = sp.symbols("x y")
HAT = 1000 * Act(1) @ (1 - Nrm(1) @ Aff(1000, -300))  # Its area is 1, and quadrature misses it.


@pytest.mark.parametrize(
    "constant",
    [
        sp.Integral(HAT(x), (x, 0, 1)),
        sp.Integral(sp.tanh(HAT(x)) * 1000, (x, 0, 1)),
        sp.Integral(sp.Max(HAT(x), 0), (x, 0, 1)),
        sp.Integral(HAT(x) * y, (x, 0, 1), (y, 0, 2)),
        sp.sqrt(sp.Integral(HAT(x) ** 2, (x, 0, 1))),
        sp.Sum(HAT(x / 10**6) / x, (x, 1, sp.oo)),
    ],
    ids=str,
)
def test_sympy_settles_no_comparison_by_sampling_a_network(constant):
    for claim in (constant <= sp.S.Half, sp.Eq(constant, 0)):
        assert claim.is_Relational


def test_other_integrals_and_values_keep_their_digits():
    assert sp.Integral(x, (x, 0, 1)).evalf() == 0.5
    assert sp.Integral(HAT(x), (x, 0, 1)).doit() == 1
    assert HAT(x).subs(x, 0.3) == 1000
    assert abs(HAT(x).evalf(subs={x: 0.3}) - 1000) < 1e-9


@pytest.mark.parametrize(
    "use",
    [
        lambda net: net(x, y) <= 1,
        lambda net: abs(net(x, y) - x) + net(y, x),
        lambda net: prove(net(x, y) <= 1000, (x, 0, 1), (y, 0, 1)).status,
        lambda net: prove(net(x, y) <= -1000, (x, 0, 1), (y, 0, 1)).status,
        lambda net: prove((net @ (Phi(y) & Id()))(x) <= 1000, (x, 0, 1)).status,
    ],
)
def test_a_discarded_network_is_freed(use):
    net = random_network([2, 3, 1], seed=1)
    references = [weakref.ref(net), weakref.ref(net.maps[0])]
    use(net)
    del net
    gc.collect()
    assert [reference() for reference in references] == [None, None]


def test_large_networks_do_not_pile_up_between_collections():
    references = []
    gc.disable()
    try:
        for seed in range(40):
            net = random_network([2, 400, 400, 1], seed=seed)
            references.append(weakref.ref(net))
            assert (net(x, y) <= 1).is_Relational
    finally:
        gc.enable()
    assert sum(reference() is not None for reference in references) <= 8


def test_a_comparison_does_not_walk_a_rollout_as_a_tree(monkeypatch):
    a, b = angle, speed = sp.symbols("a b", real=True)
    for _ in range(12):
        angle, speed = angle + speed / 10, speed - Nrm(2)(angle, speed) / 10
    visits = []
    counted = property(lambda symbol: visits.append(symbol) or {symbol})
    monkeypatch.setattr(sp.Symbol, "free_symbols", counted)
    assert (angle <= 3).free_symbols == {a, b}
    assert 0 < len(visits) < 500  # The tree has thousands of symbols.
