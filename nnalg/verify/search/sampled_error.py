"""The error against a Python function. It can be sampled, and nothing can be proved."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from math import inf
from typing import Any

import numpy as np
import sympy as sp

from nnalg.algebra.certificates.certificate import Certificate
from nnalg.algebra.certificates.targets import finite_samples, require_outputs
from nnalg.algebra.network import Network
from nnalg.scalars.exact import nearest_float
from nnalg.scalars.floats import narrowed
from nnalg.scalars.numbers import binary_number
from nnalg.scalars.ranges import Range, is_rectangle
from nnalg.support.clock import OutOfTime, spend
from nnalg.support.errors import NnalgError

# Of the grid, and again of the seeded points. A complex network may need balls at each point.
_REAL_SAMPLES, _COMPLEX_SAMPLES = 10_000, 4096
_BATCHES = 101


def sampled_certificate(
    net: Network, function: Callable[..., Any], ranges: Sequence[Range]
) -> Certificate:
    """The largest error on an even grid and at seeded points that crowd towards the edges.

    At the current clock's deadline, it is the largest so far.
    """
    ends = [[nearest_float(end) if end.is_finite else inf for end in r[1:]] for r in ranges]
    low, high = np.array(ends, complex).T[:, :, None]
    if not np.isfinite([low, high]).all():
        raise NnalgError("A callable target can only be sampled on bounded ranges.")
    has_heights = any(map(is_rectangle, ranges))
    is_complex = has_heights or net.is_complex
    shares = _shares(
        len(ranges) * (1 + has_heights), _COMPLEX_SAMPLES if is_complex else _REAL_SAMPLES
    )
    points = _between(low.real, high.real, shares[: len(ranges)])
    if has_heights:
        points = points + 1j * _between(low.imag, high.imag, shares[len(ranges) :])
    errors = np.full(points.shape[1], -inf)
    with suppress(OutOfTime):
        for start in range(_BATCHES):  # Each batch is spread over the whole box.
            some = points[:, start::_BATCHES]
            wanted = narrowed(finite_samples(function, some))
            require_outputs(net, len(wanted))
            if np.iscomplexobj(wanted) and not is_complex:
                raise NnalgError("The target must give real numbers, as the network does.")
            values = net(*some).reshape(some.shape[1], -1).T
            errors[start::_BATCHES] = np.abs(values - wanted).max(axis=0)
            spend(1e-3)
    errors[np.isnan(errors)] = inf
    witness: dict[sp.Symbol, sp.Expr] = {
        given[0]: binary_number(value)
        for given, value in zip(ranges, points[:, errors.argmax()], strict=True)
    }
    largest = max(float(errors.max()), 0.0)
    return Certificate(largest, inf, witness, function, tuple(ranges), "sampling", sampled=True)


def _shares(axes: int, count: int) -> np.ndarray:
    """Points of the unit cube, as columns."""
    seeded = np.sin(np.random.default_rng(0).uniform(0, np.pi / 2, (axes, count))) ** 2
    side = int(count ** (1 / axes)) | 1
    if side == 1:
        return np.hstack([seeded[:, : count // 2].round(), seeded])  # Some of the corners.
    return np.hstack([np.indices((side,) * axes).reshape(axes, -1) / (side - 1), seeded])


def _between(low: np.ndarray, high: np.ndarray, shares: np.ndarray) -> np.ndarray:
    return np.clip(low * (1 - shares) + high * shares, low, high)
