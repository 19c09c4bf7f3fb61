"""Rigorous bounds on the integral over a box of a formula, of its size, or of its square.

Establishes: low <= the integral <= high, whenever the work is stopped. Each search keeps parts that
tile the box, with an enclosure of the integral on each, and adds those exactly. The part with the
widest enclosure is cut next. No value comes from samples.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Generic, NamedTuple, TypeVar

import numpy as np
import sympy as sp

from nnalg.scalars import exact
from nnalg.scalars.exact import ZERO, Exact
from nnalg.support.clock import charged
from nnalg.verify.measures.first_order import FirstOrderBounds
from nnalg.verify.measures.measured_box import Turns, volume_of
from nnalg.verify.measures.method_choice import coverings
from nnalg.verify.real.circuits.forms import ChordGap, Form, Product, Relu
from nnalg.verify.real.circuits.sampling import FloatSamples, random_points
from nnalg.verify.real.enclosures.taylor_bounds import MOST_DIGITS, digits_for
from nnalg.verify.real.linear.lines import UNDERFLOW
from nnalg.verify.real.problem import Problem
from nnalg.verify.real.regions.region_bounds import RegionBounds
from nnalg.verify.real.regions.subdivision import LinearRegion, Subdivision
from nnalg.verify.search.boxes import Box, float_above, float_below, rational_bounds
from nnalg.verify.search.maximise import BoxMaximum

P = TypeVar("P")
_DIGITS = 6


class IntegralBounds:
    """`power` 1 or 2 integrates that power of the formula's size, and None the formula itself."""

    def __init__(self, problem: Problem, formula: sp.Expr, power: int | None = None) -> None:
        forms, in_floats = coverings(problem, [formula])
        self._regions = _RegionSum(problem, forms[0], power) if forms else None
        self._sums: list[_RegionSum | _BoxSum] = [self._regions] if self._regions else []
        self._sums += [_BoxSum(problem, in_floats, power)] if in_floats else []
        self._turns = Turns(self._sums, problem.clock)

    @property
    def low(self) -> float:
        return max(own.end(-1) for own in self._sums)

    @property
    def high(self) -> float:
        return min(own.end(1) for own in self._sums)

    @property
    def method(self) -> str:
        return min(self._sums, key=lambda own: own.end(1)).method

    @property
    def is_exact(self) -> bool:
        return self._regions is not None and not self._regions.inexact

    def exact_value(self) -> Exact:
        assert self._regions is not None
        values = self._regions.exact_parts
        while len(values) > 1:  # In pairs, since the denominators grow with each term.
            values = [
                sum(values[at : at + 2], ZERO) for at in charged(range(0, len(values), 2), 1e-5)
            ]
        return values[0]

    @property
    def can_improve(self) -> bool:
        return not self.is_exact and self._turns.can_improve

    def step(self) -> None:
        self._turns.step()


@dataclass
class _Share(Generic[P]):
    """A part of the box, and bounds on what it adds to the integral."""

    part: P
    low: float
    high: float


class _EnclosedSum(ABC, Generic[P]):
    def __init__(self, roots: list[_Share[P]]) -> None:
        #: For each side, the sum of the finite ends, and how many others there are.
        self._sums = {-1: ZERO, 1: ZERO}
        self._infinite = {-1: 0, 1: 0}
        self._count(roots, 1)
        self._widest = BoxMaximum(self._ranked(roots), self._expand)

    @property
    def can_improve(self) -> bool:
        return self._widest.can_improve and self._widest.upper > 0

    def step(self) -> None:
        self._widest.step()

    def end(self, side: int) -> float:
        if self._infinite[side]:
            return side * math.inf
        return side * float_above(side * self._sums[side])

    @abstractmethod
    def parts(self, part: P) -> list[_Share[P]]: ...

    def priority(self, share: _Share[P]) -> float:
        return share.high - share.low

    def _expand(self, batch: list[_Share[P]]) -> Iterator[list[tuple[float, _Share[P]]]]:
        for share in batch:
            if parts := self.parts(share.part):
                self._count([share], -1)
                self._count(parts, 1)
            yield self._ranked(parts)

    def _ranked(self, shares: Iterable[_Share[P]]) -> list[tuple[float, _Share[P]]]:
        return [(self.priority(share), share) for share in shares]

    def _count(self, shares: Iterable[_Share[P]], times: int) -> None:
        for share in shares:
            for side, end in ((-1, share.low), (1, share.high)):
                if math.isfinite(end):
                    self._sums[side] += times * exact.from_float(end)
                else:
                    self._infinite[side] += times


class _RangedRegion(NamedTuple):
    region: LinearRegion
    #: Bounds on the integrand.
    values: tuple[float, float]
    #: Whether an irrational end of a range lies in it, so that only some of it counts.
    is_rim: bool
    exact: Exact | None = None


