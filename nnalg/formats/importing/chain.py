"""Building a network from another program's list of steps, which are composed exactly."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from nnalg.algebra.layers.activations import LayerActivation
from nnalg.algebra.layers.affine import Affine
from nnalg.algebra.leaf import Leaf
from nnalg.algebra.network import Network
from nnalg.algebra.nodes import Compose
from nnalg.support.errors import NnalgError

ChainStep = Affine | LayerActivation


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


def chained(steps: Sequence[ChainStep | Network], input_dim: int) -> Network:
    """One leaf if maps and activations alternate. Maps that touch are composed, and stay exact."""
    parts: list[Network] = []
    maps: list[Affine] = []
    between: list[LayerActivation] = []

    def end_with_a_map() -> None:
        if len(maps) == len(between):
            width = maps[-1].rows if maps else parts[-1].output_dim if parts else input_dim
            maps.append(entrywise(np.arange(width), width))

    def end_the_leaf() -> None:
        end_with_a_map()
        parts.append(Leaf(maps, between))
        maps.clear()
        between.clear()

    for step in steps:
        if isinstance(step, Network):
            if maps:
                end_the_leaf()
            parts.append(step)
        elif not isinstance(step, Affine):
            end_with_a_map()
            between.append(step)
        elif _keeps_inputs(step) and not step.bias.any():
            continue
        elif len(maps) == len(between):
            maps.append(step)
        elif _keeps_inputs(step) and not (last := maps[-1]).bias.any():
            maps[-1] = Affine(last.columns, last.starts, last.indices, last.weights, step.bias)
        else:
            end_the_leaf()
            maps.append(step)
    if maps or not parts:
        end_the_leaf()
    return Compose(*reversed(parts)) if len(parts) > 1 else parts[0]


def _keeps_inputs(layer: Affine) -> bool:
    """Whether W is the identity."""
    if not layer.rows == layer.columns == len(layer.weights) or layer.weights.dtype == object:
        return False
    on_diagonal = (layer.row_lengths == 1) & (layer.indices == np.arange(layer.rows))
    return bool((on_diagonal & (layer.weights == 1)).all())
