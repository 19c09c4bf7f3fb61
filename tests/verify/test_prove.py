"""Claims about the values of concrete networks."""

from fractions import Fraction

import numpy as np
import pytest
import sympy as sp
from sympy import Abs, Eq, Max, Min, Piecewise, Rational, cos, exp, log, oo, pi, sin, sqrt, tan

import nnalg
from nnalg import (
    Act,
    Aff,
    Cpy,
    Id,
    Leaf,
    Mxm,
    NnalgError,
    Nrm,
    Phi,
    Prd,
    Pwr,
    Sne,
    Sqr,
    Tun,
    Xpn,
    equivalent,
    prove,
    random_network,
)  # fmt: skip
from nnalg.support.clock import Clock
from tests import reference
from tests.trees import exact_weights

x, y, z = sp.symbols("x y z")
UNIT, BOTH = (x, 0, 1), (x, -1, 1)
ALMOST = 1 - Rational(1, 10**9)


def by_hand(n):
    """Pwr(n, 3, 0.01) with no catalogue name anywhere above its flat squares."""
    square = Leaf(Sqr(3, 0.002).lower(exact=True))
    product = (square @ Aff([1, 1], 0) - square @ Aff([1, 0], 0) - square @ Aff([0, 1], 0)) / 2
    net = Aff(0, 1)
    for _ in range(n):
        net = product @ (Aff(1, 0) & net)
    return net


def spike(at, width):
    return Leaf([([[1], [1], [1]], [-at, -at - width / 2, -at - width]), ([[1, -2, 1]], 0)])


def value(net, *point):
    """By the reference forward pass, which shares nothing with the prover."""
    return reference.forward(exact_weights(net), [Fraction(c.p, c.q) for c in point])[0]


@pytest.mark.parametrize("d", [1, 2, 3, 7, 12, 16])
def test_maximum_and_norm(d):
    inputs = sp.symbols(f"x:{d}", real=True)
    assert prove(Eq(Mxm(d)(*inputs), Max(*inputs)))
    assert prove(Eq(Nrm(d)(*inputs), sum(map(Abs, inputs))))


@pytest.mark.parametrize(
    ("claim", "ranges"),
    [
        (lambda: Eq(Tun(9)(x), x), []),
        (lambda: Eq(-Mxm(3).scale_input(-1)(x, y, z), Min(x, y, z)), []),
        (lambda: Eq(Act(1)(x), Piecewise((x, x > 0), (0, True))), []),
        (lambda: Eq(Phi(3)(x), x), [(x, 1, oo)]),
        (lambda: Abs(Phi(30)(x) - x**2) <= Rational(1, 4**31), [UNIT]),
        (lambda: Abs(Leaf(Phi(30).lower(exact=True))(x) - x**2) <= Rational(1, 4**31), [UNIT]),
        (lambda: Phi(10)(x) - Phi(11)(x) <= Rational(1, 4**11), [UNIT]),
        (lambda: Abs(Sqr(3, 0.01)(x) - x**2) <= 0.01 * Max(1, Abs(x) ** 3), []),
        (lambda: Abs(Prd(3, 0.01)(x, y) - x * y) <= 0.01 * Max(1, Abs(x) ** 3, Abs(y) ** 3), []),
        (lambda: Abs(Prd(4, 1e-6)(x, y) - x * y) <= 1e-6 * Max(1, x**4, y**4), []),
        (lambda: Eq(Prd(3, 0.01)(x, y), Prd(3, 0.01)(y, x)), []),
        (lambda: Abs(Pwr(3, 3, 0.01)(x) - x**3) <= 0.003, [BOTH]),
        (lambda: Abs(by_hand(3)(x) - x**3) <= 0.003, [BOTH]),
        (lambda: Abs(Pwr(3, 2.5, 0.01)(x) - x**3) <= 0.01, [BOTH]),
        (lambda: Abs(Xpn(10, 3, 1e-6)(x) - exp(x)) <= 2.5e-7, [BOTH]),
        (lambda: Abs(Sne(3, 3, 1e-4)(x) - sin(x)) < 0.002, [(x, 0, pi)]),
        (lambda: Nrm(2)(x, y) >= sqrt(x**2 + y**2), []),
        (lambda: Act(1)(x) >= log(1 + x), [(x, 0, 50)]),
        (lambda: Abs(Leaf([(1, 0), (1, 0)], activation="tanh")(x) - x) <= 0.24, [BOTH]),
        (lambda: Phi(20)(x) >= Phi(21)(x), []),
        (lambda: Abs(Phi(2)(x) - Phi(2)(y)) <= 2 * Abs(x - y), []),
        (lambda: Eq(sp.sign(x) * Nrm(1)(x), x), []),
        (lambda: Eq(sp.Heaviside(x) * x, Act(1)(x)), []),
        (lambda: Id()(x) <= tan(x), [UNIT]),
        (lambda: Id()(x) ** 1000 <= 1.5, [BOTH]),
        (lambda: Id()(x) <= exp(exp(exp(x))), [(x, 0, 100)]),
        (lambda: Id()(x) <= 10**400, [(x, 0, 10**400)]),
        (lambda: equivalent(by_hand(3), Pwr(3, 3, 0.01)), []),
        (lambda: equivalent(Act(1), Id()), [UNIT]),
        (lambda: equivalent(Mxm(4), Mxm(2) @ (Mxm(3) | Id())), []),
        (lambda: Eq(Phi(2).exact(Rational(1, 3)), Rational(1, 8), evaluate=False), []),
    ],
)
def test_true_claims_are_proved(claim, ranges):
    proof = prove(claim(), *ranges)
    assert (proof.status, proof.counterexample) == ("proved", None), proof.explain()
    assert proof.method in proof.explain()


