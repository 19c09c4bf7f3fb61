"""The and/or tree that the provers work on. Each has its own kind of leaf."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import sympy as sp
from sympy.core.relational import Relational
from sympy.logic.boolalg import Boolean, BooleanFunction

from nnalg.scalars.unevaluated import formula_text
from nnalg.support.errors import Undecided


class Assertion(ABC):
    """Leaves of this class can be joined by `&`, `|`, `~` and `>>` (implies)."""

    @abstractmethod
    def __invert__(self) -> "Assertion": ...

    def __and__(self, other: "Assertion") -> Any:
        return junction(True, [self, other])

    def __or__(self, other: "Assertion") -> Any:
        return junction(False, [self, other])

    def __rshift__(self, other: "Assertion") -> Any:
        return ~self | other


@dataclass(frozen=True)
class Junction(Assertion):
    """All of the parts if `every`, and else any of them."""

    every: bool
    parts: tuple[Any, ...]

    def __invert__(self) -> Any:
        return junction(not self.every, (~part for part in self.parts))


TRUE, FALSE = Junction(True, ()), Junction(False, ())


def junction(every: bool, parts: Iterable[Any]) -> Any:
    """The parts joined, flat and without repeats. A single part stands for itself."""
    kept: dict[Any, None] = {}
    for part in parts:
        if isinstance(part, Junction) and part.every == every:
            kept |= dict.fromkeys(part.parts)
        elif part == (FALSE if every else TRUE):
            return part
        else:
            kept[part] = None
    return next(iter(kept)) if len(kept) == 1 else Junction(every, tuple(kept))


def leaves(tree: Any) -> list[Any]:
    if not isinstance(tree, Junction):
        return [tree]
    return list(dict.fromkeys(leaf for part in tree.parts for leaf in leaves(part)))


def mapped(tree: Any, change: Callable[[Any], Any]) -> Any:
    """The tree with a leaf or a tree in place of each leaf."""
    if not isinstance(tree, Junction):
        return change(tree)
    return junction(tree.every, (mapped(part, change) for part in tree.parts))


def lowered(condition: Boolean, lower: Callable[[Relational], Any]) -> Any:
    """A condition as a tree, with `lower(relation)` for each of its relations."""
    if condition is sp.true or condition is sp.false:
        return TRUE if condition else FALSE
    if isinstance(condition, sp.And | sp.Or):
        parts = (lowered(part, lower) for part in condition.args)
        return junction(isinstance(condition, sp.And), parts)
    if isinstance(condition, BooleanFunction):  # sympy makes these when it rebuilds a Piecewise.
        if (plain := condition.to_nnf(simplify=False)) != condition:
            return lowered(plain, lower)
    elif condition.is_Relational:
        return lower(condition)
    raise Undecided(f"{formula_text(condition)} is not built from equations and inequalities")
