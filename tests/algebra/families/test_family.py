import math
import pickle
from functools import cache

import pytest
import sympy as sp

from nnalg import (
    Act,
    Aff,
    Cpy,
    Id,
    Leaf,
    Mxm,
    NetworkSymbol,
    NnalgError,
    Prd,
    Pwr,
    Sum,
    Tun,
    family,
    parse,
    prove,
)
from nnalg.algebra.parameters import bare

n, d, h, i = sp.symbols("n d h i")
tent = Leaf([([[1], [1]], [0, -0.5]), ([[2, -4]], [0])]).named("tent")


@family({1: tent})
def saw(n):
    return tent @ saw(n - 1)


@family({0: lambda weights: Aff(weights[0], 0)})
def shrinking(n, weights):
    return weights[0] * shrinking(n - 1, weights[1:])


def of(body, bases=None):
    """The family with this body, which takes the family itself first."""
    f = family(bases or {0: Id()})(lambda n: body(f, n))
    return f


def test_a_deep_member_needs_no_deep_stack():
    assert saw(2000).params == 12_001
    assert saw(n).subs(n=400) == saw(400)


def test_equal_equations_are_equal_families_whatever_their_names():
    other = of(lambda f, k: tent.named("other") @ f(k - 1), {1: tent})
    assert other(n) == saw(n) and hash(other(n)) == hash(saw(n))
    assert other(n) != saw(n + 1)
    assert of(lambda f, k: f(k - 1) @ tent, {1: tent})(n) != saw(n)
    assert of(lambda f, k: tent @ f(k - 1), {0: tent})(n) != saw(n)


def test_a_member_exists_from_the_first_base_case_on():
    for missing in (0, 1.5):
        with pytest.raises(NnalgError, match="whole number, at least 1"):
            saw(missing)
        with pytest.raises(NnalgError, match="whole number, at least 1"):
            saw(n).depth.subs(n, missing)
    assert saw(n).depth.subs(n, 4) == 5
    assert prove(saw(n).depth >= 2).status == "proved"


def test_further_parameters_may_have_defaults_and_names():
    @family({0: lambda d, *, gain: gain * Id(d)})
    def deep(n, d=1, *, gain=2):
        return Act(d) @ deep(n - 1, d, gain=gain)

    assert deep(n=2, gain=3) == Act(1) @ (Act(1) @ (3 * Id()))
    assert deep(n, d, gain=h).subs(d=2, h=3) == deep(n, 2, gain=3)
    assert deep(n, d).free_symbols == {n, d}


def test_base_cases_may_have_gaps():
    f = of(lambda f, k: tent @ f(k - 1), {0: Id(), 3: Act(1)})
    assert [f(n).subs(n=k) for k in range(6)] == [f(k) for k in range(6)]
    assert f(4) == tent @ Act(1)


def test_families_use_each_other():
    @family({0: Id()})
    def even(n):
        return Act(1) @ odd(n - 1) + Tun(n + 1)

    @family({0: Aff(1, 1)})
    def odd(n):
        return even(n - 1) / 2

    general = even(n)
    assert general.subs(n=5) == even(5)
    assert general.subs(n=150).depth == 151
    assert parse(str(general)) == general


def test_an_omitted_pair_survives_in_a_family_and_its_sizes():
    power = of(lambda f, k: Prd() @ (Tun(f(k - 1).depth) | f(k - 1)) @ Cpy(2, 1), {0: Aff(0, 1)})
    net = Prd(4, 0.5) @ (Tun(power(n).depth) | power(n)) @ Cpy(2, 1)
    assert net.free_symbols == {n}
    assert net.subs(n=1).lower(exact=True) == Pwr(2, 4, 0.5).lower(exact=True)


@pytest.mark.parametrize(
    ("body", "inputs"),
    [
        (lambda f, k: Mxm(2) @ (f(k - 1) | f(k - 1)), 2**n),
        (lambda f, k: f(k - 1) | Id(k), 1 + n * (n + 1) / 2),
        (lambda f, k: f(k - 1) | f(k - 1) | f(k - 1) | Id(2), 2 * 3**n - 1),
    ],
)
def test_dimensions_get_closed_forms(body, inputs):
    assert bare(of(body)(n).input_dim - inputs) == 0


