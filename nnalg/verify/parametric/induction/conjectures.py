"""Guessing statements that are easier to prove by induction than the claim is.

Nothing here is trusted: each guess comes from a few instances, and is proved before it is used.
"""

import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from fractions import Fraction
from itertools import islice, product

import sympy as sp
from sympy.logic.boolalg import Boolean

from nnalg.algebra.application import Application, Held
from nnalg.scalars import exact
from nnalg.scalars.arrays import Entry
from nnalg.scalars.unevaluated import (
    folded,
    node,
    replaced,
    simplified,
    subterms,
    symbols_in,
    with_arguments,
)
from nnalg.support.clock import Clock
from nnalg.support.errors import NnalgError, Undecided
from nnalg.verify.claims.statement import conjuncts
from nnalg.verify.parametric.counterexamples import points, restricted
from nnalg.verify.parametric.induction.equations import place_of
from nnalg.verify.parametric.induction.goals import conditions_of
from nnalg.verify.parametric.induction.matching import terms_in
from nnalg.verify.parametric.parametric_problem import ParametricProblem
from nnalg.verify.parametric.substitution import filled, sum_parts

_POINTS, _COUNTS = 14, 5
_WORK_FOR_SAMPLES = 1.0
_MOST_OUTPUTS = 8
_LARGEST_BOUND = 10**4

Sample = tuple[int, list[Fraction]]


def invariants(
    problem: ParametricProblem, call: Application, clock: Clock
) -> Iterator[ParametricProblem]:
    """What may hold of the call's family for all counts."""
    with suppress(Undecided):
        yield from _with_geometric_sums_closed(problem, call)
    yield from _output_bounds(problem, call, clock)


def _with_geometric_sums_closed(
    problem: ParametricProblem, call: Application
) -> Iterator[ParametricProblem]:
    """The claim with a formula for each geometric sum, and that the sum equals its formula."""
    place, formulas = place_of(call), {}
    for whole in (term for term in terms_in(problem.claim) if isinstance(term, sp.Sum)):
        term, index, first, last = sum_parts(whole)
        term = simplified(term)
        if term.has(Application, Entry, sp.Sum) or not term.has(index):
            continue
        ratio = sp.powsimp(term.xreplace({index: index + 1}) / term)
        if not ratio.has(index) and ratio != 1:
            low, high = (term.xreplace({index: end}) for end in (first, last + 1))
            formulas[whole] = (low - high) / (1 - ratio)
    if formulas and place and (count := place.count) in problem.integers:
        equations = (node(sp.Eq, whole, formula) for whole, formula in formulas.items())
        claim = simplified(node(sp.And, replaced(problem.claim, formulas), *equations))
        needs = conditions_of(node(sp.Tuple, *formulas.values()))
        symbols = tuple(dict.fromkeys((count, *problem.symbols)))
        hypotheses = conjuncts([*problem.hypotheses, *needs])
        yield replace(problem, claim=claim, symbols=symbols, hypotheses=hypotheses)


