"""Recognising a check of the form `abs(net(x) - (f)) <= bound for x in [a, b]`."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import sympy as sp

from nnalg.language.checks.provable_check import Check
from nnalg.language.fragments import read_formula, read_number
from nnalg.language.syntax.tree import Node
from nnalg.scalars.ranges import Range, is_rectangle, read_ranges
from nnalg.support.errors import NnalgError


class ErrorClaim(NamedTuple):
    #: A formula, or a tuple with one for each output.
    target: Any
    ranges: tuple[Range, ...]
    bound: sp.Expr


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
        for index, comparison in enumerate(comparisons):
            parts = _error_parts(comparison)
            output = call + f"[{index}]" * (len(comparisons) > 1)
            if parts is None or "".join(source(parts[0]).split()) != output:
                return None
            target = read_formula(source(parts[1]), variables)
            if not isinstance(target, sp.Expr):
                return None
            targets.append(target.xreplace(variables))
            bounds.add(read_number(source(parts[2])))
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


def _range(name: str, ends: str, symbols: Mapping[str, sp.Symbol]) -> tuple[Any, ...]:
    values = read_formula(ends)
    given = (symbols.get(name, sp.Symbol(name)), *(values if isinstance(values, list) else ()))
    if len(given) != 3 or is_rectangle(given) or name in symbols:
        return given
    return sp.Symbol(name, real=True), *given[1:]
