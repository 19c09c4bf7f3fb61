"""Each closed form that the package trusts agrees with the definition that it stands for."""

import random

import numpy as np
import pytest
from sympy import S, Symbol

from nnalg import (
    MC,
    Act,
    Cpy,
    Csn,
    E,
    Etr,
    Id,
    Leaf,
    Mxm,
    NetworkSymbol,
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
    family,
    pieces,
)
from nnalg.algebra.construction import Construction
from nnalg.algebra.families.members import RecursiveCall
from nnalg.algebra.families.open_network import OpenNetwork
from nnalg.algebra.traversal import Rewriting
from nnalg.catalog.series import Series
from nnalg.passes.lowering.layers import affine_layers
from tests.trees import as_tuple, fraction

INSTANCES = [
    *(Act(2), Cpy(3, 2), Sum(3, 2), Id(1), Id(3), Tun(1), Tun(2), Tun(4), Tun(3, 2)),
    *(Trp(0.5), Etr(3, 0.25), Nrm(1), Nrm(3), Mxm(1), Mxm(2), Mxm(5)),
    MC([[0, 1], [1, 0], [2, 2]], [1, 0, 3], 2),
    *(Phi(1), Phi(3), Phi(eps=0.01), Sqr(3, 0.5), Prd(3, 2)),
    *(Pwr(0, 3, 4), Pwr(2, 3, 4), Pnm([1, 0, 2], 3, 4), Xpn(2, 3, 4), Csn(1, 3, 4), Sne(1, 3, 4)),
    E(1, 2, 0.5, 3, 4),
]
n = Symbol("n", integer=True, positive=True)


@family({0: Id()})
def doubling(k):
    return Act(2**k) @ (doubling(k - 1) | doubling(k - 1))


#: Networks that have no definition until their symbols are filled, with values for those.
OPEN_INSTANCES = [
    (doubling(n), {"n": 3}),
    (Tun(3, 2).iterate(n), {"n": 4}),
    (NetworkSymbol("F", 2, 1), {"F": Nrm(2)}),
]


def subclasses(kind):
    return {found for direct in kind.__subclasses__() for found in (direct, *subclasses(direct))}


def test_every_class_with_closed_forms_has_an_instance_here():
    trusted = {kind for kind in subclasses(Construction) if kind.has_closed_forms}
    instances = [*INSTANCES, *(net for net, _ in OPEN_INSTANCES)]
    # Two are base classes, and a recursive call stands only inside the equation of `doubling`.
    assert trusted - {Series, OpenNetwork, RecursiveCall} == set(map(type, instances))


@pytest.mark.parametrize(("net", "values"), OPEN_INSTANCES)
def test_the_sizes_of_an_open_network_agree_with_the_weights(net, values):
    weights = Leaf(affine_layers(net.subs(**values)))
    point = {symbol: values[symbol.name] for symbol in net.free_symbols}
    assert net.kinds == weights.kinds
    for name in ("input_dim", "output_dim", "depth", "neurons", "params"):
        assert Rewriting(point)(S(getattr(net, name)).doit()) == getattr(weights, name)


@pytest.mark.parametrize("net", INSTANCES, ids=str)
def test_closed_forms_agree_with_the_weights(net):
    weights = Leaf(affine_layers(net.definition()))
    assert (net.layers, net.depth, net.kinds) == (weights.layers, weights.depth, weights.kinds)
    assert Leaf(affine_layers(net)) == weights
    rng = random.Random(0)
    for _ in range(8):
        point = [fraction(rng, 1) for _ in range(net.input_dim)]
        expected = np.array(as_tuple(weights.exact(*point)), dtype=float)
        assert np.array(as_tuple(net.exact(*point)), dtype=float) == pytest.approx(expected, 1e-15)
        assert np.atleast_1d(net(*map(float, point))) == pytest.approx(expected)
    if type(net).hinges_between is not Construction.hinges_between:
        assert pieces(net) == pieces(weights)
