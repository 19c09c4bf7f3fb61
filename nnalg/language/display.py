"""Values as `print` shows them."""

import sys
from typing import Any

import numpy as np
import sympy as sp

from nnalg.algebra.network import Network
from nnalg.algebra.parameters import bare, whole
from nnalg.language.evaluation import arithmetic, logic
from nnalg.language.evaluation.values import Items, describe, is_condition
from nnalg.passes.text.scalar_text import scalar_source
from nnalg.scalars import exact
from nnalg.support.errors import Undecided
from nnalg.support.threads import working_precision


def shown(value: Any, exactly: bool = False) -> str:
    """The text for a value. Unless `exactly`, a number that is not whole is the nearest float."""
    if isinstance(value, Items | np.ndarray):
        return f"[{', '.join(shown(entry, exactly) for entry in value)}]"
    if isinstance(value, float | complex):
        return float_text(value)
    if isinstance(value, sp.Expr):
        if not value.is_number:
            return formula_text(value)
        if exactly and value.is_Rational:
            return str(exact.from_sympy(value))
        is_plain = exactly or value.is_Integer or arithmetic.is_infinite(value)
        return scalar_source(value) if is_plain else decimal_text(value)
    if is_condition(value):
        return str(logic.settled(value))
    return str(value) if isinstance(value, str | Network) else describe(value)


def float_text(value: complex) -> str:
    """The shortest text that reads back to the same float."""
    if isinstance(value, complex):
        return repr(complex(value) + 0).strip("()")
    return repr(float(value) + 0)


def fits_floats(nearest: complex) -> bool:
    """Whether rounding to this float kept a number's full precision."""
    size = max(abs(nearest.real), abs(nearest.imag))
    return sys.float_info.min <= size <= sys.float_info.max


def formula_text(formula: sp.Expr) -> str:
    """A size or another formula, as a person would write it."""
    return str(bare(formula) if formula.has(whole) else formula)


def decimal_text(value: sp.Expr) -> str:
    """A constant to the 16 or so digits of a float, whatever its size."""
    number = exact.from_sympy(value)
    try:
        nearest = exact.to_float(number)
    except Undecided:
        return scalar_source(value)
    if fits_floats(nearest):
        return float_text(nearest)
    with working_precision(128):  # It is out of a float's range.
        enclosure = exact.to_ball(number)
        if enclosure.rel_accuracy_bits() < 60:
            return scalar_source(value)
        return str(enclosure.str(16, radius=False))
