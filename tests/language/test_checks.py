"""The `check` statement: what it claims, and its verdict."""

from pathlib import Path

import pytest
import sympy as sp

from nnalg import NnalgError, Phi
from nnalg.language import SourceError, parse_program, read_program

EXAMPLES = sorted((Path(__file__).parents[2] / "examples").glob("*.nnx"))
TUNNEL = "def t(1) = Aff(1, 0); def t(n) = Id() @ t(n - 1)\n"


def verdict(text, timeout=60):
    (check,) = parse_program(text).checks
    return check.prove(timeout)


def point(proof):
    return {symbol.name: value for symbol, value in proof.counterexample.items()}


@pytest.mark.parametrize("path", EXAMPLES, ids=lambda path: path.name)
def test_every_check_of_an_example_is_proved(path):
    assert {check.prove().status for check in read_program(path).checks} == {"proved"}


# Each claim is true with the first filling of its gap, and false with the second.
@pytest.mark.parametrize(
    ("claim", "true", "false"),
    [
        ("check Tun(3) == {}", "Id()", "Act(1)"),
        ("check Id() == Act(1) for x in {}", "[0, 1]", "[-1, 1]"),
        ("check Id() == {} for eps in (0, 1]", "Tun(3)", "Act(1)"),
        ("def f(c) = Id()\ncheck f(c) == {} for c in [0, 1]", "Tun(3)", "Act(1)"),
        ("check Tun(n) == Act(1) for n in 1..3, x in {}", "[0, 1]", "[-1, 1]"),
        ("check Id() == Act(1) for x in {}", "{1, 2}", "{1, -2}"),
        ("check Pwr(3, 3, 0.01).params == {}", "28965", "28966"),
        ("check 0.1 + 0.2 == {}", "0.3", "0.3 + 10^-400"),
        ("check sqrt(10^80 + 1) > {}", "10^40", "10^40 + 10^-40"),
        ("check abs(Phi(4)(x) - x^2) <= {} for x in [0, 1]", "4^-5", "4^-5 * (1 - 1e-9)"),
        ("check Act(1)(x) > 0 for x in {}", "(0, 1]", "[0, 1]"),
        ("check Act(1)(x) < 1 for x in {}", "[0, 1)", "(0, 1]"),
        ("check 0 <= Act(1)(x) <= 1 for x in {}", "(-oo, 1]", "[0, oo)"),
        ("check Act(1)(x) == (x if x > {} else 0) for x in (-oo, oo)", "0", "1"),
        ("check Id(2)(x, y) == {} for x, y in [-1, 1]", "(x, y)", "(y, x)"),
        ("check Mxm(2)(x, y) == x for x in [0, 1], y in [0, {}]", "x", "1"),
        ("check Mxm(2)(x, y) == x for x, y in (-oo, oo) given {}", "x >= y", "x >= 0"),
        ("check Tun(n).params == 6*n - 5 for n in {}..oo", "2", "1"),
        ("check n^2 >= n for n in {}", "0..oo", "[0, oo)"),
        ("check Id()(n) != 3 for n in {}", "{1, 2, 4}", "{1, 3}"),
        (TUNNEL + "check t(n).params == 6*n - 5 for n in {}..6", "2", "1"),
        (TUNNEL + "check t(n).depth != 6 for n in 1..{}", "5", "6"),
        (TUNNEL + "check t(n).depth != 6 for n in 1..9 given {}", "n != 6", "n != 5"),
        (TUNNEL + "check t(n).depth < m for m in 2..4, n in 1..{}", "m - 1", "m"),
        ("check Aff(I, 0)(z) == {} for z in [-1-I, 1+I]", "I*z", "I*conj(z)"),
        ("check abs(Aff(I, 0)(z)) <= 1.1 for z in {}", "[-1, 1]", "[-1-I, 1+I]"),
        ('s = Symbol("s"); a = Aff(s, 0)\ncheck a(1) <= 2 for s in [0, {}]', "2", "3"),
        ("q = 3; eps = 0.01\ncheck Sqr().depth == 11 for eps in {}", "{0.01}", "{0.01, 1e-6}"),
    ],
)
def test_a_true_claim_and_a_false_one_beside_it(claim, true, false):
    assert verdict(claim.format(true)).status == "proved"
    assert verdict(claim.format(false)).status == "refuted"


