"""Composing, stacking or adding the parts f for i = a, ..., b, where the ends may be symbols."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import sympy as sp
from sympy.core.assumptions import check_assumptions

from nnalg.algebra.families.defined_weights import onward, require_defined
from nnalg.algebra.families.open_network import (
    OpenNetwork,
    bound_symbol,
    level_around,
    needs_of,
)
from nnalg.algebra.families.recursion import Recursion
from nnalg.algebra.families.sizes_of import opaque_size, summands
from nnalg.algebra.layers.activations import Activations
from nnalg.algebra.network import Network
from nnalg.algebra.nodes import Compose, DimensionMismatch, Joined, Stack, Sum
from nnalg.algebra.parameters import (
    NoSuchConstruction,
    counted,
    read_count,
    whole,
    without_domain,
)
from nnalg.algebra.traversal import Rewriting, substituted
from nnalg.scalars.numbers import Scalar, Size, exact_number, plain
from nnalg.support import limits
from nnalg.support.errors import NnalgError, brief

_RESERVED: ContextVar[frozenset[sp.Symbol]] = ContextVar("reserved", default=frozenset())


class ReservedIndex(BaseException):
    """A range was about to bind this symbol, which is reserved."""


@contextmanager
def reserving(symbols: set[sp.Symbol]) -> Iterator[None]:
    """While a family's body runs, its ranges must not capture the symbols in its arguments."""
    token = _RESERVED.set(frozenset(symbols))
    try:
        yield
    finally:
        _RESERVED.reset(token)


class Repetition(OpenNetwork, closed_forms=True):
    """`part(first) sign ... sign part(last)`, as the operator builds it from the left.

    With numbers for its ends it is written out. Only `net.iterate(N)` stays, so N can be huge.
    """

    kind: type[Joined]
    body: Network
    #: The bound symbol in the body. If there is none, `first` is 1.
    index: sp.Symbol | None
    first: Size
    last: Size
    count: Size

    def __init__(
        self, kind: type[Joined], body: Network, index: sp.Symbol | None, first: Size, last: Size
    ) -> None:
        """Build one with `repeated`, which also binds the index."""
        count = counted(plain(last - first + 1), 1)
        self._set(kind=kind, body=body, index=index, first=first, last=last, count=count)
        self._set(arguments=(first, last), _hash=hash((kind.sign, body, index, first, last)))
        self._note_inner([body], [] if index is None else [index])
        if index is not None:
            self._set(level=level_around(body))
            self._note_ends()
        self._note_scalars(sp.S(count), sp.S(first), sp.S(last))
        self._require_fitting_parts()
        self._set(may_splice=not isinstance(count, int), chain_length=body.chain_length)
        self._measure()
        self._carry_domain()

    def _note_ends(self) -> None:
        """The first and the last part must exist, and their q and eps are written."""
        ends = [self.part(self.first), self.part(self.last)]
        self._set(
            size_functions=self.size_functions.union(*map(needs_of, ends)),
            written_pairs=ends[0].written_pairs | ends[1].written_pairs,
        )

    def _require_fitting_parts(self) -> None:
        """Any two neighbours must fit."""
        i = sp.Dummy("i", **({} if self.index is None else self.index.assumptions0))
        try:
            pair = self.kind.assemble(None, [self.part(i), self.part(i + 1)])
        except DimensionMismatch as error:
            subject = "iterate" if self.is_iteration else self.name
            raise DimensionMismatch(f"The parts of {subject} do not fit. {error}") from None
        self._set(kinds=pair.kinds)  # Padding may add one.

    def _measure(self) -> None:
        hidden = without_domain(self.body.hidden)
        if self.kind is Compose:
            total = self._total(hidden)
            depth = None if total is None else total + 1
            inputs, outputs = self.part(self.last).input_dim, self.part(self.first).output_dim
        else:
            depth = None if self._varies(hidden) else hidden + 1
            one = self.part(self.first)
            inputs, outputs = one.input_dim, one.output_dim
            if self.kind is Stack:
                inputs, outputs = map(self._total, (self.body.input_dim, self.body.output_dim))
        for what, size in {"depth": depth, "input_dim": inputs, "output_dim": outputs}.items():
            self._set(**{what: opaque_size(self, what) if size is None else plain(size)})

    def _varies(self, size: Size) -> bool:
        return self.index in sp.S(size).free_symbols

    def _total(self, size: Size) -> Size | None:
        """The sum over all parts, if the size is a polynomial in the index."""
        size = without_domain(size)
        if not self._varies(size):
            return size * self.count
        size = sp.S(size).replace(lambda p: isinstance(p, whole) and self._varies(p), _unwrapped)
        if not size.is_polynomial(self.index):
            return None
        ends = (self.index, self.first, self.first + self.count - 1)
        return sp.expand(sp.summation(size, ends))

    @property
    def name(self) -> str:
        return self.kind.__name__

    @property
    def is_iteration(self) -> bool:
        return self.kind is Compose and self.index is None

    @property
    def summands(self) -> Size:
        leading = summands(self.part(self.first))
        if self.kind is Sum:
            return leading + self.count - 1
        if leading == 1 or isinstance(self.count, int):
            return 1
        return sp.Piecewise((leading, sp.Eq(self.count, 1)), (1, True))

    def part(self, position: Size) -> Network:
        if self.index is None:
            return self.body
        return substituted(self.body, {self.index: sp.S(position)})

    def recursion(self) -> Recursion[Network]:
        def at(count: Size) -> Network:
            return repeated(self.kind, self.body, self.index, self.first, self.first + count - 1)

        def step(count: Size) -> Network:
            if self.is_iteration:
                return Compose.assemble(None, [self.body, at(count - 1)])
            return self.kind.assemble(True, [at(count - 1), self.part(self.first + count - 1)])

        count = plain(self.last - self.first + 1)
        return Recursion(self.label[:-1], count, least=1, start=2, at=at, step=step)

    def definition(self) -> Network:
        if not isinstance(self.count, int):
            return super().definition()
        advice = "Its sizes need no writing out."
        limits.require(
            self.count * self.chain_length, limits.CHAIN_LENGTH, "networks in a row", advice
        )
        return Compose.assemble(None, [self.body] * self.count)

    def expanded(self) -> Network:
        return repeated(self.kind, self.body.expand(), self.index, self.first, self.last)

    def merge_activations(self, parts: list[Activations]) -> Activations:
        return self.unfolded().activations

    @property
    def label(self) -> tuple[Any, ...]:
        return self.kind, self.body, self.index, self.first, self.last

    @property
    def inner(self) -> tuple[Network, ...]:
        return (self.body,)

    @property
    def scalars(self) -> tuple[Any, ...]:
        return self.first, self.last

    @classmethod
    def assemble(cls, label: Any, parts: Sequence[Network]) -> Network:
        return repeated(*label)

    def rewritten_label(self, rewriting: Rewriting) -> Any:
        index = None if self.index is None else sp.Dummy("i", **self.index.assumptions0)
        inside = rewriting if index is None else rewriting.also({self.index: index})
        return self.kind, inside.network(self.body), index, *rewriting.each((self.first, self.last))


