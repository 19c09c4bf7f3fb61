"""Preparing forms for enclosures on a box: stable neurons go, and squares and norms are found.

Establishes: at each point of the box, the result equals the original form for some values of its
`Noise` atoms, which are unknowns within known intervals. So bounds on the result hold for the
original. Samples suggest which neurons keep their sign and which chains of folds stay in range, and
an enclosure proves each suggestion before it is used.
"""

from collections.abc import Sequence
from functools import cache

import numpy as np

from nnalg.scalars.exact import ZERO, Exact
from nnalg.support.clock import Clock
from nnalg.support.errors import LimitError, Undecided
from nnalg.verify.real.circuits.circuit import Circuit
from nnalg.verify.real.circuits.forms import (
    Atom,
    Chord,
    Form,
    Input,
    Noise,
    Product,
    Relu,
    Smooth,
    atoms_under,
    has_irrational_weights,
)
from nnalg.verify.real.circuits.rewriting import NormalCircuit
from nnalg.verify.real.circuits.sampling import FloatSamples, points_near_poles, random_points
from nnalg.verify.real.enclosures.curves import Curves
from nnalg.verify.real.enclosures.folds import FoldReader, Interval
from nnalg.verify.real.enclosures.narrowing import NarrowingBounds
from nnalg.verify.real.enclosures.rotations import RotationReader
from nnalg.verify.real.enclosures.staged_bounds import Stages
from nnalg.verify.real.enclosures.taylor_bounds import MOST_DIGITS, TaylorBounds, digits_for
from nnalg.verify.real.exact_pieces import as_hinges, linear_part
from nnalg.verify.real.range_bounds import SIDES, Refinement, Total
from nnalg.verify.search.boxes import Box, float_below

_SAMPLES = 900
_MANY_NEURONS, _MOST_PIECES = 25, 1000
# Neurons that only just never switch are rarely worth a long proof, but the root of a square is.
_WORK_FOR_A_NEURON, _WORK_FOR_A_ROOT = 400, 8000