class _RegionSum(_EnclosedSum[_RangedRegion]):
    """Where the integrand is a polynomial, its integral over a polytope is exact."""

    method = "linear regions"

    def __init__(self, problem: Problem, form: Form, power: int | None) -> None:
        box = problem.box()
        self._subdivision = Subdivision(problem.inputs, box)
        digits = _digits(problem, form) if power else _DIGITS if box[1:] else MOST_DIGITS
        self._bounds = RegionBounds(self._subdivision, problem.clock, digits, problem.is_dense)
        #: In one variable, the size of a polynomial can be integrated across its roots.
        self._of_size, self._is_signed = power == 1 and len(box) == 1, not power
        if power and not self._of_size:
            form = Product((form, form)).form if power == 2 else Relu((form,)).form * 2 - form
        values = (0.0 if power else -math.inf, math.inf)
        roots = [
            self._share(self._subdivision.region(form, own), values, is_rim)
            for own, is_rim in _core_and_rims(problem)
        ]
        self.exact_parts: list[Exact] = []
        self.inexact = 0
        super().__init__(self._noted(roots))

    def parts(self, part: _RangedRegion) -> list[_Share[_RangedRegion]]:
        region, values = part.region, part.values
        gaps = Form({a: w for a, w in region.form.terms.items() if isinstance(a, ChordGap)})
        if self._is_signed and gaps.terms and (others := region.form - gaps).terms:
            # By themselves the gaps of Phi are periodic.
            regions = [self._subdivision.with_form(region, form) for form in (gaps, others)]
            values = -math.inf, math.inf
        else:
            regions = self._subdivision.parts(region)
        shares = [self._share(own, values, part.is_rim) for own in regions]
        self.inexact -= bool(shares)
        return self._noted(shares)

    def priority(self, share: _Share[_RangedRegion]) -> float:
        # Even a region with a sharp enclosure may yet be integrated exactly.
        return 0 if share.part.exact is not None else max(share.high - share.low, math.ulp(0))

    def _noted(self, shares: list[_Share[_RangedRegion]]) -> list[_Share[_RangedRegion]]:
        known = [share.part.exact for share in shares if share.part.exact is not None]
        self.exact_parts += known
        self.inexact += len(shares) - len(known)
        return shares

    def _share(
        self, region: LinearRegion, values: tuple[float, float], is_rim: bool
    ) -> _Share[_RangedRegion]:
        value = None if is_rim or self._of_size else self._bounds.exact_integral(region)
        if value is not None:
            value *= region.copies
            part = _RangedRegion(region, values, is_rim, value)
            return _Share(part, float_below(value), float_above(value))
        mean = values
        if self._bounds.is_due(region):
            found = self._bounds.mean_and_range(region, self._of_size)
            mean, values = ((max(low, values[0]), min(high, values[1])) for low, high in found)
        low, high = (min(values[0], 0.0), max(values[1], 0.0)) if is_rim else mean
        volume = region.shape.volume * region.copies
        part = _RangedRegion(region, values, is_rim)
        return _Share(part, -_product_above(-low, volume), _product_above(high, volume))


def _product_above(value: float, factor: Exact) -> float:
    return float_above(exact.from_float(value) * factor) if math.isfinite(value) else math.inf


@np.errstate(all="ignore")
def _digits(problem: Problem, error: Form) -> int:
    """Enough to see an error against the size of its terms."""
    samples = FloatSamples(
        problem.inputs, random_points(problem.box(), 64, np.random.default_rng(0))
    )
    size = max((abs(samples(atom.form * w)).max() for atom, w in error.terms.items()), default=1)
    return digits_for(float(abs(samples(error)).mean() / size))


def _core_and_rims(problem: Problem) -> Iterator[tuple[Box, bool]]:
    """Boxes that tile the problem's: thin ones around irrational ends, and last the rest."""
    box = list(problem.box())
    for axis, (low, high) in enumerate(problem.ends):
        start, end = rational_bounds(low)[1], rational_bounds(high)[0]
        for side in ((box[axis][0], start), (end, box[axis][1])) if start < end else [box[axis]]:
            if side[0] < side[1]:
                yield (*box[:axis], side, *box[axis + 1 :]), True
        if not start < end:
            return
        box[axis] = start, end
    yield tuple(box), False


class _BoxSum(_EnclosedSum[np.ndarray]):
    """A part is a bundle of boxes whose enclosures are about equally wide.

    On a box the integrand is within r of c + s.t, whose mean is c and whose mean square is
    c^2 + |s|^2/3. By Minkowski's inequality, the integrand's own norms are within r of those.
    """

    method = FirstOrderBounds.method

    def __init__(self, problem: Problem, bounder: FirstOrderBounds, power: int | None) -> None:
        self._bounder, self._power = bounder, power
        self._volume = volume_of(problem)
        super().__init__(self._bundles(bounder.whole))

    def parts(self, part: np.ndarray) -> list[_Share[np.ndarray]]:
        if not self._bounder.can_halve(part).all():
            return []
        return self._bundles(np.concatenate(self._bounder.halves(part)))

    def priority(self, share: _Share[np.ndarray]) -> float:
        return (share.high - share.low) / len(share.part)

    @np.errstate(all="ignore")
    def _bundles(self, boxes: np.ndarray) -> list[_Share[np.ndarray]]:
        ends = self._means(boxes) * (2 * boxes[:, 1]).prod(axis=1)
        order = np.argsort(ends[1] - ends[0])
        shares = []
        for own in np.array_split(order, 1 + (len(order) > self._bounder.batch)):
            slack = abs(ends[:, own]).sum(axis=1) * len(own) * self._bounder.rounding + UNDERFLOW
            below, above = ([-1, 1] * ends[:, own].sum(axis=1) + slack).tolist()
            low, high = -_product_above(below, self._volume), _product_above(above, self._volume)
            shares.append(_Share(boxes[own], max(low, 0.0) if self._power else low, high))
        return shares

    def _means(self, boxes: np.ndarray) -> np.ndarray:
        """A row of lower bounds, and a row of upper bounds."""
        value = self._bounder.values(boxes)
        centre, slopes = value.centre[:, 0], value.slopes[..., 0]
        radius = (value.radius + self._bounder.rounding * value.size)[:, 0]
        if not self._power:
            return np.array([centre - radius, centre + radius])
        low = high = np.hypot.reduce([centre, *slopes / math.sqrt(3)], initial=0)
        if self._power == 1:
            low = abs(centre)
            high = np.where(low > abs(slopes).sum(axis=0) + radius, low, high)
        return np.array([np.maximum(low - radius, 0), high + radius]) ** self._power
