"""A user's activation near a point, as an analytic function of two variables u and conj(u)."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import ceil
from typing import Any

import numpy as np
import sympy as sp
from flint import acb, acb_mat, arb, ctx, fmpq

from nnalg.scalars import exact
from nnalg.scalars.complex import tensors
from nnalg.scalars.complex.expansions import WirtingerSeries
from nnalg.scalars.complex.gaussian import short_value
from nnalg.scalars.exact import Exact
from nnalg.support.threads import working_precision
from nnalg.verify.complex.patches.continuation import Continuation
from nnalg.verify.complex.terms.term_graph import Term

_RADII = [4 * 0.8**step for step in range(12)] + [0.25**step for step in range(1, 10)]
_PIECES = 400


class InTwoVariables(Continuation):
    """It takes values of u and of conj(u), where a `Continuation` takes those of x and y."""

    def input(self, index: int, axes: Sequence[Any]) -> tuple[Any, Any]:
        return axes[0], axes[1]

    def axis(self, index: int, axes: Sequence[Any]) -> Any:
        return (axes[1] - axes[0]) * self.unit / 2 if index else (axes[0] + axes[1]) / 2

    def squared_size(self, index: int, axes: Sequence[Any]) -> Any:
        return axes[0] * axes[1]

    def polydisc(self, center: complex) -> tuple[float, arb] | None:
        """A radius around the centre in which the function is analytic, and a bound on it there."""
        for radius in _RADII:
            side = acb(center) + acb(arb(0, radius), arb(0, radius))
            if (size := self.bound([side, side.conjugate()], _PIECES)) is not None:
                return radius, size
        return None


class InSymbols(InTwoVariables):
    """The same function as a sympy expression."""

    unit = sp.I

    def constant(self, value: Any) -> tuple[Any, Any]:
        number = exact.to_sympy(short_value(acb(value)))
        return number, number.conjugate()

    def weights(self, term: Term) -> list[tuple[Any, Any]]:
        numbers = map(exact.to_sympy, (term.data[0], *term.data[1]))
        return [(number, number.conjugate()) for number in numbers]

    def function(self, function: Any, value: Any) -> Any:
        return function.at(value)

    def power(self, value: Any, exponent: Exact) -> Any:
        return value ** exact.to_sympy(exponent)


@dataclass(frozen=True, eq=False)
class CauchySeries(WirtingerSeries):
    """The series in (u - center) / radius of a function that is at most `size` that far out."""

    function: InTwoVariables
    center: Exact
    radius: float
    size: arb

    def table(self, order: int) -> np.ndarray:
        """By a discrete Fourier transform on a small torus.

        Each coefficient is at most `size`, by Cauchy's estimate. The transform adds to one those
        whose degrees are higher by multiples of `count`, each damped by a power of shrink^count.
        """
        count = order + 1
        wanted = ctx.prec + ceil(max(0, tensors.log2(self.size))) + 8 * order
        shrink = arb(2) ** -ceil(wanted / count)
        with working_precision(2 * wanted + count + 32):
            turns = [acb(fmpq(2 * k, count)).exp_pi_i() for k in range(count)]
            center = acb(exact.to_ball(self.center))
            circle = [turn * shrink * self.radius for turn in turns]
            values = acb_mat(
                [
                    [self.function([center + u, center.conjugate() + v]) for v in circle]
                    for u in circle
                ]
            )
            scales = tensors.powers(1 / shrink, order)
            transform = acb_mat(
                [
                    [turns[-j * k % count] * scales[j] / count for k in range(count)]
                    for j in range(count)
                ]
            )
            aliased = arb(0, 3 * self.size * shrink**count)
            entries = (transform * values * transform.transpose()).entries()
            return tensors.tensor_of(entries, (count, count)) + acb(aliased, aliased)
