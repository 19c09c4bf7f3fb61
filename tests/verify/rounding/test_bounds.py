"""The proved bounds against exact arithmetic."""

import math
import random
from fractions import Fraction
from itertools import pairwise

import numpy as np
import pytest
import sympy as sp

from nnalg import Aff, Id, Leaf, Phi, Sqr, Tun, approximate
from nnalg.passes.lowering.float_layers import rounded
from nnalg.scalars.float_types import DOUBLE, SINGLE
from nnalg.support.clock import Clock
from nnalg.verify.rounding.groups import Intervals
from nnalg.verify.rounding.guarantee import bound_rounding, exact_layers
from nnalg.verify.rounding.propagation import ErrorPropagation
from nnalg.verify.rounding.row_errors import arithmetic_errors
from tests.verify.rounding.arithmetic import exact_run, harmful_run, nearest, some_sum

x, y = sp.symbols("x y", real=True)
LEAKS = {"relu": Fraction(0), "leaky_relu": Fraction(1, 100)}


def bound(net, box, dtype, goal=0.0):
    ranges = [(x, sp.Rational(low), sp.Rational(high)) for low, high in box]
    layers = [rounded(layer, dtype) for layer in exact_layers(net)]
    return bound_rounding(net, layers, ranges, dtype, goal, Clock())


def grouped_network(seed):
    """Float32 weights, with rows that repeat up to sign and scale, and some that are empty."""
    rng = np.random.default_rng(seed)
    widths, layers = [1 + seed % 3, *rng.integers(2, 8, 1 + seed % 4), 2], []
    for columns, rows in pairwise(widths):
        pool = rng.normal(size=(rng.integers(1, 4), columns)) * (rng.random(columns) < 0.9)
        scales = rng.choice([1, -1, 2, -0.25, 3, 0], (rows, 1), p=[0.4, 0.2, 0.1, 0.1, 0.15, 0.05])
        W = pool[rng.integers(len(pool), size=rows)].astype(np.float32) * scales
        layers.append((W.astype(np.float32), np.float32(rng.normal(size=rows).round(seed % 5))))
    return Leaf(layers, list(LEAKS)[seed % 2])


@pytest.mark.parametrize("dtype", [SINGLE, DOUBLE], ids=str)
def test_the_reference_rounds_as_the_hardware_does(dtype):
    rng = np.random.default_rng(0)
    pairs = rng.normal(size=(200, 2)) * np.finfo(dtype).tiny ** rng.uniform(0, 0.6, (200, 2))
    for a, b in pairs.astype(dtype):
        assert nearest(Fraction(float(a)) * Fraction(float(b)), dtype) == float(a * b)


@pytest.mark.parametrize("dtype", [SINGLE, DOUBLE], ids=str)
def test_no_order_of_a_sum_passes_the_bound_and_some_come_near(dtype):
    rng, chooser, shares = np.random.default_rng(0), random.Random(0), []
    tiny = float(np.finfo(dtype).tiny)
    for case in range(150):
        count = 1 + case % 6
        sizes = [(1, 1), (1e6, 1e-3), (tiny**0.5, tiny**0.5), (tiny, 1e9), (1e9, tiny)][case % 5]
        weights, values = (rng.normal(size=count + 1) * size for size in sizes)
        weights = np.where(rng.random(count + 1) < 0.3, -0.5, weights).astype(dtype)
        values = (values * (rng.random(count + 1) < 0.9)).astype(dtype).astype(float)
        bias = weights[-1:] * values[-1:].astype(dtype)
        (layer,), column = Leaf([(weights[None, :-1], bias)]).maps, values[:-1, None]
        allowed = arithmetic_errors(layer, dtype)(Intervals(column, column)).item()
        row, point = ([Fraction(float(v)) for v in array[:-1]] for array in (weights, values))
        shift = Fraction(float(bias[0]))
        truth = sum(w * v for w, v in zip(row, point, strict=True)) + shift
        worst = max(abs(some_sum(row, point, shift, dtype, chooser) - truth) for _ in range(12))
        shares.append(worst / Fraction(allowed))
    assert 0.7 < max(shares) <= 1


