"""A `check` statement, and the claim that it makes for some values of its variables."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import sympy as sp
from sympy.core.assumptions import check_assumptions
from sympy.logic.boolalg import Boolean

from nnalg.language.checks.variable_range import VariableRange
from nnalg.language.evaluation.evaluator import traced
from nnalg.language.evaluation.failures import NeedsNumber
from nnalg.language.evaluation.formulas import comparisons, simplification
from nnalg.language.evaluation.formulas.trace import Entries, has_no_value, with_entries
from nnalg.language.evaluation.formulas.unsimplified import Proposition, is_partial, normal, written
from nnalg.language.evaluation.formulas.whole_ranges import WholeRange
from nnalg.language.evaluation.scope import Scope
from nnalg.language.evaluation.values import scalar
from nnalg.language.syntax.tree import Node
from nnalg.passes.text.scalar_text import symbol_source
from nnalg.scalars.numbers import Scalar, exact_number
from nnalg.scalars.ranges import Range, is_rectangle, read_ranges
from nnalg.support.errors import NnalgError, suggestion

_FORMS = (
    "Write [a, b] for an interval, (a, b) for an open one, a..b for whole numbers, "
    "or {a, b, c} for some values."
)


class CheckedClaim(NamedTuple):
    """What a check hands to `verify.proving.decide`. Nothing in it has been simplified."""

    claim: Boolean
    ranges: tuple[Range, ...]
    given: tuple[Boolean, ...]
    #: Where `a == b` compares two networks; with none, everywhere.
    inputs: tuple[sp.Expr, ...]
    is_complex: bool
    #: Whether it may be undefined somewhere.
    is_partial: bool
    #: The values of the two sides, if it compares constants.
    sides: tuple[sp.Expr, ...]


class CheckLine:
    """A `check` statement with the bindings that it sees. Nothing is evaluated until asked."""

    def __init__(self, node: Node, scope: Scope) -> None:
        self.node, self.scope = node, scope
        self.claim_node, *clauses = node.parts
        by_kind = {clause.kind: clause.parts for clause in clauses}
        self._given = by_kind.get("conditions", ())
        self._ranges: dict[str, Node] = {}
        for variable in by_kind.get("variables", ()):
            for name in variable.word:
                if name in self._ranges:
                    raise scope.source.error(f"{name} has two ranges. Give it one.", variable.at)
                self._ranges[name] = variable.parts[0]
        #: The text in quotes after `check`, if there is one.
        self.label: str | None = node.word
        #: The claim with its ranges and conditions as written, on one line.
        self.text = scope.source.excerpt(self.claim_node.start, node.end)
        self.variables = tuple(self._ranges)
        named = {part.word for part in self.claim_node.walk() if part.kind == "name"}
        #: The variables that can reach a network. Any others are the inputs in `a == b`.
        self._parameters = named | scope.symbol_names

    @property
    def line(self) -> int:
        return self.scope.source.line_of(self.node.start)

    def __repr__(self) -> str:
        return f'check "{self.label}": {self.text}' if self.label else f"check {self.text}"

    def claim(
        self, fixed: Mapping[str, Scalar] | None = None, only_domain: bool = False
    ) -> CheckedClaim | None:
        """The claim, with the variables in `fixed` at those values and the others as symbols.

        It is None if the ranges or the conditions rule those values out. With `only_domain`, it is
        the claim that they leave no point.
        """
        values = self.read_values(fixed or {})
        local: dict[str, sp.Expr] = {}
        ranges: list[Range] = []
        given: list[Any] = []
        inputs: list[sp.Expr] = []
        evaluated: Entries = []
        whole_ranges: list[WholeRange] = []
        is_complex = False
        for name, node in self._ranges.items():
            own, entries = self._range(node, local)
            local[name] = values.get(name, self._variable(name, own))
            if own.is_whole and name not in values:
                whole_ranges.append(WholeRange(local[name], *own.values))
            with self.scope.source.blaming(node.start):
                if values and own.is_empty():
                    return None
                if name not in values:
                    ranges.append(_for_prove(local[name], own))
                elif own.is_whole and not values[name].is_integer:
                    return None
                given += own.conditions(local[name], closed_ends_too=name in values)
                if any(comparisons.truth(condition) is False for condition in given):
                    return None
                self._require_declared(name, [values[name]] if name in values else own.members())
            evaluated.append(entries)
            is_complex |= not own.is_real
            inputs += [local[name]] * (not own.is_whole and name not in self._parameters)
        for node in self._given:
            try:
                condition, entries = self._condition(
                    node, local, whole_ranges, "What follows given"
                )
            except NnalgError as error:
                if values and has_no_value(error):
                    return None
                raise
            if comparisons.truth(condition) is False:
                return None
            given.append(with_entries(condition, entries))
        claim, entries = (
            (sp.false, [])
            if only_domain
            else self._condition(self.claim_node, local, whole_ranges, "A check")
        )
        whole = with_entries(claim, [*evaluated, entries])
        return CheckedClaim(
            written(whole),
            tuple(ranges),
            tuple(written(c) for c in given if is_partial(c) or not comparisons.truth(c)),
            tuple(inputs),
            is_complex,
            is_partial(whole),
            _constant_sides(claim),
        )

    def ranges(self, fixed: Mapping[str, Scalar] | None = None) -> dict[str, VariableRange]:
        """The range of each variable that is not fixed."""
        values = self.read_values(fixed or {})
        local: dict[str, sp.Expr] = {}
        found = {}
        for name, node in self._ranges.items():
            if name not in values:
                found[name], _ = self._range(node, local)
            local[name] = values[name] if name in values else found[name].symbol(name)
        return found

    def read_values(self, fixed: Mapping[str, Scalar]) -> dict[str, sp.Expr]:
        for name in fixed:
            if name not in self._ranges:
                advice = suggestion(name, self._ranges)
                raise NnalgError(f"The check has no variable {name}.{advice}")
        return {name: exact_number(value, name) for name, value in fixed.items()}

    def _require_declared(self, name: str, members: Sequence[sp.Expr]) -> None:
        for symbol in self.scope.declared:
            if symbol.name == name and not all(check_assumptions(m, symbol) for m in members):
                raise NnalgError(
                    f"The lines above use {symbol_source(symbol)}, and may be simplified by its "
                    f"assumptions. Keep the range of {name} within them, or choose another name."
                )

    def _variable(self, name: str, own: VariableRange) -> sp.Expr:
        """The range of an array is that of each entry."""
        bound = self.scope.bindings.get(name)
        indexed = (part.parts[0] for part in self.node.walk() if part.kind == "index")
        if not isinstance(bound, sp.IndexedBase):
            if not any(part.kind == "name" and part.word == name for part in indexed):
                return own.symbol(name)
            bound = sp.IndexedBase(name)
        if own.is_whole or own.is_set or own.conditions(bound, closed_ends_too=False):
            reason = f"The entries of the array {name} take a closed interval, such as [0, 1]."
            raise self.scope.source.error(reason, self._ranges[name].start)
        return bound

    def _traced(
        self, node: Node, local: Mapping[str, sp.Expr], ranges: Sequence[WholeRange] = ()
    ) -> tuple[Any, Entries]:
        return traced(node, self.scope.with_variables(local, ranges), local)

    def _condition(
        self, node: Node, local: Mapping[str, sp.Expr], ranges: Sequence[WholeRange], role: str
    ) -> Any:
        value, entries = self._traced(node, local, ranges)
        with self.scope.source.blaming(node.start):
            return comparisons.condition(value, role), entries

    def _range(self, node: Node, local: Mapping[str, sp.Expr]) -> tuple[VariableRange, Entries]:
        with self.scope.source.blaming(node.start):
            if node.kind not in ("table", "list", "span"):
                raise NnalgError(f"This is no range. {_FORMS}")
            brackets = {"table": "[]", "span": ".."}.get(node.kind, node.word)
            listed = replace(node, kind="list") if node.kind == "span" else node
            items, entries = self._traced(listed, local)
            if brackets != "{}" and len(items) != 2:
                raise NnalgError(f"An interval has two ends, not {len(items)}. {_FORMS}")
            values = tuple(normal(scalar(item, "An end of a range")) for item in items)
            if brackets == "..":
                roundings = (sp.ceiling, sp.floor)
                values = tuple(map(self._whole_end, node.parts, values, roundings))
            return VariableRange(brackets, values), entries

    def _whole_end(self, node: Node, end: sp.Expr, rounding: Any) -> sp.Expr:
        """An end such as n/2 may fall between whole numbers, unless it is a constant."""
        if not end.is_number or end.is_Integer or simplification.is_infinite(end):
            return end
        if any(part.kind == "name" and part.word in self._ranges for part in node.walk()):
            simplification.require_real(end)
            return simplification.applied(rounding, end)
        raise NnalgError(f"a..b counts whole numbers, and {end} is none. {_FORMS}")


def _for_prove(symbol: sp.Symbol, own: VariableRange) -> Range:
    if own.is_set:  # Its members go into the conditions.
        if not own.is_real:
            raise NeedsNumber(f"{symbol} takes its values one by one, so it needs one here.")
        return symbol, -sp.oo, sp.oo
    if isinstance(symbol, sp.IndexedBase):
        return symbol, *read_ranges([(symbol.label, *own.values)])[0][1:]
    (found,) = read_ranges([(symbol, *own.values)])
    if is_rectangle(found) and own.brackets != "[]":
        raise NnalgError("A complex rectangle is closed: write [-1-I, 1+I].")
    if own.is_empty():
        raise NnalgError(f"The range {own} of {symbol} is empty: ( and ) leave the ends out.")
    return found


def _constant_sides(claim: Any) -> tuple[sp.Expr, ...]:
    is_constant = isinstance(claim, Proposition) and not claim.symbols
    return (
        tuple(map(normal, claim.operands)) if is_constant and claim.written().is_Relational else ()
    )
