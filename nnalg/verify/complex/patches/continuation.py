"""A term on a cell as a function that is analytic in each real axis, and its complex values.

Establishes: if `Continuation` is finite on a complex box around the cell, the term has an analytic
continuation there, with values in that ball. Bounds on Bernstein ellipses need this. A term g is
carried as the pair of g and conj(g), each continued by itself, so re, im and |g|^2 are polynomials
in the pair. Every other function is analytic on its argument's ball, or gives no finite value.
Beforehand, each kink is resolved to the side that the cell is on, or is replaced by its range.
"""

import operator
from collections.abc import Callable, Sequence
from functools import partial, reduce
from math import inf
from typing import Any, NamedTuple

import sympy as sp
from flint import acb, arb

from nnalg.scalars import exact
from nnalg.scalars.balls import Ball
from nnalg.scalars.exact import ONE, ZERO, Exact
from nnalg.scalars.functions.cuts import NEGATIVE_AXIS
from nnalg.scalars.functions.unary import LOG, UnaryFunction
from nnalg.support.clock import Clock, spend
from nnalg.verify.complex.terms.term_balls import (
    UNDEFINED,
    TermBalls,
    as_real,
    is_whole,
    weight_balls,
)
from nnalg.verify.complex.terms.term_graph import Term, postorder, weighted_sum
from nnalg.verify.search.decide import BoxDecision, Settled, Split, Stop

_MOST_OPEN_PIECES = 16
_WORK_PER_TERM = 1e-5


class SmoothForm(NamedTuple):
    """A term without kinks that equals another on a cell, for some value of each ball in it."""

    term: Term
    #: The axes on which the parts that became balls depend.
    rough_axes: frozenset[int]


def localised(root: Term, ranges: TermBalls) -> SmoothForm:
    """Each kink is resolved where `ranges` shows its side, and is else replaced by its range.

    So are the terms whose ranges were given beforehand.
    """
    given = set(ranges.known)
    ranges(root)
    pieces: dict[Term, Term | None] = {}

    def below(term: Term) -> Sequence[Term]:
        pieces[term] = piece = None if term in given else _smooth_piece(term, ranges)
        return () if piece is None else piece.args if piece is term else [piece]

    found: dict[Term, SmoothForm] = {}
    for term in postorder([root], below):
        piece = pieces[term]
        if piece is term:
            parts = [found[arg] for arg in term.args]
            rough = frozenset().union(*(part.rough_axes for part in parts))
            same = all(part.term is arg for part, arg in zip(parts, term.args, strict=True))
            rebuilt = term if same else Term(term.kind, [part.term for part in parts], term.data)
            found[term] = SmoothForm(rebuilt, rough)
        elif piece is not None and not (term.kind == "neuron" and found[piece].rough_axes):
            found[term] = found[piece]
        else:
            value = ranges(term)
            found[term] = SmoothForm(
                Term("ball", (), value), frozenset() if value.is_exact() else term.axes
            )
    return found[root]


def _smooth_piece(term: Term, ranges: TermBalls) -> Term | None:
    """The term itself, a simpler one that equals it on the cell, or None at a kink."""
    args = [ranges(arg) for arg in term.args]
    if term.kind == "neuron":
        return term.body()
    if term.kind == "choice":
        return None if args[0] is None else term.args[1 if args[0] else 2]
    if term.kind == "max":
        first, second = map(as_real, args)
        return term.args[0] if first >= second else term.args[1] if second >= first else None
    if term.kind == "abs" and not is_whole(term.data / 2):
        if isinstance(args[0], arb) and (args[0] >= 0 or args[0] <= 0):
            signed = weighted_sum(ZERO, {term.args[0]: ONE if args[0] >= 0 else -ONE})
            return Term("power", [signed], term.data)
        return None if args[0].contains(0) else term
    if term.kind == "sign":
        return None if args[0].contains(0) else term.args[1]
    if (term.kind == "power" and not is_whole(term.data)) or term.data == LOG:
        if NEGATIVE_AXIS.is_missed_by(args[0]):
            return term
        return _from_above(term) if args[0].real < 0 and args[0].imag >= 0 else None
    if term.kind == "function":
        return term if term.data.is_analytic_on(args[0]) else None
    return None if term.kind == "undefined" else term


def _from_above(term: Term) -> Term:
    """A power or logarithm on and above its cut, through -w, which is far from the cut."""
    mirrored = Term(term.kind, [weighted_sum(ZERO, {term.args[0]: -ONE})], term.data)
    if term.kind == "function":
        return weighted_sum(exact.from_sympy(sp.I * sp.pi), {mirrored: ONE})
    turn = sp.exp(sp.I * sp.pi * exact.to_sympy(term.data))
    return weighted_sum(ZERO, {mirrored: exact.from_sympy(turn)})


def degrees(root: Term, axes: int) -> list[float]:
    """The degree in each axis of a localised term, infinite where it is not a polynomial."""
    found: dict[Term, list[float]] = {}
    for term in postorder([root]):
        columns = list(zip(*(found[arg] for arg in term.args), strict=True)) or [(0,)] * axes
        exponent = term.data / 2 if term.kind == "abs" else term.data
        if term.kind in ("sum", "product", "re", "im", "conj", "ball"):
            found[term] = [(sum if term.kind == "product" else max)(own) for own in columns]
        elif term.kind in ("power", "abs") and is_whole(exponent) and exponent > 0:
            found[term] = [own * int(term.data) for (own,) in columns]
        else:
            degree = inf if term.args else 1
            found[term] = [degree if axis in term.axes else 0 for axis in range(axes)]
    return found[root]


