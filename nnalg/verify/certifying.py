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

from nnalg.algebra.certificates.certificate import Certificate, issued
from nnalg.algebra.certificates.targets import read_target, written_formulas
from nnalg.algebra.certificates.tolerance import Tolerance
from nnalg.algebra.network import Network
from nnalg.algebra.parameters import read_positive
from nnalg.scalars import exact
from nnalg.scalars.exact import Exact
from nnalg.scalars.gaps.filling import filled
from nnalg.scalars.ranges import Range, is_rectangle
from nnalg.scalars.unevaluated import node
from nnalg.support.clock import Clock, OutOfTime
from nnalg.verify.claims.definedness import require_defined
from nnalg.verify.claims.statement import Statement, read_statement
from nnalg.verify.measures.error_norms import NormBounds
from nnalg.verify.measures.measured_box import (
    outputs_of,
    read_box,
    read_norm,
    refusing_targets,
    require_formulas,
    require_real,
)
from nnalg.verify.real.decision import decide_by_enclosures
from nnalg.verify.real.error_bounds import TIGHT, ErrorBounds
from nnalg.verify.real.problem import Problem
from nnalg.verify.real.restating.following import FormulaRanges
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
    net: Network,
    target: Any,
    *ranges: Any,
    timeout: float = 60,
    tol: Any = None,
    norm: Any = sp.oo,
) -> Certificate:
    """Bound the largest |net - target| on the ranges, one `(x, low, high)` for each input.

    `target` is a sympy expression, a list with one for each output, or another network. The result
    has rigorous `lower` and `upper` bounds and a `witness`; if they are not tight, `reason` says
    why. With `tol`, the work stops as soon as it is clear on which side of it the error lies.
    `norm=1` or `norm=2` bounds that integral norm of the error, not divided by the volume.
    """
    return _certify(net, target, ranges, timeout, tol, _Effort(read_norm(norm), persists=True))


class _Effort(NamedTuple):
    norm: sp.Expr = sp.oo
    #: Whether to try every method on a tolerance. The compiler would rather build again.
    persists: bool = False
    samples_only: bool = False


def _certify(
    net: Network, target: Any, ranges: Sequence[Any], timeout: float, tol: Any, effort: _Effort
) -> Certificate:
    known = read_box(net, ranges, "certify")
    limit = None if tol is None else read_positive(tol, "tol")
    target = read_target(target, [symbol for symbol, _, _ in known], net)
    if effort.norm is not sp.oo:
        require_real(net, known, f"norm={effort.norm}")
        require_formulas(target, f"norm={effort.norm}")
    with Clock(timeout, "Certifying") as clock:
        if net.is_complex or any(map(is_rectangle, known)):
            from nnalg.verify.complex import certify_complex

            return issued(_explained(certify_complex(net, target, known, clock, limit), clock), net)
        if formulas := written_formulas(target):
            formulas = tuple(filled(formula, known) for formula in formulas)
            target = formulas if formulas[1:] else formulas[0]
            found = _certified(net, target, known, limit, clock, effort)
        else:
            found = sampled_certificate(net, target, known)
        return issued(_explained(replace(found, tol=limit), clock), net)


def _explained(found: Certificate, clock: Clock) -> Certificate:
    """With a reason just if its bounds are neither tight nor on one side of its tolerance."""
    is_settled = found.upper <= TIGHT * found.lower
    if found.tol is not None:
        is_refuted = exact.from_float(found.lower) > exact.from_sympy(found.tol)
        is_settled = found.keeps_tolerance or is_refuted
    if is_settled or found.sampled:
        return replace(found, reason=None)
    if clock.is_over:
        return replace(found, reason=f"time ran out after {clock.timeout:.3g} s")
    stuck = "the methods have stopped gaining on this target"
    return replace(found, reason=found.reason or stuck)


