"""Exact formulas, proofs and certified errors."""

from nnalg.verify.certifying import certify, value_range
from nnalg.verify.claims.equivalence import equivalent
from nnalg.verify.exact_function import pieces, to_sympy
from nnalg.verify.measures.lipschitz_constant import lipschitz
from nnalg.verify.measures.output_ranges import bounds
from nnalg.verify.proof import Proof
from nnalg.verify.proving import prove

__all__ = [
    "Proof",
    "bounds",
    "certify",
    "equivalent",
    "lipschitz",
    "pieces",
    "prove",
    "to_sympy",
    "value_range",
]
