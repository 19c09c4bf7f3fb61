"""VNN-LIB properties. Their assertions describe the unsafe set, so `unsat` means they hold."""

import math
import operator
import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from decimal import Decimal
from functools import reduce
from itertools import chain, product
from typing import Any, Literal, NamedTuple

import sympy as sp
import z3
from sympy.logic.boolalg import Boolean

from nnalg.core import limits
from nnalg.core.clock import Clock
from nnalg.core.errors import NnalgError, brief
from nnalg.core.files import PathLike, prefixed, read_file
from nnalg.core.network import Network
from nnalg.core.ranges import Range

PROPERTY_BYTES = 8 * 2**20
PROPERTY_NESTING = 100
PROPERTY_CASES = 10_000
NUMBER_LENGTH = 400

_TOKEN = re.compile(r';.*|"[^"]*"|\|[^|]*\||[()\n]|[^\s();"|]+|\S')
_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d{1,3})?", re.ASCII)
_VARIABLE = re.compile(r"[XY]_(0|[1-9]\d{0,8})", re.ASCII)
_COMMANDS = ("assert", "declare-const", "declare-fun")
_SKIPPED = ("check-sat", "exit", "get-model", "get-value", "set-info", "set-logic")
_WORDS = frozenset(["and", "or", "not", "=>", "true", "false", "Real", "<=", ">=", *"<>=+-*/"])

_RELATIONS = {z3.Z3_OP_LE: sp.Le, z3.Z3_OP_GE: sp.Ge, z3.Z3_OP_LT: sp.Lt, z3.Z3_OP_GT: sp.Gt}
_OPERATIONS: dict[int, Callable[..., Any]] = {
    z3.Z3_OP_AND: sp.And,
    z3.Z3_OP_OR: sp.Or,
    z3.Z3_OP_NOT: lambda inner: _negated(inner),
    z3.Z3_OP_IMPLIES: lambda condition, result: sp.Or(_negated(condition), result),
    z3.Z3_OP_TRUE: lambda: sp.true,
    z3.Z3_OP_FALSE: lambda: sp.false,
    z3.Z3_OP_ADD: sp.Add,
    z3.Z3_OP_MUL: sp.Mul,
    z3.Z3_OP_SUB: lambda *terms: reduce(operator.sub, terms),
    z3.Z3_OP_UMINUS: operator.neg,
}


class Verdict(NamedTuple):
    result: Literal["unsat", "sat", "unknown"]
    #: For `sat`: the exact value of each X_i.
    inputs: tuple[sp.Expr, ...] = ()
    #: For `unknown`: why.
    reason: str = ""


def check(net: Network, path: PathLike, timeout: float = 60) -> Verdict:
    """Whether some input and the network's output there satisfy all of the file's assertions."""
    from nnalg.verify import prove

    clock, reasons = Clock(timeout), []
    claims = read_claims(net, path)
    for done, (ranges, claim) in enumerate(claims):
        if clock.remaining <= 0:
            return Verdict("unknown", reason=f"time ran out after {done} of {len(claims)} boxes")
        # One hard box must not hide a counterexample in a later one.
        seconds = clock.share(min(1, 3 / (len(claims) - done + 2))).timeout
        proof = prove(claim, *ranges, timeout=seconds)
        if proof.status == "refuted":
            point = proof.counterexample or {}
            # An input that the claim does not mention may take any value in its range.
            values = (point.get(x, sp.Max(low, sp.Min(high, 0))) for x, low, high in ranges)
            return Verdict("sat", tuple(values))
        if not proof:
            reasons.append(proof.steps[-1])
    return Verdict("unknown", reason=reasons[0]) if reasons else Verdict("unsat")


def read_claims(net: Network, path: PathLike) -> list[tuple[tuple[Range, ...], Boolean]]:
    """For each box of inputs, the claim that the network stays out of the unsafe set."""
    net.require_numbers("Checking a property")
    if net.is_complex:
        raise NnalgError(f"VNN-LIB speaks of real networks, and {net.outline()} is complex.")
    text = read_file(path, PROPERTY_BYTES).decode("utf-8-sig", errors="replace")
    with prefixed(str(path)):
        words = list(_vetted(text.replace("\r\n", "\n").replace("\r", "\n")))
        xs, ys = _variables(net, words)
        unsafe = _parsed(" ".join(words))
        by_box = defaultdict(list)
        for conditions in _cases(unsafe, frozenset(xs)):
            ranges, others = _box(conditions, xs)
            if ranges is not None:
                by_box[ranges].append(sp.And(*others))
        if not by_box:
            raise NnalgError(
                "no input satisfies its bounds, so unsat would say nothing about the network. "
                "Look for a lower bound above an upper one."
            )
    outputs = net(*xs)
    values = dict(zip(ys, outputs if net.output_dim > 1 else [outputs], strict=True))
    return [(box, _negated(sp.Or(*cases)).xreplace(values)) for box, cases in by_box.items()]


