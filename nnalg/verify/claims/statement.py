"""Where a claim must hold."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import sympy as sp
from sympy.logic.boolalg import Boolean

from nnalg.algebra.parameters import written_out
from nnalg.scalars.numbers import without_floats
from nnalg.scalars.ranges import Range, is_rectangle, read_ranges
from nnalg.support.errors import NnalgError, brief


@dataclass(frozen=True)
class Statement:
    """A claim for all values of its symbols in `ranges` that satisfy `given`.

    It has no floats. Each symbol has a range: those that the user gave come first, in order, and
    the others run from -oo to oo. Each symbol is real by its assumptions, unless its range is a
    complex rectangle. What the assumptions say about signs is also spelled out in `given`.
    """

    claim: Boolean
    ranges: tuple[Range, ...]
    given: tuple[Boolean, ...]
    #: The user's own symbol, for each one here.
    originals: dict[sp.Symbol, sp.Symbol]

    @property
    def symbols(self) -> tuple[sp.Symbol, ...]:
        return tuple(symbol for symbol, _, _ in self.ranges)

    def domain_text(self) -> str:
        bounded = (r for r in self.ranges if r[1:] != (-sp.oo, sp.oo))
        sides = [f"{symbol} in [{brief(low)}, {brief(high)}]" for symbol, low, high in bounded]
        return ", ".join(
            [*sides, *(brief(condition) for condition in self.given if condition != sp.true)]
        )

    def __str__(self) -> str:
        return " for ".join(filter(None, [brief(self.claim, 400), self.domain_text()]))


def read_statement(claim: Any, ranges: Sequence[Any], given: Any = ()) -> Statement:
    conditions = list(given) if isinstance(given, list | tuple | set) else [given]
    parts = sp.Tuple(
        _read_condition(claim, "The claim"),
        *(_read_condition(condition, "A condition in given") for condition in conditions),
    )
    known = read_ranges(ranges)
    stand_ins = real_stand_ins(parts.free_symbols | sp.Tuple(*known).free_symbols, known)
    ranged = {symbol for symbol, _, _ in known}
    unranged = [(s, -sp.oo, sp.oo) for s in sp.ordered(stand_ins) if s not in ranged]
    changes = {old: new for old, new in stand_ins.items() if old != new}
    real_claim, *real_given = (_renamed(part, changes) for part in parts)
    real_given += [sign for symbol in stand_ins.values() for sign in _sign_conditions(symbol)]
    return Statement(
        real_claim,
        tuple(tuple(sp.Tuple(*r).xreplace(changes)) for r in [*known, *unranged]),
        tuple(real_given),
        {new: old for old, new in stand_ins.items()},
    )


def _renamed(condition: Boolean, changes: dict[sp.Symbol, sp.Symbol]) -> Boolean:
    """A relation keeps its two sides, even where sympy could now decide it."""
    if condition.is_Relational:
        return condition.func(*(side.xreplace(changes) for side in condition.args), evaluate=False)
    return condition.xreplace(changes)


def real_stand_ins(symbols: set[sp.Symbol], ranges: Sequence[Range]) -> dict[sp.Symbol, sp.Symbol]:
    """A real symbol for each that has no rectangle as its range."""
    by_name: dict[str, sp.Symbol] = {}
    for symbol in sp.ordered(symbols):
        if not symbol.is_Dummy and by_name.setdefault(symbol.name, symbol) != symbol:
            raise NnalgError(
                f"Two different symbols are both named {symbol}: their assumptions differ. "
                "Use one symbol throughout."
            )
    complex_symbols = {given[0] for given in ranges if is_rectangle(given)}
    stand_ins = {}
    for symbol in symbols:
        if symbol.is_real or symbol in complex_symbols:
            stand_ins[symbol] = symbol
        elif symbol.is_real is False or symbol._assumptions_orig.get("complex"):
            raise NnalgError(
                f"{symbol} is declared complex, so it needs a rectangle as its range, such as "
                f"({symbol}, -1-1j, 1+1j). A symbol with no assumptions counts as real."
            )
        else:
            stand_ins[symbol] = type(symbol)(symbol.name, **symbol.assumptions0, real=True)
    return stand_ins


def _read_condition(condition: Any, name: str) -> Boolean:
    if isinstance(condition, bool | np.bool_ | np.ndarray):
        raise NnalgError(
            f"{name} is already the Python value {brief(condition)}, so a verdict on it would be "
            "worthless. Write Eq(a, b) for a == b, and net.exact(x) for the rounded net(x)."
        )
    if not isinstance(condition, Boolean) or condition.is_Symbol:
        raise NnalgError(
            f"{name} must be a sympy relation such as Eq(a, b) or a <= b, not {brief(condition)}."
        )
    return without_floats(written_out(condition).replace(_compares_tuples, _entry_by_entry))


def _compares_tuples(part: sp.Basic) -> bool:
    return isinstance(part, sp.Eq | sp.Ne) and any(isinstance(a, sp.Tuple) for a in part.args)


def _entry_by_entry(relation: Boolean) -> Boolean:
    left, right = (side if isinstance(side, sp.Tuple) else [side] for side in relation.args)
    if len(left) != len(right):
        raise NnalgError(
            f"Dimensions {len(left)} and {len(right)} do not match in {brief(relation)}."
        )
    return (sp.And if isinstance(relation, sp.Eq) else sp.Or)(*map(relation.func, left, right))


def _sign_conditions(symbol: sp.Symbol) -> list[Boolean]:
    """Unevaluated, because sympy would simplify each to true."""
    for holds, relation in (
        (symbol.is_positive, sp.Gt),
        (symbol.is_negative, sp.Lt),
        (symbol.is_zero, sp.Eq),
        (symbol.is_nonnegative, sp.Ge),
        (symbol.is_nonpositive, sp.Le),
        (symbol.is_zero is False and symbol.is_real, sp.Ne),
    ):
        if holds:
            return [relation(symbol, 0, evaluate=False)]
    return []
