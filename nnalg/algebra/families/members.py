"""A recursive family as data, and its member at a symbolic count."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import sympy as sp

from nnalg.algebra.families.case_conditions import guarded
from nnalg.algebra.families.open_network import (
    OpenNetwork,
    bound_name,
    bound_symbol,
    call_title,
    level_around,
    needs_of,
)
from nnalg.algebra.families.recursion import Recursion
from nnalg.algebra.families.sizes_of import opaque_size
from nnalg.algebra.families.unknowns import NetworkSymbol
from nnalg.algebra.families.unrolling import MemberCall, unrolled
from nnalg.algebra.network import Network
from nnalg.algebra.nodes import Sum
from nnalg.algebra.parameters import NoSuchConstruction, counted, read_count, without_domain
from nnalg.algebra.traversal import Rewriting, UnknownName, substituted
from nnalg.scalars.numbers import Size, plain
from nnalg.support.threads import cached_property

#: A varying argument in an equation: a sympy symbol, or a symbol for a network.
Parameter = Any

_PAST = sp.Dummy("k", integer=True)


@dataclass(frozen=True)
class Traits:
    """What every member of a family has in common."""

    kinds: frozenset[Any]
    is_complex: bool
    written_pairs: frozenset[Any]


class RecursiveCall(OpenNetwork, closed_forms=True):
    """Inside an equation, the family itself at a smaller count. No other expression holds one."""

    may_splice = True
    symbol: UnknownName
    count: Size
    varying: tuple[Any, ...]

    def __init__(
        self,
        symbol: UnknownName,
        count: Size,
        varying: tuple[Any, ...],
        dimensions: tuple[Size | None, Size | None],
        traits: Traits,
    ) -> None:
        """A dimension is None where it has no closed form."""
        self._set(symbol=symbol, count=count, varying=varying, arguments=(count, *varying))
        self._set(_label=(symbol, count, varying, dimensions, traits))
        self._set(_hash=hash((symbol, count, varying)))
        if self.inner:
            self._note_subtrees(self.inner)
        self._note_scalars(symbol, *map(sp.S, self.scalars))
        self._set(**vars(traits))
        _set_sizes(self, dimensions)

    @property
    def name(self) -> str:
        return str(self.symbol.name).split()[0]

    @property
    def summands(self) -> Size:
        return opaque_size(self, "summands")

    @property
    def label(self) -> tuple[Any, ...]:
        label: tuple[Any, ...] = self.__dict__["_label"]
        return label

    def __eq__(self, other: object) -> bool:
        return isinstance(other, RecursiveCall) and self.label[:3] == other.label[:3]

    __hash__ = Network.__hash__

    @property
    def inner(self) -> tuple[Network, ...]:
        return tuple(value for value in self.varying if isinstance(value, Network))

    @property
    def scalars(self) -> tuple[Any, ...]:
        given = (self.count, *self.varying, *self.label[3])
        return tuple(value for value in given if not isinstance(value, Network | None))

    @classmethod
    def assemble(cls, label: Any, parts: Sequence[Network]) -> Network:
        return cls(*label)

    def rewritten_label(self, rewriting: Rewriting) -> Any:
        symbol, count, varying, dimensions, traits = self.label
        pairs = frozenset(tuple(map(rewriting, pair)) for pair in traits.written_pairs)
        (count,), varying = rewriting.each([count]), rewriting.each(varying)
        traits = replace(traits, written_pairs=pairs)
        return symbol, count, varying, rewriting.each(dimensions), traits

    def rewritten(self, rewriting: Rewriting, label: Any, parts: Sequence[Network]) -> Network:
        filling = rewriting.fillings.get(self.symbol, self.symbol)
        if isinstance(filling, UnknownName):
            return RecursiveCall(filling, *self.rewritten_label(rewriting)[1:])
        net: Network = filling(*rewriting.each([self.count]), rewriting.each(self.varying))
        return net


@dataclass(frozen=True)
class Recurrence:
    """Base cases for the counts least, least + 1, ..., and one equation for all later ones.

    It is built only once the equation is known to be well founded. Equality ignores the names.
    """

    least: int
    bases: tuple[Network, ...]
    equation: Network
    #: The symbols that it binds: the family itself, its count, and the varying arguments.
    itself: UnknownName
    variable: sp.Symbol
    parameters: tuple[Parameter, ...]
    #: In the variable and the parameters, or None where there is no closed form.
    dimensions: tuple[Size | None, Size | None] = field(compare=False)
    name: str = field(compare=False)
    #: The arguments after the count, as they are shown.
    shown: tuple[Any, ...] = field(compare=False)

    @property
    def start(self) -> int:
        return self.least + len(self.bases)

    @property
    def bound(self) -> tuple[sp.Symbol, ...]:
        return self.itself, self.variable, *map(_symbol_of, self.parameters)

    @property
    def recurs(self) -> bool:
        return self.itself in self.equation.free_symbols

    @cached_property
    def level(self) -> int:
        return level_around(*self.bases, self.equation)

    def __reduce__(self) -> tuple[Any, ...]:
        return Recurrence, tuple(getattr(self, name) for name in self.__dataclass_fields__)

    def at(self, count: Size, varying: tuple[Any, ...]) -> Network:
        count = read_count(without_domain(count), f"The count of {self.name}", self.least)
        for parameter, value in zip(self.parameters, varying, strict=True):
            if getattr(parameter, "is_positive", False) and not sp.S(value).is_positive:
                raise NoSuchConstruction(f"{self.name} takes a positive number, not {value}.")
        if not isinstance(count, int):
            return Member(self, count, varying)
        return unrolled(MemberCall(self, count, varying, partial(self._numbered, count, varying)))

    def _numbered(self, count: int, varying: tuple[Any, ...]) -> Network:
        if count < self.start:
            net = substituted(self.bases[count - self.least], self.values(count, varying))
        else:
            net = self.step(count, varying)
        shown = Rewriting(self.values(count, varying)).each(self.shown) if varying else self.shown
        return net if net.title else net.titled(call_title(self.name, (count, *shown)))

    def step(self, count: Size, varying: tuple[Any, ...]) -> Network:
        return substituted(self.equation, {**self.values(count, varying), self.itself: self.at})

    def values(self, count: Size, varying: tuple[Any, ...]) -> dict[sp.Symbol, Any]:
        given = (v if isinstance(v, Network) else sp.S(v) for v in (count, *varying))
        return dict(zip(self.bound[1:], given, strict=True))

    def closed(self) -> Recurrence:
        """The same with the bound symbols that every equal recurrence has."""
        level = self.level
        names = (UnknownName(bound_name(level, position)) for position in range(len(self.bound)))
        symbols = [
            name if isinstance(old, UnknownName) else bound_symbol(level, position, old)
            for position, (old, name) in enumerate(zip(self.bound, names, strict=True))
        ]
        return self._renamed(symbols, Rewriting({}))

    def rewritten(self, rewriting: Rewriting) -> Recurrence:
        """The bound symbols step aside first, so that nothing that comes in is captured."""
        free = frozenset().union(*(net.free_symbols for net in (*self.bases, self.equation)))
        if (free - set(self.bound)).isdisjoint(rewriting.symbols):
            return self
        return self._renamed(list(map(fresh_like, self.bound)), rewriting).closed()

    def _renamed(self, symbols: Sequence[sp.Symbol], rewriting: Rewriting) -> Recurrence:
        parameters = tuple(
            old.assemble((new, rewriting.each(old.shape), ()), ())
            if isinstance(old, NetworkSymbol)
            else new
            for old, new in zip(self.parameters, symbols[2:], strict=True)
        )
        inside = rewriting.also(dict(zip(self.bound, (*symbols[:2], *parameters), strict=True)))
        return Recurrence(
            self.least,
            inside.each(self.bases),
            inside.network(self.equation),
            symbols[0],
            symbols[1],
            parameters,
            inside.each(self.dimensions),
            self.name,
            inside.each(self.shown),
        )


class Member(OpenNetwork, closed_forms=True):
    """A family at a count that is not a number."""

    may_splice = True
    recurrence: Recurrence
    count: Size
    varying: tuple[Any, ...]

    def __init__(self, recurrence: Recurrence, count: Size, varying: tuple[Any, ...]) -> None:
        self._set(recurrence=recurrence, count=count, varying=varying, level=recurrence.level)
        self._set(_hash=hash((recurrence, count, varying)))
        self._note_inner(self.inner, recurrence.bound)
        whole_count = counted(count, recurrence.least)
        given = Rewriting(recurrence.values(whole_count, varying))
        self._note_cases()
        self._note_scalars(sp.S(whole_count), *map(sp.S, self.scalars))
        self._set(arguments=(count, *given.each(recurrence.shown)))
        _set_sizes(self, given.each(recurrence.dimensions))

    def _note_cases(self) -> None:
        """It needs what all its base cases need, and past them what its equation needs."""
        recurrence = self.recurrence
        first, second = (
            Rewriting(recurrence.values(recurrence.start + later, self.varying)) for later in (0, 1)
        )
        in_equation = _conditions(recurrence.equation, recurrence.bound[:2])
        in_bases = [_conditions(base, recurrence.bound) for base in recurrence.bases]
        needed = frozenset.intersection(*in_bases, *([] if recurrence.recurs else [in_equation]))
        if (past := self.count - recurrence.start).is_nonnegative:
            needed |= in_equation
        pairs = self.written_pairs
        self._set(
            size_functions=frozenset(),
            written_pairs=frozenset(tuple(map(r, p)) for p in pairs for r in (first, second)),
        )
        later = (own for function in in_equation - needed for own in guarded(function, _PAST))
        self._note_scalars(*map(first, needed), *map(first.also({_PAST: past}), later))
        for net in self.varying:
            if isinstance(net, Network):
                self._set(size_functions=self.size_functions | net.size_functions)

    @property
    def name(self) -> str:
        return self.recurrence.name

    @property
    def summands(self) -> Size:
        tops = (*self.recurrence.bases, self.recurrence.equation)
        may_be_sum = any(isinstance(net, Sum) or net.may_splice for net in tops)
        return opaque_size(self, "summands") if may_be_sum else 1

    def recursion(self) -> Recursion[Network]:
        return self._recursion(self.varying)

    def _recursion(self, varying: tuple[Any, ...]) -> Recursion[Network]:
        recurrence = self.recurrence

        def general() -> Recursion[Network]:
            return self._recursion(tuple(map(fresh_parameter, recurrence.parameters)))

        return Recursion(
            recurrence,
            self.count,
            recurrence.least,
            recurrence.start,
            partial(recurrence.at, varying=varying),
            partial(recurrence.step, varying=varying),
            varying,
            general if varying else None,
        )

    def definition(self) -> Network:
        start = self.recurrence.start
        if not (self.count - start).is_nonnegative:
            self.require_numbers(f"The definition of {self.name}, which differs below {start},")
        return self.recurrence.step(self.count, self.varying)

    def expanded(self) -> Network:
        return self.unfolded() if (self.count - self.recurrence.start).is_nonnegative else self

    @property
    def label(self) -> tuple[Any, ...]:
        return self.recurrence, self.count, self.varying

    @property
    def inner(self) -> tuple[Network, ...]:
        given = (value for value in self.varying if isinstance(value, Network))
        return *self.recurrence.bases, self.recurrence.equation, *given

    @property
    def scalars(self) -> tuple[Any, ...]:
        return self.count, *(value for value in self.varying if not isinstance(value, Network))

    @classmethod
    def assemble(cls, label: Any, parts: Sequence[Network]) -> Network:
        recurrence, count, varying = label
        net: Network = recurrence.at(count, varying)
        return net

    def rewritten_label(self, rewriting: Rewriting) -> Any:
        (count,) = rewriting.each([self.count])
        recurrence = self.recurrence
        if isinstance(count, int) and count < recurrence.start:  # The equation need not exist then.
            base = recurrence.bases[max(count - recurrence.least, 0)]
            bases = (base,) * len(recurrence.bases)
            recurrence = replace(recurrence, bases=bases, equation=base, dimensions=(None, None))
        return recurrence.rewritten(rewriting), count, rewriting.each(self.varying)


def fresh_like(symbol: sp.Symbol) -> sp.Symbol:
    """A symbol of the same kind that occurs nowhere yet."""
    if isinstance(symbol, UnknownName):
        return UnknownName(
            f"{symbol.name.split()[0].replace('bound', 'F')} {sp.Dummy().dummy_index}"
        )
    return sp.Dummy("k" if symbol.is_integer else "p", **symbol.assumptions0)


def fresh_parameter(like: Parameter) -> Parameter:
    if isinstance(like, NetworkSymbol):
        return like.assemble((fresh_like(like.symbol), like.shape, ()), ())
    return fresh_like(like)


def _conditions(net: Network, bound: Sequence[sp.Symbol]) -> frozenset[sp.Expr]:
    """Its size functions whose conditions hold none of these symbols, nor the family itself."""
    return frozenset(
        function
        for function in needs_of(net)
        if bound[0] not in function.free_symbols and not sp.Tuple(*function.domain()).has(*bound)
    )


def _symbol_of(parameter: Parameter) -> sp.Symbol:
    return parameter.symbol if isinstance(parameter, NetworkSymbol) else parameter


def _set_sizes(node: OpenNetwork, dimensions: Sequence[Size | None]) -> None:
    sizes = {"depth": None if node.kinds else 1, "input_dim": dimensions[0]}
    for what, size in (sizes | {"output_dim": dimensions[1]}).items():
        node._set(**{what: opaque_size(node, what) if size is None else plain(size)})
    node._carry_domain()
