"""A claim together with the domains of the constructions in it."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import sympy as sp
from sympy.logic.boolalg import Boolean

from nnalg.algebra.application import Held
from nnalg.algebra.families.open_network import OpenNetwork
from nnalg.algebra.network import Network
from nnalg.algebra.parameters import SizeFunction
from nnalg.catalog.series import Series
from nnalg.scalars import exact
from nnalg.scalars.arrays import arrays_in, is_about_each_entry
from nnalg.support.threads import cached_property
from nnalg.verify.claims.statement import Statement, Theorem


@dataclass(frozen=True)
class SymbolBounds:
    """The numbers between which a symbol lies, as far as single conditions say."""

    low: sp.Expr = -sp.oo
    high: sp.Expr = sp.oo
    excludes_low: bool = False


@dataclass(frozen=True)
class ParametricProblem:
    """`claim`, for all values of `symbols` that satisfy `hypotheses`."""

    claim: Boolean
    symbols: tuple[sp.Symbol, ...]
    hypotheses: tuple[Boolean, ...]
    lemmas: tuple[Theorem, ...] = ()
    #: Networks to be taken for unknown functions, because the hypotheses say enough of them.
    opaque: frozenset[Network] = frozenset()

    @cached_property
    def arrays(self) -> set[sp.Symbol]:
        return arrays_in(self.claim, *self.hypotheses)

    def new_symbol(self, names: Iterable[str], **assumptions: bool) -> sp.Symbol:
        """With the first of these names that the problem does not use."""
        taken = {symbol.name for symbol in self.symbols}
        name = next((name for name in names if name not in taken), None)
        return sp.Dummy(**assumptions) if name is None else sp.Symbol(name, **assumptions)

    def each_entry(self, array: sp.Symbol) -> list[Boolean]:
        """The hypotheses that hold with any entry in the place of the array."""
        return [h for h in self.hypotheses if is_about_each_entry(h, array)]

    @cached_property
    def integers(self) -> tuple[sp.Symbol, ...]:
        counts = [h.args[0] for h in self.hypotheses if _says_integer(h)]
        whole = {symbol for symbol in self.symbols if symbol.is_integer}
        for _ in counts:  # If n is whole and so is n + m, then m is.
            for count in counts:
                for symbol in count.free_symbols - whole:
                    marks = {s: sp.Dummy(integer=True) for s in whole}
                    if any((count + sign * symbol).xreplace(marks).is_integer for sign in (1, -1)):
                        whole.add(symbol)
        return tuple(symbol for symbol in self.symbols if symbol in whole)

    @cached_property
    def scalar_integers(self) -> tuple[sp.Symbol, ...]:
        """Those to list or run an induction on. One value for an array makes its entries equal."""
        return tuple(symbol for symbol in self.integers if symbol not in self.arrays)

    @cached_property
    def bounds(self) -> dict[sp.Symbol, SymbolBounds]:
        found = dict.fromkeys(self.symbols, SymbolBounds())
        for hypothesis in self.hypotheses:
            for symbol, end, is_low, is_strict in _ends(hypothesis):
                if symbol in self.integers:
                    direction = 1 if is_low else -1
                    inner = exact.from_sympy(direction * end)
                    least = exact.floor(inner) + 1 if is_strict else -exact.floor(-inner)
                    end, is_strict = sp.Integer(direction * least), False
                old = found[symbol]
                known = old.low if is_low else old.high
                order = None if known.is_infinite else exact.sign_of(end - known)
                if is_low and (order in (None, 1) or (order == 0 and is_strict)):
                    found[symbol] = SymbolBounds(end, old.high, is_strict)
                elif not is_low and order in (None, -1):
                    found[symbol] = SymbolBounds(old.low, end, old.excludes_low)
        return found

    @cached_property
    def parameters(self) -> tuple[sp.Symbol, ...]:
        """The symbols that must be numbers before the claim is one about real inputs alone."""
        whole = sp.Tuple(self.claim, *self.hypotheses)
        inside = [held.net for held in whole.atoms(Held)]
        inside += [*whole.atoms(SizeFunction), *(power.exp for power in whole.atoms(sp.Pow))]
        found = set(self.integers).union(*(part.free_symbols for part in inside))
        return tuple(symbol for symbol in self.symbols if symbol in found - self.arrays)


def read_problem(statement: Statement) -> ParametricProblem:
    written = list(statement.given)
    for symbol, low, high in statement.ranges:
        written += [sp.Ge(symbol, low, evaluate=False)] if low != -sp.oo else []
        written += [sp.Le(symbol, high, evaluate=False)] if high != sp.oo else []
        if symbol.is_even or symbol.is_odd:
            parity = sp.Mod(symbol, 2, evaluate=False)
            written.append(sp.Eq(parity, int(bool(symbol.is_odd)), evaluate=False))
    hypotheses = tuple(dict.fromkeys(written))
    return ParametricProblem(statement.claim, statement.symbols, hypotheses, statement.lemmas)


def is_symbolic(net: Network) -> bool:
    """Whether this node cannot be written out, for want of a count or of a network."""
    if isinstance(net, Series) and not isinstance(net.n, int):
        return True
    has_widths = isinstance(net.input_dim + net.output_dim, int)
    return not has_widths or (isinstance(net, OpenNetwork) and bool(net.free_symbols))


def _says_integer(hypothesis: Boolean) -> bool:
    return isinstance(hypothesis, sp.Contains) and hypothesis.args[1] == sp.S.Integers


def _ends(hypothesis: Boolean) -> Iterator[tuple[sp.Symbol, sp.Expr, bool, bool]]:
    """From a linear condition on one symbol: the end, whether it is the low one, and if strict."""
    if not isinstance(hypothesis, sp.Ge | sp.Gt | sp.Le | sp.Lt | sp.Eq):
        return
    is_equation = isinstance(hypothesis, sp.Eq)
    gap = hypothesis.lhs - hypothesis.rhs if is_equation else hypothesis.gts - hypothesis.lts
    if len(gap.free_symbols) != 1:
        return
    (symbol,) = gap.free_symbols
    offset, rest = gap.as_independent(symbol, as_Add=True)
    slope, factor = rest.as_coeff_Mul()
    if factor == symbol and offset.is_finite:
        for is_low in (True, False) if is_equation else (bool(slope > 0),):
            yield symbol, -offset / slope, is_low, isinstance(hypothesis, sp.Gt | sp.Lt)


def is_plain_bound(hypothesis: Boolean) -> bool:
    """Whether closed ranges say all that the hypothesis does."""
    return any(not is_strict for *_, is_strict in _ends(hypothesis))
