"""Chebyshev polynomials with proved remainders, which enclose a term on a cell."""
