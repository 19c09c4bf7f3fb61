"""Comparisons, and the conditions that are built from them.

Exact arithmetic decides a comparison of constants. sympy decides none, since it would round.
"""

import operator
from collections.abc import Iterable
from functools import partial
from typing import Any

import sympy as sp
from sympy.core.relational import Relational
from sympy.logic.boolalg import Boolean

from nnalg.algebra.network import Network
from nnalg.language.evaluation.formulas import simplification
from nnalg.language.evaluation.formulas.unsimplified import (
    Operation,
    Proposition,
    built,
    is_rational_arithmetic,
    normal,
    symbols_of,
    written_node,
)
from nnalg.language.evaluation.operations import paired
from nnalg.language.evaluation.values import (
    Items,
    Outputs,
    describe,
    is_condition,
    is_number_or_formula,
    scalar,
)
from nnalg.scalars import exact
from nnalg.support.errors import NnalgError, Undecided

RELATIONS = {"==": sp.Eq, "!=": sp.Ne, "<": sp.Lt, "<=": sp.Le, ">": sp.Gt, ">=": sp.Ge}
_TESTS = {sign: getattr(operator, name) for sign, name in zip(
    RELATIONS, ("eq", "ne", "lt", "le", "gt", "ge"), strict=True
)}  # fmt: skip


def compare(sign: str, left: Any, right: Any) -> Any:
    if not (is_number_or_formula(left) and is_number_or_formula(right)):
        return _compare_others(sign, left, right)
    return built(Proposition, _COMPARISONS[sign], left, right)


def _compare_others(sign: str, left: Any, right: Any) -> Any:
    if isinstance(left, Network) and isinstance(right, Network):
        if sign != "==":
            raise NnalgError(f"Networks have no {sign}. Compare their values: a(x) {sign} b(x).")
        from nnalg.verify.claims.equivalence import equivalent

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
    return scalar(right if is_number_or_formula(left) else left, f"A side of {sign}")


def condition(value: Any, role: str) -> Any:
    """The value, which must be a condition."""
    if not is_condition(value):
        raise NnalgError(f"{role} must be a comparison such as a <= b, not {describe(value)}.")
    return value


def truth(value: Any) -> bool | None:
    """Whether a condition holds; None if that depends on symbols, or on a tie that stays open."""
    if isinstance(value, Proposition) and not value.symbols:
        value = value.normal()
    return True if value is sp.true else False if value is sp.false else None


def joined(word: str, values: Iterable[Any]) -> Any:
    """Conditions that have all been evaluated, under `and` or `or`."""
    conditions = [condition(value, f"Each side of {word}") for value in values]
    neutral = word == "and"
    for decisive in (c for c in conditions if truth(c) is (not neutral)):
        return decisive
    kept = [c for c in conditions if truth(c) is None or not _is_evident(c)]
    if len(kept) > 1:
        return built(Proposition, JUNCTIONS[word], *kept)
    return kept[0] if kept else sp.S(neutral)


def negated(value: Any) -> Any:
    claim = condition(value, "What follows not")
    if truth(claim) is not None and _is_evident(claim):
        return sp.S(not truth(claim))
    return built(Proposition, _NEGATION, claim)


def _is_evident(decided: Any) -> bool:
    """Whether it compares rational numbers. Any other is left in the claim, for the prover."""
    return not isinstance(decided, Proposition) or is_rational_arithmetic(decided)


def _relation(sign: str, left: sp.Expr, right: sp.Expr) -> Boolean:
    if left.is_number and right.is_number:
        try:
            return sp.true if _TESTS[sign](_order(left, right), 0) else sp.false
        except Undecided:
            pass
    return RELATIONS[sign](left, right, evaluate=False)


def _order(left: sp.Expr, right: sp.Expr) -> int:
    """The sign of left - right; for complex numbers, 0 only if they are equal."""
    if left.is_Integer and right.is_Integer:
        return int(left.p > right.p) - int(left.p < right.p)
    if left == right:
        return 0
    if simplification.is_infinite(left) or simplification.is_infinite(right):
        return 1 if left is sp.oo or right is sp.S.NegativeInfinity else -1
    gap = exact.from_sympy(left) - exact.from_sympy(right)
    if not exact.is_complex(gap):
        return exact.sign(gap)
    real, imaginary = map(exact.from_sympy, exact.to_sympy(gap).as_real_imag())
    return exact.sign(real) or exact.sign(imaginary)


def _validate_sides(sign: str, *sides: Any) -> None:
    for side in sides if sign not in ("==", "!=") else ():
        if not isinstance(side, sp.Rational) and not symbols_of(side):
            simplification.require_real(normal(side))


_COMPARISONS = {
    sign: Operation(
        partial(written_node, head), partial(_relation, sign), partial(_validate_sides, sign)
    )
    for sign, head in RELATIONS.items()
}
JUNCTIONS = {
    "and": Operation(partial(written_node, sp.And), sp.And),
    "or": Operation(partial(written_node, sp.Or), sp.Or),
}
_NEGATION = Operation(
    partial(written_node, sp.Not),
    lambda claim: claim.negated if isinstance(claim, Relational) else sp.Not(claim),
)
