"""Claims as and/or trees of sign conditions on forms.

Where the tree holds, the claim does. The converse fails only at a power x^y with x <= 0.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import sympy as sp
from sympy.core.relational import Relational
from sympy.logic.boolalg import Boolean

from nnalg.scalars.exact import sign
from nnalg.scalars.gaps.filling import without_gaps
from nnalg.scalars.unevaluated import (
    denied,
    replaced,
    simplified,
    subterms,
    symbols_in,
)
from nnalg.verify.claims.logic import FALSE, TRUE, Junction, junction, leaves, lowered, mapped
from nnalg.verify.real.circuits.circuit import Circuit
from nnalg.verify.real.circuits.forms import Form

_MOST_BRANCHES = 64


@dataclass(frozen=True)
class Sign:
    """form > 0 if `strict`, and else form >= 0."""

    form: Form
    strict: bool


Condition = Sign | Junction


def signs_in(condition: Condition) -> list[Sign]:
    return leaves(condition)


def forms_in(condition: Condition) -> list[Form]:
    return list(dict.fromkeys(leaf.form for leaf in leaves(condition)))


def with_forms(condition: Condition, change: Callable[[Form], Form]) -> Condition:
    return mapped(condition, lambda leaf: _sign(change(leaf.form), leaf.strict))


def narrowed(condition: Condition, bounds: Callable[[Form], tuple[Any, Any]]) -> Condition:
    """What is left of the condition, given a lower and an upper bound for each form."""

    def left_of(leaf: Sign) -> Condition:
        low, high = bounds(leaf.form)
        if low > 0 if leaf.strict else low >= 0:
            return TRUE
        return FALSE if (high <= 0 if leaf.strict else high < 0) else leaf

    return mapped(condition, left_of)


def margin(condition: Condition, value: Callable[[Form], Any]) -> Any:
    """By how much the condition holds: negative where it fails. It works on arrays too."""
    if isinstance(condition, Sign):
        return value(condition.form)
    margins = [margin(part, value) for part in condition.parts]
    return np.min(margins, axis=0) if condition.every else np.max(margins, axis=0)


def translated(claim: Boolean, circuit: Circuit) -> Condition:
    return lowered(claim, lambda relation: _relation(relation, circuit))


def _relation(relation: Relational, circuit: Circuit) -> Condition:
    gap, operator = without_gaps(relation.lhs - relation.rhs, circuit.ranges), relation.rel_op
    if operator not in ("==", "!="):
        return _at_least_zero(gap if ">" in operator else -gap, "=" not in operator, circuit)
    differ = operator == "!="
    if _outermost_choice(gap) is not None:
        return junction(not differ, [_at_least_zero(g, differ, circuit) for g in (gap, -gap)])
    form = circuit.form(gap)
    equation = junction(not differ, [_sign(form, differ), _sign(-form, differ)])
    return junction(True, [equation, _bases_positive(gap, circuit)])


def _at_least_zero(gap: sp.Expr, strict: bool, circuit: Circuit, room: int = _MOST_BRANCHES) -> Any:
    """Splits on the Abs, Max and Min at the top, so that |a - b| <= c keeps a - b smooth."""
    circuit.clock.check()
    if (choice := _outermost_choice(gap)) is not None:
        return _by_cases(gap, choice, strict, circuit)
    for term in sp.Add.make_args(gap):
        weight, core = term.as_coeff_Mul()
        if isinstance(core, sp.Abs | sp.Max | sp.Min) and symbols_in(core):
            options = (core.args[0], -core.args[0]) if isinstance(core, sp.Abs) else core.args
            if len(options) <= room:
                every = isinstance(core, sp.Min) == bool(weight > 0)
                rest, left = gap - term, room // len(options)
                branches = (
                    _at_least_zero(rest + weight * o, strict, circuit, left) for o in options
                )
                return junction(every, branches)
    return junction(True, [_sign(circuit.form(gap), strict), _bases_positive(gap, circuit)])


def _bases_positive(gap: sp.Expr, circuit: Circuit) -> Condition:
    """The form of x^y goes through log(x)."""
    bases = (part.base for part in subterms(gap) if part.is_Pow and symbols_in(part.exp))
    return junction(True, (_sign(circuit.form(base), True) for base in bases))


def _outermost_choice(gap: sp.Expr) -> sp.Piecewise | None:
    choices = [part for part in subterms(gap) if isinstance(part, sp.Piecewise)]
    return choices[-1] if choices else None


def _by_cases(gap: sp.Expr, choice: sp.Piecewise, strict: bool, circuit: Circuit) -> Condition:
    def taking(value: sp.Expr) -> sp.Expr:
        return simplified(replaced(gap, {choice: value}))

    cases: list[Condition] = []
    earlier: list[Condition] = []
    for value, case in choice.args:
        branch = _at_least_zero(taking(value), strict, circuit)
        cases.append(junction(False, [*earlier, translated(denied(case), circuit), branch]))
        earlier.append(translated(case, circuit))
    return junction(True, [*cases, junction(False, earlier)])


def _sign(form: Form, strict: bool) -> Condition:
    if form.terms:
        return Sign(form, strict)
    return TRUE if sign(form.constant) >= strict else FALSE
