"""Certificates and proofs where a network or a range is complex."""

from nnalg.verify.complex.certification import certify_complex
from nnalg.verify.complex.complex_decision import decide_complex

__all__ = ["certify_complex", "decide_complex"]
