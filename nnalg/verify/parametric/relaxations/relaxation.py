"""A sympy claim as sign conditions on polynomials: its relaxation.

Establishes: at each point of the domain, with every variable at the true value of the part that it
stands for, each polynomial has the value of its expression and each formula the truth of its claim.
A function outside its domain gets some value. That the claim does not depend on it is shown apart.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from functools import cache
from itertools import pairwise, permutations

import sympy as sp
from flint import fmpq
from sympy.concrete.expr_with_limits import ExprWithLimits

from nnalg.algebra.application import Application
from nnalg.algebra.parameters import SizeFunction, whole
from nnalg.catalog.levels import Levels
from nnalg.scalars.arrays import Entry, Maximum, arrays_in
from nnalg.scalars.balls import ball
from nnalg.scalars.functions.function_table import FUNCTIONS
from nnalg.scalars.sequences import SequenceRule, SequenceTerm, earlier, parameter
from nnalg.scalars.unevaluated import (
    folded,
    node,
    simplified,
    substitute,
    symbols_in,
    with_arguments,
    written_degree,
)
from nnalg.support.errors import Undecided, brief
from nnalg.support.threads import working_precision
from nnalg.verify.claims.logic import FALSE, TRUE, Assertion
from nnalg.verify.claims.obligations import Obligations
from nnalg.verify.parametric.relaxations import size_facts
from nnalg.verify.parametric.relaxations.exponentials import Exponentials
from nnalg.verify.parametric.relaxations.range_facts import RangeFacts
from nnalg.verify.parametric.relaxations.sign_conditions import Poly, every, some
from nnalg.verify.parametric.relaxations.taylor_sums import remainder_bounds
from nnalg.verify.parametric.relaxations.theory import Theory
from nnalg.verify.parametric.substitution import sum_parts

LISTED_TERMS = 200  # of a Sum that is written out in a relaxation
_NEARBY, _HIGHEST_SUMMED_DEGREE = 8, 100
_INDEX, _LAST = sp.Dummy("index", integer=True), sp.Dummy("last", integer=True)
_TOTAL = sp.Dummy("total", real=True)

_RELATIONS: dict[type, Callable[[Poly, Poly], Assertion]] = {
    sp.Ge: Poly.__ge__,
    sp.Gt: Poly.__gt__,
    sp.Le: Poly.__le__,
    sp.Lt: Poly.__lt__,
    sp.Eq: Poly.equals,
    sp.Ne: lambda left, right: ~left.equals(right),
}


class Translator:
    """Translates expressions whose symbols stand for the polynomials in `values`."""

    def __init__(
        self,
        exponentials: Exponentials,
        apply: Callable[[Translator, Application], Poly],
        values: Mapping[sp.Symbol, Poly],
        unrolls: bool = True,
    ) -> None:
        self.exponentials, self.theory = exponentials, exponentials.theory
        self.values, self._apply, self._unrolls = values, apply, unrolls
        self.term = cache(self._term)

    def where(self, values: Mapping[sp.Symbol, Poly], unrolls: bool = True) -> Translator:
        unrolls &= self._unrolls
        return Translator(self.exponentials, self._apply, {**self.values, **values}, unrolls)

    def holds(self, claim: sp.Basic) -> Assertion:
        if claim is sp.true or claim is sp.false:
            return TRUE if claim else FALSE
        if isinstance(claim, sp.Not):
            return ~self.holds(claim.args[0])
        if isinstance(claim, sp.And | sp.Or):
            return (every if isinstance(claim, sp.And) else some)(list(map(self.holds, claim.args)))
        if isinstance(claim, sp.Contains) and claim.args[1] == sp.S.Integers:
            value = self.term(claim.args[0])
            return value.equals(self.theory.floor(value))
        if type(claim) not in _RELATIONS:
            raise Undecided(f"There is no method here for the condition {brief(claim)}.")
        return _RELATIONS[type(claim)](*map(self.term, claim.args))

    def _piecewise(self, piecewise: sp.Piecewise) -> Poly:
        cases, earlier_failed = [], every([])
        for value, test in piecewise.args:
            if (condition := earlier_failed & self.holds(test)) != FALSE:
                cases.append((condition, self.term(value)))
            earlier_failed &= ~self.holds(test)
        return self.theory.choice(cases) if cases else Poly.of(0)

    def _term(self, part: sp.Basic) -> Poly:
        theory, exponentials = self.theory, self.exponentials
        theory.clock.check()
        if part.is_Rational:
            return Poly.of(fmpq(part.p, part.q))
        if part.is_Symbol:
            return self.values[part]
        if isinstance(part, Application):
            return self._apply(self, part)
        if isinstance(part, whole):
            return theory.floor(self.term(part.args[0]))
        if isinstance(part, Levels) and not theory.opens_levels:
            arguments = [self.term(argument) for argument in part.args]
            return theory.call(("levels", part.func), arguments, integer=True, positive=True)
        if size_facts.is_opaque_size(part):
            return theory.call(
                ("size", part.args[0]),
                [self.term(a) for a in (*part.args[1:], *sp.ordered(part.args[0].free_symbols))],
                lambda _: map(self.holds, size_facts.facts(part)),
                integer=True,
                nonnegative=True,
            )
        if isinstance(part, SizeFunction) and part.meaning() != part:
            return self.term(part.meaning())
        if isinstance(part, sp.Piecewise):
            return self._piecewise(part)
        if isinstance(part, sp.Sum):
            return self._sum(part)
        if isinstance(part, Maximum | sp.Product):
            return self._over_range(part)
        if isinstance(part, Entry):
            return self._entry(part)
        if isinstance(part, SequenceTerm):
            return self._sequence_term(part)
        if part is sp.E:
            return exponentials.exp(Poly.of(1))
        if part.is_Add or part.is_Mul or part.is_Pow or part.func in _RELAXED:
            arguments = [self.term(argument) for argument in part.args]
            if part.is_Pow:
                return exponentials.power(*arguments)
            if part.is_Add or part.is_Mul:
                return sum(arguments, Poly.of(0)) if part.is_Add else _product(arguments)
            return _RELAXED[part.func](exponentials, *arguments)
        if part.is_number:
            with working_precision(64):
                enclosure = ball(part)
                return theory.call(part, [], lambda value: theory.enclosed(value, enclosure))
        if part.func in FUNCTIONS and (rewrite := FUNCTIONS[part.func].real_rewrite):
            names = [sp.Dummy(real=True) for _ in part.args]
            inner = self.where(dict(zip(names, map(self.term, part.args), strict=True)))
            with suppress(Undecided):
                return inner.term(rewrite(*names))
            theory.clock.check()
        raise Undecided(f"There is no method here for {brief(part)} with symbols in it.")

    def _sum(self, total: sp.Sum) -> Poly:
        """As in sympy, a sum that runs backwards subtracts the terms strictly between its ends."""
        summand, index, low, high = sum_parts(total)
        if sp.Tuple(low, high).has(sp.oo, -sp.oo):
            raise Undecided(f"There is no method here for the infinite sum {brief(total)}.")
        first, last = (self.theory.floor(self.term(end)) for end in (low, high))
        summand = folded(summand, _without_counts)
        count = (last - first + 1).constant
        if count is not None and 0 <= count <= LISTED_TERMS:
            terms = (self.where({index: first + i}).term(summand) for i in range(int(count)))
            return sum(terms, Poly.of(0))
        if (degree := written_degree(summand, {index})) <= _HIGHEST_SUMMED_DEGREE:
            self.theory.note("A sum of polynomial terms is put in closed form.")
            values = [self.where({index: Poly.of(i)}).term(summand) for i in range(int(degree) + 1)]
            return _first_terms(values, last + 1) - _first_terms(values, first)
        others = [self.values[s] for s in sp.ordered(symbols_in(summand) - {index})]
        function = ("range", sp.Sum, substitute(summand, {index: _INDEX}))

        def up_to(end: Poly) -> Poly:
            return self.theory.call(
                function, [first, end, *others], lambda v: [(end + 1).equals(first) >> v.equals(0)]
            )

        if self._unrolls and summand.has(Entry, Application):
            value = self._over_range(node(sp.Sum, summand, sp.Tuple(index, low, high)))
            self.theory.assume((last + 1).equals(first) >> value.equals(0))
        obligations = Obligations(is_complex=False)
        if self._unrolls and all(map(obligations.can_state, obligations.of(summand))):
            is_defined = simplified(obligations.where_defined(summand))
            self.theory.note("A sum is 0 if it is empty, and else its last term plus the rest.")
            for end in (last, last - 1):
                # Past the limits a term may be undefined, and then it has no one value.
                translator = self.where({index: end}, False)
                step = up_to(end).equals(up_to(end - 1) + translator.term(summand))
                self.theory.assume(translator.holds(is_defined) >> step)
        if self._unrolls and first.constant == 0:
            inner = self.where({_LAST: last, _TOTAL: up_to(last)})
            for bound in remainder_bounds(summand, index, _LAST, _TOTAL, self.theory.functions):
                self.theory.note("Taylor's theorem bounds the remainder of a Taylor polynomial.")
                self.theory.assume((last >= 0) >> inner.holds(bound))
        return up_to(last)

    def _sequence_term(self, term: SequenceTerm) -> Poly:
        """Its equation brings in the terms before it, but not their equations."""
        arguments = [self.term(argument) for argument in term.args]
        function = ("sequence", term.func)
        is_new = tuple(arguments) not in self.theory.calls[function]
        is_positive = is_new and self._stays_positive(term.rule, arguments)
        value = self.theory.call(function, arguments, positive=is_positive)
        if self._unrolls:
            self.theory.note(f"Each term of {term.rule.name} obeys its definition.")
            inner = self.where({}, False)
            for condition, formula in term.equations():
                if (applies := inner.holds(term.domain()) & inner.holds(condition)) != FALSE:
                    self.theory.assume(applies >> value.equals(inner.term(formula)))
        return value

    def _stays_positive(self, rule: SequenceRule, arguments: list[Poly]) -> bool:
        """By induction, from the signs of the terms in its polynomials."""
        theory = self.theory
        positive = {parameter(i): own.is_positive for i, own in enumerate(arguments)}
        positive[parameter(rule.position)] = False
        positive |= {earlier(back): True for back in range(1, len(rule.bases) + 1)}
        values = {
            s: theory.call(("any", s, sign), [], positive=sign) for s, sign in positive.items()
        }
        return all(self.where(values).term(own).is_positive for own in (*rule.bases, rule.step))

    def _entry(self, entry: Entry) -> Poly:
        array, indices = entry.array, [self.term(index) for index in entry.indices]

        def describe(value: Poly) -> Iterator[Assertion]:
            conditions = self.theory.on_entries.get(array, ())
            # A condition that reads an array in turn could ask for ever more entries.
            plain = (condition for condition in conditions if not arrays_in(condition))
            return map(self.where({array: value}).holds, plain)

        function = ("entry", array, len(indices))
        return self.theory.call(function, indices, describe, integer=bool(array.is_integer))

    def _over_range(self, whole: ExprWithLimits) -> Poly:
        term, index, *ends = sum_parts(whole)
        first, last = (self.theory.floor(self.term(end)) for end in ends)
        facts = RangeFacts(
            whole.func, term, index, (first, last), lambda i: self.where({index: i}, False)
        )
        others = [self.values[s] for s in sp.ordered(symbols_in(term) - {index})]
        function = ("range", whole.func, substitute(term, {index: _INDEX}))
        return self.theory.call(function, [first, last, *others], facts.describe)


def _without_counts(part: sp.Basic, arguments: list[sp.Basic]) -> sp.Basic:
    return arguments[0] if isinstance(part, whole) else with_arguments(part, arguments)


def _first_terms(values: list[Poly], count: Poly) -> Poly:
    """p(0) + ... + p(count - 1) by Newton's forward differences, from p at 0 to its degree."""
    total, binomial = Poly.of(0), Poly.of(1)
    for order in range(len(values)):
        binomial *= (count - order) * fmpq(1, order + 1)
        total += binomial * values[0]
        values = [later - former for former, later in pairwise(values)]
    return total


