"""Targets with gaps, branches and cuts, against errors that are sampled in mpmath."""

import mpmath
import numpy as np
import pytest
import sympy as sp
from sympy import Abs, Eq, Ne, Piecewise, Rational, atan2, exp, log, pi, sin, sqrt

from nnalg import Aff, NnalgError, certify, load, prove, save

x, y = sp.symbols("x y", real=True)
SRGB = Piecewise((12.92 * x, x <= 0.0031308), (1.055 * x ** Rational(5, 12) - 0.055, True))
LINE = Aff(Rational(1, 7), Rational(1, 3))


@pytest.mark.parametrize(
    ("target", "low", "high"),
    [
        (sin(x) / x, -10, 10),
        (x / (exp(x) - 1), -1, 5),
        (sin(5 * x) / sin(x), -1, 4),
        (-x * log(x) - (1 - x) * log(1 - x), 0, 1),
        (sqrt(sin(x)), 0, pi),
        (sp.sign(x) * Abs(x) ** 1.852, -1, 1),
        (SRGB, 0, 1),
        (Piecewise((sqrt(x), x > 0.3), (log(1.3 - x), True)), -3, 3),
        (Piecewise((3 * exp(-1 / (1 - x**2)), Abs(x) < 1), (0, True)), -2, 2),
        (atan2(x, 1 - x), -1, 2),
    ],
    ids=lambda value: str(value)[:30],
)
def test_the_bounds_hold_the_sampled_error(target, low, high, tmp_path):
    found = certify(LINE, target, (x, low, high), timeout=600)
    error = sp.lambdify(x, Abs(x / 7 + Rational(1, 3) - target), "mpmath")
    points = np.linspace(float(low) + 1e-9, float(high) - 2e-9, 1500)
    seen = float(max(error(mpmath.mpf(point)) for point in points))
    assert 0.99 * found.lower <= seen <= found.upper <= 1.03 * seen
    save(LINE.with_certificate(found), path := tmp_path / "net.nnx")
    assert seen <= load(path).certificate.upper <= 1.03 * seen


def test_the_limit_is_written_into_the_target():
    found = certify(LINE, sin(x) / x, (x, -1, 1), timeout=600)
    assert found.target == Piecewise((1, Eq(x, 0)), (sin(x) / x, True))


def test_the_logarithmic_mean_lies_just_below_the_arithmetic_one():
    mean, ranges = Aff([[0.5, 0.5]], [0]), [(x, 20, 100), (y, 20, 100)]
    found = certify(mean, (x - y) / log(x / y), *ranges, tol=10.5, timeout=600)
    assert found.lower <= 60 - 80 / np.log(5) + 1e-12 <= found.upper + 2e-12 <= 10.5


def test_a_value_that_is_not_the_limit_counts():
    spike = Piecewise((5, Eq(x, 0)), (sin(x) / x, True))
    assert certify(Aff(0, 1), spike, (x, -1, 1), timeout=600).upper >= 4
    assert prove(spike <= 2, (x, -1, 1), timeout=600).counterexample == {x: 0}


def test_an_angle_across_its_cut_has_a_jump():
    found = certify(Aff([[0, 0]], [3]), atan2(y, x), (x, -2, -1), (y, -1, 1), timeout=600)
    assert 6.1 < found.lower <= 3 + np.pi <= found.upper < 6.3


def test_prove_takes_a_filled_gap_and_refuses_an_open_one():
    sinc = Piecewise((sin(x) / x, Ne(x, 0)), (1, True))
    assert prove(Abs(sinc - 1 + x**2 / 6) <= Rational(1, 120), (x, -1, 1), timeout=600)
    assert prove(sinc >= 0.85, (x, -1, 1), timeout=600).status == "refuted"
    with pytest.raises(NnalgError, match="undefined at x = 0"):
        prove(sin(x) / x <= 2, (x, -1, 1), timeout=600)


@pytest.mark.parametrize(
    ("target", "point"), [(sin(x) / x**2, "0"), (sin(x) / (x * (2 * x - 1)), "1/2")], ids=str
)
def test_a_pole_is_refused_with_its_point(target, point):
    with pytest.raises(NnalgError, match=f"undefined at x = {point}\\."):
        certify(LINE, target, (x, -1, 1), timeout=600)
