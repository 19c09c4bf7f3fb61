import pytest
import sympy as sp
from sympy import Abs, Eq, I, Ne, Piecewise, conjugate, re, sqrt

from nnalg import Act, Aff, Id, NnalgError, Tun, certify, cvnn, equivalent, prove
from tests.cvnn.reference import SQUARE, neuron, u, z

C = neuron("cardioid")


@pytest.mark.parametrize(
    "call",
    [
        lambda: prove(Eq(Id()(z), z), SQUARE),
        lambda: prove(Eq(Tun(3)(z) - Id()(z), 0), SQUARE),
        lambda: prove(Eq(Id()(I * z) + C(z), I * z + C(z)), (z, 0, 1)),
        lambda: prove(equivalent(Id(), cvnn.tunnel(2, "cardioid")), SQUARE),
        lambda: prove(Abs(C(z)) < 9, SQUARE, given=[Eq(Id()(z), z)]),
        lambda: certify(C, Act(1), SQUARE),
        lambda: certify(Id(), z, SQUARE),
        lambda: certify(Id(), lambda v: v, SQUARE),
    ],
)
def test_complex_values_never_enter_a_real_activation(call):
    with pytest.raises(NnalgError, match="has a real activation, so its inputs must be real"):
        call()


@pytest.mark.parametrize(
    ("claim", "ranges"),
    [
        (Aff(1, 1)(z) > z, SQUARE),
        (C(z) <= 100, SQUARE),
        (Aff(I, 1)(z) > Aff(I, 0)(z), (z, 0, 1)),
        (C(z) + sqrt(z) <= 100, (z, -0.001, 1)),
        (Eq(Piecewise((1, Aff(1, 1)(z) > z), (0, True)), 1), SQUARE),
        (sp.Max(C(z), 0) <= 9, SQUARE),
    ],
)
def test_complex_values_have_no_order(claim, ranges):
    with pytest.raises(NnalgError, match=r"no order.*Use Abs, re or im"):
        prove(claim, ranges)


@pytest.mark.parametrize("imaginary", [sp.Rational(1, 10**60), sp.exp(-(10**4) * re(z) ** 2)])
def test_an_inequality_is_not_proved_from_its_real_part(imaginary):
    """The real parts compare as claimed, so only the obligation to be real stands in the way."""
    assert prove(re(C(z)) <= 9, SQUARE)
    with pytest.raises(NnalgError, match="no order"):
        prove(sp.Le(re(C(z)) + I * imaginary, 9, evaluate=False), SQUARE)


def test_real_values_pass():
    assert prove(Eq(Id()(re(z)), re(z)), SQUARE)
    assert prove(C(z) + sqrt(z) <= 2.1, (z, 0, 1))
    assert prove(C(z) + sqrt(z) <= 2.1, (z, -1, 1), given=[z > 0.1])
    assert prove(C(z) * conjugate(C(z)) <= 3, SQUARE)
    assert prove(equivalent(Id(), cvnn.tunnel(2, "cardioid")))


@pytest.mark.parametrize(
    ("claim", "message"),
    [
        (Abs(C(z) / z) <= 1, "1/z is undefined at z = 0"),
        (Abs(C(z) / (3 * z - I)) <= 1, "undefined at z = I/3"),
        (Abs(C(z) / (2 * z**2 - 1)) <= 1, "has a pole near z = -?0.707107"),
        (Eq(C(1 / z) - C(-1 / z), 1 / z), "undefined at z = 0"),
        (sp.sin(Abs(C(z) ** -0.5)) <= 2, "undefined at z = "),
        (Abs(Piecewise((C(z), re(z) > 0))) <= 2, "undefined at z = "),
    ],
)
def test_an_undefined_point_is_named(claim, message):
    with pytest.raises(NnalgError, match=message):
        prove(claim, SQUARE)


def test_a_point_that_is_left_out_may_be_undefined():
    identity = Eq(C(1 / z) - C(-1 / z), 1 / z)
    assert prove(identity, SQUARE, given=[Ne(z, 0)])
    assert prove(Abs(C(z) / z) <= 2, SQUARE, given=[Abs(z) >= 0.5])
    assert prove(Abs(Piecewise((1 / z, Abs(z) > 0.5), (C(z), True))) <= 3, SQUARE)


def test_an_identity_that_may_be_undefined_is_not_proved():
    pole = 1 / (z**2 - 3)
    assert "be defined" in repr(prove(Eq(C(pole) - C(-pole), pole)))


def test_an_activation_that_is_undefined_at_a_point():
    net = neuron(cvnn.Activation(sp.tanh(Abs(u)) * u / Abs(u), u))
    for call in (net, net.exact, 10**6 * net):
        with pytest.raises(NnalgError, match="is undefined at 0"):
            call(0)
    for target in (z, net):
        with pytest.raises(NnalgError, match="is undefined at z = 0"):
            certify(net, target, SQUARE)
