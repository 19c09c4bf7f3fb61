"""Bounds in many variables, one stage of the formula at a time.

Establishes: the form lies within the bounds on the whole box. It is written exactly as a sum of
parts, each a function of one or two intermediate values. Each part is enclosed by Taylor models on
proved ranges of those values, and the bounds are added.

For the error of a network, the parts are taken from the output back. A network's g(v) is matched
with the target's f(w), where v is near an affine function of w. Then g(v) - f(w) is bounded in one
variable, with that gap as an unknown whose range is found in the same way. Samples propose each
match. Every step is an identity or a proved bound, so a wrong match only makes the result wider.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
import sympy as sp

from nnalg.scalars import exact
from nnalg.scalars.exact import ONE, ZERO, Exact
from nnalg.support.clock import Clock
from nnalg.support.errors import Undecided
from nnalg.verify.real.circuits.forms import Atom, Form, Input, Noise, Relu, atoms_under
from nnalg.verify.real.circuits.sampling import FloatSamples
from nnalg.verify.real.enclosures.curves import Curves
from nnalg.verify.real.enclosures.narrowing import NarrowingBounds
from nnalg.verify.real.enclosures.roots import Group, Roots
from nnalg.verify.real.enclosures.separation import separated
from nnalg.verify.real.enclosures.taylor_bounds import TaylorBounds
from nnalg.verify.real.range_bounds import Refinement, Total
from nnalg.verify.search.boxes import Box, float_above, float_below, rational_bounds

Span = tuple[Exact, Exact]

_SAMPLES = 3000
#: How far a value may be from the one it follows, relative to its range.
_WORST_MATCH = 0.05
_SAME = 1e-10
#: Sums of the samples must not overflow.
_LARGEST_SAMPLE = 1e300
_FEW_VARIABLES = 2
# The precision and the work for each kind of bound.
_FOR_A_GAP, _FOR_A_RANGE = (0.03, 40_000), (1e-6, 1500)
_FOR_AN_UNMATCHED_PART, _FOR_ONE_ATOM = (0.2, 60), (1.0, 1)
# Many parts are seldom at their extremes together, so their last digits would be wasted.
_FOR_A_LONG_SUM = (3e-4, 1500)
_RANGE_DIGITS = 6
_MOST_CASES = 3


class _Fit(NamedTuple):
    """value = constant + the weights times a basis, give or take `miss` of its range."""

    miss: float
    weights: tuple[Exact, ...]
    constant: Exact

    def of(self, basis: Iterable[Form]) -> Form:
        return Form.combined(zip(self.weights, basis, strict=True), self.constant)


class _Part(NamedTuple):
    terms: Form
    refinement: Refinement
    #: The network's leading atom, if the terms set the network against the target.
    lead: Atom | None


class Stages:
    def __init__(
        self,
        inputs: Sequence[Input],
        box: Box,
        curves: Curves,
        clock: Clock,
        digits: int,
        landmarks: np.ndarray,
    ) -> None:
        """`landmarks` are points that join the random samples."""
        self._box = dict(zip(inputs, box, strict=True))
        self._curves, self._clock, self._digits = curves, clock, digits
        low, high = np.array([list(map(exact.to_float, side)) for side in box]).T[:, :, None]
        shares = np.random.default_rng(0).uniform(size=(len(box), _SAMPLES))
        self._samples = FloatSamples(
            inputs, np.hstack([low * (1 - shares) + high * shares, landmarks])
        )
        self._roots = Roots(self._samples)
        self._in_target: set[Atom] = set(inputs)
        self._target_groups: list[Group] = []
        #: For the leading atom of each stage that has been bounded, a form that is zero.
        self._identities: dict[Atom, Form] = {}
        self._variables = [Input((), sp.Dummy(real=True)) for _ in range(_FEW_VARIABLES)]
        self._fit, self._gap = cache(self._find_fit), cache(self._find_gap)
        self._span, self._localiser = cache(self._find_span), cache(self._new_localiser)
        self._atom_span = cache(self._find_atom_span)
        self._in_variables = cache(self._find_in_variables)
        self.range = cache(self._range)

    @property
    def count(self) -> int:
        """How many stages have been bounded against the target."""
        return len(self._identities)

    def follow(self, targets: Sequence[Form]) -> None:
        """Take these forms as the ones that the network is meant to compute."""
        atoms = atoms_under(map(self._curves.scattered, targets))
        self._in_target.update(atoms)
        self._span.cache_clear()  # Those of the target's own values can now be tighter.
        self._target_groups = list(filter(None, dict.fromkeys(map(self._roots.group, atoms))))

    def total(self, form: Form) -> Total:
        """Bounds on a form, ready to be tightened."""
        parts, rest = self._parts(self._curves.scattered(form))
        return Total([part.refinement for part in parts], *self.linear_range(rest))

    def followed_range(self, form: Form) -> Span | None:
        """Bounds on a root of the network, from the part of the target that it follows."""
        value = self._curves.scattered(form)
        reading = self._roots.reading(value)
        if reading.inner.terms or not self._match(reading.group, self._target_groups):
            return None
        return _interval(
            reading.rest.constant, [(reading.slope, self._span(*reading.group.values))]
        )

    def linear_range(self, form: Form) -> Span:
        """Bounds from those of each atom."""
        return _interval(form.constant, ((w, self._atom_span(a)) for a, w in form.terms.items()))

    # Taking a form apart

    def _parts(self, form: Form) -> tuple[list[_Part], Form]:
        """Parts in few variables, and the rest: inputs, noise, and what rounding has left."""
        parts, aside = [], Form()
        while groups := self._roots.grouped(form):
            self._clock.check()
            top = max(
                groups,
                key=lambda g: (
                    not self._is_the_targets(groups[g]),
                    g.depth,
                    groups[g].latest.serial,
                ),
            )
            if all(isinstance(atom, Noise) for atom in groups[top].terms):
                form, aside = form - groups[top], aside + groups[top]
                continue
            if (removed := self._known_zero(top, groups[top])) is None:
                parts.append(self._part(form, top, groups))
                removed = parts[-1].terms
            form, residue = self._without(form, removed)
            aside += residue
        return parts, form + aside

    def _without(self, form: Form, removed: Form) -> tuple[Form, Form]:
        """The difference, and apart from it the terms that cancel but for rounding."""
        left = form - removed
        shared = ((atom, w) for atom, w in left.terms.items() if atom in removed.terms)
        residue = Form({a: w for a, w in shared if self._roots.is_rounding(w, removed.terms[a])})
        return left - residue, residue

    def _known_zero(self, group: Group, terms: Form) -> Form | None:
        """A multiple of an earlier identity that cancels these terms of one group, or most."""
        for lead in sorted(self._identities.keys() & terms.terms.keys(), key=lambda a: -a.serial):
            zero = self._identities[lead] * (terms.terms[lead] / self._identities[lead].terms[lead])
            own = self._roots.grouped(zero)[group]
            left = self._without(terms, own)[0]
            stays = [a in left.terms for a in own.terms if a not in self._in_target]
            if 2 * sum(stays) < len(stays):
                return zero
        return None

    def _part(self, form: Form, top: Group, groups: dict[Group, Form]) -> _Part:
        candidates = [g for g in groups if not self._in_target.isdisjoint(groups[g].terms)]
        matched = self._match(top, candidates)
        # What a later stage takes in may be here only as a part of that stage's linear term.
        taken_in = {atom for g in groups for value in g.values for atom in value.terms}
        free = (g for g in groups if g is not top and taken_in.isdisjoint(groups[g].terms))
        members = [
            top,
            *(g for g in free if matched and self._match(g, candidates) is matched),
        ]
        if matched and matched not in members:
            members.append(matched)
        # The knots of a curve lie exactly at values of its own root, so that is the variable.
        basis = matched.values if matched and len(matched.values) > 1 else top.values
        terms = Form.combined((ONE, groups[member]) for member in members)
        local = terms.replaced(lambda a: self._localiser(self._roots.group(a), basis)(a))
        values = top.values if len(basis) == 1 else self._network_values(members, groups) or basis
        for weight, value in zip(self._linear_part(form, terms, values), values, strict=True):
            terms += value * weight
            local += self._in_variables(value, basis) * weight
        # Bounds are floats, so a large constant would cost them digits.
        level = exact.from_float(float(np.nan_to_num(self._samples(terms)[0], posinf=0, neginf=0)))
        terms, local = terms - level, local - level
        own = [
            a for a in groups[top].terms if a not in self._in_target and not isinstance(a, Noise)
        ]
        lead = max(own, key=lambda atom: atom.serial) if own and matched else None
        return _Part(terms, self._refinement(local, basis), lead)

    def _network_values(self, members: list[Group], groups: dict[Group, Form]) -> tuple[Form, ...]:
        own = (member for member in members if not self._is_the_targets(groups[member]))
        return tuple(value for member in own for value in member.values)

    def _linear_part(self, form: Form, terms: Form, values: Sequence[Form]) -> list[Exact]:
        """How much of each value goes with the terms, so that they and the rest both stay small."""
        options = [[-weight for weight in self._find_fit(terms, tuple(values)).weights]]
        options.append(_cancelling(form - terms, values, self._roots.pivot))
        whole, own = self._samples(form), self._samples(terms)
        columns = np.array([self._samples(value) for value in values])

        def spread(weights: list[Exact]) -> float:
            part = own + np.array(list(map(exact.to_float, weights))) @ columns
            return float(np.ptp(part) + np.ptp(whole - part))

        fitted, cancelling = map(spread, options)
        return options[not cancelling > 1.2 * fitted + _SAME**1.4 * np.ptp(own)]

    def _is_the_targets(self, form: Form) -> bool:
        return self._in_target.issuperset(form.terms)

    # Matching

    def _match(self, group: Group, candidates: Sequence[Group]) -> Group | None:
        """The group of the target whose values this one's follow best."""
        if group in candidates and len(group.values) == 1:
            return group
        best, least = None, _WORST_MATCH
        for candidate in candidates:
            count = len(candidate.values)
            if count >= len(group.values):
                miss = max(_SAME, *(self._fit(v, candidate.values).miss for v in group.values))
                # A second value must earn its place, since it always helps a little.
                if miss * 2 ** (count - 1) < least:
                    best, least = candidate, miss * 2 ** (count - 1)
        return best

    def _find_fit(self, value: Form, basis: tuple[Form, ...]) -> _Fit:
        values, columns = self._samples(value), np.array([self._samples(b) for b in basis]).T
        scales = np.ptp(columns, axis=0)
        sizes = np.abs(values).max(), np.abs(columns).max()
        if not (all(size < _LARGEST_SAMPLE for size in sizes) and np.ptp(values)):
            return _Fit(math.inf, (ZERO,) * len(basis), ZERO)
        scales[scales == 0] = 1
        centred = (columns - columns.mean(axis=0)) / scales
        weights = np.linalg.lstsq(centred, values - values.mean(), rcond=None)[0] / scales
        misses = values - columns @ weights
        constant, *factors = map(exact.from_float, [misses.mean(), *weights.tolist()])
        return _Fit(float(np.ptp(misses) / np.ptp(values)), tuple(factors), constant)

    def _find_gap(self, value: Form, basis: tuple[Form, ...]) -> Form:
        """The value less its fit, as noise. Later uses of the same stages share that noise."""
        parts, rest = self._parts(value - self._fit(value, basis).of(basis))
        for terms, refinement, lead in parts:
            effort = _FOR_AN_UNMATCHED_PART if lead is None else _FOR_A_GAP
            noise = Noise((), *_finite(Total([refinement]).settle(*effort))).form
            rest += noise
            if lead is not None:
                self._identities[lead] = terms - noise
        shared = Form({a: w for a, w in rest.terms.items() if isinstance(a, Noise)})
        return shared + self._as_noise(rest - shared)

    def _as_noise(self, form: Form) -> Form:
        return Noise((), *self.linear_range(form)).form if form.terms else form

    # A stage in its own variables

    def _find_in_variables(self, value: Form, basis: tuple[Form, ...]) -> Form:
        variables = [variable.form for variable in self._variables[: len(basis)]]
        if value in basis:
            return variables[basis.index(value)]
        # Only in a product do the errors of two roots cancel, so only there is noise kept apart.
        gap = self._gap(value, basis)
        return self._fit(value, basis).of(variables) + (gap if basis[1:] else self._as_noise(gap))

    def _new_localiser(self, group: Group, basis: tuple[Form, ...]) -> Callable[[Atom], Form]:
        """A function that writes each atom of the group in variables that stand for the basis."""

        @cache
        def argument(form: Form) -> Form:
            if len(group.values) > 1:
                return self._in_variables(form, basis)
            _, inner, slope, rest = self._roots.reading(form)
            root = self._in_variables(group.values[0], basis)
            return inner.replaced(image) + root * slope + self._as_noise(rest)

        @cache
        def image(atom: Atom) -> Form:
            if isinstance(atom, Noise):
                return atom.form
            return atom.with_arguments(argument(a) if a.terms else a for a in atom.arguments).form

        return image

    def _refinement(self, local: Form, basis: tuple[Form, ...]) -> Refinement:
        form, box = self._curves.gathered(local), tuple(map(self._span, basis))
        variables = self._variables[: len(box)]
        bounder = NarrowingBounds(variables, box, form, self._curves, self._clock, self._digits)
        return Refinement(bounder, form, box)

    # Ranges

    def _find_span(self, value: Form) -> Span:
        """Rational bounds on a root, or on a factor."""
        if self._is_the_targets(value):
            return self.range(self._curves.gathered(value))
        matched = self._match(Group((value,), 0), self._target_groups)
        if matched is None:
            return _finite(self.total(self._curves.gathered(value)).settle(0.01, _FOR_A_RANGE[1]))
        _, weights, constant = self._fit(value, matched.values)
        gap = self.linear_range(self._gap(value, matched.values))
        spans = zip(weights, map(self._span, matched.values), strict=True)
        return _rational(_interval(constant, [(ONE, gap), *spans]))

    def _find_atom_span(self, atom: Atom) -> Span:
        if isinstance(atom, Noise):
            return atom.low, atom.high
        if (group := self._roots.group(atom)) is None:
            return self._box[atom] if isinstance(atom, Input) else self.range(atom.form)
        local = self._localiser(group, group.values)(atom)
        return _finite(Total([self._refinement(local, group.values)]).settle(*_FOR_ONE_ATOM))

    def _range(self, form: Form) -> Span:
        """Rational bounds on a gathered form, keeping the relations among its terms."""
        if all(atom in self._box for atom in form.terms):
            return _rational(self.linear_range(form))
        parts, rest = separated(form, self._box.__contains__)
        precision, work = _FOR_A_RANGE
        refinements = []
        for part in parts:
            box = tuple(map(self.range, part.inputs.values()))
            bounder = TaylorBounds(list(part.inputs), box, [part.form], self._clock, _RANGE_DIGITS)
            refinements.append(Refinement(bounder, part.form, box))
        is_small = all(len(part.inputs) <= _FEW_VARIABLES for part in parts)
        total = Total(refinements, *self.linear_range(rest))
        found = [total.settle(precision, work * (len(parts) if is_small else 0.2))]
        width = found[0][1] - found[0][0]
        if not total.gap(1) + total.gap(-1) <= 100 * precision * width < math.inf:
            found.append(self._staged_range(form))
        found.append(self._range_by_cases(form))
        return _finite((max(span[0] for span in found), min(span[1] for span in found)))

    def _range_by_cases(self, form: Form) -> tuple[float, float]:
        """With a relu in it, a form is the larger or the smaller of two forms without."""
        relus = [atom for atom in form.terms if isinstance(atom, Relu)]
        if not 0 < len(relus) <= _MOST_CASES:
            return -math.inf, math.inf
        relu = max(relus, key=lambda atom: atom.serial)
        weight = form.terms[relu]
        off = form - relu.form * weight
        on = off + (relu.arguments[0] - relu.knot) * weight
        lows, highs = zip(self.range(off), self.range(on), strict=True)
        pick = max if weight > 0 else min
        return float_below(pick(lows)), float_above(pick(highs))

    def _staged_range(self, form: Form) -> tuple[float, float]:
        self._in_target.update(atoms_under([self._curves.scattered(form)]))
        total = self.total(form)
        return total.settle(*(_FOR_A_LONG_SUM if total.parts[_FEW_VARIABLES:] else _FOR_A_RANGE))


