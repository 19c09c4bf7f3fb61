"""What `approximate` was asked for, checked before any work starts."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import sympy as sp

from nnalg.algebra.application import Application
from nnalg.scalars.exact import nearest_float
from nnalg.scalars.functions.function_table import FUNCTIONS
from nnalg.scalars.gaps.filling import filled, without_gaps
from nnalg.scalars.numbers import exact_number
from nnalg.scalars.ranges import Range, is_rectangle, with_entries_named
from nnalg.scalars.unevaluated import simplified, substitute, subterms, symbols_in, tree_size
from nnalg.support import limits
from nnalg.support.clock import Clock
from nnalg.support.errors import NnalgError, Undecided, brief
from nnalg.verify.claims.definedness import require_defined
from nnalg.verify.claims.reading import real_stand_ins
from nnalg.verify.claims.statement import read_statement

# A divisor that only touches zero, at an irrational point, gives neither proof nor counterexample.
_WORK_FOR_POLES = 10
_KINKS = (sp.Abs, sp.Max, sp.Min)  # Each has a stage of its own.
# Whether these jump on the ranges shows only later.
_CASES = (sp.Piecewise, sp.sign, sp.Heaviside, sp.atan2)


class CompilerRequest(NamedTuple):
    """Formulas and their ranges, in real symbols and with no floats or gaps."""

    targets: tuple[sp.Expr, ...]
    ranges: tuple[Range, ...]
    #: The same in the user's own symbols, for the certificate. A gap has its limit written in.
    given: Any
    given_ranges: tuple[Range, ...]


def read_request(formula: Any, ranges: Sequence[Range], clock: Clock) -> CompilerRequest:
    is_list = isinstance(formula, list | tuple | sp.Tuple | sp.MatrixBase)
    listed = list(formula) if is_list else [formula]
    if not listed:
        raise NnalgError("approximate needs a formula, but the list is empty.")
    _require_modest(listed)
    targets = [with_entries_named(exact_number(entry, "The formula")) for entry in listed]
    _require_ranges(targets, ranges)
    stand_ins = real_stand_ins(sp.Tuple(*targets, *ranges).free_symbols, ranges)
    real = tuple((stand_ins[symbol], low, high) for symbol, low, high in ranges)
    for target in targets:
        _require_supported(target)
    targets = [filled(target, ranges) for target in targets]
    formulas = [substitute(target, stand_ins) for target in targets]
    for formula in formulas:
        statement = read_statement(sp.Eq(formula, 0, evaluate=False), real)
        try:
            require_defined(statement, clock.share(0.5, at_most=_WORK_FOR_POLES))
        except Undecided as reason:
            raise NnalgError(
                f"{reason}. Keep the range a little away from poles and roots of 0."
            ) from None
    whole = tuple(without_gaps(simplified(formula), real) for formula in formulas)
    return CompilerRequest(whole, real, targets if is_list else targets[0], tuple(ranges))


def _require_modest(formulas: Sequence[Any]) -> None:
    level = {formula for formula in formulas if isinstance(formula, sp.Basic)}
    parts: set[sp.Basic] = set()
    for _ in range(limits.COMPILED_NESTING + 1):
        parts |= level
        level = {argument for part in level for argument in part.args}
    # sympy walks a shared part each time that it is used, and looks at no clock meanwhile.
    written_out = sum(tree_size(formula) for formula in formulas if isinstance(formula, sp.Basic))
    if level or len(parts) > limits.COMPILED_PARTS or written_out > limits.COMPILED_TREE:
        raise NnalgError(
            f"The formula is too long: the limits are {limits.COMPILED_PARTS:,} "
            f"different subexpressions, or {limits.COMPILED_TREE:,} with repeats, nested "
            f"{limits.COMPILED_NESTING} deep. Approximate its parts, and join them with @ and +."
        )


def _require_ranges(targets: Sequence[sp.Expr], ranges: Sequence[Range]) -> None:
    names = {symbol.name for symbol, _, _ in ranges}
    for unbound in sp.ordered(sp.Tuple(*targets).free_symbols):
        if str(unbound) not in names and unbound not in (symbol for symbol, _, _ in ranges):
            raise NnalgError(f"{unbound} has no range. Give it one, such as ({unbound}, -1, 1).")
    if not ranges:
        raise NnalgError("approximate needs a range for each input, such as (x, -1, 1).")
    for symbol, low, high in ranges:
        shown = f"The range ({symbol}, {brief(low)}, {brief(high)})"
        if is_rectangle((symbol, low, high)):
            raise NnalgError(f'{shown} is complex. Add activation="modrelu" or "cardioid".')
        if not (low.is_number and high.is_number):
            raise NnalgError(f"{shown} must have numbers as ends.")
        if any(
            end.is_infinite or abs(nearest_float(end)) > limits.COMPILED_VALUE
            for end in (low, high)
        ):
            raise NnalgError(
                f"{shown} is unbounded or too wide. Give it finite ends, of size at most "
                f"{limits.COMPILED_VALUE:g}."
            )
        if symbol.is_integer:
            raise NnalgError(f"A network covers whole intervals, but {symbol} is an integer.")


def _require_supported(target: sp.Expr) -> None:
    if applied := next((p for p in subterms(target) if isinstance(p, Application)), None):
        raise NnalgError(
            f"{brief(applied)} is a network already. Give its output a variable and a range of its "
            "own, approximate the rest, and join the two with @."
        )
    for part in subterms(target, below=lambda part: part.args if symbols_in(part) else ()):
        if not isinstance(part, sp.Expr) or part.func in _CASES:
            continue
        if not symbols_in(part):
            if not isinstance(nearest_float(part), float):
                raise NnalgError(
                    f"{brief(part)} is not real. For complex values, give an activation."
                )
        elif part.func in FUNCTIONS and FUNCTIONS[part.func].regularity == "jumps":
            raise NnalgError(
                f"{brief(part)} has jumps, and a network is continuous. Write the value that it "
                "takes on the range, or a steep ramp such as Min(1, Max(0, 100*x))."
            )
        elif not (part.is_Symbol or part.is_Add or part.is_Mul or part.is_Pow):
            _require_compiled(part)


def _require_compiled(call: sp.Expr) -> None:
    smooth = [
        head
        for head, row in FUNCTIONS.items()
        if row.regularity == "analytic" and row.has_real_bounds
    ]
    if call.func not in (*smooth, *_KINKS):
        names = ", ".join(sorted(head.__name__ for head in (*smooth, *_KINKS, *_CASES)))
        raise NnalgError(f"{brief(call)} is not supported. Use + - * /, powers, sqrt, {names}.")
    if call.func in smooth and not all(fixed.is_Rational for fixed in call.args[:-1]):
        raise NnalgError(
            f"Only the last argument of {brief(call)} may vary. Give the others rational values."
        )
