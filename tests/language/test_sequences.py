"""A def of numbers that recurs on a variable of a check."""

import pytest

from nnalg import NnalgError
from nnalg.language import parse_program

DEFINITIONS = """
def fib(0) = 0
def fib(1) = 1
def fib(n) = fib(n - 1) + fib(n - 2)
def logistic(r, 0) = 1/2
def logistic(r, n) = r*logistic(r, n - 1)*(1 - logistic(r, n - 1))
def gamma(1) = 1
def gamma(n) = gamma(n - 1) + 2*n - 1
def partial(0) = 1
def partial(n) = partial(n - 1) + (n - 3)/(n - 3)
"""


def verdict(claim):
    return parse_program(f"{DEFINITIONS}\ncheck {claim}").checks[0].prove(600)


@pytest.mark.parametrize(
    "claim",
    [
        "gamma(n) == n^2 for n in 1..oo",
        "0 <= logistic(r, n) <= 1 for n in 0..oo, r in [0, 4]",
        "fib(n) >= 0 and fib(n + 1) >= 1 for n in 0..oo",
        "(gamma(n) if n > 0 else 0) == n^2 for n in 0..oo",
    ],
)
def test_it_is_proved_for_every_index(claim):
    assert verdict(claim)


@pytest.mark.parametrize(
    ("claim", "least"),
    [
        ("fib(n) <= 100 for n in 0..oo", 12),
        ("gamma(n) == 2*n - 1 for n in 1..oo", 2),
        ("logistic(r, n) >= 0 for n in 0..oo, r in [0, 5]", 2),
    ],
)
def test_a_false_claim_is_refuted_where_it_fails(claim, least):
    point = {symbol.name: value for symbol, value in verdict(claim).counterexample.items()}
    assert point["n"] >= least


@pytest.mark.parametrize("claim", ["gamma(n) >= 0 for n in 0..oo", "partial(n) > 0 for n in 0..oo"])
def test_a_term_without_a_value_is_an_error(claim):
    with pytest.raises(NnalgError, match=r"undefined|divided by zero"):
        verdict(claim)
