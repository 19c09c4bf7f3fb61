"""Facts about a maximum, product or sum over a range, from single terms of it.

Establishes: each fact holds for some value of its witness, a new whole variable. A maximum equals
the term at its witness, and is at least every term. A product is 0 just if a factor is. Unless the
term at its witness is negative, a sum is at least 0 and at least every term.
"""

from collections.abc import Callable, Iterator
from typing import Any

import sympy as sp

from nnalg.scalars.arrays import Entry, Maximum
from nnalg.scalars.unevaluated import denied, node, simplified, subterms, symbols_in
from nnalg.verify.claims.logic import Assertion
from nnalg.verify.claims.obligations import Obligations
from nnalg.verify.parametric.relaxations.sign_conditions import Poly, every
from nnalg.verify.parametric.relaxations.theory import Theory

_NOTES = {
    Maximum: "A maximum over a range equals one of its terms, and is at least each of them.",
    sp.Product: "A product is 0 just if one of its factors is.",
    sp.Sum: "A sum with no negative term is at least each of its terms.",
}


class RangeFacts:
    def __init__(
        self,
        kind: type,
        term: sp.Expr,
        index: sp.Symbol,
        ends: tuple[Poly, Poly],
        translator_at: Callable[[Poly], Any],
    ) -> None:
        """`translator_at` gives the translator in which the index has that value."""
        self._kind, self._term, self._index, self._ends = kind, term, index, ends
        self._translator_at = translator_at
        self._theory: Theory = translator_at(ends[0]).theory
        self._obligations = Obligations(is_complex=False)
        self._needs = [need for need in self._obligations.of(term) if need.kind != "exists"]

    def describe(self, value: Poly) -> Iterator[Assertion]:
        theory, (first, last) = self._theory, self._ends
        if not all(map(self._obligations.can_state, self._needs)):
            return
        theory.note(_NOTES[self._kind])
        witness = theory.call("witness", [value], integer=True)
        if self._kind is Maximum:
            theory.calls["largest"][(value,)] = witness
        earlier = set(self._entries())
        chosen, is_inside = self._at(witness), self._is_inside(witness)
        own = set(self._entries()) - earlier
        excuse = is_inside & ~self._has_value(witness)
        if self._kind is Maximum:
            yield excuse | (first > last) | (is_inside & value.equals(chosen))
        elif self._kind is sp.Product:
            yield excuse | ~value.equals(0) | (is_inside & chosen.equals(0))
        else:
            excuse |= (is_inside & (chosen < 0)) | (last + 1 < first)
            yield excuse | (value >= 0)

        def against_terms(places: list[Poly]) -> Iterator[Assertion]:
            for place in dict.fromkeys([first, last, *places]):
                term = self._at(place)
                is_zero = term.equals(0) >> value.equals(0)
                fact = is_zero if self._kind is sp.Product else value >= term
                yield excuse | ((self._is_inside(place) & self._has_value(place)) >> fact)

        theory.late_facts.append(lambda: against_terms(self._places(own)))

    def _at(self, place: Poly) -> Poly:
        value: Poly = self._translator_at(place).term(self._term)
        return value

    def _is_inside(self, place: Poly) -> Assertion:
        return every([place >= self._ends[0], place <= self._ends[1]])

    def _has_value(self, place: Poly) -> Assertion:
        """A term that is undefined has no one value."""
        cases = (node(sp.Or, *map(denied, need.guards), need.condition) for need in self._needs)
        return every(self._translator_at(place).holds(simplified(case)) for case in cases)

    def _entries(self) -> list[tuple[sp.Symbol, tuple[Poly, ...]]]:
        calls = self._theory.calls
        functions = (key for key in calls if isinstance(key, tuple) and key[0] == "entry")
        return [(function[1], indices) for function in functions for indices in calls[function]]

    def _places(self, skipped: set[Any]) -> list[Poly]:
        """The indices at which the term is likely to meet the rest of the claim."""
        at_zero, index = self._translator_at(Poly.of(0)), self._index
        read = (part for part in subterms(self._term) if isinstance(part, Entry))
        lines = [
            (entry.array, line)
            for entry in read
            for line in entry.indices
            if symbols_in(line) <= at_zero.values.keys()
            if line.coeff(index).is_Rational and line.coeff(index)
        ]
        if not lines:
            whole = [value for value in at_zero.values.values() if value.is_integer]
            return [*whole, *self._theory.calls["witness"].values()]
        largest = self._theory.calls["largest"].values() if self._kind is Maximum else ()
        return [*largest] + [
            self._theory.floor((place - at_zero.term(line)) * at_zero.term(1 / line.coeff(index)))
            for other, places in self._entries()
            if (other, places) not in skipped
            for array, line in lines
            for place in places
            if other == array
        ]
