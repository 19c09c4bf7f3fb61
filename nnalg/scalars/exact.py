"""Fast exact arithmetic: flint rationals, and rational combinations of other sympy terms."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from fractions import Fraction
from functools import lru_cache
from typing import Any, TypeAlias

import sympy as sp
from flint import acb, arb, ctx, fmpq

from nnalg.scalars.balls import Ball, ball, rational_end
from nnalg.support.clock import spend
from nnalg.support.errors import Undecided, brief
from nnalg.support.threads import working_precision

Exact: TypeAlias = Any  # an fmpq, or a Combination
ZERO, ONE = fmpq(0), fmpq(1)

_SYMBOLIC_TIE_BITS = 2048
_LAST_BITS = 2**17
_SIMPLIFIED_DEGREE, _SIMPLIFIED_OPERATIONS = 64, 40


class Combination:
    """A sum of rational multiples of terms such as 1, I, pi, a root or a symbol.

    Arithmetic stays exact, and a rational result comes back as an `fmpq`. `==` compares the terms,
    so two spellings of one number can differ; `sign` and the order comparisons look at the value.
    """

    __slots__ = ("terms",)

    def __init__(self, terms: dict[sp.Expr, fmpq]) -> None:
        self.terms = terms

    def __add__(self, other: Exact) -> Exact:
        terms = dict(self.terms)
        for term, weight in _terms(other).items():
            terms[term] = terms.get(term, ZERO) + weight
        return _collapse(terms)

    def __mul__(self, other: Exact) -> Exact:
        if not isinstance(other, Combination):
            return _collapse({term: weight * other for term, weight in self.terms.items()})
        terms: dict[sp.Expr, fmpq] = {}
        for left, left_weight in self.terms.items():
            for right, right_weight in other.terms.items():
                for term, weight in _term_product(left, right).items():
                    terms[term] = terms.get(term, ZERO) + weight * left_weight * right_weight
        return _collapse(terms)

    __radd__ = __add__
    __rmul__ = __mul__

    def __neg__(self) -> Exact:
        return self * -1

    def __sub__(self, other: Exact) -> Exact:
        return self + -other

    def __rsub__(self, other: Exact) -> Exact:
        return -self + other

    def __truediv__(self, other: Exact) -> Exact:
        if isinstance(other, Combination) and self.terms.keys() == other.terms.keys():
            term, weight = next(iter(other.terms.items()))
            if other * (ratio := self.terms[term] / weight) == self:
                return ratio
        return self * (ONE / other)

    def __rtruediv__(self, other: Exact) -> Exact:
        divisor = to_sympy(self)
        if divisor.is_number and not is_complex(self) and not sign(self):
            raise Undecided(f"{brief(self)} is zero, so nothing can be divided by it.")
        return from_sympy(1 / divisor) * other

    def __abs__(self) -> Exact:
        return self * sign(self)

    def __lt__(self, other: Exact) -> bool:
        return sign(self - other) < 0

    def __le__(self, other: Exact) -> bool:
        return sign(self - other) <= 0

    def __gt__(self, other: Exact) -> bool:
        return sign(self - other) > 0

    def __ge__(self, other: Exact) -> bool:
        return sign(self - other) >= 0

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Combination) and self.terms == other.terms

    def __hash__(self) -> int:
        return hash(frozenset(self.terms.items()))

    def __repr__(self) -> str:
        return str(to_sympy(self))


def from_sympy(value: sp.Expr) -> Exact:
    if value.is_Rational:
        return fmpq(value.p, value.q)
    if value.is_Add:
        return sum((from_sympy(term) for term in value.args), ZERO)
    if value.is_Mul and any(factor.is_Add for factor in value.args):
        return math.prod((from_sympy(factor) for factor in value.args), start=ONE)
    weight, term = value.as_coeff_Mul(rational=True)
    return Combination({term: fmpq(weight.p, weight.q)})


def to_sympy(value: Exact) -> sp.Expr:
    if isinstance(value, Combination):
        return sp.Add(*(to_sympy(weight) * term for term, weight in value.terms.items()))
    return sp.Rational.from_coprime_ints(int(value.numerator), int(value.denominator))


def from_float(value: complex) -> Exact:
    """The exact binary value of a float or a complex float."""
    real = fmpq(*value.real.as_integer_ratio())
    return gaussian(real, fmpq(*value.imag.as_integer_ratio())) if value.imag else real


def gaussian(real: fmpq, imaginary: fmpq) -> Exact:
    """The complex number with these rational parts."""
    return _collapse({sp.S.One: real, sp.I: imaginary})


def to_float(value: Exact) -> Any:
    """The nearest float or complex float; infinite if the value is too large for one."""
    if not isinstance(value, Combination):
        try:
            return int(value.numerator) / int(value.denominator)
        except OverflowError:
            return math.inf if value > 0 else -math.inf
    if value.terms.keys() <= {sp.S.One, sp.I}:
        return complex(*(to_float(value.terms.get(unit, ZERO)) for unit in (sp.S.One, sp.I)))
    for _, enclosure in _sharper_balls(value):
        if enclosure.rel_accuracy_bits() > 80 or abs(enclosure) < arb(2) ** -1100:
            return complex(enclosure) if isinstance(enclosure, acb) else float(enclosure)
    raise Undecided(f"Could not compute the digits of {brief(value)}.")


def nearest_float(number: sp.Expr) -> Any:
    """`to_float` of a sympy constant."""
    return to_float(from_sympy(number))


def to_ball(value: Exact) -> Ball:
    """An enclosure at the current precision."""
    if isinstance(value, Combination):
        return sum(_term_ball(term, ctx.prec) * weight for term, weight in value.terms.items())
    return arb(value)


def is_complex(value: Exact) -> bool:
    """Whether the value may have an imaginary part. A symbol counts as real."""
    return isinstance(value, Combination) and any(map(_term_is_complex, value.terms))


def sign(value: Exact) -> int:
    """-1, 0 or 1 for a real value. Raises `Undecided` on a tie that algebra cannot confirm."""
    if not isinstance(value, Combination):
        return 1 if value > 0 else -1 if value else 0
    for bits, enclosure in _sharper_balls(value):
        if isinstance(enclosure, acb):
            raise Undecided(f"{brief(value)} is not a real number, so it has no sign.")
        if enclosure > 0 or enclosure < 0:
            return 1 if enclosure > 0 else -1
        if bits == _SYMBOLIC_TIE_BITS and _is_zero(to_sympy(value)):
            return 0
    raise Undecided(f"Could not decide whether {brief(value)} is exactly zero.")


def floor(value: Exact) -> int:
    if not isinstance(value, Combination):
        return int(value.floor())
    for _, enclosure in _sharper_balls(value):
        if enclosure.is_finite() and enclosure.rad() < 0.25:
            nearest = int((rational_end(enclosure.mid()) + fmpq(1, 2)).floor())
            return nearest if value >= nearest else nearest - 1
    raise Undecided(f"Could not find the integer part of {brief(value)}.")


def sign_of(number: sp.Expr) -> int:
    """`sign` of a sympy constant."""
    return sign(from_sympy(number))


def floor_of(number: sp.Expr) -> sp.Integer:
    return sp.Integer(floor(from_sympy(number)))


def _heaviside(number: sp.Expr, at_zero: sp.Expr = sp.S.Half) -> sp.Expr:
    return (sp.S.Zero, at_zero, sp.S.One)[1 + sign_of(number)]


#: These functions of a real constant, which sympy would find from floats.
BY_EXACT_SIGNS: dict[Any, Callable[..., sp.Expr]] = {
    sp.floor: floor_of,
    sp.ceiling: lambda x: -floor_of(-x),
    sp.frac: lambda x: x - floor_of(x),
    sp.Abs: lambda x: x * sign_of(x),
    sp.sign: lambda x: sp.Integer(sign_of(x)),
    sp.Heaviside: _heaviside,
}


def nearest_fraction(value: fmpq, largest_denominator: int) -> fmpq:
    nearest = Fraction(int(value.p), int(value.q)).limit_denominator(largest_denominator)
    return fmpq(nearest.numerator, nearest.denominator)


def _sharper_balls(value: Combination) -> Iterator[tuple[int, Ball]]:
    bits = 128
    while bits <= _LAST_BITS:
        spend(len(value.terms) * (5e-6 + 1e-7 * bits))
        with working_precision(bits):
            enclosure = to_ball(value)
        yield bits, enclosure
        bits *= 4


def _is_zero(value: sp.Expr) -> bool:
    """True only by algebra: sympy's `equals` would also accept a numerical coincidence."""
    expanded = sp.expand(sp.expand_log(value, force=False, factor=True))
    if expanded == 0 or sp.expand(sp.together(expanded).as_numer_denom()[0]) == 0:
        return True
    return _is_small(expanded) and bool(sp.simplify(expanded) == 0)


