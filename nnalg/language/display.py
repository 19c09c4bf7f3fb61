"""Values as `print` shows them."""

from typing import Any

import numpy as np
import sympy as sp

from nnalg.algebra.network import Network
from nnalg.algebra.parameters import bare, whole
from nnalg.language.evaluation.formulas import simplification
from nnalg.language.evaluation.values import Items, Measure, describe, is_condition
from nnalg.passes.text.scalar_text import scalar_source
from nnalg.scalars import exact
from nnalg.scalars.formatting import decimal_text, float_text


def shown(value: Any, exactly: bool = False) -> str:
    """The text for a value. Unless `exactly`, a number that is not whole is the nearest float."""
    if isinstance(value, Items | np.ndarray):
        return f"[{', '.join(shown(entry, exactly) for entry in value)}]"
    if isinstance(value, float | complex):
        return float_text(value)
    if isinstance(value, sp.Expr):
        if integrals := value.atoms(sp.Integral):  # Only a check bounds them.
            bound = (variable for own in integrals for variable in own.variables)
            return str(value.xreplace({variable: sp.Symbol(variable.name) for variable in bound}))
        if not value.is_number:
            return _formula_text(value)
        if exactly and value.is_Rational:
            return str(exact.from_sympy(value))
        is_plain = exactly or value.is_Integer or simplification.is_infinite(value)
        return (None if is_plain else decimal_text(value)) or scalar_source(value)
    if is_condition(value):
        return str(value)
    return str(value) if isinstance(value, str | Network | Measure) else describe(value)


def _formula_text(formula: sp.Expr) -> str:
    """A size or another formula, as a person would write it."""
    return str(bare(formula) if formula.has(whole) else formula)
