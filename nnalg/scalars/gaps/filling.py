"""Removable gaps: points or lines where a formula has a limit but no value.

`filled` writes the limit in, as a `Piecewise`. That is the target that a certificate records.
`without_gaps` turns it into a formula that can be bounded across the gap.

Statement: `without_gaps` changes no value that a formula has. It factors zeros out of numerators
and divisors, and cancels them, and it drops a case only if the rest has exactly its value there.
"""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from fractions import Fraction
from functools import lru_cache
from typing import Any

import numpy as np
import sympy as sp
from flint import arb
from sympy.functions.elementary.piecewise import ExprCondPair
from sympy.logic.boolalg import Boolean

from nnalg.scalars import exact
from nnalg.scalars.balls import ball, no_enclosure
from nnalg.scalars.floats import float_function
from nnalg.scalars.functions.unary import Filled
from nnalg.scalars.gaps.continuations import (
    FLAT,
    is_analytic,
    with_plain_poles,
)
from nnalg.scalars.gaps.removals import (
    LARGEST_PART,
    Locus,
    Points,
    Removal,
    is_divisor,
    is_modest,
    is_plain,
    locus_of,
    positive_under,
    rewritten,
)
from nnalg.scalars.ranges import Range
from nnalg.scalars.unevaluated import (
    denied,
    folded,
    node,
    replaced,
    subterms,
    symbols_in,
    tree_size,
    with_arguments,
)
from nnalg.scalars.walk import Steps, values_of
from nnalg.support.errors import Undecided
from nnalg.support.threads import working_precision

_GRID, _MOST_ZEROS, _DENOMINATOR = 4001, 64, 10**5


def filled(formula: sp.Expr, ranges: Sequence[Range]) -> sp.Expr:
    """The formula, with its limit written in at each removable gap that is found in the box."""
    real = {symbol: sp.Dummy(symbol.name, real=True) for symbol, _, _ in ranges}
    originals = {stand_in: symbol for symbol, stand_in in real.items()}
    box = {real[symbol]: tuple(map(exact.nearest_float, ends)) for symbol, *ends in ranges}

    def with_cases(part: sp.Expr, removal: Removal) -> sp.Expr | None:
        loci = [locus for locus in removal.loci if _may_meet(locus, box)]
        values = [removal.continued.xreplace(dict([locus])) for locus in loci]
        if (
            not loci
            or removal.continued in values
            or any(value.has(sp.nan, sp.zoo) for value in values)
        ):
            return None
        if any(_samples(call.args[0], box).min() < 0 for call in removal.continued.atoms(FLAT)):
            return None
        # What is left on a line may have a gap of its own.
        values = [rewritten(_as_formula(value), {}, (), with_cases) for value in values]
        cases = [(value, node(sp.Eq, *locus)) for value, locus in zip(values, loci, strict=True)]
        return _piecewise([*cases, (part, sp.true)])

    def with_limits(part: sp.Expr) -> sp.Expr:
        return rewritten(part, points, (), with_cases)

    def through_logarithm(part: sp.Basic, inner: list[sp.Basic]) -> sp.Basic:
        """b**e is exp(e*log(b)) wherever that has a value, and there the gap of x**x shows."""
        if not inner:
            return part
        part = with_arguments(part, inner)
        is_power = part.is_Pow and all(map(symbols_in, inner)) and is_modest(part)
        if is_power and with_limits(part) == part:
            exponent = part.exp * sp.log(part.base)
            if with_limits(exponent) != exponent and _samples(part.base, box).min() >= 0:
                return node(sp.exp, exponent)
        return part

    if tree_size(formula) > 100 * LARGEST_PART or not is_plain(formula):
        return formula
    own = replaced(formula, real)
    points = _zeros_of_divisors(own, box)
    result = with_limits(folded(own, through_logarithm, lambda p: () if p.is_Piecewise else p.args))
    return formula if result == own else replaced(result, originals)


