"""Terms of process models, control and inference, checked against NumPy and SciPy."""

import numpy as np
import pytest
import sympy as sp
from sympy import Abs, Piecewise, atan2, cos, exp, log, sign, sin, sqrt

from nnalg import Leaf, NnalgError, approximate, certify

x, y, z = sp.symbols("x y z", real=True)
X, Y, Z = (x, -1, 1), (y, -1, 1), (z, -1, 1)
RATE = 7.2e10 * exp(-8750 / x)
SRGB = Piecewise((12.92 * x, x <= 0.0031308), (1.055 * x ** (1 / 2.4) - 0.055, True))
GOVERNOR = [y, z**2 * sin(2 * x) / 2 - sin(x) - 3 * y, 1 - cos(x)]


def points_in(ranges, centre=None):
    """All over the box, and at every distance from its middle or from a given point."""
    random = np.random.default_rng(0)
    low, high = np.array([ends for _, *ends in ranges], float).T[:, :, None]
    spread = low + random.uniform(-0.02, 1.02, (len(ranges), 3000)) * (high - low)
    steps = random.normal(size=spread.shape) * (high - low) * np.geomspace(1e-6, 0.1, 3000)
    centre = (low + high) / 2 if centre is None else np.array(centre)[:, None]
    return np.clip(np.hstack([spread, centre + steps]), low, high)


def assert_kept(net, formula, ranges, tol=0, rtol=0, side=None, dtype="float64", centre=None):
    values = points = points_in(ranges, centre).astype(dtype)
    for number, (weights, bias) in enumerate(net.lower()):
        values = np.maximum(values, 0) if number else values
        values = weights.astype(dtype) @ values + bias.astype(dtype)[:, None]
    function = sp.lambdify([given[0] for given in ranges], formula, ["scipy", "numpy"])
    with np.errstate(all="ignore"):
        wanted = np.array(function(*points.astype(float)))
    shares = (values - wanted) / (tol + rtol * np.abs(wanted) + 1e-13)
    assert np.isfinite(shares).mean() > 0.9
    assert np.nanmin(shares) >= (0 if side == "above" else -1)
    assert np.nanmax(shares) <= (0 if side == "below" else 1)


@pytest.mark.parametrize(
    ("formula", "ranges", "asked", "most_neurons"),
    [
        (sin(x) / x, [(x, -10, 10)], {"tol": 1e-3}, 34),
        (sign(x) * Abs(x) ** 1.852, [X], {"tol": 1e-4}, 26),
        (SRGB, [(x, 0, 1)], {"tol": 1e-4}, 24),
        (x**2 + sp.Heaviside(x - 0.5) * 8e-4, [X], {"tol": 1e-3}, 14),
        (Piecewise((x * y, x > 0), (x**2, True)), [X, Y], {"tol": 1e-4}, 46),
        (atan2((y + 1) ** 2, x), [(x, -3, 3), (y, 0, 2)], {"tol": 1e-2}, 48),
        (log(1 + 3.9999996 * (x**2 - x)), [(x, 0, 1)], {"tol": 1e-4}, 90),
        (sqrt((x - 0.3) ** 2 + (y - 0.2) ** 2), [X, Y], {"tol": 3e-4, "dtype": "float32"}, 20),
        (sqrt(x**2 - x + 2 * y**2 + z**2 + 0.25), [X, Y, Z], {"tol": 1e-3}, 48),
        (x / sqrt(x**2 + y**2 + 1e-3), [(x, -3, 3), (y, -3, 3)], {"tol": 0.03}, 120),
        (1 / sqrt(x**2 + y**2 + 1e-4), [X, Y], {"rtol": 0.01}, 50),
        (exp(y) / (exp(x) + exp(y) + exp(z)), [(s, -5, 5) for s in (x, y, z)], {"tol": 1e-2}, 18),
        (RATE, [(x, 300, 500)], {"rtol": 0.01}, 32),
        (RATE * y, [(x, 300, 500), (y, 0.1, 2)], {"rtol": 0.01}, 80),
        (log(x), [(x, 0.1, 10)], {"rtol": 1e-3, "side": "above"}, 80),
        (x * y, [X, Y], {"tol": 1e-3, "side": "below", "dtype": "float32"}, 24),
        (GOVERNOR, [X, Y, Z], {"tol": 0.105}, 12),
    ],
    ids=lambda value: str(value)[:24],
)
def test_a_term_keeps_what_was_asked_within_its_size(formula, ranges, asked, most_neurons):
    net = approximate(formula, *ranges, **asked)
    assert net.certificate.keeps_tolerance
    assert net.neurons <= most_neurons
    assert_kept(net, formula, ranges, **asked)


