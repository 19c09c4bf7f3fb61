"""Trying relaxations of a problem in turn, each with more facts and then with more steps.

Establishes: the claim holds on the whole domain. A counterexample would satisfy the hypotheses,
every fact and the denial of the claim, and z3 shows those to be unsatisfiable.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import count

import sympy as sp
from flint import fmpq

from nnalg.algebra.application import Held
from nnalg.algebra.parameters import SizeFunction
from nnalg.catalog.levels import Levels
from nnalg.catalog.squares import Phi, Prd, Sqr
from nnalg.scalars import exact
from nnalg.scalars.unevaluated import subterms
from nnalg.support.clock import Clock
from nnalg.verify.claims.logic import Assertion
from nnalg.verify.parametric.parametric_problem import ParametricProblem
from nnalg.verify.parametric.relaxations.exponentials import Exponentials
from nnalg.verify.parametric.relaxations.network_values import Abstraction, Lemmas, NetworkValues
from nnalg.verify.parametric.relaxations.relaxation import Translator, factorial_facts
from nnalg.verify.parametric.relaxations.sign_conditions import Assignment, Poly, every
from nnalg.verify.parametric.relaxations.solver import Strategy, solve
from nnalg.verify.parametric.relaxations.theory import Theory
from nnalg.verify.parametric.substitution import SymbolValues
from nnalg.verify.parametric.turns import Attempt, outcome_of, take_turns
from nnalg.verify.proof import Proof, proved, unknown

_FIRST_STEPS = 50_000
_HEAD_START = 0.02  # units of work
_GROWTH = 4
_CORRECTIONS, _FEW_CORRECTIONS = 16, 1
_STRATEGIES: tuple[Strategy, ...] = ("linear", "products", "cells", "integers")
_ALSO_SATISFIED: dict[Strategy, tuple[Strategy, ...]] = {
    "linear": ("linear",),
    "products": ("products", "cells"),
    "cells": ("products", "cells"),
    "integers": _STRATEGIES,
}
_OPENED: dict[Abstraction, set[type]] = {
    Abstraction.PLAIN_LEMMAS: {Sqr, Prd},
    Abstraction.LEMMAS: {Sqr, Prd, Levels},
    Abstraction.SQUARES: {Prd},
    Abstraction.LEVELS: {Phi, Sqr, Prd},
}


class Relaxation:
    """A problem's hypotheses and claim as sign conditions. If they cannot clash, it is proved."""

    def __init__(
        self, problem: ParametricProblem, abstraction: Abstraction, lemmas: Lemmas, clock: Clock
    ) -> None:
        opens_levels = abstraction >= Abstraction.LEMMAS or _compares_levels(problem)
        self.problem, self.theory = problem, Theory(clock, opens_levels)
        self.exponentials = Exponentials(self.theory, _prefers_base_2(problem))
        self.networks = NetworkValues(abstraction, lemmas, problem.opaque)
        self._values = {symbol: self._variable(symbol) for symbol in problem.symbols}
        self.translator = Translator(self.exponentials, self.networks, self._values)
        self.theory.on_entries = {array: problem.each_entry(array) for array in problem.arrays}
        self.theory.functions = {p.func for p in subterms(problem.claim, *problem.hypotheses)}
        # Simple conditions go first: they tell which denominators and bases are positive.
        for hypothesis in sorted(problem.hypotheses, key=lambda h: len(h.atoms(sp.Basic))):
            self.theory.assume(self.translator.holds(hypothesis))
        self.goal = self.translator.holds(problem.claim)

    @property
    def closed_parts(self) -> set[type]:
        """The kinds of parts that a finer abstraction may treat differently."""
        calls = (key for key in self.theory.calls if isinstance(key, tuple))
        return {*self.networks.met, *(Levels for key in calls if key[0] == "levels")}

    def _variable(self, symbol: sp.Symbol) -> Poly:
        """A real above a strict bound becomes that bound plus a positive variable."""
        bounds = self.problem.bounds[symbol]
        low, high = (
            exact.from_sympy(end) if end.is_Rational else None for end in (bounds.low, bounds.high)
        )
        shift = low if low is not None and bounds.excludes_low else fmpq(0)
        value = self.theory.new(
            integer=symbol in self.problem.integers,
            nonnegative=low is not None and low >= 0,
            positive=low is not None and (low > 0 or bounds.excludes_low),
        )
        for corner, ends in zip(self.theory.corners, ((low, high), (high, low)), strict=True):
            for end in reversed(ends):
                if end is not None:
                    corner[self.theory.variables[-1]] = end - shift
        return value + shift

    def declare(self, index: sp.Symbol) -> None:
        """One more symbol, which may be any whole number."""
        self._values[index] = self.theory.new(integer=True)

    def stages(self) -> Iterator[list[Assertion]]:
        """Ever larger sets of true facts, each with the denial of the claim."""
        theory, exponentials = self.theory, self.exponentials
        theory.add_late_facts()
        theory.assume(*factorial_facts(theory))
        calls = [key for key in theory.calls if isinstance(key, tuple) and key[0] in _CALLS]
        theory.assume(*(fact for key in calls for fact in theory.equal_calls(key)))
        yield [*theory.facts, ~self.goal]
        for note, facts in (
            (
                "Powers are bounded by monotonicity and by the binomial theorem.",
                lambda: [*exponentials.growth_facts(self.goal), *exponentials.power_facts()],
            ),
            ("Logarithms are bounded by monotonicity.", lambda: list(exponentials.order_facts())),
            (
                "Products of powers are compared by their logarithms.",
                lambda: list(exponentials.comparison_facts(self.goal)),
            ),
            ("exp(u) >= 1 + u for every u.", lambda: list(exponentials.convexity_facts())),
        ):
            if every(added := facts()) != every([]):
                theory.assume(*added)
                theory.note(note)
                yield [*theory.facts, ~self.goal]

    def corrected(self, values: Assignment) -> list[Assertion] | None:
        """The last stage with facts that rule out a solution that is none of the real problem."""
        facts = [
            (Poly.of(v) <= fmpq(x.floor())) | (Poly.of(v) >= fmpq(x.ceil()))
            for v, x in values.items()
            if v.integer and x.denominator != 1
        ]
        if not facts and (facts := list(self.exponentials.corrections(values))):
            self.theory.note("Tangents and chords, rounded outward, enclose each exponential.")
        self.theory.assume(*facts)
        return [*self.theory.facts, ~self.goal] if facts else None

    def point(self, values: Assignment) -> SymbolValues:
        """The symbols' values in a solution. It may or may not be a counterexample."""
        complete = {v: values.get(v, fmpq(1)) for v in self.theory.variables}
        return {s: exact.to_sympy(poly.at(complete)) for s, poly in self.translator.values.items()}


