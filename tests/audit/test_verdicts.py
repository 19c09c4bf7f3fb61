from dataclasses import replace
from fractions import Fraction

import pytest
import sympy as sp

from nnalg import MC, Pnm
from nnalg.audit import CLAIMS, items
from nnalg.audit.asymptotics import RATES
from nnalg.language import parse_program
from tests import reference

FALSE = ["2.36(5)", "2.38(5)", "A.16(4)", "A.23", "A.24(4)", "A.24(5)", "A.27(5)", "A.11"]
FALSE_RATES = ["A.13(5)", "A.16(4)", "A.18(4)", "A.19", "A.20(4)", "A.22(4)"]
FALSE_FOR_LARGE_EPS = ["A.7(5)", "A.7(6)", "A.13(2)", "A.13(4)"]
FALSE_FOR_LARGE_EPS += [f"A.{lemma}({item})" for lemma in (16, 18, 20, 22, 24) for item in (2, 3)]
FALSE_AT_ZERO = ["A.16(5)", "A.18(5)"]
MISPRINTS = ["2.7 hypothesis", "2.7(2)", "2.33(1)", "2.33(5)", "2.38(1)", "A.3(1)", "A.3(3)"]
MISPRINTS += ["A.24(1)", "A.29(5)"]
REFUTED = {*FALSE, *FALSE_FOR_LARGE_EPS, *FALSE_AT_ZERO, *MISPRINTS}
REFUTED |= {f"{name} rate" for name in FALSE_RATES}


@pytest.fixture(scope="module")
def findings():
    found = [item.examine(timeout=600) for item in items()]
    assert len({finding.id for finding in found}) == len(found)
    return {finding.id: finding for finding in found}


def test_the_whole_audit(findings):
    """One test, so that the audit runs once however the tests are spread over processes."""
    assert {name for name, f in findings.items() if f.verdict == "refuted"} == REFUTED
    for name in REFUTED:
        assert findings[name].counterexample
        assert findings[f"{name} corrected"].verdict.startswith("proved")
    assert {name for name, f in findings.items() if f.instances} == {"A.21", "A.22(4)", "A.33"}
    assert len(findings) == 160
    assert not any(finding.verdict == "unknown" for finding in findings.values())
    assert all(bool(f.instances) == (f.verdict == "proved-on-instances") for f in findings.values())


def finding(name):
    return next(item for item in items([name]) if item.id == name).examine(60)


def size(layers):
    return sum(W.size + b.size for W, b in layers)


def test_counterexamples_hold_in_the_built_networks():
    (d,) = finding("2.36(5)").counterexample.values()
    assert size(reference.nrm(int(d))) != 4 * d**2 + 6 * d + 1
    (d,) = finding("A.27(5)").counterexample.values()
    growth = 1 + sp.Rational(1, 4) ** ((int(d) - 1).bit_length() + 1)
    assert size(reference.mxm(int(d))) > sp.ceiling((2 * d**2 / 3 + 3 * d) * growth + 1)
    n, q, eps = finding("A.13(2)").counterexample.values()
    assert q == 3
    assert len(reference.pwr(int(n), Fraction(eps.p, eps.q))) > n * (8 - 3 * sp.log(eps, 2)) + 1


@pytest.mark.parametrize("member", [0, 1])
def test_the_family_of_a_rate_agrees_with_the_built_network(member):
    rate = next(rate for rate in RATES if rate.id == "A.13(5) rate")
    eps = Fraction(5, 4 ** (2 * member + 1))
    (value,) = reference.forward(reference.pwr(2, eps), Fraction(1, 3))
    assert rate.quantity(sp.Rational(eps)) == abs(value - Fraction(1, 9)) == 4 * eps / 45


def test_a_true_rate_is_not_refuted():
    rate = next(rate for rate in RATES if rate.id == "A.13(5) rate")
    assert replace(rate, order=1).examine(20).verdict == "unknown"


@pytest.mark.parametrize(("N", "d"), [(1, 1), (2, 3), (5, 2), (12, 4)])
def test_the_stand_in_for_mc_has_its_layers(N, d):
    text = CLAIMS.read_text(encoding="utf-8") + f"\nstand_in = like_MC({N}, {d})"
    points = [[i] * d for i in range(N)]
    layers = reference.widths(reference.mc(points, [0] * N, 1))
    assert parse_program(text).network("stand_in").layers == MC(points, [0] * N, 1).layers == layers


def test_the_stand_ins_with_arrays_are_mc_and_pnm():
    text = CLAIMS.read_text(encoding="utf-8")
    text += "\nA = [1, 2, -3, 4, 0, 6]; Y = [7, -8, 9]; stand_in = any_MC(3, 2, 5)"
    text += "\nseries = sum(Y[i]*Pwr(i, 3, 1) for i in 0..2)"
    program = parse_program(text)
    built = MC([[1, 2], [-3, 4], [0, 6]], [7, -8, 9], 5)
    for own, other in zip(program.network("stand_in").lower(), built.lower(), strict=True):
        assert all((a == b).all() for a, b in zip(own, other, strict=True))
    for x in (Fraction(-7, 3), Fraction(1, 3), 40):
        assert program.network("series").exact(x) == Pnm([7, -8, 9], 3, 1).exact(x)
