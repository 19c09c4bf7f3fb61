"""Exact arithmetic and functions on numbers and formulas.

sympy does the algebra. This module keeps it from deciding anything by rounded values, and from
starting on a number that would be too large.
"""

import math
import operator
from collections.abc import Callable, Sequence
from typing import Any

import sympy as sp
from flint import fmpq

from nnalg.language.evaluation.values import bit_length, extent, require_bits
from nnalg.scalars import exact
from nnalg.scalars.balls import ball
from nnalg.support import limits
from nnalg.support.errors import NnalgError, Undecided, brief
from nnalg.support.threads import working_precision

_FIELD = {"+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv}
_SHORT_BITS = 2000  # Past this, flint's arithmetic is worth the conversion.
_LOW_ROOT = 1000
_SIMPLIFIED_NESTING = 8
_GROWING = (sp.exp, sp.sinh, sp.cosh)
_FACTORIALS = (sp.factorial, sp.gamma)


def arithmetic(sign: str, left: sp.Expr, right: sp.Expr) -> sp.Expr:
    if left.is_Integer and right.is_Integer and sign in "+-":
        return sp.Integer(_FIELD[sign](left.p, right.p))
    if sign == "**":
        return power(left, right)
    if sign in ("/", "//", "%") and is_real_constant(right) and not _sign(right):
        raise NnalgError(f"{brief(left)} cannot be divided by zero.")
    if sign in ("//", "%"):
        quotient = floor(arithmetic("/", left, right))
        return quotient if sign == "//" else left - right * quotient
    if left.is_Rational and right.is_Rational:
        if bit_length(left) + bit_length(right) < _SHORT_BITS:
            return _FIELD[sign](left, right)
        return exact.to_sympy(_FIELD[sign](exact.from_sympy(left), exact.from_sympy(right)))
    return _defined(_FIELD[sign](left, right), lambda: f"{brief(left)} {sign} {brief(right)}")


def combined(sign: str, values: Sequence[sp.Expr]) -> sp.Expr:
    """The sum or the product of many values."""
    rationals = [fmpq(int(sign == "*")), *(exact.from_sympy(v) for v in values if v.is_Rational)]
    while len(rationals) > 1:  # Joining in pairs keeps the numbers short for longest.
        pairs = map(_FIELD[sign], rationals[::2], rationals[1::2])
        rationals = [*pairs, *rationals[len(rationals) // 2 * 2 :]]
        require_bits(max(number.height_bits() for number in rationals))
    others = [value for value in values if not value.is_Rational]
    result = (sp.Mul if sign == "*" else sp.Add)(exact.to_sympy(rationals[0]), *others)
    return _defined(result, lambda: "The product" if sign == "*" else "The sum")


def power(base: sp.Expr, exponent: sp.Expr) -> sp.Expr:
    if is_infinite(exponent):  # 3^-oo would also leave a malformed 1/3 in sympy's cache.
        raise NnalgError(f"An exponent must be finite, not {exponent}.")
    if base.is_Rational and exponent.is_Integer and base.p:
        require_bits(min(abs(exponent.p), 10**30) * _height(base))
        times = exponent.p % 2 if bit_length(base) == 1 else exponent.p
        return exact.to_sympy(exact.from_sympy(base) ** times)
    if base not in (0, 1, -1):
        fixed = exponent.as_independent(*exponent.free_symbols, as_Add=True)[0]
        require_bits(_magnitude(exponent if exponent.is_number else fixed) * _height(base))
    factor = base.as_coeff_Mul()[0]
    if factor.is_Rational and exponent.is_Rational and not exponent.is_Integer:
        limits.require(bit_length(factor), limits.ROOT_BITS, "bits under a root")
        if exponent.q > _LOW_ROOT and factor > 0:
            # sympy would multiply the primes' powers out under one root.
            primes = sp.factorrat(factor, limit=2**15).items()
            roots = (sp.Integer(prime) ** (times * exponent) for prime, times in primes)
            return sp.Mul(*roots) * (base / factor) ** exponent
    return _defined(base**exponent, lambda: f"({brief(base)})^({brief(exponent)})")


def applied(function: Any, *arguments: sp.Expr) -> sp.Expr:
    """One of sympy's functions."""

    def call() -> str:
        return f"{function.__name__}({', '.join(map(brief, arguments))})"

    if function in _GROWING and arguments:
        for term in sp.Add.make_args(arguments[0]):  # exp(c log(2) + x) becomes 2^c exp(x).
            require_bits(_magnitude(term) * math.log2(math.e) if term.is_number else 0)
    elif function in _FACTORIALS and arguments and arguments[0].is_number:
        size = _magnitude(arguments[0])
        require_bits(size * math.log2(max(size / math.e, 1)))
    # sympy's search for a simpler form takes time exponential in the nesting of a constant.
    is_deep = any(
        isinstance(a, sp.Expr) and extent(a)[1] > _SIMPLIFIED_NESTING and a.is_number
        for a in arguments
    )
    try:
        return _defined(function(*arguments, **({"evaluate": False} if is_deep else {})), call)
    except (TypeError, ValueError, ZeroDivisionError):
        raise NnalgError(f"{call()} is not defined. Check its arguments.") from None


def binomial(n: sp.Expr, k: sp.Expr) -> sp.Expr:
    if k.is_number:
        terms = min(_magnitude(k), _magnitude(n - k) if n.is_Integer else math.inf)
        limits.require(int(min(terms, 1e30)), 10_000, "factors in a binomial coefficient")
        require_bits(terms * _height(n))
    return applied(sp.binomial, n, k)


def floor(value: sp.Expr) -> sp.Expr:
    if is_real_constant(value):
        return sp.Integer(exact.floor(exact.from_sympy(value)))
    return applied(sp.floor, value)


def ceiling(value: sp.Expr) -> sp.Expr:
    return -floor(-value) if is_real_constant(value) else applied(sp.ceiling, value)


def absolute(value: sp.Expr) -> sp.Expr:
    return value * _sign(value) if is_real_constant(value) else applied(sp.Abs, value)


def sign_of(value: sp.Expr) -> sp.Expr:
    return sp.Integer(_sign(value)) if is_real_constant(value) else applied(sp.sign, value)


def extreme(kind: Any, values: Sequence[sp.Expr]) -> sp.Expr:
    """`sp.Max` or `sp.Min`. Formulas are not compared, which can take sympy minutes."""
    for value in values:
        if value.is_number and is_complex(value):
            raise NnalgError(f"{brief(value)} is complex, so it has no order. Compare its abs.")
    constants = [value for value in values if is_real_constant(value)]
    others = [value for value in values if not is_real_constant(value)]
    if kind.zero in others:
        return kind.zero
    best = [(max if kind is sp.Max else min)(constants, key=exact.from_sympy)] if constants else []
    return kind(*best, *(value for value in others if value != kind.identity), evaluate=False)


def is_complex(value: sp.Expr) -> bool:
    return not is_infinite(value) and exact.is_complex(exact.from_sympy(value))


def is_infinite(value: sp.Expr) -> bool:
    return value is sp.oo or value is sp.S.NegativeInfinity


def is_real_constant(value: sp.Expr) -> bool:
    if value.is_Rational:
        return True
    return bool(value.is_number) and not is_infinite(value) and not is_complex(value)


def _sign(value: sp.Expr) -> int:
    return exact.sign(exact.from_sympy(value))


def _defined(value: sp.Expr, spelling: Callable[[], str]) -> sp.Expr:
    """The value, unless it is undefined. Infinity may only stand alone."""
    if value.is_Atom:
        is_defined = value is not sp.nan and value is not sp.zoo
    else:
        is_defined = not isinstance(value, sp.AccumBounds) and not any(
            part is sp.zoo or part is sp.nan or is_infinite(part) for part in value.args
        )
    if not is_defined:
        raise NnalgError(f"{spelling()} is not a defined, finite number.")
    return value


def _magnitude(value: sp.Expr) -> float:
    """About |value|, to foresee a result's size; 0 where sympy will not compute with it."""
    try:
        with working_precision(64):
            size = float(abs(ball(value)).mid())
    except (Undecided, TypeError):
        return 0
    return 0 if math.isnan(size) else size


def _height(value: sp.Expr) -> float:
    """About how many bits each further power of the value adds."""
    if value.is_Rational:
        return math.log2(max(abs(value.p), value.q))
    if value.is_Pow or isinstance(value, sp.exp):
        base, exponent = value.as_base_exp()
        return _height(base) * max(1, _magnitude(exponent))
    return max([1, *map(_height, value.args)])
