"""Closed forms of the sizes of families, against the formulas by hand and networks written out."""

import pytest
import sympy as sp

from nnalg import (
    Act,
    Aff,
    Compose,
    Cpy,
    Id,
    Leaf,
    Mxm,
    NetworkSymbol,
    Phi,
    Prd,
    Pwr,
    Stack,
    Sum,
    Tun,
    eps,
    family,
    q,
)
from nnalg.passes.sizes import closed_forms
from nnalg.passes.sizes.halvings import halvings
from nnalg.passes.sizes.power_sums import guessed
from nnalg.support.clock import Clock

n, k, m, d, N, i = sp.symbols("n k m d N i")
P = Prd(3, sp.Rational(1, 1000))
tent = Leaf([([[1], [1]], [0, -0.5]), ([[2, -4]], [0])])
order = (-Mxm(2).scale_input(-1)) & Mxm(2)


@family({1: tent})
def saw(n):
    return tent @ saw(n - 1)


@family({0: lambda q, eps: Aff(0, 1)})
def power(n, q, eps):
    earlier = power(n - 1, q, eps)
    return Prd(q, eps) @ (Tun(earlier.depth) | earlier) @ Cpy(2, 1)


@family({0: Aff(1, 0)})
def tree(k):
    return P @ (tree(k - 1) | tree(k - 1))


@family({0: Aff(0, 1)})
def horner(n):
    return P @ (Aff(1, 0) & horner(n - 1)) + 1


@family({0: Aff(0, 1), 1: Aff(1, 0)})
def cheb(n):
    return 2 * P @ (Aff(1, 0) & cheb(n - 1)) - cheb(n - 2)


@family({1: lambda d: Act(1)})
def fan(n, d):
    return Sum(d, 1) @ Act(d) @ Stack(fan(n - 1, d), (i, 1, d))


@family({1: lambda d: Act(d)})
def funnel(n, d):
    return Act(d) @ Cpy(d, 1) @ Sum(d + 1, 1) @ funnel(n - 1, d + 1) @ Cpy(d + 1, 1) @ Sum(d, 1)


@family({1: tent})
def late(n):
    return tent @ late(n - 1) + Phi(9)


@family({1: tent})
def half(n):
    return tent @ half(sp.ceiling(sp.S(n) / 2))


def from_one(at_zero, formula, count=n):
    return sp.Piecewise((at_zero, sp.Eq(count, 0)), (sp.expand(formula), True))


TABLE = {
    "saw depth": (lambda: saw(n).depth, n + 1),
    "saw": (lambda: saw(n).params, 6 * n + 1),
    "power": (
        lambda: power(n, 3, 0.01).params,
        from_one(2, (56 * n**3 + 1968 * n**2 + 23038 * n) / 3 - 481),
    ),
    "tree depth": (lambda: tree(k).depth, 19 * k + 1),
    "tree neurons": (lambda: tree(k).neurons, 456 * 2**k - 456),
    "tree": (lambda: tree(k).params, from_one(2, 3564 * 4**k + 456 * 2**k - 4271, k)),
    "horner": (lambda: horner(n).neurons, 19 * n**2 + 437 * n),
    "cheb": (lambda: cheb(n).depth, from_one(1, 19 * (n - 1) + 1)),
    "halving": (lambda: half(n).params, 6 * halvings(n) + 7),
    "order": (lambda: Stack(order, (i, 1, m)).params, 24 * m**2 + 8 * m),
    "euler": (
        lambda: (Id(d) + Act(d) / N).iterate(N).params,
        sp.expand(N * (9 * d**2 + 3 * d) - 3 * d**2 + d),
    ),
}


@pytest.mark.parametrize(("size", "formula"), TABLE.values(), ids=TABLE)
def test_doit_finds_the_formula(size, formula):
    assert size().doit() == formula


RELATIVES = {
    "shifted": (lambda n: saw(2 * n + 3) @ Phi(n), "params"),
    "beside a deeper one": (lambda n: saw(n) | Tun(7), "params"),
    "beside a staircase": (lambda n: saw(n) + Pwr(2, 3, 1), "params"),
    "nested": (lambda n: Compose(saw(i), (i, 1, n)), "params"),
    "padded sum": (lambda n: Sum(saw(i), (i, 1, n)), "params"),
    "extended sum": (lambda n: Sum(saw(i), (i, 1, n)) + saw(n + 2), "neurons"),
    "series": (lambda n: Sum(Pwr(i, 3, 4), (i, 0, n)), "params"),
    "periodic": (lambda n: (tent @ Phi(2)).iterate(n), "params"),
    "late change": (late, "params"),
    "summands": (lambda n: late(n) + Tun(20), "neurons"),
    "varying": (lambda n: funnel(n, 2), "params"),
}


