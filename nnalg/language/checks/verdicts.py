"""Deciding a check: for all values of its variables at once, or else one value at a time."""

from collections.abc import Iterable
from dataclasses import replace

import sympy as sp
from sympy.core.relational import Relational

from nnalg.language.checks.check import Check, Claim, Domain
from nnalg.language.display import decimal_text
from nnalg.passes.text.scalar_text import scalar_source
from nnalg.support import limits
from nnalg.support.clock import Clock, OutOfTime
from nnalg.support.errors import LimitError, NnalgError, Undecided
from nnalg.verify import prove
from nnalg.verify.proof import Proof, point_text, proved, refuted, unknown

Fixed = dict[str, sp.Expr]

_SEARCHED_VALUES = 8  # of a range that is too long to go through
_SHARE_FOR_ALL_AT_ONCE = 0.25
_LONGEST_SIDE = 60  # characters


def verdict(check: Check, fixed: Fixed, clock: Clock) -> Proof:
    try:
        proof = _Decision(check, clock).decide(fixed)
    except Undecided as error:
        proof = unknown(getattr(error, "reason", str(error)))
    if proof is None:
        raise NnalgError("No value is in these ranges and meets these conditions.")
    return replace(proof, statement=check.text)


class _Decision:
    def __init__(self, check: Check, clock: Clock) -> None:
        self.check, self.clock = check, clock
        self.cases_left = limits.CHECK_CASES

    def decide(self, fixed: Fixed) -> Proof | None:
        """The verdict with some variables fixed; None if the conditions leave no value."""
        domains = self.check.domains(fixed)
        listed = [name for name, domain in domains.items() if self._can_list(domain)]
        for name in listed:
            if domains[name].brackets == "{}":
                return self._each_value(fixed, name, domains[name])
        try:
            claim = self.check.claim(fixed)
        except NnalgError as error:
            # If the cause is not the lack of a number, the first value will raise it again.
            countable = listed or [name for name, d in domains.items() if _has_first_value(d)]
            if not countable or (isinstance(error, LimitError) and not listed):
                raise
            return self._each_value(fixed, countable[0], domains[countable[0]])
        if claim is None:
            return None
        proof = self._all_at_once(claim, _SHARE_FOR_ALL_AT_ONCE if listed else 1)
        if proof.status == "unknown" and listed:
            return self._each_value(fixed, listed[0], domains[listed[0]])
        return proof

    def _can_list(self, domain: Domain) -> bool:
        if domain.brackets == "{}":
            return not any(value.free_symbols for value in domain.values)
        low, high = domain.values
        return _has_first_value(domain) and high.is_Integer and bool(high - low < self.cases_left)

    def _all_at_once(self, claim: Claim, share: float) -> Proof:
        with self.clock.share(share) as step:
            proof = prove(claim.claim, *claim.ranges, given=claim.given, timeout=step.timeout)
        if claim.claim is sp.false and isinstance(claim.written, Relational):
            left, right = map(_side_text, claim.written.args)
            if proof.status == "refuted":
                step = f"The left side is {left} and the right side is {right}."
                return replace(proof, steps=(step,))
        return proof

    def _each_value(self, fixed: Fixed, name: str, domain: Domain) -> Proof | None:
        is_complete = self._can_list(domain)
        symbol, open_case = domain.symbol(name), None
        methods: set[str] = set()
        values = list(_values(domain, is_complete))
        for value in values:
            at = point_text({symbol: value})
            try:
                self.clock.check(at)
            except OutOfTime as error:
                return unknown(f"{error}, before {at}")
            self.cases_left -= 1
            proof = self.decide({**fixed, name: value})
            if proof is None:
                continue
            if proof.status == "refuted":
                point = {symbol: value, **(proof.counterexample or {})}
                return refuted(proof.method, point, f"Take {at}.", *proof.steps)
            if proof.status == "unknown":
                open_case = open_case or unknown(*proof.steps[:-1], f"at {at}, {proof.steps[-1]}")
            methods.add(proof.method)
        tried = f"{name} = {values[0]} to {values[-1]}" if values else ""
        if open_case is not None:
            return open_case
        if not is_complete:
            return unknown(
                f"the claim needs a known {name}, and its range is too long to go through; "
                f"no counterexample has {tried}"
            )
        if not methods:
            return None
        used = " or ".join(sorted(methods))
        step = f"Each value of {name} was taken in turn, and proved by {used}."
        return proved(f"cases on {name}", step)


def _side_text(side: sp.Expr) -> str:
    text = scalar_source(side)
    return text if len(text) <= _LONGEST_SIDE else f"about {decimal_text(side)}"


def _has_first_value(domain: Domain) -> bool:
    return domain.brackets == ".." and bool(domain.values[0].is_Integer)


def _values(domain: Domain, is_complete: bool) -> Iterable[sp.Expr]:
    if domain.brackets == "{}":
        return domain.values
    low, high = domain.values
    return map(sp.Integer, range(low, high + 1 if is_complete else low + _SEARCHED_VALUES))