def test_a_dimension_that_only_the_first_members_follow_is_not_taken():
    f = of(lambda f, k: f(k - 1) | Id(1 + k // 20))
    assert f(n).input_dim.subs(n, 25) == f(25).input_dim == 32


def late(k):
    return Act(1) if k - 1 == 4321 else tent


BRANCHES = "branches"
REFUSED = {
    "itself": (lambda f, k: f(k) @ Id(), "does not end"),
    "upward": (lambda f, k: f(k + 1), "does not end"),
    "its own depth": (lambda f, k: Tun(f(k).depth), "does not end"),
    "a fixed later member": (lambda f, k: f(k - 1) @ f(3), "does not end"),
    "upward from 100 on": (lambda f, k: f(k - 1 + k // 100), r"does not end: f\(100\)"),
    "the end of a range": (lambda f, k: Sum(f(i), (i, 0, k)), "does not end"),
    "by another symbol": (lambda f, k: f(k - d), "does not end"),
    "two steps": (lambda f, k: f(k - 2), r"lacks a base case: f\(1\) needs f\(-1\)"),
    "below from 50 on": (lambda f, k: f(k - 1 - 60 * (k // 50)), r"base case: f\(50\)"),
    "half a step": (lambda f, k: f(k / 2), "whole number"),
    "a mismatch": (lambda f, k: Mxm(2) @ f(k - 1), "mismatched dimensions at n = 1"),
    "a late mismatch": (lambda f, k: f(k - 1) @ Id(1 + k // 20), "dimensions at n = 20"),
    "an equality": (lambda f, k: Id() if k == 3 else f(k - 1), BRANCHES),
    "a far equality": (lambda f, k: late(k) @ f(k - 1), BRANCHES),
    "an inequality": (lambda f, k: Id() if k > 5000 else f(k - 1), BRANCHES),
    "a set": (lambda f, k: Id() if k in {4321, 5000} else f(k - 1), BRANCHES),
    "a dict": (lambda f, k: {4321: Id()}.get(k, tent) @ f(k - 1), BRANCHES),
    "a truth value": (lambda f, k: (tent if k % 2 else Id()) @ f(k - 1), BRANCHES),
    "its type": (lambda f, k: (tent if k.is_number else Id()) @ f(k - 1), BRANCHES),
    "an assumption": (lambda f, k: Id() if (k - 4321).is_positive else f(k - 1), BRANCHES),
    "a common divisor": (lambda f, k: sp.gcd(k, 37) * f(k - 1), "calls gcd"),
    "a denominator": (lambda f, k: sp.denom(k / 37) * f(k - 1), "calls denom"),
    "a prime": (lambda f, k: Id() if sp.isprime(k) else f(k - 1), "needs a number"),
    "a loop": (lambda f, k: sum(f(j) for j in range(k)), "needs a number"),
    "math": (lambda f, k: f(math.floor(k / 2)), "needs a number"),
    "a pole": (lambda f, k: f(k - 1) / (k - 50), "not known to be defined"),
    "a missing part": (lambda f, k: Tun(20 - k) @ f(k - 1), "fails at n = 30"),
    "no network": (lambda f, k: k, "must be a network"),
}


@pytest.mark.parametrize(("body", "message"), REFUSED.values(), ids=REFUSED)
def test_a_body_that_is_no_equation_is_refused(body, message):
    with pytest.raises(NnalgError, match=message):
        of(body)(n)


@pytest.mark.parametrize(
    ("base", "argument"),
    [
        (lambda s: 2 * tent if s == 3 else tent, h),
        (lambda s: 2 * tent if s > 3 else tent, h),
        (lambda s: 2 * tent if s.is_negative else tent, h),
        (lambda net: 2 * tent if net.depth == 3 else tent, NetworkSymbol("F", 1, 1)),
        (lambda net: 2 * tent if net == Act(1) else tent, NetworkSymbol("F", 1, 1)),
    ],
)
@pytest.mark.parametrize("count", [n, 3])
def test_a_base_case_may_not_branch_on_a_symbol(base, argument, count):
    f = family({0: base})(lambda n, s: Id() @ f(n - 1, s))
    with pytest.raises(NnalgError, match="The base case 0 of f branches"):
        f(count, argument)


def test_a_known_assumption_is_no_branch():
    f = of(lambda f, k: (tent if k.is_positive else Id()) @ f(k - 1))
    assert f(n).subs(n=2) == f(2)


def test_a_range_in_the_body_does_not_capture_an_argument():
    @family({0: lambda s: Aff(0, 0)})
    def f(n, s):
        return Sum(Aff(s * i, 0), (i, 1, n)) + f(n - 1, s)

    @family({0: lambda s: Aff(s, 0)})
    def g(n, s):
        return Sum(g(n - 1, s + i), (i, 1, 2))

    for count in (3, n):
        assert f(count, i).subs({n: 3, i: 2}).exact(1) == 2 * (1 + 3 + 6)
        assert Sum(f(count, i), (i, 1, d)).subs({n: 3, d: 2}).exact(1) == 30
        assert g(count, i).subs({n: 3, i: 5}).exact(1) == 8 * 5 + 3 * 4 * (1 + 2)


def test_adding_zero_at_some_count_is_no_branch():
    f = of(lambda f, k: tent @ (f(k - 1) + sp.Max(k - 3, 0)))
    assert f(n).subs(n=5).lower(exact=True) == f(5).lower(exact=True)


def test_a_cached_helper_is_no_branch():
    layer = cache(lambda k: tent / k)
    assert of(lambda f, k: layer(k) @ f(k - 1))(n).subs(n=1) == (tent / 1) @ Id()


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: family({}), "lacks a base case"),
        (lambda: family(lambda n: tent), "takes its base cases"),
        (lambda: family({-1: tent}), "at least 0"),
        (lambda: family({n: tent}), "must be a number"),
        (lambda: family({0: 3}), "must be a network"),
        (lambda: family({0: tent})(lambda: tent), "first parameter"),
        (lambda: family({0: lambda: tent})(lambda n, h: tent)(0, 1), "other parameters"),
        (lambda: saw(10**9), "Too many members of saw"),
        (lambda: shrinking(n, [1, 2]), "only a number or a network may change"),
        (lambda: saw(1, 2), "saw takes"),
        (lambda: saw("3"), "must be a number"),
        (lambda: of(lambda f, k: f(k - 2))(3), "lacks a base case"),
        (lambda: of(lambda f, k: f(k + 1))(3), "does not end"),
        (lambda: saw(n).lower(), "needs a value for n"),
        (lambda: saw(n)(0.5), "needs a value for n"),
    ],
)
def test_bad_input(build, message):
    with pytest.raises(NnalgError, match=message):
        build()


def test_a_family_and_its_sizes_pickle():
    assert pickle.loads(pickle.dumps(saw)) is saw
    size = pickle.loads(pickle.dumps(saw(n).depth + 1))
    assert size == saw(n).depth + 1 and size.subs(n, 2) == 4