def test_a_relative_tolerance_is_exact_at_a_zero():
    net = approximate(log(3 * x), (x, sp.Rational(1, 10), 1), rtol=0.01)
    assert net.exact(sp.Rational(1, 3)) == 0


def test_straight_cases_come_out_exact():
    net = approximate(Piecewise((0, x < 0), (x / 3, x < 0.6), (0.2, True)), X, tol=1e-9)
    assert net.certificate.upper == 0
    assert net.exact(sp.Rational(1, 2)) == sp.Rational(1, 6)


def test_the_inputs_of_all_neurons_have_a_size_near_one():
    ranges = [(x, 300, 500)]
    values = points_in(ranges)
    for weights, bias in approximate(RATE, *ranges, tol=0.1).lower()[:-1]:
        sums = weights @ values + bias[:, None]
        values, sizes = np.maximum(sums, 0), np.abs(sums).max(axis=1)
        assert sizes.min() > 0.1
        assert sizes.max() < 2


def test_more_neurons_give_a_smaller_error():
    nets = [approximate(exp(x), X, neurons=count) for count in (1, 4, 20)]
    assert [net.neurons for net in nets] == [1, 4, 20]
    errors = [net.certificate.upper for net in nets]
    assert errors[0] > 5 * errors[1] > 1000 * errors[2]
    assert_kept(nets[2], exp(x), [X], tol=errors[2])


def test_a_fit_is_the_same_each_time():
    first, second = (approximate(x * y, X, Y, neurons=3, side="above") for _ in range(2))
    assert first == second
    assert_kept(first, x * y, [X, Y], tol=float(first.certificate.tol), side="above")


@pytest.mark.parametrize(
    ("formula", "tol", "neurons", "params"),
    [(exp(x), 1e-6, 40, 313), (exp(x), 1e-9, 95, 1000), (log(x + 2), 1e-9, 95, 1000)],
    ids=["quadratic", "convex cubic", "concave cubic"],
)
def test_a_nested_spline_is_certified_again_from_its_bare_layers(formula, tol, neurons, params):
    net = approximate(formula, X, tol=tol)
    assert net.neurons <= neurons
    assert net.params <= params
    assert_kept(net, formula, [X], tol=tol)
    assert certify(Leaf(net.lower()), formula, X, tol=tol).upper <= tol


def test_a_fixed_size_may_be_a_nested_spline():
    assert approximate(exp(x), X, neurons=40).certificate.upper < 1e-6


@pytest.mark.parametrize(
    ("formula", "ranges", "asked", "message"),
    [
        (x**2 + sign(x - 0.25), [X], {"tol": 1e-3}, "jumps by 2 at x = 0.25,"),
        (x**2 + sp.Heaviside(x) / 500, [X], {"tol": 1e-3}, "jumps by 0.002 at x = 0,"),
        (Piecewise((x, x > y), (y + 1, True)), [X, Y], {"tol": 1e-3}, "jumps by 1 at x = .*, y ="),
        (Piecewise((x, x**2 > y**2), (y, True)), [X, Y], {"tol": 1e-3}, "curved"),
        (atan2(y, x), [(x, -2, -1), Y], {"tol": 1e-3}, "jump.* by (6.28|2.pi)"),
        (atan2(x, -1), [X], {"tol": 1e-3}, "jumps by 6.28 at x = 0,"),
        (x**2, [X], {"rtol": 0.01}, "is 0 at x = 0, where rtol alone"),
        (x * y, [X, Y], {"rtol": 0.01}, "rtol alone"),
        (log(x), [(x, 1, 2)], {"rtol": 0.01, "dtype": "float32"}, "rtol alone"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_refusal_names_its_cause(formula, ranges, asked, message):
    with pytest.raises(NnalgError, match=message):
        approximate(formula, *ranges, **asked)
