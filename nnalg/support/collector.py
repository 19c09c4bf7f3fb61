"""Keeping Python's cycle collector out of work that builds many objects and no cycles."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def collector_paused() -> Iterator[None]:
    """The collector would scan a growing tree or stack again and again, and free nothing."""
    if not gc.isenabled():  # Whoever paused it, in this thread or another, will start it again.
        yield
        return
    gc.disable()
    try:
        yield
    finally:
        gc.enable()
