"""Floors on cells, and narrowed ranges, against exact values and a mixed-integer program."""

import mpmath
import numpy as np
import pytest
import sympy as sp

from nnalg import Leaf
from nnalg.support.clock import Clock
from nnalg.verify.real.circuits.circuit import Circuit
from nnalg.verify.real.circuits.forms import Input
from nnalg.verify.real.linear.back_substitution import LinearBounds
from nnalg.verify.real.linear.neurons.cells import CellBounds
from nnalg.verify.real.linear.neurons.duality import Multipliers, single_around
from nnalg.verify.real.linear.neurons.programs import solved
from nnalg.verify.real.linear.neurons.tightening import ArgumentRanges
from tests.verify.real.linear.dense import largest_minimum, random_layers, run

DEFINITIONS = {"relu": lambda u: max(u, 0), "tanh": mpmath.tanh}


@pytest.fixture
def clock():
    with mpmath.workprec(1200), np.errstate(all="ignore"), Clock() as own:
        yield own


def prepared(layers, corners, clock, activation="relu"):
    """The ranges of the neurons, in the order of the layers, and the outputs."""
    inputs = [Input((), x) for x in sp.symbols(f"x:{corners.shape[1]}", real=True)]
    outputs = Leaf(layers, activation=activation)(*(atom.symbol for atom in inputs))
    forms = list(map(Circuit(inputs, clock).form, outputs))
    bounds = LinearBounds(inputs, forms, clock)
    known = bounds.survey(corners[:1], corners[1:], forms, bounds.nothing_known()[None]).known[0]
    rows = bounds.levels.rows(tuple(forms))
    return ArgumentRanges(bounds.levels, rows, corners, known, clock), rows


def cube(inputs):
    return np.outer([-1.0, 1.0], np.ones(inputs))


def arguments_at(layers, points):
    found = []
    for W, b in layers[:-1]:
        found.append(points @ W.T + b)
        points = np.maximum(found[-1], 0)
    return np.hstack(found)


@pytest.mark.parametrize("radius", [1, 1e-3, 1e-14, 0])
@pytest.mark.parametrize("spread", [0, 4])
@pytest.mark.parametrize("activation", DEFINITIONS)
def test_a_floor_holds_exactly_whatever_the_multipliers(activation, spread, radius, clock):
    """Each cell is cut down around a point, until only rounding separates floor and value."""
    layers, draw = random_layers([3, 5, 4, 2], spread, spread), np.random.default_rng(0)
    corners = draw.normal(size=3) + radius * cube(3)
    ranges, rows = prepared(layers, corners, clock, activation)
    bounds = CellBounds(ranges.relaxation(), rows)
    relaxation = bounds.relaxation
    for point in draw.uniform(*corners, (4, 3)).clip(*corners).tolist():
        *hidden, outputs = (
            run(layers[:depth], point, DEFINITIONS[activation], mpmath.mpf) for depth in (1, 2, 3)
        )
        arguments = np.array([*hidden[0], *hidden[1]])[relaxation.atoms]
        cell = bounds.whole(draw.uniform(size=2))
        for _ in range(5):
            (found,) = bounds.examine([cell._replace(floor=-np.inf)], 6)
            mix, ends = found.cell.mix, found.cell.state[:2, :, None]
            value = sum(float(share) * own for share, own in zip(mix, outputs, strict=True))
            assert -np.inf < found.cell.floor <= value
            for scale in (0, 1, 1e9):
                wild = Multipliers(mix[:, None], scale * draw.normal(size=ends[0].shape))
                assert relaxation.floors(bounds.forms, wild, *ends).item() <= value
            inside = (
                half
                for half in bounds.halves(found) or [cell]
                if ((half.state[0] <= arguments) & (arguments <= half.state[1])).all()
            )
            cell = next(inside)
    if radius < 1e-9 and not spread:
        assert value - found.cell.floor < 1e-5


@pytest.mark.parametrize("seed", range(12))
def test_rounding_is_paid_for_where_the_multipliers_are_exact(seed, clock):
    """At one point where all neurons are on, the floor would else be the value, rounded."""
    layers = [(abs(W), abs(b)) for W, b in random_layers([3, 5, 2], seed)]
    point = np.random.default_rng(seed).uniform(size=3)
    ranges, rows = prepared(layers, np.array([point, point]), clock)
    relaxation = ranges.relaxation()
    best = Multipliers(np.array([[1.0], [0.0]]), layers[1][0][:1].T)
    floor = relaxation.floors(rows, best, *relaxation.ends[:, :, None]).item()
    assert 0 <= run(layers, point.tolist(), DEFINITIONS["relu"], mpmath.mpf)[0] - floor < 1e-11


