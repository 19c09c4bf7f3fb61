"""What a network is compared with: formulas, another network, or a Python function."""

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np
import sympy as sp

from nnalg.algebra.network import Network
from nnalg.scalars.floats import narrowed
from nnalg.scalars.numbers import exact_number
from nnalg.scalars.ranges import with_entries_named
from nnalg.scalars.unevaluated import substitute, subterms, symbols_in
from nnalg.support.errors import NnalgError, brief
from nnalg.support.threads import unlocked

#: An exact formula, a tuple of several, or a Python function, which can only be sampled.
Target: TypeAlias = Any


def read_target(
    given: Any, symbols: Sequence[sp.Symbol], net: Network | None = None, strict: bool = True
) -> Target:
    """The target as a function of the symbols, with as many outputs as `net`.

    Unless `strict`, symbols match by name, and a Piecewise may hold nan or oo. That suits a plot.
    """
    if isinstance(given, Network):
        given.require_numbers("A target")
        _require_inputs(given.outline(), [given.input_dim], symbols)
        given = given(*symbols)
    elif isinstance(given, sp.Lambda | sp.FunctionClass):
        _require_inputs(brief(given), given.nargs, symbols)
        given = given(*symbols)
    if not (formulas := written_formulas(given, strict)):
        return given
    if net is not None:
        require_outputs(net, len(formulas))
    formulas = tuple(_in_symbols(formula, symbols, strict) for formula in formulas)
    return formulas if len(formulas) > 1 else formulas[0]


def written_formulas(given: Any, strict: bool = True) -> tuple[sp.Expr, ...]:
    """One exact formula for each output, and none for a target that has to be called."""
    if callable(given) and (isinstance(given, sp.Lambda) or not isinstance(given, sp.Expr)):
        return ()
    if isinstance(given, str):
        raise NnalgError(
            f"A target must be a number or a sympy expression, not the text {brief(given)}."
        )
    entries = list(given) if isinstance(given, list | tuple | sp.Tuple | sp.MatrixBase) else [given]
    if not entries:
        raise NnalgError("A target needs a formula for each output, but the list is empty.")
    formulas = (
        entry if not strict and _has_cases(entry) else exact_number(entry, "The target")
        for entry in entries
    )
    return tuple(map(with_entries_named, formulas))


def require_outputs(net: Network, count: int) -> None:
    if count != net.output_dim:
        raise NnalgError(
            f"Dimensions {net.output_dim} and {count} do not match: {net.outline()} has "
            f"{net.output_dim} output(s). Give one target for each of its outputs."
        )


def sampled(function: Callable[..., Any], points: np.ndarray) -> np.ndarray:
    """A Python function's (outputs, points) values at (inputs, points); NaN where it has none.

    It gets whole arrays, or single numbers if it cannot take those.
    """
    inputs = [narrowed(row) for row in points]
    with unlocked(), np.errstate(all="ignore"):
        try:
            values = np.array(function(*(row.copy() for row in inputs)), complex, ndmin=2)
        except Exception:  # Whatever it was, the calls with single numbers will tell.
            values = np.empty(0)
        if values.shape[1:] == points.shape[1:]:
            return values
        singles = zip(*(row.tolist() for row in inputs), strict=True)
        columns = [_value_at(function, point) for point in singles]
    counts = {len(column) for column in columns if column is not None} or {1}
    if len(counts) > 1:
        raise NnalgError(
            f"The target gives {min(counts)} number(s) at some points and {max(counts)} at others."
        )
    undefined = np.full(counts.pop(), np.nan)
    return np.array([undefined if column is None else column for column in columns], complex).T


def finite_samples(function: Callable[..., Any], points: np.ndarray) -> np.ndarray:
    values = sampled(function, points)
    if not (finite := np.isfinite(values).all(axis=0)).all():
        where = ", ".join(f"{entry:.6g}" for entry in narrowed(points[:, finite.argmin()]))
        raise NnalgError(
            f"The target is undefined or not finite at {where}. Choose ranges that leave that out."
        )
    return values


def _value_at(function: Callable[..., Any], point: Sequence[complex]) -> np.ndarray | None:
    try:
        result = function(*point)
    except (ValueError, ArithmeticError):  # This is how the math module says "undefined".
        return None
    except Exception as error:
        raise _unfit(point, f"raised {type(error).__name__}: {brief(error, 100)}") from error
    try:
        return np.array([complex(entry) for entry in np.ravel(result)])
    except (TypeError, ValueError):
        raise _unfit(point, f"gave {brief(result)}") from None


def _unfit(point: Sequence[complex], outcome: str) -> NnalgError:
    return NnalgError(
        f"The target must take {len(point)} number(s), one for each input, and give numbers, but "
        f"at {brief(list(point))} it {outcome}."
    )


def _require_inputs(name: str, counts: Any, symbols: Sequence[sp.Symbol]) -> None:
    if len(symbols) not in counts:
        raise NnalgError(
            f"Dimensions {len(symbols)} and {min(counts)} do not match: the target {name} must "
            "take as many inputs as there are ranges."
        )


def _has_cases(entry: Any) -> bool:
    return isinstance(entry, sp.Expr) and any(part.is_Piecewise for part in subterms(entry))


def _in_symbols(formula: sp.Expr, symbols: Sequence[sp.Symbol], strict: bool) -> sp.Expr:
    by_name = {symbol.name: symbol for symbol in symbols}
    others = sorted(symbols_in(formula) - set(symbols), key=str)
    for other in others:
        if other.name not in by_name:
            advice = f"Give it one, such as ({other}, -1, 1), or a value."
        elif strict:
            advice = "Two symbols have that name, with different assumptions: use one throughout."
        else:
            continue
        raise NnalgError(f"The target has the symbol {other}, which has no range. {advice}")
    return substitute(formula, {other: by_name[other.name] for other in others})
