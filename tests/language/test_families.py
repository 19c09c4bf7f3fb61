"""Families, symbolic loops, arrays and lemmas in `.nnx`."""

import pytest
import sympy as sp

from nnalg import Act, Aff, Id, NetworkSymbol, NnalgError, Nrm, Stack, Sum, family, parse
from nnalg.language import parse_program

n, i = sp.symbols("n i")
N = 'n = Symbol("n")\n'
CHAIN = "def f(1) = Id(); def f(n) = Act(1) @ f(n - 1)\n"


def verdict(text):
    return parse_program(text).checks[-1].prove(timeout=120)


@family({1: Id()})
def chain(n):
    return Act(1) @ chain(n - 1)


@pytest.mark.parametrize(
    "text",
    [
        CHAIN + "f(n)",
        "def f(k) = Id() if k == 1 else Act(1) @ f(k - 1); f(n)",
        "def f(k) = Act(1) @ f(k - 1) if k != 1 else Id(); f(n)",
        "def f(k) = Act(1) @ f(k - 1) if 1 < k else Tun(0) if k < 1 else Id(); f(n)",
        "def f(a, 1) = Id(); def f(a, k) = a @ f(a, k - 1); f(Act(1), n)",
        "def g(k) = Act(1) @ f(k - 1); def f(1) = Id(); def f(k) = g(k); f(n)",
    ],
)
def test_each_way_to_write_a_family_gives_the_same_one(text):
    assert parse(N + text) == chain(n)


@pytest.mark.parametrize(
    "text",
    [
        "def f(k) = Tun(k + 1) if k <= 2 else f(k - 3) + f(ceil(k/2))",
        "L = 7; def f(k) = Id() if k < L - 4 else f(k - 1) / k",
        "def f(0) = Id(); def f(k) = Tun(k) + sum(f(j) for j in 1..k-1)",
        "def f(0) = Id(); def f(k) = f(k - 1) + compose(Act(1) / 2 for j in 1..k) @ Id()",
        "def f(0) = Id(); def f(k) = sum(j for j in 1..k) * f(k - 1)",
        "def f(0) = Id(); def f(k) = Act(1) if k == 5 else f(k - 1) + Tun(k)",
        "def f(0) = Id(); def f(k) = (2 if k % 2 == 0 else 3) * f(k - 1)",
        "def g(0, h) = Aff(h, 0); def g(k, h) = g(k - 1, h/2) @ Aff(1, h); def f(k) = g(k, 1)",
    ],
)
def test_a_def_on_a_symbol_is_the_def_on_each_number(text):
    general = parse(f"{N}{text}\nf(n)")
    for k in (0, 1, 2, 3, 5, 6):
        given, written = general.subs(n=k), parse(f"{text}\nf({k})")
        assert given == written or given.lower(exact=True) == written.lower(exact=True)


def test_loops_with_symbolic_ends():
    assert parse("stack(Id(j) for j in 1..n)") == Stack(Id(i), (i, 1, n))
    assert parse("compose(Act(1) for j in 0..n)") == Act(1).iterate(n + 1)
    assert parse("sum(Aff(j, 0) for j in 0..n)") == Sum(Aff(i, 0), (i, 0, n))


def test_symbols_for_networks():
    text = N + 'F = NetworkSymbol("F", n, 1); A = NetworkSymbol("A", n, n, depth=1)\n'
    assert parse(text + "F @ A[2]").parts[1] == NetworkSymbol("A", n, n, 1)[2]
    assert verdict(text + "check (F @ A[1]).subs(F=Nrm(1), A=[Aff(2, 0)])(-3) == 6")
    assert parse(text + "F.subs(F=Nrm(4))") == Nrm(4)


