"""The closed forms of Phi, Sqr and Prd are theorems about their weights."""

from fractions import Fraction as F
from itertools import product
from random import Random

import numpy as np
import pytest
import z3

from nnalg import Leaf, Phi, Prd, Pwr, Sqr, Xpn


def holds(claim):
    solver = z3.Solver()
    solver.add(z3.Not(claim))
    return solver.check() == z3.unsat


def relu(value):
    return z3.If(value > 0, value, 0)


def apply(layer, values):
    W, b = layer
    rows = zip(W, np.broadcast_to(b, len(W)).tolist(), strict=True)
    return [sum(w * v for w, v in zip(row, values, strict=True)) + bias for row, bias in rows]


def induction_goes_through(layers_around):
    """Before the relus of level j, a layer holds (t, t - 1/2, t - 1, p).

    On [0, 1], t is the tent map applied j - 1 times and p = x^2 + t (1 - t) / 4^(j-1), which is the
    chord of x^2 between grid points. Elsewhere p = relu(x), and t = 0 after the first level.
    """
    x, t, p, c = z3.Reals("x t p c")
    first, middle, last = layers_around(c)

    def equal(values, t, p):
        wanted = [t, t - 0.5, t - 1, p]
        return z3.And([a == b for a, b in zip(values, wanted, strict=True)])

    neurons = [relu(t), relu(t - 0.5), relu(t - 1), relu(p)]
    tent = z3.If(t <= 0.5, 2 * t, 2 - 2 * t)
    inside = z3.And(c > 0, t >= 0, t <= 1, p == x * x + t * (1 - t) * 2 * c)
    closer = x * x + tent * (1 - tent) * c / 2
    outside = z3.And(z3.Or(t <= 0, t >= 1), c > 0)
    return all(
        holds(claim)
        for claim in (
            equal(apply(first, [x]), x, x),
            z3.Implies(inside, equal(apply(middle, neurons), tent, closer)),
            z3.Implies(inside, apply(last, neurons)[0] == closer),
            z3.Implies(outside, equal(apply(middle, neurons), 0, relu(p))),
            z3.Implies(outside, apply(last, neurons)[0] == relu(p)),
        )
    )


def test_one_induction_step_covers_every_phi():
    assert induction_goes_through(Phi.layers_around)


@pytest.mark.parametrize(
    ("layer", "row", "column"),
    [(0, 2, 0), *((1, *place) for place in product((0, 3), range(4))), (2, 0, 1)],
)
def test_the_induction_notices_a_changed_weight(layer, row, column):
    def changed(c):
        layers = [([list(row) for row in W], b) for W, b in Phi.layers_around(c)]
        layers[layer][0][row][column] += 0.125
        return layers

    assert not induction_goes_through(changed)


@pytest.mark.parametrize(
    "net", [Phi(9), Sqr(3, 0.1), Sqr(4, 0.5), Sqr(2.5, 0.3), Prd(3, 1), Prd(4, 0.5)], ids=str
)
def test_closed_forms_equal_the_flat_weights_near_and_far(net):
    flat, random = Leaf(net.lower(exact=True)), Random(0)
    for reach in (1, 1, 1, 3, 3, 10, 10, 30, 1000):
        point = [F(random.randint(-1024 * reach, 1024 * reach), 1024) for _ in range(net.input_dim)]
        wanted = flat.exact(*point)
        assert (net.exact(*point) - wanted).expand() == 0
        assert net(*map(float, point)) == pytest.approx(float(wanted), rel=1e-12, abs=1e-12)


@pytest.mark.parametrize("pair", [(3, 1e-12), (2.5, 1e-6), (2.1, 0.01), (2.01, 0.01)])
@pytest.mark.parametrize("series", [Pwr, Xpn])
def test_floats_stay_accurate_where_the_weights_are_ill_conditioned(series, pair):
    net, points = series(3, *pair), np.random.default_rng(0).uniform(-1, 1, 4)
    wanted = [float(net.exact(F(x)).evalf(30)) for x in points]
    np.testing.assert_allclose(net(points), wanted, rtol=1e-12, atol=1e-12)


def test_outside_its_range_a_network_gives_its_own_value():
    net = Pwr(3, 3, 0.01)
    assert net(5000.0) == float(net.exact(5000)) != 5000.0**3
