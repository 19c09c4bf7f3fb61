"""A term on any cell as a patch: its shallow neurons summed first, and the rest interpolated.

Establishes: on the cell, the term is within the patch's radius of its Chebyshev polynomial. The
term is split exactly into a sum of neurons, expanded as one series with a bounded tail, and a rest,
interpolated with a bounded error. The radii add. A patch also holds on each half of its cell.
"""

from functools import partial
from math import ceil
from typing import Any, NamedTuple

from flint import acb, arb, fmpq

from nnalg.algebra.layers.activations import Gained
from nnalg.passes.values.complex.neuron_sums import NeuronSum, WeightedNeuron
from nnalg.scalars import exact
from nnalg.scalars.balls import Ball
from nnalg.scalars.complex import tensors
from nnalg.scalars.complex.gaussian import parts_of
from nnalg.scalars.complex.tensors import log2
from nnalg.scalars.exact import ZERO, Exact
from nnalg.scalars.functions.unary import LOG
from nnalg.support import limits
from nnalg.support.clock import Clock
from nnalg.support.threads import working_precision
from nnalg.verify.complex.patches.chebyshev import interpolant
from nnalg.verify.complex.patches.patch import Patch
from nnalg.verify.complex.rectangles import Cell, Region, enclosing
from nnalg.verify.complex.terms.term_balls import TermBalls, is_whole, weight_balls
from nnalg.verify.complex.terms.term_graph import Term, postorder, weighted_sum
from nnalg.verify.search.decide import BoxDecision, Settled, Split, Stop

_CANCELLING_NEURONS, _CANCELLING_WEIGHT = 16, 1000
#: The points at which a term is first evaluated, to learn its size.
PROBES = 4
_WORK_PER_MODEL = 5e-4
_SMALLEST_GOAL = arb(2) ** -900


class PatchModel(NamedTuple):
    """The term is `patch`. It is also `settled` plus `rest`, which smaller cells model anew."""

    patch: Patch
    settled: Patch | None
    rest: Term | None
    cut_axes: frozenset[int]


