"""Sums of squares of affine values, whose root a norm can supply."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import sympy as sp

from nnalg.scalars.exact import nearest_float
from nnalg.scalars.ranges import Range
from nnalg.scalars.unevaluated import written_degree
from nnalg.verify.real.restating.restatements import without_factor


class Squares(NamedTuple):
    """The constant, plus the sign times the squares of the roots."""

    constant: sp.Expr
    sign: int
    roots: tuple[sp.Expr, ...]


def as_squares(total: sp.Expr, ranges: Sequence[Range]) -> Squares | None:
    """If the roots are independent and each is zero somewhere, so that all angles occur."""
    symbols = [symbol for symbol, _, _ in ranges]
    if not total.is_Add or written_degree(total, total.free_symbols) != 2:
        return None
    constant, rest = total.as_independent(*symbols, as_Add=True)
    terms = sp.Add.make_args(rest)
    if not all(_is_square(term) for term in terms):
        constant, terms = _completed(total, symbols)
    bases = [without_factor(term).base for term in terms]
    factors = [term / base**2 for term, base in zip(terms, bases, strict=True)]
    signs = {1 if nearest_float(factor) > 0 else -1 for factor in factors}
    if len(terms) < 2 or len(signs) > 1 or constant.free_symbols:
        return None
    slopes = np.array([[nearest_float(base.diff(symbol)) for symbol in symbols] for base in bases])
    levels = np.array([nearest_float(base.subs(dict.fromkeys(symbols, 0))) for base in bases])
    low, high = np.array([list(map(nearest_float, ends)) for _, *ends in ranges]).T
    middles, radii = levels + slopes @ (low + high) / 2, np.abs(slopes) @ (high - low) / 2
    if np.linalg.matrix_rank(slopes) < len(terms) or (np.abs(middles) >= radii * (1 + 1e-12)).any():
        return None
    sign = signs.pop()
    roots = (sp.sqrt(sign * factor) * base for factor, base in zip(factors, bases, strict=True))
    return Squares(constant, sign, tuple(roots))


def _is_square(term: sp.Expr) -> bool:
    return bool(without_factor(term).is_Pow)


def _completed(total: sp.Expr, symbols: Sequence[sp.Symbol]) -> tuple[sp.Expr, list[sp.Expr]]:
    """What is left after completing a square in each variable, and the squares."""
    rest, squares = sp.expand(total), []
    for symbol in symbols:
        if (factor := rest.coeff(symbol, 2)) != 0:
            squares.append(factor * (symbol + sp.expand(rest.coeff(symbol, 1) / factor / 2)) ** 2)
            rest = sp.expand(rest - squares[-1])
    return rest, squares
