"""Taylor models of degree one in floats, for values and gradients on many boxes at once.

Establishes: with its box scaled to t in [-1, 1]^d, each value is within `radius` of an affine
function of t. Values go forward through the atoms, and derivatives go back by the chain rule. A
ReLU lies between two parallel lines, and a smooth function leaves a tangent by Lagrange's
remainder, taken in balls. Each operation adds a share of its terms' sizes to the radius, which
pays for rounding in any order of summation. What overflows becomes NaN, and counts as unbounded.
"""

from collections.abc import Sequence
from functools import cache, partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import sympy as sp
from flint import arb

from nnalg.algebra.flow import Values
from nnalg.algebra.layers.activations import Activation
from nnalg.scalars import exact
from nnalg.scalars.exact import ZERO, Exact
from nnalg.scalars.functions.unary import SOFTPLUS, UnaryFunction
from nnalg.support.clock import Clock, spend
from nnalg.support.threads import cached_property, working_precision
from nnalg.verify.measures.layer_norms import gradient_lengths
from nnalg.verify.real.circuits.circuit import Circuit
from nnalg.verify.real.circuits.forms import Atom, Form, Input
from nnalg.verify.real.linear.lines import ROUNDOFF, UNDERFLOW, lines_around
from nnalg.verify.real.linear.matrices import AtomLevels
from nnalg.verify.real.problem import Problem

#: Tangents touch at multiples of a power of two, so that boxes share them. This is the least.
_FINEST_EXPONENT = -8
_LARGEST_MULTIPLE = 2.0**40
_LANDMARKS = sorted({sign * x for sign in (1, -1) for x in (0, 0.25, 0.5, 0.75, 1, 1.5, 2, 4)})
_MOST_INPUTS_WITH_SLOPES = 1000


class FirstOrder(NamedTuple):
    #: (boxes, values)
    centre: np.ndarray
    #: (inputs, boxes, values)
    slopes: np.ndarray
    radius: np.ndarray

    @property
    def spread(self) -> np.ndarray:
        return np.asarray(abs(self.slopes).sum(axis=0) + self.radius)

    @property
    def size(self) -> np.ndarray:
        return np.asarray(abs(self.centre) + self.spread)


