"""Claims and measures of loops, against exact rollouts and exact pieces."""

from collections import Counter
from functools import cache, reduce
from itertools import product
from operator import matmul

import numpy as np
import pytest
import sympy as sp
from sympy import Abs, Rational

from nnalg import Act, Aff, Id, Leaf, Pwr, approximate, bounds, certify, pieces, prove
from nnalg.language import parse_program
from nnalg.passes.lowering.layers import affine_layers
from nnalg.support.clock import Clock
from nnalg.verify.real.loops.repeats import loop_in

a, w, u, x = sp.symbols("a w u x")
SIDE = Rational(3, 10)
START = (a, -SIDE, SIDE), (w, -SIDE, SIDE)
PATIENT = 600


@cache
def pendulum(kind="relu"):
    """A saturating controller, near -3 a - 2 w."""
    plant = approximate(
        [a + w / 10, w + (sp.sin(a) + u) / 10], (a, -1, 1), (w, -1, 1), (u, -6, 6), tol=1e-4
    )
    if kind == "relu":
        control = Leaf([([[3, 2], [3, 2]], [1.25, -1.25]), ([[-1, 1]], [1.25])])
    else:
        control = Leaf([([[1.5, 0], [0, 1]], [0, 0]), ([[-2, -2]], [0])], "tanh")
    return plant @ (Id(2) & control)


def reach(net):
    grid = np.array(list(product(np.linspace(-0.3, 0.3, 21), repeat=2)))
    return np.abs(net(grid)).max(axis=0)


def within(outputs, limits, work=10):
    claim = sp.And(*(Abs(own) <= float(end) for own, end in zip(outputs, limits, strict=True)))
    with Clock(work=work):
        return prove(claim, *START, timeout=PATIENT)


@pytest.mark.parametrize("kind", ["relu", "tanh"])
def test_a_closed_loop_is_decided_close_to_its_reach(kind):
    net = pendulum(kind).iterate(20)
    proof = within(net(a, w), reach(net) * 1.01)
    assert (proof.status, proof.method) == ("proved", "zonotopes")
    limits = reach(net) * [1.01, 0.9999]
    point = within(net(a, w), limits).counterexample
    assert abs(net(float(point[a]), float(point[w]))[1]) > limits[1]


def test_the_work_grows_with_the_steps_and_no_faster():
    def work(steps):
        net = pendulum().iterate(steps)
        with Clock() as clock:
            assert within(net(a, w), reach(net) * 2)
        return clock.work

    assert work(80) < 6 * work(20)


def test_a_loop_may_be_written_in_any_way():
    step = pendulum()
    rollout = reduce(lambda state, _: step(*state), range(20), (a, w))
    written_out = reduce(matmul, [step] * 20)
    flat = Leaf(affine_layers(written_out))
    limits = reach(written_out) * 1.1
    for outputs in (rollout, written_out(a, w), flat(a, w)):
        proof = within(outputs, limits)
        assert (proof.status, proof.method) == ("proved", "zonotopes")


def test_a_rollout_may_hold_formulas_and_be_bounded_at_every_step():
    control = Leaf([([[1.5, 0], [0, 1]], [0, 0]), ([[-2, -2]], [0])], "tanh")
    angle, speed, angles = a, w, []
    for _ in range(5):
        push = sp.sin(angle) + control(angle, speed) - angle * speed / 4
        angle, speed = angle + speed / 10, speed + push / 10
        angles.append(angle)
    grid = np.array(list(product(np.linspace(-0.3, 0.3, 5), repeat=2))).T
    highest = 0
    for _ in range(5):
        push = np.sin(grid[0]) + control(*grid) - grid[0] * grid[1] / 4
        grid = grid + np.array([grid[1], push]) / 10
        highest = max(highest, grid[0].max())
    for factor, status in ((1.01, "proved"), (0.999, "refuted")):
        claim = sp.And(*(own <= highest * factor for own in angles))
        assert prove(claim, *START, timeout=PATIENT).status == status


def test_a_def_may_build_the_network_or_the_rollout():
    program = parse_program("""
        k = Leaf([([[1.5, 0], [0, 1]], [0, 0]), ([[-2, -2]], [0])], activation="tanh")
        step = Aff([[1, 0.1, 0], [0.1, 1, 0.1]], [0, 0]) @ (Id(2) & k)
        def loop(1) = step
        def loop(n) = step @ loop(n - 1)
        def move(s) = [s[0] + s[1]/10, s[1] + (sin(s[0]) + k(s[0], s[1]))/10]
        def rollout(0, s) = s
        def rollout(n, s) = move(rollout(n - 1, s))
        check abs(loop(20)(a, w)[0]) <= 0.1 for a, w in [-0.3, 0.3]
        check abs(rollout(20, [a, w])[0]) <= 0.1 for a, w in [-0.3, 0.3]
    """)
    for check in program.checks:
        proof = check.prove(timeout=PATIENT)
        assert (proof.status, proof.method) == ("proved", "zonotopes")


def test_the_steps_may_differ():
    def step(time):
        return Id(2) + Leaf(
            [([[1, 1], [-1, 2]], [time / 40, 0]), (-np.eye(2) / 20, [0, 0])], "tanh"
        )

    net = reduce(matmul, map(step, range(40)))
    assert within(net(a, w), reach(net) * 1.01).method == "zonotopes"


