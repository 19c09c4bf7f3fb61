"""The rule for a call: of a def, a network or a function of the library."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import sympy as sp

from nnalg.algebra.families.open_network import call_title
from nnalg.algebra.network import Network
from nnalg.language.evaluation import definitions, library, operations
from nnalg.language.evaluation.formulas import comparisons
from nnalg.language.evaluation.formulas.replacement import Substitution
from nnalg.language.evaluation.formulas.simplification import bit_length
from nnalg.language.evaluation.formulas.trace import Deferred, has_no_value
from nnalg.language.evaluation.formulas.unsimplified import memo_key
from nnalg.language.evaluation.integration import integral
from nnalg.language.evaluation.recursive_defs import as_family
from nnalg.language.evaluation.rules import Names, Rule, RuleRunner
from nnalg.language.evaluation.values import (
    Builtin,
    Definition,
    describe,
    is_number_or_formula,
    scalar,
    to_python,
)
from nnalg.language.syntax.tree import Node
from nnalg.support import limits
from nnalg.support.errors import NnalgError


def call(runner: RuleRunner, node: Node, local: Names) -> Rule:
    called = node.parts[0]
    if called.kind == "attribute" and called.word == "subs":
        return (yield from _subs(runner, node, local))
    if called.word == "Piecewise" and (pieces := _pieces(runner, node, local)):
        return runner.trace.first_case(pieces)
    if (
        called.kind == "name"
        and called.word == "Integral"
        and not _is_rebound("Integral", runner, local)
    ):
        return integral(runner, node, local)
    noted = len(runner.trace.entries)
    function, *values = yield from runner.all_of(node.parts, local)
    arguments, keywords = split_arguments(node, values)
    if isinstance(function, Definition):
        ordered = definitions.in_order(function, arguments, keywords)
        return (yield from _call_def(runner, node, function, ordered))
    if isinstance(function, Network):
        if keywords:
            raise NnalgError(
                "A network takes only its inputs here. Another activation gives rounded "
                'values, so it can only be printed: print net(x, activation="tanh").'
            )
        return operations.network_values(function, arguments)
    if not isinstance(function, Builtin):
        advice = " A product needs its *." if is_number_or_formula(function) else ""
        raise NnalgError(f"Cannot call {describe(function)}: it is no function.{advice}")
    value = _call_builtin(runner, function, arguments, keywords, local)
    if function.takes_functions:
        del runner.trace.entries[noted:]
    return value


def split_arguments(call: Node, values: Sequence[Any]) -> tuple[tuple[Any, ...], dict[str, Any]]:
    """The values of a call's arguments, as positional ones and keywords."""
    arguments, keywords = [], {}
    for part, value in zip(call.parts[1:], values, strict=True):
        if part.kind == "keyword":
            if part.word in keywords:
                raise NnalgError(f"The call gives {part.word} twice.")
            keywords[part.word] = value
        elif keywords:
            raise NnalgError("An argument without a name must come before those with one.")
        else:
            arguments.append(value)
    return tuple(arguments), keywords


def _call_builtin(
    runner: RuleRunner,
    function: Builtin,
    arguments: tuple[Any, ...],
    keywords: dict[str, Any],
    local: Names,
) -> Any:
    accuracy = partial(runner.scope.accuracy, local=local, substitution=runner.stand_ins)
    value = library.call(function, arguments, keywords, accuracy)
    if function.name == "Symbol":
        runner.scope.declare(value)
        return runner.stand_ins.of(value)
    return runner.trace.note_network(value) if isinstance(value, Network) else value


