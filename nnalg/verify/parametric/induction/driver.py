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
from itertools import chain, product

import sympy as sp

from nnalg.algebra.application import Application, Held
from nnalg.algebra.network import Network
from nnalg.algebra.traversal import nodes_of
from nnalg.catalog.maxima import Mxm
from nnalg.scalars.arrays import Entry, Maximum, entries
from nnalg.scalars.unevaluated import node, subterms, symbols_in
from nnalg.support.clock import Clock
from nnalg.support.errors import NnalgError, Undecided
from nnalg.verify.claims.equivalence import Equivalent
from nnalg.verify.claims.statement import Statement, conditions_text
from nnalg.verify.parametric.induction import conjectures
from nnalg.verify.parametric.induction.abbreviations import abbreviated
from nnalg.verify.parametric.induction.concrete_goals import generalised
from nnalg.verify.parametric.induction.equations import equation_of, has_two_ends, place_of
from nnalg.verify.parametric.induction.goals import Lemma, ProofGoal, is_large, is_variable
from nnalg.verify.parametric.induction.matching import Matcher, terms_in
from nnalg.verify.parametric.induction.opening import Opener, over_range, with_weights_opened
from nnalg.verify.parametric.instances import instance
from nnalg.verify.parametric.parametric_problem import (
    ParametricProblem,
    is_symbolic,
    read_problem,
)
from nnalg.verify.parametric.relaxations.attempts import attempts
from nnalg.verify.parametric.relaxations.network_values import Abstraction, Lemmas
from nnalg.verify.parametric.relaxations.size_facts import with_closed_forms
from nnalg.verify.parametric.turns import Attempt, outcome_of, take_turns
from nnalg.verify.proof import Proof, proved, unknown
from nnalg.verify.steps import listing, step

_NOT_SHOWN = "The facts known of the claim's parts are too weak to prove it."
_MOST_BASE_CASES = 16
_EXTRA_CASES = (3, 8, 32)
_HEAD_START = 0.25  # units of work
_CONCRETE_WORK = (1.5, 8.0, 40.0)


