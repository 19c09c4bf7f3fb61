"""`optimize`: the same function from fewer neurons."""

from typing import Any

import sympy as sp

from nnalg.algebra.activations import RELU, Activation
from nnalg.algebra.affine import Affine
from nnalg.algebra.certificate import in_input_order
from nnalg.algebra.leaf import Leaf
from nnalg.algebra.network import Network
from nnalg.optimizer.reduction import reduce_other_layer, reduce_relu_layer
from nnalg.optimizer.switching import NeuronBounds, OpenBounds
from nnalg.optimizer.units import PreActivation
from nnalg.passes.lowering.layers import affine_layers
from nnalg.scalars import exact
from nnalg.scalars.ranges import Range, is_rectangle, read_ranges
from nnalg.support import limits
from nnalg.support.clock import Clock
from nnalg.support.errors import NnalgError, brief
from nnalg.verify.search.boxes import rational_bounds

_MOST_ROUNDS = 6


def optimize(net: Network, *ranges: Any) -> Network:
    """A network no larger that computes exactly the same function, everywhere or on the ranges.

    Dead, duplicate and pass-through neurons go, and so do those that are proved never to switch.
    Ranges are written (x, low, high), one for each input, in order. A certificate is kept if the
    ranges contain its own.
    """
    if not isinstance(net, Network):
        raise NnalgError(f"optimize needs a network, not {brief(net)}.")
    net.require_numbers("optimize")
    known = in_input_order(net.certificate, read_ranges(ranges))
    spans = _read_spans(net, known)
    limits.require(
        net.neurons, limits.OPTIMIZED_NEURONS, "neurons to optimize", "Optimize its parts."
    )
    layers = _EditableLayers(net)
    with Clock(task="Optimizing") as clock:
        for _ in range(_MOST_ROUNDS):
            layers.forward(spans, clock)
            before = layers.neurons
            layers.backward(clock)
            if layers.neurons == before:
                break
    smaller = layers.network()
    if net.certificate and all(map(_contains, known, net.certificate.ranges)):
        smaller = smaller.with_certificate(net.certificate)
    sizes = [(option.neurons, option.params) for option in (smaller, net)]
    return smaller if sizes[0] < sizes[1] and smaller.params <= net.params else net


def _contains(outer: Range, inner: Range) -> bool:
    """Whether the function stays the same on `inner`. A rectangle narrows nothing."""
    if is_rectangle(outer):
        return True
    gaps = (inner[1] - outer[1], outer[2] - inner[2])
    return not is_rectangle(inner) and all(g.is_infinite or exact.from_sympy(g) >= 0 for g in gaps)


class _EditableLayers:
    def __init__(self, net: Network) -> None:
        self.inputs = net.input_dim
        self.units = [
            [
                PreActivation(dict(row), bias)
                for row, bias in zip(m.exact_rows, m.exact_bias, strict=True)
            ]
            for m in affine_layers(net)
        ]
        self.activations: list[Activation] = list(net.activations)

    @property
    def neurons(self) -> int:
        return sum(map(len, self.units[:-1]))

    def forward(self, spans: list[OpenBounds], clock: Clock) -> None:
        """Bounds flow forward, and each layer that shrinks can reveal duplicates in the next."""
        sweep, index = NeuronBounds(spans, clock), 0
        while index < len(self.activations):
            clock.check(f"layer {index + 1} of {len(self.activations)}")
            is_relu = self.activations[index] == RELU
            if is_relu:
                sweep.bound(self.units[index])
            if self._reduce(index):
                sweep.advance(self.units[index], is_relu)
                index += 1

    def backward(self, clock: Clock) -> None:
        """What a layer no longer reads, the one before need not make."""
        for index in reversed(range(len(self.activations))):
            clock.check()
            self._reduce(index)

    def network(self) -> Network:
        maps, columns = [], self.inputs
        for units in self.units:
            units = units or [PreActivation({}, exact.ZERO)]  # A layer cannot be empty.
            maps.append(
                Affine.from_rows([u.weights for u in units], [u.bias for u in units], columns)
            )
            columns = len(units)
        return Leaf(maps, self.activations)

    def _reduce(self, index: int) -> bool:
        """Shrink a hidden layer. False if it is gone."""
        units, following = self.units[index : index + 2]
        inputs = len(self.units[index - 1]) if index else self.inputs
        if self.activations[index] == RELU:
            reduced = reduce_relu_layer(inputs, units, following)
        else:
            reduced = reduce_other_layer(units, following) or None
        if reduced is None:
            del self.units[index], self.activations[index]
        else:
            self.units[index] = reduced
        return reduced is not None


def _read_spans(net: Network, ranges: tuple[Range, ...]) -> list[OpenBounds]:
    if not ranges:
        return [(None, None)] * net.input_dim
    net.require_ranges(ranges)
    spans = []
    for symbol, low, high in ranges:
        if low.free_symbols or high.free_symbols:
            raise NnalgError(f"The range of {symbol} must have numbers as ends, not {low}, {high}.")
        if is_rectangle((symbol, low, high)) and RELU in net.kinds:
            raise NnalgError(f"{net.outline()} has a real activation, so its ranges must be real.")
        is_open = is_rectangle((symbol, low, high))
        spans.append(
            (
                None if is_open or low == -sp.oo else rational_bounds(exact.from_sympy(low))[0],
                None if is_open or high == sp.oo else rational_bounds(exact.from_sympy(high))[1],
            )
        )
    return spans
