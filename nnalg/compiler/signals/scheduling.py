"""From a graph of signals to layers.

Each neuron goes in the first layer that it can. A value that is needed later crosses a layer in one
neuron, shifted so that it is never negative. Values that only end up in the same sum are added as
early as possible, so that they cross together.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import NamedTuple

from flint import fmpq

from nnalg.algebra.layers.affine import Affine
from nnalg.algebra.leaf import Leaf
from nnalg.algebra.network import Network
from nnalg.algebra.nodes import Compose
from nnalg.compiler.signals.wiring import ReluNode, Signal, scaled_bounds, signals_in_order
from nnalg.scalars import exact
from nnalg.scalars.exact import ONE, ZERO, Exact
from nnalg.support.clock import spend


@dataclass
class _PartialSum:
    """What is known of a signal so far, in terms of the latest layer."""

    weights: dict[int, Exact] = field(default_factory=dict)
    constant: Exact = ZERO
    low: float = 0.0
    high: float = 0.0

    def add(self, other: _PartialSum, factor: Exact) -> None:
        for column, weight in other.weights.items():
            self.weights[column] = self.weights.get(column, ZERO) + factor * weight
        self.constant += factor * other.constant
        low, high = scaled_bounds(other, factor)
        self.low, self.high = self.low + low, self.high + high


class _Bank(NamedTuple):
    """The neurons of one layer that read one value: (knot, faces left) for each."""

    form: _PartialSum
    knots: list[tuple[Exact, bool]]
    scale: fmpq = ONE


class ScheduleSize(NamedTuple):
    neurons: int
    params: int
    depth: int
    nonzeros: int


class Schedule:
    def __init__(self, inputs: Sequence[Signal], outputs: Sequence[Signal]) -> None:
        self._input_count = len(inputs)
        sinks = [Signal([(output, ONE)]) for output in outputs]
        self._order = signals_in_order(sinks, inputs)
        self._read_graph(set(inputs), sinks)
        self._held = {s: _PartialSum({i: ONE}, ZERO, s.low, s.high) for i, s in enumerate(inputs)}
        self._finished = set(inputs)
        self._layers: list[list[_Bank]] = []
        for layer in range(self._last):
            self._next_layer(layer, self._combine(layer))
        self._combine(self._last)
        self._results = [self._held[sink] for sink in sinks]

    @property
    def size(self) -> ScheduleSize:
        hidden = [sum(len(bank.knots) for bank in banks) for banks in self._layers]
        widths = [self._input_count, *hidden, len(self._results)]
        return ScheduleSize(
            neurons=sum(hidden),
            params=sum((before + 1) * after for before, after in pairwise(widths)),
            depth=len(hidden) + 1,
            nonzeros=sum(len(b.form.weights) * len(b.knots) for bs in self._layers for b in bs),
        )

    def network(self, in_floats: bool = True) -> Network:
        """One leaf for each hidden layer. If `in_floats`, each lowered weight is a float64.

        A power of two scales each neuron's input to a size near 1. That changes no rounding.
        """
        columns, leaves, scales = self._input_count, [], [ONE] * self._input_count
        spread: list[Affine] = []
        for banks in [*self._layers, [_Bank(form, []) for form in self._results]]:
            spend(2e-5 * sum(len(bank.knots) + len(bank.form.weights) for bank in banks))
            weights = [
                {i: w * bank.scale / scales[i] for i, w in bank.form.weights.items()}
                for bank in banks
            ]
            scales = [scale for bank in banks for scale in [bank.scale] * len(bank.knots)]
            constants = [ZERO if bank.knots else bank.form.constant for bank in banks]
            if in_floats:
                weights = [{i: _nearest(w) for i, w in row.items()} for row in weights]
                constants = list(map(_nearest, constants))
            gather = Affine.from_rows(weights, constants, columns)
            if spread or gather.selection != list(range(columns)) or not self._layers:
                leaves.append(Leaf([*spread, gather]))
            spread = [_spread(banks, in_floats)]
            columns = spread[0].rows
        return Compose(*reversed(leaves)) if len(leaves) > 1 else leaves[0]

    def _read_graph(self, inputs: set[Signal], sinks: list[Signal]) -> None:
        #: The layer after which a signal is complete, and the one after which it is first read.
        self._ready: dict[Signal, int] = {}
        self._due: dict[Signal, float] = {}
        self._readers: dict[Signal, dict[Signal, Exact]] = defaultdict(dict)
        self._neurons: dict[Signal, dict[ReluNode, list[tuple[Signal, Exact]]]] = defaultdict(dict)
        self._awaited: dict[Signal, set[Signal]] = defaultdict(set)
        for signal in self._order:
            ready = 0
            for source, weight in () if signal in inputs else signal.terms:
                if isinstance(source, ReluNode):
                    self._neurons[source.source].setdefault(source, []).append((signal, weight))
                    ready = max(ready, self._ready[source.source] + 1)
                else:
                    readers = self._readers[source]
                    readers[signal] = readers.get(signal, ZERO) + weight
                    self._awaited[signal].add(source)
                    ready = max(ready, self._ready[source])
            self._ready[signal] = ready
        self._last = max(self._ready[sink] for sink in sinks)
        self._sinks = set(sinks)
        for signal in reversed(self._order):
            first = self._ready[signal] if self._neurons[signal] else self._last
            self._due[signal] = min([first, *(self._due[r] for r in self._readers[signal])])

    def _combine(self, layer: int) -> dict[Signal, _PartialSum]:
        """Add signals into their readers. Returns those that the next layer's neurons read."""
        held, read = self._held, {}
        spend(1e-6 * len(self._order))
        for signal in self._order:
            if signal not in self._finished and self._ready[signal] <= layer:
                self._finish(signal)
            if signal not in held or signal in self._sinks:
                continue
            form, readers = held[signal], self._readers[signal]
            has_carrier = False
            if signal in self._finished:
                if self._ready[signal] == layer and self._neurons[signal]:
                    read[signal] = form
                    has_carrier = any(neuron.carries for neuron in self._neurons[signal])
                for reader in [r for r in readers if r in held or self._due[r] <= layer]:
                    self._pass_on(signal, reader)
                if len(readers) == 1 and not has_carrier:
                    self._pass_on(signal, *readers)
            elif len(readers) == 1 and not self._neurons[signal]:
                [(reader, weight)] = readers.items()
                held.setdefault(reader, _PartialSum()).add(held.pop(signal), weight)
            if signal in self._finished and not readers:
                del held[signal]
        return read

    def _finish(self, signal: Signal) -> None:
        if self._awaited[signal]:
            return
        self._finished.add(signal)
        form = self._held.setdefault(signal, _PartialSum())
        constant = exact.to_float(signal.constant)
        form.add(_PartialSum({}, signal.constant, constant, constant), ONE)
        # A signal with one reader may have passed on a part already, so its bounds do not apply.
        if len(self._readers[signal]) != 1 or self._neurons[signal]:
            form.low, form.high = signal.low, signal.high

    def _pass_on(self, signal: Signal, reader: Signal) -> None:
        weight = self._readers[signal].pop(reader)
        self._held.setdefault(reader, _PartialSum()).add(self._held[signal], weight)
        self._awaited[reader].remove(signal)

    def _next_layer(self, layer: int, read: dict[Signal, _PartialSum]) -> None:
        banks, count = [], 0
        held: dict[Signal, _PartialSum] = defaultdict(_PartialSum)
        for signal, form in (read | self._held).items():
            spend(2e-5 * (1 + len(self._neurons[signal])))
            neurons = self._neurons[signal] if signal in read else {}
            knots = [(neuron.knot, neuron.faces_left) for neuron in neurons]
            for column, (neuron, readers) in enumerate(neurons.items(), start=count):
                for reader, weight in readers:
                    held[reader].add(_PartialSum({column: ONE}, ZERO, 0.0, neuron.high), weight)
            if signal in self._held and not any(form.weights.values()):
                held[signal].add(form, ONE)
            elif signal in self._held:
                carrier = next((i for i, n in enumerate(neurons) if n.carries), len(knots))
                if carrier == len(knots):
                    knots.append((carrying_knot(form.low, form.high), False))
                carried = _PartialSum(
                    {count + carrier: ONE}, knots[carrier][0], form.low, form.high
                )
                held[signal].add(carried, ONE)
            if knots:
                banks.append(_Bank(form, knots, _scale_for(form, [knot for knot, _ in knots])))
                count += len(knots)
        for form in held.values():
            form.weights = {column: weight for column, weight in form.weights.items() if weight}
        self._held = dict(held)
        self._layers.append(banks)


