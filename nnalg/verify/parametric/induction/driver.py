"""Induction on a whole symbol, and proofs from lemmas.

Establishes: the claim holds on its whole domain. The symbol n is bounded below there, so if the
claim fails, it fails at a point with the least n. The first values of n are ruled out one by one.
For a later one, the claim holds at every point of the domain with a smaller n, whatever the other
symbols are, and the step shows that it then holds at n too. A guessed statement is proved in the
same way before it serves as a lemma.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache
from itertools import product

import sympy as sp

from nnalg.algebra.application import Application, Held
from nnalg.algebra.network import Network
from nnalg.catalog.maxima import Mxm
from nnalg.scalars.arrays import Entry, Maximum, entries
from nnalg.scalars.unevaluated import node, subterms, symbols_in
from nnalg.support.clock import Clock
from nnalg.support.errors import NnalgError, Undecided
from nnalg.verify.claims.statement import Statement, conditions_text
from nnalg.verify.parametric.attempts import attempts
from nnalg.verify.parametric.induction import conjectures
from nnalg.verify.parametric.induction.concrete_goals import generalised
from nnalg.verify.parametric.induction.equations import equation_of, has_two_ends, place_of
from nnalg.verify.parametric.induction.goals import Goal, Lemma, is_large, is_variable
from nnalg.verify.parametric.induction.matching import Matcher, terms_in
from nnalg.verify.parametric.induction.opening import Opener, over_range
from nnalg.verify.parametric.instances import instance
from nnalg.verify.parametric.network_values import Abstraction, Lemmas
from nnalg.verify.parametric.parametric_problem import (
    ParametricProblem,
    is_symbolic,
    nodes_of,
    read_problem,
)
from nnalg.verify.parametric.turns import Attempt, take_turns
from nnalg.verify.proof import Proof, proved, unknown
from nnalg.verify.steps import step

_MOST_BASE_CASES = 16
_EXTRA_CASES = (2, 8, 32)
_HEAD_START = 0.4  # units of work
_CONCRETE_WORK = (1.5, 8.0, 40.0)


class Induction:
    def __init__(
        self,
        problem: ParametricProblem,
        catalog: Lemmas,
        decide_case: Callable[[ParametricProblem, Clock], Proof],
        decide_concrete: Callable[[Statement, Clock], Proof],
        clock: Clock,
    ) -> None:
        self._catalog, self._clock = catalog, clock
        self._decide_case, self._decide_concrete = decide_case, decide_concrete
        theorems = [
            (read_problem(t.statement), t.text)
            for t in problem.lemmas
            if not t.statement.is_complex
        ]
        self._opener = Opener(_spoken_of([theorem for theorem, _ in theorems]))
        self._lemmas = [
            Lemma(self._opener.problem(theorem), step("The lemma ({})", text))
            for theorem, text in theorems
        ]
        self._written, self._problem = problem, self._opener.problem(problem)
        #: The proofs of the lemmas that were found on the way.
        self._preliminaries: list[str] = []
        self._base_case = cache(self._prove_base_case)
        #: The first induction that was tried, up to the part that is not proved.
        self.open_steps: list[str] = []

    @property
    def is_recursive(self) -> bool:
        """Whether the claim holds a member of a family at a symbolic count."""
        return any(hasattr(term, "net") for term in _recursive_terms(self._problem.claim))

    def attempts(self) -> Attempt:
        """It never refutes, but yields the points at which a step or a base case fails."""
        if any(
            isinstance(getattr(t, "net", None), Mxm) for t in _recursive_terms(self._problem.claim)
        ):
            yield from self._learn(_maximum_theorem(), "The lemma on Mxm")
        proof = yield from self._in_turns(self._plans())
        return replace(proof, steps=(*self._preliminaries, *proof.steps)) if proof else proof

    def from_lemmas(self) -> Attempt:
        goal = self._goal(self._problem)
        goal.use(self._lemmas)
        return (yield from self._direct(goal)) if goal.steps else unknown("No lemma applies.")

    def _in_turns(self, waiting: Iterator[Attempt]) -> Attempt:
        return take_turns(waiting, self._catalog, self._clock, _HEAD_START)

    def _plans(self) -> Iterator[Attempt]:
        problem = self._problem
        yield from self._plain_plans()
        if not self.is_recursive:
            return
        symbols = self._counts(problem)
        calls: dict[object, Application] = {}
        for symbol in symbols:
            with suppress(NnalgError):
                calls |= _families(self._step_goal(problem, symbol).claim)
        # A family that only the step uses comes first, as the others rest on it.
        own = _families(problem.claim)
        calls = {key: call for key, call in calls.items() if key not in own} | own
        settled: set[Application] = set()
        for call in calls.values():
            with suppress(NnalgError):
                for guess in conjectures.invariants(problem, call, self._clock):
                    if call not in settled:
                        yield self._with_lemma(
                            guess, "The invariant", lambda c=call: settled.add(c)
                        )
        for symbol in symbols:
            yield from self._stronger_plans(symbol)
            with suppress(NnalgError):
                if general := conjectures.with_count_apart(problem, symbol):
                    yield self._with_lemma(general, "The more general claim", lambda: None)
        # A step may close only from some larger count on.
        for extra_cases, symbol in product(_EXTRA_CASES, symbols):
            yield self._induction(problem, symbol, extra_cases)

    def _plain_plans(self) -> Iterator[Attempt]:
        problem = self._problem
        goal = self._goal(problem)
        goal.use(self._lemmas)
        is_first = bool(goal.steps) or not self.is_recursive
        if is_first:
            yield self._direct(goal)
        yield from self._inductions(problem, self._counts(problem))
        if not is_first:
            yield self._direct(goal)

    def _inductions(
        self, problem: ParametricProblem, symbols: Sequence[sp.Symbol]
    ) -> Iterator[Attempt]:
        yield from (self._induction(problem, symbol) for symbol in symbols)
        if any(map(has_two_ends, _recursive_terms(problem.claim))):
            yield from (self._induction(problem, s, from_other_end=True) for s in symbols)

    def _stronger_plans(self, symbol: sp.Symbol) -> Iterator[Attempt]:
        problem = self._problem
        with suppress(NnalgError):
            unfolded = self._step_goal(problem, symbol).claim
            for claim in conjectures.with_geometric_slack(problem, symbol, unfolded, self._clock):
                yield self._strengthened(replace(problem, claim=claim), symbol)

    def _strengthened(self, stronger: ParametricProblem, symbol: sp.Symbol) -> Attempt:
        proof = yield from self._induction(stronger, symbol)
        first = step("The claim is strengthened to {}.", stronger.claim)
        return replace(proof, steps=(first, *proof.steps))

    def _with_lemma(self, guess: ParametricProblem, name: str, done: Callable[[], None]) -> Attempt:
        if not (failure := (yield from self._learn(guess, name))):
            return failure
        done()

        def plans() -> Iterator[Attempt]:
            yield from self._plain_plans()
            for symbol in self._counts(self._problem):
                yield from self._stronger_plans(symbol)

        return (yield from self._in_turns(plans()))

    def _learn(self, guess: ParametricProblem, name: str) -> Attempt:
        """Prove a statement by induction on its first symbol, and keep it as a lemma."""
        tried = self._in_turns(self._inductions(guess, guess.symbols[:1]))
        proof = yield from _without_points(tried)
        if proof:
            heading = step("{}: {} for {}.", name, guess.claim, conditions_text(guess.hypotheses))
            self._preliminaries += [heading, *proof.steps, "That proves it."]
            self._lemmas.append(Lemma(guess, name))
        return proof

    def _direct(self, goal: Goal) -> Attempt:
        proof = yield from self._close(goal)
        if not proof or (goal.claim == self._written.claim and not goal.steps):
            return proof
        method = "lemmas" if goal.uses_lemmas else proof.method
        remaining = step("It remains to show {}.", goal.claim)
        return proved(method, *goal.steps, remaining, *proof.steps)

    def _induction(
        self,
        problem: ParametricProblem,
        symbol: sp.Symbol,
        extra_cases: int = 0,
        from_other_end: bool = False,
    ) -> Attempt:
        cases = self._base_cases(problem, symbol, extra_cases)
        goal = self._step_goal(problem, symbol, extra_cases, from_other_end)
        goal.use([Lemma(problem, "The hypothesis", symbol), *self._lemmas])
        heading = "Step: let {}, and assume the claim on its whole domain for every smaller {}."
        argument = [step(heading, node(sp.Ge, symbol, cases.stop), symbol), *goal.steps]
        is_shown = problem is self._problem and self.is_recursive and not self.open_steps
        if is_shown:
            self.open_steps = [
                *argument,
                step("The step did not close: {} was not shown.", goal.claim),
            ]
        if not (proof := (yield from self._close(goal))):
            return proof
        argument += [step("It remains to show {}.", goal.claim), *proof.steps]
        bases = []
        for count in cases:
            where = step("{} = {}", symbol, count)
            if is_shown:
                self.open_steps = [step("The base case {} was not shown.", where)]
            case, verdict = self._base_case(problem, symbol, count)
            if not verdict:
                if verdict.counterexample is not None:
                    yield {**verdict.counterexample, symbol: sp.S(count)}
                return unknown(step("The base case {} was not shown.", where))
            if case is not None:
                shown = "" if case.claim is sp.true else step(": {}", case.claim)
                bases.append(step("Base case {}{}, by {}.", where, shown, verdict.method))
        return proved(f"induction on {symbol.name}", *bases, *argument)

    def _prove_base_case(
        self, problem: ParametricProblem, symbol: sp.Symbol, count: int
    ) -> tuple[ParametricProblem | None, Proof]:
        if (case := instance(problem, {symbol: sp.S(count)}, self._clock)) is None:
            return None, proved("exact evaluation")
        return case, self._decide_case(case, self._clock.share(0.5))

    def _goal(self, problem: ParametricProblem) -> Goal:
        return Goal(problem, self._opener, self._catalog, self._clock)

    def _step_goal(
        self,
        problem: ParametricProblem,
        symbol: sp.Symbol,
        extra_cases: int = 0,
        from_other_end: bool = False,
    ) -> Goal:
        later = node(sp.Ge, symbol, self._base_cases(problem, symbol, extra_cases).stop)
        goal = self._goal(replace(problem, hypotheses=(*problem.hypotheses, later)))
        goal.unfold(symbol, from_other_end)
        return goal

    def _close(self, goal: Goal) -> Attempt:
        """A large network is better bounded from its weights than written out for z3."""
        first = any(map(is_large, terms_in(goal.claim))) and not goal.problem.opaque
        ways = [attempts(goal.problem, list(Abstraction), self._catalog, self._clock)]
        if goal.steps:
            ways.insert(0 if first else 1, self._concretely(goal))
        return self._in_turns(iter(ways))

    def _concretely(self, goal: Goal) -> Attempt:
        statement = generalised(goal)
        for work in _CONCRETE_WORK if statement else ():
            share = self._clock.share(0.5, work)
            if proof := self._decide_concrete(statement, share):
                first = "Each unknown value is taken for a real variable that obeys these facts."
                return replace(proof, steps=(first, *proof.steps))
            if proof.status == "refuted" or not share.is_over:
                break
            yield None
        return unknown("The bounds known for the claim's parts are too weak to prove it.")

    def _counts(self, problem: ParametricProblem) -> list[sp.Symbol]:
        """The symbols for an induction. If some count a family's members, only those."""
        terms = _recursive_terms(problem.claim)
        counts = [place.count for t in terms if hasattr(t, "net") and (place := place_of(t))]
        used = symbols_in(*counts) or symbols_in(problem.claim) - problem.arrays
        return [s for s in problem.integers if s in used and self._least(problem, s) is not None]

    def _least(self, problem: ParametricProblem, symbol: sp.Symbol) -> int | None:
        if (low := problem.bounds[symbol].low).is_finite:
            return int(low)
        if not any(
            symbol in place_of(t).count.free_symbols for t in _recursive_terms(problem.claim)
        ):
            return None
        goal = self._goal(problem)
        return next((low for low in (2, 1, 0) if goal.follows(node(sp.Ge, symbol, low))), None)

    def _base_cases(self, problem: ParametricProblem, symbol: sp.Symbol, extra: int) -> range:
        """Until each term obeys its equation, and calls only members that the claim covers."""
        least = self._least(problem, symbol)
        if least is None:
            raise Undecided(f"{symbol} has no least value.")
        gaps = []
        for term in terms_in(problem.claim):
            if (place := place_of(term)) and place.count.free_symbols == {symbol}:
                gaps.append(place.count - place.start)
                for inner in map(place_of, terms_in(equation_of(term, self._opener).value)):
                    if inner and inner.sequence == place.sequence:
                        gaps.append(inner.count - place.count.subs(symbol, least))
        tried = range(least, least + _MOST_BASE_CASES)
        short = [n for n in tried if any(gap.subs(symbol, n).is_negative for gap in gaps)]
        last = max(short) if short and tried[-1] not in short else least
        return range(least, last + 1 + extra)


