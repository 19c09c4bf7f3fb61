import pickle

import numpy as np
import pytest
import sympy as sp
from sympy import Abs, I, conjugate, cos, exp, im, re, sin

from nnalg import Aff, NnalgError, Phi, approximate, cvnn, load, parse, plot, save
from nnalg.algebra.layers.activations import read_activation
from nnalg.cvnn.constructions.fitting import fitted
from nnalg.cvnn.constructions.specification import Specification
from nnalg.support.clock import Clock
from tests.cvnn.reference import SQUARE, SQUARES, grid, random_points, true_error, u, z, z1, z2

TARGET = exp(z) * conjugate(z)


def plain_pass(net, points):
    (weights, biases), (amplitudes, _) = net.lower()
    return net.activations[0].floats(points[..., None] * weights[:, 0] + biases) @ amplitudes[0]


@pytest.fixture(scope="module")
def fit():
    return approximate(TARGET, SQUARE, tol=1e-7, activation="modrelu")


@pytest.mark.parametrize("activation", ["modrelu", "cardioid"])
def test_a_small_fit_with_a_tight_certificate(activation):
    net = approximate(TARGET, SQUARE, tol=1e-7, activation=activation)
    certificate, points = net.certificate, grid(61)
    assert net.neurons <= 150
    assert certificate.upper <= min(1e-7, 2 * certificate.lower)
    wanted = np.exp(points) * points.conj()
    assert np.abs(net(points) - wanted).max() <= certificate.upper + 1e-15
    assert np.abs(plain_pass(net, points) - wanted).max() <= 1e-7


@pytest.mark.parametrize(
    ("activation", "neurons", "errors"),
    [
        ("modrelu", 100, (1e-13, 5e-12, 2.5e-8, 3e-4, 5e-3)),
        ("cardioid", 100, (5e-14, 3e-12, 3e-8, 4e-4, 5e-3)),
        ("modrelu", 400, (2e-14, 3e-12, 5e-10, 3e-6, 2e-3)),
        ("cardioid", 400, (4e-14, 2e-12, 7e-10, 7e-6, 2e-3)),
    ],
)
def test_fits_have_the_known_errors(activation, neurons, errors):
    # The columns of one fit are the fits of each target, so they can share a factorisation.
    targets = [conjugate(z), z * conjugate(z), TARGET, sin(3 * re(z)) * cos(2 * im(z)), Abs(z) ** 3]
    function = sp.lambdify(z, targets)
    spec = Specification(function, [SQUARE], None, neurons, Clock())
    net, _ = fitted(spec, read_activation(activation), neurons)
    points = grid(21).ravel()
    seen = np.abs(net(points).T - function(points)).max(axis=1)
    assert net.neurons == neurons
    assert (seen < 10 * np.array(errors)).all()


def test_a_fit_in_two_variables():
    target = exp(z1) * conjugate(z2)
    net = approximate(target, *SQUARES, neurons=400, activation="modrelu")
    assert 8e-5 < net.certificate.lower <= net.certificate.upper < 2e-3
    point = [net.certificate.witness[v] for v in (z1, z2)]
    assert true_error(net, target, SQUARES, point, 200) == pytest.approx(net.certificate.lower)


def test_long_weights_take_over_where_a_fit_falls_short():
    net = approximate(TARGET, SQUARE, tol=1e-13, activation="modrelu")
    assert net.certificate.upper <= 1e-13
    for points in (grid(41), random_points(3)):
        assert np.abs(net(points) - np.exp(points) * points.conj()).max() <= 1e-13
    with pytest.raises(NnalgError, match="more bits than complex128"):
        net.lower()


@pytest.mark.parametrize(
    ("target", "low", "high", "tol"),
    [
        (sp.sqrt(z), 1 - 1j, 3 + 1j, 1e-6),
        (1 / z, 0.3 + 0.1j, 0.9 + 0.4j, 1e-6),
        (sin(z), 1000 - 1j, 1003 + 1j, 1e-6),
        (exp(I * z), -3, 3, 1e-8),
        (z**6, -1e-3 - 1e-3j, 1e-3 + 1e-3j, 1e-28),
        (10**12 * exp(z), 0, 1 + 1j, 1e5),
        (Abs(z) ** 3, -1 - 1j, 1 + 1j, 1e-2),
        (sp.S.Zero, -1j, 1j, 1e-9),
        (z, 2j, 2j, 1e-9),
    ],
)
def test_any_rectangle(target, low, high, tol):
    net = approximate(target, (z, low, high), tol=tol, activation="cardioid")
    points = random_points(300, 1, complex(low), complex(high))
    assert net.certificate.upper <= tol
    assert np.abs(net(points) - sp.lambdify(z, target)(points)).max() <= tol
    assert true_error(net, target, [SQUARE], points[:1], 1000) <= net.certificate.upper


