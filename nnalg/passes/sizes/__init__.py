"""Widths, neurons and parameters, from the expression alone."""
