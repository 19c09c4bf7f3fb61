import math

import pytest
import sympy as sp

from nnalg import Act, Aff, Id, Leaf, Mxm, NnalgError, Nrm, Phi, Prd, bounds, lipschitz
from nnalg.support.clock import Clock
from tests.verify.measures.plain_networks import Plain, least_on

x, y, n = sp.symbols("x y n")
X, Y = (x, -1, 1), (y, -1, 1)


def assert_tight(found, extremes, slack=0, miss=0.01):
    for (low, high), (least, most) in zip(found, extremes, strict=True):
        assert low <= least + slack and most - slack <= high
        assert high - low <= (1 + miss) * (most - least) + 1e-9


@pytest.mark.parametrize(
    ("net", "ranges", "layer", "extremes"),
    [
        (Phi(30), [(x, -1, 0.5)], None, [(0, 0.25)]),
        (Phi(2), [(x, 0, 1)], 2, [(0, 1), (-0.5, 0.5), (-1, 0), (0, 1)]),
        (Prd(3, 1e-6), [(x, 0, 0), Y], None, [(0, 0)]),
        (
            Nrm(2) & Aff([[1, -2]], [3]),
            [X, (y, 0, sp.pi)],
            None,
            [(0, 1 + sp.pi), (2 - 2 * sp.pi, 4)],
        ),
        (Nrm(2), [(x, 2, 2), (y, -1, -1)], None, [(3, 3)]),
        (Act(1), [(x, -1, 0)], None, [(0, 0)]),
        (Nrm(2) + 10**6, [X, Y], None, [(10**6, 10**6 + 2)]),
    ],
)
def test_closed_forms(net, ranges, layer, extremes):
    with Clock(work=2):
        assert_tight(bounds(net, *ranges, layer=layer), extremes)


@pytest.mark.parametrize("seed", range(6))
def test_against_every_pattern_of_neurons(seed):
    plain = Plain(seed, [1 + seed % 3, 4, 3, 2], whole=seed > 2)
    regions = plain.linear_regions()
    extremes = [
        [sign * min(least_on(rows, sign * own[i]) for rows, own in regions) for sign in (1, -1)]
        for i in range(2)
    ]
    with Clock(work=3):
        assert_tight(bounds(plain.net, *plain.ranges), extremes, slack=1e-9)


@pytest.mark.parametrize("kinds", ["relu", "tanh", "relu sigmoid softplus"])
def test_each_layer_against_a_grid(kinds):
    plain = Plain(1, [2, 12, 3, 1], kinds)
    for layer, values in zip((1, 2, None), plain.at(plain.grid())[0], strict=True):
        with Clock(work=6):
            found = bounds(plain.net, *plain.ranges, layer=layer)
        assert_tight(found, zip(values.min(axis=0), values.max(axis=0), strict=True), 1e-12, 0.015)


def test_what_boxes_cannot_tighten_goes_to_prove():
    with Clock(work=40):
        found = bounds(Mxm(8), *((symbol, -1, 1) for symbol in sp.symbols("x:8")))
    assert_tight(found, [(-1, 1)])


def test_with_little_time_each_neuron_still_has_bounds():
    plain = Plain(0, [3, 30, 30, 1])
    values = plain.at(plain.grid(1000))[0][1]
    with Clock(work=0.2):
        found = bounds(plain.net, *plain.ranges, layer=2)
    for (low, high), own in zip(found, values.T, strict=True):
        assert -math.inf < low <= own.min() and own.max() <= high < math.inf


@pytest.mark.parametrize(
    ("net", "ranges", "layer", "message"),
    [
        *((Phi(2), [X], layer, "from 1 to 2") for layer in (0, 3, -1, 1.5, True, "1")),
        (Aff(1, 0), [X], 1, "0 hidden layers"),
        (Id(), [], None, "^Dimensions 1 and 0"),
        (Id(), [(x, -sp.oo, 0)], None, "finite"),
        (sp.I * Id(), [X], None, "complex"),
        (Phi(n), [X], None, "n"),
    ],
)
def test_bad_input(net, ranges, layer, message):
    with pytest.raises(NnalgError, match=message):
        bounds(net, *ranges, layer=layer)


@pytest.mark.parametrize(
    ("activation", "function"),
    [("softplus", lambda u: math.log1p(math.exp(u))), ("tanh", math.tanh)],
)
def test_a_fixed_input_passes_many_smooth_layers(activation, function):
    layers = [([[1], [-2], [2]], [0, 1, -1]), ([[1, -1, -2]], [0])]
    loop, value = (Id() + Leaf(layers, activation) / 4).iterate(12), 2.0
    for _ in range(12):
        value += (function(value) - function(1 - 2 * value) - 2 * function(2 * value - 1)) / 4
    for found in (
        bounds(loop, (x, 2, 2)),
        bounds(Id() | loop, X, (y, 2, 2))[1:],
        bounds(loop @ Aff(0, 2), X),
    ):
        assert found == [pytest.approx((value, value), rel=1e-9)]
    assert lipschitz(Id() | loop, X, (y, 2, 2)).upper == 1
