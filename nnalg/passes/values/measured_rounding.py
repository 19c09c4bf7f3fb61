"""Rounding as measured at sample points. It proves nothing; `verify/rounding/` does.

Where the layers are at hand, they are run in floats and compared with the true values. The true
values themselves come from an expression that is never lowered, so its program is instead run a
second time with perturbed weights.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from nnalg.algebra.layers.activations import neuron_groups
from nnalg.algebra.layers.affine import Affine
from nnalg.algebra.network import Network
from nnalg.passes.values.precise import PreciseValues
from nnalg.scalars import exact
from nnalg.scalars.float_types import element_type
from nnalg.scalars.ranges import Range

_MOST_POINTS, _FEWEST_POINTS = 1024, 8
_PRODUCTS, _EXACT_PRODUCTS = 10**9, 60_000
_PRODUCTS_FOR_A_LAYER = 1000
_PERTURBATION = 4 * np.finfo(float).eps


class Measurement(NamedTuple):
    """Three arrays with an entry for each output, each the largest over the points."""

    #: It is infinite where a run overflows.
    errors: np.ndarray
    values: np.ndarray
    #: The sum of the sizes of the terms in the last layer.
    terms: np.ndarray


def measure_rounding(
    net: Network, layers: Sequence[Affine], points: np.ndarray, dtype: np.dtype
) -> Measurement:
    """How far these layers, run in `dtype`, are from the network at the (inputs, points)."""
    with np.errstate(all="ignore"):
        points, truth = _true_values(net, layers, points)
        element = element_type(dtype, net.is_complex or np.iscomplexobj(points))
        runs, terms = _runs(net, layers, points, element)
        errors = np.abs(runs - truth).max(axis=(0, 2))
    errors = np.where(np.isfinite(errors), errors, np.inf)
    return Measurement(errors, np.abs(truth).max(axis=1), terms)


def affordable_points(layers: Sequence[Affine]) -> int:
    work = sum(_work(layer) + 50 * layer.rows + _PRODUCTS_FOR_A_LAYER for layer in layers)
    return int(np.clip(_PRODUCTS // (work + 500 * layers[0].columns), _FEWEST_POINTS, _MOST_POINTS))


def box_corners(box: Sequence[Range]) -> np.ndarray:
    """The low and the high corner, each as a complex column."""
    as_floats = {ends: tuple(map(complex, ends)) for ends in {given[1:] for given in box}}
    return np.array([as_floats[given[1:]] for given in box]).T[:, :, None]


def seeded_points(corners: np.ndarray, count: int, dtype: np.dtype) -> np.ndarray:
    """An (inputs, points) array of numbers of the type: the two corners, then points inside."""
    low, high = corners
    shares = np.random.default_rng(0).random((2, len(low), count))
    shares[:, :, :2] = [0, 1]
    points = low + (high - low).real * shares[0] + 1j * (high - low).imag * shares[1]
    is_complex = bool(points.imag.any())
    points = points if is_complex else points.real
    with np.errstate(over="ignore"):
        stored = points.astype(element_type(dtype, is_complex)).astype(points.dtype)
    return np.where(np.isfinite(stored), stored, points)


def perturbed_layer(layer: Affine) -> Affine:
    """The layer with each entry moved by a few roundings."""
    random = np.random.default_rng(layer.rows)
    weights, bias = (a * (1 + _PERTURBATION * random.uniform(-1, 1, len(a))) for a in layer.floats)
    return Affine(layer.columns, layer.starts, layer.indices, weights, bias)


def perturbed_step(step: Callable[..., np.ndarray], seed: int) -> Callable[..., np.ndarray]:
    """The step with each result moved by about one rounding."""

    def perturbed(values: np.ndarray) -> np.ndarray:
        outputs = step(values)
        random = np.random.default_rng(seed)
        return outputs * (1 + _PERTURBATION / 4 * random.uniform(-1, 1, outputs.shape))

    return perturbed


def _true_values(
    net: Network, layers: Sequence[Affine], points: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The points that there is time for, and the (outputs, points) values there.

    `net(x)` gets a complex network right to its last digits. A real one may carry ordinary
    rounding, so its first points are done exactly.
    """
    products = max(sum(layer.nonzeros for layer in layers), 1)
    if net._float_program.may_cancel:  # Then any point may need slow arithmetic.
        points = points[:, : max(20 * _EXACT_PRODUCTS // products, _FEWEST_POINTS)]
    values = np.reshape(net(*points) if len(points) == 1 else net(points.T), (points.shape[1], -1))
    precise = PreciseValues(net)
    for index in range(0 if net.is_complex else min(_EXACT_PRODUCTS // products, 32, len(values))):
        values[index] = precise(list(map(exact.from_float, points[:, index].tolist())))
    return points, values.T


def _work(layer: Affine) -> int:
    """Products for one point. A large layer that is nearly all zeros runs only in sparse form."""
    cells = layer.rows * layer.columns
    return cells if cells <= 2**16 + 100 * len(layer.weights) and cells < 2**27 else layer.nonzeros


def _runs(
    net: Network, layers: Sequence[Affine], points: np.ndarray, element: np.dtype
) -> tuple[np.ndarray, np.ndarray]:
    """The outputs in a batch, singly, and with shuffled sums; and the size of their terms.

    Phi's sums happen to be exact in some orders, so one program's order says little of another's.
    """
    random = np.random.default_rng(0)
    batch = singly = shuffled = points.astype(element)
    ones = np.ones_like(batch[:1])
    for layer, activation in zip(layers, [*net.activations, None], strict=True):
        mixed, bias = _shuffled(layer, element, random), layer.floats[1].astype(element)[:, None]
        if activation is None:
            terms = (abs(layer.sparse()) @ np.abs(batch) + np.abs(bias)).max(axis=1)
        if _work(layer) == layer.rows * layer.columns:
            dense = layer.dense().astype(element, copy=False)
            one_by_one = np.ascontiguousarray(singly.T)[:, :, None]
            batch, singly = dense @ batch, (dense @ one_by_one)[:, :, 0].T
        else:
            batch = singly = layer.sparse().astype(element) @ batch
        runs = np.stack([batch + bias, singly + bias, mixed @ np.concatenate([shuffled, ones])])
        for kind, rows in neuron_groups(activation, layer.rows).items() if activation else ():
            runs[:, rows] = kind.floats(runs[:, rows] if kind.is_complex else runs.real[:, rows])
        batch, singly, shuffled = runs
    return runs, terms


def _shuffled(layer: Affine, element: np.dtype, random: np.random.Generator) -> Any:
    """W with b as one more column, each row's entries stored, and so added, in a random order."""
    from scipy.sparse import csr_array

    every = np.arange(layer.rows)
    rows = np.concatenate([np.repeat(every, layer.row_lengths), every])
    order = np.argsort(rows + random.random(len(rows)) / 2)
    entries = np.concatenate(layer.floats)[order].astype(element)
    columns = np.concatenate([layer.indices, np.full(layer.rows, layer.columns)])[order]
    starts = layer.starts + np.arange(layer.rows + 1)
    return csr_array((entries, columns, starts), (layer.rows, layer.columns + 1))
