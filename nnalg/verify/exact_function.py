"""`pieces` and `to_sympy`: the exact function that a network computes."""

import math
from typing import Any

import sympy as sp

from nnalg.algebra.network import Network, require_network
from nnalg.passes.values.piecewise import network_hinges
from nnalg.passes.values.sympy_form import formulas
from nnalg.scalars import exact
from nnalg.scalars.numbers import exact_number
from nnalg.scalars.ranges import read_ranges
from nnalg.support.clock import Clock, OutOfTime, charged
from nnalg.support.errors import NnalgError

Piece = tuple[sp.Expr, sp.Expr, sp.Expr, sp.Expr]


def pieces(
    net: Network, lo: Any = -sp.oo, hi: Any = sp.oo, timeout: float = math.inf
) -> list[Piece]:
    """The exact (left, right, slope, intercept) of each linear piece between `lo` and `hi`.

    After `timeout` seconds it raises an error.
    """
    require_network(net, "pieces")
    ((_, lo, hi),) = read_ranges([(sp.Symbol("x", real=True), lo, hi)])
    if not (lo.is_number and hi.is_number):
        raise NnalgError(f"The ends for pieces must be numbers, not {lo} and {hi}.")
    if net.output_dim != 1:
        raise NnalgError(
            f"Pieces need a network with 1 output, but {net.outline()} has {net.output_dim}. "
            "Choose one with net.output(i)."
        )
    low, high = (exact.from_sympy(end) if end.is_finite else None for end in (lo, hi))
    try:
        with Clock(timeout):
            (function,) = network_hinges(net, low, high)
            ends = [lo, *map(exact.to_sympy, charged(function.knots, 3e-6)), hi]
            lines = charged(function.lines, 6e-6)
            return [
                (left, right, exact.to_sympy(slope), exact.to_sympy(intercept))
                for left, right, (slope, intercept) in zip(ends, ends[1:], lines, strict=False)
            ]
    except OutOfTime as reason:
        raise OutOfTime(
            f"The pieces of {net.outline()} were not found: {reason}. Raise timeout, narrow the "
            "range, or use certify or prove, which need no pieces."
        ) from None


def to_sympy(net: Network, *symbols: Any) -> Any:
    """The formula in these symbols: a `Piecewise` for one input, and nested `Max` for several.

    Several outputs give a tuple.
    """
    require_network(net, "to_sympy")
    if len(symbols) != net.input_dim:
        raise NnalgError(
            f"Dimensions {net.input_dim} and {len(symbols)} do not match: {net.outline()} takes "
            f"{net.input_dim} inputs. Give to_sympy one symbol for each."
        )
    outputs = formulas(net, [exact_number(symbol, "An input") for symbol in symbols])
    return outputs[0] if len(outputs) == 1 else outputs
