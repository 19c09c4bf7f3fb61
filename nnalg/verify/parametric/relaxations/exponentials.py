"""Powers and logarithms as variables, tied together by monotonicity and convexity.

Establishes: each fact holds when the variables have their true values. The facts are the laws of
exponents, monotonicity, the binomial theorem and Bernoulli's inequality, and tangents and chords of
exp whose constants are rounded outward.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from itertools import combinations, permutations, product

import sympy as sp
from flint import arb, fmpq

from nnalg.scalars.exact import nearest_fraction
from nnalg.support.threads import working_precision
from nnalg.verify.claims.logic import Assertion, leaves
from nnalg.verify.parametric.relaxations.sign_conditions import (
    Assignment,
    Poly,
    Variable,
    every,
    is_integer,
    is_positive,
)
from nnalg.verify.parametric.relaxations.theory import Theory, bounds

_BITS = 64
_ROOT_DEGREE = 12
_TRIAL_DIVISORS = 1000
_COMPARED_TERMS = 14
_LARGEST_EXPONENT = 2000


class Exponentials:
    """With `binary`, logarithms are to base 2, which keeps lg(x) and 4^k free of ln 2."""

    def __init__(self, theory: Theory, binary: bool) -> None:
        self.theory, self.binary = theory, binary
        #: The logarithm of a variable's size, wherever that variable is not zero.
        self.logs: dict[Variable, Poly] = {}
        #: The base and exponent of each variable that is a power. None is the base e.
        self.powers: dict[Variable, tuple[Poly | None, Poly]] = {}
        self._anchors: dict[Variable, list[fmpq]] = {}

    @property
    def ln_base(self) -> Poly:
        if not self.binary:
            return Poly.of(1)
        with working_precision(_BITS):
            ln2 = arb(2).log()
            return self.theory.call(
                "ln 2", [], lambda value: self.theory.enclosed(value, ln2), positive=True
            )

    def log(self, poly: Poly) -> Poly:
        """The logarithm to this object's base, wherever `poly` is positive."""
        if not poly.terms:
            return self.theory.new()
        # Positive factors come out first, so that each spelling of a quotient has the same parts.
        factor = poly.positive_factor * abs(poly.content)
        unit = poly * factor**-1
        if unit != Poly.of(1):
            factor *= self.theory.named(unit, positive=self.theory.knows(unit > 0))
        return self._log_of_term(factor)

    def exp(self, exponent: Poly) -> Poly:
        return self._positive_power(None, exponent)

    def power(self, base: Poly, exponent: Poly) -> Poly:
        """`base ** exponent`, wherever that is real."""
        theory, number = self.theory, exponent.constant
        if number is not None and number.denominator == 1:
            return (base if number >= 0 else theory.reciprocal(base)) ** abs(int(number))
        if base.constant is not None and base.constant > 0:
            factors = _factors(base.constant).items()
            powers = (self._positive_power(Poly.of(p), exponent * times) for p, times in factors)
            return math.prod(powers, start=Poly.of(1))
        if theory.knows(base > 0):
            return self._positive_power(base, exponent)
        if exponent.is_integer and theory.knows(base < 0):
            return self._alternating(exponent) * self.power(-base, exponent)
        return self._unit_power(base, exponent, positive=False)

    def _alternating(self, exponent: Poly) -> Poly:
        """(-1)^exponent, with one variable for all exponents that differ by a number."""
        rest = exponent - exponent.offset
        odd = rest - 2 * self.theory.floor(rest * fmpq(1, 2))

        def describe(value: Poly) -> Iterator[Assertion]:
            yield value.equals(1 - 2 * odd)
            yield value.equals(1) | value.equals(-1)

        sign = (
            self.theory.call("(-1)^", [rest], describe, integer=True) if odd.terms else Poly.of(1)
        )
        return -sign if int(exponent.offset) % 2 else sign

    def fractional_part(self, poly: Poly) -> fmpq | None:
        """If it is the same everywhere, as that of 4^n / 3 is, since 4 leaves 1 modulo 3."""
        total = fmpq(0)
        for monomial, weight in poly.terms.items():
            if not is_integer(monomial):
                return None
            ratios: dict[Poly, int] = {}
            for variable, times in monomial if weight.denominator != 1 else ():
                base, exponent = self.powers.get(variable, (None, Poly.of(0)))
                if base is None or base.constant is None:
                    return None
                ratios[exponent] = ratios.get(exponent, 1) * int(base.constant) ** times
            if any(ratio % int(weight.denominator) != 1 for ratio in ratios.values()):
                return None
            total += weight
        return total - total.floor()

    def _positive_power(self, base: Poly | None, exponent: Poly) -> Poly:
        """A product of shared variables, so that 4^(n+1) and 2^n are tied by algebra alone."""
        linear = [t for t in exponent.summands if sum(abs(e) for _, e in min(t.terms)) <= 1]
        linear = [t for t in linear if all(e > 0 for _, e in min(t.terms))]
        result = Poly.of(1)
        for part in [*linear, exponent - sum(linear, Poly.of(0))]:
            if not part.terms:
                continue
            times = int(part.content.numerator)
            unit = part * fmpq(1, times)
            if base is not None and unit == Poly.of(1):
                result *= self.power(base, Poly.of(times))
            else:
                result *= self._unit_power(base, unit, positive=True) ** times
        return result

    def _unit_power(self, base: Poly | None, exponent: Poly, positive: bool) -> Poly:
        theory = self.theory

        def at(corner: Assignment) -> fmpq | None:
            low, high = base and base.at(corner), exponent.at(corner)
            if high is None or high.denominator != 1 or abs(high) > _LARGEST_EXPONENT:
                return None
            return low ** int(high) if low else None if high else fmpq(1)

        def describe(value: Poly) -> Iterator[Assertion]:
            variable = theory.variables[-1]
            self.powers[variable] = base, exponent
            theory.place(value, at)
            self.logs[variable] = exponent * (self.ln_base**-1 if base is None else self.log(base))
            number = exponent.constant
            if base is None:
                if number is not None:
                    with working_precision(_BITS):
                        facts = list(theory.enclosed(value, arb(number).exp()))
                    yield from facts
                return
            if number is not None and number > 0 and number.height_bits() <= 4:
                root = (value ** int(number.denominator)).equals(base ** int(number.numerator))
                yield (base >= 0) >> ((value >= 0) & root)
            if not positive:
                yield (base > 0) >> (value > 0)
                yield (base.equals(0) & (exponent > 0)) >> value.equals(0)
                yield exponent.equals(0) >> value.equals(1)
            if exponent.is_integer and not positive and not theory.knows(base >= 0):
                size = self.power(theory.absolute(base), exponent)
                even = exponent.equals(2 * theory.floor(exponent * fmpq(1, 2)))
                yield ((base > 0) | (base < 0) & even) >> value.equals(size)
                yield ((base < 0) & ~even) >> value.equals(-size)

        key = [exponent] if base is None else [base, exponent]
        integer = base is not None and base.is_integer and exponent.is_integer
        return theory.call(
            ("power", len(key), positive),
            key,
            describe,
            positive=positive,
            nonnegative=base is not None and base.is_nonnegative,
            integer=integer and theory.knows(exponent >= 0),
        )

    def _log_of_term(self, term: Poly) -> Poly:
        ((monomial, weight),) = term.terms.items()
        total = Poly.of(0)
        for factor, times in _factors(weight).items():
            total += self._log_of_integer(factor) * times
        for variable, exponent in monomial:
            if variable not in self.logs:
                self.logs[variable] = self.theory.new()
            total += self.logs[variable] * exponent
        return total

    def _log_of_integer(self, number: int) -> Poly:
        if self.binary and number == 2:
            return Poly.of(1)
        with working_precision(_BITS):
            value = arb(number).log() / self._ln_base_ball()
            return self.theory.call(
                "log", [Poly.of(number)], lambda v: self.theory.enclosed(v, value), positive=True
            )

    def _ln_base_ball(self) -> arb:
        return arb(2).log() if self.binary else arb(1)

    def same_order(self, first: Poly, second: Poly) -> Assertion:
        """Two terms with positive weights compare as their logarithms do."""
        gap = first - second
        if gap.constant is not None:
            return every([])
        log_gap = self._log_of_term(first) - self._log_of_term(second)
        positive = every(Poly.of(v) > 0 for v in sorted(first.variables | second.variables))
        rising, falling = (gap > 0) & (log_gap > 0), (gap < 0) & (log_gap < 0)
        return positive >> (rising | falling | gap.equals(0) & log_gap.equals(0))

    def order_facts(self) -> Iterator[Assertion]:
        """Each logarithm against those of the corners."""
        for variable, definition in list(self.theory.names.items()):
            if variable in self.logs and definition.is_nonnegative:
                yield from self._sum_facts(Poly.of(variable), definition)
        for variable in list(self.logs):
            values = {fmpq(1), *(c[variable] for c in self.theory.corners if variable in c)}
            for value in sorted(values):
                if value > 0:
                    yield self.same_order(Poly.of(variable), Poly.of(value))

    def power_facts(self) -> Iterator[Assertion]:
        """Each power against those with the same base or exponent. These need no logarithm."""
        for first, second in permutations(list(self.powers)[:_COMPARED_TERMS], 2):
            yield from self._neighbour_facts(first, second)
        for variable, (base, exponent) in list(self.powers.items()):
            if base is not None:
                for whole in (0, 1, 2) if base.constant is None else (0,):
                    yield from _rising(base, exponent - whole, Poly.of(variable), base**whole)

    def _sum_facts(self, total: Poly, definition: Poly) -> Iterator[Assertion]:
        """The logarithm of a sum against that of each term."""
        terms = [term for term in definition.summands if is_positive(*term.terms)]
        for term in terms if 1 < len(terms) <= 3 else []:
            ratios = [(total * term**-1).at(corner) for corner in self.theory.corners]
            for ratio in sorted({fmpq(1), fmpq(len(terms)), *filter(None, ratios)}):
                if ratio > 0:
                    yield self.same_order(total, term * ratio)

    def _neighbour_facts(self, first: Variable, second: Variable) -> Iterator[Assertion]:
        (base, exponent), (other_base, other_exponent) = self.powers[first], self.powers[second]
        value, other = Poly.of(first), Poly.of(second)
        if base is None or other_base is None:
            return
        gap = (exponent - other_exponent).constant
        if base == other_base and gap is not None and gap.denominator == 1 and 0 < gap <= 8:
            signed = ~base.equals(0) | (other_exponent >= 0) if exponent.is_integer else base > 0
            yield signed >> value.equals(other * base ** int(gap))
        elif base == other_base and first < second:
            yield from _rising(base, exponent - other_exponent, value, other)
        elif gap == 0 and base.constant is None and other_base.constant is None:
            for ratio in (1, 2):
                below = (base >= 0) & (base <= ratio * other_base) & (exponent > 0)
                yield below >> (value <= self.power(Poly.of(ratio), exponent) * other)

    def growth_facts(self, goal: Assertion) -> Iterator[Assertion]:
        """For whole n, the binomial expansion of b^n, cut off where it outgrows the claim."""
        polys = [sign.poly for fact in [goal, *self.theory.facts] for sign in leaves(fact)]
        for variable, (base, n) in list(self.powers.items()):
            if base is None or not n.is_integer or not n.variables:
                continue
            degree = max(poly.degree(v) for poly in polys for v in n.variables)
            if base.constant is None or base.constant < 1:
                yield ((n >= 0) & (base >= 0)) >> (Poly.of(variable) >= 1 + n * (base - 1))
                continue
            total = term = Poly.of(1)
            for j in range(min(degree, _ROOT_DEGREE)):
                term = term * (n - j) * (base - 1) * fmpq(1, j + 1)
                total += term
            yield (n >= 0) >> (Poly.of(variable) >= total)

    def convexity_facts(self) -> Iterator[Assertion]:
        """exp(u) >= 1 + u, for each logarithm u and for -u."""
        for variable, log in list(self.logs.items()):
            value, ln = Poly.of(variable), log * self.ln_base
            yield (value > 0) >> ((value >= 1 + ln) & (value * (1 - ln) <= 1))

    def comparison_facts(self, goal: Assertion) -> Iterator[Assertion]:
        """Compare, by their logarithms, the terms that can meet in one case of the claim."""
        special = set(self.powers) or set(self.logs)
        pairs: set[frozenset[Poly]] = set()
        conditions = [s for f in self.theory.facts for s in leaves(f) if len(s.poly.terms) == 2]
        for sign, deep in [*((s, True) for s in leaves(goal)), *((s, False) for s in conditions)]:
            terms = dict.fromkeys(t for s in sign.poly.summands for t in self._sizes(s, 4 * deep))
            for first, second in combinations(list(terms)[:_COMPARED_TERMS], 2):
                involved = first.variables | second.variables
                is_plain = deep or involved.isdisjoint(self.theory.alternatives)
                if special & involved and is_plain and {first, second} not in pairs:
                    pairs.add(frozenset({first, second}))
                    yield self.same_order(first, second)

    def _sizes(self, term: Poly, depth: int) -> list[Poly]:
        """The absolute values that a term may take, as products of non-negative variables."""
        ((monomial, weight),) = term.terms.items()
        options: list[Sequence[Poly]] = []
        for variable, exponent in monomial:
            cases = self.theory.alternatives.get(variable, []) if depth and exponent == 1 else []
            inner = [t for case in cases for s in case.summands for t in self._sizes(s, depth - 1)]
            options.append(
                inner[:_COMPARED_TERMS] or [self.theory.absolute(Poly.of(variable)) ** exponent]
            )
        choices = zip(range(_COMPARED_TERMS), product(*options), strict=False)
        return [math.prod(factors, start=Poly.of(abs(weight))) for _, factors in choices]

    def corrections(self, values: Assignment) -> Iterator[Assertion]:
        """Bounds, tangents and chords near the places where `values` get a logarithm wrong."""
        for variable, log in list(self.logs.items()):
            value, place = values.get(variable), log.at(values)
            if value is None or place is None or value <= 0:
                continue
            with working_precision(_BITS):
                true_place = arb(value).log() / self._ln_base_ball()
            if true_place.overlaps(arb(place, 2**-30)):
                continue
            for near in (place, bounds(true_place)[0]):
                near = max(min(near, fmpq(_LARGEST_EXPONENT)), fmpq(-_LARGEST_EXPONENT))
                yield from self._anchored(variable, nearest_fraction(near, 256))

    def _anchored(self, variable: Variable, place: fmpq) -> Iterator[Assertion]:
        anchors = self._anchors.setdefault(variable, [])
        if place in anchors:
            return
        value, log = Poly.of(variable), self.logs[variable]
        low, high = self._exponential(place)
        facts = [
            (log <= place) >> (value <= high),
            (log >= place) >> (value >= low),
            value >= low * (1 + self.ln_base * (log - place)),
        ]
        before = max((a for a in anchors if a < place), default=place - 1)
        after = min((a for a in anchors if a > place), default=place + 1)
        for other in (before, after):
            chord = high + (log - place) * ((self._exponential(other)[1] - high) / (other - place))
            between = (log >= min(place, other)) & (log <= max(place, other))
            facts.append(between >> (value <= chord))
        anchors.append(place)
        yield (value > 0) >> every(facts)

    def _exponential(self, place: fmpq) -> tuple[fmpq, fmpq]:
        with working_precision(_BITS // 2):
            return bounds(arb(2) ** arb(place) if self.binary else arb(place).exp())


def _rising(base: Poly, gap: Poly, value: Poly, other: Poly) -> Iterable[Assertion]:
    """For two powers of one base, whose exponents differ by `gap`."""
    large, small = base >= 1, (base > 0) & (base <= 1)
    yield (large & (gap >= 0) | small & (gap <= 0)) >> (value >= other)
    yield (large & (gap <= 0) | small & (gap >= 0)) >> (value <= other)


def _factors(number: fmpq) -> dict[int, int]:
    """A positive rational as a product of powers of small primes and of what is left."""
    found: dict[int, int] = {}
    for part, direction in ((int(number.numerator), 1), (int(number.denominator), -1)):
        for prime in sp.primerange(min(part + 1, _TRIAL_DIVISORS)):
            if part % prime == 0:
                found[prime] = direction * (times := int(sp.multiplicity(prime, part)))
                part //= prime**times
        if part > 1:
            found[part] = direction
    return found
