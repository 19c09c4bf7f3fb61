from itertools import pairwise

import numpy as np
import pytest
import sympy as sp
from flint import fmpq
from sympy import Abs, I, Max, Rational, conjugate, exp, im, re

from nnalg import Aff, Leaf, NnalgError, Phi, approximate, certify, cvnn
from nnalg.algebra.layers.affine import Affine
from nnalg.scalars.ranges import read_ranges
from nnalg.support.clock import Clock
from nnalg.verify.complex import certify_complex
from tests.cvnn.reference import SQUARE, SQUARES, grid, random_points, true_error, z, z1, z2

TARGETS = [
    z * conjugate(z) ** 2,
    exp(z) * conjugate(z),
    sp.sin(3 * re(z)) * sp.cos(2 * im(z)),
    Abs(z - I / 3) ** Rational(3, 2),
    Abs(re(z) - im(z) / 2),
    Max(re(z), im(z) ** 2) * I,
    sp.sqrt(z),
    sp.log(z + 3),
    1 / (5 + z * conjugate(z) ** 2 / 9),
    sp.atan(z / 4) + sp.erf(z),
    sp.asin(z),
    sp.Piecewise((z, re(z) > Rational(1, 5)), (-I * z**2, True)),
    (z + 4) ** I,
]


def random_leaf(random, widths, activation, spread=1.0, center=0):
    def entries(*shape):
        return random.normal(size=(*shape, 2)) @ [1, 1j]

    layers = [(spread * entries(b, a), center + spread * entries(b)) for a, b in pairwise(widths)]
    return Leaf(layers, activation)


def check(net, target, ranges, points, cells=120, bits=200):
    """The certificate, once no point exceeds it and its witness has been confirmed."""
    certificate = certify_complex(net, target, read_ranges(ranges), Clock(), cells=cells)
    assert certificate.upper < np.inf
    for point in points:
        assert true_error(net, target, ranges, point, bits) <= certificate.upper
    witness = [certificate.witness[given[0]] for given in ranges]
    assert certificate.lower <= true_error(net, target, ranges, witness, bits) * (1 + 1e-15)
    return certificate


@pytest.mark.parametrize("seed", range(len(TARGETS)))
def test_no_point_exceeds_the_certificate_of_a_random_network(seed):
    random = np.random.default_rng(seed)
    widths = [(1, 3, 1), (1, 2, 2, 1), (1, 12, 1)][seed % 3]
    smooth = {"spread": 0.15, "center": 3} if seed % 3 == 2 else {}
    net = random_leaf(random, widths, ("modrelu", "cardioid")[seed % 2], **smooth)
    low = complex(*np.round(random.uniform(-1.2, 0, 2), 2))
    high = complex(*np.round(random.uniform(0.1, 1.2, 2), 2))
    points = grid(101, low, high).ravel()
    target = TARGETS[seed]
    errors = np.abs(net(points) - sp.lambdify(z, target, ["scipy", "numpy"])(points))
    worst = [[point * (1 - 1e-15)] for point in points[np.argsort(errors)[-3:]]]
    certificate = check(net, target, [(z, low, high)], worst)
    assert errors.max() <= certificate.upper <= 2 * errors.max()


@pytest.mark.parametrize("seed", [0, 1, 2, 3, 6, 7])
def test_no_point_exceeds_the_certificate_of_a_fit(seed):
    """Here the error is a small difference, so a lost term would show."""
    target, low, high = TARGETS[seed + 1], 0.2 - 0.5j * (seed % 3), 1 + 0.6j
    net = approximate(
        target, (z, low, high), neurons=20 + 5 * seed, activation=("modrelu", "cardioid")[seed % 2]
    )
    points = grid(121, low, high).ravel()
    errors = np.abs(net(points) - sp.lambdify(z, target, ["scipy", "numpy"])(points))
    assert errors.max() <= net.certificate.upper <= 1.5 * errors.max()


@pytest.mark.parametrize("seed", range(3))
def test_random_networks_in_two_variables(seed):
    net = random_leaf(np.random.default_rng(seed), (2, 10, 1), "cardioid", spread=0.05, center=3j)
    points = zip(random_points(10, seed), random_points(10, seed + 9), strict=True)
    certificate = check(net, z1 * exp(conjugate(z2) / 2), SQUARES, points, cells=20)
    assert certificate.upper <= 1.5 * certificate.lower


