"""Interval arithmetic with exact ends, which may be irrational, open or infinite.

Establishes: on a box, each value that a form takes lies in its interval. Sums and products take
their ends from those of the operands. A function that is monotone on its argument's interval takes
them from its exact values or limits there, and any other from a ball. Nothing is rounded unless it
grows too long, so sin on [3, pi] ends at exactly 0, and atan on the line stays short of pi/2.
"""

import math
from collections.abc import Container, Sequence
from functools import cache
from typing import NamedTuple

import sympy as sp
from flint import arb

from nnalg.scalars import exact
from nnalg.scalars.exact import ONE, ZERO, Combination, Exact
from nnalg.scalars.functions.unary import WHOLE_LINE, UnaryFunction, unary
from nnalg.support.clock import spend
from nnalg.support.errors import Undecided
from nnalg.support.threads import working_precision
from nnalg.verify.real.circuits.forms import Atom, Form, Product, Relu, Smooth, atoms_under
from nnalg.verify.search.boxes import float_above, float_below

#: The two ends of each input. None is an infinite one.
ExactBox = tuple[tuple[Exact | None, Exact | None], ...]
#: An input, and the value that it has there.
Face = tuple[Atom, Exact]

_MOST_TERMS, _LARGEST_EXACT_ARGUMENT, _MOST_BITS = 8, 2**10, 2000
_WAVES = unary(sp.sin), unary(sp.cos)


class End(NamedTuple):
    #: An exact number, or an infinite float.
    value: Exact
    is_open: bool = False

    @property
    def is_finite(self) -> bool:
        return not isinstance(self.value, float)

    @property
    def sign(self) -> int:
        return exact.sign(self.value)


_BOTTOM, _TOP = End(-math.inf, True), End(math.inf, True)


class ExactInterval(NamedTuple):
    low: End
    high: End
    #: Whether the form is surely defined and continuous on the whole box.
    is_continuous: bool = True

    def is_positive(self, strictly: bool) -> bool:
        return self.low.sign >= (strictly and not self.low.is_open)


class ExactIntervals:
    """The intervals of forms on one box, but for the faces that are left out."""

    def __init__(
        self, inputs: Sequence[Atom], box: ExactBox, left_out: Container[Face] = ()
    ) -> None:
        self._atoms = {
            atom: ExactInterval(
                _BOTTOM if low is None else End(low, low != high and (atom, low) in left_out),
                _TOP if high is None else End(high, low != high and (atom, high) in left_out),
            )
            for atom, (low, high) in zip(inputs, box, strict=True)
        }
        self._sum = cache(self._find_sum)

    def __call__(self, form: Form) -> ExactInterval:
        with working_precision(128):
            for atom in atoms_under([form], self._atoms.__contains__):
                if atom not in self._atoms:
                    spend(5e-4)
                    self._atoms[atom] = self._atom(atom)
            return self._sum(form)

    def _find_sum(self, form: Form) -> ExactInterval:
        low = high = End(form.constant)
        for atom, weight in form.terms.items():
            spend(5e-5)
            ends = [_times(End(weight), end) for end in self._atoms[atom][:2]]
            least, most = ends if weight > 0 else ends[::-1]
            low, high = _plus(low, least), _plus(high, most)
        is_continuous = all(self._atoms[atom].is_continuous for atom in form.terms)
        return ExactInterval(_shortened(low, -1), _shortened(high, 1), is_continuous)

    def _atom(self, atom: Atom) -> ExactInterval:
        if isinstance(atom, Relu):
            low, high, is_continuous = self._sum(atom.arguments[0] - atom.knot)
            low, high = (_extreme([end, End(ZERO)], 1) for end in (low, high))
            return ExactInterval(low, high, is_continuous)
        if isinstance(atom, Smooth):
            return _image(atom.function, self._sum(atom.arguments[0]))
        if not isinstance(atom, Product):
            raise Undecided("")
        first, second = map(self._sum, atom.arguments)
        corners = [_times(a, b) for a in first[:2] for b in second[:2]]
        if atom.arguments[0] == atom.arguments[1]:
            has_zero = first.low.sign < 0 < first.high.sign
            corners = [corners[0], corners[3], *[End(ZERO)] * has_zero]
        is_continuous = first.is_continuous and second.is_continuous
        return ExactInterval(_extreme(corners, -1), _extreme(corners, 1), is_continuous)


def _plus(first: End, second: End) -> End:
    """For two lower ends, or two upper ones."""
    if first.is_finite and second.is_finite:
        return End(first.value + second.value, first.is_open or second.is_open)
    return second if first.is_finite else first


