"""Linear bounds against exact arithmetic, and their verdicts against z3."""

from fractions import Fraction
from itertools import product

import mpmath
import numpy as np
import pytest
import sympy as sp
import z3
from flint import fmpq

from nnalg import Leaf, certify, prove
from nnalg.scalars import exact
from nnalg.scalars.functions.unary import SQUARE, unary
from nnalg.support.clock import Clock
from nnalg.support.errors import Undecided
from nnalg.verify.claims.statement import read_statement
from nnalg.verify.real import methods
from nnalg.verify.real.circuits.circuit import Circuit
from nnalg.verify.real.circuits.forms import Input
from nnalg.verify.real.linear.back_substitution import LinearBounds
from nnalg.verify.real.linear.lines import lines_around
from nnalg.verify.real.problem import Problem
from nnalg.verify.search.boxes import halves
from tests.verify.real.linear.dense import random_layers, run

x, y = sp.symbols("x y", real=True)
SQUARE_RANGES = [(x, -1, 1), (y, -1, 1)]
DEFINITIONS = {
    "relu": lambda u: max(u, 0),
    "leaky_relu": lambda u: max(u, u / 100),
    "tanh": mpmath.tanh,
    "sigmoid": lambda u: 1 / (1 + mpmath.exp(-u)),
    "softplus": lambda u: mpmath.log1p(mpmath.exp(u)),
}


@pytest.fixture(autouse=True)
def many_digits():
    with mpmath.workprec(1200):
        yield


def bounder_for(*expressions):
    inputs, clock = [Input((), x), Input((), y)], Clock()
    forms = list(map(Circuit(inputs, clock).form, expressions))
    return LinearBounds(inputs, forms, clock), forms


def as_box(*sides):
    return tuple(tuple(exact.from_float(float(end)) for end in side) for side in sides)


def by_linear_bounds_alone(claim, *ranges, given=()):
    steps = methods.by_linear_bounds(Problem(read_statement(claim, ranges, given), Clock(60)))
    while True:
        try:
            next(steps)
        except StopIteration as finished:
            return finished.value


@pytest.mark.parametrize(
    ("function", "definition"),
    [
        (None, DEFINITIONS["relu"]),
        (unary(sp.tanh), mpmath.tanh),
        (unary(sp.sin), mpmath.sin),
        (SQUARE, lambda u: u * u),
    ],
)
def test_the_lines_enclose_the_function(function, definition):
    draw = np.random.default_rng(0)
    centres, radii = draw.normal(size=(2, 150)) * 10 ** draw.uniform([[-3], [-12]], 2, (2, 150))
    low = np.append(centres - abs(radii), [0, 0, -1, -1e-300, -3, 1, -1e100])
    high = np.append(centres + abs(radii), [0, 1, 0, 1e-300, 3, 1, 1e100])
    with np.errstate(all="ignore"):
        lines = np.array(lines_around(function, low, high)).T.tolist()
    for start, end, (a, b, c, d) in zip(low.tolist(), high.tolist(), lines, strict=True):
        places = mpmath.linspace(mpmath.mpf(start), mpmath.mpf(end), 9)
        # Where tanh runs parallel to the lines it comes nearest to them.
        touching = [
            side * mpmath.atanh(mpmath.sqrt(1 - mpmath.mpf(slope)))
            for side, slope in ((-1, a), (1, c))
            if 0 < slope <= 1
        ]
        for u in (u for u in [*places, mpmath.mpf(0), *touching] if start <= u <= end):
            assert a * u + b <= definition(u) <= c * u + d


