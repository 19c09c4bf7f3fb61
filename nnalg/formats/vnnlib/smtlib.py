"""The assertions of a VNN-LIB text, which is SMT-LIB, as a sympy condition that is not simplified.

It consists of And, Or, <, <=, true and false: each `not` is moved down to the comparisons.
"""

import re
from collections.abc import Iterable, Iterator
from decimal import Decimal
from functools import cache
from typing import Any

import sympy as sp
import z3
from sympy.logic.boolalg import Boolean

from nnalg.scalars.unevaluated import node, simplified
from nnalg.support import limits
from nnalg.support.errors import NnalgError, brief

_TOKEN = re.compile(r';.*|"[^"]*"|\|[^|]*\||[()\n]|[^\s();"|]+|\S')
_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d{1,3})?", re.ASCII)
_VARIABLE = re.compile(r"[XY]_(0|[1-9]\d{0,8})", re.ASCII)
_COMMANDS = ("assert", "declare-const", "declare-fun")
_SKIPPED = ("check-sat", "exit", "get-model", "get-value", "set-info", "set-logic")
_WORDS = frozenset(["and", "or", "not", "=>", "true", "false", "Real", "<=", ">=", *"<>=+-*/"])

_BELOW, _ABOVE = (z3.Z3_OP_LE, z3.Z3_OP_LT), (z3.Z3_OP_GE, z3.Z3_OP_GT)


@cache
def variable(name: str) -> sp.Symbol:
    return sp.Symbol(name, real=True)


def joined(kind: Any, conditions: Iterable[Boolean]) -> Boolean:
    """`sp.And` or `sp.Or` of any number of conditions, without sympy's sorting and simplifying."""
    parts = tuple(conditions)
    return node(kind, *parts) if len(parts) > 1 else parts[0] if parts else kind.identity


def read_assertions(text: str) -> tuple[set[str], Boolean]:
    """The names of the variables, and all that is asserted of them."""
    words = list(_allowed_tokens(text))
    try:
        assertions = z3.parse_smt2_string(" ".join(words), ctx=z3.Context())
    except z3.Z3Exception as error:
        first = re.sub(r'^\(error "| column \d+|"\)$', "", error.value.decode().splitlines()[0])
        raise NnalgError(f"it is not valid VNN-LIB: {first[:150]}.") from None
    if not assertions:
        raise NnalgError("it asserts nothing. Assert the bounds of the inputs and what is unsafe.")
    names = set(filter(_VARIABLE.fullmatch, set(words)))
    return names, joined(sp.And, (_condition(term, True) for term in assertions))


def _allowed_tokens(text: str) -> Iterator[str]:
    """The tokens for z3, with line ends.

    z3 runs the commands that it parses, and some read or write files, so it is given only known
    words. It also lacks exponents in numbers, which these files use.
    """
    line, depth, command, end = 1, 0, None, None
    for match in _TOKEN.finditer(text):
        token = match[0]
        line += (breaks := token.count("\n"))
        yield from "\n" * breaks
        if token[0] in ";\n":
            continue
        if depth == 0 and token != "(":
            raise NnalgError(f"line {line} has {brief(token, 30)} where a VNN-LIB ( should open.")
        if depth == 1 and command is None:
            if (command := token) not in _COMMANDS + _SKIPPED:
                raise NnalgError(
                    f"line {line} has the command {brief(token, 30)}. A VNN-LIB 1.0 property "
                    "consists of declare-const and assert."
                )
            if command in _COMMANDS:
                if end:
                    raise NnalgError(
                        f"line {line} has {command} after {end}, where it would not count. "
                        "Move it up, or delete it."
                    )
                yield from ("(", command)
            if command in ("check-sat", "exit"):
                end = end or f"the ({command}) in line {line}"
            continue
        depth += (token == "(") - (token == ")")
        limits.require(depth, limits.PROPERTY_NESTING, f"nested brackets in line {line}")
        if command in _COMMANDS:
            yield _word(token, line)
        command = command if depth else None
    if depth:
        raise NnalgError(f"a bracket is still open at line {line}, the end. Is the file cut short?")


def _word(token: str, line: int) -> str:
    if token in ("(", ")") or token in _WORDS or _VARIABLE.fullmatch(token):
        return token
    if len(token) <= limits.CELL_LENGTH and _NUMBER.fullmatch(token):
        plain = f"{Decimal(token):f}"
        return plain if "." in plain else f"{plain}.0"
    raise NnalgError(
        f"line {line} has {brief(token, 30)}. Expected a number, a Real named like X_0 or Y_0, "
        "a comparison, arithmetic, and, or or not."
    )


def _condition(term: Any, holds: bool) -> Boolean:
    """The term, or its denial if not `holds`."""
    kind, children = term.decl().kind(), term.children()
    every, either = (sp.And, sp.Or) if holds else (sp.Or, sp.And)
    if kind in (z3.Z3_OP_AND, z3.Z3_OP_TRUE, z3.Z3_OP_OR, z3.Z3_OP_FALSE):
        parts = (_condition(child, holds) for child in children)
        return joined(every if kind in (z3.Z3_OP_AND, z3.Z3_OP_TRUE) else either, parts)
    if kind == z3.Z3_OP_NOT:
        return _condition(children[0], not holds)
    if len(children) != 2 or kind not in (*_BELOW, *_ABOVE, z3.Z3_OP_EQ, z3.Z3_OP_IMPLIES):
        raise _unreadable(term)
    if kind == z3.Z3_OP_IMPLIES:
        return node(either, _condition(children[0], not holds), _condition(children[1], holds))
    left, right = map(_formula, children)
    relation = sp.Lt if (kind in (z3.Z3_OP_LT, z3.Z3_OP_GT)) == holds else sp.Le
    if kind == z3.Z3_OP_EQ:
        return node(every, node(relation, left, right), node(relation, right, left))
    return node(relation, left, right) if (kind in _BELOW) == holds else node(relation, right, left)


def _formula(term: Any) -> sp.Expr:
    """Only arithmetic on numbers is carried out, since SMT-LIB writes -3/2 as (- (/ 3 2))."""
    if isinstance(term, z3.RatNumRef):
        return sp.Rational(*map(int, term.as_string().split("/")))
    declaration = term.decl()
    kind, parts = declaration.kind(), [_formula(child) for child in term.children()]
    if kind == z3.Z3_OP_UNINTERPRETED and not parts and _VARIABLE.fullmatch(declaration.name()):
        return variable(declaration.name())
    if kind in (z3.Z3_OP_ADD, z3.Z3_OP_MUL):
        return _arithmetic(sp.Add if kind == z3.Z3_OP_ADD else sp.Mul, *parts)
    if kind == z3.Z3_OP_UMINUS:
        return _negated(*parts)
    if kind == z3.Z3_OP_SUB:
        return _arithmetic(sp.Add, parts[0], *map(_negated, parts[1:]))
    if kind == z3.Z3_OP_DIV and len(parts) == 2:
        divisor = simplified(parts[1])
        if divisor.is_Rational and divisor:
            return _arithmetic(sp.Mul, parts[0], 1 / divisor)
    raise _unreadable(term)


def _arithmetic(kind: Any, *parts: sp.Expr) -> sp.Expr:
    if len(parts) == 1:
        return parts[0]
    return kind(*parts) if all(part.is_Rational for part in parts) else node(kind, *parts)


def _negated(formula: sp.Expr) -> sp.Expr:
    return _arithmetic(sp.Mul, sp.S.NegativeOne, formula)


def _unreadable(term: Any) -> NnalgError:
    return NnalgError(f"{brief(term.sexpr())} is not a sum, product or comparison of its reals.")
