"""Claims as and/or trees of sign conditions on forms."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import sympy as sp
from sympy.logic.boolalg import Boolean, BooleanFunction

from nnalg.scalars.exact import sign
from nnalg.support.errors import Undecided, brief
from nnalg.verify.claims.exact_point import infinite_side
from nnalg.verify.real.circuits.circuit import Circuit
from nnalg.verify.real.circuits.forms import Form

_MOST_BRANCHES = 64


@dataclass(frozen=True)
class Sign:
    """form > 0 if `strict`, and else form >= 0."""

    form: Form
    strict: bool


@dataclass(frozen=True)
class Group:
    """All of the parts if `every`, and else any of them."""

    every: bool
    parts: tuple[Condition, ...]


Condition = Sign | Group
TRUE, FALSE = Group(True, ()), Group(False, ())


def group(every: bool, parts: Iterable[Condition]) -> Condition:
    kept: dict[Condition, None] = {}
    for part in parts:
        if isinstance(part, Group) and part.every == every:
            kept |= dict.fromkeys(part.parts)
        elif part == (FALSE if every else TRUE):
            return part
        else:
            kept[part] = None
    return next(iter(kept)) if len(kept) == 1 else Group(every, tuple(kept))


def signs_in(condition: Condition) -> list[Sign]:
    if isinstance(condition, Sign):
        return [condition]
    return list(dict.fromkeys(leaf for part in condition.parts for leaf in signs_in(part)))


def forms_in(condition: Condition) -> list[Form]:
    return list(dict.fromkeys(leaf.form for leaf in signs_in(condition)))


def with_forms(condition: Condition, change: Callable[[Form], Form]) -> Condition:
    if isinstance(condition, Sign):
        return _sign(change(condition.form), condition.strict)
    return group(condition.every, (with_forms(part, change) for part in condition.parts))


def narrowed(condition: Condition, bounds: Callable[[Form], tuple[Any, Any]]) -> Condition:
    """What is left of the condition, given a lower and an upper bound for each form."""
    if isinstance(condition, Group):
        return group(condition.every, (narrowed(part, bounds) for part in condition.parts))
    low, high = bounds(condition.form)
    if low > 0 if condition.strict else low >= 0:
        return TRUE
    return FALSE if (high <= 0 if condition.strict else high < 0) else condition


def margin(condition: Condition, value: Callable[[Form], Any]) -> Any:
    """By how much the condition holds: negative where it fails. It works on arrays too."""
    if isinstance(condition, Sign):
        return value(condition.form)
    margins = [margin(part, value) for part in condition.parts]
    return np.min(margins, axis=0) if condition.every else np.max(margins, axis=0)


def translated(claim: Boolean, circuit: Circuit, holds: bool = True) -> Condition:
    """The claim, or its denial if not `holds`."""
    if claim in (sp.true, sp.false):
        return TRUE if bool(claim) == holds else FALSE
    if isinstance(claim, sp.Not):
        return translated(claim.args[0], circuit, not holds)
    if isinstance(claim, sp.And | sp.Or):
        every = isinstance(claim, sp.And) == holds
        return group(every, (translated(part, circuit, holds) for part in claim.args))
    if isinstance(claim, BooleanFunction) and not claim.is_Relational:
        return translated(claim.to_nnf(simplify=False), circuit, holds)
    if not claim.is_Relational:
        raise Undecided(f"{brief(claim)} is not built from equations and inequalities")
    relation = claim.rel_op if holds else _DENIALS[claim.rel_op]
    gap = claim.lhs - claim.rhs
    if relation in ("==", "!="):
        differ = relation == "!="
        if gap.has(sp.Piecewise):
            return group(not differ, [_at_least_zero(g, differ, circuit) for g in (gap, -gap)])
        form = circuit.form(gap)
        return group(not differ, [_sign(form, differ), _sign(-form, differ)])
    return _at_least_zero(gap if ">" in relation else -gap, "=" not in relation, circuit)


_DENIALS = {"==": "!=", "!=": "==", "<": ">=", ">=": "<", ">": "<=", "<=": ">"}


def _at_least_zero(gap: sp.Expr, strict: bool, circuit: Circuit, room: int = _MOST_BRANCHES) -> Any:
    """Splits on the Abs, Max and Min at the top, so that |a - b| <= c keeps a - b smooth."""
    if (side := infinite_side(gap)) or gap.is_infinite:
        return TRUE if side > 0 else FALSE
    if gap.has(sp.Piecewise):
        return _by_cases(gap, strict, circuit)
    terms = sp.Add.make_args(gap)
    for term in terms:
        weight, core = term.as_independent(*term.free_symbols, as_Add=False)
        if isinstance(core, sp.Abs | sp.Max | sp.Min) and weight.is_Rational:
            options = (core.args[0], -core.args[0]) if isinstance(core, sp.Abs) else core.args
            if len(options) <= room:
                every = isinstance(core, sp.Min) == bool(weight > 0)
                rest, left = gap - term, room // len(options)
                branches = (
                    _at_least_zero(rest + weight * o, strict, circuit, left) for o in options
                )
                return group(every, branches)
    return _sign(circuit.form(gap), strict)


def _by_cases(gap: sp.Expr, strict: bool, circuit: Circuit) -> Condition:
    choice = next(part for part in sp.preorder_traversal(gap) if isinstance(part, sp.Piecewise))
    cases: list[Condition] = []
    earlier: list[Condition] = []
    for value, case in choice.args:
        branch = _at_least_zero(gap.xreplace({choice: value}), strict, circuit)
        cases.append(group(False, [*earlier, translated(case, circuit, holds=False), branch]))
        earlier.append(translated(case, circuit))
    return group(True, [*cases, group(False, earlier)])


def _sign(form: Form, strict: bool) -> Condition:
    if form.terms:
        return Sign(form, strict)
    return TRUE if sign(form.constant) >= strict else FALSE
