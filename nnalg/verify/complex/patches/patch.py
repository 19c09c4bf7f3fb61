"""Chebyshev polynomials in floats that are proved to be near a function on a cell.

Once the cancellation has happened in balls, floats are enough. Each step adds a bound on its own
rounding to the radius: a sum of n products, in any order, is off by at most n roundings of the sum
of their sizes, and no Chebyshev polynomial exceeds 1.
"""

from __future__ import annotations

from functools import lru_cache
from math import cos, inf, pi, prod

import numpy as np
from flint import acb, arb, fmpq

from nnalg.scalars.complex import tensors
from nnalg.support.clock import spend
from nnalg.support.threads import cached_property, working_precision
from nnalg.verify.search.boxes import float_above

_ROUNDING = 2.0**-51  # Four times the unit roundoff, which covers complex numbers.
_UPWARD = 1 + 2.0**-26  # Covers the rounding in sums of up to 2^24 bounds.
_UNDERFLOW = 1e-300
_GRID_POINTS = 2**21
# Points for each degree, in up to two axes and in more.
_GRID_DENSITY = 16, 6
_WORK_PER_GRID, _WORK_PER_POINT = 3e-4, 2e-8
_NEGLIGIBLE = 2.0**-12


class Patch:
    """|function - polynomial| <= radius, with the cell as [-1, 1] in each axis."""

    def __init__(self, coefficients: np.ndarray, radius: float) -> None:
        with np.errstate(all="ignore"):
            size = float(np.abs(coefficients).sum()) * _UPWARD
        if not size + radius < 1e300:
            coefficients, size, radius = np.zeros((1,) * coefficients.ndim, complex), 0, inf
        self.coefficients = coefficients
        self.radius = float(radius) * _UPWARD + (_UNDERFLOW if size else 0)
        #: At least the sum of the coefficients' sizes.
        self.size = size

    @classmethod
    def from_balls(cls, coefficients: np.ndarray, error: arb) -> Patch:
        places = tensors.present(coefficients)
        floats = np.zeros(coefficients.shape, complex)
        floats[places] = coefficients[places].astype(complex)
        error = sum(map(acb.rad, coefficients[places]), error)
        rounding = _ROUNDING * np.abs(floats).sum() + _UNDERFLOW * places.any()
        patch = cls(floats, float_above(error) + rounding)
        return patch.trimmed(patch.radius / 4)

    def trimmed(self, spare: float) -> Patch:
        """With the highest terms moved into the radius, as far as they add up to `spare`."""
        dropped = np.abs(self.coefficients)
        kept = tensors.corner(tensors.trimmed_shape(dropped, spare))
        dropped[kept] = 0
        return Patch(self.coefficients[kept], self.radius + float(dropped.sum()))

    def __add__(self, other: Patch) -> Patch:
        rounding = _ROUNDING * (self.size + other.size)
        total = tensors.added(self.coefficients, other.coefficients)
        return Patch(total, self.radius + other.radius + rounding)

    def half(self, axis: int, side: int) -> Patch:
        if (length := self.coefficients.shape[axis]) == 1:
            return self
        matrix = _halving(length, side)
        sizes = np.tensordot(np.abs(matrix).sum(axis=0), np.abs(self.coefficients), (0, axis))
        rounding = _ROUNDING * (length + 2) * float(sizes.sum())
        halved = np.moveaxis(np.tensordot(matrix, self.coefficients, (1, axis)), 0, axis)
        return Patch(halved, self.radius + rounding).trimmed(rounding)

    def busiest_axis(self) -> int:
        sizes = np.abs(self.coefficients)
        return int(np.argmin([sizes.take(0, axis).sum() for axis in range(sizes.ndim)]))

    def disc(self) -> tuple[complex, float]:
        """The centre and radius of a disc that holds all values."""
        others = np.abs(self.coefficients.ravel()[1:]).sum()
        return complex(self.coefficients.flat[0]), (float(others) + self.radius) * _UPWARD

    def least_size(self) -> float:
        center, radius = self.disc()
        return max(0.0, abs(center) / _UPWARD - radius) / _UPWARD

    def largest_size(self) -> float:
        return min(self._on_grid[0], (self.size + self.radius) * _UPWARD)

    def peak(self) -> tuple[float, list[float]]:
        """About the largest size of the polynomial, and where it is."""
        return self._on_grid[1:]

    @cached_property
    def _on_grid(self) -> tuple[float, float, list[float]]:
        """A polynomial of degree d is at most its largest size at the n + 1 points cos(k pi / n),
        divided by cos(d pi / 2n): the inequality of Ehlich and Zeller.
        """
        patch = self.trimmed(self.size * _NEGLIGIBLE)
        values = patch.coefficients
        degrees = [length - 1 for length in values.shape]
        density = _GRID_DENSITY[sum(map(bool, degrees)) > 2]
        while density > 1 and prod(_gaps(d, density) + 1 for d in degrees) > _GRID_POINTS:
            density -= 1
        gaps = [_gaps(degree, density) for degree in degrees]
        spend(_WORK_PER_GRID + prod(count + 1 for count in gaps) * _WORK_PER_POINT)
        for degree, count in zip(degrees, gaps, strict=True):
            values = np.tensordot(values, _cosines(degree, count), (0, 0))
        sizes = np.abs(values)
        place = np.unravel_index(sizes.argmax(), sizes.shape)
        shares = [cos(pi * k / n) if n else 0 for k, n in zip(place, gaps, strict=True)]
        largest = float(sizes[place])
        if density == 1:
            return inf, largest, shares
        rounding = _ROUNDING * (sum(degrees) + 3 * len(degrees)) * patch.size
        loss = prod(cos(pi * d / (2 * n)) for d, n in zip(degrees, gaps, strict=True) if d > 1)
        return ((largest + rounding) / loss + patch.radius) * _UPWARD, largest, shares


def _gaps(degree: int, density: int) -> int:
    """A line is largest at an end."""
    return degree * density if degree > 1 else degree


@lru_cache(maxsize=256)
def _cosines(degree: int, gaps: int) -> np.ndarray:
    """T_j at cos(k pi / gaps), each to within a rounding."""
    with working_precision(80):
        circle = [float(arb.cos_pi_fmpq(fmpq(k, gaps))) for k in range(2 * gaps)] or [1.0]
    return np.array(circle)[np.outer(range(degree + 1), range(gaps + 1)) % len(circle)]


@lru_cache(maxsize=512)
def _halving(length: int, side: int) -> np.ndarray:
    """Column j holds the Chebyshev coefficients of T_j((t + side) / 2), each rounded once."""
    # Scaled by 2^(2j), the recurrence T_(j+1) = (t + side) T_j - T_(j-1) stays in integers.
    columns = [np.zeros(length + 1, object) for _ in range(2)]
    columns[0][0], columns[1][:2] = 1, [2 * side, 2]
    for _ in range(2, length):
        last = columns[-1]
        times_t = 2 * (np.roll(last, 1) + np.append(last[1:], 0))
        times_t[1] += 2 * last[0]
        columns.append(times_t + 4 * side * last - 16 * columns[-2])
    return np.array([column[:-1] / 4**j for j, column in enumerate(columns)], float).T
