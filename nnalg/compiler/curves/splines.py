"""Piecewise polynomials as signals. Each starts with one layer that has a neuron per knot."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.polynomial import chebyshev

from nnalg.compiler.curves.partition import PiecewisePolynomial, ScalarCurve, Weighting
from nnalg.compiler.goal import Goal
from nnalg.compiler.signals.folding import Approximant, short_above, square
from nnalg.compiler.signals.wiring import ReluNode, Signal
from nnalg.scalars import exact
from nnalg.scalars.exact import Exact

SignalTerms = list[tuple[Signal | ReluNode, float]]

# A gate is this many times steeper than the polynomial that it lets through.
_GATE_STEEPNESS = 4
# At a gate, a proof must allow for the errors of the squares on both sides of it.
_BESIDE_GATES = 0.4
# A Chebyshev polynomial that is squared again must stay close to [-1, 1].
_LOOSEST_FACTOR = 1 / 32
# 1 - t^2 at the inner nodes of a cubic cell.
_OFF_NODE = 2 * 2**0.5 - 2
# The root has two squares of the three.
_ROOT_ROUNDS, _ROOT_SHARE = 12, 2 / 3


class KnotLayer:
    """One layer of neurons, from which any broken line with these knots can be read."""

    def __init__(
        self,
        argument: Signal,
        knots: np.ndarray,
        strictest: int | None = None,
        zeros: Mapping[float, Exact] | None = None,
    ) -> None:
        self.argument, lengths = argument, np.diff(knots)
        self.knots = [(zeros or {}).get(knot, exact.from_float(knot)) for knot in knots.tolist()]
        # Short cells have large weights. Facing their end, those neurons are off everywhere else.
        far_from_short = len(lengths) - 1 if lengths[0] < lengths[-1] / 4 else 0
        #: The cell on which all neurons are off, so that it has the least rounding.
        self.quiet = far_from_short if strictest is None else strictest
        inner = enumerate(self.knots[1:-1])
        self.neurons = [ReluNode(argument, knot, i < self.quiet) for i, knot in inner]

    def line(self, heights: np.ndarray) -> Signal:
        """The broken line through these heights."""
        ends = list(zip(self.knots, map(exact.from_float, heights.tolist()), strict=True))
        slopes = [(b[1] - a[1]) / (b[0] - a[0]) for a, b in pairwise(ends)]
        bends = [(n, b - a) for n, a, b in zip(self.neurons, slopes, slopes[1:], strict=False)]
        slope, (place, height) = slopes[self.quiet], ends[self.quiet]
        terms: SignalTerms = [(self.argument, slope), *bends]
        return Signal(terms, height - slope * place, (heights.min(), heights.max()))


class Gates:
    """Gives each cell of a layer its own function of a zigzag t, which is 0 and 1 at the knots.

    At each knot, one neuron switches on the change D from one cell's function to the next. D is
    zero there. So for a steep ramp s through the knot, relu(D + s) - relu(s) is D after it, else 0.
    """

    def __init__(self, layer: KnotLayer) -> None:
        self._layer, self._numbers = layer, np.arange(len(layer.knots), dtype=float)
        self._ramp = layer.line(self._numbers)

    def joined(
        self,
        heights: np.ndarray,
        deviations: np.ndarray,
        signal_of: Callable[[np.ndarray], Signal],
        places: np.ndarray,
        samples: np.ndarray,
    ) -> Signal:
        """The broken line through the heights, plus on each cell the signal of its deviation.

        Such a signal is zero at both ends. At the `places` of t, it is `samples @ deviation`.
        """
        terms: SignalTerms = [(signal_of(deviations[0]), 1)]
        for knot, change in enumerate(np.diff(deviations, axis=0), start=1):
            slopes = np.abs(samples @ change) / np.abs(places - knot % 2)
            if steepness := short_above(_GATE_STEEPNESS * slopes.max()):
                # With alternate signs the ramps cancel each other, and sums stay small.
                sign = 1 if knot % 2 else -1
                gate = Signal([(signal_of(sign * change), 1), (self._ramp, steepness)])
                terms.append((ReluNode(gate, steepness * knot), sign))
                heights = heights - sign * steepness * np.maximum(self._numbers - knot, 0)
        return Signal([*terms, (self._layer.line(heights), 1)])


class NestedKnots:
    """Three layers that give any broken line on r runs of m equal cells, with about m + 2r neurons.

    The first folds all runs onto one, the second has that one's knots, and gates tell them apart.
    """

    def __init__(self, argument: Signal, cells: PiecewisePolynomial) -> None:
        outer = KnotLayer(argument, cells.knots[:: cells.run])
        self._gates, self._places = Gates(outer), np.linspace(0, 1, cells.run + 1)
        self._inner = KnotLayer(outer.line(np.arange(len(outer.knots)) % 2.0), self._places)

    def line(self, heights: np.ndarray) -> Signal:
        run, places = len(self._places) - 1, self._places
        runs = np.lib.stride_tricks.sliding_window_view(heights, run + 1)[::run].copy()
        runs[1::2] = runs[1::2, ::-1]
        deviations = runs - runs[:, :1] * (1 - places) - runs[:, -1:] * places
        inside = places[1:-1], np.eye(run + 1)[1:-1]
        signal = self._gates.joined(heights[::run], deviations, self._inner.line, *inside)
        return Signal([(signal, 1)], bounds=(heights.min(), heights.max()))


def knots_of(argument: Signal, cells: PiecewisePolynomial) -> KnotLayer:
    return KnotLayer(argument, cells.knots, cells.strictest, cells.zeros)


def broken_line(argument: Signal, cells: PiecewisePolynomial) -> Approximant:
    signal = knots_of(argument, cells).line(cells.heights)
    return Approximant(signal, cells.error, cells.count / 2)


def quadratic_spline(
    argument: Signal, cells: PiecewisePolynomial, tol: float, goal: Goal
) -> Approximant:
    """A broken line, plus the square of one zigzag, minus the square of another.

    On each cell, the slope of a zigzag gives its square the cell's curvature. So one square serves
    all convex cells, and one all concave ones; and as the zigzags stay small, both can be rough.
    """
    return _quadratic_on(_lines_of(argument, cells), argument, cells, tol, goal, carried=1)


def _lines_of(argument: Signal, cells: PiecewisePolynomial) -> KnotLayer | NestedKnots:
    return NestedKnots(argument, cells) if cells.run > 1 else knots_of(argument, cells)


def _quadratic_on(
    layer: KnotLayer | NestedKnots,
    argument: Signal,
    cells: PiecewisePolynomial,
    tol: float,
    goal: Goal,
    carried: int,
) -> Approximant:
    heights, error = cells.heights, cells.error
    bends = {}
    for sign in (1, -1):
        deviations = np.maximum(sign * cells.coefficients[:, 2], 0)
        if 2 * deviations.max() <= (tol - error) / 8:
            error += 2 * deviations.max()
        else:
            bends[sign] = deviations
    if cells.run > 1 and len(bends) == 2:
        # A zigzag with equal steps needs no gates. The other one takes back what is too much.
        sign = min(bends, key=lambda own: bends[own].max())
        even = np.full(cells.count, bends[sign].max())
        bends = {sign: even, -sign: bends[-sign] + (even - bends[sign])}
    zigzags = {sign: _zigzag(np.sqrt(8 * deviations)) for sign, deviations in bends.items()}
    terms: SignalTerms = []
    marginal_cost = (cells.run if cells.run > 1 else cells.count - 1) / 3
    for sign, path in sorted(zigzags.items(), key=lambda item: np.ptp(item[1])):
        root, weight = layer.line(path), 1.0
        if cells.count == 1:  # The argument itself will do, and may be carried anyway.
            root, weight = argument, (np.ptp(path) / np.ptp(cells.knots)) ** 2
            path = cells.knots
        waiting = len(zigzags) - len(terms)
        squared = square(root, (tol - error) / waiting / weight, goal, carried / len(zigzags))
        terms.append((squared.signal, sign * weight))
        heights = heights - sign * weight * path**2
        error, marginal_cost = error + weight * squared.error, marginal_cost + squared.marginal_cost
    return Approximant(Signal([*terms, (layer.line(heights), 1)]), error, marginal_cost)


class CubicCells(NamedTuple):
    """A broken line through the heights, plus `sign` times the square of a quadratic spline."""

    heights: np.ndarray
    sign: float
    root: PiecewisePolynomial
    error: float


def as_a_square(
    curve: ScalarCurve, cells: PiecewisePolynomial, weighting: Weighting | None
) -> CubicCells | None:
    """Cubic cells that all bend one way, restated. The square has a quartic term of its own.

    The square of m + b t + a (t^2 - 1) is its chord plus (t^2 - 1) times
    b^2 + 2 a m + 2 a b t + a^2 (t^2 - 1). So b gives a cell its curvature, and a its cubic term.
    """
    sign = float(np.sign(cells.coefficients[0, 2]))
    even, odd = 2 * sign * cells.coefficients[:, 2], 4 * sign * cells.coefficients[:, 3]
    if not (even > 2 * np.abs(odd)).all():
        return None
    path = _zigzag(2 * np.sqrt(even))
    b = np.diff(path) / 2
    for _ in range(_ROOT_ROUNDS):
        a, m = odd / (2 * b), path[:-1] + b
        b = np.sign(b) * np.sqrt(np.maximum(even - 2 * a * m + _OFF_NODE * a**2, even / 4))
        path = np.append(0, np.cumsum(2 * b))
        path -= (path.min() + path.max()) / 2
    a, m = odd / (2 * b), path[:-1] + b
    root = replace(cells, coefficients=np.column_stack([m - a / 2, b, a / 2]), error=0.0)
    heights = cells.heights - sign * root.heights**2
    numbers = np.arange(cells.count + 1)
    points = np.interp(np.arange(cells.count * 32) / 32, numbers, cells.knots)
    misses = np.interp(points, cells.knots, heights) + sign * root(points) ** 2 - curve(points)
    error = np.abs(misses / (weighting.weight(points) if weighting else 1)).max()
    return CubicCells(heights, sign, root, 1.02 * float(error))


def cubic_spline(argument: Signal, cells: CubicCells, tol: float, goal: Goal) -> Approximant:
    """The root zigzags, so it stays small, and its own squares can be rougher still."""
    layer, path = _lines_of(argument, cells.root), cells.root.heights
    # A proof bounds the root's broken line and its squares apart.
    reach = np.abs(path).max() + 24 * np.abs(cells.root.coefficients[:, 2]).max()
    allowed = (tol - cells.error) * _ROOT_SHARE / (2 * reach)
    root = _quadratic_on(layer, argument, cells.root, allowed, goal, carried=2)
    bounded = Signal([(root.signal, 1)], bounds=(-reach - root.error, reach + root.error))
    error = cells.error + (2 * reach + root.error) * root.error
    squared = square(bounded, tol - error, goal)
    signal = Signal([(squared.signal, cells.sign), (layer.line(cells.heights), 1)])
    return Approximant(signal, error + squared.error, root.marginal_cost + squared.marginal_cost)


def _zigzag(steps: np.ndarray) -> np.ndarray:
    """A path with steps of these lengths that stays in a narrow band."""
    longest = int(steps.argmax())
    path = np.zeros(len(steps) + 1)
    low, path[longest + 1] = 0.0, steps[longest]
    high = steps[longest]
    onward = [(i, i + 1, steps[i]) for i in range(longest + 1, len(steps))]
    backward = [(i + 1, i, steps[i]) for i in reversed(range(longest))]
    for known, new, step in onward + backward:
        path[new] = path[known] + (step if path[known] < (low + high) / 2 else -step)
        low, high = min(low, path[new]), max(high, path[new])
    return path - (low + high) / 2


def gated_spline(
    argument: Signal, cells: PiecewisePolynomial, tol: float, goal: Goal
) -> Approximant:
    """Polynomials of high degree that share their squares.

    A zigzag t runs over [-1, 1] on every cell, and squares make the Chebyshev polynomials of t.
    Gates give each cell its own sum of those.
    """
    layer, numbers = knots_of(argument, cells), np.arange(cells.count + 1)
    degrees = np.arange(cells.coefficients.shape[1])
    # What each polynomial adds to its chord, in T_k(t) - 1 for even k and T_k(t) - t for odd k.
    deviations = (cells.coefficients * (-1.0) ** np.outer(numbers[:-1], degrees))[:, 2:]
    deviations[:, 2 * np.abs(deviations).max(axis=0) <= (tol - cells.error) / 256] = 0
    error = (
        cells.error + 2 * (np.abs(cells.coefficients[:, 2:]) - np.abs(deviations)).sum(axis=1).max()
    )
    turns = -((-1.0) ** numbers)
    carried = 1 if cells.count == 1 else 3
    allowed = tol - error if cells.count == 1 else min(tol - error, tol * _BESIDE_GATES)
    basis, spent, marginal_cost = _chebyshev_basis(
        layer.line(turns), deviations, allowed, goal, carried
    )
    shapes = [Signal([(basis[k], 1), (basis[k % 2], -1)]) for k in range(2, len(basis))]

    places = chebyshev.chebpts1(16 * len(degrees))
    samples = chebyshev.chebvander(places, degrees[-1])
    samples = samples[:, 2:] - samples[:, degrees[2:] % 2]

    def deviation(weights: np.ndarray) -> Signal:
        return Signal(zip(shapes, weights, strict=True))

    signal = Gates(layer).joined(cells.heights, deviations, deviation, (places + 1) / 2, samples)
    return Approximant(signal, error + spent, marginal_cost + 2 * (cells.count - 1) / len(degrees))


def _chebyshev_basis(
    t: Signal, deviations: np.ndarray, tol: float, goal: Goal, carried: int
) -> tuple[list[Signal], float, float]:
    """T_0(t), T_1(t), ..., each only as accurate as its coefficients need. Also error and cost.

    T_2a = 2 T_a^2 - 1, and T_2a+1 = (T_a + T_a+1)^2 - T_a^2 - T_a+1^2 - t: one square a degree.
    """
    top = deviations.shape[1] + 1
    # How much an error in T_k, and in the square that is new at degree k, moves the result.
    in_basis, in_square = np.zeros((2, top + 2, len(deviations)))
    in_basis[2 : top + 1] = np.abs(deviations).T
    for k in range(top, 1, -1):
        half = k // 2
        if k % 2:
            in_square[k] = in_basis[k]
            in_basis[half : half + 2] += 4 * in_basis[k]
        else:
            in_square[k] = 2 * in_basis[k] + in_basis[k - 1] * (k > 2) + in_basis[k + 1]
            in_basis[half] += 2 * in_square[k]
    weights = in_square.max(axis=1)

    squares: dict[int, Signal] = {}
    basis, basis_errors = {0: Signal(constant=1), 1: t}, {0: 0.0, 1: 0.0}
    errors = np.zeros(top + 2)
    spent = marginal_cost = 0.0
    waiting = np.count_nonzero(weights)
    grid = chebyshev.chebvander(np.linspace(-1, 1, 1025), top).T
    for k in sorted(range(2, top + 1), key=lambda k: k + 1.5 * (k % 2)):
        half, odd = divmod(k, 2)
        squares[k], root = Signal(), basis[half]
        if odd:
            sums, inherited = (
                grid[half] + grid[half + 1],
                basis_errors[half] + basis_errors[half + 1],
            )
            bounds = sums.min() - 1e-3 - inherited, 2 + inherited
            root = Signal([(basis[half], 1), (basis[half + 1], 1)], bounds=bounds)
        if weights[k]:
            allowed = (tol - spent) / waiting / weights[k]
            if 2 * k - 1 <= top:
                allowed = min(allowed, _LOOSEST_FACTOR / 4)
            squares[k], errors[k], cost = square(root, allowed, goal, carried)
            spent, marginal_cost, waiting = (
                spent + errors[k] * weights[k],
                marginal_cost + cost,
                waiting - 1,
            )
        if odd:
            terms = [(squares[k], 1), (squares[k - 1], -1), (squares[k + 1], -1), (t, -1)]
            basis_errors[k] = errors[k - 1 : k + 2].sum() + 5 * (
                basis_errors[half] + basis_errors[half + 1]
            )
        else:
            terms = [(squares[k], 2), (basis[0], -1)]
            basis_errors[k] = 2 * errors[k] + 5 * basis_errors[half]
        basis[k] = Signal(terms, bounds=(-1 - basis_errors[k], 1 + basis_errors[k]))
    return [basis[k] for k in range(top + 1)], spent, marginal_cost