def _output_bounds(
    problem: ParametricProblem, call: Application, clock: Clock
) -> Iterator[ParametricProblem]:
    """Tight ones first."""
    recursion, width = call.net.recursion(), call.net.output_dim
    if not recursion or call.vector or not isinstance(width, int) or width > _MOST_OUTPUTS:
        return
    count = problem.new_symbol("kmlr", integer=True)
    net = Held(recursion.at(count))
    outputs = [Application(net, index, call.inputs) for index in range(width)]
    domain = _about(problem, node(sp.And, *(node(sp.Ge, y, 0) for y in outputs)), count)
    rows = [row for _, row in _samples(domain, count, [*outputs, *call.inputs], clock)]
    if not rows:
        return
    spans = [(min(column), max(column)) for column in zip(*rows, strict=True)]
    named = subterms(problem.claim, *problem.hypotheses)
    numbers = {sign * Fraction(p.p, p.q) for p in named if p.is_Rational for sign in (1, -1)}
    claims = [_within(outputs, box) for box in _boxes(spans[:width], numbers)]
    if len(call.inputs) == width:
        pairs = zip(outputs, call.inputs, strict=True)
        if all(0 <= row[i] <= row[width + i] for row in rows for i in range(width)):
            claims.append(_within(outputs, [(0, x) for _, x in pairs]))
    if all(low >= 0 for low, _ in spans[:width]):
        claims.append(node(sp.And, *(node(sp.Ge, y, 0) for y in outputs)))
    yield from (replace(domain, claim=simplified(claim)) for claim in dict.fromkeys(claims))
    if len(call.inputs) == width:
        # If the step feeds an earlier member, it needs a box that holds the outputs and the inputs.
        hulls = [(min(*a, *b), max(*a, *b)) for a, b in zip(spans, spans[width:], strict=False)]
        inputs = [
            problem.new_symbol([f"u{i}" if width > 1 else "u"], real=True) for i in range(width)
        ]
        outputs = [Application(net, index, inputs) for index in range(width)]
        for box in islice(_boxes(hulls, numbers), 2):
            inside = conjuncts([_within(inputs, box)])
            wider = replace(problem, hypotheses=(*problem.hypotheses, *inside))
            yield _about(wider, simplified(_within(outputs, box)), count, *inputs)


def with_geometric_slack(
    problem: ParametricProblem, symbol: sp.Symbol, step_claim: Boolean, clock: Clock
) -> Iterator[Boolean]:
    """`a <= b` becomes `a <= b - c r^n`, which leaves room for errors that add up."""
    parts = conjuncts([problem.claim])
    orders = [p for p in parts if isinstance(p, sp.Le | sp.Lt | sp.Ge | sp.Gt)]
    if not orders:
        return
    scales = [_scale(order) for order in orders]
    margins = [(o.gts - o.lts) / scale for o, scale in zip(orders, scales, strict=True)]
    samples = _samples(problem, symbol, margins, clock)
    first = min((count for count, _ in samples), default=0)
    for ratio, share in product(_ratios(step_claim, symbol) if samples else [], (1, 2)):
        stronger = []
        for position, (order, scale) in enumerate(zip(orders, scales, strict=True)):
            room = min(row[position] / ratio ** (count - first) for count, row in samples)
            if (slack := _rounded_down(room) / share) > 0:
                fading = sp.S(slack) * sp.S(ratio) ** (symbol - first) * scale
                stronger.append(node(sp.Le, order.lts, order.gts - fading))
        if stronger:
            yield simplified(node(sp.And, *stronger, *parts))


def with_count_apart(problem: ParametricProblem, symbol: sp.Symbol) -> ParametricProblem | None:
    """For N in `(Id() + g/N).iterate(N)`: the claim with a new symbol in counts and exponents."""
    count = problem.new_symbol("kmlr", integer=True)

    def changed(part: sp.Basic, arguments: list[sp.Basic]) -> sp.Basic:
        if part.is_Pow:
            return node(sp.Pow, arguments[0], arguments[1].xreplace({symbol: count}))
        place = place_of(part) if isinstance(part, Application) else None
        if place and place.count == symbol and (recursion := part.net.recursion()):
            return Application(Held(recursion.at(count)), *arguments[1:3])
        return with_arguments(part, arguments)

    claim = simplified(folded(problem.claim, changed))
    return _about(problem, claim, count) if {symbol, count} <= symbols_in(claim) else None


def _about(problem: ParametricProblem, claim: Boolean, *added: sp.Symbol) -> ParametricProblem:
    """The claim wherever it has a value, under those hypotheses that speak only of its symbols."""
    used = symbols_in(claim)
    hypotheses = [h for h in problem.hypotheses if symbols_in(h) <= used]
    return replace(
        problem,
        claim=claim,
        symbols=tuple(symbol for symbol in (*added, *problem.symbols) if symbol in used),
        hypotheses=conjuncts([*hypotheses, *conditions_of(claim)]),
    )


