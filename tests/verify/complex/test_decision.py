import mpmath
import pytest
import sympy as sp
from sympy import Abs, Eq, I, conjugate, exp, im, re

from nnalg import Aff, Leaf, NnalgError, approximate, cvnn, equivalent, prove
from tests.cvnn.reference import SQUARE, forward, true_error, z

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


def test_an_order_on_complex_values_is_never_proved():
    assert prove(sp.Le(Aff(I, 0)(z), 5, evaluate=False), SQUARE, timeout=1).status == "unknown"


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
