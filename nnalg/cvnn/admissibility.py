"""Which activations the constructions can use, and why they cannot use the others."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import sympy as sp
from flint import arb

from nnalg.core import exact
from nnalg.core.activations import Activation
from nnalg.core.errors import NnalgError
from nnalg.core.expansions import Offsets, taylor_table

_LAPLACIANS_TRIED = 4
_NEAR_THE_POINT = 2.0**-40


def taylor_coefficients(activation: Activation, plain: Any, conjugate: Any) -> np.ndarray:
    """The coefficients of u^plain conj(u)^conjugate at the activation's point. None may be zero."""
    near = Offsets.disc(arb(activation.radius * _NEAR_THE_POINT))
    parts = activation.expansion(exact.from_sympy(activation.point), near)
    assert parts is not None, "an activation is smooth at its point"
    table = taylor_table(parts, int(np.max(plain + conjugate, initial=0)))[plain, conjugate]
    for orders, value in zip(
        zip(plain.tolist(), conjugate.tolist(), strict=True), table, strict=True
    ):
        if 0 in value:
            raise NnalgError(
                f"The Wirtinger derivative of order {orders} of {activation} vanishes at "
                f"{activation.point}, and the construction divides by it. Choose another point."
            )
    return table


def plain_defect(local: sp.Expr, pair: Sequence[sp.Symbol]) -> str | None:
    """Why a function of u and conj(u), taken as two variables, is not admissible by its form."""
    u, v = pair
    if local.is_polynomial(u, v):
        is_linear = all(not local.diff(*both).free_symbols for both in ((u,), (v,)))
        kind = "real-linear" if is_linear else "a polynomial in u and conj(u)"
        return f"{kind}, so a power of its Laplacian vanishes"
    if local.diff(v) == 0:
        return "holomorphic, so no network with it comes near conj(z)"
    if local.diff(u) == 0:
        return "antiholomorphic, so no network with it comes near z"
    if all(term.is_polynomial(u) or term.is_polynomial(v) for term in sp.Add.make_args(local)):
        return "polyharmonic: a power of its Laplacian vanishes"
    return None


def hidden_defect(local: sp.Expr, pair: Sequence[sp.Symbol]) -> str | None:
    """The same for defects that only show after simplifying the derivatives."""
    u, v = pair
    for symbol, kind in ((v, "holomorphic"), (u, "antiholomorphic")):
        if sp.simplify(local.diff(symbol)) == 0:
            return f"{kind}, so its Laplacian vanishes"
    for power in range(1, _LAPLACIANS_TRIED):
        if (local := sp.cancel(local.diff(u, v))) == 0:
            return f"polyharmonic: power {power} of its Laplacian vanishes"
    return None
