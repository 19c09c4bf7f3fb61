import math
import pickle

import numpy as np
import pytest
import sympy as sp
from sympy import Abs, Max, Rational, cos, exp, log, sin, sqrt

from nnalg import MC, Act, Aff, Csn, E, Id, Mxm, NnalgError, Nrm, Phi, Prd, Pwr, Sne, Xpn, certify
from nnalg.support.clock import Clock

x, y, z = sp.symbols("x y z")
SAMPLES = np.random.default_rng(0).uniform(-1, 1, (30, 2))


@pytest.mark.parametrize(
    ("net", "target", "ratio"),
    [
        (Xpn(10, 3, 1e-6), exp(x), 1.8),
        (Xpn(16, 3, 1e-12), exp(x), 1.5),
        (Csn(3, 3, 1e-4), cos(x), 1.5),
        (Sne(3, 3, 1e-4), sin(x), 1.5),
        (Sne(10, 3, 1e-12).scale_input(sp.pi), sin(sp.pi * x), 1.5),
        (Pwr(5, 3, 1e-6), x**5, 1.5),
        (Pwr(3, 2.1, 0.01), x**3, 1.5),
        (Prd(3, 1e-6), x * y, 1.01),
        (E(8, 2, 0.5, 3, 1e-6), exp((x + 2 * y + z) / 4), 1.5),
        (MC(SAMPLES, np.sin(SAMPLES.prod(axis=1)), 1), sin(x * y), 1.5),
        (Id(), sp.Piecewise((x**2, x < 0.3), (sin(x), True)), 1.01),
        (Nrm(1), sqrt(Abs(x)), 1.01),
    ],
    ids=lambda value: value.outline() if hasattr(value, "outline") else "",
)
def test_bounds_are_close_and_hold_the_sampled_error(net, target, ratio):
    symbols = (x, y, z)[: net.input_dim]
    with Clock(work=3):
        found = certify(net, target, *((s, -1, 1) for s in symbols))
    assert (found.reason is None) == (found.upper <= 1.02 * found.lower)
    assert 0 < found.lower <= found.upper <= ratio * found.lower
    at_witness = net.exact(*(found.witness[s] for s in symbols)) - target.subs(found.witness)
    assert abs(at_witness.evalf(40)) >= found.lower
    points = np.random.default_rng(1).uniform(-1, 1, (len(symbols), 50_000))
    sampled = np.abs(net(*points) - sp.lambdify(symbols, target)(*points)).max()
    assert sampled <= found.upper + 3e-15


@pytest.mark.parametrize("k", [3, 30])
def test_a_known_error_lies_between_the_bounds(k):
    found = certify(Phi(k), x**2, (x, 0, 1))
    assert found.lower <= Rational(1, 4 ** (k + 1)) <= found.upper <= 1.01 * found.lower


def test_an_exact_network_has_no_error():
    assert certify(Mxm(3), Max(x, y, z), (x, -1, 1), (y, -1, 1), (z, -1, 1)).upper == 0


def test_several_outputs_give_the_worst_error():
    found = certify(Id() & Act(1), [x, x], (x, -2, 1))
    assert (found.lower, found.upper, found.witness) == (2, 2, {x: -2})
    assert pickle.loads(pickle.dumps(found)) == found


def test_the_target_may_be_a_network():
    assert certify(Phi(3), Phi(4), (x, 0, 1)).upper == pytest.approx(4.0**-4)


def test_a_sympy_function_is_applied_to_the_variable():
    assert certify(Id(), sin, (x, 0, 1)).target == sin(x)


def test_a_callable_is_only_sampled():
    found = certify(Phi(2), lambda t: t * t, (x, 0, 1))
    assert found.sampled and found.upper == math.inf and "not certified" in repr(found)


def test_the_bounds_stay_valid_wherever_the_work_stops():
    uppers = []
    for work in (0.001, 0.05, 0.3, 1):
        with Clock(work=work):
            found = certify(Xpn(10, 3, 1e-6), exp(x), (x, -1, 1))
        assert found.lower <= 1.07e-7 and found.upper >= 1.05e-7
        uppers.append(found.upper)
    assert uppers == sorted(uppers, reverse=True)
    assert uppers[0] == math.inf and uppers[-1] < 1e-6


@pytest.mark.parametrize(
    ("attempt", "message"),
    [
        (lambda: certify(Id(), log(x), (x, 0, 1)), r"log\(x\) is undefined at x = 0"),
        (lambda: certify(Id(), 1 / x, (x, -1, 1)), "undefined at x = 0"),
        (lambda: certify(Id(), x, (x, 0, sp.oo)), "finite"),
        (lambda: certify(Id(), x * y, (x, 0, 1)), "symbol y"),
        (lambda: certify(Mxm(2), x, (x, 0, 1)), "^Dimensions 2 and 1"),
        (lambda: certify(Id(), [x, x], (x, 0, 1)), "^Dimensions 1 and 2"),
        (lambda: certify(Id(), "x", (x, 0, 1)), "'x'"),
        (lambda: certify(Id(), sp.zeta(x), (x, 1, 2)), "zeta"),
        (lambda: certify(Pwr(2), x, (x, 0, 1)), "eps, q"),
    ],
)
def test_bad_input(attempt, message):
    with pytest.raises(NnalgError, match=message):
        attempt()


def test_an_interpolant_on_triangles_gets_its_sharp_error():
    def hat(i, j):
        sides = Aff(
            [[4, 0], [-4, 0], [0, 4], [0, -4], [4, -4], [-4, 4]], [-i, i, -j, j, j - i, i - j]
        )
        return Act(1) @ (1 - Mxm(6) @ sides)

    net = sum(Rational(i * j, 16) * hat(i, j) for i in range(1, 5) for j in range(1, 5))
    with Clock(work=2):
        found = certify(net, x * y, (x, 0, 1), (y, 0, 1))
    assert (found.lower, found.upper, found.reason) == (1 / 64, 1 / 64, None)


def test_bounds_that_are_not_tight_say_why():
    with Clock(work=0.5):
        found = certify(Xpn(10, 3, 1e-6), exp(x), (x, -1, 1))
    assert found.upper > 1.02 * found.lower and "not tight: time ran out" in str(found)


def test_a_tolerance_must_be_a_number():
    with pytest.raises(NnalgError, match="tol must be a number, not y"):
        certify(Phi(2), x**2, (x, 0, 1), tol=y)
