"""Making sure that every function in a claim or target is defined on the whole domain."""

from collections.abc import Iterator
from dataclasses import replace

import sympy as sp

from nnalg.scalars import exact
from nnalg.scalars.functions import FUNCTIONS
from nnalg.support.clock import Clock
from nnalg.support.errors import NnalgError, Undecided, brief
from nnalg.verify.claims.exact_point import Point
from nnalg.verify.claims.statement import Statement
from nnalg.verify.proof import Proof, point_text
from nnalg.verify.real.decision import decide_concrete

_BISECTIONS = 64


def require_defined(statement: Statement, clock: Clock) -> None:
    """Raises `NnalgError` with a point where the claim is undefined, or else `Undecided`."""
    for part, need, guards in dict.fromkeys(_needs(statement.claim, ())):
        here = replace(statement, given=(*statement.given, *guards))
        if isinstance(need, sp.Ne):
            _require_nonzero(part, need.lhs, here, clock)
        elif not (verdict := decide_concrete(replace(here, claim=need), clock)):
            if part.is_Pow and part.exp.free_symbols and _is_real_at(part, verdict):
                raise Undecided(f"{brief(part)} can be bounded only where its base is positive")
            _judge(part, verdict)


def _is_real_at(part: sp.Expr, verdict: Proof) -> bool:
    return bool(part.xreplace(verdict.counterexample or {}).is_real)


def _needs(
    part: sp.Basic, guards: tuple[sp.Basic, ...]
) -> Iterator[tuple[sp.Expr, sp.Basic, tuple[sp.Basic, ...]]]:
    """Each partial function, inner ones first, with what its argument must satisfy, and when."""
    if isinstance(part, sp.Piecewise):
        for value, case in part.args:
            yield from _needs(case, guards)
            yield from _needs(value, (*guards, case))
            guards = (*guards, ~case)
        if part.args[-1].cond != sp.true:
            yield part, sp.false, guards
        return
    for argument in part.args:
        yield from _needs(argument, guards)
    row = FUNCTIONS.get(part.func)
    is_known = isinstance(part, sp.Abs) or (row and row.has_real_bounds)
    if isinstance(part, sp.Function) and part.free_symbols and not is_known:
        # It might cancel from the claim, and take its undefined points with it.
        raise Undecided(f"{brief(part)} is outside what the methods can bound")
    if row and part.free_symbols and (need := row.real_domain(*part.args)) is not sp.true:
        yield part, need, guards
    elif part.is_Pow and part.base.free_symbols and not (part.exp.is_Integer and part.exp >= 0):
        # A varying exponent, even a whole one, is bounded through log(base).
        allows_zero = part.exp.is_number and part.exp.is_positive
        relation = sp.Ne if part.exp.is_Integer else sp.Ge if allows_zero else sp.Gt
        yield part, relation(part.base, 0, evaluate=False), guards


def _judge(part: sp.Expr, verdict: Proof) -> None:
    if verdict.counterexample is not None:
        raise _undefined(part, f"at {point_text(verdict.counterexample)}")
    if not verdict:
        raise Undecided(f"{brief(part)} could not be shown to be defined: {verdict.steps[-1]}")


def _undefined(part: sp.Expr, where: str) -> NnalgError:
    return NnalgError(f"{brief(part)} is undefined {where}. Choose a range without that point.")


def _require_nonzero(part: sp.Expr, divisor: sp.Expr, statement: Statement, clock: Clock) -> None:
    sides = []
    for relation in (sp.Gt, sp.Lt):
        claim = relation(divisor, 0, evaluate=False)
        verdict = decide_concrete(replace(statement, claim=claim), clock.share(0.3))
        if verdict:
            return
        if verdict.counterexample is not None:
            sides.append({s: exact.from_sympy(v) for s, v in verdict.counterexample.items()})
    if len(sides) == 2:
        _refuse_a_crossing(part, divisor, statement, *sides)
    _judge(
        part, decide_concrete(replace(statement, claim=sp.Ne(divisor, 0, evaluate=False)), clock)
    )


def _refuse_a_crossing(
    part: sp.Expr,
    divisor: sp.Expr,
    statement: Statement,
    below: dict[sp.Symbol, exact.Exact],
    above: dict[sp.Symbol, exact.Exact],
) -> None:
    """The divisor is zero somewhere between two points. Bisection names the place."""
    for place in (below, above):
        if not Point(place).sign(divisor):
            raise _undefined(
                part, f"at {point_text({s: exact.to_sympy(x) for s, x in place.items()})}"
            )
    for _ in range(_BISECTIONS):
        middle = {symbol: (below[symbol] + above[symbol]) / 2 for symbol in below}
        below, above = (middle, above) if Point(middle).sign(divisor) < 0 else (below, middle)
    # A condition such as x != 0 may cut out just that place.
    excluded = any(c.has(sp.Ne, sp.Or, sp.Not, sp.Abs, sp.Pow) for c in statement.given)
    if not excluded and all(map(Point(above).holds, statement.given)):
        near = ", ".join(f"{s} = {round(exact.to_float(x), 12):.10g}" for s, x in above.items())
        raise _undefined(part, f"at about {near}")
