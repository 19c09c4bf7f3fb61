"""Networks nested in a loop: the paper's weights, for work that grows with the number of terms."""

import random
import tracemalloc
from fractions import Fraction

import numpy as np
import pytest
import sympy as sp

from nnalg import Act, Aff, Id, Leaf, Sum
from nnalg.algebra.flattening import flat_form
from tests import reference
from tests.trees import as_tuple, exact_weights, fraction, random_leaf, same_weights


def nest(rng, most_hidden):
    net, f = random_leaf(rng, 2, 2, 0)
    for _ in range(most_hidden):
        net, f = Act(2) @ net, reference.compose(reference.act(2), f)
    for _ in range(18):
        inputs, outputs, c = net.input_dim, net.output_dim, fraction(rng) or 1
        step, order = rng.choice("||&&+++*<@@"), rng.choice([slice(None), slice(None, None, -1)])
        shape = {"|": (1, 1), "&": (inputs, 1)}.get(step, (inputs, outputs))
        u, g = random_leaf(rng, *shape, most_hidden)
        (a, b), weights = (net, u)[order], (f, g)[order]
        if step == "|":
            net, f = a | b, reference.stack(*weights)
        elif step == "&":
            net, f = a & b, reference.compose(reference.stack(*weights), reference.cpy(2, inputs))
        elif step == "+":
            net, f = Sum(a, b), reference.add(*weights)
        elif step == "*":
            net, f = c * net, reference.scale(c, f)
        elif step == "<":
            net, f = (
                net.scale_input(c),
                reference.compose(f, reference.aff(c * reference.eye(inputs))),
            )
        elif a is net:
            u, g = random_leaf(rng, rng.randint(1, 2), inputs, 0)
            g = reference.compose(g, reference.aff(c * reference.eye(u.input_dim)))
            net, f = net @ u.scale_input(c), reference.compose(f, g)
        else:
            u, g = random_leaf(rng, outputs, rng.randint(1, 2), 0)
            net, f = (c * u) @ net, reference.compose(reference.scale(c, g), f)
    return net, f


def forward(weights, point):
    values = np.array(point, dtype=object)
    for W, b in weights[:-1]:
        values = np.maximum(W @ values + b, 0)
    return tuple(weights[-1][0] @ values + weights[-1][1])


def test_a_flattened_nest_has_the_weights_and_values_of_the_definitions():
    rng, flattened = random.Random(0), 0
    for case in range(24):
        net, weights = nest(rng, case % 3)
        flattened += flat_form(net) is not None
        assert same_weights(exact_weights(net), weights)
        point = [fraction(rng) for _ in range(net.input_dim)]
        assert as_tuple(net.exact(*point)) == forward(weights, point)
    assert flattened >= 18


def test_widths_of_a_nest_that_deepens():
    rng = random.Random(1)
    for _ in range(6):
        net = Id()
        for _ in range(30):
            (u, _), (v, _) = random_leaf(rng, 1, 1, 3), random_leaf(rng, 1, 1)
            net = rng.choice([u + v @ net, net @ v + u, Aff([1, 1], 0) @ (u & v @ net)])
        shapes = [W.shape for W, _ in net.lower(sparse=True)]
        assert net.layers == (1, *(rows for rows, _ in shapes))
        assert net.params == sum(rows * (columns + 1) for rows, columns in shapes)


def test_a_nest_may_hold_symbols():
    c = sp.Symbol("c")
    net = Act(1)
    for knot in range(1, 20):
        net = c * net + Act(1) @ Aff(1, c - knot)
    assert flat_form(net) is not None
    weights = [tuple(array.subs(c, 2) for array in layer) for layer in net.lower(exact=True)]
    assert list(weights[0][1]) == [0, *(2 - knot for knot in range(1, 20))]
    assert list(weights[1][0]) == [2 ** (19 - knot) for knot in range(20)]


def test_a_nest_keeps_its_activations():
    def term(bias):
        return Leaf([(1, bias), (1, 0), (1, 0)], activation=["tanh", "relu"])

    net = term(0)
    for bias in range(1, 30):
        net = term(bias) + net
    assert net.activations == ("tanh", "relu")
    assert net(0.5) == pytest.approx(np.tanh(0.5 + np.arange(30)).sum())


@pytest.mark.parametrize(
    "step",
    [
        lambda net, u: net & u,
        lambda net, u: u | net,
        lambda net, u: (net + u) / 2,
        lambda net, u: Sum(2, 1) @ (net & u),
    ],
    ids=["fan-out", "stack", "mean", "adder"],
)
def test_memory_grows_with_the_number_of_terms(step):
    peaks = []
    for count in (80, 320):
        net = Act(1)
        for knot in range(1, count):
            net = step(net, Act(1) @ Aff(1, -Fraction(knot)))
        Id().lower(sparse=True)
        tracemalloc.start()
        net.lower(sparse=True), net.exact(*[1] * net.input_dim)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 6 * peaks[0]
