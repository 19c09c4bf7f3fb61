"""Looking for counterexamples, simple values first.

Establishes: a point that is reported meets every hypothesis and breaks the claim, both by exact
evaluation. Finding none shows nothing.
"""

import math
import random
from collections.abc import Iterator, Sequence
from contextlib import suppress
from fractions import Fraction
from itertools import chain, count, islice, takewhile

import sympy as sp
from sympy.core.assumptions import check_assumptions

from nnalg.algebra.application import Held
from nnalg.algebra.families.sizes_of import SizeOf
from nnalg.algebra.traversal import nodes_of
from nnalg.scalars import exact
from nnalg.scalars.arrays import Entry, entry_symbol
from nnalg.scalars.unevaluated import node, subterms
from nnalg.support.clock import Clock
from nnalg.support.errors import Undecided
from nnalg.verify.claims.statement import conjuncts
from nnalg.verify.parametric.parametric_problem import (
    ParametricProblem,
    SymbolBounds,
    is_symbolic,
)
from nnalg.verify.parametric.substitution import SymbolValues, filled
from nnalg.verify.proof import Proof, refuted

_REALS = "1 1/3 0 3 -1 16 1/10 4 -4/3 2 1/2 1/100 100 -10 7/10 1/1000000 1000000 -1000"
_STEPS = (0, 1, 2, 3, 4, 5, 6, 7, 8, 10, 13, 17, 24, 33, 64, 101, 1000, 10**4, 10**6)
_WORK_PER_POINT = 2.0
_SIMPLE_VALUES = 6
_EARLY_COUNT = 12


class CounterexampleSearch:
    def __init__(self, problem: ParametricProblem) -> None:
        self.problem = problem
        #: Points of the domain at which the claim was seen to hold.
        self.confirmed = 0
        self._seen: set[frozenset[tuple[sp.Symbol, sp.Expr]]] = set()
        self._points = points(problem, problem.symbols)
        built = [part.net for part in subterms(problem.claim) if isinstance(part, Held | SizeOf)]
        nodes = (own for net in built for own in nodes_of(net) if is_symbolic(own))
        #: Building a family is slow where these are large, so such points wait for a run without
        #: a limit on its work.
        self._counts = {s for own in nodes for s in own.free_symbols if s in problem.integers}
        self._late: list[SymbolValues] = []

    def run(self, tries: int, clock: Clock, work: float = math.inf) -> Proof | None:
        """Try more points. None is begun after that much work, or once the clock has run out."""
        end = clock.work + work
        is_last = work == math.inf
        for point in chain(self._late if is_last else (), islice(self._points, tries)):
            if not is_last and any(point[s] > _EARLY_COUNT for s in self._counts):
                self._late.append(point)
            elif (proof := self.test(point, clock)) is not None:
                return proof
            if clock.work > end or clock.is_over:
                break
        return None

    def test_near(self, point: SymbolValues, clock: Clock) -> Proof | None:
        """Try a solver's suggestion, first with shorter numbers."""
        for denominator in (1, 4, 100, 0):
            rounded = {s: _shortened(value, denominator) for s, value in point.items()}
            if (proof := self.test(rounded, clock)) is not None:
                return proof
        return None

    def test(self, point: SymbolValues, clock: Clock) -> Proof | None:
        step = clock.share(1, _WORK_PER_POINT)
        try:
            point = self._with_entries(point, step)
            if not self._fails(point, step):
                return None
        except Undecided:
            return None
        point = self._simplest(point, clock.share(0.5, _WORK_PER_POINT))
        return refuted("exact evaluation", point, *_failure(self.problem.claim, point, clock))

    def _with_entries(self, point: SymbolValues, clock: Clock) -> SymbolValues:
        """The point with a seeded value for each entry of an array that the claim reads there."""
        if not (arrays := self.problem.arrays):
            return point
        point = {symbol: point[symbol] for symbol in self.problem.symbols}
        others = {s: value for s, value in point.items() if s not in arrays}
        whole = node(sp.Tuple, self.problem.claim, *self.problem.hypotheses)
        parts = subterms(*(filled(part, others, clock) for part in whole))
        chance, listed = random.Random(len(self._seen)), {}
        read = list(sp.ordered({part for part in parts if isinstance(part, Entry)}))
        if len(read) > _EARLY_COUNT:  # Many random values average out, and equal ones add up.
            return {**point, **{entry_symbol(e.array, e.indices): point[e.array] for e in read}}
        for entry in read:
            array = entry.array
            options = _candidates(self.problem.bounds[array], array in self.problem.integers)
            value = chance.choice(options[: 2 * _SIMPLE_VALUES] or [point[array]])
            conditions = self.problem.each_entry(array)
            is_inside = restricted(conditions, {**point, array: value}, clock) == ()
            listed[entry_symbol(array, entry.indices)] = value if is_inside else point[array]
        return {**point, **listed}

    def _fails(self, point: SymbolValues, clock: Clock) -> bool:
        """Whether the point is a counterexample. One that was tried before is none."""
        key = frozenset(point.items())
        if key in self._seen:
            return False
        self._seen.add(key)
        if restricted(self.problem.hypotheses, point, clock) != ():
            return False
        truth = filled(self.problem.claim, point, clock)
        self.confirmed += truth == sp.true
        return bool(truth == sp.false)

    def _simplest(self, point: SymbolValues, clock: Clock) -> SymbolValues:
        """A counterexample in which each value in turn is as simple as it can be."""
        for symbol in self.problem.symbols:
            options = _candidates(self.problem.bounds[symbol], symbol in self.problem.integers)
            for value in takewhile(point[symbol].__ne__, options[:_SIMPLE_VALUES]):
                with suppress(Undecided):
                    simpler = self._with_entries({**point, symbol: value}, clock)
                    if self._fails(simpler, clock):
                        point = simpler
                        break
        return point


