"""How far one neuron's computed input can lie from the exact value of its row, W v + b.

In IEEE arithmetic with unit roundoff u, rounding a number of size at most M errs by at most
u ufp(M), where ufp(M) is the largest power of two up to M. In whatever order a row is added, no
partial sum is larger than the sum of the positive terms or that of the negative ones, but for the
errors so far. A row with n terms that are not zero has n - 1 additions that can round. A product
errs by u times its size, and not at all if it is fused or its weight is a power of two.

Underflow, gradual or flushed to zero, takes at most the smallest normal number from each result and
each operand. The bound is infinite wherever a partial sum could overflow.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from nnalg.algebra.layers.affine import Affine
from nnalg.scalars import exact
from nnalg.verify.rounding.groups import UNDERFLOW, Intervals, slack
from nnalg.verify.search.boxes import float_above

#: From the intervals of a layer's inputs to a bound for each of its rows.
RowErrors = Callable[[Intervals], np.ndarray]


def arithmetic_errors(layer: Affine, dtype: np.dtype, leak: Any = 0.0) -> RowErrors:
    """For a program that computes in `dtype`. `leak` is each neuron's slope left of zero."""
    info = np.finfo(dtype)
    unit, tiny, largest = float(info.eps) / 2, float(info.smallest_normal), float(info.max)
    weights, sizes, bias = layer.weights, np.abs(layer.weights), layer.bias[:, None]
    positive, negative = (_like(layer, np.maximum(sign * weights, 0)) for sign in (1, -1))
    pattern = _like(layer, np.ones(len(weights)))
    relative = np.where(sizes < tiny, 1, unit * (np.frexp(sizes)[0] != 0.5))
    products = _like(layer, relative * sizes)
    lengths = layer.row_lengths[:, None] + 1
    underflow = max(tiny, UNDERFLOW) * ((positive + negative).sum(axis=1)[:, None] + 3 * lengths)
    upward = 1 + slack(lengths)
    # With n u <= 1/8, the errors so far are below 4 n u times the larger of the two sums.
    growth = np.where(lengths * unit <= 1 / 8, (1 + 4 * lengths * unit) * upward, np.inf)

    def errors(values: Intervals) -> np.ndarray:
        above, below = np.maximum(values.high, 0), np.maximum(-values.low, 0)
        gains = positive @ above + negative @ below + np.maximum(bias, 0)
        losses = positive @ below + negative @ above + np.maximum(-bias, 0)
        partial = (np.maximum(gains, losses) + 2 * underflow) * growth
        additions = np.maximum(pattern @ (values.size > 0).astype(float) + (bias != 0) - 1, 0)
        total = additions * unit * np.ldexp(0.5, np.frexp(partial)[1])
        total += products @ values.size + 2 * underflow
        if np.any(leak):  # Rounding the slope and its product counts as rounding the input twice.
            extra = 3 * unit * losses * growth + 3 * underflow / np.where(leak, leak, 1)
            total += np.where(leak, extra, 0)
        return np.where(
            (partial < largest) & (values.size < largest).all(axis=0), total * upward, np.inf
        )

    return errors


def weight_errors(layer: Affine, other: Affine) -> RowErrors:
    """For a run in exact arithmetic with the weights of `other` in place of the layer's own."""
    rows = []
    for own, theirs in zip(layer.exact_rows, other.exact_rows, strict=True):
        row = dict(own)
        rows.append(row | {column: row.get(column, exact.ZERO) - w for column, w in theirs})
    bias = [a - b for a, b in zip(layer.exact_bias, other.exact_bias, strict=True)]
    change = Affine.from_rows(rows, bias, layer.columns)
    matrix, shift = _like(change, _sizes(change.weights)), _sizes(change.bias)[:, None]
    upward = 1 + slack(change.row_lengths[:, None])
    return lambda values: (matrix @ values.size + shift + UNDERFLOW) * upward


def _sizes(entries: np.ndarray) -> np.ndarray:
    if entries.dtype != object:
        return np.abs(entries)
    return np.array([max(float_above(entry), float_above(-entry)) for entry in entries])


def _like(layer: Affine, entries: np.ndarray) -> Any:
    """A matrix with these entries in the places of the layer's weights."""
    from scipy.sparse import csr_array

    places = layer.indices.copy(), layer.starts.copy()
    return csr_array((entries, *places), (layer.rows, layer.columns))
