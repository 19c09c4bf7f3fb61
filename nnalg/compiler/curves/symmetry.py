"""Finding a point about which a curve is even or odd. Samples suggest it; they prove nothing."""

from typing import NamedTuple

import numpy as np

from nnalg.compiler.curves.partition import ScalarCurve

_SAMPLES = 1025
# A fast wave shows its crests only in a window that is this much narrower, or narrower again.
_ZOOM, _ZOOMS = 128, 5
_CANDIDATES = 4
# A fold that leaves more of the range than this is not worth its neurons.
_MOST_KEPT = 0.85


class Symmetry(NamedTuple):
    """f(c + u) = f(c - u), or if `odd` f(c + u) + f(c - u) = 2 f(c), to within `error`."""

    centre: float
    odd: bool
    error: float


def find_symmetry(
    curve: ScalarCurve, low: float, high: float, tol: float, odd: bool
) -> Symmetry | None:
    """A symmetry about a point near the middle of the range."""

    def asymmetry(centre: float, offsets: np.ndarray) -> np.ndarray:
        right, left = curve(centre + offsets), curve(centre - offsets)
        return right + left - 2 * curve(np.array([centre])) if odd else right - left

    def about(centre: float) -> Symmetry | None:
        reach = min(centre - low, high - centre)
        if reach < (1 - _MOST_KEPT) * (high - low):
            return None
        offsets = reach * np.linspace(0, 1, _SAMPLES) ** 1.5
        error = float(np.abs(asymmetry(centre, offsets)).max())
        return Symmetry(float(centre), odd, error) if error <= tol else None

    middle = (low + high) / 2
    for centre in (middle, 0.0):
        if found := about(centre):
            return found
    for zoom in range(_ZOOMS):
        points = middle + (high - low) / 2 / _ZOOM**zoom * np.linspace(-1, 1, _SAMPLES)
        step = points[1] - points[0]
        rises = np.diff(curve(points), n=2 if odd else 1) > 0
        turns = points[np.flatnonzero(rises[1:] != rises[:-1]) + 1]
        for turn in sorted(turns, key=lambda point: abs(point - middle))[:_CANDIDATES]:
            reach = min(turn - low, high - turn) - 2 * step
            arm = np.array([min(0.37 * (high - low) / _ZOOM**zoom / len(turns), reach)])
            ends = [turn - 2 * step, turn + 2 * step]
            if reach > 0 and asymmetry(ends[0], arm)[0] * asymmetry(ends[1], arm)[0] < 0:
                sign = asymmetry(ends[0], arm)[0] > 0
                while ends[0] < (centre := (ends[0] + ends[1]) / 2) < ends[1]:
                    ends[int((asymmetry(centre, arm)[0] > 0) != sign)] = centre
                if found := about(centre):
                    return found
    return None
