"""Claims about the sizes of families and of unknown networks, and about equal weights."""

import pytest
import sympy as sp
from sympy import Eq

from nnalg import Mxm, NetworkSymbol, Pwr, Sum, eps, equivalent, family, prove, q, random_network
from nnalg.algebra.families.sizes_of import SizeOf, opaque_size, size_of
from nnalg.verify.parametric.relaxations.size_facts import facts, unfolded_size
from tests.passes.sizes.test_closed_forms import cheb, half, power, saw, tent, tree

n, a, b, c, d, i, m, M, x = sp.symbols("n a b c d i m M x")
F, G = NetworkSymbol("F", b, c), NetworkSymbol("G", a, b)
A, H = NetworkSymbol("A", b, b, depth=1), NetworkSymbol("H", 1, 1)
LONG = 600

THEOREMS = {
    "closed form": lambda: Eq(saw(n).params, 6 * n + 1),
    "no closed form": lambda: cheb(n).neurons <= 600 * 2**n,
    "halving": lambda: half(n).depth <= sp.log(n, 2) + 3,
    "2.7(1)": lambda: Eq((F @ G).depth, F.depth + G.depth - 1, evaluate=False),
    "2.7(2)": lambda: Eq(
        (F @ G).width(i), sp.Piecewise((G.width(i), i < G.depth), (F.width(i - G.hidden), True))
    ),
    "2.7(4)": lambda: (F @ G).params <= F.params + G.params + F.width(1) * G.width(G.hidden),
    "copies": lambda: Sum(F @ A[m], (m, 1, M)).params <= M**2 * F.params,
    "power": lambda: equivalent(power(n, q, eps), Pwr(n, q, eps)),
    "other end": lambda: equivalent(saw(n + 1), tent.iterate(n) @ tent),
}


@pytest.mark.parametrize("claim", THEOREMS.values(), ids=THEOREMS)
def test_it_is_proved_for_all_values(claim):
    assert prove(claim(), timeout=LONG).status == "proved"


def test_the_steps_show_the_induction():
    text = prove(THEOREMS["closed form"](), timeout=LONG).explain()
    assert "saw(n - 1).params + 6" in text
    assert "Base case" in text


def test_a_bound_that_holds_for_the_first_hundreds_is_refuted():
    assert prove(saw(n).params <= 5000, timeout=LONG).counterexample[n] >= 834
    assert prove(tree(n).params <= 10**40, timeout=LONG).counterexample[n] >= 61


def test_a_counterexample_names_networks():
    found = prove((F @ G).params <= F.params + G.params, timeout=LONG).counterexample
    assert (found[F] @ found[G]).params > found[F].params + found[G].params
    found = prove(Sum(F @ A[m], (m, 1, M)).params <= M * F.params, timeout=LONG).counterexample
    assert Sum(F @ A[m], (m, 1, M)).subs(found).params > found[M] * found[F].params
    found = prove(H(x) >= 0, timeout=LONG).counterexample
    assert found[H].exact(found[x]) < 0


def test_families_that_differ_in_one_weight_are_not_equal():
    @family({1: tent})
    def other(n):
        return tent @ (sp.Max(n - 2, 1) * other(n - 1))

    assert prove(equivalent(other(n), saw(n)), timeout=LONG).status == "refuted"


def holds_of(fact, net):
    values = {s: size_of(net, s.what, s.index) for s in fact.atoms(SizeOf) if s.index is None}
    widths = {s: net.width(s.index.xreplace(values)) for s in fact.atoms(SizeOf) - values.keys()}
    return fact.xreplace(values | widths).simplify()


@pytest.mark.parametrize("layers", [(), (3,), (1, 1), (2, 5), (1, 1, 1), (4, 1, 4), (1, 9, 9, 1)])
def test_the_facts_hold_of_networks(layers):
    net = random_network([1, *layers, 1], seed=0)
    sizes = [*(opaque_size(H, what) for what in ("params", "neurons")), opaque_size(H, "width", 2)]
    assert {holds_of(fact, net) for size in sizes for fact in facts(size)} == {sp.true}


def test_an_unfolded_size_has_the_same_values():
    for size, member in ((Mxm(n).params, Mxm), (cheb(n).neurons, cheb)):
        (term,) = size.atoms(SizeOf)
        unfolded = unfolded_size(term)
        assert not unfolded.has(term)
        for count in range(1, 8):
            assert unfolded.subs(n, count) == getattr(member(count), term.what)
