"""sympy's normal form of each operation: the exact value of a constant, or a network's weight.

This module keeps sympy from deciding anything by rounded values, and from starting on a number or
a formula that would be too large.
"""

import math
import operator
from collections.abc import Callable, Sequence
from typing import Any

import sympy as sp
from flint import fmpq

from nnalg.language.evaluation.failures import UndefinedValue
from nnalg.scalars import exact
from nnalg.scalars.balls import ball
from nnalg.scalars.functions.function_table import FUNCTIONS
from nnalg.scalars.unevaluated import folded
from nnalg.support import limits
from nnalg.support.errors import NnalgError, Undecided, brief
from nnalg.support.threads import working_precision

_FIELD = {"+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv}
_SHORT_BITS = 2000  # Past this, flint's arithmetic is worth the conversion.
_LOW_ROOT = 1000
_LARGE = 1000
_SIMPLIFIED_NESTING = 8


def binary(sign: str, left: sp.Expr, right: sp.Expr) -> sp.Expr:
    if left.is_Integer and right.is_Integer and sign in "+-":
        return sp.Integer(_FIELD[sign](left.p, right.p))
    if sign == "**":
        return power(left, right)
    if sign in ("/", "//", "%"):
        require_divisor(left, right)
    if sign in ("//", "%"):
        quotient = applied(sp.floor, binary("/", left, right))
        return quotient if sign == "//" else left - right * quotient
    if left.is_Rational and right.is_Rational:
        if bit_length(left) + bit_length(right) < _SHORT_BITS:
            return _FIELD[sign](left, right)
        return exact.to_sympy(_FIELD[sign](exact.from_sympy(left), exact.from_sympy(right)))
    return _defined(_FIELD[sign](left, right), lambda: f"{brief(left)} {sign} {brief(right)}")


def require_divisor(dividend: Any, divisor: sp.Expr) -> None:
    if is_real_constant(divisor) and not exact.sign_of(divisor):
        raise UndefinedValue(f"{brief(dividend)} cannot be divided by zero.")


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
    require_small_power(base, exponent)
    factor = base.as_coeff_Mul()[0]
    if factor.is_Rational and exponent.is_Rational and not exponent.is_Integer:
        limits.require(bit_length(factor), limits.ROOT_BITS, "bits under a root")
        if exponent.q > _LOW_ROOT and factor > 0:
            # sympy would multiply the primes' powers out under one root.
            primes = sp.factorrat(factor, limit=2**15).items()
            roots = (sp.Integer(prime) ** (times * exponent) for prime, times in primes)
            return sp.Mul(*roots) * (base / factor) ** exponent
    return _defined(base**exponent, lambda: f"({brief(base)})^({brief(exponent)})")


def require_small_power(base: sp.Expr, exponent: sp.Expr) -> None:
    if base not in (0, 1, -1):
        fixed = exponent.as_independent(*exponent.free_symbols, as_Add=True)[0]
        require_bits(_magnitude(exponent if exponent.is_number else fixed) * _height(base))


def applied(head: Any, *arguments: sp.Expr) -> sp.Expr:
    """A function of the table, or of a size formula."""
    if head in (sp.Max, sp.Min):
        return _extreme(head, arguments)
    if head is sp.Mod:
        return _remainder(*arguments)
    if head in exact.BY_EXACT_SIGNS and is_real_constant(arguments[0]):
        return exact.BY_EXACT_SIGNS[head](*arguments)
    return _by_sympy(head, *arguments)


def require_arguments(head: Any, arguments: Sequence[sp.Expr]) -> None:
    """Refuse complex arguments of a real function, and those whose value would be too long."""
    for argument in arguments if FUNCTIONS[head].real_only else ():
        require_real(argument)
    if head is sp.binomial:
        n, k = arguments
        if k.is_number:
            terms = min(_magnitude(k), _magnitude(n - k) if n.is_Integer else math.inf)
            limits.require(int(min(terms, 1e30)), 10_000, "factors in a binomial coefficient")
            require_bits(terms * _height(n))
    elif FUNCTIONS[head].value_bits(_LARGE):
        for term in sp.Add.make_args(arguments[0]):  # exp(c log(2) + x) becomes 2^c exp(x).
            require_bits(FUNCTIONS[head].value_bits(_magnitude(term) if term.is_number else 0))


def _by_sympy(head: Any, *arguments: Any) -> sp.Expr:
    def call() -> str:
        return f"{head.__name__}({', '.join(map(brief, arguments))})"

    # sympy's search for a simpler form takes time exponential in the nesting of a constant.
    is_deep = any(
        isinstance(a, sp.Expr) and extent(a)[1] > _SIMPLIFIED_NESTING and a.is_number
        for a in arguments
    )
    try:
        value = head(*arguments, **({"evaluate": False} if is_deep else {}))
    except (TypeError, ValueError, ZeroDivisionError):
        raise UndefinedValue(f"{call()} is undefined. Check its arguments.") from None
    is_pole = is_infinite(value) and not any(map(is_infinite, arguments))
    return _defined(sp.zoo if is_pole else value, call)


def _remainder(dividend: sp.Expr, divisor: sp.Expr) -> sp.Expr:
    if divisor.is_zero or (dividend.is_number and divisor.is_number):
        return binary("%", dividend, divisor)
    return _by_sympy(sp.Mod, dividend, divisor)


def _extreme(kind: Any, values: Sequence[sp.Expr]) -> sp.Expr:
    """`sp.Max` or `sp.Min`. Formulas are not compared, which can take sympy minutes."""
    constants = [value for value in values if is_real_constant(value)]
    others = [value for value in values if not is_real_constant(value)]
    if kind.zero in others:
        return kind.zero
    best = [(max if kind is sp.Max else min)(constants, key=exact.from_sympy)] if constants else []
    return kind(*best, *(value for value in others if value != kind.identity), evaluate=False)


def require_real(value: sp.Expr) -> None:
    if value.is_number and is_complex(value):
        raise UndefinedValue(f"{brief(value)} is complex, so it has no order. Compare its abs.")


def is_complex(value: sp.Expr) -> bool:
    return not is_infinite(value) and exact.is_complex(exact.from_sympy(value))


def is_infinite(value: sp.Expr) -> bool:
    return value is sp.oo or value is sp.S.NegativeInfinity


def is_real_constant(value: sp.Expr) -> bool:
    if value.is_Rational:
        return True
    return bool(value.is_number) and not is_infinite(value) and not is_complex(value)


def _defined(value: sp.Expr, spelling: Callable[[], str]) -> sp.Expr:
    """The value, unless it is undefined. Infinity may only stand alone."""
    if value.is_Atom:
        is_defined = value is not sp.nan and value is not sp.zoo
    else:
        is_defined = not isinstance(value, sp.AccumBounds) and not any(
            part is sp.zoo or part is sp.nan or is_infinite(part) for part in value.args
        )
    if not is_defined:
        raise UndefinedValue(f"{spelling()} is undefined.")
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


def require_bits(bits: float) -> None:
    """Refuse a number of this many binary digits."""
    if bits > limits.NUMBER_BITS:
        limits.require(int(min(bits, 1e30)), limits.NUMBER_BITS, "bits in a number")


def bit_length(number: sp.Rational) -> int:
    return int(max(number.p.bit_length(), number.q.bit_length()))


def require_manageable(formula: sp.Basic) -> None:
    """Refuse a formula that sympy, which recurses and revisits shared parts, could not handle."""
    size, nesting = extent(formula)
    limits.require(size, limits.FORMULA_SIZE, "terms in a formula")
    limits.require(nesting, limits.FORMULA_NESTING, "levels in a formula")


def extent(formula: sp.Basic) -> tuple[int, int]:
    """The number of parts, shared ones counted each time, and how deep they are nested."""

    def combine(part: sp.Basic, below: list[tuple[int, int]]) -> tuple[int, int]:
        if part.is_Rational:
            require_bits(bit_length(part))
        return 1 + sum(size for size, _ in below), 1 + max((deep for _, deep in below), default=0)

    return folded(formula, combine) if formula.args else combine(formula, [])
