"""Block diagrams and plots."""

from nnalg.pictures.diagrams.drawing import draw
from nnalg.pictures.plots.plotting import plot

__all__ = ["draw", "plot"]
