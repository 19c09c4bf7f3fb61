"""Noticing that Python code branches on a symbol.

`n == 3` is simply false for a symbol n, so the other branch would pass for the whole body. While
the body runs, each comparison or look-up of a formula in n by the user's own code is recorded. So
is each question that sympy answers otherwise for a symbol than for some number in its place.
"""

import dis
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from types import FrameType
from typing import Any

import sympy as sp

from nnalg.algebra.network import Network

_LIBRARIES = ("nnalg", "sympy")
_LOOK_UPS = ("CONTAINS_OP", "BINARY_SUBSCR", "BINARY_OP")
_COMPARISONS = frozenset(["__eq__", "__ne__", "__hash__", "equals"])
#: These take a symbol for the variable of a polynomial, so that gcd(n, 6) is 1.
_ON_POLYNOMIALS = frozenset(
    {"gcd", "lcm", "gcd_list", "lcm_list", "gcdex", "cofactors", "div", "quo", "rem", "invert"}
    | {"fraction", "numer", "denom", "as_numer_denom"}
)
#: sympy's name for the code behind `is_even`, `is_positive` and the other assumptions.
_ASSUMPTION = "getit"


class _Watcher:
    def __init__(self, symbols: set[sp.Symbol]) -> None:
        self.symbols = symbols
        self.found: list[str] = []
        self._in_builtin: FrameType | None = None

    def __call__(self, frame: FrameType, event: str, argument: Any) -> None:
        name = frame.f_code.co_name
        if event != "call":
            self._in_builtin = frame if event == "c_call" else None
            if event == "return" and name == _ASSUMPTION and argument is None:
                self._note(frame, "asks what sympy does not know of a symbol")
        elif name in _COMPARISONS:
            if name != "__hash__" or self._is_look_up(frame.f_back):
                self._note(frame, "has a comparison")
        elif name in _ON_POLYNOMIALS and _is_library(frame):
            self._note(frame, f"calls {name}, which takes a symbol for no number")

    def _is_look_up(self, caller: FrameType | None) -> bool:
        """A cache hashes its arguments too, and that is no branch."""
        if caller is None or caller is self._in_builtin:
            return True
        return dis.opname[caller.f_code.co_code[caller.f_lasti]] in _LOOK_UPS

    def _note(self, frame: FrameType, what: str) -> None:
        caller = frame.f_back
        if caller is None or _is_library(caller):
            return
        if not self.symbols.isdisjoint(symbols_held(frame.f_locals.values())):
            self.found.append(f"Line {caller.f_lineno} {what}.")


def _is_library(frame: FrameType) -> bool:
    return frame.f_globals.get("__name__", "").split(".")[0] in _LIBRARIES


def symbols_held(values: Iterable[Any]) -> set[sp.Symbol]:
    """The symbols of the formulas and networks among these values, and in lists of them."""
    found: set[sp.Symbol] = set()
    for value in values:
        if isinstance(value, sp.Expr | Network):
            found |= value.free_symbols
        elif isinstance(value, list | tuple):
            found |= symbols_held(value)
    return found


@contextmanager
def branches_on(symbols: set[sp.Symbol]) -> Iterator[list[str]]:
    """A sentence for each branch on these symbols. A profiler takes precedence."""
    outer = sys.getprofile()
    if outer is not None and not isinstance(outer, _Watcher):
        yield []
        return
    sys.setprofile(watcher := _Watcher(symbols))
    try:
        yield watcher.found
    finally:
        sys.setprofile(outer)
