"""Polynomials in several variables, as NumPy arrays of complex balls with one axis a variable.

Axes 2i and 2i + 1 belong to one complex variable. They hold powers of z and conj(z), or powers of
x and y, or Chebyshev polynomials in x and y.
"""

from collections.abc import Iterable, Sequence
from functools import lru_cache
from math import comb, inf, prod
from typing import Any

import numpy as np
from flint import acb, acb_mat, arb, ctx, fmpq, fmpz_mat, fmpz_poly

from nnalg.support.clock import spend

_WORK_PER_ENTRY = 2e-6
_is_zero = np.frompyfunc(acb.is_zero, 1, 1)


def log2(size: arb) -> float:
    """Roughly the logarithm of a ball's upper end, which may be far past the range of floats."""
    upper = size.abs_upper()
    return float(upper.log_base(2)) if upper > 0 else -inf


def tensor_of(entries: Iterable[Any], shape: Sequence[int]) -> np.ndarray:
    return np.fromiter(entries, dtype=object, count=prod(shape)).reshape(shape)


def zeros(shape: Sequence[int]) -> np.ndarray:
    return np.full(shape, acb(0), dtype=object)


def present(tensor: np.ndarray) -> np.ndarray:
    """Which entries are not exactly zero."""
    return ~_is_zero(tensor).astype(bool)


def corner(shape: Sequence[int]) -> tuple[slice, ...]:
    return tuple(slice(size) for size in shape)


def padded(tensor: np.ndarray, shape: Sequence[int]) -> np.ndarray:
    larger = zeros(shape) if tensor.dtype == object else np.zeros(shape, tensor.dtype)
    larger[corner(tensor.shape)] = tensor
    return larger


def added(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    small, large = sorted((first, second), key=np.size)
    total = padded(large, np.maximum(first.shape, second.shape).tolist())
    total[corner(small.shape)] += small
    return total


def trimmed_shape(sizes: np.ndarray, spare: float) -> list[int]:
    """A shape outside which these non-negative floats add up to at most `spare`."""
    shape = []
    for axis in range(sizes.ndim):
        slices = np.moveaxis(sizes, axis, 0).reshape(sizes.shape[axis], -1).sum(axis=1)
        shape.append(max(1, int((~(slices[::-1].cumsum() <= spare / sizes.ndim)).sum())))
    return shape


def powers(base: Any, order: int) -> list[Any]:
    """base^0 to base^order. Halving the exponent keeps a complex ball from widening."""
    found = [base * 0 + 1, base]
    for exponent in range(2, order + 1):
        found.append(found[exponent // 2] * found[(exponent + 1) // 2])
    return found[: order + 1]


def along(matrix: acb_mat, tensor: np.ndarray, axis: int) -> np.ndarray:
    """The matrix applied to one axis."""
    moved = np.moveaxis(tensor, axis, 0)
    columns = moved.reshape(len(moved), -1)
    used = present(columns).any(axis=0)
    result = zeros((matrix.nrows(), columns.shape[1]))
    if count := int(used.sum()):
        spend(count * (len(moved) + matrix.nrows()) * _WORK_PER_ENTRY * (1 + ctx.prec / 512))
        product = matrix * acb_mat(len(moved), count, columns[:, used].ravel().tolist())
        result[:, used] = tensor_of(product.entries(), (matrix.nrows(), count))
    return np.moveaxis(result.reshape(-1, *moved.shape[1:]), 0, axis)


def to_real(tensor: np.ndarray, conjugated: bool = False) -> np.ndarray:
    """From powers of z and conj(z) to powers of x and y, with z = x + iy, or x - iy if asked.

    Here and below, a variable's two axes are equally long and hold its whole degree.
    """
    return _turned(_mixed(tensor), acb(0, -1 if conjugated else 1), acb(1))


def from_real(tensor: np.ndarray) -> np.ndarray:
    """From powers of x and y to powers of z and conj(z)."""
    return _mixed(_turned(tensor, acb(0, -0.5), acb(0.5)))


def complex_moments(tensor: np.ndarray) -> np.ndarray:
    """From weighted sums of x^p y^q to the same sums of z^a conj(z)^l."""
    return _mixed(_turned(tensor, acb(0, 1), acb(1)), transposed=True)


def powers_to_chebyshev(tensor: np.ndarray, scales: Sequence[fmpq]) -> np.ndarray:
    """From powers of v to Chebyshev polynomials of v / scale, along each axis."""
    for axis, scale in enumerate(scales):
        size = tensor.shape[axis] if scale else 1
        matrix = acb_mat(size, tensor.shape[axis])
        for power in range(size):
            factor = arb(scale / 2) ** power
            for degree in range(power % 2, power + 1, 2):
                count = comb(power, (power - degree) // 2) * (2 if degree else 1)
                matrix[degree, power] = factor * count
        tensor = along(matrix, tensor, axis)
    return tensor


def chebyshev_to_powers(tensor: np.ndarray, scales: Sequence[fmpq]) -> np.ndarray:
    """The inverse of `powers_to_chebyshev`."""
    for axis, scale in enumerate(scales):
        if (size := tensor.shape[axis]) > 1:
            matrix, factors = acb_mat(size, size), powers(arb(1 / scale), size)
            for degree in range(size):
                for power, weight in enumerate(fmpz_poly.chebyshev_t(degree).coeffs()):
                    matrix[power, degree] = factors[power] * weight
            tensor = along(matrix, tensor, axis)
    return tensor


def _turned(tensor: np.ndarray, second: acb, first: acb) -> np.ndarray:
    """Each variable's entry (p, q) times first^p second^q."""
    tensor = tensor.copy()
    places = np.nonzero(present(tensor))
    for axis, size in enumerate(tensor.shape):
        if (base := second if axis % 2 else first) != 1:
            tensor[places] *= tensor_of(powers(base, size - 1), (size,))[places[axis]]
    return tensor


def _mixed(tensor: np.ndarray, transposed: bool = False) -> np.ndarray:
    """Each variable's u^a v^l replaced by (u + v)^a (u - v)^l, one total degree at a time."""
    for axis in range(0, tensor.ndim, 2):
        source = np.moveaxis(tensor, (axis, axis + 1), (0, 1))
        result = zeros(source.shape)
        for degree in range(len(source)):
            diagonal = (np.arange(degree, -1, -1), np.arange(degree + 1))
            if present(source[diagonal]).any():
                matrix = _krawtchouk(degree).transpose() if transposed else _krawtchouk(degree)
                result[diagonal] = along(acb_mat(matrix), source[diagonal], 0)
        tensor = np.moveaxis(result, (0, 1), (axis, axis + 1))
    return tensor


@lru_cache(maxsize=256)
def _krawtchouk(degree: int) -> fmpz_mat:
    """Entry (q, l) is the coefficient of t^q in (1 + t)^(degree - l) (1 - t)^l."""
    plus, minus = fmpz_poly([1, 1]), fmpz_poly([1, -1])
    columns = [(plus ** (degree - k) * minus**k).coeffs() for k in range(degree + 1)]
    return fmpz_mat(columns).transpose()