@pytest.mark.parametrize(
    ("text", "status"),
    [
        (CHAIN + "check f(n).depth == n + 1 for n in 1..oo", "proved"),
        (CHAIN + "check f(n - 2).depth == n - 1 for n in 3..oo", "proved"),
        (CHAIN + "check f(n - k + 1).depth <= n + 1 for n in 1..oo, k in 1..n", "proved"),
        (CHAIN + "check f(n).params <= 5000 for n in 1..oo", "refuted"),
        (N + CHAIN + "g = f(n); check g.depth.doit() == n + 1 for n in 1..oo", "proved"),
        ("check stack(Id() for i in 1..m).neurons == 2*m for m in 1..oo", "proved"),
        (N + "s = sum(1/i for i in 1..n); check s == 11/6 for n in {3}", "proved"),
        (N + "s = min(i^2 for i in n..5); check s == 0 for n in {1}", "refuted"),
        # The def and the empty sum have values that a family and a repetition lack.
        (
            "def f(k) = Act(1) @ f(k - 1) if k > 0 else Id(); "
            "check f(n).depth == n + 2 for n in -3..oo",
            "refuted",
        ),
        ("check (sum(Tun(3) for i in 1..m) + Id()).depth == 3 for m in 0..oo", "refuted"),
        (
            "def f(0, m) = Id(); def f(n, m) = Tun(m) @ f(n - 1, m); "
            "check f(n, m).depth + m >= 3 for n in 0..oo, m in 0..oo",
            "refuted",
        ),
        (
            "def f(0, m) = Id(); def f(n, m) = Tun(m) @ f(n - 1, m); "
            "check f(n, m).depth == 2 + n*(m - 1) for n in 0..oo, m in 0..oo",
            "proved",
        ),
        ("check sum(1 for i in 1..m) == m for m in -3..oo", "refuted"),
        ("check Nrm(d)(X) <= 3 for d in 1..oo, X in [0, 1] given X[0] >= 0", "refuted"),
    ],
)
def test_verdicts(text, status):
    assert verdict(text).status == status


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("def f(n) = f(n) @ Id(); check f(n).depth == 0 for n in 1..oo", "does not end"),
        ("def f(0) = Id(); def f(n) = f(n); check f(n).depth == 0 for n in 0..oo", "does not end"),
        ("def f(n) = Id() @ f(n - 1); check f(n).depth > 0 for n in 1..oo", "lacks a base case"),
        ("def f(0) = Id(); def f(n) = f(n - 2); check f(n).depth > 0 for n in 0..oo", "lacks a"),
        (
            "def f(0) = Id(); def f(n) = f(n - 1) @ Id(1 + n // 20)\n"
            "check f(n).depth > 0 for n in 0..oo",
            "mismatched dimensions at n = 20",
        ),
        (
            "def f(k) = Act(1) @ f(k - 1) if k > 0 else Id(); check f(t).depth > 0 for t in [0, 3]",
            "must be a whole number",
        ),
        (
            "def f(0, m) = Id(); def f(n, m) = Tun(m) @ f(n - 1, m); "
            "check f(n, m).depth >= 2 for n in 0..oo, m in {0, 1}",
            "n of Tun must be",
        ),
        ('check 1 < 2 using "first"', "No check above has the label"),
        ('check "a": 1 < 2 using "a"', "No check above has the label"),
        ("check X[0] > 0 for X in (0, 1)", "closed interval"),
        ("check sum(1/(i - 5) for i in 1..n) < 100 for n in 1..oo", "undefined"),
    ],
)
def test_errors(text, message):
    with pytest.raises(NnalgError, match=message):
        verdict(text)


def test_a_lemma_is_used_on_its_own_domain():
    text = (
        "def saw(1) = Leaf([([[1], [1]], [0, -0.5]), ([[2, -4]], [0])])\n"
        "def saw(n) = saw(1) @ saw(n - 1)\n"
        'check "inside": 0 <= saw(n)(x) <= 1 for n in 1..oo, x in [0, 1]\n'
        "check abs(Phi(2)(saw(n)(x)) - saw(n)(x)^2) <= 1/64 for n in 1..oo, x in [0, {}] "
        'using "inside"'
    )
    assert verdict(text.format(1)).status == "proved"
    assert verdict(text.format(2)).status == "refuted"


def test_only_a_proved_check_is_a_lemma():
    proof = verdict(
        'check "wrong": x < 0 for x in [0, 1]; check x < 0 for x in [0, 1] using "wrong"'
    )
    assert proof.status == "unknown" and '"wrong" is refuted' in proof.explain()


def test_using_is_still_a_name():
    assert verdict('using = 2; check "a": using > 1; check using == 2 using "a"')
