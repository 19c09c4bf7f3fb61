"""Plots of a network's function and its error."""
