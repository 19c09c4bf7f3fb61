"""A sum of complex neurons on a box, as one polynomial with a proved error.

Output weights of 2^1000 cancel to values near 1, so bounds neuron by neuron say nothing. The
neurons' Taylor coefficients are therefore added first, in balls, and only the tails are bounded.
"""

import operator
from collections import defaultdict
from collections.abc import Sequence
from functools import reduce
from math import ceil, comb, prod
from typing import NamedTuple

import numpy as np
from flint import acb, acb_mat, arb, ctx, fmpq

from nnalg.algebra.layers.activations import Activation
from nnalg.scalars import exact
from nnalg.scalars.complex import tensors
from nnalg.scalars.complex.expansions import Offsets, ScaledSeries, WirtingerSeries, taylor_table
from nnalg.scalars.complex.gaussian import rational_parts
from nnalg.scalars.complex.tensors import log2
from nnalg.scalars.exact import Exact
from nnalg.support.clock import Clock
from nnalg.support.threads import working_precision

#: The centre and half the width of each real axis. Axes 2i and 2i + 1 are input i.
CenteredBox = tuple[tuple[fmpq, fmpq], ...]

TAYLOR_ENTRIES = 3_000_000
TAYLOR_ORDER = 160
_WORK_PER_ENTRY, _WORK_PER_PRODUCT = 5e-9, 1e-10  # for each bit of precision
_SLOWEST_RATIO = 0.75
_FEW_NEURONS, _BLOCK, _BANDS = 8, 100, 32


class WeightedNeuron(NamedTuple):
    """amplitude * activation(weights . z + bias)."""

    amplitude: Exact
    activation: Activation
    weights: tuple[Exact, ...]
    bias: Exact


class _Group(NamedTuple):
    """Neurons that have one activation, and one value at the centre of the box."""

    neurons: list[WeightedNeuron]
    center: Exact
    offsets: Offsets
    parts: list[ScaledSeries]
    #: How far some of the neurons reach, and the sum of the sizes of their amplitudes.
    by_reach: list[tuple[arb, arb]]


