"""A hidden layer and the one that reads it, as a sum of piecewise-linear functions of one value.

Neurons whose weights agree up to a signed power of two form a group: each takes in a multiple of
one sum s, plus its bias. What the next layer reads from a group is a piecewise-linear function of
s. Its slopes stay small in a zigzag or a tunnel, where the absolute weights would multiply the
error in every layer.

Arrays have one row for each value and one column for each box. All arithmetic is float64, and every
result is widened by more than its own rounding.
"""

from typing import Any, NamedTuple

import numpy as np

from nnalg.algebra.layers.affine import Affine

#: Far more than underflow can take from a sum of products.
UNDERFLOW = 2.0**-1000


class Intervals(NamedTuple):
    low: np.ndarray
    high: np.ndarray

    @property
    def size(self) -> np.ndarray:
        largest: np.ndarray = np.maximum(-self.low, self.high)
        return largest

    def widened(self, radius: np.ndarray) -> "Intervals":
        radius = radius + slack(1) * (self.size + radius) + UNDERFLOW
        return Intervals(self.low - radius, self.high + radius)


def slack(terms: Any) -> Any:
    """A generous bound on the float64 error of a sum of products, relative to their sizes."""
    return (terms + 8) * 2.0**-51


class Groups:
    """A layer as `scale * (rows @ v)[group] + bias`, with one row for each group."""

    def __init__(self, layer: Affine) -> None:
        self.bias = layer.bias
        first = np.append(layer.weights, 1.0)[layer.starts[:-1]]
        self.scale = np.copysign(np.ldexp(0.5, np.frexp(first)[1]), first)
        entries = np.abs(np.append(layer.weights, layer.bias[layer.bias != 0]))
        if ((entries < 2.0**-400) | (entries > 2.0**400)).any():  # Dividing might not be exact.
            self.scale = np.sign(first)
        self.scale[layer.row_lengths == 0] = 1
        scaled = layer.sparse()
        scaled.data /= np.repeat(self.scale, layer.row_lengths)
        found: dict[tuple[bytes, bytes], int] = {}
        spans = map(slice, layer.starts[:-1].tolist(), layer.starts[1:].tolist())
        keys = ((layer.indices[span].tobytes(), scaled.data[span].tobytes()) for span in spans)
        self.group = np.array([found.setdefault(key, len(found)) for key in keys])
        self.rows = scaled[np.unique(self.group, return_index=True)[1]]

    def neuron_ranges(self, sums: Intervals) -> Intervals:
        """What each neuron takes in, in exact arithmetic."""
        ends = [self.scale[:, None] * end[self.group] for end in sums]
        bias = self.bias[:, None]
        return Intervals(np.minimum(*ends) + bias, np.maximum(*ends) + bias).widened(np.zeros(1))


