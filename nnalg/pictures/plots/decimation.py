"""From very many samples to the few points that draw them, with no extreme lost."""

import math

import numpy as np

Limits = tuple[float, float]

_COLUMNS = 600
_SAMPLES_IN_A_BAND_COLUMN = 96
_MOST_SWINGS = 120  # across the whole height, before a line is a blur
_OFF_THE_SCALE = 20


def outline(x: np.ndarray, y: np.ndarray, limits: Limits | None) -> tuple[np.ndarray, np.ndarray]:
    """The lowest and highest sample of each column, in order. NaN breaks the line."""
    columns = _columns(len(x), _COLUMNS)
    gaps = np.isnan(y[columns])
    picks = [np.where(gaps, np.inf, sign * y[columns]).argmin(axis=1) for sign in (1, -1)]
    rows = np.arange(len(columns))
    chosen = np.unique(
        [*(columns[rows, pick] for pick in picks), columns[rows, gaps.argmax(axis=1)]]
    )
    chosen = np.union1d(chosen, [len(x) - 1])
    x, y = x[chosen], y[chosen]
    if limits is None:
        return x, y
    low, high = limits
    poles = 1 + np.flatnonzero((y[1:] < low) & (y[:-1] > high) | (y[1:] > high) & (y[:-1] < low))
    y = np.clip(y, 2 * low - high, 2 * high - low)
    return np.insert(x, poles, x[poles]), np.insert(y, poles, np.nan)


def band(x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray] | None:
    """The lower and upper edge around a curve that swings too fast for a line, or else None."""
    if np.isnan(y).all():
        return None
    swings = np.nansum(np.abs(np.diff(outline(x, y, None)[1])))
    if swings <= _MOST_SWINGS * (np.nanmax(y) - np.nanmin(y)):
        return None
    columns = _columns(len(x), min(_COLUMNS // 2, len(x) // _SAMPLES_IN_A_BAND_COLUMN + 1))
    places = np.array([x[0], *x[columns].mean(axis=1), x[-1]])
    low, high = (np.pad(pick.reduce(y[columns], axis=1), 1, "edge") for pick in (np.fmin, np.fmax))
    return places, low, high


def limits_without_poles(values: np.ndarray, kept: np.ndarray) -> Limits | None:
    """A scale for `kept` and the bulk of `values`, if a few values would dwarf all of that."""
    values, kept = (array[np.isfinite(array)] for array in (values, kept))
    if not values.size:
        return None
    shown = np.append(np.quantile(values, [0.02, 0.98]), kept)
    low, high = shown.min(), shown.max()
    if low == high or np.ptp(values) <= _OFF_THE_SCALE * (high - low):
        return None
    return low - (high - low) / 20, high + (high - low) / 20


def _columns(count: int, most: int) -> np.ndarray:
    """The indices of the samples, with a row for each column."""
    width = math.ceil(count / most)
    return np.minimum(np.arange(0, count, width)[:, None] + np.arange(width), count - 1)
