"""A claim in the form that the provers decide, and the errors about its domain."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import sympy as sp
from sympy.logic.boolalg import Boolean

from nnalg.scalars.ranges import Range
from nnalg.scalars.unevaluated import node, simplified
from nnalg.support.errors import NnalgError, Undecided
from nnalg.verify.claims.obligations import Obligation, Obligations, condition_text
from nnalg.verify.claims.reading import ReadClaim, read_claim
from nnalg.verify.proof import point_text
from nnalg.verify.steps import listing, step


class EmptyDomain(NnalgError):
    """No point meets the ranges and conditions."""


class UndefinedPoint(NnalgError):
    """The claim has no value at a point of its domain. A float in `point` is approximate.

    `counts` are the variables that a construction needs whole, and that are not whole there.
    """

    advice = "Choose a range without that point. A claim can also exclude it with given."

    def __init__(
        self, reason: str, point: Mapping[Any, sp.Expr], counts: Sequence[sp.Expr] = ()
    ) -> None:
        super().__init__(reason, point, counts)
        self.reason, self.point, self.counts = reason, dict(point), tuple(counts)

    def __str__(self) -> str:
        if not self.point:
            return f"{self.reason}."
        about = "about " * any(value.has(sp.Float) for value in self.point.values())
        advice = self.advice
        if self.counts:
            advice = f"Declare it as Symbol('{self.counts[0]}', integer=True)."
        return f"{self.reason} at {about}{point_text(self.point)}. {advice}"


@dataclass(frozen=True)
class Statement:
    """A claim for all values of its symbols in `ranges` that satisfy `given`.

    It is the claim as read, in sympy's normal form: and/or over relations, with no floats.
    `given` also holds what the constructions ask, what makes the conditions themselves defined,
    and what the assumptions say about signs. A prover may take the claim to be defined there,
    and may give a function any value outside its domain.
    """

    claim: Boolean
    ranges: tuple[Range, ...]
    given: tuple[Boolean, ...]
    #: The user's own symbol, for each one here.
    originals: dict[sp.Symbol, sp.Expr]
    #: What has to be shown for the claim to be defined. Their guards include `given`.
    obligations: tuple[Obligation, ...] = ()
    #: The part of `given` that comes from constructions, as read.
    narrowing: tuple[Boolean, ...] = ()
    is_complex: bool = False
    #: What the user has proved before, and lets a prover use.
    lemmas: tuple["Theorem", ...] = ()

    @property
    def symbols(self) -> tuple[sp.Symbol, ...]:
        return tuple(symbol for symbol, _, _ in self.ranges)

    def domain_text(self) -> str:
        bounded = (r for r in self.ranges if r[1:] != (-sp.oo, sp.oo))
        sides = [step("{} in [{}, {}]", *own) for own in bounded]
        whole = [node(sp.Contains, s, sp.Integers) for s in self.symbols if s.is_integer]
        return listing(filter(None, [*sides, conditions_text([*whole, *self.given])]))


@dataclass(frozen=True, eq=False)
class Theorem:
    """A statement that has been proved, with its obligations."""

    statement: Statement
    #: As its proof shows it.
    text: str


def read_statement(claim: Any, ranges: Sequence[Any], given: Any = ()) -> Statement:
    return statement_of(read_claim(claim, ranges, given))


def statement_of(read: ReadClaim) -> Statement:
    if read.integrals:
        raise Undecided("only a claim may hold an Integral")
    finder = Obligations(read.is_complex)
    narrowing = finder.narrowing(read)
    guards = [sign for symbol in read.symbols for sign in _sign_conditions(symbol)]
    obligations = []
    for condition in [*narrowing, *read.given]:
        # A point where a condition has no value is outside the domain.
        defined = finder.where_defined(condition)
        inner = finder.of(condition, (*guards, defined))
        obligations += [own for own in inner if not finder.can_state(own)]
        guards += [defined, condition]
    guards = [guard for guard in guards if guard is not sp.true]
    obligations += finder.of(read.claim, tuple(guards))
    return Statement(
        simplified(read.claim),
        read.ranges,
        conjuncts(guards),
        read.originals,
        tuple(obligations),
        tuple(narrowing),
        read.is_complex,
    )


def conjuncts(conditions: Sequence[Boolean]) -> tuple[Boolean, ...]:
    """The conditions in normal form, with each `and` taken apart."""
    wholes = map(simplified, conditions)
    parts = (part for w in wholes for part in (w.args if isinstance(w, sp.And) else [w]))
    return tuple(dict.fromkeys(part for part in parts if part is not sp.true))


def conditions_text(conditions: Sequence[Boolean]) -> str:
    """Without a sign that another condition implies, as q > 2 does q > 0."""
    bounds = [c for c in conditions if c.is_Relational and c.rhs.is_Rational and c.rhs != 0]
    implied = {
        (c.lhs, relation, 0)
        for c in bounds
        if isinstance(c, (sp.Gt | sp.Ge) if c.rhs > 0 else (sp.Lt | sp.Le))
        for relation in (c.rel_op[0], c.rel_op[0] + "=")
    }
    kept = (c for c in conditions if not c.is_Relational or (c.lhs, c.rel_op, c.rhs) not in implied)
    return listing(dict.fromkeys(map(condition_text, kept)))


def _sign_conditions(symbol: sp.Symbol) -> list[Boolean]:
    """Unevaluated, because sympy would simplify each to true."""
    for holds, relation in (
        (symbol.is_positive, sp.Gt),
        (symbol.is_negative, sp.Lt),
        (symbol.is_zero, sp.Eq),
        (symbol.is_nonnegative, sp.Ge),
        (symbol.is_nonpositive, sp.Le),
        (symbol.is_zero is False and symbol.is_real, sp.Ne),
    ):
        if holds:
            return [relation(symbol, 0, evaluate=False)]
    return []
