"""One lock over the state that our dependencies keep for the whole process.

FLINT's precision and series length, mpmath's precision and our own caches are shared by all
threads. A thread holds the lock inside `working_precision`, which a `Clock` also enters. Long
work passes the lock on whenever it looks at its clock, so each thread keeps its own deadline.
"""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from threading import Lock, get_ident
from typing import Any, Generic, TypeVar

from flint import ctx

T = TypeVar("T")

DEFAULT_BITS = 53
_SLICE_SECONDS = 0.02


class _ProcessLock:
    """Whoever holds it may change FLINT's settings. Releasing it puts them back."""

    def __init__(self) -> None:
        self.owner: int | None = None
        self.held_since = 0.0
        self._lock = Lock()
        # The next thread waits inside this door, so the holder cannot release and win again.
        self.door = Lock()

    def acquire(self) -> None:
        with self.door:
            self._lock.acquire()
            self._settings = ctx.prec, ctx.cap
            self.owner, self.held_since = get_ident(), time.monotonic()

    def release(self) -> None:
        if self.owner == get_ident():  # Ctrl-C may have ended the wait for it.
            ctx.prec, ctx.cap = self._settings
            self.owner = None
            self._lock.release()

    def drop_other_threads(self) -> None:
        """A forked process has only the thread that forked it."""
        self.door = Lock()
        if self.owner != get_ident():
            self.owner, self._lock = None, Lock()


_LOCK = _ProcessLock()
if os.name == "posix":
    os.register_at_fork(after_in_child=_LOCK.drop_other_threads)


@contextmanager
def working_precision(bits: int = DEFAULT_BITS) -> Iterator[None]:
    """Balls have this many bits in the block. Never yield inside it."""
    is_outermost = _LOCK.owner != get_ident()
    try:
        if is_outermost:
            _LOCK.acquire()
        outer = ctx.prec, ctx.cap
        try:
            ctx.prec = bits
            yield
        finally:
            if _LOCK.owner == get_ident():
                ctx.prec, ctx.cap = outer
    finally:
        if is_outermost:
            _LOCK.release()


@contextmanager
def series_length(terms: int) -> Iterator[None]:
    """Power series keep this many terms in the block."""
    with working_precision(ctx.prec if _LOCK.owner == get_ident() else DEFAULT_BITS):
        ctx.cap = terms
        yield


@contextmanager
def unlocked() -> Iterator[None]:
    """For work that shares nothing: z3 in a context of its own, or a function of the user's."""
    if _LOCK.owner != get_ident():
        yield
        return
    own = ctx.prec, ctx.cap
    try:
        _LOCK.release()
        yield
    finally:
        _LOCK.acquire()
        ctx.prec, ctx.cap = own


def let_others_run() -> None:
    if _LOCK.door.locked() and time.monotonic() - _LOCK.held_since > _SLICE_SECONDS:
        with unlocked():
            pass


class cached_property(Generic[T]):
    """As in `functools` from Python 3.12 on. That of 3.11 has a lock, which deadlocks with ours."""

    def __init__(self, compute: Callable[[Any], T]) -> None:
        self._compute, self.__doc__ = compute, compute.__doc__

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, instance: Any, owner: type | None = None) -> T:
        if instance is None:
            return self  # type: ignore[return-value]
        value: T = instance.__dict__.setdefault(self._name, self._compute(instance))
        return value
