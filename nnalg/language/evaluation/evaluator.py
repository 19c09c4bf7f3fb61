"""The value of an expression: one rule for each kind of node."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import sympy as sp

from nnalg.language.evaluation import calls, operations
from nnalg.language.evaluation.definitions import Alternative
from nnalg.language.evaluation.formulas import comparisons
from nnalg.language.evaluation.formulas.trace import Entries, undecided
from nnalg.language.evaluation.formulas.unsimplified import normal
from nnalg.language.evaluation.rules import Names, Rule, RuleRunner
from nnalg.language.evaluation.scope import Scope
from nnalg.language.evaluation.symbolic_loops import over_symbolic_range, takes_symbols
from nnalg.language.evaluation.values import Items, describe, in_normal_form, scalar, whole_number
from nnalg.language.syntax.tree import Node
from nnalg.support import limits
from nnalg.support.collector import collector_paused
from nnalg.support.errors import NnalgError

#: Among the local names, under a key that no name can be: the rounds of the enclosing loops.
_ROUNDS = "rounds of loops"
#: What a round adds to these functions where its filter fails.
_NEUTRAL = {"sum": sp.S.Zero, "prod": sp.S.One, "all": sp.true, "any": sp.false}


def evaluate(node: Node, scope: Scope, local: Names | None = None) -> Any:
    """The value, with sympy's normal form for each formula."""
    value, _ = traced(node, scope, local)
    with scope.source.blaming(node.at):
        return in_normal_form(value)


def traced(node: Node, scope: Scope, local: Names | None = None) -> tuple[Any, Entries]:
    """The value with its formulas as written, and what else was evaluated for it."""
    evaluator = _Evaluator(scope)
    with collector_paused():
        return evaluator.run(node, local or {}), evaluator.trace.entries


def _integers(ends: Sequence[Any]) -> Any:
    first, last = (whole_number(end, "An end of a range") for end in ends)
    limits.require(last - first + 1, limits.RANGE_LENGTH, "numbers in a range")
    return range(first, max(first, last + 1))


class _Evaluator(RuleRunner):
    def binary(self, node: Node, local: Names) -> Rule:
        first, second = node.parts
        if second.recurs and not first.recurs:
            right, left = (yield second, local), (yield first, local)
        else:
            left, right = (yield first, local), (yield second, local)
        return operations.binary(node.word, left, right)

    def unary(self, node: Node, local: Names) -> Rule:
        value = yield node.parts[0], local
        return (
            comparisons.negated(value)
            if node.word == "not"
            else operations.signed(node.word, value)
        )

    def comparison(self, node: Node, local: Names) -> Rule:
        sides = yield from self.all_of(node.parts, local)
        links = list(map(self.compare, node.word, sides, sides[1:]))
        return links[0] if len(links) == 1 else comparisons.joined("and", links)

    def connective(self, node: Node, local: Names) -> Rule:
        left = comparisons.condition((yield node.parts[0], local), f"Each side of {node.word}")
        if comparisons.truth(left) is (node.word == "and"):
            return comparisons.joined(
                node.word, [left, (yield from self.taken(node.parts[1], local))]
            )
        return self.trace.short_circuit(node.word, left, partial(self.run, node.parts[1], local))

    def conditional(self, node: Node, local: Names) -> Rule:
        if_true, test, if_false = node.parts
        condition = comparisons.condition((yield test, local), "What follows if")
        if (holds := comparisons.truth(condition)) is not None:
            return (yield from self.taken(if_true if holds else if_false, local))
        return self.first_of(
            [Alternative(condition, if_true, local), Alternative(sp.true, if_false, local)]
        )

    def span(self, node: Node, local: Names) -> Rule:
        return Items(map(sp.Integer, _integers((yield from self.all_of(node.parts, local)))))

    def generator(self, node: Node, local: Names) -> Rule:
        values: list[Any] = []
        yield from self._loops(node, node.parts[1:], local, values)
        return Items(values)

    def _loops(self, whole: Node, loops: Sequence[Node], local: Names, values: list[Any]) -> Rule:
        """Add the element's value in each round of the loops to `values`."""
        (source, *filters), inner = loops[0].parts, loops[1:]
        if source.kind == "span":
            given = yield from self.all_of(source.parts, local)
            ends = [normal(scalar(end, "An end of a range")) for end in given]
            if takes_symbols(self, whole, local, ends):
                values.append(over_symbolic_range(self, whole, local, ends))
                return
            entries = _integers(ends)
        elif not isinstance(entries := (yield source, local), Items):
            raise NnalgError(f"for needs a range such as 0..5 or a list, not {describe(entries)}.")
        count = local.get(_ROUNDS, 1) * len(entries)
        limits.require(count, limits.RANGE_LENGTH, "rounds of loops inside one another")
        self.trace.branches += 1
        for entry in map(sp.Integer, entries) if source.kind == "span" else entries:
            names = {**local, _ROUNDS: count, loops[0].word: entry}
            holds = (
                comparisons.condition((yield filters[0], names), "A filter") if filters else sp.true
            )
            if comparisons.truth(holds) is None:
                values.append(self._filtered(whole, holds, names, is_last=not inner))
            elif comparisons.truth(holds) and inner:
                yield from self._loops(whole, inner, names, values)
            elif comparisons.truth(holds):
                values.append((yield whole.parts[0], names))
        self.trace.branches -= 1

    def _filtered(self, whole: Node, test: Any, local: Names, is_last: bool) -> Any:
        """One round of a loop, behind a filter that depends on symbols."""
        is_rebound = whole.word in local or whole.word in self.scope.bindings
        if whole.word not in _NEUTRAL or is_rebound or not is_last:
            raise undecided("This filter", test)
        element = partial(self.run, whole.parts[0], local)
        return self.trace.first_case(
            [(lambda: test, element), (lambda: sp.true, lambda: _NEUTRAL[whole.word])]
        )

    def attribute(self, node: Node, local: Names) -> Rule:
        return operations.attribute((yield node.parts[0], local), node.word)

    def index(self, node: Node, local: Names) -> Rule:
        return operations.entry_at(*(yield from self.all_of(node.parts, local)))

    def slice(self, node: Node, local: Names) -> Rule:
        items, *written = yield from self.all_of(node.parts, local)
        ends = iter(written)
        start = next(ends) if node.word else None
        return operations.entries_between(items, start, next(ends, None))

    def keyword(self, node: Node, local: Names) -> Rule:
        return (yield node.parts[0], local)

    def call(self, node: Node, local: Names) -> Rule:
        return calls.call(self, node, local)

    def list(self, node: Node, local: Names) -> Rule:
        return Items((yield from self.all_of(node.parts, local)))
