"""Evaluating a formula: each shared part once, only the parts that are needed, and no recursion."""

from collections.abc import Callable, Generator, Iterable
from typing import Any, TypeAlias

import sympy as sp

#: The evaluation of one part. It yields each inner part that it needs, and is sent its value.
Steps: TypeAlias = Generator[sp.Basic, Any, Any]


def evaluated(root: sp.Basic, steps: Callable[[Any], Steps], known: dict[Any, Any]) -> Any:
    """The value of `root`. `known` starts with the values of the symbols, and gains all others.

    An error in an inner part is raised where the part was yielded, as if that were a call.
    """
    if root in known:
        return known[root]
    waiting = [(root, steps(root))]
    value, error = None, None
    while waiting:
        part, running = waiting[-1]
        try:
            needed = running.send(value) if error is None else running.throw(error)
        except StopIteration as finished:
            known[part] = value = finished.value
            error = None
            waiting.pop()
        except Exception as failure:
            error = failure
            waiting.pop()
        else:
            value, error = known.get(needed), None
            if value is None:
                waiting.append((needed, steps(needed)))
    if error is not None:
        raise error
    return value


def values_of(parts: Iterable[sp.Basic]) -> Steps:
    values = []
    for part in parts:
        values.append((yield part))
    return values
