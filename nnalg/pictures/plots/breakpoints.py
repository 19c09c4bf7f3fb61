"""The exact breakpoints of a ReLU network along a plot's axis, so that no spike goes unseen."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from nnalg.algebra.flow import Machine, Values
from nnalg.algebra.layers.activations import Activation
from nnalg.algebra.layers.affine import Affine
from nnalg.algebra.network import Network
from nnalg.passes.values.piecewise import HingeMachine, is_piecewise_linear
from nnalg.pictures.plots.plot_request import PlotRequest
from nnalg.scalars import exact
from nnalg.scalars.hinges import Hinges
from nnalg.support.clock import Clock
from nnalg.support.errors import LimitError, Undecided

MOST_BREAKPOINTS = 4096
#: A first, quick sweep finds those of a simple part even if the second runs out of time.
_FEW_BREAKPOINTS = 32
_SWEEP_SECONDS = 1.0


def breakpoints(request: PlotRequest) -> np.ndarray:
    """Those of the network and of the networks in its target, with a row for each axis."""
    axis, *others = request.axes
    if others or request.is_complex:
        return np.empty((len(request.axes), 0))
    line = [Hinges(exact.ZERO, exact.from_float(value)) for value in request.origin.tolist()]
    line[axis.input] = Hinges(exact.ONE, exact.ZERO)
    ends = exact.from_float(axis.low), exact.from_float(axis.high)
    found: set[float] = set()
    for net in filter(
        is_piecewise_linear, [request.net, *(request.target.networks if request.target else ())]
    ):
        for most in (_FEW_BREAKPOINTS, MOST_BREAKPOINTS):
            sweep = _Sweep(HingeMachine(*ends, most, Clock(_SWEEP_SECONDS)), found)
            with suppress(LimitError, Undecided):
                sweep.note(sweep.run(net, line))
    return np.array([sorted(found)[:: len(found) // (2 * MOST_BREAKPOINTS) + 1]])


class _Sweep(Machine):
    """A value with too many pieces becomes None, and the breakpoints that led to it are kept."""

    def __init__(self, hinges: HingeMachine, found: set[float]) -> None:
        self._hinges, self._found = hinges, found

    def note(self, values: Iterable[Hinges | None]) -> None:
        for value in filter(None, values):
            self._found.update(map(exact.to_float, value.knots))

    def affine(self, layer: Affine, values: Values) -> Sequence[Hinges | None]:
        return [
            self._combined([(weight, values[column]) for column, weight in row], bias)
            for row, bias in zip(layer.exact_rows, layer.exact_bias, strict=True)
        ]

    def _combined(self, terms: list[tuple[exact.Exact, Any]], bias: exact.Exact) -> Hinges | None:
        values = [value for _, value in terms]
        if all(values):
            with suppress(LimitError):
                return self._hinges.checked(Hinges.combined(terms, bias))
        self.note(values)
        return None

    def activate(self, activation: Activation, values: Values) -> Sequence[Hinges | None]:
        return [value and self._activated(activation, value) for value in values]

    def _activated(self, activation: Activation, value: Hinges) -> Hinges | None:
        with suppress(LimitError):
            return self._hinges.activate(activation, (value,))[0]
        self.note([value])
        return None

    def shortcut(self, node: Network, values: Values) -> Sequence[None] | None:
        if any(values):
            with suppress(LimitError):
                self._hinges.shortcut(node, values)
                return None
        self.note(values)
        return [None] * node.output_dim
