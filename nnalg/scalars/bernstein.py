"""The Bernstein form of a polynomial, whose coefficients bound it on an interval.

A polynomial is the list of its exact coefficients, from the constant up.
"""

from collections.abc import Sequence
from math import comb

from nnalg.scalars.exact import ONE, Exact


def shifted(polynomial: Sequence[Exact], origin: Exact) -> list[Exact]:
    """p(origin + t), as a polynomial in t."""
    result = list(polynomial)
    for start in range(len(result) - 1):
        for index in range(len(result) - 2, start - 1, -1):
            result[index] += origin * result[index + 1]
    return result


def bernstein_coefficients(polynomial: Sequence[Exact], left: Exact, right: Exact) -> list[Exact]:
    """On [left, right] the polynomial is a weighted mean of these, so it lies between them."""
    degree, scale, values = len(polynomial) - 1, ONE, []
    for power, coefficient in enumerate(shifted(polynomial, left)):
        values.append(coefficient * scale / comb(degree, power))
        scale *= right - left
    for start in range(degree):
        for index in range(degree, start, -1):
            values[index] += values[index - 1]
    return values
