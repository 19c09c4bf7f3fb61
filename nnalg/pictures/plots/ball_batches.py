"""A network at many points at once, in balls of the current precision."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from flint import acb, arb

from nnalg.algebra.flow import Values
from nnalg.algebra.layers.activations import Activation
from nnalg.algebra.network import Network
from nnalg.catalog.squares import Phi, phi_value
from nnalg.passes.values.precise import BallMachine
from nnalg.scalars.balls import rational_end

_BALLS_AT_ONCE = 2**21
_FEWEST_POINTS, _MOST_POINTS = 16, 1024


class BallBatch(BallMachine):
    """Each value is an object array with a ball for every point, so the tree is walked once."""

    def __init__(self, net: Network) -> None:
        super().__init__()
        self._net = net

    def __call__(self, inputs: np.ndarray) -> np.ndarray:
        """One row for each output, from one row for each input."""
        fitting = _BALLS_AT_ONCE // (self._net.neurons + 1)
        at_once = min(max(fitting, _FEWEST_POINTS), _MOST_POINTS)
        outputs = np.empty((self._net.output_dim, inputs.shape[1]), dtype=object)
        for start in range(0, inputs.shape[1], at_once):
            some = slice(start, start + at_once)
            for row, values in zip(outputs, self.run(self._net, [*inputs[:, some]]), strict=True):
                row[some] = values
        return outputs

    def activate(self, activation: Activation, values: Values) -> Sequence[Any]:
        return list(map(np.frompyfunc(activation.ball, 1, 1), values))

    def shortcut(self, node: Network, values: Values) -> Sequence[Any] | None:
        if type(node) is not Phi:
            return None

        def square(x: arb) -> arb:
            if not x.is_finite():
                return x
            # No slope of Phi is steeper than 2.
            return arb(phi_value(rational_end(x.mid()), node.hidden)) + arb(0, 2 * x.rad())

        return [np.frompyfunc(square, 1, 1)(values[0])]


def as_balls(values: np.ndarray) -> np.ndarray:
    """An object array of exact balls."""
    balls: np.ndarray = np.frompyfunc(acb if np.iscomplexobj(values) else arb, 1, 1)(values)
    return balls
