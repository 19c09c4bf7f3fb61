import random
from math import comb

from flint import fmpq, fmpq_poly

from nnalg.scalars.bernstein import bernstein_coefficients


def test_the_coefficients_give_back_the_polynomial_in_the_bernstein_basis():
    chance = random.Random(0)
    for n in range(10):
        polynomial = [fmpq(chance.randint(-50, 50), chance.randint(1, 9)) for _ in range(n + 1)]
        left, width = fmpq(chance.randint(-20, 20), 7), fmpq(chance.randint(1, 20), 3)
        t = fmpq_poly([-left, 1]) / width
        values = bernstein_coefficients(polynomial, left, left + width)
        terms = (b * comb(n, k) * t**k * (1 - t) ** (n - k) for k, b in enumerate(values))
        assert sum(terms) == fmpq_poly(polynomial)
