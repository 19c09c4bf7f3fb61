"""Bounds beside a point at which both sides of a claim are exactly equal, in one variable.

Statement: on an interval that ends at p, each form equals its exact value at p plus |x - p| times
a number in its slope ball. That is the mean value theorem, applied atom by atom. A Taylor model
has a remainder, so it can never show that a form which is zero at p is not negative beside it.
"""

from typing import NamedTuple

from flint import arb, fmpq

from nnalg.scalars import exact
from nnalg.scalars.exact import ZERO, Exact
from nnalg.support.clock import spend
from nnalg.support.errors import Undecided
from nnalg.verify.real.circuits.forms import Atom, Form, Input, Product, Relu, Smooth, atoms_under
from nnalg.verify.search.boxes import float_above, float_below


class _Sloped(NamedTuple):
    value: Exact
    slope: arb


class SlopeBounds:
    def __init__(self, point: fmpq, other_end: fmpq) -> None:
        self._start = _Sloped(point, arb(1 if other_end > point else -1))
        self._length = arb(abs(other_end - point))
        self._known: dict[Atom, _Sloped] = {}

    def __call__(self, form: Form) -> tuple[float, float]:
        for atom in atoms_under([form], self._known.__contains__):
            if atom not in self._known:
                self._known[atom] = self._atom(atom, *map(self._sum, atom.arguments))
        value, slope = self._sum(form)
        if not slope.is_finite():
            raise Undecided("")
        start = exact.to_ball(value)
        low, high = min(slope.lower(), arb(0)), max(slope.upper(), arb(0))
        return float_below(start + self._length * low), float_above(start + self._length * high)

    def _sum(self, form: Form) -> _Sloped:
        spend(1e-5 + 4e-6 * len(form.terms))
        terms = [(weight, self._known[atom]) for atom, weight in form.terms.items()]
        return _Sloped(
            sum((weight * own.value for weight, own in terms), form.constant),
            sum((exact.to_ball(weight) * own.slope for weight, own in terms), arb(0)),
        )

    def _range(self, own: _Sloped) -> arb:
        return exact.to_ball(own.value) + self._length.union(arb(0)) * own.slope

    def _atom(self, atom: Atom, *arguments: _Sloped) -> _Sloped:
        if isinstance(atom, Input):
            return self._start
        first = arguments[0]
        if isinstance(atom, Relu):
            return self._relu(_Sloped(first.value - atom.knot, first.slope))
        if isinstance(atom, Product):
            second = arguments[1]
            slope = first.slope * self._range(second) + exact.to_ball(first.value) * second.slope
            return _Sloped(first.value * second.value, slope)
        if isinstance(atom, Smooth) and (series := atom.function.series(self._range(first), 2)):
            value = exact.from_sympy(atom.function.at_constant(first.value))
            return _Sloped(value, series[1] * first.slope)
        raise Undecided("")

    def _relu(self, own: _Sloped) -> _Sloped:
        sign, values = exact.sign(own.value), self._range(own)
        if values > 0 or (sign >= 0 and own.slope >= 0):
            return own
        if values < 0 or (sign <= 0 and own.slope <= 0):
            return _Sloped(ZERO, arb(0))
        return _Sloped(own.value if sign > 0 else ZERO, own.slope.union(arb(0)))