_CALLS = ("network", "range", "entry", "size", "sequence")


@dataclass(eq=False)
class _Query:
    formulas: list[Assertion]
    notes: tuple[str, ...]
    strategies: list[Strategy]


class _Stages:
    """The stages of one relaxation, with what has been learnt about each."""

    def __init__(self, relaxation: Relaxation, corrections: int) -> None:
        self.relaxation = relaxation
        self._stages = relaxation.stages()
        self._open: list[_Query] = []
        self._last: _Query | None = None
        self._solution: Assignment | None = None
        self._corrections = corrections

    def steps(self, clock: Clock) -> Attempt:
        """One for each question to z3. Those that it leaves open come again, with more steps."""
        steps_allowed = _FIRST_STEPS
        while not self._open or any(query.strategies for query in self._open):
            for position in count():
                if position == len(self._open) and not self._extend():
                    break
                query = self._open[position]
                for strategy in _STRATEGIES:
                    if strategy in query.strategies:
                        outcome = self._ask(query, strategy, steps_allowed, clock)
                        if isinstance(outcome, Proof):
                            return outcome
                        yield outcome
            steps_allowed *= _GROWTH
        return unknown("The bounds known for the claim's parts are too weak to prove it.")

    def _ask(
        self, query: _Query, strategy: Strategy, steps_allowed: int, clock: Clock
    ) -> Proof | SymbolValues | None:
        answer = solve(query.formulas, strategy, clock, steps_allowed)
        if answer.status == "unsat":
            last = "z3 shows, in exact arithmetic, that no values satisfy this and deny the claim."
            return proved("symbolic bounds", *query.notes, last)
        if answer.status == "unknown":
            return None
        # A solution also satisfies every earlier query, whose facts are among these.
        for earlier in self._open[: self._open.index(query) + 1]:
            earlier.strategies = [
                e for e in earlier.strategies if e not in _ALSO_SATISFIED[strategy]
            ]
        if strategy == "linear":
            return None
        self._solution = answer.values if query is self._last else self._solution
        return self.relaxation.point(answer.values)

    def _extend(self) -> bool:
        formulas = next(self._stages, None)
        if formulas is None and self._solution is not None and self._corrections:
            self._corrections -= 1
            formulas = self.relaxation.corrected(self._solution)
        self._solution = None
        if formulas is not None:
            theory = self.relaxation.theory
            strategies = [e for e in _STRATEGIES if e != "integers" or theory.divides_integers]
            self._last = _Query(formulas, tuple(theory.notes), strategies)
            self._open.append(self._last)
        return formulas is not None


def attempts(
    problem: ParametricProblem,
    abstractions: Sequence[Abstraction],
    lemmas: Lemmas,
    clock: Clock,
    is_thorough: bool = True,
) -> Attempt:
    """A finer abstraction is tried only if it differs from those before it."""

    def relaxations() -> Iterator[Attempt]:
        met: set[type] | None = None
        for abstraction in abstractions:
            if met is None or met & _OPENED[abstraction]:
                relaxation = Relaxation(problem, abstraction, lemmas, clock)
                met = {*(met or ()), *relaxation.closed_parts}
                yield _Stages(relaxation, _CORRECTIONS if is_thorough else _FEW_CORRECTIONS).steps(
                    clock
                )

    return take_turns(relaxations(), lemmas, clock, _HEAD_START)


def settle(
    problem: ParametricProblem, abstractions: Sequence[Abstraction], lemmas: Lemmas, clock: Clock
) -> Proof:
    return outcome_of(attempts(problem, abstractions, lemmas, clock))


def _compares_levels(problem: ParametricProblem) -> bool:
    """Whether the q or eps of an M also stands outside it, so that its formula is needed."""
    levels = problem.claim.atoms(Levels)
    outside = set(subterms(problem.claim, below=lambda p: () if p in levels else p.args))
    return any(level.free_symbols & outside for level in levels)


def _prefers_base_2(problem: ParametricProblem) -> bool:
    parts = sp.Tuple(problem.claim, *problem.hypotheses)
    if parts.has(sp.log(2), SizeFunction, Held):
        return True
    return not parts.has(sp.log, sp.exp)
