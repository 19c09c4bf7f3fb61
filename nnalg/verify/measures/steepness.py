"""Searches for the steepest slope of a formula on a box.

Establishes: a continuous, piecewise smooth function on a box has as its Lipschitz constant the
essential supremum of its gradient, in the norm that is dual to that of the inputs. Each search
bounds that on parts that cover the box. The lower bound shares nothing with them: it is the
difference quotient of the network itself between two points of the box.
"""

import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np
import sympy as sp
from flint import arb, fmpq

from nnalg.scalars import exact
from nnalg.scalars.exact import ONE, ZERO, Exact
from nnalg.support.errors import Undecided
from nnalg.support.threads import working_precision
from nnalg.verify.claims.literal import Literal
from nnalg.verify.measures.derivatives import gradient
from nnalg.verify.measures.first_order import FirstOrderBounds
from nnalg.verify.real.circuits.forms import Form, Relu, atoms_under
from nnalg.verify.real.circuits.sampling import Place, PreciseSamples, working_bits
from nnalg.verify.real.enclosures.curves import Curves
from nnalg.verify.real.problem import Problem
from nnalg.verify.real.regions.monomials import degree
from nnalg.verify.real.regions.polytope import Polytope
from nnalg.verify.real.regions.region_bounds import RegionBounds
from nnalg.verify.real.regions.subdivision import LinearRegion, Subdivision
from nnalg.verify.search.boxes import Box, float_above, float_below, simplest_between
from nnalg.verify.search.maximise import BoxMaximum

#: A slope must seem this much steeper than the best one to be worth confirming.
_WORTHWHILE = 1 + 1e-5
#: As shares of a region: how far inside it a witness lies, and how far the second point is.
_INSIDE, _APART = ONE / 2**24, ONE / 2**40
_MOST_VERTICES_TRIED, _ROUNDS_OF_SAMPLES = 8, 8
_FEW_KINKS = 3
_BITS = (192, 2048)
_DIGITS_IN_ONE_VARIABLE, _DIGITS = 8, 4


class SteepestSeen:
    """The largest difference quotient so far."""

    def __init__(self, problem: Problem, norm: sp.Expr) -> None:
        self._problem, self._norm = problem, norm
        #: The norm in which a gradient is measured.
        self.dual: float = {1: math.inf, 2: 2, sp.oo: 1}[norm]
        self.lower = 0.0
        self.place: list[Exact] = [low for low, _ in problem.ends]

    def consider(self, formula: sp.Expr, place: Place, slopes: np.ndarray, apart: fmpq) -> None:
        """Step a little way from the place, in the direction that suits this gradient."""
        if not np.isfinite(slopes).all():
            return
        slopes = slopes / abs(slopes).max()
        if self._norm != 2:
            is_moved = np.arange(len(slopes)) == abs(slopes).argmax() if self._norm == 1 else True
            slopes = np.sign(slopes) * is_moved
        moves = (exact.from_float(slope) * apart for slope in slopes.tolist())
        points = place, [x + move for x, move in zip(place, moves, strict=True)]
        first, second = map(self._problem.clipped, points)
        steps = [abs(b - a) for a, b in zip(first, second, strict=True)]
        if not any(steps):
            return
        symbols, clock = self._problem.statement.symbols, self._problem.clock
        for bits in _BITS:
            with working_precision(bits), suppress(Undecided):
                here, there = (
                    Literal(dict(zip(symbols, point, strict=True)), False, clock).value(formula)
                    for point in (first, second)
                )
                quotient = abs(there - here) / _length(steps, self._norm)
                if float_below(quotient) > self.lower:
                    self.lower, self.place = float_below(quotient), first
                if isinstance(quotient, fmpq) or quotient.rel_accuracy_bits() > 30:
                    return


def _length(vector: Sequence[Exact], norm: float) -> fmpq | arb:
    """The norm of a vector with no negative entry."""
    if norm == 2 and len(vector) > 1:
        return exact.to_ball(sum((x * x for x in vector), ZERO)).sqrt()
    length = sum(vector, ZERO) if norm == 1 else max(vector)
    return length if isinstance(length, fmpq) else exact.to_ball(length)


class _BoundedRegion(NamedTuple):
    region: LinearRegion
    bound: float
    is_sharp: bool