def test_loops_are_told_from_other_deep_networks():
    step = Id() - Act(1) / 10
    shared = reduce(
        lambda net, _: net + Leaf([([[1]], [0]), ([[-0.1]], [0])]) @ net, range(9), Id()
    )
    chain = reduce(matmul, [Aff([[k + 2]], [k]) @ Act(1) for k in range(20)])
    assert [loop_in([net(x)]).steps for net in (step.iterate(7).iterate(3), shared)] == [21, 9]
    for net in (chain, step, Pwr(9, 3, 0.01), Aff([[2]], [0]).iterate(9)):
        assert loop_in([net(x)]) is None


def test_the_other_methods_still_get_their_turn():
    tent = Leaf([([[1], [1]], [0, -0.5]), ([[2, -4]], [0])])
    with Clock(work=4):
        assert prove(tent.iterate(30)(x) <= 1, (x, 0, 1), timeout=PATIENT).method == "z3"


def test_euler_steps_are_certified_tightly():
    euler = (Id() + approximate(-(x**2), (x, 0, 1), tol=1e-4) / 100).iterate(100)
    with Clock(work=15):
        found = certify(euler, x / (1 + x), (x, 0, 1), timeout=PATIENT)
    points = np.linspace(0, 1, 2001)
    assert np.abs(euler(points) - points / (1 + points)).max() <= found.upper < 1.05 * found.lower


def test_a_thousand_steps_with_one_piece_are_exact():
    net, slope = (Id() - Act(1) / 1000).iterate(1000), Rational(999, 1000) ** 1000
    with Clock(work=4):
        assert prove(net(x) <= slope * x, (x, 0, 1), timeout=PATIENT).method == "exact pieces"
        found = certify(net, x / 3, (x, 0, 1), timeout=PATIENT)
    assert Rational(found.lower) <= slope - Rational(1, 3) <= Rational(found.upper)
    assert found.upper < found.lower * (1 + 1e-12)


def test_the_same_steps_cancel():
    step = pendulum("tanh")
    sides = step.iterate(30)(a, w)[0], (step.iterate(10) @ step.iterate(20))(a, w)[0]
    with Clock(work=1):
        assert prove(sp.Eq(*sides), timeout=PATIENT).method == "exact cancellation"


def test_bounds_of_a_loop_are_tight():
    net = pendulum("tanh").iterate(20)
    with Clock(work=10):
        found = bounds(net, *START, timeout=PATIENT)
    for (low, high), most in zip(found, reach(net), strict=True):
        assert most <= max(-low, high) <= 1.03 * most


def test_a_start_may_be_fixed_or_have_conditions():
    angle, _ = pendulum().iterate(20)(a, w)
    on_a_line = pendulum().iterate(20)(0.3, np.linspace(-0.3, 0.3, 201))[:, 0].max()
    for limit, status in ((on_a_line + 1e-5, "proved"), (on_a_line - 1e-5, "refuted")):
        assert prove(angle <= limit, (a, SIDE, SIDE), START[1], timeout=PATIENT).status == status
    small, disc = Abs(angle) <= reach(pendulum().iterate(20))[0] / 2, a**2 + w**2 <= 0.01
    assert prove(small, *START, given=[disc], timeout=PATIENT).method == "zonotopes"


def test_random_loops_get_the_verdicts_of_their_exact_pieces():
    """A second input that does not matter keeps the prover from using pieces itself."""
    random, verdicts = np.random.default_rng(0), Counter()
    for _ in range(12):
        first = random.integers(-8, 9, (4, 1)) / 4, random.integers(-4, 5, 4) / 8
        net = (Id() + Leaf([first, (random.integers(-4, 5, (1, 4)) / 16, [0])])).iterate(6)
        tilt = net.exact(1) - net.exact(0)
        ends = {end for piece in pieces(net, 0, 1) for end in piece[:2]}
        highest = max(net.exact(end) - tilt * end for end in ends)
        for room in (Rational(1, 10**5), -Rational(1, 10**5)):
            claim = net(x) - tilt * x <= highest + room
            with Clock(work=3):
                status = prove(claim, (x, 0, 1), (u, 0, 1), given=[u <= 2], timeout=PATIENT).status
            assert status != ("refuted" if room > 0 else "proved")
            verdicts[status] += 1
    assert verdicts == {"proved": 12, "refuted": 12}


def test_a_softplus_loop_is_bounded_where_exp_overflows():
    layers = [([[1, 2], [-2, 1]], [0, 1]), ([[1, -1], [1, 1]], [0, 0])]
    loop = (Id(2) + Leaf(layers, "softplus") / 2).iterate(12)
    states = np.array(list(product(np.linspace(1, 2, 41), repeat=2)))
    for _ in range(12):
        hidden = np.logaddexp(0, states @ np.transpose(layers[0][0]) + layers[0][1])
        states = states + hidden @ np.transpose(layers[1][0]) / 2
    found = bounds(loop, (a, 1, 2), (w, 1, 2), timeout=PATIENT)
    for (low, high), least, most in zip(found, states.min(0), states.max(0), strict=True):
        assert low <= least and most <= high and high - low <= 1.02 * (most - least)
    assert states.max() > 1000