def _vetted(text: str) -> Iterator[str]:
    """The tokens for z3, with line ends.

    z3 runs the commands that it parses, and some read or write files, so it is given only known
    words. It also lacks exponents in numbers, which these files use.
    """
    line, depth, command = 1, 0, None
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
                yield from ("(", command)
            continue
        depth += (token == "(") - (token == ")")
        limits.require(depth, PROPERTY_NESTING, f"nested brackets in line {line}")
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


def _variables(net: Network, words: list[str]) -> tuple[list[sp.Symbol], list[sp.Symbol]]:
    """A property for another network would get a worthless verdict, so the counts must agree."""
    found = []
    for letter, side, size in (("X", "inputs", net.input_dim), ("Y", "outputs", net.output_dim)):
        indices = {int(word[2:]) for word in words if word.startswith(letter)}
        if len(indices) != size or max(indices) >= size:
            raise NnalgError(
                f"it declares {len(indices)} {side}, but the network has {size}. "
                f"Declare {letter}_0 to {letter}_{size - 1}."
            )
        found.append([sp.Symbol(f"{letter}_{index}", real=True) for index in range(size)])
    return found[0], found[1]


def _parsed(text: str) -> Boolean:
    try:
        assertions = z3.parse_smt2_string(text, ctx=z3.Context())
    except z3.Z3Exception as error:
        message = error.value.decode() if isinstance(error.value, bytes) else str(error.value)
        first = re.sub(r'^\(error "| column \d+|"\)$', "", message.splitlines()[0])
        raise NnalgError(f"it is not valid VNN-LIB: {first[:150]}.") from None
    if not assertions:
        raise NnalgError("it asserts nothing. Assert the bounds of the inputs and what is unsafe.")
    return sp.And(*map(_converted, assertions))


def _converted(term: Any) -> Any:
    if z3.is_rational_value(term):
        return sp.Rational(term.numerator_as_long(), term.denominator_as_long())
    kind, children = term.decl().kind(), term.children()
    if kind == z3.Z3_OP_UNINTERPRETED and not children and z3.is_real(term):
        return sp.Symbol(term.decl().name(), real=True)
    parts = [_converted(child) for child in children]
    if kind in _OPERATIONS:
        return _OPERATIONS[kind](*parts)
    if kind in _RELATIONS:
        return _RELATIONS[kind](*parts)
    if kind == z3.Z3_OP_EQ and z3.is_real(children[0]):
        return sp.And(sp.Le(*parts), sp.Ge(*parts))
    if kind == z3.Z3_OP_DIV and parts[1].is_Rational and parts[1]:
        return parts[0] / parts[1]
    raise NnalgError(f"{brief(term.sexpr())} is not a sum, product or comparison of its reals.")


def _negated(condition: Boolean) -> Boolean:
    """The negation, with no Not left in it."""
    if isinstance(condition, sp.And | sp.Or):
        dual = sp.Or if isinstance(condition, sp.And) else sp.And
        return dual(*map(_negated, condition.args))
    return condition.negated if condition.is_Relational else sp.Not(condition)


def _cases(condition: Boolean, inputs: frozenset[sp.Symbol]) -> list[tuple[Boolean, ...]]:
    """Conjunctions whose union is the condition. Only an `or` that restricts inputs is split."""
    if not isinstance(condition, sp.And | sp.Or) or inputs.isdisjoint(condition.free_symbols):
        return [(condition,)]
    parts = [_cases(part, inputs) for part in condition.args]
    is_union = isinstance(condition, sp.Or)
    count = sum(map(len, parts)) if is_union else math.prod(map(len, parts))
    limits.require(count, PROPERTY_CASES, "boxes of inputs", "Split the property.")
    return list(chain(*parts)) if is_union else [tuple(chain(*case)) for case in product(*parts)]


def _box(
    conditions: tuple[Boolean, ...], xs: list[sp.Symbol]
) -> tuple[tuple[Range, ...] | None, list[Boolean]]:
    """The closed box, or None if it is empty, and the conditions that it does not express."""
    ends = {x: [-sp.oo, sp.oo] for x in xs}
    others = []
    for condition in conditions:
        symbols = condition.free_symbols
        if condition.is_Relational and len(symbols) == 1 and (x := symbols.pop()) in ends:
            offset, term = (condition.lts - condition.gts).as_coeff_Add()
            slope, factor = term.as_coeff_Mul()
            if factor == x:
                side, tighter = (1, min) if slope > 0 else (0, max)
                ends[x][side] = tighter(ends[x][side], -offset / slope)
                if isinstance(condition, sp.Le | sp.Ge):
                    continue
        others.append(condition)
    if any(low > high for low, high in ends.values()):
        return None, []
    return tuple((x, low, high) for x, (low, high) in ends.items()), others