class Segments:
    """The linear pieces of `readers @ activation(neurons)`, for each group and each reader of it.

    A group of m neurons has m + 1 segments between its knots. `leaks` has each neuron's slope
    left of zero.
    """

    def __init__(self, groups: Groups, leaks: np.ndarray, readers: Any) -> None:
        from scipy.sparse import csr_array

        knots = -groups.bias / groups.scale
        order = np.lexsort((knots, groups.group))
        counts = np.bincount(groups.group)
        first_neuron = np.cumsum(counts) - counts
        self._first_segment = first_neuron + np.arange(len(counts))
        self._group = np.repeat(np.arange(len(counts)), counts + 1)
        self._left = np.insert(knots[order], first_neuron, -np.inf)[:, None]
        self._right = np.insert(knots[order], first_neuron + counts, np.inf)[:, None]
        self._left[self._left == self._right] = np.inf  # No chord has a share between equal knots.

        # One row of `weights` for each pair of a reader and a group, batched by the group's size.
        entries = readers.tocoo()
        group = groups.group[entries.col]
        place = np.argsort(order)[entries.col] - first_neuron[group]
        batches = []
        for count in np.unique(counts).tolist():
            chosen = counts[group] == count
            codes = entries.row[chosen].astype(np.int64) * len(counts) + group[chosen]
            codes, pair = np.unique(codes, return_inverse=True)
            reader, source = np.divmod(codes, len(counts))
            weights = np.zeros((len(codes), count))
            weights[pair, place[chosen]] = entries.data[chosen]
            neurons = order[first_neuron[source][:, None] + np.arange(count)]
            scale, bias = groups.scale[neurons], groups.bias[neurons]
            leak = leaks.ravel()[neurons]
            parts = [_by_segment(weights * factor, scale > 0, leak) for factor in (scale, bias)]
            segment = self._first_segment[source][:, None] + np.arange(count + 1)
            columns = (reader[:, None], segment, np.arange(count + 1) == 0, *parts[0], *parts[1])
            batches.append([np.broadcast_to(column, segment.shape).ravel() for column in columns])
        reader, self._segment, is_first, *lines = map(np.concatenate, zip(*batches, strict=True))
        self._slope, self._slope_error, self._offset, self._offset_error = (
            column[:, None] for column in lines
        )
        self._pairs = np.flatnonzero(is_first)
        pairs, shape = len(self._pairs), (len(self._group), readers.shape[0])
        self._adder = csr_array(
            (np.ones(pairs), (reader[self._pairs], np.arange(pairs))), (shape[1], pairs)
        )
        self._slopes = csr_array((lines[0], (self._segment, reader)), shape)
        self._slope_errors = csr_array((lines[1], (self._segment, reader)), shape)
        self._absolute_slopes = abs(self._slopes)
        self._slack = slack(max(len(counts), shape[1]))
        #: The numbers that one box takes.
        self.work = len(reader) + len(self._group)

    def ranges(self, sums: Intervals) -> Intervals:
        """The readers' sums, while the groups' sums stay in these intervals."""
        left, right = (end[self._segment] for end in self._clipped(sums))
        ends = [self._slope * end + self._offset for end in (left, right)]
        error = self._slope_error * np.maximum(-left, right) + self._offset_error
        if not len(self._pairs):
            return Intervals(*[np.zeros((self._adder.shape[0], sums.low.shape[1]))] * 2)
        parts = _hull(
            np.minimum(*ends) - error, np.maximum(*ends) + error, left <= right, self._pairs
        )
        total = Intervals(self._adder @ parts.low, self._adder @ parts.high)
        return total.widened(self._slack * (self._adder @ parts.size))

    def pulled_back(self, factors: Intervals, sums: Intervals) -> Intervals:
        """The slope of any chord of `factors . readers` along each group's sum."""
        middle, radius = self.centred(factors)
        centre = self._slopes @ middle
        spread = self._absolute_slopes @ radius + self._slope_errors @ factors.size
        spread = spread * (1 + self._slack) + UNDERFLOW
        left, right = self._clipped(sums)
        return _hull(centre - spread, centre + spread, left <= right, self._first_segment)

    def centred(self, factors: Intervals) -> tuple[np.ndarray, np.ndarray]:
        """Middles, and radii that also pay for rounding in a product with a matrix."""
        radius = (factors.high - factors.low) / 2 + 2 * self._slack * factors.size
        return (factors.low + factors.high) / 2, radius

    def _clipped(self, sums: Intervals) -> tuple[np.ndarray, np.ndarray]:
        """The part of each segment that the sum can reach. It is empty where left > right."""
        low, high = sums.low[self._group], sums.high[self._group]
        return np.maximum(low, self._left), np.minimum(high, self._right)


def _by_segment(
    terms: np.ndarray, rises: np.ndarray, leak: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """For each segment, the sum of the terms times their neurons' slopes; and its error."""

    def total(values: np.ndarray) -> np.ndarray:
        result = np.zeros((len(values), values.shape[1] + 1))
        result[:, 1:] += np.cumsum(values * np.where(rises, 1, leak), axis=1)
        result[:, :-1] += np.cumsum((values * np.where(rises, leak, 1))[:, ::-1], axis=1)[:, ::-1]
        return result

    return total(terms), slack(terms.shape[1]) * total(np.abs(terms)) + UNDERFLOW


def _hull(low: np.ndarray, high: np.ndarray, counts: np.ndarray, starts: np.ndarray) -> Intervals:
    """The hull of each run of rows, without the entries that do not count."""
    return Intervals(
        np.minimum.reduceat(np.where(counts, low, np.inf), starts),
        np.maximum.reduceat(np.where(counts, high, -np.inf), starts),
    )
