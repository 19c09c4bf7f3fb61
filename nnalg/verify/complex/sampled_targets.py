"""A target that is a bare Python callable: it can be sampled, and nothing can be proved."""

from collections.abc import Callable, Sequence
from math import inf
from typing import Any

import numpy as np
import sympy as sp

from nnalg.algebra.certificate import Certificate
from nnalg.algebra.network import Network
from nnalg.scalars.numbers import binary_number
from nnalg.scalars.ranges import Range
from nnalg.support.errors import NnalgError, brief

_SAMPLES = 4096


def call_on(function: Callable[..., Any], points: np.ndarray) -> np.ndarray:
    """From an (inputs, points) array to an (outputs, points) one.

    The callable gets whole arrays, or single numbers if it cannot take those.
    """
    inputs = [row if row.imag.any() else row.real for row in points]
    with np.errstate(all="ignore"):
        try:
            values = np.array(function(*(row.copy() for row in inputs)), complex, ndmin=2)
            if values.ndim != 2 or values.shape[1] != points.shape[1]:
                raise ValueError
        except Exception:
            singles = zip(*(row.tolist() for row in inputs), strict=True)
            values = np.array([_call_once(function, point) for point in singles]).T
    if not (finite := np.isfinite(values).all(axis=0)).all():
        where = ", ".join(f"{entry:.6g}" for entry in points[:, finite.argmin()])
        raise NnalgError(f"The target is not finite at {where}. Choose ranges that leave that out.")
    return values


def _call_once(function: Callable[..., Any], point: Sequence[complex]) -> np.ndarray:
    try:
        return np.array(function(*point), complex).ravel()
    except Exception as error:
        raise NnalgError(
            f"The target must take {len(point)} numbers and give numbers, but at "
            f"{brief(list(point))} it raised {type(error).__name__}: {brief(error, 100)}"
        ) from error


def sampled_certificate(
    net: Network, function: Callable[..., Any], ranges: Sequence[Range]
) -> Certificate:
    """The largest error on an even grid and at seeded points that crowd towards the edges."""
    low, high = np.array([[complex(end) for end in given[1:]] for given in ranges]).T[:, :, None]
    if not np.isfinite([low, high]).all():
        raise NnalgError("A callable target can only be sampled on bounded ranges.")
    axes = 2 * len(ranges)
    side = int(_SAMPLES ** (1 / axes)) | 1
    shares = np.sin(np.random.default_rng(0).uniform(0, np.pi / 2, (axes, _SAMPLES))) ** 2
    if side > 1:
        shares = np.hstack([np.indices((side,) * axes).reshape(axes, -1) / (side - 1), shares])
    points = low + shares[::2] * (high - low).real + 1j * shares[1::2] * (high - low).imag
    wanted = call_on(function, points)
    if len(wanted) != net.output_dim:
        raise NnalgError(
            f"Dimensions {net.output_dim} and {len(wanted)} do not match: {net.outline()} has "
            f"{net.output_dim} outputs, and the target gives {len(wanted)}."
        )
    errors = np.abs(net(*points).reshape(points.shape[1], -1).T - wanted).max(axis=0)
    worst = points[:, errors.argmax()]
    witness: dict[sp.Symbol, sp.Expr] = {
        given[0]: binary_number(value) for given, value in zip(ranges, worst, strict=True)
    }
    largest = float(errors.max())
    return Certificate(largest, inf, witness, function, tuple(ranges), "sampling", sampled=True)
