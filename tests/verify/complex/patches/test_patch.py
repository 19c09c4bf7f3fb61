import numpy as np
import pytest
from numpy.polynomial.chebyshev import chebgrid2d, chebval2d

from nnalg.verify.complex.patches.patch import Patch


def random_patch(seed):
    random = np.random.default_rng(seed)
    return Patch(random.normal(size=(*random.integers(1, 25, 2), 2)) @ [1, 1j], 0)


@pytest.mark.parametrize("seed", range(10))
def test_bounds_hold_on_a_fine_grid(seed):
    patch, axis = random_patch(seed), np.cos(np.linspace(0, np.pi, 701))
    values = chebgrid2d(axis, axis, patch.coefficients)
    center, radius = patch.disc()
    assert np.abs(values).max() <= patch.largest_size() <= 1.02 * np.abs(values).max()
    assert np.abs(values - center).max() <= radius
    assert patch.least_size() <= np.abs(values).min()


@pytest.mark.parametrize("seed", range(10))
def test_halves_are_the_same_polynomial(seed):
    patch, (x, y) = random_patch(seed), np.random.default_rng(seed).uniform(-1, 1, (2, 50))
    quarter = patch.half(0, -1).half(1, 1)
    wanted = chebval2d((x - 1) / 2, (y + 1) / 2, patch.coefficients)
    assert np.abs(chebval2d(x, y, quarter.coefficients) - wanted).max() <= quarter.radius < 1e-8


def test_what_overflows_has_no_bound():
    assert Patch(np.array([[np.nan, 1]], complex), 0).largest_size() == np.inf