class PatchModels:
    """Patches whose errors aim at 2^-sharpness of the term's own size."""

    def __init__(self, region: Region, clock: Clock, sharpness: int = 10) -> None:
        self.region, self.clock, self._sharpness = region, clock, sharpness
        self._goals: dict[Term, arb] = {}
        self._values: dict[tuple[Term, tuple[Exact, ...]], Any] = {}
        self._bits: dict[Term, int] = {}
        self._nested: dict[Term, list[Term]] = {}
        self._radicands: dict[Term, list[Term]] = {}

    def value(self, term: Term, values: list[Exact]) -> Any:
        """The term at a point: a ball of 20 good bits unless it is tiny, or a condition's truth."""
        key = term, tuple(values)
        if key not in self._values:
            self._values[key] = self._value(term, values)
        return self._values[key]

    def _value(self, term: Term, values: list[Exact]) -> Any:
        if term not in self._bits:
            with working_precision(64):
                sums = [weight_balls(part) for part in postorder([term]) if part.kind == "sum"]
                sizes = [log2(abs(v)) for constant, weights in sums for v in (constant, *weights)]
            self._bits[term] = 128 + ceil(max([0, *sizes]))
        for extra in (0, 256, 1024 + 2 * self._bits[term]):
            self.clock.check()
            with working_precision(min(self._bits[term] + extra, limits.PRECISION_BITS)):
                value = TermBalls([exact.to_ball(entry) for entry in values])(term)
            if isinstance(value, bool) or (value is not None and value.rel_accuracy_bits() > 20):
                break
        return value

    def model(self, term: Term, cell: Cell) -> PatchModel:
        key = (self, term)
        if key not in cell.notes:
            cell.notes[key] = self._model(term, cell)
        model: Any = cell.notes[key]
        return PatchModel(*model)

    def enclosure(self, term: Term, cell: Cell) -> acb:
        center, radius = self.model(term, cell).patch.disc()
        return acb(arb(center.real, radius), arb(center.imag, radius))

    def ranges(self, root: Term, cell: Cell) -> TermBalls:
        """Ball arithmetic on the cell, but with patches for the networks that would drown it."""
        if root not in self._nested:
            stops = postorder(root.args, lambda term: () if _cancels(term) else term.args)
            self._nested[root] = list(filter(_cancels, stops))
            self._radicands[root] = list(filter(None, map(_affine_radicand, postorder([root]))))
        known: dict[Term, Ball] = {term: self.enclosure(term, cell) for term in self._nested[root]}
        # Rounding would push a side that lies on a branch cut across it.
        sharper = {term: _affine_ball(term, cell) for term in self._radicands[root]}
        return TermBalls(cell.balls(), known, sharper)

    def is_real(self, root: Term) -> bool:
        """Whether the term's form shows it to be real on the whole region."""
        real: set[Term] = set()
        for term in postorder([root]):
            args = term.args[1:] if term.kind == "choice" else term.args
            if term.kind == "input":
                is_real = term.data in self.region.real_inputs
            else:
                is_real = _is_always_real(term) or (_keeps_reals(term) and real.issuperset(args))
            if is_real:
                real.add(term)
        return root in real

    def real_span(self, term: Term) -> tuple[Exact, Exact] | None:
        """The exact ends of an affine term's values, if those are all real."""
        cell = self.region.cell
        if cell is None or not term.is_affine:
            return None
        if any({2 * part.data, 2 * part.data + 1} <= cell.axes for part in term.spread()[1]):
            return None
        real, imaginary = _spans(term, cell)
        return None if any(imaginary) else real

    def stays_outside_disc(self, term: Term, radius: fmpq) -> bool:
        """Whether |term| >= radius on the whole region is proved."""
        cell = self.region.cell
        if cell is None:
            return False
        if term.is_affine and _spans(term, cell)[0][0] >= radius:
            return True

        def examine(part: Cell) -> Settled | Split[Cell] | Stop[None]:
            model = self.model(term, part)
            if model.patch.least_size() >= arb(radius):
                return Settled()
            axis = split_axis(model, part)
            return Stop() if axis is None or part.depth > 30 else Split(part.halves(axis))

        return BoxDecision(cell, partial(map, examine)).run(self.clock, 256).is_proved

    def _goal(self, term: Term) -> arb:
        if term not in self._goals:
            values = [self.value(term, self.region.inside(p)) for p in self.region.samples(PROBES)]
            largest = max((v.abs_lower() for v in values if v.is_finite()), default=arb(0))
            goal = largest / 2**self._sharpness if largest > 0 else arb(2) ** -(8 * self._sharpness)
            self._goals[term] = goal.max(_SMALLEST_GOAL).lower()
        return self._goals[term]

    def _model(self, term: Term, cell: Cell) -> PatchModel:
        self.clock.spend(_WORK_PER_MODEL)
        settled, rest = None, term
        if cell.parent is not None:
            _, settled, inherited, _ = self.model(term, cell.parent)
            settled = settled and settled.half(cell.axis, cell.side)
            if inherited is None:
                assert settled is not None
                return PatchModel(settled, settled, None, frozenset())
            rest = inherited
        goal = self._goal(term)
        neuron_sum, rest = _split(rest, cell, goal)
        summed = neuron_sum.chebyshev(goal, self.clock) if neuron_sum else None
        with working_precision(128):
            coefficients, error, cut_axes = interpolant(
                rest, cell, self.ranges(rest, cell), goal, self.clock
            )
        is_settled = error <= 2 * goal
        if summed is not None:
            with working_precision(128 + max(0, -ceil(log2(goal)))):
                coefficients, error = (
                    tensors.added(summed[0], coefficients),
                    summed[1] + error,
                )
        patch = Patch.from_balls(coefficients, error)
        patch = settled + patch if settled else patch
        if is_settled:
            return PatchModel(patch, patch, None, frozenset())
        if summed is not None:
            own = Patch.from_balls(*summed)
            settled = settled + own if settled else own
        return PatchModel(patch, settled, rest, cut_axes)


