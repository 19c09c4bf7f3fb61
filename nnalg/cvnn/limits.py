"""Limits on complex constructions. `docs/limits.md` lists them."""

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