class RegionSteepness:
    """Where the gradient is affine, its norm is convex, and so is largest at a vertex."""

    method = "linear regions"

    def __init__(self, problem: Problem, formula: sp.Expr, form: Form, seen: SteepestSeen) -> None:
        self._formula, self._seen, self._inputs = formula, seen, problem.inputs
        self._subdivision = Subdivision(problem.inputs, problem.box())
        digits = _DIGITS if problem.inputs[1:] else _DIGITS_IN_ONE_VARIABLE
        self._bounds = RegionBounds(self._subdivision, problem.clock, digits, problem.is_dense)
        whole = _BoundedRegion(self._subdivision.region(form), math.inf, False)
        self._boxes = BoxMaximum([(math.inf, whole)], self._expand)

    @property
    def bound(self) -> tuple[float, str]:
        return self._boxes.upper, self.method

    @property
    def can_improve(self) -> bool:
        return self._boxes.can_improve

    def step(self) -> None:
        self._boxes.step()

    def _expand(self, batch: list[_BoundedRegion]) -> Iterator[list[tuple[float, _BoundedRegion]]]:
        for region, bound, is_sharp in batch:
            parts = [region]  # The first step only finds its bound.
            if self._boxes.steps:
                parts = [] if is_sharp else self._subdivision.parts(region)
            bounded = [self._bounded(part, bound) for part in parts]
            yield [(own.bound, own) for own in bounded]

    def _bounded(self, region: LinearRegion, inherited: float) -> _BoundedRegion:
        if not self._bounds.is_due(region):
            return _BoundedRegion(region, inherited, False)
        form, shape, monomials = region.form, region.shape, self._subdivision.monomials
        atoms = atoms_under([form])
        if any(isinstance(atom, Relu) for atom in atoms):
            form = Curves().gathered(form)
        partials = gradient(form, self._inputs, monomials)
        if all(map(self._is_rational_affine, partials)):
            return _BoundedRegion(region, self._at_vertices(partials, shape), True)
        ends = self._bounds.ranges(partials, shape)
        bound = min(inherited, self._norm_above([max(-low, high) for low, high in ends]))
        if bound > self._seen.lower * _WORTHWHILE:
            samples, vertices = PreciseSamples(self._inputs, partials), shape.vertices
            tried = [shape.centre, *vertices[:: len(vertices) // _MOST_VERTICES_TRIED + 1]]
            places = [_just_inside(place, shape) for place in tried]
            slopes = np.array([[*map(samples.at(place), partials)] for place in places])
            sizes = np.linalg.norm(np.nan_to_num(slopes, posinf=0, neginf=0), self._seen.dual, 1)
            if sizes[best := sizes.argmax()] > self._seen.lower * _WORTHWHILE:
                apart = _narrowest(shape.box) * _APART / 2 ** (working_bits(atoms) // 2 - 64)
                self._seen.consider(self._formula, places[best], slopes[best], apart)
        return _BoundedRegion(region, bound, False)

    def _is_rational_affine(self, form: Form) -> bool:
        terms = self._subdivision.monomials.terms(form)
        is_affine = terms is not None and degree(terms) <= 1
        return is_affine and all(isinstance(w, fmpq) for w in [form.constant, *form.terms.values()])

    def _at_vertices(self, partials: list[Form], shape: Polytope) -> float:
        places = shape.vertices if any(own.terms for own in partials) else [shape.centre]
        weights = [[own.terms.get(atom, ZERO) for atom in self._inputs] for own in partials]
        columns = map(shape.heights, weights, (own.constant for own in partials))
        found = [
            (float_above(_length([*map(abs, slopes)], self._seen.dual)), place, slopes)
            for place, slopes in zip(places, zip(*columns, strict=True), strict=False)
        ]
        bound, place, slopes = max(found)
        if bound > self._seen.lower * (1 + 1e-6):
            direction = np.array(
                [exact.to_float(slope / max(map(abs, slopes))) for slope in slopes]
            )
            apart = _narrowest(shape.box) * _APART
            self._seen.consider(self._formula, _just_inside(place, shape), direction, apart)
        return bound

    def _norm_above(self, sizes: list[float]) -> float:
        if not all(map(math.isfinite, sizes)):
            return math.inf
        return float_above(_length([*map(exact.from_float, sizes)], self._seen.dual))


def _narrowest(box: Box) -> fmpq:
    """A power of two that is about the shortest side."""
    width = min(high - low for low, high in box)
    return fmpq(2) ** (width.p.bit_length() - width.q.bit_length())


def _just_inside(place: Place, shape: Polytope) -> Place:
    blur = _narrowest(shape.box) * _INSIDE / 2**8
    moved = (x + (centre - x) * _INSIDE for x, centre in zip(place, shape.centre, strict=True))
    return tuple(simplest_between(x - blur, x + blur) for x in moved)


class _PatternBox(NamedTuple):
    """The points of a box at which the neurons are on or off as assumed."""

    box: np.ndarray
    assumed: np.ndarray
    #: The neurons that may be either.
    open: np.ndarray


class BoxSteepness:
    """Cutting a box never gets rid of a kink, so a box with few kinks is split on those.

    With many inputs, more kinks count as few, since halving one input then does little.
    """

    method = FirstOrderBounds.method

    def __init__(
        self,
        problem: Problem,
        formula: sp.Expr,
        bounder: FirstOrderBounds,
        output: int,
        seen: SteepestSeen,
    ) -> None:
        self._formula, self._bounder, self._output, self._seen = formula, bounder, output, seen
        self._whole, self._random = problem.box(), np.random.default_rng(0)
        roots = self._bounded(bounder.whole, np.zeros((1, bounder.atoms), np.int8))
        self._boxes = BoxMaximum(roots, self._expand, bounder.batch)
        stretch = arb(len(self._whole) if seen.dual == 1 else 1).sqrt()
        self._by_norms = float_above(stretch * bounder.gradient_lengths[output])

    @property
    def bound(self) -> tuple[float, str]:
        return min((self._boxes.upper, self.method), (self._by_norms, "the norms of the layers"))

    @property
    def can_improve(self) -> bool:
        return self._boxes.can_improve

    def step(self) -> None:
        if self._boxes.steps < _ROUNDS_OF_SAMPLES:
            self._sample(self._bounder.whole.repeat(self._bounder.batch, axis=0))
        self._boxes.step()

    def _expand(self, batch: list[_PatternBox]) -> list[list[tuple[float, _PatternBox]]]:
        boxes, assumed, is_open = map(np.array, zip(*batch, strict=True))
        self._sample(boxes)
        parts, states = self._bounder.halves(boxes), np.stack([assumed, assumed], axis=1)
        counts = is_open.sum(axis=1)
        (split,) = np.nonzero((counts > 0) & (counts <= max(_FEW_KINKS, 2 * len(self._whole) - 2)))
        if len(split):
            parts[split] = boxes[split, None]
            states[split, :, -1 - is_open[split, ::-1].argmax(axis=1)] = [-1, 1]
        bounded = self._bounded(np.concatenate(parts), np.concatenate(states))
        can_cut = self._bounder.can_halve(boxes).tolist()
        return [bounded[2 * i : 2 * i + 2] if can else [] for i, can in enumerate(can_cut)]

    @np.errstate(all="ignore")
    def _bounded(self, boxes: np.ndarray, assumed: np.ndarray) -> list[tuple[float, _PatternBox]]:
        partials, proved = self._bounder.gradients(boxes, self._output, assumed)
        sizes = partials.size
        largest = sizes.max(axis=1)
        bounds = np.linalg.norm(sizes / largest[:, None], self._seen.dual, axis=1) * largest
        bounds = np.where(
            (proved * assumed < 0).any(axis=1), 0, bounds * (1 + self._bounder.rounding)
        )
        parts = map(_PatternBox, boxes, assumed, (proved == 0) & (assumed == 0))
        return list(zip(bounds.tolist(), parts, strict=True))

    @np.errstate(all="ignore")
    def _sample(self, boxes: np.ndarray) -> None:
        """One point in each box, often near its faces."""
        points = np.zeros_like(boxes)
        shares = np.sin(self._random.uniform(-1.57, 1.57, boxes[:, 0].shape))
        points[:, 0] = boxes[:, 0] + boxes[:, 1] * shares
        nothing = np.zeros((len(boxes), self._bounder.atoms), np.int8)
        slopes = self._bounder.gradients(points, self._output, nothing)[0].centre
        sizes = np.linalg.norm(np.nan_to_num(slopes, posinf=0, neginf=0), self._seen.dual, axis=1)
        if sizes[best := sizes.argmax()] > self._seen.lower * _WORTHWHILE**20:
            sides = zip(points[best, 0].tolist(), self._whole, strict=True)
            place = tuple(low + (high - low) * exact.from_float(t) for t, (low, high) in sides)
            self._seen.consider(
                self._formula, place, slopes[best], _narrowest(self._whole) * _APART
            )
