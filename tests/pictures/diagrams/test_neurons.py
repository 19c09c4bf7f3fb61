"""The picture of every neuron, against the weights that the definitions give."""

from itertools import pairwise
from random import Random

import numpy as np
import pytest
import sympy as sp

from nnalg import Aff, Id, Leaf, Mxm, NnalgError, Pwr, Tun, Xpn, draw, random_network
from nnalg.pictures.diagrams.neurons import lay_out_neurons
from tests.trees import random_tree


def signs_drawn(scene):
    """The matrix of signs of each layer, read back from the positions of circles and lines."""
    centres = [(round(s.x + s.width / 2, 6), round(s.y + s.height / 2, 6)) for s in scene.shapes]
    columns = [sorted(c for c in centres if c[0] == x) for x in sorted({x for x, _ in centres})]
    places = {c: (layer, i) for layer, column in enumerate(columns) for i, c in enumerate(column)}
    signs = [np.zeros((len(b), len(a))) for a, b in pairwise(columns)]
    for edge in scene.edges:
        start, end = (tuple(round(v, 6) for v in point) for point in edge[:2])
        if start in places:  # The others are the legend's.
            (layer, column), (_, row) = places[start], places[end]
            signs[layer][row, column] = {"positive": 1, "negative": -1}[edge.style]
    return signs


@pytest.mark.parametrize("seed", range(25))
def test_every_weight_is_drawn_with_its_sign(seed):
    net, weights = random_tree(Random(seed), height=2)
    drawn = signs_drawn(lay_out_neurons(net))
    for signs, (W, _) in zip(drawn, weights, strict=True):
        assert np.array_equal(signs, np.sign(W.astype(float)))


def test_a_very_small_network_shows_its_numbers():
    net = Leaf([([[7], [sp.Rational(2, 3)]], [11, 0]), ([[13, sp.Symbol("w")]], [17])])
    texts = {text.text for text in lay_out_neurons(net).texts}
    assert {"7", "2/3", "11", "13", "w", "17", "relu", "complex or symbolic"} <= texts


def test_a_weight_too_small_for_floats_is_still_drawn():
    net = Aff([[1], [-sp.Rational(1, 10**400)]], [0, 0])
    assert signs_drawn(lay_out_neurons(net))[0].tolist() == [[1], [-1]]


@pytest.mark.parametrize(
    ("weight", "expected"),
    [
        (sp.Integer(10) ** -400 / 3, "3.3e-401"),
        (2**22 * sp.I, "4.2e6i"),
        (sp.pi - sp.I / 7, "3.1-0.14i"),
    ],
)
def test_a_long_weight_is_rounded(weight, expected):
    texts = [text.text for text in lay_out_neurons(Aff(weight, 0)).texts]
    assert expected.replace("-", "\N{MINUS SIGN}") in texts


@pytest.mark.parametrize(
    ("net", "message"),
    [
        (Xpn(20, 3, 1e-6), "layers"),
        (Tun(10**9), "layers"),
        (Mxm(200), "neurons in one layer"),
        (random_network([100] * 5, seed=0), "weights"),
        (Pwr(2), "needs a value for eps, q"),
    ],
)
def test_a_network_that_does_not_fit_is_refused(net, message):
    with pytest.raises(NnalgError, match=message):
        draw(net, neurons=True)


def test_neurons_have_no_levels():
    with pytest.raises(NnalgError, match="one or the other"):
        draw(Id(), neurons=True, levels=1)


def test_each_neuron_of_a_mixed_layer_shows_its_activation():
    layers = [([[1], [2], [3]], [0, 1, 0]), ([[1, -1, 1]], [0])]
    scene = lay_out_neurons(net := Leaf(layers, activation=[("relu", "tanh", "relu")]))
    _, *hidden, _, relu, tanh = (shape.style for shape in scene.shapes)
    assert hidden == [relu, tanh, relu] and relu != tanh
    assert [text.text for text in scene.texts[-2:]] == ["relu", "tanh"]
    assert "then 2 relu + 1 tanh" in [text.get_text() for text in draw(net).axes[0].texts]