class NeuronSum:
    """A constant plus the neurons whose series converge quickly. The others are `left_out`."""

    def __init__(
        self, neurons: Sequence[WeightedNeuron], box: CenteredBox, constant: Exact = exact.ZERO
    ) -> None:
        self.box, self._constant = box, constant
        self.left_out: list[int] = []
        self._groups: list[_Group] = []
        middle = [exact.gaussian(x, y) for (x, _), (y, _) in zip(box[::2], box[1::2], strict=True)]
        members = defaultdict(list)
        for index, neuron in enumerate(neurons):
            shift = (w * z for w, z in zip(neuron.weights, middle, strict=True) if z)
            members[neuron.activation, sum(shift, neuron.bias)].append(index)
        with working_precision(64):
            for (activation, center), indices in members.items():
                own = [neurons[index] for index in indices]
                offsets, reaches = self._offsets(own)
                parts = activation.expansion(center, offsets)
                if parts is None or not all(_converges(part, offsets) for part in parts):
                    self.left_out += indices
                elif parts:
                    by_reach = _by_reach(own, reaches, offsets.reach)
                    self._groups.append(_Group(own, center, offsets, parts, by_reach))
            self._tails = self._tail_sizes()

    def order(self, goal: arb) -> int:
        """The least total degree with a tail within the goal, or else the largest that fits."""
        low, high = 0, min(TAYLOR_ORDER, int(TAYLOR_ENTRIES ** (1 / len(self.box))) - 1)
        while low < high:
            middle = (low + high) // 2
            low, high = (low, middle) if self.tail(middle) <= goal else (middle + 1, high)
        return low

    def tail(self, order: int) -> arb:
        """A bound on all terms past this total degree."""
        total = arb(0)
        for size, ratio, degree in self._tails:
            if degree is None:
                total += size * (order + 2) * ratio ** (order + 1) / (1 - ratio) ** 2
            elif degree > order:
                total += size * (degree + 1) ** 2 * ratio.max(1) ** degree
        return total

    def terms(self, goal: arb) -> int:
        return comb(self.order(goal) + len(self.box), len(self.box))

    def chebyshev(self, goal: arb, clock: Clock) -> tuple[np.ndarray, arb]:
        """Coefficients on the box, as balls, and a bound on what they leave out."""
        order = self.order(goal)
        sizes = [arb(1), abs(exact.to_ball(self._constant)), *(size for size, _, _ in self._tails)]
        growth = max(map(log2, sizes))
        bits_per_degree = max((log2(4 * ratio) for _, ratio, _ in self._tails), default=0)
        with working_precision(
            max(0, ceil(growth - log2(goal) + order * max(0, bits_per_degree))) + 64
        ):
            total = tensors.zeros((order + 1,) * len(self.box))
            total.flat[0] += exact.to_ball(self._constant)
            pooled: dict[WirtingerSeries, list[list[acb]]] = defaultdict(list)
            for neurons, center, offsets, _, _ in self._groups:
                clock.check("expanding neurons")
                parts = neurons[0].activation.expansion(center, offsets)
                assert parts is not None, "more bits never lose an expansion"
                rows = [[acb(exact.to_ball(v)) for v in (r.amplitude, *r.weights)] for r in neurons]
                if len(rows) > _FEW_NEURONS:
                    moments = _lattice_moments(neurons, rows, order)
                    moments = _moments(rows, order, clock) if moments is None else moments
                    _accumulate(total, moments, taylor_table(parts, order))
                    continue
                for factor, unit, series in parts:
                    pooled[series] += [[a * factor, *(w / unit for w in ws)] for a, *ws in rows]
            for series, rows in pooled.items():
                own = order if series.degree is None else min(order, series.degree)
                _accumulate(total, _moments(rows, own, clock), series.table(own))
            clock.check()
            scales = [half for _, half in self.box]
            return tensors.powers_to_chebyshev(tensors.to_real(total), scales), self.tail(order)

    def _offsets(self, neurons: Sequence[WeightedNeuron]) -> tuple[Offsets, list[arb]]:
        """Where all of them may be around their centre, and how far each one reaches."""
        halves = [arb(half) for _, half in self.box]
        sides = list(zip(halves[::2], halves[1::2], strict=True))
        boxes = [acb(arb(0, x), arb(0, y)) for x, y in sides]
        corners = [abs(acb(x, y)) for x, y in sides]
        box, reaches = acb(0), []
        for neuron in neurons:
            weights = [exact.to_ball(weight) for weight in neuron.weights]
            own = sum(w * z for w, z in zip(weights, boxes, strict=True))
            box = acb(*(arb(0, a.rad().max(b.abs_upper())) for a, b in _sides(box, own)))
            reaches.append(sum(map(operator.mul, map(abs, weights), corners), arb(0)).upper())
        return Offsets(box, max(reaches)), reaches

    def _tail_sizes(self) -> list[tuple[arb, arb, int | None]]:
        return [
            (mass * abs(factor) * series.size, _ratio(unit, reach), series.degree)
            for group in self._groups
            for reach, mass in group.by_reach
            for factor, unit, series in group.parts
        ]


def _by_reach(
    neurons: list[WeightedNeuron], reaches: list[arb], farthest: arb
) -> list[tuple[arb, arb]]:
    """Neurons of about equal reach, pooled. Those that stay near have far shorter tails."""
    by_reach: dict[int, tuple[arb, arb]] = {}
    for neuron, reach in zip(neurons, reaches, strict=True):
        band = int(_BANDS * float(reach / farthest)) if farthest > 0 else 0
        outer, mass = by_reach.get(band, (reach, arb(0)))
        by_reach[band] = max(outer, reach), mass + abs(exact.to_ball(neuron.amplitude))
    return list(by_reach.values())


def _sides(first: acb, second: acb) -> list[tuple[arb, arb]]:
    return [(first.real, second.real), (first.imag, second.imag)]


def _ratio(unit: acb, reach: arb) -> arb:
    return (reach / abs(unit)).upper()


