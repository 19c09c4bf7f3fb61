"""What the ranges of whole numbers around an expression say about it."""

from itertools import product
from typing import NamedTuple

import sympy as sp

from nnalg.algebra.whole_numbers import is_never_negative

#: A check goes through a range of up to this many values one by one, in place of an induction.
_SHORT_RANGE = 100
_MOST_RANGES = 4
_MARGIN = sp.Rational(1, 1024)
_SIGNS = {"<": {-1}, "<=": {-1, 0}, "==": {0}, "!=": {-1, 1}, ">=": {0, 1}, ">": {1}}


class WholeRange(NamedTuple):
    """A variable of a check, the index of a loop, or the count of a def that is being traced."""

    symbol: sp.Symbol
    low: sp.Expr
    high: sp.Expr = sp.oo


def is_taken_in_turn(value: sp.Expr, ranges: tuple[WholeRange, ...]) -> bool:
    """Whether it holds a variable of the check that has only a few values."""
    return any(
        not symbol.is_Dummy
        and (high - low).is_Integer
        and low.is_Integer
        and high - low < _SHORT_RANGE
        for symbol, low, high in ranges
        if symbol in value.free_symbols
    )


def is_nonnegative(value: sp.Expr, ranges: tuple[WholeRange, ...]) -> bool:
    """Whether that is known throughout the ranges. Each is counted up or down from an end."""
    used: list[WholeRange] = []
    symbols = set(value.free_symbols)
    for own in reversed(ranges):
        if own.symbol in symbols and len(used) < _MOST_RANGES:
            used.append(own)
            symbols |= own.low.free_symbols | own.high.free_symbols
    for directions in product((1, -1), repeat=len(used)):
        moved, steps = value, {}
        for (symbol, low, high), direction in zip(used, directions, strict=True):
            end = low if direction > 0 else high
            if end.is_integer or (symbol.is_Dummy and not end.is_infinite):
                steps[step := sp.Dummy(integer=True)] = 0
                moved = moved.xreplace({symbol: end + direction * step})
        if is_never_negative(moved, steps):
            return True
    return False


def settled(sign: str, gap: sp.Expr, ranges: tuple[WholeRange, ...]) -> bool | None:
    """Whether `gap sign 0`, if that is the same throughout the ranges."""
    signs = {-1, 0, 1}
    for direction in (1, -1):
        if is_nonnegative(direction * gap - _MARGIN, ranges):
            signs = {direction}
        elif is_nonnegative(direction * gap, ranges):
            signs -= {-direction}
    holds = {own in _SIGNS[sign] for own in signs}
    return holds.pop() if len(holds) == 1 else None
