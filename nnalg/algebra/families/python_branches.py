"""Noticing that Python code branches on a symbol.

`n == 3` is simply false for a symbol n, so the other branch would pass for the whole body. While
the body runs, each comparison or look-up of a formula in n by the user's own code is recorded.
"""

import dis
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType
from typing import Any

import sympy as sp

_LIBRARIES = ("nnalg", "sympy")
_LOOK_UPS = ("CONTAINS_OP", "BINARY_SUBSCR", "BINARY_OP")


class _Watcher:
    def __init__(self, symbols: set[sp.Symbol]) -> None:
        self.symbols = symbols
        self.lines: list[int] = []
        self._in_builtin: FrameType | None = None

    def __call__(self, frame: FrameType, event: str, argument: Any) -> None:
        if event != "call":
            self._in_builtin = frame if event == "c_call" else None
        elif (name := frame.f_code.co_name) in ("__eq__", "__ne__", "__hash__"):
            caller = frame.f_back
            if caller is None or caller.f_globals.get("__name__", "").split(".")[0] in _LIBRARIES:
                return
            # A cache hashes its arguments too, and that is no branch.
            operation = dis.opname[caller.f_code.co_code[caller.f_lasti]]
            if name == "__hash__" and caller is not self._in_builtin and operation not in _LOOK_UPS:
                return
            formulas = [value for value in frame.f_locals.values() if isinstance(value, sp.Expr)]
            if any(not self.symbols.isdisjoint(formula.free_symbols) for formula in formulas):
                self.lines.append(caller.f_lineno)


@contextmanager
def comparisons_of(symbols: set[sp.Symbol]) -> Iterator[list[int]]:
    """The lines on which a formula in these symbols is compared. A profiler takes precedence."""
    outer = sys.getprofile()
    if outer is not None and not isinstance(outer, _Watcher):
        yield []
        return
    sys.setprofile(watcher := _Watcher(symbols))
    try:
        yield watcher.lines
    finally:
        sys.setprofile(outer)