@pytest.mark.parametrize("spread", [0, 6])
@pytest.mark.parametrize("activation", DEFINITIONS)
def test_the_bounds_hold_exactly_down_to_single_points(activation, spread):
    """On tiny boxes only the allowance for rounding separates the bounds from the values."""
    layers = random_layers([2, 5, 4, 5, 2], seed=spread, spread=spread)
    bounder, forms = bounder_for(*Leaf(layers, activation=activation)(x, y))
    draw = np.random.default_rng(1)
    radii = [3, 1, 0.3, 1e-3, 1e-8, 1e-15, 0, 0, 0]
    boxes = [as_box(*((c - r, c + r) for c in draw.normal(size=2))) for r in radii]
    for _ in range(3):  # Halves start from what is known on their parent.
        estimates = bounder.estimate(boxes, forms)
        for box, estimate in zip(boxes, estimates, strict=True):
            ends = [[mpmath.mpf(int(end.p)) / int(end.q) for end in side] for side in box]
            for point in product(*([a, (a + b) / 2, b] for a, b in ends)):
                values = run(layers, point, DEFINITIONS[activation], mpmath.mpf)
                for form, value in zip(forms, values, strict=True):
                    assert estimate.bounds[form][0] <= value <= estimate.bounds[form][1]
        boxes = [halves(b, e.axis)[draw.integers(2)] for b, e in zip(boxes, estimates, strict=True)]
    if not spread:
        assert all(high - low < 1e-10 for low, high in estimates[-1].bounds.values())


@pytest.mark.parametrize("scale", [1e-140, 1e-80, 1e80, 1e140])
def test_underflow_and_overflow_stay_on_the_safe_side(scale):
    layers = [(np.array([[scale, scale]]), np.zeros(1))]
    layers += [(np.array([[scale]]), np.zeros(1))] * 3
    bounder, forms = bounder_for(Leaf(layers)(x, y))
    for place in (1e-300, 1.0, 1e300):
        (estimate,) = bounder.estimate([as_box((place, place), (0, 0))], forms)
        low, high = estimate.bounds[forms[0]]
        assert low <= Fraction(scale) ** 4 * Fraction(place) <= high


def test_skipped_levels_products_and_ends_that_are_not_floats():
    formula = sp.Abs(sp.Abs(x) - y / 3) * x + sp.exp(y) - sp.Max(x, y) / 7
    bounder, forms = bounder_for(formula)
    for width in (fmpq(2), fmpq(1, 10), fmpq(1, 10**30)):
        box = ((fmpq(-1, 3), fmpq(-1, 3) + width), (fmpq(1, 7) - width, fmpq(1, 7)))
        low, high = bounder.estimate([box], forms)[0].bounds[forms[0]]
        for a, b in product(*box):
            assert low < formula.subs({x: exact.to_sympy(a), y: exact.to_sympy(b)}).n(60) < high
    assert high - low < 1e-11


def z3_maximum(layers, score):
    """The largest score of the outputs on the square, bracketed by bisection."""
    inputs, solver = z3.Reals("x y"), z3.Solver()
    solver.add([z3.And(value >= -1, value <= 1) for value in inputs])
    outputs = run(layers, inputs, lambda u: z3.If(u > 0, u, 0), lambda w: z3.RealVal(Fraction(w)))
    low, high = Fraction(-16), Fraction(16)
    while high - low > Fraction(1, 1000):
        middle = (low + high) / 2
        is_reached = solver.check(score(outputs, z3.RealVal(middle), z3)) == z3.sat
        low, high = (middle, high) if is_reached else (low, middle)
    return sp.S(low), sp.S(high)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(
    "reaches",
    [
        lambda v, level, logic: v[0] >= level,
        lambda v, level, logic: logic.And(v[0] - v[1] >= level, v[2] >= level),
        lambda v, level, logic: logic.Or(v[0] >= level, logic.And(v[1] >= level, -v[2] >= level)),
    ],
)
def test_verdicts_agree_with_z3_on_both_sides_of_the_maximum(reaches, seed):
    layers = [
        (np.round(W * 64) / 64, np.round(b * 64) / 64) for W, b in random_layers([2, 5, 4, 3], seed)
    ]
    low, high = z3_maximum(layers, reaches)
    outputs, gap = Leaf(layers)(x, y), sp.Rational(1, 10**4)
    assert by_linear_bounds_alone(~reaches(outputs, high + gap, sp), *SQUARE_RANGES)
    found = by_linear_bounds_alone(~reaches(outputs, low - gap, sp), *SQUARE_RANGES)
    point = [found.counterexample[symbol] for symbol in (x, y)]
    assert max(map(abs, point)) <= 1
    assert reaches(run(layers, point, DEFINITIONS["relu"], sp.Rational), low - gap, sp)


