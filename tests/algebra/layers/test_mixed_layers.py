"""Layers that hold several activations side by side."""

import pickle

import numpy as np
import pytest
import sympy as sp

from nnalg import (
    Act,
    Aff,
    Id,
    Leaf,
    NnalgError,
    Stack,
    certify,
    draw,
    equivalent,
    optimize,
    parse,
    prove,
    to_sympy,
)

FUNCTIONS = {
    "relu": lambda u: np.maximum(u, 0),
    "leaky_relu": lambda u: np.maximum(u, u / 100),
    "tanh": np.tanh,
    "sigmoid": lambda u: 1 / (1 + np.exp(-u)),
    "softplus": lambda u: np.logaddexp(0, u),
}
TANH = Leaf([([[1], [2]], [0, -1]), ([[1, 0.5]], 0)], activation="tanh")
x, h = sp.symbols("x h", real=True)


def by_weights(net, points):
    """A forward pass that reads only `.lower()` and `.activations`."""
    *hidden, (W, b) = net.lower()
    for (weights, bias), layer in zip(hidden, net.activations, strict=True):
        kinds = layer if isinstance(layer, tuple) else [layer] * len(bias)
        columns = zip(kinds, (points @ weights.T + bias).T, strict=True)
        points = np.stack([FUNCTIONS[kind.name](column) for kind, column in columns], axis=1)
    return points @ W.T + b


def random_network(random, size):
    """It has two inputs and two outputs."""
    if size == 1:
        widths = [2, *random.integers(1, 4, random.integers(3)), 2]
        names = [random.choice([*FUNCTIONS], random.choice([1, w])).tolist() for w in widths[1:-1]]
        layers = [
            (random.integers(-4, 5, shape) / 4, random.integers(-4, 5, shape[0]) / 4)
            for shape in zip(widths[1:], widths, strict=False)
        ]
        return Leaf(layers, [own if len(own) > 1 else own[0] for own in names])
    cut = random.integers(1, size)
    a, b = random_network(random, cut), random_network(random, size - cut)
    fold = Aff(random.integers(-2, 3, (2, 4)) / 2, 0)
    return [a @ b, a + b, a - b / 2, fold @ (a & b)][random.integers(4)]


@pytest.mark.parametrize("seed", range(40))
def test_weights_values_text_and_optimize_agree(seed):
    random = np.random.default_rng(seed)
    net, points = random_network(random, 5), random.uniform(-2, 2, (20, 2))
    expected = by_weights(net, points)
    neurons = [k for layer in net.activations for k in (layer if type(layer) is tuple else [layer])]
    assert net.kinds == set(neurons)
    assert net.layers[1:] == tuple(len(bias) for _, bias in net.lower())
    assert parse(str(net)) == net == pickle.loads(pickle.dumps(net))
    for other in (net, optimize(net), optimize(net, (x, -2, 2), (h, -2, 2))):
        np.testing.assert_allclose(other(points), expected, atol=1e-10)


def test_a_mixed_layer_lists_each_neuron():
    assert (Id() & TANH).activations == (("relu", "relu", "tanh", "tanh"),)
    assert (TANH @ TANH + Act(1)).activations == (
        ("tanh", "tanh", "relu"),
        ("tanh", "tanh", "relu", "relu"),
    )
    assert Leaf([([[1], [2]], 0), ([[1, 1]], 0)], [["tanh", "tanh"]]).activations == ("tanh",)
    text = f"net = {Id() & TANH}\nLeaf({[([[1]] * 4, 0), ([[1] * 4], 0)]}, net.activations)"
    assert parse(text).activations == (Id() & TANH).activations


def test_padding_keeps_an_activation_that_has_a_tunnel():
    soft, line = Leaf([(1, 0), (1, 0)], "softplus"), Aff(2, 1)
    assert (soft | line).activations == ("softplus",)
    chain = soft | line | TANH
    assert chain.activations == Stack(soft, line, TANH).activations
    assert chain.activations == (("softplus",) * 3 + ("tanh",) * 2,)
    assert chain.kinds == {"softplus", "tanh"}


def test_a_long_nest_pads_as_a_short_one_does():
    net = Leaf([(1, 0), (1, 0)], "leaky_relu") + Aff(2, 1)
    for _ in range(20):
        net = TANH + net / 2
    points = np.linspace(-3, 3, 7)
    np.testing.assert_allclose(by_weights(net, points[:, None])[:, 0], net(points))


def test_symbols_stay_until_they_are_filled_in():
    d = sp.Symbol("d")
    step = Id() + h * TANH
    assert step.params == 13 and step.subs(h=0.5)(1.0) == pytest.approx(1 + 0.75 * np.tanh(1))
    assert (Id(d) | TANH).subs(d=2).activations == (("relu",) * 4 + ("tanh",) * 2,)
    with pytest.raises(NnalgError, match="value for d"):
        _ = (Id(d) | TANH).activations


@pytest.mark.parametrize("written_out", [False, True])
def test_exact_values_proofs_and_pictures(written_out, tmp_path):
    net = Id() + TANH / 2
    net = Leaf(net.lower(), net.activations) if written_out else net
    formula = x + sp.tanh(x) / 2 + sp.tanh(2 * x - 1) / 4
    assert net.exact(-1) == formula.subs(x, -1)
    assert float(to_sympy(net, x).subs(x, -1)) == pytest.approx(float(formula.subs(x, -1)))
    assert certify(net, formula, (x, -2, 2), tol=1e-6).upper <= 1e-6
    assert prove(net(x) <= 1.58, (x, -1, 1)).status == "proved"
    assert prove(net(x) <= 1.57, (x, -1, 1)).status == "refuted"
    assert prove(equivalent(net, Leaf(net.lower(), "tanh")), (x, -1, 1)).status == "refuted"
    draw(net, tmp_path / "blocks.svg")
    texts = draw(net, tmp_path / "neurons.svg", neurons=True).axes[0].texts
    assert {"mixed", "relu", "tanh"} <= {text.get_text() for text in texts}


def test_optimize_reduces_each_activation():
    net = optimize(Id() + TANH + TANH + Id(), (x, 0, 1))
    assert net.activations == (("relu", "tanh", "tanh"),)


@pytest.mark.parametrize(
    ("activation", "message"),
    [([["tanh"]], "2 neurons but 1 activation"), ([["relu", "cardioid"]], "layer to itself")],
)
def test_bad_lists(activation, message):
    with pytest.raises(NnalgError, match=message):
        Leaf([([[1], [2]], 0), ([[1, 1]], 0)], activation)
