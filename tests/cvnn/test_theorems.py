from math import prod

import mpmath
import numpy as np
import pytest
import sympy as sp
from sympy import Abs, I, conjugate, exp

from nnalg import NnalgError, cvnn
from nnalg.support.errors import LimitError
from tests.cvnn.reference import (
    SQUARE,
    SQUARES,
    grid,
    has_digits,
    number,
    random_points,
    true_error,
    z,
    z1,
    z2,
)

ROUGH, RUNGE = Abs(z) ** 2.5, 1 / (2 + z * conjugate(z))


def longest_amplitude(net):
    """In significant bits."""
    parts = (p for w in net.maps[1].weights for p in getattr(w, "terms", {1: w}).values())
    return max((top // (top & -top)).bit_length() for p in parts if (top := abs(int(p.p))))


def coefficient_bound(net, a, b, bits):
    """The sizes at a corner of the Taylor terms of a modReLU net minus z^a conj(z)^b, added up."""
    with mpmath.workprec(bits + 100):
        weights = [number(row[0][1]) if row else 0 for row in net.maps[0].exact_rows]
        neurons = [(number(s), weights[j]) for j, s in net.maps[1].exact_rows[0]]
        total = 0
        for degree in (a + b, a + b + 1, a + b + 2):
            for p in range(degree + 1):
                q = degree - p
                taylor = -mpmath.binomial(0.5, p) * mpmath.binomial(-0.5, q) / 2**degree
                taylor += (p, q) == (1, 0)
                moment = mpmath.fsum(s * w**p * mpmath.conj(w) ** q for s, w in neurons)
                total += abs(taylor * moment - ((p, q) == (a, b))) * 2 ** (degree / 2)
        return float(total)


@pytest.mark.parametrize(
    ("a", "b", "activation", "neurons", "step", "bits", "bound"),
    [
        (0, 1, "modrelu", 5, 22, 95, 2.0e-14),
        (3, 2, "modrelu", 61, 26, 205, 2.4e-14),
        (3, 2, "cardioid", 61, 26, 205, 2.4e-14),
        (10, 10, "modrelu", 841, 32, 722, 4.2e-14),
    ],
)
def test_monomials_have_the_known_sizes_and_errors(a, b, activation, neurons, step, bits, bound):
    target = z**a * conjugate(z) ** b
    net = cvnn.polynomial(target, SQUARE, tol=1e-12, activation=activation)
    assert net.neurons == neurons
    assert np.abs(net.maps[0].weights).min() == 2.0**-step
    assert bits - 8 <= longest_amplitude(net) <= bits
    assert net.certificate.upper <= bound
    witness = [net.certificate.witness[z]]
    error = true_error(net, target, [SQUARE], witness, bits + 100)
    assert net.certificate.lower <= error * (1 + 1e-15) <= net.certificate.upper
    if activation == "modrelu":
        assert has_digits(coefficient_bound(net, a, b, bits), bound)


@pytest.mark.parametrize(
    ("build", "target", "activation", "neurons", "bits", "error"),
    [
        (cvnn.smooth, ROUGH, "modrelu", 421, 485, 1.46e-2),
        (cvnn.smooth, ROUGH, "cardioid", 1861, 1425, 2.51e-3),
        (cvnn.analytic, RUNGE, "modrelu", 545, 848, 1.91e-5),
        (cvnn.analytic, RUNGE, "modrelu", 2113, 2090, 1.99e-9),
        (cvnn.analytic, RUNGE, "modrelu", 4705, 3765, 2.1e-13),
    ],
)
def test_networks_have_the_known_errors(build, target, activation, neurons, bits, error):
    net = build(target, SQUARE, neurons=neurons + 1, activation=activation)
    assert (net.neurons, longest_amplitude(net)) == (neurons, bits)
    points = grid(41)
    seen = np.abs(net(points) - sp.lambdify(z, target)(points)).max()
    assert has_digits(seen, error)
    assert has_digits(net.certificate.lower, error)
    assert seen - 1e-16 <= net.certificate.upper <= 1.1 * error
    witness = [net.certificate.witness[z]]
    assert has_digits(true_error(net, target, [SQUARE], witness, bits + 100), error)


def test_two_variables_have_the_known_error():
    target = (z1 * conjugate(z1) + z2 * conjugate(z2)) ** 1.5
    net = cvnn.smooth(target, *SQUARES, neurons=7225)
    assert (net.neurons, longest_amplitude(net)) == (7225, 427)
    assert has_digits(net.certificate.lower, 0.293)
    assert has_digits(abs(net(1 + 1j, -1 + 1j) - 8), 0.293) or has_digits(abs(net(0, 0)), 0.293)


def test_first_layer_is_fixed_and_output_layer_is_linear():
    f, g = exp(z) * conjugate(z), 1000 * sp.cos(sp.re(z))
    nets = [cvnn.smooth(target, SQUARE, neurons=90) for target in (f, g, 3 * I * f - g / 7)]
    assert nets[0].maps[0] == nets[1].maps[0] == nets[2].maps[0]
    with mpmath.workprec(400):
        first, second, mixed = ({j: number(w) for j, w in n.maps[1].exact_rows[0]} for n in nets)
        gaps = [
            abs(3j * first.get(j, 0) - second.get(j, 0) / mpmath.mpf(7) - w)
            for j, w in mixed.items()
        ]
        assert len(gaps) > 50
        assert max(gaps) < 1e-30 * max(map(abs, mixed.values()))


@pytest.mark.parametrize("seed", range(6))
def test_random_polynomials_on_random_rectangles(seed):
    random = np.random.default_rng(seed)
    inputs = 1 + seed % 2
    symbols = (z1, z2)[:inputs]
    low = np.round(random.uniform(-3, 3, (inputs, 2)), 1) @ [1, 1j]
    high = low + np.round(random.uniform(0.1, 2, (inputs, 2)), 1) @ [1, 1j]
    ranges = list(zip(symbols, low.tolist(), high.tolist(), strict=True))
    target = sum(
        (int(random.integers(1, 9)) + I * k)
        * prod(
            v ** random.integers(4 - inputs) * conjugate(v) ** random.integers(2) for v in symbols
        )
        for k in range(3)
    )
    activation = ("modrelu", "cardioid")[seed % 3 % 2]
    net = cvnn.polynomial(target, *ranges, tol=1e-30, activation=activation)
    assert net.certificate.upper <= 1e-30
    for point in zip(*map(random_points, [2] * inputs, [seed] * inputs, low, high), strict=True):
        assert true_error(net, target, ranges, point, 1000) <= net.certificate.upper


def test_polynomials_may_be_written_in_parts_and_have_several_outputs():
    net = cvnn.polynomial([Abs(z) ** 2, sp.re(z) * sp.im(z), 5], SQUARE)
    assert net.layers == (1, 13, 3)
    assert np.allclose(net(0.5 + 0.25j), [0.3125, 0.125, 5], rtol=0, atol=1e-12)


@pytest.mark.parametrize("build", [cvnn.smooth, cvnn.analytic, cvnn.special])
def test_a_tolerance_gives_the_smallest_order_that_meets_it(build):
    net = build(RUNGE, SQUARE, tol=1e-3)
    assert net.certificate.upper <= 1e-3
    assert net.certificate.tol == sp.Rational(1, 1000)
    assert build(RUNGE, SQUARE, neurons=net.neurons - 1).certificate.lower > 1e-3 / 1.04


def test_analytic_goes_past_the_digits_of_floats():
    small = (z, -0.01 - 0.01j, 0.01 + 0.01j)
    net = cvnn.analytic(exp(z), small, tol=1e-25)
    assert true_error(net, exp(z), [small], [0.01 - 0.003j], 4000) <= net.certificate.upper <= 1e-25


def test_special_has_the_known_error_and_shows_its_biases():
    net = cvnn.special(ROUGH, SQUARE, neurons=31)
    assert net.neurons == 31
    assert 1000 < net.bias_bits <= 2202
    assert f"31 neurons with biases of {net.bias_bits:,} bits" in repr(net)
    assert has_digits(float(Abs(net.exact(0))), 2.51e-3)
    assert has_digits(np.abs(net(grid(9)) - np.abs(grid(9)) ** 2.5).max(), 2.51e-3)
    assert net.certificate.upper < 2.6e-3
    with pytest.raises(NnalgError, match=r"float64|complex128"):
        net.lower()


def test_special_in_one_neuron():
    net = cvnn.special(ROUGH, SQUARE, neurons=1, tol=4.7e-4)
    assert net.neurons == 1
    assert 20_000 < net.bias_bits <= 74_738
    assert has_digits(abs(net(0)), 4.40e-4)


def test_special_in_two_variables_reproduces_a_polynomial():
    ranges = (z1, 0, 1 + 2j), (z2, -1 - 1j, 1 + 0.5j)
    net = cvnn.special(z1 * conjugate(z2) + I * z2, *ranges, neurons=40)
    assert net.neurons == 35
    assert net.certificate.upper < 1e-9
    value = net.exact(sp.Rational(1, 2) + I, -I) - ((sp.Rational(1, 2) + I) * I + 1)
    assert abs(complex(value)) <= net.certificate.upper


@pytest.mark.parametrize(
    "call",
    [
        lambda: cvnn.smooth(z, SQUARE, neurons=10**12),
        lambda: cvnn.smooth(z, SQUARE, neurons=90_000),
        lambda: cvnn.analytic([z] * 50, SQUARE, neurons=30_000),
        lambda: cvnn.polynomial(z**1000, SQUARE),
        lambda: cvnn.polynomial((z1 * z2) ** 20, *SQUARES),
        lambda: cvnn.special(z1, *SQUARES, neurons=5000),
        lambda: cvnn.polynomial(z, SQUARE, tol=1e-250),
        lambda: cvnn.smooth(1, *((v, 0, 1j) for v in sp.symbols("v:5")), tol=1),
    ],
)
def test_sizes_past_the_limits_are_refused_before_building(call, monkeypatch):
    monkeypatch.delattr("nnalg.cvnn.constructions.polynomials._coefficients")
    with pytest.raises(LimitError):
        call()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: cvnn.polynomial(exp(z), SQUARE), "not a polynomial"),
        (lambda: cvnn.polynomial(Abs(z), SQUARE), "not a polynomial"),
        (lambda: cvnn.polynomial(z, SQUARE, tol=None), "needs a tolerance"),
        (lambda: cvnn.smooth(z, SQUARE), "either tol or neurons"),
        (lambda: cvnn.smooth(z, SQUARE, tol=1, neurons=20), "either tol or neurons"),
        (lambda: cvnn.smooth(z, SQUARE, neurons=12), "at least 13 neurons"),
        (lambda: cvnn.smooth(z, neurons=20), "bounded range"),
        (lambda: cvnn.smooth(z, (z, 0, sp.oo), neurons=20), "bounded range"),
        (lambda: cvnn.smooth(z1, SQUARE, neurons=20), "z1, which has no range"),
        (lambda: cvnn.smooth("z", SQUARE, neurons=20), "must be a number or a sympy"),
        (lambda: cvnn.analytic(1 / (z - 0.5), SQUARE, neurons=200), "undefined at z = 1/2"),
    ],
)
def test_bad_requests_say_why(call, message):
    with pytest.raises(NnalgError, match=message):
        call()
