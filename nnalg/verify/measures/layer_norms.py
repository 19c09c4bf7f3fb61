"""A bound on gradients from the spectral norms of the layers, which holds on any box.

Establishes: in the 2-norm, a level of atoms changes by at most the sum, over the levels that it
reads, of that matrix's norm times their change, if no atom is steeper than 1. The norm of a matrix
A is the root of that of AA', which after a few such steps is close to its Frobenius norm.
"""

import math

import numpy as np

from nnalg.support.clock import spend
from nnalg.verify.real.linear.lines import ROUNDOFF, UNDERFLOW
from nnalg.verify.real.linear.matrices import AtomLevels, Rows

_SQUARINGS = 7
_AT_MOST_ONE_STEEP = {"tanh", "softplus", "sin", "cos", "atan"}


def gradient_lengths(levels: AtomLevels, rows: Rows) -> list[float]:
    """For each row, a bound on the 2-norm of its gradient. It may be infinite."""
    names = {function.name for level in levels.functions for function in level if function}
    if not names <= _AT_MOST_ONE_STEEP:
        return [math.inf] * len(rows.constants)
    gains = [1.0]

    def gain(blocks: dict[int, np.ndarray]) -> float:
        total = sum(_norm_above(block) * gains[level] for level, block in blocks.items())
        rounded_up = total * (1 + (len(blocks) + 2) * ROUNDOFF) + UNDERFLOW
        return math.inf if math.isnan(total) else rounded_up

    for arguments in levels.arguments[1:]:
        gains.append(gain(arguments.blocks))
    return [
        gain({level: block[[row]] for level, block in rows.blocks.items()})
        for row in range(len(rows.constants))
    ]


def _norm_above(matrix: np.ndarray, squarings: int = _SQUARINGS) -> float:
    """It also holds for a matrix of which this is the rounding."""
    exponent = math.frexp(abs(matrix).max())[1]
    scaled = np.ldexp(matrix if len(matrix) <= matrix.shape[1] else matrix.T, -exponent)
    rounding, frobenius = (matrix.size + 8) * ROUNDOFF, math.sqrt((scaled**2).sum())
    norm = frobenius
    if squarings and len(scaled) > 1:
        spend(1e-10 * len(scaled) * matrix.size)
        norm = math.sqrt(_norm_above(scaled @ scaled.T, squarings - 1) + rounding * frobenius**2)
    return math.ldexp(norm + 2 * rounding * frobenius, exponent)
