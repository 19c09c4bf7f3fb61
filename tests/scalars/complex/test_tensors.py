import numpy as np
import pytest
from flint import acb, fmpq
from numpy.polynomial.chebyshev import chebval2d
from numpy.polynomial.polynomial import polyval2d

from nnalg.scalars.complex import tensors

X, Y = 0.3, -0.7


@pytest.fixture
def coefficients():
    values = np.random.default_rng(0).normal(size=(6, 6, 2)) @ [1, 1j]
    return values * (np.indices((6, 6)).sum(axis=0) < 6)


def changed(change, values, *arguments):
    return change(np.frompyfunc(acb, 1, 1)(values), *arguments).astype(complex)


def test_conjugates_and_real_parts_give_one_polynomial(coefficients):
    z = complex(X, Y)
    wanted = polyval2d(z, z.conjugate(), coefficients)
    real = changed(tensors.to_real, coefficients)
    assert polyval2d(X, Y, real) == pytest.approx(wanted)
    assert polyval2d(X, -Y, changed(tensors.to_real, coefficients, True)) == pytest.approx(wanted)
    assert np.allclose(changed(tensors.from_real, real), coefficients)


def test_powers_and_chebyshev_polynomials_give_one_polynomial(coefficients):
    scales = [fmpq(1, 2), fmpq(3)]
    chebyshev = changed(tensors.powers_to_chebyshev, coefficients, scales)
    assert chebval2d(2 * X, Y / 3, chebyshev) == pytest.approx(polyval2d(X, Y, coefficients))
    assert np.allclose(changed(tensors.chebyshev_to_powers, chebyshev, scales), coefficients)


def test_moments():
    z, orders = complex(X, Y), np.arange(4)
    found = changed(tensors.complex_moments, np.outer(X**orders, Y**orders))
    low = np.add.outer(orders, orders) < 4
    assert np.allclose(found[low], np.outer(z**orders, z.conjugate() ** orders)[low])


def test_trimming_drops_no_more_than_it_may():
    sizes = np.outer(0.1 ** np.arange(9), 0.5 ** np.arange(30))
    shape = tensors.trimmed_shape(sizes, 1e-4)
    assert 1e-5 < sizes.sum() - sizes[tensors.corner(shape)].sum() <= 1e-4
