"""A user's construction is its definition, whatever else it declares or inherits."""

import pickle

import numpy as np
import pytest
import sympy as sp

from nnalg import (
    Act,
    Aff,
    Id,
    Leaf,
    Mxm,
    NnalgError,
    Phi,
    Prd,
    Pwr,
    Sqr,
    Tun,
    equivalent,
    pieces,
    prove,
)
from nnalg.algebra.construction import Construction, Kernel
from nnalg.algebra.layers.layer_runs import Run

x, n, c = sp.symbols("x n c")
TENT = Leaf([([[1], [1]], [0, -0.5]), ([[2, -4]], [0])])


class Saw(Construction):
    def definition(self):
        (count,) = self.arguments
        return TENT if count == 1 else TENT @ Saw(count - 1)


class Scaled(Construction):
    def __init__(self, factor):
        self.factor = factor

    def definition(self):
        return self.factor * Act(1)


class Misdeclared(Construction, closed_forms=True):
    def __init__(self, factor):
        self._describe((), input_dim=3, depth=7)
        self._set(factor=factor, is_tunnel=True)

    def definition(self):
        return self.factor * TENT

    def route(self, values):
        return values

    def kernel(self):
        return Kernel(lambda values: values)

    def exact_values(self, values):
        return values

    def hidden_runs(self):
        return [Run(9, 6)]


def overriding(kind):
    return type(kind.__name__, (kind,), {"definition": lambda self: 3 * TENT})


@pytest.mark.parametrize(
    "net",
    [
        Misdeclared(3),
        overriding(Tun)(4),
        overriding(Tun)(n),
        overriding(Id)(2),
        overriding(Phi)(3),
        overriding(Sqr)(3, 0.1),
        overriding(Pwr)(2, 3, 0.1),
        overriding(Mxm)(4),
    ],
    ids=str,
)
def test_shortcuts_that_disagree_are_not_followed(net):
    assert (net.layers, net.params, net.neurons) == ((1, 2, 1), 7, 2)
    assert prove(sp.Eq(net(x), x), (x, 0, 1)).status == "refuted"
    assert prove(equivalent(net, 3 * TENT)).status == "proved"
    net = net.subs(n=4)
    assert (net(0.25), net.exact(0.25)) == (1.5, sp.Rational(3, 2))
    assert pieces(net) == pieces(3 * TENT)
    assert net.lower(exact=True) == (3 * TENT).lower(exact=True)


def test_a_definition_is_all_that_a_construction_needs():
    saw = Saw(3)
    assert (saw.params, saw.depth, str(saw)) == (19, 4, "Saw(3)")
    assert np.array_equal(saw([0, 1 / 8, 1 / 4]), [0, 1, 0])
    assert prove(saw(x) <= 1, (x, 0, 1)).status == "proved"
    assert pickle.loads(pickle.dumps(saw)) == saw != Saw(2)
    assert saw.expand() == TENT @ Saw(2)
    assert "Saw" in saw._repr_latex_()
    with pytest.raises(AttributeError, match="immutable"):
        saw.depth = 2


def test_symbols_and_omitted_arguments_reach_the_definition():
    class Cube(Construction):
        def definition(self):
            return Prd() @ (Aff(1, 0) & Sqr())

    assert Scaled(c).subs(c=2) == Scaled(2)
    assert Scaled(c).subs(c=2).exact(3) == 6
    assert (Cube() + Sqr(3, 0.01)).depth == 25


def test_constructions_with_equal_arguments_and_other_definitions_differ():
    assert (Misdeclared(1) - Misdeclared(2)).exact(0.5) == -1


def test_other_activations_are_read_from_the_definition():
    class Mixed(Construction):
        def definition(self):
            return Leaf([(1, 0), (1, 0)], activation="tanh") @ Id()

    assert (Mixed() | Mixed()).activations == ("relu", "tanh")


def test_a_recursion_shares_its_subtrees():
    class Tree(Construction):
        def definition(self):
            (k,) = self.arguments
            return Mxm(2) @ (Tree(k - 1) | Tree(k - 1)) if k else Aff(1, 0)

    assert Tree(60).neurons == 3 * (2**60 - 1)


def test_a_recursion_without_an_end_is_refused():
    with pytest.raises(NnalgError, match="base case"):
        Saw(n)