def _recursive_terms(claim: sp.Basic) -> list[sp.Expr]:
    return [part for part in subterms(claim) if place_of(part)]


def _families(claim: sp.Basic) -> dict[object, Application]:
    """One call for each family and input."""
    calls = (term for term in terms_in(claim) if isinstance(term, Application))
    return {(p.sequence, call.args[2]): call for call in calls if (p := place_of(call))}


def _spoken_of(theorems: Sequence[ParametricProblem]) -> Callable[[Network], bool]:
    """Whether a network is one that a theorem applies, at some values of its symbols."""
    patterns = [
        (Matcher([s for s in theorem.symbols if is_variable(s)]), part.net)
        for theorem in theorems
        for part in subterms(theorem.claim)
        if isinstance(part, Application)
        and (place_of(part) or not any(map(is_symbolic, nodes_of(part.net))))
    ]
    return lambda net: any(matcher.fits(pattern, net) for matcher, pattern in patterns)


def _maximum_theorem() -> ParametricProblem:
    count, array = sp.Symbol("d", integer=True), sp.Symbol("X", real=True)

    def entry(index: sp.Expr) -> sp.Expr:
        return node(Entry, array, index)

    value = Application(Held(Mxm(count)), 0, entries(entry))
    claim = node(sp.Eq, value, over_range(Maximum, entry, 0, count - 1))
    return ParametricProblem(claim, (count, array), (node(sp.Ge, count, 1),))


def _without_points(attempt: Attempt) -> Attempt:
    """A point at which a guess fails says nothing about the claim."""
    while True:
        try:
            next(attempt)
        except StopIteration as finished:
            proof: Proof = finished.value
            return proof
        yield None