class FirstOrderBounds:
    """Its boxes are parts of the unit cube, which stands for the problem's ranges.

    They come as arrays of (boxes, 2, inputs): the centres, and the half widths.
    """

    method = "first-order enclosures"

    def __init__(self, problem: Problem, formulas: Sequence[sp.Expr]) -> None:
        circuit = problem.circuit(_FewKinksCircuit)
        self.forms = tuple(map(circuit.form, formulas))
        self._levels = levels = AtomLevels(problem.inputs, self.forms, problem.clock)
        self._rows = levels.rows(self.forms)
        self._low, self._width = np.array(
            [[exact.to_float(low), exact.to_float(high - low)] for low, high in problem.box()]
        ).T
        self.rounding = 2 * (sum(levels.widths) + 16) * ROUNDOFF
        self.atoms = sum(levels.widths[1:])
        self._work = 1e-7 * sum(levels.widths) + 2e-10 * levels.weights
        self.batch = int(np.clip(0.01 / (self._work * (len(self._low) + 3)), 1, 512))
        self._tangents = cache(_tangents)
        reading = (rows.blocks[0] for rows in levels.arguments if 0 in rows.blocks)
        self._influence = sum((abs(block).sum(axis=0) for block in reading), 0 * self._low)

    @cached_property
    def gradient_lengths(self) -> list[float]:
        """For each form, a bound on the 2-norm of its gradient that needs no boxes."""
        return gradient_lengths(self._levels, self._rows)

    @property
    def whole(self) -> np.ndarray:
        return np.full((1, 2, len(self._low)), 0.5)

    def halves(self, boxes: np.ndarray) -> np.ndarray:
        """(boxes, 2, 2, inputs). Each is cut across the input that moves the neurons most."""
        axes = (boxes[:, 1] * self._width * self._influence).argmax(axis=1)
        parts, each = np.stack([boxes, boxes], axis=1), np.arange(len(boxes))
        parts[each, :, 1, axes] /= 2
        parts[each, :, 0, axes] += parts[each, :, 1, axes] * [-1, 1]
        return parts

    @staticmethod
    def can_halve(boxes: np.ndarray) -> np.ndarray:
        """Below this, the centres of the halves might be rounded."""
        return np.asarray(boxes[:, 1].min(axis=1) > 2.0**-45)

    @np.errstate(all="ignore")
    def values(self, boxes: np.ndarray) -> FirstOrder:
        values, _ = self._forward(boxes)
        return self._mapped(values, self._rows.blocks, self._rows.constants)

    @np.errstate(all="ignore")
    def gradients(
        self, boxes: np.ndarray, output: int, assumed: np.ndarray
    ) -> tuple[FirstOrder, np.ndarray]:
        """The partial derivatives, where each ReLU is on (1) or off (-1) as `assumed`.

        With them comes what is proved of each atom: 1 or -1 as above, 0 if it is a ReLU that may
        be either, and 1 if it is smooth.
        """
        values, arguments = self._forward(boxes)
        levels, count = self._levels, len(boxes)
        splits = np.cumsum(levels.widths[1:-1], dtype=int)
        proved = np.ones((count, self.atoms), np.int8)
        by_level = [np.split(states, splits, axis=1) for states in (proved, assumed)]
        adjoints: dict[int, FirstOrder] = {}
        for level in range(len(levels.widths) - 1, -1, -1):
            above = {
                other: levels.arguments[other].blocks[level].T
                for other in adjoints
                if level in levels.arguments[other].blocks
            }
            block = self._rows.blocks.get(level)
            direct = np.zeros(levels.widths[level]) if block is None else block[output]
            adjoint = self._mapped({0: values[0], **adjoints}, above, direct)
            for function, own in levels.functions[level].items():
                outer, argument = _columns(adjoint, own), _columns(arguments[level], own)
                if function is None:
                    low, high = self._ends(argument)
                    states = by_level[0][level - 1][:, own] = 1 * (low > 0) - (high < 0)
                    states = np.where(states, states, by_level[1][level - 1][:, own])
                    _store(adjoint, own, self._switched(outer, states))
                else:
                    _store(adjoint, own, self._product(outer, self._smooth(function, 1, argument)))
            adjoints[level] = adjoint
        return adjoints[0], proved

    def _forward(self, boxes: np.ndarray) -> tuple[dict[int, FirstOrder], dict[int, FirstOrder]]:
        """The atoms of each level, and their arguments."""
        centre, half = self._low + self._width * boxes[:, 0], self._width * boxes[:, 1]
        radius = 0 * half + self.rounding * (abs(self._low) + self._width) + UNDERFLOW
        if half.any() and len(self._low) <= _MOST_INPUTS_WITH_SLOPES:
            start = FirstOrder(centre, np.eye(len(self._low))[:, None] * half, radius)
        else:
            start = FirstOrder(centre, np.empty((0, *half.shape)), radius + half)
        spend(4e-4 * len(self._levels.widths) + len(boxes) * (len(start.slopes) + 3) * self._work)
        values, arguments = {0: start}, {}
        for level, rows in enumerate(self._levels.arguments[1:], start=1):
            arguments[level] = self._mapped(values, rows.blocks, rows.constants)
            values[level] = FirstOrder(*map(np.empty_like, arguments[level]))
            for function, own in self._levels.functions[level].items():
                apply = self._relu if function is None else partial(self._smooth, function, 0)
                _store(values[level], own, apply(_columns(arguments[level], own)))
        return values, arguments

    def _mapped(
        self, values: dict[int, FirstOrder], blocks: dict[int, np.ndarray], constants: np.ndarray
    ) -> FirstOrder:
        inputs, count, _ = values[0].slopes.shape
        centre = np.tile(constants, (count, 1))
        slopes, radius = np.zeros((inputs, *centre.shape)), self.rounding * abs(centre)
        for level, block in blocks.items():
            own = values[level]
            centre += own.centre @ block.T
            slopes += own.slopes @ block.T
            radius += (own.radius + self.rounding * own.size) @ abs(block.T)
        return FirstOrder(centre, slopes, radius * (1 + self.rounding) + UNDERFLOW)

    def _ends(self, value: FirstOrder) -> tuple[np.ndarray, np.ndarray]:
        reach = value.spread + self.rounding * value.size
        return value.centre - reach, value.centre + reach

    def _linear(
        self, value: FirstOrder, slope: np.ndarray, offset: np.ndarray, error: np.ndarray
    ) -> FirstOrder:
        size = abs(slope) * value.size + abs(offset) + error
        radius = abs(slope) * value.radius + error + self.rounding * size + UNDERFLOW
        return FirstOrder(slope * value.centre + offset, slope * value.slopes, radius)

    def _relu(self, value: FirstOrder) -> FirstOrder:
        lines = lines_around(None, *self._ends(value))
        return self._linear(value, lines.high_slope, lines.high_offset / 2, lines.high_offset / 2)

    def _switched(self, value: FirstOrder, states: np.ndarray) -> FirstOrder:
        """Times the slope of a ReLU: 1, 0, or either."""
        low, high = self._ends(value)
        low, high = np.minimum(low, 0) * (states == 0), np.maximum(high, 0) * (states == 0)
        return self._linear(value, 1.0 * (states > 0), (low + high) / 2, (high - low) / 2)

    def _product(self, first: FirstOrder, second: FirstOrder) -> FirstOrder:
        size = abs(first.centre) * second.radius + abs(second.centre) * first.radius
        size += first.spread * second.spread + self.rounding * first.size * second.size
        slopes = first.centre * second.slopes + second.centre * first.slopes
        return FirstOrder(first.centre * second.centre, slopes, size + UNDERFLOW)

    def _smooth(self, function: UnaryFunction, order: int, value: FirstOrder) -> FirstOrder:
        """The function, or its derivative, around the nearest multiple of a suitable step."""
        spread = value.spread + self.rounding * value.size
        exponent = np.maximum(np.frexp(spread)[1] - 2, _FINEST_EXPONENT)
        multiple = np.round(np.ldexp(value.centre, -exponent))
        is_lost = ~((abs(multiple) < _LARGEST_MULTIPLE) & (spread < 1e100))
        keys, positions = np.unique(
            np.where(is_lost, 0, multiple * 4096 + exponent + 2048), return_inverse=True
        )
        rows = np.array([self._tangents(function, key) for key in keys.astype(int).tolist()])
        height, slope, blur, sag, rise, least, most = np.moveaxis(rows[positions, order], -1, 0)
        touch = np.ldexp(multiple, exponent)
        square = (spread + abs(value.centre - touch)) ** 2
        low, high = sag * square, rise * square
        error = (high - low) / 2 + blur + self.rounding * (abs(height) + abs(slope * touch))
        is_flat = ~(error < (most - least) / 2)
        return self._linear(
            value,
            np.where(is_flat, 0, slope),
            np.where(is_flat, (least + most) / 2, height - slope * touch + (low + high) / 2),
            np.where(is_lost, np.nan, np.where(is_flat, (most - least) / 2, error)),
        )


