"""Every limit that a user can meet, in the order of `docs/limits.md`.

A size at which one method gives way to another is not a limit, and stands beside that method.
"""

from nnalg.support.errors import LimitError

# Networks
CHAIN_LENGTH = 2_000_000  # networks that run one after another in an expression
WIDTH = 2_000_000  # values side by side, when evaluating or expanding
LISTED_LAYERS = 2_000_000  # layers in .layers, .activations and .lower()
DEGREE = 100_000  # n of Pwr, Pnm, Xpn, Csn, Sne and E
EXPONENT = 1000  # q
LEVELS = 20_000  # k of a Phi whose weights or exact values are computed
EVALUATION_STEPS = 5_000_000
DENSE_BYTES = 4 * 2**30
SPARSE_ENTRIES = 50_000_000  # neurons, and non-zeros, of a sparse lowering
EXACT_ENTRIES = 2_000_000  # non-zeros of an exact lowering
PRECISION_BITS = 2**20
BASE_CASES = 100  # counts from the first base case of a family to its last
FAMILY_MEMBERS = 200_000  # that one call of a family builds
SIZE_CASES = 512  # branches of a symbolic size
MEASURED_MEMBERS = 64  # past the base cases, before the step of a closed form must hold
SIZE_DEGREE = 64  # of a power in a symbolic count

# Proofs and formulas
PIECES = 300_000
SYMPY_TERMS = 1_000_000  # of the formula from to_sympy; a piece counts as ten
COMPARED_INPUTS = 100_000  # of networks that are proved equivalent
WHOLE_POWER = 10_000  # in a claim
NONPOLYNOMIAL_PARTS = 1000  # of a symbolic claim
INSTANCES = 100_000  # values of bounded integers that are gone through one by one
SOLVER_BYTES = 2**30  # for one question to z3

# The language
FILE_BYTES = 200_000_000
TOKENS = 3_000_000  # names, numbers and signs; a matrix that is written out counts as one
COMMAS = 12_000_000  # which bounds the entries of those matrices
NESTING = 200  # open brackets
NUMBER_BITS = 2_000_000  # of a numerator or denominator: about 600,000 digits
ROOT_BITS = 4096  # of a number under a root, which sympy tries to factor
RANGE_LENGTH = 1_000_000  # rounds of a loop, times those of the loops around it
LIST_ENTRIES = 1_000_000  # of a computed list; a matrix that is written out may have more
LIST_NESTING = 32
FORMULA_SIZE = 20_000  # numbers, symbols and operations
FORMULA_NESTING = 100
OPEN_BRANCHES = 50  # branches inside one another whose conditions depend on symbols
DIMENSION = 10**21  # inputs or outputs of a network that an operator builds
CALL_DEPTH = 10_000  # calls of a def that wait for one another
CALLS = 100_000  # different calls that one call of a def leads to
COUNTDOWN = 200_000  # a call f(n) with n up to this raises both limits above by n
STEPS = 10_000_000  # of one statement
CHECK_CASES = 10_000  # values for which one check is decided one by one
PRINTED_VALUES = 10_000_000  # by nnalg eval

# Files
NNX_WEIGHTS = 10_000_000  # written in a .nnx file, zeros included
NOTE_WEIGHTS = 300_000  # written in the .nnx text inside another format
NPZ_BYTES = 2**30  # packed or unpacked
NPZ_ARRAYS = 500_000
C_WEIGHTS = 5_000_000
C_WIDTH = 50_000  # Two layers must fit on the stack, and a position in 16 bits.
ONNX_BYTES = 2**31 - 1  # Protocol Buffers allow no larger message.
ONNX_NODES = 500_000
ONNX_ENTRIES = 2**29  # as many float32 as fill the largest file
ONNX_BATCH_ENTRIES = 2**28  # inputs and values of a batch of fixed size, in all layers together
TABLE_BYTES = 100 * 2**20
TABLE_ROWS = 1_100_000
TABLE_CELLS = 10_000_000
CELL_LENGTH = 400  # characters
SAMPLE_COMPARISONS = 10**10  # pairs of samples times inputs, in an interpolation
PROPERTY_BYTES = 8 * 2**20  # of a VNN-LIB file
PROPERTY_CASES = 10_000  # boxes
PROPERTY_RANGES = 1_000_000  # boxes times inputs
PROPERTY_NESTING = 100

# The compiler and the optimizer
COMPILED_PARTS = 2000  # subexpressions of a formula
COMPILED_TREE = 200_000
COMPILED_NESTING = 60
COMPILED_VALUE = 1e100  # so that the square of a value fits a float
FINEST_RELATIVE_ERROR = 2.0**-46
STAGE_CELLS = 5000
SHORTEST_CELL = 2.0**-56  # as a share of its stage's range
OPTIMIZED_NEURONS = 250_000

# Complex constructions
COMPLEX_INPUTS = 4
MODRELU_BITS = 64  # of the numerator and of the denominator of its b
COMPLEX_NEURONS = 100_000
FITTED_NEURONS = 2_000  # of a least-squares fit
DIRECTIONS = 500  # neurons of the special activation's construction
COMPLEX_DEGREE = 140  # of the polynomial behind a network, in all variables together
TILE_DEGREE = 1_000  # of a polynomial that the special activation evaluates
STORED_BITS = 2**30  # output weights times the bits of each
GRID_POINTS = 1_000_000  # of a stencil's whole square, and of the target's samples
SMALLEST_TOLERANCE = 1e-200
CERTIFICATE_CELLS = 20_000
WITNESS_NEURONS = 300  # of a first layer that hard_target takes
WITNESS_SMOOTHNESS = 50  # its k

# Pictures
DIAGRAM_BOXES = 400  # A larger diagram is abridged.
DIAGRAM_PARTS = 20_000  # of a construction that is opened
DRAWN_LAYERS = 80  # when each neuron is drawn
DRAWN_WIDTH = 100
DRAWN_WEIGHTS = 20_000
FIGURE_INCHES = (2, 50)  # the least and the most width
CAPTION_LENGTH = 1000
PGF_PATHS = 5000  # TeX's memory ends soon after
PLOT_CURVES = 10
PLOT_MAPS = 6
PLOT_END = 1e150
SHORTEST_AXIS = 1e-12  # as a share of the size of its ends


def require(amount: int, limit: int, what: str, advice: str = "") -> None:
    """Refuse an `amount` of `what` that is past its limit."""
    if amount > limit:
        shown = f"{amount:,}" if amount < 10**24 else f"over 2^{amount.bit_length() - 1}"
        raise LimitError(f"Too many {what}: {shown}, and the limit is {limit:,}. {advice}".strip())