def _product(factors: list[Poly]) -> Poly:
    return math.prod(factors, start=Poly.of(1))


def _factorial(exponentials: Exponentials, count: Poly) -> Poly:
    """Below 0, where it is undefined, the value is taken to be 1."""

    def describe(value: Poly) -> Iterator[Assertion]:
        yield value >= n
        for small in range(_NEARBY):
            yield (n <= small) >> (value <= math.factorial(small))
            yield (n >= small) >> (value >= math.factorial(small))

    theory = exponentials.theory
    n = theory.floor(count)
    if not theory.knows(count.equals(n)):
        raise Undecided("There is no method here for a factorial between integers.")
    if n.constant is not None and 0 <= n.constant <= LISTED_TERMS:
        return Poly.of(math.factorial(int(n.constant)))
    return theory.call("factorial", [n], describe, integer=True, positive=True)


def factorial_facts(theory: Theory) -> Iterator[Assertion]:
    for ((n,), value), ((m,), other) in permutations(theory.calls["factorial"].items(), 2):
        gap = (n - m).constant
        if gap is not None and 0 < gap <= _NEARBY:
            yield (m >= 0) >> value.equals(other * _product([n - j for j in range(int(gap))]))
        else:
            yield (n >= m) >> (value >= other)


def _wave(exponentials: Exponentials, angle: Poly) -> tuple[Poly, Poly]:
    """The sine and the cosine."""
    theory = exponentials.theory
    size = theory.absolute(angle)
    sine = theory.call("sin", [angle], lambda v: (v <= size, v >= -size, v <= 1, v >= -1))
    cosine = theory.call(
        "cos",
        [angle],
        lambda v: ((v * v + sine * sine).equals(1), 2 * v >= 2 - angle * angle, v <= 1, v >= -1),
    )
    return sine, cosine


def _tanh(exponentials: Exponentials, value: Poly) -> Poly:
    return 1 - 2 * exponentials.theory.reciprocal(exponentials.exp(2 * value) + 1)


#: The functions that have facts of their own. The others are rewritten in these, if they can be.
_RELAXED: dict[type, Callable[..., Poly]] = {
    sp.Max: lambda e, *options: e.theory.maximum(options),
    sp.Min: lambda e, *options: -e.theory.maximum([-option for option in options]),
    sp.Abs: lambda e, value: e.theory.absolute(value),
    sp.floor: lambda e, value: e.theory.floor(value),
    sp.ceiling: lambda e, value: -e.theory.floor(-value),
    sp.Mod: lambda e, a, b: a - b * e.theory.floor(a * e.theory.reciprocal(b)),
    sp.exp: Exponentials.exp,
    sp.log: lambda e, value: e.log(value) * e.ln_base,
    sp.sin: lambda e, angle: _wave(e, angle)[0],
    sp.cos: lambda e, angle: _wave(e, angle)[1],
    sp.tanh: _tanh,
    sp.factorial: _factorial,
}
