"""Polynomials with rational coefficients, and formulas about their signs."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Literal, NamedTuple, TypeAlias, cast

from flint import fmpq

from nnalg.support.clock import spend
from nnalg.support.errors import Undecided
from nnalg.verify.claims.logic import FALSE, TRUE, Assertion, junction

TERM_PRODUCTS = 50_000  # pairs of terms in one product of polynomials
DEGREE = 200  # integer exponents that are multiplied out
NUMBER_BITS = 200_000  # of a power or factorial that is computed exactly
_WORK_PER_CALL, _WORK_PER_PRODUCT = 1e-5, 4e-6


class Variable(NamedTuple):
    """`number` orders variables by age. Only a positive one may have a negative exponent."""

    number: int
    integer: bool = False
    nonnegative: bool = False
    positive: bool = False


Monomial = tuple[tuple[Variable, int], ...]
Assignment = Mapping[Variable, fmpq]


class Poly:
    """An immutable polynomial. `<`, `<=`, `>`, `>=` and `equals` build formulas."""

    __slots__ = ("_cleared", "_hash", "terms")

    def __init__(self, terms: Mapping[Monomial, fmpq]) -> None:
        self.terms = {monomial: weight for monomial, weight in terms.items() if weight}
        self._hash: int | None = None
        self._cleared: Poly | None = None

    @staticmethod
    def of(value: Operand | Variable) -> Poly:
        if isinstance(value, Variable):
            return Poly({((value, 1),): fmpq(1)})
        return value if isinstance(value, Poly) else Poly({(): fmpq(value)})

    @property
    def constant(self) -> fmpq | None:
        """The value, if there are no variables."""
        return None if any(self.terms) else self.offset

    @property
    def offset(self) -> fmpq:
        return self.terms.get((), fmpq(0))

    @property
    def variables(self) -> set[Variable]:
        return {variable for monomial in self.terms for variable, _ in monomial}

    @property
    def variable(self) -> Variable | None:
        """The variable, if the polynomial is nothing more."""
        return next((v for v in self.variables if self == Poly.of(v)), None)

    @property
    def summands(self) -> list[Poly]:
        return [Poly({monomial: self.terms[monomial]}) for monomial in sorted(self.terms)]

    @property
    def is_integer(self) -> bool:
        return all(w.denominator == 1 and is_integer(m) for m, w in self.terms.items())

    @property
    def is_nonnegative(self) -> bool:
        """Whether the signs of the terms alone show it."""
        return all(w > 0 and is_nonnegative(m) for m, w in self.terms.items())

    @property
    def is_positive(self) -> bool:
        return self.is_nonnegative and any(map(is_positive, self.terms))

    @property
    def content(self) -> fmpq:
        """The factor that leaves coprime integer weights, with the last of them positive."""
        weights = self.terms.values()
        size = fmpq(
            math.gcd(*(int(w.numerator) for w in weights)),
            math.lcm(*(int(w.denominator) for w in weights)),
        )
        return size if self.terms[max(self.terms)] > 0 else -size

    def degree(self, variable: Variable) -> int:
        return max((abs(dict(monomial).get(variable, 0)) for monomial in self.terms), default=0)

    def at(self, values: Assignment) -> fmpq | None:
        """None if a value is missing, or is a zero that would divide."""
        total = fmpq(0)
        for monomial, weight in self.terms.items():
            for variable, exponent in monomial:
                if variable not in values or (exponent < 0 and not values[variable]):
                    return None
                weight = weight * values[variable] ** exponent
            total += weight
        return total

    @property
    def positive_factor(self) -> Poly:
        """The product of the least power of each positive variable."""
        powers = [dict(monomial) for monomial in self.terms]
        least = {v: min(p.get(v, 0) for p in powers) for v in self.variables if v.positive}
        return Poly({tuple(sorted((v, e) for v, e in least.items() if e)): fmpq(1)})

    def without_denominators(self) -> Poly:
        """A polynomial of the same sign, with no negative exponent and no positive factor."""
        if self._cleared is None:  # Each question to z3 asks this of every fact.
            self._cleared = self * self.positive_factor**-1
        return self._cleared

    def __add__(self, other: Operand) -> Poly:
        terms = dict(self.terms)
        for monomial, weight in Poly.of(other).terms.items():
            terms[monomial] = terms.get(monomial, 0) + weight
        return Poly(terms)

    def __mul__(self, other: Operand) -> Poly:
        factors = Poly.of(other).terms
        if len(self.terms) * len(factors) > TERM_PRODUCTS:
            raise Undecided("The claim is too large once its products are multiplied out.")
        spend(len(self.terms) * len(factors) * _WORK_PER_PRODUCT + _WORK_PER_CALL)
        terms: dict[Monomial, fmpq] = {}
        for left, left_weight in self.terms.items():
            for right, right_weight in factors.items():
                monomial = _product(left, right)
                terms[monomial] = terms.get(monomial, 0) + left_weight * right_weight
        return Poly(terms)

    __radd__ = __add__
    __rmul__ = __mul__

    def __neg__(self) -> Poly:
        return self * -1

    def __sub__(self, other: Operand) -> Poly:
        return self + -other

    def __rsub__(self, other: Operand) -> Poly:
        return -self + other

    def __pow__(self, exponent: int) -> Poly:
        """A negative exponent is only for one term in positive variables."""
        if self.constant is not None and abs(exponent) * self.constant.height_bits() < NUMBER_BITS:
            return Poly.of(self.constant**exponent)
        if abs(exponent) > DEGREE:
            raise Undecided(f"An exponent is past {DEGREE}, too large to multiply out.")
        if exponent >= 0:
            return math.prod([self] * exponent, start=Poly.of(1))
        ((monomial, weight),) = self.terms.items()
        assert is_positive(monomial)
        return Poly({tuple((v, e * exponent) for v, e in monomial): weight**exponent})

    def __ge__(self, other: Operand) -> Assertion:
        return _sign(self - other, ">=")

    def __gt__(self, other: Operand) -> Assertion:
        return _sign(self - other, ">")

    def __le__(self, other: Operand) -> Assertion:
        return _sign(other - self, ">=")

    def __lt__(self, other: Operand) -> Assertion:
        return _sign(other - self, ">")

    def equals(self, other: Operand) -> Assertion:
        return _sign(self - other, "=")

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Poly) and self.terms == other.terms

    def __hash__(self) -> int:
        if self._hash is None:
            self._hash = hash(frozenset((m, str(w)) for m, w in self.terms.items()))
        return self._hash


Operand: TypeAlias = Poly | fmpq | int


def is_integer(monomial: Monomial) -> bool:
    return all(variable.integer and exponent > 0 for variable, exponent in monomial)


def is_nonnegative(monomial: Monomial) -> bool:
    return all(variable.nonnegative or exponent % 2 == 0 for variable, exponent in monomial)


def is_positive(monomial: Monomial) -> bool:
    return all(variable.positive for variable, _ in monomial)


def _product(left: Monomial, right: Monomial) -> Monomial:
    if not left or not right:
        return left or right
    powers = dict(left)
    for variable, exponent in right:
        powers[variable] = powers.get(variable, 0) + exponent
    return tuple(sorted(power for power in powers.items() if power[1]))


@dataclass(frozen=True)
class SignCondition(Assertion):
    """`poly relation 0`."""

    poly: Poly
    relation: Literal[">=", ">", "="]

    def __invert__(self) -> Assertion:
        if self.relation == "=":
            return some([self.poly > 0, self.poly < 0])
        return self.poly < 0 if self.relation == ">=" else self.poly <= 0


def every(parts: Iterable[Assertion]) -> Assertion:
    return cast(Assertion, junction(True, parts))


def some(parts: Iterable[Assertion]) -> Assertion:
    return cast(Assertion, junction(False, parts))


def _sign(poly: Poly, relation: Literal[">=", ">", "="]) -> Assertion:
    if relation == "=":
        if not poly.terms:
            return TRUE
        return FALSE if poly.is_positive or (-poly).is_positive else SignCondition(poly, relation)
    if poly.is_positive if relation == ">" else poly.is_nonnegative:
        return TRUE
    if (-poly).is_nonnegative if relation == ">" else (-poly).is_positive:
        return FALSE
    if not all(map(is_integer, poly.terms)):
        return SignCondition(poly, relation)
    # Rounding the bound keeps what integers add, once the variables are taken as real.
    varying = poly - poly.offset
    unit = abs(varying.content)
    bound = -poly.offset / unit
    least = bound.floor() + 1 if relation == ">" else bound.ceil()
    return SignCondition(varying * (1 / unit) - fmpq(least), ">=")
