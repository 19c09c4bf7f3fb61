"""What is known of the whole numbers in a size, and the signs that follow from it.

A sign is shown by writing each bounded part as its bound plus something from 0 up, and finding that
no coefficient is negative. That is sound, and where it fails the computation splits into cases.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from itertools import permutations, takewhile
from typing import Any, NamedTuple

import sympy as sp

from nnalg.algebra.families.sizes_of import SizeOf
from nnalg.algebra.parameters import in_plain_symbols, size_functions_in, whole
from nnalg.passes.sizes.cases import Fork, require_few_cases
from nnalg.passes.sizes.halvings import halvings
from nnalg.passes.sizes.power_sums import by_base, normal, opaque_parts
from nnalg.scalars.numbers import Size, plain
from nnalg.support.errors import NnalgError


@dataclass(frozen=True)
class CountRegion:
    """Bounds on single whole numbers, and further whole numbers that are at least 0."""

    lows: Mapping[sp.Expr, sp.Expr] = field(default_factory=dict)
    highs: Mapping[sp.Expr, sp.Expr] = field(default_factory=dict)
    facts: tuple[sp.Expr, ...] = ()

    def where_defined(self, functions: Iterable[sp.Expr]) -> CountRegion:
        """The part where the counts among these size functions exist."""
        region = self
        for count in sp.ordered(f for f in functions if isinstance(f, whole)):
            region = region.given(in_plain_symbols(count.args[0]) - count.args[1])
        return region

    def given(self, size: Size) -> CountRegion:
        """The part where this whole number is at least 0."""
        size = sp.S(normal(size))
        offset, rest = size.as_coeff_Add()
        slope, part = rest.as_coeff_Mul()
        if self.shows(size):
            return self
        if not part.is_integer or opaque_parts(part) != {part}:
            return replace(self, facts=(*self.facts, size))
        if slope > 0:
            return replace(self, lows={**self.lows, part: sp.ceiling(-offset / slope)})
        return replace(self, highs={**self.highs, part: sp.floor(-offset / slope)})

    def sides(self, test: sp.Expr) -> tuple[CountRegion, CountRegion]:
        """The parts where this whole number is not positive, and where it is."""
        return self.given(-test), self.given(test - 1)

    @property
    def fixed(self) -> dict[sp.Expr, sp.Expr]:
        return {part: high for part, high in self.highs.items() if high == self.low(part)}

    def low(self, part: sp.Expr) -> sp.Expr | None:
        lows = [self.lows[part]] if part in self.lows else []
        if part.is_nonnegative:
            lows.append(sp.S.One if part.is_positive and part.is_integer else sp.S.Zero)
        if isinstance(part, halvings):
            passed = takewhile(lambda j: self.shows(part.args[0] - 2**j - 1), range(64))
            lows.append(sp.S(len(list(passed))))
        return max(lows, default=None)

    def sign(self, size: Size) -> bool | None:
        """Whether this whole number is positive, if that is the same throughout."""
        return True if self.shows(size - 1) else False if self.shows(-size) else None

    def shows(self, size: Size) -> bool:
        """Whether this whole number is at least 0 throughout."""
        if isinstance(size, int) or size.is_number:
            return bool(size >= 0)
        return any(self._exceeds_minus_one(size - known) for known in self._multiples(size))

    def _multiples(self, size: sp.Expr) -> Iterator[sp.Expr]:
        """Multiples of the facts that cancel a term of the size."""
        yield sp.S.Zero
        own = sp.S(normal(size)).as_coefficients_dict() if self.facts else {}
        for fact in self.facts:
            ratios = {own.get(m, 0) / c for m, c in fact.as_coefficients_dict().items() if m != 1}
            yield from (ratio * fact for ratio in ratios if ratio > 0)

    def _exceeds_minus_one(self, size: sp.Expr) -> bool:
        size = sp.S(normal(size))
        weights, shifted = dict(size.as_coefficients_dict()), {}
        levels = [part for part in sp.ordered(weights) if isinstance(part, halvings)]
        for more, fewer in permutations(levels, 2):
            is_gap = weights[more] == -weights[fewer] > 0
            if is_gap and self.shows(more.args[0] - fewer.args[0]):
                return self._exceeds_minus_one(size - weights[more] * (more - fewer))
        for part in opaque_parts(size):
            spare = sp.Dummy(nonnegative=True, integer=part.is_integer)
            is_subtracted = weights.get(part, 0) < 0
            if part in self.highs and (is_subtracted or self.low(part) is None):
                shifted[part] = self.highs[part] - spare
            elif part not in self.lows and (line := _line_beside(part, is_subtracted)) is not None:
                if part in weights and not (rest := size - weights[part] * part).has(part):
                    return self._exceeds_minus_one(rest + weights[part] * line)
                return False
            elif (low := self.low(part)) is not None:
                shifted[part] = low + spare
            else:
                return False
        return _is_above(sp.S(normal(size.xreplace(shifted))), sp.S.NegativeOne)


def _line_beside(part: sp.Expr, is_above: bool) -> sp.Expr | None:
    """A bound on a floor or ceiling of a whole number over a constant."""
    if not isinstance(part, sp.floor | sp.ceiling):
        return None
    above, below = sp.fraction(sp.together(part.args[0]))
    if not (above.is_integer and below.is_Integer and below > 0):
        return None
    slack = (below - 1) / below if isinstance(part, sp.ceiling) == is_above else 0
    return part.args[0] + (slack if is_above else -slack)


def _is_above(size: sp.Expr, floor: sp.Expr | None) -> bool:
    """Whether it is above `floor`, or else at least 0, for all values from 0 up of its symbols."""
    powers = [power for power in size.atoms(sp.Pow) if not (power.exp.is_Integer and power.exp > 0)]
    if not powers:
        constant, rest = size.as_coeff_Add()
        weights = rest.as_coefficients_dict().values()
        return bool(min(weights) >= 0 and (constant >= 0 if floor is None else constant > floor))
    for k in sp.ordered(
        power.exp for power in powers if power.exp.is_Symbol and power.exp.is_integer
    ):
        bases = by_base(size, k)
        if bases and any(base.is_negative for base in bases):
            halves = (normal(size.xreplace({k: 2 * k + parity})) for parity in (0, 1))
            return all(_is_above(sp.S(half), floor) for half in halves)
        if bases and all(base.is_Rational and base >= 1 for base in bases):
            # By induction: g(0) >= 0 and g(k + 1) >= b g(k), a sum with fewer terms.
            growth = normal(size.xreplace({k: k + 1}) - min(bases) * size)
            start = sp.S(normal(size.xreplace({k: sp.S.Zero})))
            return _is_above(start, floor if min(bases) == 1 else None) and _is_above(
                sp.S(growth), None
            )
    if not all(power.exp.is_nonnegative and (power.base - 1).is_nonnegative for power in powers):
        return False
    grown = {power: 1 + sp.Dummy(nonnegative=True) for power in powers}
    return _is_above(sp.S(normal(size.xreplace(grown))), floor)


class Choice(NamedTuple):
    """One size where `test` is not positive, and another where it is. Each may be a choice."""

    test: sp.Expr
    below: Any
    above: Any


def split(compute: Callable[[CountRegion], Size], region: CountRegion) -> Size | Choice:
    """The result on the whole region. Cases that another's formula covers are left out."""
    cases = 0

    def result(part: CountRegion) -> Size | Choice:
        nonlocal cases
        try:
            return compute(part)
        except Fork as fork:
            (test,) = fork.args
        require_few_cases(cases := cases + 1)
        low_side, high_side = part.sides(test)
        above, below = result(high_side), result(low_side)
        if _covers(above, below, low_side):
            return above
        return below if _covers(below, above, high_side) else Choice(test, below, above)

    return result(region)