def restricted(
    hypotheses: Sequence[sp.Basic], point: SymbolValues, clock: Clock
) -> tuple[sp.Basic, ...] | None:
    """The hypotheses that the point leaves open, or None if it is outside the domain."""
    if not all(check_assumptions(value, symbol) for symbol, value in point.items()):
        return None
    left = filled(node(sp.And, sp.true, *hypotheses), point, clock)
    return None if left is sp.false else conjuncts([left])


def points(problem: ParametricProblem, symbols: Sequence[sp.Symbol]) -> Iterator[SymbolValues]:
    """Values within the bounds: orderly ones, and random ones that vary every symbol."""
    options = [_candidates(problem.bounds[s], s in problem.integers) for s in symbols]
    chance = random.Random(0)
    for places in _by_total([len(values) for values in options]):
        yield {s: values[i] for s, values, i in zip(symbols, options, places, strict=True)}
        if len(symbols) > 1:
            yield {
                s: values[int(len(values) * chance.random() ** 2)]
                for s, values in zip(symbols, options, strict=True)
            }


def _by_total(lengths: Sequence[int]) -> Iterator[tuple[int, ...]]:
    """Every tuple of positions, by rising sum."""
    layer = {(0,) * len(lengths)} if all(lengths) else set()
    for _ in count():
        if not layer:
            return
        yield from sorted(layer)
        layer = {
            (*places[:axis], places[axis] + 1, *places[axis + 1 :])
            for places in layer
            for axis, length in enumerate(lengths)
            if places[axis] + 1 < length
        }


def _candidates(bounds: SymbolBounds, integer: bool) -> list[sp.Expr]:
    ends = [(end, way) for end, way in ((bounds.low, 1), (bounds.high, -1)) if end.is_finite]
    if integer:
        starts = ends or [(sp.S.Zero, 1), (sp.S.Zero, -1)]
        values = [start + way * step for step in _STEPS for start, way in starts]
    else:
        span = bounds.high - bounds.low if len(ends) == 2 else sp.S.One
        steps = map(sp.Rational, ("0", "1/2", "1/4", "1/3", "1/100"))
        near = [end + way * span * step for step in steps for end, way in ends]
        common = list(map(sp.Rational, _REALS.split()))
        values = [*common[:8], *near, *common[8:], *(end + way * 10 * span for end, way in ends)]

    def is_inside(value: sp.Expr) -> bool:
        if bounds.excludes_low and value == bounds.low:
            return False
        return all(exact.sign_of(way * (value - end)) >= 0 for end, way in ends)

    return list(filter(is_inside, dict.fromkeys(values)))


def _shortened(value: sp.Expr, denominator: int) -> sp.Expr:
    if not denominator:
        return value
    return sp.Rational(Fraction(value.p, value.q).limit_denominator(denominator))


def _failure(claim: sp.Basic, point: SymbolValues, clock: Clock) -> list[str]:
    """The two sides of the comparison that fails, if there is time to compute them."""
    steps = ["The claim is false there, by exact arithmetic or by intervals rounded outward."]
    with suppress(Undecided):
        while isinstance(claim, sp.And):
            claim = next(part for part in claim.args if filled(part, point, clock) == sp.false)
        if claim.is_Relational:
            left, right = (_number_text(filled(side, point, clock)) for side in claim.args)
            steps.append(f"The left side is {left} and the right side is {right}.")
    return steps


def _number_text(value: sp.Expr) -> str:
    if value.is_Rational and max(abs(value.p), value.q) < 10**15:
        return str(value)
    return f"about {exact.nearest_float(value):.12g}"
