"""The order in which the methods are tried on a claim with symbolic parameters.

Establishes: the claim holds for all values of its symbols, either by a relaxation, with or
without induction, or because its whole symbols take finitely many values and each case is proved.
A refutation is a point that exact evaluation confirms, or the refutation of one instance.
"""

import math
from collections.abc import Callable, Generator, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import islice

import sympy as sp

from nnalg.algebra.application import Held
from nnalg.support.clock import Clock, OutOfTime
from nnalg.support.errors import LimitError, Undecided, plural
from nnalg.verify.claims.statement import Statement
from nnalg.verify.parametric.counterexamples import CounterexampleSearch, points
from nnalg.verify.parametric.equal_weights import by_equal_weights
from nnalg.verify.parametric.induction.driver import Induction
from nnalg.verify.parametric.induction.opening import with_weights_opened
from nnalg.verify.parametric.instances import as_statement, bounded_integers, instance, listed
from nnalg.verify.parametric.parametric_problem import ParametricProblem, read_problem
from nnalg.verify.parametric.relaxations.attempts import settle
from nnalg.verify.parametric.relaxations.catalog_lemmas import CatalogLemmas
from nnalg.verify.parametric.relaxations.network_values import Abstraction
from nnalg.verify.parametric.relaxations.size_facts import with_closed_forms
from nnalg.verify.parametric.substitution import SymbolValues
from nnalg.verify.parametric.turns import Attempt, outcome_of
from nnalg.verify.proof import Proof, point_text, proved, unknown

Decide = Callable[[Statement, Clock], Proof]

_FIRST_POINTS = 6
_POINTS_PER_ROUND = 150
_INSTANCES_PER_ROUND = 4
_WORK_PER_INSTANCE = 3.0
_FIRST_ROUND, _GROWTH = 0.5, 4  # units of work
_WORK_PER_CASE = 0.1


def decide_parametric(statement: Statement, clock: Clock, decide_concrete: Decide) -> Proof:
    """The verdict for all values of the parameters. `decide_concrete` settles single instances."""
    try:
        problem, size_steps = with_closed_forms(with_weights_opened(read_problem(statement)))
        decision = _ParametricDecision(problem, CatalogLemmas(clock), decide_concrete)
        proof = by_equal_weights(problem) or decision.run(clock)
    except (Undecided, LimitError) as reason:
        return unknown(str(reason))
    proof = replace(proof, steps=(*size_steps, *proof.steps))
    if proof.counterexample is not None:
        in_order = dict.fromkeys([*statement.symbols, *proof.counterexample])
        return replace(proof, counterexample={s: proof.counterexample[s] for s in in_order})
    return proof


def decide_by_lemmas(statement: Statement, clock: Clock, decide_concrete: Decide) -> Proof:
    """For a claim without parameters, from the user's lemmas at its terms. It never refutes."""
    try:
        decision = _ParametricDecision(
            read_problem(statement), CatalogLemmas(clock), decide_concrete
        )
        return outcome_of(decision.induction(clock).from_lemmas())
    except (Undecided, LimitError) as reason:
        return unknown(str(reason))