@lru_cache(maxsize=64)
def _without_gaps(choice: sp.Piecewise, ranges: tuple[Range, ...]) -> sp.Expr:
    points: dict[sp.Symbol, list[sp.Expr]] = {}
    for relation in subterms(*(test for _, test in choice.args)):
        if relation.is_Relational:
            left, right = locus_of(relation.lhs - relation.rhs)
            if left.is_Symbol and right.is_number:
                points.setdefault(left, []).append(right)
    cases = []
    passed: list[Boolean] = []
    for value, test in choice.args:
        positive = list(positive_under([*passed, test]))
        cases.append((rewritten(value, points, positive, lambda _, own: own.continued), test))
        passed.append(denied(test))
    if len(cases) == 2 and isinstance(cases[0][1], sp.Ne):
        cases = [(cases[1][0], denied(cases[0][1])), (cases[0][0], sp.true)]
    while cases[1:] and cases[-1][1] is sp.true and _is_covered(*cases[-2], cases[-1][0], ranges):
        del cases[-2]
    return _piecewise(cases) if cases[1:] else cases[0][0]


def without_gaps(formula: sp.Expr, ranges: Sequence[Range]) -> sp.Expr:
    """The same values on the box.

    Each branch of a `Piecewise` is continued over the gaps that it avoids, and an `atan2` that
    stays in a half plane becomes an `atan`.
    """

    def combine(part: sp.Basic, inner: list[sp.Basic]) -> sp.Basic:
        if all(new is old for new, old in zip(inner, part.args, strict=True)):
            own = part
        else:
            own = part.func(*inner) if part.is_Add or part.is_Mul else with_arguments(part, inner)
        if isinstance(own, sp.atan2):
            return _in_a_half_plane(own, ranges)
        has_gap = own.is_Piecewise and tree_size(own) <= 100 * LARGEST_PART and is_plain(own)
        return new if has_gap and (new := _without_gaps(own, tuple(ranges))) != own else own

    return folded(formula, combine)


def _is_covered(value: sp.Expr, test: Boolean, otherwise: sp.Expr, ranges: Sequence[Range]) -> bool:
    """Whether `otherwise` has this value wherever the test holds."""
    if not isinstance(test, sp.Eq) or otherwise.has(sp.Piecewise) or not is_modest(otherwise):
        return False
    there = dict([locus_of(test.lhs - test.rhs)])
    try:
        gap = _as_formula(value.xreplace(there)) - _as_formula(otherwise.xreplace(there))
    except (ValueError, TypeError, ZeroDivisionError):  # sympy refuses Max(log(0), 1), Mod(1, 0).
        return False
    if sp.expand(gap) != 0:
        return False

    # sympy may have cancelled a part that has no value there, as in 1/log(0) and b/b.
    def inside(call: sp.Expr) -> Steps:
        if not isinstance(call, Filled):
            raise no_enclosure(call)
        (argument,) = yield from values_of(call.args)
        if argument.is_finite() and call.args[0].doit() in call.limits:
            return ball(call.limits[call.args[0].doit()])
        return call.function.ball(argument) if isinstance(argument, arb) else arb("nan")

    return bool(_on_the_box(replaced(otherwise, there), ranges, inside).is_finite())


def _in_a_half_plane(angle: sp.Expr, ranges: Sequence[Range]) -> sp.Expr:
    def ends(value: sp.Expr) -> list[arb]:
        own = next((ends for symbol, *ends in ranges if symbol == value), [value, value])
        return [_on_the_box(end, ranges) for end in own]

    y, x = angle.args
    (bottom, top), (left, right) = ends(y), ends(x)
    options = [
        (left, sp.S.Zero, 1, y / x),
        (bottom, sp.pi / 2, -1, x / y),
        (-top, -sp.pi / 2, -1, x / y),
        (-right if bottom >= 0 else arb(0), sp.pi, 1, y / x),
    ]
    usable = [option for option in options if option[0] > 0]
    if not usable:
        across = _piecewise([(sp.pi, node(sp.Ge, y, 0)), (-sp.pi, sp.true)])
        return across + sp.atan(y / x) if right < 0 else angle
    _, start, direction, slope = max(usable, key=lambda option: option[0].lower())
    return start + direction * sp.atan(slope)