@pytest.mark.parametrize(("member", "name"), RELATIVES.values(), ids=RELATIVES)
def test_relatives_have_the_sizes_of_their_members(member, name):
    formula = getattr(member(n), name).doit()
    assert not formula.atoms(sp.core.function.Function) - formula.atoms(sp.Piecewise)
    for count in (1, 2, 3, 6, 9, 10, 11, 25):
        assert formula.subs(n, count) == getattr(member(count), name)


def test_other_symbols_stay_in_the_formula():
    assert power(n, q, eps).params.doit().subs({n: 3, q: 3, eps: 0.01}) == 28965
    formula, other = fan(n, d).neurons.doit(), (saw(n) | Tun(m)).params.doit()
    for a, b in ((1, 1), (4, 1), (1, 3), (3, 2), (5, 3), (2, 6)):
        assert formula.subs({n: a, d: b}) == fan(a, b).neurons
        assert other.subs({n: a, m: b}) == (saw(a) | Tun(b)).params


@pytest.mark.parametrize("member", [saw, tree, horner], ids=lambda f: f.__name__)
def test_the_width_of_any_layer(member):
    formula = member(n).width(i).doit()
    assert "width" not in str(formula)
    for count in (1, 3):
        widths = (*member(count).layers, 0)
        assert tuple(formula.subs({n: count, i: j}) for j in range(len(widths))) == widths


def test_a_size_with_no_closed_form_stays_and_still_counts():
    size = cheb(n).neurons  # It grows like the Fibonacci numbers.
    assert size.doit() == size
    assert size.subs(n, 6) == sp.lambdify(n, size)(6) == cheb(6).neurons


def test_huge_counts_need_no_network():
    assert saw(n).params.subs(n, 10**12) == 6 * 10**12 + 1
    long = (tent @ Phi(2)).iterate(10**12)
    assert (long.neurons, long.width(3 * 10**11)) == (10**13, 2)
    assert (tent @ Phi(2)).iterate(5).layers == Compose(*[tent, Phi(2)] * 5).layers


def test_sizes_around_an_unknown_network():
    F = NetworkSymbol("F", d, d)
    assert (Id(d) + F / N).iterate(N).neurons.doit() != (Id(d) + F / N).iterate(N).neurons
    assert F.iterate(N).depth.doit().expand() == N * F.depth.doit() - N + 1


def test_a_guess_that_fits_the_first_members_is_not_believed(monkeypatch):
    @family({1: tent})
    def fooling(n):
        return tent @ fooling(n - 1) + Tun(3 * sp.Max(n - 9, 1))

    formula = fooling(n).depth.doit()
    assert [formula.subs(n, count) for count in (12, 30)] == [13, 63]

    def nearly(values, first, variable):
        vanishing = sp.prod(variable - count for count in range(first, first + len(values)))
        return (guessed(values, first, variable) or 0) + sp.expand(vanishing)

    monkeypatch.setattr(closed_forms, "guessed", nearly)
    size = Compose(Phi(i), (i, 3, n)).params
    assert size.doit().subs(n, 40) == Compose(Phi(i), (i, 3, 40)).params


def test_a_range_of_different_unknown_networks_is_given_up_at_once():
    F = NetworkSymbol("F", d, d)
    size = Compose(Id(d) + F[i] / 2, (i, 1, N)).neurons
    with Clock() as clock:
        assert size.doit() == size
    assert clock.work < 0.5


def test_the_search_for_a_closed_form_is_bounded_by_work(monkeypatch):
    monkeypatch.setattr(closed_forms, "_WORK_PER_SIZE", 0.1)
    size = Sum(Compose(NetworkSymbol("G", 1, 1) + Tun(k), (k, 1, i)), (i, 1, n)).params
    with Clock() as clock:
        assert size.doit() == size
    assert 0.1 < clock.work < 0.5
