"""Functions that a program defines, and which clause a call takes."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import sympy as sp

from nnalg.language.evaluation.failures import UndefinedValue
from nnalg.language.evaluation.formulas import comparisons
from nnalg.language.evaluation.formulas.trace import undecided
from nnalg.language.evaluation.library import NAMES
from nnalg.language.evaluation.numerals import numeral
from nnalg.language.evaluation.values import Clause, Definition, describe, is_number_or_formula
from nnalg.language.syntax.tree import Node
from nnalg.support import limits
from nnalg.support.errors import LimitError, NnalgError


class Alternative(NamedTuple):
    """A clause of a call: when it applies, and the values of its parameters."""

    test: Any
    body: Node
    names: Mapping[str, Any]


def defined(definition: Node, bindings: Mapping[str, Any]) -> Definition:
    """The function with this clause added. A clause for the same numbers is replaced."""
    name, (*written, body) = definition.word, definition.parts
    clause = Clause(tuple(map(_parameter, written)), body)
    names = [parameter for parameter in clause.parameters if isinstance(parameter, str)]
    if len(set(names)) < len(names):
        raise NnalgError(f"Two parameters of {name} have the same name.")
    known = bindings.get(name)
    earlier = known.clauses if isinstance(known, Definition) else ()
    if earlier and len(earlier[0].parameters) != len(written):
        raise NnalgError(
            f"{name} has {len(earlier[0].parameters)} parameters above and {len(written)} here. "
            "Give all its lines the same number."
        )
    _mark_recursion(body, name, {*names}, bindings)
    clauses = [*(other for other in earlier if other.pattern != clause.pattern), clause]
    return Definition(name, tuple(sorted(clauses, key=lambda c: c.pattern.count(None))))


def in_order(
    function: Definition, arguments: tuple[Any, ...], keywords: Mapping[str, Any]
) -> tuple[Any, ...]:
    """All the arguments, by position."""
    parameters = function.clauses[-1].parameters
    if len(arguments) == len(parameters) and not keywords:
        return arguments
    rest = parameters[len(arguments) :]
    if len(arguments) > len(parameters) or keywords.keys() != set(rest):
        given = ", ".join([*map(describe, arguments), *(f"{name}=..." for name in keywords)])
        raise NnalgError(
            f"{function.name} takes ({', '.join(map(str, parameters))}), not ({given})."
        )
    return (*arguments, *(keywords[name] for name in rest))


def cases(
    function: Definition, arguments: tuple[Any, ...], compare: Callable[..., Any]
) -> list[Alternative]:
    """The clauses that may fit, up to the first that must."""
    found = []
    for clause in function.clauses:
        names, test = {}, sp.true
        for parameter, argument in zip(clause.parameters, arguments, strict=True):
            if isinstance(parameter, str):
                names[parameter] = argument
            elif (equal := _equals(argument, parameter, compare)) is not sp.true:
                test = equal if test is sp.true else comparisons.joined("and", [test, equal])
        if (holds := comparisons.truth(test)) is not False:
            found.append(Alternative(test, clause.body, names))
        if holds:
            break
    if not found:
        raise UndefinedValue(
            f"No line of def {function.name} fits {call_text(function, arguments)}."
        )
    if not comparisons.truth(found[0].test) and any(case.body.recurs for case in found):
        raise undecided(function.name, found[0].test)
    return found


def call_text(function: Definition, arguments: tuple[Any, ...]) -> str:
    return f"{function.name}({', '.join(map(describe, arguments))})"


def countdown(arguments: tuple[Any, ...]) -> int:
    """The largest whole argument within the limit."""
    counts = (abs(value.p) for value in arguments if isinstance(value, sp.Integer))
    return max((n for n in counts if n <= limits.COUNTDOWN), default=0)


def circular(function: Definition, arguments: tuple[Any, ...]) -> LimitError:
    call = call_text(function, arguments)
    return LimitError(f"{function.name} never ends: {call} needs {call}. {_advice(function)}")


def too_deep(function: Definition, arguments: tuple[Any, ...], depth: int) -> LimitError:
    return LimitError(
        f"{function.name} does not end within {depth:,} nested calls, the limit: it has reached "
        f"{call_text(function, arguments)}. {_advice(function)}"
    )


def _advice(function: Definition) -> str:
    return f"Give it a case that it reaches and that stops, such as def {function.name}(0) = ..."


def _equals(argument: Any, number: sp.Expr, compare: Callable[..., Any]) -> Any:
    if isinstance(argument, sp.Rational) or not is_number_or_formula(argument):
        return sp.true if argument == number else sp.false
    return compare("==", argument, number)


def _parameter(node: Node) -> str | sp.Expr:
    if node.kind == "name":
        return str(node.word)
    if node.kind == "number":
        return numeral(node.word)
    if node.kind == "unary" and node.word == "-" and node.parts[0].kind == "number":
        return -numeral(node.parts[0].word)
    raise NnalgError(
        "A parameter of a def is a name or a plain number, as in f(n), f(0) or f(0.5)."
    )


def _mark_recursion(body: Node, name: str, local: set[str], bindings: Mapping[str, Any]) -> None:
    def may_lead_back(called: str) -> bool:
        if called in local or called == name:
            return called not in local
        if isinstance(value := bindings.get(called), Definition):
            return any(clause.body.recurs for clause in value.clauses)
        return value is None and called not in NAMES

    for node in reversed(list(body.walk())):
        is_named_call = node.kind == "call" and node.parts[0].kind == "name"
        node.recurs = any(part.recurs for part in node.parts) or (
            is_named_call and may_lead_back(node.parts[0].word)
        )
