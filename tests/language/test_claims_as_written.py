"""A check is about the claim as written: nothing is simplified before its domain is known."""

import pytest
import sympy as sp

from nnalg import Aff, Sqr, parse, q
from nnalg.language import SourceError, parse_program
from nnalg.scalars.unevaluated import subterms, tree_size
from nnalg.support.clock import Clock

X, N = 'x = Symbol("x"); ', 'n = Symbol("n"); '
CASES = "def f(k, x) = Phi(k)(x) if k > 0 else x; "
MOD = "Mod(2*Mod(n, 3), 5)"


def verdict(text):
    (check,) = parse_program(text).checks
    return check.prove()


def point(proof):
    return {symbol.name: value for symbol, value in proof.counterexample.items()}


# Each claim is undefined at x = 0, and true at every other x from 0 to 1.
UNDEFINED_AT_ZERO = [
    "check x/x == 1",
    "check 0*log(x) == 0",
    "check x^-1 * x == 1",
    "check 1/x - 1/x == 0",
    "check (1/x)^0 == 1",
    "check exp(log(x)) == x",
    "check 0 // x == 0",
    "check 0 % x == 0",
    "check log2(x) <= 0",
    "check max(0, min(1/x, 0)) == 0",
    "check not x/x != 1",
    "check x/x == 1 or x == 0",
    "check x >= 0 and x/x == 1",
    "check (1 if x/x > 0 else 1) == 1",
    "check (x/x if x < 2 else 1) == 1",
    "check (1/0 if x == 0 else 1) == 1",
    "check (Phi(0)(x) if x <= 0 else 1) == 1",
    "check any([x == 0, x/x == 1])",
    "check [1/x, 2][1] == 2",
    "check len([log(x)]) == 1",
    "check sum(0 for v in [1/x]) == 0",
    "check sum(x/x for i in 1..3 if i > 1) == 2",
    "check prod(x/x for i in 0..1 if x >= i) == 1",
    "check Id(2)(1/x, 1)[1] == 1",
    "check (1 / Id(2)(x, 1))[1] == 1",
    "check Aff(x/x, 0)(1) == 1",
    "check (x/x * Id())(1) == 1",
    "check Aff(1/x, 0).depth == 1",
    "check Aff(1, 0*log(x)) == Id()",
    "check Piecewise((1, x > 0)) == 1",
    "def one(a) = 1; check one(1/x) == 1",
    "def f(0) = log(0); def f(t) = 1; check f(x) == 1",
    "def f(t) = t/t; check (f(x) if x > 0 else 1) == f(x)",
    X + "y = x/x; check y == 1",
    X + "y = [log(x), 1][1]; check y == 1",
    X + "y = x/x if x < 2 else 1; check y == 1",
    X + "y = [x/x if x < 2 else 1, 1][1]; check y == 1",
    X + "net = Aff(x/x, 0); check net(1) == 1",
    X + "def f(t) = t * x/x; check f(1) == 1",
    'a = Symbol("a"); net = Aff(a/a, 0); check net.subs(a=x)(1) == 1',
    'check Symbol("x")/Symbol("x") == 1',
]


@pytest.mark.parametrize("values", ["[0, 1]", "{1, 0}", "0..1"])
@pytest.mark.parametrize("text", UNDEFINED_AT_ZERO)
def test_an_undefined_point_is_named(text, values):
    with pytest.raises(SourceError, match=r"[Aa]t x = 0\b"):
        verdict(f"{text} for x in {values}")


@pytest.mark.parametrize("text", UNDEFINED_AT_ZERO)
def test_the_same_claims_hold_away_from_that_point(text):
    assert verdict(f"{text} for x in {{1/2, 1}}").status == "proved"