def _call_def(
    runner: RuleRunner, node: Node, function: Definition, arguments: tuple[Any, ...]
) -> Rule:
    scope, trace, waiting = runner.scope, runner.trace, runner.waiting
    if function in scope.families:
        return scope.families[function](arguments)
    given = tuple(map(memo_key, arguments))
    context = scope.stand_ins, scope.whole_ranges, trace.is_check
    key = (function, given, *context, *map(_kind, given))
    if key not in scope.results and not all(isinstance(value, sp.Rational) for value in given):
        with trace.apart() as entries:
            if (member := as_family(runner, function, arguments)) is not None:
                scope.results[key] = member, entries
    if key not in scope.results:
        if not waiting:
            runner.calls, runner.countdown = 0, definitions.countdown(given)
        runner.calls += 1
        if key in waiting:
            raise definitions.circular(function, arguments)
        if len(waiting) >= limits.CALL_DEPTH + runner.countdown:
            raise definitions.too_deep(function, arguments, len(waiting))
        most = limits.CALLS + runner.countdown
        limits.require(runner.calls, most, f"different calls of {function.name}")
        cases = definitions.cases(function, arguments, runner.compare)
        test, body, names = cases[0]
        waiting[key] = (node, function, arguments)
        with trace.apart() as entries:
            if not comparisons.truth(test):
                value = runner.first_of(cases)
            elif len(function.clauses) > 1:
                value = yield from runner.taken(body, names)
            else:
                value = yield body, names
        waiting.popitem()
        if isinstance(value, Network) and value.title is None:
            value = value.titled(call_title(function.name, given))
        scope.results[key] = value, entries
    value, entries = scope.results[key]
    trace.include(entries)
    return value


def _kind(argument: Any) -> Any:
    """What tells equal lists of different types apart, and powers of two, whose hashes repeat."""
    return bit_length(argument) if isinstance(argument, sp.Rational) else type(argument)


def _is_rebound(name: str, runner: RuleRunner, local: Names) -> bool:
    return name in local or name in runner.scope.bindings


def _pieces(runner: RuleRunner, node: Node, local: Names) -> list[tuple[Deferred, Deferred]]:
    """The tests and values of a `Piecewise` whose pairs are written out. It guards as `if` does."""

    def is_call_of(name: str, part: Node) -> bool:
        is_named = part.kind == "call" and part.parts[0].kind == "name"
        return is_named and part.parts[0].word == name and not _is_rebound(name, runner, local)

    def pair(part: Node) -> Sequence[Node]:
        if is_call_of("ExprCondPair", part):
            return part.parts[1:]
        return part.parts if part.kind == "list" else ()

    def test(part: Node) -> Any:
        return comparisons.condition(runner.run(part, local), "A piece's condition")

    def piece(part: Node) -> Any:
        return scalar(runner.run(part, local), "A piece")

    pairs = list(map(pair, node.parts[1:]))
    if not is_call_of("Piecewise", node) or any(len(parts) != 2 for parts in pairs):
        return []
    return [(partial(test, parts[1]), partial(piece, parts[0])) for parts in pairs]


def _subs(runner: RuleRunner, node: Node, local: Names) -> Rule:
    """`net.subs(n=3)` fills in the symbol n, also where a check has a variable n."""
    arguments, keywords = split_arguments(node, (yield from runner.all_of(node.parts[1:], local)))
    scope = runner.scope
    shadowed = {name: value for name, value in (scope.variables or {}).items() if name in keywords}
    symbols = {} if runner.waiting else {name: sp.Symbol(name) for name in shadowed}
    kept = tuple(pair for pair in scope.stand_ins if pair[0] not in shadowed)
    runner.enter(replace(scope, stand_ins=kept) if shadowed else scope)
    try:
        with runner.trace.apart() as entries:
            net = yield node.parts[0].parts[0], {**local, **symbols}
    finally:
        runner.enter(scope)
    result = _call_builtin(runner, operations.attribute(net, "subs"), arguments, keywords, local)
    values = {name: to_python(value) for name, value in keywords.items()}
    present = {symbol.name for symbol in net.free_symbols}
    for name, value in shadowed.items() if runner.waiting else ():
        if name not in present and value.is_number and value != values[name]:
            raise NnalgError(
                f"{name} is a variable of the check, so its value may be in this network already. "
                "Give the variable another name."
            )
    try:
        Substitution(values, runner.trace).include(entries)
    except NnalgError as error:
        if runner.trace.is_check or not has_no_value(error):
            raise
        runner.trace.note_failure(error)
    return result
