"""The bounds that z3 is given hold at the values that mpmath and the weights of Phi give."""

import operator
import random
import re
from fractions import Fraction
from functools import cache, reduce

import mpmath
import pytest
import sympy as sp
from flint import fmpq

from nnalg.scalars.functions.function_table import FUNCTIONS
from nnalg.scalars.functions.unary import STEP, power, unary
from nnalg.verify.real import polynomial_bounds as bounds
from nnalg.verify.search.z3_terms import Smt
from tests import reference

U, Y, u = Smt("u"), Smt("y"), sp.Symbol("u")
EXPONENTS = ["1/2", "-1/2", "2/3", "7/5", "-3/4", "-1", "-2"]
WITH_SERIES = [head for head, row in FUNCTIONS.items() if row.series and head is not sp.besselj]
SMOOTH = [
    *map(unary, WITH_SERIES),
    unary(sp.besselj, sp.S.One),
    STEP,
    *(power(sp.Rational(e)) for e in EXPONENTS),
]
PLACES = [Fraction(k, 8) for k in range(-40, 41)] + [Fraction(k, 1000) for k in (1, 1569, 30_000)]
PLACES += [-place for place in PLACES[-3:]]
OPERATIONS = {
    "+": lambda *terms: sum(terms),
    "-": lambda first, second=None: -first if second is None else first - second,
    "*": lambda *factors: reduce(operator.mul, factors),
    "/": operator.truediv,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "=": lambda a, b: abs(a - b) <= abs(b) / 10**60,  # An irrational value is rounded.
    "and": lambda *parts: all(parts),
    "or": lambda *parts: any(parts),
    "not": operator.not_,
    "=>": lambda premise, conclusion: conclusion or not premise,
    "ite": lambda test, first, second: first if test else second,
}
number = cache(Fraction)


def hold(facts, argument, value):
    """Evaluates the SMT-LIB text on fractions."""
    words, stack = {"u": argument, "y": value, "true": True, **OPERATIONS}, [[]]
    for token in re.findall(r"[()]|[^\s()]+", " ".join(fact.text for fact in facts)):
        if token == "(":
            stack.append([])
        elif token == ")":
            operation, *arguments = stack.pop()
            stack[-1].append(operation(*arguments))
        else:
            stack[-1].append(words[token] if token in words else number(token))
    return all(stack[0])


def graph(function, places):
    """The points of the function's graph, to 80 digits."""
    formula = sp.lambdify(u, function.at(u), "mpmath")
    for place in places:
        try:
            with mpmath.workdps(80):
                value = mpmath.mpmathify(formula(mpmath.mpf(place.numerator) / place.denominator))
                if isinstance(value, mpmath.mpf) and mpmath.isfinite(value):
                    yield place, Fraction(*mpmath.libmp.to_rational(value._mpf_))
        except (ZeroDivisionError, ValueError):
            continue


def name_of(function):
    return str(function.at(u))


@pytest.mark.parametrize("function", SMOOTH, ids=name_of)
def test_the_global_bounds_hold_on_the_graph(function):
    facts = bounds.global_bounds(function, U, Y)
    # Farther out, erf is 1 to within the digits.
    points = list(graph(function, [p for p in PLACES if abs(p) < 9 or function.name != "erf"]))
    assert len(points) >= 15
    assert all(hold(facts, place, value) for place, value in points)
    assert not facts or not all(
        hold(facts, place, value + Fraction(1, 4)) for place, value in points
    )


@pytest.mark.parametrize("function", SMOOTH, ids=name_of)
def test_the_local_bounds_hold_on_the_graph_and_cut_off_other_values(function):
    chance, cuts = random.Random(0), 0
    for near in map(Fraction, ("-3.3", "-0.6", "0.01", "0.3", "0.7", "1.5", "2.2", "4.4")):
        for reach in (fmpq(1, 4), fmpq(1, 256)):
            facts = bounds.local_bounds(function, U, Y, fmpq(*near.as_integer_ratio()), reach)
            steps = (Fraction(chance.randint(-150, 150), 100 * int(reach.q)) for _ in range(8))
            places = [*(near + step for step in steps), *chance.sample(PLACES, 4)]
            assert all(hold(facts, *point) for point in graph(function, places))
            for _, value in graph(function, [near]):
                cuts += not any(hold(facts, near, value + Fraction(k, 20)) for k in (-1, 1))
    assert cuts >= 3


@pytest.mark.parametrize("levels", [1, 2, 5])
def test_the_bounds_on_a_chord_hold_for_the_weights_of_phi(levels):
    everywhere = bounds.chord_bounds(levels, U, Y)
    pieces = [fact for k in range(1, 67) for fact in bounds.chord_near(levels, U, Y, fmpq(k, 67))]
    for place in (Fraction(k, 24) for k in range(-3, 28)):
        (value,) = reference.forward(reference.phi(levels), [place])
        assert hold(everywhere + pieces, place, value)
        assert not hold(everywhere + pieces, place, value + Fraction(1, 10**9))
        assert not hold(everywhere, place, value + Fraction(1, 4**levels))