@pytest.mark.parametrize("activation", ["relu", "tanh", "sigmoid"])
def test_a_trained_shape_is_bounded_close_to_its_largest_value(activation):
    net = Leaf(random_layers([2, 24, 24, 24, 1], seed=3), activation=activation)
    values = net(*np.meshgrid(*[np.linspace(-1, 1, 301)] * 2))
    largest, gap = values.max(), np.ptp(values) / 100
    assert prove(net(x, y) <= float(largest + gap), *SQUARE_RANGES).method == "linear bounds"
    found = by_linear_bounds_alone(net(x, y) <= float(largest - gap / 100), *SQUARE_RANGES)
    assert net(*(float(found.counterexample[s]) for s in (x, y))) > largest - gap / 100
    bounds = certify(net, 0, *SQUARE_RANGES)
    assert abs(values).max() <= bounds.upper <= 1.05 * abs(values).max()


def test_a_needle_that_samples_miss_is_found():
    centre = [sp.Rational(1, 3), sp.Rational(-2, 7)]
    folds = ([[1, 0], [-1, 0], [0, 1], [0, -1]], [-centre[0], centre[0], -centre[1], centre[1]])
    needle = Leaf([folds, ([[-(10**9)] * 4], 1), (1, 0)])
    found = by_linear_bounds_alone(needle(x, y) <= 0.5, *SQUARE_RANGES).counterexample
    assert abs(found[x] - centre[0]) + abs(found[y] - centre[1]) < sp.Rational(1, 2 * 10**9)


def test_many_inputs_are_searched_downhill():
    net, inputs = Leaf(random_layers([100, 12, 12, 1], seed=0)), sp.symbols("x:100", real=True)
    samples = net(np.random.default_rng(0).choice([-1.0, 1.0], (20_000, 100)))
    level = float(samples.max() + np.ptp(samples) / 10)
    found = by_linear_bounds_alone(net(*inputs) <= level, *((s, -1, 1) for s in inputs))
    assert net([float(found.counterexample[s]) for s in inputs]) > level


def test_conditions_on_the_inputs_count():
    claim = Leaf([([[1, 1], [1, -1]], [0, 0]), ([[1, 1]], 0)])(x, y) <= 1.5
    assert by_linear_bounds_alone(claim, *SQUARE_RANGES, given=[x**2 + y**2 <= 0.5])
    assert by_linear_bounds_alone(claim, *SQUARE_RANGES).status == "refuted"


@pytest.mark.parametrize("excess", [0, sp.Rational(1, 10**40)])
def test_what_floats_cannot_tell_is_never_proved(excess):
    third = Leaf([([[1, 0]], 0), (sp.Rational(1, 3), 0)])
    claim = third(x, y) <= sp.Rational(1, 3) - excess
    if excess:
        assert by_linear_bounds_alone(claim, *SQUARE_RANGES).counterexample[x] == 1
    else:
        with pytest.raises(Undecided, match="cannot separate"):
            by_linear_bounds_alone(claim, *SQUARE_RANGES)


def test_the_search_goes_on_when_its_memory_is_full(monkeypatch):
    monkeypatch.setattr("nnalg.verify.real.linear.branching.KEPT_FLOATS", 1)
    net = Leaf(random_layers([2, 8, 8, 1], seed=0))
    largest = float(net(*np.meshgrid(*[np.linspace(-1, 1, 301)] * 2)).max())
    assert by_linear_bounds_alone(net(x, y) <= largest + 0.02, *SQUARE_RANGES)
    assert by_linear_bounds_alone(net(x, y) <= largest - 1e-3, *SQUARE_RANGES).status == "refuted"
