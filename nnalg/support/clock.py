"""Deadlines for long work, and its progress on a terminal."""

import math
import sys
import time
from contextlib import ExitStack
from numbers import Real
from typing import Any, Self

from nnalg.support.errors import NnalgError, Undecided, brief
from nnalg.support.threads import let_others_run, working_precision

_QUIET_SECONDS = 1.0


class OutOfTime(Undecided):
    """The deadline has passed."""


class Clock:
    """A deadline. Inside `with`, work that passes a second shows its progress on a terminal."""

    def __init__(self, timeout: Any = math.inf, task: str = "Working") -> None:
        if isinstance(timeout, bool) or not isinstance(timeout, Real) or not float(timeout) > 0:
            raise NnalgError(f"timeout must be a positive number of seconds, not {brief(timeout)}.")
        self.task = task
        self.timeout: float = float(timeout)
        self._started = time.monotonic()
        self._shows_progress = False
        self._status: Any = None
        self._parent: Clock | None = None

    @property
    def elapsed(self) -> float:
        return time.monotonic() - self._started

    @property
    def remaining(self) -> float:
        return self.timeout - self.elapsed

    def share(self, fraction: float, at_most: float = math.inf) -> "Clock":
        """A clock for one step, with a fraction of the time that is left."""
        step = Clock(max(min(self.remaining * fraction, at_most), 1e-9), self.task)
        step._parent = self
        return step

    def check(self, progress: str = "") -> None:
        """Raise `OutOfTime` past the deadline. `progress` replaces the line on the terminal."""
        let_others_run()
        if self._parent is not None:
            self._parent.check(progress)
        if self.remaining < 0:
            raise OutOfTime(f"time ran out after {self.timeout:.3g} s")
        if self._shows_progress and self.elapsed > _QUIET_SECONDS:
            self._show(progress)

    def _show(self, progress: str) -> None:
        from rich.console import Console
        from rich.text import Text

        if self._status is None:
            self._status = Console(stderr=True).status(Text(self.task))
            self._status.start()
        if progress:
            self._status.update(Text(f"{self.task}: {progress}"))

    def __enter__(self) -> Self:
        self._shows_progress = sys.stderr is not None and sys.stderr.isatty()
        self._held = ExitStack()
        self._held.enter_context(working_precision())
        return self

    def __exit__(self, *exception: object) -> None:
        self._held.close()
        self._shows_progress = False
        if self._status is not None:
            self._status.stop()
            self._status = None
