"""Sums of polynomials times powers, such as 3*4**k + M*k**2: normal form, sums and guesses."""

from collections.abc import Sequence
from typing import Any

import sympy as sp
from sympy.polys.fields import sfield
from sympy.polys.matrices import DomainMatrix

from nnalg.scalars.numbers import Size, plain
from nnalg.support.clock import spend

_WORK_PER_TERM = 2e-4
_MOST_TERMS_WITH_A_SYMBOLIC_RATIO = 40


def normal(size: Size) -> Size:
    """Expanded, with one power for each exponent, so that equal sums look the same."""
    if isinstance(size, int) or size.is_Atom:
        return plain(size)
    calls = (part for part in opaque_parts(size) if not part.is_Symbol)
    inner = {c: sp.Dummy(integer=c.is_integer, positive=c.is_positive) for c in calls}
    expanded = sp.expand(size.xreplace(inner), power_base=False, power_exp=False, log=False)
    terms = sp.Add.make_args(expanded)
    spend(_WORK_PER_TERM * len(terms))
    if any(not power.exp.is_number for power in expanded.atoms(sp.Pow)):
        terms = [term for whole in terms for term in _with_powers_joined(whole)]
    return plain(sp.Add(*terms).xreplace({name: part for part, name in inner.items()}))


def opaque_parts(size: sp.Expr) -> set[sp.Expr]:
    """The symbols and calls from which sums, products and powers build the size."""
    if size.is_Add or size.is_Mul or size.is_Pow:
        return set().union(*map(opaque_parts, size.args))
    return set() if size.is_Number else {size}


def _with_powers_joined(term: sp.Expr) -> tuple[sp.Expr, ...]:
    bases: dict[sp.Expr, sp.Expr] = {}
    rest = sp.S.One
    for factor in sp.Mul.make_args(term):
        base, exponent = factor.as_base_exp()
        parts = [part.as_coeff_Mul() for part in sp.Add.make_args(exponent)]
        is_whole = all(multiple.is_Integer and unit.is_integer for multiple, unit in parts)
        if exponent.is_number or not (is_whole and base.is_nonzero):
            rest *= factor
            continue
        for multiple, unit in parts:
            if unit == 1:
                rest *= base**multiple
            else:
                bases[unit] = bases.get(unit, sp.S.One) * base**multiple
    powers = sp.Mul(*(sp.Pow(sp.expand(base), unit) for unit, base in bases.items()))
    return tuple(part * powers for part in sp.Add.make_args(sp.expand_mul(rest)))


def by_base(size: Size, variable: sp.Symbol) -> dict[sp.Expr, sp.Expr] | None:
    """The polynomial in the variable that goes with each base**variable, if that is its form."""
    found: dict[sp.Expr, sp.Expr] = {}
    for term in sp.Add.make_args(sp.S(normal(size))):
        powers = [f for f in sp.Mul.make_args(term) if f.is_Pow and f.exp == variable]
        base = sp.Mul(*(power.base for power in powers))
        rest = sp.Mul(*(factor for factor in sp.Mul.make_args(term) if factor not in powers))
        if base.has(variable) or not rest.is_polynomial(variable):
            return None
        found[base] = found.get(base, 0) + rest
    return found


def summed(term: sp.Expr, index: sp.Symbol, count: Size) -> sp.Expr | None:
    """The sum over index < count, where the term is polynomials times powers of numbers."""
    parts = {sp.S.One: term} if term.is_polynomial(index) else by_base(term, index)
    if parts is None or not all(base.is_Rational for base in parts):
        return None
    total = sp.S.Zero
    for base, polynomial in parts.items():
        for (power,), weight in sp.Poly(polynomial, index).terms():
            if base == 1:
                ends = sp.bernoulli(power + 1, count) - sp.bernoulli(power + 1, 0)
                total += weight * ends / (power + 1)
            else:
                total += weight * _geometric(base, power, count)
    return total


def _geometric(base: sp.Expr, power: int, count: Size) -> sp.Expr:
    """The sum of j**power * base**j: each derivative by the ratio brings down one j."""
    ratio = sp.Dummy(positive=True)
    total = (ratio**count - 1) / (ratio - 1)
    for _ in range(power):
        total = ratio * total.diff(ratio)
    return total.xreplace({ratio: base})


def guessed(values: Sequence[Size], first: int, variable: sp.Symbol) -> sp.Expr | None:
    """A sum that fits the later of these values at variable = first, first + 1, and so on."""
    columns = [sp.S(normal(value)).as_coefficients_dict() for value in values]
    formula = sp.S.Zero
    for monomial in {monomial for column in columns for monomial in column}:
        weights = [sp.QQ.from_sympy(sp.S(column.get(monomial, 0))) for column in columns]
        if (fitted := _fitted(weights, sp.QQ, first, variable)) is None:
            break
        formula += monomial * fitted
    else:
        return sp.S(normal(formula))
    # A ratio that is a symbol, as in d**k, spreads over ever more monomials.
    if (
        not 1
        < len(columns[-1]) + any(m != 1 for m in columns[-1])
        <= _MOST_TERMS_WITH_A_SYMBOLIC_RATIO
    ):
        return None
    field, elements = sfield([sp.S(value) for value in values[:8]], domain=sp.QQ)
    return _fitted(elements, field.to_domain(), first, variable) if field.ngens <= 3 else None


def _fitted(values: list[Any], field: Any, first: int, variable: sp.Symbol) -> sp.Expr | None:
    characteristic = _shortest_recurrence(values, field)
    if 2 * len(characteristic) > len(values):  # The values do not test it.
        return None
    x = sp.Dummy()
    polynomial = sp.Poly(list(map(field.to_sympy, characteristic)), x).as_expr()
    terms = []
    for factor, multiplicity in sp.factor_list(sp.numer(sp.together(polynomial)), x)[1]:
        if sp.degree(factor, x) > 1:
            return None
        if factor != x and factor.has(x):
            root = sp.cancel(x - factor / factor.diff(x))
            terms += [(root, power) for power in range(multiplicity)]
    if not terms:
        return sp.S.Zero
    places = range(first + len(values) - len(terms), first + len(values))
    rows = [[field.from_sympy(root) ** k * k**power for root, power in terms] for k in places]
    known = DomainMatrix([[values[k - first]] for k in places], (len(terms), 1), field)
    weights = DomainMatrix(rows, (len(terms),) * 2, field).lu_solve(known).to_Matrix()
    pairs = zip(weights, terms, strict=True)
    return sp.Add(*(weight * variable**power * root**variable for weight, (root, power) in pairs))


def _shortest_recurrence(values: list[Any], field: Any) -> list[Any]:
    """Berlekamp and Massey: c with c[0] = 1 and the sum of c[i] * values[k - i] equal to 0."""
    current, earlier, earlier_miss, shift = [field.one], [field.one], field.one, 1
    for k in range(len(values)):
        spend(_WORK_PER_TERM)
        miss = sum((c * values[k - i] for i, c in enumerate(current)), field.zero)
        if miss:
            length = max(len(current), len(earlier) + shift)
            mended = current + [field.zero] * (length - len(current))
            for i, c in enumerate(earlier):
                mended[i + shift] -= c * miss / earlier_miss
            if length > len(current):
                earlier, earlier_miss, shift = current, miss, 0
            current = mended
        shift += 1
    return current
