"""A second look at a verdict: the claim as read, evaluated at points of the domain as given.

It proves nothing. It confirms each counterexample, and catches a claim that was changed on its way
to a prover. A contradiction is a fault in nnalg, and never a verdict.
"""

import math
import random
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import chain, product

import sympy as sp
from flint import arb
from sympy.core.assumptions import check_assumptions
from sympy.logic.boolalg import Boolean

from nnalg.algebra.application import Held
from nnalg.scalars import exact
from nnalg.scalars.arrays import arrays_in, entry_symbol
from nnalg.scalars.balls import ball
from nnalg.scalars.ranges import Range, is_rectangle
from nnalg.scalars.unevaluated import formula_text, node, subterms, symbols_in
from nnalg.support.clock import Clock, OutOfTime
from nnalg.support.errors import LimitError, Undecided
from nnalg.support.threads import working_precision
from nnalg.verify.claims.array_reading import entry_ranges
from nnalg.verify.claims.literal import Literal, Undefined, settled
from nnalg.verify.claims.reading import ReadClaim
from nnalg.verify.proof import point_text

ExactPoint = dict[sp.Symbol, sp.Expr]

_ROUNDS = 14
_CORNER_ROUNDS, _LEAST_ROUNDS = 6, 9
_BITS = 128
_CELLS = 16
_TRIED_VALUES = 12
_SAMPLED_ENTRIES = 5
_SIMPLE = [
    sp.Rational(text) for text in ["0", "1", "2", "3", "1/2", "-1", "4", "5/2", "1/10", "-3"]
]
#: Networks are built only at parameters that are this simple, since others can take minutes.
_HIGHEST_PARAMETER = 16


class Contradiction(RuntimeError):
    """A prover and the second look disagree."""

    def __init__(self, read: ReadClaim, verdict: str, finding: str, point: ExactPoint) -> None:
        super().__init__(
            f"A method {verdict} {formula_text(read.claim, 200)}, but it {finding} at "
            f"{point_text(point) or 'its only point'}. This is a fault in nnalg: please report it."
        )


def confirm(read: ReadClaim, point: ExactPoint, clock: Clock) -> None:
    """Raises unless the point is in the domain and the claim is false there."""

    def finding(literal: Literal) -> str:
        try:
            ranges = [*read.ranges, *entry_ranges(read.ranges, list(point))]
            is_inside = all(map(literal.holds, chain(*map(_ends, ranges), read.given)))
        except Undefined:
            is_inside = False
        return "has no such case" if not is_inside else "holds" * literal.holds(read.claim)

    if found := settled(finding, point, read.is_complex, clock):
        raise Contradiction(read, "refuted", found, point)


def look_again(read: ReadClaim, narrowing: Sequence[Boolean], clock: Clock) -> bool:
    """Raises if a proved claim fails at a sample, and else says if one was in the domain.

    `narrowing` is what the constructions ask. A point outside it is tried too: the claim must then
    have no value there.
    """
    is_inhabited = False
    with suppress(OutOfTime), working_precision(_BITS):
        for point in _Sampler(_with_first_entries(read), narrowing, clock).points():
            literal = Literal(point, read.is_complex, clock)
            with suppress(LimitError, Undecided):
                is_inside = _all_hold(narrowing, Literal(point, read.is_complex, clock))
                is_inhabited |= is_inside
                try:
                    fails = not literal.holds(read.claim)
                except Undefined:
                    if is_inside:
                        raise Contradiction(read, "proved", "is undefined", point) from None
                else:
                    if fails and (is_inside or not literal.passed_over_a_part):
                        raise Contradiction(read, "proved", "is false", point)
            clock.check()
    return is_inhabited


def look_at_integral(
    read: ReadClaim, symbol: sp.Symbol, ends: Sequence[sp.Expr], clock: Clock
) -> None:
    """Raises if bounds on an integral miss a coarse Riemann sum, with a ball for each cell."""
    integrand, ranges = read.integrals[symbol]
    count = max(round(_CELLS ** (1 / len(ranges))), 1)
    with suppress(LimitError, Undecided), working_precision(_BITS):
        steps = [ball(high - low) / count for _, low, high in ranges]
        sides = [
            [ball(low) + step * arb(cell + 0.5, 0.5) for cell in range(count)]
            for (_, low, _), step in zip(ranges, steps, strict=True)
        ]
        variables = [variable for variable, _, _ in ranges]
        cells = (dict(zip(variables, cell, strict=True)) for cell in product(*sides))
        total = math.prod(steps) * sum(Literal(at, False, clock).ball(integrand) for at in cells)
        if isinstance(total, arb) and (total < ball(ends[0]) or total > ball(ends[1])):
            raise Contradiction(read, "bounded an integral in", f"is {total}", {})


def _with_first_entries(read: ReadClaim) -> ReadClaim:
    """So that the entries of an array are not all alike in a sample."""
    arrays, ranges = arrays_in(read.claim, *read.given), []
    for own in read.ranges:
        count = _SAMPLED_ENTRIES * (own[0] in arrays)
        ranges += [*((entry_symbol(own[0], [i]), *own[1:]) for i in range(count)), own]
    return replace(read, ranges=tuple(ranges))


def _all_hold(conditions: Sequence[Boolean], literal: Literal) -> bool:
    try:
        return all(map(literal.holds, conditions))
    except Undefined:
        return False


