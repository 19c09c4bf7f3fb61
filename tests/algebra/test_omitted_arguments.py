"""Only an argument that was left out takes a neighbour's pair."""

import pickle

import pytest
import sympy as sp

from nnalg import Aff, Cpy, E, Id, Pnm, Prd, Pwr, Sqr, Tun, eps, parse, prove, q

x = sp.Symbol("x")
JOURNEYS = [
    lambda net: net,
    lambda net: parse(str(net)),
    lambda net: pickle.loads(pickle.dumps(net)),
]


@pytest.mark.parametrize("journey", JOURNEYS)
@pytest.mark.parametrize(
    "written",
    [
        Sqr(3, eps),
        Sqr(q, eps),
        Sqr(q, 0.5),
        Sqr(3, eps / 2),
        eps * Id(),
        Id().scale_input(q),
        Aff(eps, q),
        Id() + eps,
        Tun(Pwr(2, q, eps).depth),
    ],
    ids=str,
)
def test_a_written_symbol_is_never_replaced(written, journey):
    assert journey(written) == written
    for joined in (Sqr(3, 0.01) + journey(written), Sqr(3, 0.01) @ journey(written)):
        assert joined.parts[1] == written


@pytest.mark.parametrize("journey", JOURNEYS)
@pytest.mark.parametrize(
    ("left_out", "filled"),
    [
        (Pwr(2), Pwr(2, 3, 0.01)),
        (Pwr(2, 4), Pwr(2, 4, 0.01)),
        (Pwr(2, eps=0.5), Pwr(2, 3, 0.5)),
        (Pwr(2, q), Pwr(2, q, 0.01)),
        (eps * Sqr(), eps * Sqr(3, 0.01)),
        (Tun(Pwr(2).depth), Tun(29)),
        (Pwr(2).expand(), Pwr(2, 3, 0.01).expand()),
        (Prd().expand() @ Cpy(2, 1), Prd(3, 0.01).expand() @ Cpy(2, 1)),
        (Pnm([1, 2], degree=sp.Symbol("n")), Pnm([1, 2], 3, 0.01, degree=sp.Symbol("n"))),
        (E(2, 1, 1) @ Cpy(2, 1), E(2, 1, 1, 3, 0.01) @ Cpy(2, 1)),
    ],
    ids=str,
)
def test_an_omitted_argument_is(left_out, filled, journey):
    assert journey(left_out) == left_out
    assert (Sqr(3, 0.01) + journey(left_out)).parts[1] == filled


def test_the_hand_written_step_takes_the_pair_of_its_product():
    step = Prd(3, 0.01) @ (Tun(Pwr(2).depth) | Pwr(2)) @ Cpy(2, 1)
    assert step == Pwr(3, 3, 0.01).expand()


def test_only_an_operator_fills_an_argument_in():
    assert (Sqr(3) + Sqr()).subs(eps=0.01).free_symbols == {q}


def test_an_omitted_argument_has_the_value_of_its_symbol():
    assert str(Pwr(2).depth) == "2*M_prd(q, eps) + 1"
    assert Pwr(2).depth.subs({q: 3, eps: sp.Rational(1, 100)}) == 29
    assert sp.simplify(Prd().params - Prd(q, eps).params) == 0
    assert sp.lambdify([q, eps], Prd().depth.rewrite(sp.ceiling))(3, 0.01) == 15
    assert Sqr()(x) == Sqr(q, eps)(x)
    assert prove(sp.Eq(Pwr(2).params, Pwr(2, q, eps).params, evaluate=False)).status == "proved"


def test_a_claim_is_about_the_written_accuracy():
    difference = Sqr(3, eps) - Sqr(3, 0.01)
    assert prove(sp.Eq(difference(x), 0), (x, 0, 1), (eps, 0.1, 1)).status == "refuted"
