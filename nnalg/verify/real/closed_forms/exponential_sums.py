"""Sums of terms c * monomial * exp(rate) * cos(angle), or with sin, in exact arithmetic.

Establishes: sums and products of these sums have the same value as the operands' sum and product
everywhere. Products use exp(a) exp(b) = exp(a + b) and the product-to-sum formulas, so every
polynomial in exponentials, sines and cosines of the same linear forms has one spelling.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import sympy as sp

from nnalg.scalars import exact
from nnalg.scalars.exact import ONE, ZERO, Exact
from nnalg.support.clock import spend
from nnalg.support.errors import Undecided
from nnalg.verify.real.circuits.forms import Atom, Form

_MOST_PRODUCTS = 4000
_NOTHING = Form()


class ExponentialTerm(NamedTuple):
    #: Atoms with their positive exponents.
    powers: frozenset[tuple[Atom, int]] = frozenset()
    rate: Form = _NOTHING
    angle: Form = _NOTHING
    is_sine: bool = False


class ExponentialSum:
    def __init__(self, terms: Iterable[tuple[ExponentialTerm, Exact]] = ()) -> None:
        total: dict[ExponentialTerm, Exact] = {}
        for term, weight in terms:
            spend(3e-5)
            total[term] = total.get(term, ZERO) + weight
        self.terms = {term: weight for term, weight in total.items() if weight}

    @classmethod
    def constant(cls, value: Exact) -> ExponentialSum:
        return cls([(ExponentialTerm(), value)])

    @classmethod
    def of(cls, atom: Atom) -> ExponentialSum:
        return cls([(ExponentialTerm(frozenset({(atom, 1)})), ONE)])

    @classmethod
    def exp(cls, rate: Form) -> ExponentialSum:
        return cls([(ExponentialTerm(rate=rate), ONE)])

    @classmethod
    def wave(cls, angle: Form, is_sine: bool) -> ExponentialSum:
        """sin(angle), or cos(angle)."""
        return cls([_oriented(ExponentialTerm(angle=angle, is_sine=is_sine), ONE)])

    @classmethod
    def combined(cls, parts: Iterable[tuple[Exact, ExponentialSum]]) -> ExponentialSum:
        return cls((t, scale * w) for scale, part in parts for t, w in part.terms.items())

    def __add__(self, other: ExponentialSum) -> ExponentialSum:
        return self.combined([(ONE, self), (ONE, other)])

    def __sub__(self, other: ExponentialSum) -> ExponentialSum:
        return self.combined([(ONE, self), (-ONE, other)])

    def __mul__(self, other: ExponentialSum) -> ExponentialSum:
        if len(self.terms) * len(other.terms) > _MOST_PRODUCTS:
            raise Undecided("")
        return ExponentialSum(
            product
            for first, weight in self.terms.items()
            for second, factor in other.terms.items()
            for product in _products(first, second, weight * factor)
        )

    def __pow__(self, exponent: int) -> ExponentialSum:
        result = self.constant(ONE)
        for bit in f"{exponent:b}":
            result = result * result * self if bit == "1" else result * result
        return result

    def scaled(self, factor: Exact) -> ExponentialSum:
        return self.combined([(factor, self)])

    def atoms(self) -> set[Atom]:
        """Those of the monomials."""
        return {atom for term in self.terms for atom, _ in term.powers}

    def by_powers_of(self, atom: Atom) -> dict[int, ExponentialSum]:
        """The coefficients, as a polynomial in the atom."""
        grouped: dict[int, list[tuple[ExponentialTerm, Exact]]] = {}
        for term, weight in self.terms.items():
            exponent = dict(term.powers).get(atom, 0)
            rest = term._replace(powers=term.powers - {(atom, exponent)})
            grouped.setdefault(exponent, []).append((rest, weight))
        return {exponent: ExponentialSum(terms) for exponent, terms in grouped.items()}

    def is_zero(self) -> bool:
        """True only if it is. Constants first leave the rates and angles, by the addition laws."""
        plain = ExponentialSum(part for item in self.terms.items() for part in _unshifted(*item))
        return not any(map(exact.sign, plain.terms.values()))


def leads_negative(form: Form) -> bool:
    """True for exactly one of a form and its negative, unless it is zero."""
    return bool((form.terms[form.latest] if form.terms else form.constant) < 0)


def _oriented(term: ExponentialTerm, weight: Exact) -> tuple[ExponentialTerm, Exact]:
    if leads_negative(term.angle):
        return term._replace(angle=-term.angle), -weight if term.is_sine else weight
    return term, ZERO if term.is_sine and term.angle == _NOTHING else weight


def _products(
    first: ExponentialTerm, second: ExponentialTerm, weight: Exact
) -> Iterator[tuple[ExponentialTerm, Exact]]:
    powers = frozenset((Counter(dict(first.powers)) + Counter(dict(second.powers))).items())
    rate, is_sine = first.rate + second.rate, first.is_sine != second.is_sine
    with_sum = -weight if first.is_sine and second.is_sine else weight
    with_difference = -weight if second.is_sine and not first.is_sine else weight
    for angle, share in (
        (first.angle + second.angle, with_sum),
        (first.angle - second.angle, with_difference),
    ):
        yield _oriented(ExponentialTerm(powers, rate, angle, is_sine), share / 2)


def _unshifted(term: ExponentialTerm, weight: Exact) -> Iterator[tuple[ExponentialTerm, Exact]]:
    phase = exact.to_sympy(term.angle.constant)
    cosine, sine = exact.from_sympy(sp.cos(phase)), exact.from_sympy(sp.sin(phase))
    weight *= exact.from_sympy(sp.exp(exact.to_sympy(term.rate.constant)))
    term = term._replace(rate=Form(term.rate.terms), angle=Form(term.angle.terms))
    yield _oriented(term, weight * cosine)
    other = term._replace(is_sine=not term.is_sine)
    yield _oriented(other, weight * (sine if term.is_sine else -sine))
