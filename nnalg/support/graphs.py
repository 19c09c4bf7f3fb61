"""The order in which to visit a graph that shares its parts."""

from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

T = TypeVar("T")


def in_postorder(roots: Sequence[T], below: Callable[[T], Sequence[T]]) -> Iterator[T]:
    """Each object once, after those below it, from left to right and without recursion."""
    seen: dict[int, T] = {}
    pending = [(root, False) for root in reversed(roots)]
    while pending:
        part, is_ready = pending.pop()
        if is_ready:
            yield part
        elif id(part) not in seen:
            seen[id(part)] = part
            pending.append((part, True))
            pending.extend((inner, False) for inner in reversed(below(part)))
