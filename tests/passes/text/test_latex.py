"""What a notebook shows for networks, certificates and proofs."""

import operator
import re
from dataclasses import replace
from functools import reduce
from random import Random
from xml.etree import ElementTree

import pytest
import sympy as sp
from sympy import Rational

from nnalg import MC, Act, Aff, Id, Leaf, Mxm, Nrm, Phi, Pwr, Tun, Xpn, certify, prove
from nnalg.algebra.certificates.certificate import Certificate, issued
from nnalg.passes.text.latex import network_latex, scalar_latex
from nnalg.scalars.formatting import label_decimal
from tests.trees import random_tree

n, x = sp.symbols("n x")
HOSTILE = r"$\href{a}_<b>&%#^~"
ESCAPED = r"\mathrm{\$\backslash href\{a\}\_{\lt}b{\gt}\&\%\#{\wedge}{\sim}}"
CLAIMED = Certificate(
    0.123456, 0.123456, {x: Rational(1, 3)}, x + 1, ((x, sp.S(0), sp.S(1)),), "cells"
)
CERTIFICATE = issued(CLAIMED, Id())


def assert_well_formed(text):
    """One formula, whose groups close in the order in which they open."""
    tokens = re.findall(r"\\[A-Za-z]+|\\.|.", text)
    assert [i for i, token in enumerate(tokens) if token == "$"] == [0, len(tokens) - 1]
    closers, opened = {"{": "}", r"\left": r"\right", r"\begin": r"\end"}, []
    for token in tokens:
        if token in closers:
            opened.append(closers[token])
        elif token in closers.values():
            assert opened.pop() == token
    assert not opened and not {"%", "#", r"\href"} & set(tokens)


@pytest.mark.parametrize(
    ("net", "expected"),
    [
        (Pwr(n), r"\mathsf{Pwr}_{n}^{q,\,\varepsilon}"),
        (Xpn(10, 3, 1e-6), r"\mathsf{Xpn}_{10}^{3,\,10^{-6}}"),
        (Nrm(3), r"\mathsf{Nrm}_{1}^{3}"),
        (MC([0, 1, 2], [0, 1, 0], 5), r"\mathsf{MC}_{x,\,y}^{3,\,1,\,5}"),
        (Aff([[1, 2]] * 3, 0), r"\mathsf{Aff}_{3\times 2}"),
        (Phi(1) @ Act(1), r"\Phi_{1} \bullet \mathfrak{i}_{1}"),
        (
            Mxm(2) @ (Phi(1) | Phi(2)),
            r"\mathsf{Mxm}^{2} \bullet \left(\Phi_{1} \boxminus \Phi_{2}\right)",
        ),
        (Phi(1) - Phi(2), r"\Phi_{1} \oplus \left(-1\right) \triangleright \Phi_{2}"),
        (2 * (Phi(1) + Phi(2)), r"2 \triangleright \left(\Phi_{1} \oplus \Phi_{2}\right)"),
        (Phi(1).scale_input(n + 1), r"\Phi_{1} \triangleleft \left(n + 1\right)"),
    ],
)
def test_networks_are_written_in_the_notation_of_the_paper(net, expected):
    assert network_latex(net) == expected


def test_a_network_shows_its_dimensions_sizes_and_activation():
    text = Pwr(3, 3, 0.01)._repr_latex_()
    assert r"\text{depth}\ 43" in text and r"\text{params}\ 28{,}965" in text
    assert r"\mathbb{R}^{5} \to \mathbb{R} " in Mxm(5)._repr_latex_()
    assert r"\mathbb{C} \to \mathbb{C}" in Aff(sp.I, 0)._repr_latex_()
    assert r"\mathrm{tanh}" in Leaf([([[1]], [0])] * 2, activation="tanh")._repr_latex_()
    assert "6 n - 5" in Tun(n)._repr_latex_()


def test_huge_networks_stay_short():
    nested = reduce(lambda net, _: Id() + net @ Id(), range(200), Id())
    for net in (reduce(operator.matmul, [Id()] * 5000), nested, Xpn(300, 3, 0.1).expand().expand()):
        text = net._repr_latex_()
        assert_well_formed(text)
        assert r"\cdots" in text and len(text) < 1500


@pytest.mark.parametrize("seed", range(40))
def test_random_expressions_are_well_formed(seed):
    assert_well_formed(random_tree(Random(seed), height=4)[0]._repr_latex_())


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        (Rational(1, 100), "0.01"),
        (Rational(1, 10**6), "1e-6"),
        (Rational(-21, 10), "-2.1"),
        (Rational(1, 3), None),
        (sp.pi / 2, None),
        (1 + Rational(1, 10**30), "≈1"),
        (Rational(1, 3**1000), "≈7.564e-478"),
    ],
)
def test_a_rounded_number_is_marked(value, expected):
    assert label_decimal(value) == expected


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("alpha", r"\alpha"),
        ("x1", "x_{1}"),
        ("local", r"\mathrm{local}"),
        ("max_speed", r"\mathrm{max\_speed}"),
        (HOSTILE, ESCAPED),
    ],
)
def test_a_name_stays_text(name, expected):
    assert scalar_latex(sp.Symbol(name)) == expected
    assert scalar_latex(sp.Function(name)(x)).startswith(expected)


def test_a_name_stays_text_in_every_display():
    s = sp.Symbol(HOSTILE)
    for shown in (s * Tun(s + 1), certify(Phi(1), s**2, (s, 0, 1))):
        assert ESCAPED in shown._repr_latex_()
        assert_well_formed(shown._repr_latex_())
    page = ElementTree.fromstring(prove(Phi(1)(s) <= s**2, (s, 0, 1))._repr_html_())
    assert f"refuted at {HOSTILE} = " in "".join(page.itertext())


def test_a_certificate_shows_bounds_that_are_rounded_outward():
    claim = (
        r"0.1234 \;\le\; \sup_{x \in [0,1]} \left|\nu(x) - \left(x + 1\right)\right| \;\le\; 0.1235"
    )
    assert claim in CERTIFICATE._repr_latex_()
    assert r"\mathrm{certified\ by\ cells}" in CERTIFICATE._repr_latex_()
    assert r"claimed,\ not\ certified" in CLAIMED._repr_latex_()
    assert claim in Id().with_certificate(CERTIFICATE)._repr_latex_()


def test_a_sampled_error_is_not_shown_as_a_bound():
    sampled = replace(CERTIFICATE, upper=float("inf"), target=abs, sampled=True)
    assert r"not\ certified" in sampled._repr_latex_()
    assert sampled._repr_latex_().count(r"\le\;") == 1
    assert r"\sup" not in Id().with_certificate(issued(sampled, Id()))._repr_latex_()


def test_a_proof_shows_its_claim_its_verdict_and_its_steps():
    proof = prove(Phi(1)(x) >= x**2, (x, 0, 1))
    page = ElementTree.fromstring(proof._repr_html_())
    assert page.findtext("b") == "proved" and "Phi" in "".join(page.find("div").itertext())
    assert tuple("".join(item.itertext()) for item in page.iter("li")) == proof.steps
