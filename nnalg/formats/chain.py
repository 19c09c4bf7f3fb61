"""Building a network from another program's list of steps, which are composed exactly."""

from typing import Any

import numpy as np

from nnalg.algebra.activations import BUILT_IN, RELU, Activation
from nnalg.algebra.affine import Affine
from nnalg.algebra.leaf import Leaf
from nnalg.algebra.network import Network
from nnalg.algebra.nodes import Compose
from nnalg.scalars import exact
from nnalg.support.errors import NnalgError

ChainStep = Affine | Activation


def finite(values: Any, name: str) -> np.ndarray:
    """Weights from a file, as float64 or complex128."""
    array = np.asarray(values)
    if array.dtype.kind not in "fciu" or not np.can_cast(array.dtype, np.complex128):
        raise NnalgError(f"{name} must hold floats, not {array.dtype}.")
    if not np.isfinite(array).all():
        raise NnalgError(f"{name} holds NaN or infinity. Only finite weights make a network.")
    return array.astype(np.result_type(array, np.float64), copy=False)


def entrywise(sources: np.ndarray, columns: int, factors: Any = 1.0, offsets: Any = 0.0) -> Affine:
    """The map x -> factors * x[sources] + offsets."""
    factors, offsets = (np.broadcast_to(a, sources.shape).ravel() for a in (factors, offsets))
    kept = factors.astype(bool)
    starts = np.concatenate([[0], np.cumsum(kept)])
    return Affine(columns, starts, sources.ravel()[kept], factors[kept], offsets)


def normalising_factors(scale: np.ndarray, variance: np.ndarray, eps: float) -> np.ndarray:
    """Batch normalisation's scale / sqrt(variance + eps). It is irrational, so it is rounded."""
    if not (variance + eps > 0).all():
        raise NnalgError("A variance of a batch normalisation is not positive.")
    return finite(scale / np.sqrt(variance + eps), "A factor of a batch normalisation")


def leaky_steps(slope: float, width: int) -> list[ChainStep]:
    """A leaky ReLU. Any slope but the built-in 1/100 becomes relu(x) - slope * relu(-x)."""
    if slope in (0.01, float(np.float32(0.01))):
        return [BUILT_IN["leaky_relu"]]
    factor = exact.from_float(float(finite(slope, "The slope of a leaky ReLU")))
    split = entrywise(np.arange(2 * width) // 2, width, np.tile([1.0, -1.0], width))
    join = Affine.from_rows([{0: exact.ONE, 1: -factor}], [exact.ZERO], 2)
    return [split, RELU, Affine.diagonal([join] * width)]


def chained(steps: list[ChainStep], input_dim: int) -> Network:
    """One leaf if maps and activations alternate. Maps that touch are composed, and stay exact."""
    leaves: list[Network] = []
    maps: list[Affine] = []
    between: list[Activation] = []

    def end_with_a_map() -> None:
        if len(maps) == len(between):
            width = maps[-1].rows if maps else input_dim
            maps.append(entrywise(np.arange(width), width))

    for step in steps:
        if isinstance(step, Activation):
            end_with_a_map()
            between.append(step)
        elif _keeps_inputs(step) and not step.bias.any():
            continue
        elif len(maps) == len(between):
            maps.append(step)
        elif _keeps_inputs(step) and not (last := maps[-1]).bias.any():
            maps[-1] = Affine(last.columns, last.starts, last.indices, last.weights, step.bias)
        else:
            leaves.append(Leaf(maps, between))
            maps, between = [step], []
    end_with_a_map()
    leaves.append(Leaf(maps, between))
    return Compose(*reversed(leaves)) if len(leaves) > 1 else leaves[0]


def _keeps_inputs(layer: Affine) -> bool:
    """Whether W is the identity."""
    if not layer.rows == layer.columns == len(layer.weights) or layer.weights.dtype == object:
        return False
    on_diagonal = (layer.row_lengths == 1) & (layer.indices == np.arange(layer.rows))
    return bool((on_diagonal & (layer.weights == 1)).all())
