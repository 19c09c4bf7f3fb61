"""The value of an expression.

Each rule is a generator that yields the parts whose values it needs. One loop runs them on a stack
of its own, so a deep expression or recursion does not use Python's.
"""

from collections.abc import Callable, Generator, Mapping, Sequence
from typing import Any, TypeAlias

import sympy as sp

from nnalg.algebra.network import Network
from nnalg.algebra.parameters import SizeFunction
from nnalg.language.evaluation import arithmetic, definitions, library, logic, operations
from nnalg.language.evaluation.numerals import numeral, table
from nnalg.language.evaluation.scope import Scope
from nnalg.language.evaluation.values import (
    Builtin,
    Definition,
    Items,
    bit_length,
    describe,
    require_bits,
    require_manageable,
    whole_number,
)
from nnalg.language.source import SourceError
from nnalg.language.syntax.tree import Node
from nnalg.support import limits
from nnalg.support.collector import collector_paused
from nnalg.support.errors import LimitError, NnalgError, brief

Names: TypeAlias = Mapping[str, Any]
Rule: TypeAlias = Generator[tuple[Node, Names], Any, Any]

#: Among the local names, under a key that no name can be: the rounds of the enclosing loops.
_ROUNDS = "rounds of loops"
_BITS_PER_STEP = 256
_STEPS_BETWEEN_REPORTS = 2000
_LITERALS: dict[str, Callable[[str], Any]] = {"number": numeral, "table": table, "string": str}


def evaluate(node: Node, scope: Scope, local: Names | None = None) -> Any:
    with collector_paused():
        return _Evaluator(scope).run(node, local or {})


