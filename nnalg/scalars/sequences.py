"""Sequences of numbers in which each term is a polynomial in earlier ones."""

from functools import cache
from typing import Any, ClassVar, NamedTuple

import sympy as sp
from sympy.logic.boolalg import Boolean

from nnalg.scalars.unevaluated import node, substitute
from nnalg.support.errors import Undecided

#: A term is written out up to this index, and up to this degree in the first terms.
_LAST_WRITTEN, _HIGHEST_DEGREE = 2000, 1024
_LAST_WRITTEN_IN_SYMBOLS = 12


class SequenceRule(NamedTuple):
    """Polynomials in `parameter(0)`, `parameter(1)`, ...; the step also in `earlier(1)`, ...."""

    name: str
    #: Which argument is the index.
    position: int
    #: The index of the first base case. The others follow it.
    least: int
    bases: tuple[sp.Expr, ...]
    step: sp.Expr

    @property
    def start(self) -> int:
        return self.least + len(self.bases)


@cache
def parameter(position: int) -> sp.Symbol:
    return sp.Dummy("a", real=True)


@cache
def earlier(steps: int) -> sp.Symbol:
    return sp.Dummy("t", real=True)


class SequenceTerm(sp.Function):
    """It has a value at each whole index from `rule.least` on. `term_of` makes the subclasses."""

    rule: ClassVar[SequenceRule]
    is_commutative = True

    @classmethod
    def eval(cls, *arguments: sp.Expr) -> sp.Expr | None:
        rule, index = cls.rule, arguments[cls.rule.position]
        if not (index.is_Integer and index >= rule.least):
            return None
        back = [earlier(steps) for steps in range(1, len(rule.bases) + 1)]
        is_plain = all(argument.is_Rational for argument in arguments)
        last = _LAST_WRITTEN if is_plain else _LAST_WRITTEN_IN_SYMBOLS
        degree = int(sp.total_degree(rule.step, *back))
        if index - rule.start > last or degree ** max(index - rule.start, 0) > _HIGHEST_DEGREE:
            raise Undecided(f"{rule.name} at {index} is too large to write out.")
        terms: list[sp.Expr] = []
        for count in range(rule.least, index + 1):
            values = {parameter(i): value for i, value in enumerate(arguments)}
            values[parameter(rule.position)] = sp.S(count)
            formula = rule.bases[len(terms)] if count < rule.start else rule.step
            terms.append(formula.xreplace(values | dict(zip(back, reversed(terms), strict=False))))
        return terms[-1]

    @property
    def index(self) -> sp.Expr:
        return self.args[self.rule.position]

    def domain(self) -> Boolean:
        whole = [] if self.index.is_integer else [node(sp.Contains, self.index, sp.Integers)]
        reached = node(sp.Ge, self.index, self.rule.least)
        return node(sp.And, *whole, reached) if whole else reached

    def equations(self) -> list[tuple[Boolean, sp.Expr]]:
        """Each value that the definition gives this term, with its condition."""
        rule, index = self.rule, self.index
        values = {parameter(i): value for i, value in enumerate(self.args)}
        for steps in range(1, len(rule.bases) + 1):
            moved = [a - steps * (i == rule.position) for i, a in enumerate(self.args)]
            values[earlier(steps)] = node(self.func, *moved)
        cases = [(node(sp.Eq, index, k), base) for k, base in enumerate(rule.bases, rule.least)]
        cases.append((node(sp.Ge, index, rule.start), rule.step))
        return [(condition, substitute(formula, values)) for condition, formula in cases]

    def _eval_evalf(self, precision: int) -> None:
        """sympy would take the function of mpmath that has the same name."""

    @classmethod
    def _should_evalf(cls, argument: sp.Expr) -> int:
        return -1


@cache
def term_of(rule: SequenceRule) -> Any:
    """The function that gives its terms. Equal rules share one."""
    return sp.FunctionClass(rule.name, (SequenceTerm,), {"rule": rule})
