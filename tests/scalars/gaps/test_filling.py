"""Gaps are filled with sympy's own limits, and enclosed around mpmath's values."""

import mpmath
import numpy as np
import pytest
import sympy as sp
from flint import arb
from sympy import Eq, Piecewise, Rational, cos, exp, log, pi, sin, sqrt

from nnalg.scalars.floats import float_function
from nnalg.scalars.functions.unary import Filled
from nnalg.scalars.gaps.filling import filled, without_gaps
from nnalg.support.threads import working_precision

x, a, b = sp.symbols("x a b", real=True)
GAPS = [
    (sin(x) / x, -10, 10, 0),
    (log((x + 3) / 4) / (x - 1), -1, 1, 1),
    ((x - sin(x)) / x**3, -2, 2, 0),
    (x**2 / (1 - cos(x)), -1, 1, 0),
    (sp.coth(x) - 1 / x, -5, 5, 0),
    ((25 - x) / (exp((25 - x) / 10) - 1), -100, 100, 25),
    (sin(3 * x - 1) / (3 * x - 1), 0, 1, Rational(1, 3)),
    (sin(5 * x) / sin(x), 1, 4, pi),
    (x * log(x), 0, 1, 0),
    (exp(-1 / x), 0, 1, 0),
]


def box(*ranges):
    return [tuple(map(sp.S, own)) for own in ranges]


@pytest.mark.parametrize(("formula", "low", "high", "gap"), GAPS, ids=str)
def test_values_and_enclosures_at_and_beside_a_gap(formula, low, high, gap):
    ranges = box((x, low, high))
    target = filled(formula, ranges)
    assert target.subs(x, gap) == sp.limit(formula.rewrite(sp.coth, exp), x, gap)
    whole = without_gaps(target, ranges)
    assert isinstance(whole, Filled) and whole.args == (x,)

    reference = sp.lambdify(x, formula, "mpmath")
    steps = [sign * 10.0**-k for k in (0, 1, 3, 6, 12) for sign in (1, -1)]
    points = [p for step in steps if low <= (p := float(gap) + step * 0.7) <= high]
    with mpmath.workdps(150), working_precision(128):
        for point, value in zip(points, float_function(whole, x)(np.array(points)), strict=True):
            series = mpmath.taylor(reference, mpmath.mpf(point), 2, chop=False)
            assert value == pytest.approx(float(series[0]), rel=1e-12, abs=1e-300)
            for radius in (0, abs(point - float(gap)) / 50, 0.01):
                wanted = [arb(mpmath.nstr(term, 100)) for term in series]
                own = arb(point, radius)
                low_end, high_end = whole.function.interval(own.lower(), own.upper())
                assert low_end.union(high_end).overlaps(wanted[0])
                found = whole.function.series(own, 3)
                assert found or radius, "A point has a series."
                assert all(map(arb.overlaps, found or [], wanted))


@pytest.mark.parametrize(
    "formula",
    [
        (a - b) / log(a / b),
        (a - b) / (log(a) - log(b)),
        (exp(a) - exp(b)) / (a - b),
        (a**2 - b**2) / (a - b),
        a * sin(a - b) / (b - a),
    ],
    ids=str,
)
def test_a_gap_along_a_line(formula):
    ranges = box((a, 1, 3), (b, 1, 3))
    target = filled(formula, ranges)
    assert sp.simplify(target.subs(a, b) - sp.limit(formula, a, b)) == 0
    whole = without_gaps(target, ranges)
    assert not whole.has(Piecewise)
    for point in ((2, 2), (2, 2 + 2.0**-40), (1, 3)):
        wanted = target.subs(dict(zip((a, b), map(Rational, point), strict=True))).evalf(50)
        found = float_function(whole, a, b)(*np.array(point, float)[:, None])
        assert found[0] == pytest.approx(float(wanted), rel=1e-13)


