import numpy as np
import pytest
import sympy as sp

from nnalg import Leaf, NnalgError, Phi, approximate, cvnn
from tests.cvnn.reference import SQUARE, z


def test_rates_have_their_exponents_and_no_numbers_as_constants():
    continuous, sigmoid = cvnn.lower_bound("4.1"), cvnn.lower_bound(4.3)
    m, n, k = continuous.symbols
    assert continuous.rate.subs({n: 1, k: 3}) == m ** sp.Rational(-3, 2)
    assert sigmoid.rate.subs({n: 1, k: 2}) == 1 / (m * sp.log(m))
    assert not sigmoid.condition.subs(m, 1)
    assert continuous.constant.free_symbols == {n, k}
    assert "continuously" in repr(continuous)
    assert "continuously" not in repr(sigmoid)


def test_the_curse_of_dimension_has_its_threshold():
    bound = cvnn.lower_bound("5.1")
    m, n, _ = bound.symbols
    assert bound.constant * bound.rate == 1
    assert bound.condition.subs({n: 3, m: 31})
    assert not bound.condition.subs({n: 3, m: 32})
    with pytest.raises(NnalgError, match=r'"4\.1", "4\.3", "5\.1"'):
        cvnn.lower_bound("3.2")


def test_the_known_witness():
    net = approximate(z, SQUARE, neurons=100, activation="modrelu")
    hard = cvnn.hard_target(net, 1)
    assert hard.error == pytest.approx(np.sqrt(27) / 8 / 11, rel=1e-9)
    assert hard.error <= np.sqrt(27) / 8 / 11


@pytest.mark.parametrize(("inputs", "k"), [(1, 0), (1, 2), (2, 1)])
def test_no_output_layer_comes_nearer_than_the_bound(inputs, k):
    random = np.random.default_rng(k)
    weights, biases = random.normal(size=(6, inputs, 2)) @ [1, 1j], random.normal(size=6)
    weights[4], weights[5], biases[5] = 0, weights[0], biases[0]
    net = Leaf([(weights, biases), (np.ones((1, 6)), 0)], "cardioid")
    hard = cvnn.hard_target(net, k)
    points = np.array(hard.points, complex)
    target = sp.lambdify([given[0] for given in hard.ranges], hard.target)
    wanted = np.array([target(*point) for point in points])
    hidden = np.column_stack(
        [net.activations[0].floats(points @ weights.T + biases), np.ones(len(points))]
    )
    # Reweighted least squares approaches the best largest error from above.
    importance = np.ones(len(points))
    for _ in range(200):
        root = np.sqrt(importance)
        errors = np.abs(hidden @ np.linalg.lstsq(hidden * root[:, None], wanted * root)[0] - wanted)
        importance = importance * errors / (importance @ errors)
    assert hard.error <= errors.max() <= 1.01 * hard.error


def test_the_witness_has_norm_one():
    hard = cvnn.hard_target(Leaf([([[1], [1j]], [2, 3]), ([[1, 1]], 0)], "modrelu"), 2)
    axis = np.linspace(-1, 1, 801)
    layer = [sp.lambdify(z, hard.target)(axis[:, None] + 1j * axis)]
    largest = 0
    for _ in range(2):
        layer = [slope for values in layer for slope in np.gradient(values, axis, axis)]
        largest = max(largest, *(np.abs(values).max() for values in layer))
    assert 0.95 < largest <= 1


def test_bad_first_layers():
    odd = Leaf([([[3], [-3]], 0), ([[1, 1]], 0)], "modrelu")
    with pytest.raises(NnalgError, match="linearly dependent"):
        cvnn.hard_target(odd, 1)
    with pytest.raises(NnalgError, match="one complex hidden layer"):
        cvnn.hard_target(Phi(1), 1)
    with pytest.raises(NnalgError, match="Too many neurons"):
        cvnn.hard_target(Leaf([(np.ones((400, 1)), 0), (np.ones((1, 400)), 0)], "modrelu"), 1)
