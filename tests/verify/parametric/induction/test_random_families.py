"""Seeded families and claims, judged by running the reference's networks up to the count 30."""

import operator
import random
from fractions import Fraction
from functools import cache

import sympy as sp

from nnalg import Act, Aff, Leaf, family
from tests import reference
from tests.verify.parametric.induction.examples import by_induction, n, x

LAST = 30
GRID = [Fraction(i, 12) for i in range(13)]


def piece(chance):
    """A small network, and the same as a function."""

    def number():
        return Fraction(chance.randint(-4, 4), chance.choice([4, 4, 2]))

    layers = [
        ([[number()], [number()]], [number(), number()]),
        ([[number(), number()]], [number()]),
    ]
    plain = [reference.layer(*layer) for layer in layers]
    return Leaf(layers), cache(lambda value: reference.forward(plain, value)[0])


def random_family(chance):
    """A family from the count 1 on, and its values."""
    (a, f), (b, g), (c, e) = (piece(chance) for _ in range(3))
    ratio, drift = chance.choice([Fraction(1, 2), Fraction(2, 3)]), Fraction(1, 64)
    bodies, values = zip(
        (lambda F, n: a @ F(n - 1), lambda V, n, u: f(V(n - 1, u))),
        (lambda F, n: F(n - 1) @ a, lambda V, n, u: V(n - 1, f(u))),
        (lambda F, n: a @ F(n - 2), lambda V, n, u: f(V(n - 2, u))),
        (lambda F, n: a @ F(sp.ceiling(n / 2)), lambda V, n, u: f(V((n + 1) // 2, u))),
        (
            lambda F, n: (F(n - 1) + a @ F(n - 2)) / 2,
            lambda V, n, u: (V(n - 1, u) + f(V(n - 2, u))) / 2,
        ),
        (
            lambda F, n: F(n - 1) + sp.S(ratio) ** n * a,
            lambda V, n, u: V(n - 1, u) + ratio**n * f(u),
        ),
        (lambda F, n: F(n - 1) + drift * a, lambda V, n, u: V(n - 1, u) + drift * f(u)),
        (lambda F, n: a @ F(n - 1) + b / n, lambda V, n, u: f(V(n - 1, u)) + g(u) / n),
        strict=True,
    )
    kind = chance.randrange(len(bodies) + 1)
    if kind == len(bodies):
        iterated = cache(lambda n, u: f(iterated(n - 1, u)) if n else u)
        return a.iterate, iterated

    @family({1: b, 2: c})
    def member(n):
        return bodies[kind](member, n)

    @cache
    def value(n, u):
        return (g, e)[n - 1](u) if n <= 2 else values[kind](value, n, u)

    return member, value


def judged(seed):
    """Whether a bound that fits the first few members is proved, and whether it holds."""
    chance = random.Random(seed)
    member, value = random_family(chance)
    first, (low, high) = chance.choice([1, 1, 1, 2, 4]), chance.choice([(0, 1), (-1, 1), (-2, 3)])
    stride = chance.choice([1, 1, 1, 2])
    points = [low + (high - low) * u for u in GRID]
    slope = chance.choice([0, 0, Fraction(1, 2)])
    seen = range(first + chance.choice([0, 0, 1]), first + chance.choice([2, 4]))
    early = [value(stride * k, u) - slope * u for k in seen for u in points]
    room = chance.choice([0, 0, Fraction(1, 8), 1, 2])
    sides = chance.choice([[0], [1], [0, 1]])
    bounds = [
        [(operator.ge, min(early) - room), (operator.le, max(early) + room)][s] for s in sides
    ]
    count = sp.Symbol("n", integer=True)
    claim = sp.And(*(holds(member(stride * count)(x) - slope * x, end) for holds, end in bounds))
    later = (
        value(k, u) - slope * u for k in range(stride * first, LAST + 1, stride) for u in points
    )
    is_true = all(holds(v, end) for v in later for holds, end in bounds)
    return by_induction(claim, (x, low, high), (count, first, sp.oo), work=0.3), is_true


def test_nothing_is_proved_that_fails_on_an_instance():
    outcomes = [judged(seed) for seed in range(9)]
    assert (True, False) not in outcomes
    assert outcomes.count((True, True)) >= 2 and outcomes.count((False, False)) >= 2


def test_a_formula_with_one_coefficient_changed_is_not_proved():
    chance = random.Random(0)
    a, b = sp.Rational(chance.choice([1, 3, 5]), 2), sp.Rational(chance.randint(1, 9), 4)
    net = (Aff(a, b) @ Act(1)).iterate(n)

    def is_proved(factor, ratio, offset, limit):
        formula = (factor * x + offset) * ratio**n + limit
        return by_induction(sp.Eq(net(x), formula), (x, 0, sp.oo), work=0.25)

    right = [1, a, b / (a - 1), -b / (a - 1)]
    assert is_proved(*right)
    for place in range(len(right)):
        assert not is_proved(*(c + sp.Rational(int(k == place), 1000) for k, c in enumerate(right)))
