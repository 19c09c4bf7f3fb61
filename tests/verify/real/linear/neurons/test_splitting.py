"""Verdicts on networks with many inputs, against a mixed-integer program and exact values."""

from fractions import Fraction

import numpy as np
import pytest
import sympy as sp

from nnalg import Leaf, prove
from nnalg.support.clock import Clock
from nnalg.support.errors import Undecided
from nnalg.verify.claims.statement import read_statement
from nnalg.verify.real.circuits.circuit import Circuit
from nnalg.verify.real.circuits.conditions import forms_in
from nnalg.verify.real.linear.back_substitution import LinearBounds, float_ends
from nnalg.verify.real.linear.neurons.splitting import NeuronSplitting
from nnalg.verify.real.problem import Problem
from tests.verify.real.linear.dense import largest_minimum, random_layers, run

#: Unsafe sets. All rows of some alternative, times the outputs, must reach a level.
UNSAFE = [
    [[[1, 0, 0]]],
    [[[1, -1, 0], [0, 0, 1]]],
    [[[-1, 0, 0]], [[0, 1, 0], [0, -1, 1], [1, 0, 1]]],
]


def stays_below(net, alternatives, level):
    xs = sp.symbols(f"x:{net.input_dim}", real=True)
    outputs = sp.Matrix(net(*xs))
    clauses = (
        sp.Or(*(value < level for value in sp.Matrix(own) * outputs)) for own in alternatives
    )
    return sp.And(*clauses), [(x, -1, 1) for x in xs]


def cut_neurons(claim, ranges, work):
    """Whether cuts in neurons prove the claim. Nothing looks for counterexamples meanwhile."""
    with np.errstate(all="ignore"), Clock(work=work) as clock:
        problem = Problem(read_statement(claim, ranges, ()), clock)
        condition, corners = problem.condition(Circuit), float_ends(problem.box())
        bounds = LinearBounds(problem.inputs, forms := forms_in(condition), clock)
        first = bounds.survey(corners[:1], corners[1:], forms, bounds.nothing_known()[None])
        search = NeuronSplitting(
            problem, condition, forms, bounds.levels, corners, first.known[0], lambda points: None
        )
        try:
            list(search.run())
        except Undecided as reason:
            return "out of work" if str(reason) else "stuck"
    return "proved"


@pytest.mark.parametrize("seed", range(12))
def test_cells_settle_just_above_the_maximum_and_not_just_below(seed):
    widths = [[12, 10, 3], [8, 6, 5, 3], [20, 4, 4, 4, 3], [2, 7, 6, 3]][seed % 4]
    layers, alternatives = random_layers(widths, seed), UNSAFE[seed % 3]
    largest = max(largest_minimum(layers, rows) for rows in alternatives)
    for gap, outcome in ((1e-5, "proved"), (-1e-5, "stuck")):
        assert cut_neurons(*stays_below(Leaf(layers), alternatives, largest + gap), 20) == outcome


@pytest.mark.parametrize(("widths", "unsafe"), [([30, 20, 3], 1), ([40, 12, 6, 3], 2)])
def test_prove_decides_many_inputs_on_both_sides_of_the_maximum(widths, unsafe):
    layers, alternatives = random_layers(widths, seed=unsafe), UNSAFE[unsafe]
    largest = max(largest_minimum(layers, rows) for rows in alternatives)
    claim, ranges = stays_below(Leaf(layers), alternatives, largest + 1e-3)
    with Clock(work=20):
        assert "Lagrange" in prove(claim, *ranges, timeout=600).explain()
        claim, ranges = stays_below(Leaf(layers), alternatives, largest - 1e-3)
        found = prove(claim, *ranges, timeout=600).counterexample
    point = [Fraction(found[x].p, found[x].q) for x, _, _ in ranges]
    outputs = run(layers, point, lambda u: max(u, 0), Fraction)
    assert max(map(abs, point)) <= 1
    assert max(min(np.array(rows) @ outputs) for rows in alternatives) >= largest - 1e-3


@pytest.mark.parametrize("activation", ["tanh", "leaky_relu", "sigmoid"])
def test_other_activations_are_cut_too(activation):
    """The inputs reach the neurons through two sums, so a grid of those finds the maximum."""
    (W, b), last = random_layers([2, 4, 3], seed=2)
    sums = np.kron(np.eye(2), np.full(8, 1 / 8))
    grid = np.stack(np.meshgrid(*[np.linspace(-1, 1, 201)] * 2), axis=2).reshape(-1, 2)
    values = Leaf([(2 * W, b), last], activation=activation)(grid)[:, 0]
    net, gap = Leaf([(2 * W @ sums, b), last], activation=activation), np.ptp(values) / 100
    assert cut_neurons(*stays_below(net, UNSAFE[0], values.max() + gap), 5) == "proved"
    assert cut_neurons(*stays_below(net, UNSAFE[0], values.max() - gap), 0.3) != "proved"


def test_skip_connections_and_conditions_on_the_inputs():
    """Where the inputs sum to at most 1, so do their positive parts less their negative ones."""
    xs = sp.symbols("x:12", real=True)
    ranges, total = [(x, -1, 1) for x in xs], sum(xs)
    folded = sp.Max(sp.Max(sum(xs[:6]), 0) - sp.Max(-sum(xs[:6]), 0) + sum(xs[6:]), -3)
    for level, outcome in ((1.001, "proved"), (0.999, "stuck")):
        assert cut_neurons((total > 1) | (folded < level), ranges, 5) == outcome


def test_the_search_goes_on_when_its_memory_is_full(monkeypatch):
    for module in ("splitting", "tightening"):
        monkeypatch.setattr(f"nnalg.verify.real.linear.neurons.{module}.KEPT_FLOATS", 1)
    layers = random_layers([8, 6, 5, 3], seed=1)
    level = largest_minimum(layers, UNSAFE[0][0]) + 1e-3
    assert cut_neurons(*stays_below(Leaf(layers), UNSAFE[0], level), 20) == "proved"
