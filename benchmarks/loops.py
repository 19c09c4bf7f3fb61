"""Closed loops and time steps: how the time grows with the steps, and how tight the bounds are."""

from collections.abc import Iterator
from functools import partial
from itertools import product

import numpy as np
import sympy as sp

from benchmarks.measure import table, timed
from nnalg import Act, Id, Leaf, Network, approximate, bounds, certify, pieces, prove

a, w, u, x = sp.symbols("a w u x")
START = (a, -0.3, 0.3), (w, -0.3, 0.3)
STEPS = (5, 10, 20, 40, 80)
GRID = np.array(list(product(np.linspace(-0.3, 0.3, 61), repeat=2)))


def controller(activation: str) -> Network:
    """A seeded 2-16-16-1 network, whose last layer is fitted to u = -3 a - 2 w."""
    chance = np.random.default_rng(0)
    hidden = [(chance.normal(0, n**-0.5, (16, n)), chance.normal(0, 0.3, 16)) for n in (2, 16)]
    points = chance.uniform(-0.5, 0.5, (500, 2))
    features = Leaf([*hidden, (np.eye(16), np.zeros(16))], activation)(points)
    design = np.column_stack([features, np.ones(len(points))])
    *weights, bias = np.linalg.lstsq(design, points @ [-3, -2], rcond=1e-3)[0]
    return Leaf([*hidden, ([weights], [bias])], activation)


def pendulum_rows() -> Iterator[list[object]]:
    ranges = (a, -1, 1), (w, -1, 1), (u, -6, 6)
    plant = approximate([a + w / 10, w + (sp.sin(a) + u) / 10], *ranges, tol=1e-4)
    for activation in ("relu", "tanh"):
        step, times = plant @ (Id(2) & controller(activation)), []
        for net in map(step.iterate, STEPS):
            limits = 1.1 * np.abs(net(GRID)).max(axis=0)
            claim = sp.And(*(abs(own) <= end for own, end in zip(net(a, w), limits, strict=True)))
            proof, time = timed(partial(prove, claim, *START))
            times.append(time if proof else proof.status)
        yield [activation, *times]


def other_rows() -> Iterator[list[object]]:
    euler = (Id() + approximate(-(x**2), (x, 0, 1), tol=1e-4) / 100).iterate(100)
    decay = (Id() - Act(1) / 1000).iterate(1000)
    for name, (net, target) in {
        "certify 100 Euler steps of x' = -x²": (euler, x / (1 + x)),
        "certify 1,000 steps with one piece": (decay, x / sp.E),
    }.items():
        found, time = timed(partial(certify, net, target, (x, 0, 1)))
        yield [name, f"ratio {found.upper / found.lower:.3f}", time]
    proof, time = timed(partial(prove, decay(x) <= 0.37 * x, (x, 0, 1)))
    yield ["prove a bound on those 1,000 steps", proof.status, time]
    found, time = timed(partial(pieces, decay, 0, 1))
    yield ["list their pieces", f"{len(found)} piece", time]
    step = [a + w / 10, w + ((1 - a**2) * w - a) / 10]
    oscillator = approximate(step, (a, -3, 3), (w, -3, 3), tol=1e-3).iterate(30)
    ((low, high), _), time = timed(partial(bounds, oscillator, (a, 1.1, 1.7), (w, 2, 2.6)))
    seen = np.ptp(oscillator(GRID + np.array([1.4, 2.3]))[:, 0])
    yield ["bounds after 30 van der Pol steps", f"ratio {(high - low) / seen:.3f}", time]


def main() -> None:
    table(["Controller", *(f"{count} steps (s)" for count in STEPS)], pendulum_rows())
    table(["Task", "Result", "Time (s)"], other_rows())