def carrying_knot(low: float, high: float) -> fmpq:
    """A short binary number, well below the range."""
    room = max(high - low, abs(low) * 2.0**-20) or 1.0
    step = 2.0 ** math.floor(math.log2(room / 2))
    return exact.from_float(math.floor((low - room / 4) / step) * step)


def _scale_for(form: _PartialSum, knots: Sequence[Exact]) -> fmpq:
    places = list(map(exact.to_float, knots))
    size = max(form.high - min(places), max(places) - form.low)
    return fmpq(2) ** -round(math.log2(size)) if 0 < size < math.inf else ONE


def _spread(banks: Sequence[_Bank], in_floats: bool) -> Affine:
    """The map from each bank's value, less its constant, to its neurons."""
    rows, biases = [], []
    for column, (form, knots, scale) in enumerate(banks):
        constant = form.constant
        if in_floats and knots:
            # On this grid the subtraction is exact for short knots, so they stay evenly spaced.
            largest = max(abs(exact.to_float(v)) for v in [constant, *(k for k, _ in knots)])
            grid = fmpq(2) ** (math.frexp(largest)[1] - 52)
            constant = exact.floor(constant / grid + fmpq(1, 2)) * grid
        for knot, faces_left in knots:
            sign = -ONE if faces_left else ONE
            rows.append({column: sign})
            bias = sign * scale * (constant - knot)
            biases.append(_nearest(bias) if in_floats else bias)
    return Affine.from_rows(rows, biases, len(banks))


def _nearest(value: Exact) -> fmpq:
    return exact.from_float(exact.to_float(value))
