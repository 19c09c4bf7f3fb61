"""Branch cuts: whether a ball misses one, and on which side a point of the cut itself counts."""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from flint import acb, arb

Ball: TypeAlias = Any  # an arb, or an acb where the value may be complex


class Cut(NamedTuple):
    is_missed_by: Callable[[Ball], bool]
    #: Signs the zeros in a complex array, by which NumPy picks a side, so that it picks sympy's.
    signed: Callable[[np.ndarray], np.ndarray]


def _off_the_negatives(value: Ball) -> bool:
    return bool(value.real > 0 or not value.imag.contains(0))


def _off_the_real_rays(value: Ball) -> bool:
    return bool(abs(value.real) < 1 or not value.imag.contains(0))


def _off_the_imaginary_rays(value: Ball) -> bool:
    return _off_the_real_rays(value * acb(0, 1))


def _from_above(values: np.ndarray) -> np.ndarray:
    return values + 0j


def _beside_the_real_rays(values: np.ndarray) -> np.ndarray:
    """From below on the right, and from above on the left."""
    signed = np.array(values)
    signed.imag = np.where(signed.imag == 0, np.copysign(0, -signed.real), signed.imag)
    return signed


def _beside_the_imaginary_rays(values: np.ndarray) -> np.ndarray:
    """From the right at the top, and from the left at the bottom."""
    signed = np.array(values)
    signed.real = np.where(signed.real == 0, np.copysign(0, signed.imag), signed.real)
    return signed


NEGATIVE_AXIS = Cut(_off_the_negatives, _from_above)
BELOW_ONE = Cut(lambda value: _off_the_negatives(value - 1), _from_above)
#: From 1 and -1 outwards.
REAL_RAYS = Cut(_off_the_real_rays, _beside_the_real_rays)
#: From i and -i outwards.
IMAGINARY_RAYS = Cut(_off_the_imaginary_rays, _beside_the_imaginary_rays)
#: From -i to i.
IMAGINARY_SEGMENT = Cut(lambda value: _off_the_imaginary_rays(1 / value), _from_above)


def on_both_sides(
    value: Ball, function: Callable[[Ball], Ball], turned: Callable[[Ball, int], Ball]
) -> Ball:
    """A function with a cut along the negative real axis, which belongs to the upper side.

    `turned(function(-w), k)` is its value at w above the cut if k is 1, and below it if k is -1.
    """
    if value.imag.is_zero():
        return function(acb(value) if value.real < 0 else value)
    if not (value.real < 0 and value.imag.contains(0)):
        return function(across_the_axes(value))
    mirrored = function(-value)
    above = turned(mirrored, 1)
    return above if value.imag >= 0 else above.union(turned(mirrored, -1))


def across_the_axes(value: Ball) -> Ball:
    """A ball that touches an axis, widened so that it crosses it.

    flint's square root, on which its powers and inverse functions rest, leaves out the values on
    its cut for a ball that only touches the cut from below.
    """
    if not isinstance(value, acb):
        return value
    parts = value.real, value.imag
    return acb(*(x + arb(0, x.rad() / 2**20) if x.contains(0) else x for x in parts))
