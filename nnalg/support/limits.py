"""Limits on the size of networks and of the work on them. `docs/limits.md` lists them."""

from nnalg.support.errors import LimitError

CHAIN_LENGTH = 2_000_000  # networks that run one after another in an expression
DEGREE = 100_000  # n of Pwr, Pnm, Xpn, Csn, Sne and E
LEVELS = 20_000  # k of a Phi whose weights or exact values are computed
WIDTH = 2_000_000  # values side by side, when evaluating or expanding
LISTED_LAYERS = 2_000_000  # layers in .layers, .activations and .lower()
EVALUATION_STEPS = 5_000_000
DENSE_BYTES = 4 * 2**30
SPARSE_ENTRIES = 50_000_000  # neurons, and non-zeros, of a sparse lowering
EXACT_ENTRIES = 2_000_000  # non-zeros of an exact lowering
SIZE_CASES = 512  # branches of a symbolic size
VARIABLES = 100_000  # inputs of networks that are proved equivalent
EXPONENT = 1000  # q
SIZE_DEGREE = 64  # of a power in a symbolic count
PIECES = 300_000
PRECISION_BITS = 2**20


def require(amount: int, limit: int, what: str, advice: str = "") -> None:
    """Refuse an `amount` of `what` that is past its limit."""
    if amount > limit:
        shown = f"{amount:,}" if amount < 10**24 else f"over 2^{amount.bit_length() - 1}"
        raise LimitError(f"Too many {what}: {shown}, and the limit is {limit:,}. {advice}".strip())