def _samples(
    problem: ParametricProblem, count: sp.Symbol, formulas: Sequence[sp.Expr], clock: Clock
) -> list[Sample]:
    """The values of the formulas at a few points, for the first few counts."""
    samples: list[Sample] = []
    share, first = clock.share(0.2, _WORK_FOR_SAMPLES), problem.bounds[count].low
    others = [symbol for symbol in problem.symbols if symbol != count]
    tried = list(islice(points(problem, others), _POINTS))
    for later, rest in product(range(_COUNTS) if first.is_finite else (), tried):
        point = {**rest, count: first + later}
        with suppress(Undecided, NnalgError):
            if restricted(problem.hypotheses, point, share) == ():
                values = [_fraction(filled(formula, point, share)) for formula in formulas]
                samples.append((int(point[count]), values))
    return samples


def _fraction(value: sp.Expr) -> Fraction:
    if value.is_Rational:
        return Fraction(value.p, value.q)
    if value.free_symbols or not math.isfinite(near := exact.nearest_float(value)):
        raise Undecided("a sample has no value")
    return Fraction(near)


def _boxes(
    spans: Sequence[tuple[Fraction, Fraction]], numbers: set[Fraction]
) -> Iterator[list[tuple[Fraction, Fraction]]]:
    """Ends on a fine grid, ends that the user has named, and ends with some room."""
    size = max(abs(end) for span in spans for end in span)
    if size > _LARGEST_BOUND:
        return
    unit = Fraction(2) ** math.ceil(math.log2(size or 1))

    def outward(grid: Fraction, room: int) -> list[tuple[Fraction, Fraction]]:
        return [(grid * (a // grid - room), grid * (room - (-b // grid))) for a, b in spans]

    yield outward(unit / 4, 0)
    yield [
        (
            max((v for v in numbers if v <= a), default=c),
            min((v for v in numbers if v >= b), default=d),
        )
        for (a, b), (c, d) in zip(spans, outward(unit, 0), strict=True)
    ]
    yield from (outward(unit, 0), outward(unit / 8, 1), outward(unit / 2, 1))


def _within(values: Sequence[sp.Expr], box: Sequence[tuple[object, object]]) -> Boolean:
    pairs = zip(values, box, strict=True)
    return node(
        sp.And,
        *(
            node(kind, y, end)
            for y, ends in pairs
            for kind, end in zip((sp.Ge, sp.Le), ends, strict=True)
        ),
    )


def _scale(order: sp.Rel) -> sp.Expr:
    """A bound such as 4 eps is shortened by a share of itself."""
    is_plain = order.gts.is_Symbol or (order.gts.is_Mul and all(a.is_Atom for a in order.gts.args))
    return order.gts if is_plain else sp.S.One


def _ratios(step_claim: Boolean, symbol: sp.Symbol) -> list[Fraction]:
    """The factors by which the powers in the step shrink, the slowest first, and 1/2."""
    found: set[Fraction] = set()
    for power in subterms(step_claim):
        if (
            power.is_Pow
            and power.base.is_Rational
            and (slope := power.exp.coeff(symbol)).is_Integer
        ):
            ratio = (
                abs(Fraction(power.base.p, power.base.q)) ** int(slope)
                if power.base
                else Fraction(1)
            )
            found |= {ratio} if ratio < 1 else set()
    return list(dict.fromkeys([*sorted(found, reverse=True), Fraction(1, 2)]))[:3]


def _rounded_down(value: Fraction) -> Fraction:
    """To a short number. One that is short already may be sharp, and stays."""
    if value <= 0 or value.numerator <= 16:
        return value
    grid = Fraction(2) ** (value.numerator.bit_length() - value.denominator.bit_length() - 3)
    return grid * (value // grid)