@pytest.mark.parametrize("seed", range(40))
def test_errors_large_enough_to_switch_neurons_stay_within_the_bound(seed):
    net, rng, size = grouped_network(seed), np.random.default_rng(seed), 10.0 ** -(seed % 3)
    names = [rng.choice([*LEAKS] if seed % 5 < 2 else [*net.kinds], w) for w in net.layers[1:-1]]
    net = Leaf(net.maps, [layer.tolist() for layer in names])
    low = rng.normal(size=(net.input_dim, 1))
    high = low + rng.choice([0, 0.1, 3])
    errors = [lambda v, m=m: np.full((m.rows, v.low.shape[1]), size) for m in net.maps]
    propagation = ErrorPropagation(net.maps, net.activations)
    first = propagation.bound(errors, Intervals(low, high), math.inf, Clock())
    allowed = propagation.bound(errors, Intervals(low, high), 0.8 * first, Clock(work=5))
    plain = moved = rng.uniform(low, high, (net.input_dim, 20_000))
    leaks = [np.array([[float(LEAKS[str(name)])] for name in layer]) for layer in names]
    for leak, (W, b) in zip([1, *leaks], net.lower(), strict=True):
        plain, moved = (np.maximum(v, leak * v) for v in (plain, moved))
        plain = W @ plain + b[:, None]
        moved = W @ moved + b[:, None] + size * rng.choice([-1, 1], plain.shape)
    assert size * 0.999 <= np.abs(moved - plain).max() <= allowed * (1 + 1e-9) <= first * 1.001


def test_harmful_orders_stay_within_the_bound_at_each_point():
    chooser, shares = random.Random(0), []
    for seed in range(40):
        net, dtype = grouped_network(seed), [SINGLE, DOUBLE][seed // 2 % 2]
        point = np.random.default_rng(seed).normal(size=net.input_dim).astype(dtype).tolist()
        error = harmful_run(net.lower(), point, LEAKS[net.activations[0].name], dtype, chooser)
        shares.append(error / Fraction(bound(net, zip(point, point, strict=True), dtype).total))
    assert 0.2 < max(shares) <= 1


@pytest.mark.parametrize(
    ("target", "inputs", "tol", "dtype"),
    [(sp.exp(x), 1, 1e-4, SINGLE), (x * y, 2, 1e-4, SINGLE), (sp.exp(x), 1, 1e-9, DOUBLE)],
    ids=str,
)
def test_a_compiled_network_is_bounded_truly_and_closely(target, inputs, tol, dtype):
    net = approximate(target, *[(x, -1, 1), (y, -1, 1)][:inputs], tol=tol, dtype=dtype)
    points = np.random.default_rng(0).uniform(-1, 1, (5, inputs)).astype(dtype).tolist()
    worst = max(
        harmful_run(net.lower(), p, Fraction(0), dtype, random.Random(0), 4) for p in points
    )
    assert net.certificate.rounding / 100 < worst <= net.certificate.rounding


@pytest.mark.parametrize("net", [Phi(4) / 3, Sqr(3, 0.01), Aff(sp.pi, sp.sqrt(2))], ids=str)
def test_rounded_weights_stay_within_their_bound(net):
    allowed = bound(net, [(0, 1)], SINGLE).weights
    singles = [(W.astype(np.float32), b.astype(np.float32)) for W, b in net.lower()]
    points = [Fraction(k, 23) for k in range(24)]
    worst = max(abs(net.exact(p) - exact_run(singles, [p], 0)[-1][0]).evalf(30) for p in points)
    assert allowed / 1000 < worst <= allowed


def test_tunnels_and_zigzags_do_not_multiply_the_bound():
    assert bound(Tun(200), [(-1, 1)], SINGLE).total < 200 * 2.0**-22
    assert bound(Phi(20), [(0, 1)], DOUBLE, goal=1e-13).total < 1e-13


@pytest.mark.parametrize(
    "net",
    [
        Aff([[2e38, 2e38, -3e38]], 0) @ Aff([[1], [1], [1]], 0) * 4,
        Leaf([(np.float32([[3e38], [3e38], [3e38]]), 0), ([[1, 1, -1]], 0)]),
        Leaf([(-(2**127), -(2**127)), (1, 0)]),
        Aff(10**39, 0),
    ],
)
def test_what_may_overflow_has_no_bound(net):
    assert bound(net, [(1, 1)], SINGLE).total == math.inf
    assert bound(net, [(1, 1)], DOUBLE).total < 1e33


def test_flushing_to_zero_is_covered():
    lifted = Leaf([(sp.Rational(1, 2**100), 0), (2**100, 0)])
    assert bound(lifted, [(0, 2.0**-27)], SINGLE).total >= 2.0**-27
    assert bound(Id() * 2**100, [(0, 2.0**-127)], SINGLE).total >= 2.0**-27