def changed(net, layer, part, index, factor):
    maps = list(net.maps)
    old = maps[layer]
    arrays = {"weights": old.weights.copy(), "bias": old.bias.copy()}
    arrays[part][index] = arrays[part][index] * factor
    maps[layer] = Affine(old.columns, old.starts, old.indices, **arrays)
    return Leaf(maps, list(net.between))


@pytest.mark.parametrize(("layer", "part"), [(0, "weights"), (0, "bias"), (1, "weights")])
def test_a_changed_weight_is_noticed(layer, part):
    target = z**2 * conjugate(z)
    for net in (
        cvnn.polynomial(target, SQUARE),
        approximate(target, SQUARE, neurons=80, activation="cardioid"),
    ):
        is_exact = getattr(net.maps[layer], part).dtype == object
        broken = changed(net, layer, part, 3, fmpq(2**20 + 1, 2**20) if is_exact else 1 + 2.0**-20)
        certificate = check(broken, target, [SQUARE], [[p] for p in random_points(3)], bits=400)
        assert certificate.lower > 100 * net.certificate.upper


def test_a_narrow_spike_is_not_missed():
    spike = Max(0, 1 - 1000 * Abs(z - Rational(3, 7) - I / 9))
    certificate = certify(Aff(I, 0), I * z + spike, SQUARE)
    assert 0.5 < certificate.lower <= 1 <= certificate.upper < 2


@pytest.mark.parametrize(
    "function", [sp.asin, sp.acos, sp.atanh, sp.acosh, sp.log, sp.sqrt, sp.atan, sp.asinh, sp.floor]
)
@pytest.mark.parametrize("point", [Rational(5, 2), Rational(-5, 2), 5 * I / 2, -5 * I / 2])
def test_values_on_branch_cuts_are_sympys(function, point):
    ranges = read_ranges([(z, point, point)])
    certificate = certify_complex(Aff(0, 1 + 2 * I), function(z), ranges, Clock())
    wanted = abs(complex(function(point)) - 1 - 2j)
    assert certificate.lower == pytest.approx(wanted)
    assert certificate.upper == pytest.approx(wanted)


def test_combined_networks_keep_their_cancellation():
    fit = approximate(exp(z), SQUARE, tol=1e-6, activation="modrelu")
    net = cvnn.tunnel(2, "modrelu", bound=9) @ (2j * fit + cvnn.polynomial(conjugate(z), SQUARE))
    certificate = certify(net, 2 * I * exp(z) + conjugate(z), SQUARE)
    assert certificate.upper == pytest.approx(2 * fit.certificate.upper, rel=0.05)


def test_the_special_activation_on_part_of_its_square():
    net = cvnn.special(exp(z), SQUARE, neurons=7)
    points = grid(41, 0j, 0.5 + 0.75j)
    seen = np.abs(net(points) - np.exp(points)).max()
    assert seen <= certify(net, exp(z), (z, 0, 0.5 + 0.75j)).upper <= 1.05 * seen


def test_a_complex_multiple_of_a_real_network():
    x = sp.Symbol("x", real=True)
    certificate = certify(I * Phi(2), I * x**2, (x, 0, 1))
    assert certificate.lower <= 4.0**-3 <= certificate.upper <= 1.1 * 4.0**-3
    with pytest.raises(NnalgError, match="inputs must be real"):
        certify(Phi(2), z, SQUARE)


def test_no_time_gives_wide_bounds_that_hold():
    certificate = certify(cvnn.tunnel(2, "cardioid"), z + 1, SQUARE, timeout=1e-9)
    assert certificate.lower <= 1 <= certificate.upper


@pytest.mark.parametrize("activation", ["modrelu", "cardioid"])
def test_long_weights_keep_their_cancellation_on_a_real_range(activation):
    net = cvnn.analytic(1 / (2 + z**2), (z, -1, 1), neurons=150, activation=activation)
    assert net.certificate.upper <= 1.1 * net.certificate.lower < 0.01
