"""Comparisons and the conditions that are built from them.

A comparison stays unevaluated, because sympy would decide it from rounded values. `settled`
decides one between constants, exactly.
"""

import operator
from collections.abc import Iterable
from typing import Any

import sympy as sp
from sympy.core.relational import Relational
from sympy.logic.boolalg import Boolean

from nnalg.algebra.network import Network
from nnalg.language.evaluation import arithmetic
from nnalg.language.evaluation.operations import paired
from nnalg.language.evaluation.values import Items, Outputs, describe, is_condition, scalar
from nnalg.scalars import exact
from nnalg.support.errors import NnalgError, Undecided, brief

RELATIONS = {"==": sp.Eq, "!=": sp.Ne, "<": sp.Lt, "<=": sp.Le, ">": sp.Gt, ">=": sp.Ge}
_TESTS = {sign: getattr(operator, name) for sign, name in zip(
    RELATIONS, ("eq", "ne", "lt", "le", "gt", "ge"), strict=True
)}  # fmt: skip


def compare(sign: str, left: Any, right: Any) -> Boolean:
    if not (isinstance(left, sp.Expr) and isinstance(right, sp.Expr)):
        return _compare_others(sign, left, right)
    if sign not in ("==", "!="):
        for side in (left, right):
            if side.is_number and arithmetic.is_complex(side):
                raise NnalgError(f"{brief(side)} is complex, so it has no order. Compare its abs.")
    return RELATIONS[sign](left, right, evaluate=False)


def _compare_others(sign: str, left: Any, right: Any) -> Boolean:
    if isinstance(left, Network) and isinstance(right, Network):
        if sign != "==":
            raise NnalgError(f"Networks have no {sign}. Compare their values: a(x) {sign} b(x).")
        from nnalg.verify import equivalent

        return equivalent(left, right)
    are_lists = isinstance(left, Items) and isinstance(right, Items)
    has_outputs = isinstance(left, Outputs) or isinstance(right, Outputs)
    if sign == "!=" and (are_lists or has_outputs):
        return negated(compare("==", left, right))
    if sign == "==" and are_lists and not has_outputs and len(left) != len(right):
        return sp.false
    if has_outputs or (are_lists and sign == "=="):
        return joined("and", (compare(sign, *pair) for pair in paired(left, right)))
    if isinstance(left, str) and isinstance(right, str) and sign in ("==", "!="):
        return sp.true if _TESTS[sign](left, right) else sp.false
    odd = right if isinstance(left, sp.Expr) else left
    return scalar(odd, f"A side of {sign}")


def condition(value: Any, role: str) -> Boolean:
    """The value, which must be a condition, with a comparison of constants decided."""
    if not is_condition(value):
        raise NnalgError(f"{role} must be a comparison such as a <= b, not {describe(value)}.")
    return settled(value)


def settled(claim: Boolean) -> Boolean:
    """`sp.true` or `sp.false` for a comparison of constants that exact arithmetic decides."""
    if not isinstance(claim, Relational) or not all(side.is_number for side in claim.args):
        return claim
    try:
        return sp.true if _TESTS[claim.rel_op](_order(*claim.args), 0) else sp.false
    except Undecided:
        return claim


def joined(word: str, values: Iterable[Any]) -> Boolean:
    """The conditions under `and` or `or`."""
    conditions = [condition(value, f"Each side of {word}") for value in values]
    return (sp.And if word == "and" else sp.Or)(*conditions)


def negated(value: Any) -> Boolean:
    claim = condition(value, "What follows not")
    return claim.negated if isinstance(claim, Relational) else sp.Not(claim)


def _order(left: sp.Expr, right: sp.Expr) -> int:
    """The sign of left - right; for complex numbers, 0 only if they are equal."""
    if left.is_Integer and right.is_Integer:
        return int(left.p > right.p) - int(left.p < right.p)
    if left == right:
        return 0
    if arithmetic.is_infinite(left) or arithmetic.is_infinite(right):
        return 1 if left is sp.oo or right is sp.S.NegativeInfinity else -1
    gap = exact.from_sympy(left) - exact.from_sympy(right)
    if not exact.is_complex(gap):
        return exact.sign(gap)
    real, imaginary = map(exact.from_sympy, exact.to_sympy(gap).as_real_imag())
    return exact.sign(real) or exact.sign(imaginary)
