"""Exact complex numbers by their real and imaginary parts."""

import sympy as sp
from flint import acb, fmpq

from nnalg.scalars import exact
from nnalg.scalars.balls import rational_end
from nnalg.scalars.exact import Exact


def rational_parts(value: Exact) -> tuple[fmpq, fmpq] | None:
    """The real and imaginary part, if both are rational."""
    terms = value.terms if isinstance(value, exact.Combination) else {sp.S.One: value}
    if not terms.keys() <= {sp.S.One, sp.I}:
        return None
    return terms.get(sp.S.One, exact.ZERO), terms.get(sp.I, exact.ZERO)


def parts_of(value: Exact) -> tuple[Exact, ...]:
    """The real and imaginary part of any exact number."""
    return rational_parts(value) or tuple(
        map(exact.from_sympy, exact.to_sympy(value).as_real_imag())
    )


def short_value(ball: acb) -> Exact:
    """The ball's centre, rounded to the current precision; 0 for a part that may be zero."""
    parts = (ball.real, ball.imag)
    return exact.gaussian(*(exact.ZERO if 0 in p else rational_end((+p).mid()) for p in parts))
