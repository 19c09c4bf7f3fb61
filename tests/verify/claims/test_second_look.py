"""A prover's wrong verdict is a fault, and the literal evaluator agrees with mpmath."""

import random

import mpmath
import pytest
import sympy as sp
from sympy import Ne, Piecewise, Rational, log

from nnalg import Id, NnalgError, Nrm, Phi, Tun, prove
from nnalg.scalars import exact
from nnalg.scalars.unevaluated import node
from nnalg.support.clock import Clock
from nnalg.verify import proving
from nnalg.verify.claims.literal import Undefined, settled
from nnalg.verify.claims.obligations import Obligations
from nnalg.verify.claims.second_look import Contradiction
from nnalg.verify.proof import proved, refuted

x, y = sp.symbols("x y", real=True)
k, z = sp.Symbol("k", integer=True), sp.Symbol("z")
UNIT = (x, 0, 1)


@pytest.mark.parametrize(
    ("claim", "ranges", "given"),
    [
        (Id()(x) < 1, [UNIT], []),
        (Id()(x) > 0, [UNIT], []),
        (Nrm(1)(x - y) < 1, [UNIT, (y, 0, 1)], []),
        (x * (1 - x) <= 0, [UNIT], []),
        (Ne(k, 5), [(k, 4, sp.oo)], []),
        (y < x, [UNIT, (y, 0, x)], []),
        (Tun(k).depth > 1, [], []),
        (x < 7, [], [x <= 7]),
        (abs(z) < 1.4, [(z, -1 - 1j, 1 + 1j)], []),
        (log(x) < 1, [UNIT], []),
    ],
)
def test_a_wrong_proof_is_a_fault(monkeypatch, claim, ranges, given):
    monkeypatch.setattr(proving, "search", lambda *_: proved("a faulty method"))
    with pytest.raises(Contradiction, match="fault in nnalg") as caught:
        prove(claim, *ranges, given=given)
    assert not isinstance(caught.value, NnalgError)


def test_a_domain_that_was_narrowed_too_far_is_a_fault(monkeypatch):
    monkeypatch.setattr(Obligations, "narrowing", lambda *_: [k >= 1])
    with pytest.raises(Contradiction, match="k = 0"):
        prove(Piecewise((Phi(k)(x), k > 0), (2, True)) <= 1, (k, 0, 2), UNIT)


@pytest.mark.parametrize("place", [Rational(1, 4), 2, Rational(3, 4)])
def test_a_wrong_counterexample_is_a_fault(monkeypatch, place):
    monkeypatch.setattr(proving, "search", lambda *_: refuted("a guess", {x: sp.S(place)}))
    with pytest.raises(Contradiction):
        prove(Id()(x) <= Rational(1, 2), UNIT, given=[Ne(x, Rational(3, 4))])


def real(function):
    def checked(*values):
        if isinstance(value := function(*values), mpmath.mpc) or not mpmath.isfinite(value):
            raise ZeroDivisionError
        return value

    return checked


OPERATIONS = [
    (sp.Add, 2, lambda a, b: a + b),
    (sp.Mul, 2, lambda a, b: a * b),
    (sp.Pow, 2, real(mpmath.power)),
    (sp.Max, 2, max),
    (sp.Abs, 1, abs),
    (sp.log, 1, real(mpmath.log)),
    (sp.asin, 1, real(mpmath.asin)),
    (sp.sin, 1, mpmath.sin),
    (sp.floor, 1, mpmath.floor),
    (sp.Mod, 2, lambda a, b: a - b * mpmath.floor(a / b)),
]


def test_literal_values_agree_with_mpmath():
    chance, counts = random.Random(1), {True: 0, False: 0}

    def formula(depth):
        if not depth:
            number = Rational(chance.randint(-6, 6), chance.choice([1, 1, 2, 4]))
            return number, lambda: mpmath.mpf(number.p) / number.q
        kind, count, function = chance.choice(OPERATIONS)
        parts, values = zip(*(formula(chance.randrange(depth)) for _ in range(count)), strict=True)
        return node(kind, *parts), lambda: function(*(value() for value in values))

    for _ in range(400):
        written, value = formula(2)

        def evaluated(at, written=written):
            found = at.value(written)
            return float(found if hasattr(found, "rad") else exact.to_ball(found))

        try:
            with mpmath.workprec(200):
                expected = float(value())
        except ZeroDivisionError:
            with pytest.raises(Undefined):
                settled(evaluated, {}, False, Clock())
            counts[False] += 1
        else:
            assert settled(evaluated, {}, False, Clock()) == pytest.approx(expected), written
            counts[True] += 1
    assert min(counts.values()) > 50
