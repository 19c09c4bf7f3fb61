"""Real arrays with about 100 bits, each held as the sum of two float64 arrays."""

from __future__ import annotations

from typing import Any

import numpy as np

from nnalg.support.threads import cached_property

_SPLITTER = 2.0**27 + 1


class DoubleDouble:
    """Errors are about 2^-100 of the operands, also where a sum cancels."""

    def __init__(self, high: Any, low: Any = 0.0) -> None:
        self.high, self.low = high, low

    @cached_property
    def _halves(self) -> tuple[Any, Any]:
        """Two floats of 26 bits each, whose products are exact."""
        scaled = self.high * _SPLITTER
        top = scaled - (scaled - self.high)
        return top, self.high - top

    def __add__(self, other: DoubleDouble) -> DoubleDouble:
        high = self.high + other.high
        taken = high - self.high
        lost = (self.high - (high - taken)) + (other.high - taken)
        return DoubleDouble(high, lost + self.low + other.low)

    def __neg__(self) -> DoubleDouble:
        return DoubleDouble(-self.high, -self.low)

    def __mul__(self, other: DoubleDouble) -> DoubleDouble:
        high = self.high * other.high
        (a, b), (c, d) = self._halves, other._halves
        lost = a * c - high + a * d + b * c + b * d
        return DoubleDouble(high, lost + self.high * other.low + self.low * other.floats())

    def floats(self) -> Any:
        return self.high + self.low

    def inverse_root(self) -> DoubleDouble:
        """1/sqrt by one Newton step, and 0 at 0."""
        size = self.floats()
        guess = DoubleDouble(np.where(size > 0, size, np.inf) ** -0.5)
        excess = self * (guess * guess)
        return DoubleDouble(guess.high, guess.high * ((1 - excess.high) - excess.low) / 2)

    def row_sums(self) -> DoubleDouble:
        # Entries rounded to a coarse enough grid add up exactly, and so do their remainders.
        total, rest = DoubleDouble(0.0), self.high
        for _ in range(2):
            largest = np.abs(rest).max(axis=1, keepdims=True) * rest.shape[1]
            shift = np.ldexp(4.0, np.frexp(largest)[1])
            coarse = (rest + shift) - shift
            total, rest = total + DoubleDouble(coarse.sum(axis=1)), rest - coarse
        return total + DoubleDouble((rest + self.low).sum(axis=1))
