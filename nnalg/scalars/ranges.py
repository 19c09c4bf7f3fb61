"""Reading ranges, which are written as in sympy: (x, low, high)."""

import math
from collections.abc import Sequence
from typing import Any

import sympy as sp

from nnalg.scalars import exact
from nnalg.scalars.numbers import exact_number
from nnalg.scalars.unevaluated import substitute, symbols_in
from nnalg.support.errors import NnalgError, brief

Range = tuple[sp.Symbol, sp.Expr, sp.Expr]


class ByVariable(dict[sp.Symbol, sp.Expr]):
    """Values by symbol. That of an entry such as X[0] is found under the entry too."""

    def __missing__(self, key: Any) -> sp.Expr:
        if not _is_fixed_entry(key):
            raise KeyError(key)
        return self[with_entries_named(key)]


def with_entries_named(formula: sp.Expr) -> sp.Expr:
    """The formula with the symbol "X[0]" for the entry X[0] of an `IndexedBase`, and so on."""
    entries = filter(_is_fixed_entry, symbols_in(formula))
    names = {entry: sp.Symbol(str(entry), **entry.assumptions0) for entry in entries}
    return substitute(formula, names) if names else formula


def _is_fixed_entry(variable: Any) -> bool:
    return isinstance(variable, sp.Indexed) and all(i.is_Integer for i in variable.indices)


def read_ranges(ranges: Sequence[Any]) -> tuple[Range, ...]:
    """Exact ranges, none empty and none against its symbol's assumptions.

    An end may be infinite or hold other symbols. Complex ends are the corners of a rectangle.
    """
    found: dict[str, Range] = {}
    for given in ranges:
        is_triple = isinstance(given, tuple | list | sp.Tuple) and len(given) == 3
        if not is_triple or not (isinstance(given[0], sp.Symbol) or _is_fixed_entry(given[0])):
            raise NnalgError(
                f"A range is written (x, low, high) with a sympy symbol x, not {brief(given)}."
            )
        symbol = with_entries_named(given[0])
        if symbol.name in found:
            raise NnalgError(f"{symbol} has two ranges. Give it one.")
        low, high = (read_end(end, f"An end of the range of {symbol}") for end in given[1:])
        found[symbol.name] = _checked((symbol, low, high))
    return tuple(found.values())


def read_end(end: Any, name: str) -> sp.Expr:
    is_infinite = isinstance(end, float | sp.Expr) and end in (math.inf, -math.inf)
    return (sp.oo if end > 0 else -sp.oo) if is_infinite else exact_number(end, name)


def is_rectangle(given: Range) -> bool:
    return any(end.has(sp.I) for end in given[1:])


def contains(outer: Range, inner: Range) -> bool:
    """Whether one interval or rectangle with numbers as ends holds another."""
    ends = [[end.as_real_imag() for end in given[1:]] for given in (outer, inner)]
    pairs = [*zip(ends[0][0], ends[1][0], strict=True), *zip(ends[1][1], ends[0][1], strict=True)]
    return not any(low != high and _is_negative(high - low) for low, high in pairs)


def _checked(given: Range) -> Range:
    symbol, low, high = given
    shown = f"The range ({symbol}, {low}, {high})"
    sides = zip(low.as_real_imag(), high.as_real_imag(), strict=True)
    for start, end in sides if is_rectangle(given) else [(low, high)]:
        if start == sp.oo or end == -sp.oo or _is_negative(end - start):
            raise NnalgError(f"{shown} is empty. Write the lower end first.")
    if is_rectangle(given):
        if symbol.is_real:
            raise NnalgError(f"{shown} is complex, but {symbol} is declared real.")
        return given
    below_zero = symbol.is_nonnegative and low.is_extended_negative
    above_zero = symbol.is_nonpositive and high.is_extended_positive
    only_zero = symbol.is_zero is False and low.is_zero and high.is_zero
    if below_zero or above_zero or only_zero or symbol.is_real is False:
        raise NnalgError(
            f"{shown} contradicts the assumptions on {symbol}, which sympy has already used to "
            f"simplify. Declare it as Symbol('{symbol}', real=True), or narrow the range."
        )
    if symbol.is_integer and _is_negative(sp.floor(high) - sp.ceiling(low)):
        raise NnalgError(f"{shown} is empty: {symbol} is an integer, and none lies there.")
    return given


def _is_negative(value: sp.Expr) -> bool:
    if value.is_number and value.is_finite:
        return bool(exact.from_sympy(value) < 0)
    return bool(value.is_extended_negative)
