"""Limits on complex constructions. `docs/limits.md` lists them."""

from nnalg.core.limits import require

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


def neuron_count(inputs: int, degree: int) -> int:
    """Of a stencil for this degree in each variable."""
    return int((2 * degree**2 + 2 * degree + 1) ** inputs)


def require_room(inputs: int, degree: int) -> None:
    require(neuron_count(inputs, degree), NEURONS, "neurons", ADVICE)
    require(inputs * degree, DEGREE, "powers in the polynomial", ADVICE)
    require((2 * degree + 1) ** (2 * inputs), GRID_POINTS, "stencil points", ADVICE)
