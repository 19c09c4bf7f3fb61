"""The gradient of a form, as forms.

Establishes: almost everywhere, the partial derivatives are among the values that the resulting
forms may take. That is the chain rule. At a kink, an atom's slope is any value between its two
one-sided slopes, which also covers an argument that stays at the kink, since its own slope is 0.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Sequence
from functools import cache, lru_cache, partial, reduce
from typing import Any

import numpy as np
import sympy as sp
from flint import arb, arb_series, fmpq

from nnalg.scalars import exact
from nnalg.scalars.balls import rational_end
from nnalg.scalars.exact import ONE, ZERO, Exact
from nnalg.scalars.functions.unary import WHOLE_LINE, UnaryFunction, power
from nnalg.scalars.hinges import RELU, Hinges
from nnalg.verify.real.circuits.forms import (
    Atom,
    Chord,
    ChordGap,
    Curve,
    Form,
    Product,
    Relu,
    Smooth,
    atoms_under,
)
from nnalg.verify.real.regions.monomials import Monomials


def gradient(form: Form, inputs: Sequence[Atom], monomials: Monomials) -> list[Form]:
    """The form must be continuous: it may hold no step and no noise."""
    partials = {atom: [Form(constant=ONE * (atom is x)) for x in inputs] for atom in inputs}

    @cache
    def of(own: Form) -> list[Form]:
        terms = own.terms.items()
        return [Form.combined((w, partials[a][i]) for a, w in terms) for i in range(len(inputs))]

    for atom in atoms_under([form]):
        if atom not in partials:
            factors = _factors(atom, monomials)
            terms = [
                [monomials.product(factor, inner) for inner in of(argument)]
                for factor, argument in zip(factors, atom.arguments, strict=True)
            ]
            partials[atom] = [reduce(Form.__add__, own) for own in zip(*terms, strict=True)]
    return of(form)


def _factors(atom: Atom, monomials: Monomials) -> Sequence[Form]:
    """The atom's derivative in each of its arguments."""
    if isinstance(atom, Product):
        return atom.arguments[::-1]
    (u,) = atom.arguments
    if isinstance(atom, Relu):
        return [Smooth((u - atom.knot,), _RELU_SLOPE).form]
    if isinstance(atom, Curve):
        return [Smooth((u,), _KinkedSlope(partial(_slopes_of_curve, atom.hinges))).form]
    if isinstance(atom, Chord):
        gap = Smooth((u,), _KinkedSlope(partial(_slopes_of_gap, ONE / 2**atom.levels))).form
        if isinstance(atom, ChordGap):
            return [gap]
        return [monomials.product(Smooth((u,), _RELU_SLOPE).form, u * 2 + gap)]
    assert isinstance(atom, Smooth)
    if atom.function.name == "power":  # Its series has no value at 0, where it may yet be flat.
        exponent = atom.function.formula.exp
        return [Smooth((u,), power(exponent - 1)).form * exact.from_sympy(exponent)]
    return [Smooth((u,), _derivative(atom.function)).form]


class _SlopeFunction(UnaryFunction):
    def __init__(self, on_balls: Callable[[Any], arb], on_series: Any = None) -> None:
        in_floats = np.vectorize(lambda x: float(on_balls(arb(x))))
        super().__init__("slope", sp.Dummy("slope"), in_floats, on_balls, on_series)


@lru_cache(maxsize=256)
def _derivative(function: UnaryFunction) -> UnaryFunction:
    def on_series(variable: arb_series) -> arb_series:
        terms = function.series(variable[0], variable.prec + 1) or [arb("nan")] * 2
        return arb_series([n * term for n, term in enumerate(terms)][1:], prec=variable.prec)

    return _SlopeFunction(lambda x: (function.series(x, 2) or [arb("nan")])[-1], on_series)


class _KinkedSlope(_SlopeFunction):
    """A slope of which only the extremes between two arguments are known."""

    def __init__(self, slopes: Callable[[fmpq, fmpq], Sequence[Exact]]) -> None:
        super().__init__(lambda x: arb.union(*self.interval(x.lower(), x.upper())))
        self._slopes = slopes

    def interval(self, low: arb, high: arb) -> tuple[arb, arb]:
        """A ball around the ends would reach over a kink that lies exactly at one."""
        if not (low.is_finite() and high.is_finite()):
            return WHOLE_LINE
        found = self._slopes(rational_end(low), rational_end(high))
        return exact.to_ball(min(found)).lower(), exact.to_ball(max(found)).upper()


def _slopes_of_curve(curve: Hinges, low: fmpq, high: fmpq) -> list[Exact]:
    first = bisect_right(curve.knots, low)
    return [
        slope for slope, _ in curve.lines[first : max(first, bisect_left(curve.knots, high)) + 1]
    ]


def _slopes_of_gap(step: fmpq, low: fmpq, high: fmpq) -> list[fmpq]:
    """The gap is (u - a)(a + step - u) on each cell of [-1, 1], and |u| - u^2 outside."""
    start = (low / step).floor() * step
    if -1 <= low < 1 and high <= start + step:
        return [2 * (start - u) + step for u in (low, high)]
    outside = [(1 if u > 0 else -1) - 2 * u for u in (low, high) if abs(u) >= 1]
    return outside if low >= 1 or high <= -1 else [*outside, -step, ZERO, step]


_RELU_SLOPE = _KinkedSlope(partial(_slopes_of_curve, RELU))
