"""Formulas and conditions as the program wrote them.

Only arithmetic on rational numbers is done at once. Anything else is kept as an operation with its
operands, and can be read in two ways:

    written(value)    nothing simplified, so x/x is still undefined at 0. A check is about this.
    normal(value)     sympy's normal form: for weights, for `print`, and where a number is needed.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any
from weakref import WeakValueDictionary

import sympy as sp

from nnalg.algebra.network import Network
from nnalg.language.evaluation.formulas import simplification
from nnalg.scalars.arrays import vectors_in
from nnalg.scalars.unevaluated import formula_text, node, simplified
from nnalg.support import limits


@dataclass(frozen=True, eq=False)
class Operation:
    #: The unevaluated node, from the operands as they are.
    write: Callable[..., sp.Basic]
    #: The normal form, from those of the operands.
    simplify: Callable[..., sp.Basic]
    #: Refuses operands that are wrong, or too large, for all values of their symbols.
    validate: Callable[..., None] = lambda *operands: None
    #: Whether these operands may be outside its real domain.
    may_fail: Callable[..., bool] = lambda *operands: False
    #: Whether the result is linear in those operands that are not rational.
    is_linear: Callable[..., bool] = lambda *operands: False
    #: Whether it says when its operands are evaluated, as a branch does.
    is_control: bool = False
    #: Whether its first operand is an index, which it binds in its last.
    binds: bool = False


class Unsimplified:
    """An operation with its operands. Equal ones are one object, so comparing them is quick."""

    def __init__(self, operation: Operation, operands: tuple[Any, ...]) -> None:
        operation.validate(*operands)
        self.operation, self.operands = operation, operands
        inner = [operand for operand in operands if isinstance(operand, Unsimplified)]
        self.symbols: frozenset[sp.Symbol] = frozenset().union(*map(symbols_of, operands))
        if operation.binds:
            self.symbols -= {operands[0]}
        self.is_vector: bool = any(map(is_vector, operands))
        self.depth: int = 1 + max((operand.depth for operand in inner), default=0)
        self.is_linear: bool = operation.is_linear(*operands) and all(map(_is_linear, operands))
        self._written: sp.Basic | None = None
        self._normal: sp.Basic | None = None
        may_fail = operation.may_fail(*operands)
        if not self.symbols:
            value = self.normal()  # A constant that is undefined or too large is refused here.
            if may_fail and not (operation.is_control or operation.binds):
                may_fail = not value.is_extended_real and not any(map(_holds_i, operands))
        #: Whether it may be undefined somewhere, even if its normal form is not.
        self.is_partial: bool = may_fail or any(operand.is_partial for operand in inner)

    def written(self) -> Any:
        if self._written is None:
            self._written = self.operation.write(*self.operands)
        return self._written

    def normal(self) -> Any:
        if self._normal is None:
            value = self.operation.simplify(*map(normal, self.operands))
            if value.args:
                simplification.require_manageable(value)
            self._normal = value
        return self._normal

    def __str__(self) -> str:
        if self.symbols or isinstance(self, Proposition):
            return formula_text(simplified(self.written()))
        return str(self.normal())


class Formula(Unsimplified):
    """Its value is a number."""


class Proposition(Unsimplified):
    """Its value is true or false."""


_existing: WeakValueDictionary[tuple[Any, ...], Unsimplified] = WeakValueDictionary()


def built(kind: type[Unsimplified], operation: Operation, *operands: Any) -> Any:
    """The operation on these operands: its value if they and it are rational."""
    if not operation.is_control:
        operands = tuple(map(_shallow, operands))
    result = _existing.get(key := (kind, operation, *operands))
    if result is None:
        result = _existing[key] = kind(operation, operands)
    limits.require(result.depth, 2 * limits.FORMULA_NESTING, "levels in a formula")
    if kind is Formula and is_rational_arithmetic(result) and result.normal().is_Rational:
        return result.normal()
    return result


def is_rational_arithmetic(value: Unsimplified) -> bool:
    return not value.symbols and all(isinstance(o, sp.Rational | Network) for o in value.operands)


def written(value: Any) -> Any:
    return value.written() if isinstance(value, Unsimplified) else value


def written_node(head: Any, *operands: Any) -> Any:
    return node(head, *map(written, operands))


def normal(value: Any) -> Any:
    return value.normal() if isinstance(value, Unsimplified) else value


def symbols_of(value: Any) -> frozenset[sp.Symbol]:
    if isinstance(value, Unsimplified):
        return value.symbols
    return frozenset(() if isinstance(value, sp.Rational) else value.free_symbols)


def is_vector(value: Any) -> bool:
    """Whether it holds an array, or a symbolic number of outputs, with no index."""
    if isinstance(value, Unsimplified):
        return value.is_vector
    return isinstance(value, sp.Expr) and bool(value.args) and bool(vectors_in(value))


def is_partial(value: Any) -> bool:
    return isinstance(value, Unsimplified) and value.is_partial


def memo_key(value: Any) -> Any:
    """What stands for an argument among remembered calls, so that (x + 1) - 1 finds x."""
    is_plain = isinstance(value, Formula) and (value.is_linear or not value.symbols)
    return value.normal() if is_plain and not value.is_partial else value


def _shallow(operand: Any) -> Any:
    """A very deep operand gives way to its normal form. The `Trace` still has what it needs."""
    is_deep = isinstance(operand, Unsimplified) and operand.depth >= limits.FORMULA_NESTING
    return operand.normal() if is_deep else operand


def _is_linear(operand: Any) -> bool:
    if isinstance(operand, Unsimplified):
        return operand.is_linear
    return isinstance(operand, sp.Rational | sp.Symbol)


def _holds_i(operand: Any) -> bool:
    return bool(normal(operand).has(sp.I))
