"""Rigorous bounds on forms over a box, by Taylor models.

Establishes: each form lies within its bounds on the whole box. By induction over the atoms, each
has a Taylor model and an interval that contain it. Sums and products use the arithmetic of models.
A smooth function uses its Taylor series with the Lagrange remainder, and a piecewise-linear one a
polynomial with a bounded gap. An atom with no finite model makes the bounds infinite.
"""

import math
from bisect import bisect_left
from collections.abc import Callable, Sequence
from functools import cache, lru_cache
from typing import NamedTuple

from flint import arb, fmpq

from nnalg.catalog.squares import phi_value
from nnalg.scalars import exact
from nnalg.scalars.balls import rational_end
from nnalg.scalars.functions.unary import WHOLE_LINE, UnaryFunction
from nnalg.scalars.hinges import RELU, Hinges
from nnalg.support.clock import Clock
from nnalg.support.threads import working_precision
from nnalg.verify.real.bounder import Estimate
from nnalg.verify.real.circuits.forms import (
    Atom,
    Chord,
    ChordGap,
    Curve,
    Form,
    Noise,
    Product,
    Relu,
    Smooth,
    atoms_under,
)
from nnalg.verify.real.circuits.sampling import working_bits
from nnalg.verify.real.enclosures.curve_fit import fitted
from nnalg.verify.real.enclosures.taylor import Model, Space
from nnalg.verify.search.boxes import (
    Box,
    float_above,
    float_below,
    simplest_between,
    widest_axis,
)

_NEGLIGIBLE, _NEARLY_LINEAR = fmpq(1, 2**60), 2.0**-20
_REMEMBERED_BOXES = 128
MOST_DIGITS = 14
_HIGHEST_POLYNOMIAL_DEGREE = 32


class _Value(NamedTuple):
    """A model, if there is a finite one, and plain bounds that may be tighter than its own."""

    model: Model | None
    low: arb
    high: arb


