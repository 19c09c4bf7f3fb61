"""Chebyshev interpolation of a term, with its error bounded on Bernstein ellipses.

If f is analytic and at most M in the ellipse of size rho, its interpolant of degree d is within
4 M rho^-d / (rho - 1) of it. With several axes the errors add, each times the Lebesgue constants of
the axes before it.
"""

from collections.abc import Sequence
from functools import lru_cache
from math import ceil, inf, log, prod
from typing import Any, NamedTuple

import numpy as np
from flint import acb, acb_mat, arb, ctx, fmpq

from nnalg.passes.values.complex.neuron_sums import CenteredBox
from nnalg.scalars.complex import tensors
from nnalg.scalars.complex.tensors import log2
from nnalg.support.clock import Clock
from nnalg.support.threads import working_precision
from nnalg.verify.complex.patches.continuation import Continuation, SmoothForm, degrees, localised
from nnalg.verify.complex.rectangles import Cell
from nnalg.verify.complex.terms.term_balls import TermBalls
from nnalg.verify.complex.terms.term_graph import Term

_ELLIPSES = (1.25, 1.5, 2, 3, 6, 16, 64, 1024, 2**20)
# Tries for an ellipse, degree and points. The whole region gets one serious attempt, and its
# many cells get quick ones.
_WHOLE, _PART = (600, 200, 400_000), (12, 14, 4_000)
# On the whole region, a term with more operations than this gets fewer tries and points.
_SHORT = 16


class Interpolant(NamedTuple):
    coefficients: np.ndarray
    error: arb
    #: The axes across which the cell should be cut to make the error smaller.
    cut_axes: frozenset[int]


def interpolant(term: Term, cell: Cell, ranges: TermBalls, goal: arb, clock: Clock) -> Interpolant:
    """The term on the cell: to within the goal if it is smooth enough, and else as its range."""
    local = localised(term, ranges)
    whole = acb(ranges(term))
    crude = Interpolant(np.full((1,) * len(cell.box), whole.mid()), whole.rad(), term.axes)
    if not whole.is_finite():
        whole = acb(TermBalls(cell.balls())(local.term))
    if local.term.kind == "ball" or whole.rad() <= goal:
        return crude
    plan = _plan(local, cell, goal, clock)
    if plan is None:
        return crude
    counts, error = plan
    bits = 64 + max(0, ceil(log2(whole if whole.is_finite() else arb(1)) - log2(goal)))
    for precision in (bits, 2 * bits + 256):  # The term itself may cancel.
        with working_precision(precision):
            samples = on_grid(local.term, grid_axes(cell.box, counts))
            clock.check()
            noise = max(np.frompyfunc(_finite_radius, 1, 1)(samples).flat)
            if noise <= goal / 64 or local.rough_axes:
                break
    error += noise * prod(map(_lebesgue, counts))
    if not error.is_finite() or error > crude.error:
        return crude
    with working_precision(precision):
        coefficients = transformed(np.frompyfunc(acb.mid, 1, 1)(samples))
    return Interpolant(coefficients, error, local.rough_axes or term.axes)


def chebyshev_points(count: int, with_edges: bool = False) -> list[arb]:
    """The extremes of a Chebyshev polynomial if `with_edges`, and else the roots of one."""
    if with_edges and count > 1:
        return [arb.cos_pi_fmpq(fmpq(k, count - 1)) for k in range(count)]
    return [arb.cos_pi_fmpq(fmpq(2 * k + 1, 2 * count)) for k in range(count)]


def grid_axes(box: CenteredBox, counts: Sequence[int], with_edges: bool = False) -> list[list[arb]]:
    """That many Chebyshev points along each axis of the box."""
    return [
        [center + half * share for share in chebyshev_points(count, with_edges)]
        for (center, half), count in zip(box, counts, strict=True)
    ]


def on_grid(term: Term, axes: Sequence[Sequence[arb]]) -> np.ndarray:
    arrays = [tensors.tensor_of(axis, (len(axis),)) for axis in axes]
    values = TermBalls(np.meshgrid(*arrays, indexing="ij", sparse=True))(term)
    balls = np.frompyfunc(acb, 1, 1)(np.array(values, object, ndmin=1))
    return np.broadcast_to(balls, [len(axis) for axis in axes])


def transformed(samples: np.ndarray, kept: int | None = None) -> np.ndarray:
    """The Chebyshev coefficients, or the first `kept`, of the polynomial through such samples."""
    for axis, count in enumerate(samples.shape):
        if count > 1:
            samples = tensors.along(_cosine_matrix(count, kept or count, ctx.prec), samples, axis)
    return samples


@lru_cache(maxsize=128)
def _cosine_matrix(count: int, kept: int, bits: int) -> acb_mat:
    with working_precision(bits):
        circle = [2 * arb.cos_pi_fmpq(fmpq(k, 2 * count)) / count for k in range(4 * count)]
        rows = [[circle[j * (2 * k + 1) % len(circle)] for k in range(count)] for j in range(kept)]
        return acb_mat([[entry / 2 for entry in rows[0]], *rows[1:]])


def _plan(local: SmoothForm, cell: Cell, goal: arb, clock: Clock) -> tuple[list[int], arb] | None:
    """The number of points along each axis and the error, unless it would take too many."""
    tries, most, most_points = _PART if cell.parent else _WHOLE
    function = Continuation(local.term)
    length = len(function.terms)
    if cell.parent is None and length > _SHORT:
        tries, most_points = max(4, tries * _SHORT // length), most_points * _SHORT // length
    counts, error, spread = [], arb(0), arb(1)
    for axis, degree in enumerate(degrees(local.term, len(cell.box))):
        degree, own = (degree if axis in cell.axes else 0), arb(0)
        if degree > most:
            degree, own = _ellipse(
                function, cell, axis, goal / spread / len(cell.axes), tries, clock
            )
        if degree > most:
            return None
        counts.append(int(degree) + 1)
        error, spread = error + own * spread, spread * _lebesgue(counts[-1])
    return (counts, error) if prod(counts) <= most_points else None


def _ellipse(
    function: Continuation, cell: Cell, axis: int, goal: arb, tries: int, clock: Clock
) -> tuple[float, Any]:
    """The least degree that some ellipse shows to be within the goal, and its error."""
    best: tuple[float, Any] = inf, None
    box = [acb(side) for side in cell.balls()]
    center, half = cell.box[axis]
    for size in map(arb, _ELLIPSES[2:] if cell.parent else _ELLIPSES):
        clock.check()
        across, along = ((half * (size + sign / size) / 2).upper() for sign in (1, -1))
        box[axis] = acb(center + arb(0, across), arb(0, along))
        bound = function.bound(box, tries)
        if bound is None:
            break
        factor = 4 * bound / (size - 1)
        degree = ceil(min(max(0, log2(factor / goal) / log2(size)), 1e9))
        if degree > best[0]:
            break
        best = degree, factor / size**degree
    return best


def _lebesgue(count: int) -> float:
    """At least the Lebesgue constant of this many Chebyshev points, 1 + (2 / pi) log(count)."""
    return 1 + 0.64 * log(count)


def _finite_radius(value: acb) -> arb:
    return value.rad().upper() if value.is_finite() else arb.pos_inf()