def repeated(
    kind: type[Joined], body: Network, index: sp.Symbol | None, first: Size, last: Size
) -> Network:
    """The parts `body` for `index` = first, ..., last. There must be at least one."""
    first, last = plain(without_domain(first)), plain(without_domain(last))
    count = plain(sp.S(last - first + 1))
    if isinstance(count, int) and count < 1:
        raise NoSuchConstruction(
            f"{kind.__name__} needs at least one network, and the range {first}..{last} is empty."
        )
    read_count(count, f"The number of parts of {kind.__name__}", 1)
    if index not in body.free_symbols:
        index, first, last = None, 1, count
    if isinstance(count, int) and (count == 1 or kind is not Compose or index is not None):
        limits.require(count, limits.RANGE_LENGTH, f"parts of {kind.__name__} to write out")
        positions = (sp.S(first + offset) for offset in range(count))
        parts = [body if index is None else substituted(body, {index: i}) for i in positions]
        return kind.assemble(True, parts) if count > 1 else parts[0]
    if index is None:
        return Repetition(kind, body, None, first, last)
    if not sp.S(first).is_integer:  # Like any count, it is then a whole number from 0 up.
        first = whole(first, 0)
    require_defined(body, index, [onward(first), onward(last, -1)], f"A part of {kind.__name__}")
    bound = bound_symbol(level_around(body), 0, sp.S(first))
    body = substituted(body, {index: bound})
    if bound not in body.free_symbols:  # Its assumptions have simplified it away.
        return repeated(kind, body, None, first, last)
    return Repetition(kind, body, bound, first, last)


def iterated(net: Network, count: Scalar) -> Network:
    return repeated(Compose, net, None, 1, read_count(count, "The count of iterate", 1))


def over_range(kind: type[Joined], body: Network, limits_given: Sequence[Any]) -> Network:
    """`Compose(f, (i, a, b))`, as the user wrote it."""
    name = kind.__name__
    if len(limits_given) != 3 or not isinstance(limits_given[0], sp.Symbol):
        raise NnalgError(
            f"{name}(f, (i, a, b)) takes a sympy symbol and two ends, not {brief(limits_given)}."
        )
    index, *ends = limits_given
    if index in _RESERVED.get():
        raise ReservedIndex(index)
    first, last = (plain(exact_number(end, f"An end of the range of {name}")) for end in ends)
    for end in map(sp.S, (first, last)):
        if end.has(index):
            raise NnalgError(f"The range of {index} cannot end at {end}, which holds {index}.")
        if end.is_integer is False or (end.is_number and not end.is_Integer):
            raise NnalgError(f"An end of the range of {name} is a whole number, not {end}.")
    if index in body.free_symbols and check_assumptions(sp.S(first), index) is False:
        raise NnalgError(
            f"The range of {index} starts at {first}, against the assumptions of that symbol, by "
            f'which sympy has simplified the parts. Use Symbol("{index}", integer=True).'
        )
    return repeated(kind, body, index, first, last)


def _unwrapped(size: sp.Expr) -> sp.Expr:
    return size.args[0]
