"""Deciding inequalities that are sharp at a point, by the monotonicity test on exact boxes.

Establishes: a form that is continuous on a box, and whose derivative along an axis keeps its sign
there, is least on one face of the box. So its sign on that face settles the box, and at a corner
that sign is computed exactly. The derivative's sign comes from a Taylor model, from exact
intervals, or from the same test. Forms are piecewise analytic, so a kink does no harm.
"""

from collections.abc import Callable, Generator, Iterator
from functools import cache, lru_cache
from itertools import count
from typing import NamedTuple

import numpy as np
import sympy as sp
from flint import fmpq

from nnalg.scalars import exact
from nnalg.scalars.exact import ONE, ZERO, Exact
from nnalg.scalars.functions.unary import STEP, UnaryFunction
from nnalg.support.clock import OutOfTime
from nnalg.support.errors import Undecided
from nnalg.verify.proof import Proof, proved
from nnalg.verify.real.circuits.circuit import Circuit
from nnalg.verify.real.circuits.conditions import Condition, Sign, forms_in
from nnalg.verify.real.circuits.forms import Atom, Form, Product, Relu, Smooth, atoms_under
from nnalg.verify.real.circuits.sampling import FloatSamples, random_points
from nnalg.verify.real.closed_forms.identities import same_sign
from nnalg.verify.real.closed_forms.intervals import ExactBox, ExactIntervals, Face
from nnalg.verify.real.enclosures.taylor_bounds import TaylorBounds
from nnalg.verify.real.problem import Problem
from nnalg.verify.search.boxes import Box, rational_bounds
from nnalg.verify.search.decide import BoxDecision, Settled, Split, Stop

_METHOD = "monotonicity"
# The highest derivative that is tried, in one variable and in several.
_ORDERS = 6, 2
_MOST_CUTS_PER_AXIS, _MOST_BOXES, _MOST_ATOMS = 14, 2000, 150
_PI, _U = exact.from_sympy(sp.pi), sp.Dummy("u", real=True)


class _DeepBox(NamedTuple):
    ends: ExactBox
    depth: int


class MonotonicityTest:
    """Depth first, so that a point where it fails ends it soon."""

    def __init__(self, problem: Problem, condition: Condition) -> None:
        self._problem, self._condition, self._inputs = problem, condition, problem.inputs
        self._circuit, forms = Circuit(problem.inputs, problem.clock), forms_in(condition)
        self._taylor = TaylorBounds(problem.inputs, problem.box(1), forms, problem.clock)
        self._intervals = lru_cache(64)(lambda box: ExactIntervals(self._inputs, box))
        self._left_out = _faces_where_true(condition)
        self._same_sign = cache(lambda form: same_sign(form, self._inputs, problem.clock))
        atoms = atoms_under(forms)
        self._axes = [axis for axis, atom in enumerate(self._inputs) if atom in atoms]

    def run(self) -> Generator[str, None, Proof]:
        root = _DeepBox(self._problem.ends, 0)
        boxes: BoxDecision[_DeepBox, None] = BoxDecision(root, self._examine)
        while not boxes.is_finished and boxes.examined < _MOST_BOXES:
            yield f"{_METHOD}: {boxes.progress}"
            boxes.step()
        if not boxes.is_proved:
            raise Undecided("")
        return proved(
            _METHOD,
            "Where a function or a whole side is monotone, its exact values at the ends bound it.",
            f"With Taylor models for the rest, that settles each of {boxes.settled:,} box(es), "
            "which cover the ranges.",
        )

    def _examine(self, boxes: list[_DeepBox]) -> Iterator[Settled | Split[_DeepBox] | Stop[None]]:
        for box, depth in boxes:
            axes = [axis for axis in self._axes if _has_width(*box[axis])]
            if self._holds(self._condition, box):
                yield Settled()
            elif depth >= _MOST_CUTS_PER_AXIS * min(len(axes), 3):
                yield Stop()
            else:
                axis = axes[depth % len(axes)]
                low, high = box[axis]
                cut = _simple_cut(low, high)
                halves = (_with_side(box, axis, side) for side in ((low, cut), (cut, high)))
                yield Split([_DeepBox(half, depth + 1) for half in halves])

    def _holds(self, condition: Condition, box: ExactBox) -> bool:
        if not isinstance(condition, Sign):
            return (all if condition.every else any)(self._holds(p, box) for p in condition.parts)
        order = _ORDERS[len(self._axes) > 1]
        forms = [condition.form, *self._same_sign(condition.form)]
        return any(self._is_positive(form, condition.strict, box, order) for form in forms)

    def _is_positive(self, form: Form, strictly: bool, box: ExactBox, order: int) -> bool:
        """On the box, less the faces that are left out. False only says that it was not shown."""
        self._problem.clock.check()
        if not form.terms:
            return bool(exact.sign(form.constant) >= strictly)
        if len(atoms := atoms_under([form])) > _MOST_ATOMS:
            return False
        try:
            if all(end is not None for side in box for end in side):
                outer = _rational_box(box)
                if self._looks_negative(form, outer):
                    return False
                if self._taylor.estimate([outer], [form])[0].bounds[form][0] > 0:
                    return True
            interval = self._intervals(box)(form)
            if interval.is_positive(strictly):
                return True
            open_box = ExactIntervals(self._inputs, box, self._left_out)
            if strictly and self._left_out and open_box(form).is_positive(strictly):
                return True
            if not (order and interval.is_continuous):
                return False
            axes = (a for a in self._axes if self._inputs[a] in atoms and _has_width(*box[a]))
            answers = (self._by_lowest_face(form, strictly, box, axis, order) for axis in axes)
            return next((answer for answer in answers if answer is not None), False)
        except OutOfTime:
            raise
        except Undecided:
            return False

    def _looks_negative(self, form: Form, box: Box) -> bool:
        points = random_points(box, 24, np.random.default_rng(0))
        values = np.nan_to_num(FloatSamples(self._inputs, points)(form))
        return bool(values.min() < -1e-9 * max(1, values.max()))

    def _by_lowest_face(
        self, form: Form, strictly: bool, box: ExactBox, axis: int, order: int
    ) -> bool | None:
        """None if the form is not shown to be monotone along the axis."""
        intervals = self._intervals(box)
        slope = _derivative(form, self._inputs[axis], self._circuit, intervals)
        is_level = intervals(slope).is_continuous and self._same_sign(slope) == [Form()]
        for end, inward in zip(box[axis], (slope, -slope), strict=True):
            if end is not None and (is_level or self._is_positive(inward, False, box, order - 1)):
                if strictly and (self._inputs[axis], end) in self._left_out:
                    strictly = not self._is_positive(inward, True, box, order - 1)
                return self._is_positive(form, strictly, _with_side(box, axis, (end, end)), order)
        return None


