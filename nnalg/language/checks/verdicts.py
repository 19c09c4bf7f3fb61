"""Deciding a check: for all values of its variables at once, or else one value at a time."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace

import sympy as sp

from nnalg.algebra.families.unrolling import MalformedFamily
from nnalg.algebra.parameters import NoSuchConstruction
from nnalg.language.checks.check_line import CheckedClaim, CheckLine
from nnalg.language.checks.variable_range import VariableRange
from nnalg.language.evaluation.formulas.trace import has_no_value
from nnalg.language.source import SourceError
from nnalg.scalars.formatting import exact_or_about
from nnalg.scalars.unevaluated import after
from nnalg.support import limits
from nnalg.support.clock import Clock, OutOfTime
from nnalg.support.errors import LimitError, NnalgError, Undecided
from nnalg.verify.claims.statement import EmptyDomain, UndefinedPoint
from nnalg.verify.proof import Proof, point_text, proved, refuted, unknown
from nnalg.verify.proving import decide

_SEARCHED_VALUES = 8  # of a range that is too long to go through
_SHARE_FOR_ALL_AT_ONCE = 0.25
_WORK_AFTER_A_REFUTATION = 0.5
_LONGEST_SIDE = 60  # characters


def verdict(
    check: CheckLine,
    fixed: dict[str, sp.Expr],
    clock: Clock,
    lemmas: Sequence[tuple[str | None, Proof, list[Proof]]],
) -> tuple[Proof, list[Proof]]:
    """The verdict, and the proofs of its cases. Each lemma has a label and those two."""
    for label, lemma, _ in lemmas:
        if not lemma:
            reason = f'only a proved claim is a lemma, and "{label}" is {lemma.status}'
            return replace(unknown(reason), statement=check.text), []
    cases = _Cases(check, [case for _, _, proofs in lemmas for case in proofs])
    try:
        proof = cases.decide(fixed, clock)
    except Undecided as error:
        proof = unknown(getattr(error, "reason", str(error)))
    if proof is None:
        raise cases.missing_construction or NnalgError(
            "The domain is empty. No value is in these ranges and meets these conditions."
        )
    return replace(proof, statement=check.text), cases.proved


class _Cases:
    def __init__(self, check: CheckLine, using: list[Proof]) -> None:
        self.check, self.using = check, using
        self.proved: list[Proof] = []
        self.cases_left = limits.CHECK_CASES
        #: The first reason for which a value was left out, although it is in its range.
        self.missing_construction: SourceError | None = None
        #: Why the claim could not be read for all values at once.
        self.obstacle = ""
        #: After a refutation, the remaining values are only searched for an undefined point.
        self.is_refuted = False

    def decide(self, fixed: dict[str, sp.Expr], clock: Clock) -> Proof | None:
        """The verdict with some variables fixed; None if no point of the domain has them so."""
        with self._naming(fixed):
            ranges = self.check.ranges(fixed)
        listed = [name for name, own in ranges.items() if self._can_list(own)]
        for name in listed:
            if ranges[name].is_set:
                return self._each_value(fixed, name, ranges[name], clock)
        try:
            with self._naming(fixed):
                claim = self.check.claim(fixed)
        except SourceError as error:
            if isinstance(error.cause, NoSuchConstruction) and fixed:
                self.missing_construction = self.missing_construction or error
                return None
            if fixed and has_no_value(error) and self._has_no_point(fixed, clock):
                return None
            # If the cause is not the lack of a number, the first value will raise it again.
            countable = listed or [name for name, own in ranges.items() if _has_first_value(own)]
            is_final = isinstance(error, LimitError) or isinstance(error.cause, MalformedFamily)
            if not countable or (is_final and not listed):
                raise
            self.obstacle = self.obstacle or error.reason
            return self._each_value(fixed, countable[0], ranges[countable[0]], clock)
        if claim is None:
            return None
        proof = self._all_at_once(
            claim, fixed, clock.share(_SHARE_FOR_ALL_AT_ONCE if listed else 1)
        )
        if proof is not None and proof.status == "unknown" and listed:
            return self._each_value(fixed, listed[0], ranges[listed[0]], clock)
        return proof

    def _has_no_point(self, fixed: dict[str, sp.Expr], clock: Clock) -> bool:
        """Whether the conditions on the other variables rule these values out."""
        with suppress(SourceError):
            if (own := self.check.claim(fixed, only_domain=True)) is None:
                return True
            try:
                return bool(decide(own.claim, own.ranges, own.given, clock.share(0.5)))
            except EmptyDomain:
                return True
        return False

    def _can_list(self, own: VariableRange) -> bool:
        return own.count is not None and (own.is_set or own.count <= self.cases_left)

    def _all_at_once(
        self, claim: CheckedClaim, fixed: dict[str, sp.Expr], clock: Clock
    ) -> Proof | None:
        if self.is_refuted and not claim.is_partial:
            return None
        try:
            proof = decide(
                after(sp.true, claim.claim) if self.is_refuted else claim.claim,
                claim.ranges,
                claim.given,
                clock,
                inputs=claim.inputs,
                is_complex=claim.is_complex,
                using=self.using,
            )
        except EmptyDomain:
            if fixed:
                return None
            raise
        except UndefinedPoint as error:
            point = {**{sp.Symbol(name): value for name, value in fixed.items()}, **error.point}
            raise UndefinedPoint(error.reason, point) from None
        self.proved += [proof] if proof and not self.is_refuted else []
        if proof.status == "refuted" and claim.sides:
            left, right = (exact_or_about(side, _LONGEST_SIDE) for side in claim.sides)
            return replace(
                proof, steps=(f"The left side is {left} and the right side is {right}.",)
            )
        return proof

    def _each_value(
        self, fixed: dict[str, sp.Expr], name: str, own: VariableRange, clock: Clock
    ) -> Proof | None:
        is_complete = self._can_list(own)
        symbol, open_case = own.symbol(name), None
        methods: set[str] = set()
        values = _values(own, is_complete)
        for position, value in enumerate(values):
            at = point_text({symbol: value})
            try:
                clock.check(at)
            except OutOfTime as error:
                return unknown(f"{error}, before {at}")
            self.cases_left -= 1
            proof = self.decide({**fixed, name: value}, clock)
            if proof is None:
                continue
            if proof.status == "refuted":
                self._require_defined([{**fixed, name: v} for v in values[position + 1 :]], clock)
                point = {symbol: value, **(proof.counterexample or {})}
                return refuted(proof.method, point, f"Take {at}.", *proof.steps)
            if proof.status == "unknown":
                open_case = open_case or unknown(*proof.steps[:-1], f"at {at}, {proof.steps[-1]}")
            methods.add(proof.method)
        if open_case is not None:
            return open_case
        if not is_complete:
            return unknown(
                *filter(None, [self.obstacle]),
                f"the claim needs a known {name}, and its range is too long to go through; "
                f"no counterexample has {name} = {values[0]} to {values[-1]}",
            )
        if not methods:
            return None
        used = " or ".join(sorted(methods))
        step = f"Each value of {name} was taken in turn, and proved by {used}."
        return proved(f"cases on {name}", step)

    def _require_defined(self, cases: list[dict[str, sp.Expr]], clock: Clock) -> None:
        """An undefined point is an error, wherever it stands among the values."""
        self.is_refuted = True
        with suppress(Undecided, LimitError), clock.share(0.5, _WORK_AFTER_A_REFUTATION) as share:
            for fixed in cases:
                share.check()
                self.decide(fixed, share)

    @contextmanager
    def _naming(self, fixed: dict[str, sp.Expr]) -> Iterator[None]:
        """Say in an error which values it arose at."""
        try:
            yield
        except SourceError as error:
            if not fixed or isinstance(error, Undecided):
                raise
            at = point_text({sp.Symbol(name): value for name, value in fixed.items()})
            source = self.check.scope.source
            raise source.error(error.cause, error.position, error.note, f"At {at}: ") from None


def _has_first_value(own: VariableRange) -> bool:
    return own.is_whole and bool(own.values[0].is_Integer)


def _values(own: VariableRange, is_complete: bool) -> list[sp.Expr]:
    if own.is_set:
        return list(own.values)
    low, high = own.values
    return list(map(sp.Integer, range(low, high + 1 if is_complete else low + _SEARCHED_VALUES)))
