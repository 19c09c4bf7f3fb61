"""The two float types in which other programs run weights."""

from typing import Any

import numpy as np

from nnalg.support.errors import NnalgError, brief

SINGLE, DOUBLE = np.dtype(np.float32), np.dtype(np.float64)

_BY_NAME: dict[str, np.dtype] = {
    "float32": SINGLE,
    "complex64": SINGLE,
    "float64": DOUBLE,
    "complex128": DOUBLE,
}


def read_dtype(dtype: Any) -> np.dtype:
    """The precision that a NumPy or torch type, or its name, stands for."""
    name = getattr(dtype, "__name__", str(dtype)).removeprefix("torch.")
    if dtype is float or dtype is complex:
        return DOUBLE
    if name not in _BY_NAME:
        raise NnalgError(f'dtype must be "float64" or "float32", not {brief(dtype)}.')
    return _BY_NAME[name]


def element_type(dtype: np.dtype, is_complex: bool) -> np.dtype:
    """The type of an array's entries in this precision."""
    return np.result_type(dtype, np.complex64) if is_complex else dtype