def _covers(candidate: Size | Choice, size: Size | Choice, region: CountRegion) -> bool:
    if isinstance(size, Choice):
        return all(map(_covers, [candidate] * 2, size[1:], region.sides(size.test)))
    try:
        while isinstance(candidate, Choice):
            if (sign := region.sign(sp.S(candidate.test).xreplace(region.fixed))) is None:
                return False
            candidate = candidate.above if sign else candidate.below
        if not isinstance(size, int | sp.Expr):
            return bool(candidate == size)
        return bool(normal(sp.S(candidate - size).xreplace(region.fixed)) == 0)
    except NnalgError:  # A network in the candidate does not exist there.
        return False


def piecewise(size: Size | Choice, region: CountRegion) -> Size:
    """The choices as a formula that is right on the region."""

    def cases(size: Size | Choice, part: CountRegion, met: list[Any]) -> Iterator[tuple[Size, Any]]:
        if not isinstance(size, Choice):
            yield size, sp.And(*met)
            return
        low_side, high_side = part.sides(size.test)
        newly_fixed = low_side.fixed.items() - part.fixed.items()
        offset, rest = size.test.as_coeff_Add()
        test = sp.Eq(*newly_fixed.pop()) if newly_fixed else (rest <= -offset).canonical
        yield from cases(size.below, low_side, [*met, test])
        yield from cases(size.above, high_side, met)

    return plain(sp.Piecewise(*cases(size, region, [])))


def size_needs(size: sp.Basic) -> set[sp.Expr]:
    """The size functions that exist wherever this size does."""
    found = set(size_functions_in(size))
    for term in [f for f in found if isinstance(f, SizeOf)]:
        found |= {f for f in term.net.size_functions if not isinstance(f, SizeOf)}
    return found


def whole_twins(functions: Iterable[sp.Expr]) -> dict[sp.Symbol, sp.Symbol]:
    """A whole symbol for each one that these counts force to be whole."""
    twins: dict[sp.Symbol, sp.Symbol] = {}
    counts = [f.args for f in sp.ordered(functions) if isinstance(f, whole)]
    for count, _ in counts * 2:
        count = in_plain_symbols(count).xreplace(twins)
        for symbol in (s for s in sp.ordered(count.free_symbols) if not s.is_integer):
            offset, rest = count.as_independent(symbol, as_Add=True)
            if offset.is_integer and (symbol / rest).is_Integer:
                twins[symbol] = sp.Dummy(symbol.name, integer=True)
    region = CountRegion().where_defined(whole(c.xreplace(twins), least) for c, least in counts)
    for symbol, twin in twins.items():
        is_positive = symbol.is_positive or region.shows(twin - 1)
        sign = {"positive": True} if is_positive else {"nonnegative": symbol.is_nonnegative}
        # The same twin each time, so that a family with it is found in the memory.
        twins[symbol] = sp.Dummy(symbol.name, hash(symbol), integer=True, **sign)
    return twins
