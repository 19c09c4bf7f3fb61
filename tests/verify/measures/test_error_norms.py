import math

import pytest
import sympy as sp
from sympy import Piecewise, Rational, pi, sin, sqrt

from nnalg import Act, Aff, Id, Mxm, NnalgError, Nrm, Phi, Prd, Sqr, certify, pieces
from nnalg.support.clock import Clock
from tests.verify.measures.plain_networks import Plain

x, y, z = sp.symbols("x y z")
UNIT, CUBE = (x, 0, 1), [(s, 0, 1) for s in (x, y, z)]


def assert_tight(net, target, ranges, norm, value):
    with Clock(work=3):
        found = certify(net, target, *ranges, norm=norm)
    assert found.lower <= value <= found.upper <= 1.01 * found.lower
    assert found.norm == norm and found.reason is None


@pytest.mark.parametrize("k", [1, 4, 30])
def test_phi(k):
    assert_tight(Phi(k), x**2, [UNIT], 2, 1 / (4**k * sqrt(30)))
    assert_tight(Phi(k), x**2, [UNIT], 1, Rational(1, 6 * 4**k))


@pytest.mark.parametrize(
    ("net", "target", "ranges", "norm", "value"),
    [
        (Mxm(3), 0, CUBE, 1, Rational(3, 4)),
        (Mxm(3), 0, CUBE, 2, sqrt(Rational(3, 5))),
        (Mxm(2), x * y, CUBE[:2], 2, sqrt(Rational(19, 90))),
        (Nrm(2), 1, [(x, -1, 1), (y, -1, 1)], 1, Rational(4, 3)),
        (Aff([[0, 0]], [1]), x**2 + y**2, CUBE[:2], 1, pi / 4 - Rational(1, 3)),
        (0 * Id(), sin(x), [(x, -pi, pi)], 1, 4),
        (0 * Id(), sin(x), [(x, 0, pi)], 2, sqrt(pi / 2)),
        (Id(), sqrt(x), [UNIT], 1, Rational(1, 6)),
        (0 * Id(), sin(x) / x, [(x, -1, 1)], 1, 2 * sp.Si(1)),
        (Id(), Piecewise((1, x > Rational(1, 3)), (0, True)), [UNIT], 2, Rational(1, 3)),
        (Id() & Act(1), [x + 1, x], [(x, -3, 1)], 2, 3),
        (Act(1), x, [UNIT], 2, 0),
        (Nrm(2), 0, [UNIT, (y, 1, 1)], 2, 0),
    ],
)
def test_closed_forms(net, target, ranges, norm, value):
    assert_tight(net, target, ranges, norm, value)


def test_a_fine_product_repeats_one_cell():
    net = Prd(3, 1e-9)
    step = pieces(net @ Aff([[1], [1]], [0, 0]), 0, Rational(1, 10**4))[0][1] * 2
    square = [(x, -999 * step, 8999 * step), (y, 0, 9998 * step)]
    # On a cell the error is step^2 min(uv, (1 - u)(1 - v)).
    assert_tight(net, x * y, square, 1, 9998**2 * step**4 / 12)
    assert_tight(net, x * y, square, 2, 9998 * step**3 / sqrt(90))


@pytest.mark.parametrize("net", [Sqr(3, 0.1), Sqr(4, 0.1), Phi(3) @ Phi(2)], ids=str)
def test_against_the_exact_pieces(net):
    low, high, total = -Rational(2, 3), Rational(6, 5), 0
    for left, right, slope, intercept in pieces(net, low, high):
        area = sp.Poly((slope * x + intercept - x**2) ** 2, x).integrate()
        total += sp.N(area(right) - area(left), 40)
    assert_tight(net, x**2, [(x, low, high)], 2, sqrt(total))


@pytest.mark.parametrize(
    ("kinds", "inputs", "norm"),
    [("relu", 3, 2), ("relu", 2, 1), ("tanh", 1, 1), ("tanh", 2, 2), ("relu softplus", 3, 1)],
)
def test_against_the_midpoint_rule(kinds, inputs, norm):
    plain = Plain(inputs + norm, [inputs, 4, 3, 1], kinds)
    points, first = plain.grid(64_000, ends=False), plain.ranges[0][0]
    errors = abs(plain.at(points)[0][-1][:, 0] - points[:, 0] ** 2)
    value = ((errors**norm).mean() * 2**inputs) ** (1 / norm)
    with Clock(work=6):
        found = certify(plain.net, first**2, *plain.ranges, norm=norm)
    assert found.lower * 0.999 <= value <= found.upper * 1.001
    assert found.upper <= 1.01 * found.lower


def test_a_spike_that_no_sample_meets_counts():
    spike = 10**12 * Act(1) @ (1 - Nrm(1) @ Aff(10**12, -(10**12) // 3))
    assert_tight(spike, 0, [UNIT], 1, 1)


def test_only_a_sup_certificate_attaches():
    found = certify(Phi(2), x**2, UNIT, norm=2, tol=0.012)
    assert found.keeps_tolerance and "L2 norm of net - (x**2)" in str(found)
    assert "sup" not in found._repr_latex_()
    with pytest.raises(NnalgError, match="largest error attaches"):
        Phi(2).with_certificate(found)


@pytest.mark.parametrize(
    ("net", "target", "norm", "message"),
    [(Id(), x, 0, "1, 2 or oo"), (Id(), math.sin, 2, "Python"), (sp.I * Id(), x, 1, "complex")],
)
def test_bad_input(net, target, norm, message):
    with pytest.raises(NnalgError, match=message):
        certify(net, target, UNIT, norm=norm)
