"""Reading a target, and refusing one that is not bounded on its ranges."""

from collections.abc import Sequence
from typing import Any

import sympy as sp
from flint import ctx

from nnalg.core import exact
from nnalg.core.errors import NnalgError, brief
from nnalg.core.network import Network
from nnalg.core.numbers import exact_number
from nnalg.verify.complex.models import Models
from nnalg.verify.complex.terms import Term

_POLE_CELLS, _POLE_HALVINGS = 4000, 40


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


def require_bounded(expression: sp.Expr, term: Term, models: Models) -> None:
    """Refuse a target if cutting the cells on which it has no bound closes in on a point."""
    root = models.region.cell
    pending = [root] if root is not None else []
    for _ in range(_POLE_CELLS):
        if not pending:
            return
        models.clock.check()
        cell = pending.pop()
        with ctx.workprec(128):
            if models.ranges(term, cell)(term).is_finite():
                continue
        axis = cell.widest(term.axes)
        if axis is None or cell.depth > _POLE_HALVINGS * len(cell.axes & term.axes):
            point = models.region.point([center for center, _ in cell.box])
            near = ", ".join(f"{symbol} = {_short(value)}" for symbol, value in point.items())
            raise NnalgError(
                f"The target {brief(expression)} has a pole or is undefined near {near}. "
                "Choose ranges that leave that point out."
            )
        pending += cell.halves(axis)


def _short(value: sp.Expr) -> str:
    number = complex(exact.to_float(exact.from_sympy(value)))
    real, imaginary = (round(part, 8) + 0.0 for part in (number.real, number.imag))
    return f"{real:.6g}{imaginary:+.6g}j" if imaginary else f"{real:.6g}"