def _faces_where_true(condition: Condition) -> set[Face]:
    """A strict end, such as that of x > 0, is an alternative -x >= 0, which holds on that face."""
    alternatives = () if isinstance(condition, Sign) or condition.every else condition.parts
    forms = (part.form for part in alternatives if isinstance(part, Sign) and not part.strict)
    return {(form.latest, form.normalised()[2]) for form in forms if len(form.terms) == 1}


def _derivative(form: Form, variable: Atom, circuit: Circuit, intervals: ExactIntervals) -> Form:
    """It holds almost everywhere on the box of the intervals, where the form is continuous."""
    slopes: dict[Atom, Form] = {}
    for atom in atoms_under([form]):
        inner = [_linear(argument, slopes.__getitem__) for argument in atom.arguments]
        if all(slope == Form() for slope in inner):
            slopes[atom] = Form(constant=ONE if atom is variable else ZERO)
        elif isinstance(atom, Product):
            first, second = atom.arguments
            slopes[atom] = circuit.product(inner[0], second) + circuit.product(first, inner[1])
        elif isinstance(atom, Relu):
            low, high, _ = intervals(value := atom.arguments[0] - atom.knot)
            is_on = Form(constant=ONE) if low.sign >= 0 else circuit.smooth(STEP, value)
            slopes[atom] = Form() if high.sign <= 0 else circuit.product(is_on, inner[0])
        elif isinstance(atom, Smooth):
            outer = circuit.substituted(_slope_formula(atom.function), _U, atom.arguments[0])
            slopes[atom] = circuit.product(outer, inner[0])
        else:
            raise Undecided("")
    return _linear(form, slopes.__getitem__)


def _linear(form: Form, image: Callable[[Atom], Form]) -> Form:
    return Form(form.terms).replaced(image)


@cache
def _slope_formula(function: UnaryFunction) -> sp.Expr:
    """A step that is continuous on a box is constant there."""
    return sp.S.Zero if function == STEP else function.at(_U).diff(_U)


def _has_width(low: Exact | None, high: Exact | None) -> bool:
    return low is None or high is None or low != high


def _with_side(box: ExactBox, axis: int, side: tuple[Exact | None, Exact | None]) -> ExactBox:
    return (*box[:axis], side, *box[axis + 1 :])


def _rational_box(box: ExactBox) -> Box:
    return tuple((rational_bounds(low)[0], rational_bounds(high)[1]) for low, high in box)


def _simple_cut(low: Exact | None, high: Exact | None) -> Exact:
    """Sharp points tend to be simple fractions, or such multiples of pi."""
    if low is None and high is None:
        return ZERO
    if low is None or high is None:
        end, outward = (high, -1) if low is None else (low, 1)
        assert end is not None
        return ZERO if end * outward < 0 else end * 2 + outward
    margin = (high - low) / 8
    start, end = rational_bounds(low + margin)[1], rational_bounds(high - margin)[0]
    if not start < end:
        return (low + high) / 2
    pi = rational_bounds(_PI)[0]
    plain, turns = _simplest_fraction(start, end), _simplest_fraction(start / pi, end / pi)
    return _PI * turns if turns.q <= plain.q and low < _PI * turns < high else plain


def _simplest_fraction(low: fmpq, high: fmpq) -> fmpq:
    nearest = (exact.nearest_fraction((low + high) / 2, 2**bits) for bits in count())
    return ZERO if low <= 0 <= high else next(x for x in nearest if low <= x <= high)
