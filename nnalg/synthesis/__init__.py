"""Making networks: `approximate` compiles a formula, and `optimize` shrinks a network."""

from nnalg.synthesis.compiling import approximate
from nnalg.synthesis.pruning import optimize

__all__ = ["approximate", "optimize"]
