"""Limits on `.nnx` programs. `docs/limits.md` lists them."""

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
DIMENSION = 10**21  # inputs or outputs of a network that an operator builds
CALL_DEPTH = 10_000  # calls of a def that wait for one another
CALLS = 100_000  # different calls that one call of a def leads to
COUNTDOWN = 200_000  # a call f(n) with n up to this may pass both limits above by n
STEPS = 10_000_000  # of one statement
CHECK_CASES = 10_000  # values for which one check is decided one by one
