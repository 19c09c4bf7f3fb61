"""Running the rules of evaluation, within the limits on a statement.

Each rule is a generator that yields the parts whose values it needs. One loop runs them on a stack
of its own, so a deep expression or recursion does not use Python's. Only a branch whose condition
depends on symbols starts that loop anew.
"""

from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any, TypeAlias

import sympy as sp

from nnalg.algebra.parameters import NoSuchConstruction
from nnalg.language.evaluation import definitions
from nnalg.language.evaluation.failures import NeedsNumber, UndefinedValue
from nnalg.language.evaluation.formulas import comparisons
from nnalg.language.evaluation.formulas.replacement import Substitution
from nnalg.language.evaluation.formulas.simplification import (
    bit_length,
    require_bits,
    require_manageable,
)
from nnalg.language.evaluation.formulas.trace import Trace
from nnalg.language.evaluation.formulas.unsimplified import Proposition, normal
from nnalg.language.evaluation.formulas.whole_ranges import WholeRange, settled
from nnalg.language.evaluation.numerals import numeral, table
from nnalg.language.evaluation.scope import Scope
from nnalg.language.evaluation.values import Definition, Items, is_number_or_formula
from nnalg.language.source import SourceError
from nnalg.language.syntax.tree import Node
from nnalg.support import limits
from nnalg.support.errors import LimitError, NnalgError, brief
from nnalg.support.limits import require

Names: TypeAlias = Mapping[str, Any]
Rule: TypeAlias = Generator[tuple[Node, Names], Any, Any]

_BITS_PER_STEP = 256
_STEPS_BETWEEN_REPORTS = 200
_WORK_BETWEEN_REPORTS = 2e-3
_LITERALS: dict[str, Callable[[str], Any]] = {"number": numeral, "table": table, "string": str}


class RuleRunner:
    """The state of one evaluation. A subclass has a rule named after each kind of node."""

    def __init__(self, scope: Scope) -> None:
        self.trace = Trace(is_check=scope.variables is not None)
        self.enter(scope)
        self.steps = 0
        self.next_report = _STEPS_BETWEEN_REPORTS
        #: The calls of a def that have not returned, outermost first.
        self.waiting: dict[Any, tuple[Node, Definition, tuple[Any, ...]]] = {}
        self.calls = 0
        #: The calls that the outermost one may need just to count its argument down to zero.
        self.countdown = 0

    def enter(self, scope: Scope) -> None:
        self.scope = scope
        self.stand_ins = Substitution(dict(scope.stand_ins), self.trace)

    @contextmanager
    def within(self, whole_range: WholeRange) -> Iterator[None]:
        """The scope under the index of a loop."""
        outer = self.scope
        self.enter(replace(outer, whole_ranges=(*outer.whole_ranges, whole_range)))
        try:
            yield
        finally:
            outer.declared |= self.scope.declared
            self.enter(outer)

    def has_variable(self, value: sp.Expr) -> bool:
        """Whether it holds a variable of the check."""
        return not value.free_symbols.isdisjoint((self.scope.variables or {}).values())

    def require_whole(self, count: sp.Expr, role: str) -> None:
        """A check's range may not be narrowed to the values that make a count whole."""
        if self.has_variable(count) and not count.is_integer:
            raise NeedsNumber(f"{role} must be a whole number, and {brief(count)} may be none.")

    def compare(self, sign: str, left: Any, right: Any) -> Any:
        """A comparison. While a family is traced, the range of its count may settle it."""
        test = comparisons.compare(sign, left, right)
        if self.scope.families and isinstance(test, Proposition) and not test.is_partial:
            is_of_counts = test.symbols and all(symbol.is_Dummy for symbol in test.symbols)
            if is_of_counts and is_number_or_formula(left) and is_number_or_formula(right):
                holds = settled(sign, normal(left) - normal(right), self.scope.whole_ranges)
                return test if holds is None else sp.S(holds)
        return test

    def run(self, node: Node, local: Names) -> Any:
        stack: list[tuple[Node, Rule]] = []
        waiting = len(self.waiting)
        try:
            while True:
                self.steps += 1
                if node.kind == "name":
                    value = self.scope.look_up(node.word, local, self.stand_ins)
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
        except SourceError:
            raise
        except NnalgError as error:
            raise self._placed(error, node) from None
        except RecursionError:
            too_deep = LimitError("This formula is nested too deeply for sympy.")
            raise self._placed(too_deep, node) from None
        finally:  # A check goes on after a branch that is undefined.
            for _, rule in reversed(stack):
                rule.close()
            while len(self.waiting) > waiting:
                self.waiting.popitem()

    def all_of(self, nodes: Sequence[Node], local: Names) -> Rule:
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

    def taken(self, branch: Node, local: Names) -> Rule:
        """The value of a branch whose condition is known to hold."""
        self.trace.branches += 1
        value = yield branch, local
        self.trace.branches -= 1
        return value

    def first_of(self, cases: Sequence[definitions.Alternative]) -> Any:
        """The choice between cases whose conditions depend on symbols."""
        return self.trace.first_case(
            (partial(comparisons.condition, test, "A case"), partial(self.run, body, names))
            for test, body, names in cases
        )

    def _admit(self, value: Any) -> None:
        """Note a result, count what it costs, and refuse one that is too large."""
        if isinstance(value, sp.Rational):
            if (bits := bit_length(value)) > _BITS_PER_STEP:
                require_bits(bits)
                self.steps += bits // _BITS_PER_STEP
        elif isinstance(value, sp.Basic):
            require_manageable(value)
        else:
            self.trace.note(value)
            self.steps += 2 * len(value) if isinstance(value, Items) else 0
        if self.steps > self.next_report:
            self.next_report = self.steps + _STEPS_BETWEEN_REPORTS
            require(self.steps, limits.STEPS, "steps in one statement")
            self.scope.clock.spend(_WORK_BETWEEN_REPORTS, f"step {self.steps:,}")

    def _placed(self, error: NnalgError, node: Node) -> SourceError:
        if isinstance(error, NoSuchConstruction) and self.trace.branches:
            error = UndefinedValue(str(error))  # Only a construction on every path narrows a range.
        note = ""
        if self.waiting:
            calls = list(self.waiting.values())
            line = self.scope.source.line_of(calls[0][0].at)
            first, last = (definitions.call_text(*call[1:]) for call in (calls[0], calls[-1]))
            note = f"in {last}, reached from {first}" if calls[1:] else f"in {last}, called"
            note += f" on line {line}"
        return self.scope.source.error(error, node.at, note)