def certify_accuracy(
    net: Network, accuracy: Accuracy, clock: Clock, room: float = 0.0
) -> Certificate:
    """A certificate whose `keeps_tolerance` says whether the tolerance was proved.

    For `rtol` and `side`, this share of the allowed error must be left at each end of the band.
    """
    target, ranges, tolerance = accuracy
    with clock:
        if not tolerance.is_pointwise:
            return _certify(net, target, ranges, clock.timeout, tolerance.tol, _Effort())
        target = read_target(target, [symbol for symbol, _, _ in ranges], net)
        found = _certified(net, target, ranges, None, clock, _Effort(samples_only=True))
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
    values = _values_for(formula, ranges, tolerance, clock)
    sign = int(values[0] > 0) - int(values[1] < 0)
    allowed, (low, high) = tolerance.allowed_for(formula, sign), band
    least, most = _allowed_between(*values, tolerance)
    middle, radius = (low + high) / 2, exact.from_sympy(high - low) / 2
    if (goal := float_below(radius * least)) > 0:
        centre = formula + middle * allowed
        statement = read_statement(sp.Eq(output, centre, evaluate=False), ranges)
        share = clock.share(1 if least == most else 0.4)
        bounds = _one_output(statement, goal, share, _Effort())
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
    return _allowed_between(*_values_for(formula, ranges, tolerance, clock), tolerance)


def _values_for(
    formula: sp.Expr, ranges: Sequence[Range], tolerance: Tolerance, clock: Clock
) -> tuple[Exact, Exact]:
    return value_range(formula, ranges, clock) if tolerance.rtol else (exact.ZERO, exact.ZERO)


def _allowed_between(low: Exact, high: Exact, tolerance: Tolerance) -> tuple[Exact, Exact]:
    tol, rtol = (exact.from_sympy(size or sp.S.Zero) for size in tolerance[:2])
    return tol + rtol * max(low, -high, exact.ZERO), tol + rtol * max(-low, high)


def value_range(expression: sp.Expr, ranges: Sequence[Range], clock: Clock) -> tuple[Exact, Exact]:
    """Rigorous rational bounds on an expression over a box."""
    statement = read_statement(sp.Le(expression, 0, evaluate=False), ranges)
    require_defined(statement, clock)
    return FormulaRanges(statement.ranges, clock).of(statement.claim.lhs)


def _pairs(net: Network, target: Any, ranges: Sequence[Range]) -> list[tuple[sp.Expr, sp.Expr]]:
    """Each output, with its formula."""
    return list(
        zip(outputs_of(net, ranges), target if net.output_dim > 1 else [target], strict=True)
    )


def _certified(
    net: Network,
    target: Any,
    ranges: tuple[Range, ...],
    tol: sp.Expr | None,
    clock: Clock,
    effort: _Effort,
) -> Certificate:
    pairs = _pairs(net, target, ranges)
    goal = None if tol is None else float_below(exact.from_sympy(tol))
    lower, upper, method, reason = 0.0, 0.0, "", None
    witness = {symbol: low for symbol, low, _ in ranges}
    try:
        for index, (output, own) in enumerate(pairs):
            statement = read_statement(sp.Eq(output, own, evaluate=False), ranges)
            share = clock.share(1 / (len(pairs) - index))
            bounds = _one_output(statement, goal, share, effort)
            with clock.overtime():
                seen, place = bounds.witness()
            if seen > lower or not index:
                lower, witness = seen, {statement.originals[s]: x for s, x in place.items()}
            if bounds.upper > upper or not index:
                upper, method = bounds.upper, bounds.method
                reason = "one output's share of the time ran out" if share.is_over else None
    except OutOfTime:  # Some output has no bound at all.
        upper, method = math.inf, "no method"
    return Certificate(
        lower, upper, witness, target, ranges, method, norm=effort.norm, reason=reason
    )


def _one_output(
    statement: Statement, tol: float | None, clock: Clock, effort: _Effort
) -> ErrorBounds | NormBounds:
    problem, (output, target) = Problem(statement, clock), statement.claim.args
    bounds = (
        ErrorBounds(problem, output, target, tol, effort.persists)
        if effort.norm is sp.oo
        else NormBounds(problem, output, target, tol, int(effort.norm))
    )
    with suppress(OutOfTime), refusing_targets(clock, "certified"):
        require_defined(statement, clock)
        bounds.find(effort.samples_only)
    return bounds
