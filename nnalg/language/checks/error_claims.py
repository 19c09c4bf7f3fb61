"""Recognising a check of the form `abs(net(x) - (f)) <= bound for x in [a, b]`.

The bound is `tol`, `rtol*abs(f)` or `tol + rtol*abs(f)`. `and net(x) <= (f)`, or `>=`, may follow.
"""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import sympy as sp

from nnalg.algebra.certificates.tolerance import Tolerance, read_tolerance
from nnalg.language.checks.provable_check import Check
from nnalg.language.fragments import read_formula, read_number
from nnalg.language.syntax.tree import Node
from nnalg.scalars.ranges import Range, is_rectangle, read_ranges
from nnalg.support.errors import NnalgError

_SIDES = {("<=",): "below", (">=",): "above"}


class ErrorClaim(NamedTuple):
    #: A formula, or a tuple with one for each output.
    target: Any
    ranges: tuple[Range, ...]
    tolerance: Tolerance


def read_error_claim(check: Check) -> ErrorClaim | None:
    """The parts of the check, or None if it has another form.

    Several outputs are joined by `and`, as net(x)[0], net(x)[1], .... A variable stands for the
    symbol that is bound to its name, if any.
    """
    symbols = {k: v for k, v in check.scope.bindings.items() if isinstance(v, sp.Symbol)}

    def source(node: Node) -> str:
        return check.scope.source.text[node.start : node.end]

    try:
        claim, *clauses = check.node.parts
        if [clause.kind for clause in clauses] != ["variables"]:
            return None
        domains = {name: node.parts[0] for node in clauses[0].parts for name in node.word}
        if not all(source(node)[0] + source(node)[-1] == "[]" for node in domains.values()):
            return None
        ranges = [_range(name, source(node), symbols) for name, node in domains.items()]
        variables = {sp.Symbol(name): given[0] for name, given in zip(domains, ranges, strict=True)}
        call, comparisons = f"net({','.join(domains)})", _conjuncts(claim)
        targets, bounds = [], set()
        sides: list[Any] = [None] * len(comparisons)
        if comparisons[1:] and _error_parts(comparisons[-1]) is None:
            comparisons, sides = comparisons[::2], comparisons[1::2]
        if len(sides) != len(comparisons):
            return None
        for index, comparison in enumerate(comparisons):
            parts = _error_parts(comparison)
            output = call + f"[{index}]" * (len(comparisons) > 1)
            if parts is None or "".join(source(parts[0]).split()) != output:
                return None
            target = read_formula(source(parts[1]), variables)
            if not isinstance(target, sp.Expr):
                return None
            targets.append(target.xreplace(variables))
            if (tolerance := _tolerance(*parts, sides[index], source)) is None:
                return None
            bounds.add(tolerance)
        if len(bounds) > 1:
            return None
        target = tuple(targets) if len(targets) > 1 else targets[0]
        return ErrorClaim(target, read_ranges(ranges), bounds.pop())
    except NnalgError:  # It uses a name from the program, say.
        return None


def _conjuncts(claim: Node) -> list[Node]:
    found = []
    while (claim.kind, claim.word) == ("connective", "and"):
        claim, last = claim.parts
        found.append(last)
    return [claim, *reversed(found)]


def _error_parts(comparison: Node) -> tuple[Node, Node, Node] | None:
    """The a, b and c of abs(a - b) <= c."""
    match comparison:
        case Node("comparison", ("<=",), [Node("call", _, [Node("name", "abs"), error]), bound]):
            if (error.kind, error.word) == ("binary", "-"):
                return error.parts[0], error.parts[1], bound
    return None


def _tolerance(
    output: Node, target: Node, bound: Node, side: Node | None, source: Callable[[Node], str]
) -> Tolerance | None:
    def is_same(first: Node, second: Node) -> bool:
        return source(first).strip("() ") == source(second).strip("() ")

    if side is not None and not (
        side.kind == "comparison"
        and side.word in _SIDES
        and all(map(is_same, side.parts, (output, target)))
    ):
        return None
    name = None if side is None else _SIDES[side.word]
    tol, last = bound.parts if (bound.kind, bound.word) == ("binary", "+") else (None, bound)
    match last:
        case Node("binary", "*", [rtol, Node("call", _, [Node("name", "abs"), size])]):
            if is_same(size, target):
                return read_tolerance(
                    tol and read_number(source(tol)), read_number(source(rtol)), name
                )
    return Tolerance(read_number(source(bound)), None, name)


def _range(name: str, ends: str, symbols: Mapping[str, sp.Symbol]) -> tuple[Any, ...]:
    values = read_formula(ends)
    given = (symbols.get(name, sp.Symbol(name)), *(values if isinstance(values, list) else ()))
    if len(given) != 3 or is_rectangle(given) or name in symbols:
        return given
    return sp.Symbol(name, real=True), *given[1:]
