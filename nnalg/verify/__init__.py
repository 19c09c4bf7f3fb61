"""Exact formulas, proofs and certified errors."""
