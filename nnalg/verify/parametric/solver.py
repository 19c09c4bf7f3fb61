"""Asking z3 whether sign conditions can hold together. Its arithmetic is exact."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from flint import fmpq

from nnalg.support.clock import Clock
from nnalg.verify.parametric.sign_conditions import (
    Formula,
    Junction,
    Monomial,
    Poly,
    Sign,
    Variable,
    is_integer,
    is_nonnegative,
    is_positive,
)

#: "linear" takes each product as a variable of its own, and keeps integers. "products" learns
#: about products step by step, and "cells" decomposes real space. Both take integers as real.
#: "integers" is "products" with integers kept, which is slower unless divisibility matters.
Engine = Literal["linear", "products", "cells", "integers"]
_LONGEST_MILLISECONDS = 2**31 - 1


@dataclass(frozen=True)
class Answer:
    status: Literal["sat", "unsat", "unknown"]
    #: With "sat", a solution. An irrational value is rounded, so it is only a candidate.
    values: dict[Variable, fmpq] = field(default_factory=dict)


def solve(formulas: Sequence[Formula], engine: Engine, clock: Clock, effort: int = 0) -> Answer:
    """`effort` bounds z3's own count of steps, which does not depend on the machine's load."""
    import z3

    script = _Script(engine)
    text = script.text(formulas)
    clock.check()
    context = z3.Context()
    if engine == "cells":
        solver = z3.Tactic("qfnra-nlsat", context).solver()
    else:
        solver = z3.SimpleSolver(context)
    milliseconds = int(min(max(1000 * clock.remaining, 1), _LONGEST_MILLISECONDS))
    solver.set(timeout=milliseconds, rlimit=effort)
    solver.from_string(text)
    result = solver.check()
    if result == z3.unknown and "keyboard" in solver.reason_unknown():
        raise KeyboardInterrupt
    if result != z3.sat:
        return Answer("unsat" if result == z3.unsat else "unknown")
    model = solver.model()
    found = {symbol.name(): model[symbol] for symbol in model.decls()}
    return Answer(
        "sat",
        {m[0][0]: _rational(found[name]) for m, name in script.plain_names() if name in found},
    )


def _rational(value: Any) -> fmpq:
    import z3

    return fmpq((value.approx(30) if z3.is_algebraic_value(value) else value).as_string())


class _Script:
    """Formulas in SMT-LIB, which z3 reads much faster than its Python objects are built."""

    def __init__(self, engine: Engine) -> None:
        self._is_linear = engine == "linear"
        self._keeps_integers = engine in ("linear", "integers")
        self._names: dict[Monomial, str] = {}

    def text(self, formulas: Sequence[Formula]) -> str:
        body = [f"(assert {self._formula(formula)})" for formula in formulas]
        return "\n".join([*(self._declaration(m, name) for m, name in self._names.items()), *body])

    def plain_names(self) -> list[tuple[Monomial, str]]:
        return [(m, name) for m, name in self._names.items() if len(m) == 1 and m[0][1] == 1]

    def _declaration(self, monomial: Monomial, name: str) -> str:
        sort = "Int" if self._is_integer(monomial) else "Real"
        text = f"(declare-const {name} {sort})"
        if is_positive(monomial):
            return f"{text} (assert ({f'>= {name} 1' if is_integer(monomial) else f'> {name} 0'}))"
        return f"{text} (assert (>= {name} 0))" if is_nonnegative(monomial) else text

    def _is_integer(self, monomial: Monomial) -> bool:
        return self._keeps_integers and is_integer(monomial)

    def _formula(self, formula: Formula) -> str:
        if isinstance(formula, Sign):
            poly = formula.poly if self._is_linear else formula.poly.without_denominators()
            return f"({formula.relation} {self._sum(poly)} 0.0)"
        assert isinstance(formula, Junction)
        neutral = "true" if formula.word == "and" else "false"
        return f"({formula.word} {neutral} {' '.join(map(self._formula, formula.parts))})"

    def _sum(self, poly: Poly) -> str:
        terms = (f"(* {_number(w)} {self._product(m)})" for m, w in poly.terms.items())
        return f"(+ 0.0 {' '.join(terms)})"

    def _product(self, monomial: Monomial) -> str:
        if not monomial:
            return "1.0"
        if self._is_linear:
            return self._name(monomial)
        return " ".join(self._name(((v, 1),)) for v, exponent in monomial for _ in range(exponent))

    def _name(self, monomial: Monomial) -> str:
        name = self._names.setdefault(monomial, f"v{len(self._names)}")
        return f"(to_real {name})" if self._is_integer(monomial) else name


def _number(value: fmpq) -> str:
    size = f"(/ {abs(value.numerator)}.0 {value.denominator}.0)"
    return size if value > 0 else f"(- {size})"
