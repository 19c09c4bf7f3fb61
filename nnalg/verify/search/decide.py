"""Branch and bound for a yes or a no: boxes are cut until a claim is settled on each.

At every moment the settled boxes and the open ones together cover the first box, provided that
`examine` replaces a box only by parts that cover it. So when none is open, the claim holds on all
of it. A box is whatever `examine` understands.
"""

import heapq
import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import count
from typing import Generic, Self, TypeVar

from nnalg.support.clock import Clock

B = TypeVar("B")
R = TypeVar("R")


@dataclass(frozen=True)
class Settled:
    """The claim holds on the whole box."""


@dataclass(frozen=True)
class Split(Generic[B]):
    """Parts that cover the box. The lowest priority goes first, and among equals the newest.

    A constant priority searches depth first, and a box's depth breadth first.
    """

    parts: Sequence[B]
    priority: float = 0.0


@dataclass(frozen=True)
class Stop(Generic[R]):
    """The search ends here: with a counterexample, say, or with None at a box that is too small."""

    result: R | None = None


class BoxDecision(Generic[B, R]):
    def __init__(
        self,
        root: B,
        examine: Callable[[list[B]], Iterable[Settled | Split[B] | Stop[R]]],
        batch: int = 1,
        most_open: float = math.inf,
    ) -> None:
        """`examine` gets up to `batch` boxes, and gives a finding for each, in order.

        With `most_open` boxes open the search turns depth first, which opens few more.
        """
        self._examine, self._batch, self._most_open = examine, batch, most_open
        self._order = count(-1, -1)
        self._open: list[tuple[float, int, B]] = [(-math.inf, 0, root)]
        self._is_stopped = False
        self.examined = self.settled = 0
        #: What a `Stop` carried.
        self.result: R | None = None

    def add(self, roots: Iterable[B]) -> Self:
        """More boxes on which the claim must be settled."""
        for root in roots:
            heapq.heappush(self._open, (-math.inf, next(self._order), root))
        return self

    @property
    def is_proved(self) -> bool:
        return not self._open

    @property
    def is_finished(self) -> bool:
        return self.is_proved or self._is_stopped

    @property
    def lowest_priority(self) -> float:
        return self._open[0][0] if self._open else math.inf

    @property
    def open_boxes(self) -> list[B]:
        return [box for _, _, box in self._open]

    @property
    def progress(self) -> str:
        return f"{self.settled:,} boxes settled, {len(self._open):,} open"

    def step(self) -> None:
        """Examine one batch. If that stops or raises, the whole batch stays open."""
        taken = [heapq.heappop(self._open) for _ in range(min(self._batch, len(self._open)))]
        splits = []
        try:
            findings = self._examine([box for _, _, box in taken])
            for _, finding in zip(taken, findings, strict=True):
                self.examined += 1
                if isinstance(finding, Stop):
                    self._is_stopped, self.result = True, finding.result
                    return
                if not isinstance(finding, Settled):
                    splits.append(finding)
            self.settled += len(taken) - len(splits)
            taken = []
        finally:
            for entry in taken:
                heapq.heappush(self._open, entry)
        for split in splits:
            has_room = len(self._open) < self._most_open and not math.isnan(split.priority)
            priority = split.priority if has_room else -math.inf
            for part in split.parts:
                heapq.heappush(self._open, (priority, next(self._order), part))

    def run(self, clock: Clock, most_boxes: float = math.inf) -> Self:
        """Step until the search is finished, or has examined that many boxes."""
        while not self.is_finished and self.examined < most_boxes:
            clock.check(self.progress)
            self.step()
        return self
