"""`prove`: the way from a claim to a verdict.

The claim is read once. Its obligations are proved, so that it has a value on its whole domain. A
prover then searches for a proof or a counterexample, and the second look tests that verdict
against the claim as read.
"""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

import sympy as sp
from sympy.core.assumptions import check_assumptions

from nnalg.scalars.unevaluated import simplified
from nnalg.support.clock import Clock, OutOfTime
from nnalg.support.errors import NnalgError, Undecided, brief
from nnalg.verify.claims import second_look
from nnalg.verify.claims.array_reading import written_entry
from nnalg.verify.claims.definedness import discharge, undefined
from nnalg.verify.claims.equivalence import Equivalent, input_symbols, spelled_out
from nnalg.verify.claims.example_networks import Counterexample, with_networks
from nnalg.verify.claims.literal import Undefined, settled
from nnalg.verify.claims.reading import ReadClaim, read_claim
from nnalg.verify.claims.statement import (
    EmptyDomain,
    Statement,
    Theorem,
    UndefinedPoint,
    conditions_text,
    statement_of,
)
from nnalg.verify.proof import Proof, point_text, proved, refuted, unknown
from nnalg.verify.routing import search
from nnalg.verify.steps import AsWritten, listing, step

#: The second look may do this much work, and a tenth of what the proof took.
_WORK_FOR_SAMPLES = 0.1
#: The search for a point of the domain gets this much work, even if the proof has left none.
_WORK_FOR_DOMAIN = 0.1


def prove(claim: Any, *ranges: Any, given: Any = (), using: Any = (), timeout: float = 60) -> Proof:
    """Decide whether a claim holds for all values of its symbols.

    Each range is `(x, low, high)`. A symbol with no range takes every value that its assumptions
    allow. `given` lists further conditions, and `using` earlier proofs, which serve as lemmas. The
    result's `status` is "proved", "refuted" (with a `counterexample`) or "unknown", and `explain()`
    gives the reasons.
    """
    if claim is sp.true or claim is sp.false:
        raise NnalgError(
            f"sympy has already reduced the claim to {claim}, perhaps from rounded values or from "
            "sides of different shapes, so a verdict on it would be worthless. Keep the claim "
            "whole: write Eq(a, b, evaluate=False) or Le(a, b, evaluate=False)."
        )
    with Clock(timeout, "Proving") as clock:
        return _with_whole_counts(partial(decide, claim, ranges, clock=clock, using=using), given)


def _with_whole_counts(decided: Callable[[Any], Proof], given: Any) -> Proof:
    """A count that is not declared an integer leaves a branch undefined between whole values.

    A counterexample at a whole value is one to the claim as written, and says more than that error.
    """
    try:
        return decided(given)
    except UndefinedPoint as error:
        if not error.counts:
            raise
        conditions = list(given) if isinstance(given, list | tuple | set) else [given]
        conditions += [sp.Contains(count, sp.Integers) for count in error.counts]
        with suppress(EmptyDomain):
            if (proof := _with_whole_counts(decided, conditions)).status == "refuted":
                return proof
        raise


def decide(
    claim: Any,
    ranges: Sequence[Any],
    given: Any,
    clock: Clock,
    *,
    inputs: Sequence[sp.Expr] | None = None,
    is_complex: bool = False,
    using: Any = (),
) -> Proof:
    """`prove`, for a caller that has kept the claim whole, so that it may be true or false.

    Equivalent networks are compared at `inputs`; if there are none, everywhere; and by default at
    the variables that have ranges and no other use. `is_complex` asks for principal values even
    if nothing in the claim is complex. It raises `EmptyDomain` or `UndefinedPoint`.
    """
    lemmas = tuple(map(_theorem, using if isinstance(using, list | tuple) else [using]))
    statement, domain, first_steps = Statement(sp.true, (), (), {}), "", []
    try:
        with clock:
            read = read_claim(claim, ranges, given, inputs, is_complex)
            compared_at = read.inputs
            if compared_at is None:
                compared_at = tuple(input_symbols(read.claim, read.ranges[: len(ranges)]))
            if compared_at and read.inputs is None:
                names = ", ".join(map(str, compared_at))
                first_steps.append(f"The ranges of {names} are those of the inputs, in order.")
            if not (verdict := _by_weights(read)):
                spelled = spelled_out(read, compared_at)
                statement = replace(statement_of(replace(spelled, integrals={})), lemmas=lemmas)
                domain = statement.domain_text()
                if narrowing := conditions_text(list(map(simplified, statement.narrowing))):
                    first_steps.insert(0, step("The constructions are defined for {}.", narrowing))
                if spelled.integrals:  # They are mere symbols in the statement, so it is no lemma.
                    from nnalg.verify.integral_claims import decide_with_integrals

                    statement = Statement(sp.true, (), (), {})
                    verdict = decide_with_integrals(spelled, partial(_stated, lemmas), clock)
                else:
                    verdict = _verdict(spelled, statement, clock)
    except Undecided as reason:
        verdict = unknown(str(reason))
    except RecursionError:
        verdict = unknown("the claim is nested too deeply")
    except UndefinedPoint as error:
        counts = [read.originals[s] for s in error.counts if s in read.originals]
        raise UndefinedPoint(error.reason, _as_written(error.point, read), counts) from None
    point = verdict.counterexample
    proof = replace(
        verdict,
        steps=(*first_steps, *verdict.steps),
        counterexample=None if point is None else _as_written(point, read),
        statement=listing(filter(None, [AsWritten(claim), domain]), " for "),
    )
    if proof:
        object.__setattr__(proof, "_theorem", Theorem(statement, proof.statement))
    return proof


