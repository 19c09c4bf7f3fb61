"""Reading a target."""

from collections.abc import Sequence
from typing import Any

import sympy as sp

from nnalg.algebra.network import Network
from nnalg.scalars.numbers import exact_number
from nnalg.support.errors import NnalgError, brief


def read_targets(target: Any, symbols: Sequence[sp.Symbol]) -> Any:
    """An exact expression in the symbols, a tuple of them, or a bare callable as it is."""
    if isinstance(target, Network | sp.Lambda):
        target = target(*symbols)
    if isinstance(target, list | tuple | sp.Tuple | sp.MatrixBase) and len(target):
        return tuple(_expression(entry, symbols) for entry in target)
    if isinstance(target, sp.FunctionClass) and len(symbols) == 1:
        target = target(*symbols)
    is_bare = callable(target) and not isinstance(target, sp.Basic)
    return target if is_bare else _expression(target, symbols)


def _expression(target: Any, symbols: Sequence[sp.Symbol]) -> sp.Expr:
    expression = exact_number(target, "The target")
    if strays := sorted(map(str, expression.free_symbols - set(symbols))):
        is_twin = strays[0] in map(str, symbols)
        advice = "Two symbols have that name: use one throughout." if is_twin else "Give it one."
        raise NnalgError(f"{strays[0]} in the target {brief(expression)} has no range. {advice}")
    return expression
