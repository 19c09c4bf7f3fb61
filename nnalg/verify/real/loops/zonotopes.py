"""Rigorous bounds on the forms of a loop, from a zonotope that is carried from step to step.

Establishes: for each point of the box there are unknowns in [-1, 1] for which every value equals
its centre plus its generators times those unknowns. By induction over the rounds: an affine map
acts on centre and generators, and an atom is a linear function of its arguments plus an offset in
a known interval, which becomes a new unknown. Replacing some generators by the box around them
only enlarges the set, and keeps the cost of a step constant.

The arithmetic is in floats. A sum of n rounded products errs by less than (n + 2) units of roundoff
times the sum of their sizes, in any order, and that is added to the new unknown's generator. What
overflows becomes nan, which spreads, and ends as an infinite bound.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from nnalg.support.clock import Clock
from nnalg.verify.real.bounder import Estimate
from nnalg.verify.real.circuits.forms import Form, Input
from nnalg.verify.real.linear.back_substitution import float_ends
from nnalg.verify.real.linear.lines import ROUNDOFF, UNDERFLOW
from nnalg.verify.real.loops.schedule import Round, scheduled
from nnalg.verify.real.loops.strips import strip_around, work_for_strip
from nnalg.verify.search.boxes import Box

#: A reduction keeps this many generators for each value, within these limits.
_ORDER, _FEWEST_KEPT, _MOST_KEPT = 6, 24, 192
_ROUNDS_AROUND = 3
# A round costs as much for one box as for several, so a few boxes are bounded in this many parts.
_PARTS = 16
_FLOATS_AT_ONCE = 2**19


class Zonotopes(NamedTuple):
    """The values on many boxes. Each array begins with the axes (values, boxes)."""

    centres: np.ndarray
    #: The first unknowns are the inputs.
    generators: np.ndarray
    #: Plain bounds, which may be tighter.
    low: np.ndarray
    high: np.ndarray


class ZonotopeBounds:
    method = "zonotopes"

    def __init__(
        self, inputs: Sequence[Input], box: Box, forms: Sequence[Form], clock: Clock
    ) -> None:
        """It bounds these forms of a `StepwiseCircuit`, on parts of the box."""
        self._forms, self._clock, self._inputs = forms, clock, len(inputs)
        self._rounds = scheduled(inputs, forms, clock)
        self._counts = [step.weights.shape[1] for step in self._rounds]
        low, high = float_ends(box)
        radii = high / 2 - low / 2
        # A side that only rounding has opened counts as cut without end.
        self._whole = np.where(radii > 4 * ROUNDOFF * abs(low) + UNDERFLOW, radii, np.inf)
        widest = max(max(step.weights.shape) for step in self._rounds)
        self.batch = int(np.clip(_FLOATS_AT_ONCE / (widest + len(inputs) + 30) ** 2 / 4, 1, 64))
        self.work = 0.0

    def estimate(self, boxes: Sequence[Box], forms: Sequence[Form]) -> list[Estimate]:
        low, high = np.stack(list(map(float_ends, boxes)), axis=2)
        with np.errstate(all="ignore"):
            while 2 * low.shape[1] <= min(_PARTS, self.batch):
                low, high = self._halved(low, high)
            floors, ceilings, blame = (
                found.reshape(len(found), -1, len(boxes)) for found in self._carried(low, high)
            )
            axes = self._axes(blame.sum(axis=1), boxes)
        lows = np.where(np.isfinite(floors), floors, -np.inf).min(axis=1).T.tolist()
        highs = np.where(np.isfinite(ceilings), ceilings, np.inf).max(axis=1).T.tolist()
        return [
            Estimate(dict(zip(self._forms, zip(*ends, strict=True), strict=True)), axis)
            for *ends, axis in zip(lows, highs, axes, strict=True)
        ]

    def _halved(self, low: np.ndarray, high: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """All lower halves, then all upper ones. The ends are (inputs, boxes)."""
        shares = (high / 2 - low / 2) / self._whole[:, None]
        is_cut = np.arange(len(low))[:, None] == shares.argmax(axis=0)
        middle = np.clip(low / 2 + high / 2, low, high)
        return (
            np.hstack([low, np.where(is_cut, middle, low)]),
            np.hstack([np.where(is_cut, middle, high), high]),
        )

    def _axes(self, blame: np.ndarray, boxes: Sequence[Box]) -> list[int]:
        """The input behind most of the offsets, unless another has been cut far less."""
        widths = np.array([np.diff(float_ends(box), axis=0)[0] for box in boxes]).T
        shares = np.nan_to_num(widths / self._whole[:, None])
        scores = np.nan_to_num(blame / blame.sum(axis=0)) + shares / shares.max(axis=0) / 4
        return list(np.where(shares > 0, scores, -1).argmax(axis=0).tolist())

    def _carried(self, low: np.ndarray, high: np.ndarray) -> tuple[np.ndarray, ...]:
        """Both bounds as (forms, boxes), and each input's part in the offsets on each box."""
        centres = low / 2 + high / 2
        radii = np.maximum(high - centres, centres - low) * (1 + 2 * ROUNDOFF)
        values = Zonotopes(centres, _diagonal(radii), low, high)
        floors, ceilings = np.empty((2, len(self._forms), low.shape[1]))
        blame = np.zeros_like(low)
        for number, step in enumerate(self._rounds):
            values = self._reduced(values, number)
            arguments, errors, rounding = _mapped(step, values)
            rows, positions = step.results
            floors[positions], ceilings[positions] = arguments.low[rows], arguments.high[rows]
            values = self._advanced(step, values, arguments, errors, rounding, blame)
            floats = values.generators.size + arguments.generators.size
            self._charge(1.5e-4 + floats * (4e-9 + 5e-11 * step.weights.shape[1]))
        return floors, ceilings, blame

    def _advanced(
        self,
        step: Round,
        values: Zonotopes,
        arguments: Zonotopes,
        errors: np.ndarray,
        rounding: float,
        blame: np.ndarray,
    ) -> Zonotopes:
        """The values after a round. It adds to `blame`."""
        _, boxes, old = values.generators.shape
        kept, new = len(step.kept), sum(rows.shape[1] for rows in step.operations.values())
        generators = np.zeros((kept + new, boxes, old + new))
        generators[:kept, :, :old] = values.generators[step.kept]
        centres, low, high = np.empty((3, kept + new, boxes))
        centres[:kept], low[:kept] = values.centres[step.kept], values.low[step.kept]
        high[:kept] = values.high[step.kept]
        end = kept
        for operation, rows in step.operations.items():
            own = np.arange(end, end := end + rows.shape[1])
            strip = strip_around(operation, arguments.low[rows], arguments.high[rows])
            self._charge(rows.size * boxes * work_for_strip(operation))
            moved = (strip.slopes[..., None] * arguments.generators[rows]).sum(axis=0)
            centres[own] = (strip.slopes * arguments.centres[rows]).sum(axis=0) + strip.offset
            slack = (abs(strip.slopes) * errors[rows]).sum(axis=0) + strip.radius
            slack += rounding * (slack + abs(strip.offset)) + UNDERFLOW
            generators[own, :, :old] = moved
            generators[own, :, own + old - kept] = slack
            low[own], high[own] = strip.low, strip.high
            moves = abs(arguments.generators[rows, :, : self._inputs]).sum(axis=0)
            shares = strip.radius / (moves.sum(axis=2) + UNDERFLOW)
            blame += np.einsum("abi,ab->ib", moves, shares)
        return Zonotopes(centres, generators, low, high)

    def _reduced(self, values: Zonotopes, number: int) -> Zonotopes:
        """Boxes forget how values are related, so this waits for a round with few values."""
        count, _, unknowns = values.generators.shape
        kept = self._inputs + min(max(_ORDER * count, _FEWEST_KEPT), _MOST_KEPT)
        nearby = self._counts[max(number - _ROUNDS_AROUND, 0) : number + _ROUNDS_AROUND + 1]
        if not count or unknowns <= (kept + count) * (1.3 if count == min(nearby) else 3):
            return values
        # Girard's order: the nearer a generator is to an axis, the less its box adds.
        sizes = abs(values.generators)
        loss = sizes.sum(axis=0) - sizes.max(axis=0) * (1 - 2.0**-10)
        loss[:, : self._inputs] = np.inf
        order = np.argsort(-np.nan_to_num(loss, nan=0, posinf=np.inf), axis=1, kind="stable")
        generators = np.take_along_axis(values.generators, order[None], axis=2)
        radii = abs(generators[:, :, kept:]).sum(axis=2) * (1 + unknowns * ROUNDOFF)
        self._charge(5e-5 + 3e-8 * sizes.size)
        parts = generators[:, :, :kept], _diagonal(radii)
        return values._replace(generators=np.concatenate(parts, axis=2))

    def _charge(self, work: float) -> None:
        self.work += 1000 * work
        self._clock.spend(work)


