"""A condition that only some members of a family need, such as q > 2 past the base case."""

from collections.abc import Iterator

import sympy as sp

from nnalg.algebra.parameters import NoSuchConstruction, SizeFunction

_POSITIVE, _NONNEGATIVE, _WHOLE = map(sp.Integer, range(3))


class needed_from(SizeFunction):
    """`needed_from(k, x, kind)` is 1. Where k >= 0, x must be positive, nonnegative or whole."""

    nargs = 3
    is_positive = True

    @classmethod
    def eval(cls, k: sp.Expr, x: sp.Expr, kind: sp.Expr) -> sp.Expr | None:
        condition = _condition(k, x, kind)
        if condition is sp.false:
            raise NoSuchConstruction("This member of the family does not exist.")
        return sp.S.One if condition is sp.true else None

    def domain(self) -> list[sp.Basic]:
        return [_condition(*self.args)]

    def meaning(self) -> sp.Expr:
        return sp.S.One


def guarded(function: SizeFunction, k: sp.Expr) -> Iterator[sp.Expr]:
    """The conditions of a size function, asked for only where k >= 0."""
    for condition in function.domain():
        if isinstance(condition, sp.Contains):
            yield needed_from(k, condition.args[0], _WHOLE)
        elif condition.is_Relational:
            kind = _POSITIVE if isinstance(condition, sp.Gt | sp.Lt) else _NONNEGATIVE
            yield needed_from(k, condition.gts - condition.lts, kind)


def _condition(k: sp.Expr, x: sp.Expr, kind: sp.Expr) -> sp.Basic:
    if kind == _WHOLE:
        return (k < 0) | sp.Contains(x, sp.S.Integers)
    return (k < 0) | (x > 0 if kind == _POSITIVE else x >= 0)
