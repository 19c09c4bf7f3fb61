"""`optimize`: the same function from fewer neurons."""

from contextlib import suppress
from copy import copy
from typing import Any

import sympy as sp

from nnalg.algebra.certificates.certificate import carried_over, in_input_order
from nnalg.algebra.layers.activations import RELU, LayerActivation, each_neuron, layer_activation
from nnalg.algebra.layers.affine import Affine
from nnalg.algebra.leaf import Leaf
from nnalg.algebra.network import Network
from nnalg.optimizer.reduction import reduce_mixed_layer, reduce_other_layer, reduce_relu_layer
from nnalg.optimizer.switching import NeuronBounds, OpenBounds
from nnalg.optimizer.units import ENTRY_WORK, PreActivation
from nnalg.passes.lowering.layers import affine_layers
from nnalg.scalars import exact
from nnalg.scalars.ranges import Range, contains, is_rectangle, read_ranges
from nnalg.support import limits
from nnalg.support.clock import Clock, OutOfTime, spend
from nnalg.support.errors import NnalgError, brief
from nnalg.verify.search.boxes import rational_bounds

TIMEOUT = 300
_MOST_ROUNDS = 6


def optimize(net: Network, *ranges: Any, timeout: float = TIMEOUT) -> Network:
    """A network no larger that computes exactly the same function, everywhere or on the ranges.

    Dead, duplicate and pass-through neurons go, and so do those that are proved never to switch.
    Ranges are written (x, low, high), one for each input, in order. A certificate is kept if the
    ranges contain its own. At the timeout, the result has the savings that were found so far.
    """
    if not isinstance(net, Network):
        raise NnalgError(f"optimize needs a network, not {brief(net)}.")
    net.require_numbers("optimize")
    known = in_input_order(net.certificate, read_ranges(ranges))
    spans = _read_spans(net, known)
    limits.require(
        net.neurons, limits.OPTIMIZED_NEURONS, "neurons to optimize", "Optimize its parts."
    )
    clock = Clock(timeout, "Optimizing")
    try:
        with clock:
            layers = _EditableLayers(net)
            with suppress(OutOfTime):
                layers.shrink(spans, clock)
        with clock.overtime():
            smaller = layers.network()
    except OutOfTime:
        return net
    if net.certificate and all(map(_keeps_function, known, net.certificate.ranges)):
        smaller = smaller.with_certificate(carried_over(net.certificate, smaller))
    sizes = [(option.neurons, option.params) for option in (smaller, net)]
    return smaller if sizes[0] < sizes[1] and smaller.params <= net.params else net


def _keeps_function(given: Range, certified: Range) -> bool:
    """A rectangle narrows nothing, so the function then stays the same everywhere."""
    return is_rectangle(given) or contains(given, certified)


class _EditableLayers:
    """They compute the same function whenever the work is stopped."""

    def __init__(self, net: Network) -> None:
        self.inputs = net.input_dim
        self.units: list[list[PreActivation]] = []
        for layer in affine_layers(net):
            self.units.append([])
            for row, bias in zip(layer.exact_rows, layer.exact_bias, strict=True):
                spend(ENTRY_WORK * len(row))
                self.units[-1].append(PreActivation(dict(row), bias))
        self.activations: list[LayerActivation] = list(net.activations)

    @property
    def neurons(self) -> int:
        return sum(map(len, self.units[:-1]))

    def shrink(self, spans: list[OpenBounds], clock: Clock) -> None:
        for _ in range(_MOST_ROUNDS):
            self.forward(spans, clock)
            before = self.neurons
            self.backward(clock)
            if self.neurons == before:
                return

    def forward(self, spans: list[OpenBounds], clock: Clock) -> None:
        """Bounds flow forward, and each layer that shrinks can reveal duplicates in the next."""
        bounds, index = NeuronBounds(spans, clock), 0
        while index < len(self.activations):
            clock.check(f"layer {index + 1} of {len(self.activations)}")
            if any(self._are_relus(index)):
                bounds.bound(self.units[index])
            if self._reduce(index):
                bounds.advance(self.units[index], self._are_relus(index))
                index += 1

    def _are_relus(self, index: int) -> list[bool]:
        kinds = each_neuron(self.activations[index], len(self.units[index]))
        return [kind == RELU for kind in kinds]

    def backward(self, clock: Clock) -> None:
        """What a layer no longer reads, the one before need not make."""
        for index in reversed(range(len(self.activations))):
            clock.check()
            self._reduce(index)

    def network(self) -> Network:
        maps, columns = [], self.inputs
        for units in self.units:
            spend(ENTRY_WORK * len(units))
            units = units or [PreActivation({}, exact.ZERO)]  # A layer cannot be empty.
            maps.append(
                Affine.from_rows([u.weights for u in units], [u.bias for u in units], columns)
            )
            columns = len(units)
        return Leaf(maps, self.activations)

    def _reduce(self, index: int) -> bool:
        """Shrink a hidden layer. False if it is gone."""
        units, following = self.units[index], list(map(copy, self.units[index + 1]))
        inputs = len(self.units[index - 1]) if index else self.inputs
        if (activation := self.activations[index]) == RELU:
            reduced = reduce_relu_layer(inputs, units, following)
        elif isinstance(activation, tuple):
            kept, kinds = reduce_mixed_layer(activation, units, following)
            reduced, self.activations[index] = kept or None, layer_activation(kinds or [RELU])
        else:
            reduced = reduce_other_layer(units, following) or None
        self.units[index + 1] = following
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
