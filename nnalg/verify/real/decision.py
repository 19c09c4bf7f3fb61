"""Deciding a claim on real variables: the methods take turns until one has a verdict."""

import heapq
from collections.abc import Callable, Sequence

import numpy as np

from nnalg.support.clock import Clock, OutOfTime
from nnalg.support.errors import LimitError, Undecided
from nnalg.verify.claims.equivalence import spelled_out
from nnalg.verify.claims.literal import Literal, settled
from nnalg.verify.claims.statement import Statement
from nnalg.verify.proof import Proof, proved, refuted, unknown
from nnalg.verify.real import methods
from nnalg.verify.real.loops import loop_methods
from nnalg.verify.real.problem import Problem

_METHODS = (
    methods.by_cancellation,
    methods.by_identities,
    methods.by_sampling,
    methods.by_pieces,
    methods.by_monotonicity,
    methods.by_linear_bounds,
    methods.by_enclosures,
    methods.by_solver,
    methods.by_solver_on_neurons,
)
_LOOP_METHODS = (loop_methods.by_exact_steps, methods.by_sampling, loop_methods.by_zonotopes)
#: The work of the other methods counts this many times on a loop.
_UNROLLED_PRICE = 2


def decide_concrete(statement: Statement, clock: Clock) -> Proof:
    """For networks without symbols. It assumes that the claim is defined on the whole domain."""
    try:
        statement = spelled_out(statement)
        if statement.ranges:
            return _take_turns(statement, clock, _METHODS)
        return _at_one_point(statement, clock)
    except Undecided as reason:
        return unknown(str(reason))


def decide_by_enclosures(statement: Statement, clock: Clock) -> Proof:
    """The same for a bound on an error in a box, by the few methods that suit one."""
    return _take_turns(statement, clock, [methods.by_sampling, methods.by_enclosures])


def _at_one_point(statement: Statement, clock: Clock) -> Proof:
    def holds(at: Literal) -> bool:
        return not all(map(at.holds, statement.given)) or at.holds(statement.claim)

    if settled(holds, {}, False, clock):
        return proved("exact evaluation", "Computed with no rounding, the claim is true.")
    return refuted("exact evaluation", {}, "Computed with no rounding, the claim is false.")


@np.errstate(all="ignore")  # Samples only guide the search, and may overflow.
def _take_turns(
    statement: Statement, clock: Clock, chosen: Sequence[Callable[[Problem], methods.Method]]
) -> Proof:
    problem = Problem(statement, clock)
    if any(low is not None and high is not None and low > high for low, high in problem.ends):
        return proved("exact evaluation", "No point satisfies the conditions.")
    # The method that has used the least work goes next.
    wait = problem.loop.head_start(clock) if problem.loop else 0.0
    turns = [(wait, rank, method(problem)) for rank, method in enumerate(chosen)]
    if problem.loop:
        own = enumerate(_LOOP_METHODS, -len(_LOOP_METHODS))
        turns[:0] = [(0.0, rank, method(problem.stepwise())) for rank, method in own]
    reasons: list[str] = []
    longest_delay = min(clock.timeout, clock.work_left) / 10
    while turns:
        used, rank, method = heapq.heappop(turns)
        started = clock.work
        try:
            step = next(method)
            clock.check(step if isinstance(step, str) else "")
        except StopIteration as finished:
            verdict: Proof = finished.value
            return verdict
        except OutOfTime as reason:
            ending = f"{reason}, with no proof and no counterexample"
            return unknown(*reasons, *problem.margin.steps(), ending)
        except (Undecided, LimitError) as reason:
            reasons += [str(reason)] if str(reason) and str(reason) not in reasons else []
            continue
        delay = 0 if isinstance(step, str) else min(step, longest_delay)
        price = _UNROLLED_PRICE if problem.loop and rank >= 0 else 1
        heapq.heappush(turns, (used + delay + price * (clock.work - started), rank, method))
    return unknown(*problem.margin.steps(), *reasons)