@pytest.mark.parametrize(
    ("text", "place"),
    [
        ("check abs(log(x)) >= 0 for x in {-1, 1}", "x = -1"),
        ("check sqrt(x)^2 == x for x in {4, -4}", "x = -4"),
        ("check sqrt(x)^2 == x for x in [-1, 1]", "x = -"),
        ("check floor(sqrt(x)^2) == x for x in -1..1", "x = -1"),
        ("check (1 if abs(asin(x)) > 0 else 1) == 1 for x in {2}", "x = 2"),
        ("check Aff(abs(sqrt(x)), 0)(1) >= 0 for x in {-4}", "x = -4"),
        ("check atanh(x) > 0 for x in {1/2, 1}", "x = 1"),
        ("check 1/x > 5 for x in {1, 0}", "x = 0"),
        ("check log(x) > 5 for a in {1, 2}, x in [2 - a, 3]", "a = 2, x = 0"),
        ("check y <= 1 for x in [0, 1], y in [0, x/x]", "x = 0"),
        ("check (Tun(n).depth if n >= 0 else 7) > 0 for n in -1..3", "n = 0"),
        ("check (Tun(n).depth if n >= 0 else 7) > 0 for n in {-1, 0, 1}", "n = 0"),
        ("check sum(Tun(i).depth for i in 0..n) >= 0 for n in -1..2", "n = 0"),
        ("check [1, 2][i] > 0 for i in 0..2", "i = 2"),
    ],
)
def test_other_undefined_points(text, place):
    with pytest.raises(SourceError, match=place):
        verdict(text)


@pytest.mark.parametrize("values", ["[0, 1]", "{0, 1}", "0..1"])
@pytest.mark.parametrize(
    "text",
    [
        "check (x/x if x > 0 else 1) == 1 for x in $",
        "check (1 if x == 0 else x/x) == 1 for x in $",
        "check (1/0 if x > 2 else 1) == 1 for x in $",
        "check (Phi(0)(x) if x > 2 else 1) == 1 for x in $",
        "check (Aff(x/x, 0)(1) if x > 0 else 1) == 1 for x in $",
        "check (x/x == 1 if x > 0 else True) for x in $",
        "check ([x/x, 2] if x > 0 else [1, 2]) == [1, 2] for x in $",
        "check x == 0 or x/x == 1 for x in $",
        "check not (x > 0 and x/x != 1) for x in $",
        "check x/x == 1 for x in $ given x != 0",
        "check x > 0 for x in $ given 1/x > 0",
        "check Piecewise((x/x, x > 0), (1, True)) == 1 for x in $",
        "check sum(i/i for i in 0..1 if i != 0) * x == x for x in $",
        "check sum(x/x for i in 0..1 if x > i) == sign(x) for x in $",
        "check all(x/x == 1 for i in 0..1 if x > i) for x in $",
        "def f(0) = 1; def f(t) = t/t; check f(x) == 1 for x in $",
        "def f(n, t) = 1 if n == 0 else (f(n - 1, t) * t/t if t > 0 else 1)\n"
        "check f(2, x) == 1 for x in $",
        X + "y = x/x; check (y if x > 0 else 1) == 1 for x in $",
        X + "y = x/x if x > 0 else 1; check y == 1 for x in $",
        X + "c = x == 0 or x/x == 1; check c for x in $",
        X + "y = Phi(1)(x/x) if x > 0 else 1; unused = 1/x; check y == 1 for x in $",
        X + "net = Aff(1/x, 0); check net.subs(x=2)(x) == x/2 for x in $",
    ],
)
def test_a_branch_guards_what_is_inside_it(text, values):
    assert verdict(text.replace("$", values)).status == "proved"