class _Evaluator:
    def __init__(self, scope: Scope) -> None:
        self.scope = scope
        self.steps = 0
        self.next_report = _STEPS_BETWEEN_REPORTS
        #: The calls of a def that have not returned, outermost first.
        self.waiting: dict[Any, tuple[Node, Definition, tuple[Any, ...]]] = {}
        self.calls = 0
        #: The calls that the outermost one may need just to count its argument down to zero.
        self.countdown = 0

    def run(self, node: Node, local: Names) -> Any:
        stack: list[tuple[Node, Rule]] = []
        try:
            while True:
                self.steps += 1
                if node.kind == "name":
                    value = self.scope.look_up(node.word, local)
                elif node.kind in _LITERALS:
                    value = _LITERALS[node.kind](node.word)
                else:
                    stack.append((node, getattr(self, node.kind)(node, local)))
                    value = None
                while stack:
                    node, rule = stack[-1]
                    try:
                        node, local = rule.send(value)
                        break
                    except StopIteration as finished:
                        value = finished.value
                    stack.pop()
                    self._admit(value)
                else:
                    return value
        except NnalgError as error:
            raise self._placed(error, node) from None
        except RecursionError:
            too_deep = LimitError("This formula is nested too deeply for sympy.")
            raise self._placed(too_deep, node) from None

    def _admit(self, value: Any) -> None:
        """Count what a result costs, and refuse one that is too large."""
        if isinstance(value, sp.Rational):
            if (bits := bit_length(value)) > _BITS_PER_STEP:
                require_bits(bits)
                self.steps += bits // _BITS_PER_STEP
        elif isinstance(value, sp.Basic):
            require_manageable(value)
        elif isinstance(value, Items):
            self.steps += 2 * len(value)
        if self.steps > self.next_report:
            self.next_report = self.steps + _STEPS_BETWEEN_REPORTS
            limits.require(self.steps, limits.STEPS, "steps in one statement")
            self.scope.clock.check(f"step {self.steps:,}")

    def _placed(self, error: NnalgError, node: Node) -> SourceError:
        note = ""
        if self.waiting:
            calls = list(self.waiting.values())
            line = self.scope.source.line_of(calls[0][0].at)
            first, last = (definitions.call_text(*call[1:]) for call in (calls[0], calls[-1]))
            note = f"in {last}, reached from {first}" if calls[1:] else f"in {last}, called"
            note += f" on line {line}"
        return self.scope.source.error(error, node.at, note)

    def _all(self, nodes: Sequence[Node], local: Names) -> Rule:
        """The values of the nodes.

        Those that recur go first, so that a def that never ends is refused before it builds much.
        """
        values: list[Any] = [None] * len(nodes)
        for position, node in enumerate(nodes):
            if node.recurs:
                values[position] = yield node, local
        for position, node in enumerate(nodes):
            if not node.recurs:
                values[position] = yield node, local
        return values

    # One rule for each kind of node

    def binary(self, node: Node, local: Names) -> Rule:
        first, second = node.parts
        if second.recurs and not first.recurs:
            right, left = (yield second, local), (yield first, local)
        else:
            left, right = (yield first, local), (yield second, local)
        return operations.binary(node.word, left, right)

    def unary(self, node: Node, local: Names) -> Rule:
        value = yield node.parts[0], local
        return logic.negated(value) if node.word == "not" else operations.signed(node.word, value)

    def comparison(self, node: Node, local: Names) -> Rule:
        sides = yield from self._all(node.parts, local)
        links = list(map(logic.compare, node.word, sides, sides[1:]))
        return links[0] if len(links) == 1 else logic.joined("and", links)

    def connective(self, node: Node, local: Names) -> Rule:
        left = logic.joined(node.word, [(yield node.parts[0], local)])
        if left is (sp.false if node.word == "and" else sp.true):
            return left
        return logic.joined(node.word, [left, (yield node.parts[1], local)])

    def conditional(self, node: Node, local: Names) -> Rule:
        if_true, test, if_false = node.parts
        holds = logic.condition((yield test, local), "What follows if")
        if holds is sp.true or holds is sp.false:
            return (yield if_true if holds else if_false, local)
        if holds.free_symbols and not node.recurs:
            first, second = (yield if_true, local), (yield if_false, local)
            # A size would narrow a claim to its construction's domain, in the other branch too.
            if all(isinstance(v, sp.Expr) and not v.has(SizeFunction) for v in (first, second)):
                return arithmetic.applied(sp.Piecewise, (first, holds), (second, True))
        raise _undecided(holds)

    def span(self, node: Node, local: Names) -> Rule:
        return Items(map(sp.Integer, (yield from self._integers(node, local))))

    def _integers(self, span: Node, local: Names) -> Rule:
        ends = yield from self._all(span.parts, local)
        first, last = (whole_number(end, "An end of a range") for end in ends)
        limits.require(last - first + 1, limits.RANGE_LENGTH, "numbers in a range")
        return range(first, max(first, last + 1))

    def generator(self, node: Node, local: Names) -> Rule:
        values: list[Any] = []
        yield from self._loops(node.parts[0], node.parts[1:], local, values)
        return Items(values)

    def _loops(self, element: Node, loops: Sequence[Node], local: Names, values: list[Any]) -> Rule:
        """Add the element's value in each round of the loops to `values`."""
        (source, *filters), inner = loops[0].parts, loops[1:]
        if source.kind == "span":
            entries = yield from self._integers(source, local)
        elif not isinstance(entries := (yield source, local), Items):
            raise NnalgError(f"for needs a range such as 0..5 or a list, not {describe(entries)}.")
        count = local.get(_ROUNDS, 1) * len(entries)
        limits.require(count, limits.RANGE_LENGTH, "rounds of loops inside one another")
        for entry in map(sp.Integer, entries) if source.kind == "span" else entries:
            names = {**local, _ROUNDS: count, loops[0].word: entry}
            holds = logic.condition((yield filters[0], names), "A filter") if filters else sp.true
            if holds is sp.false:
                continue
            if holds is not sp.true:
                raise _undecided(holds)
            if inner:
                yield from self._loops(element, inner, names, values)
            else:
                values.append((yield element, names))

    def attribute(self, node: Node, local: Names) -> Rule:
        return operations.attribute((yield node.parts[0], local), node.word)

    def index(self, node: Node, local: Names) -> Rule:
        return operations.entry_at(*(yield from self._all(node.parts, local)))

    def slice(self, node: Node, local: Names) -> Rule:
        items, *written = yield from self._all(node.parts, local)
        ends = iter(written)
        start = next(ends) if node.word else None
        return operations.entries_between(items, start, next(ends, None))

    def keyword(self, node: Node, local: Names) -> Rule:
        return (yield node.parts[0], local)

    def call(self, node: Node, local: Names) -> Rule:
        function, *values = yield from self._all(node.parts, local)
        arguments, keywords = split_arguments(node, values)
        if isinstance(function, Definition):
            ordered = definitions.in_order(function, arguments, keywords)
            return (yield from self._call_def(node, function, ordered))
        if isinstance(function, Network):
            if keywords:
                raise NnalgError(
                    "A network takes only its inputs here. Another activation gives rounded "
                    'values, so it can only be printed: print net(x, activation="tanh").'
                )
            return operations.network_values(function, arguments)
        if not isinstance(function, Builtin):
            advice = " A product needs its *." if isinstance(function, sp.Expr) else ""
            raise NnalgError(f"Cannot call {describe(function)}: it is no function.{advice}")
        value = library.call(function, arguments, keywords, lambda n: self.scope.accuracy(n, local))
        if function.name == "Symbol":
            self.scope.declare(value)
            return self.scope.with_stand_ins(value)
        return value

    def _call_def(self, node: Node, function: Definition, arguments: tuple[Any, ...]) -> Rule:
        key = (function, arguments, self.scope.stand_ins, *map(_kind, arguments))
        if (known := self.scope.results.get(key)) is not None:
            return known
        if not self.waiting:
            self.calls, self.countdown = 0, definitions.countdown(arguments)
        self.calls += 1
        if key in self.waiting:
            raise definitions.circular(function, arguments)
        if len(self.waiting) >= limits.CALL_DEPTH + self.countdown:
            raise definitions.too_deep(function, arguments, len(self.waiting))
        limits.require(
            self.calls, limits.CALLS + self.countdown, f"different calls of {function.name}"
        )
        body, names = definitions.chosen(function, arguments)
        self.waiting[key] = (node, function, arguments)
        self.scope.results[key] = value = yield body, names
        self.waiting.popitem()
        return value

    def list(self, node: Node, local: Names) -> Rule:
        return Items((yield from self._all(node.parts, local)))


def split_arguments(call: Node, values: Sequence[Any]) -> tuple[tuple[Any, ...], dict[str, Any]]:
    """The values of a call's arguments, as positional ones and keywords."""
    arguments, keywords = [], {}
    for part, value in zip(call.parts[1:], values, strict=True):
        if part.kind == "keyword":
            if part.word in keywords:
                raise NnalgError(f"The call gives {part.word} twice.")
            keywords[part.word] = value
        elif keywords:
            raise NnalgError("An argument without a name must come before those with one.")
        else:
            arguments.append(value)
    return tuple(arguments), keywords


def _kind(argument: Any) -> Any:
    """What tells equal lists of different types apart, and powers of two, whose hashes repeat."""
    return bit_length(argument) if isinstance(argument, sp.Rational) else type(argument)


def _undecided(condition: Any) -> NnalgError:
    return NnalgError(f"This if needs known numbers, to tell whether {brief(condition)}.")
