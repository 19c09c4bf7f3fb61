"""Good multipliers for many cells at once, by projected gradient ascent in float32.

Nothing here needs to be right, since `RelaxedNetwork.floors` gives a bound for any multipliers.
As in alpha,beta-CROWN, an atom's multiplier is its weight times the slope of one of its lines, plus
a price for a cut in its range. The slope of the line below a ReLU is free between 0 and 1. The
gradient for both comes from the atom's argument at the point where the relaxation is least.
"""

from collections.abc import Sequence

import numpy as np

from nnalg.support.clock import spend
from nnalg.verify.real.linear.lines import Lines
from nnalg.verify.real.linear.matrices import Rows
from nnalg.verify.real.linear.neurons.duality import Multipliers, RelaxedNetwork

_SINGLE = np.float32
_TINY, _HUGE = _SINGLE(1e-30), _SINGLE(1e30)
#: The steps shrink from the first length to the last, as shares of a slope or of a weight.
_FIRST_STEP, _LAST_STEP = 0.3, 0.07
_MOMENTUM = 0.7
#: A form keeps this much weight in a mix, so that it can come back.
_LEAST_SHARE = 1e-4


class Ascent:
    """Moves the slopes and prices in `state`, which is (4, atoms, cells), and `mix`, in place."""

    def __init__(
        self,
        relaxation: RelaxedNetwork,
        rows: Sequence[Rows],
        state: np.ndarray,
        mix: np.ndarray,
        lines: Lines,
    ) -> None:
        """`rows` are the arguments of each level, and then the forms, in float32."""
        self._relaxation, self._mix, self._lines = relaxation, mix, lines
        *self._arguments, self._forms = rows
        self._low, self._high, self._slopes, self._prices = low, high, _, _ = state
        is_relu, (first_low, first_high) = relaxation.is_relu[:, None], relaxation.ends[:, :, None]
        is_free = (is_relu & (low < 0) & (high > 0)).astype(_SINGLE)
        least_slope = lines.low_slope * (1 - is_free)
        self._slope_limits = least_slope, least_slope + is_free
        self._price_limits = (
            -_HUGE * ((low > first_low) & (~is_relu | (low == 0))),
            _HUGE * ((high < first_high) & (~is_relu | (high == 0))),
        )
        self._corners = relaxation.corners.astype(_SINGLE)[:, :, None]
        self._on_inputs = np.empty((self._corners.shape[1], mix.shape[1]), _SINGLE)
        self._own, self._slope, self._is_below, self._z = np.empty((4, *low.shape), _SINGLE)
        #: The weight of each atom in the sum, once the later ones are replaced by lines.
        self.weights = np.empty_like(low)
        #: Means over the steps: of the weights on the upper lines, and of the least points.
        self.pulls, self.points = np.zeros_like(low), np.zeros_like(self._on_inputs)

    def run(self, steps: int, paces: np.ndarray) -> Multipliers:
        relaxation, mix = self._relaxation, self._mix
        is_mixed = np.count_nonzero(mix) > mix.shape[1]
        work = 4e-5 * (len(relaxation.spans) + 2) + 4e-11 * relaxation.weights * mix.shape[1]
        for_atoms, for_mix = _Direction(self._z), _Direction(mix)
        _clip(self._slopes, *self._slope_limits)
        _clip(self._prices, *self._price_limits)
        self._substitute()
        price_scale, late = self._price_scale(), steps - steps // 3
        for step in range(steps):
            spend(work + 7e-9 * self._z.size + 1e-9 * self._on_inputs.size)
            length = (
                paces.astype(_SINGLE) * _FIRST_STEP * (_LAST_STEP / _FIRST_STEP) ** (step / steps)
            )
            values = self._least_point()
            if step >= steps - late:
                self.points += values[0]
                self.pulls -= np.minimum(self.weights, 0)
            move = for_atoms(self._beyond_cuts(), length)
            self._slopes += move
            _clip(self._slopes, *self._slope_limits)
            self._prices += move * price_scale
            _clip(self._prices, *self._price_limits)
            if is_mixed:
                gains = _at(self._forms, values)
                mix *= np.exp(for_mix(gains - (gains * mix).sum(axis=0), 2 * length))
                mix += _LEAST_SHARE * (mix > 0)
                mix /= mix.sum(axis=0)
            self._substitute()
        self.points /= late
        self.pulls /= late
        return Multipliers(mix, self._own)

    def _substitute(self) -> None:
        """The weights and multipliers, from the last level back to the inputs."""
        spans, high_slope = self._relaxation.spans, self._lines.high_slope
        weights = [self._on_inputs, *(self.weights[span] for span in spans)]
        is_started = [False] * len(weights)

        def pass_on(rows: Rows, factors: np.ndarray) -> None:
            for level, block in rows.blocks.items():
                if is_started[level]:
                    weights[level] += block.T @ factors
                else:
                    np.matmul(block.T, factors, out=weights[level])
                    is_started[level] = True

        pass_on(self._forms, self._mix)
        for level, span in reversed(list(enumerate(spans, 1))):
            if not is_started[level]:
                weights[level][:] = 0
            is_below = np.greater(weights[level], 0, out=self._is_below[span])
            tilt = is_below * (self._slopes[span] - high_slope[span])
            slope = np.add(high_slope[span], tilt, out=self._slope[span])
            own = np.add(weights[level] * slope, self._prices[span], out=self._own[span])
            pass_on(self._arguments[level - 1], own)

    def _least_point(self) -> list[np.ndarray]:
        """The inputs and the relaxed atoms, by level, where the linear function is least."""
        (low, high), lines = self._corners, self._lines
        inputs = (self._on_inputs < 0).astype(_SINGLE)
        inputs *= high - low
        inputs += low
        values = [inputs]
        offsets = lines.high_offset + self._is_below * (lines.low_offset - lines.high_offset)
        for span, rows in zip(self._relaxation.spans, self._arguments, strict=True):
            self._z[span] = _at(rows, values)
            values.append(self._slope[span] * self._z[span] + offsets[span])
        return values

    def _beyond_cuts(self) -> np.ndarray:
        """The arguments, measured from where their ranges are cut. For a ReLU that is zero."""
        is_relu, z, prices = self._relaxation.is_relu[:, None], self._z, self._prices
        if is_relu.all():
            return z
        low, high = (
            np.where(prices > 0, self._high, self._low),
            np.where(prices < 0, self._low, self._high),
        )
        return z - np.where(is_relu, 0, np.clip(z, low, high))

    def _price_scale(self) -> np.ndarray:
        """About the weights at the level. With none, a price that would move the sum as much."""
        scale, relaxation = abs(self.weights), self._relaxation
        for span in relaxation.spans:
            if scale[span].any():
                scale[span] += scale[span].mean(axis=0)
            else:
                spread = (self._corners[1] - self._corners[0]).T @ abs(self._on_inputs)
                scale[span] = spread / (np.diff(relaxation.ends[:, span], axis=0).T + _TINY)
        return scale


class _Direction:
    """The recent gradients over their recent size, entry by entry, much as in Adam."""

    def __init__(self, like: np.ndarray) -> None:
        self._trend, self._size = np.zeros_like(like), np.full_like(like, _TINY)

    def __call__(self, gradient: np.ndarray, length: np.ndarray) -> np.ndarray:
        self._trend *= _MOMENTUM
        self._trend += gradient
        self._size *= _MOMENTUM
        self._size += abs(gradient)
        move: np.ndarray = self._trend / self._size
        move *= length
        return move


def _clip(values: np.ndarray, least: np.ndarray, most: np.ndarray) -> None:
    np.minimum(np.maximum(values, least, out=values), most, out=values)


def _at(rows: Rows, values: Sequence[np.ndarray]) -> np.ndarray:
    products = (block @ values[level] for level, block in rows.blocks.items())
    return sum(products, rows.constants[:, None])