@pytest.mark.parametrize(
    ("text", "where"),
    [
        (CASES + "check abs(f(k, x) - x^2) <= 1/16 for k in 0..6, x in [0, 1]", {"k": 0}),
        (CASES + "check abs(f(k, x) - x^2) <= 1/16 for k in 0..oo, x in [0, 1]", {"k": 0}),
        (CASES + "check abs(f(k, x) - x^2) <= 1/16 for k in {1, 0}, x in [0, 1]", {"k": 0}),
        ("check (Tun(n).depth if n >= 1 else 7) == n for n in 0..oo", {"n": 0}),
        ("check n >= 1 and Tun(n).depth == n for n in 0..oo", {"n": 0}),
        ("def d(0) = 7; def d(n) = Tun(n).depth; check d(n) == n for n in 0..oo", {"n": 0}),
        ("check (Tun(n) if n > 0 else Act(1)) == Id() for n in 0..3", {"n": 0}),
        (f"check {MOD} <= 3 for n in 0..4", {"n": 2}),
        ("check 2*(n % 3) % 5 <= 3 for n in 0..4", {"n": 2}),
        (f"check Aff({MOD}, 0)(1) != 4 for n in 0..4", {"n": 2}),
        (N + f"m = {MOD}; check m != 4 for n in 0..4", {"n": 2}),
        (N + f"net = Aff({MOD}, 0); check net(1) != 4 for n in 0..4", {"n": 2}),
        (N + "t = Tun(n); check t.subs(n=3).depth == t.depth for n in {3, 4}", {"n": 4}),
        ("check Tun(n).subs(n=3).depth == n for n in {3, 4}", {"n": 4}),
        ("check im(x^I) == 0 for x in {1, 2}", {"x": 2}),
        ("check x < y for x in [0, 1], y in {x + 1, 1}", {"x": 1, "y": 1}),
        ("check 1 > 2 and 2 > 1", {}),
        ("check False", {}),
        ("check Act(1) == Id() or 1 > 2", {}),
        ("check a > 0 or Aff(a, 0) == Id() for a in [0, 1]", {"a": 0}),
    ],
)
def test_refuted(text, where):
    proof = verdict(text)
    assert proof.status == "refuted" and where.items() <= point(proof).items()


def test_a_written_eps_does_not_take_a_neighbours_value():
    text = "net = Sqr(3, eps) - Sqr(3, 0.01); check net(x) == 0 for x in [0, 1], eps in [0.1, 1]"
    at = point(verdict(text))
    assert Sqr(3, at["eps"]).exact(at["x"]) != Sqr(3, 0.01).exact(at["x"])
    scaled = parse("Sqr(3, 0.01) + eps*Id()").subs(eps=5)
    assert scaled.exact(1) == Sqr(3, 0.01).exact(1) + 5
    assert parse("Sqr() - Sqr(3, 0.01)") == Sqr(3, 0.01) - Sqr(3, 0.01)


@pytest.mark.parametrize(
    "text",
    [
        CASES + "check abs(f(k, x) - x^2) <= 1/4 for k in 0..oo, x in [0, 1]",
        "check Tun(n).depth >= 1 for n in 0..oo",
        "check Tun(n).depth >= 1 for n in {0, 1}",
        "check Tun(n).input_dim <= n for n in -3..oo",
        "check (Phi(n) + Phi(n + 1)).depth >= 3 for n in 0..oo",
        "check x >= 0 for a in {0.5, 2}, x in [0, 1] given x >= a",
        "check log(a) <= 1 for a in {0, 2}, x in [0, 1] given a > x",
        "check 1/k > 0 for k in {0, 1}, x in (0, 1) given x < k",
        "check k < -1 or Tun(k)(x) > 0 for k in {0, 1}, x in [0, k] given x > 0",
        "check (log(y) if x > 2 else 0) <= 1 for x, y in [-1, 1]",
        "check a < 0 or Act(1) @ Aff(0, a) == Aff(0, a) for a in [-1, 1]",
        "check (Aff(a/a, 0) == Id() if a > 0 else True) for a in [-1, 1]",
        "check x < 1 for a in {0, 1}, x in (0, a)",
        "check y >= x for x in [0, 1], y in {x, 1}",
        "check [1, 2][k] > 0 for n in 1..3, k in 0..n/2",
        "check x >= 0 and Sqr().depth >= 2 for x in [0, 1]",
        "check abs(log(z)) > 1 for z in {-1, I}",
        "check sqrt(-4) == 2*I",
        "check sqrt(2)^2 == 2 and sin(pi) == 0",
        "check True",
        "check (z + 1)^2 == z^2 + 2*z + 1 for z in [-1-I, 1+I]",
        "check gamma(x) > 0.8 and sec(x - 1) > besselj(1, x) for x in [1, 2]",
        X + "net = approximate(log(x), (x, 1, 2), tol=0.1); check net(x) < 9 for x in [-1, 1]",
    ],
)
def test_proved(text):
    assert verdict(text).status == "proved"


