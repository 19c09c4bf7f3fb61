"""The language that the proof methods share: exact linear forms in non-linear atoms.

An atom is equal only to itself. A `Circuit` hands out the same atom for the same operation, so what
two sides of a claim have in common cancels exactly.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from itertools import count
from typing import Any, Self

import numpy as np
import sympy as sp

from nnalg.scalars.exact import ONE, ZERO, Combination, Exact, to_float
from nnalg.scalars.functions.unary import UnaryFunction
from nnalg.scalars.hinges import Hinges
from nnalg.support.clock import spend
from nnalg.support.threads import cached_property

_serial_numbers = count()


@dataclass(eq=False, repr=False)
class Atom:
    arguments: tuple[Form, ...]
    #: Later than that of every atom in the arguments.
    serial: int = field(default_factory=lambda: next(_serial_numbers), init=False)

    @cached_property
    def form(self) -> Form:
        return Form({self: ONE})

    def with_arguments(self, arguments: Iterable[Form]) -> Self:
        return replace(self, arguments=tuple(arguments))


@dataclass(eq=False, repr=False)
class Input(Atom):
    symbol: sp.Symbol
    #: Its range, if that is known and bounded.
    ends: tuple[sp.Expr, sp.Expr] | None = None


@dataclass(eq=False, repr=False)
class Relu(Atom):
    """relu(argument - knot)."""

    knot: Exact = ZERO


@dataclass(eq=False, repr=False)
class Chord(Atom):
    """Phi(levels) of the argument."""

    levels: int


class ChordGap(Chord):
    """Phi(levels) of the absolute value of the argument, minus its square."""


@dataclass(eq=False, repr=False)
class Product(Atom):
    """The product of two arguments."""


@dataclass(eq=False, repr=False)
class Smooth(Atom):
    function: UnaryFunction


@dataclass(eq=False, repr=False)
class Curve(Atom):
    """A piecewise-linear function of the argument."""

    hinges: Hinges


@dataclass(eq=False, repr=False)
class MaxAtom(Atom):
    """Its argument, known to be the largest of `members`."""

    members: frozenset[Atom]


@dataclass(eq=False, repr=False)
class State(Atom):
    """Its argument, as one value from which the next step of a loop starts."""


@dataclass(eq=False, repr=False)
class Noise(Atom):
    """A value of which only bounds are kept. Its arguments say only what it depends on."""

    low: Exact
    high: Exact


class Form:
    """A constant plus exact multiples of atoms. Equal forms compare equal.

    They may still list their terms in different orders, so a cache must keep atoms with weights.
    """

    def __init__(self, terms: Mapping[Atom, Exact] | None = None, constant: Exact = ZERO) -> None:
        self.terms, self.constant = terms or {}, constant

    @classmethod
    def combined(cls, parts: Iterable[tuple[Exact, Form]], constant: Exact = ZERO) -> Form:
        terms: dict[Atom, Exact] = {}
        for weight, part in parts:
            spend(3e-6 + 1e-6 * len(part.terms))
            constant += weight * part.constant
            for atom, own in part.terms.items():
                terms[atom] = terms.get(atom, ZERO) + weight * own
        return cls({atom: weight for atom, weight in terms.items() if weight}, constant)

    def __add__(self, other: Any) -> Form:
        if isinstance(other, Form):
            return Form.combined([(ONE, self), (ONE, other)])
        return Form(self.terms, self.constant + other)

    def __sub__(self, other: Any) -> Form:
        return self + other * -ONE

    def __mul__(self, weight: Exact) -> Form:
        return Form.combined([(weight, self)])

    def __neg__(self) -> Form:
        return self * -ONE

    @cached_property
    def latest(self) -> Atom:
        return max(self.terms, key=lambda atom: atom.serial)

    @cached_property
    def floats(self) -> tuple[float, np.ndarray]:
        """The constant and the weights, rounded."""
        return to_float(self.constant), np.array([to_float(w) for w in self.terms.values()])

    def normalised(self) -> tuple[Exact, Form, Exact]:
        """(scale, base, knot) with self = scale * (base - knot), the same base for all such."""
        scale = self.terms[self.latest]
        if scale == 1:
            return scale, Form(self.terms), -self.constant
        inverse = ONE / scale
        terms = {atom: weight * inverse for atom, weight in self.terms.items()}
        return scale, Form(terms | {self.latest: ONE}), -self.constant * inverse

    def replaced(self, image: Callable[[Atom], Form]) -> Form:
        return Form.combined(((w, image(atom)) for atom, w in self.terms.items()), self.constant)

    @cached_property
    def _hash(self) -> int:
        # Hashing a rational is slow, and a few weights tell most forms on the same atoms apart.
        some = sorted(self.terms, key=lambda atom: atom.serial)[-3:]
        return hash((frozenset(self.terms), self.constant, *(self.terms[atom] for atom in some)))

    def __hash__(self) -> int:
        return self._hash

    def __eq__(self, other: object) -> bool:
        return self is other or (
            isinstance(other, Form)
            and self.constant == other.constant
            and self.terms == other.terms
        )


def highest_degree(forms: Iterable[Form]) -> int:
    """The highest degree that products reach."""
    degrees: dict[Atom, int] = {}
    for atom in atoms_under(forms):
        own = [max(map(degrees.__getitem__, form.terms), default=0) for form in atom.arguments]
        degrees[atom] = max(1, sum(own))
    return max(degrees.values(), default=0)


def has_irrational_weights(forms: Iterable[Form]) -> bool:
    """Exact pieces then have irrational knots, which are slow to compare."""
    inner = (form for atom in atoms_under(forms) for form in atom.arguments)
    return any(isinstance(w, Combination) for form in inner for w in form.terms.values())


def atoms_under(
    forms: Iterable[Form], opaque: Callable[[Atom], bool] = lambda atom: False
) -> list[Atom]:
    """Every atom that the forms depend on, arguments first. It stops at `opaque` ones."""
    found: set[Atom] = set()
    pending, seen = list(forms), set()
    while pending:
        form = pending.pop()
        if id(form) not in seen:
            seen.add(id(form))
            for atom in form.terms.keys() - found:
                found.add(atom)
                pending.extend(() if opaque(atom) else atom.arguments)
    spend(2e-6 * len(found))
    return sorted(found, key=lambda atom: atom.serial)
