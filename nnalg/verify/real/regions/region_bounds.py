"""The range and the integral of a form on one region, exactly or by a Taylor model.

Establishes: each result encloses the true value. A Taylor model holds on the box around the
polytope, and so on the polytope. Its polynomial is integrated over the polytope exactly, and its
linear part is largest at a vertex. All else in the model is bounded by its size.
"""

import math
from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from flint import arb, fmpq

from nnalg.scalars.balls import rational_end
from nnalg.scalars.bernstein import bernstein_coefficients, shifted
from nnalg.scalars.exact import ONE, ZERO, Exact, to_float
from nnalg.support.clock import Clock, spend
from nnalg.support.threads import working_precision
from nnalg.verify.real.circuits.forms import Form
from nnalg.verify.real.circuits.sampling import Place
from nnalg.verify.real.enclosures.curves import Curves
from nnalg.verify.real.enclosures.taylor import NOTHING, Model
from nnalg.verify.real.enclosures.taylor_bounds import TaylorBounds
from nnalg.verify.real.regions.monomials import Exponents, degree
from nnalg.verify.real.regions.polytope import Polytope
from nnalg.verify.real.regions.subdivision import LinearRegion, Subdivision
from nnalg.verify.search.boxes import float_above, float_below

#: While kinks are left, cutting is cheaper than enclosing, so most regions inherit their bounds.
_CUTS_PER_ENCLOSURE = 4
_BITS = 128


class RegionBounds:
    def __init__(self, subdivision: Subdivision, clock: Clock, digits: int, is_dense: bool) -> None:
        self._inputs, self._monomials = subdivision.inputs, subdivision.monomials
        self._clock, self._digits, self._is_dense = clock, digits, is_dense

    def is_due(self, region: LinearRegion) -> bool:
        """Whether an enclosure on this region is worth its cost."""
        if region.kink is None:
            return True
        return not self._is_dense and region.depth % _CUTS_PER_ENCLOSURE == 0

    def extremes(self, form: Form, shape: Polytope) -> list[tuple[fmpq, Place]] | None:
        """The least and the largest value with their places, where they can be had exactly."""
        terms = self._monomials.terms(form)
        if terms is None or degree(terms) > 2:
            return None
        return shape.extremes(terms) if all(isinstance(w, fmpq) for w in terms.values()) else None

    def ranges(self, forms: Sequence[Form], shape: Polytope) -> list[tuple[float, float]]:
        found = []
        for model, low, high in self._enclosed(forms, shape):
            if model is not None and not shape.is_box:
                with working_precision(_BITS):
                    least, most = _range_on(model, _scaled(shape))
                low, high = max(low, least), min(high, most)
            found.append((float_below(low), float_above(high)))
        return found

    def exact_integral(self, region: LinearRegion) -> Exact | None:
        if (terms := self._monomials.terms(region.form)) is None:
            return None
        rational = {own: w for own, w in terms.items() if isinstance(w, fmpq)}
        others = (
            w * region.shape.integral({own: ONE}) for own, w in terms.items() if own not in rational
        )
        return sum(others, region.shape.integral(rational))

    def mean_and_range(self, region: LinearRegion, of_size: bool) -> list[tuple[float, float]]:
        """Bounds on the form's mean, and on all its values; or in one variable, on its size."""
        terms, shape, rest = self._monomials.terms(region.form), _scaled(region.shape), NOTHING
        values = -math.inf, math.inf
        if terms is not None and all(isinstance(weight, fmpq) for weight in terms.values()):
            shape = region.shape
        else:
            ((model, low, high),) = self._enclosed([Curves().gathered(region.form)], region.shape)
            values = float_below(low), float_above(high)
            if of_size:
                values = max(values[0], -values[1], 0.0), max(-values[0], values[1])
            if model is None:
                return [values, values]
            terms, rest = _rational_part(model)
        ends = _integral_of_size(terms, *shape.box[0]) if of_size else [shape.integral(terms)] * 2
        with working_precision(_BITS):
            least, most = (arb(end / shape.volume) for end in ends)
            mean = (
                max(values[0], float_below(least - rest)),
                min(values[1], float_above(most + rest)),
            )
        return [mean, values]

    def _enclosed(
        self, forms: Sequence[Form], shape: Polytope
    ) -> list[tuple[Model | None, arb, arb]]:
        bounder = TaylorBounds(self._inputs, shape.box, forms, self._clock, self._digits)
        return bounder.models(shape.box, forms)


def _rational_part(model: Model) -> tuple[dict[Exponents, fmpq], arb]:
    """The larger terms of its polynomial, and a bound on all else."""
    with working_precision(_BITS):
        rest = model.slack + model.noise_size
        negligible, terms = rest / 64, {}
        for monomial, weight in model.polynomial.items():
            if is_kept := not abs(weight) < negligible:
                terms[model.space.exponents(monomial)] = rational_end(weight.mid())
            rest += weight.rad() if is_kept else abs(weight)
    return terms, rest


def _integral_of_size(terms: dict[Exponents, fmpq], low: fmpq, high: fmpq) -> list[fmpq]:
    """Bounds on the integral of |p| in one variable. Floats suggest where to cut at its roots.

    The integral of p over a part is the mean of its Bernstein coefficients times the length, and
    that of |p| is at most the same for their sizes.
    """
    powers = [terms.get((n,), ZERO) for n in range(degree(terms) + 1)]
    scaled = [c * (high - low) ** n for n, c in enumerate(shifted(powers, low))]
    spend(3e-4 + 4e-6 * len(powers) ** 2)
    largest = max(map(abs, scaled)) or ONE
    roots = np.roots([round(to_float(c / largest), 12) for c in reversed(scaled)]).real
    cuts = sorted(
        {fmpq(round(t * 2**30), 2**30) for t in roots.tolist() if 0 < t < 1} | {ZERO, ONE}
    )
    ends = [ZERO, ZERO]
    for start, end in pairwise(cuts):
        values = bernstein_coefficients(scaled, start, end)
        length = (end - start) * (high - low) / len(values)
        ends = [ends[0] + abs(sum(values)) * length, ends[1] + sum(map(abs, values)) * length]
    return ends


def _scaled(shape: Polytope) -> Polytope:
    """In a Taylor model's variables, for which the box around it is [-1, 1] on each axis."""
    return shape.moved(
        [
            tuple((2 * x - a - b) / (b - a) for x, (a, b) in zip(vertex, shape.box, strict=True))
            for vertex in shape.vertices
        ]
    )


def _range_on(model: Model, shape: Polytope) -> tuple[arb, arb]:
    rest = dict(model.polynomial)
    slopes = [rest.pop(monomial, NOTHING) for monomial in model.space.linear]
    heights = [
        sum(map(arb.__mul__, slopes, map(arb, vertex)), NOTHING) for vertex in shape.vertices
    ]
    low, high = Model(model.space, rest, model.noise, model.slack).bounds()
    return min((low + h).lower() for h in heights), max((high + h).upper() for h in heights)
