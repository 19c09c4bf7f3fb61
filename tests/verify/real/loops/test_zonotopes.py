"""Zonotopes contain the values that exact rollouts reach."""

import math

import numpy as np
import pytest
import sympy as sp
from flint import arb, fmpq

from nnalg import Aff, Id, Leaf
from nnalg.passes.values.precise import BallMachine
from nnalg.scalars.functions.unary import EXP, unary
from nnalg.support.clock import Clock
from nnalg.support.threads import working_precision
from nnalg.verify.real.circuits.forms import Input, Product, Relu, atoms_under
from nnalg.verify.real.loops.stepwise_circuit import StepwiseCircuit
from nnalg.verify.real.loops.strips import strip_around
from nnalg.verify.real.loops.zonotopes import ZonotopeBounds

KINDS = ["relu", "tanh", "leaky_relu", "sigmoid", "softplus"]


def read(net):
    inputs = [Input((), sp.Dummy(real=True)) for _ in range(net.input_dim)]
    return inputs, list(StepwiseCircuit(inputs, Clock()).run(net, [i.form for i in inputs]))


def enclosure(net, box):
    inputs, forms = read(net)
    (found,) = ZonotopeBounds(inputs, box, forms, Clock()).estimate([box], forms)
    return [found.bounds[form] for form in forms]


def residual(random, states, kind, width=6):
    first = random.normal(size=(width, states)), random.normal(size=width)
    last = random.normal(size=(states, width)) / 10, np.zeros(states)
    return Id(states) + Leaf([first, last], kind)


@pytest.mark.parametrize("seed", range(10))
def test_random_loops_stay_inside_and_nearly_fill_small_boxes(seed):
    random = np.random.default_rng(seed)
    states = 1 + seed % 3
    net = residual(random, states, KINDS[seed % 5]).iterate(15)
    middle = [fmpq(int(k), 97) for k in random.integers(-97, 97, states)]
    for radius in (fmpq(1, 2), fmpq(1, 10**4), fmpq(0)):
        found = enclosure(net, tuple((x - radius, x + radius) for x in middle))
        corners = [[2 * (k >> axis & 1) - 1 for axis in range(states)] for k in range(2**states)]
        inner = [[fmpq(int(k), 8) for k in random.integers(-8, 9, states)] for _ in range(3)]
        with working_precision(200):
            points = [
                [arb(x + radius * s) for x, s in zip(middle, p, strict=True)]
                for p in corners + inner
            ]
            reached = list(zip(*(BallMachine().run(net, point) for point in points), strict=True))
            for (low, high), values in zip(found, reached, strict=True):
                assert all(low < value < high for value in values)
                if radius < fmpq(1, 2):
                    assert high - low < 1.05 * np.ptp(list(map(float, values))) + 1e-9


@pytest.mark.parametrize("count", [3, 40])
def test_each_box_of_a_batch_gets_its_own_bounds_at_every_step(count):
    random = np.random.default_rng(count)
    step = residual(random, 2, "relu")
    symbols = sp.symbols("p q", real=True)
    inputs = [Input((), symbol) for symbol in symbols]
    corners = random.integers(-64, 64, (count, 2))
    boxes = [tuple((fmpq(int(k), 64), fmpq(int(k) + 4, 64)) for k in own) for own in corners]
    state, formulas, expected = symbols, [], []
    points = (corners[:, None] + random.uniform(0, 4, (count, 200, 2))) / 64
    for _ in range(8):
        (p, q), points = step(*state), step(points)
        state = p - p * q / 8, q - sp.sin(p, evaluate=False) / 8
        p, q = points[..., 0], points[..., 1]
        points = np.stack([p - p * q / 8, q - np.sin(p) / 8], axis=-1)
        formulas.append(state[0])
        expected.append(points[..., 0])
    forms = list(map(StepwiseCircuit(inputs, Clock()).form, formulas))
    whole = ((fmpq(-1), fmpq(2)),) * 2
    estimates = ZonotopeBounds(inputs, whole, forms, Clock()).estimate(boxes, forms)
    low, high = np.array([[own.bounds[form] for form in forms] for own in estimates]).T
    least, most = np.min(expected, axis=2), np.max(expected, axis=2)
    assert (low <= least).all() and (most <= high).all()
    assert np.median((high - low) / (most - least)) < 1.3


def test_rounding_is_paid_for_where_floats_cancel():
    huge = 10**17
    step = Leaf([([[1], [1]], [huge + 1, huge]), ([[1, -1]], [0])]) + Id()
    ((low, high),) = enclosure(step.iterate(5), ((fmpq(0), fmpq(1)),))
    assert low <= 5 and high >= 6


def test_an_overflow_gives_infinite_bounds():
    step = Leaf([([[1e200], [-1e200]], [1, 2]), ([[1, -1]], [0])])
    assert enclosure(step.iterate(5), ((fmpq(0), fmpq(1)),)) == [(-math.inf, math.inf)]


def test_a_rotation_does_not_wrap():
    turn = Aff([[0.6, -0.8], [0.8, 0.6]], [0, 0])
    noise = Leaf([(np.eye(2), [0.1, -0.1]), (np.eye(2) / 10**4, [0, 0])], "tanh")
    found = enclosure((turn + noise).iterate(200), ((fmpq(-1), fmpq(1)),) * 2)
    assert all(-1.5 < low < -1 and 1 < high < 1.5 for low, high in found)


def test_forms_do_not_grow_with_the_steps():
    step = residual(np.random.default_rng(0), 2, "relu")

    def longest(steps):
        atoms = atoms_under(read(step.iterate(steps))[1])
        forms = [form for atom in atoms for form in atom.arguments]
        bits = max(weight.height_bits() for form in forms for weight in form.terms.values())
        return max(len(form.terms) for form in forms), bits

    assert longest(40) == longest(10)


def test_a_tunnel_cancels():
    tunnel = Leaf([([[2], [-3]], [2, -3]), ([[sp.Rational(1, 2), sp.Rational(-1, 3)]], [-1])])
    (x,), (form,) = read(tunnel.iterate(5))
    assert form == x.form


@pytest.mark.parametrize(
    ("operation", "function"),
    [
        (Relu, lambda x: x.max(0)),
        (Product, lambda x, y: x * y),
        (unary(sp.tanh), arb.tanh),
        (unary(sp.sin), arb.sin),
        (EXP, arb.exp),
    ],
)
def test_strips_contain_their_functions(operation, function):
    random = np.random.default_rng(1)
    shape = (2 if operation is Product else 1, 1, 150)
    low = random.normal(size=shape) * 10.0 ** random.integers(-9, 2, shape)
    high = low + random.uniform(size=shape) * 10.0 ** random.integers(-17, 2, shape)
    with np.errstate(all="ignore"):
        strip = strip_around(operation, low, high)
    inside = np.clip(low + (high - low) * random.uniform(size=shape), low, high)
    mixed = np.concatenate([low[:1], high[1:]])
    with working_precision(300):
        for points in (low, high, inside, mixed, np.clip(0, low, high)):
            for k in range(shape[2]):
                at = list(map(arb, points[:, 0, k].tolist()))
                value = function(*at)
                line = sum(x * s for x, s in zip(at, strip.slopes[:, 0, k].tolist(), strict=True))
                assert abs(value - line - strip.offset[0, k].item()) <= strip.radius[0, k].item()
                assert strip.low[0, k].item() <= value <= strip.high[0, k].item()
