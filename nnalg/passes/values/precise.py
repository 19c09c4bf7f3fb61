"""A network's value at one point, exactly or in balls of any precision."""

from collections.abc import Sequence
from functools import cache
from typing import Any

from flint import acb, ctx

from nnalg.algebra.construction import Construction
from nnalg.algebra.flow import Machine, Values
from nnalg.algebra.layers.activations import Activation
from nnalg.algebra.layers.affine import Affine
from nnalg.algebra.network import Network
from nnalg.passes.values.piecewise import has_only_rectifiers
from nnalg.scalars import exact
from nnalg.scalars.balls import Ball
from nnalg.scalars.exact import Exact
from nnalg.support import limits
from nnalg.support.threads import working_precision

# A ball that is still not finite with this many bits is more likely undefined than cancelling.
_UNDEFINED_BITS = 2**14


class ExactMachine(Machine):
    def activate(self, activation: Activation, values: Values) -> Sequence[Exact]:
        return [activation.exact(value) for value in values]

    def shortcut(self, node: Network, values: Values) -> Sequence[Exact] | None:
        return node.exact_values(values) if isinstance(node, Construction) else None


class BallMachine(Machine):
    """Encloses values at the current precision. Reusing one machine saves converting weights."""

    def __init__(self) -> None:
        self._in_balls = cache(_layer_in_balls)

    def affine(self, layer: Affine, values: Values) -> Sequence[Ball]:
        rows, bias = self._in_balls(layer, ctx.prec)
        return [
            sum((weight * values[column] for column, weight in row), offset)
            for row, offset in zip(rows, bias, strict=True)
        ]

    def activate(self, activation: Activation, values: Values) -> Sequence[Ball]:
        return [activation.ball(value) for value in values]


class PreciseValues:
    """The floats nearest to a network's true values, whatever precision that takes."""

    def __init__(self, net: Network) -> None:
        self._net = net
        self._balls = BallMachine()
        self._bits = 128

    def __call__(self, point: Sequence[Exact]) -> list[complex]:
        if has_only_rectifiers(self._net):
            return self._exactly(point)
        while True:
            with working_precision(self._bits):
                values = self._balls.run(self._net, [exact.to_ball(entry) for entry in point])
            if all(v.rel_accuracy_bits() > 56 or abs(v) < 1e-30 for v in values):
                return [complex(v) if isinstance(v, acb) else float(v) for v in values]
            may_be_undefined = not all(kind.is_total for kind in self._net.kinds)
            is_infinite = self._bits >= _UNDEFINED_BITS and not all(v.is_finite() for v in values)
            if may_be_undefined and is_infinite:
                return self._exactly(point)
            self._bits *= 2
            limits.require(self._bits, limits.PRECISION_BITS, "bits needed for the value")

    def _exactly(self, point: Sequence[Exact]) -> list[complex]:
        return [exact.to_float(value) for value in ExactMachine().run(self._net, point)]


def _layer_in_balls(layer: Affine, bits: int) -> tuple[list[list[tuple[int, Any]]], list[Ball]]:
    with working_precision(bits):
        rows = [[(column, exact.to_ball(w)) for column, w in row] for row in layer.exact_rows]
        return rows, [exact.to_ball(value) for value in layer.exact_bias]
