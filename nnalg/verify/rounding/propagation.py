"""A bound on how far errors in the neurons' inputs move the outputs, for all inputs in a box.

Statement: if each row of each layer is computed to within its `RowErrors`, then no output differs
from that of the exact run by more than the bound.

A forward pass finds intervals that hold both runs. Between the two runs each group of neurons
follows a chord, whose slope is a convex combination of the slopes of the segments that its interval
meets. So the change of an output is exactly the sum of each neuron's error times an entry of a
product of such chord matrices, and a backward pass encloses that product in interval arithmetic.
No term of second order is dropped. Both passes get tighter on smaller boxes, so the boxes with the
largest bounds are halved.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any, cast

import numpy as np

from nnalg.algebra.layers.activations import Activations, Rectifier, each_neuron
from nnalg.algebra.layers.affine import Affine
from nnalg.support.clock import Clock
from nnalg.verify.rounding.groups import UNDERFLOW, Groups, Intervals, Segments, slack
from nnalg.verify.rounding.row_errors import RowErrors

# Work is counted in array entries: for one bound, and for one batch of boxes.
_MOST_WORK, _BATCH_WORK = 3 * 10**7, 10**6
_WORK_FOR_A_LAYER = 4000
_MOST_HALVED = 256
# Halving stops once the bound is this near to the bound at some single point.
_CONVERGED = 1.05
# It also stops if twice the work has gained less than this factor, from this much work on.
_STALLED, _FIRST_REVIEW = 1.03, 10**6
_CLOCK_WORK = 3e-8
# A box keeps its parent's bounds on the allowed error if they are within this factor.
_EVEN = 1.25

#: Lower and upper bounds on the allowed error, for each output and each of the boxes.
AllowedOn = Callable[[Intervals], np.ndarray]


class ErrorPropagation:
    """For real layers whose entries are floats, with activations that have a `leak`."""

    def __init__(self, layers: Sequence[Affine], activations: Activations) -> None:
        #: For each hidden layer, a column with each neuron's slope left of zero.
        self.leaks = [
            np.array(
                [
                    [float(cast(Rectifier, kind).leak)]
                    for kind in each_neuron(activation, layer.rows)
                ]
            )
            for layer, activation in zip(layers[:-1], activations, strict=True)
        ]
        self._groups = [Groups(layer) for layer in layers[:-1]]
        self._first, *readers = [*(groups.rows for groups in self._groups), layers[-1].sparse()]
        self._segments = list(map(Segments, self._groups, self.leaks, readers))
        self._readers = [(matrix, abs(matrix)) for matrix in readers]
        self._outputs = layers[-1].rows
        self._work = sum(s.work for s in self._segments) + sum(m.nonzeros + m.rows for m in layers)

    def bound(
        self,
        errors: Sequence[RowErrors],
        box: Intervals,
        goal: float,
        clock: Clock,
        allowed_on: AllowedOn | None = None,
    ) -> float:
        """The bound on a box, given as two columns. It is tightened only until it meets `goal`.

        With `allowed_on`, it bounds the error at each point as a share of what is allowed there.
        """
        low, high = box
        widths = np.where(high > low, high - low, np.inf)
        allowed = allowed_on(box) if allowed_on else np.ones((2, self._outputs, 1))
        bounds, limit, work = self._on_boxes(errors, box, allowed[0], clock), 0.0, 0
        review, earlier = _FIRST_REVIEW, math.inf
        while bounds.max() > max(goal, _CONVERGED * limit) and work < _MOST_WORK:
            if work > review:
                if earlier < _STALLED * bounds.max() < math.inf:
                    break
                review, earlier = 2 * work, bounds.max()
            count = min(_MOST_HALVED, _MOST_WORK // (8 * self._work * self._outputs) + 1)
            worst = np.argsort(-bounds, kind="stable")[:count]
            worst = worst[bounds[worst] > max(goal, _CONVERGED * limit)]
            parents = Intervals(low[:, worst], high[:, worst])
            middles = np.clip(parents.low / 2 + parents.high / 2, *parents)
            longest = ((parents.high - parents.low) / widths).argmax(axis=0)
            is_cut = np.arange(len(low))[:, None] == longest
            lows = np.hstack([parents.low, np.where(is_cut, middles, parents.low)])
            highs = np.hstack([np.where(is_cut, middles, parents.high), parents.high])
            point = middles[:, :1]
            batch = Intervals(np.hstack([lows, point]), np.hstack([highs, point]))
            own = allowed[:, :, np.r_[worst, worst, worst[0]]]
            if allowed_on and (is_uneven := (own[1] > _EVEN * own[0]).any(axis=0)).any():
                own[:, :, is_uneven] = allowed_on(Intervals(*(end[:, is_uneven] for end in batch)))
            allowed = np.concatenate([np.delete(allowed, worst, axis=2), own[:, :, :-1]], axis=2)
            found = self._on_boxes(errors, batch, own[0], clock)
            limit = max(limit, found[-1])
            halves = np.minimum(found[:-1], np.tile(bounds[worst], 2))
            low = np.hstack([np.delete(low, worst, axis=1), lows])
            high = np.hstack([np.delete(high, worst, axis=1), highs])
            bounds = np.append(np.delete(bounds, worst), halves)
            overhead = _WORK_FOR_A_LAYER * len(errors)
            work += (len(found) * self._work + overhead) * self._outputs + low.size
        return float(bounds.max())

    def _on_boxes(
        self, errors: Sequence[RowErrors], boxes: Intervals, units: np.ndarray, clock: Clock
    ) -> np.ndarray:
        step, found = max(1, _BATCH_WORK // self._work), []
        for start in range(0, boxes.low.shape[1], step):
            batch = Intervals(*(end[:, start : start + step] for end in boxes))
            clock.spend(_CLOCK_WORK * self._work * batch.low.shape[1])
            with np.errstate(all="ignore"):
                shares = self._on_batch(errors, batch, clock) / units[:, start : start + step]
                found.append(shares.max(axis=0) * (1 + slack(1)))
        return np.nan_to_num(np.concatenate(found), nan=math.inf, posinf=math.inf)

    def _on_batch(self, errors: Sequence[RowErrors], values: Intervals, clock: Clock) -> np.ndarray:
        sums, passed = _product(self._first, values), []
        is_finite = np.ones(values.low.shape[1], bool)
        for groups, segments, leak, (_, absolute), row_errors in zip(
            self._groups, self._segments, self.leaks, self._readers, errors, strict=False
        ):
            clock.check()
            error = row_errors(values)
            low, high = taken = groups.neuron_ranges(sums).widened(error)
            is_finite &= np.isfinite(taken.size).all(axis=0)
            error = np.where(high > 0, error, leak * error * (1 + slack(1)))
            values = Intervals(np.maximum(low, leak * low), np.maximum(high, leak * high))
            values = values.widened(np.zeros(1)) if leak.any() else values
            passed.append((sums, error))
            sums = segments.ranges(sums).widened(absolute @ error * (1 + slack(len(error))))
        totals = errors[-1](values)
        for output, total in enumerate(totals):
            chosen = np.zeros_like(totals)
            chosen[output] = 1
            factors = Intervals(chosen, chosen)
            for segments, (matrix, absolute), (sums, error) in zip(
                self._segments[::-1], self._readers[::-1], passed[::-1], strict=True
            ):
                clock.check()
                middle, radius = segments.centred(factors)
                gains = np.abs(matrix.T @ middle) + absolute.T @ radius + UNDERFLOW
                total += (gains * error).sum(axis=0) + UNDERFLOW
                factors = segments.pulled_back(factors, sums)
        return np.where(is_finite, totals * (1 + slack(self._work)), math.inf)


def _product(matrix: Any, values: Intervals) -> Intervals:
    middle, radius = values.low / 2 + values.high / 2, values.high / 2 - values.low / 2
    centre, share = matrix @ middle, slack(len(middle))
    spread = abs(matrix) @ (radius + share * values.size + UNDERFLOW)
    return Intervals(centre, centre).widened(spread * (1 + share))
