"""Claims that hold for all values of symbolic parameters such as n, k, q and eps."""

from nnalg.verify.parametric.parametric_decision import decide_by_lemmas, decide_parametric

__all__ = ["decide_by_lemmas", "decide_parametric"]
