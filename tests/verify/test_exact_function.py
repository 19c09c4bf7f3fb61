from fractions import Fraction
from itertools import pairwise
from random import Random

import pytest
import sympy as sp

from nnalg import Act, Cpy, Id, Leaf, Mxm, NnalgError, Nrm, Phi, Pwr, Sne, pieces, to_sympy
from tests import reference
from tests.trees import as_tuple, fraction, random_tree

x, y = sp.symbols("x y", real=True)


def test_phi_has_a_piece_for_each_cell():
    found = pieces(Phi(12), 0, 1)
    grid = [sp.Rational(i, 4096) for i in range(4097)]
    assert found == [(a, b, a + b, -a * b) for a, b in pairwise(grid)]


def test_equal_neighbours_merge():
    assert pieces(Id() + Nrm(1) - 2 * Act(1)) == [(-sp.oo, sp.oo, 0, 0)]
    assert pieces(Nrm(1), 0, 3) == [(0, 3, 1, 0)]


def test_a_narrow_range_of_a_deep_network():
    assert len(pieces(Phi(60), 0.5, sp.S.Half + sp.Rational(3, 2**60))) == 3


def test_knots_may_be_irrational():
    net = Sne(1, 3, 4)
    for left, right, slope, intercept in pieces(net, 0, 3):
        assert (
            sp.expand(net.exact((left + right) / 2) - slope * (left + right) / 2 - intercept) == 0
        )


def test_leaky_relu_has_pieces():
    net = Leaf([(1, 0), (1, 0)], activation="leaky_relu")
    assert [slope for _, _, slope, _ in pieces(net)] == [-net.exact(-1), 1]


@pytest.mark.parametrize("seed", range(30))
def test_pieces_of_random_trees(seed):
    net, weights = random_tree(Random(seed), 1, 1)
    found = pieces(net, -3, 3)
    assert (found[0][0], found[-1][1]) == (-3, 3)
    assert all(a[1] == b[0] and a[2] != b[2] for a, b in pairwise(found))
    for left, right, slope, intercept in found[:: len(found) // 8 + 1]:
        for at in (left, (left + 2 * right) / 3, right):
            assert reference.forward(weights, Fraction(at.p, at.q)) == [slope * at + intercept]


@pytest.mark.parametrize("seed", range(20))
def test_formulas_of_random_trees(seed):
    random = Random(seed)
    net, weights = random_tree(random, random.randint(1, 2), height=1)
    symbols = (x, y)[: net.input_dim]
    point = [fraction(random, 5) for _ in symbols]
    values = dict(zip(symbols, map(sp.S, point), strict=True))
    found = [formula.xreplace(values) for formula in as_tuple(to_sympy(net, *symbols))]
    assert found == reference.forward(weights, point)


def test_the_shape_of_a_formula():
    assert to_sympy(Nrm(1), x).func is Nrm(1)(x).doit().func is sp.Piecewise
    assert to_sympy(Mxm(2), x, y).has(sp.Max)
    assert to_sympy(Leaf([(2, 1), (3, 0)], activation="tanh"), x) == 3 * sp.tanh(2 * x + 1)


@pytest.mark.parametrize(
    ("attempt", "message"),
    [
        (lambda: pieces(Mxm(2)), "1 input"),
        (lambda: pieces(Cpy(2, 1)), "1 output"),
        (lambda: pieces(Pwr(2)), "eps, q"),
        (lambda: pieces(Id(), 1, 0), "empty"),
        (lambda: pieces(Leaf([(1, 0), (1, 0)], activation="tanh")), "no linear pieces"),
        (lambda: to_sympy(Mxm(2), x), "^Dimensions 2 and 1"),
    ],
)
def test_bad_input(attempt, message):
    with pytest.raises(NnalgError, match=message):
        attempt()


def test_pieces_keeps_its_timeout():
    with pytest.raises(NnalgError, match=r"pieces of Phi\(12\) were not found: time ran out"):
        pieces(Phi(12), timeout=1e-9)
