"""Exact numbers and sympy expressions as `.nnx` text that reads back to the same value."""

from collections.abc import Mapping

import sympy as sp
from flint import fmpz

from nnalg.algebra.parameters import OMITTED
from nnalg.scalars.functions.function_table import FUNCTIONS

_SUM, _PRODUCT, _POWER, _ATOM = range(4)


def scalar_source(value: sp.Basic, names: Mapping[sp.Symbol, str] | None = None) -> str:
    """`names` has the text of some parts. Any other symbol is written as a call of `Symbol`."""
    if value.is_Rational and value.q > 1 and (decimal := _decimal(value)):
        return decimal
    return _text(value, names or {})[0]


def symbol_source(symbol: sp.Symbol) -> str:
    assumptions = "".join(f", {k}={v}" for k, v in sorted(symbol._assumptions_orig.items()))
    return f"Symbol({quoted(symbol.name)}{assumptions.replace(', commutative=True', '')})"


def quoted(text: str) -> str:
    return f"'{text}'" if '"' in text else f'"{text}"'


def _decimal(value: sp.Rational) -> str | None:
    """A short decimal such as 0.01 or 2.5e-6, unless the fraction is a binary one or shorter."""
    if value.q % 5 or value.q.bit_length() > 1000 or abs(value.p) > 10**17:
        return None
    text = repr(value.p / value.q).replace("e-0", "e-")
    return text if sp.Rational(text) == value else None


def _text(value: sp.Basic, names: Mapping[sp.Symbol, str]) -> tuple[str, int]:
    def inside(part: sp.Basic, binding: int) -> str:
        text, own = _text(part, names)
        return text if own >= binding else f"({text})"

    if value.is_Rational:
        return _rational(value)
    if value in names:
        return names[value], _ATOM
    if value.is_Symbol:
        return value.name if value in OMITTED else symbol_source(value), _ATOM
    if value.is_Add:
        terms = [inside(term, _PRODUCT) for term in value.as_ordered_terms()]
        rest = (f" - {term[1:]}" if term[0] == "-" else f" + {term}" for term in terms[1:])
        return terms[0] + "".join(rest), _SUM
    if value.is_Mul:
        weight, factors = value.as_coeff_mul()
        product = "*".join(inside(factor, _POWER) for factor in factors)
        if weight == 1:
            return product, _PRODUCT
        # sympy multiplies a number into a sum that it meets first, so there the number goes last.
        if factors[0].is_Add:
            return f"{product}*{inside(weight, _POWER)}", _PRODUCT
        return ("-" if weight == -1 else f"{_rational(weight)[0]}*") + product, _PRODUCT
    if value.is_Pow:
        if value.exp == sp.S.Half:
            return f"sqrt({inside(value.base, _SUM)})", _ATOM
        return f"{inside(value.base, _ATOM)}^{inside(value.exp, _ATOM)}", _POWER
    if value.is_Atom:
        text = "exp(1)" if value is sp.E else str(value)
        return text, _PRODUCT if text[0] == "-" else _ATOM
    name = FUNCTIONS[value.func].names[0] if value.func in FUNCTIONS else type(value).__name__
    arguments = ", ".join(inside(argument, _SUM) for argument in value.args)
    return f"{name}({arguments})", _ATOM


def _rational(value: sp.Rational) -> tuple[str, int]:
    # flint prints integers of any length; Python stops at a few thousand digits.
    numerator = str(fmpz(value.p))
    if value.q == 1:
        return numerator, _ATOM if value.p >= 0 else _PRODUCT
    is_long_binary = value.q > 4096 and value.q & (value.q - 1) == 0
    denominator = f"2^{value.q.bit_length() - 1}" if is_long_binary else str(fmpz(value.q))
    return f"{numerator}/{denominator}", _PRODUCT
