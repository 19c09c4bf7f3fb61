"""What expressions evaluate to.

A value is a network, a number or formula, a condition, a list, a text or a function. A rational
number, a symbol or a size is sympy's own object; what is built from them is a `Formula`.
"""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import wraps
from typing import Any, Self

import numpy as np
import sympy as sp
from sympy.logic.boolalg import Boolean

from nnalg.algebra.network import Network
from nnalg.language.evaluation.failures import NeedsNumber
from nnalg.language.evaluation.formulas.unsimplified import Formula, Proposition, normal
from nnalg.language.syntax.tree import Node
from nnalg.support import limits
from nnalg.support.errors import NnalgError, brief


class Items(tuple[Any, ...]):
    """A list or a tuple: the language has one type for both."""

    #: The entries at all levels; a matrix that is written out counts as one.
    size: int
    nesting: int
    #: The same numbers as floats, if they were written out and floats hold them exactly.
    floats: np.ndarray | None = None

    def __new__(cls, entries: Iterable[Any] = ()) -> Self:
        items = super().__new__(cls, entries)
        is_flat = not any(issubclass(kind, Items) for kind in set(map(type, items)))
        inner = [] if is_flat else [entry for entry in items if isinstance(entry, Items)]
        items.size = len(items) + sum(entry.size for entry in inner)
        items.nesting = 1 + max((entry.nesting for entry in inner), default=0)
        require_list_length(items.size)
        limits.require(items.nesting, limits.LIST_NESTING, "lists inside one another")
        return items

    @classmethod
    def written_out(cls, entries: Iterable[Any], nesting: int) -> Self:
        items = tuple.__new__(cls, entries)
        items.size, items.nesting = 1, nesting
        return items


class Outputs(Items):
    """A network's values. Arithmetic on them goes entry by entry, as on a NumPy array."""


@dataclass(frozen=True)
class Builtin:
    """A function of the library, or a method with its network."""

    name: str
    run: Callable[..., Any]
    #: Whether a formula among its arguments is a function of its own variables, as a target is.
    takes_functions: bool = False


@dataclass(frozen=True)
class Clause:
    """One `def` line. Each parameter is a name, or a number that the argument must equal."""

    parameters: tuple[str | sp.Expr, ...]
    body: Node

    @property
    def pattern(self) -> tuple[sp.Expr | None, ...]:
        return tuple(None if isinstance(p, str) else p for p in self.parameters)


@dataclass(frozen=True, eq=False)
class Definition:
    """A `def`. The clauses with the most numbers come first."""

    name: str
    clauses: tuple[Clause, ...]


@dataclass(frozen=True)
class Module:
    name: str


@dataclass(frozen=True, eq=False)
class Measure:
    """What `certify` or `lipschitz` found."""

    found: Any

    def __str__(self) -> str:
        return str(self.found)


def is_condition(value: Any) -> bool:
    return isinstance(value, Boolean | Proposition) and not isinstance(value, sp.Expr)


def is_number_or_formula(value: Any) -> bool:
    return isinstance(value, sp.Expr | Formula)


def describe(value: Any) -> str:
    """The value for a message."""
    if isinstance(value, Network):
        return f"the network {value.outline()}"
    if isinstance(value, Builtin | Definition):
        return f"the function {value.name}"
    if isinstance(value, Items):
        return f"a list of {len(value)}"
    if isinstance(value, Module):
        return value.name
    if isinstance(value, Measure):
        return "a pair of bounds"
    return f"the condition {brief(value)}" if is_condition(value) else brief(value)


def scalar(value: Any, role: str) -> Any:
    """The value, which must be a number or a formula."""
    if is_number_or_formula(value):
        return value
    advice = ""
    if isinstance(value, Network):
        advice = " For its value, write net(x)."
    elif isinstance(value, Measure):
        advice = " Write .lower or .upper after it."
    elif isinstance(value, Builtin) and value.name == "E":
        advice = " E is a network here: for Euler's number, write exp(1)."
    elif isinstance(value, Builtin | Definition):
        advice = f" To call it, write {value.name}(...)."
    raise NnalgError(f"{role} must be a number, not {describe(value)}.{advice}")


def whole_number(value: Any, role: str) -> int:
    number = normal(scalar(value, role))
    if number.free_symbols:
        raise NeedsNumber(f"{role} must be a known number, but it is {brief(number)}.")
    if not number.is_Integer:
        raise NnalgError(f"{role} must be a whole number, not {brief(number)}.")
    return int(number)


def in_normal_form(value: Any) -> Any:
    """The value with sympy's own objects for its formulas and conditions."""
    if isinstance(value, Items) and value.floats is None:
        return type(value)(map(in_normal_form, value))
    return normal(value)


def to_python(value: Any) -> Any:
    """The value as an argument of the library."""
    if isinstance(value, Items):
        return list(map(to_python, value)) if value.floats is None else value.floats
    if isinstance(value, Builtin | Definition | Module):
        scalar(value, "An argument")
    value = normal(value)
    return bool(value) if value is sp.true or value is sp.false else value


def from_python(value: Any, sequence: type[Items] = Items) -> Any:
    """A result of the library as a value."""
    if isinstance(value, tuple | list | np.ndarray) and not isinstance(value, Items):
        require_list_length(len(value))
        return sequence(from_python(entry, sequence) for entry in value)
    if isinstance(value, float):  # A bound, which must not be rounded again.
        return sp.Rational(value) if math.isfinite(value) else sp.S(value)
    if hasattr(value, "witness"):
        return Measure(value)
    return sp.Integer(value) if isinstance(value, int) else value


def library_function(
    name: str, function: Callable[..., Any], takes_functions: bool = False
) -> Builtin:
    """A Python function, made to take and give the language's values."""

    @wraps(function, updated=())
    def run(*arguments: Any, **keywords: Any) -> Any:
        named = {key: to_python(value) for key, value in keywords.items()}
        return from_python(function(*map(to_python, arguments), **named))

    return Builtin(name, run, takes_functions)


def require_list_length(length: int) -> None:
    limits.require(length, limits.LIST_ENTRIES, "entries in a list")
