"""Each fact about powers and logarithms is true when mpmath gives its variables their values."""

import random
from itertools import product

import mpmath
import pytest
from flint import fmpq

from nnalg.support.clock import Clock
from nnalg.verify.parametric.relaxations.exponentials import Exponentials
from nnalg.verify.parametric.relaxations.sign_conditions import Poly, SignCondition
from nnalg.verify.parametric.relaxations.theory import Theory

HALF = fmpq(1, 2)
# In each, a is positive, x is real, n is a natural number and m is an integer.
CASES = {
    "powers of numbers": lambda f, a, x, n, m: [
        f.power(2, n + 1),
        f.power(12, 2 * m - n),
        f.power(fmpq(2, 3), x * x),
        f.power(4, -n) * f.power(3, n),
    ],
    "one base": lambda f, a, x, n, m: [f.power(a, x), f.power(a, n + 2), f.power(a + 1, m)],
    "one exponent": lambda f, a, x, n, m: [f.power(x * x, a), f.power(a + 2, a), f.power(a, a)],
    "a base of either sign": lambda f, a, x, n, m: [f.power(x, n), f.power(x, n + 2)],
    "a negative base": lambda f, a, x, n, m: [f.power(-a, m), f.power(-1, n), f.power(-a - 1, -2)],
    "roots": lambda f, a, x, n, m: [f.power(a, HALF), f.power(x * x, fmpq(2, 3)), f.power(5, HALF)],
    "exp": lambda f, a, x, n, m: [f.exp(x), f.exp(2 * x - 3 * a + 1), f.exp(x * m), f.exp(-HALF)],
    "log": lambda f, a, x, n, m: [f.log(6 * a * a), f.log(a + n + 1), f.log(f.power(3, x) + a)],
}
POINTS = list(
    product(
        [fmpq(1, 3), fmpq(1), fmpq(5, 2)],
        [fmpq(-3, 2), fmpq(-1), fmpq(0), HALF, fmpq(2)],
        [fmpq(0), fmpq(1), fmpq(5)],
        [fmpq(-3), fmpq(0), fmpq(2)],
    )
)


@pytest.fixture(autouse=True)
def digits():
    with mpmath.workdps(90):
        yield


def real(number):
    return mpmath.mpf(int(number.p)) / int(number.q) if isinstance(number, fmpq) else number


class InPolynomials:
    def __init__(self, exponentials):
        self.power = lambda base, exponent: exponentials.power(Poly.of(base), Poly.of(exponent))
        self.exp = lambda value: exponentials.exp(Poly.of(value))
        self.log = lambda value: exponentials.log(value) * exponentials.ln_base


class InNumbers:
    power = staticmethod(lambda base, exponent: mpmath.power(real(base), real(exponent)))
    exp = staticmethod(lambda value: mpmath.exp(real(value)))
    log = staticmethod(lambda value: mpmath.log(real(value)))


def value_of(poly, values):
    terms = [real(w) * mpmath.fprod(values[v] ** e for v, e in m) for m, w in poly.terms.items()]
    total = mpmath.fsum(terms)
    return 0 if abs(total) <= 1e-70 * max([1, *map(abs, terms)]) else total


def holds(formula, values):
    if isinstance(formula, SignCondition):
        value = value_of(formula.poly, values)
        return {">": value > 0, ">=": value >= 0, "=": value == 0}[formula.relation]
    return (all if formula.every else any)(holds(part, values) for part in formula.parts)


def true_values(exponentials, point):
    """What each variable stands for."""
    theory, base = exponentials.theory, 2 if exponentials.binary else mpmath.e
    meanings = {
        "power": lambda *pair: mpmath.power(*pair) if len(pair) == 2 else mpmath.exp(*pair),
        "log": lambda value: mpmath.log(abs(value), base) if value else 0,
        "ln 2": lambda: mpmath.log(2),
        "name": lambda value: value,
        "abs": abs,
        "(-1)^": lambda exponent: 1 - 2 * (exponent - 2 * meanings["floor"](exponent / 2)),
        "floor": mpmath.floor,
        "1/": lambda value: 1 / value,
    }
    calls = {log.variable: ("log", [Poly.of(v)]) for v, log in reversed(exponentials.logs.items())}
    for function, table in theory.calls.items():
        name = function[0] if isinstance(function, tuple) else function
        calls |= {value.variable: (name, arguments) for arguments, value in table.items()}
    values = dict(zip(theory.variables, map(real, point), strict=False))
    for variable in theory.variables[len(point) :]:
        name, arguments = calls[variable]
        values[variable] = meanings[name](*(value_of(part, values) for part in arguments))
    return values


@pytest.mark.parametrize("binary", [False, True])
@pytest.mark.parametrize("case", CASES)
def test_the_facts_hold_at_the_true_values(case, binary):
    chance, theory = random.Random(0), Theory(Clock(), opens_levels=False)
    kinds = {"positive": True}, {}, {"integer": True, "nonnegative": True}, {"integer": True}
    symbols = [theory.new(**kind) for kind in kinds]
    for corner, point in zip(theory.corners, (POINTS[0], POINTS[-1]), strict=True):
        corner.update(zip(theory.variables, point, strict=True))
    exponentials = Exponentials(theory, binary)
    results = CASES[case](InPolynomials(exponentials), *symbols)
    goal = sum(results[1:], -7 * results[0]) >= symbols[2] ** 3
    facts = [*exponentials.growth_facts(goal), *exponentials.power_facts()]
    facts += [*exponentials.order_facts(), *exponentials.comparison_facts(goal)]
    facts += exponentials.convexity_facts()
    for _ in range(2):  # These wrong values stand for a solver's solutions.
        guess = {v: fmpq(chance.randint(1, 40), 8) for v in theory.variables}
        facts += exponentials.corrections(guess)
    assert len(facts) >= 10
    for point in chance.sample(POINTS, 20):
        values = true_values(exponentials, point)
        expected = CASES[case](InNumbers, *map(real, point))
        for result, wanted in zip(results, expected, strict=True):
            assert mpmath.almosteq(value_of(result, values), wanted, 1e-60, 1e-60), point
        for variable, value in values.items():
            assert value > 0 or not variable.positive
            assert value >= 0 or not variable.nonnegative
            assert mpmath.almosteq(value, mpmath.nint(value), 1e-60) or not variable.integer
        assert all(holds(fact, values) for fact in [*theory.facts, *facts]), point
    # The facts say something: they notice a power or a logarithm that is far off.
    values = true_values(exponentials, POINTS[-1])
    for variable in exponentials.powers or exponentials.logs:
        wrong = [{**values, variable: values[variable] * factor} for factor in (1e-3, 1e3)]
        assert not all(holds(*pair) for pair in product([*theory.facts, *facts], wrong))


@pytest.mark.parametrize("base", [2, 3, 4, 7, 16])
@pytest.mark.parametrize("divisor", [1, 2, 3, 5, 6])
def test_a_fractional_part_is_reported_only_if_it_never_changes(base, divisor):
    theory = Theory(Clock(), opens_levels=False)
    exponentials, n = Exponentials(theory, binary=True), theory.new(integer=True, nonnegative=True)
    found = exponentials.fractional_part(exponentials.power(Poly.of(base), n) * fmpq(1, divisor))
    seen = {fmpq(base**k % divisor, divisor) for k in range(12)}
    assert found == (seen.pop() if len(seen) == 1 else None)