class Induction:
    def __init__(
        self,
        problem: ParametricProblem,
        catalog: Lemmas,
        decide_case: Callable[[ParametricProblem, Clock], Proof],
        decide_concrete: Callable[[Statement, Clock], Proof],
        clock: Clock,
        opens_maxima: bool = True,
    ) -> None:
        self._catalog, self._clock = catalog, clock
        self._decide_case, self._decide_concrete = decide_case, decide_concrete
        theorems = [
            (with_closed_forms(with_weights_opened(read_problem(t.statement)))[0], t.text)
            for t in problem.lemmas
            if not t.statement.is_complex
        ]
        self._opener = Opener(_spoken_of([theorem for theorem, _ in theorems]), opens_maxima)
        self._lemmas = [
            Lemma(
                self._opener.problem(theorem),
                f"Lemma {number}",
                heading=step("Lemma {}, proved earlier: {}.", number, text),
            )
            for number, (theorem, text) in enumerate(theorems, start=1)
        ]
        self._written, self._problem = problem, self._opener.problem(problem)
        #: The proofs of the lemmas that were found on the way.
        self._preliminaries: list[str] = []
        #: The calls and counts about which a guess has been proved.
        self._settled: set[sp.Expr] = set()
        self._base_case = cache(self._prove_base_case)
        self._open_steps: list[str] = []

    @property
    def is_recursive(self) -> bool:
        """Whether the claim holds a member of a family at a symbolic count."""
        return any(hasattr(term, "net") for term in _recursive_terms(self._problem.claim))

    def attempts(self) -> Attempt:
        """It never refutes, but yields the points at which a step or a base case fails."""
        known = None
        while known != len(self._lemmas):  # With a new lemma, each plan starts again.
            known = len(self._lemmas)
            proof = yield from self._in_turns(self._plans())
        return self._written_up(proof)

    def from_lemmas(self) -> Attempt:
        goal = self._goal(self._problem)
        goal.use(self._lemmas)
        plans = [*self._from_lemmas_as_named(), *([self._direct(goal)] if goal.steps else [])]
        if not plans:
            return unknown("No lemma applies.")
        return self._written_up((yield from self._in_turns(iter(plans))))

    def _from_lemmas_as_named(self) -> Iterator[Attempt]:
        """Matching finds more instances of a lemma, and those that do not help slow z3 down."""
        if self._lemmas and not self._preliminaries:
            goal = self._goal(self._problem)
            goal.use_as_named(self._lemmas)
            if goal.steps:
                yield self._direct(goal)

    @property
    def open_steps(self) -> list[str]:
        """The first induction that was tried, up to the part that is not proved."""
        return abbreviated(self._open_steps, self._names)

    @property
    def _names(self) -> set[str]:
        return {symbol.name for symbol in self._problem.symbols}

    def _written_up(self, proof: Proof) -> Proof:
        """With the proofs of the lemmas that it rests on."""
        first = self._preliminaries
        if proof and self._opener.has_opened_maximum:
            theorem = _maximum_theorem()
            inner = Induction(
                theorem, self._catalog, self._decide_case, self._decide_concrete, self._clock, False
            )
            if not (shown := outcome_of(inner.attempts())):
                return unknown("Mxm could not be shown to give the maximum of its inputs.")
            first = [*_lemma_steps("the lemma on Mxm", theorem, shown), *first]
        if not proof:
            return proof
        opened, written = self._problem.claim, self._written.claim
        if opened.atoms(Held) != written.atoms(Held) or written.has(Equivalent):
            first = [*first, step("With its networks opened, the claim reads {}.", opened)]
        is_plain = proof.method.startswith("induction") or not (
            self._preliminaries or self._opener.has_opened_maximum
        )
        steps = abbreviated([*first, *proof.steps], self._names)
        return proved(proof.method if is_plain else "induction and lemmas", *steps)

    def _in_turns(self, waiting: Iterator[Attempt]) -> Attempt:
        return take_turns(waiting, self._catalog, self._clock, _HEAD_START)

    def _plans(self) -> Iterator[Attempt]:
        """A plan that proves a guess ends the turns, as one that proves the claim does."""
        problem, symbols = self._problem, self._counts(self._problem)
        yield from self._from_lemmas_as_named()
        goal = self._goal(problem)
        goal.use(self._lemmas)
        is_direct_first = bool(goal.steps) or not self.is_recursive
        if is_direct_first:
            yield self._direct(goal)
        yield from self._inductions(problem, symbols)
        if not self.is_recursive:
            return
        for symbol in symbols:
            with suppress(NnalgError):
                general = conjectures.with_count_apart(problem, symbol)
                if general and symbol not in self._settled:
                    yield self._learn(general, symbol)
        if not self._settled:  # The first step often differs from the others.
            yield from (self._induction(problem, symbol, extra_cases=1) for symbol in symbols)
        calls = [c for c in self._families_in_order(problem.claim, []) if c not in self._settled]
        invariants = chain.from_iterable(map(self._invariant_plans, calls))
        stronger = chain.from_iterable(map(self._stronger_plans, symbols))
        yield from chain(stronger, invariants) if self._settled else chain(invariants, stronger)
        if not is_direct_first:
            yield self._direct(goal)
        # A step may close only from some larger count on.
        for extra_cases, symbol in product(_EXTRA_CASES, symbols):
            yield self._induction(problem, symbol, extra_cases)

    def _invariant_plans(self, call: Application) -> Iterator[Attempt]:
        with suppress(NnalgError):
            for guess in conjectures.invariants(self._problem, call, self._clock):
                yield self._learn(guess, call)

    def _families_in_order(self, formula: sp.Basic, seen: list[object]) -> Iterator[Application]:
        """One call for each family and input. A family comes after those in its equation."""
        places = {t: p for t in terms_in(formula) if (p := place_of(t)) and p.sequence not in seen}
        outer = [*seen, *(place.sequence for place in places.values())]
        calls = [term for term in places if isinstance(term, Application)]
        calls = list({(places[call].sequence, call.args[2]): call for call in calls}.values())
        for term in (term for term in places if isinstance(term, sp.Sum | Application)):
            yield from self._families_in_order(equation_of(term, self._opener).value, outer)
        yield from sorted(calls, key=lambda call: getattr(call.net, "level", 0))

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

    def _learn(self, guess: ParametricProblem, subject: sp.Expr) -> Attempt:
        """Prove a statement by induction on its first symbol, and keep it as a lemma."""
        tried = self._in_turns(self._inductions(guess, guess.symbols[:1]))
        proof = yield from _without_points(tried)
        if proof:
            name = f"Lemma {len(self._lemmas) + 1}"
            self._preliminaries += _lemma_steps(name, guess, proof)
            self._lemmas.append(Lemma(guess, name))
            self._settled.add(subject)
        return proof

    def _direct(self, goal: ProofGoal) -> Attempt:
        is_thorough = not self._preliminaries and bool(goal.steps or not self.is_recursive)
        proof = yield from self._close(goal, is_thorough)
        if not proof or not goal.steps:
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
        is_thorough = problem is self._problem and not (self._preliminaries or extra_cases)
        is_shown = problem is self._problem and self.is_recursive and not self._open_steps
        if is_shown:
            self._open_steps = [
                *argument,
                step("The step did not close: {} was not shown.", goal.claim),
            ]
        if not (proof := (yield from self._close(goal, is_thorough))):
            return proof
        argument += [step("It remains to show {}.", goal.claim), *proof.steps]
        bases, computed = [], []
        for count in cases:
            where = node(sp.Eq, symbol, count)
            if is_shown:
                self._open_steps = [step("The base case {} was not shown.", where)]
            case, verdict = self._base_case(problem, symbol, count)
            if not verdict:
                if verdict.counterexample is not None:
                    yield {**verdict.counterexample, symbol: sp.S(count)}
                return unknown(step("The base case {} was not shown.", where))
            if case is not None and case.claim is sp.true:
                computed.append(count)
            elif case is not None:
                bases.append(step("Base case {}: {}, by {}.", where, case.claim, verdict.method))
        if computed:
            is_run = len(computed) > 3 and len(computed) == computed[-1] - computed[0] + 1
            counts = listing([computed[0], "...", computed[-1]] if is_run else computed)
            bases.insert(0, step("Base case {} = {}, by exact evaluation.", symbol, counts))
        return proved(f"induction on {symbol.name}", *bases, *argument)

    def _prove_base_case(
        self, problem: ParametricProblem, symbol: sp.Symbol, count: int
    ) -> tuple[ParametricProblem | None, Proof]:
        if (case := instance(problem, {symbol: sp.S(count)}, self._clock)) is None:
            return None, proved("exact evaluation")
        return case, self._decide_case(case, self._clock.share(0.5))

    def _goal(self, problem: ParametricProblem) -> ProofGoal:
        return ProofGoal(problem, self._opener, self._catalog, self._clock)

    def _step_goal(
        self,
        problem: ParametricProblem,
        symbol: sp.Symbol,
        extra_cases: int = 0,
        from_other_end: bool = False,
    ) -> ProofGoal:
        later = node(sp.Ge, symbol, self._base_cases(problem, symbol, extra_cases).stop)
        goal = self._goal(replace(problem, hypotheses=(*problem.hypotheses, later)))
        goal.unfold(symbol, from_other_end)
        return goal

    def _close(self, goal: ProofGoal, is_thorough: bool) -> Attempt:
        """The provers of concrete claims go first where they know more than a relaxation does."""
        problem = goal.problem
        ways = [attempts(problem, list(Abstraction), self._catalog, self._clock, is_thorough)]
        if goal.steps or goal.claim != self._written.claim:
            has_large = any(map(is_large, terms_in(goal.claim))) and not problem.opaque
            ways.insert(0 if has_large or goal.claim.has(sp.exp) else 1, self._concretely(goal))
        return self._in_turns(iter(ways))

    def _concretely(self, goal: ProofGoal) -> Attempt:
        if (statement := generalised(goal)) is None:
            return unknown(_NOT_SHOWN)
        yield None  # The first step counts as setting up, and the next must be charged in full.
        for work in _CONCRETE_WORK:
            share = self._clock.share(0.5, work)
            if proof := self._decide_concrete(statement, share):
                first = "Each unknown value is taken for a real variable that obeys these facts."
                is_general = any(symbol.is_Dummy for symbol in statement.symbols)
                return replace(proof, steps=(*[first] * is_general, *proof.steps))
            if proof.status == "refuted" or not share.is_over:
                break
            yield None
        return unknown(_NOT_SHOWN)

    def _counts(self, problem: ParametricProblem) -> list[sp.Symbol]:
        """The symbols for an induction. If some count a family's members, only those."""
        terms = _recursive_terms(problem.claim)
        counts = [place.count for t in terms if hasattr(t, "net") and (place := place_of(t))]
        used = (
            symbols_in(*counts) & set(problem.symbols) or symbols_in(problem.claim) - problem.arrays
        )
        return [
            s for s in problem.scalar_integers if s in used and self._least(problem, s) is not None
        ]

    def _least(self, problem: ParametricProblem, symbol: sp.Symbol) -> int | None:
        if (low := problem.bounds[symbol].low).is_finite:
            return int(low)
        places = filter(None, map(place_of, subterms(problem.claim)))
        if not any(symbol in place.count.free_symbols for place in places):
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


def _lemma_steps(name: str, theorem: ParametricProblem, proof: Proof) -> list[str]:
    domain = conditions_text(theorem.hypotheses)
    heading = step("First {}, by {}: {} for {}.", name, proof.method, theorem.claim, domain)
    return [heading, *proof.steps, f"That proves {name}."]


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
