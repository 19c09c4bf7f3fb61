"""Finding the parts of a formula that have removable gaps, and cancelling their zeros.

Statement: a `Removal` has the value of its terms or factors wherever they all have one. Each step
is an identity of rational functions, or a function that `continuations` has continued.
"""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import product
from typing import Any, NamedTuple

import sympy as sp
from sympy.functions.elementary.piecewise import ExprCondPair
from sympy.logic.boolalg import Boolean

from nnalg.scalars import exact
from nnalg.scalars.functions.function_table import FUNCTIONS
from nnalg.scalars.functions.unary import Filled
from nnalg.scalars.gaps.continuations import (
    ENTROPY,
    FLAT,
    ONE_SIDED_FLAT,
    T,
    continued,
    is_analytic,
    zero_order,
)
from nnalg.scalars.unevaluated import (
    node,
    subterms,
    symbols_in,
    tree_size,
    with_arguments,
)

#: Where a gap lies: the first formula equals the second.
Locus = tuple[sp.Expr, sp.Expr]
Points = Mapping[sp.Symbol, Sequence[sp.Expr]]

# sympy differentiates and factors a part with a gap, which is slow past these sizes.
LARGEST_PART, _HIGHEST_POWER = 120, 32


class Removal(NamedTuple):
    #: Terms of a sum or factors of a product, which have gaps.
    arguments: Sequence[sp.Expr]
    #: Their sum or product, with no gap at the loci.
    continued: sp.Expr
    loci: Sequence[Locus]


def rewritten(
    formula: sp.Expr,
    points: Points,
    positive: Sequence[sp.Expr],
    change: Callable[[sp.Expr, Removal], sp.Expr | None],
) -> sp.Expr:
    """Outermost first, since poles cancel only in the whole. `positive` are known to be so."""

    def visit(part: sp.Expr) -> sp.Expr:
        if part.is_Atom or part.is_Piecewise or not symbols_in(part):
            return part
        join = sp.Add if part.is_Add else sp.Mul
        for removal in _removals(part, points, positive):
            if (new := change(join(*removal.arguments), removal)) is not None:
                rest = (own for own in join.make_args(part) if own not in removal.arguments)
                return join(new, visit(join(*rest)))
        inner = list(map(visit, part.args))
        return part if inner == list(part.args) else with_arguments(part, inner)

    return visit(formula)


def _removals(part: sp.Expr, points: Points, positive: Sequence[sp.Expr]) -> Iterator[Removal]:
    if isinstance(part, sp.exp):
        yield from _flat_end(part, positive)
    if not (part.is_Add or part.is_Mul):
        return
    modest = [own for own in part.args if symbols_in(own) and is_modest(own)]
    for symbol, places in points.items():
        own = [a for a in modest if symbols_in(a) == {symbol} and is_analytic(a)]
        formula = part.func(*own).xreplace({symbol: T})
        if own[1:] and is_modest(formula) and (head := continued(formula, tuple(places))):
            yield Removal(own, head(symbol), [(symbol, place) for place in head.limits])
    if part.is_Mul:
        if any(map(_has_divisor, modest)):
            yield from _by_cancelling(modest)
        yield from _entropy(modest)


def _by_cancelling(factors: Sequence[sp.Expr]) -> Iterator[Removal]:
    """As (a - b)/log(a/b) is (a - b)/(a/b - 1) times a function of a/b with no zero."""
    split = {factor: _powers(factor) for factor in factors}
    total: Counter[sp.Expr] = Counter()
    for powers in split.values():
        total.update(powers)
    divisors = (base for powers in split.values() for base, count in powers.items() if count < 0)
    cancelled = [base for base in dict.fromkeys(divisors) if total[base] >= 0 and symbols_in(base)]
    used = [factor for factor in factors if any(base in split[factor] for base in cancelled)]
    if used:
        whole = sp.Mul(*(base**count for own in used for base, count in split[own].items()))
        yield Removal(used, whole, list(map(locus_of, cancelled)))


