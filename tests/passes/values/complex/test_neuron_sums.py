import mpmath
import numpy as np
import pytest
from flint import arb, fmpq
from numpy.polynomial.chebyshev import chebval2d

from nnalg.algebra.layers.activations import read_activation
from nnalg.passes.values.complex.neuron_sums import NeuronSum, WeightedNeuron
from nnalg.scalars.exact import from_float
from nnalg.support.clock import Clock
from tests.cvnn.reference import ACTIVATIONS

BOX = (fmpq(0), fmpq(1)), (fmpq(0), fmpq(1, 2))


def neurons(name, triples):
    kind = read_activation(name)
    return [
        WeightedNeuron(from_float(a), kind, (from_float(w),), from_float(b)) for a, w, b in triples
    ]


@pytest.mark.parametrize("name", ["modrelu", "cardioid"])
@pytest.mark.parametrize("layout", ["scattered", "one bias", "lattice"])
@pytest.mark.parametrize("goal", [1, 1e-3, 1e-10])
def test_the_tail_covers_what_the_polynomial_leaves_out(name, layout, goal):
    amplitudes, weights, shifts = np.random.default_rng(1).uniform(-1, 1, (3, 12, 2)) @ [1, 1j]
    if layout == "lattice":
        weights = np.add.outer([-0.5, 0, 0.5], [0, 0.25j, -0.25j, 0.75j]).ravel()
    biases = 3 - 2j + shifts / 4 * (layout == "scattered")
    triples = np.array([amplitudes, weights, biases]).T.tolist()
    total = NeuronSum(neurons(name, triples), BOX)
    coefficients, tail = total.chebyshev(arb(goal), Clock())
    assert not total.left_out
    assert tail <= goal
    for x, y in [(1, 1), (-1, 1), (-1, -1), (0.3, -0.8)]:
        point = mpmath.mpc(x, y / 2)
        wanted = sum(a * ACTIVATIONS[name](w * point + b) for a, w, b in triples)
        assert abs(chebval2d(x, y, coefficients.astype(complex)) - wanted) <= float(tail) + 1e-13


def test_neurons_that_meet_a_kink_are_left_out():
    triples = [(1, 0.5, 3), (1, 1, 2), (1, 0.25, 0.625), (1, 0.5, 0.5)]
    assert NeuronSum(neurons("modrelu", triples), BOX).left_out == [1, 3]
    assert NeuronSum(neurons("cardioid", triples), BOX).left_out == [3]