@pytest.mark.parametrize(
    ("formula", "low", "limit"),
    [
        (x**x, 0, 1),
        (x ** (-sqrt(x)) + Piecewise((x, x < 1), (1, True)), 0, 1),
        ((1 + x) ** (1 / x), Rational(-1, 2), sp.E),
        (((2**x + 1) / 2) ** (1 / x), -2, sqrt(2)),
        (x * log(2 * x) ** 2, 0, 0),
        (x**2 * log(x) ** 3, 0, 0),
        (x * log(abs(x)), -2, 0),
        (x**3 * log(x**2), -2, 0),
        (x**2 * log(x**-2), -2, 0),
    ],
    ids=str,
)
def test_powers_and_logarithms_keep_their_values_and_gain_their_limits(formula, low, limit):
    ranges = box((x, low, 2))
    target = filled(formula, ranges)
    assert target != formula and sp.simplify(target.subs(x, 0) - limit) == 0
    points = [p for p in (-2, -0.3, -1e-9, 1e-9, 0.2, 1.5) if p >= low]
    reference = sp.lambdify(x, formula, "mpmath")
    with mpmath.workdps(50):
        wanted = [float(limit), *(float(reference(mpmath.mpf(p))) for p in points)]
    found = float_function(without_gaps(target, ranges), x)(np.array([0, *points]))
    np.testing.assert_allclose(found, wanted, rtol=1e-12)


@pytest.mark.parametrize("formula", [x**x, (2 + x) ** (1 / x)])
def test_a_power_of_a_negative_base_or_with_no_limit_stays_as_written(formula):
    assert filled(formula, box((x, -1, 1))) == formula


@pytest.mark.parametrize(
    "formula", [sin(x) / x**2, sin(x) / abs(x), exp(-1 / x), cos(x) / x, sin(x) / (x - 2)], ids=str
)
def test_poles_and_jumps_are_not_filled(formula):
    assert filled(formula, box((x, -1, 1))) == formula


@pytest.mark.parametrize("formula", [sp.cot((2 * x) ** x), exp(exp(-1 / sp.sinh(x + 1)))], ids=str)
def test_a_divisor_with_no_zero_in_closed_form_is_left_alone(formula):
    assert filled(formula, box((x, 1, 2))) == formula


def test_a_gap_outside_the_ranges_changes_nothing():
    assert filled(sin(x) / x, box((x, 1, 2))) == sin(x) / x
    assert not filled((a - b) / log(a / b), box((a, 1, 2), (b, 3, 4))).has(Piecewise)


@pytest.mark.parametrize(
    "choice",
    [
        Piecewise((2, Eq(x, 0)), (sin(x) / x, True)),
        Piecewise((0, Eq(x, 0)), (1 / log(x / 2), True)),
        Piecewise((1, Eq(a, b)), (log(a / b) / (a / b - 1), True)),
    ],
    ids=["another value", "sympy takes 1/log(0) for 0", "b/b has no value at 0"],
)
def test_a_case_stays_unless_the_rest_has_its_value(choice):
    assert without_gaps(choice, box((x, 0, 1), (a, 0, 1), (b, 0, 1))).is_Piecewise


@pytest.mark.parametrize(
    ("across", "up"),
    [((1, 2), (-1, 1)), ((-1, 1), (1, 2)), ((-1, 1), (-2, -1)), ((-2, -1), (0, 1))],
)
def test_an_angle_in_a_half_plane(across, up):
    whole = without_gaps(sp.atan2(b, a), box((a, *across), (b, *up)))
    grid = np.meshgrid(np.linspace(*across, 5), np.linspace(*up, 5))
    assert not whole.has(sp.atan2)
    np.testing.assert_allclose(
        float_function(whole, a, b)(*grid), np.atan2(*grid[::-1]), atol=1e-15
    )


def test_a_root_may_reach_the_end_of_its_domain():
    ranges = box((x, -1, 1))
    function = without_gaps(filled((sqrt(1 + x) - 1) / x, ranges), ranges).function
    with working_precision(128):
        low, high = function.interval(arb(-1), arb(-1 + 2.0**-20))
    assert 0.99 < low < 1 <= high < 1.01
