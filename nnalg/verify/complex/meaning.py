"""Making sure that each part of a claim or target is defined, and real where it has to be.

The parts are checked one by one, because in the whole they may cancel.
"""

from collections.abc import Iterator, Sequence
from fractions import Fraction
from typing import NamedTuple

import sympy as sp
from flint import fmpq

from nnalg.algebra.application import Application
from nnalg.scalars.balls import Ball
from nnalg.support.errors import NnalgError, brief
from nnalg.support.threads import working_precision
from nnalg.verify.complex.patch_models import Models
from nnalg.verify.complex.reading import Reader
from nnalg.verify.complex.rectangles import Cell, Place
from nnalg.verify.proof import point_text

_CELLS, _HALVINGS, _SAMPLES = 4000, 40, 8
_SIMPLE_DENOMINATOR, _FARTHER = 10**5, 2**20
_TOTAL = (
    *(sp.exp, sp.sin, sp.cos, sp.sinh, sp.cosh, sp.asin, sp.acos, sp.asinh, sp.acosh, sp.erf),
    *(sp.erfc, sp.floor, sp.ceiling, sp.Abs, sp.sign, sp.re, sp.im, sp.conjugate, sp.Heaviside),
)


class Need(NamedTuple):
    """Wherever the guards hold, `part` must have a value; a real one if there is a reason."""

    part: sp.Expr
    guards: tuple[sp.Basic, ...]
    why_real: str = ""


def needs(part: sp.Basic, guards: tuple[sp.Basic, ...] = ()) -> Iterator[Need]:
    """Those of the inner parts come first."""
    if isinstance(part, sp.Piecewise):
        for value, case in part.args:
            yield from needs(case, guards)
            yield from needs(value, (*guards, case))
            guards = (*guards, sp.Not(case, evaluate=False))
        if part.args[-1].cond != sp.true:
            yield Need(part, guards[: -len(part.args)])
        return
    arguments = part.inputs if isinstance(part, Application) else part.args
    for argument in arguments:
        yield from needs(argument, guards)
    if reason := _why_real(part):
        yield from (Need(argument, guards, reason) for argument in arguments)
    if _is_partial(part, guards):
        yield Need(part, guards)


def _why_real(part: sp.Basic) -> str:
    """Why the arguments must be real, if they must."""
    if isinstance(part, Application) and not all(kind.is_complex for kind in part.net.kinds):
        return f"{part.net.outline()} has a real activation, so its inputs must be real"
    is_order = part.is_Relational and not isinstance(part, sp.Eq | sp.Ne)
    if is_order or isinstance(part, sp.Max | sp.Min | sp.Heaviside):
        return f"Complex numbers have no order, so {brief(part)} needs real values"
    return f"{brief(part)} needs real values" if isinstance(part, sp.atan2) else ""


def _is_partial(part: sp.Basic, guards: tuple[sp.Basic, ...]) -> bool:
    if isinstance(part, Application):
        return not all(kind.is_total for kind in part.net.kinds)
    if isinstance(part, sp.tanh | sp.atan | sp.log):
        inner = part.args[0]
        return not (inner.is_zero is False if isinstance(part, sp.log) else inner.is_extended_real)
    if not part.is_Pow:
        return isinstance(part, sp.Function) and not isinstance(part, _TOTAL)
    if (part.exp.is_number and part.exp.is_positive) or part.base.is_zero is False:
        return False
    base = part.base.args[0] if isinstance(part.base, sp.Abs) else part.base
    exclusions = sp.Ne(base, 0, evaluate=False), sp.Not(sp.Eq(base, 0), evaluate=False)
    return not any(case in exclusions for guard in guards for case in sp.And.make_args(guard))


def require_meaning(
    wholes: Sequence[sp.Basic], reader: Reader, models: Models, given: Sequence[sp.Basic] = ()
) -> list[Need]:
    """Raises `NnalgError` with a point where a need fails. Returns those that stay in doubt.

    Each condition in `given` guards the later ones, and all guard the wholes.
    """
    found = [need for at, case in enumerate(given) for need in needs(case, tuple(given[:at]))]
    found += [need for whole in wholes for need in needs(whole, tuple(given))]
    return [need for need in dict.fromkeys(found) if not _Check(need, reader, models).holds()]


class _Check:
    def __init__(self, need: Need, reader: Reader, models: Models) -> None:
        self._need, self._models, self._region = need, models, models.region
        self._term = reader.read(need.part)
        self._guard = reader.term("all", list(map(reader.read, need.guards)))

    def holds(self) -> bool:
        if self._need.why_real and self._models.is_real(self._term):
            return True
        root = self._region.cell
        if root is not None and self._holds_on(root):
            return True
        for place in self._region.samples(_SAMPLES):
            self._refuse_failure(place)
        pending = [root] if root is not None else []
        for _ in range(_CELLS if pending else 0):
            if not self._holds_on(cell := pending.pop()):
                axes = self._term.axes | self._guard.axes
                axis = cell.widest(axes)
                if axis is None or cell.depth > _HALVINGS * len(cell.axes & axes):
                    self._refuse_failure(tuple(_simple(center) for center, _ in cell.box))
                    self._refuse_pole(cell)
                    return False
                pending += cell.halves(axis)
            if not pending:
                return True
        return False

    def _holds_on(self, cell: Cell) -> bool:
        self._models.clock.check()
        with working_precision(128):
            if self._models.ranges(self._guard, cell)(self._guard) is False:
                return True
            value = self._models.ranges(self._term, cell)(self._term)
        return bool(value.is_finite() and (not self._need.why_real or value.imag.is_zero()))

    def _value(self, place: Place) -> Ball | None:
        """None where the need does not surely apply."""
        point = self._region.inside(place)
        applies = self._models.value(self._guard, point)
        return self._models.value(self._term, point) if applies else None

    def _refuse_failure(self, place: Place) -> None:
        if (value := self._value(place)) is None:
            return
        part, _, why_real = self._need
        where = point_text(self._region.point(self._region.inside(place)))
        where = f" at {where}" if where else ""
        if why_real and value.is_finite() and not value.imag.contains(0):
            raise NnalgError(
                f"{why_real}, but {brief(part)} is not real{where}. "
                "Use Abs, re or im of it, or ranges on which it is real."
            )
        if not why_real and not value.is_finite():
            raise NnalgError(
                f"{brief(part)} is undefined{where}. Choose ranges that leave that point out."
            )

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


def _simple(value: fmpq) -> fmpq:
    nearby = Fraction(int(value.p), int(value.q)).limit_denominator(_SIMPLE_DENOMINATOR)
    return fmpq(nearby.numerator, nearby.denominator)
