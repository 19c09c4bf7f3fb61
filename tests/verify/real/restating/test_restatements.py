"""Each restatement has the value of its formula, and is used only where its conditions hold."""

import numpy as np
import pytest
import sympy as sp
from sympy import Abs, Piecewise, atan2, exp, log, sqrt

from nnalg import Leaf
from nnalg.support.clock import Clock
from nnalg.verify.claims.statement import read_statement
from nnalg.verify.real.circuits.sampling import FloatSamples
from nnalg.verify.real.problem import Problem
from nnalg.verify.real.restating.following import following_circuit
from nnalg.verify.real.restating.restatements import Restater, in_floats, joined_cases

SYMBOLS = x, y, z = sp.symbols("x y z", real=True)
POINTS = np.random.default_rng(0).uniform(0.1, 3, (3, 400))


def assert_same(restated, formula, points):
    wanted = sp.lambdify(SYMBOLS, formula)(*points)
    assert in_floats(restated, *SYMBOLS)(*points) == pytest.approx(wanted, rel=1e-11, abs=1e-13)


@pytest.mark.parametrize(
    "formula",
    [
        x * y**2 / sqrt(z),
        (x - 4) * exp(-3 / y) / Abs(z - 5) ** 3,
        (y - 4) ** -3 * x,
        exp(2 * y) / (exp(2 * x) + 3 * exp(2 * y) + exp(z) + 1),
        log(exp(x) + exp(y) + z),
    ],
    ids=str,
)
def test_logarithms_keep_the_value(formula):
    found = Restater(SYMBOLS, POINTS).through_logarithms(formula)
    assert_same(found.formula, formula, POINTS)
    assert all((sp.lambdify(SYMBOLS, own)(*POINTS) > np.zeros(400)).all() for own in found.positive)


@pytest.mark.parametrize("angle", [atan2(y, x - 1), atan2(-y, x - 1), atan2(y - 1, x)], ids=str)
def test_an_angle_in_a_half_plane_keeps_its_value(angle):
    assert_same(Restater(SYMBOLS, POINTS).in_a_half_plane(angle).formula, angle, POINTS)


@pytest.mark.parametrize(
    "cases",
    [
        Piecewise((x * y, x > 2 * y), (2 * y**2, True)),
        Piecewise((z, 1 - x > y), (z * (x + y), x + y < 3), (3 * z, True)),
        Piecewise(((x - 1) * (y - 2), (x > 1) & (y > 2)), (0, True)),
        Piecewise((z * (x - y) ** 2, Abs(x - y) < 1), (z, True)),
    ],
    ids=str,
)
def test_cases_that_meet_are_joined(cases):
    joined, borders = joined_cases(cases)
    assert_same(joined, cases, POINTS)
    for border in borders:
        assert_same(border.jump, 0 * x, POINTS)


def read_as(formula, ranges, points):
    """Its values as a proof reads it, beside a network that reads log(x) + log(y) roughly."""
    knots = np.geomspace(0.1, 3, 12)
    bends = np.diff(np.diff(np.log(knots)) / np.diff(knots), prepend=0).tolist()
    first = [[1, 0]] * 11 + [[0, 1]] * 11, (-knots[:-1]).tolist() * 2
    net = Leaf([first, ([bends * 2], [-3]), ([[1]], [0])])
    with Clock(work=20) as clock:
        claim = sp.Le(net(x, y), formula, evaluate=False)
        problem = Problem(read_statement(claim, ranges), clock)
        circuit = problem.circuit(following_circuit(problem))
        form = circuit.form(problem.statement.claim.rhs)
        return type(form.latest).__name__, FloatSamples(problem.inputs, points)(form)


def test_a_sign_that_only_samples_show_is_not_relied_on():
    ranges, points = [(x, 0.1, 3), (y, 0.1, 3)], np.array([[1.2345], [2.0]])
    assert read_as(x * y, ranges, points) == ("Smooth", pytest.approx([2.469]))
    dip = x - 2 * exp(-(10**12) * (x - 1.2345) ** 2)
    assert read_as(dip * y, ranges, points) == ("Product", pytest.approx([-1.531]))


def test_cases_that_jump_are_read_as_written():
    points = np.array([[1.0, 2.0], [2.0, 1.0]])
    values = read_as(Piecewise((x + 1, x > y), (y, True)), [(x, 0.1, 3), (y, 0.1, 3)], points)[1]
    assert values == pytest.approx([2, 3])
