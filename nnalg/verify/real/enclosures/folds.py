"""Finding squares in the weights: chains of folds whose knots add up to a parabola.

Establishes: on the box, a form equals its rewriting for some values of the `Noise` atoms in it.

A fold of p is v = slope * p + sum(c_i relu(p - k_i)), whose slope only changes sign at each knot.
Then v^2 = slope^2 p^2 + sum(2 v(k_i) c_i relu(p - k_i)), everywhere. And relus of weight w on knots
s apart interpolate a parabola in v, with a gap of at most |w| s/8 wherever v is proved to stay
within s of the knots. Reading a form from its deepest relus back, these two facts turn a whole
chain into one square of the chain's input, plus an unknown in a tiny interval.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cache
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from flint import fmpq

from nnalg.scalars.exact import ONE, ZERO, Exact, to_float
from nnalg.scalars.hinges import Hinges
from nnalg.verify.real.circuits.circuit import Circuit
from nnalg.verify.real.circuits.forms import Atom, Chord, Form, Noise, Product, Relu
from nnalg.verify.real.circuits.sampling import FloatSamples
from nnalg.verify.real.enclosures.polarisation import as_products

#: What rounding a weight to a float may leave behind, relative to it.
_ROUNDING = fmpq(1, 2**42)
#: So many even knots are a parabola with no folds before them.
_FEWEST_ALONE = 6
Interval = tuple[Exact | None, Exact | None]


class Fold(NamedTuple):
    parent: Form
    function: Hinges


@dataclass
class _Level:
    """square * v^2 + slope * v + the sum of weight * relu(v - knot), for one base v."""

    square: Exact = ZERO
    slope: Exact = ZERO
    weights: dict[Exact, Exact] = field(default_factory=dict)


class FoldReader:
    """Rewrites forms in relus as short forms in squares and noise."""

    def __init__(
        self,
        circuit: Circuit,
        samples: FloatSamples,
        stays_within: Callable[[Form, Interval, bool], bool],
    ) -> None:
        """`stays_within` tries to prove that a rewritten form keeps to an interval."""
        self._circuit, self._samples, self._stays_within = circuit, samples, stays_within
        self._known: dict[Form, Interval] = {}
        self._gaps: dict[object, Atom] = {}
        self._fold = cache(_as_fold)
        self._noise = cache(lambda atom: atom.with_arguments(map(self.read, atom.arguments)))
        self.read = cache(self._read)
        self.squares = 0

    def proves_within(self, base: Form, interval: Interval, for_a_square: bool = False) -> bool:
        """Whether the base provably keeps to the interval. None is an open end."""
        asked = []
        while not _contains(interval, self._known.get(base, (None, None))):
            asked.append((base, interval))
            if (fold := self._fold(base)) is None:
                if self._stays_within(self.read(base), interval, for_a_square):
                    break
                return False
            if not _contains(interval, (min(fold.function.heights), max(fold.function.heights))):
                return False
            base, interval = fold.parent, _preimage(fold.function, interval)
        for base, interval in asked:
            low, high = self._known.get(base, (None, None))
            self._known[base] = _tighter(max, low, interval[0]), _tighter(min, high, interval[1])
        return True

    def _read(self, form: Form, harmless: float = 0.0) -> Form:
        """Noise below `harmless` is accepted. Inner forms have no scale of their own, so none."""
        levels: dict[Form, _Level] = {}
        others: dict[Atom, Exact] = {}
        found: list[tuple[Exact, Form]] = [(ONE, Form(constant=form.constant))]

        def take(terms: Mapping[Atom, Exact], scale: Exact) -> None:
            for atom, weight in terms.items():
                if isinstance(atom, Relu):
                    weights = levels.setdefault(atom.arguments[0], _Level()).weights
                    weights[atom.knot] = weights.get(atom.knot, ZERO) + weight * scale
                else:
                    others[atom] = others.get(atom, ZERO) + weight * scale

        take(form.terms, ONE)
        rounding = ZERO
        while levels:
            self._circuit.clock.check()
            base = max(levels, key=lambda candidate: candidate.latest.serial)
            level = levels.pop(base)
            fold = self._fold(base)
            rounding += self._drop_rounding(base, level)
            above = levels.get(fold.parent) if fold else None
            if gap := self._take_parabola(form, base, level, above, harmless):
                found.append(gap)
                rounding += self._drop_rounding(base, level)
            for knot, weight in level.weights.items():
                found.append((weight, self._circuit.atom(Relu, (self.read(base),), knot)))
            if fold:
                _pass_up(level, fold, levels.setdefault(fold.parent, _Level()))
                continue
            if level.square:
                found.append((level.square, self._circuit.atom(Product, (self.read(base),) * 2)))
            if level.slope:
                take(base.terms, level.slope)
        found += self._other_atoms({atom: weight for atom, weight in others.items() if weight})
        if rounding:
            found.append((rounding, Noise((), -ONE, ONE).form))
        return Form.combined(found)

    def _drop_rounding(self, base: Form, level: _Level) -> Exact:
        """Remove the weights that only rounding has left, and bound what they add up to."""
        level.weights = {knot: weight for knot, weight in level.weights.items() if weight}
        low, high = self._known.get(base, (None, None))
        if low is None or high is None or not level.square:
            return ZERO
        negligible = abs(level.square) * (high - low) * _ROUNDING
        dropped = [knot for knot, weight in level.weights.items() if abs(weight) < negligible]
        return sum((abs(level.weights.pop(k)) * max(high - k, ZERO) for k in dropped), ZERO)

    def _take_parabola(
        self, form: Form, base: Form, level: _Level, parent: _Level | None, harmless: float
    ) -> tuple[Exact, Form] | None:
        """Move evenly spaced relus into the level's square, and return the gap that they leave."""
        fold, knots = self._fold(base), sorted(level.weights)
        is_chained = fold is not None and parent is not None
        if len(knots) < (1 if is_chained else _FEWEST_ALONE):
            return None
        first, weight = knots[0], level.weights[knots[0]]
        step = abs(first - (fold.function.heights[0] if fold and not knots[1:] else knots[1]))
        is_even = step and all(right - left == step for left, right in pairwise(knots))
        if not is_even or any(
            abs(w - weight) > abs(weight) * _ROUNDING for w in level.weights.values()
        ):
            return None
        scale, vertex = weight / (2 * step), first - step / 2
        taken = _Level(level.square + scale, level.slope - 2 * scale * vertex)
        # Noise never shrinks, so it must be small, or come from what is surely a square.
        if fold and parent and not _cancels_the_knots_above(taken, fold, parent):
            small = np.ptp(self._samples(form)) / 1000 if knots[1:] else 0.0
            if not to_float(abs(weight) * step / 8) < max(harmless, small):
                return None
        if not self.proves_within(base, (first - step, knots[-1] + step), for_a_square=True):
            return None
        level.square, level.slope = taken.square, taken.slope
        level.weights = {knot: own - weight for knot, own in level.weights.items()}
        key = (base, first, step, len(knots))
        if key not in self._gaps:
            while (above := self._fold(base)) is not None:
                base = above.parent
            self._gaps[key] = Noise((self.read(base),), ZERO, step * step / 4)
            self.squares += 1
        return -scale, self._gaps[key].form - vertex * vertex

    def _other_atoms(self, terms: dict[Atom, Exact]) -> list[tuple[Exact, Form]]:
        """The atoms with their arguments read. Phi(u) + Phi(-u) becomes Phi(|u|)."""
        chords = {(a.arguments[0], a.levels): a for a in terms if isinstance(a, Chord)}
        found, paired = [], []
        for atom, weight in terms.items():
            if isinstance(atom, Chord):
                (u,) = atom.arguments
                mirror = chords.get((-u, atom.levels))
                if mirror is None or terms[mirror] != weight:
                    found.append((weight, self._circuit.copy(atom, [self.read(u)])))
                elif u.terms[u.latest] > 0:
                    paired.append((weight, self.read(u), atom.levels))
            elif isinstance(atom, Noise) and atom.arguments:  # Equal bounds are not equal values.
                found.append((weight, self._noise(atom).form))
            elif atom.arguments:
                found.append((weight, self._circuit.copy(atom, map(self.read, atom.arguments))))
            else:
                found.append((weight, atom.form))
        return [*found, (ONE, as_products(paired, self._circuit))]


