"""Timing, memory and tables for the benchmarks."""

import time
import tracemalloc
from collections.abc import Callable, Iterable, Sequence
from typing import Any


def seconds(call: Callable[[], object], repeats: int = 1) -> float:
    """The shortest wall time of the call."""
    return min(timed(call)[1] for _ in range(repeats))


def timed(call: Callable[[], Any]) -> tuple[Any, float]:
    """The call's result, and its wall time."""
    start = time.perf_counter()
    return call(), time.perf_counter() - start


def peak_bytes(call: Callable[[], object]) -> int:
    """The most memory that Python and NumPy hold at once during the call."""
    tracemalloc.start()
    try:
        call()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print a Markdown table, each row as soon as it is ready."""
    print("| " + " | ".join(header) + " |")
    print("|" + "---|" * len(header))
    for row in rows:
        print("| " + " | ".join(map(_cell, row)) + " |", flush=True)
    print()


def _cell(value: object) -> str:
    if isinstance(value, int):
        return f"{value:,}"
    if isinstance(value, float):
        return f"{value:,.0f}" if 1000 <= value < 1e9 else f"{value:.3g}"
    return str(value)
