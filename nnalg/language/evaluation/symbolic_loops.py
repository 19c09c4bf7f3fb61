"""`sum(f for i in a..b)` and its relatives, where an end is a symbol."""

from functools import cache, partial
from typing import Any

import sympy as sp

from nnalg.algebra.families.repetition import over_range
from nnalg.algebra.network import Network
from nnalg.algebra.nodes import Compose, Stack, Sum
from nnalg.language.evaluation.failures import NeedsNumber
from nnalg.language.evaluation.formulas import arithmetic
from nnalg.language.evaluation.formulas.trace import with_entries
from nnalg.language.evaluation.formulas.unsimplified import (
    Formula,
    Operation,
    built,
    written,
    written_node,
)
from nnalg.language.evaluation.formulas.whole_ranges import (
    WholeRange,
    is_nonnegative,
    is_taken_in_turn,
)
from nnalg.language.evaluation.rules import Names, RuleRunner
from nnalg.language.evaluation.values import describe, scalar
from nnalg.language.syntax.tree import Node
from nnalg.scalars.arrays import OVER_RANGE, Maximum
from nnalg.scalars.unevaluated import node
from nnalg.support import limits
from nnalg.support.errors import NnalgError, brief

_OF_NETWORKS = {"sum": Sum, "stack": Stack, "compose": Compose}
_OF_NUMBERS = {"sum": sp.Sum, "prod": sp.Product, "max": Maximum, "min": Maximum}


def takes_symbols(runner: RuleRunner, whole: Node, local: Names, ends: list[sp.Expr]) -> bool:
    """Whether this generator is kept as one operation over its range."""
    is_rebound = whole.word in local or whole.word in runner.scope.bindings
    is_plain = len(whole.parts) == 2 and len(whole.parts[1].parts) == 1
    if whole.word not in _OF_NETWORKS | _OF_NUMBERS or is_rebound or not is_plain:
        return False
    both = sp.Tuple(*ends)
    return bool(both.free_symbols) and not is_taken_in_turn(both, runner.scope.whole_ranges)


def over_symbolic_range(runner: RuleRunner, whole: Node, local: Names, ends: list[sp.Expr]) -> Any:
    (first, last), (element, loop) = ends, whole.parts
    scope, trace = runner.scope, runner.trace
    for end in ends:
        runner.require_whole(end, "An end of a range")
    facts = {fact: True for fact in ("nonnegative", "positive") if getattr(first, f"is_{fact}")}
    index = sp.Dummy(loop.word, integer=True, **facts)
    with runner.within(WholeRange(index, first, last)), trace.apart() as entries:
        part = runner.run(element, {**local, loop.word: index})
    if isinstance(part, Network) and whole.word in _OF_NETWORKS:
        # An empty sum is the number 0, so it is not left out of a domain as an empty stack is.
        is_ranged = runner.has_variable(gap := last - first) or all(
            s.is_Dummy for s in gap.free_symbols
        )
        if (
            whole.word == "sum"
            and is_ranged
            and not is_nonnegative(last - first, scope.whole_ranges)
        ):
            raise NeedsNumber(
                f"A sum of networks needs at least one, and {brief(first)}..{brief(last)} may be "
                "empty. Start the range of the variable later."
            )
        trace.include_unbound(entries)
        return trace.note_network(over_range(_OF_NETWORKS[whole.word], part, (index, first, last)))
    if whole.word not in _OF_NUMBERS:
        raise NnalgError(f"{whole.word} takes networks, not {describe(part)}.")
    term, kind = scalar(part, f"Each value of {whole.word}"), _OF_NUMBERS[whole.word]
    if kind is not Maximum and not is_nonnegative(last - first + 1, scope.whole_ranges):
        last = arithmetic.applied(sp.Max, last, first - 1)  # sympy would count backwards.
    signed = arithmetic.negative if whole.word == "min" else lambda value: value
    term = with_entries(signed(term), entries)
    return signed(trace.note(built(Formula, _over_range(kind), index, first, last, term)))


@cache
def _over_range(kind: Any) -> Operation:
    def write(index: sp.Symbol, first: Any, last: Any, term: Any) -> sp.Expr:
        return node(kind, written(term), written_node(sp.Tuple, index, first, last))

    return Operation(write, partial(_normal, kind), may_fail=lambda *_: True, binds=True)


def _normal(kind: Any, index: sp.Symbol, first: sp.Expr, last: sp.Expr, term: sp.Expr) -> sp.Expr:
    if first.is_Integer and last.is_Integer and (first <= last or kind is not Maximum):
        limits.require(int(last - first + 1), limits.FORMULA_SIZE, "terms in a formula")
        return OVER_RANGE[kind](*(term.xreplace({index: sp.S(i)}) for i in range(first, last + 1)))
    whole = kind(term, (index, first, last))
    return whole.doit(deep=False) if kind is sp.Sum and term.is_polynomial(index) else whole
