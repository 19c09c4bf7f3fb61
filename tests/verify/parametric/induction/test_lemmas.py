import pickle
from dataclasses import replace
from xml.etree import ElementTree

import pytest
import sympy as sp
from sympy import Abs, Eq

from nnalg import Act, Aff, Id, NnalgError, Nrm, Phi, family, prove
from nnalg.support.clock import Clock
from nnalg.verify.claims.statement import read_statement
from nnalg.verify.parametric import decide_by_lemmas
from nnalg.verify.proof import Proof
from nnalg.verify.proving import decide
from nnalg.verify.real.decision import decide_concrete
from tests.verify.parametric.induction.examples import (
    UNIT,
    N,
    R,
    X,
    d,
    h,
    in_unit,
    k,
    m,
    n,
    saw,
    tent,
    x,
    y,
)


@pytest.fixture(scope="module")
def inside():
    return prove(in_unit(saw(n)(x)), UNIT)


def follows(lemma, claim, *ranges):
    """From the lemma alone: with no induction, no search and no second look."""
    statement = replace(read_statement(claim, ranges), lemmas=(lemma._theorem,))
    return bool(decide_by_lemmas(statement, Clock(work=2), decide_concrete))


def test_a_lemma_is_used_where_its_network_is_applied(inside):
    error = Abs(Phi(2)(saw(n)(x)) - saw(n)(x) ** 2)
    assert prove(error <= R(1, 64), UNIT, using=[inside]).method == "lemmas"
    assert follows(inside, saw(n + 3)(saw(m)(y / 2)) >= 0, (y, 0, 2))
    assert prove(saw(400)(x) <= 1, UNIT, using=inside).method == "lemmas"


def test_a_lemma_holds_only_on_its_own_domain(inside):
    assert follows(inside, saw(n)(x) >= 0, UNIT)
    assert not follows(inside, saw(n)(x) >= 0, (x, 0, R(101, 100)))
    climb = Aff(1, 1).iterate(n)
    late = prove(climb(x) >= x + 5, (n, 5, sp.oo))
    assert follows(late, climb(x) >= x + 5, (n, 7, sp.oo))
    assert not follows(late, climb(x) >= x + 5, (n, 4, sp.oo))


def test_a_lemma_keeps_the_assumptions_of_its_symbols():
    whole, even = sp.Symbol("y", integer=True), sp.Symbol("n", even=True)
    at_integers = prove(tent(whole) <= 0)
    assert follows(at_integers, tent(2 * whole + 1) <= 0)
    assert not follows(at_integers, tent(x) <= 0)
    flips = Aff(-1, 0).iterate
    back = prove(Eq(flips(even)(x), x), using=prove(Eq(flips(k)(x), (-1) ** k * x)))
    assert follows(back, Eq(flips(2 * whole)(x), x))
    assert not follows(back, Eq(flips(whole)(x), x))


def test_a_lemma_on_an_array_asks_for_its_range():
    bounded = prove(Nrm(d)(X) <= d, (X, -1, 1))
    assert follows(bounded, Nrm(d)(X / 2) <= d, (X, -2, 2))
    assert not follows(bounded, Nrm(d)(X) <= d, (X, -2, 2), (X[0], 0, 1))


def test_a_lemma_on_the_step_size_applies_to_a_count_that_is_used_twice():
    lemma = prove(Eq((Id() - h * Act(1)).iterate(k)(x), x * (1 - h) ** k), UNIT, (h, 0, 1))
    euler = (Id() - (1 / N) * Act(1)).iterate(N)
    proof = prove(Eq(euler(x), x * (1 - 1 / N) ** N), UNIT, using=[lemma])
    assert proof.method == "lemmas" and "1/N for h" in proof.explain()


@pytest.mark.parametrize(
    "forged",
    [
        lambda proof: Proof("proved", proof.method, proof.steps, None, proof.statement),
        lambda proof: replace(proof, statement="anything"),
        lambda proof: replace(prove(tent(x) <= 0), status="proved"),
        lambda proof: pickle.loads(pickle.dumps(proof)),
        lambda proof: prove(tent(x) <= 0),
        lambda proof: tent(x) <= 1,
    ],
)
def test_only_a_proved_claim_is_a_lemma(inside, forged):
    with pytest.raises(NnalgError, match=r"is a lemma|results of prove"):
        prove(saw(n)(x) <= 1, UNIT, using=[forged(inside)])


def test_a_proof_reads_as_an_induction(inside):
    assert inside.steps[1:-1] == (
        "Base case n = 1: tent(x) >= 0 and tent(x) <= 1, by exact pieces.",
        "Step: let n >= 2, and assume the claim on its whole domain for every smaller n.",
        "By definition, saw(n) is tent @ saw(n - 1).",
        "The hypothesis, with n - 1 for n, gives saw(n - 1)(x) >= 0 and saw(n - 1)(x) <= 1.",
        "It remains to show tent(saw(n - 1)(x)) >= 0 and tent(saw(n - 1)(x)) <= 1.",
    )


def test_an_unknown_verdict_shows_the_step_that_did_not_close():
    claim = saw(n)(sp.Rational(2, 7)) >= R(1, 4)  # The orbit is 4/7, 6/7, 2/7, and 1 is not in it.
    proof = decide(claim & sp.Ne(saw(n)(R(2, 7)), R(1, 2)), [], (), Clock(work=0.6))
    assert proof.status == "unknown"
    assert "The step did not close: tent(saw(n - 1)(2/7)) >= 1/4" in proof.explain()


def test_names_stay_text_in_latex():
    hostile = r"$\input{a}%<b>&"
    s, fold = sp.Symbol(hostile), tent.named(hostile)

    @family({1: fold})
    def my_fold(n):
        return fold @ my_fold(n - 1)

    proof = prove(in_unit(my_fold(n)(s)), (s, 0, 1))
    for text in (proof.explain(latex=True), sp.latex(proof)):
        assert r"\leq 1" in text and r"my\_fold" in text
        assert r"\input" not in text and "%" not in text.replace(r"\%", "")
        plain = text.replace(r"\{", "").replace(r"\}", "").replace(r"\$", "")
        assert plain.count("{") == plain.count("}") and plain.count("$") % 2 == 0
    page = ElementTree.fromstring(proof._repr_html_())
    assert [bold.text for bold in page.iter("b")] == ["proved"]
    assert r"\(" in "".join(page.itertext())
