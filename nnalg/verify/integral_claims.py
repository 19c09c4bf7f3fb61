"""Deciding a claim that holds integrals over boxes.

Establishes: each integral is replaced by its exact value, or by a variable that ranges over a
rigorous enclosure of it. What is then proved for all values of those variables holds for the true
ones. A counterexample counts only if the claim fails there for the whole of each enclosure. While
there is neither, the enclosures are tightened.
"""

import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import count

import sympy as sp

from nnalg.algebra.application import applications_in
from nnalg.scalars import exact
from nnalg.scalars.balls import ball
from nnalg.scalars.formatting import exact_or_about
from nnalg.scalars.gaps.filling import filled
from nnalg.scalars.ranges import Range
from nnalg.scalars.unevaluated import no_value, substitute, with_arguments
from nnalg.support.clock import Clock, OutOfTime
from nnalg.support.errors import LimitError, Undecided
from nnalg.support.threads import working_precision
from nnalg.verify.claims import second_look
from nnalg.verify.claims.literal import Literal
from nnalg.verify.claims.reading import ReadClaim, ReadIntegral
from nnalg.verify.claims.statement import UndefinedPoint
from nnalg.verify.measures.integral_bounds import IntegralBounds
from nnalg.verify.measures.measured_box import box_problem, is_single_point
from nnalg.verify.proof import Proof, point_text, unknown

#: The work on each enclosure before the first try, and by how much it grows from try to try.
_FIRST_WORK, _GROWTH = 0.03, 1.6
#: Bounds are floats, so past this much work an enclosure that is this sharp stays as it is.
_WORK_FOR_EXACTNESS, _SHARPEST = 2.0, 1e-12
_SHARE_FOR_A_TRY, _WORK_FOR_A_LOOK = 0.2, 0.1


def decide_with_integrals(
    read: ReadClaim, decide: Callable[[ReadClaim, Clock], Proof], clock: Clock
) -> Proof:
    """`decide` gives the verdict on a claim that has none."""
    if read.is_complex:
        return unknown("an Integral can be bounded only in a claim with no complex part")
    values = {symbol: _Enclosure(own, clock) for symbol, own in read.integrals.items()}
    verdict, steps = unknown("an integral has no finite enclosure"), []
    try:
        for number in count():
            for value in values.values():
                value.tighten(_FIRST_WORK * _GROWTH**number)
            steps = [value.sentence(symbol.name) for symbol, value in values.items()]
            is_last = not any(value.can_improve for value in values.values())
            if all(value.is_bounded for value in values.values()):
                share = clock if is_last else clock.share(_SHARE_FOR_A_TRY)
                verdict = _tried(read, values, decide, share)
            if verdict.status != "unknown" or is_last:
                break
    except OutOfTime as reason:
        return unknown(*steps, f"{reason}, before the integrals were known well enough")
    for symbol, value in values.items():
        if verdict.status != "unknown" and value.ends:
            look = clock.share(1, _WORK_FOR_A_LOOK)
            second_look.look_at_integral(read, symbol, value.ends, look)
    if verdict.status != "unknown" and not read.ranges:
        is_exact = all(value.known is not None for value in values.values())
        verdict = replace(verdict, method="exact integration" if is_exact else "enclosed integrals")
    return replace(verdict, steps=(*steps, *verdict.steps))


class _Enclosure:
    def __init__(self, integral: ReadIntegral, clock: Clock) -> None:
        self._clock, self._work = clock, 0.0
        #: The exact value; or `no_value`, which is an error only if the claim needs it.
        self.known: sp.Expr | None = None
        self.ends: tuple[sp.Expr, sp.Expr] | None = None
        integrand, ranges = integral
        try:
            problem, (formula,) = box_problem([_without_gaps(integrand, ranges)], ranges, clock)
        except UndefinedPoint as error:
            where = f" at {point_text(error.point)}" if error.point else ""
            self.known = no_value(f"In an Integral, {error.reason}{where}")
            return
        if any(map(is_single_point, ranges)):
            self.known, self.ends = sp.S.Zero, (sp.S.Zero, sp.S.Zero)
        else:
            self._bounds = IntegralBounds(problem, formula)

    @property
    def is_bounded(self) -> bool:
        return self.known is not None or self.ends is not None

    @property
    def can_improve(self) -> bool:
        if self.known is not None or not self._bounds.can_improve:
            return False
        low, high = self._bounds.low, self._bounds.high
        is_sharp = high - low <= _SHARPEST * max(-low, high, 1) < math.inf
        return not (is_sharp and self._work > _WORK_FOR_EXACTNESS)

    def tighten(self, work: float) -> None:
        started, before = self._clock.work, self._work
        while self.can_improve and self._work - before < work:
            self._clock.check("bounding an integral")
            self._bounds.step()
            self._work = before + self._clock.work - started
        if self.known is None and self._bounds.is_exact:
            self.known = exact.to_sympy(self._bounds.exact_value())
            self.ends = self.known, self.known
        elif self.known is None and math.isfinite(self._bounds.high - self._bounds.low):
            self.ends = sp.Rational(self._bounds.low), sp.Rational(self._bounds.high)

    def sentence(self, name: str) -> str:
        if self.known is None:
            span = f"[{self._bounds.low!r}, {self._bounds.high!r}]"
            return f"{name} lies in {span}, by {self._bounds.method}, rounded outward."
        if self.ends is None:
            return f"{name} has no value."
        return f"Integrated exactly, piece by piece, {name} is {exact_or_about(self.known, 60)}."


def _without_gaps(integrand: sp.Expr, ranges: Sequence[Range]) -> sp.Expr:
    """Removable gaps have measure zero. Those of the parts that hold no network are filled."""
    if not applications_in(integrand):
        return filled(integrand, ranges)
    if not isinstance(integrand, sp.Add | sp.Mul | sp.Pow | sp.Abs):
        return integrand
    return with_arguments(integrand, [_without_gaps(part, ranges) for part in integrand.args])


def _tried(
    read: ReadClaim,
    values: dict[sp.Symbol, _Enclosure],
    decide: Callable[[ReadClaim, Clock], Proof],
    clock: Clock,
) -> Proof:
    known = {symbol: own.known for symbol, own in values.items() if own.known is not None}
    ends = {symbol: own.ends for symbol, own in values.items() if own.ends and symbol not in known}
    plain = replace(
        read,
        claim=substitute(read.claim, known),
        given=tuple(substitute(condition, known) for condition in read.given),
        ranges=(*read.ranges, *((symbol, *own) for symbol, own in ends.items())),
        integrals={},
    )
    too_wide = unknown(
        "the bounds on the integrals are too wide to tell, and two sides may be equal"
    )
    try:
        verdict = decide(plain, clock)
    except UndefinedPoint as error:
        if ends.keys().isdisjoint(error.point):
            raise
        return unknown("the claim is undefined for some values within these bounds")
    except Undecided as reason:
        return unknown(str(reason))
    if verdict.counterexample is None or not ends:
        return verdict
    point = {s: value for s, value in verdict.counterexample.items() if s not in ends}
    with working_precision(256), suppress(Undecided, LimitError):
        balls = {symbol: ball(low).union(ball(high)) for symbol, (low, high) in ends.items()}
        at = Literal(point | balls, False, clock.overtime())
        if all(map(at.holds, plain.given)) and not at.holds(plain.claim):
            steps = (*verdict.steps, "In balls, it fails for all values within those bounds.")
            return replace(verdict, counterexample=point, steps=steps)
    return too_wide
