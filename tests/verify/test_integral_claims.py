import random

import pytest
import sympy as sp
from flint import fmpq
from sympy import Abs, Eq, Integral, Le, Lt, Piecewise, Rational, log, oo, pi, sin, tanh

from nnalg import Act, Aff, Id, Leaf, Mxm, NnalgError, Nrm, Phi, certify, pieces, prove
from nnalg.language import parse_program
from nnalg.support.clock import Clock
from nnalg.verify.claims.second_look import Contradiction
from nnalg.verify.measures.integral_bounds import IntegralBounds

x, y, z, k = sp.symbols("x y z k")
UNIT = (x, 0, 1)
HAT = 1000 * Act(1) @ (1 - Nrm(1) @ Aff(1000, -300))
AREA = Integral(HAT(x), UNIT)


def status(claim, *ranges, **options):
    with Clock(work=3):
        return prove(claim, *ranges, **options).status


@pytest.mark.parametrize(
    ("integral", "value"),
    [
        (AREA, 1),
        (Integral(HAT(x), (x, 1, 0)), -1),
        (Integral(HAT(x), (x, 0.3, 0.3)), 0),
        (Integral(pi * x * HAT(x), UNIT), 3 * pi / 10),
        (Integral(Phi(30)(x), UNIT), Rational(1, 3) + Rational(1, 6 * 4**30)),
        (Integral((Phi(30)(x) - x**2) ** 2, UNIT), Rational(1, 30 * 16**30)),
        (Integral(Abs(Phi(3)(x) - x**2), UNIT), Rational(1, 6 * 4**3)),
        (Integral(Mxm(3)(x, y, z), UNIT, (y, 0, 1), (z, 0, 1)), Rational(3, 4)),
        (Integral(Piecewise((Id()(x), x > y), (0, True)), UNIT, (y, 0, 2)), Rational(1, 3)),
    ],
)
def test_a_piecewise_polynomial_is_integrated_exactly(integral, value):
    assert status(Eq(integral, value, evaluate=False)) == "proved"
    assert status(Lt(integral, value, evaluate=False)) == "refuted"


@pytest.mark.parametrize("seed", range(4))
def test_against_the_exact_pieces(seed):
    chance = random.Random(seed)

    def layer(rows, columns):
        weights = [[chance.randint(-3, 3) for _ in range(columns)] for _ in range(rows)]
        return weights, [chance.randint(-2, 2) for _ in range(rows)]

    net = Leaf([layer(4, 1), layer(4, 4), layer(1, 4)])
    value = sum((b - a) * (m * (a + b) / 2 + c) for a, b, m, c in pieces(net, -2, 3))
    assert status(Eq(Integral(net(x), (x, -2, 3)), value, evaluate=False)) == "proved"


@pytest.mark.parametrize(
    ("integral", "value"),
    [
        (Integral(tanh(HAT(x)), UNIT), log(sp.cosh(1000)) / 500_000),
        (Integral(sin(Nrm(1)(x)), (x, -pi, pi)), 4),
        (Integral(Id()(x) + sin(x) / x, UNIT), sp.Si(1) + Rational(1, 2)),
        (Integral(Leaf([([[1, 1]], [0]), ([[1]], [1])], "tanh")(x, -y), UNIT, (y, 0, 1)), 1),
    ],
)
def test_any_other_integrand_is_enclosed(integral, value):
    below, above = (Rational(str(sp.N(value * (1 + sign / 1e6), 20))) for sign in (-1, 1))
    assert (
        status(Le(below, integral, evaluate=False) & Le(integral, above, evaluate=False))
        == "proved"
    )
    assert status(Le(integral, below, evaluate=False)) == "refuted"


def test_an_integral_is_one_value_among_the_variables():
    wave = Integral(sin(Id()(x)), (x, 0, 2))  # 1 - cos(2) = 1.416...
    assert status(Act(1)(x) <= wave, (x, -1, 1.41)) == "proved"
    refutation = prove(Act(1)(x) <= wave, (x, -1, 1.42))
    assert list(refutation.counterexample) == [x] and refutation.counterexample[x] > 1 - sp.cos(2)
    assert status(x <= 1.42, (x, 0, 2), given=x <= wave) == "proved"
    assert status(Le(1 / wave, 0.71, evaluate=False)) == "proved"


def test_an_enclosure_never_settles_a_tie():
    with Clock(work=0.3):
        proof = prove(Lt(Integral(sin(Id()(x)), (x, 0, pi)), 2, evaluate=False))
    assert proof.status == "unknown" and "lies in [1.99999" in proof.explain()


@pytest.mark.parametrize(
    ("integral", "reason"),
    [
        (Integral(HAT(x), (x, 0, oo)), "finite"),
        (Integral(HAT(x), (x, 0, y)), "finite"),
        (Integral(y * HAT(x), UNIT), "a number for y"),
        (Integral(Phi(k)(x), UNIT), "a number for k"),
        (Integral(HAT(x) ** AREA, UNIT), "a number for"),
    ],
)
def test_what_cannot_be_bounded_is_named(integral, reason):
    proof = prove(Le(integral, 9, evaluate=False))
    assert proof.status == "unknown" and reason in proof.steps[-1]


def test_an_integrand_must_be_defined():
    with pytest.raises(NnalgError, match="undefined at x = 0"):
        prove(Le(Integral(Id()(x + 1) / x, (x, -1, 1)), 9, evaluate=False))
    with pytest.raises(NnalgError, match="both ends"):
        prove(Le(Integral(HAT(x), x), 9, evaluate=False))
    with pytest.raises(NnalgError, match="only a claim may hold an Integral"):
        certify(Id(), AREA, (y, 0, 1))


def test_the_second_look_catches_a_wrong_integral(monkeypatch):
    monkeypatch.setattr(IntegralBounds, "exact_value", lambda _: fmpq(-1))
    with pytest.raises(Contradiction):
        prove(Le(Integral(Act(1)(x), UNIT), 0, evaluate=False))


@pytest.mark.parametrize(
    ("program", "verdict"),
    [
        ("check Integral(Act(1)(t), (t, -1, 2)) == 2", "proved"),
        ("check Integral(Act(1)(t), (t, -1, 2)) < 2", "refuted"),
        ("check Integral(Mxm(2)(s, t), (s, 0, 1), (t, 0, 1)) == 2/3", "proved"),
        ("check Integral(Integral(Mxm(2)(s, t), (s, 0, 1)), (t, 0, 1)) == 2/3", "proved"),
        ("check Integral(Phi(k)(t) - t^2, (t, 0, 1)) == 4^-k/6 for k in 1..4", "proved"),
        ("check Integral(a*Act(1)(t), (t, 0, a)) <= 4 for a in {1, 2, 3}", "refuted"),
        ("check Integral(Act(1)(x), (x, 0, 2)) >= x for x in [0, 2]", "proved"),
        ('x = Symbol("x"); a = Integral(Id()(x), (x, 0, 2)); check a == 2 for x in {5}', "proved"),
        ('x = Symbol("x"); f = Id()(x); check Integral(f, (x, 0, 2)) == 2', "proved"),
        ("check (Integral(1/t, (t, -1, 1)) if x > 2 else 0) == 0 for x in [0, 1]", "proved"),
        ("check (1 if Integral(Id()(t), (t, 0, 1)) > 1/3 else 0) == 1", "proved"),
    ],
)
def test_in_the_language(program, verdict):
    (check,) = parse_program(program).checks
    assert check.prove().status == verdict
