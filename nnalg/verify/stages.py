"""Bounds in many variables, one stage of the formula at a time.

Where a value inside the network follows the argument of a function in the target, the gap between
the two is bounded, and the value is replaced by that argument plus noise. The next stage is then
a problem in one or two variables. Samples propose each match; only the bound on its gap counts.
"""

import math
from collections.abc import Callable, Sequence
from functools import cache

import numpy as np

from nnalg.core import exact
from nnalg.core.clock import Clock
from nnalg.core.errors import Undecided
from nnalg.core.exact import ONE, Exact
from nnalg.verify.boxes import Box, rational_bounds
from nnalg.verify.enclosures import TaylorBounds
from nnalg.verify.forms import Atom, Form, Input, Noise, atoms_under
from nnalg.verify.sampling import FloatSamples
from nnalg.verify.separation import Part, separated
from nnalg.verify.splitting import Refinement, Total

_WORST_MATCH = 0.01
_FEW_VARIABLES = 2
_WORK_FOR_A_GAP, _WORK_FOR_A_RANGE = 12_000, 1500


class Stages:
    def __init__(
        self, inputs: Sequence[Input], box: Box, samples: FloatSamples, clock: Clock, digits: int
    ) -> None:
        self._box = dict(zip(inputs, box, strict=True))
        self._samples, self._clock, self._digits = samples, clock, digits
        self._in_target: set[Atom] = set(inputs)
        self._candidates: list[tuple[Form, ...]] = []
        self._images: dict[Atom, Form] = {}
        self._replacements: dict[Atom, Form] = {}
        self._matched = cache(self._match)
        self.range = cache(self._range)
        self.count = 0

    def follow(self, targets: Sequence[Form]) -> None:
        """Take these forms as the ones that the network is meant to compute."""
        atoms = atoms_under(targets)
        self._in_target.update(atoms)
        arguments = (tuple(dict.fromkeys(atom.arguments)) for atom in atoms if atom.arguments)
        self._candidates = list(dict.fromkeys(arguments))

    def total(self, form: Form) -> Total:
        """Bounds on a form, ready to be tightened."""
        for atom in atoms_under([form], lambda a: a in self._images or a in self._in_target):
            if atom not in self._images and atom not in self._in_target:
                self._images[atom] = atom.with_arguments(map(self._matched, atom.arguments)).form
        return self._total(*self._separated(self._matched(form)))

    def _rewritten(self, form: Form) -> Form:
        form = form.replaced(lambda atom: self._images.get(atom, atom.form))
        while not self._replacements.keys().isdisjoint(form.terms):
            form = form.replaced(lambda atom: self._replacements.get(atom, atom.form))
        return form

    def _match(self, original: Form) -> Form:
        form = self._rewritten(original)
        ideal = self._closest(form) if any(map(self._is_the_networks, form.terms)) else None
        if ideal is None:
            return form
        for part in self._separated(form - ideal)[0]:
            own = [atom for atom in part.original.terms if self._is_the_networks(atom)]
            low, high = self._total([part], Form()).settle(0.01, _WORK_FOR_A_GAP)
            if own and math.isfinite(high - low):
                pivot = max(own, key=lambda atom: atom.serial)
                gap = part.original - Noise((), *map(exact.from_float, (low, high))).form
                self._replacements[pivot] = pivot.form - gap * (ONE / gap.terms[pivot])
                self.count += 1
        # What is left beside the ideal is small. As noise, it adds no variable to the next stage.
        rest = self._rewritten(form) - ideal
        if any(map(self._is_the_networks, rest.terms)):
            return rest + ideal
        return (
            ideal + rest if self._in_target.isdisjoint(rest.terms) else self._blurred(ideal, rest)
        )

    def _blurred(self, ideal: Form, rest: Form) -> Form:
        stray = Form({atom: w for atom, w in rest.terms.items() if atom in self._in_target})
        return ideal + rest - stray + Noise((), *self.linear_range(stray)).form

    def _closest(self, form: Form) -> Form | None:
        """The combination of one target atom's arguments that the form follows, if any."""
        values = self._samples(form)
        used = self._frontier(form)
        best, least = None, _WORST_MATCH * np.ptp(values)
        for arguments in self._candidates:
            # A value that is computed from these very arguments lies inside their stage.
            if all(used.issuperset(argument.terms) for argument in arguments):
                continue
            columns = np.array([*map(self._samples, arguments), np.ones_like(values)]).T
            if np.isfinite(columns).all() and np.isfinite(values).all():
                weights = np.linalg.lstsq(columns, values, rcond=None)[0]
                # A second argument must earn its place, since it always helps a little.
                miss = np.ptp(values - columns @ weights) * 4 ** (len(arguments) - 1)
                if miss < least:
                    *scales, constant = map(exact.from_float, weights.tolist())
                    best, least = Form.combined(zip(scales, arguments, strict=True), constant), miss
        return best

    def _is_the_networks(self, atom: Atom) -> bool:
        return atom not in self._in_target and not isinstance(atom, Noise)

    def _frontier(self, form: Form) -> set[Atom]:
        """The target's atoms from which the network's atoms in the form are computed."""
        own = (
            a for a in atoms_under([form], self._in_target.__contains__) if a not in self._in_target
        )
        return self._in_target.intersection(i for a in own for f in a.arguments for i in f.terms)

    def _separated(self, form: Form) -> tuple[list[Part], Form]:
        frontier = self._frontier(form)

        def is_free(atom: Atom) -> bool:
            return atom in frontier or atom in self._box

        def is_free_and_not_derived(atom: Atom) -> bool:
            return is_free(atom) and not (
                atom.arguments
                and all(a in frontier for a in atoms_under(atom.arguments, is_free) if is_free(a))
            )

        # Keeping the relations among free atoms is tighter, and is worth it while parts stay small.
        splits = [separated(form, test) for test in (cache(is_free_and_not_derived), is_free)]
        return min(
            splits, key=lambda split: max([_FEW_VARIABLES, *(len(p.inputs) for p in split[0])])
        )

    def _total(self, parts: Sequence[Part], rest: Form) -> Total:
        refinements = []
        for part in parts:
            box = tuple(map(self.range, part.inputs.values()))
            bounder = TaylorBounds(list(part.inputs), box, [part.form], self._clock, self._digits)
            refinements.append(Refinement(bounder, part.form, box))
        return Total(refinements, *self.linear_range(rest))

    def linear_range(self, form: Form) -> tuple[Exact, Exact]:
        low = high = form.constant
        for atom, weight in form.terms.items():
            ends = (atom.low, atom.high) if isinstance(atom, Noise) else self._atom_range(atom)
            low += weight * ends[0 if weight > 0 else 1]
            high += weight * ends[1 if weight > 0 else 0]
        return low, high

    def _atom_range(self, atom: Atom) -> tuple[Exact, Exact]:
        return self._box[atom] if isinstance(atom, Input) else self.range(atom.form)

    def _range(self, form: Form) -> tuple[Exact, Exact]:
        """Rational bounds on a form in the target's atoms."""
        if all(atom in self._box for atom in form.terms):
            low, high = self.linear_range(form)
            return rational_bounds(low)[0], rational_bounds(high)[1]
        below = {inner for atom in form.terms for f in atom.arguments for inner in f.terms}
        tests: list[Callable[[Atom], bool]] = [
            self._box.__contains__,
            lambda atom: atom in below or atom in self._box,
        ]
        low, high = -math.inf, math.inf
        for is_free in tests:
            parts, rest = separated(form, is_free)
            is_small = all(len(part.inputs) <= _FEW_VARIABLES for part in parts)
            work = _WORK_FOR_A_RANGE * (len(parts) if is_small else 0.2)
            found = self._total(parts, rest).settle(10.0 ** -(self._digits + 2), work)
            low, high = max(low, found[0]), min(high, found[1])
            if is_small:
                break
        if not math.isfinite(high - low):
            raise Undecided("a part of the target has no finite bounds on the box")
        return exact.from_float(low), exact.from_float(high)
