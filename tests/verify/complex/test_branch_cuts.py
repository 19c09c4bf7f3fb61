from itertools import product

import mpmath
import numpy as np
import pytest
import sympy as sp
from flint import acb, ctx
from sympy import Abs, I, Rational, conjugate, im, log, re, sqrt

from nnalg import Aff, NnalgError, approximate, certify, cvnn, prove
from nnalg.algebra.certificates.certificate import Certificate
from nnalg.scalars.ranges import read_ranges
from nnalg.support.clock import Clock
from nnalg.verify.complex.patches.patch_models import PatchModels
from nnalg.verify.complex.rectangles import Region
from nnalg.verify.complex.term_reader import TermReader
from tests.cvnn.reference import ACTIVATIONS, SQUARE, neuron, u, z

BELOW = (z, -2 - I, -1)
INNER = [z, conjugate(z), -z, I * z, z + 1, 2 * z - I, z**2, 1 - conjugate(z) * I, re(z), I * im(z)]
OUTER = [
    *(lambda w, p=p: w**p for p in (Rational(1, 2), Rational(3, 2), Rational(-1, 2), 1 / sp.pi, I)),
    *(log, sp.arg, sp.sign, sp.asin, sp.acos, sp.atan, sp.asinh, sp.acosh, sp.atanh, sp.floor),
    lambda w: Abs(sqrt(w) + I, evaluate=False),
    lambda w: sqrt(sqrt(w) * I),
    lambda w: im(sqrt(w)),
    lambda w: sp.Max(re(w), im(w)) + Abs(w) ** Rational(1, 3),
    lambda w: sp.Piecewise((w, im(w) >= 0), (3, re(w) < -1), (-w, True)),
    *(lambda w, name=name: neuron(name)(sqrt(w)) + neuron(name)(w) for name in ACTIVATIONS),
]
SIDES = [(-3, -2), (-2, -1), (-1, 0), (0, 1), (2, 3), (-2, 2), (-2, -2), (2, 2), (-2, 0), (0, 0)]
ON_AN_AXIS = [(-1, 0), (0, 1), (0, 0), (Rational(-1, 64), 0), (0, Rational(1, 64))]


def value_at(target, place):
    """By sympy and mpmath, or None where it is undefined."""
    x, y = (Rational(int(part.p), int(part.q)) for part in place)
    try:
        value = complex(target.subs(z, x + I * y).n(20))
    except (TypeError, ValueError):
        return None
    return value if np.isfinite(value) else None


def check_cells(target, across, along, random, cuts):
    """Down a chain of cells, each ball and patch holds the values at the corners and sides."""
    region = Region(read_ranges([(z, across[0] + I * along[0], across[1] + I * along[1])]))
    models, cell, checked = PatchModels(region, Clock()), region.cell, 0
    term = TermReader([z], Clock(), models).read(target)
    for _ in range(cuts):
        patch = models.model(term, cell).patch
        with ctx.workprec(128):
            ball = models.ranges(term, cell)(term)
        for shares in product(*((-1, 0, 1) if half else (0,) for _, half in cell.box)):
            if (value := value_at(target, cell.place(shares))) is not None:
                where = target, cell.box, shares
                error = abs(np.polynomial.chebyshev.chebval2d(*shares, patch.coefficients) - value)
                assert error <= patch.radius + 1e-12, where
                assert not abs(acb(ball) - value) > 1e-12, where
                checked += 1
        if not cell.axes:
            break
        cell = cell.halves(random.choice(sorted(cell.axes)))[random.integers(2)]
    return checked


def sweep(outer, seed, cases, cuts=2):
    random, checked = np.random.default_rng(seed), 0
    for _ in range(cases):
        inner, *sides = (kind[random.integers(len(kind))] for kind in (INNER, SIDES, ON_AN_AXIS))
        checked += check_cells(outer(inner), *sides[:: random.choice([1, 1, -1])], random, cuts)
    return checked


