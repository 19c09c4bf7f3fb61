"""Formulas, numbers and ranges that come as text, such as a command's options."""

import re
from collections.abc import Iterable
from typing import Any

import sympy as sp

from nnalg.language.checks.variable_range import VariableRange
from nnalg.language.evaluation.evaluator import evaluate
from nnalg.language.evaluation.scope import Scope
from nnalg.language.evaluation.values import Items, scalar
from nnalg.language.source import Source, SourceError
from nnalg.language.syntax.parser import statements
from nnalg.language.syntax.tree import STATEMENTS, spelled
from nnalg.scalars.numbers import exact_number
from nnalg.scalars.ranges import Range, read_ranges
from nnalg.support.errors import NnalgError, brief


def read_formula(text: str, variables: Iterable[sp.Symbol] = ()) -> Any:
    """A sympy expression in these variables, or a list of them for text such as "[x, x^2]"."""
    names = {symbol.name: symbol for symbol in variables}
    advice = f"The variables with a range are {', '.join(names)}." if names else "It has no range."
    source = Source.of_text(text)
    try:
        nodes = statements(source)
        if len(nodes) != 1 or nodes[0].kind in STATEMENTS:
            raise NnalgError(f"Expected one formula, not {brief(text)}.")
        value = evaluate(nodes[0], Scope(source, advice_on_letters=advice), names)
    except SourceError as error:
        reason = error.reason
        if (unit := re.match(r"[\d.]*([ij])\b", text[error.column - 1 :])) and unit[1] not in names:
            reason = f"{unit[1]} has no value. The imaginary unit is I, as in 1+I or 1+2*I."
        raise NnalgError(f"In {brief(text)}, column {error.column}: {reason}") from None
    entries = value if isinstance(value, Items) and value else [value]
    formulas = [scalar(entry, brief(text)) for entry in entries]
    for formula in formulas:
        for symbol in formula.free_symbols - set(names.values()):
            raise NnalgError(f"In {brief(text)}, {symbol} has no value and no range.")
    return formulas if entries is value else formulas[0]


def read_number(text: str) -> sp.Expr:
    """An exact, finite number such as 0.1, 1e-6, 2^-10, pi/4 or 1+2j."""
    return exact_number(_constant(text), brief(text))


def read_range(text: str) -> Range:
    """The range for text such as x=-1:1, x=-pi:pi or z=-1-I:1+I. A real range has a real symbol."""
    name, _, ends = (part.strip() for part in text.partition("="))
    if not name.isidentifier() or ends.count(":") != 1:
        raise NnalgError(f"A range is written name=low:high, as in x=-1:1, not {brief(text)}.")
    low, high = map(_constant, ends.split(":"))
    return read_ranges([(VariableRange("[]", (low, high)).symbol(spelled(name)), low, high)])[0]


def _constant(text: str) -> sp.Expr:
    value = read_formula(text)
    if isinstance(value, list):
        raise NnalgError(f"Expected one number, not {brief(text)}.")
    return value
