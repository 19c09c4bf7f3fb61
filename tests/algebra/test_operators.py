import pickle
from fractions import Fraction

import numpy as np
import pytest
import sympy as sp

import nnalg
from nnalg import Aff, Compose, Cpy, Id, Leaf, Mxm, NnalgError, Nrm, Prd, Pwr, Scale, Sqr, Sum, Tun


@pytest.mark.parametrize(
    "c", [2, 2.0, Fraction(2), sp.S(2), np.int32(2), np.float32(2), np.array(2.0)]
)
def test_any_number_scales_the_output_from_either_side(c):
    net = Nrm(1) + 1
    assert c * net == net * c == Scale(2, net)
    assert ((c * net).exact(-3), (net / c).exact(-3), (c - net).exact(-3)) == (8, 2, -2)


def test_a_chain_of_additions_is_one_sum():
    a, b, c = Id(), Nrm(1), Tun(3)
    assert a + b + c == sum([a, b, c]) == Sum(a, b, c) != a + (b + c)
    assert (a - b).exact(-2) == -4


def test_sum_of_two_integers_is_the_adder():
    assert Sum(3, 2).exact(1, 2, 3, 4, 5, 6) == (9, 12)


def test_offsets_and_outputs():
    both = (Id() & Nrm(1)) + [10, 20]
    assert both.exact(-1) == (9, 21)
    assert (both.output(0).exact(-1), both.output(-1).exact(-1)) == (9, 21)


@pytest.mark.parametrize(
    ("number", "meaning"),
    [(0.1, Fraction(1, 10)), (4.0**-13, Fraction(1, 4**13)), (1e-30, Fraction(1, 10**30))],
)
def test_a_lone_float_means_the_decimal_it_prints_as(number, meaning):
    assert Aff(number, 0).exact(1) == Aff([[number]], [0]).exact(1) == Id().exact(number) == meaning


def test_an_array_means_its_binary_values_and_is_copied():
    weights = np.array([[0.1]])
    net = Aff(weights, 0)
    weights[0, 0] = 5
    net.lower()[0][0][0, 0] = 7
    assert net.exact(1) == Fraction(0.1) != Fraction(1, 10)
    assert net(1.0) == 0.1


def test_a_network_is_immutable():
    with pytest.raises(AttributeError, match="immutable"):
        Id().depth = 3


def test_an_omitted_pair_takes_the_one_written_beside_it():
    assert Prd(3, 0.01) @ (Id() & Pwr(2)) == Prd(3, 0.01) @ (Id() & Pwr(2, 3, 0.01))
    assert (Id() & Pwr(2)).free_symbols == {nnalg.q, nnalg.eps}
    assert Pwr(2).subs(q=3, eps=0.01) == Pwr(2, 3, 0.01)
    with pytest.raises(NnalgError, match=r"\(3, 1/10\) and \(4, 1/10\).*Write out"):
        Sqr(3, 0.1) @ Sqr(4, 0.1) @ Pwr(2)


def test_symbolic_weights_are_filled_in_by_name():
    a = sp.Symbol("a")
    net = a * Leaf([([[a], [1]], [0, -a]), ([[1, 1]], 0)])
    assert net.subs(a, 2) == net.subs({a: 2}) == net.subs(a=2)
    assert net.subs(a=2).exact(3) == 2 * (6 + 1)
    assert net.lower(exact=True)[1][0] == sp.Matrix([[a, a]])


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: Mxm(3) @ Cpy(2, 1), "^Dimensions 3 and 2"),
        (lambda: Mxm(3) + Id(), "^Dimensions 3 and 1"),
        (lambda: Id() + Cpy(2, 1), "^Dimensions 1 and 2"),
        (lambda: Id(2) & Id(), "^Dimensions 2 and 1"),
        (lambda: Id(2) + [1, 2, 3], "^Dimensions 2 and 3"),  # noqa: RUF005
        (lambda: Leaf([([[1, 2]], 0), ([[1, 2]], 0)]), "^Dimensions 2 and 1"),
        (lambda: Mxm(3)(1, 2), "^Dimensions 3 and 2"),
        (lambda: Id() * Id(), r"Prd\(q, eps\) @ \(a & b\)"),
        (lambda: Id() @ 3, "must be networks"),
        (lambda: np.eye(2) @ Id(2), "Aff"),
        (lambda: Id() / 0, "divided by 0"),
        (lambda: Id() * float("nan"), "nan"),
        (lambda: Id() * "2", "'2'"),
        (lambda: Id(2).output(2), "0 to 1"),
        (lambda: Aff([[1, 2], [3]], 0), r"\[3\]"),
        (lambda: Aff([[1, np.inf]], 0), "inf"),
        (lambda: Aff(np.array([[np.nan]]), 0), "nan"),
        (lambda: Leaf([]), r"\(W, b\) pairs"),
        (lambda: Compose(), "at least one"),
        (lambda: Pwr(2)(0.5), "eps, q"),
        (lambda: Aff(sp.Symbol("c"), 1).nonzeros, "value for c"),
        (lambda: Id() @ Id, r"Id\(\.\.\.\)"),
        (lambda: Id().subs(2), "n=3"),
        (lambda: Pwr(2).lower(), "eps, q"),
        (lambda: Pwr(2).subs(p=3), "p"),
        (lambda: Id()(1j), "must be real"),
        (lambda: Id()("a"), "'a'"),
        (lambda: Id()(1, activation="tahn"), "tanh"),
        (lambda: Leaf([(1, 0), (1, 0)], activation="cardioid") | Id(), "to itself"),
        (lambda: Leaf([(1, 0), (1, 0)], activation="modrelu") + Aff(1, 0), "tunnel"),
    ],
)
def test_bad_input_is_named(build, message):
    with pytest.raises(NnalgError, match=message):
        build()


def test_a_long_chain_needs_no_recursion():
    net = Id()
    for _ in range(2000):
        net = Aff(1, 1) @ net
    assert (net.params, net(0.5), net.exact(1), net.lower()[-1][1]) == (7, 2000.5, 2001, 2000)
    assert pickle.loads(pickle.dumps(net)) == net


def test_a_shared_subtree_is_visited_once():
    net = Id()
    for _ in range(200):
        net = net + net.scale_input(1) if net.neurons < 8 else Sum(net, net)
    assert (net.neurons, net.exact(1), net(1.0)) == (2**201, 2**200, 2.0**200)