def _powers(factor: sp.Expr) -> Counter[Any]:
    """The factor as a product of powers, with its zeros in bases of their own."""
    base, exponent = _as_power(factor)
    if not exponent.is_Integer:
        return Counter({base: exponent} if exponent.is_Rational else {factor: 1})
    powers: Counter[Any] = Counter()
    for own in sp.Mul.make_args(_factored(base, inverted=bool(exponent < 0))):
        inner, count = own.args if own.is_Pow and own.exp.is_Rational else (own, 1)
        if inner.is_Add and inner.could_extract_minus_sign() and sp.S(count).is_Integer:
            inner = -inner
            powers[sp.S.NegativeOne] += count * exponent
        powers[inner] += count * exponent
    return powers


def deflated(divisor: sp.Expr, nonzero: Sequence[sp.Expr]) -> sp.Expr | None:
    """The divisor less the factors that are zero only where one of `nonzero` is, if it has any."""
    if divisor.is_rational_function() or not (is_plain(divisor) and is_modest(divisor)):
        return None
    loci = list(map(locus_of, nonzero))
    if len(symbols := symbols_in(divisor)) == 1 and is_analytic(divisor):
        own = divisor.xreplace(dict.fromkeys(symbols, T))
        points = tuple(dict.fromkeys(p for s, p in loci if s in symbols and p.is_number))
        zeros = sp.Mul(*((T - point) ** (zero_order(own, point) or 0) for point in points))
        head = continued(own / zeros, points)
        return head(*symbols) if head else None
    powers = _powers(divisor)
    kept = [base**count for base, count in powers.items() if locus_of(base) not in loci]
    return sp.Mul(*kept) if len(kept) < len(powers) else None


def _factored(formula: sp.Expr, inverted: bool) -> sp.Expr:
    """An equal product, with any zero at an argument of 0 or 1 taken out.

    If `inverted`, what is left is written as a reciprocal, which suits a divisor.
    """
    scale, formula = _as_one_call(formula)
    if formula.is_rational_function():
        return scale * sp.factor(formula)
    calls = [p for p in subterms(formula) if p.is_Function or (p.is_Pow and not p.exp.is_Integer)]
    calls = [call for call in calls if all(isinstance(part, sp.Expr) for part in call.args)]
    inner = (call.base if call.is_Pow else call.args[-1] for call in reversed(calls))
    for value, zero in product(inner, (sp.S.Zero, sp.S.One)):
        own = formula.xreplace({value: T}) if symbols_in(value) else formula
        if symbols_in(own) == {T} and is_analytic(own) and (order := zero_order(own, zero)):
            rest = (T - zero) ** order / own if inverted else own / (T - zero) ** order
            if head := continued(rest, (zero,)):
                gap = value - zero
                gap = sp.factor(gap) if gap.is_rational_function() else gap
                return scale * gap**order * head(value) ** (-1 if inverted else 1)
    return scale * formula


def _as_one_call(formula: sp.Expr) -> tuple[sp.Expr, sp.Expr]:
    """A difference of two logarithms or exponentials, as a factor times a function of one value."""
    if formula.is_Add and len(formula.args) == 2:
        (weight, first), (other, second) = (term.as_coeff_Mul() for term in formula.args)
        if weight == -other and first.func is second.func is sp.log:
            return weight, sp.log(first.args[0] / second.args[0])
        if weight == -other and first.func is second.func is sp.exp:
            return weight * second, sp.exp(first.args[0] - second.args[0]) - 1
    return sp.S.One, formula


