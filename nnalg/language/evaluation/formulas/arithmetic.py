"""The operators and functions on numbers and formulas. Each builds a `Formula`."""

from collections.abc import Sequence
from functools import cache, partial
from typing import Any

import sympy as sp

from nnalg.algebra.application import Application, Held, apply_to_symbols
from nnalg.algebra.network import Network
from nnalg.language.evaluation.formulas import simplification
from nnalg.language.evaluation.formulas.unsimplified import (
    Formula,
    Operation,
    built,
    normal,
    symbols_of,
    written_node,
)
from nnalg.scalars.functions.function_table import FUNCTIONS
from nnalg.scalars.unevaluated import node

_MINUS_ONE = sp.S.NegativeOne


def binary(sign: str, left: Any, right: Any) -> Any:
    are_rational = isinstance(left, sp.Rational) and isinstance(right, sp.Rational)
    if are_rational and (sign != "**" or right.is_Integer):
        return simplification.binary(sign, left, right)
    return _formula(_BINARY[sign], left, right)


def negative(value: Any) -> Any:
    return -value if isinstance(value, sp.Number) else _formula(_NEGATIVE, value)


def combined(sign: str, values: Sequence[Any]) -> Any:
    """The sum or the product of many values."""
    rational = simplification.combined(sign, [v for v in values if isinstance(v, sp.Rational)])
    others = [value for value in values if not isinstance(value, sp.Rational)]
    return _formula(_COMBINED[sign], rational, *others) if others else rational


def applied(head: Any, *arguments: Any) -> Any:
    """A function of the table."""
    return _formula(_function(head), *arguments)


def logarithm(value: Any, base: Any) -> Any:
    return _formula(_LOGARITHM, value, base)


def outputs(net: Network, inputs: Sequence[Any]) -> Any:
    """The network's output at these formulas, or a list if it has several."""
    general = apply_to_symbols(net, [_ANY_VALUE] * len(inputs))
    if not isinstance(net.output_dim, int):
        return apply_to_symbols(net, list(map(normal, inputs)))
    if net.output_dim == 1:
        return built(Formula, _OUTPUT, general.net, sp.S.Zero, *inputs)
    return [built(Formula, _OUTPUT, each.net, sp.Integer(each.index), *inputs) for each in general]


def _formula(operation: Operation, *operands: Any) -> Any:
    if any(map(simplification.is_infinite, operands)):  # It is no number that a claim could bound.
        operation.validate(*operands)
        return operation.simplify(*map(normal, operands))
    return built(Formula, operation, *operands)


def _outline(value: Any) -> sp.Expr:
    """Enough of a formula to foresee the size of a result: its normal form, where that is cheap."""
    is_costly = isinstance(value, Formula) and value.symbols and not value.is_linear
    return _ANY_VALUE if is_costly else normal(value)


def _quotient(left: Any, right: Any) -> sp.Expr:
    inverse = (
        1 / right if isinstance(right, sp.Rational) else written_node(sp.Pow, right, _MINUS_ONE)
    )
    return written_node(sp.Mul, left, inverse)


def _difference(left: Any, right: Any) -> sp.Expr:
    opposite = -right if isinstance(right, sp.Rational) else written_node(sp.Mul, _MINUS_ONE, right)
    return written_node(sp.Add, left, opposite)


def _divides_by_symbols(left: Any, right: Any) -> bool:
    return bool(symbols_of(right))


def _is_no_product(base: Any, exponent: Any) -> bool:
    return not (isinstance(exponent, sp.Integer) and exponent >= 0)


def _always(*operands: Any) -> bool:
    return True


def _validate_divisor(left: Any, right: Any) -> None:
    if not symbols_of(right):
        simplification.require_divisor(left, normal(right))


def _validate_power(base: Any, exponent: Any) -> None:
    simplification.require_small_power(_outline(base), _outline(exponent))


def _on_two(sign: str, write: Any, **facts: Any) -> Operation:
    return Operation(write, partial(simplification.binary, sign), **facts)


def _division(sign: str, write: Any, **facts: Any) -> Operation:
    return _on_two(sign, write, validate=_validate_divisor, may_fail=_divides_by_symbols, **facts)


@cache
def _function(head: Any) -> Operation:
    def validate(*arguments: Any) -> None:
        simplification.require_arguments(head, list(map(_outline, arguments)))

    def may_fail(*arguments: Any) -> bool:
        unknown = (a if isinstance(a, sp.Rational) else _ANY_VALUE for a in arguments)
        return FUNCTIONS[head].real_domain(*unknown) is not sp.true

    simplify = partial(simplification.applied, head)
    return Operation(partial(written_node, head), simplify, validate, may_fail)


def _written_output(net: Network, index: sp.Integer, *inputs: Any) -> sp.Expr:
    symbols = sp.Tuple(*sp.ordered(net.free_symbols))
    return node(Application, Held(net), index, written_node(sp.Tuple, *inputs), symbols)


_ANY_VALUE = sp.Dummy("x")
_BINARY = {
    "+": _on_two("+", partial(written_node, sp.Add), is_linear=_always),
    "-": _on_two("-", _difference, is_linear=_always),
    "*": _on_two(
        "*",
        partial(written_node, sp.Mul),
        is_linear=lambda *factors: any(isinstance(factor, sp.Rational) for factor in factors),
    ),
    "/": _division("/", _quotient, is_linear=lambda left, right: isinstance(right, sp.Rational)),
    "//": _division("//", lambda left, right: node(sp.floor, _quotient(left, right))),
    "%": _division("%", partial(written_node, sp.Mod)),
    "**": _on_two(
        "**", partial(written_node, sp.Pow), validate=_validate_power, may_fail=_is_no_product
    ),
}
_NEGATIVE = Operation(partial(written_node, sp.Mul, _MINUS_ONE), lambda x: -x, is_linear=_always)
_COMBINED = {
    "+": Operation(
        partial(written_node, sp.Add), lambda *terms: simplification.combined("+", terms)
    ),
    "*": Operation(
        partial(written_node, sp.Mul), lambda *factors: simplification.combined("*", factors)
    ),
}
_LOGARITHM = Operation(
    lambda value, base: _quotient(written_node(sp.log, value), written_node(sp.log, base)),
    partial(simplification.applied, sp.log),
    may_fail=_always,
)
_OUTPUT = Operation(_written_output, lambda net, i, *inputs: Application(Held(net), i, inputs))
