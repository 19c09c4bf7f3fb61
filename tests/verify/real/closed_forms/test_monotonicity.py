from random import Random

import pytest
import sympy as sp
from sympy import Abs, E, Ge, Gt, Piecewise, Rational, acos, asin, atan, cos, exp, log, pi, sin, tan

from nnalg import Act, prove
from nnalg.scalars import exact
from nnalg.support.clock import Clock
from nnalg.verify.claims.statement import read_statement
from nnalg.verify.real import methods
from nnalg.verify.real.circuits.circuit import Circuit
from nnalg.verify.real.circuits.forms import Input
from nnalg.verify.real.closed_forms.intervals import ExactIntervals
from tests.verify.real.turns import verdict_of

x, y = sp.symbols("x y", real=True)
TINY = Rational(1, 10**40)

# Each is at least zero on its ranges, and zero somewhere.
SHARP = [
    (sin(x), (x, 0, pi)),
    (acos(x), (x, -1, 1)),
    (pi / 2 - Abs(asin(x)), (x, -1, 1)),
    (sin(pi * x), (x, 0, 1)),
    (Act(1)(sin(x)) - 2 * x / pi, (x, 0, pi / 2)),
    (1 - tan(x), (x, 0, pi / 4)),
    (1 - log(x), (x, 1, E)),
    (sp.sqrt(2) - sin(x) - cos(x), (x, -1, 2)),
    (x * sin(x), (x, -pi, pi)),
    (exp(x) - sum(x**k / sp.factorial(k) for k in range(6)), (x, -sp.oo, sp.oo)),
    (sin(x) * sin(y), (x, 0, pi), (y, 0, pi)),
    (atan(x) + atan(1 / x) - pi / 2, (x, 1, 2)),
]


def by_monotonicity(claim, *ranges, given=()):
    return verdict_of(methods.by_monotonicity, read_statement(claim, ranges, given), work=1.5)


@pytest.mark.parametrize("case", SHARP, ids=lambda case: str(case[0]))
def test_a_sharp_bound_is_proved_and_nothing_sharper(case):
    value, *ranges = case
    assert by_monotonicity(Ge(value, 0, evaluate=False), *ranges) == "proved"
    assert by_monotonicity(Gt(value, 0, evaluate=False), *ranges) == "unknown"
    assert by_monotonicity(Ge(value, TINY, evaluate=False), *ranges) == "unknown"


@pytest.mark.parametrize(
    ("claim", "ranges", "given"),
    [
        (Ge(sin(x), 0), [(x, 0, pi)], []),
        (Ge(acos(x), 0, evaluate=False), [(x, -1, 1)], []),
        (Gt(pi / 2, atan(x), evaluate=False), [], []),
        (Gt(pi, atan(x) - atan(y), evaluate=False), [], []),
        (Gt(sin(x), 0), [], [x > 0, x < pi]),
        (Gt(x, sin(x)), [], [x > 0]),
    ],
)
def test_prove_settles_what_touches_or_nears_its_bound(claim, ranges, given):
    with Clock(work=5):
        assert prove(claim, *ranges, given=given).status == "proved"


@pytest.mark.parametrize(
    ("claim", "ranges", "given"),
    [
        (sin(x) >= 0, [(x, 0, pi + TINY)], []),
        (atan(x) < pi / 2 - TINY, [], []),
        (sin(x) > 0, [(x, 0, pi)], [x > 0]),
        (1 / x + exp(x) / 100 <= 2, [(x, -1, 1)], [sp.Ne(x, 0)]),
        (tan(x) >= 0, [(x, 0, 3)], [sp.Ne(cos(x), 0)]),
        (exp(x) - Piecewise((5, x >= 1), (0, True)) + sin(x) / 9 >= 1, [(x, 0, 1)], []),
        (sin(x) / x <= Rational(1, 2), [(x, 0, 1)], [x > 0]),
    ],
)
def test_poles_jumps_and_open_ends_prove_nothing_false(claim, ranges, given):
    assert by_monotonicity(claim, *ranges, given=given) == "unknown"


def test_intervals_hold_the_values_and_reach_no_open_end():
    variable, inside = Input((), x), 0
    functions = [sin, cos, atan, sp.tanh, sp.erf, Abs, lambda u: exp(u / 4), lambda u: u**2]
    functions += [lambda u: 1 / (1 + u**2), lambda u: log(1 + Abs(u)), lambda u: u * sin(x)]
    for seed in range(80):
        random, formula = Random(seed), x
        for _ in range(2):
            formula = random.choice(functions)(
                formula * random.choice([-2, 1]) + random.randint(-1, 1)
            )
        ends = sorted(random.sample([-pi, -2, -1, 0, Rational(1, 3), pi / 2, 3], 2))
        box = tuple(None if random.random() < 0.2 else exact.from_sympy(sp.S(e)) for e in ends)
        interval = ExactIntervals([variable], (box,))(Circuit([variable], Clock()).form(formula))
        for point in (*ends, sum(ends) / sp.S(2)):
            value = formula.subs(x, point)
            for side, end in zip((1, -1), interval, strict=False):
                if end.is_finite:
                    bound = exact.to_sympy(end.value)
                    assert side * (value.evalf(50) - bound.evalf(50)) > -1e-45, (formula, box)
                    assert not (end.is_open and value == bound), (formula, box)
                    inside += 1
    assert inside > 400
