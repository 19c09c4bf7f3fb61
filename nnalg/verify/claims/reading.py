"""The one reader: from what a user wrote to the claim as read.

The result has the same value as the input at every point, and has none where the input has none.
Numbers become exact, symbols real, and sets, tuples and short sums are written out. Nothing is
simplified, and a node that is not known here is refused.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import sympy as sp
from sympy.concrete.expr_with_limits import ExprWithLimits
from sympy.functions.elementary.piecewise import ExprCondPair
from sympy.logic.boolalg import Boolean

from nnalg.algebra.application import Application, Held
from nnalg.algebra.families.sizes_of import Measured
from nnalg.algebra.parameters import SizeFunction, omitted
from nnalg.algebra.traversal import UnknownName, substituted
from nnalg.scalars import exact
from nnalg.scalars.arrays import OVER_RANGE, Entry, arrays_in, entry_indices
from nnalg.scalars.functions.function_table import FUNCTIONS
from nnalg.scalars.numbers import exact_float
from nnalg.scalars.ranges import Range, is_rectangle, read_ranges
from nnalg.scalars.sequences import SequenceTerm
from nnalg.scalars.unevaluated import (
    After,
    AndThen,
    NoValue,
    OrElse,
    after,
    folded,
    formula_text,
    no_value,
    node,
    simplified,
    substitute,
    subterms,
    symbols_in,
    with_arguments,
)
from nnalg.support.clock import spend
from nnalg.support.errors import LimitError, NnalgError, Undecided, brief
from nnalg.verify.claims.array_reading import (
    arrays_in_weights,
    with_entries_in_weights,
    with_one_form_of_entries,
    with_vectors_compared,
)
from nnalg.verify.claims.connectives import CONNECTIVES, compared, connected, membership
from nnalg.verify.claims.equivalence import Equivalent

_WRITTEN_OUT_TERMS = 1000
_WORK_PER_NODE = 2e-5
_CONSTANTS = (sp.pi, sp.E, sp.I, sp.oo, -sp.oo, sp.true, sp.false)
_OPERATIONS = (sp.Add, sp.Mul, sp.Pow, sp.Piecewise, ExprCondPair, After)
_KEPT = (AndThen, OrElse, sp.And, sp.Or, sp.ITE, sp.Tuple)
#: Their arguments are not all formulas, so their rules choose which to read.
_READ_WHOLE = (sp.Indexed, sp.Integral, *OVER_RANGE, sp.Lambda, sp.Contains, sp.MatrixBase, NoValue)


class ReadIntegral(NamedTuple):
    """A formula in the variables of the ranges alone, over a box with numbers as ends."""

    integrand: sp.Expr
    ranges: tuple[Range, ...]


@dataclass(frozen=True)
class ReadClaim:
    """A claim for all values of its symbols in `ranges` that satisfy `given`, not simplified.

    Each symbol has a range: those that the user gave come first, in order, and the others run
    from -oo to oo. Each symbol is real by its assumptions, unless its range is a rectangle.
    """

    claim: Boolean
    ranges: tuple[Range, ...]
    given: tuple[Boolean, ...]
    #: The user's own symbol or array entry, for each symbol here.
    originals: dict[sp.Symbol, sp.Expr]
    #: Whether functions take their principal complex values. If not, every part must be real.
    is_complex: bool
    #: The formulas at which equivalent networks are compared, if the caller named them.
    inputs: tuple[sp.Expr, ...] | None = None
    #: Each integral stands in the claim as a symbol, which has no range yet.
    integrals: dict[sp.Symbol, ReadIntegral] = field(default_factory=dict)

    @property
    def symbols(self) -> tuple[sp.Symbol, ...]:
        return tuple(symbol for symbol, _, _ in self.ranges)


def read_claim(
    claim: Any,
    ranges: Sequence[Any],
    given: Any = (),
    inputs: Sequence[sp.Expr] | None = None,
    is_complex: bool = False,
) -> ReadClaim:
    conditions = list(given) if isinstance(given, list | tuple | set) else [given]
    _require_condition(claim, "The claim")
    for condition in conditions:
        _require_condition(condition, "A condition in given")
    checked = read_ranges(list(map(_with_plain_symbols, ranges)))
    reader = _Reader({own[0] for own in checked if is_rectangle(own)})
    known, of_ends = [], []
    for written, known_range in zip(ranges, checked, strict=True):
        pairs = zip(written, known_range, strict=True)
        symbol, *ends = (a if isinstance(a, sp.Basic) else b for a, b in pairs)
        symbol, ends = reader.symbol(symbol), list(map(reader.read, ends))
        if reader.integrals:
            raise Undecided("an Integral cannot be the end of a range: write a condition in given")
        known.append((symbol, *map(simplified, ends)))
        of_ends += [after(sp.true, end) for end in ends if not end.is_Atom]
    names = {array: reader.alias(array) for array in arrays_in_weights(claim, *conditions)}
    parts = (with_entries_in_weights(with_vectors_compared(c), names) for c in [claim, *conditions])
    read, *read_given = map(reader.read, parts)
    read_inputs = None if inputs is None else tuple(map(reader.read, inputs))
    arrays = [s for s, written in reader.originals.items() if isinstance(written, sp.IndexedBase)]
    read, known, read_given = with_one_form_of_entries(
        (read, known, [*of_ends, *read_given]), arrays, list(reader.originals)
    )
    indexed = arrays_in(read, *read_given, *(end for own in known for end in own[1:]))
    if any(reader.symbol(array) not in indexed for array in names):
        raise Undecided("an array among the weights must also stand, with an index, in a formula")
    plain = {s for s in reader.originals if s not in arrays}
    plain -= {s for s in plain for array in indexed if entry_indices(s, array)}
    others = sp.ordered((plain | indexed) - {symbol for symbol, _, _ in known})
    return ReadClaim(
        read,
        (*known, *((symbol, -sp.oo, sp.oo) for symbol in others)),
        tuple(read_given),
        reader.originals,
        is_complex or reader.is_complex,
        read_inputs,
        {symbol: integral for integral, symbol in reader.integrals.items()},
    )


def real_stand_ins(symbols: Iterable[sp.Symbol], ranges: Sequence[Range]) -> dict[Any, sp.Symbol]:
    """A real symbol for each that has no rectangle as its range."""
    reader = _Reader({own[0] for own in ranges if is_rectangle(own)})
    return {symbol: reader.read(symbol) for symbol in sp.ordered(symbols)}


def _require_condition(condition: Any, name: str) -> None:
    if isinstance(condition, bool | np.bool_ | np.ndarray):
        raise NnalgError(
            f"{name} is already the Python value {brief(condition)}, so a verdict on it would be "
            "worthless. Write Eq(a, b) for a == b, and net.exact(x) for the rounded net(x)."
        )
    if not isinstance(condition, Boolean) or condition.is_Symbol:
        text = formula_text(condition) if isinstance(condition, sp.Basic) else brief(condition)
        raise NnalgError(f"{name} must be a sympy relation such as Eq(a, b) or a <= b, not {text}.")


def _with_plain_symbols(given: Any) -> Any:
    """A range in the form that `read_ranges` checks."""
    if not isinstance(given, tuple | list | sp.Tuple):
        return given
    given = [_plain_symbol(e) if isinstance(e, sp.IndexedBase) else e for e in given]
    formulas = [entry for entry in given if isinstance(entry, sp.Basic)]
    plain = {entry: _plain_symbol(entry) for entry in symbols_in(*formulas)}
    return tuple(simplified(substitute(e, plain)) if isinstance(e, sp.Basic) else e for e in given)


def _plain_symbol(entry: sp.Expr) -> sp.Symbol:
    return entry if isinstance(entry, sp.Symbol) else sp.Symbol(str(entry), **entry.assumptions0)


def _is_tuple(part: sp.Basic) -> bool:
    return isinstance(part, sp.Tuple) and not isinstance(part, ExprCondPair)


def _integral_text(part: sp.Integral) -> str:
    plain = {variable: sp.Symbol(variable.name) for variable in part.variables}
    return formula_text(with_arguments(part, [substitute(own, plain) for own in part.args]))


def _refusal(part: sp.Basic) -> Undecided:
    return Undecided(f"{formula_text(part)} is outside what the methods can bound")


class _Integrated(sp.Dummy):
    """The variable or the value of an integral. It prints without a mark."""

    def _sympystr(self, printer: Any) -> str:
        return str(self.name)


class _Reader:
    def __init__(self, complex_symbols: set[sp.Symbol]) -> None:
        self._complex_symbols = complex_symbols
        self.is_complex = bool(complex_symbols)
        self.originals: dict[sp.Symbol, sp.Expr] = {}
        self._stand_ins: dict[sp.Expr, sp.Symbol] = {}
        self._by_name: dict[str, sp.Expr] = {}
        self._indices: dict[sp.Symbol, sp.Symbol] = {}
        self.integrals: dict[ReadIntegral, sp.Symbol] = {}
        self._integrated: dict[tuple[str, int], sp.Symbol] = {}
        # Equal parts become one object, so that comparing them never walks a tree.
        self._shared: dict[sp.Basic, sp.Basic] = {}
        self._networks: dict[tuple[Held, sp.Tuple], sp.Basic] = {}

    def read(self, root: sp.Basic) -> Any:
        def shared(part: sp.Basic, arguments: list[Any]) -> sp.Basic:
            spend(_WORK_PER_NODE)
            result = self._rule(part, arguments)
            return self._shared.setdefault(result, result)

        def below(part: sp.Basic) -> Sequence[sp.Basic]:
            return () if isinstance(part, _READ_WHOLE) else part.args

        return folded(root, shared, below)

    def _rule(self, part: Any, arguments: list[Any]) -> Any:
        kind = sp.Tuple if _is_tuple(part) else part.func
        if isinstance(part, sp.Indexed) and not all(i.is_number for i in part.indices):
            return node(Entry, self.symbol(part.base), *map(self.read, part.indices))
        if isinstance(part, sp.Symbol | sp.Indexed):
            return self.symbol(part)
        if isinstance(part, _READ_WHOLE):
            return self._whole(part)
        if part.is_Atom:
            return self._atom(part)
        if part.is_Relational:
            return compared(kind, *arguments)
        if kind in CONNECTIVES or kind in _KEPT:
            if kind is not sp.Tuple and any(argument.is_Symbol for argument in arguments):
                raise _refusal(part)
            return with_arguments(part, arguments) if kind in _KEPT else connected(kind, arguments)
        if kind is Application or kind is Equivalent:
            return self._with_networks(part, arguments)
        if kind is After:
            return after(*(self._held(a) if isinstance(a, Held) else a for a in arguments))
        if kind is omitted or kind is sp.UnevaluatedExpr:
            return arguments[0]
        if any(a is sp.oo or a is sp.S.NegativeInfinity or _is_tuple(a) for a in arguments):
            raise _refusal(part)
        if isinstance(part, SizeFunction):
            return self._size(with_arguments(part, arguments))
        if kind is sp.log and len(arguments) == 2:
            value, base = (node(sp.log, argument) for argument in arguments)
            return node(sp.Mul, value, node(sp.Pow, base, -1))
        if kind in _OPERATIONS or kind in FUNCTIONS or isinstance(part, SequenceTerm):
            return with_arguments(part, arguments)
        raise _refusal(part)

    def _atom(self, part: sp.Basic) -> sp.Basic:
        if part.is_Float:
            return exact_float(part)
        if part is sp.nan or part is sp.zoo:
            return no_value(f"sympy has found {part} for a part of it")
        if isinstance(part, Held):
            self.is_complex |= part.net.is_complex
        elif not (part.is_Rational or part in _CONSTANTS or isinstance(part, Measured)):
            raise _refusal(part)
        self.is_complex |= part is sp.I
        return part

    def symbol(self, entry: Any) -> sp.Symbol:
        if entry in self._stand_ins:
            return self._stand_ins[entry]
        if isinstance(entry, sp.Indexed) and not all(i.is_Integer for i in entry.indices):
            raise NnalgError(f"The index of {entry} must be a whole number, as in {entry.base}[0].")
        symbol = _plain_symbol(entry)
        if not symbol.is_Dummy and self._by_name.setdefault(symbol.name, entry) != entry:
            raise NnalgError(
                f"Two different symbols are both named {symbol}: their assumptions differ. "
                "Use one symbol throughout."
            )
        is_real = not isinstance(symbol, UnknownName) and symbol not in self._complex_symbols
        if is_real and not symbol.is_real:
            if symbol.is_real is False or symbol._assumptions_orig.get("complex"):
                raise NnalgError(
                    f"{symbol} is declared complex, so it needs a rectangle as its range, such as "
                    f"({symbol}, -1-1j, 1+1j). A symbol with no assumptions counts as real."
                )
            symbol = type(symbol)(symbol.name, **symbol.assumptions0, real=True)
        self._stand_ins[entry], self.originals[symbol] = symbol, entry
        return symbol

    def alias(self, array: sp.IndexedBase) -> sp.Symbol:
        """A new symbol that is read as this array."""
        self._stand_ins[alias := sp.Dummy(array.name)] = self.symbol(array)
        return alias

    def _whole(self, part: Any) -> Any:
        if isinstance(part, NoValue):
            return part
        if isinstance(part, sp.Contains):
            return membership(self.read(part.args[0]), part.args[1], self.read)
        if isinstance(part, sp.MatrixBase):
            rows = [list(part)] if 1 in part.shape else part.tolist()
            tuples = [node(sp.Tuple, *map(self.read, row)) for row in rows]
            return tuples[0] if len(tuples) == 1 else node(sp.Tuple, *tuples)
        if isinstance(part, sp.Integral):
            return self._integral(part)
        if isinstance(part, sp.Lambda):
            indices = {old: self._index(old) for old in part.variables}
            body = self.read(substitute(part.expr, indices))
            return node(sp.Lambda, sp.Tuple(*indices.values()), body)
        return self._repeated(part)

    def _integral(self, part: sp.Integral) -> sp.Expr:
        body, limits = part.function, list(part.limits)
        while isinstance(body, sp.Integral):
            body, limits = body.function, [*body.limits, *limits]
        if any(len(limit) != 3 for limit in limits):
            raise NnalgError(f"{formula_text(part)} needs both ends, as in Integral(f, (x, 0, 1)).")
        ranges, sign = [], 1
        written_ends: list[sp.Expr] = []
        for position, (variable, *ends) in enumerate(limits):  # The innermost comes first.
            written_ends += map(self.read, ends)
            low, high = map(simplified, written_ends[-2:])
            if not all(
                end.is_number and end.is_finite and not end.has(sp.I) for end in (low, high)
            ):
                raise Undecided(f"the ends of {_integral_text(part)} must be finite real numbers")
            if exact.from_sympy(high - low) < 0:
                low, high, sign = high, low, -sign
            if not variable.is_Symbol or variable.is_integer:
                raise NnalgError(f"An Integral runs over a real symbol, and {variable} is none.")
            read_ranges([(variable, low, high)])  # They must suit its assumptions.
            own = self._integrated.setdefault(
                (variable.name, position), _Integrated(variable.name, real=True)
            )
            self._stand_ins[own], body = own, substitute(body, {variable: own})
            ranges.append((own, low, high))
        integral = ReadIntegral(self.read(body), tuple(ranges))
        held = (own.net for own in subterms(integral.integrand) if isinstance(own, Held))
        others = symbols_in(integral.integrand) - {symbol for symbol, _, _ in ranges}
        if others := others.union(*(net.free_symbols for net in held)):
            name = min(symbol.name for symbol in others)
            raise Undecided(f"{_integral_text(part)} can be bounded only with a number for {name}")
        symbol = self.integrals.setdefault(integral, _Integrated(_integral_text(part), real=True))
        value = symbol if sign > 0 else node(sp.Mul, -1, symbol)
        return after(value, *(end for end in written_ends if not end.is_Atom))

    def _index(self, written: sp.Symbol) -> sp.Symbol:
        """A whole-number symbol for a bound variable, which has no range of its own."""
        if written not in self._indices:
            index = self._indices[written] = sp.Dummy(written.name, integer=True)
            self._stand_ins[index] = index
        return self._indices[written]

    def _repeated(self, part: ExprWithLimits) -> sp.Expr:
        *inner, (index, *ends) = part.limits
        body = node(part.func, part.function, *inner) if inner else part.function
        low, high = map(self.read, ends)
        if low.is_Integer and high.is_Integer and 0 <= high - low < _WRITTEN_OUT_TERMS:
            places = map(sp.Integer, range(low, high + 1))
            terms = [self.read(substitute(body, {index: place})) for place in places]
            return node(OVER_RANGE[part.func], *terms) if len(terms) > 1 else terms[0]
        if not {low, high}.isdisjoint({sp.oo, -sp.oo}):
            raise _refusal(part)
        # An index that is used again further in must not capture this one.
        outer = self._index(index)
        del self._indices[index]
        term = self.read(substitute(body, {index: outer}))
        self._indices[index] = outer
        return node(part.func, term, node(sp.Tuple, outer, low, high))

    def _size(self, part: SizeFunction) -> sp.Expr:
        if symbols_in(part):
            return part
        try:
            return after(simplified(part), *(a for a in part.args if not a.is_Atom))
        except (Undecided, LimitError):
            raise
        except NnalgError as error:
            return no_value(str(error))

    def _with_networks(self, part: sp.Basic, arguments: list[Any]) -> Any:
        """Such a node lists the values of its networks' symbols last."""
        count = 1 if isinstance(part, Application) else 2
        networks = list(map(self._held, arguments[:count], arguments[-count:]))
        if missing := [net for net in networks if isinstance(net, NoValue)]:
            return missing[0] if count == 1 else after(sp.true, *missing)
        symbols = (sp.Tuple(*sp.ordered(held.net.free_symbols)) for held in networks)
        formulas = (value for values in arguments[-count:] for value in values if value.args)
        return after(node(part.func, *networks, *arguments[count:-count], *symbols), *formulas)

    def _held(self, held: Held, values: sp.Tuple | None = None) -> Any:
        symbols = sp.Tuple(*sp.ordered(held.net.free_symbols))
        values = self.read(symbols) if values is None else values
        if values != symbols and (held, values) not in self._networks:
            changes = dict(zip(symbols, map(simplified, values), strict=True))
            try:
                self._networks[held, values] = Held(substituted(held.net, changes))
            except (Undecided, LimitError):
                raise
            except NnalgError as error:
                self._networks[held, values] = no_value(str(error))
        return self._networks.get((held, values), held)
