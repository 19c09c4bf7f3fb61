"""Cutting a box of few dimensions exactly along the kinks of a network."""
