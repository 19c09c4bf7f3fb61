"""Which activations the constructions can use, and why they cannot use the others."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import sympy as sp
from flint import arb

from nnalg.algebra.layers.activations import Activation
from nnalg.scalars import exact
from nnalg.scalars.complex.expansions import Offsets, taylor_table
from nnalg.support.errors import NnalgError

_LAPLACIANS_TRIED = 3
_NEAR_THE_POINT = 2.0**-40


def taylor_coefficients(activation: Activation, plain: Any, conjugate: Any) -> np.ndarray:
    """The coefficients of u^plain conj(u)^conjugate at the activation's point. None may be zero."""
    table = _table(activation, int(np.max(plain + conjugate, initial=0)))[plain, conjugate]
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


def hidden_defect(activation: Activation, local: sp.Expr, pair: Sequence[sp.Symbol]) -> str | None:
    """The same for a derivative that only vanishes once it is simplified.

    That is slow, so it is tried only if all of the derivative's Taylor coefficients may be zero.
    """
    u, v = pair
    table = _table(activation, 4 * _LAPLACIANS_TRIED)
    defects = {(0, 1): "holomorphic", (1, 0): "antiholomorphic", (1, 1): "harmonic"}
    defects |= {(k, k): "polyharmonic" for k in range(2, _LAPLACIANS_TRIED + 1)}
    for (plain, conjugate), kind in defects.items():
        later = table[plain : 2 * _LAPLACIANS_TRIED, conjugate : 2 * _LAPLACIANS_TRIED]
        may_vanish = all(0 in value for value in later.flat)
        if may_vanish and sp.simplify(local.diff((u, plain), (v, conjugate))) == 0:
            return f"{kind}, so a power of its Laplacian vanishes"
    return None


def _table(activation: Activation, order: int) -> np.ndarray:
    near = Offsets.disc(arb(activation.radius * _NEAR_THE_POINT))
    parts = activation.expansion(exact.from_sympy(activation.point), near)
    assert parts is not None, "an activation is smooth at its point"
    return taylor_table(parts, order)
