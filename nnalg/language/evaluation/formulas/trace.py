"""What an evaluation depends on besides its value, and under which conditions.

A value need not show all that was evaluated for it: `Aff(a/a, 0)` has the weight 1, and
`[1/x, 2][1]` is 2. The trace lists each formula that may be undefined and each construction that
may not exist. A branch has a trace of its own, which goes into the formula under the branch's
condition. So a check learns of every operation, exactly where it is reached.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import chain
from typing import Any, TypeAlias

import sympy as sp

from nnalg.algebra.application import Held
from nnalg.algebra.existence import existence_conditions
from nnalg.algebra.network import Network
from nnalg.algebra.parameters import OMITTED, NoSuchConstruction
from nnalg.algebra.traversal import UnknownName
from nnalg.language.evaluation.failures import NeedsNumber, UndefinedValue
from nnalg.language.evaluation.formulas import comparisons
from nnalg.language.evaluation.formulas.unsimplified import (
    Formula,
    Operation,
    Proposition,
    Unsimplified,
    built,
    is_partial,
    symbols_of,
    written,
    written_node,
)
from nnalg.language.evaluation.values import Items, Outputs, is_condition, is_number_or_formula
from nnalg.scalars.unevaluated import AndThen, OrElse, after, branch, no_value
from nnalg.support import limits
from nnalg.support.errors import NnalgError, brief

#: Formulas, conditions and networks. A list among them is another trace, shared and not copied.
Entries: TypeAlias = list[Any]
Deferred: TypeAlias = Callable[[], Any]

_NO_CASE = "No case of this formula applies."


class Trace:
    def __init__(self, is_check: bool = False) -> None:
        self.entries: Entries = []
        #: In a check, a branch may be undefined as long as no point of the domain reaches it.
        self.is_check = is_check
        #: The branches that evaluation is inside, and how many of them depend on symbols.
        self.branches = self._open_branches = 0

    def note(self, value: Any) -> Any:
        if is_partial(value):
            self.entries.append(value)
        elif isinstance(value, Outputs):
            for entry in value:
                self.note(entry)
        return value

    def note_network(self, net: Network) -> Network:
        if not net.free_symbols <= OMITTED:  # A neighbour may yet fill those in.
            self.entries.append(net)
        return net

    def include(self, entries: Entries) -> None:
        if entries:
            self.entries.append(entries)

    def include_unbound(self, entries: Entries) -> None:
        """Those with no index in them. A repetition or a family looks after its own index."""
        self.include([e for e in flattened(entries) if not any(map(_is_bound, symbols_of(e)))])

    @contextmanager
    def apart(self) -> Iterator[Entries]:
        """What is noted inside goes to a list of its own."""
        outer, self.entries = self.entries, []
        try:
            yield self.entries
        finally:
            self.entries = outer

    def note_failure(self, error: NnalgError) -> None:
        self.entries.append(no_value(getattr(error, "reason", str(error))))

    def first_case(self, cases: Iterable[tuple[Deferred, Deferred]]) -> Any:
        """The value of the first case whose test holds. Each case is a test and a value."""
        remaining, outside = iter(cases), self.branches
        for test, value in remaining:
            holds = comparisons.truth(condition := test())
            self.branches = outside + 1
            if holds is not False:
                result = value() if holds else self._open_cases(condition, value, remaining)
                self.branches = outside
                return result
        raise UndefinedValue(_NO_CASE)

    def short_circuit(self, word: str, left: Any, right: Deferred) -> Any:
        """`left and right`, or the same with `or`."""
        if (holds := comparisons.truth(left)) is (word == "or"):
            return left
        if holds is not None:
            return comparisons.joined(word, [left, self.first_case([(lambda: sp.true, right)])])
        value, entries = self._in_branch(right)
        last = comparisons.condition(sp.true if value is None else value, f"Each side of {word}")
        operation = SHORT_CIRCUITS[word]
        is_chain = isinstance(left, Proposition) and left.operation is operation
        earlier = left.operands if is_chain else (left,)
        return self.note(built(Proposition, operation, *earlier, with_entries(last, entries)))

    def _open_cases(
        self, test: Any, value: Deferred, later: Iterable[tuple[Deferred, Deferred]]
    ) -> Any:
        tests, values = [test], [self._in_branch(value)]
        for later_test, later_value in later:
            if isinstance(values[-1][0], Network):  # No formula chooses between networks.
                break
            tests.append(_finished(self._in_branch(later_test), sp.true))
            is_never = comparisons.truth(tests[-1]) is False
            values.append((None, []) if is_never else self._in_branch(later_value))
            if comparisons.truth(tests[-1]):
                break
        return self._chosen(tests, values)

    def _chosen(self, tests: Sequence[Any], results: Sequence[tuple[Any, Entries]]) -> Any:
        values = [value for value, _ in results if value is not None]
        if not values:
            raise UndefinedValue(results[0][1][-1].reason)
        if all(isinstance(value, Items) and 0 < len(value) == len(values[0]) for value in values):
            return type(values[0])(
                self._chosen(tests, [(v if v is None else v[i], noted) for v, noted in results])
                for i in range(len(values[0]))
            )
        if not all(map(is_number_or_formula, values)) and not all(map(is_condition, values)):
            raise undecided("This choice", tests[0])
        placeholder = sp.true if is_condition(values[0]) else sp.S.Zero
        pairs = zip(tests, (_finished(result, placeholder) for result in results), strict=True)
        return self.note(built(_kind(placeholder), CASES, *chain.from_iterable(pairs)))

    def _in_branch(self, compute: Deferred) -> tuple[Any, Entries]:
        """The value, or None if it is undefined, with what was evaluated for it."""
        if self._open_branches >= limits.OPEN_BRANCHES:
            raise NeedsNumber(
                f"More than {limits.OPEN_BRANCHES} branches inside one another depend on symbols. "
                "A def that recurs needs a known number to recur on."
            )
        before = self.branches, self._open_branches
        self.branches, self._open_branches = before[0] + 1, before[1] + 1
        with self.apart() as entries:
            try:
                return compute(), entries
            except NnalgError as error:
                if not (self.is_check and has_no_value(error)):
                    raise
                self.note_failure(error)
                return None, entries
            finally:
                self.branches, self._open_branches = before


def _is_bound(symbol: sp.Symbol) -> bool:
    return symbol.is_Dummy or (isinstance(symbol, UnknownName) and not symbol.name.isidentifier())


def undecided(subject: str, test: Any) -> NeedsNumber:
    return NeedsNumber(
        f"{subject} needs known numbers, to tell whether {brief(test)}. "
        "In a check, use a range of whole numbers such as 0..5, or some values such as {0, 0.5}."
    )


def has_no_value(error: NnalgError) -> bool:
    return isinstance(getattr(error, "cause", error), UndefinedValue | NoSuchConstruction)


def with_entries(value: Any, entries: Entries) -> Any:
    """A formula or condition, valid only where the entries have values too."""
    shown = _always_evaluated(value, set())
    needed = []
    for entry in reversed(flattened(entries)):  # A formula is noted after its operands.
        if isinstance(entry, Network):
            needed += [entry] if existence_conditions(entry) else []
        elif entry not in shown:
            needed.append(entry)
            _always_evaluated(entry, shown)
    return built(_kind(value), AFTER, value, *reversed(needed)) if needed else value


def flattened(entries: Entries) -> list[Any]:
    found: dict[Any, None] = {}
    pending, seen = [entries], set()
    while pending:
        if not isinstance(entry := pending.pop(), list):
            found[entry] = None
        elif id(entry) not in seen:
            seen.add(id(entry))
            pending.extend(reversed(entry))
    return list(found)


def _always_evaluated(root: Any, found: set[Any]) -> set[Any]:
    """Add the partial formulas that the root evaluates on every path."""
    pending = [root]
    while pending:
        if is_partial(part := pending.pop()) and part not in found:
            found.add(part)
            if part.operation in comparisons.JUNCTIONS.values():
                continue  # The prover would let one part of it guard another.
            if part.operation.binds:
                continue  # Its range may be empty.
            has_branches = part.operation.is_control and part.operation is not AFTER
            pending.extend(part.operands[:1] if has_branches else part.operands)
    return found


def _finished(result: tuple[Any, Entries], placeholder: Any) -> Any:
    value, entries = result
    return with_entries(placeholder if value is None else value, entries)


def _kind(value: Any) -> type[Unsimplified]:
    return Proposition if is_condition(value) else Formula


def _written_cases(*operands: Any) -> sp.Basic:
    *pairs, (last_test, result) = zip(operands[::2], map(written, operands[1::2]), strict=True)
    if last_test is not sp.true:
        pairs.append((last_test, result))
        result = no_value(_NO_CASE)
        result = result if is_number_or_formula(operands[1]) else after(sp.true, result)
    for test, value in reversed(pairs):
        result = branch(written(test), value, result)
    return result


def _normal_cases(*operands: sp.Basic) -> sp.Basic:
    pairs = list(zip(operands[1::2], operands[::2], strict=True))
    if isinstance(operands[1], sp.Expr):
        return sp.Piecewise(*pairs)
    result = sp.true
    for value, test in reversed(pairs):
        result = (test & value) | (~test & result)
    return result


def _written_after(value: Any, *entries: Any) -> sp.Basic:
    held = (Held(entry) if isinstance(entry, Network) else written(entry) for entry in entries)
    return after(written(value), *held)


#: Its operands are a value and the entries of a trace.
AFTER = Operation(
    _written_after, lambda value, *_: value, may_fail=lambda *_: True, is_control=True
)
#: Its operands are tests and values in turn.
CASES = Operation(
    _written_cases, _normal_cases, may_fail=lambda *parts: parts[-2] is not sp.true, is_control=True
)
SHORT_CIRCUITS = {
    "and": Operation(partial(written_node, AndThen), sp.And, is_control=True),
    "or": Operation(partial(written_node, OrElse), sp.Or, is_control=True),
}
