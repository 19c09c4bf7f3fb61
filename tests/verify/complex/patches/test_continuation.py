"""Continuing a term off the real axes, beside and across branch cuts, against mpmath."""

import random
from itertools import product

import mpmath
import pytest
import sympy as sp
from flint import acb, arb

from nnalg.support.clock import Clock
from nnalg.support.threads import working_precision
from nnalg.verify.complex.patches.continuation import Continuation, degrees, localised
from nnalg.verify.complex.patches.patch_models import PatchModels
from nnalg.verify.complex.rectangles import Region
from nnalg.verify.complex.term_reader import TermReader

z, j, R = sp.Symbol("z"), sp.I, sp.Rational
WITH_CUTS = [sp.log(z), sp.sqrt(z), z ** R(-1, 3), sp.asin(z), sp.acos(z), sp.atanh(z)]
WITH_CUTS += [sp.atan(z), sp.asinh(z), sp.acosh(z), sp.log(j * z), sp.sqrt(1 - z)]
OTHERS = [sp.Abs(z) ** 3, sp.exp(j * sp.conjugate(z)) * sp.im(z), sp.Max(sp.re(z), sp.im(z))]
OTHERS += [sp.sign(z), sp.Abs(sp.re(z)), sp.Piecewise((z**2, sp.re(z) > 0), (1 / (z - 5), True))]
# Around each half of each axis: across it, touching it from either side, and clear of it.
RECTANGLES = [
    (turn * (2 + j * low), turn * (R(5, 2) + j * (low + R(1, 2))))
    for turn in (1, j, -1, -j)
    for low in (R(-1, 4), R(-1, 2), 0, 1)
]


@pytest.fixture(autouse=True)
def digits():
    with mpmath.workdps(30), working_precision(100):
        yield


def on_rectangle(expression, first, second):
    xs, ys = (
        sorted(parts)
        for parts in zip(*(sp.expand(c).as_real_imag() for c in (first, second)), strict=True)
    )
    region = Region([(z, xs[0] + j * ys[0], xs[1] + j * ys[1])])
    term = TermReader([z], Clock()).read(expression)
    local = localised(term, PatchModels(region, Clock()).ranges(term, region.cell))
    return local, [[float(a), float((a + b) / 2), float(b)] for a, b in (xs, ys)]


@pytest.mark.parametrize("expression", WITH_CUTS + OTHERS, ids=str)
def test_at_real_points_it_is_the_term_itself(expression):
    function, smooth = sp.lambdify(z, expression, "mpmath"), 0
    for corners in RECTANGLES:
        local, stops = on_rectangle(expression, *corners)
        smooth += not local.rough_axes
        for x, y in product(*stops):
            found, wanted = Continuation(local.term)([acb(x), acb(y)]), function(mpmath.mpc(x, y))
            if local.rough_axes and not found.is_finite():
                continue
            assert found.overlaps(acb(complex(wanted)) + acb(arb(0, 1e-13), arb(0, 1e-13)))
            assert local.rough_axes or found.rad() < 1e-20
    assert smooth >= 8


@pytest.mark.parametrize("expression", WITH_CUTS, ids=str)
def test_a_rectangle_is_smooth_only_if_the_function_does_not_jump_in_it(expression):
    function, jumps = sp.lambdify(z, expression, "mpmath"), 0
    for corners in RECTANGLES:
        local, (xs, ys) = on_rectangle(expression, *corners)
        for x, y, (dx, dy) in product(xs, ys, [(1, 0), (-1, 0), (0, 1), (0, -1)]):
            near = mpmath.mpc(x + dx * 1e-9, y + dy * 1e-9)
            is_inside = xs[0] <= near.real <= xs[2] and ys[0] <= near.imag <= ys[2]
            if is_inside and abs(function(near) - function(mpmath.mpc(x, y))) > 1e-3:
                jumps += 1
                assert local.rough_axes, corners
    assert jumps


@pytest.mark.parametrize("expression", WITH_CUTS + OTHERS[:2], ids=str)
def test_where_it_has_a_bound_it_is_analytic_and_within_the_bound(expression):
    """The mean over a circle is the value at its centre, which fails if a cut crosses it."""
    chance, outcomes = random.Random(0), []
    circle = [acb(arb(k) / 24).exp_pi_i() for k in range(48)]
    for corners, radius in product(RECTANGLES[2::4] + RECTANGLES[3::4], (0.125, 1, 4)):
        local, stops = on_rectangle(expression, *corners)
        if local.rough_axes:
            continue
        continued, axis = Continuation(local.term), chance.randrange(2)

        def at(offset, continued=continued, axis=axis, stops=stops):
            return [side[1] + offset * (k == axis) for k, side in enumerate(stops)]

        bound = continued.bound(at(acb(arb(0, radius), arb(0, radius))), tries=40)
        outcomes.append(bound is not None)
        if bound is not None:
            assert not any(abs(continued(at(radius * w))) > bound for w in circle)
            mean = sum(continued(at(0.7 * radius * w)) for w in circle) / len(circle)
            assert abs(mean - continued(at(acb(0)))) < 1e-6 * bound
    assert any(outcomes)
    assert not all(outcomes) or expression in OTHERS


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        (z**3 * sp.conjugate(z), [4, 4]),
        (sp.Abs(z) ** 2 * sp.re(z), [3, 2]),
        (sp.exp(sp.re(z)) * sp.im(z), [float("inf"), 1]),
        (sp.Abs(z), [float("inf")] * 2),
    ],
)
def test_degrees_in_the_real_axes(expression, expected):
    local, _ = on_rectangle(expression, 1 + j, 2 + 2 * j)
    assert degrees(local.term, 2) == expected