def test_bounds_that_are_too_low_by_a_billionth_are_refuted():
    bound = ALMOST / 4**31
    at = prove(Abs(Phi(30)(x) - x**2) <= bound, UNIT).counterexample[x]
    assert value(Phi(30), at) - at**2 > bound
    bound = ALMOST / 4**11
    at = prove(Phi(10)(x) - Phi(11)(x) <= bound, UNIT).counterexample[x]
    assert value(Phi(10), at) - value(Phi(11), at) > bound


def test_a_bound_that_is_attained_is_not_strict():
    proof = prove(Phi(5)(x) - x**2 < Rational(1, 4**6), UNIT)
    assert (proof.counterexample[x] * 64) % 2 == 1


@pytest.mark.parametrize("step", [sp.sign(x), sp.Heaviside(x), sp.Heaviside(x, 3)])
def test_the_value_at_a_jump_counts(step):
    claim = sp.Ne(Id()(step), step.subs(x, 0))
    assert prove(claim, (x, -1, 3)).counterexample == {x: 0}
    assert prove(claim, given=[sp.Ne(x, 0)])


def test_a_narrow_spike_is_found():
    bump = spike(Rational(1, 3), Rational(1, 10**12))
    assert value(bump, prove(Eq((Id() + bump)(x), x)).counterexample[x]) > 0
    net = Prd(3, 0.01) + 10**13 * bump @ Aff([1, 1], 0)
    at = prove(Abs(net(x, y) - x * y) <= 0.01, BOTH, (y, -1, 1)).counterexample
    assert abs(value(net, at[x], at[y]) - at[x] * at[y]) > Rational(1, 100)


@pytest.mark.parametrize("layer", [0, 1, 6, 11, 12])
@pytest.mark.parametrize("part", [0, 1])
def test_one_changed_weight_breaks_the_proof(layer, part):
    layers = [list(pair) for pair in Phi(12).lower(exact=True)]
    layers[layer][part][-1] += Rational(1, 10**6)
    assert prove(Abs(Leaf(layers)(x) - x**2) <= Rational(1, 4**13), UNIT).status == "refuted"


def test_different_networks_are_told_apart_at_an_input():
    proof = prove(equivalent(Pwr(2, 3, 0.1), Pwr(2, 3, 0.01)))
    (at,) = proof.counterexample.values()
    assert not proof and Pwr(2, 3, 0.1).exact(at) != Pwr(2, 3, 0.01).exact(at)
    assert prove(equivalent(Cpy(2, 1), Id() & Act(1))).status == "refuted"


def test_assumptions_and_conditions_narrow_the_domain():
    p = sp.Symbol("p", positive=True)
    assert prove(Act(1)(p) > 0)
    assert prove(Act(1)(x) > 0).counterexample[x] <= 0
    assert prove(Eq(Mxm(2)(x, y), x), given=[x >= y])
    assert prove(Eq(Mxm(2)(x, y), x), UNIT, (y, -1, x))
    assert prove(Id()(x) / x > 0, given=[sp.Ne(x, 0)])


def test_a_counterexample_may_be_irrational():
    assert prove(sp.Ne(Id()(x) ** 2, 2), (x, 0, 2)).counterexample == {x: sqrt(2)}
    r = sp.Symbol("r", rational=True)
    proof = prove(sp.Ne(Id()(r) ** 2, 2), (r, 0, 2))
    assert proof.status == "unknown" and "the assumptions exclude" in proof.explain()


