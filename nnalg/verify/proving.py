"""`prove`: checking the domain, and sending the claim to the right methods."""

from dataclasses import replace
from typing import Any

import sympy as sp
from sympy.core.assumptions import check_assumptions

from nnalg.algebra.application import Held
from nnalg.algebra.parameters import SizeFunction
from nnalg.scalars.ranges import is_rectangle
from nnalg.support.clock import Clock
from nnalg.support.errors import NnalgError, Undecided
from nnalg.verify.claims.definedness import require_defined
from nnalg.verify.claims.equivalence import Equivalent, input_symbols, spelled_out
from nnalg.verify.claims.statement import Statement, read_statement
from nnalg.verify.proof import Proof, point_text, proved, unknown
from nnalg.verify.real.decision import decide_concrete

_DISCRETE = (SizeFunction, sp.ceiling, sp.floor, sp.factorial, sp.Sum, sp.Mod, sp.binomial)


def prove(claim: Any, *ranges: Any, given: Any = (), timeout: float = 60) -> Proof:
    """Decide whether a claim holds for all values of its symbols.

    Each range is `(x, low, high)`. A symbol with no range takes every value that its assumptions
    allow. `given` lists further conditions. The result's `status` is "proved", "refuted" (with a
    `counterexample`) or "unknown", and `explain()` gives the reasons.
    """
    with Clock(timeout, "Proving") as clock:
        statement = read_statement(claim, ranges, given)
        inputs = input_symbols(statement.claim, statement.ranges[: len(ranges)])
        try:
            verdict = _by_weights(statement) or _decide(spelled_out(statement, inputs), clock)
        except Undecided as reason:
            verdict = unknown(str(reason))
    if inputs:
        step = f"The ranges of {', '.join(map(str, inputs))} are those of the inputs, in order."
        verdict = replace(verdict, steps=(step, *verdict.steps))
    point = verdict.counterexample
    if point is not None:
        point = {statement.originals.get(s, _plain(s)): value for s, value in point.items()}
        if any(check_assumptions(value, against=s) is False for s, value in point.items()):
            verdict = unknown(f"it fails at {point_text(point)}, which the assumptions exclude")
            point = None
    return replace(verdict, counterexample=point, statement=str(statement))


def _plain(symbol: sp.Symbol) -> sp.Symbol:
    """An input that the claim did not name is reported under a symbol with no assumptions."""
    return sp.Symbol(symbol.name)


def _by_weights(statement: Statement) -> Proof | None:
    claim, has_domain = statement.claim, statement.ranges or statement.given
    if isinstance(claim, Equivalent) and not has_domain and claim.has_equal_weights():
        return proved("equal weights", "Both lower, exactly, to the same weights and biases.")
    return None


def _decide(statement: Statement, clock: Clock) -> Proof:
    everything = sp.Tuple(statement.claim, *statement.given, *statement.ranges)
    networks = [held.net for held in everything.atoms(Held)]
    if any(map(is_rectangle, statement.ranges)) or any(net.is_complex for net in networks):
        from nnalg.verify.complex import decide_complex

        return decide_complex(statement, clock)
    has_parameters = any(net.free_symbols for net in networks)
    is_discrete = any(symbol.is_integer for symbol in statement.symbols) or any(
        part.free_symbols for part in everything.atoms(*_DISCRETE)
    )
    if has_parameters or is_discrete:
        return _decide_symbolic(statement, clock)
    if networks or not statement.ranges:
        return _decide_real(statement, clock)
    # Either prover may settle a claim about formulas alone.
    provers = [_decide_real, _decide_symbolic]
    if any(power.exp.free_symbols for power in everything.atoms(sp.Pow)):
        provers.reverse()
    verdict = provers[0](statement, clock.share(0.6))
    return verdict if verdict.status != "unknown" else provers[1](statement, clock)


def _decide_real(statement: Statement, clock: Clock) -> Proof:
    _require_nonempty(statement, clock)
    try:
        require_defined(statement, clock)
    except Undecided as reason:
        return unknown(str(reason))
    return decide_concrete(statement, clock)


def _decide_symbolic(statement: Statement, clock: Clock) -> Proof:
    from nnalg.verify.parametric import decide_symbolic

    return decide_symbolic(statement, clock, decide_concrete)


def _require_nonempty(statement: Statement, clock: Clock) -> None:
    is_a_box = not statement.given and not any(
        sp.Tuple(*r[1:]).free_symbols for r in statement.ranges
    )
    if not is_a_box and decide_concrete(replace(statement, claim=sp.false), clock.share(0.5)):
        raise NnalgError(
            f"The domain is empty: no point has {statement.domain_text()}. Every claim would hold "
            "there, so check the ranges and given."
        )
