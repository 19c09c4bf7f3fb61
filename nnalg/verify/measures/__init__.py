"""Rigorous measures of a network on a box: its ranges, its Lipschitz constant, and integrals."""
