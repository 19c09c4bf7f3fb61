"""The closed forms for sizes and values follow from the definitions, for all parameters.

A network's sizes are functions of its widths, so each induction step compares the widths.
"""

import pytest
import sympy as sp

from nnalg import (
    Act,
    Aff,
    Cpy,
    Csn,
    E,
    Id,
    Leaf,
    Mxm,
    Nrm,
    Phi,
    Pnm,
    Prd,
    Pwr,
    Sne,
    Sqr,
    Sum,
    Tun,
    Xpn,
    eps,
    prove,
    q,
)
from nnalg.catalog.levels import M_prd
from nnalg.support.clock import Clock
from nnalg.verify.parametric.relaxations.catalog_lemmas import CatalogLemmas
from nnalg.verify.parametric.relaxations.theory import Theory
from tests import reference

n, N, i, r = sp.symbols("n N i r", integer=True, positive=True)
j = sp.Symbol("j", integer=True, nonnegative=True)
x, y, h = sp.symbols("x y h", real=True)
M = M_prd(q, eps)


def equal(first, second):
    return sp.Eq(first, second, evaluate=False)


def same_sizes(first, second):
    names = ("input_dim", "output_dim", "depth", "params")
    return sp.And(*(equal(getattr(first, name), getattr(second, name)) for name in names))


def wide(net, width):
    """One more layer of this width after a network with one output."""
    return Sum(width, 1) @ Act(width) @ Cpy(width, 1) @ net


@pytest.mark.parametrize(
    ("net", "step"),
    [
        (Tun(n + 1), Id() @ Tun(n)),
        (Tun(n, N + 1), Tun(n, N) | Tun(n)),
        (Id(n + 1), Id(n) | Id()),
        (Nrm(n + 1), Sum(2, 1) @ (Nrm(n) | Nrm(1))),
        (Phi(n + 1), wide(Phi(n), len(Phi.layers_around(h)[1][0]))),
        *((net, net.unfolded()) for net in (Sqr(q, eps), Prd(q, eps), E(n, N, h), Sne(n))),
    ],
    ids=lambda net: net.outline(25),
)
def test_widths_follow_the_definition(net, step):
    assert prove(same_sizes(net, step) & equal(net.width(i), step.width(i)))


def with_one_more_term(earlier, power):
    """The n earlier terms each get a tunnel of their own, as they do in the flat sum."""
    return Sum(n + 1, 1) @ ((Cpy(n, 1) @ earlier) & power)


@pytest.mark.parametrize(
    ("net", "step", "blocks"),
    [
        (Pwr(n), Pwr(n).unfolded(), [j]),
        (Xpn(n), with_one_more_term(Xpn(n - 1), Pwr(n)), [j]),
        (Csn(n), with_one_more_term(Csn(n - 1), Pwr(2 * n)), [2 * j, 2 * j + 1]),
    ],
    ids=["Pwr", "Xpn", "Csn"],
)
def test_widths_of_a_series_follow_by_induction(net, step, blocks):
    assert prove(same_sizes(net, step))
    # Layer r of a block, for the last term's own blocks and for the earlier ones.
    for block in blocks:
        for degree in (j + 1, j + 1 + N):
            one, other = (part.subs(n=degree).width(block * M + r) for part in (net, step))
            assert prove(equal(one, other), given=[r <= M])


def test_a_polynomial_has_the_widths_of_the_exponential():
    polynomial = Pnm([x, y], degree=n)
    assert prove(same_sizes(polynomial, Xpn(n)) & equal(polynomial.width(i), Xpn(n).width(i)))


def test_the_inductions_start_from_the_definitions():
    for net in (Tun(1), Id(1), Nrm(1), Phi(1), Pwr(0, 3, 1), Xpn(0, 3, 1), Csn(0, 3, 1)):
        assert net.layers == (net.input_dim, *(len(b) for _, b in net.lower()))


def test_the_maximum_halves_its_inputs():
    assert prove((2 ** Mxm(n).hidden >= n) & (2 ** Mxm(n).hidden < 2 * n))
    assert prove(equal(Mxm(2 * n).width(1), 3 * n))
    assert prove(equal(Mxm(2 * n + 1).width(1), 3 * n + 2))
    assert prove(equal(Mxm(2 * n).width(i + 1), Mxm(n).width(i)))
    # The widths depend on d through ceil(d / 2^j), so one input fewer changes no later one.
    assert prove(equal(sp.ceiling((2 * n - 1) / 2 ** (j + 1)), sp.ceiling(n / 2**j)))
    for d in (1, 2, 3, 5, 6, 11, 17):
        widths = reference.widths(reference.mxm(d))
        assert tuple(Mxm(n).width(j).subs({n: d, j: k}) for k in range(len(widths))) == widths


def test_a_wrong_width_fails_the_step(monkeypatch):
    monkeypatch.setattr(Pwr, "block_width", lambda self, j: 24 + 3 * (self.products - j))
    assert prove(same_sizes(Pwr(n), Pwr(n).unfolded())).status == "refuted"


PHI_PLACES = [(0, 0, 3, 0), (0, 1, 1), (1, 0, 0, 1), (1, 0, 3, 2), (1, 1, 2), (2, 0, 0, 3)]


def changed(nested, place):
    if not place:
        return nested + sp.Rational(1, 10**9)
    return [changed(part, place[1:]) if k == place[0] else part for k, part in enumerate(nested)]


@pytest.mark.parametrize("place", PHI_PLACES, ids=str)
def test_phi_loses_its_lemma_if_one_weight_changes(monkeypatch, place):
    assert has_lemma(Phi)
    layers = Phi.layers_around

    def altered(c):
        return changed(
            layers(c if isinstance(c, sp.Expr) else sp.Rational(int(c.p), int(c.q))), place
        )

    monkeypatch.setattr(Phi, "layers_around", staticmethod(altered))
    assert not has_lemma(Phi)


def has_lemma(kind):
    return CatalogLemmas(Clock()).about(kind, Theory(Clock(), opens_levels=True)) is not None


def assert_not_proved(claim):
    """By the methods themselves, and not for want of time."""
    proof = prove(claim)
    assert not proof and "ran out" not in proof.explain()


def test_a_tunnel_is_not_proved_if_a_weight_of_id_changes(monkeypatch):
    assert prove(sp.Eq(Tun(n)(x), x))
    monkeypatch.setattr(Id, "definition", lambda self: Leaf([([[1], [-1]], 0), ([[1, -2]], 0)]))
    assert not has_lemma(Tun)
    assert_not_proved(sp.Eq(Tun(n)(x), x))


@pytest.mark.parametrize(
    ("kind", "claim"),
    [
        (Sqr, lambda: Sqr(q, eps)(x) >= 0),
        (Prd, lambda: sp.Eq(Prd(q, eps)(x, 0), 0)),
    ],
)
def test_a_lemma_is_not_kept_once_the_definition_changes(monkeypatch, kind, claim):
    assert prove(claim())
    definition = kind.definition
    monkeypatch.setattr(kind, "definition", lambda self: Aff(1, -1e-9) @ definition(self))
    sp.core.cache.clear_cache()  # It holds networks that have the old definition.
    assert not has_lemma(kind)
    assert_not_proved(claim())
    sp.core.cache.clear_cache()
