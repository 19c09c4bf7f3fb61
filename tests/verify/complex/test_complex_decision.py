import re as regex

import mpmath
import pytest
import sympy as sp
from sympy import Abs, Eq, I, conjugate, exp, im, re

from nnalg import Aff, Leaf, NnalgError, approximate, cvnn, equivalent, prove
from nnalg.support.clock import Clock
from tests.cvnn.reference import SQUARE, forward, neuron, true_error, z

TARGET = exp(z) * conjugate(z)


@pytest.fixture(scope="module")
def fit():
    return approximate(TARGET, SQUARE, neurons=50, activation="modrelu")


def test_bounds_just_above_and_below_the_error(fit):
    error, certificate = Abs(fit(z) - TARGET), fit.certificate
    assert prove(error <= 1.05 * certificate.upper, SQUARE)
    verdict = prove(error <= 0.97 * certificate.lower, SQUARE)
    assert verdict.status == "refuted"
    seen = true_error(fit, TARGET, [SQUARE], [verdict.counterexample[z]], 200)
    assert seen > 0.97 * certificate.lower


def test_parts_conditions_and_connectives(fit):
    assert prove(re(fit(z)) <= 3.8, SQUARE)
    assert prove(re(fit(z)) <= 3.7, SQUARE).status == "refuted"
    assert prove(Abs(fit(z)) <= 0.9, SQUARE, given=[Abs(z) <= 0.5])
    assert prove(Abs(fit(z)) <= 0.8, SQUARE, given=[Abs(z) <= 0.5]).status == "refuted"
    assert prove((im(fit(z)) < 1.3) | (re(z) > 0), SQUARE)
    assert prove(Eq(fit(z), TARGET), SQUARE).status == "refuted"


def test_an_empty_domain_is_an_error(fit):
    with pytest.raises(NnalgError, match="domain is empty"):
        prove(Abs(fit(z)) <= 0.1, SQUARE, given=[Abs(z) >= 5])


def test_the_cardioid_tunnel_is_the_identity_everywhere():
    assert prove(equivalent(cvnn.tunnel(4, "cardioid"), Aff(1, 0)))
    almost = Leaf([([[1], [-1]], [0, 1e-30]), ([[1, -1]], 0)], "cardioid")
    assert prove(equivalent(almost, Aff(1, 0))).status == "refuted"


def test_the_modrelu_tunnel_is_the_identity_up_to_its_bound():
    net = cvnn.tunnel(3, "modrelu", bound=2)
    assert prove(Eq(net(z), z), (z, -2 - 2j, 2 + 2j))
    for claim in ((Eq(net(z), z), (z, -2.01 - 1j, 2 + 1j)), (equivalent(net, Aff(1, 0)),)):
        verdict = prove(*claim)
        assert verdict.status == "refuted"
        (point,) = map(complex, verdict.counterexample.values())
        with mpmath.workprec(100):
            assert abs(forward(net, point)[0] - point) > 1e-6


def test_symbolic_weights_are_unknown():
    net = sp.Symbol("a") * cvnn.tunnel(2, "cardioid")
    assert "fill in a" in prove(Abs(net(z)) <= 1, SQUARE).explain()


CARDIOID, MODRELU = neuron("cardioid"), neuron("modrelu")


@pytest.mark.parametrize(
    ("claim", "holds", "fails"),
    [
        (Eq(CARDIOID(z), z), (z, 0, 2), (z, -0.01, 2)),
        (Eq(CARDIOID(CARDIOID(z)), z), (z, 1, 2), (z, 1, 2 + 0.01j)),
        (Eq(CARDIOID(z), 0), (z, -2, 0), (z, -2, 0.01)),
        (Eq(CARDIOID(I * z), I * z), (z, -2j, -1j), (z, -2j, 1j)),
        (Eq(MODRELU(z), z - 1), (z, 1, 2), (z, 0.99, 2)),
        (Eq(MODRELU(z), z + 1), (z, -2, -1), (z, -2, -0.99)),
        (Eq(MODRELU(z), 0), (z, -1, 1), (z, -1.01, 1)),
        (Eq(MODRELU(3 * z), MODRELU(z) + 2 * z), (z, 1 - 1j, 2 + 1j), (z, 0.9, 2 + 1j)),
        (im(sp.sqrt(z)) <= 0.5, (z, 1, 2 + 1j), (z, 1, 2 + 2j)),
    ],
)
def test_claims_that_depend_on_the_range(claim, holds, fails):
    assert prove(claim, holds)
    assert prove(claim, fails).status == "refuted"


@pytest.mark.parametrize("scale", [2, sp.S(1) / 3, -1, -3, I, (3 + 4 * I) / 5, 2 * I, 1 + I])
def test_which_scales_pass_through_an_activation(scale):
    scale, value = sp.S(scale), 3 * z + I
    for net, passes in ((CARDIOID, scale.is_positive), (MODRELU, abs(scale) == 1)):
        verdict = prove(Eq(net(scale * value), scale * net(value)), SQUARE)
        assert verdict.status == ("proved" if passes else "refuted")
    assert prove(Eq(CARDIOID(-3 * z), 3 * CARDIOID(z) - 3 * z), SQUARE)


def test_a_search_that_is_cut_short_gives_its_best_bounds():
    # |z^2 + 2| is at most 3 on the unit disc, with equality at 1 and -1.
    claim, excesses = Abs(z**2 + 2) <= 3, []
    for work in (0.1, 0.4):
        with Clock(work=work):
            proof = prove(claim, SQUARE, given=[Abs(z) <= 1])
        assert proof.status == "unknown" and "ran out" in proof.steps[-1]
        share, excess = (float(regex.findall(r"\d[\d.e-]*\d", s)[-1]) for s in proof.steps[-3:-1])
        assert 50 < share < 100
        excesses.append(excess)
    assert 0 < excesses[1] < excesses[0] < 1