def _converges(part: ScaledSeries, offsets: Offsets) -> bool:
    return part.series.degree is not None or _ratio(part.unit, offsets.reach) < _SLOWEST_RATIO


def _accumulate(total: np.ndarray, moments: np.ndarray, table: np.ndarray) -> None:
    """Add for each z^a conj(z)^l the product of its moment, table[|a|, |l|] and multinomials."""
    places = np.array(np.nonzero(tensors.present(moments)))
    places = places[:, places.sum(axis=0) < len(table)]
    values = moments[tuple(places)] * table[places[::2].sum(axis=0), places[1::2].sum(axis=0)]
    for exponents in (places[::2], places[1::2]):
        for before, own in zip(exponents.cumsum(axis=0)[1:], exponents[1:], strict=True):
            values *= np.frompyfunc(comb, 2, 1)(before, own)
    total[tuple(places)] += values


def _moments(rows: list[list[acb]], order: int, clock: Clock) -> np.ndarray:
    """The sums of amplitude w^a conj(w)^l over rows (amplitude, *w), for |a| + |l| <= order."""
    amplitudes, *weights = tensors.tensor_of(
        (v for r in rows for v in r), (len(rows), len(rows[0]))
    ).T
    powers = [tensors.powers(column, order) for column in weights]
    every = np.array(list(np.ndindex((order + 1,) * len(weights))))
    every = every[np.argsort(every.sum(axis=1), kind="stable")][: comb(order + len(weights), order)]
    # Blocks that span several degrees keep the products few, and little past the order is wasted.
    blocks = np.array_split(every, ceil(len(every) / _BLOCK))
    left, right, bits = [], [], ctx.prec + 512
    for block in blocks:
        clock.spend(len(block) * len(rows) * _WORK_PER_ENTRY * bits)
        monomials = np.array(
            [reduce(operator.mul, map(operator.getitem, powers, row)) for row in block]
        )
        left.append(acb_mat((amplitudes * monomials).tolist()))
        right.append(acb_mat(monomials.T.tolist()).conjugate())
    moments = tensors.zeros((order + 1,) * (2 * len(weights)))
    for first, weighted in zip(blocks, left, strict=True):
        for second, conjugates in zip(blocks, right, strict=True):
            if first[0].sum() + second[0].sum() <= order:
                products = len(first) * len(second) * (len(rows) + 30)
                clock.spend(products * _WORK_PER_PRODUCT * bits, "summing Taylor coefficients")
                pairs = zip(first.T[:, :, None], second.T[:, None, :], strict=True)
                product = (weighted * conjugates).entries()
                moments[sum(pairs, ())] = tensors.tensor_of(product, (len(first), len(second)))
    return moments


def _lattice_moments(
    neurons: list[WeightedNeuron], rows: list[list[acb]], order: int
) -> np.ndarray | None:
    """The moments one real axis at a time, if the weights fill a good share of a grid."""
    points = [rational_parts(weight) for neuron in neurons for weight in neuron.weights]
    if None in points:
        return None
    axes: list[dict[tuple[int, int], int]] = [{} for _ in range(2 * len(neurons[0].weights))]
    places = []
    for count, part in enumerate(part for point in points for part in point or ()):
        known = axes[count % len(axes)]
        places.append(known.setdefault((int(part.p), int(part.q)), len(known)))
    if prod(map(len, axes)) > len(neurons) * 2 ** len(axes):
        return None
    grid = tensors.zeros([len(axis) for axis in axes])
    for place, (amplitude, *_) in zip(np.reshape(places, (-1, len(axes))), rows, strict=True):
        grid[tuple(place)] += amplitude
    for axis, known in enumerate(axes):
        powers = acb_mat([tensors.powers(arb(fmpq(*value)), order) for value in known])
        grid = tensors.along(powers.transpose(), grid, axis)
        grid[
            sum(np.indices(grid.shape, sparse=True)[: axis + 1]) + np.zeros(grid.shape) > order
        ] = acb(0)
    return tensors.complex_moments(grid)