@pytest.mark.parametrize(
    ("attempt", "message"),
    [
        (lambda: prove(Id()(x) == x), "Eq"),
        (lambda: prove(Id()(0.5) < 1), "exact"),
        (lambda: prove(Id()(x)), "relation"),
        (lambda: prove(Id()(x) > 0, (x, 1, 0)), "empty"),
        (lambda: prove(Id()(x) > 0, UNIT, given=[x > 2]), "empty"),
        (lambda: prove(Id()(x) > 0, given=[x**2 < 0]), "empty"),
        (lambda: prove(Id()(x) > 0, UNIT, UNIT), "x"),
        (lambda: prove(Id()(p := sp.Symbol("p", positive=True)) > 1, (p, -2, -1)), "p"),
        (lambda: prove(Id()(x) >= log(x), UNIT), r"log\(x\) is undefined at x = 0"),
        (
            lambda: prove(Id()(x) <= 1 / (x - Rational(1, 3)) ** 2, UNIT),
            "undefined at .*(1/3|0.333)",
        ),
        (lambda: prove(Id()(x) <= tan(x) ** 2 + 5, (x, 0, 2)), "undefined at about x = 1.5707"),
        (lambda: prove(Id()(x) <= 2 + sqrt(x), BOTH), "undefined at x = -"),
        (lambda: prove(Id()(x) <= Piecewise((1, x < 0.5)), UNIT), "undefined at x"),
        (lambda: prove(Eq(Id(), Act(1))), "equivalent"),
        (lambda: prove(Id()(x) > 0, timeout=0), "timeout"),
        (lambda: equivalent(Id(), Id(2)), "^Dimensions 1 and 2"),
        (lambda: bool(equivalent(Id(), Id())), "prove"),
    ],
)
def test_worthless_questions_are_errors(attempt, message):
    with pytest.raises(NnalgError, match=message):
        attempt()


def test_an_unsupported_function_is_unknown_with_its_name():
    proof = prove(Id()(x) <= sp.zeta(x) + 5, (x, 1, 2))
    assert proof.status == "unknown" and "zeta" in proof.explain()


def test_a_tie_between_transcendental_functions_is_proved():
    assert prove(Eq(Id()(sin(x) ** 2 + cos(x) ** 2), 1), UNIT).status == "proved"


def test_a_timeout_is_unknown():
    net, inputs = random_network([12, 60, 60, 60, 1], seed=0), sp.symbols("x:12")
    highest = net(np.random.default_rng(0).choice([-1.0, 1.0], (20_000, 12))).max()
    proof = prove(net(*inputs) <= highest + 1, *((s, -1, 1) for s in inputs), timeout=1e-3)
    assert proof.status == "unknown" and "time ran out" in proof.explain()


def test_a_value_at_a_sympy_number_is_not_rounded():
    third, k = Rational(1, 3), sp.Symbol("k")
    for sides in ((Id()(pi), pi), (Id()(third), third), (Phi(30)(third), third**2)):
        assert prove(sp.Lt(*sides, evaluate=False)).status == "refuted"
    assert prove(sp.Le(Phi(30)(third), third**2, evaluate=False)).status == "refuted"
    assert prove(Id()(x) <= Id()(third), (x, 0, third))
    assert prove(Eq(Phi(k)(sp.S(0)), 0))


@pytest.mark.parametrize(
    "domain",
    [
        {"given": [x > 0]},
        {"given": [nnalg.eps < 1]},
        {"ranges": [(nnalg.q, 3, 4)]},
        {"ranges": [(sp.Symbol("n", integer=True), 1, y), (y, 1, 2)]},
    ],
)
@pytest.mark.parametrize("relu", [Act(1), Tun(sp.Symbol("d")) @ Act(1)])
def test_only_a_range_of_its_own_narrows_the_input_of_an_equivalence(relu, domain):
    proof = prove(equivalent(relu, Id()), *domain.get("ranges", ()), given=domain.get("given", ()))
    assert proof.status == "refuted" and min(proof.counterexample.values()) < 0


def test_a_denied_equivalence_is_not_taken_point_by_point():
    for activation in ("relu", "cardioid"):
        net = Leaf([(1, 0), (1, 0)], activation=activation)
        assert prove(~equivalent(net, Aff(1, 0))).status == "unknown"


def test_several_outputs_are_compared_entry_by_entry():
    assert prove(Eq(Id(2)(x, y), (x, y)))
    assert prove(Eq(Act(2)(x, y), (x, y)), (x, 0, 1)).counterexample[y] < 0
    assert prove(sp.Ne(Cpy(2, 1)(x), (0, 1)))


def test_the_bounds_reached_outlast_the_second_prover():
    # The sides meet along a curve, and the parametric prover has no method for besselj.
    with Clock(work=0.3):
        proof = prove(
            sp.besselj(0, x * y - 1) ** 2 <= sp.cos((x * y - 1) / 2), (x, 0, 1), (y, 1, 2)
        )
    assert proof.status == "unknown" and "margin" in proof.explain()
    assert "ran out" in repr(proof)
