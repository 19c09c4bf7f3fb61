"""Making sure that each part of a claim or target is defined, and real where it has to be.

Establishes: each part has a finite value, or a real one, wherever its guards hold. Cells are halved
until a ball shows that on each. The parts are checked one by one, because in the whole they may
cancel.
"""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import sympy as sp

from nnalg.algebra.application import Application
from nnalg.scalars.balls import Ball
from nnalg.scalars.exact import nearest_fraction
from nnalg.scalars.ranges import Range
from nnalg.scalars.unevaluated import formula_text, node, simplified, with_arguments
from nnalg.support.clock import Clock
from nnalg.support.errors import NnalgError, Undecided, brief
from nnalg.support.threads import working_precision
from nnalg.verify.claims.obligations import Obligation, Obligations
from nnalg.verify.claims.statement import UndefinedPoint, conjuncts
from nnalg.verify.complex.patches.patch_models import PatchModels
from nnalg.verify.complex.rectangles import AxisValues, Cell, Region
from nnalg.verify.complex.term_reader import TermReader
from nnalg.verify.complex.terms.normal_form import constant_value
from nnalg.verify.complex.terms.term_graph import Term
from nnalg.verify.proof import point_text
from nnalg.verify.search.decide import BoxDecision, Settled, Split, Stop

_CELLS, _HALVINGS, _SAMPLES = 4000, 40, 8
_SIMPLE_DENOMINATOR, _FARTHER = 10**5, 2**20


class ValueObligation(NamedTuple):
    """Wherever the guards hold, `part` must have a value; a real one if there is a reason."""

    part: sp.Expr
    guards: tuple[sp.Basic, ...]
    why_real: str = ""


def check_values(obligations: Sequence[Obligation], ranges: Sequence[Range], clock: Clock) -> str:
    """Raises where a part has no value, or says which part is unsettled. It is "" if none is."""
    region = Region(ranges)
    models = PatchModels(region, clock)
    unproved = _unproved(obligations, TermReader(region.symbols, clock, models), models)
    for part, _, why_real in unproved:
        if why_real:
            raise Undecided(f"{brief(part)} could not be shown to be real; try re of it")
    return f"{brief(unproved[0].part)} could not be shown to be defined" if unproved else ""


def require_values(
    targets: Sequence[sp.Basic], reader: TermReader, models: PatchModels
) -> list[ValueObligation]:
    """Raises `NnalgError` with a point where a target is undefined. Returns the unproved parts."""
    finder = Obligations(is_complex=True)
    return _unproved([own for target in targets for own in finder.of(target)], reader, models)


def _unproved(
    obligations: Sequence[Obligation], reader: TermReader, models: PatchModels
) -> list[ValueObligation]:
    needs = dict.fromkeys(_need(own) for own in obligations if not is_evident(own))
    return [need for need in needs if not _ValueCheck(need, reader, models).holds()]


def is_evident(obligation: Obligation) -> bool:
    """Whether it holds by what sympy knows of the symbols, or is one of its own guards."""
    if obligation.condition is None:
        return obligation.kind == "real" and bool(simplified(obligation.part).is_extended_real)
    condition, guards = simplified(obligation.condition), conjuncts(obligation.guards)
    for option in sp.Or.make_args(condition):
        if isinstance(option, sp.Ne) and option.rhs == 0:
            value = option.lhs.args[0] if isinstance(option.lhs, sp.Abs) else option.lhs
            if value.is_zero is False or node(sp.Ne, value, 0) in guards:
                return True
    return condition is sp.true


def _need(obligation: Obligation) -> ValueObligation:
    part, user = obligation.part, obligation.user
    part = with_arguments(part, list(map(simplified, part.args)))
    guards = conjuncts(obligation.guards)
    if user is None:
        return ValueObligation(part, guards)
    if isinstance(user, Application):
        why_real = f"{user.net.outline()} has a real activation, so its inputs must be real"
    else:
        why_real = f"Complex numbers have no order, so {formula_text(user)} needs real values"
    return ValueObligation(simplified(part), guards, why_real)


class _ValueCheck:
    def __init__(self, need: ValueObligation, reader: TermReader, models: PatchModels) -> None:
        self._need, self._models, self._region = need, models, models.region
        self._term = reader.read(need.part)
        self._guard = reader.term("all", list(map(reader.read, need.guards)))

    def holds(self) -> bool:
        if self._need.why_real and self._is_real_everywhere():
            return True
        root = self._region.cell
        if root is not None and self._holds_on(root):
            return True
        for place in self._region.samples(_SAMPLES):
            self._refuse_failure(place)
        if root is None:
            return False
        search: BoxDecision[Cell, None] = BoxDecision(root, partial(map, self._examine))
        return search.run(self._models.clock, _CELLS).is_proved

    def _is_real_everywhere(self) -> bool:
        if self._models.is_real(self._term):
            return True
        imaginary = Term("im", [self._term])
        return constant_value(imaginary, self._region.real_inputs, self._models.clock) == 0

    def _examine(self, cell: Cell) -> Settled | Split[Cell] | Stop[None]:
        if self._holds_on(cell):
            return Settled()
        axes = self._term.axes | self._guard.axes
        axis = cell.widest(axes)
        if axis is not None and cell.depth <= _HALVINGS * len(cell.axes & axes):
            return Split(cell.halves(axis))
        self._refuse_failure(tuple(nearest_fraction(x, _SIMPLE_DENOMINATOR) for x, _ in cell.box))
        self._refuse_pole(cell)
        return Stop()

    def _holds_on(self, cell: Cell) -> bool:
        with working_precision(128):
            if self._models.ranges(self._guard, cell)(self._guard) is False:
                return True
            value = self._models.ranges(self._term, cell)(self._term)
        return bool(value.is_finite() and (not self._need.why_real or value.imag.is_zero()))

    def _value(self, place: AxisValues) -> Ball | None:
        """None where the need does not surely apply."""
        point = self._region.inside(place)
        applies = self._models.value(self._guard, point)
        return self._models.value(self._term, point) if applies else None

    def _refuse_failure(self, place: AxisValues) -> None:
        if (value := self._value(place)) is None:
            return
        part, _, why_real = self._need
        point = self._region.point(self._region.inside(place))
        where = f" at {point_text(point)}" if point else ""
        if why_real and value.is_finite() and not value.imag.contains(0):
            raise NnalgError(
                f"{why_real}, but {brief(part)} is not real{where}. "
                "Use Abs, re or im of it, or ranges on which it is real."
            )
        if not why_real and not value.is_finite():
            raise UndefinedPoint(f"{brief(part)} is undefined", point)

    def _refuse_pole(self, cell: Cell) -> None:
        """Balls also fail across a jump, but there the values do not grow."""
        shares = (0, _FARTHER, -_FARTHER)
        middle, *around = (self._value(cell.place([share] * len(cell.box))) for share in shares)
        sizes = [abs(value) for value in around if value is not None]
        if middle is not None and sizes and abs(middle) > 1.5 * min(sizes):
            raise NnalgError(
                f"{brief(self._need.part)} has a pole near "
                f"{self._region.near(cell.place([0] * len(cell.box)))}. "
                "Choose ranges that leave that point out."
            )
