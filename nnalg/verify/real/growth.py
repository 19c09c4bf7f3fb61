"""Settling a claim far from the origin, by how fast each term grows.

Establishes: the condition holds wherever an unbounded variable is at least `reach` in size. That
region is covered by cones, in each of which one such variable is the largest, of size m >= reach.
On a cone every value lies in m^degree times an interval. In a sum, a term of lower degree lies
between 0 and its value at m = reach. As m is positive, the interval gives the sign.
"""

from collections.abc import Sequence
from typing import NamedTuple

from flint import arb, fmpq

from nnalg.scalars import exact
from nnalg.scalars.exact import ONE, ZERO
from nnalg.support.threads import working_precision
from nnalg.verify.real.circuits.conditions import TRUE, Condition, forms_in, narrowed
from nnalg.verify.real.circuits.forms import Atom, Chord, Form, Product, Relu, Smooth, atoms_under
from nnalg.verify.real.problem import Problem

_NOTHING = arb(0)


class _Growth(NamedTuple):
    degree: fmpq
    low: arb
    high: arb


class _Unbounded(Exception):
    """A value outgrows every power, or has no known bound."""


def holds_beyond(problem: Problem, condition: Condition, reach: int) -> bool:
    """Whether the condition holds wherever a variable passes `reach` towards an infinite end."""
    with working_precision(64):
        usual = [_variable(low, high, reach) for low, high in problem.ends]
        for axis, ends in enumerate(problem.ends):
            for direction in [arb(-1)] * (ends[0] is None) + [arb(1)] * (ends[1] is None):
                problem.clock.check()
                variables = [*usual[:axis], _Growth(ONE, direction, direction), *usual[axis + 1 :]]
                values: dict[Atom, _Growth] = dict(zip(problem.inputs, variables, strict=True))
                try:
                    if _Cone(values, reach).left_of(condition) != TRUE:
                        return False
                except _Unbounded:
                    return False
    return True


def _variable(low: exact.Exact | None, high: exact.Exact | None, reach: int) -> _Growth:
    if low is not None and high is not None:
        return _hull(ZERO, [exact.to_ball(low), exact.to_ball(high)])
    ends = [
        arb(s) if end is None else exact.to_ball(end) / reach for s, end in ((-1, low), (1, high))
    ]
    return _hull(ONE, [*ends, _NOTHING])


def _hull(degree: fmpq, values: Sequence[arb]) -> _Growth:
    if not all(value.is_finite() for value in values):
        raise _Unbounded
    return _Growth(degree, min(v.lower() for v in values), max(v.upper() for v in values))


class _Cone:
    """The part of space in which one variable, in one direction, is the largest."""

    def __init__(self, values: dict[Atom, _Growth], reach: int) -> None:
        self._values, self._reach = values, arb(reach)

    def left_of(self, condition: Condition) -> Condition:
        for atom in atoms_under(forms_in(condition)):
            if atom not in self._values:
                self._values[atom] = self._atom(atom)
        return narrowed(condition, lambda form: self._sum(form)[1:])

    def _sum(self, form: Form) -> _Growth:
        terms = [(weight, self._values[atom]) for atom, weight in form.terms.items()]
        terms.append((form.constant, _Growth(ZERO, arb(1), arb(1))))
        terms = [(w, term) for w, term in terms if w and not term.low == term.high == 0]
        degree = max((term.degree for _, term in terms), default=ZERO)
        low = high = _NOTHING
        for weight, term in terms:
            scale = exact.to_ball(weight) * self._reach ** arb(term.degree - degree)
            ends = [scale * term.low, scale * term.high, *[_NOTHING] * (term.degree < degree)]
            _, least, most = _hull(degree, ends)
            low, high = low + least, high + most
        return _hull(degree, [low, high])

    def _atom(self, atom: Atom) -> _Growth:
        argument = atom.arguments[0]
        degree, low, high = self._sum(argument - atom.knot if isinstance(atom, Relu) else argument)
        if isinstance(atom, Relu | Chord):  # Phi lies between 0 and relu.
            least = max(low, _NOTHING) if isinstance(atom, Relu) else _NOTHING
            return _Growth(degree, least, max(high, _NOTHING))
        if isinstance(atom, Product):
            other = self._sum(atom.arguments[1])
            return _hull(degree + other.degree, [a * b for a in (low, high) for b in other[1:]])
        if isinstance(atom, Smooth):
            function = atom.function
            if not degree:
                return _hull(ZERO, function.interval(low, high))
            if function.name == "power" and function.formula.exp.is_Rational:
                exponent = exact.from_sympy(function.formula.exp)
                return _hull(degree * exponent, function.interval(low, high))
        raise _Unbounded
