"""The reader's rules for conditions. Each becomes and/or over comparisons of two numbers."""

from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any

import sympy as sp
from sympy.logic.boolalg import Boolean

from nnalg.scalars.unevaluated import after, denied, formula_text, node
from nnalg.support.errors import NnalgError, Undecided

CONNECTIVES = (sp.Not, sp.Implies, sp.Equivalent, sp.Xor, sp.Nand, sp.Nor)

_INFINITIES = {sp.oo: 1, -sp.oo: -1}
_LEAST_MEMBERS = {sp.Naturals0: 0, sp.Naturals: 1}


def connected(kind: Any, parts: Sequence[Boolean]) -> Boolean:
    if kind is sp.Implies:
        return node(sp.Or, denied(parts[0]), parts[1])
    if kind is sp.Equivalent:
        return node(sp.Or, node(sp.And, *parts), node(sp.And, *map(denied, parts)))
    if kind is sp.Xor:
        return reduce(lambda first, second: node(sp.ITE, first, denied(second), second), parts)
    return denied(
        parts[0] if kind is sp.Not else node(sp.And if kind is sp.Nand else sp.Or, *parts)
    )


def compared(kind: Any, left: sp.Basic, right: sp.Basic) -> Boolean:
    """Tuples are equal if all their entries are. An infinite side only asks for the other one."""
    if isinstance(left, sp.Tuple) or isinstance(right, sp.Tuple):
        return _entry_by_entry(kind, left, right)
    if not (isinstance(left, sp.Expr) and isinstance(right, sp.Expr)):
        raise Undecided(f"{formula_text(node(kind, left, right))} does not compare two numbers")
    ranks = [_INFINITIES.get(side, 0) for side in (left, right)]
    if any(ranks):
        finite = (side for side, rank in zip((left, right), ranks, strict=True) if not rank)
        return after(kind(*ranks), *(node(kind, side, 0) for side in finite))
    return node(kind, left, right)


def membership(value: sp.Expr, members: Any, read: Callable[[sp.Basic], sp.Expr]) -> Boolean:
    def at_least(low: sp.Expr, is_open: bool = False) -> Boolean:
        return compared(sp.Gt if is_open else sp.Ge, value, read(sp.S(low)))

    def at_most(high: sp.Expr, is_open: bool = False) -> Boolean:
        return compared(sp.Lt if is_open else sp.Le, value, read(high))

    def is_in(inner: sp.Set) -> Boolean:
        return membership(value, inner, read)

    if members is sp.Integers:
        return node(sp.Contains, value, members)
    if members is sp.Reals:
        return node(sp.Eq, node(sp.im, value), 0)
    if members in _LEAST_MEMBERS:
        return node(sp.And, is_in(sp.Integers), at_least(_LEAST_MEMBERS[members]))
    if isinstance(members, sp.Range) and members.step == 1:
        ends = at_least(members.start), at_most(members.stop, True)
        return node(sp.And, is_in(sp.Integers), *ends)
    if isinstance(members, sp.Interval):
        ends = at_least(members.start, members.left_open), at_most(members.end, members.right_open)
        return node(sp.And, *ends)
    if isinstance(members, sp.FiniteSet):
        return node(sp.Or, *(compared(sp.Eq, value, read(member)) for member in members.args))
    if isinstance(members, sp.Union | sp.Intersection):
        return node(sp.Or if members.is_Union else sp.And, *map(is_in, members.args))
    if isinstance(members, sp.Complement):
        return node(sp.And, is_in(members.args[0]), denied(is_in(members.args[1])))
    raise Undecided(f"the set {formula_text(members)} is outside what the methods can bound")


def _entry_by_entry(kind: Any, left: sp.Basic, right: sp.Basic) -> Boolean:
    lefts, rights = (side.args if isinstance(side, sp.Tuple) else [side] for side in (left, right))
    if len(lefts) == len(rights) and kind in (sp.Eq, sp.Ne):
        pairs = [compared(kind, *pair) for pair in zip(lefts, rights, strict=True)]
        # Both tuples are evaluated whole, whichever entry settles the comparison.
        return after(node(sp.And if kind is sp.Eq else sp.Or, *pairs), *lefts, *rights)
    text = formula_text(node(kind, left, right))
    if len(lefts) != len(rights):
        raise NnalgError(f"Dimensions {len(lefts)} and {len(rights)} do not match in {text}.")
    raise NnalgError(f"Tuples have no order, so {text} has no meaning. Compare their entries.")
