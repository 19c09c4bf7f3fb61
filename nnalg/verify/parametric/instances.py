"""A problem at particular values of its parameters."""

import math
from collections.abc import Iterator
from itertools import product

import sympy as sp

from nnalg.support import limits
from nnalg.support.clock import Clock
from nnalg.verify.claims.statement import Statement
from nnalg.verify.parametric.counterexamples import restricted
from nnalg.verify.parametric.parametric_problem import ParametricProblem, is_plain_bound
from nnalg.verify.parametric.substitution import SymbolValues, filled


def instance(
    problem: ParametricProblem, point: SymbolValues, clock: Clock
) -> ParametricProblem | None:
    """None if the point is outside the domain."""
    hypotheses = restricted(problem.hypotheses, point, clock)
    if hypotheses is None:
        return None
    claim = filled(problem.claim, point, clock)
    return ParametricProblem(claim, tuple(s for s in problem.symbols if s not in point), hypotheses)


def bounded_integers(problem: ParametricProblem) -> dict[sp.Symbol, range]:
    """The integer symbols that take few enough values to list."""
    ends = {symbol: problem.bounds[symbol] for symbol in problem.integers}
    finite = {s: b for s, b in ends.items() if b.low.is_finite and b.high.is_finite}
    if math.prod(bounds.high - bounds.low + 1 for bounds in finite.values()) > limits.INSTANCES:
        return {}
    return {symbol: range(bounds.low, bounds.high + 1) for symbol, bounds in finite.items()}


def listed(ranges: dict[sp.Symbol, range]) -> Iterator[SymbolValues]:
    for values in product(*ranges.values()):
        yield dict(zip(ranges, map(sp.Integer, values), strict=True))


def as_statement(problem: ParametricProblem) -> Statement:
    """For the prover of claims without parameters, which works best from ranges."""
    return Statement(
        problem.claim,
        tuple((symbol, bounds.low, bounds.high) for symbol, bounds in problem.bounds.items()),
        tuple(h for h in problem.hypotheses if not is_plain_bound(h)),
        {symbol: symbol for symbol in problem.symbols},
    )
