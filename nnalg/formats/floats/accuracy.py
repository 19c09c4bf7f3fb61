"""The eps of an expression: how far the eps of its constructions moves each output."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import numpy as np

from nnalg.algebra.construction import Construction
from nnalg.algebra.flow import Machine, Values
from nnalg.algebra.layers.activations import Activation
from nnalg.algebra.layers.affine import Affine
from nnalg.algebra.network import Network
from nnalg.algebra.traversal import fold
from nnalg.catalog import Phi
from nnalg.passes.values.float_program import layer_step

_PROBE = 1e-6


def own_eps(node: Network) -> float | None:
    """The eps that a construction was given."""
    if type(node) is Phi:
        eps = node.arguments[1]
    else:
        is_named = isinstance(node, Construction)
        eps = min((eps for _, eps in node.written_pairs), default=None) if is_named else None
    return None if eps is None else max(float(eps), 1e-300)


def smallest_eps(net: Network) -> float | None:
    def combine(node: Network, parts: list[float | None]) -> float | None:
        return min(filter(None, [own_eps(node), *parts]), default=None)

    return fold(net, combine)


def output_eps(net: Network, points: np.ndarray) -> np.ndarray:
    """For each output, its largest move at the (inputs, points) if each construction errs by eps.

    So `1000 * Sqr(3, 0.01)` has 10, and an output that no construction reaches has 0.
    """
    with np.errstate(all="ignore"):
        outputs = _Drift().run(net, [np.stack([row, np.zeros_like(row)]) for row in points])
    drifts = np.abs(np.array(outputs)[:, 1])
    largest: np.ndarray = np.where(np.isfinite(drifts), drifts, 0).max(axis=1)
    return largest


class _Drift(Machine):
    """A value here has two rows: what it is at each point, and how far it moves, to first order."""

    def __init__(self) -> None:
        self._random = np.random.default_rng(0)
        self._step = cache(layer_step)

    def affine(self, layer: Affine, values: Values) -> Sequence[Any]:
        centre, drift = np.stack(values, axis=1)
        return _rows(self._step(layer)(centre), layer.sparse() @ drift)

    def activate(self, activation: Activation, values: Values) -> Sequence[Any]:
        return _rows(*_through(activation.floats, values))

    def shortcut(self, node: Network, values: Values) -> Sequence[Any] | None:
        if not isinstance(node, Construction):
            return None
        centre, drift = _through(node._float_program, values)
        signs = self._random.choice([-1.0, 1.0], drift.shape)
        return _rows(centre, drift + signs * (own_eps(node) or 0))


def _through(function: Callable[[np.ndarray], Any], values: Values) -> tuple[Any, Any]:
    centre, drift = np.stack(values, axis=1)
    size = np.maximum(np.abs(drift).max(axis=0), 1e-300)
    step = _PROBE * np.maximum(1, np.abs(centre).max(axis=0))
    moved = function(centre + drift / size * step)
    result = function(centre)
    return result, (moved - result) / step * size


def _rows(centre: np.ndarray, drift: np.ndarray) -> list[np.ndarray]:
    return list(np.stack([centre, drift], axis=1))