class TaylorBounds:
    method = "enclosures"
    batch = 1

    def __init__(
        self, inputs: Sequence[Atom], box: Box, forms: Sequence[Form], clock: Clock, digits: int = 6
    ) -> None:
        """`forms` are typical of those to be bounded, to about `digits` decimal places."""
        self._inputs, self._whole, self._clock = inputs, box, clock
        atoms = atoms_under(forms, set(inputs).__contains__)
        self._bits = working_bits(atoms)
        # Near the end of its domain, a function such as a root magnifies whatever is neglected.
        functions = (atom.function for atom in atoms if isinstance(atom, Smooth))
        is_steep = any(f.domain != (None, None) and f.name != "log" for f in functions)
        is_fine = is_steep or digits >= MOST_DIGITS
        self._negligible = 2.0**-100 if is_fine else 10.0 ** -(digits + 4)
        self._space = _space_for(atoms, inputs, digits)
        # Equal forms may list their terms in different orders, so weights stay with their atoms.
        self._terms = cache(lambda form: [(a, exact.to_ball(w)) for a, w in form.terms.items()])
        self._values_on = lru_cache(_REMEMBERED_BOXES)(self._start)
        self._atoms_under = cache(lambda forms: atoms_under(forms, set(inputs).__contains__))
        self.work = 0.0

    def estimate(self, boxes: Sequence[Box], forms: Sequence[Form]) -> list[Estimate]:
        atoms = self._atoms_under(tuple(forms))
        axes = [axis for axis, atom in enumerate(self._inputs) if atom in atoms]
        with working_precision(self._bits):
            return [
                self._estimate(box, widest_axis(box, self._whole, axes), forms) for box in boxes
            ]

    def models(self, box: Box, forms: Sequence[Form]) -> list[tuple[Model | None, arb, arb]]:
        """For each form a model on the box, if it has a finite one, and bounds on its values."""
        with working_precision(self._bits):
            return list(map(self._enclose(forms, self._values_on(box)), forms))

    def _estimate(self, box: Box, axis: int, forms: Sequence[Form]) -> Estimate:
        total, cut = self._enclose(forms, self._values_on(box)), None
        for atom in self._atoms_under(tuple(forms)):
            if cut is None and isinstance(atom, Relu | Curve):
                cut = self._kink(atom, total(atom.arguments[0]).model, box, axis)
        self.work += 1
        self._clock.spend(2e-4)
        bounds = {
            form: (float_below(total(form).low), float_above(total(form).high)) for form in forms
        }
        return Estimate(bounds, axis, cut)

    def _enclose(
        self, forms: Sequence[Form], values: dict[Atom, _Value]
    ) -> Callable[[Form], _Value]:
        """Add the value of each atom under the forms. The result gives that of a form in them."""
        total = cache(lambda form: self._sum(form, values))
        for atom in self._atoms_under(tuple(forms)):
            if atom not in values:
                self._clock.check()
                self.work += 0.4 if isinstance(atom, ChordGap) else 1
                arguments = () if isinstance(atom, Noise) else map(total, atom.arguments)
                model, low, high = self._atom(atom, *arguments)
                values[atom] = _Value(model and model.named(atom, self._negligible), low, high)
        return total

    def _kink(self, atom: Relu | Curve, model: Model | None, box: Box, axis: int) -> fmpq | None:
        """Where the most central knot lies, if the argument is linear along the axis alone."""
        monomial = self._space.linear[axis]
        if model is None or monomial not in model.polynomial:
            return None
        at_centre, slope = model.polynomial.get(0, arb(0)), model.polynomial[monomial]
        # Rounded weights can leave a trace of noise in an argument, which blurs its knots.
        trace = (model.size - abs(at_centre) - abs(slope)) / abs(slope)
        if not trace < _NEARLY_LINEAR:
            return None
        knots = [atom.knot] if isinstance(atom, Relu) else atom.hinges.knots
        after = bisect_left(knots, rational_end(at_centre.mid()))
        places = (
            (exact.to_ball(k) - at_centre) / slope for k in knots[max(after - 1, 0) : after + 1]
        )
        place = min((rational_end(place.mid()) for place in places), key=abs, default=1)
        if not abs(place) < 1 - _NEGLIGIBLE - 4 * trace:
            return None
        middle, radius = (box[axis][0] + box[axis][1]) / 2, (box[axis][1] - box[axis][0]) / 2
        blur = _NEGLIGIBLE / 2**30
        return simplest_between(middle + radius * (place - blur), middle + radius * (place + blur))

    def _start(self, box: Box) -> dict[Atom, _Value]:
        values = {}
        for atom, monomial, (low, high) in zip(self._inputs, self._space.linear, box, strict=True):
            model = Model(self._space, {0: arb((low + high) / 2), monomial: arb((high - low) / 2)})
            values[atom] = _Value(model, arb(low).lower(), arb(high).upper())
        return values

    def _sum(self, form: Form, values: dict[Atom, _Value]) -> _Value:
        low = high = constant = exact.to_ball(form.constant)
        parts = []
        for atom, weight in self._terms(form):
            model, own_low, own_high = values[atom]
            if model is None:
                return _Value(None, *WHOLE_LINE)
            parts.append((weight, model))
            ends = (weight * own_low, weight * own_high)
            low, high = low + ends[0].min(ends[1]), high + ends[0].max(ends[1])
        self._clock.spend(sum(1e-5 + 4e-6 * (len(m.polynomial) + len(m.noise)) for _, m in parts))
        model = Model.combined(self._space, parts, constant)
        model_low, model_high = model.bounds()
        if not (low.is_finite() and high.is_finite() and (model_high - model_low).is_finite()):
            return _Value(None, *WHOLE_LINE)
        return _Value(model, max(low.lower(), model_low), min(high.upper(), model_high))

    def _atom(self, atom: Atom, *arguments: _Value) -> _Value:
        if isinstance(atom, Noise):
            return self._between(exact.to_ball(atom.low).lower(), exact.to_ball(atom.high).upper())
        models = [argument.model for argument in arguments if argument.model is not None]
        if isinstance(atom, Product) and any(a.low == 0 == a.high for a in arguments):
            return self._between(arb(0), arb(0))  # The other may be a branch that is not taken.
        if len(models) < len(arguments):
            return _Value(None, *WHOLE_LINE)
        model, (_, low, high) = models[0], arguments[0]
        if isinstance(atom, Product):
            corners = [a * b for a in (low, high) for b in arguments[1][1:]]
            least = min(corner.lower() for corner in corners)
            least = max(least, arb(0)) if models[1] is model else least
            return _Value(model * models[1], least, max(corner.upper() for corner in corners))
        if isinstance(atom, Relu):
            knot = exact.to_ball(atom.knot)
            return _curve(
                RELU, model.plus(-knot, -knot), (low - knot).lower(), (high - knot).upper()
            )
        if isinstance(atom, Curve):
            return _curve(atom.hinges, model, low, high)
        if isinstance(atom, Chord):
            return _chord(atom, model, low, high)
        if isinstance(atom, Smooth):
            return self._smooth(atom.function, model, low, high)
        return arguments[0]

    def _between(self, low: arb, high: arb) -> _Value:
        is_finite = low.is_finite() and high.is_finite()
        return _Value(Model(self._space, {}).plus(low, high) if is_finite else None, low, high)

    def _smooth(self, function: UnaryFunction, model: Model, low: arb, high: arb) -> _Value:
        plain = self._between(*function.interval(low, high))
        centre = ((low + high) / 2).mid()
        radius = (high - centre).max(centre - low).upper()
        terms = min(self._space.degree, 16) + 1
        at_centre = function.series(centre, terms)
        anywhere = function.series(low.union(high), terms + 1)
        if plain.model is None or at_centre is None or anywhere is None:
            return plain
        # Lagrange's remainder, for the first order that makes it negligible, or else smallest.
        remainders = [
            (abs(anywhere[order]) * radius**order).upper() for order in range(1, terms + 1)
        ]
        enough = abs(at_centre[0]).min(arb(1)) * self._negligible
        rest = next((r for r in remainders if r < enough), min(remainders))
        if not rest < plain.model.slack:
            return plain
        expansion = model.through(at_centre[: remainders.index(rest) + 1], centre).plus(-rest, rest)
        return (
            _Value(expansion, plain.low, plain.high)
            if expansion.slack < plain.model.slack
            else plain
        )


