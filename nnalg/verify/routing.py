"""Which prover takes a statement."""

from collections.abc import Callable

import sympy as sp

from nnalg.algebra.application import Held
from nnalg.algebra.parameters import SizeFunction
from nnalg.scalars.arrays import OVER_RANGE, Entry, arrays_in
from nnalg.scalars.unevaluated import subterms, symbols_in, tree_size
from nnalg.support.clock import Clock
from nnalg.support.errors import Undecided
from nnalg.verify.certified_bounds import decide_by_certificates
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
    if statement.lemmas:
        from nnalg.verify.parametric import decide_by_lemmas

        if proof := decide_by_lemmas(statement, clock.share(0.3), decide_concrete):
            return proof
    if networks or not statement.ranges:
        verdict = decide_by_certificates(statement, clock)
        return verdict if verdict.status != "unknown" else decide_concrete(statement, clock)
    return _by_either(statement, clock, any(p.is_Pow and symbols_in(p.exp) for p in parts))


def _by_either(statement: Statement, clock: Clock, has_exponents: bool) -> Proof:
    """Either prover may settle a claim about formulas alone. The steps of both are kept."""
    share = clock.share(0.6 if has_exponents else 0.15)
    verdicts = [(_decide_parametric if has_exponents else decide_concrete)(statement, share)]
    later: list[tuple[Callable[[Statement, Clock], Proof], float]] = [(decide_concrete, 1)]
    if not has_exponents:  # If the real prover was cut short, it gets what the other leaves.
        later = [(_decide_parametric, 0.45), *later] if share.is_over else [(_decide_parametric, 1)]
    for prover, fraction in later:
        if verdicts[-1].status == "unknown" and not clock.is_over:
            verdicts.append(prover(statement, clock.share(fraction)))
    if verdicts[-1].status != "unknown":
        return verdicts[-1]
    found = (step for verdict in verdicts[-2:] for step in verdict.steps[:-1])
    return unknown(*dict.fromkeys(found), verdicts[-1].steps[-1])


def _formulas(statement: Statement) -> list[sp.Basic]:
    ends = (end for _, *both in statement.ranges for end in both)
    return [statement.claim, *statement.given, *ends]


def _decide_parametric(statement: Statement, clock: Clock) -> Proof:
    from nnalg.verify.parametric import decide_parametric

    if sum(map(tree_size, _formulas(statement))) > _LARGEST_PARAMETRIC_TREE:
        return unknown("the claim is too long for the methods that take parameters")
    return decide_parametric(statement, clock, decide_concrete)