@pytest.mark.parametrize("share", [-1.0, np.nan, np.inf])
def test_a_weight_that_is_not_allowed_gives_no_bound(share, clock):
    ranges, rows = prepared(random_layers([3, 5, 2], seed=0), cube(3), clock)
    bounds = CellBounds(ranges.relaxation(), rows)
    ends = bounds.relaxation.ends[:, :, None]
    multipliers = Multipliers(np.array([[share], [1.0]]), np.zeros_like(ends[0]))
    assert bounds.relaxation.floors(bounds.forms, multipliers, *ends) == -np.inf


def test_ends_are_rounded_outward_to_float32():
    values = np.array([0.1, -0.1, 1e-60, -1e-60, 0, 0.5, 1 + 2**-40])
    low, high = single_around(np.array([values, values]))
    assert low.dtype == high.dtype == np.float32
    assert (low <= values).all()
    assert (values <= high).all()
    assert (high <= np.nextafter(low, np.inf)).all()


def test_branching_narrows_ranges_to_the_true_ones(clock):
    layers = random_layers([10, 7, 4, 4, 2], seed=1)
    ranges, _ = prepared(layers, cube(10), clock)
    true = np.array(
        [
            [sign * largest_minimum(layers[:depth], [sign * row]) for sign in (-1, 1)]
            for depth in (2, 3)
            for row in np.eye(4)
        ]
    ).T
    bends = (true[0] < 0) & (true[1] > 0)
    assert bends.sum() >= 4

    def excess():
        ends, relaxation = true.copy(), ranges.relaxation()
        ends[:, relaxation.atoms[relaxation.atoms >= 7] - 7] = relaxation.ends[
            :, relaxation.atoms >= 7
        ]
        assert bends[np.setdiff1d(np.arange(8), relaxation.atoms - 7)].sum() == 0
        return (ends - true) * [[-1], [1]]

    assert excess()[:, bends].max() > 0.3
    list(ranges.tighten(0.2))
    assert excess().min() > -1e-6
    assert excess()[:, bends].max() < 0.06


def test_a_cut_implies_ranges_that_hold_on_its_side(clock):
    layers = random_layers([3, 12, 12, 2], seed=0)
    ranges, _ = prepared(layers, cube(3), clock)
    points = np.random.default_rng(0).uniform(-1.3, 1.3, (20_000, 3)).clip(-1, 1)
    arguments, gains = arguments_at(layers, points), []
    for atom in np.flatnonzero((arguments.min(axis=0) < 0) & (arguments.max(axis=0) > 0)):
        for end, sign in enumerate((1, -1)):
            low, high = ranges.implied(atom, end)
            seen = arguments[sign * arguments[:, atom] >= 0]
            assert (low <= seen).all()
            assert (seen <= high).all()
            gains.append(((high - low) < 0.9 * np.ptp(arguments, axis=0)).sum())
    assert np.mean(gains) > 2


@pytest.mark.parametrize(("shift", "is_true"), [(1e-9, True), (-1e-9, False)])
def test_a_program_settles_what_only_a_sum_of_forms_shows(shift, is_true, clock):
    """One of 3 relu(x + y) - 1 and 1/3 - relu(x + y) + shift is positive."""
    layers = [
        (np.ones((1, 2)), np.zeros(1)),
        (np.array([[3.0], [-1]]), np.array([-1, 1 / 3 + shift])),
    ]
    ranges, rows = prepared(layers, cube(2), clock)
    bounds = CellBounds(ranges.relaxation(), rows)
    on, off = bounds.halves(*bounds.examine([bounds.whole(np.ones(2))], 3))
    assert solved(bounds, off, clock)[0]
    is_settled, (point,) = solved(bounds, on, clock)
    assert is_settled == is_true
    assert point.sum() == pytest.approx(1 / 3, abs=1e-6)


def test_a_program_settles_a_cell_with_no_points(clock):
    """x >= 1/2 and x <= 1/2 - 1e-6, where both forms are negative."""
    layers = [(np.ones((2, 1)), np.array([-0.5, -0.5 + 1e-6])), (np.eye(2), np.full(2, -9.0))]
    ranges, rows = prepared(layers, cube(1), clock)
    bounds = CellBounds(ranges.relaxation(), rows)
    empty, thin = (bounds.whole(np.ones(2)) for _ in range(2))
    empty.state[0, 0] = empty.state[1, 1] = thin.state[1, 0] = thin.state[0, 1] = 0
    assert solved(bounds, empty, clock)[0]
    assert not solved(bounds, thin, clock)[0]