def _curve(function: Hinges, model: Model, low: arb, high: arb) -> _Value:
    fit = fitted(function, rational_end(low), rational_end(high))
    result = model.through(fit.coefficients, fit.centre).plus(fit.low, fit.high)
    least, most = function.extremes(rational_end(low), rational_end(high))
    return _Value(result, exact.to_ball(least).lower(), exact.to_ball(most).upper())


def _chord(atom: Chord, model: Model, low: arb, high: arb) -> _Value:
    """Phi joins points of u^2 on [0, 1] by chords, and is relu(u) elsewhere."""
    start, end = rational_end(low), rational_end(high)
    is_gap = isinstance(atom, ChordGap)
    if is_gap and start + end < 0:
        model, start, end = Model.combined(model.space, [(arb(-1), model)], arb(0)), -end, -start
    step = exact.ONE / 2**atom.levels
    cell = (max(start, exact.ZERO) / step).floor()
    is_in_a_cell = start >= 0 and end <= (cell + 1) * step
    outside = [exact.ZERO, end - end * end if end > 1 else exact.ZERO]
    outside += [-start * start] if start < 0 and not is_gap else []
    highest = step * step / 4
    if start >= 0 and end <= (cell + 2) * step <= 1 and not is_in_a_cell:
        nearest = min(step / 2, max((cell + 1) * step - start, end - (cell + 1) * step))
        highest = nearest * (step - nearest)  # Around a knot the gap is smaller.
    gap = arb(min(outside)).lower(), arb(highest).upper()
    if is_gap:
        if start >= 1:
            return _Value(model.through([arb(0), arb(1), arb(-1)], arb(0)), *gap)
        if is_in_a_cell:
            middle = arb((2 * cell + 1) * step / 2)
            return _Value(model.through([arb(highest), arb(0), arb(-1)], middle), *gap)
        return _Value(Model(model.space, {}).plus(*gap), *gap)
    if start >= 1 or end <= 0:
        result = model if start >= 1 else Model(model.space, {})
    elif is_in_a_cell:
        line = [arb(-cell * (cell + 1) * step * step), arb((2 * cell + 1) * step)]
        result = model.through(line, arb(0))
    else:
        result = (model * model).plus(*gap)
    least, most = (arb(phi_value(x, atom.levels)) for x in (start, end))
    return _Value(result, least.lower(), most.upper())


def digits_for(error: float) -> int:
    """How many decimal places must be resolved to see an error of this size."""
    return min(MOST_DIGITS, max(3, math.ceil(-math.log10(error)))) if 0 < error < math.inf else 6


def _space_for(atoms: list[Atom], inputs: Sequence[Atom], digits: int) -> Space:
    variables = len(set(inputs).intersection(atoms)) or len(inputs)
    if variables <= 1:
        return Space(len(inputs), min(16, digits + 4), 2)
    # A polynomial of modest degree is kept whole, since its highest terms must cancel.
    degrees: dict[Atom, float] = dict.fromkeys(inputs, 1)
    for atom in atoms:
        if atom not in degrees:
            own = [max((degrees[a] for a in form.terms), default=0) for form in atom.arguments]
            growth = 2 if isinstance(atom, Chord) else 1 if isinstance(atom, Product) else 1e3
            degrees[atom] = growth * sum(own)
    if atoms and variables > 3 and (degree := max(degrees.values())) <= _HIGHEST_POLYNOMIAL_DEGREE:
        return Space(len(inputs), int(degree), int(degree))
    degree = min(12, digits + 1) if variables == 2 else min(6, digits) if variables == 3 else 3
    return Space(len(inputs), max(3, degree), 1)
