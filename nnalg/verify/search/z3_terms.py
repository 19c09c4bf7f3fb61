"""Real terms and formulas as SMT-LIB text, written with Python's operators."""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeAlias

from flint import fmpq


def numeral(value: fmpq | int) -> str:
    value = fmpq(value)
    size = f"{abs(value.p)}.0" if value.q == 1 else f"(/ {abs(value.p)}.0 {value.q}.0)"
    return size if value >= 0 else f"(- {size})"


def _operator(name: str, swapped: bool = False) -> Callable[[Smt, SmtOperand], Smt]:
    return lambda own, other: applied(name, other, own) if swapped else applied(name, own, other)


class Smt:
    """A term or a formula. `&`, `|`, `~` and `>>` (implies) join formulas."""

    def __init__(self, text: str) -> None:
        self.text = text

    __add__, __radd__ = _operator("+"), _operator("+", swapped=True)
    __sub__, __rsub__ = _operator("-"), _operator("-", swapped=True)
    __mul__, __rmul__ = _operator("*"), _operator("*", swapped=True)
    __truediv__ = _operator("/")
    __lt__, __le__ = _operator("<"), _operator("<=")
    __gt__, __ge__ = _operator(">"), _operator(">=")
    __and__, __or__, __rshift__ = _operator("and"), _operator("or"), _operator("=>")
    equals = _operator("=")

    def __invert__(self) -> Smt:
        return applied("not", self)

    def __abs__(self) -> Smt:
        return if_else(self > 0, self, applied("-", self))

    def __pow__(self, exponent: int) -> Smt:
        """For a positive exponent."""
        return applied("*", *[self] * exponent)

    def __bool__(self) -> bool:
        raise TypeError("A formula has no truth value until it is solved.")

    def between(self, low: SmtOperand, high: SmtOperand) -> Smt:
        return (self >= low) & (self <= high)


SmtOperand: TypeAlias = Smt | fmpq | int


def applied(name: str, *arguments: SmtOperand) -> Smt:
    texts = (part.text if isinstance(part, Smt) else numeral(part) for part in arguments)
    return Smt(f"({name} {' '.join(texts)})")


def if_else(condition: Smt, first: SmtOperand, second: SmtOperand) -> Smt:
    return applied("ite", condition, first, second)


def all_of(*formulas: Smt) -> Smt:
    return applied("and", *formulas) if formulas else Smt("true")


def any_of(*formulas: Smt) -> Smt:
    return applied("or", *formulas) if formulas else Smt("false")
