"""Sign conditions as a question to z3.

Each method drops only constraints (that a variable is whole, or is the product of others), so
"unsat" from any of them shows that the conditions cannot hold together.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

from flint import fmpq

from nnalg.support.clock import Clock
from nnalg.verify.claims.logic import Assertion, Junction
from nnalg.verify.parametric.relaxations.sign_conditions import (
    Monomial,
    Poly,
    SignCondition,
    Variable,
    is_integer,
    is_nonnegative,
    is_positive,
)
from nnalg.verify.search.z3_driver import Engine, Z3Answer, ask_z3
from nnalg.verify.search.z3_terms import numeral

#: "linear" takes each product as a variable of its own, and keeps integers. "products" learns
#: about products step by step, and "cells" decomposes real space. Both take integers as real.
#: "integers" is "products" with integers kept, which is slower unless divisibility matters.
Strategy = Literal["linear", "products", "cells", "integers"]

_MOST_REMEMBERED = 1000
#: Answers and their work. Plans, lemmas and neighbouring claims often ask the same question.
_answers: dict[tuple[str, Engine, int], tuple[Z3Answer, float]] = {}


@dataclass(frozen=True)
class SolverAnswer:
    status: Literal["sat", "unsat", "unknown"]
    #: With "sat", a solution. An irrational value is rounded, so it is only a candidate.
    values: dict[Variable, fmpq] = field(default_factory=dict)


def solve(
    formulas: Sequence[Assertion], strategy: Strategy, clock: Clock, steps: int = 10**8
) -> SolverAnswer:
    script = _Script(strategy)
    text = script.text(formulas)
    variables = {name: monomial[0][0] for monomial, name in script.plain_names()}
    answer = _answer(text, "nlsat" if strategy == "cells" else "smt", steps, clock, list(variables))
    return SolverAnswer(answer.status, {variables[n]: v.rational for n, v in answer.values.items()})


def _answer(text: str, engine: Engine, steps: int, clock: Clock, wanted: list[str]) -> Z3Answer:
    """A remembered answer is charged again, so that the turns do not depend on earlier proofs."""
    key, before = (f"{wanted} {text}", engine, steps), clock.work
    if (known := _answers.get(key)) and known[1] < clock.work_left:
        clock.spend(known[1])
        return known[0]
    answer = ask_z3(text, engine, steps, clock, wanted)
    if len(_answers) >= _MOST_REMEMBERED:
        _answers.clear()
    # An "unknown" may be due to this clock's budget, or to a process that was ended.
    if answer.status != "unknown" or answer.steps > steps:
        _answers[key] = answer, clock.work - before
    return answer


class _Script:
    """Formulas in SMT-LIB, which z3 reads much faster than its Python objects are built."""

    def __init__(self, strategy: Strategy) -> None:
        self._is_linear = strategy == "linear"
        self._keeps_integers = strategy in ("linear", "integers")
        self._names: dict[Monomial, str] = {}

    def text(self, formulas: Sequence[Assertion]) -> str:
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

    def _formula(self, formula: Assertion) -> str:
        if isinstance(formula, SignCondition):
            poly = formula.poly if self._is_linear else formula.poly.without_denominators()
            return f"({formula.relation} {self._sum(poly)} 0.0)"
        assert isinstance(formula, Junction)
        start = "and true" if formula.every else "or false"
        return f"({start} {' '.join(map(self._formula, formula.parts))})"

    def _sum(self, poly: Poly) -> str:
        terms = (f"(* {numeral(w)} {self._product(m)})" for m, w in poly.terms.items())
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