class _ParametricDecision:
    def __init__(
        self, problem: ParametricProblem, lemmas: CatalogLemmas, decide_concrete: Decide
    ) -> None:
        self.problem, self.lemmas, self.decide_concrete = problem, lemmas, decide_concrete
        self.search = CounterexampleSearch(problem)
        self._instances = points(problem, problem.parameters)
        #: A sentence on how far the cases were proved one by one, if any were.
        self._proved_cases: list[str] = []
        self._induction: Induction | None = None
        #: The parameters at which a step or a base case has failed, which are worth a search.
        self._suspects: list[SymbolValues] = []

    def induction(self, clock: Clock) -> Induction:
        self._induction = Induction(
            self.problem, self.lemmas, self._decide_instance, self.decide_concrete, clock
        )
        return self._induction

    def run(self, clock: Clock) -> Proof:
        try:
            return next(proof for proof in self._outcomes(clock) if proof is not None)
        except OutOfTime as reason:
            return self._unknown(f"{reason}, with no proof and no counterexample")

    def _outcomes(self, clock: Clock) -> Iterator[Proof | None]:
        """One for each step, and the last is never None."""
        yield self.search.run(_FIRST_POINTS, clock.share(0.2), _FIRST_ROUND)
        ranges = bounded_integers(self.problem)
        induction = self.induction(clock)
        running, round_work = induction.attempts(), _FIRST_ROUND
        # Networks of known size are much easier than symbolic ones, so a few of those go first.
        cases = math.prod(map(len, ranges.values()))
        patience = min(cases * _WORK_PER_CASE, _FIRST_ROUND * _GROWTH) * induction.is_recursive
        failure: Proof | None = None
        while failure is None:
            if not (ranges and self.problem.claim.has(Held) and patience < round_work):
                failure = yield from self._round(running, round_work, clock)
                yield failure if failure else None
                round_work *= _GROWTH
            if ranges and (failure is not None or patience < round_work):
                yield self._one_by_one(ranges, clock.share(0.9))
                ranges = {}
            # While a proof may still come, the search gets only a part of the work done so far.
            work = clock.work / 4 if failure is None else math.inf
            yield self.search.run(_POINTS_PER_ROUND, clock.share(0.25), work)
            yield self._refuted_instance(clock.share(0.25, work))
        yield self.search.run(4 * _POINTS_PER_ROUND, clock.share(0.25, 4.0))
        yield self._unknown(failure.steps[-1])

    def _round(
        self, running: Attempt, work: float, clock: Clock
    ) -> Generator[Proof | None, None, Proof | None]:
        """Go on for that much work, and try the points that come. Returns a final verdict."""
        problem = self.problem
        while work > 0:
            started = clock.work - self.lemmas.work
            try:
                point = next(running)
            except StopIteration as finished:
                verdict: Proof = finished.value
                return verdict
            work -= clock.work - self.lemmas.work - started
            if point is not None and point.keys() >= set(problem.symbols):
                yield self.search.test_near({s: point[s] for s in problem.symbols}, clock)
            if point is not None and point.keys() >= set(problem.parameters):
                suspect = {s: point[s] for s in problem.parameters}
                if suspect not in self._suspects and all(v.is_Integer for v in suspect.values()):
                    self._suspects.append(suspect)
        return None

    def _unknown(self, reason: str) -> Proof:
        seen = self.search.confirmed
        tried = [f"The claim holds at the {plural(seen, 'point')} tried."] if seen else []
        open_steps = self._induction.open_steps if self._induction else []
        return unknown(*open_steps, *tried, *self._proved_cases, reason)

    def _one_by_one(self, ranges: dict[sp.Symbol, range], clock: Clock) -> Proof | None:
        methods: dict[str, None] = {}
        cases = 0
        try:
            for point in listed(ranges):
                clock.check(point_text(point))
                if (problem := instance(self.problem, point, clock)) is None:
                    continue
                proof = self._decide_instance(problem, clock)
                if not proof:
                    return _at(point, proof)
                cases += 1
                methods[proof.method] = None
                self._proved_cases = [f"It is proved for each case up to {point_text(point)}."]
        except Undecided:
            return None
        spans = ", ".join(f"{s} from {r.start} to {r.stop - 1}" for s, r in ranges.items())
        step = f"Each of the {cases:,} cases, {spans}, is proved by {' or '.join(methods)}."
        return proved("cases", step if cases else "No case is in the domain.")

    def _decide_instance(self, problem: ParametricProblem, clock: Clock) -> Proof:
        if problem.claim == sp.true:
            return proved("exact evaluation")
        if (
            not problem.parameters
            and problem.claim.has(Held)
            and not self._is_empty(problem, clock)
        ):
            statement, step = as_statement(problem), clock.share(0.5)
            with suppress(Undecided):
                if (proof := self.decide_concrete(statement, step)).status != "unknown":
                    return proof
        return _ParametricDecision(problem, self.lemmas, self.decide_concrete).run(clock)

    def _refuted_instance(self, clock: Clock) -> Proof | None:
        """Give the parameters values, and search all real inputs at once."""
        if not self.problem.parameters or not self.problem.claim.has(Held):
            return None
        suspects, self._suspects = self._suspects[-_INSTANCES_PER_ROUND:], []
        for point in [*islice(self._instances, _INSTANCES_PER_ROUND), *suspects]:
            step = clock.share(0.5, _WORK_PER_INSTANCE)
            try:
                problem = instance(self.problem, point, step)
                if not problem or not problem.claim.has(Held) or self._is_empty(problem, step):
                    continue
                proof = self.decide_concrete(as_statement(problem), step)
                if proof.status == "refuted":
                    return _at(point, proof)
            except (Undecided, LimitError):
                if clock.is_over:
                    break
        return None

    def _is_empty(self, problem: ParametricProblem, clock: Clock) -> bool:
        """True only if the hypotheses are shown to contradict each other."""
        nothing = replace(problem, claim=sp.false)
        try:
            return bool(settle(nothing, list(Abstraction), self.lemmas, clock.share(0.5, 2.0)))
        except Undecided:
            return False


def _at(point: SymbolValues, proof: Proof) -> Proof | None:
    """The refutation of an instance, as one of the whole problem."""
    if proof.status != "refuted":
        return None
    return replace(proof, counterexample={**point, **(proof.counterexample or {})})
