"""A problem at particular values of its parameters."""

import math
from collections.abc import Iterator
from dataclasses import replace
from itertools import product

import sympy as sp

from nnalg.scalars.arrays import Entry, entry_symbol
from nnalg.scalars.unevaluated import replaced, substitute, subterms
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
    symbols = tuple(symbol for symbol in problem.symbols if symbol not in point)
    return with_entries_listed(
        replace(problem, claim=claim, symbols=symbols, hypotheses=hypotheses)
    )


def with_entries_listed(problem: ParametricProblem) -> ParametricProblem:
    """The problem with a symbol for each entry of an array, if all indices are numbers."""
    parts = (problem.claim, *problem.hypotheses)
    entries = [part for part in subterms(*parts) if isinstance(part, Entry)]
    if not entries or not all(index.is_Integer for entry in entries for index in entry.indices):
        return problem
    entries.sort(key=lambda entry: (entry.array.name, entry.indices))
    symbols = {entry: entry_symbol(entry.array, entry.indices) for entry in entries}
    each = (
        substitute(replaced(hypothesis, symbols), {entry.array: symbol})
        for entry, symbol in symbols.items()
        for hypothesis in problem.each_entry(entry.array)
    )
    claim, *hypotheses = (replaced(part, symbols) for part in parts)
    return replace(
        problem,
        claim=claim,
        symbols=(*problem.symbols, *symbols.values()),
        hypotheses=(*hypotheses, *each),
    )


def bounded_integers(problem: ParametricProblem) -> dict[sp.Symbol, range]:
    """The integer symbols that take few enough values to list."""
    ends = {symbol: problem.bounds[symbol] for symbol in problem.scalar_integers}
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