def _theorem(proof: Any) -> Theorem:
    if not isinstance(proof, Proof):
        raise NnalgError(f"using takes a list of results of prove, not {brief(proof)}.")
    if not proof:
        raise NnalgError(
            f"Only a proved claim is a lemma, and {brief(proof.statement)} is {proof.status}."
        )
    if proof._theorem is None:
        raise NnalgError(
            f"Only a result of prove is a lemma, and the proof of {brief(proof.statement)} was "
            "made, changed or copied elsewhere. Call prove again."
        )
    theorem: Theorem = proof._theorem
    return theorem


def _as_written(point: dict[sp.Symbol, sp.Expr], read: ReadClaim) -> dict[Any, sp.Expr]:
    """An input that the claim did not name is reported under a symbol with no assumptions."""
    written = {
        read.originals.get(s) or written_entry(s, read.originals) or sp.Symbol(s.name): value
        for s, value in with_networks(point, [read.claim, *read.given]).items()
    }
    return Counterexample(own for own in written.items() if not isinstance(own[0], sp.IndexedBase))


def _by_weights(read: ReadClaim) -> Proof | None:
    claim, has_domain = read.claim, read.ranges or read.given
    if isinstance(claim, Equivalent) and not has_domain and claim.has_equal_weights():
        return proved("equal weights", "Both lower, exactly, to the same weights and biases.")
    return None


def _stated(lemmas: tuple[Theorem, ...], read: ReadClaim, clock: Clock) -> Proof:
    return _verdict(read, replace(statement_of(read), lemmas=lemmas), clock)


def _verdict(read: ReadClaim, statement: Statement, clock: Clock) -> Proof:
    if not read.ranges and not read.is_complex:
        with suppress(Undecided):
            return _at_one_point(read, statement, clock)
    open_obligation = discharge(statement, clock, search)
    verdict = search(statement, clock)
    if verdict.counterexample is not None:
        return _confirmed(verdict, read, clock)
    if open_obligation:
        verdict = unknown(open_obligation)
    if verdict:
        share = clock.share(1, _WORK_FOR_SAMPLES + clock.work / 10)
        if second_look.look_again(read, statement.narrowing, share):
            return verdict
    return _with_domain_checked(verdict, statement, clock)


def _at_one_point(read: ReadClaim, statement: Statement, clock: Clock) -> Proof:
    if not settled(lambda at: all(map(at.holds, statement.given)), {}, False, clock):
        raise _empty(statement)
    try:
        holds = settled(lambda at: at.holds(read.claim), {}, False, clock)
    except Undefined as failure:
        raise undefined(failure.part, {}) from None
    reason = f"Computed exactly, or in balls that round outward, the claim is {str(holds).lower()}."
    return proved("exact evaluation", reason) if holds else refuted("exact evaluation", {}, reason)


def _confirmed(verdict: Proof, read: ReadClaim, clock: Clock) -> Proof:
    point = verdict.counterexample or {}
    if any(check_assumptions(value, against=s) is False for s, value in point.items()):
        return unknown(f"it fails at {point_text(point)}, which the assumptions exclude")
    try:
        with clock.overtime() as overtime:
            second_look.confirm(read, point, overtime)
    except Undefined as failure:
        raise undefined(failure.part, point) from None
    except Undecided as reason:
        return unknown(f"it seems to fail at {point_text(point)}, but on a second look {reason}")
    return verdict


def _with_domain_checked(verdict: Proof, statement: Statement, clock: Clock) -> Proof:
    """No point of the domain has been seen, so the verdict may be about nothing."""
    if not statement.given and all(end.is_number for own in statement.ranges for end in own[1:]):
        return verdict
    nowhere, outcome = replace(statement, claim=sp.false), unknown()
    with suppress(OutOfTime):
        outcome = search(nowhere, clock.share(0.5))
    if verdict and outcome.status == "unknown":
        with suppress(OutOfTime), clock.overtime().share(1, _WORK_FOR_DOMAIN) as overtime:
            outcome = search(nowhere, overtime)
    if outcome:
        raise _empty(statement)
    if verdict and outcome.status == "unknown":
        caveat = "No exact point was found that meets all the conditions: there may be none."
        return replace(verdict, steps=(*verdict.steps, caveat))
    return verdict


def _empty(statement: Statement) -> EmptyDomain:
    return EmptyDomain(
        f"The domain is empty: no point has {statement.domain_text()}. Every claim would hold "
        "there, so check the ranges and given."
    )
