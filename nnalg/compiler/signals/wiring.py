"""Signals: neurons joined by linear combinations, before they are assigned to layers."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

from nnalg.scalars import exact
from nnalg.scalars.exact import Exact
from nnalg.support.graphs import in_postorder


class Signal:
    """A constant plus multiples of neurons and of other signals. With no terms, an input.

    It stays in [low, high]. The bounds only place knots and offsets: they prove nothing.
    """

    def __init__(
        self,
        terms: Iterable[tuple[Signal | ReluNode, Any]] = (),
        constant: Any = 0.0,
        bounds: tuple[float, float] | None = None,
    ) -> None:
        self.terms = [(source, _exact(weight)) for source, weight in terms if weight]
        self.constant = _exact(constant)
        if bounds is None:
            ends = [scaled_bounds(source, weight) for source, weight in self.terms]
            shift = exact.to_float(self.constant)
            bounds = shift + sum(end[0] for end in ends), shift + sum(end[1] for end in ends)
        self.low, self.high = map(float, bounds)

    @property
    def width(self) -> float:
        return self.high - self.low


class ReluNode:
    """relu(source - knot), or relu(knot - source) if it faces left."""

    def __init__(self, source: Signal, knot: Any, faces_left: bool = False) -> None:
        self.source, self.knot, self.faces_left = source, _exact(knot), faces_left
        position = exact.to_float(self.knot)
        self.low = 0.0
        self.high = max(0.0, position - source.low if faces_left else source.high - position)
        #: Whether it is on with room to spare, so that it can carry its source through the layer.
        self.carries = not faces_left and position <= source.low - source.width / 4


def scaled_bounds(source: Any, weight: Exact) -> tuple[float, float]:
    factor = exact.to_float(weight)
    ends = factor * source.low, factor * source.high
    return min(ends), max(ends)


def signals_in_order(outputs: Sequence[Signal], inputs: Sequence[Signal]) -> list[Signal]:
    """The signals from the inputs to the outputs, each after all that it depends on."""

    def sources(signal: Signal) -> list[Signal]:
        read = (s.source if isinstance(s, ReluNode) else s for s, _ in reversed(signal.terms))
        return [] if signal in inputs else list(dict.fromkeys(read))[::-1]

    return list(in_postorder([*inputs, *outputs], sources))


def _exact(value: Any) -> Exact:
    return exact.from_float(float(value)) if isinstance(value, float | int) else value
