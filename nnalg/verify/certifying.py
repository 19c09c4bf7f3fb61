"""`certify`: rigorous bounds on the largest error of a network, and proofs of a `Tolerance`.

A tolerance says that net - f lies between two multiples of the allowed error A = tol + rtol*|f|.
That is a bound on the distance from the middle of this band, so where A varies little it follows
from a bound on the largest such distance. Otherwise the two inequalities are decided on boxes.
"""

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

import sympy as sp

from nnalg.algebra.certificate import Certificate, issued
from nnalg.algebra.network import Network
from nnalg.algebra.parameters import read_real
from nnalg.algebra.targets import read_target, written_formulas
from nnalg.algebra.tolerance import Tolerance
from nnalg.scalars import exact
from nnalg.scalars.exact import Exact
from nnalg.scalars.functions import smooth_names
from nnalg.scalars.gaps.filling import filled
from nnalg.scalars.ranges import Range, is_rectangle, read_ranges
from nnalg.scalars.unevaluated import node
from nnalg.support.clock import Clock, OutOfTime
from nnalg.support.errors import NnalgError, Undecided
from nnalg.verify.claims.definedness import require_defined
from nnalg.verify.claims.statement import Statement, read_statement
from nnalg.verify.exact_function import require_network
from nnalg.verify.real.decision import decide_by_enclosures
from nnalg.verify.real.error_bounds import ErrorBounds
from nnalg.verify.real.problem import Problem
from nnalg.verify.real.restating.following import formula_range
from nnalg.verify.search.boxes import float_above, float_below
from nnalg.verify.search.sampled_error import sampled_certificate


class Accuracy(NamedTuple):
    """What a certificate is asked to show. With no size of tolerance, it finds the bounds."""

    target: Any
    ranges: tuple[Range, ...]
    tolerance: Tolerance

    @property
    def formulas(self) -> tuple[sp.Expr, ...]:
        return written_formulas(self.target)


def certify(
    net: Network, target: Any, *ranges: Any, timeout: float = 60, tol: Any = None
) -> Certificate:
    """Bound the largest |net - target| on the ranges, one `(x, low, high)` for each input.

    `target` is a sympy expression, a list with one for each output, or another network. The result
    has rigorous `lower` and `upper` bounds and a `witness`; at the timeout they are only wider.
    With `tol`, the work stops as soon as it is clear on which side of it the error lies.
    """
    require_network(net, "certify")
    net.require_numbers("certify")
    known = read_ranges(ranges)
    _require_a_box(net, known)
    limit = None if tol is None else read_real(tol, "tol", above=0)
    target = read_target(target, [symbol for symbol, _, _ in known], net)
    with Clock(timeout, "Certifying") as clock:
        if net.is_complex or any(map(is_rectangle, known)):
            from nnalg.verify.complex import certify_complex

            return issued(certify_complex(net, target, known, clock, limit), net)
        if formulas := written_formulas(target):
            formulas = tuple(filled(formula, known) for formula in formulas)
            target = formulas if formulas[1:] else formulas[0]
            found = _certified(net, target, known, limit, clock)
        else:
            found = sampled_certificate(net, target, known)
    return issued(replace(found, tol=limit), net)


def certify_accuracy(
    net: Network, accuracy: Accuracy, clock: Clock, room: float = 0.0
) -> Certificate:
    """A certificate whose `keeps_tolerance` says whether the tolerance was proved.

    For `rtol` and `side`, this share of the allowed error must be left at each end of the band.
    """
    target, ranges, tolerance = accuracy
    with clock:
        if not tolerance.is_pointwise:
            return certify(net, target, *ranges, tol=tolerance.tol, timeout=clock.timeout)
        target = read_target(target, [symbol for symbol, _, _ in ranges], net)
        found = _certified(net, target, ranges, None, clock, samples_only=True)
        low, high = tolerance.band
        if not 2 * room < high - low:
            return issued(found, net)
        band, upper, method = (low + sp.Rational(room), high - sp.Rational(room)), 0.0, ""
        for output, formula in _pairs(net, target, ranges):
            bound, method = _within(output, Accuracy(formula, ranges, tolerance), band, clock)
            if math.isinf(upper := max(upper, bound)):
                return issued(found, net)
    return issued(replace(found, upper=upper, method=method, **tolerance._asdict()), net)


