"""Which prover takes a statement."""

import sympy as sp

from nnalg.algebra.application import Held
from nnalg.algebra.parameters import SizeFunction
from nnalg.scalars.arrays import OVER_RANGE, Entry, arrays_in
from nnalg.scalars.unevaluated import subterms, symbols_in, tree_size
from nnalg.support.clock import Clock
from nnalg.support.errors import Undecided
from nnalg.verify.claims.statement import Statement
from nnalg.verify.proof import Proof, proved, unknown
from nnalg.verify.real.decision import decide_concrete

_INDEXED = (*OVER_RANGE, Entry, sp.Contains)
_DISCRETE = (SizeFunction, sp.ceiling, sp.floor, sp.binomial, sp.Contains)
#: The parametric prover lets sympy rebuild formulas, which walks them as trees.
_LARGEST_PARAMETRIC_TREE = 200_000


def search(statement: Statement, clock: Clock) -> Proof:
    """A verdict that takes the claim to be defined on its domain, which may be empty."""
    if statement.claim is sp.true or any(given is sp.false for given in statement.given):
        return proved("exact evaluation", "The claim is true wherever it has a value.")
    try:
        return _routed(statement, clock)
    except Undecided as reason:
        return unknown(str(reason))


def _routed(statement: Statement, clock: Clock) -> Proof:
    if statement.is_complex:
        if arrays_in(*_formulas(statement)):
            return unknown("in a complex claim, the index of an array must be a number")
        from nnalg.verify.complex import decide_complex

        return decide_complex(statement, clock)
    parts = list(subterms(*_formulas(statement)))
    networks = [part.net for part in parts if isinstance(part, Held)]
    is_discrete = any(symbol.is_integer for symbol in statement.symbols) or any(
        isinstance(part, _INDEXED) or (isinstance(part, _DISCRETE) and symbols_in(part))
        for part in parts
    )
    if is_discrete or any(net.free_symbols for net in networks):
        return _decide_parametric(statement, clock)
    if networks or not statement.ranges:
        return decide_concrete(statement, clock)
    # Either prover may settle a claim about formulas alone.
    provers = [decide_concrete, _decide_parametric]
    if any(part.is_Pow and symbols_in(part.exp) for part in parts):
        provers.reverse()
    if (first := provers[0](statement, clock.share(0.6))).status != "unknown":
        return first
    if (second := provers[1](statement, clock)).status != "unknown":
        return second
    return unknown(*dict.fromkeys([*first.steps[:-1], *second.steps]))  # Keep the bounds of both.


def _formulas(statement: Statement) -> list[sp.Basic]:
    ends = (end for _, *both in statement.ranges for end in both)
    return [statement.claim, *statement.given, *ends]


def _decide_parametric(statement: Statement, clock: Clock) -> Proof:
    from nnalg.verify.parametric import decide_parametric

    if sum(map(tree_size, _formulas(statement))) > _LARGEST_PARAMETRIC_TREE:
        return unknown("the claim is too long for the methods that take parameters")
    return decide_parametric(statement, clock, decide_concrete)
