"""Complex-valued networks: the constructions and lower bounds of Geuchen and Voigtlaender."""

from nnalg.algebra.layers.activations import ModReLU
from nnalg.cvnn.activation.tiles import SpecialActivation
from nnalg.cvnn.activation.user_activations import FormulaActivation as Activation
from nnalg.cvnn.lower_bound import hard_target
from nnalg.cvnn.rates import lower_bound
from nnalg.cvnn.theorems import analytic, polynomial, smooth, special
from nnalg.cvnn.tunnels import tunnel

__all__ = [
    "Activation",
    "ModReLU",
    "SpecialActivation",
    "analytic",
    "hard_target",
    "lower_bound",
    "polynomial",
    "smooth",
    "special",
    "tunnel",
]