def _on_the_box(formula: sp.Expr, ranges: Sequence[Range], other: Any = None) -> arb:
    """Not finite unless every part has a real value all over the box."""
    with suppress(Undecided), working_precision(128):
        box = {symbol: ball(low).union(ball(high)) for symbol, low, high in ranges}
        if isinstance(found := ball(formula, box, other), arb):
            return found
    return arb("nan")


# Where gaps lie


def _may_meet(locus: Locus, box: Mapping[sp.Symbol, Sequence[float]]) -> bool:
    """By samples. A gap that they miss stays one, and a needless case does no harm."""
    values = _samples(locus[0] - locus[1], box)
    values = values[np.isfinite(values)]
    blur = 1e-15 if locus[0].is_Symbol else 1e-2
    return bool(values.size and max(values.min(), -values.max()) <= blur * np.abs(values).max())


def _samples(formula: sp.Expr, box: Mapping[sp.Symbol, Sequence[float]]) -> np.ndarray:
    symbols = list(sp.ordered(symbols_in(formula)))
    low, high = np.array([box[symbol] for symbol in symbols]).T[:, :, None]
    shares = np.random.default_rng(0).uniform(-0.2, 1.2, (len(symbols), _GRID)).clip(0, 1)
    return float_function(formula, *symbols, clipped=True)(*(low * (1 - shares) + high * shares))


def _zeros_of_divisors(formula: sp.Expr, box: Mapping[sp.Symbol, Sequence[float]]) -> Points:
    """Guesses, in closed form, for divisors in one variable."""
    found: dict[sp.Symbol, dict[sp.Expr, None]] = {}
    calls = (part for part in subterms(formula) if part.is_Function and is_modest(part))
    for part in subterms(formula, *(with_plain_poles(c) for c in calls if is_analytic(c))):
        if is_divisor(part) and len(symbols_in(part.base)) == 1 and is_modest(part.base):
            (symbol,) = symbols_in(part.base)
            guesses = _zeros(part.base, symbol, *box[symbol])
            found.setdefault(symbol, {}).update(dict.fromkeys(guesses))
    return {symbol: list(guesses) for symbol, guesses in found.items()}


def _zeros(divisor: sp.Expr, symbol: sp.Symbol, low: float, high: float) -> Iterator[sp.Expr]:
    if divisor.is_polynomial(symbol) and sp.degree(divisor, symbol) <= 2:
        yield from (root for root in sp.roots(divisor, symbol) if root.is_real)
        return
    function = float_function(divisor, symbol, clipped=True)
    grid = np.linspace(low, high, _GRID)
    sizes = np.pad(np.nan_to_num(np.abs(function(grid)), nan=np.inf), 1, constant_values=np.inf)
    dips = np.flatnonzero((sizes[1:-1] < sizes[:-2]) & (sizes[1:-1] <= sizes[2:]))
    for dip in dips[:_MOST_ZEROS]:
        near = grid[max(dip - 1, 0) : dip + 2]
        for _ in range(8):
            near = np.linspace(near[0], near[-1], 101)
            own = np.nan_to_num(np.abs(function(near)), nan=np.inf)
            least = np.flatnonzero(own == own.min())
            near = near[max(least[0] - 1, 0) : least[-1] + 2]
        for unit in (sp.S.One, sp.pi):
            ratio = Fraction((near[0] + near[-1]) / 2 / float(unit))
            guesses = (unit * sp.Rational(ratio.limit_denominator(d)) for d in (100, _DENOMINATOR))
            yield from (g for g in guesses if abs(_on_the_box(divisor, [(symbol, g, g)])) < 1e-30)


# Small helpers


def _as_formula(value: sp.Expr) -> sp.Expr:
    return value.replace(lambda part: isinstance(part, Filled), lambda f: f.formula(*f.args))


def _piecewise(cases: Sequence[tuple[sp.Expr, Boolean]]) -> sp.Expr:
    return node(sp.Piecewise, *(node(ExprCondPair, *case) for case in cases))