def test_two_equivalences_are_no_alternatives_at_each_input():
    assert verdict("check Act(1) == Id() or Act(1) == 0*Id()").status == "unknown"


def test_a_power_with_an_imaginary_exponent_is_not_real():
    (x,) = verdict("check im(x^I) == 0 for x in [1, 2]").counterexample.values()
    assert 1 < x <= 2


@pytest.mark.parametrize("values", ["(0, 0)", "[1, 1)", "(oo, oo)", "1..0", "{1} given x > 1"])
def test_an_empty_range_is_an_error(values):
    with pytest.raises(SourceError, match="empty"):
        verdict(f"check x > 5 for x in {values}")


def test_a_construction_that_exists_at_no_value_says_why():
    with pytest.raises(SourceError, match="At n = 0: n of Tun must be"):
        verdict("check Tun(n).depth > 0 for n in {0, -1}")


def test_a_shared_part_is_built_once():
    text = """
        def step(s) = [s[0] + s[1]/10, s[1] + (sin(s[0]) + Mxm(2)(s[0], s[1]))/10]
        def rollout(0, s) = s
        def rollout(n, s) = step(rollout(n - 1, s))
        check rollout(20, [a, b])[0] <= 100 for a, b in [0, 1]
    """
    claim = parse_program(text).checks[0].claim().claim
    assert tree_size(claim) > 10**8 and len(list(subterms(claim))) < 500


def test_arguments_that_are_equal_share_one_call():
    text = "def f(0, t) = t; def f(n, t) = f(n - 1, t + 1) + f(n - 1, t - 1); Aff(f(40, q), 0)"
    assert parse(text) == Aff(2**40 * q, 0)


def test_a_long_formula_keeps_its_undefined_points():
    text = "def f(0, t) = t/t; def f(n, t) = 1 + f(n - 1, t); check f(500, x) == 501 for x in "
    assert verdict(text + "[1, 2]").status == "proved"
    with pytest.raises(SourceError, match="at x = 0"):
        verdict(text + "[0, 1]")


def test_weights_are_in_sympys_normal_form():
    x = sp.Symbol("x")
    assert parse(X + "Aff(x/x + x - 2*x, sqrt(8)/2)") == Aff(1 - x, sp.sqrt(2))


def test_an_empty_domain_is_found_though_the_proof_used_up_the_work():
    program = """
    k = Symbol("k"); x = Symbol("x"); u = k^1.5; net = Aff(-1, 3) @ Tun(k - 1)
    def f(m, t) = (Nrm(1) + Phi(m - 1))(m)
    def f(0, t) = net(u)
    check f(k, u) > -1 for k in (-1)..0, x in [1, 2]
    """
    with pytest.raises(SourceError, match="domain is empty"), Clock(work=0.1):
        parse_program(program).checks[0].prove()


@pytest.mark.parametrize("formula", ["max(log(t), t)", "Mod(1, t)", "min(1/t, 2)"])
def test_a_clause_may_cover_a_point_where_the_other_has_no_value(formula):
    program = f"def f(t) = {formula}; def f(0) = -1; check f(x) <= 2 for x in [1, 3/2]"
    assert parse_program(program).checks[0].prove().status == "proved"
