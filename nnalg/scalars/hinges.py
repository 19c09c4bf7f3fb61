"""Exact piecewise-linear functions of one variable."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Sequence
from operator import itemgetter

import numpy as np

from nnalg.scalars.exact import ONE, ZERO, Exact, sign, to_float
from nnalg.support import limits
from nnalg.support.clock import charged
from nnalg.support.threads import cached_property

#: For one knot.
_WORK = 2e-6


def require_few_pieces(count: int, most: int) -> None:
    advice = "Narrow the range, or use certify or prove, which need no pieces."
    limits.require(count, most, "pieces", advice)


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
            scattered += [(knot, weight * bend) for knot, bend in charged(term.bends, _WORK)]
        scattered.sort(key=itemgetter(0))
        merged: list[tuple[Exact, Exact]] = []
        for knot, bend in charged(scattered, _WORK):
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
        for knot, bend in charged(self.bends, _WORK):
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
        first = None
        bends: list[tuple[Exact, Exact]] = []
        for index, (slope, intercept) in enumerate(charged(inner.lines, 3 * _WORK)):
            crossed = self._lines_crossed(slope, intercept, values[index], values[index + 1])
            if first is None:
                own_slope, own_intercept = self.lines[crossed[0]]
                first = own_slope * slope, own_slope * intercept + own_intercept
                current = first[0]
            require_few_pieces(len(bends) + len(crossed), most)
            for line in crossed if len(crossed) < 100 else charged(crossed, _WORK):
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
