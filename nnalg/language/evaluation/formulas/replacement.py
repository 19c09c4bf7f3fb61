"""Putting a check's variables, or the values of `.subs`, in place of the symbols with their names.

A formula is evaluated again, one operation at a time. So nothing is simplified on the way, and a
branch that the values rule out is not entered.
"""

from collections.abc import Mapping
from functools import partial
from typing import Any

import sympy as sp

from nnalg.algebra.network import Network
from nnalg.algebra.traversal import UnknownName, substituted
from nnalg.language.evaluation.formulas.trace import (
    AFTER,
    CASES,
    SHORT_CIRCUITS,
    Entries,
    Trace,
    flattened,
    with_entries,
)
from nnalg.language.evaluation.formulas.unsimplified import Unsimplified, built, symbols_of
from nnalg.language.evaluation.values import Items


class Substitution:
    def __init__(self, values: Mapping[str, Any], trace: Trace) -> None:
        self._values, self._trace = values, trace
        self._results: dict[Unsimplified, tuple[Any, Entries]] = {}

    def of(self, value: Any) -> Any:
        if not self._values:
            return value
        if isinstance(value, Items) and value.floats is None:
            return type(value)(map(self.of, value))
        if not isinstance(value, Network | sp.Basic | Unsimplified):
            return value
        named = (s for s in symbols_of(value) if s.name in self._values and _is_plain(s))
        changes = {symbol: self._values[symbol.name] for symbol in named}
        if all(old == new for old, new in changes.items()):
            return self._trace.note(value)
        if isinstance(value, Network):
            return self._trace.note_network(substituted(value, changes))
        if isinstance(value, sp.Basic):
            return value.xreplace(changes)
        if value not in self._results:
            with self._trace.apart() as entries:
                self._results[value] = self._trace.note(self._evaluated_again(value)), entries
        result, entries = self._results[value]
        self._trace.include(entries)
        return result

    def include(self, entries: Entries) -> None:
        """Add another trace to this one."""
        if not self._values:
            self._trace.include(entries)
            return
        for entry in flattened(entries):
            unknowns = {s.name for s in symbols_of(entry) if isinstance(s, UnknownName)}
            # A network that is filled in brings its own conditions.
            if unknowns.isdisjoint(self._values) and self.of(entry) is entry:
                self._trace.include([entry])

    def _evaluated_again(self, value: Unsimplified) -> Any:
        operation, operands = value.operation, value.operands
        deferred = [partial(self.of, operand) for operand in operands]
        if operation is AFTER:
            self.include(list(operands[1:]))
            return self.of(operands[0])
        if operation.binds:  # What is noted for the term holds only inside its range.
            limits = [later() for later in deferred[:-1]]
            with self._trace.apart() as entries:
                term = self.of(operands[-1])
            return built(type(value), operation, *limits, with_entries(term, entries))
        if operation is CASES:
            return self._trace.first_case(zip(deferred[::2], deferred[1::2], strict=True))
        for word, short_circuit in SHORT_CIRCUITS.items():
            if operation is short_circuit:
                result = self.of(operands[0])
                for right in deferred[1:]:
                    result = self._trace.short_circuit(word, result, right)
                return result
        return built(type(value), operation, *map(self.of, operands))


def _is_plain(symbol: sp.Symbol) -> bool:
    """Whether it is a number that a program can name, unlike the index of a loop."""
    return not isinstance(symbol, sp.Dummy | UnknownName)
