"""Block diagrams and plots."""

from nnalg.pictures.diagrams import draw
from nnalg.pictures.plots import plot

__all__ = ["draw", "plot"]
