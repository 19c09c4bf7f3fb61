import numpy as np
import pytest
from sympy import conjugate, exp

from nnalg import Leaf, NnalgError, approximate, cvnn, parse
from tests.cvnn.reference import SQUARE, z


def test_lowering_is_refused_where_complex128_would_be_wrong():
    fit = approximate(exp(z), SQUARE, neurons=60, activation="modrelu")
    mirror, power = (cvnn.polynomial(target, SQUARE) for target in (conjugate(z), z**6))
    for net in (mirror, power, parse(str(power)), 2 * mirror, fit + power / 10**60, mirror @ fit):
        with pytest.raises(NnalgError, match="more bits than complex128"):
            net.lower()
    assert Leaf(power.lower(exact=True), "modrelu") == power


def test_lowering_passes_where_it_is_right():
    fit = approximate(exp(z), SQUARE, tol=1e-6, activation="modrelu")
    loose = cvnn.polynomial(conjugate(z), SQUARE, tol=1e-4)
    for net in (fit, 2j * fit + 1, parse(str(fit)), loose, cvnn.tunnel(3, "modrelu", bound=5)):
        layers, values = net.lower(), np.array([0.3 - 0.6j])
        assert all(array.dtype == np.complex128 for layer in layers for array in layer)
        for weights, bias in layers[:-1]:
            values = weights @ values + bias
            values = values * np.maximum(0, 1 - 1 / np.abs(values))
        assert abs(layers[-1][0] @ values + layers[-1][1] - net(0.3 - 0.6j)) < 1e-6
