"""Proved bounds on what rounding does to a piecewise-linear network."""
