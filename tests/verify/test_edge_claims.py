"""Claims that fail, or are undefined, only where sampling does not look."""

import pytest
import sympy as sp
from sympy import Abs, Eq, Ge, Gt, Max, Ne, Or, Piecewise, Rational, Sum, log, oo, sign, sqrt

from nnalg import Aff, Nrm, Phi, pieces, prove
from nnalg.support.errors import NnalgError

x, y = sp.symbols("x y", real=True)
k, m, n = sp.symbols("k m n", integer=True)


@pytest.mark.parametrize("value", [sqrt(x), log(x), Phi(2)(x) + sqrt(x)])
def test_a_function_lies_between_the_infinities(value):
    for low, high in ((-oo, value), (value, oo)):
        claim = Gt(high, low, evaluate=False) & (Phi(2)(x) >= 0)
        assert prove(claim, (x, 1, 2))
        assert prove(Gt(low, high, evaluate=False), (x, 1, 2)).status == "refuted"


@pytest.mark.parametrize("exponent", [sign(y), sign(y) ** 2])
def test_a_whole_varying_exponent_does_not_make_a_power_positive(exponent):
    claim = Phi(2)(y) + x**exponent > 0
    assert claim.subs({x: -3, y: 1}) == sp.false
    assert prove(claim, (x, -3, 1000), (y, 1, 2), given=[Ne(x, 0)]).status == "refuted"


@pytest.mark.parametrize("line", [(1, -(2**5000)), (-1, -(2**5000)), (Rational(1, 2**5000), 0)])
def test_knots_are_found_however_far_out(line):
    net = Phi(3) @ Aff(*line)
    assert len(pieces(net)) == len(pieces(Phi(3)))
    assert prove(net(x) <= Max(0, line[0] * x + line[1]) / 2).status == "refuted"


def test_a_weight_that_is_zero_in_disguise_is_no_divisor():
    zero = log(6) - log(2) - log(3)
    proof = prove(Eq(Nrm(1)(x + zero * y), 0), (x, -1, 1), (y, 0, 1))
    assert not proof and "ran out" not in proof.explain()


def test_the_condition_of_a_case_must_be_defined():
    with pytest.raises(NnalgError, match=r"sqrt\(x\) is undefined"):
        prove(Phi(2)(x) + Piecewise((1, sqrt(x) >= 0), (0, True)) >= 1, (x, -1, 1))


@pytest.mark.parametrize("function", [sp.coth, sp.gamma])
def test_an_undefined_function_does_not_cancel(function):
    with pytest.raises(NnalgError, match=r"undefined at x = (0|-1)"):
        prove(Gt(Phi(2)(x) + function(x) + 1, function(x), evaluate=False), (x, -1, 1))


def test_an_unknown_function_does_not_cancel():
    proof = prove(Gt(Phi(2)(x) + sp.asech(x) + 1, sp.asech(x), evaluate=False), (x, -1, 1))
    assert proof.status == "unknown" and "asech" in proof.explain()


def test_a_case_stays_undefined_when_its_factor_is_zero():
    with pytest.raises(NnalgError, match="undefined"):
        prove(Phi(2)(x) + n / (x - 77) >= 0, (n, 0, 0), (x, 0, 100))


@pytest.mark.parametrize(
    "condition", [Or(1 / n > 0, x > 1), Piecewise((1 / n, x < 1), (1, True)) > 0]
)
def test_a_case_stays_in_the_domain_if_one_alternative_is_undefined(condition):
    claim = Or(n > 0, Abs(Phi(2)(x) - 77) > Rational(1, 1000))
    proof = prove(claim, (n, 0, 3), (x, 0, 100), given=[condition])
    assert proof.status == "refuted" and proof.counterexample[n] == 0


def test_an_undefined_term_past_the_limits_of_a_sum_excludes_no_point():
    longer, shorter = (Sum(log(k), (k, 1, end)) for end in (2 * (n - 500), n - 500))
    claim = Or(Ge(longer, shorter, evaluate=False) & Ne(n, 500), Ne(m, 77), n > 500)
    proof = prove(claim, given=[n >= 500, m >= 0])
    assert proof.counterexample == {n: 500, m: 77}


def test_a_power_in_a_condition_is_not_taken_to_be_positive():
    condition = Or(x**y <= 0, x > Rational(1, 2))
    assert condition.subs({x: 0, y: 1}) and Phi(2).exact(0) == 0
    assert prove(Phi(2)(x) > 0, (x, 0, 1000), (y, 1, 2), given=[condition]).counterexample[x] == 0


@pytest.mark.parametrize(
    "condition",
    [sqrt(x) * sqrt(y) < 1, Gt(sqrt(x) + y, sqrt(x), evaluate=False), n * sp.asin(2 * x - 1) < 1],
)
def test_no_counterexample_lies_where_a_condition_is_undefined(condition):
    proof = prove(Phi(2)(x) <= x, given=[condition])
    assert proof or (condition.has(n) and "no method here for asin" in proof.explain())
