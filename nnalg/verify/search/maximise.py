"""Branch and bound for a maximum: the box with the largest upper bound is cut first.

The boxes that are kept always cover the first ones, provided that `expand` replaces a box only by
parts that cover it. So the largest of their bounds is an upper bound on the maximum, whenever the
work is stopped. A box is whatever `expand` understands. Lower bounds come from points, and are the
caller's.
"""

import heapq
import math
from collections.abc import Callable, Iterable, Sequence
from itertools import count
from typing import Generic, TypeVar

from nnalg.support.clock import Clock

B = TypeVar("B")


class BoxMaximum(Generic[B]):
    def __init__(
        self,
        roots: Iterable[tuple[float, B]],
        expand: Callable[[list[B]], Iterable[Sequence[tuple[float, B]]]],
        batch: int = 1,
    ) -> None:
        """Each box comes after its upper bound.

        `expand` gets up to `batch` boxes, and gives the parts of each, in order. No parts means
        that the box cannot be cut, and its bound then stays.
        """
        self._expand, self._batch = expand, batch
        self._order = count(0, -1)
        self._open: list[tuple[float, int, B]] = []
        self._uncut = -math.inf
        self.steps = 0
        self._add(roots)

    @property
    def upper(self) -> float:
        return -self._open[0][0] if self.can_improve else self._uncut

    @property
    def can_improve(self) -> bool:
        """Whether the box with the largest bound may still be cut."""
        return bool(self._open) and -self._open[0][0] > self._uncut

    @property
    def worst(self) -> B:
        """The box that is cut next."""
        return self._open[0][2]

    def step(self) -> None:
        """Cut the worst boxes. If that raises, they stay as they were."""
        # Only the worst quarter is likely to need cutting at all.
        size = min(self._batch, len(self._open) // 4 + 1)
        taken = [heapq.heappop(self._open) for _ in range(size)]
        try:
            expanded = list(zip(taken, self._expand([box for _, _, box in taken]), strict=True))
            taken = []
        finally:
            for entry in taken:
                heapq.heappush(self._open, entry)
        self.steps += 1
        for (negated, _, _), parts in expanded:
            self._add(parts)
            if not parts:
                self._uncut = max(self._uncut, -negated)

    def run(self, clock: Clock, is_done: Callable[[], bool]) -> None:
        """Step until the caller is content, or the bound can improve no more."""
        while self.can_improve and not is_done():
            clock.check(f"at most {self.upper:.3g}")
            self.step()

    def _add(self, boxes: Iterable[tuple[float, B]]) -> None:
        for bound, box in boxes:
            negated = -math.inf if math.isnan(bound) else -bound
            heapq.heappush(self._open, (negated, next(self._order), box))
