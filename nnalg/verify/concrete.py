"""Deciding a claim on real variables: the methods take turns until one has a verdict."""

import heapq
import time
from dataclasses import replace

import sympy as sp

from nnalg.core import limits
from nnalg.core.clock import Clock, OutOfTime
from nnalg.core.errors import LimitError, NnalgError, Undecided
from nnalg.core.lowering import affine_layers
from nnalg.core.network import Network
from nnalg.verify import methods
from nnalg.verify.domain import Statement
from nnalg.verify.equivalence import Equivalent
from nnalg.verify.points import Point
from nnalg.verify.problem import Problem
from nnalg.verify.proof import Proof, proved, refuted, unknown

_METHODS = (
    methods.by_identity,
    methods.by_sampling,
    methods.by_pieces,
    methods.by_linear_bounds,
    methods.by_enclosures,
    methods.by_solver,
    methods.by_solver_on_neurons,
)
_MOST_NEURONS_TO_COMPARE = 20_000


def decide_concrete(statement: Statement, clock: Clock) -> Proof:
    """For networks without symbols. It assumes that the claim is defined on the whole domain."""
    try:
        claim = statement.claim
        if isinstance(claim, Equivalent) and _have_equal_weights(claim.first, claim.second):
            return proved("equal weights", "Both lower, exactly, to the same weights and biases.")
        statement = spelled_out(statement)
        return _take_turns(statement, clock) if statement.ranges else _at_one_point(statement)
    except Undecided as reason:
        return unknown(str(reason))


def spelled_out(statement: Statement) -> Statement:
    """The statement with each equivalence as equations. The ranges are those of the inputs."""
    equivalences = statement.claim.atoms(Equivalent)
    if not equivalences:
        return statement
    count = max(claim.first.input_dim for claim in equivalences)
    limits.require(count, limits.VARIABLES, "inputs to compare")
    ranges = list(statement.ranges)
    if ranges and len(ranges) != count:
        raise NnalgError(
            f"Dimensions {count} and {len(ranges)} do not match: the networks take {count} inputs. "
            "Give a range for each input, in order, or none."
        )
    if not _only_asserted(statement.claim):
        raise Undecided("an equivalence can be proved, but not denied or used as an alternative")
    names = ["x"] if count == 1 else [f"x{index}" for index in range(count)]
    ranges = ranges or [(sp.Symbol(name, real=True), -sp.oo, sp.oo) for name in names]
    symbols = [symbol for symbol, _, _ in ranges]
    equations = {claim: claim.on(symbols[: claim.first.input_dim]) for claim in equivalences}
    return replace(statement, claim=statement.claim.xreplace(equations), ranges=tuple(ranges))


def _only_asserted(claim: sp.Basic) -> bool:
    return all(isinstance(p, Equivalent) or not p.has(Equivalent) for p in sp.And.make_args(claim))


def _have_equal_weights(first: Network, second: Network) -> bool:
    if first == second:
        return True
    if first.neurons > _MOST_NEURONS_TO_COMPARE or first.neurons != second.neurons:
        return False
    if first.layers != second.layers or first.activations != second.activations:
        return False
    return all(a == b for a, b in zip(affine_layers(first), affine_layers(second), strict=True))


def _at_one_point(statement: Statement) -> Proof:
    point = Point({})
    if not all(map(point.holds, statement.given)) or point.holds(statement.claim):
        return proved("exact evaluation", "The claim has no variables, and is exactly true.")
    return refuted("exact evaluation", {}, "The claim has no variables, and is exactly false.")


def _take_turns(statement: Statement, clock: Clock) -> Proof:
    problem = Problem(statement, clock)
    if any(low is not None and high is not None and low > high for low, high in problem.ends):
        return proved("exact evaluation", "No point satisfies the conditions.")
    # The method that has used the least time goes next.
    turns = [(0.0, rank, method(problem)) for rank, method in enumerate(_METHODS)]
    reasons: list[str] = []
    while turns:
        used, rank, method = heapq.heappop(turns)
        started = time.monotonic()
        try:
            step = next(method)
            clock.check(step if isinstance(step, str) else "")
        except StopIteration as finished:
            verdict: Proof = finished.value
            return verdict
        except OutOfTime as reason:
            return unknown(*reasons, f"{reason}, with no proof and no counterexample")
        except (Undecided, LimitError) as reason:
            reasons += [str(reason)] if str(reason) and str(reason) not in reasons else []
            continue
        delay = 0 if isinstance(step, str) else min(step, clock.timeout / 10)
        heapq.heappush(turns, (used + delay + time.monotonic() - started, rank, method))
    return unknown(*reasons)
