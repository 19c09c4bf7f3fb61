"""Bounds by linear relaxation in floats that are rounded outward, for dense networks."""
