from math import factorial

import mpmath
import numpy as np
import pytest
import sympy as sp
from flint import acb, ctx
from sympy import Abs, I, Max, Rational, conjugate, exp, im, re

from nnalg import Aff, Leaf, NnalgError, approximate, certify, cvnn, parse
from nnalg.algebra.layers.activations import read_activation
from nnalg.cvnn.activation.admissibility import taylor_coefficients
from nnalg.cvnn.activation.tiles import Tile, tile_at
from tests.cvnn.reference import (
    ACTIVATIONS,
    SQUARE,
    forward,
    neuron,
    random_points,
    true_error,
    u,
    z,
)

SIGMOID = 1 / (1 + exp(-re(u)))
SPLIT_RELU = Max(re(u), 0) + I * Max(im(u), 0)
ORDERS = np.indices((4, 4)).reshape(2, -1)


def wirtinger(function, point, a, b):
    """The Taylor coefficient of u^a conj(u)^b, from numerical derivatives in x and y."""
    s, t = sp.symbols("s t")
    terms = sp.Poly((s - I * t) ** a * (s + I * t) ** b, s, t).terms()
    total = sum(
        complex(weight)
        * mpmath.diff(lambda x, y: function(mpmath.mpc(x, y)), (point.real, point.imag), orders)
        for orders, weight in terms
    )
    return complex(total) / 2 ** (a + b) / factorial(a) / factorial(b)


@pytest.mark.parametrize(
    ("make", "function"),
    [
        (lambda: read_activation("modrelu"), ACTIVATIONS["modrelu"]),
        (lambda: read_activation("cardioid"), ACTIVATIONS["cardioid"]),
        (cvnn.SpecialActivation, lambda v: mpmath.exp(v.real)),
        (lambda: cvnn.Activation(SIGMOID, u, 0.5), lambda v: 1 / (1 + mpmath.exp(-v.real))),
        (
            lambda: cvnn.Activation(I * u / (1 + Abs(u)) + im(u) ** 3, u),
            lambda v: 1j * v / (1 + abs(v)) + v.imag**3,
        ),
    ],
)
def test_taylor_coefficients_match_numerical_derivatives(make, function):
    activation = make()
    with ctx.workprec(100):
        table = taylor_coefficients(activation, *ORDERS)
    for (a, b), value in zip(ORDERS.T.tolist(), table, strict=True):
        wanted = wirtinger(function, complex(activation.point), a, b)
        assert complex(value) == pytest.approx(wanted, rel=1e-9)


def test_a_written_out_modrelu_encloses_the_built_in_coefficients():
    own = cvnn.Activation(sp.Piecewise((u - u / Abs(u), Abs(u) >= 1), (0, True)), u, 2)
    with ctx.workprec(300):
        found, known = (taylor_coefficients(f, *ORDERS) for f in (own, read_activation("modrelu")))
    assert all(a.contains(b) and a.rad() < 1e-80 for a, b in zip(found, known, strict=True))


@pytest.mark.parametrize(
    ("expr", "point", "reason"),
    [
        (sp.tanh(u), 1, "it is holomorphic"),
        (exp(conjugate(u)), 1, "antiholomorphic"),
        (u**2 * conjugate(u), 1, "a polynomial in u and conj"),
        (Abs(u) ** 40, 1, "a polynomial in u and conj"),
        (conjugate(u) ** 9 * exp(u), 1, "polyharmonic"),
        (sp.log(Abs(u)), 1, "it is harmonic"),
        (SPLIT_RELU, 1 + I, "real-linear"),
        (SPLIT_RELU, 1, "not smooth at 1"),
        (u / Abs(u), 0, "not smooth at 0"),
        (SIGMOID, 0, r"order \(0, 2\) .* vanishes at 0"),
        (u * (1 + re(u) / Abs(u)) / 2, 2, "vanishes at 2"),
        (u * z, 1, "in u alone"),
        (sp.Function("f")(u), 1, "no rigorous way"),
        (SIGMOID, z, "must be a number"),
    ],
)
def test_refusals_give_the_reason(expr, point, reason):
    with pytest.raises(NnalgError, match=reason):
        cvnn.Activation(expr, u, point)


@pytest.mark.parametrize(
    ("activation", "reason"),
    [
        ("tanh", "holomorphic"),
        (sp.tanh(z), "holomorphic"),
        (z**2 + conjugate(z), "polynomial"),
        (SPLIT_RELU, "real-linear"),
        ("leaky_relu", "real activation"),
        ("modrleu", "Did you mean modrelu"),
    ],
)
def test_constructions_refuse_them_too(activation, reason):
    with pytest.raises(NnalgError, match=reason):
        approximate(z, SQUARE, tol=1e-3, activation=activation)


def test_a_derivative_of_high_order_is_checked_when_it_is_needed():
    # The ninth derivative of this is 1 - 1 at 0, and the earlier ones are 1.
    activation = cvnn.Activation(exp(re(u)) - re(u) ** 9 / factorial(9), u, 0)
    assert cvnn.polynomial(z**2, SQUARE, activation=activation).certificate.upper < 1e-12
    with pytest.raises(NnalgError, match=r"order \(\d, \d\) .* vanishes"):
        cvnn.polynomial(z**9, SQUARE, activation=activation)


