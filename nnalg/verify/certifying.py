"""`certify`: rigorous bounds on the largest error of a network."""

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import sympy as sp

from nnalg.algebra.certificate import Certificate, issued
from nnalg.algebra.network import Network
from nnalg.algebra.parameters import read_real
from nnalg.algebra.targets import read_target, written_formulas
from nnalg.scalars import exact
from nnalg.scalars.exact import Exact
from nnalg.scalars.functions import smooth_names
from nnalg.scalars.ranges import Range, is_rectangle, read_ranges
from nnalg.support.clock import Clock, OutOfTime
from nnalg.support.errors import NnalgError, Undecided
from nnalg.verify.claims.definedness import require_defined
from nnalg.verify.claims.statement import Statement, read_statement
from nnalg.verify.exact_function import require_network
from nnalg.verify.real.enclosures.simplifier import Simplifier
from nnalg.verify.real.error_bounds import ErrorBounds
from nnalg.verify.real.problem import Problem
from nnalg.verify.search.boxes import float_below
from nnalg.verify.search.sampled_error import sampled_certificate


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
        if written_formulas(target):
            found = _certified(net, target, known, limit, clock)
        else:
            found = sampled_certificate(net, target, known)
    return issued(replace(found, tol=limit), net)


def value_range(expression: sp.Expr, ranges: Sequence[Range], clock: Clock) -> tuple[Exact, Exact]:
    """Rigorous rational bounds on an expression over a box."""
    statement = read_statement(sp.Le(expression, 0, evaluate=False), ranges)
    require_defined(statement, clock)
    problem = Problem(statement, clock)
    form = problem.circuit(problem.usual_circuit).form(statement.claim.lhs)
    simplifier = Simplifier(problem.inputs, problem.box(), clock, 1e-6)
    return simplifier.stages.range(simplifier.simplified(form))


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


def _certified(
    net: Network, target: Any, ranges: tuple[Range, ...], tol: sp.Expr | None, clock: Clock
) -> Certificate:
    outputs = net(*(symbol for symbol, _, _ in ranges))
    pairs = list(zip(outputs, target, strict=True)) if net.output_dim > 1 else [(outputs, target)]
    goal = None if tol is None else float_below(exact.from_sympy(tol))
    lower, upper, method = 0.0, 0.0, ""
    witness = {symbol: low for symbol, low, _ in ranges}
    try:
        for index, (output, own) in enumerate(pairs):
            statement = read_statement(sp.Eq(output, own, evaluate=False), ranges)
            bounds = _one_output(statement, goal, clock.share(1 / (len(pairs) - index)))
            with clock.overtime():
                seen, place = bounds.witness()
            if seen > lower or not index:
                lower, witness = seen, {statement.originals[s]: x for s, x in place.items()}
            if bounds.upper > upper or not index:
                upper, method = bounds.upper, bounds.method
    except OutOfTime:  # Some output has no bound at all.
        upper, method = math.inf, "no method"
    return Certificate(lower, upper, witness, target, ranges, method)


def _one_output(statement: Statement, tol: float | None, clock: Clock) -> ErrorBounds:
    output, target = statement.claim.args
    bounds = ErrorBounds(Problem(statement, clock), output, target, tol)
    try:
        with suppress(OutOfTime):
            require_defined(statement, clock)
            bounds.find()
    except Undecided as reason:
        if not clock.is_over:
            raise NnalgError(
                f"The target cannot be certified: {reason}. Write it with + - * /, powers, "
                f"Piecewise, Abs, Max, Min, {', '.join(smooth_names())}."
            ) from None
    return bounds
