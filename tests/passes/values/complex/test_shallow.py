import mpmath
import numpy as np
import pytest
from sympy import Rational, conjugate, exp

from nnalg import Aff, Leaf, NnalgError, approximate, cvnn
from tests.cvnn.reference import ACTIVATIONS, SQUARE, forward, random_points, z


@pytest.fixture(scope="module", params=["fit", "stencil"])
def net(request):
    if request.param == "fit":
        return approximate(exp(3 * conjugate(z)), SQUARE, neurons=60, activation="cardioid")
    return cvnn.polynomial(z**3 * conjugate(z) ** 2 + 1, SQUARE)


def wanted(net, points, activation=None):
    with mpmath.workprec(1500):
        return np.array([complex(forward(net, p, activation=activation)[0]) for p in points])


@pytest.mark.parametrize("count", [3, 8000])
@pytest.mark.parametrize("reach", [1e-3, 1])
def test_values_are_right_in_batches_of_any_size(net, count, reach):
    points = reach * random_points(count)
    assert np.allclose(net(points)[:3], wanted(net, points[:3]), rtol=3e-16, atol=3e-16)


def test_values_are_right_far_from_the_square(net):
    points = np.array([0, 30 - 7j, 1e9j, -1e200])
    assert np.allclose(net(points), wanted(net, points), rtol=1e-15, atol=1e-15)
    assert np.isnan(net(np.array([np.nan, 0.5]))).tolist() == [True, False]


def test_small_values_keep_their_digits():
    net = cvnn.polynomial(z**4, SQUARE, tol=1e-60)
    points = 1e-8 * random_points(3000)
    assert np.abs(net(points) - points**4).max() < 1e-46


def test_networks_that_cancel_each_other(net):
    points = random_points(2)
    step = Rational(1, 10**20)
    slope = (net @ Aff(1, step) - net) / step
    rough = (wanted(net, points + 1e-6) - wanted(net, points - 1e-6)) / 2e-6
    assert np.allclose(slope(points), rough, rtol=1e-7)


def test_another_complex_activation_gets_the_same_care():
    net, points = cvnn.polynomial(z**4, SQUARE), random_points(3)
    values = wanted(net, points, ACTIVATIONS["cardioid"])
    assert np.allclose(net(points, activation="cardioid"), values, rtol=1e-14, atol=1e-14)
    with pytest.raises(NnalgError, match="more bits than complex128"):
        net(points, activation=np.tanh)


def test_a_deep_leaf_with_long_weights():
    mirror = cvnn.polynomial(conjugate(z), SQUARE, tol=1e-30)
    deep = Leaf((mirror @ mirror).lower(exact=True), "modrelu")
    assert deep.depth == 3
    assert deep(0.3 + 0.7j) == pytest.approx(0.3 + 0.7j, abs=1e-15)
