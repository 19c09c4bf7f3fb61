"""Programs past a limit are refused, and large ones below the limits run."""

import pytest

from nnalg import parse
from nnalg.language import read_number
from nnalg.support import limits
from nnalg.support.errors import LimitError

REFUSED = {
    "tower": ("a = 9^9^9", "bits in a number"),
    "factorial": ("a = factorial(10^9)", "bits in a number"),
    "exponent": ("a = 1e999999999", "bits in a number"),
    "exponent in a table": ("a = [1/2^999999999]", "bits in a number"),
    "exp": ("a = exp(exp(exp(exp(10))))", "bits in a number"),
    "root": ("a = sqrt(3^100000 + 2)", "bits under a root"),
    "range": ("sum(Id() for i in 0..10^12)", "numbers in a range"),
    "loops": ("sum(Id() for i in 1..10^6 for j in 1..10^6)", "rounds of loops"),
    "list": ("a = [0] * 10^9", "entries in a list"),
    "brackets": ("(" * 100_000 + "Id()" + ")" * 100_000, "open brackets"),
    "square brackets": ("a = " + "[" * 100_000 + "1" + "]" * 100_000, "open brackets"),
    "tokens": ("a = 1" + "+a" * 1_600_000, "names, numbers and signs"),
    "entries": ("a = [" + "0," * 13_000_000 + "0]", "commas"),
    "wide values": ("a = (Id(10^9) @ Cpy(10^9, 1))(1)", "entries in a list"),
    "wide inside": ("a = (Mxm(10^9) @ Id(10^9) @ Cpy(10^9, 1))(1)", "side by side"),
    "no base case": ("def f(n) = Id() @ f(n - 1); f(3)", "does not end"),
    "missed base case": ("def f(0) = Id(); def f(n) = f(n - 2); f(3)", "does not end"),
    "doubling a stack": ("def f(a) = f(a | a); f(Id())", "inputs or outputs"),
    "doubling a chain": ("def f(a) = f(a @ a); f(Id())", "networks in a row"),
    "doubling a sum": ("def f(a) = f(a + a); f(Id())", "does not end"),
    "doubling a list": ("def f(a) = f(a + a); f([1])", "entries in a list"),
    "squaring a number": ("def f(a) = f(a * a); f(3)", "bits in a number"),
    "growing a formula": (
        "def f(a) = f(sin(a) + cos(a)) if True else 0; f(q)",
        "terms in a formula",
    ),
}


@pytest.mark.parametrize("case", REFUSED)
def test_past_a_limit(case):
    text, reason = REFUSED[case]
    with pytest.raises(LimitError, match=reason):
        parse(text)


@pytest.mark.parametrize(
    ("limit", "text"),
    [
        ("STEPS", "a = sum(i^2 for i in 1..5000)"),
        ("CALLS", "def f(n, k) = k if n == 0 else f(n-1, 2*k) + f(n-1, 2*k + 1); a = f(60, 0)"),
    ],
)
def test_too_much_work(limit, text, monkeypatch):
    monkeypatch.setattr(limits, limit, 500)
    with pytest.raises(LimitError, match="the limit is 5"):
        parse(text)


def test_a_chain_of_100000_compositions():
    net = parse("compose(Aff(1, 1) for i in 1..100000)")
    assert len(net.parts) == 100_000 and net.exact(0) == 100_000


def test_recursion_may_count_down_past_the_usual_depth():
    depth = limits.CALL_DEPTH + 2000
    assert parse(f"def f(1) = Id(); def f(n) = Id() @ f(n - 1); f({depth})").hidden == depth


def test_long_expressions_need_no_python_stack():
    assert parse(" @ ".join(["Id()"] * 3000)).hidden == 3000
    assert read_number("-" * 3001 + "1^" * 3000 + "1") == -1


def test_sizes_of_a_network_that_could_never_be_built():
    assert parse("Id(10^9)").params == 2 * 10**9 * (10**9 + 1) + 10**9 * (2 * 10**9 + 1)
