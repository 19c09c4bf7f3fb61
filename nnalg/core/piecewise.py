"""Exact piecewise-linear functions of one variable, and a network's own."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Sequence
from functools import cached_property
from operator import itemgetter
from typing import Any

import numpy as np

from nnalg.core import limits
from nnalg.core.activations import Activation
from nnalg.core.affine import Affine
from nnalg.core.clock import Clock
from nnalg.core.construction import Construction
from nnalg.core.errors import NnalgError
from nnalg.core.exact import ONE, ZERO, Exact, sign, to_float
from nnalg.core.flow import Machine, Values
from nnalg.core.network import Network

PIECEWISE_LINEAR = frozenset({"relu", "leaky_relu"})
_ADVICE = "Narrow the range, or use certify or prove, which need no pieces."


class Hinges:
    """slope * x + intercept, plus bend * relu(x - knot) for each (knot, bend), in order."""

    def __init__(
        self, slope: Exact, intercept: Exact, bends: Sequence[tuple[Exact, Exact]] = ()
    ) -> None:
        self.slope, self.intercept, self.bends = slope, intercept, bends

    @classmethod
    def combined(cls, terms: Iterable[tuple[Exact, Hinges]], constant: Exact = ZERO) -> Hinges:
        """A constant plus a weighted sum."""
        slope, scattered = ZERO, []
        for weight, term in terms:
            slope += weight * term.slope
            constant += weight * term.intercept
            scattered += [(knot, weight * bend) for knot, bend in term.bends]
        scattered.sort(key=itemgetter(0))
        merged: list[tuple[Exact, Exact]] = []
        for knot, bend in scattered:
            if merged and not merged[-1][0] < knot:
                bend += merged.pop()[1]
            if sign(bend):
                merged.append((knot, bend))
        return cls(slope, constant, merged)

    @cached_property
    def knots(self) -> list[Exact]:
        return [knot for knot, _ in self.bends]

    @cached_property
    def lines(self) -> list[tuple[Exact, Exact]]:
        """The (slope, intercept) of each piece, from the left."""
        lines = [(self.slope, self.intercept)]
        for knot, bend in self.bends:
            lines.append((lines[-1][0] + bend, lines[-1][1] - bend * knot))
        return lines

    @cached_property
    def heights(self) -> list[Exact]:
        """The value at each knot."""
        return [m * knot + c for knot, (m, c) in zip(self.knots, self.lines, strict=False)]

    @cached_property
    def floats(self) -> tuple[np.ndarray, np.ndarray]:
        """`knots` and `lines`, rounded."""
        lines = [[to_float(slope), to_float(intercept)] for slope, intercept in self.lines]
        return np.array([to_float(knot) for knot in self.knots]), np.array(lines)

    def line_after(self, x: Exact) -> tuple[Exact, Exact]:
        return self.lines[bisect_right(self.knots, x)]

    def __call__(self, x: Exact) -> Exact:
        slope, intercept = self.line_after(x)
        return slope * x + intercept

    def extremes(self, low: Exact, high: Exact) -> tuple[Exact, Exact]:
        inside = self.heights[bisect_right(self.knots, low) : bisect_right(self.knots, high)]
        values = [self(low), *inside, self(high)]
        return min(values), max(values)

    def after(self, inner: Hinges, low: Exact | None, high: Exact | None, most: int) -> Hinges:
        """self(inner(x)) between the ends, which enclose inner's knots. None is an infinite end."""
        values = [None if low is None else inner(low), *inner.heights]
        values.append(None if high is None else inner(high))
        first, bends = None, []
        for index, (slope, intercept) in enumerate(inner.lines):
            crossed = self._lines_crossed(slope, intercept, values[index], values[index + 1])
            if first is None:
                own_slope, own_intercept = self.lines[crossed[0]]
                first = own_slope * slope, own_slope * intercept + own_intercept
                current = first[0]
            limits.require(len(bends) + len(crossed), most, "pieces", _ADVICE)
            for line in crossed:
                if (wanted := self.lines[line][0] * slope) != current:
                    if line == crossed[0]:
                        start = inner.knots[index - 1]
                    else:
                        start = (self.knots[line - (crossed.step > 0)] - intercept) / slope
                    bends.append((start, wanted - current))
                    current = wanted
        assert first is not None
        return Hinges(*first, bends)

    def _lines_crossed(
        self, slope: Exact, intercept: Exact, start: Exact | None, end: Exact | None
    ) -> range:
        """The pieces that a line's values pass through, from `start` to `end`."""
        knots, direction = self.knots, sign(slope)
        if not direction:
            start = end = intercept
        low, high = (start, end) if direction >= 0 else (end, start)
        least = 0 if low is None else bisect_right(knots, low)
        most = max(least, len(knots) if high is None else bisect_left(knots, high))
        return range(least, most + 1) if direction >= 0 else range(most, least - 1, -1)


RELU = Hinges(ZERO, ZERO, [(ZERO, ONE)])


class HingeMachine(Machine):
    """Sweeps the breakpoints through a network, for x between `low` and `high`."""

    def __init__(self, low: Exact | None, high: Exact | None, most: int, clock: Clock) -> None:
        self.low, self.high, self.most, self.clock = low, high, most, clock

    def affine(self, layer: Affine, values: Values) -> Sequence[Hinges]:
        return [
            self.checked(Hinges.combined(((w, values[column]) for column, w in row), bias))
            for row, bias in zip(layer.exact_rows, layer.exact_bias, strict=True)
        ]

    def activate(self, activation: Activation, values: Values) -> Sequence[Hinges]:
        leak = -activation.exact(-ONE)
        function = Hinges(leak, ZERO, [(ZERO, ONE - leak)])
        return [self.through(function, value) for value in values]

    def through(self, function: Hinges, value: Hinges) -> Hinges:
        return self.checked(function.after(value, self.low, self.high, self.most))

    def shortcut(self, node: Network, values: Values) -> None:
        """Refuse at once a construction that is known to have too many pieces."""
        if isinstance(node, Construction) and node.input_dim == 1:
            count = node.least_pieces(*self.extremes(values[0]))
            limits.require(count, self.most, f"pieces in {node.outline()}", _ADVICE)

    def extremes(self, value: Hinges) -> tuple[Exact, Exact]:
        """The least and greatest value, with an infinite end taken as a very distant one."""
        ends = [*value.knots[:1], *value.knots[-1:], self.low or ZERO, self.high or ZERO]
        low = min(ends) - 2**4096 if self.low is None else self.low
        return value.extremes(low, max(ends) + 2**4096 if self.high is None else self.high)

    def checked(self, value: Hinges) -> Hinges:
        self.clock.check(f"{len(value.bends) + 1:,} pieces")
        limits.require(len(value.bends) + 1, self.most, "pieces", _ADVICE)
        return value


def network_hinges(net: Network, low: Exact | None, high: Exact | None) -> Values:
    """The function of each output of a network with one input."""
    net.require_numbers("A list of pieces")
    if net.input_dim != 1:
        raise NnalgError(
            f"Pieces need a network with 1 input, but {net.outline()} has {net.input_dim}. "
            "Restrict it to a line, as in net @ Aff([[1], [0]], [0, 2])."
        )
    if not is_piecewise_linear(net):
        raise NnalgError(f"{net.outline()} is not a real ReLU network, so it has no linear pieces.")
    with Clock(task="Sweeping breakpoints") as clock:
        return HingeMachine(low, high, limits.PIECES, clock).run(net, [Hinges(ONE, ZERO)])


def is_piecewise_linear(net: Any) -> bool:
    return bool(net.kinds <= PIECEWISE_LINEAR and not net.is_complex)