def _times(first: End, second: End) -> End:
    if zeros := [end for end in (first, second) if not end.sign]:
        return End(ZERO, all(end.is_open for end in zeros))
    if first.is_finite and second.is_finite:
        return End(first.value * second.value, first.is_open or second.is_open)
    return _TOP if first.sign == second.sign else _BOTTOM


def _order(first: End, second: End) -> int:
    if first.is_finite and second.is_finite:
        return exact.sign(first.value - second.value)
    ranks = [0 if end.is_finite else end.sign for end in (first, second)]
    return (ranks[0] > ranks[1]) - (ranks[0] < ranks[1])


def _extreme(ends: Sequence[End], side: int) -> End:
    """The greatest for side 1, and the least for side -1. Of equal ends a closed one counts."""
    best = ends[0]
    for end in ends[1:]:
        if (order := side * _order(end, best)) > 0 or (not order and not end.is_open):
            best = end
    return best


def _outward(value: arb | Exact, side: int) -> End:
    bound = float_above(value) if side > 0 else float_below(value)
    return End(exact.from_float(bound)) if math.isfinite(bound) else _TOP if side > 0 else _BOTTOM


def _shortened(end: End, side: int) -> End:
    if not end.is_finite:
        return end
    weights = end.value.terms.values() if isinstance(end.value, Combination) else [end.value]
    is_short = len(weights) <= _MOST_TERMS and all(w.height_bits() < _MOST_BITS for w in weights)
    return end if is_short else _outward(exact.to_ball(end.value), side)


def _image(function: UnaryFunction, argument: ExactInterval) -> ExactInterval:
    start, end = function.domain
    first = _BOTTOM if start is None else End(ONE * start)
    last = _TOP if end is None else End(ONE * end)
    low, high, is_continuous = argument
    if _order(low, first) < 0 or _order(high, last) > 0:
        is_continuous = False
        low, high = (_extreme([_extreme([e, first], 1), last], -1) for e in (low, high))
    hull = [exact.to_ball(e.value) if e.is_finite else WHOLE_LINE[e.sign > 0] for e in (low, high)]
    least, most = hull[0].lower(), hull[1].upper()
    is_bounded = low.is_finite and high.is_finite
    series = function.series(least.union(most), 2) if is_bounded else None
    direction = _strict_direction(function, low, high, series)
    if not direction:
        low, high = map(_outward, function.interval(least, most), (-1, 1))
        if function not in _WAVES:
            return ExactInterval(low, high, is_continuous and series is not None)
        low, high = _extreme([low, End(-ONE)], 1), _extreme([high, End(ONE)], -1)
        return ExactInterval(low, high, is_continuous)
    sources = (low, high)[::direction]
    low, high = _value_at(function, sources[0], -1), _value_at(function, sources[1], 1)
    pairs = zip(sources, (low, high), strict=True)
    has_no_pole = all(value.is_finite or source.is_open for source, value in pairs)
    return ExactInterval(low, high, is_continuous and has_no_pole)


def _strict_direction(
    function: UnaryFunction, low: End, high: End, series: list[arb] | None
) -> int:
    """1 or -1 if the function is continuous and strictly monotone between the ends, and else 0."""
    if series is not None and (series[1] > 0 or series[1] < 0):
        return 1 if series[1] > 0 else -1
    if series is not None and low == high:
        return 1
    if function.name != "power":
        return function.direction if function.is_analytic else 0
    if function.direction or not (exponent := function.formula.exp).is_negative:
        return function.direction
    if low.sign >= 0 or high.sign <= 0:
        return 1 if low.sign < 0 and exponent.is_even else -1
    return 0


def _value_at(function: UnaryFunction, end: End, side: int) -> End:
    """The value or limit there, or something beyond it on that side."""
    # Far out, telling an exact value from its limit would take too many digits.
    if end.is_finite and not abs(ball := exact.to_ball(end.value)) < _LARGEST_EXACT_ARGUMENT:
        if function.direction * end.sign != side or function.domain[end.sign > 0] is not None:
            return _outward(function.ball(ball), side)
        limit = _value_at(function, End(math.inf * end.sign, True), side)
        rounded = _outward(function.ball(ball), side)
        return limit if side * _order(rounded, limit) >= 0 and limit.is_finite else rounded
    spend(5e-4)
    value = function.at_constant(end.value) if end.is_finite else function.at(end.sign * sp.oo)
    if not value.has(sp.oo, -sp.oo, sp.zoo, sp.nan, sp.AccumBounds):
        number = exact.from_sympy(value)
        if isinstance(ball := exact.to_ball(number), arb) and ball.is_finite():
            return End(number, end.is_open)
    return _TOP if side > 0 else _BOTTOM