def test_a_counterexample_holds_exactly():
    text = "def f(1) = 0; def f(k) = k - 1\n"
    found = point(
        verdict(text + "check Phi(k)(x) <= x^2 + 1/16^(1 + f(k)) for k in 1..3, x in [0, 1]")
    )
    k, x = found["k"], found["x"]
    assert Phi(k).exact(x) > x**2 + sp.Rational(1, 16**k) and 0 <= x <= 1


def test_values_that_were_tried_prove_nothing_about_the_rest():
    count = "def c(0) = 0; def c(n) = c(n - 1) + 1; "
    assert point(verdict(count + "check c(n) < 1000 for n in 1..oo"))["n"] >= 1000
    assert point(verdict(count + "check c(n) < 4 for n in 1..oo")) == {"n": 4}


def test_a_false_comparison_of_constants_shows_both():
    assert "is 13 and the right side is 1/2" in verdict("check Tun(3).params == 1/2").explain()
    assert "about 1.000000000000000e+500" in verdict("check 10^500 < 1").explain()


def test_the_timeout_covers_building_the_claim():
    proof = verdict("check sum(i^2 for i in 1..10^6) > 0", timeout=1e-3)
    assert proof.status == "unknown" and "time ran out" in proof.explain()


@pytest.mark.parametrize(
    ("claim", "reason"),
    [
        ("Id()", "must be a comparison"),
        ("Id()(x) == x", "Unknown name x"),
        ("Id() <= Id()", "Compare their values"),
        ("Id() == Id(2)", "Dimensions 1 and 2"),
        ("x < 0 for x in [1, 0]", "empty"),
        ("x < 0 for x in (1, 1)", "empty"),
        ("x < 0 for k in 0..4, x in (k, 0]", "empty"),
        ("x < 0 for k in 1..4, x in [k, -k]", "empty"),
        ("x < 0 for k in 0..4, x in [0, -k)", "empty"),
        ("n < 0 for n in 5..2", "No value"),
        ("x < 0 for x in [0, 1] given x > 2", "empty"),
        ("n < 0 for n in {1, 2} given n > 2", "No value"),
        ("x < 0 for x in [0, 1], x in [1, 2]", "two ranges"),
        ("x < 0 for x in 0..1.5", "whole numbers"),
        ("x < 0 for x in [0, 1, 2]", "two ends"),
        ("log(x) < x for x in [0, 1]", "x = 0"),
    ],
)
def test_a_check_that_means_nothing_is_an_error(claim, reason):
    with pytest.raises(SourceError, match=reason):
        verdict(f"check {claim}")


@pytest.mark.parametrize(
    ("declared", "inside", "outside"),
    [
        ('s = Symbol("s", positive=True); c = abs(s) - s', "s in (0, 1]", "s in [-1, 1]"),
        ('s = Symbol("s", positive=True); c = sign(s) - 1', "s in {1, 2}", "s in {1, 0}"),
        ('s = Symbol("s", integer=True); c = floor(s) - s', "s in -3..3", "s in [0, 1]"),
        ('s = Symbol("s", real=True); c = im(s)', "s in [-1, 1]", "s in [-1-I, 1+I]"),
        ("c = abs(q) - q", "q in (2, oo)", "q in -3..3"),
    ],
)
def test_a_range_stays_within_what_earlier_lines_assumed(declared, inside, outside):
    assert verdict(f"{declared}\ncheck c == 0 for {inside}").status == "proved"
    with pytest.raises(SourceError, match="assumptions"):
        verdict(f"{declared}\ncheck c == 0 for {outside}")


def test_the_label_the_text_and_fixed_values():
    text = '\ncheck "small": (n  # the count\n  < 3) for n in 1..5'
    (check,) = parse_program(text).checks
    assert (check.label, check.line, check.text) == ("small", 2, "(n < 3) for n in 1..5")
    assert [check.prove(fixed={"n": n}).status for n in (2, 3)] == ["proved", "refuted"]
    assert check.claim({"n": 6}) is None
    with pytest.raises(NnalgError, match="no variable m"):
        check.claim({"m": 1})


@pytest.mark.parametrize(
    ("other", "status"), [("I * Aff(1, 0)", "proved"), ("Aff(1, 0)", "refuted")]
)
def test_an_unused_parameter_on_a_rectangle_narrows_no_input(other, status):
    text = f'z = Symbol("z")\ncheck Aff(I, 0) == {other} for z in [-1-I, 1+I]'
    assert verdict(text).status == status
