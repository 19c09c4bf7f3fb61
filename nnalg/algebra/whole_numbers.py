"""Facts about counts such as n - 2 or ceiling(n/2), for every whole n.

Floors, ceilings and remainders of linear terms are linear on each residue class of their
denominator. There sympy's own rules for signs settle the question.
"""

from collections.abc import Iterator, Mapping
from itertools import product
from math import lcm

import sympy as sp

from nnalg.algebra.parameters import in_plain_symbols, whole
from nnalg.scalars.numbers import Size

_MOST_CLASSES = 256


def is_always_zero(value: Size) -> bool:
    """Whether the value is known to be 0 wherever it exists."""
    counts = _counts_in(sp.S(value))
    return all(case == 0 for case in _on_residue_classes(value, dict.fromkeys(counts)))


def is_never_negative(value: Size, least: Mapping[sp.Symbol, int | None]) -> bool:
    """Whether the value is known to be at least 0, with these whole numbers from their least on."""
    return all(case.is_nonnegative for case in _on_residue_classes(value, least))


def is_always_whole(value: Size, least: Mapping[sp.Symbol, int | None]) -> bool:
    return all(case.is_integer for case in _on_residue_classes(value, least))


def _counts_in(value: sp.Expr) -> set[sp.Symbol]:
    """The symbols that must be whole for the value to exist."""
    counted = {function.args[0] for function in value.atoms(whole)}
    return {symbol for symbol in value.free_symbols if symbol.is_integer or symbol in counted}


def _on_residue_classes(value: Size, least: Mapping[sp.Symbol, int | None]) -> Iterator[sp.Expr]:
    value = in_plain_symbols(sp.S(value))
    # sympy's own rules for Mod are not to be trusted.
    value = value.replace(sp.Mod, lambda a, b: a - b * sp.floor(a / b))
    steps = value.atoms(sp.floor, sp.ceiling)
    period = lcm(*(number.q for step in steps for number in step.atoms(sp.Rational)))
    symbols = [symbol for symbol in least if value.has(symbol)]
    period = period if period ** len(symbols) <= _MOST_CLASSES else 1
    lowest = {
        symbol: period * sp.Dummy(integer=True, nonnegative=None if low is None else True)
        + (low or 0)
        for symbol, low in least.items()
    }
    for residues in product(range(period), repeat=len(symbols)):
        moved = {s: lowest[s] + residue for s, residue in zip(symbols, residues, strict=True)}
        yield sp.expand(value.xreplace(moved))
