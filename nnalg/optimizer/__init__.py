"""`optimize`: the same function from fewer neurons."""

from nnalg.optimizer.pruning import optimize

__all__ = ["optimize"]
