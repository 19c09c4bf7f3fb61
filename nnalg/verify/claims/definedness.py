"""Proving a statement's obligations, or finding a point where its claim has no value.

Establishes: each obligation's condition holds wherever its guards do. It is proved as a claim of
its own, or through a stronger condition, such as u > 0 for u != 0. A failure is reported only once
it is confirmed: at a point, or between two points at which a continuous divisor differs in sign.
"""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache

import sympy as sp
from flint import arb, fmpq
from sympy.logic.boolalg import Boolean

from nnalg.algebra.application import Held
from nnalg.algebra.existence import existence_conditions
from nnalg.algebra.parameters import SizeFunction
from nnalg.scalars import exact
from nnalg.scalars.gaps.removals import deflated
from nnalg.scalars.unevaluated import (
    LARGEST_TREE,
    OrElse,
    formula_text,
    node,
    simplified,
    subterms,
    symbols_in,
    tree_size,
)
from nnalg.support.clock import Clock
from nnalg.support.errors import Undecided
from nnalg.support.threads import working_precision
from nnalg.verify.claims.literal import Literal, Undefined, settled
from nnalg.verify.claims.obligations import Obligation, failure_text
from nnalg.verify.claims.second_look import ExactPoint
from nnalg.verify.claims.statement import Statement, UndefinedPoint, conjuncts
from nnalg.verify.proof import Proof, refuted
from nnalg.verify.real.decision import decide_by_enclosures, decide_concrete

Search = Callable[[Statement, Clock], Proof]

_BISECTIONS = 64
_WORK_UNAIDED = 0.2
_SIMPLE_DENOMINATOR = 10**6
_SIGNS = {sp.Gt: "is_positive", sp.Ge: "is_nonnegative", sp.Ne: "is_nonzero"}


class UndefinedTarget(UndefinedPoint):
    """A formula that is bounded over a whole box takes no conditions."""

    advice = "Choose a range without that point."


def discharge(statement: Statement, clock: Clock, search: Search) -> str:
    """Raises `UndefinedPoint`, or says why an obligation stays open. It is "" if none does."""
    of_values = [
        own
        for own in statement.obligations
        if statement.is_complex and own.kind in ("finite", "real")
    ]
    try:
        for obligation in statement.obligations:
            if obligation not in of_values:
                _require(obligation, statement, clock, search)
    except Undecided as reason:
        return str(reason)
    if not of_values:
        return ""
    from nnalg.verify.complex.defined_values import check_values

    return check_values(of_values, statement.ranges, clock)


def require_defined(statement: Statement, clock: Clock) -> None:
    """For a real target that is to be bounded. Raises `UndefinedPoint`, or else `Undecided`."""
    if statement.is_complex:
        raise Undecided("it has a complex part")
    try:
        for obligation in statement.obligations:
            _require_bounded(obligation, statement, clock)
    except UndefinedPoint as error:
        raise UndefinedTarget(*error.args) from None


def _require_bounded(obligation: Obligation, statement: Statement, clock: Clock) -> None:
    part = obligation.part
    if part.is_Pow and symbols_in(simplified(part.exp)):
        # The bounds go through the logarithm of the base.
        positive = obligation._replace(condition=node(sp.Gt, part.base, 0))
        try:
            _require(positive, statement, clock, decide_concrete)
        except Undecided:
            message = f"{formula_text(part)} can be bounded only where its base is positive"
            raise Undecided(message) from None
    else:
        _require(obligation, statement, clock, decide_concrete)


def undefined(part: sp.Basic, point: ExactPoint) -> UndefinedPoint:
    needs = existence_conditions(part) if isinstance(part, Held | SizeFunction) else ()
    counted = {need.args[0] for need in needs if isinstance(need, sp.Contains)}
    counts = [s for s, value in point.items() if s in counted and not value.is_integer]
    return UndefinedPoint(failure_text(part), point, counts)


def _require(obligation: Obligation, whole: Statement, clock: Clock, search: Search) -> None:
    clock.check()
    part, given = obligation.part, conjuncts(obligation.guards)
    if obligation.condition is None:
        raise Undecided(f"{formula_text(part)} could not be shown to be defined")
    condition = simplified(obligation.condition)
    if set(conjuncts([condition])) <= set(given) or _is_evident(condition, clock):
        return
    statement, rest = _separated(replace(whole, claim=condition, given=given))
    if _is_zero_only_where_excluded(statement, clock):
        return
    # The lemmas are meant for the claim, and opening them takes longer than most obligations do.
    if whole.lemmas and search(replace(statement, lemmas=()), clock.share(0.1, _WORK_UNAIDED)):
        return
    # The part is at fault only if the other guards can hold too.
    reached = cache(lambda: search(rest, clock.share(0.5)) if rest.ranges else refuted("", {}))
    sides: list[ExactPoint] = []
    for claim, share in [*((c, 0.2) for c in _stronger(obligation.condition)), (condition, 0.5)]:
        if _is_evident(claim, clock):
            return
        if verdict := search(replace(statement, claim=claim), clock.share(share)):
            return
        if (point := verdict.counterexample) is None:
            continue
        if (others := reached().counterexample) is None:
            verdict = reached()
            break
        sides.append(point)
        finder = _Failure(obligation, statement, others, clock)
        finder.refuse_point(point)
        if isinstance(condition, sp.Ne) and len(sides) == 2 and claim is not condition:
            with suppress(Undecided):
                finder.refuse_crossing(*sides)
    if not verdict:
        reason = f": {verdict.steps[-1]}" if verdict.status == "unknown" else ""
        raise Undecided(f"{formula_text(part)} could not be shown to be defined{reason}")