@pytest.mark.parametrize(
    "build",
    [
        lambda f, kind: cvnn.polynomial(f, SQUARE, tol=1e-20, activation=kind),
        lambda f, kind: approximate(f, SQUARE, tol=1e-5, activation=kind),
    ],
)
def test_networks_with_a_users_activation(build):
    target = z**2 * conjugate(z)
    net = build(target, cvnn.Activation(SIGMOID, u, 0.5))
    assert net.certificate.upper <= net.certificate.tol
    for point in random_points(4):
        error = true_error(
            net, target, [SQUARE], [point], 500, lambda v: 1 / (1 + mpmath.exp(-v.real))
        )
        assert error <= net.certificate.upper
        assert abs(net(point) - point**2 * point.conjugate()) <= error + 1e-15


def test_tiles_are_read_back_from_their_index():
    tile = Tile(15, {(0, 0): (-1, 0), (3, 16): (2**70, -225)})
    assert tile_at(tile.encoded()) == tile
    # Q - 1 = 1, then the record (2, 0, 6, 1), which is (3 - i) x^2, and an incomplete one.
    assert tile_at(0x11F2FF6F1F7) == Tile(2, {(2, 0): (3, -1)})


def test_the_special_activation_in_balls_and_exactly():
    special, index = cvnn.SpecialActivation(), 0x11F2FF6F1F7
    net = Leaf([(1, 3 * index), (1, 0)], special)
    assert net.exact(Rational(1, 2) + I) == (3 - I) / 8
    for point in (0.5 + 1j, 1.25 + 0.5j, 0.25 - 1.125j, 1.4375, 2j):
        assert net(point) == pytest.approx(complex(net.exact(point).n(30)), abs=1e-15)
    assert 0 < abs(net(1.25)) < abs(3 - 1j) * 1.25**2 / 2
    assert net(1.4375) == net(2j) == 0
    assert np.allclose(special.floats(np.array([0.5 + 1j, -3])), [np.exp(0.5), 0])
    assert not special.ball(acb("[1.5 +/- 0.9]")).is_finite()


@pytest.mark.parametrize(("activation", "bound"), [("cardioid", None), ("modrelu", 3)])
def test_tunnels_are_the_identity_by_their_weights(activation, bound):
    net = cvnn.tunnel(4, activation, bound)
    assert net.layers == (1, 2, 2, 2, 1)
    for point in (0, -3, 3 * I, Rational(1, 3) - 2 * I):
        assert sp.simplify(net.exact(point) - point) == 0
    assert (net(-4.5) != -4.5) == (activation == "modrelu")


def test_cardioid_padding_lowers_to_its_tunnel():
    net = cvnn.tunnel(3, "cardioid") | Aff(2j, 1)
    assert Leaf(net.lower(), "cardioid")(0.5j, -1 + 1j) == pytest.approx([0.5j, -1 - 2j])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((2, "modrelu"), "up to a bound"),
        ((2, "tanh"), "no exact tunnel"),
        ((0, "cardioid"), "at least 1"),
        ((2, "modrelu", -1), "greater than 0"),
    ],
)
def test_bad_tunnels(arguments, message):
    with pytest.raises(NnalgError, match=message):
        cvnn.tunnel(*arguments)


@pytest.mark.parametrize(
    ("name", "point"),
    [
        *(("cardioid", point) for point in (-1 + 1e-9j, -1e8 + 1j, -3 - 1e-30j, -1 + 1e-3j)),
        *(("modrelu", point) for point in (0.6 + 0.8j, 1 + 1e-9j, -0.8 + 0.6000001j)),
    ],
)
def test_small_values_keep_their_digits(name, point):
    net = neuron(name)
    with mpmath.workprec(400):
        wanted = complex(forward(net, point)[0])
    assert net(point) == pytest.approx(wanted, rel=1e-13, abs=0)
    assert (1e18 * net)(point) == pytest.approx(1e18 * wanted, rel=1e-13, abs=0)


def test_an_activation_that_is_zero_on_a_cell():
    shrink = cvnn.Activation(sp.Max(sp.Abs(u) - sp.S.Half, 0) * u / sp.Abs(u), u, 2)
    certificate = certify(neuron(shrink), z, (z, 0.2, 0.21 + 0.01j))
    assert certificate.lower <= abs(0.21 + 0.01j) <= certificate.upper < 0.22


def test_how_an_activation_is_written():
    with pytest.raises(NnalgError, match=r"write cvnn\.Activation"):
        neuron(lambda v: v)
    own = cvnn.Activation(u / (1 + sp.Abs(u)), u, 2)
    assert repr(own) == "cvnn.Activation(u/(Abs(u) + 1), u, 2)"
    assert parse(str(neuron(own))) == neuron(own)
