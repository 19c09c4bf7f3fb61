"""Reading the matrices and vectors that users write."""

from typing import Any

import numpy as np
import sympy as sp

from nnalg.algebra.layers.affine import Affine
from nnalg.scalars import exact
from nnalg.scalars.numbers import binary_number, exact_number, is_scalar
from nnalg.support.errors import NnalgError, brief

_MOST_AXES = 16


def read_layer(matrix: Any, bias: Any, where: str) -> Affine:
    """A number is a 1 x 1 matrix, a flat list one row, and a lone bias goes to every output."""
    if hasattr(matrix, "tocsr"):
        matrix = matrix.tocsr()
        _require_finite(matrix.data, f"The weights of {where}")
    else:
        matrix = np.atleast_2d(read_array(matrix, f"The weights of {where}"))
    if matrix.ndim != 2 or 0 in matrix.shape:
        raise NnalgError(
            f"The weights of {where} must be a matrix of shape (outputs, inputs), "
            f"not of shape {matrix.shape}."
        )
    rows = matrix.shape[0]
    vector = read_array(bias, f"The bias of {where}")
    if vector.shape not in ((), (rows,), (rows, 1)):
        raise NnalgError(
            f"Dimensions {rows} and {vector.size} do not match: the weights of {where} have shape "
            f"{matrix.shape}, so the bias needs shape ({rows},), not {vector.shape}."
        )
    return Affine.from_arrays(matrix, np.broadcast_to(vector.reshape(-1), rows))


def read_array(values: Any, name: str) -> np.ndarray:
    """A float array as it is, and anything else as an object array of exact numbers."""
    if isinstance(values, np.ndarray) and _fits_floats(values):
        _require_finite(values, name)
        return np.asarray(values)
    shape, entries = _entries(values, name)
    return np.fromiter(entries, dtype=object, count=len(entries)).reshape(shape)


def _fits_floats(values: np.ndarray) -> bool:
    if values.dtype.kind in "iu":
        return bool((np.abs(values, dtype=float) < 2**53).all())
    return bool(values.dtype.kind in "fc" and np.can_cast(values.dtype, np.complex128))


def _require_finite(values: np.ndarray, name: str) -> None:
    if not np.isfinite(values).all():
        raise NnalgError(f"{name} must be finite, not {values[~np.isfinite(values)].flat[0]}.")


def _entries(values: Any, name: str, level: int = 0) -> tuple[tuple[int, ...], list[exact.Exact]]:
    if isinstance(values, exact.Combination):
        return (), [values]
    if isinstance(values, np.ndarray):
        return values.shape, [
            v if isinstance(v, exact.Combination) else exact.from_sympy(binary_number(v, name))
            for v in values.flat
        ]
    if is_scalar(values):
        return (), [exact.from_sympy(exact_number(values, name))]
    if isinstance(values, sp.MatrixBase):
        values = values.tolist()
    if not isinstance(values, list | tuple | range | sp.Tuple) or level > _MOST_AXES:
        raise NnalgError(f"{name} must be numbers, not {brief(values)}.")
    rows = [_entries(row, name, level + 1) for row in values]
    for position, (shape, entries) in enumerate(rows):
        if shape != rows[0][0]:
            raise NnalgError(
                f"{name} are ragged: row 1 has {len(rows[0][1])} entries, but row {position + 1}, "
                f"{brief(values[position], 40)}, has {len(entries)}. Give all rows the same shape."
            )
    shape = rows[0][0] if rows else ()
    return (len(rows), *shape), [entry for _, entries in rows for entry in entries]