class Continuation:
    """Evaluates a localised term at complex values of the axes, in complex balls.

    The result is not finite unless the term is analytic there. A subclass may use other numbers.
    """

    unit: Any = acb(0, 1)

    def __init__(self, root: Term) -> None:
        self.terms = list(postorder([root]))

    def input(self, index: int, axes: Sequence[Any]) -> tuple[Any, Any]:
        x, y = axes[2 * index], axes[2 * index + 1] * self.unit
        return x + y, x - y

    def axis(self, index: int, axes: Sequence[Any]) -> Any:
        return axes[index]

    def squared_size(self, index: int, axes: Sequence[Any]) -> Any:
        """Of an input. This is tighter than the product with its conjugate."""
        x, y = axes[2 * index : 2 * index + 2]
        return x * x + y * y

    def constant(self, value: Ball) -> tuple[Any, Any]:
        return acb(value), acb(value).conjugate()

    def weights(self, term: Term) -> list[tuple[Any, Any]]:
        constant, weights = weight_balls(term)
        return [(value, value.conjugate()) for value in map(acb, (constant, *weights))]

    def function(self, function: UnaryFunction, value: Any) -> Any:
        is_analytic = value.is_finite() and function.is_analytic_on(value)
        return function.on_balls(value) if is_analytic else UNDEFINED

    def power(self, value: Any, exponent: Exact) -> Any:
        if is_whole(exponent):
            return value ** int(exponent) if exponent > 0 else (1 / value) ** -int(exponent)
        return value ** exact.to_ball(exponent) if NEGATIVE_AXIS.is_missed_by(value) else UNDEFINED

    def __call__(self, axes: Sequence[Any]) -> Any:
        spend(len(self.terms) * _WORK_PER_TERM)
        found: dict[Term, tuple[Any, Any]] = {}
        for term in self.terms:
            found[term] = self._pair(term, [found[arg] for arg in term.args], axes)
        return found[self.terms[-1]][0]

    def _pair(
        self, term: Term, args: list[tuple[Any, Any]], axes: Sequence[Any]
    ) -> tuple[Any, Any]:
        kind = term.kind
        if kind == "input":
            return self.input(term.data, axes)
        if kind == "ball":
            return self.constant(term.data)
        if kind == "sum":
            constant, *weights = self.weights(term)
            pairs = list(zip(args, weights, strict=True))
            return _both(lambda k: sum((arg[k] * w[k] for arg, w in pairs), constant[k]))
        if kind == "product":
            return _both(lambda k: reduce(operator.mul, (arg[k] for arg in args)))
        if kind == "function":
            return _both(lambda k: self.function(term.data, args[0][k]))
        if kind == "power":
            return _both(lambda k: self.power(args[0][k], term.data))
        if kind == "conj":
            return args[0][1], args[0][0]
        if kind == "axis":
            return _both(lambda k: self.axis(term.data, axes))
        value, mirrored = args[0]
        if kind == "abs" and term.args[0].kind == "input":
            real = self.power(self.squared_size(term.args[0].data, axes), term.data / 2)
        elif kind == "abs":
            real = self.power(value * mirrored, term.data / 2)
        else:
            real = (value + mirrored) / 2 if kind == "re" else (mirrored - value) * self.unit / 2
        return real, real

    def bound(self, box: Sequence[acb], tries: int) -> arb | None:
        """A bound on the size over the box, if that many pieces show the term analytic there."""
        sizes = []

        def examine(piece: list[acb]) -> Settled | Split[list[acb]] | Stop[None]:
            if (value := self(piece)).is_finite():
                sizes.append(value.abs_upper())
                return Settled()
            is_singular = not self([side.mid() for side in piece]).is_finite()
            if is_singular or len(search.open_boxes) > _MOST_OPEN_PIECES:
                return Stop()
            return Split(_halves(piece, box))

        search: BoxDecision[list[acb], None] = BoxDecision(list(box), partial(map, examine))
        return max(sizes) if search.run(Clock(), tries).is_proved else None


def _both(side: Callable[[int], Any]) -> tuple[Any, Any]:
    return side(0), side(1)


def _halves(piece: list[acb], box: Sequence[acb]) -> list[list[acb]]:
    """The piece cut across the side that has the largest share of the box's."""
    parts = [part for side in piece for part in (side.real, side.imag)]
    wholes = [part.rad() for side in box for part in (side.real, side.imag)]
    shares = [float(p.rad() / w) if w > 0 else 0 for p, w in zip(parts, wholes, strict=True)]
    widest = shares.index(max(shares))
    middle, half = parts[widest].mid(), parts[widest].rad() / 2
    halves = []
    for center in (middle - half, middle + half):
        parts[widest] = center + arb(0, half)
        halves.append([acb(x, y) for x, y in zip(parts[::2], parts[1::2], strict=True)])
    return halves
