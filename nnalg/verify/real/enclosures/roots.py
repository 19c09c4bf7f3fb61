"""Which atoms are functions of one value, their root.

A network for f(u) may have many layers, but everything in them depends on u alone. All of it can
then be bounded in one variable, however many inputs u has.
"""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np

from nnalg.scalars.exact import ZERO, Exact
from nnalg.verify.real.circuits.forms import Atom, Form, Noise, atoms_under
from nnalg.verify.real.circuits.sampling import FloatSamples

#: What rounding weights to floats may leave of terms that should cancel, relative to them.
_ROUNDING = 2.0**-44


@dataclass(eq=False)
class Group:
    """The functions of one root, or else one product of two unrelated values."""

    values: tuple[Form, ...]
    #: Greater than that of every group on which the values depend.
    depth: int


class Reading(NamedTuple):
    """A form as inner + slope * root + rest, where the rest is a constant and rounding."""

    group: Group
    #: The terms whose atoms are in the group.
    inner: Form
    slope: Exact
    rest: Form


class Roots:
    def __init__(self, samples: FloatSamples) -> None:
        self._samples = samples
        self._groups: dict[Atom, Group | None] = {}
        self._size = cache(self._largest_value)
        self._rooted_at = cache(lambda root: self._new_group((root,)))
        self._read = cache(self._reading)

    def group(self, atom: Atom) -> Group | None:
        """None for an input, and for noise that depends on nothing."""
        if atom not in self._groups:
            for below in atoms_under([atom.form], self._groups.__contains__):
                if below not in self._groups:
                    self._groups[below] = self._find_group(below)
        return self._groups[atom]

    def grouped(self, form: Form) -> dict[Group, Form]:
        """The terms of each group."""
        terms: dict[Group, dict[Atom, Exact]] = defaultdict(dict)
        for atom, weight in form.terms.items():
            if group := self.group(atom):
                terms[group][atom] = weight
        return {group: Form(own) for group, own in terms.items()}

    def reading(self, form: Form) -> Reading:
        """The form in terms of its root, which may be itself. It must not be constant."""
        found: Reading = self._read(form)
        return found

    def is_rounding(self, weight: Exact, reference: Exact) -> bool:
        return bool(abs(weight) * int(1 / _ROUNDING) <= abs(reference))

    def _find_group(self, atom: Atom) -> Group | None:
        groups = {self.reading(value).group for value in atom.arguments if value.terms}
        return self._new_group(atom.arguments) if len(groups) > 1 else next(iter(groups), None)

    def _new_group(self, values: tuple[Form, ...]) -> Group:
        below = (self.group(atom) for value in values for atom in value.terms)
        return Group(values, 1 + max((group.depth for group in below if group), default=0))

    def _reading(self, form: Form) -> Reading:
        groups = self.grouped(form)
        top = max(groups, key=lambda group: group.depth, default=None)
        if top is not None and len(top.values) == 1:
            (root,) = top.values
            pivot = self.pivot(root)
            slope = form.terms.get(pivot, ZERO) / root.terms[pivot]
            rest = form - groups[top] - root * slope
            if self._weight(rest) <= _ROUNDING * self._weight(form):
                return Reading(top, groups[top], slope, rest)
        slope, root, _ = form.normalised()
        return Reading(self._rooted_at(root), Form(), slope, Form(constant=form.constant))

    def pivot(self, form: Form) -> Atom:
        """The atom that best shows how much of this form another one holds."""

        def rank(term: tuple[Atom, float]) -> tuple[bool, int, float]:
            atom, weight = term
            size, group = abs(weight) * self._size(atom), self.group(atom)
            return size > least and not isinstance(atom, Noise), group.depth if group else 0, size

        least = self._weight(form) * _ROUNDING**0.5
        return max(zip(form.terms, form.floats[1].tolist(), strict=True), key=rank)[0]

    def _weight(self, form: Form) -> float:
        return float(np.abs(form.floats[1]) @ [self._size(atom) for atom in form.terms])

    def _largest_value(self, atom: Atom) -> float:
        return float(np.abs(np.nan_to_num(self._samples(atom.form))).max())
