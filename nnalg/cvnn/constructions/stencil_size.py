"""How large a stencil is, before it is built."""

from collections.abc import Sequence
from math import prod

from nnalg.support import limits

ADVICE = "Ask for fewer neurons, a larger tolerance or a lower degree."


def neuron_count(degrees: Sequence[int]) -> int:
    """Of a stencil with these degrees, one for each variable."""
    return prod(2 * degree**2 + 2 * degree + 1 for degree in degrees)


def require_room(degrees: Sequence[int]) -> None:
    points = prod(2 * degree + 1 for degree in degrees) ** 2
    limits.require(neuron_count(degrees), limits.COMPLEX_NEURONS, "neurons", ADVICE)
    limits.require(sum(degrees), limits.COMPLEX_DEGREE, "powers in the polynomial", ADVICE)
    limits.require(points, limits.GRID_POINTS, "stencil points", ADVICE)