def _cancelling(form: Form, values: Sequence[Form], pivot: Callable[[Form], Atom]) -> list[Exact]:
    """The weights of the combination of values that agrees with the form on their pivots."""
    rows: list[tuple[Atom, Form, np.ndarray]] = []
    found = np.full(len(values), ZERO, object)
    for index, value in enumerate(values):
        weights = np.array([ONE if i == index else ZERO for i in range(len(values))], object)
        for atom, row, own in rows:
            factor = value.terms.get(atom, ZERO) / row.terms[atom]
            value, weights = value - row * factor, weights - own * factor
        if value.terms:
            rows.append((atom := pivot(value), value, weights))
            factor = form.terms.get(atom, ZERO) / value.terms[atom]
            form, found = form - value * factor, found + weights * factor
    return list(found)


def _interval(constant: Exact, terms: Iterable[tuple[Exact, Span]]) -> Span:
    low = high = constant
    for weight, ends in terms:
        low += weight * ends[0 if weight > 0 else 1]
        high += weight * ends[1 if weight > 0 else 0]
    return low, high


def _rational(span: Span) -> Span:
    return rational_bounds(span[0])[0], rational_bounds(span[1])[1]


def _finite(span: tuple[float, float]) -> Span:
    if not math.isfinite(span[1] - span[0]):
        raise Undecided("a part of the claim has no finite bounds on the box")
    return exact.from_float(span[0]), exact.from_float(span[1])
