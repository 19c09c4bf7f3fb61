"""Cutting a box into polytopes on which a form has ever fewer kinks.

Establishes: the parts of a region tile it, and on each part its form equals the original. A kink
whose argument is affine is a plane. The argument's values at the vertices show exactly whether that
plane crosses the polytope, and if not, the atom is a polynomial there. A step counts as 1 up to its
jump, so with steps the two forms may differ on a set of measure zero.

Phi(k) is u^2 plus a gap that repeats 2^k times. Where a form holds the inputs only through such
gaps it is periodic, and one period stands for all of its copies.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import NamedTuple

from flint import fmpq

from nnalg.catalog.squares import phi_value
from nnalg.scalars import exact
from nnalg.scalars.bernstein import bernstein_coefficients
from nnalg.scalars.exact import ONE, ZERO, Exact
from nnalg.scalars.functions.unary import STEP
from nnalg.support.clock import spend
from nnalg.verify.real.circuits.forms import (
    Atom,
    Chord,
    ChordGap,
    Form,
    Input,
    Product,
    Relu,
    Smooth,
    atoms_under,
)
from nnalg.verify.real.regions.monomials import Monomials, degree
from nnalg.verify.real.regions.polytope import Polytope
from nnalg.verify.search.boxes import Box, middle, rational_bounds, widest_axis

#: A box has 2^d vertices, so past this many dimensions polytopes do not pay.
MOST_DIMENSIONS = 6
#: A region that is this much narrower than the box on every axis is not halved.
_SMALLEST_SHARE = ONE / 2**100
_LONGEST_ASPECT = 64
_BITS_OF_A_PLANE = 128


@dataclass(frozen=True, eq=False)
class LinearRegion:
    shape: Polytope
    form: Form
    #: At each vertex, the affine function whose zeros are the best kink to cut along, if any.
    kink: list[fmpq] | None
    #: How many translates, on which the form takes the same values, it stands for.
    copies: int = 1
    depth: int = 0


class _Span(NamedTuple):
    """Bounds on an argument. If it is affine, it is within `blur` of these heights."""

    low: Exact
    high: Exact
    heights: list[fmpq] | None = None
    blur: fmpq = ZERO


class Subdivision:
    def __init__(self, inputs: Sequence[Input], box: Box) -> None:
        """Each side of the box must have some length."""
        self.inputs, self.box = inputs, box
        self.monomials = Monomials(inputs)

    def region(self, form: Form, box: Box | None = None) -> LinearRegion:
        """The first one: the whole box, or a box inside it."""
        shape = Polytope.of_box(box or self.box)
        return LinearRegion(shape, *_Restriction(self, shape, is_first=True).of(form))

    def with_form(self, region: LinearRegion, form: Form) -> LinearRegion:
        return self._inside(replace(region, form=form), region.shape, region.copies)

    def parts(self, region: LinearRegion) -> list[LinearRegion]:
        """Its period, or both sides of a kink, or two halves. None if it is too small for that."""
        shape, atoms = region.shape, atoms_under([region.form])
        if (periods := self._periods(region, atoms)) is not None:
            return periods
        axes = [axis for axis, atom in enumerate(self.inputs) if atom in atoms] or [0]
        sides = [(shape.box[axis], self.box[axis]) for axis in axes]
        shares = [(high - low) / (end - start) for (low, high), (start, end) in sides]
        # Kinks that all run one way must not keep a smooth function from being resolved.
        is_long = max(shares) > _LONGEST_ASPECT * min(shares)
        if (heights := region.kink) is None or (is_long and any(map(_is_smooth, atoms))):
            if max(shares) < _SMALLEST_SHARE:
                return []
            axis = widest_axis(shape.box, self.box, axes)
            cut = middle(*shape.box[axis])
            heights = [vertex[axis] - cut for vertex in shape.vertices]
        return [self._inside(region, part, region.copies) for part in shape.cut(heights)]

    def _inside(self, region: LinearRegion, shape: Polytope, copies: int) -> LinearRegion:
        form, kink = _Restriction(self, shape).of(region.form)
        return replace(
            region, shape=shape, form=form, kink=kink, copies=copies, depth=region.depth + 1
        )

    def _periods(self, region: LinearRegion, atoms: list[Atom]) -> list[LinearRegion] | None:
        """One period along some axis, and what is left over after all whole ones."""
        gaps, shape = [atom for atom in atoms if isinstance(atom, ChordGap)], region.shape
        if not gaps or not shape.is_box:
            return None
        spans = _Restriction(self, shape)
        periodic = {gap for gap in gaps if _repeats_within(spans.span(gap.arguments[0]))}
        elsewhere = atoms_under([region.form], periodic.__contains__)
        for axis, (atom, (low, high)) in enumerate(zip(self.inputs, shape.box, strict=True)):
            rates = [gap.arguments[0].terms.get(atom, ZERO) * 2**gap.levels for gap in periodic]
            if atom in elsewhere or not any(rates):
                continue
            period = 1 / reduce(fmpq.gcd, rates, ZERO)
            if (count := exact.floor((high - low) / period)) > 1:
                sides = {(low, low + period): count, (low + count * period, high): 1}
                before, after = shape.box[:axis], shape.box[axis + 1 :]
                return [
                    self._inside(
                        region, Polytope.of_box((*before, side, *after)), region.copies * n
                    )
                    for side, n in sides.items()
                    if side[0] < side[1]
                ]
        return None


class _Restriction:
    """One form, rewritten for one polytope."""

    def __init__(self, subdivision: Subdivision, shape: Polytope, is_first: bool = False) -> None:
        self._inputs, self._monomials = subdivision.inputs, subdivision.monomials
        self._whole, self._shape, self._is_first = subdivision.box, shape, is_first
        self._images: dict[Atom, Form] = {}
        # Forms are slow to hash, and those that are shared are one object.
        self._rewritten: dict[int, Form] = {}
        self._spans: dict[int, tuple[Form, _Span | None]] = {}
        self._chords: dict[tuple[Form, int], Form] = {}
        self._gaps: dict[tuple[Form, int], Form] = {}
        #: For atoms that a plane crosses: how far off centre it is, and its heights.
        self._kinks: dict[Atom, tuple[fmpq, list[fmpq]]] = {}

    def of(self, form: Form) -> tuple[Form, list[fmpq] | None]:
        for atom in atoms_under([form], self._monomials.__contains__):
            if atom not in self._monomials:
                spend(8e-6)
                image = self._image(atom, *map(self._form, atom.arguments))
                if image is not atom.form:
                    self._images[atom] = image
        form = self._form(form)
        kinks = (self._kinks[atom] for atom in atoms_under([form]) if atom in self._kinks)
        return form, min(kinks, key=lambda kink: kink[0], default=(None, None))[1]

    def span(self, argument: Form) -> _Span | None:
        if id(argument) not in self._spans:
            self._spans[id(argument)] = argument, self._find_span(argument)
        return self._spans[id(argument)][1]

    def _form(self, form: Form) -> Form:
        if id(form) not in self._rewritten:
            images = self._images
            is_same = images.keys().isdisjoint(form.terms)
            new = form if is_same else form.replaced(lambda atom: images.get(atom) or atom.form)
            self._rewritten[id(form)] = new
        return self._rewritten[id(form)]

    def _image(self, atom: Atom, *arguments: Form) -> Form:
        is_same = all(new is old for new, old in zip(arguments, atom.arguments, strict=True))
        if isinstance(atom, Product) and (self._is_first or not is_same):
            return self._monomials.product(*arguments)
        atom = atom if is_same else atom.with_arguments(arguments)
        if isinstance(atom, ChordGap):
            return self._gap(atom)
        if isinstance(atom, Chord):
            return self._chord(atom)
        if isinstance(atom, Relu) and (side := self._side(atom, atom.knot)):
            return arguments[0] - atom.knot if side > 0 else Form()
        if isinstance(atom, Smooth) and atom.function is STEP and (side := self._side(atom, ZERO)):
            return Form(constant=ONE if side > 0 else ZERO)
        return atom.form

    def _side(self, atom: Atom, knot: Exact, rank: fmpq = ZERO) -> int:
        """-1 if the argument never passes the knot, 1 if it is never below it, and else 0."""
        if (span := self.span(atom.arguments[0])) is None:
            return 0
        if span.high <= knot or span.low >= knot:
            return -1 if span.high <= knot else 1
        if span.heights is not None:
            # An irrational plane is enclosed between two rational ones.
            low, high = min(span.heights), max(span.heights)
            below, above = rational_bounds(knot, _BITS_OF_A_PLANE)
            for cut in (below - span.blur, above + span.blur):
                if low < cut < high:
                    offset = abs((low + high - 2 * cut) / (high - low))
                    self._kinks[atom] = rank + offset, [height - cut for height in span.heights]
        return 0

    def _chord(self, atom: Chord) -> Form:
        """Phi(u) is 0 up to 0, and Phi(u) + Phi(-u) is u^2 plus the gap everywhere."""
        (u,) = atom.arguments
        if not u.terms:
            return Form(constant=phi_value(u.constant, atom.levels))
        side = self._side(atom, ZERO)
        mirror = self._chords.get((-u, atom.levels), Form() if side > 0 else None)
        if mirror is None:
            return self._chords.setdefault((u, atom.levels), Form() if side < 0 else atom.form)
        if (u, atom.levels) not in self._gaps:
            gap = self._gap(ChordGap((u,), atom.levels))
            self._gaps[u, atom.levels] = self._gaps[-u, atom.levels] = gap
        return self._monomials.product(u, u) + self._gaps[u, atom.levels] - mirror

    def _gap(self, atom: ChordGap) -> Form:
        (u,), step = atom.arguments, ONE / 2**atom.levels
        if (span := self.span(u)) is None:
            return atom.form
        for end in (ONE, -ONE):
            if (side := self._side(atom, end)) == end:
                return self._monomials.product(u, -u + end)
            if not side:
                return atom.form
        first, last = exact.floor(span.low / step), -exact.floor(-span.high / step)
        if last - first <= 1:
            return self._monomials.product(u - first * step, -u + (first + 1) * step)
        # These kinks are slight, so they come last, and the finest grid first among them.
        self._side(atom, (first + last) // 2 * step, rank=2 + fmpq(8, last - first))
        return atom.form

    def _find_span(self, argument: Form) -> _Span | None:
        if (terms := self._monomials.terms(argument)) is None:
            return None
        shape = self._shape
        if (highest := degree(terms)) > 1:
            if shape.dimension > 1:
                return None
            powers = [terms.get((n,), ZERO) for n in range(highest + 1)]
            values = bernstein_coefficients(powers, *shape.box[0])
            return _Span(min(values), max(values))
        weights = [*(argument.terms.get(atom, ZERO) for atom in self._inputs), argument.constant]
        if all(isinstance(weight, fmpq) for weight in weights):
            heights = shape.heights(weights[:-1], weights[-1])
            return _Span(min(heights), max(heights), heights)
        spend(5e-4)
        near, above = zip(*(rational_bounds(w, _BITS_OF_A_PLANE) for w in weights), strict=True)
        sizes = [*(max(-low, high) for low, high in self._whole), ONE]
        blur = sum(((b - a) * size for a, b, size in zip(near, above, sizes, strict=True)), ZERO)
        heights = shape.heights(near[:-1], near[-1])
        return _Span(min(heights) - blur, max(heights) + blur, heights, blur)


def _is_smooth(atom: Atom) -> bool:
    return isinstance(atom, Smooth) and atom.function is not STEP


def _repeats_within(span: _Span | None) -> bool:
    if span is None or span.heights is None or span.blur:
        return False
    return bool(span.low >= -1 and span.high <= 1)