def _mapped(step: Round, values: Zonotopes) -> tuple[Zonotopes, np.ndarray, float]:
    """The arguments of a round, how far they may be off, and a share that pays for any sum.

    The plain bounds include those errors. The errors also pay for scaling an argument afterwards.
    """
    count, boxes, unknowns = values.generators.shape
    rounding = 2 * (count + unknowns + 16) * ROUNDOFF
    weights, constants = step.weights, step.constants[:, None]
    centres = weights @ values.centres + constants
    flat = weights @ values.generators.reshape(count, boxes * unknowns)
    generators = flat.reshape(len(weights), boxes, unknowns)
    sizes = abs(values.centres) + abs(values.generators).sum(axis=2)
    sizes = np.maximum(sizes, np.maximum(abs(values.low), abs(values.high)))
    # A weight that underflows is off by a tiny amount, times whatever it multiplies.
    lost = UNDERFLOW * (1 + sizes.sum(axis=0))
    errors = rounding * (abs(weights) @ sizes + abs(constants)) + lost
    radii = abs(generators).sum(axis=2)
    rising, falling = np.maximum(weights, 0), np.minimum(weights, 0)
    low = np.maximum(centres - radii, rising @ values.low + falling @ values.high + constants)
    high = np.minimum(centres + radii, rising @ values.high + falling @ values.low + constants)
    return Zonotopes(centres, generators, low - errors, high + errors), errors, rounding


def _diagonal(radii: np.ndarray) -> np.ndarray:
    """The generators of boxes, from (values, boxes)."""
    generators: np.ndarray = radii[:, :, None] * np.eye(len(radii))[:, None]
    return generators
