"""Claims that hold for all values of symbolic parameters such as n, k, q and eps."""

from nnalg.verify.parametric.decision import decide_symbolic

__all__ = ["decide_symbolic"]
