"""Identities in z and conj(z), judged by mpmath."""

import random

import mpmath
import pytest
import sympy as sp
from sympy import Abs, I, cos, cosh, exp, log, sin, sinh, sqrt, tan

from nnalg import certify, prove
from nnalg.scalars import exact
from nnalg.scalars.unevaluated import node
from nnalg.support.clock import Clock
from nnalg.verify.complex.term_reader import TermReader
from nnalg.verify.complex.terms.normal_form import constant_value
from tests.cvnn.reference import neuron

z, w, x = sp.symbols("z w x")
RANGES = (z, 1 - 1j, 2 + 1j), (w, -2 + 1j, -1 + 2j), (x, -1, 1)
TINY = sp.Rational(1, 10**30)
CARDIOID = neuron("cardioid")


def kept(function):
    return lambda value: node(function, value)


re, im, conj, size = map(kept, (sp.re, sp.im, sp.conjugate, Abs))
IDENTITIES = [
    ((z + 1) ** 2, z**2 + 2 * z + 1),
    (re(z), (z + conj(z)) / 2),
    (im(z), (z - conj(z)) / (2 * I)),
    (re(z) + I * im(z), z),
    (size(z) ** 2, z * conj(z)),
    (size(z + w) ** 2 + size(z - w) ** 2, 2 * size(z) ** 2 + 2 * size(w) ** 2),
    (size(z), sqrt(re(z) ** 2 + im(z) ** 2)),
    (size(z) ** 3, size(z) * z * conj(z)),
    (size(3 * I * z * (w + 1)), 3 * size(conj(z)) * size(-w - 1)),
    (size(2 * z + 2), 2 * size(z + 1)),
    (re(z * w), re(z) * re(w) - im(z) * im(w)),
    (conj((z + I * w) ** 5), (conj(z) - I * conj(w)) ** 5),
    ((z + sqrt(2) * I) * (z - sqrt(2) * I), z**2 + 2),
    (1 / z, conj(z) / size(z) ** 2),
    ((z**2 - w**2) / (z - w), z + w),
    (1 / z - 1 / (z + 1), 1 / (z * (z + 1))),
    ((sqrt(w) + 1) * (sqrt(w) - 1), w - 1),
    (exp(z + w + 1), sp.E * exp(z) * exp(w)),
    (conj(exp(I * z)), exp(-I * conj(z))),
    (size(exp(z)), exp(re(z))),
    (exp(I * z), cos(z) + I * sin(z)),
    (sin(z) ** 2 + cos(z) ** 2, cosh(w) ** 2 - sinh(w) ** 2),
    (tan(z / 2) * (1 + cos(z)), sin(z)),
    (size(z + x) ** 2, size(z) ** 2 + 2 * x * re(z) + x**2),
    (log((z + 1) ** 2), log(z**2 + 2 * z + 1)),
    (re(CARDIOID(z)), (CARDIOID(z) + conj(CARDIOID(z))) / 2),
]


def proof_of(kind, left, right):
    used = sp.Tuple(left, right).free_symbols | {z}
    return prove(node(kind, left, right), *(span for span in RANGES if span[0] in used))


@pytest.mark.parametrize(("left", "right"), IDENTITIES, ids=str)
def test_an_identity_is_proved_and_a_near_one_is_refuted(left, right):
    assert proof_of(sp.Eq, left, right).method == "exact identities"
    assert proof_of(sp.Eq, left, right + TINY).status == "refuted"


@pytest.mark.parametrize(
    ("left", "right"),
    [
        (node(sp.Pow, w**2, sp.S.Half), w),
        (log(w**3), 3 * log(w)),
        (sqrt(w) * sqrt(w + 1), sqrt(w * (w + 1))),
        (conj(sqrt(x)), sqrt(x)),
        (size(z) ** 2, z**2),
        (sp.sign(z) * size(w), sp.sign(w) * size(z)),
    ],
    ids=str,
)
def test_a_rule_that_fails_across_a_cut_is_not_used(left, right):
    gap = TermReader([z, w, x], Clock()).read(left - right)
    assert constant_value(gap, {2}, Clock()) is None
    assert proof_of(sp.Eq, left, right).status == "refuted"


def test_inequalities_and_certificates_use_the_identities():
    square = re(z) ** 2 + im(z) ** 2
    assert proof_of(sp.Ge, size(z) ** 2, square)
    assert proof_of(sp.Gt, size(z) ** 2, square).status == "refuted"
    assert proof_of(sp.Ne, (z + 1) ** 2, z**2 + 2 * z)
    assert certify(CARDIOID, CARDIOID(z) * (z + 1) - CARDIOID(z) * z, RANGES[0]).upper == 0


def random_formula(chance, depth):
    if not depth:
        return chance.choice([z, z, x, I, sp.S(-2)])
    a, b = (random_formula(chance, chance.randrange(depth)) for _ in "ab")
    exponent = sp.Rational(chance.choice(["2", "-1", "1/2", "-1/2", "3/2"]))
    choices = [(sp.Add, a, b), (sp.Mul, a, b), (sp.Pow, a, exponent), (sp.Pow, a, exponent)]
    choices += [(function, a) for function in (sp.re, sp.im, sp.conjugate, Abs, exp)]
    kind, *arguments = chance.choice(choices)
    return node(kind, *arguments) if sp.Tuple(*arguments).free_symbols else a


def value_at(formula, point):
    if formula.is_Atom:
        return mpmath.mpmathify(point.get(formula) or complex(formula))
    rules = {sp.Add: mpmath.fadd, sp.Mul: mpmath.fmul, sp.Pow: mpmath.power, Abs: abs}
    rule = rules.get(formula.func) or getattr(mpmath, formula.func.__name__[:4])
    # Rounding must not move a value off a branch cut.
    return mpmath.chop(rule(*(value_at(part, point) for part in formula.args)), 1e-40)


def test_formulas_with_a_constant_difference_have_it_at_every_point():
    chance, found = random.Random(0), 0
    points = [{z: -1.5, x: -0.5}, {z: -0.5 - 0.75j, x: 0.25}, {z: 0.25 + 1.5j, x: -1.25}]
    reader, formulas = TermReader([z, x], Clock()), {}
    with mpmath.workdps(60):
        while len(formulas) < 300:
            formula = random_formula(chance, 3)
            try:
                formulas[formula] = [value_at(formula, point) for point in points]
            except ZeroDivisionError:
                continue
    # Formulas that have one size at one point are the likeliest to be confused.
    ranked = sorted(formulas, key=lambda formula: float(abs(formulas[formula][0])))
    for first, second in (
        pair for k in (1, 2, 3) for pair in zip(ranked, ranked[k:], strict=False)
    ):
        gap = reader.difference(reader.read(first), reader.read(second))
        if (constant := constant_value(gap, {1}, Clock())) is not None:
            found += 1
            for a, b in zip(formulas[first], formulas[second], strict=True):
                assert abs(a - b - exact.to_float(constant)) < 1e-9 * (1 + abs(a)), (first, second)
    assert found >= 50
