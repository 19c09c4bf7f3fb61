"""What the numbers that users write mean, exactly."""

import cmath
from decimal import Decimal
from fractions import Fraction
from numbers import Integral, Number
from typing import Any, TypeAlias

import numpy as np
import sympy as sp
from flint import fmpq, fmpz

from nnalg.scalars.unevaluated import (
    LARGEST_TREE,
    folded,
    simplified,
    subterms,
    tree_size,
    with_arguments,
)
from nnalg.support.errors import NnalgError, brief

Scalar: TypeAlias = Any  # a Python, NumPy or sympy number, or a sympy expression
Size: TypeAlias = Any  # an int, or a sympy expression when there are symbols

_NOT_FINITE = {sp.nan, sp.oo, -sp.oo, sp.zoo}
_SHORT_BINARY_BITS = 24
_DOUBLE_BITS = 53
# Of float16, float32 and longdouble. No number of decimal digits gives one of these in sympy.
_NUMPY_BITS = (11, 24, 64)


def is_scalar(value: object) -> bool:
    if isinstance(value, np.ndarray):
        return value.ndim == 0
    if isinstance(value, sp.Expr):
        return not value.is_Matrix
    return isinstance(value, Number | fmpq | fmpz) and not isinstance(value, bool)


def exact_number(value: Scalar, name: str = "A number") -> sp.Expr:
    """The exact sympy form of a finite scalar. `name` says in an error whose value it is."""
    if not is_scalar(value):
        raise NnalgError(f"{name} must be a number or a sympy expression, not {brief(value)}.")
    if isinstance(value, sp.Expr):
        if value.is_Rational:
            return value
        if not any(part.is_Atom and part in _NOT_FINITE for part in subterms(value)):
            return without_floats(value)
    elif isinstance(value, Integral | fmpz):
        return sp.Integer(int(value))
    elif isinstance(value, Fraction | fmpq):
        return sp.Rational(int(value.numerator), int(value.denominator))
    elif isinstance(value, Decimal):
        if value.is_finite():
            return sp.Rational(*value.as_integer_ratio())
    elif isinstance(value, np.ndarray):
        return binary_number(value[()], name)
    elif cmath.isfinite(value):
        return _written_float(float(value.real)) + sp.I * _written_float(float(value.imag))
    raise NnalgError(f"{name} must be finite, not {value}.")


def binary_number(value: Scalar, name: str = "A number") -> sp.Expr:
    """An entry of a NumPy array: a float there means its exact binary value."""
    if isinstance(value, np.inexact) and np.isfinite(value):
        real, imaginary = (sp.Rational(*p.as_integer_ratio()) for p in (value.real, value.imag))
        return real + sp.I * imaginary
    return exact_number(value, name)


def without_floats(expression: sp.Basic) -> sp.Basic:
    """The expression with each float replaced by the exact number that it stands for."""
    if not any(part.is_Float for part in subterms(expression)):
        return expression
    written = folded(
        expression, lambda p, a: exact_float(p) if p.is_Float else with_arguments(p, a)
    )
    # A formula that was kept from sympy's simplification stays so.
    return simplified(written) if _is_simplified(expression) else written


def plain(size: Size) -> Size:
    """A Python int where the size is known, else the sympy expression."""
    return int(size) if isinstance(size, sp.Integer) else size


def _is_simplified(expression: sp.Basic) -> bool:
    kinds = sp.Add | sp.Mul | sp.Pow
    if tree_size(expression) <= LARGEST_TREE:  # Functions walk their arguments as trees.
        kinds |= sp.Function | sp.Max | sp.Min
    operations = (part for part in subterms(expression) if isinstance(part, kinds))
    try:
        return all(part.func(*part.args) == part for part in operations)
    except (ValueError, TypeError, ZeroDivisionError):  # sympy would not have built it.
        return False


def exact_float(value: sp.Float) -> sp.Rational:
    """The decimal that it prints as, if that reads back as the same float, or its binary value."""
    if value._prec == _DOUBLE_BITS and sp.Float(float(value)) == value:
        return _written_float(float(value))
    digits = str(value)
    if value._prec in _NUMPY_BITS or sp.Float(digits, precision=value._prec) != value:
        return sp.Rational(value)
    return sp.Rational(*Decimal(digits).as_integer_ratio())


def _written_float(value: float) -> sp.Rational:
    numerator, denominator = value.as_integer_ratio()
    odd_part = numerator // (numerator & -numerator) if numerator else 0
    if odd_part.bit_length() > _SHORT_BINARY_BITS:
        numerator, denominator = Decimal(repr(value)).as_integer_ratio()
    return sp.Rational(numerator, denominator)
