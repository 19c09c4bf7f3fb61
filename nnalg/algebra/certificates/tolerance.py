"""The error that a network is allowed: how large at each point, and on which side."""

from typing import Any, NamedTuple

import numpy as np
import sympy as sp

from nnalg.algebra.parameters import read_positive
from nnalg.scalars import exact
from nnalg.scalars.numbers import exact_number
from nnalg.support.errors import NnalgError, brief

_BANDS = {None: (-1, 1), "below": (-1, 0), "above": (0, 1)}


class Tolerance(NamedTuple):
    """At each point, net - f lies in `band` times the allowed error, tol + rtol*|f|."""

    tol: sp.Expr | None = None
    rtol: sp.Expr | None = None
    side: str | None = None

    @property
    def has_size(self) -> bool:
        return self.tol is not None or self.rtol is not None

    @property
    def is_pointwise(self) -> bool:
        """Whether it asks for more than a bound on the largest error."""
        return self.rtol is not None or (self.side is not None and self.has_size)

    @property
    def band(self) -> tuple[int, int]:
        return _BANDS[self.side]

    def allowed(self, values: Any) -> np.ndarray:
        """In floats, where the formula has these values."""
        tol, rtol = (exact.nearest_float(part or sp.S.Zero) for part in self[:2])
        allowed: np.ndarray = tol + rtol * np.abs(values)
        return allowed

    def allowed_for(self, formula: sp.Expr, sign: int = 0) -> sp.Expr:
        """`sign` is that of the formula, if it is known to keep one."""
        size = sign * formula if sign else sp.Abs(formula, evaluate=bool(formula.is_number))
        return sp.Add(self.tol or 0, 0 if self.rtol is None else self.rtol * size)

    def __str__(self) -> str:
        """As the arguments of `approximate`."""
        sizes = zip(("tol", "rtol"), self[:2], strict=True)
        parts = [f"{name}={exact.nearest_float(x):.4g}" for name, x in sizes if x is not None]
        return ", ".join(parts + [f'side="{self.side}"'] * (self.side is not None))


def read_tolerance(tol: Any, rtol: Any, side: Any) -> Tolerance:
    """One of `tol` and `rtol` may be 0, which is the same as leaving it out."""
    if not (side is None or (isinstance(side, str) and side in _BANDS)):
        raise NnalgError(f'side must be "below" or "above", not {brief(side)}.')
    if tol is not None and rtol is not None:
        if exact_number(rtol, "rtol") == 0:
            rtol = None
        elif exact_number(tol, "tol") == 0:
            tol = None
    tol = None if tol is None else read_positive(tol, "tol")
    tolerance = Tolerance(tol, None if rtol is None else read_positive(rtol, "rtol"), side)
    if tolerance.rtol is not None and exact.from_sympy(tolerance.rtol) >= 1:
        raise NnalgError(
            f"rtol must be below 1, not {brief(rtol)}. It is a share of the value: 0.01 is 1%."
        )
    return tolerance