def _ends(given: Range) -> Iterator[Boolean]:
    symbol, low, high = given
    for part in (sp.re, sp.im) if is_rectangle(given) else (None,):
        for relation, end in ((sp.Ge, low), (sp.Le, high)):
            if not (bound := part(end) if part else end).is_infinite:
                yield node(relation, node(part, symbol) if part else symbol, bound)


class _Sampler:
    """Corners first, then the least whole values, then seeded points. Symbols are set in order."""

    def __init__(self, read: ReadClaim, narrowing: Sequence[Boolean], clock: Clock) -> None:
        self._read, self._clock = read, clock
        self._chance = random.Random(0)
        self._rank = {symbol: rank for rank, symbol in enumerate(read.symbols)}
        moving = (own for own in read.ranges if symbols_in(*own[1:]))
        self._given = self._by_last_symbol([*chain(*map(_ends, moving)), *read.given])
        self._narrowing = self._by_last_symbol(narrowing)
        networks = (p.net for p in subterms(read.claim, *read.given) if isinstance(p, Held))
        self._parameters = set().union(*(net.free_symbols for net in networks))

    def _by_last_symbol(self, conditions: Sequence[Boolean]) -> dict[int, list[Boolean]]:
        found: dict[int, list[Boolean]] = {}
        for condition in conditions:
            rank = max(map(self._rank.__getitem__, symbols_in(condition)), default=-1)
            found.setdefault(rank, []).append(condition)
        return found

    def points(self) -> Iterator[ExactPoint]:
        seen = []
        if not self._admits(self._given.get(-1, []), {}):
            return
        for number in range(_ROUNDS):
            point: ExactPoint = {}
            is_complete = all(self._extend(point, own, number) for own in self._read.ranges)
            if is_complete and point not in seen:
                seen.append(point)
                yield point

    def _extend(self, point: ExactPoint, own: Range, number: int) -> bool:
        symbol, rank = own[0], self._rank[own[0]]
        given, narrowing = self._given.get(rank, []), self._narrowing.get(rank, [])
        # Most points aim inside the constructions' domains, and the others test that narrowing.
        conditions = given if number % 3 == 0 else [*narrowing, *given]
        named = (part for part in subterms(*conditions) if part.is_Rational)
        values = self._candidates(own, point, number, list(named)[:_TRIED_VALUES])
        for value in values:
            if symbol in self._parameters and _height(value) > _HIGHEST_PARAMETER:
                continue
            point[symbol] = value
            if check_assumptions(value, symbol) and self._admits(conditions, point):
                return True
        return False

    def _admits(self, conditions: Sequence[Boolean], point: ExactPoint) -> bool:
        try:
            return _all_hold(conditions, Literal(point, self._read.is_complex, self._clock))
        except OutOfTime:
            raise
        except (Undecided, LimitError):
            return False

    def _candidates(
        self, own: Range, point: ExactPoint, number: int, named: list[sp.Expr]
    ) -> Iterator[sp.Expr]:
        symbol, *ends = own
        if is_rectangle(own):
            sides = zip(*(end.as_real_imag() for end in ends), strict=True)
            lines = [self._between(*self._known(side, point), False, number, []) for side in sides]
            return (x + sp.I * y for x, y in zip(*lines, strict=False))
        return self._between(*self._known(ends, point), bool(symbol.is_integer), number, named)

    def _known(self, ends: Sequence[sp.Expr], point: ExactPoint) -> tuple[sp.Expr, sp.Expr]:
        """The ends as numbers. One that moves with other symbols is only a hint."""
        numbers = []
        for end, infinity in zip(ends, (-sp.oo, sp.oo), strict=True):
            if symbols := symbols_in(end):
                value = None
                if symbols <= point.keys():
                    with suppress(Undecided, LimitError):
                        value = Literal(point, False, self._clock).value(end)
                end = infinity if value is None or isinstance(value, arb) else exact.to_sympy(value)
            numbers.append(end)
        return numbers[0], numbers[1]

    def _between(
        self, low: sp.Expr, high: sp.Expr, is_whole: bool, number: int, named: list[sp.Expr]
    ) -> Iterator[sp.Expr]:
        """Values from low to high, starting with the one for this round."""
        start = low if low.is_finite else high - 8 if high.is_finite else sp.S(-4)
        end = high if high.is_finite else start + 8
        if is_whole:
            start, end = exact.floor_of(-start) * -1, exact.floor_of(end)
        seeded = start + (end - start) * sp.Rational(self._chance.randint(1, 63), 64)
        if number < _CORNER_ROUNDS:
            first = (start, end)[number if number < 2 else self._chance.getrandbits(1)]
        elif number < _LEAST_ROUNDS:
            first = (
                -exact.floor_of(-start) + number - _CORNER_ROUNDS
                if low.is_finite
                else _SIMPLE[number % 3]
            )
        else:
            first = exact.floor_of(seeded) if is_whole else seeded
        others = [*named, *_SIMPLE]
        # Where a range has no end, a number in the conditions is likely to be one.
        ends = (
            sorted(named, reverse=bool(number))
            if number < 2 and (low, high)[number].is_infinite
            else []
        )
        for value in chain(ends, [first, seeded], self._chance.sample(others, len(others))):
            with suppress(Undecided):
                if not _is_below(value, low) and not _is_below(high, value):
                    yield value


def _is_below(first: sp.Expr, second: sp.Expr) -> bool:
    if first.is_infinite or second.is_infinite:
        return False
    return bool(exact.from_sympy(first) < exact.from_sympy(second))


def _height(value: sp.Expr) -> int:
    return max(abs(value.p), value.q) if value.is_Rational else _HIGHEST_PARAMETER + 1
