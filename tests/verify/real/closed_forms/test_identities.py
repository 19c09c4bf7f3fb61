from random import Random

import mpmath
import pytest
import sympy as sp
from sympy import Eq, Piecewise, atanh, cos, cosh, exp, log, pi, sin, sinh, sqrt, tan, tanh

from nnalg import Id, Leaf, prove
from nnalg.scalars import exact
from nnalg.support.clock import Clock
from nnalg.support.errors import Undecided
from nnalg.verify.real.circuits.circuit import Circuit
from nnalg.verify.real.circuits.forms import Form, Input
from nnalg.verify.real.circuits.sampling import PreciseSamples
from nnalg.verify.real.closed_forms.identities import same_sign

x, y = sp.symbols("x y", real=True)
INPUTS = [Input((), x), Input((), y)]


def neuron(activation):
    return Leaf([([[1]], [0]), ([[1]], [0])], activation=activation)


def logistic(value):
    return 1 / (1 + exp(-value))


def two_sigmoid_layers():
    layers = [([[1, 2], [-3, 1]], [1, 0]), ([[2, -1]], [3]), ([[5]], [1])]
    formula = 5 * logistic(2 * logistic(x + 2 * y + 1) - logistic(y - 3 * x) + 3) + 1
    return Leaf(layers, activation="sigmoid")(x, y), formula


IDENTITIES = [
    (cosh(x) ** 2 - sinh(x) ** 2, 1),
    (sin(x * y) ** 2 + cos(x * y) ** 2, 1),
    (sin(3 * x), 3 * sin(x) - 4 * sin(x) ** 3),
    (cos(x - y), cos(x) * cos(y) + sin(x) * sin(y)),
    (sin(x + pi / 3), (sin(x) + sqrt(3) * cos(x)) / 2),
    (sinh(x + y + 1), sinh(x + 1) * cosh(y) + cosh(x + 1) * sinh(y)),
    (1 + tan(x) ** 2, 1 / cos(x) ** 2, (x, -1, 1)),
    (tanh(x), sinh(x) / cosh(x)),
    (atanh(tanh(x)), x),
    (log(x * y), log(x) + log(y), (x, 1, 2), (y, 1, 2)),
    (log(sqrt(1 + x**2) + x), -log(sqrt(1 + x**2) - x)),
    (neuron("sigmoid")(x), logistic(x)),
    (neuron("tanh")(x), (exp(2 * x) - 1) / (exp(2 * x) + 1)),
    (neuron("softplus")(x) - neuron("softplus")(-x), x),
    (Id()(exp(Id()(log(x)))), x, (x, 1, 2)),
    two_sigmoid_layers(),
]


@pytest.mark.parametrize("case", IDENTITIES, ids=lambda case: str(case[0]))
def test_an_identity_is_proved_and_its_neighbour_refuted(case):
    left, right, *ranges = case
    with Clock(work=5):
        assert prove(Eq(left, right, evaluate=False), *ranges).status == "proved"
        assert prove(Eq(left, right + x / 10**30, evaluate=False), *ranges).status == "refuted"


def spellings(expression):
    form = Circuit(INPUTS, Clock()).form(expression)
    return form, same_sign(form, INPUTS, Clock())


@pytest.mark.parametrize(
    "expression",
    [
        Piecewise((1 / x, x > 0), (0, True)) * x - 1,
        Piecewise((1 / sp.Heaviside(x, 0), x > 0), (0, True)) - 1,
        sqrt(x**2 + 2 * x + 1) - x - 1,
        log(x**2) / 2 - log(x + y),
    ],
)
def test_what_is_zero_only_in_places_is_not_zero(expression):
    assert Form() not in spellings(expression)[1]


def random_formula(random, height):
    if not height:
        return random.randint(-2, 2) * x + random.choice([y, -y]) + random.randint(-1, 1)
    a, b = (random_formula(random, random.randrange(height)) for _ in range(2))
    positive = random.choice([1 + exp(a), 2 + sin(a), cosh(a), 1 + a**2])
    total = [sin(a) * cos(b), sin(a) * sin(b), cos(a) * cos(b), exp(a) * b, tanh(a), abs(a)]
    partial = [b / positive, log(positive), sqrt(positive) ** 3, tan(a), sp.atan(a)]
    return random.choice([*total, *partial]) - b


def test_every_spelling_has_the_sign_of_the_formula():
    compared = 0
    for seed in range(60):
        random = Random(seed)
        formula = random_formula(random, 2)
        _, others = spellings(formula)
        for _ in range(3):
            point = [sp.Rational(random.randint(-99, 99), 101) for _ in INPUTS]
            with mpmath.workdps(40):
                value = float(sp.lambdify((x, y), formula, "mpmath")(*map(mpmath.mpf, point)))
            at = PreciseSamples(INPUTS, others).at(tuple(map(exact.from_sympy, point)))
            if others and abs(value) > 1e-20:
                assert at(others[0]) == pytest.approx(value, rel=1e-9)
                assert all(at(other) * value > 0 for other in others)
                compared += 1
    assert compared > 160


def test_a_tie_at_a_long_fraction_is_left_undecided_in_bounded_work():
    u = sp.Rational(2**52 + 1, 2**53)
    tie = exact.from_sympy(tanh(u) - (exp(2 * u) - 1) / (exp(2 * u) + 1))
    with pytest.raises(Undecided, match="exactly zero"):
        exact.sign(tie)
