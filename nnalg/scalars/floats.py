"""Formulas on NumPy arrays. Their values guide searches and fill plots; they prove nothing."""

from collections.abc import Callable, Sequence
from functools import partial, reduce
from typing import Any, TypeAlias

import numpy as np
import sympy as sp

from nnalg.scalars import exact
from nnalg.scalars.functions.cuts import NEGATIVE_AXIS
from nnalg.scalars.functions.function_table import FUNCTIONS
from nnalg.scalars.functions.scalar_function import ScalarFunction, real_or_nan
from nnalg.scalars.functions.unary import Filled
from nnalg.scalars.unevaluated import subterms
from nnalg.scalars.walk import Steps, evaluated, values_of
from nnalg.support.errors import Undecided, brief

#: A function of arrays, and the parts of the formula whose values it takes.
FloatCall: TypeAlias = tuple[Callable[..., Any], Sequence[sp.Basic]]


def _chained(function: Callable[[Any, Any], Any]) -> Callable[..., Any]:
    return lambda *values: reduce(function, values)


def _ordering(function: Callable[[Any, Any], Any]) -> Callable[..., Any]:
    return lambda left, right: function(real_or_nan(left), real_or_nan(right))


_OPERATORS: dict[Any, Callable[..., Any]] = {
    sp.Add: _chained(np.add),
    sp.Mul: _chained(np.multiply),
    sp.Lt: _ordering(np.less),
    sp.Le: _ordering(np.less_equal),
    sp.Gt: _ordering(np.greater),
    sp.Ge: _ordering(np.greater_equal),
    sp.Eq: np.equal,
    sp.Ne: np.not_equal,
    sp.And: _chained(np.logical_and),
    sp.Or: _chained(np.logical_or),
    sp.Not: np.logical_not,
    sp.ITE: np.where,
    type(sp.true): lambda: True,
    type(sp.false): lambda: False,
}


def float_function(
    expression: sp.Expr,
    *inputs: sp.Expr,
    clipped: bool = False,
    other: Callable[[Any], FloatCall] | None = None,
) -> Callable[..., np.ndarray]:
    """The expression as a function of arrays, one for each of these subexpressions.

    Values are complex where they must be, on sympy's side of a cut, and not finite where there are
    none. With `clipped` all is real, and an argument that rounding has moved past the end of a
    domain counts as that end. `other` serves parts that are not in the table, such as networks.
    """
    program: list[tuple[Callable[..., Any], list[int]]] = []
    places = {given: index for index, given in enumerate(inputs)}
    constants = _constant_parts(expression, inputs)

    def steps(part: sp.Basic) -> Steps:
        try:
            function, arguments = _constant(part) if part in constants else _rule(part, clipped)
        except Undecided:
            if other is None:
                raise
            function, arguments = other(part)
        used = yield from values_of(arguments)
        program.append((function, used))
        return len(inputs) + len(program) - 1

    result = evaluated(expression, steps, places)

    def run(*arrays: np.ndarray) -> np.ndarray:
        values = list(arrays)
        with np.errstate(all="ignore"):
            for function, used in program:
                value = function(*(values[index] for index in used))
                values.append(value if clipped else narrowed(value))
        return np.broadcast_to(values[result], arrays[0].shape)

    return run


def narrowed(values: Any) -> Any:
    """Complex values as real ones, if they all are."""
    return np.real(values) if np.iscomplexobj(values) and not np.imag(values).any() else values


def _constant_parts(expression: sp.Expr, inputs: Sequence[sp.Expr]) -> set[sp.Basic]:
    found: set[sp.Basic] = set()
    for part in subterms(expression):
        is_known = part.is_Add or part.is_Mul or part.is_Pow or part.func in FUNCTIONS
        is_constant = found.issuperset(part.args) if is_known else part.is_Atom and part.is_number
        if is_constant and part not in inputs:
            found.add(part)
    return found


def _constant(part: sp.Expr) -> FloatCall:
    """Rounded once, from its exact value."""
    is_plain = part.is_Float or (part.is_Atom and not part.is_finite)
    value = np.asarray(narrowed(complex(part)) if is_plain else exact.nearest_float(part))[()]
    return lambda: value, ()


def _rule(part: sp.Basic, clipped: bool) -> FloatCall:
    if part.func in _OPERATORS:
        return _OPERATORS[part.func], part.args
    if part.is_Pow:
        fractional = _clipped_power if clipped else _principal_power
        return np.power if part.exp.is_Integer else fractional, part.args
    if part.func in FUNCTIONS:
        row = FUNCTIONS[part.func]
        return _clipped(row, part.args[:-1]) if clipped else row.in_floats, part.args
    if isinstance(part, Filled):
        return part.function.floats, part.args
    if isinstance(part, sp.Piecewise):
        return _first_case, [entry for case in part.args for entry in case.args]
    raise Undecided(f"{brief(part)} has no value in floats.")


def _first_case(*cases: Any) -> Any:
    return np.select(cases[1::2], cases[::2], np.nan)


def _principal_power(base: Any, exponent: Any) -> Any:
    is_complex = np.iscomplexobj(base) or np.any(base < 0)
    return np.power(NEGATIVE_AXIS.signed(base) if is_complex else base, exponent)


def _clipped_power(base: Any, exponent: Any) -> Any:
    return np.maximum(base, 0) ** exponent


def _clipped(row: ScalarFunction, fixed: Sequence[sp.Expr]) -> Callable[..., Any]:
    if (interval := row.interval_for(*fixed)) == sp.Reals:
        return row.floats
    inside = partial(np.clip, a_min=float(interval.inf), a_max=float(interval.sup))
    return lambda *values: row.floats(*values[:-1], inside(values[-1]))
