"""A `def` of numbers that recurs on a whole number, called on a symbol in a check."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial
from typing import Any

import sympy as sp

from nnalg.language.evaluation.failures import NeedsNumber
from nnalg.language.evaluation.formulas.unsimplified import (
    Formula,
    Operation,
    built,
    is_partial,
    is_vector,
    normal,
    written_node,
)
from nnalg.language.evaluation.rules import RuleRunner
from nnalg.language.evaluation.values import Clause, Definition, is_number_or_formula
from nnalg.scalars.sequences import SequenceRule, earlier, parameter, term_of
from nnalg.support.errors import NnalgError


def as_sequence(
    runner: RuleRunner, function: Definition, arguments: tuple[Any, ...], position: int
) -> Any:
    """The term, or None unless lines for numbers and one step define it by polynomials."""
    is_plain = all(is_number_or_formula(a) and not is_vector(a) for a in arguments)
    if not (runner.trace.is_check and is_plain and normal(arguments[position]).is_integer):
        return None
    *lines, general = function.clauses
    numbers: list[Any] = [line.pattern[position] for line in lines]
    is_one_index = all(line.pattern.count(None) == len(arguments) - 1 for line in lines)
    if not (lines and is_one_index and general.body.recurs and set(general.pattern) == {None}):
        return None
    if not all(number is not None and number.is_Integer for number in numbers):
        return None
    least = int(min(numbers))
    if max(numbers) - least >= len(lines):
        return None
    symbols = tuple(map(parameter, range(len(arguments))))

    def call(inner: tuple[Any, ...], reach: int) -> sp.Symbol:
        """A call in its own body goes back by a fixed count, and changes nothing else."""
        if all(is_number_or_formula(value) and not is_partial(value) for value in inner):
            gaps = [symbol - normal(value) for symbol, value in zip(symbols, inner, strict=True)]
            if (steps := gaps.pop(position)) in range(1, reach + 1) and set(gaps) <= {0}:
                return earlier(int(steps))
        raise NeedsNumber(f"{function.name} needs a number to recur on.")

    try:
        ordered = [lines[numbers.index(index)] for index in sorted(numbers)]
        bases = [_polynomial(runner, function, line, partial(call, reach=0)) for line in ordered]
        step = _polynomial(runner, function, general, partial(call, reach=len(lines)))
    except NnalgError:
        return None
    rule = SequenceRule(function.name, position, least, tuple(bases), step)
    return runner.trace.note(built(Formula, _operation(rule), *arguments))


def _polynomial(
    runner: RuleRunner, function: Definition, clause: Clause, call: Callable[..., sp.Symbol]
) -> sp.Expr:
    """The body of one line. Nothing that it evaluates may be undefined anywhere."""
    outer = runner.scope
    inner = type(runner)(replace(outer, results={}, families={**outer.families, function: call}))
    names = {n: parameter(i) for i, n in enumerate(clause.parameters) if isinstance(n, str)}
    value = inner.run(clause.body, names)
    if is_number_or_formula(value) and not (inner.trace.entries or is_partial(value)):
        known = [*names.values(), *map(earlier, range(1, len(function.clauses)))]
        formula = normal(value)
        parts = sp.preorder_traversal(formula)
        if all(p.is_Rational or p in known or p.is_Add or p.is_Mul or _is_power(p) for p in parts):
            return formula
    raise NeedsNumber(f"{function.name} is no polynomial.")


def _is_power(part: sp.Basic) -> bool:
    return bool(part.is_Pow and part.exp.is_Integer and part.exp > 0)


@cache
def _operation(rule: SequenceRule) -> Operation:
    term = term_of(rule)
    return Operation(partial(written_node, term), term, may_fail=lambda *_: True)
