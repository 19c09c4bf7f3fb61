"""The reader's rules for arrays, and for comparisons of whole vectors."""

from collections.abc import Mapping, Sequence
from typing import Any

import sympy as sp
from sympy.logic.boolalg import Boolean

from nnalg.algebra.application import Application, Held
from nnalg.algebra.parameters import bare
from nnalg.algebra.traversal import Rewriting
from nnalg.scalars.arrays import (
    Entry,
    arrays_in,
    entry_indices,
    entry_of,
    for_each_entry,
    length_of,
    vectors_in,
)
from nnalg.scalars.ranges import Range
from nnalg.scalars.unevaluated import (
    folded,
    formula_text,
    node,
    substitute,
    subterms,
    with_arguments,
)
from nnalg.support.errors import NnalgError, Undecided

ArrayNames = Mapping[sp.IndexedBase, sp.Symbol]
ArrayClaim = tuple[Boolean, list[Range], list[Boolean]]


def with_vectors_compared(condition: Boolean) -> Boolean:
    """Each comparison of vectors becomes one of their largest difference with 0."""

    def rewritten(part: sp.Basic, arguments: list[sp.Basic]) -> sp.Basic:
        part = with_arguments(part, arguments)
        if not part.is_Relational or not vectors_in(part):
            return part
        if (length := length_of(part, bare)) is None:
            raise NnalgError(
                f"{formula_text(part)} compares a whole array. Compare an entry, as in X[i], or "
                "give all entries a range, as in (X, 0, 1)."
            )
        gap = node(sp.Add, part.lhs, node(sp.Mul, -1, part.rhs))
        return for_each_entry(part.func, lambda index: entry_of(gap, index), length)

    return folded(condition, rewritten) if vectors_in(condition) else condition


class _IntoEntries(Rewriting):
    """Each X[i] among a network's weights becomes an `Entry` of the symbol for X."""

    def __init__(self, changes: Mapping[sp.Expr, Any], names: ArrayNames) -> None:
        super().__init__(changes)
        self._names, self._only_omitted = names, False
        self.symbols |= {array.label for array in names}

    def __call__(self, formula: sp.Expr) -> sp.Expr:
        formula = super().__call__(formula)
        indexed = (part for part in formula.atoms(sp.Indexed) if part.base in self._names)
        return formula.xreplace({p: node(Entry, self._names[p.base], *p.indices) for p in indexed})

    def also(self, changes: Mapping[sp.Expr, Any]) -> Rewriting:
        return _IntoEntries({**self._given, **changes}, self._names)


def arrays_in_weights(*conditions: Boolean) -> set[sp.IndexedBase]:
    """Those that some network reads at an index that is no number."""
    held = (part for part in subterms(*conditions) if isinstance(part, Held))
    entries = (s for own in held for s in own.net.free_symbols if isinstance(s, sp.Indexed))
    return {entry.base for entry in entries if not all(i.is_number for i in entry.indices)}


def with_entries_in_weights(condition: Boolean, names: ArrayNames) -> Boolean:
    rewriting = _IntoEntries({}, names)

    def rewritten(part: sp.Basic, arguments: list[Any]) -> sp.Basic:
        if isinstance(part, Held):
            return Held(rewriting.network(part.net))
        if isinstance(part, Application) and arguments[0] != part.args[0]:
            if list(part.args[3]) != list(sp.ordered(part.net.free_symbols)):
                raise Undecided(f"the weights of {formula_text(part)} could not be read")
            arguments[3] = sp.Tuple(*sp.ordered(arguments[0].net.free_symbols))
        return with_arguments(part, arguments)

    return folded(condition, rewritten) if names else condition


def with_one_form_of_entries(
    read: ArrayClaim, arrays: Sequence[sp.Symbol], symbols: Sequence[sp.Symbol]
) -> ArrayClaim:
    """An array with a symbolic index has only `Entry` nodes. Any other has only symbols."""
    claim, ranges, given = read
    indexed = arrays_in(claim, *given, *(end for own in ranges for end in own[1:]))
    for array in arrays:
        own = {s: indices for s in symbols if (indices := entry_indices(s, array))}
        if array in indexed:
            nodes = {s: node(Entry, array, *indices) for s, indices in own.items()}
            given = [*given, *(c for r in ranges if r[0] in own for c in _conditions(*r))]
            claim, *given = (substitute(part, nodes) for part in (claim, *given))
            kept = (r for r in ranges if r[0] not in own)
            ranges = [(s, substitute(a, nodes), substitute(b, nodes)) for s, a, b in kept]
        else:
            ends = next(r[1:] for r in ranges if r[0] == array)
            ranged = {r[0] for r in ranges}
            given = [*given, *(c for s in own if s in ranged for c in _conditions(s, *ends))]
            ranges = [r for r in ranges if r[0] != array]
            ranges += [(s, *ends) for s in own if s not in ranged]
    return claim, ranges, given


def entry_ranges(ranges: Sequence[Range], symbols: Sequence[sp.Symbol]) -> list[Range]:
    """For each of these symbols that is an entry of an array, the range of that array."""
    return [(s, *ends) for array, *ends in ranges for s in symbols if entry_indices(s, array)]


def written_entry(symbol: sp.Symbol, originals: Mapping[sp.Symbol, sp.Expr]) -> sp.Expr | None:
    """The user's own X[i], if the symbol is an entry of an array."""
    for array, written in originals.items():
        if isinstance(written, sp.IndexedBase) and (indices := entry_indices(symbol, array)):
            return written[indices]
    return None


def _conditions(symbol: sp.Symbol, low: sp.Expr, high: sp.Expr) -> list[Boolean]:
    sides = ((sp.Ge, low), (sp.Le, high))
    return [node(kind, symbol, end) for kind, end in sides if not end.is_infinite]
