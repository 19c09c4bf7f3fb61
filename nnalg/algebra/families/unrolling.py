"""Building the member of a family at a number, however deep the recursion.

A call that is nested too deeply gives up, is built on its own, and the calls that waited for it
start again and find it done. So Python's stack stays short.
"""

from collections.abc import Callable, Hashable
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np

from nnalg.algebra.network import Network
from nnalg.support import limits
from nnalg.support.clock import spend
from nnalg.support.errors import NnalgError

T = TypeVar("T")

_DEEPEST = 25  # calls on Python's stack
_WORK_PER_CALL = 1e-4


class MalformedFamily(NnalgError):
    """A family does not end, lacks a base case, or has mismatched dimensions."""


@dataclass(frozen=True)
class MemberCall:
    family: Any
    count: int
    arguments: tuple[Any, ...]
    build: Callable[[], Network]


class _Postponed(BaseException):
    """It passes through the user's own `except Exception`."""


class _Unrolling:
    def __init__(self) -> None:
        self.built: dict[Hashable, tuple[MemberCall, Network]] = {}
        self.traces: dict[Hashable, tuple[Any, Any]] = {}
        #: The count of the innermost call of each family that has not returned.
        self.counts: dict[Hashable, int] = {}
        self.depth = self.started = 0

    def outermost(self, call: MemberCall) -> Network:
        pending: list[tuple[MemberCall, dict[Hashable, int]]] = [(call, {})]
        while pending:
            current, self.counts = pending[-1]
            try:
                net = self.nested(current)
                pending.pop()
            except _Postponed as postponed:
                pending.append((postponed.args[0], postponed.args[1]))
                _require_few_members([waiting for waiting, _ in pending[-3:]])
        return net

    def nested(self, call: MemberCall) -> Network:
        key = (call.family, call.count, argument_key(call.arguments))
        if key in self.built:
            return self.built[key][1]
        name, outer = call.family.name, self.counts
        if call.count >= outer.get(call.family, call.count + 1):
            raise does_not_end(name, outer[call.family], call.count)
        if self.depth >= _DEEPEST:
            raise _Postponed(call, outer)
        spend(_WORK_PER_CALL)
        self.started += 1
        limits.require(self.started // 2, limits.FAMILY_MEMBERS, f"members of {name} to build")
        self.depth, self.counts = self.depth + 1, {**outer, call.family: call.count}
        try:
            self.built[key] = call, call.build()
        finally:
            self.depth, self.counts = self.depth - 1, outer
        return self.built[key][1]


def _require_few_members(calls: list[MemberCall]) -> None:
    """A count that falls by equal steps shows early how many members it will need."""
    if len(calls) == 3 and all(call.family is calls[0].family for call in calls):
        first, second, third = (call.count for call in calls)
        if first - second == second - third > 0:
            needed = (third - calls[0].family.least) * _DEEPEST // (first - second)
            limits.require(
                needed, limits.FAMILY_MEMBERS, f"members of {calls[0].family.name} to build"
            )


_RUNNING: ContextVar[_Unrolling | None] = ContextVar("unrolling", default=None)


def unrolled(call: MemberCall) -> Network:
    if (running := _RUNNING.get()) is not None:
        return running.nested(call)
    token = _RUNNING.set(running := _Unrolling())
    try:
        return running.outermost(call)
    finally:
        _RUNNING.reset(token)


def caller_count(family: Any) -> int | None:
    """The count of the member that is being built, if one of this family is."""
    running = _RUNNING.get()
    return running.counts.get(family) if running else None


def traced_once(family: Any, arguments: tuple[Any, ...], trace: Callable[[], T]) -> T:
    """A family's trace. Its calls are no part of the recursion around it, which then reuses it."""
    traces = running.traces if (running := _RUNNING.get()) else {}
    if (key := (family, argument_key(arguments))) not in traces:
        token = _RUNNING.set(None)
        try:
            traces[key] = arguments, trace()
        finally:
            _RUNNING.reset(token)
    result: T = traces[key][1]
    return result


def does_not_end(name: str, count: Any, needed: Any) -> NnalgError:
    return MalformedFamily(
        f"The family {name} does not end: {name}({count}) needs {name}({needed}). "
        "Each call must have a smaller count than its caller."
    )


def lacks_base_case(name: str, count: Any, needed: Any, least: int) -> NnalgError:
    return MalformedFamily(
        f"The family {name} lacks a base case: {name}({count}) needs {name}({needed}), and the "
        f"first is {name}({least}). Give a base case for {count} too."
    )


def argument_key(value: Any) -> Hashable:
    if isinstance(value, list | tuple):
        return type(value), *map(argument_key, value)
    if isinstance(value, dict):
        return dict, *map(argument_key, value.items())
    if isinstance(value, np.ndarray):
        return value.dtype, value.shape, argument_key(value.tolist())
    return (type(value), value) if isinstance(value, Hashable) else id(value)