def _is_small(value: sp.Expr) -> bool:
    """sympy takes exp(p/q) as a polynomial of degree p in exp(1/q), which can fill the memory."""
    inner = [part for part in value.atoms(sp.Function) if not isinstance(part, sp.log)]
    inner += [part.exp for part in value.atoms(sp.Pow)]
    numbers = {number for part in inner for number in part.atoms(sp.Rational)}
    degree = max((abs(n.p) for n in numbers), default=1) * math.lcm(*(n.q for n in numbers))
    return bool(degree <= _SIMPLIFIED_DEGREE and sp.count_ops(value) <= _SIMPLIFIED_OPERATIONS)


def _terms(value: Exact) -> dict[sp.Expr, fmpq]:
    return value.terms if isinstance(value, Combination) else {sp.S.One: fmpq(value)}


def _collapse(terms: dict[sp.Expr, fmpq]) -> Exact:
    terms = {term: weight for term, weight in terms.items() if weight}
    if not terms or (len(terms) == 1 and sp.S.One in terms):
        return terms.get(sp.S.One, ZERO)
    return Combination(terms)


@lru_cache(maxsize=4096)
def _term_product(left: sp.Expr, right: sp.Expr) -> dict[sp.Expr, fmpq]:
    try:
        return _terms(from_sympy(left * right))
    except OverflowError:  # sympy cannot simplify the root of an integer past the floats.
        return {sp.Mul(*sp.ordered((left, right)), evaluate=False): ONE}


@lru_cache(maxsize=4096)
def _term_ball(term: sp.Expr, bits: int) -> Ball:
    with working_precision(bits):
        return ball(term)


@lru_cache(maxsize=4096)
def _term_is_complex(term: sp.Expr) -> bool:
    return bool(term.has(sp.I) or term.is_extended_real is False)
