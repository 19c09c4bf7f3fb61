"""Enclosures that get cheaper as boxes shrink, because neurons stop switching on them.

Establishes: the bounds hold for the original form. Where an enclosure shows that a neuron's input
keeps its sign on a box, the neuron is that input or zero on every box inside it.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache

from nnalg.scalars import exact
from nnalg.support.clock import Clock
from nnalg.support.threads import cached_property
from nnalg.verify.real.bounder import Estimate
from nnalg.verify.real.circuits.forms import Atom, Form, Noise, Relu, atoms_under
from nnalg.verify.real.enclosures.curves import Curves
from nnalg.verify.real.enclosures.taylor_bounds import TaylorBounds
from nnalg.verify.search.boxes import Box

# Rewriting a form pays only if this many of its neurons go, and this share of them.
_FEWEST, _LEAST_SHARE = 2, 0.25


@dataclass(eq=False)
class _Region:
    """A box, and a form that equals the original on it."""

    box: Box
    form: Form
    inside: list["_Region"] = field(default_factory=list)

    @cached_property
    def atoms(self) -> list[Atom]:
        return atoms_under([self.form], lambda atom: isinstance(atom, Noise))

    @cached_property
    def neurons(self) -> list[Relu]:
        return [atom for atom in self.atoms if isinstance(atom, Relu)]

    def holds(self, box: Box) -> bool:
        return all(a <= c and d <= b for (a, b), (c, d) in zip(self.box, box, strict=True))


class NarrowingBounds:
    """Taylor models of one gathered form."""

    method = TaylorBounds.method
    batch = 1

    def __init__(
        self,
        inputs: Sequence[Atom],
        box: Box,
        form: Form,
        curves: Curves,
        clock: Clock,
        digits: int,
    ) -> None:
        self._bounder = TaylorBounds(inputs, box, [form], clock, digits)
        self._whole, self._gathered = _Region(box, curves.scattered(form)), cache(curves.gathered)
        self.work = 0.0

    def estimate(self, boxes: Sequence[Box], forms: Sequence[Form]) -> list[Estimate]:
        (form,) = forms
        found = [self._estimate(box, form) for box in boxes]
        self.work = self._bounder.work
        return found

    def _estimate(self, box: Box, original: Form) -> Estimate:
        region = self._whole
        while inner := next((r for r in region.inside if r.holds(box)), None):
            region = inner
        form = self._gathered(region.form)
        neurons = region.neurons if len(region.neurons) >= _FEWEST else []
        bases = {base: self._gathered(base) for neuron in neurons for base in neuron.arguments}
        (estimate,) = self._bounder.estimate([box], [form, *bases.values()])
        stays_on = {}
        for neuron in neurons:
            low, high = estimate.bounds[bases[neuron.arguments[0]]]
            # Rounding the knot keeps its order with any float that differs from the result.
            if not low <= (knot := exact.to_float(neuron.knot)) <= high:
                stays_on[neuron] = low > knot
        if len(stays_on) >= max(_FEWEST, _LEAST_SHARE * len(neurons)):
            region.inside.append(_Region(box, _settled(region, stays_on)))
        return estimate._replace(bounds={original: estimate.bounds[form]})


def _settled(region: _Region, stays_on: dict[Relu, bool]) -> Form:
    images: dict[Atom, Form] = {}
    rewritten = cache(lambda form: form.replaced(lambda atom: images.get(atom, atom.form)))
    for atom in region.atoms:
        if isinstance(atom, Relu) and atom in stays_on:
            images[atom] = rewritten(atom.arguments[0]) - atom.knot if stays_on[atom] else Form()
        elif not isinstance(atom, Noise) and any(images.keys() & a.terms for a in atom.arguments):
            images[atom] = atom.with_arguments(map(rewritten, atom.arguments)).form
    settled: Form = rewritten(region.form)
    return settled