def test_each_variable_gets_only_the_degree_that_it_needs(monkeypatch):
    monkeypatch.setattr("nnalg.cvnn.approximation._FITS", ((), ()))
    target, ranges = exp(z1 / 32) * conjugate(z2), (SQUARES[0], (z2, 0, 2 + 1j))
    net = approximate(target, *ranges, tol=1e-8, activation="modrelu")
    assert net.neurons <= 5 * (2 * 5**2 + 2 * 5 + 1)
    assert true_error(net, target, ranges, [1 - 1j, 2 + 1j], 1000) <= net.certificate.upper <= 1e-8


def test_running_out_of_time_says_so():
    with pytest.raises(NnalgError, match=r"[Rr]aise timeout"):
        approximate(TARGET, SQUARE, tol=1e-7, activation="modrelu", timeout=1e-6)


def test_a_callable_is_sampled_and_never_certified():
    net = approximate(lambda w: np.exp(w) * np.conj(w), SQUARE, tol=1e-5, activation="modrelu")
    assert net.certificate.sampled
    assert net.certificate.upper == np.inf
    assert 0 < net.certificate.lower <= 1e-5
    assert repr(net.certificate).startswith("sampled, not certified")


def test_an_unreachable_tolerance_names_one_that_is_reached():
    with pytest.raises(NnalgError, match="can be reached") as refusal:
        approximate(exp(z), (z, 0, 0.1 + 0.1j), tol=1e-20, activation="modrelu")
    reachable = float(str(refusal.value).split("About ")[1].split()[0])
    net = approximate(exp(z), (z, 0, 0.1 + 0.1j), tol=reachable, activation="modrelu")
    assert net.certificate.upper <= reachable < 1e-14


def test_a_rough_target_past_the_limits_says_what_is_reached(monkeypatch):
    monkeypatch.setattr("nnalg.support.limits.COMPLEX_DEGREE", 12)
    with pytest.raises(NnalgError, match=r"within the limits .* About 0\.\d+ can be reached"):
        approximate(Abs(z), SQUARE, tol=1e-6, activation="modrelu")


@pytest.mark.parametrize("target", [1 / z, 1 / (z - 0.3 - 1j), sp.tan(2 * z), sp.log(z - 1)])
def test_a_pole_is_refused(target):
    with pytest.raises(NnalgError, match=r"(has a pole near|is undefined at) z = "):
        approximate(target, SQUARE, tol=1e-3, activation="modrelu")


def test_operators_on_complex_networks(fit):
    mirror, point = cvnn.polynomial(conjugate(z), SQUARE), 0.2 - 0.3j
    value = np.exp(point) * point.conjugate()
    padded = cvnn.tunnel(2, "modrelu", bound=2)
    cases = [
        (2j * fit - mirror + 1, 2j * value - point.conjugate() + 1),
        (mirror @ fit, value.conjugate()),
        (Aff([[1, 1j]], 0) @ (fit & padded), value + 1j * point),
        (fit.scale_input(I), np.exp(1j * point) * (1j * point).conjugate()),
    ]
    for net, wanted in cases:
        assert abs(net(point) - wanted) < 1e-6
    assert (fit | mirror).layers == (2, fit.neurons + 5, 2)
    with pytest.raises(NnalgError, match="Complex values would enter"):
        Phi(2) @ fit
    with pytest.raises(NnalgError, match="needs a modrelu tunnel"):
        fit + Aff(1, 0)


def test_networks_survive_text_pickles_files_and_plots(fit, tmp_path):
    own = cvnn.Activation(u / (1 + Abs(u)), u, 1 + I / 2)
    nets = [
        fit,
        cvnn.polynomial(z * conjugate(z) ** 2, SQUARE, activation="cardioid"),
        cvnn.polynomial(conjugate(z), SQUARE, activation=own),
        cvnn.special(exp(z), SQUARE, neurons=7),
    ]
    for net in nets:
        assert parse(str(net)) == net
        copy = pickle.loads(pickle.dumps(net))
        assert (copy, copy.certificate) == (net, net.certificate)
        for suffix in (".nnx", ".npz"):
            save(net, path := tmp_path / f"net{suffix}")
            assert load(path) == net
    assert plot(nets[1]).axes
