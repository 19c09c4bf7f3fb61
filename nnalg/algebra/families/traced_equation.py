"""From the code of a family to its recurrence: running the body once, on a symbol.

The first members are built directly. They show which arguments vary, and suggest formulas for the
dimensions. The traced equation then proves those formulas by induction, and is compared with direct
calls, which is what exposes a body that does something else on numbers.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import partial
from itertools import chain, pairwise
from typing import Any

import sympy as sp

from nnalg.algebra.families.defined_weights import UndefinedWeight, onward, require_defined
from nnalg.algebra.families.members import Parameter, Recurrence, RecursiveCall, Traits, fresh_like
from nnalg.algebra.families.open_network import call_title, nodes_in
from nnalg.algebra.families.repetition import Repetition
from nnalg.algebra.families.unknowns import NetworkSymbol
from nnalg.algebra.families.unrolling import (
    MalformedFamily,
    MemberCall,
    argument_key,
    caller_count,
    does_not_end,
    lacks_base_case,
    traced_once,
    unrolled,
)
from nnalg.algebra.families.well_founded import require_well_founded
from nnalg.algebra.leaf import Leaf
from nnalg.algebra.network import Network, union
from nnalg.algebra.nodes import Compose, DimensionMismatch
from nnalg.algebra.parameters import bare, read_count, without_domain
from nnalg.algebra.traversal import Rewriting, UnknownName, fold, substituted
from nnalg.algebra.whole_numbers import is_always_zero
from nnalg.scalars.numbers import Size, exact_number, plain
from nnalg.support.errors import LimitError, NnalgError, brief

_SAMPLES = 6  # members past the base cases, from which the dimensions are guessed
_COMPARED, _FAR_COUNTS = 8, (30, 101, 1000)
_SEARCHED = 60  # members in which a mismatch of dimensions is looked for

#: Who answers the recursive calls of each family whose body is being traced.
_TRACING: ContextVar[tuple[_EquationFinder, ...]] = ContextVar("tracing", default=())


class Recursive(ABC):
    """A family as code. Its base cases have the counts least, ..., start - 1."""

    name: str
    #: The name of the count.
    variable = "n"
    least: int
    start: int

    @abstractmethod
    def written(self, count: sp.Expr, arguments: tuple[Any, ...]) -> Network:
        """The base case or the body, which calls `member` for its recursion."""

    @abstractmethod
    def traced(self, count: sp.Symbol, arguments: tuple[Any, ...]) -> Network:
        """The body, for every count from `start` on."""

    def member(self, count: Any, arguments: tuple[Any, ...]) -> Network:
        count = plain(without_domain(exact_number(count, f"The count of {self.name}")))
        caller = caller_count(self)
        tracer = next((own for own in reversed(_TRACING.get()) if own.family is self), None)
        if tracer is not None:
            tracer.seen.append(arguments)
            if caller is None:
                return tracer.call(count, arguments)
        if caller is not None and isinstance(count, int) and count < self.least:
            raise lacks_base_case(self.name, caller, count, self.least)
        count = read_count(count, f"The count of {self.name}", self.least)
        if isinstance(count, int):
            return unrolled(MemberCall(self, count, arguments, partial(self._at, count, arguments)))
        if caller is not None:
            return self._under_a_repetition(count, arguments, caller)
        return traced_once(self, arguments, _EquationFinder(self, arguments).members)(count)

    def _at(self, count: int, arguments: tuple[Any, ...]) -> Network:
        try:
            net = self.written(sp.Integer(count), arguments)
            if self._placeholder in net.free_symbols:
                net = substituted(net, {self._placeholder: partial(self._numbered, count)})
        except DimensionMismatch as error:
            raise MalformedFamily(
                f"The family {self.name} has mismatched dimensions at {self.variable} = {count}. "
                f"{error}"
            ) from None
        return net if net.title else net.titled(call_title(self.name, (count, *arguments)))

    @property
    def _placeholder(self) -> UnknownName:
        return UnknownName(f"{self.name} {id(self)}")

    def _under_a_repetition(self, count: Size, arguments: tuple[Any, ...], caller: int) -> Network:
        """`Sum(f(i), (i, 0, 2))` calls f before i has its values. `_at` fills them in."""
        counts = range(self.least, max(caller, self.least + 1))
        earlier = [self.member(k, arguments) for k in counts]
        dimensions = _guessed_dimensions(earlier, self.least, count)
        return RecursiveCall(self._placeholder, count, arguments, dimensions, _traits(earlier))

    def _numbered(self, caller: int, count: Size, arguments: tuple[Any, ...]) -> Network:
        if not isinstance(count, int):
            raise does_not_end(self.name, caller, count)
        return self.member(count, tuple(map(_as_value, arguments)))


class _EquationFinder:
    def __init__(self, family: Recursive, arguments: tuple[Any, ...]) -> None:
        self.family, self.given = family, arguments
        self.itself = fresh_like(UnknownName(family.name))
        self.n = sp.Dummy(family.variable, integer=True, positive=True)
        #: A symbol for each argument that varies, by its position.
        self.parameters: dict[int, Parameter] = {}
        self.arguments = arguments
        #: The arguments of the recursive calls so far.
        self.seen: list[tuple[Any, ...]] = []
        self.dimensions: tuple[Size | None, Size | None] = (None, None)

    def members(self) -> Callable[[Size], Network]:
        with self._answering():
            recurrence = self._recurrence()
            require_well_founded(recurrence)
            self._compare(recurrence)
            recurrence = self._with_defined_weights(recurrence)
        return partial(recurrence.closed().at, varying=self._varying(self.given))

    def call(self, count: Size, arguments: tuple[Any, ...]) -> Network:
        """A recursive call in the body."""
        varying = self._varying(arguments)
        symbols = [self.n, *(getattr(p, "symbol", p) for p in self.parameters.values())]
        values = dict(zip(symbols, map(_as_value, (count, *varying)), strict=True))
        dimensions = Rewriting(values).each(self.dimensions)
        return RecursiveCall(self.itself, count, varying, dimensions, self.traits)

    def _recurrence(self) -> Recurrence:
        family = self.family
        while True:
            try:
                members = self._members(family.start + _SAMPLES)
            except LookupError:  # A list that shrinks runs out, and this says why it cannot vary.
                self._generalise()
                raise
            if self._generalise():
                continue
            self.traits = _traits(members)
            self.dimensions = _guessed_dimensions(members, family.least, self.n)
            equation = self._equation()
            if not self._generalise():
                break
        while (kept := self._borne_out(equation)) != self.dimensions:
            self.dimensions = kept
            equation = self._equation()
        shown = (a if isinstance(a, Network | sp.Expr) else brief(a, 20) for a in self.arguments)
        return Recurrence(
            family.least,
            tuple(members[: family.start - family.least]),
            equation,
            self.itself,
            self.n,
            tuple(self.parameters.values()),
            self.dimensions,
            family.name,
            tuple(shown),
        )

    def _with_defined_weights(self, recurrence: Recurrence) -> Recurrence:
        """Where 1/p needs it, a parameter p that stays positive is declared so."""
        subject = f"The family {self.family.name}"
        require_defined(recurrence.equation, self.n, [onward(sp.S(recurrence.start))], subject)
        for position, parameter in self.parameters.items():
            try:
                for net in (*recurrence.bases, recurrence.equation):
                    require_defined(net, parameter, [parameter], subject)
            except UndefinedWeight:
                if parameter.is_positive or not self.given[position].is_positive:
                    raise
                self.parameters[position] = sp.Dummy("p", positive=True)
                self.seen = []
                self._generalise()
                recurrence = self._recurrence()
                self.seen = []
                self._equation()
                if not all(call[position].is_positive for call in self.seen):
                    raise
                return self._with_defined_weights(recurrence)
        return recurrence

    def _borne_out(self, equation: Network) -> tuple[Size | None, Size | None]:
        """The guessed dimensions that the equation has, given that its recursive calls do."""
        pairs = zip(self.dimensions, (equation.input_dim, equation.output_dim), strict=True)
        inputs, outputs = (
            guess if guess is not None and is_always_zero(size - guess) else None
            for guess, size in pairs
        )
        return inputs, outputs

    def _members(self, stop: int) -> list[Network]:
        """The members below `stop`, built directly and together."""
        family = self.family
        members: list[Network] = []

        def build() -> Network:
            members[:] = [family.member(k, self.arguments) for k in range(family.least, stop)]
            return members[0]

        unrolled(MemberCall(family, stop, self.arguments, build))
        return members

    def _equation(self) -> Network:
        try:
            return self.family.traced(self.n, self.arguments)
        except DimensionMismatch as error:
            with suppress(LimitError):
                self._members(self.family.start + _SEARCHED)
            raise MalformedFamily(
                f"The family {self.family.name} may have mismatched dimensions: they are not known "
                f"to match for every {self.n.name}. {error}"
            ) from None

    def _generalise(self) -> bool:
        """Put a symbol for each argument that a call has changed. True if there is a new one."""
        calls, self.seen, before = self.seen, [], len(self.parameters)
        for position, value in enumerate(self.arguments):
            values = [call[position] for call in calls]
            is_fixed = all(argument_key(other) == argument_key(value) for other in values)
            if position not in self.parameters and not is_fixed:
                self.parameters[position] = self._parameter([value, *values])
        self.arguments = tuple(self.parameters.get(i, old) for i, old in enumerate(self.given))
        self.parameters = dict(sorted(self.parameters.items()))
        return len(self.parameters) > before

    def _parameter(self, values: Sequence[Any]) -> Parameter:
        first = values[0]
        if all(isinstance(value, Network) for value in values):
            shape = (*map(without_domain, (first.input_dim, first.output_dim)), None)
            return NetworkSymbol.assemble((fresh_like(self.itself), shape, ()), ())
        if all(isinstance(value, sp.Expr) for value in values):
            return sp.Dummy("p")
        raise NnalgError(
            f"The family {self.family.name} passes on {brief(first)} changed. For a symbolic "
            "count, only a number or a network may change from call to call."
        )

    def _varying(self, arguments: tuple[Any, ...]) -> tuple[Any, ...]:
        return tuple(plain(arguments[position]) for position in self.parameters)

    def _compare(self, recurrence: Recurrence) -> None:
        """One step on a number must be the equation at that number."""
        family, name, n = self.family, self.family.name, self.n.name
        counts = list(range(family.start, family.start + _COMPARED))
        # A repetition is written out on a number, which takes long on a large one.
        if not any(isinstance(node, Repetition) for node in nodes_in(recurrence.equation)):
            counts += [count for count in _FAR_COUNTS if count > counts[-1]]
        for count in counts:
            try:
                direct = family.written(sp.Integer(count), self.given)
                values = recurrence.values(count, self._varying(self.given))
                traced = substituted(recurrence.equation, values)
                is_equal = direct == traced or _unbracketed(direct) == _unbracketed(traced)
            except LimitError:
                return
            except NnalgError as error:
                reason = getattr(error, "reason", error)
                raise NnalgError(f"The family {name} fails at {n} = {count}. {reason}") from None
            if not is_equal:
                raise NnalgError(
                    f"The body of {name} branches or rounds: {name}({count}) is not its equation "
                    f"at {n} = {count}. Make each special count a base case, write fractions "
                    "exactly, and write out q and eps."
                )

    @contextmanager
    def _answering(self) -> Iterator[None]:
        token = _TRACING.set((*_TRACING.get(), self))
        try:
            yield
        finally:
            _TRACING.reset(token)


def _unbracketed(net: Network) -> Any:
    """The tree with each composition as one list, however it is nested or repeated."""

    def combine(node: Network, parts: list[tuple[Any, ...]]) -> tuple[Any, ...]:
        if isinstance(node, Repetition) and parts:
            return parts[0] * node.count
        if (
            isinstance(node, Leaf)
            and node.depth == 1
            and node.maps[0].selection == list(range(node.input_dim))
        ):
            return ()  # `net + 0` leaves this map out.
        if isinstance(node, Compose):
            return tuple(chain.from_iterable(parts))
        return ((type(node), node.label, *parts) if parts else node,)

    def below(node: Network) -> Sequence[Network]:
        if isinstance(node, Repetition) and isinstance(node.count, int):
            return node.inner if node.count <= _SEARCHED else ()
        return node.parts

    return fold(net, combine, below)


def _traits(members: Sequence[Network]) -> Traits:
    return Traits(
        union([net.kinds for net in members]),
        any(net.is_complex for net in members),
        frozenset.intersection(*(net.written_pairs for net in members)),
    )


def _guessed_dimensions(members: Sequence[Network], least: int, n: Size) -> tuple[Any, Any]:
    sides = ([net.input_dim for net in members], [net.output_dim for net in members])
    inputs, outputs = (_guessed([sp.S(bare(size)) for size in side], n - least) for side in sides)
    return inputs, outputs


def _guessed(values: list[sp.Expr], k: sp.Expr) -> Size | None:
    """A cubic, or a line plus a power, that has these values at k = 0, 1, ..."""
    rows = [values]
    while len(rows) < 5 and rows[-1][1:]:
        rows.append([sp.expand(after - before) for before, after in pairwise(rows[-1])])
    if len(rows) < 5 or not any(rows[4]):
        terms = (row[0] * sp.expand_func(sp.binomial(k, j)) for j, row in enumerate(rows[:4]))
        return plain(sp.expand(sp.Add(*terms)))
    ratio = sp.cancel(rows[2][1] / rows[2][0]) if rows[2][0] else sp.S.Zero
    if ratio in (0, 1) or any(sp.expand(b - ratio * a) for a, b in pairwise(rows[2])):
        return None
    weight = sp.cancel(rows[2][0] / (ratio - 1) ** 2)
    slope = rows[1][0] - weight * (ratio - 1)
    return plain(sp.expand(values[0] - weight + slope * k) + sp.powsimp(weight * ratio**k))


def _as_value(argument: Any) -> Any:
    return sp.Integer(argument) if type(argument) is int else argument
