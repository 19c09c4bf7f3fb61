"""Polynomials in the inputs as forms with one spelling, so that equal terms cancel."""

from collections.abc import Sequence
from functools import cache
from operator import add

from nnalg.scalars.exact import ONE, Exact
from nnalg.verify.real.circuits.forms import Atom, Form, Product

Exponents = tuple[int, ...]
# Past this, multiplying out costs more than an enclosure of the product.
_MOST_PRODUCTS, _HIGHEST_DEGREE = 2500, 64


class Monomials:
    def __init__(self, inputs: Sequence[Atom]) -> None:
        self._inputs, self._one = inputs, (0,) * len(inputs)
        self._exponents: dict[Atom, Exponents] = {
            atom: tuple(int(atom is other) for other in inputs) for atom in inputs
        }
        self._monomial = cache(self._new_monomial)

    def __contains__(self, atom: Atom) -> bool:
        return atom in self._exponents

    def terms(self, form: Form) -> dict[Exponents, Exact] | None:
        """The weight of each monomial, if the form is a polynomial."""
        if not self._exponents.keys() >= form.terms.keys():
            return None
        found = {self._exponents[atom]: weight for atom, weight in form.terms.items()}
        return {self._one: form.constant, **found} if form.constant else found

    def product(self, first: Form, second: Form) -> Form:
        if not first.terms or not second.terms:
            return first * second.constant if first.terms else second * first.constant
        left, right = self.terms(first), self.terms(second)
        if left is None or right is None or not _is_small(left, right):
            return Product((first, second)).form
        return Form.combined(
            (a * b, self._monomial(tuple(map(add, own, other))))
            for own, a in left.items()
            for other, b in right.items()
        )

    def _new_monomial(self, exponents: Exponents) -> Form:
        if sum(exponents) <= 1:
            return self._inputs[exponents.index(1)].form if any(exponents) else Form(constant=ONE)
        half = tuple(n // 2 for n in exponents)
        if not any(half):
            half = self._exponents[self._inputs[exponents.index(1)]]
        rest = tuple(n - own for n, own in zip(exponents, half, strict=True))
        atom = Product((self._monomial(half), self._monomial(rest)))
        self._exponents[atom] = exponents
        return atom.form


def degree(terms: dict[Exponents, Exact]) -> int:
    return max(map(sum, terms), default=0)


def _is_small(left: dict[Exponents, Exact], right: dict[Exponents, Exact]) -> bool:
    is_short = len(left) * len(right) <= _MOST_PRODUCTS
    return is_short and degree(left) + degree(right) <= _HIGHEST_DEGREE