def _entropy(factors: Sequence[sp.Expr]) -> Iterator[Removal]:
    """u^p log(u)^k is (v log(v) k/p)^k at v = u^(p/k).

    And u log|u| is v log(v) at v = max(u, 0), less the same at v = max(-u, 0).
    """
    for logarithm, factor in product(factors, factors):
        (call, k), (base, p) = _as_power(logarithm), _as_power(factor)
        if not (isinstance(call, sp.log) and k.is_Integer and k > 0 and p.is_Rational and p > 0):
            continue
        (value,) = call.args
        inner, m = (value.args[0], sp.S.One) if isinstance(value, sp.Abs) else _as_power(value)
        is_size = inner != value and (isinstance(value, sp.Abs) or (m.is_Integer and m.is_even))
        if (ratio := _multiple(base, value)) and (p == 1 or ratio == 1):
            result = ratio * (ENTROPY(value ** (p / k)) * k / p) ** k
        elif is_size and k == 1 and p.is_Integer and (ratio := _multiple(base, inner)):
            odd = ENTROPY(node(sp.Max, 0, inner)) - ENTROPY(node(sp.Max, 0, -inner))
            result = m * ratio * base ** (p - 1) * odd
        else:
            continue
        yield Removal([logarithm, factor], result, [locus_of(base)])


def _as_power(formula: sp.Expr) -> tuple[sp.Expr, sp.Expr]:
    return formula.args if formula.is_Pow else (formula, sp.S.One)


def _multiple(formula: sp.Expr, unit: sp.Expr) -> sp.Expr | None:
    """Their ratio, if it has none of the formula's symbols."""
    ratio = sp.cancel(formula / unit) if formula.is_rational_function() else formula / unit
    return None if symbols_in(ratio) & symbols_in(formula) else ratio


def _flat_end(call: sp.Expr, positive: Sequence[sp.Expr]) -> Iterator[Removal]:
    """exp(-1/u) tends to 0 as u falls to 0."""
    top, bottom = call.args[0].as_numer_denom()
    if symbols_in(top) or not symbols_in(bottom) or not is_modest(bottom):
        return
    value = -bottom / top
    products = [*positive, *(a * b for a in positive for b in positive)]
    ratios = (sp.cancel(value / own) for own in products if own != 0 and is_modest(own))
    is_positive = any(r.is_number and exact.sign_of(r) > 0 for r in ratios)
    core = bottom.as_coeff_Mul()[1]
    base = core.base if core.is_Pow and core.exp.is_Rational else core
    yield Removal([call], (ONE_SIDED_FLAT if is_positive else FLAT)(value), [locus_of(base)])


def positive_under(conditions: Sequence[Boolean]) -> Iterator[sp.Expr]:
    """Formulas that are not negative where all the conditions hold."""
    for condition in conditions:
        if isinstance(condition, sp.And):
            yield from positive_under(condition.args)
        elif isinstance(condition, sp.Gt | sp.Ge | sp.Lt | sp.Le):
            more, less = condition.gts, condition.lts
            sides = [less.args[0], -less.args[0]] if isinstance(less, sp.Abs) else [less]
            yield from (more - side for side in sides)


def locus_of(zero: sp.Expr) -> Locus:
    """Solved for a symbol, if the formula is linear in one with a constant slope."""
    for symbol in sp.ordered(symbols_in(zero)):
        rest, term = zero.as_independent(symbol, as_Add=True)
        if (slope := term / symbol).is_Rational and slope:
            return symbol, -rest / slope
    return zero, sp.S.Zero


def is_divisor(part: sp.Basic) -> bool:
    return bool(part.is_Pow and part.exp.is_Rational and part.exp < 0 and symbols_in(part.base))


def _has_divisor(formula: sp.Expr) -> bool:
    return any(map(is_divisor, subterms(formula)))


def is_modest(formula: sp.Expr) -> bool:
    powers = (part.exp for part in subterms(formula) if part.is_Pow and part.exp.is_Rational)
    is_low = all(abs(exponent) <= _HIGHEST_POWER for exponent in powers)
    return is_low and tree_size(formula) <= LARGEST_PART


def is_plain(formula: sp.Basic) -> bool:
    """Whether it has only arithmetic, conditions and functions of the table: no network, say."""
    kinds = (sp.Add, sp.Mul, sp.Pow, sp.Piecewise, ExprCondPair, Boolean, Filled)
    parts = subterms(formula)
    return all(p.is_Atom or isinstance(p, kinds) or p.func in FUNCTIONS for p in parts)