@pytest.mark.parametrize("index", range(len(OUTER)))
def test_cells_that_touch_axes_and_cuts(index):
    random = np.random.default_rng(index)
    for along in ON_AN_AXIS[:3]:
        assert check_cells(OUTER[index](z), (-3, -2), along, random, cuts=1)
    assert sweep(OUTER[index], index, cases=4)


@pytest.mark.parametrize(
    ("net", "target", "ranges", "largest"),
    [
        (Aff(0, -I), sqrt(z), BELOW, 1 + 2**0.5),
        (Aff(0, 2 * I), z ** Rational(3, 2), BELOW, 2 + 8**0.5),
        (Aff(0, -I), sqrt(conjugate(z)), (z, -2, -1 + I), 1 + 2**0.5),
        (
            neuron(cvnn.Activation(sqrt(u) + Abs(u), u)),
            -I,
            (z, -2 - I / 999, -1.999),
            abs(2 + 1j + 2**0.5 * 1j),
        ),
    ],
)
def test_the_largest_error_is_on_the_cut(net, target, ranges, largest):
    certificate = certify(net, target, ranges, tol=largest / 2)
    assert largest * (1 - 1e-12) <= certificate.lower <= largest * (1 + 1e-12) <= certificate.upper
    assert im(prove(Abs(net(z) - target) <= 0.99 * largest, ranges).counterexample[z]) == 0


@pytest.mark.parametrize(
    ("target", "ranges"),
    [
        (sqrt(z), (z, -2, -1 + I)),
        (sqrt(z), (z, -2, -1)),
        (sqrt(conjugate(z)), BELOW),
        (log(z), (z, -2, -1 + I)),
        (log(2 * z + I), (z, -2 - I / 2, -1)),
    ],
)
def test_the_upper_side_of_a_cut_is_smooth(target, ranges):
    net = approximate(target, ranges, tol=1e-3, activation="modrelu")
    cell = Region(read_ranges([ranges])).cell
    for x, y in map(cell.grid_point, range(13)):
        error = abs(net(complex(float(x), float(y))) - value_at(target, (x, y)))
        assert error <= net.certificate.upper <= 1e-3


@pytest.mark.parametrize(
    ("target", "ranges", "message"),
    [
        (sqrt(z), BELOW, "jumps by 2 near z = -1, on a branch cut"),
        (sqrt(z), (z, -1.01 - 0.01j, -1), "jumps by 2 near z = -1, on a branch cut"),
        (log(z), (z, -2 - I, -1 + I / 3), "jumps by 6.28 near z = -1, on a branch cut"),
        (sp.sign(z), SQUARE, r"jumps by 1 near z = 0\. "),
    ],
)
def test_a_jump_is_named(target, ranges, message):
    with pytest.raises(NnalgError, match=message) as refusal:
        approximate(target, ranges, tol=0.2, activation="modrelu")
    assert "timeout" not in str(refusal.value)


def test_a_jump_within_the_tolerance_is_no_obstacle():
    net = approximate(z + sp.sign(z) / 1000, (z, -1, 1), tol=0.01, activation="modrelu")
    assert net.certificate.upper <= 0.01


@pytest.mark.parametrize("function", [sqrt, log, sp.asin, sp.acos, sp.atanh, sp.acosh, sp.asinh])
def test_an_activation_takes_sympys_side_in_floats(function):
    net = neuron(cvnn.Activation(function(conjugate(u)) + Abs(u), u))
    points = np.array([-2, 2, 2j, -2j, complex(-2, -0.0), 1 + 1j])
    own = getattr(mpmath, function.__name__)
    assert net(points) == pytest.approx([complex(own(p.conjugate())) + abs(p) for p in points])


def test_bounds_that_cross_are_a_fault():
    with pytest.raises(AssertionError, match="A fault in nnalg"):
        Certificate(2.0, 0.9, {}, z, (), "a wrong method")
