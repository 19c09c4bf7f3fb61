"""Forms at sample points. Samples only suggest where to look; they never prove."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import numpy as np
from flint import arb, fmpq

from nnalg.catalog.squares import Phi, phi_value
from nnalg.scalars import exact
from nnalg.scalars.balls import rational_end
from nnalg.support.clock import spend
from nnalg.support.threads import working_precision
from nnalg.verify.real.circuits.forms import (
    Atom,
    Chord,
    ChordGap,
    Curve,
    Form,
    Noise,
    Product,
    Relu,
    Smooth,
    atoms_under,
)
from nnalg.verify.search.boxes import Box, simplest_between

Place = tuple[fmpq, ...]
_WORKING_FLOATS = 2**23
_MOST_POLES, _STEPS_TO_A_POLE = 8, 30


class FloatSamples:
    """The values of forms at many points: one row for each input, one column a point."""

    def __init__(self, inputs: Sequence[Atom], points: np.ndarray) -> None:
        self._count = points.shape[1]
        self._values: dict[Atom, np.ndarray] = dict(zip(inputs, points, strict=True))

    def __call__(self, form: Form) -> np.ndarray:
        with np.errstate(all="ignore"):
            for atom in atoms_under([form], self._values.__contains__):
                if atom not in self._values:
                    self._values[atom] = self._atom(atom, *map(self._sum, atom.arguments))
            return self._sum(form)

    def _sum(self, form: Form) -> np.ndarray:
        spend(1e-5 + len(form.terms) * (5e-7 + 2e-9 * self._count))
        constant, weights = form.floats
        total = np.full(self._count, constant)
        if form.terms:
            total += weights @ np.array([self._values[atom] for atom in form.terms])
        return total

    def _atom(self, atom: Atom, *arguments: np.ndarray) -> np.ndarray:
        if isinstance(atom, Noise):
            return np.full(self._count, exact.to_float((atom.low + atom.high) / 2))
        value = arguments[0]
        if isinstance(atom, Relu):
            return np.maximum(value - exact.to_float(atom.knot), 0)
        if isinstance(atom, Chord):
            spend(atom.levels * (5e-6 + 3e-9 * self._count))
            phi = Phi(atom.levels).kernel().run
            return phi(np.abs(value)) - value * value if isinstance(atom, ChordGap) else phi(value)
        if isinstance(atom, Product):
            product = value * arguments[1]
            if np.isnan(product).any():  # A branch that is not taken may have no value.
                product[(value == 0) | (arguments[1] == 0)] = 0
            return product
        if isinstance(atom, Smooth):
            return atom.function.floats(value)
        if isinstance(atom, Curve):
            knots, lines = atom.hinges.floats
            slopes, intercepts = lines[np.searchsorted(knots, value)].T
            return slopes * value + intercepts
        return value


class PreciseSamples:
    """The values of forms at one point, for errors that float rounding would drown."""

    def __init__(self, inputs: Sequence[Atom], forms: Sequence[Form]) -> None:
        self._inputs = inputs
        self._atoms = [atom for atom in atoms_under(forms) if atom.arguments]
        self.bits = working_bits(self._atoms)
        self.cost = 1 + sum(len(a.arguments[0].terms) for a in self._atoms) // 8 + len(self._atoms)
        self._terms = cache(lambda form: [(a, exact.to_ball(w)) for a, w in form.terms.items()])

    def at(self, place: Place) -> Callable[[Form], float]:
        values: dict[Atom, arb] = {}

        def total(form: Form) -> arb:
            spend(5e-6 + 1e-6 * len(form.terms))
            terms = (weight * values[atom] for atom, weight in self._terms(form))
            return sum(terms, exact.to_ball(form.constant)).mid()

        def as_float(form: Form) -> float:
            with working_precision(self.bits):
                return float(total(form))

        with working_precision(self.bits):
            values.update(zip(self._inputs, map(arb, place), strict=True))
            for atom in self._atoms:
                values[atom] = _precise_atom(atom, *map(total, atom.arguments))
        return as_float


def _precise_atom(atom: Atom, value: arb, other: Any = None) -> arb:
    if isinstance(atom, Relu):
        return (value - exact.to_ball(atom.knot)).max(0)
    if isinstance(atom, Chord | Curve) and value.is_finite():
        x = rational_end(value)
        if isinstance(atom, Curve):
            return exact.to_ball(atom.hinges(x))
        if isinstance(atom, ChordGap):
            return arb(phi_value(abs(x), atom.levels) - x * x)
        return arb(phi_value(x, atom.levels))
    if isinstance(atom, Product):
        return arb(0) if value.is_zero() or other.is_zero() else value * other
    return atom.function.ball(value) if isinstance(atom, Smooth) else value


def working_bits(atoms: Sequence[Atom]) -> int:
    """Enough precision to see the error of the finest square."""
    return 128 + 2 * max((atom.levels for atom in atoms if isinstance(atom, Chord)), default=0)


def random_points(box: Box, count: int, random: np.random.Generator) -> np.ndarray:
    """Points all over the box, with many near its faces and on its corners."""
    low, high = _float_ends(box)
    shares = random.uniform(size=(len(box), count))
    third = count // 3
    outer = shares[:, :third]
    closeness = random.uniform(size=outer.shape) * 10 ** random.uniform(-4, 0, size=third)
    shares[:, :third] = np.where(outer < 0.5, closeness, 1 - closeness)
    shares[:, : third // 8] = shares[:, : third // 8].round()
    points: np.ndarray = low * (1 - shares) + high * shares
    return points


def points_near_poles(inputs: Sequence[Atom], box: Box, forms: Sequence[Form]) -> np.ndarray:
    """Points at every distance from where the forms are steepest. Random ones would miss that."""
    random, (low, high) = np.random.default_rng(0), _float_ends(box)
    found = [np.empty((len(box), 0))]
    smooth = (atom for atom in atoms_under(forms) if isinstance(atom, Smooth))
    steep = [atom.arguments[0] for atom in smooth if atom.function.name in ("log", "power")]
    for argument in steep[:_MOST_POLES]:
        points, path = random_points(box, 100, random), []
        sizes = first = np.abs(FloatSamples(inputs, points)(argument))
        for step in range(1, _STEPS_TO_A_POLE if first.min() < first.max() / 10 else 0):
            best = points[:, [np.nan_to_num(sizes, nan=np.inf).argmin()]]
            moves = random.normal(size=(len(box), 40)) * (high - low) * 0.6**step / 3
            points = np.hstack([best, np.clip(best + moves, low, high)])
            sizes = np.abs(FloatSamples(inputs, points)(argument))
            path.append(points[:, :10])
            if sizes.max() < 1.2 * sizes.min():
                break
        found += path if sizes.min() < first.max() / 100 else []
    return np.hstack(found)


def _float_ends(box: Box) -> np.ndarray:
    """The columns of lower and of upper ends, small enough for arithmetic in floats."""
    ends = np.array([[exact.to_float(end) for end in side] for side in box])
    return np.clip(ends, -1e300, 1e300).T[:, :, None]


class SampleSearch:
    """Looks for the point of a box where a score of the forms is lowest."""

    def __init__(
        self,
        inputs: Sequence[Atom],
        forms: Sequence[Form],
        score: Callable[[Callable[[Form], Any]], Any],
    ) -> None:
        self._inputs, self._score = inputs, score
        self._precise = PreciseSamples(inputs, forms)
        self._random = np.random.default_rng(0)
        self._batch = int(np.clip(_WORKING_FLOATS // 4 // self._precise.cost, 64, 20_000))
        self.best: Place | None = None
        self.lowest = np.inf

    def consider(self, place: Place) -> float:
        score = float(self._score(self._precise.at(place)))
        if score < self.lowest or self.best is None:
            self.best, self.lowest = place, score if score == score else np.inf
        return score

    def sweep(self, box: Box, effort: float = 1) -> None:
        """Sample in floats, zoom in on the best points, and finish in high precision."""
        count = max(32, int(self._batch * effort))
        points = random_points(box, count, self._random)
        low, high = _float_ends(box)
        for scale in (0.1, 0.02, 3e-3, 3e-4, 3e-5, 1e-6, 1e-8):
            leaders = self._lowest_points(points, 8)
            centres = np.repeat(leaders, max(2, count // 32), axis=1)
            moves = self._random.normal(size=centres.shape) * (high - low) * scale
            points = np.hstack([leaders, np.clip(centres + moves, low, high)])
        for point in self._lowest_points(points, 3).T:
            self.consider(_inside(box, [exact.from_float(x) for x in point.tolist()]))
        self._polish(box, int(min(200, 3000 / self._precise.cost) * effort) + 4)

    def _polish(self, box: Box, steps: int) -> None:
        """Move the best point to simple numbers nearby, at every scale."""
        finest = min(self._precise.bits // 2 - 40, 200)
        for step in range(steps):
            assert self.best is not None
            if _inside(box, self.best) != self.best:
                return
            moved = list(self.best)
            axis = step % len(box)
            reach = (box[axis][1] - box[axis][0]) / 2 ** int(self._random.integers(1, finest))
            start = moved[axis] + reach * fmpq(int(self._random.integers(-12, 5)), 8)
            moved[axis] = simplest_between(start, start + reach)
            self.consider(_inside(box, moved))

    def _lowest_points(self, points: np.ndarray, count: int) -> np.ndarray:
        scores = np.nan_to_num(self._score(FloatSamples(self._inputs, points)), nan=np.inf)
        return points[:, np.argsort(scores)[:count]]


def _inside(box: Box, place: Sequence[fmpq]) -> Place:
    return tuple(min(max(x, low), high) for x, (low, high) in zip(place, box, strict=True))