class Simplifier:
    """Each form that it returns equals the original on the box, for some values of its noise.

    Samples guess which neurons never switch. Each guess is used only once it is proved.
    """

    def __init__(
        self,
        inputs: Sequence[Input],
        box: Box,
        clock: Clock,
        error_scale: float,
        size: float = 1,
        targets: Sequence[Form] = (),
    ) -> None:
        """Errors of about `error_scale` must be resolved, in values of about `size`.

        `targets` are the forms that the network is meant to compute.
        """
        self._inputs, self._box, self._clock = inputs, box, clock
        self.digits = digits_for(error_scale / size)
        landmarks = points_near_poles(inputs, box, targets)
        points = random_points(box, _SAMPLES, np.random.default_rng(0))
        self._samples = FloatSamples(inputs, np.hstack([points, landmarks]))
        self._circuit = NormalCircuit(inputs, clock)
        self._images: dict[Atom, Form] = {atom: atom.form for atom in inputs}
        self._without_stable = cache(lambda form: form.replaced(self._images.__getitem__))
        self._normalised = cache(Form.normalised)
        self._exact_range = cache(self._find_exact_range)
        self._sampled_range = cache(self._find_sampled_range)
        reading = Circuit(inputs, clock)
        self._reader = FoldReader(reading, self._samples, self._stays_within)
        self._harmless = 4 * error_scale
        self._curves = Curves()
        self.stages = Stages(inputs, box, self._curves, clock, self.digits, landmarks)
        self._rotations = RotationReader(self._circuit, self.stages.linear_range)
        self._staged = cache(self.stages.total)
        # One bounder serves all the neurons, so that each atom is enclosed once on each box.
        # In one variable full accuracy is cheap, and the short cells at a cusp need it.
        shared = TaylorBounds(inputs, box, [], clock, 3 if inputs[1:] else MOST_DIGITS)
        self._direct = cache(lambda form: Total([Refinement(shared, form, box)]))
        self.stable_neurons = 0
        self._rotations.follow(targets)
        self.stages.follow([self.simplified(target) for target in targets])

    def steps(self) -> list[str]:
        """What was done, for the explanation of a proof."""
        done = {
            "{} neuron(s) were proved never to switch on the ranges.": self.stable_neurons,
            "{} chain(s) of folds became a square and a bounded gap.": self._reader.squares,
            "{} chain(s) of rotations became a norm and a bounded gap.": self._rotations.count,
            "{} stage(s) were bounded against the matching part of the target.": self.stages.count,
            "Polynomials with remainders were carried through the expression.": 1,
        }
        return [sentence.format(count) for sentence, count in done.items() if count]

    def gains_by(self, staged: Total) -> bool:
        """Whether going by stages gave smaller problems than the whole box."""
        sizes = [len(part.worst_box(1)) for part in staged.parts]
        return bool(self.stages.count or sizes[1:]) or max(sizes, default=0) < len(self._box)

    def refinement(self, form: Form) -> Refinement:
        """Bounds on a simplified form over the whole box, ready to be tightened."""
        inputs, box = self._inputs, self._box
        bounder = NarrowingBounds(inputs, box, form, self._curves, self._clock, self.digits)
        return Refinement(bounder, form, box)

    def simplified(self, form: Form) -> Form:
        try:
            for atom in atoms_under([form], self._images.__contains__):
                if atom not in self._images:
                    self._clock.check()
                    self._images[atom] = self._image(atom)
            return self._curves.gathered(
                self._reader.read(self._without_stable(form), self._harmless)
            )
        except RecursionError:
            raise Undecided("the network is too deep for enclosures") from None

    def _image(self, atom: Atom) -> Form:
        arguments = [self._without_stable(argument) for argument in atom.arguments]
        if isinstance(atom, Relu):
            return self._neuron(atom, arguments[0])
        if isinstance(atom, Chord):
            image = self._circuit.chord(arguments[0], atom.levels)
        elif isinstance(atom, Product):
            image = self._circuit.product(*arguments)
        elif isinstance(atom, Smooth):
            image = self._circuit.smooth(atom.function, arguments[0])
        else:
            image = self._circuit.copy(atom, arguments)
        for inner in image.terms:  # Reading in order keeps the recursion shallow.
            for argument in inner.arguments:
                self._reader.read(argument)
        return image

    def _neuron(self, atom: Relu, argument: Form) -> Form:
        value = argument - atom.knot
        if value.terms:
            low, high = self._sampled_range(argument)
            knot, blur = float_below(atom.knot), (high - low) * 1e-8
            if low - knot >= -blur or high - knot <= blur:
                is_on = bool(high - knot > knot - low)
                if is_on and self._inputs[1:] and (norm := self._rotations.read(value)):
                    return norm
                scale, base, offset = self._normalised(argument)
                edge = offset + atom.knot / scale
                interval = (edge, None) if is_on == (scale > 0) else (None, edge)
                if self._reader.proves_within(base, interval):
                    self.stable_neurons += 1
                    return value if is_on else Form()
        return self._circuit.relu(value)

    def _find_sampled_range(self, form: Form) -> tuple[float, float]:
        # Steep relus cancel each other, and only as one curve do they keep their digits.
        values = self._samples(self._curves.gathered(form))
        return values.min(), values.max()

    def _find_exact_range(self, form: Form) -> tuple[Exact, Exact] | None:
        others = [atom for atom in atoms_under([form]) if not isinstance(atom, Relu)]
        if len(others) != 1 or others[0] not in self._inputs or has_irrational_weights([form]):
            return None
        ends = self._box[self._inputs.index(others[0])]
        try:
            functions = as_hinges([form], *ends, _MOST_PIECES, self._clock)
        except LimitError:
            return None
        return linear_part(form, functions).extremes(*ends)

    def _range_with_squares(self, form: Form) -> tuple[Exact, Exact] | None:
        """Each square v^2 is its tangent at the middle c of v's exact range, plus (v - c)^2."""
        low = high = ZERO
        for atom, weight in list(form.terms.items()):
            if isinstance(atom, Noise):
                form, ends = form - atom.form * weight, (atom.low, atom.high)
            elif isinstance(atom, Product) and atom.arguments[0] == (root := atom.arguments[1]):
                if not (span := self._exact_range(root)):
                    return None
                middle, ends = (span[0] + span[1]) / 2, (ZERO, (span[1] - span[0]) ** 2 / 4)
                form += (root * (2 * middle) - middle**2 - atom.form) * weight
            else:
                continue
            low, high = low + weight * ends[weight < 0], high + weight * ends[weight > 0]
        span = self._exact_range(form)
        return span and (span[0] + low, span[1] + high)

    def _stays_within(self, form: Form, interval: Interval, is_root: bool) -> bool:
        goals = {
            side: end for side, end in zip(SIDES[::-1], interval, strict=True) if end is not None
        }
        if all(isinstance(atom, Input) for atom in form.terms):
            return not _unmet(goals, self.stages.linear_range(form))
        # In one variable, many neurons are quicker to sweep than to enclose.
        if len(atoms_under([form])) >= _MANY_NEURONS:
            if span := self._exact_range(form):
                return not _unmet(goals, span)
            if (span := self._range_with_squares(form)) and not _unmet(goals, span):
                return True
        form = self._curves.gathered(form)
        values = self._samples(form)
        room = min(float_below(side * end) - (side * values).max() for side, end in goals.items())
        if room < 0:
            return False
        is_roomy = len(goals) == 1 and room > np.ptp(values) / 100
        work = _WORK_FOR_A_ROOT if is_root or is_roomy else _WORK_FOR_A_NEURON

        def beyond(total: Total, work: float) -> dict[int, Exact]:
            ends = goals.items()
            return {s: end for s, end in ends if not total.reaches(s, float_below(s * end), work)}

        if len(self._inputs) == 1:
            return not beyond(self._direct(form), work)
        if len(goals) == 1:
            goals = beyond(self._staged(form), work)
        if goals and (span := self.stages.followed_range(form)):
            goals = _unmet(goals, span)
            if not is_root:
                return not goals
        goals = goals and beyond(self._staged(form), work)
        return not (goals and beyond(self._direct(form), work if is_root else _WORK_FOR_A_NEURON))


def _unmet(goals: dict[int, Exact], span: tuple[Exact, Exact]) -> dict[int, Exact]:
    """The ends, each under its side, that the span passes."""
    return {side: end for side, end in goals.items() if side * span[side > 0] > side * end}