def _as_fold(base: Form) -> Fold | None:
    if not isinstance(base.latest, Relu):
        return None
    (parent,) = base.latest.arguments
    own = {a: w for a, w in base.terms.items() if isinstance(a, Relu) and a.arguments[0] == parent}
    slope = base.terms.get(parent.latest, ZERO)
    if len(base.terms) != len(own) + len(parent.terms):
        return None
    bends = sorted((atom.knot, weight) for atom, weight in own.items())
    if any(weight != (2 if index % 2 else -2) * slope for index, (_, weight) in enumerate(bends)):
        return None
    if any(base.terms.get(atom) != slope * weight for atom, weight in parent.terms.items()):
        return None
    return Fold(parent, Hinges(slope, ZERO, bends))


def _cancels_the_knots_above(taken: _Level, fold: Fold, parent: _Level) -> bool:
    after = _Level(weights=dict(parent.weights))
    _pass_up(taken, fold, after)
    before = {knot: parent.weights.get(knot, ZERO) for knot in fold.function.knots}
    return all(abs(after.weights[k]) <= abs(w) * _ROUNDING * 2**10 for k, w in before.items())


def _pass_up(level: _Level, fold: Fold, parent: _Level) -> None:
    """Add a fold's square and linear term to the level of the value that it folds."""
    function = fold.function
    parent.square += level.square * function.slope * function.slope
    parent.slope += level.slope * function.slope
    for (knot, bend), height in zip(function.bends, function.heights, strict=True):
        added = bend * (level.slope + 2 * level.square * height)
        parent.weights[knot] = parent.weights.get(knot, ZERO) + added


def _preimage(function: Hinges, interval: Interval) -> Interval:
    """How far the two outer pieces can run before they leave the interval."""
    (left_slope, left), (right_slope, right) = function.lines[0], function.lines[-1]
    start, end = interval[0 if left_slope > 0 else 1], interval[1 if right_slope > 0 else 0]
    return (
        None if start is None else (start - left) / left_slope,
        None if end is None else (end - right) / right_slope,
    )


def _contains(outer: Interval, inner: Interval) -> bool:
    below = outer[0] is None or (inner[0] is not None and outer[0] <= inner[0])
    return below and (outer[1] is None or (inner[1] is not None and inner[1] <= outer[1]))


def _tighter(choose: Callable[..., Exact], *ends: Exact | None) -> Exact | None:
    return choose((end for end in ends if end is not None), default=None)