def split_axis(model: PatchModel, cell: Cell) -> int | None:
    """Across which axis to cut the cell for a tighter range of the term."""
    patch = model.patch
    if model.rest is not None and not patch.radius * 4 < patch.disc()[1]:
        return cell.widest(model.cut_axes) if model.cut_axes & cell.axes else cell.widest(cell.axes)
    return patch.busiest_axis() if patch.coefficients.size > 1 else None


def _split(term: Term, cell: Cell, goal: arb) -> tuple[NeuronSum | None, Term]:
    """The neurons on the inputs whose series converge on the cell, and all the rest."""
    constant, weights = term.spread()
    shallow = [part for part in weights if part.kind == "neuron" and part.args[0].is_affine]
    neuron_sum = NeuronSum(
        [_weighted_neuron(part, weights[part], len(cell.box) // 2) for part in shallow], cell.box
    )
    too_slow = (
        cell.depth < 2 * len(cell.axes)
        and not neuron_sum.tail(neuron_sum.order(goal)) < goal * 2**20
    )
    if len(neuron_sum.left_out) == len(shallow) or too_slow:
        return None, term
    summed = set(shallow) - {shallow[index] for index in neuron_sum.left_out}
    return neuron_sum, weighted_sum(constant, {p: w for p, w in weights.items() if p not in summed})


def _weighted_neuron(neuron: Term, amplitude: Exact, inputs: int) -> WeightedNeuron:
    bias, weights = neuron.args[0].spread()
    by_input = {part.data: weight for part, weight in weights.items()}
    return WeightedNeuron(
        amplitude, neuron.data, tuple(by_input.get(i, ZERO) for i in range(inputs)), bias
    )


def _cancels(term: Term) -> bool:
    if term.kind != "sum":
        return False
    weights = [
        w
        for part, w in term.spread()[1].items()
        if part.kind == "neuron" and part.args[0].is_affine
    ]
    is_large = (abs(exact.to_float(weight)) > _CANCELLING_WEIGHT for weight in weights)
    return len(weights) >= _CANCELLING_NEURONS or any(is_large)


def _is_always_real(term: Term) -> bool:
    is_a_real_neuron = term.kind == "neuron" and not term.data.is_complex
    return is_a_real_neuron or term.kind in ("axis", "abs", "re", "im", "max", "undefined")


def _keeps_reals(term: Term) -> bool:
    if term.kind == "sum":
        return not any(map(exact.is_complex, (term.data[0], *term.data[1])))
    if term.kind == "neuron":
        return isinstance(term.data, Gained)
    if term.kind == "power":
        return is_whole(term.data)
    if term.kind == "function":
        return term.data.is_analytic and term.data.domain == (None, None)
    return term.kind in ("product", "conj", "choice", "sign")


def _affine_radicand(term: Term) -> Term | None:
    has_cut = term.data == LOG or (term.kind == "power" and not is_whole(term.data))
    return term.args[0] if has_cut and term.args[0].is_affine else None


def _affine_ball(term: Term, cell: Cell) -> Ball:
    real, imaginary = (enclosing(*span) for span in _spans(term, cell))
    return real if imaginary.is_zero() else acb(real, imaginary)


def _spans(term: Term, cell: Cell) -> list[tuple[Exact, Exact]]:
    """The exact ends of an affine term's real part, and of its imaginary part."""
    constant, weights = term.spread()
    middles, reaches = list(parts_of(constant)), [ZERO, ZERO]
    for part, weight in weights.items():
        real, imaginary = parts_of(weight)
        sides = cell.box[2 * part.data : 2 * part.data + 2]
        for index, slopes in enumerate([(real, -imaginary), (imaginary, real)]):
            for slope, (center, half) in zip(slopes, sides, strict=True):
                middles[index] += slope * center
                reaches[index] += abs(slope) * half
    return [(mid - reach, mid + reach) for mid, reach in zip(middles, reaches, strict=True)]
