"""The assertions of a VNN-LIB text, which is SMT-LIB, as a tree of comparisons.

The tree is not sympy's And and Or, which take seconds to sort the bounds of one image.
"""

import operator
import re
from collections.abc import Callable, Iterator
from decimal import Decimal
from functools import cache, reduce
from typing import Any, NamedTuple

import sympy as sp
import z3

from nnalg.support import limits
from nnalg.support.errors import NnalgError, brief

NUMBER_LENGTH = 400

_TOKEN = re.compile(r';.*|"[^"]*"|\|[^|]*\||[()\n]|[^\s();"|]+|\S')
_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d{1,3})?", re.ASCII)
_VARIABLE = re.compile(r"[XY]_(0|[1-9]\d{0,8})", re.ASCII)
_COMMANDS = ("assert", "declare-const", "declare-fun")
_SKIPPED = ("check-sat", "exit", "get-model", "get-value", "set-info", "set-logic")
_WORDS = frozenset(["and", "or", "not", "=>", "true", "false", "Real", "<=", ">=", *"<>=+-*/"])

_ARITHMETIC: dict[int, Callable[..., sp.Expr]] = {
    z3.Z3_OP_ADD: sp.Add,
    z3.Z3_OP_MUL: sp.Mul,
    z3.Z3_OP_SUB: lambda *terms: reduce(operator.sub, terms),
    z3.Z3_OP_UMINUS: operator.neg,
}
_BELOW, _ABOVE = (z3.Z3_OP_LE, z3.Z3_OP_LT), (z3.Z3_OP_GE, z3.Z3_OP_GT)


class Inequality(NamedTuple):
    """small < large if `strict`, and else small <= large."""

    small: sp.Expr
    large: sp.Expr
    strict: bool

    def symbols(self) -> set[sp.Symbol]:
        return {*self.small.free_symbols, *self.large.free_symbols}


class Junction(NamedTuple):
    """All of the parts if `every`, and else any of them."""

    every: bool
    parts: tuple["Inequality | Junction", ...]

    def symbols(self) -> set[sp.Symbol]:
        return {symbol for part in self.parts for symbol in part.symbols()}


Assertion = Inequality | Junction


@cache
def variable(name: str) -> sp.Symbol:
    return sp.Symbol(name, real=True)


def read_assertions(text: str) -> tuple[set[str], Assertion]:
    """The names of the variables, and all that is asserted of them."""
    words = list(_allowed_tokens(text.replace("\r\n", "\n").replace("\r", "\n")))
    try:
        assertions = z3.parse_smt2_string(" ".join(words), ctx=z3.Context())
    except z3.Z3Exception as error:
        message = error.value.decode() if isinstance(error.value, bytes) else str(error.value)
        first = re.sub(r'^\(error "| column \d+|"\)$', "", message.splitlines()[0])
        raise NnalgError(f"it is not valid VNN-LIB: {first[:150]}.") from None
    if not assertions:
        raise NnalgError("it asserts nothing. Assert the bounds of the inputs and what is unsafe.")
    names = set(filter(_VARIABLE.fullmatch, set(words)))
    return names, Junction(True, tuple(_assertion(term, True) for term in assertions))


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
    if len(token) <= NUMBER_LENGTH and _NUMBER.fullmatch(token):
        plain = f"{Decimal(token):f}"
        return plain if "." in plain else f"{plain}.0"
    raise NnalgError(
        f"line {line} has {brief(token, 30)}. Expected a number, a Real named like X_0 or Y_0, "
        "a comparison, arithmetic, and, or or not."
    )


def _assertion(term: Any, holds: bool) -> Assertion:
    """The term, or its denial if not `holds`."""
    kind, children = term.decl().kind(), term.children()
    if kind in (z3.Z3_OP_AND, z3.Z3_OP_TRUE, z3.Z3_OP_OR, z3.Z3_OP_FALSE):
        every = (kind in (z3.Z3_OP_AND, z3.Z3_OP_TRUE)) == holds
        return Junction(every, tuple(_assertion(child, holds) for child in children))
    if kind == z3.Z3_OP_NOT:
        return _assertion(children[0], not holds)
    if len(children) != 2 or kind not in (*_BELOW, *_ABOVE, z3.Z3_OP_EQ, z3.Z3_OP_IMPLIES):
        raise _unreadable(term)
    if kind == z3.Z3_OP_IMPLIES:
        condition, result = children
        return Junction(not holds, (_assertion(condition, not holds), _assertion(result, holds)))
    left, right = map(_number, children)
    if kind == z3.Z3_OP_EQ:
        return Junction(
            holds, (Inequality(left, right, not holds), Inequality(right, left, not holds))
        )
    strict = (kind in (z3.Z3_OP_LT, z3.Z3_OP_GT)) == holds
    return (
        Inequality(left, right, strict)
        if (kind in _BELOW) == holds
        else Inequality(right, left, strict)
    )


def _number(term: Any) -> sp.Expr:
    if isinstance(term, z3.RatNumRef):
        return sp.Rational(*map(int, term.as_string().split("/")))
    declaration = term.decl()
    kind, parts = declaration.kind(), [_number(child) for child in term.children()]
    if kind == z3.Z3_OP_UNINTERPRETED and not parts and _VARIABLE.fullmatch(declaration.name()):
        return variable(declaration.name())
    if kind in _ARITHMETIC:
        return _ARITHMETIC[kind](*parts)
    if kind == z3.Z3_OP_DIV and len(parts) == 2 and parts[1].is_Rational and parts[1]:
        return parts[0] / parts[1]
    raise _unreadable(term)


def _unreadable(term: Any) -> NnalgError:
    return NnalgError(f"{brief(term.sexpr())} is not a sum, product or comparison of its reals.")
