"""tanh of an array, within 2^-52. NumPy promises no accuracy, and balls take microseconds each.

Establishes that bound from + - * / alone. With T = tanh(a) at the nearest multiple a of 1/256 and
t = tanh(h) for the exact rest h, tanh(a + h) = T + t (1 - T^2) / (1 + T t). The table's T and the
last sum each err by about 2^-54. As |h| <= 2^-9, three terms of its series give t within 2^-66,
and the second summand is off by less than 2^-58 in all. Past 20, tanh moves by less than 2^-56.
"""

from functools import cache

import numpy as np
from flint import arb

from nnalg.support.threads import working_precision

_PER_UNIT, _END = 256, 20


def sure_tanh(values: np.ndarray) -> np.ndarray:
    sizes = np.minimum(abs(values), _END).astype(float)
    nearest = np.rint(np.nan_to_num(sizes) * _PER_UNIT)
    rest, known = sizes - nearest / _PER_UNIT, _table()[nearest.astype(int)]
    small = rest - rest * rest * rest * (1 / 3 - rest * rest * (2 / 15))
    found: np.ndarray = np.copysign(
        known + small * (1 - known * known) / (1 + known * small), values
    )
    return found


@cache
def _table() -> np.ndarray:
    with working_precision(80):
        return np.array([float(arb(k / _PER_UNIT).tanh()) for k in range(_END * _PER_UNIT + 1)])
