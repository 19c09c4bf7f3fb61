"""Vectors whose length is a symbol: their entries, and the maximum over a range of them."""

import re
from collections.abc import Callable, Sequence
from typing import Any

import sympy as sp
from sympy.concrete.expr_with_limits import ExprWithLimits
from sympy.logic.boolalg import Boolean

from nnalg.scalars.numbers import Scalar, exact_number
from nnalg.scalars.unevaluated import folded, node, substitute, subterms, with_arguments
from nnalg.support.errors import NnalgError, brief


class Maximum(ExprWithLimits):
    """`Maximum(f, (i, a, b))` is the largest of f for i = a, ..., b. The ends may be symbols."""

    def __new__(cls, function: Scalar, *limits: Any) -> Any:
        is_triple = len(limits) == 1 and isinstance(limits[0], tuple | list | sp.Tuple)
        if not (is_triple and len(limits[0]) == 3 and isinstance(limits[0][0], sp.Symbol)):
            raise NnalgError(
                f"Maximum(f, (i, a, b)) takes a sympy symbol and two ends, not {brief(limits)}."
            )
        index, *ends = limits[0]
        ends = [exact_number(end, "An end of the range of Maximum") for end in ends]
        return node(cls, exact_number(function, "The term of Maximum"), sp.Tuple(index, *ends))

    def _eval_is_extended_real(self) -> bool:
        return True

    def _sympystr(self, printer: Any) -> str:
        return f"Maximum({printer.stringify(self.args, ', ')})"

    def _latex(self, printer: Any) -> str:
        index, low, high, term = map(printer._print, (*self.limits[0], self.function))
        return rf"\max_{{{low} \le {index} \le {high}}}\left({term}\right)"


#: What joins the terms, for each operation over a range.
OVER_RANGE: dict[type, type] = {sp.Sum: sp.Add, sp.Product: sp.Mul, Maximum: sp.Max}


class Entry(sp.Expr):
    """`Entry(X, i)` is X[i] in a claim as read. An array has an entry at every whole index.

    The array X is a symbol. A range or an assumption on it holds for each entry, and at a point
    its value is that of all the entries that the point does not list.
    """

    is_commutative = True
    is_real = True

    @property
    def array(self) -> sp.Symbol:
        return self.args[0]

    @property
    def indices(self) -> tuple[sp.Expr, ...]:
        return tuple(self.args[1:])

    def _sympystr(self, printer: Any) -> str:
        return f"{printer._print(self.array)}[{printer.stringify(self.indices, ', ')}]"

    def _latex(self, printer: Any) -> str:
        indices = ",".join(map(printer._print, self.indices))
        return f"{{{printer._print(self.array)}}}_{{{indices}}}"


def entry_symbol(array: sp.Symbol, indices: Sequence[Any]) -> sp.Symbol:
    """The symbol under which a point lists an entry."""
    return sp.Symbol(f"{array.name}[{', '.join(map(str, indices))}]", **array.assumptions0)


def entry_indices(symbol: sp.Symbol, array: sp.Symbol) -> tuple[int, ...]:
    """The inverse of `entry_symbol`. It is empty for a symbol that is no entry of this array."""
    found = re.fullmatch(re.escape(array.name) + r"\[(-?\d+(?:, -?\d+)*)\]", symbol.name)
    return tuple(map(int, found[1].split(","))) if found else ()


def arrays_in(*roots: sp.Basic) -> set[sp.Symbol]:
    return {part.array for part in subterms(*roots) if isinstance(part, Entry)}


def is_about_each_entry(condition: Boolean, array: sp.Symbol) -> bool:
    return array in subterms(condition, below=lambda p: p.args[isinstance(p, Entry) :])


class BoundIndex(sp.Symbol):
    """It is numbered above those inside its scope, so that equal formulas bind equal symbols."""


def bound(term: Callable[[sp.Symbol], sp.Expr]) -> tuple[sp.Symbol, sp.Expr]:
    """An index, and the term at it."""
    fresh = sp.Dummy("i", integer=True)
    body = term(fresh)
    inner = [int(part.name[1:]) for part in subterms(body) if isinstance(part, BoundIndex)]
    index = BoundIndex(f"i{1 + max(inner, default=0)}", integer=True)
    return index, substitute(body, {fresh: index})


def entries(term: Callable[[sp.Symbol], sp.Expr]) -> sp.Lambda:
    index, body = bound(term)
    return node(sp.Lambda, sp.Tuple(index), body)


class SymbolicVector(sp.Expr):
    """The outputs of a network that has a symbolic number of them: a `Lambda`, and that number."""

    is_commutative = True
    is_extended_real = True
    _iterable = False

    def __getitem__(self, index: Scalar) -> sp.Expr:
        return self.args[0](exact_number(index, "The index of an output"))

    def __iter__(self) -> Any:
        raise NnalgError(f"{brief(self)} has {self.args[1]} entries. Take one, as in net(X)[j].")

    def _sympystr(self, printer: Any) -> str:
        return vector_text(self.args[0], printer)

    _latex = _sympystr


def vector_text(vector: sp.Lambda, printer: Any) -> str:
    """The vector of the X[i] is written X, and that of the net(X)[i] is written net(X)."""
    (index,), body = vector.variables, vector.expr
    if isinstance(body, Entry | sp.Indexed) and body.indices == (index,):
        return str(printer._print(body.args[0]))
    if getattr(body, "index", None) == index and index not in body.args[2].free_symbols:
        return str(body.call_text(printer))
    general = r"\left({}\right)_{{{}}}" if printer.printmethod == "_latex" else "[{} for {}]"
    return general.format(printer._print(body), printer._print(index))


def vectors_in(formula: sp.Basic) -> list[sp.Expr]:
    """The arrays and symbolic vectors that stand in it without an index."""
    parts = subterms(formula, below=_above_vectors)
    return [part for part in parts if isinstance(part, sp.IndexedBase | SymbolicVector)]


def entry_of(formula: sp.Expr, index: Scalar) -> sp.Expr:
    """A formula in vectors is taken entry by entry."""

    def entry(part: Any, arguments: list[sp.Basic]) -> sp.Basic:
        if isinstance(part, sp.IndexedBase | SymbolicVector):
            return part[index]
        return with_arguments(part, arguments) if arguments else part

    return folded(formula, entry, _above_vectors)


def length_of(formula: sp.Basic, same: Callable[[sp.Expr], Any]) -> sp.Expr | None:
    """None if it holds only arrays. `same` puts a length in a form that can be compared."""
    lengths = [part.args[1] for part in vectors_in(formula) if isinstance(part, SymbolicVector)]
    for other in lengths:
        if same(other) != same(lengths[0]):
            raise NnalgError(
                f"Dimensions {lengths[0]} and {other} do not match in {brief(formula)}."
            )
    return lengths[0] if lengths else None


def for_each_entry(kind: type, gap: Callable[[sp.Symbol], sp.Expr], length: sp.Expr) -> Boolean:
    """That `gap(i) kind 0` for i = 0, ..., length - 1. `Ne` denies `Eq`, as it does on tuples."""
    index, term = bound(gap)
    if kind in (sp.Ge, sp.Gt):
        term, kind = node(sp.Mul, -1, term), sp.Le if kind is sp.Ge else sp.Lt
    elif kind in (sp.Eq, sp.Ne):
        term = node(sp.Abs, term)
    return node(kind, node(Maximum, term, sp.Tuple(index, 0, length - 1)), 0)


def _above_vectors(part: sp.Basic) -> Sequence[sp.Basic]:
    return () if isinstance(part, sp.Indexed | sp.IndexedBase | SymbolicVector) else part.args