def _columns(value: FirstOrder, columns: list[int]) -> FirstOrder:
    return FirstOrder(*(array[..., columns] for array in value))


def _store(whole: FirstOrder, columns: list[int], part: FirstOrder) -> None:
    for array, own in zip(whole, part, strict=True):
        array[..., columns] = own


def _tangents(function: UnaryFunction, key: int) -> np.ndarray:
    """Rows for the function and its derivative, near a multiple of a step that the key gives.

    Each has the height and slope there, and what their balls add to the error; then bounds on half
    the second derivative, taken with 0; then bounds on the values. All hold for five steps to
    either side.
    """
    spend(1e-4)
    multiple, exponent = divmod(key, 4096)
    step, missing = 2.0 ** max(exponent - 2048, _FINEST_EXPONENT), np.full((2, 7), np.nan)
    low, high = (multiple - 5) * step, (multiple + 5) * step
    cuts = [low, *(x for x in _LANDMARKS if low < x < high and step > 0.01), high]
    with working_precision(128):
        at = function.series(arb(multiple * step), 3)
        around = [function.series(arb(a).union(arb(b)), 4) or [] for a, b in pairwise(cuts)]
        if at is None or not all(around):
            return missing
        blur = 4 * float(sum((term.rad() for term in at), arb(0)).upper()) * (1 + 5 * step)
        ends = np.array([[[float(c.lower()), float(c.upper())] for c in own] for own in around])
    least = np.nextafter(ends[:, :, 0].min(axis=0), -np.inf)
    most = np.nextafter(ends[:, :, 1].max(axis=0), np.inf)
    sag, rise = np.minimum(least, 0), np.maximum(most, 0)
    first, second, third = map(float, at)
    return np.array(
        [
            [first, second, blur, sag[2], rise[2], least[0], most[0]],
            [second, 2 * third, blur, 3 * sag[3], 3 * rise[3], least[1], most[1]],
        ]
    )


class _FewKinksCircuit(Circuit):
    """Rounded bounds cannot show that two kinks coincide, or that one lies on a face of the box."""

    def __init__(self, inputs: Sequence[Input], clock: Clock) -> None:
        super().__init__(inputs, clock)
        self._ends: dict[Atom, list[Exact]] = {
            atom: [*map(exact.from_sympy, atom.ends or ())] for atom in inputs
        }
        self._relus: dict[Form, Form] = {}

    def activate(self, activation: Activation, values: Values) -> Sequence[Form]:
        if activation == "softplus":
            return [self.smooth(SOFTPLUS, value) for value in values]
        return super().activate(activation, values)

    def relu(self, value: Form) -> Form:
        if value.terms and self._ends.keys() >= value.terms.keys():
            ends = [sorted(w * end for end in self._ends[a]) for a, w in value.terms.items()]
            low, high = (sum(own, value.constant) for own in zip(*ends, strict=True))
            if low >= ZERO or high <= ZERO:
                return value if low >= ZERO else Form()
        if (mirror := self._relus.get(-value)) is not None:
            return value + mirror
        return self._relus.setdefault(value, super().relu(value))
