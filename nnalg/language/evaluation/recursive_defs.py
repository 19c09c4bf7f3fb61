"""A `def` that recurs on a whole number, called on a symbol: it is traced as a family."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import sympy as sp

from nnalg.algebra.families.traced_equation import Recursive
from nnalg.algebra.families.unrolling import MalformedFamily
from nnalg.algebra.network import Network
from nnalg.algebra.nodes import DimensionMismatch
from nnalg.algebra.parameters import whole
from nnalg.language.evaluation import definitions
from nnalg.language.evaluation.failures import NeedsNumber
from nnalg.language.evaluation.formulas import comparisons
from nnalg.language.evaluation.formulas.trace import Entries, flattened
from nnalg.language.evaluation.formulas.unsimplified import normal, symbols_of
from nnalg.language.evaluation.formulas.whole_ranges import (
    WholeRange,
    is_nonnegative,
    is_taken_in_turn,
)
from nnalg.language.evaluation.number_sequences import as_sequence
from nnalg.language.evaluation.numerals import numeral
from nnalg.language.evaluation.rules import RuleRunner
from nnalg.language.evaluation.values import Definition, describe, is_number_or_formula
from nnalg.language.source import SourceError
from nnalg.language.syntax.tree import Node
from nnalg.support import limits
from nnalg.support.errors import LimitError, NnalgError, brief

_LATER_STARTS = 3  # tried where a condition or a range is still open at the first


class _Recurs(BaseException):
    """The def has called itself, so this count is no base case."""


def as_family(runner: RuleRunner, function: Definition, arguments: tuple[Any, ...]) -> Any:
    """A family's member, a sequence's term, or None if the call is evaluated like any other."""
    if not function.clauses[1:] and not function.clauses[0].body.recurs:
        return None
    symbolic = [i for i, a in enumerate(arguments) if is_number_or_formula(a) and symbols_of(a)]
    if symbolic:
        _require_some_end(function)
    position = next((i for i in symbolic if _decides(function, i)), None)
    if position is None or is_taken_in_turn(normal(arguments[position]), runner.scope.whole_ranges):
        return None
    if (term := as_sequence(runner, function, arguments, position)) is not None:
        return term
    family = _DefFamily(runner, function, position)
    count, others = family.split(arguments)
    if not family.find_base_cases(others, is_whole=bool(count.is_integer)):
        return None
    if isinstance(count, whole) and count.args[1] <= family.least:
        count = count.args[0]
    runner.require_whole(count, f"The count of {function.name}")
    is_covered = is_nonnegative(count - family.least, runner.scope.whole_ranges)
    if runner.has_variable(count) and not is_covered:
        raise NeedsNumber(
            f"The family {function.name} starts at {family.least}, and {brief(count)} may be less. "
            "Start the range of the variable later."
        )
    net = family.at_symbol(count, others)
    runner.trace.include_unbound(family.entries)
    return runner.trace.note_network(net)


class _DefFamily(Recursive):
    def __init__(self, runner: RuleRunner, function: Definition, position: int) -> None:
        self.name, self._function, self._position = function.name, function, position
        self.variable = str(function.clauses[-1].parameters[position])
        self._runner = runner
        self._is_scanning = False
        #: What was evaluated for the base cases and the equation.
        self.entries: Entries = []

    def split(self, arguments: tuple[Any, ...]) -> tuple[sp.Expr, tuple[Any, ...]]:
        others = list(map(normal, arguments))
        return others.pop(self._position), tuple(others)

    def __call__(self, arguments: tuple[Any, ...]) -> Network:
        """A call of the def inside its own body."""
        if self._is_scanning:
            raise _Recurs
        return self.member(*self.split(arguments))

    def find_base_cases(self, others: tuple[Any, ...], is_whole: bool) -> bool:
        """They are the lines for numbers, and the counts at which an `if` avoids the recursion.

        Lines for numbers make a family without any recursion too, if the count `is_whole`.
        """
        patterns = [clause.pattern[self._position] for clause in self._function.clauses]
        numbers = [number for number in patterns if number is not None]
        if not all(number.is_Integer and 0 <= number < limits.BASE_CASES for number in numbers):
            return False
        tests = list(_tests(self._function))
        written = [numeral(n.word) for test in tests for n in test.walk() if n.kind == "number"]
        last = int(max([0, *numbers, *(n for n in written if n.is_Integer)])) + 2
        found: list[int] = []
        for count in range(limits.BASE_CASES + 2):
            if count > last:
                break
            if tests or count in numbers:
                if (value := self._without_recursion(count, others)) is None:
                    continue
                if not isinstance(value, Network):
                    return False
                found.append(count)
                last = max(last, count + 2)  # The test may be `k < L`.
        recurs = all(self._without_recursion(last + later, others) is None for later in (0, 1))
        self.least, self.start = min(found, default=0), max(found, default=0) + 1
        return bool(found) and (recurs or (is_whole and not tests))

    def _without_recursion(self, count: int, others: tuple[Any, ...]) -> Any:
        self._is_scanning = True
        try:
            return self._evaluated(sp.Integer(count), others)
        except (_Recurs, NnalgError):
            return None
        finally:
            self._is_scanning = False

    def at_symbol(self, count: sp.Expr, others: tuple[Any, ...]) -> Network:
        for _ in range(_LATER_STARTS):
            try:
                return self.member(count, others)
            except SourceError as error:
                if not isinstance(error.cause, NeedsNumber):
                    raise
            self.start += 1
        return self.member(count, others)

    def written(self, count: sp.Expr, arguments: tuple[Any, ...], *ranges: WholeRange) -> Network:
        try:
            net = self._evaluated(count, arguments, *ranges)
        except SourceError as error:
            if isinstance(error.cause, DimensionMismatch | MalformedFamily | LimitError):
                raise error.cause from None
            raise
        if not isinstance(net, Network):
            raise NeedsNumber(f"{self.name}({count}) is {describe(net)}, and no network.")
        return net

    def traced(self, count: sp.Symbol, arguments: tuple[Any, ...]) -> Network:
        return self.written(count, arguments, WholeRange(count, sp.Integer(self.start)))

    def _evaluated(self, count: sp.Expr, others: tuple[Any, ...], *ranges: WholeRange) -> Any:
        """One level of the def. Its results are not remembered, as they hold recursive calls."""
        outer = self._runner.scope
        runner = type(self._runner)(
            replace(
                outer,
                results={},
                whole_ranges=(*outer.whole_ranges, *ranges),
                families={**outer.families, self._function: self},
            )
        )
        runner.trace.branches = 1  # A construction that one case lacks narrows no range.
        arguments = (*others[: self._position], count, *others[self._position :])
        cases = definitions.cases(self._function, arguments, runner.compare)
        test, body, names = cases[0]
        value = runner.run(body, names) if comparisons.truth(test) else runner.first_of(cases)
        outer.declared |= runner.scope.declared
        if ranges or (count.is_Integer and not self._is_scanning and count < self.start):
            # Which of its networks must exist depends on the count, and the member knows that.
            self.entries += [
                e for e in flattened(runner.trace.entries) if not isinstance(e, Network)
            ]
        return value


def _tests(function: Definition) -> Iterator[Node]:
    for clause in function.clauses:
        yield from (n.parts[1] for n in clause.body.walk() if n.kind == "conditional" and n.recurs)


def _decides(function: Definition, position: int) -> bool:
    """Whether the argument at this position can decide if the def recurs."""
    names = {clause.parameters[position] for clause in function.clauses}
    tested = {n.word for test in _tests(function) for n in test.walk() if n.kind == "name"}
    return any(not isinstance(name, str) or name in tested for name in names)


def _require_some_end(function: Definition) -> None:
    """Refuse a def of one line that calls itself whatever its arguments are."""
    clause, name = function.clauses[0], function.name
    if any(number is not None for number in clause.pattern) or name in clause.parameters:
        return
    parts = list(clause.body.walk())
    may_stop = any(
        part.kind in ("conditional", "connective", "generator") or part.word == "Piecewise"
        for part in parts
    )
    if not may_stop and any(part.kind == "call" and part.parts[0].word == name for part in parts):
        raise MalformedFamily(
            f"The family {name} lacks a base case, so it does not end. Give it a line that stops, "
            f"such as def {name}(0) = ..."
        )
