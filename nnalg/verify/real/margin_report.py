"""What an unfinished search knows about a claim's margin. It explains, and never decides.

The margin at a point is by how much the claim holds there: b - a for a <= b, the least over an
`and` and the greatest over an `or`. A `given` condition that fails counts as an alternative.
"""

import math
from collections.abc import Sequence
from textwrap import shorten
from typing import Any

import sympy as sp

from nnalg.verify.search.decide import BoxDecision


class MarginReport:
    def __init__(self, symbols: Sequence[sp.Symbol]) -> None:
        self._symbols = symbols
        self._lower, self._source = -math.inf, ""
        self._sampled = math.inf
        self._place: Sequence[float] = ()

    def bounded(self, boxes: BoxDecision[Any, Any], method: str) -> None:
        """Note a search whose priorities are lower bounds on the margin."""
        if (lower := min(boxes.lowest_priority, 0.0)) >= self._lower:
            self._lower, self._source = lower, f"{method}: {boxes.progress}"

    def sampled(self, margin: float, place: Sequence[float]) -> None:
        if margin < self._sampled:
            self._sampled, self._place = margin, place

    def steps(self) -> list[str]:
        steps = []
        if self._lower > -math.inf:
            # Two more per mille keep the bound true when it is rounded to four digits.
            lower = f"{self._lower * 1.002:.4g}"
            steps.append(f"the claim's margin is proved to be at least {lower} ({self._source})")
        if self._sampled < math.inf:
            pairs = zip(self._symbols, self._place, strict=True)
            place = shorten(", ".join(f"{symbol} = {x:.6g}" for symbol, x in pairs), 120)
            steps.append(f"the least margin sampled is {self._sampled:.4g}, near {place}")
        return steps
