"""Limits on complex constructions. `docs/limits.md` lists them."""

from collections.abc import Sequence
from math import prod

from nnalg.support.limits import require

VARIABLES = 4  # complex inputs of a construction
NEURONS = 100_000
DEGREE = 140  # of the polynomial behind a network, in all variables together
STORED_BITS = 2**30  # output weights times the bits of each
GRID_POINTS = 1_000_000  # of a stencil's whole square, and of the target's samples
FITTED_NEURONS = 2_000  # of a least-squares fit
DIRECTIONS = 500  # neurons of the special activation's construction
TILE_DEGREE = 1_000  # of a polynomial that the special activation evaluates
WITNESS_NEURONS = 300  # of a first layer that hard_target takes
WITNESS_SMOOTHNESS = 50  # its k
SMALLEST_TOLERANCE = 1e-200

ADVICE = "Ask for fewer neurons, a larger tolerance or a lower degree."


def neuron_count(degrees: Sequence[int]) -> int:
    """Of a stencil with these degrees, one for each variable."""
    return prod(2 * degree**2 + 2 * degree + 1 for degree in degrees)


def require_room(degrees: Sequence[int]) -> None:
    require(neuron_count(degrees), NEURONS, "neurons", ADVICE)
    require(sum(degrees), DEGREE, "powers in the polynomial", ADVICE)
    require(prod(2 * d + 1 for d in degrees) ** 2, GRID_POINTS, "stencil points", ADVICE)
