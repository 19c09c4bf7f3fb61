"""The exact values of numbers, vectors and matrices that are written out."""

import re
from functools import cache, lru_cache

import numpy as np
import sympy as sp
from flint import fmpq, fmpz

from nnalg.language.evaluation.formulas.simplification import require_bits
from nnalg.language.evaluation.values import Items
from nnalg.scalars import exact
from nnalg.support.errors import NnalgError, brief

_BITS_PER_DIGIT = 3.3219
_ROW = re.compile(r"\[([^][]*)\]")
_BEFORE_TERM = re.compile(r"(?<=[0-9])(?=[-+])")
_FLOAT_EXPONENTS = 960  # Any 53 bits, shifted by less than this, are a normal float.


@lru_cache(maxsize=1024)
def numeral(text: str) -> sp.Expr:
    """A number such as 12, 0.1, 1e-6 or 2j."""
    value = exact.to_sympy(_decimal(text.removesuffix("j").replace("_", "")))
    return value * sp.I if text.endswith("j") else value


def table(text: str) -> Items:
    """A vector or matrix that the grammar read as one token."""
    entry = cache(_entry)
    text = "".join(text.split())
    rows = [[entry(word) for word in row.split(",")] for row in _ROW.findall(text)]
    lists = [Items.written_out((number for number, _ in row), 1) for row in rows]
    is_matrix = text.startswith("[[")
    items = Items.written_out(lists, 2) if is_matrix else lists[0]
    if len({len(row) for row in rows}) == 1:
        floats = np.array([[nearest for _, nearest in row] for row in rows])
        if not np.isnan(floats).any():
            items.floats = floats if is_matrix else floats[0]
    return items


def _entry(text: str) -> tuple[sp.Expr, complex]:
    """The number, and the float that equals it or else NaN."""
    if not text.endswith("*I"):
        value, nearest = _rational(text)
        return exact.to_sympy(value), nearest
    *real_text, imaginary_text = _BEFORE_TERM.split(text.removesuffix("*I"))
    real, nearest_real = _rational(real_text[0] if real_text else "0")
    imaginary, nearest_imaginary = _rational(imaginary_text.removeprefix("+"))
    number = exact.to_sympy(real) + exact.to_sympy(imaginary) * sp.I
    return number, complex(nearest_real, nearest_imaginary)


def _rational(text: str) -> tuple[fmpq, float]:
    above, _, below = text.partition("/")
    if not below:
        value = _decimal(above)
    elif below.startswith("2^"):
        require_bits(float(below[2:]))
        value = fmpq(_integer(above), 1 << int(float(below[2:])))
    elif below.strip("0"):
        value = fmpq(_integer(above), _integer(below))
    else:
        raise NnalgError(f"{brief(text)} divides by zero.")
    p, q = int(value.p), int(value.q)
    is_float = p.bit_length() <= 53 and q.bit_count() == 1 and q.bit_length() < _FLOAT_EXPONENTS
    return value, p / q if is_float else np.nan


def _decimal(text: str) -> fmpq:
    digits, _, exponent = text.lower().partition("e")
    whole, _, fraction = digits.partition(".")
    shift = float(exponent or 0) - len(fraction)
    require_bits(abs(shift) * _BITS_PER_DIGIT)
    return _integer(whole + fraction) * fmpq(10) ** int(shift)


def _integer(digits: str) -> fmpz:
    require_bits(len(digits) * _BITS_PER_DIGIT)
    return fmpz(digits)  # Python's int stops at a few thousand digits.