def _within(
    output: sp.Expr, accuracy: Accuracy, band: tuple[sp.Expr, sp.Expr], clock: Clock
) -> tuple[float, str]:
    """A bound on |output - formula| and its method. It is infinite unless the band is proved."""
    formula, ranges, tolerance = accuracy
    allowed, (low, high) = tolerance.allowed_for(formula), band
    least, most = allowed_range(formula, ranges, tolerance, clock)
    middle, radius = (low + high) / 2, exact.from_sympy(high - low) / 2
    if (goal := float_below(radius * least)) > 0:
        centre = formula + middle * allowed
        statement = read_statement(sp.Eq(output, centre, evaluate=False), ranges)
        bounds = _one_output(statement, goal, clock.share(1 if least == most else 0.4))
        if bounds.upper <= goal:
            offset = abs(exact.from_sympy(middle)) * most
            return float_above(exact.from_float(bounds.upper) + offset), bounds.method
    if least == most:
        return math.inf, "no method"
    error = output - formula
    sides = (
        sp.Le(low * allowed, error, evaluate=False),
        sp.Le(error, high * allowed, evaluate=False),
    )
    verdict = decide_by_enclosures(read_statement(node(sp.And, *sides), ranges), clock)
    bound = float_above(exact.from_sympy(max(abs(low), abs(high))) * most)
    return bound if verdict else math.inf, verdict.method


def allowed_range(
    formula: sp.Expr, ranges: Sequence[Range], tolerance: Tolerance, clock: Clock
) -> tuple[Exact, Exact]:
    """Bounds on the allowed error over the box."""
    tol, rtol = (exact.from_sympy(size or sp.S.Zero) for size in tolerance[:2])
    low, high = value_range(formula, ranges, clock) if rtol else (exact.ZERO, exact.ZERO)
    return tol + rtol * max(low, -high, exact.ZERO), tol + rtol * max(-low, high)


def value_range(expression: sp.Expr, ranges: Sequence[Range], clock: Clock) -> tuple[Exact, Exact]:
    """Rigorous rational bounds on an expression over a box."""
    statement = read_statement(sp.Le(expression, 0, evaluate=False), ranges)
    require_defined(statement, clock)
    return formula_range(statement.claim.lhs, statement.ranges, clock)


def _require_a_box(net: Network, ranges: Sequence[Range]) -> None:
    net.require_ranges(ranges)
    for symbol, low, high in ranges:
        if not all(end.is_number and end.is_finite for end in (low, high)):
            raise NnalgError(
                f"certify needs finite numbers as ends, not ({symbol}, {low}, {high}). "
                "For other domains, state the bound and use prove."
            )
        if symbol.is_integer:
            raise NnalgError(
                f"certify covers whole intervals, but {symbol} is declared an integer."
            )


def _pairs(net: Network, target: Any, ranges: Sequence[Range]) -> list[tuple[sp.Expr, sp.Expr]]:
    """Each output, with its formula."""
    outputs = net(*(symbol for symbol, _, _ in ranges))
    return list(zip(outputs, target, strict=True)) if net.output_dim > 1 else [(outputs, target)]


def _certified(
    net: Network,
    target: Any,
    ranges: tuple[Range, ...],
    tol: sp.Expr | None,
    clock: Clock,
    samples_only: bool = False,
) -> Certificate:
    pairs = _pairs(net, target, ranges)
    goal = None if tol is None else float_below(exact.from_sympy(tol))
    lower, upper, method = 0.0, 0.0, ""
    witness = {symbol: low for symbol, low, _ in ranges}
    try:
        for index, (output, own) in enumerate(pairs):
            statement = read_statement(sp.Eq(output, own, evaluate=False), ranges)
            share = clock.share(1 / (len(pairs) - index))
            bounds = _one_output(statement, goal, share, samples_only)
            with clock.overtime():
                seen, place = bounds.witness()
            if seen > lower or not index:
                lower, witness = seen, {statement.originals[s]: x for s, x in place.items()}
            if bounds.upper > upper or not index:
                upper, method = bounds.upper, bounds.method
    except OutOfTime:  # Some output has no bound at all.
        upper, method = math.inf, "no method"
    return Certificate(lower, upper, witness, target, ranges, method)


def _one_output(
    statement: Statement, tol: float | None, clock: Clock, samples_only: bool = False
) -> ErrorBounds:
    output, target = statement.claim.args
    bounds = ErrorBounds(Problem(statement, clock), output, target, tol)
    try:
        with suppress(OutOfTime):
            require_defined(statement, clock)
            bounds.find(samples_only)
    except Undecided as reason:
        if not clock.is_over:
            raise NnalgError(
                f"The target cannot be certified: {reason}. Write it with + - * /, powers, "
                f"Piecewise, Abs, Max, Min, {', '.join(smooth_names())}."
            ) from None
    return bounds
