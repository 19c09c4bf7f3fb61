"""A `check` statement, and the claim that it makes."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, NamedTuple

import sympy as sp
from sympy.core.assumptions import check_assumptions
from sympy.logic.boolalg import Boolean

from nnalg.language.evaluation import arithmetic, logic
from nnalg.language.evaluation.evaluator import evaluate
from nnalg.language.evaluation.scope import Scope
from nnalg.language.evaluation.values import scalar
from nnalg.language.syntax.tree import Node
from nnalg.passes.text.scalar_text import symbol_source
from nnalg.scalars.numbers import Scalar, exact_number
from nnalg.scalars.ranges import Range, is_rectangle, read_ranges
from nnalg.support.clock import Clock
from nnalg.support.errors import NnalgError, suggestion

if TYPE_CHECKING:
    from nnalg.verify.proof import Proof

_FORMS = (
    "Write [a, b] for an interval, (a, b) for an open one, a..b for whole numbers, "
    "or {a, b, c} for some values."
)


class Claim(NamedTuple):
    """The arguments of `prove(claim, *ranges, given=given)`."""

    claim: Boolean
    ranges: tuple[Range, ...]
    given: tuple[Boolean, ...]
    #: The claim before a comparison of two constants was decided.
    written: Boolean


@dataclass(frozen=True)
class Domain:
    """The values of one variable. `brackets` is ".." for whole numbers, or else as written."""

    brackets: str
    #: The two ends, or with "{}" all the values.
    values: tuple[sp.Expr, ...]

    def symbol(self, name: str) -> sp.Symbol:
        if self.brackets == "..":
            low = self.values[0]
            sign = "positive" if low.is_positive else "nonnegative" if low.is_nonnegative else None
            return sp.Symbol(name, integer=True, **({sign: True} if sign else {}))
        # Never only positive: a q or eps that is would be taken for an omitted argument.
        return sp.Symbol(name, real=True) if self.is_real else sp.Symbol(name)

    def any_member(self) -> sp.Symbol:
        """A symbol with the assumptions that hold on the whole range."""
        if not self.is_real:
            return sp.Dummy(complex=True)
        low, high = self.values
        facts = {
            "integer": self.brackets == "..",
            "nonnegative": low.is_nonnegative,
            "nonpositive": high.is_nonpositive,
            "positive": low.is_positive or (low.is_nonnegative and self.brackets[0] == "("),
            "negative": high.is_negative or (high.is_nonpositive and self.brackets[1] == ")"),
        }
        return sp.Dummy(real=True, **{fact: True for fact, holds in facts.items() if holds})

    @property
    def is_real(self) -> bool:
        return not any(value.has(sp.I) for value in self.values)

    def conditions(self, value: sp.Expr, closed_ends_too: bool) -> list[Boolean]:
        """What puts the value in the domain. A range for `prove` already says the closed ends."""
        if self.brackets == "{}":
            return [logic.joined("or", (logic.compare("==", value, v) for v in self.values))]
        is_open = (self.brackets[0] == "(", self.brackets[1] == ")")
        sides = [(value, *self.values)]
        if not self.is_real:
            sides = list(zip(*(number.as_real_imag() for number in sides[0]), strict=True))
        return [
            logic.settled(logic.compare(sign if strict else sign + "=", part, end))
            for part, *ends in sides
            for sign, end, strict in zip("><", ends, is_open, strict=True)
            if (strict or closed_ends_too) and not arithmetic.is_infinite(end)
        ]

    def is_empty(self) -> bool:
        if self.brackets == "{}" or not self.is_real:
            return False
        sign = "<=" if self.brackets in ("[]", "..") else "<"
        return logic.settled(logic.compare(sign, *self.values)) is sp.false


class Check:
    """A `check` statement with the bindings that it sees. Nothing is evaluated until asked."""

    def __init__(self, node: Node, scope: Scope) -> None:
        self.node, self.scope = node, scope
        self._claim, *clauses = node.parts
        by_kind = {clause.kind: clause.parts for clause in clauses}
        self._given = by_kind.get("conditions", ())
        self._domains: dict[str, Node] = {}
        for variable in by_kind.get("variables", ()):
            for name in variable.word:
                if name in self._domains:
                    raise scope.source.error(f"{name} has two ranges. Give it one.", variable.at)
                self._domains[name] = variable.parts[0]
        #: The text in quotes after `check`, if there is one.
        self.label: str | None = node.word
        #: The claim with its ranges and conditions as written, on one line.
        self.text = scope.source.excerpt(self._claim.start, node.end)
        self.variables = tuple(self._domains)
        named = {part.word for part in self._claim.walk() if part.kind == "name"}
        #: The variables that can reach a network. Any others are the inputs in `a == b`.
        self._parameters = named | scope.symbol_names

    @property
    def line(self) -> int:
        return self.scope.source.line_of(self.node.start)

    def __repr__(self) -> str:
        return f'check "{self.label}": {self.text}' if self.label else f"check {self.text}"

    def claim(self, fixed: Mapping[str, Scalar] | None = None) -> Claim | None:
        """The claim, with the variables in `fixed` at those values and the others as symbols.

        It is None if the ranges or the conditions rule those values out.
        """
        from nnalg.language.checks.equivalences import with_inputs_named

        values = self._read_fixed(fixed or {})
        local: dict[str, sp.Expr] = {}
        ranges: list[Range] = []
        given: list[Boolean] = []
        inputs: list[sp.Expr] = []
        for name, node in self._domains.items():
            domain = self._domain(node, local)
            local[name] = values.get(name, domain.symbol(name))
            with self.scope.source.blaming(node.start):
                if name in values:
                    if domain.brackets == ".." and not values[name].is_integer:
                        return None
                elif domain.brackets == "{}":
                    raise NnalgError(f"{name} takes its values one by one, so it needs one here.")
                elif values and domain.is_empty():
                    return None
                else:
                    ranges += read_ranges([(local[name], *domain.values)])
                    if is_rectangle(ranges[-1]) and domain.brackets != "[]":
                        raise NnalgError("A complex rectangle is closed: write [-1-I, 1+I].")
                given += domain.conditions(local[name], closed_ends_too=name in values)
                if sp.false in given:
                    return None
                self._require_declared(
                    name, values[name] if name in values else domain.any_member()
                )
            is_input = domain.brackets != ".." and name not in self._parameters
            inputs += [local[name]] * is_input
        for node in self._given:
            given.append(logic.settled(self._condition(node, local, "What follows given")))
            if given[-1] is sp.false:
                return None
        written = self._condition(self._claim, local, "A check")
        with self.scope.source.blaming(self._claim.start):
            claim, ranges, bounds = with_inputs_named(logic.settled(written), ranges, inputs)
        conditions = tuple(condition for condition in given + bounds if condition is not sp.true)
        return Claim(claim, tuple(ranges), conditions, written)

    def domains(self, fixed: Mapping[str, Scalar] | None = None) -> dict[str, Domain]:
        """The domain of each variable that is not fixed. Its ends may hold earlier variables."""
        values = self._read_fixed(fixed or {})
        local: dict[str, sp.Expr] = {}
        found = {}
        for name, node in self._domains.items():
            if name not in values:
                found[name] = self._domain(node, local)
            local[name] = values[name] if name in values else found[name].symbol(name)
        return found

    def prove(self, timeout: float = 60, fixed: Mapping[str, Scalar] | None = None) -> "Proof":
        """The verdict: for all values at once if that works, and else value by value."""
        from nnalg.language.checks.verdicts import verdict

        with Clock(timeout, "Checking") as clock, self.scope.source.blaming(self._claim.start):
            timed = Check(self.node, replace(self.scope, clock=clock))
            return verdict(timed, self._read_fixed(fixed or {}), clock)

    def _require_declared(self, name: str, member: sp.Expr) -> None:
        for symbol in self.scope.declared:
            if symbol.name == name and not check_assumptions(member, symbol):
                raise NnalgError(
                    f"The lines above use {symbol_source(symbol)}, and may be simplified by its "
                    f"assumptions. Keep the range of {name} within them, or choose another name."
                )

    def _read_fixed(self, fixed: Mapping[str, Scalar]) -> dict[str, sp.Expr]:
        for name in fixed:
            if name not in self._domains:
                raise NnalgError(
                    f"The check has no variable {name}.{suggestion(name, self._domains)}"
                )
        return {name: exact_number(value, name) for name, value in fixed.items()}

    def _value(self, node: Node, local: Mapping[str, sp.Expr]) -> Any:
        return evaluate(node, self.scope.with_variables(local), local)

    def _condition(self, node: Node, local: Mapping[str, sp.Expr], role: str) -> Boolean:
        value = self._value(node, local)
        with self.scope.source.blaming(node.start):
            logic.condition(value, role)
        return value

    def _domain(self, node: Node, local: Mapping[str, sp.Expr]) -> Domain:
        with self.scope.source.blaming(node.start):
            if node.kind == "table":
                brackets, entries = "[]", self._value(node, local)
            elif node.kind in ("list", "span"):
                brackets = ".." if node.kind == "span" else node.word
                entries = [self._value(part, local) for part in node.parts]
            else:
                raise NnalgError(f"This is no range. {_FORMS}")
            if brackets != "{}" and len(entries) != 2:
                raise NnalgError(f"An interval has two ends, not {len(entries)}. {_FORMS}")
            values = tuple(scalar(entry, "An end of a range") for entry in entries)
            for end in values if brackets == ".." else ():
                if end.is_number and not (end.is_Integer or arithmetic.is_infinite(end)):
                    raise NnalgError(f"a..b counts whole numbers, and {end} is none. {_FORMS}")
            return Domain(brackets, values)
