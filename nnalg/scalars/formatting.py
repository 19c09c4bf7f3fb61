"""Numbers as text for people. `passes/text/scalar_text.py` has the text that reads back exactly."""

import sys
from decimal import MAX_EMAX, MIN_EMIN, ROUND_CEILING, ROUND_FLOOR, Context, Decimal

import sympy as sp

from nnalg.scalars import exact
from nnalg.support.errors import Undecided, brief
from nnalg.support.threads import working_precision

_LONGEST_FRACTION = 10  # digits, above and below the bar together
_LONGEST_NUMBER_BITS = 200
_MOST_PARTS = 60  # of an expression that is written out


def float_text(value: complex) -> str:
    """The shortest text that reads back to the same float."""
    if isinstance(value, complex):
        return repr(complex(value) + 0).strip("()")
    return repr(float(value) + 0)


def fits_floats(nearest: complex) -> bool:
    """Whether rounding to this float kept a number's full precision."""
    size = max(abs(nearest.real), abs(nearest.imag))
    return sys.float_info.min <= size <= sys.float_info.max


def decimal_text(value: sp.Expr) -> str | None:
    """A constant of any size to the 16 or so digits of a float, if those can be found."""
    number = exact.from_sympy(value)
    try:
        nearest = exact.to_float(number)
    except Undecided:
        return None
    if fits_floats(nearest):
        return float_text(nearest)
    with working_precision(128):
        enclosure = exact.to_ball(number)
        return str(enclosure.str(16, radius=False)) if enclosure.rel_accuracy_bits() >= 60 else None


def exact_or_about(value: sp.Expr, length: int) -> str:
    """A constant as it is if that fits the length, and else as in "about 0.1234"."""
    is_short = not is_long(value) and len(text := str(value)) <= length
    if is_short:
        return text
    decimal = decimal_text(value)
    return f"about {decimal}" if decimal else brief(value, length)


def rounded_text(value: complex | sp.Expr, digits: int) -> str:
    """A number of any size as 0.25, 4.2e6, 1e-400 or 1-2i."""
    context, texts = Context(digits, Emin=MIN_EMIN, Emax=MAX_EMAX), []
    with working_precision():  # sympy sets mpmath's precision, which threads share too.
        parts = sp.N(value, 20).as_real_imag()
    for part, unit in zip(parts, ("", "i"), strict=True):
        if rounded := context.normalize(Decimal(str(part))):
            texts.append(f"{rounded:{'f' if -5 < rounded.adjusted() < 4 else 'e'}}{unit}")
    return "+".join(texts).replace("e+", "e").replace("+-", "-") or "0"


def bound_text(value: float, digits: int, is_upper: bool) -> str:
    """A bound as a short decimal that still holds."""
    return f"{Context(digits, ROUND_CEILING if is_upper else ROUND_FLOOR).create_decimal(value):g}"


def label_decimal(value: sp.Expr) -> str | None:
    """A real number as 0.01, 1e-6 or ≈2.76e-7, unless it reads better as a fraction or formula."""
    if not value.is_number or not value.is_finite or value.has(sp.I):
        return None
    bits = sum((number.p * number.q).bit_length() for number in value.atoms(sp.Rational))
    is_short = bits <= 3.33 * _LONGEST_FRACTION
    if is_short and not (value.is_Rational and value.q % 5 == 0):
        return None
    text = rounded_text(value, 4)
    if value.is_Rational and sp.Rational(text) == value:
        return text
    return None if is_short else f"≈{text}"


def is_long(value: sp.Basic) -> bool:
    """Whether an expression has too many parts, or numbers too long, to be written out."""
    return any(
        count > _MOST_PARTS
        or (part.is_Rational and (part.p * part.q).bit_length() > _LONGEST_NUMBER_BITS)
        for count, part in enumerate(sp.preorder_traversal(value))
    )
