from fractions import Fraction

import numpy as np

from nnalg.scalars.complex.double_double import DoubleDouble

RANDOM = np.random.default_rng(0)
A, B = RANDOM.normal(size=(2, 4, 50)) * 2.0 ** RANDOM.integers(-20, 20, (2, 4, 50))
fractions = np.frompyfunc(Fraction, 1, 1)


def exactly(value):
    return fractions(value.high) + fractions(value.low)


def test_sums_and_products_keep_a_hundred_bits():
    a, b = fractions(A), fractions(B)
    found = exactly((DoubleDouble(A) + DoubleDouble(B)) * (DoubleDouble(A) * DoubleDouble(B)))
    assert (abs(found / ((a + b) * a * b) - 1) < 2.0**-100).all()


def test_row_sums_survive_cancellation():
    terms = np.hstack([A * 1e9, B, -A * 1e9])
    error = exactly(DoubleDouble(terms).row_sums()) - fractions(B).sum(axis=1)
    assert (abs(error) < 2.0**-100 * np.abs(terms).max(axis=1)).all()


def test_inverse_roots():
    square = DoubleDouble(A) * DoubleDouble(A)
    assert (abs(exactly(square.inverse_root()) * abs(fractions(A)) - 1) < 2.0**-100).all()
    assert DoubleDouble(np.zeros(1)).inverse_root().floats() == 0
