"""Neurons as a free graph: how they are joined, squares made of them, and their layers."""