def _is_zero_only_where_excluded(statement: Statement, clock: Clock) -> bool:
    """As exp(x) - 1 is, given that x != 0: it is x times a function that has no zero."""
    claim, ranges = statement.claim, statement.ranges
    nonzero = [given.lhs - given.rhs for given in statement.given if isinstance(given, sp.Ne)]
    is_box = all(end.is_number and end.is_finite for own in ranges for end in own[1:])
    if not (isinstance(claim, sp.Ne) and nonzero and is_box) or statement.is_complex:
        return False
    if (rest := deflated(claim.lhs - claim.rhs, nonzero)) is None:
        return False
    simpler = replace(statement, claim=node(sp.Ne, rest, 0), given=())
    return bool(decide_by_enclosures(simpler, clock.share(0.2)))


def _is_evident(condition: Boolean, clock: Clock) -> bool:
    """Whether it holds on constants, or by the signs that sympy derives with no floats."""
    if not symbols_in(condition):
        with suppress(Undecided):
            return settled(lambda at: at.holds(condition), {}, False, clock)
    if isinstance(condition, sp.Contains):
        return bool(condition.args[0].is_integer)
    if condition.func not in _SIGNS or condition.rhs != 0 or tree_size(condition) > LARGEST_TREE:
        return False
    # sympy would take the sign of a constant such as pi - 3 from its digits.
    for part in subterms(condition.lhs):
        constants = [inner for inner in part.args if inner.is_number]
        if len(constants) > 1 or not all(constant.is_Atom for constant in constants):
            return False
    return bool(getattr(condition.lhs, _SIGNS[condition.func]))


def _stronger(condition: Boolean) -> Iterator[Boolean]:
    """Simpler conditions that imply it."""
    if isinstance(condition, sp.Or | OrElse):
        first = condition.args[0]
        yield from _stronger(first) if isinstance(first, sp.Ne) else [simplified(first)]
    elif isinstance(condition, sp.Ne):
        yield from (simplified(node(kind, *condition.args)) for kind in (sp.Gt, sp.Lt))


def _separated(statement: Statement) -> tuple[Statement, Statement]:
    """The part that has a bearing on the claim, and the claim that the rest has no point."""
    links = [symbols_in(*own) for own in statement.ranges]
    links += [symbols_in(condition) for condition in statement.given]
    related = symbols_in(statement.claim) or set().union(*links)
    while wider := [link for link in links if link & related and not link <= related]:
        related = related.union(*wider)
    indices = sp.ordered(related.union(*links) - set(statement.symbols))
    ranges = [*statement.ranges, *((index, -sp.oo, sp.oo) for index in indices)]

    def part(claim: Boolean, is_related: bool) -> Statement:
        return replace(
            statement,
            claim=claim,
            ranges=tuple(own for own in ranges if (own[0] in related) == is_related),
            given=tuple(c for c in statement.given if (symbols_in(c) <= related) == is_related),
        )

    return part(statement.claim, True), part(sp.false, False)


@dataclass(frozen=True)
class _Failure:
    """Confirms that a part has no value at a point that a prover has found."""

    obligation: Obligation
    statement: Statement
    #: Values of the symbols that the statement leaves out.
    others: ExactPoint
    clock: Clock

    def refuse_point(self, point: ExactPoint) -> None:
        """Raises if, evaluated literally, the part is reached at the point and has no value."""

        def failure(at: Literal) -> sp.Basic | None:
            if not all(map(at.holds, self.statement.given)):
                return None
            try:
                at.evaluate(self.obligation.part)
            except Undefined as found:
                return found.part
            return None

        with suppress(Undecided):
            part = settled(failure, self.others | point, self.statement.is_complex, self.clock)
            if part is not None:
                used = {s: x for s, x in self.others.items() if s in symbols_in(part)}
                raise undefined(part, point | used)

    def refuse_crossing(self, *sides: ExactPoint) -> None:
        """A divisor has both signs. Bisection finds the place between them where it is zero."""
        below, above = ({s: exact.from_sympy(x) for s, x in side.items()} for side in sides)
        if any(symbol.is_integer for symbol in below):
            return
        left, right = self.statement.claim.args
        with working_precision(256):
            for _ in range(_BISECTIONS):
                middle = {symbol: (below[symbol] + above[symbol]) / 2 for symbol in below}
                at = Literal({s: exact.to_sympy(x) for s, x in middle.items()}, False, self.clock)
                is_below = at.sign(at.value(left) - at.value(right)) < 0
                below, above = (middle, above) if is_below else (below, middle)
            if all(isinstance(x, fmpq) for x in above.values()):
                near = {s: exact.nearest_fraction(x, _SIMPLE_DENOMINATOR) for s, x in above.items()}
                self.refuse_point({s: exact.to_sympy(x) for s, x in near.items()})
            # The conditions must hold all through the last step, and the divisor must not jump.
            step = {s: exact.to_ball(below[s]).union(exact.to_ball(above[s])) for s in below}
            at = Literal(step, False, self.clock)
            is_reached = all(map(at.holds, self.statement.given))
            if is_reached and abs(arb(at.value(left) - at.value(right))) < 1e-6:
                near = {s: sp.Float(exact.to_float(x), 10) for s, x in above.items()}
                raise undefined(self.obligation.part, near)
