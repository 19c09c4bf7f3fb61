"""Deadlines, budgets of work, and progress on a terminal.

Work is counted by the code that does it, from the sizes of its data, so the count is the same on a
busy machine. One unit is roughly a second of one idle core. Every choice of what to try next, and
for how long, goes by work. The wall clock only ends a run.
"""

import math
import sys
import time
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from contextvars import ContextVar
from copy import copy
from dataclasses import dataclass
from itertools import chain
from numbers import Real
from typing import Any, Self, TypeVar

from nnalg.support.errors import NnalgError, Undecided, brief
from nnalg.support.threads import let_others_run, working_precision

T = TypeVar("T")

#: The work of one pass through a loop that calls `check`.
_STEP = 1e-4
_ITEMS_AT_ONCE = 1000
_QUIET_SECONDS = 1.0
# A fast machine does more work than its timeout suggests, so this share is always still expected.
_ALWAYS_EXPECTED = 0.1

_current: ContextVar["Clock | None"] = ContextVar("clock", default=None)


class OutOfTime(Undecided):
    """The deadline has passed, or a budget of work is spent."""


@dataclass
class _Run:
    """What a clock has in common with its shares, and with the clocks that start inside it."""

    work: float = 0.0
    #: When to start showing progress.
    shown_from: float = math.inf
    status: Any = None

    def show(self, task: str, progress: str) -> None:
        from rich.console import Console
        from rich.text import Text

        if self.status is None:
            self.status = Console(stderr=True).status(Text(task))
            self.status.start()
        if progress:
            self.status.update(Text(f"{task}: {progress}"))

    def hide(self) -> None:
        if self.status is not None:
            self.status.stop()
        self.shown_from, self.status = math.inf, None


class Clock:
    """A deadline in seconds, and a budget of work.

    Inside `with`, the clock is the current one: `spend` charges it, a new clock keeps to its
    limits too, and a run that passes a second shows its progress on a terminal. Never yield
    inside it.
    """

    def __init__(
        self, timeout: Any = math.inf, task: str = "Working", work: float = math.inf
    ) -> None:
        if isinstance(timeout, bool) or not isinstance(timeout, Real) or not float(timeout) > 0:
            raise NnalgError(f"timeout must be a positive number of seconds, not {brief(timeout)}.")
        outer = _current.get()
        self.task, self.timeout = task, float(timeout)
        self._run: _Run = outer._run if outer else _Run()
        self._started, self._work_before = time.monotonic(), self._run.work
        self._deadline: float = self._started + self.timeout
        #: The counts of the run's work at which this clock stops, and at which it expects to.
        self._limit: float = self._run.work + work
        self._horizon: float = self._run.work + (work if work < math.inf else self.timeout)
        self._exits: list[ExitStack] = []
        if outer is not None:
            if outer._deadline < self._deadline:
                self._deadline, self.timeout = outer._deadline, outer.timeout
            if outer._limit < math.inf:
                self._limit = min(self._limit, outer._limit)
                self._horizon = min(self._horizon, outer._limit)

    @property
    def remaining(self) -> float:
        """Seconds to the deadline, for a solver that cannot call `check`. Shares have the same."""
        return self._deadline - time.monotonic()

    @property
    def work(self) -> float:
        """The work done since this clock started."""
        return self._run.work - self._work_before

    @property
    def work_left(self) -> float:
        """What is left of the budget. It is infinite if only the deadline ends this clock."""
        return max(self._limit - self._run.work, 0.0)

    @property
    def is_over(self) -> bool:
        return self._run.work >= self._limit or self.remaining < 0

    def share(self, fraction: float, at_most: float = math.inf) -> "Clock":
        """A clock for one step. Its budget is a fraction of the work that is still expected."""
        now = self._run.work
        expected = max(self._horizon - now, (self._horizon - self._work_before) * _ALWAYS_EXPECTED)
        step = self._restarted()
        step._horizon = min(now + expected * fraction, now + at_most, self._limit)
        step._limit = step._horizon if fraction < 1 else min(now + at_most, self._limit)
        return step

    def overtime(self) -> "Clock":
        """A clock for collecting the results of a run, which may pass the deadline by a little."""
        step = self._restarted()
        step._deadline += max(0.6, self.timeout / 15)
        step._limit = math.inf
        return step

    def spend(self, work: float, progress: str = "") -> None:
        """Count work, and raise `OutOfTime` past a limit. `progress` is shown on a terminal."""
        self._run.work += work
        self._require_time()
        if self._run.work >= self._limit:
            raise OutOfTime("the share of the time for this step ran out")
        if time.monotonic() > self._run.shown_from:
            self._run.show(self.task, progress)

    def check(self, progress: str = "") -> None:
        """`spend` the work of one short step."""
        self.spend(_STEP, progress)

    def _require_time(self) -> None:
        let_others_run()
        if time.monotonic() > self._deadline:
            raise OutOfTime(f"time ran out after {self.timeout:.3g} s")

    def _restarted(self) -> "Clock":
        step = copy(self)
        step._started, step._work_before, step._exits = time.monotonic(), self._run.work, []
        return step

    def __enter__(self) -> Self:
        with ExitStack() as exits:
            exits.enter_context(working_precision())
            exits.callback(_current.reset, _current.set(self))
            if self._run.shown_from == math.inf and sys.stderr is not None and sys.stderr.isatty():
                self._run.shown_from = self._started + _QUIET_SECONDS
                exits.callback(self._run.hide)
            self._exits.append(exits.pop_all())
        return self

    def __exit__(self, *exception: object) -> None:
        self._exits.pop().close()


def spend(work: float) -> None:
    """Count work on the current clock, if any, and raise `OutOfTime` past its deadline.

    This is for arithmetic that is handed no clock. A spent budget shows at the next `check`.
    """
    if (clock := _current.get()) is not None:
        clock._run.work += work
        clock._require_time()


def charged(items: Sequence[T], work: float) -> Iterable[T]:
    """The items of a loop, each charged to the current clock as that much work."""
    if len(items) <= _ITEMS_AT_ONCE:
        spend(len(items) * work)
        return items
    starts = range(0, len(items), _ITEMS_AT_ONCE)
    return chain.from_iterable(charged(items[at : at + _ITEMS_AT_ONCE], work) for at in starts)
