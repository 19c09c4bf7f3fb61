"""The stage-by-stage bounds rest on the weights alone: a changed weight shows in them."""

import random
from functools import cache

import numpy as np
import pytest
import sympy as sp
from flint import fmpq

from nnalg import Leaf, Mxm, Prd, approximate, certify
from nnalg.support.clock import Clock
from nnalg.verify.certifying import value_range
from nnalg.verify.real.circuits.forms import Form, Input, Product, Relu
from nnalg.verify.real.circuits.sampling import FloatSamples
from nnalg.verify.real.enclosures.curves import Curves
from nnalg.verify.real.enclosures.narrowing import NarrowingBounds
from nnalg.verify.real.enclosures.taylor_bounds import TaylorBounds

x, y, z = sp.symbols("x y z", real=True)
SQUARE = ((x, -1, 1), (y, -1, 1))
TARGETS = [x * y, sp.exp(-(x**2) - y**2), sp.exp(x) * y + sp.Abs(x - y)]


@cache
def compiled(target):
    return approximate(target, *SQUARE, tol=1e-3)


def largest_error_seen(net, target):
    points = np.random.default_rng(1).uniform(-1, 1, (2, 20_000))
    return np.abs(net(*points) - sp.lambdify((x, y), target)(*points)).max()


@pytest.mark.parametrize("target", TARGETS, ids=str)
def test_a_flattened_copy_is_certified_too(target):
    assert certify(Leaf(compiled(target).lower()), target, *SQUARE, tol=1e-3).upper <= 1e-3


@pytest.mark.parametrize("target", TARGETS, ids=str)
def test_a_changed_weight_shows_in_the_bound(target):
    close = 0
    for chooser in map(random.Random, range(3)):
        layers = [(weights.copy(), bias) for weights, bias in compiled(target).lower()]
        weights, _ = chooser.choice(layers)
        weights[tuple(chooser.choice(np.argwhere(weights).tolist()))] *= 1.003
        changed = Leaf(layers)
        seen = largest_error_seen(changed, target)
        # With a tolerance just above the error, the bound is pushed as low as it will go.
        with Clock(work=1.5):
            upper = certify(changed, target, *SQUARE, tol=1.05 * seen).upper
        assert upper >= seen
        close += upper <= 3 * seen
    assert close >= 2


def test_a_spike_that_samples_miss_is_not_lost_among_the_stages():
    width = sp.Rational(1, 10**9)
    knots = [-sp.Rational(1, 3) - k * width for k in range(3)]
    spike = Leaf([([[1, 2]] * 3, knots), ([[1, -2, 1]], [0])]) / width
    assert 0.999 <= certify(compiled(x * y) + spike, x * y, *SQUARE, tol=2).upper <= 2


def test_a_target_that_differs_in_an_inner_stage_shows_in_the_bound():
    other = sp.exp(-(x**2) - sp.Rational(101, 100) * y**2)
    seen = largest_error_seen(compiled(TARGETS[1]), other)
    assert seen <= certify(compiled(TARGETS[1]), other, *SQUARE, tol=0.03).upper <= 0.03


def test_nested_products_of_the_paper_are_bounded_closely():
    net = Prd(3, 1e-4) @ (Prd(3, 1e-4) | Leaf([(1, 0)]))
    found = certify(net, x * y * z, *SQUARE, (z, -1, 1), tol=3e-4)
    assert 0 < found.lower <= found.upper <= 3e-4


def test_a_short_form_is_bounded_tightly():
    assert np.pi <= certify(Mxm(2), 0, (x, -1, 1), (y, 0, sp.pi)).upper < 3.15


def test_the_range_of_a_maximum_keeps_its_cases_apart():
    ranges = [(x, sp.S(-1), sp.S(2)), (y, sp.S(0), sp.S(1))]
    assert value_range(sp.Max(x, 2 * y + 1), ranges, Clock()) == (1, 3)


def test_equal_forms_with_their_terms_in_another_order_enclose_alike():
    a, b = Input((), x), Input((), y)
    one, other = Form({a: fmpq(2), b: fmpq(1)}), Form({b: fmpq(1), a: fmpq(2)})
    square = Product((other, other)).form
    box = ((fmpq(0), fmpq(1)), (fmpq(0), fmpq(10)))
    bounder = TaylorBounds([a, b], box, [one, square], Clock())
    bounder.estimate([box], [one])
    assert 144 <= bounder.estimate([box], [square])[0].bounds[square][1] < 145


@pytest.mark.parametrize("seed", range(5))
def test_curves_and_narrowing_keep_the_values(seed):
    chooser, variable, curves = random.Random(seed), Input((), x), Curves()
    form = variable.form
    for _ in range(3):
        knots = chooser.sample(range(-8, 8), 4)
        relus = [Relu((Form(form.terms),), fmpq(knot, 8)).form for knot in knots]
        form = Form.combined((fmpq(chooser.randint(1, 9) - 5, 3) or 1, f) for f in [form, *relus])
    gathered = curves.gathered(form)
    assert curves.scattered(gathered) == form
    bounder = NarrowingBounds([variable], ((fmpq(-1), fmpq(1)),), gathered, curves, Clock(), 6)
    low, high = fmpq(-1), fmpq(1)
    for _ in range(8):
        values = FloatSamples([variable], np.linspace(float(low), float(high), 50)[None])(form)
        least, most = bounder.estimate([((low, high),)], [gathered])[0].bounds[gathered]
        assert least - 1e-12 <= values.min() <= values.max() <= most + 1e-12
        low, high = chooser.choice([(low, (low + high) / 2), ((low + high) / 2, high)])
