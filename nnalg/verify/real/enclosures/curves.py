"""Gathering the relus on one value into a single curve, which encloses faster and more tightly.

Establishes: a gathered form equals the original everywhere, because a curve is by definition the
exact sum of the relus and the linear term that it replaces.
"""

from collections import defaultdict
from functools import cache

from nnalg.scalars.exact import ONE, ZERO, Exact
from nnalg.scalars.hinges import Hinges
from nnalg.verify.real.circuits.forms import Atom, Curve, Form, Noise, Relu, atoms_under


class Curves:
    """Rewrites forms with curves, and back again. Neither way changes a value."""

    def __init__(self) -> None:
        self._images: dict[Atom, Form] = {}
        self._sources: dict[Atom, Form] = {}
        self._gather = cache(self._gathered)
        self._curve = cache(self._new_curve)

    def gathered(self, form: Form) -> Form:
        for atom in atoms_under([form], lambda a: a in self._images or isinstance(a, Noise)):
            if atom not in self._images:
                self._images[atom] = self._image(atom)
        return self._gather(form)

    def scattered(self, form: Form) -> Form:
        """The form that was gathered into this one."""
        return form.replaced(self._sources.__getitem__)

    def _image(self, atom: Atom) -> Form:
        image = atom
        if isinstance(atom, Noise):
            image = atom.with_arguments(())
        elif atom.arguments:
            image = atom.with_arguments(map(self._gather, atom.arguments))
        self._sources[image] = atom.form
        return image.form

    def _gathered(self, form: Form) -> Form:
        parts = []
        while relus := _relus_on_the_latest_shared_base(form):
            (base,) = relus[0].arguments
            # With the linear term inside it, a curve's range is that of the value it stands for.
            slope = form.terms.get(base.latest, ZERO) / base.terms[base.latest]
            scale = form.terms[relus[0]]
            bends = tuple((relu, form.terms[relu] / scale) for relu in relus)
            curve = self._curve(slope / scale, bends)
            parts.append((scale, curve.form))
            form -= self._sources[curve] * scale
        return Form.combined([*parts, (ONE, form.replaced(self._images.__getitem__))])

    def _new_curve(self, slope: Exact, bends: tuple[tuple[Relu, Exact], ...]) -> Curve:
        (base,) = bends[0][0].arguments
        hinges = Hinges(slope, ZERO, [(relu.knot, weight) for relu, weight in bends])
        curve = Curve((self._gather(base),), hinges)
        self._sources[curve] = Form(dict(bends)) + base * slope
        return curve


def _relus_on_the_latest_shared_base(form: Form) -> list[Relu]:
    """In the order of their knots. Empty if no two relus read the same value."""
    by_base: dict[Form, list[Relu]] = defaultdict(list)
    for atom in form.terms:
        if isinstance(atom, Relu) and atom.arguments[0].terms:
            by_base[atom.arguments[0]].append(atom)
    shared = [base for base, relus in by_base.items() if len(relus) > 1]
    if not shared:
        return []
    latest = max(shared, key=lambda base: base.latest.serial)
    return sorted(by_base[latest], key=lambda relu: relu.knot)
