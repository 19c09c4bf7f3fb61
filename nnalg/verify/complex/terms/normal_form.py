"""Exact identities, by multiplying out in z and conj(z).

Establishes: if `constant_value(term)` is c, the term equals c wherever it is defined. The term is
rewritten as a quotient of polynomials in atoms: the inputs, their conjugates, exponentials,
principal powers, and opaque parts such as neurons. Each rule (the field axioms, conjugation as an
automorphism, exp(u + v) = exp(u) exp(v), |u|^2 = u conj(u)) is an identity of complex numbers, and
a denominator is zero only where the term is undefined.
"""

from __future__ import annotations

from collections.abc import Collection, Hashable, Iterable
from dataclasses import dataclass
from functools import cache, reduce
from operator import add, mul
from typing import Any

import sympy as sp
from flint import fmpq
from sympy.functions.elementary.hyperbolic import HyperbolicFunction
from sympy.functions.elementary.trigonometric import TrigonometricFunction

from nnalg.scalars import exact
from nnalg.scalars.exact import ONE, ZERO, Exact
from nnalg.scalars.functions.unary import EXP
from nnalg.support.clock import Clock, spend
from nnalg.verify.complex.terms.term_graph import Term, postorder

#: The numbers of some atoms in rising order, each with its exponent.
_Monomial = tuple[tuple[int, fmpq], ...]
_Terms = frozenset[tuple[_Monomial, Exact]]

_MOST_PRODUCTS = 50_000  # pairs of terms in one product
_HIGHEST_POWER = 10_000
_ROOTED_BITS = 200  # sympy factors a number before it takes a root.
_WORK_PER_PRODUCT = 1e-5
_UNIT: _Terms = frozenset({((), ONE)})
_HALF, _HALF_I = fmpq(1, 2), exact.gaussian(ZERO, fmpq(1, 2))
_U = sp.Dummy("u")


class _NoNormalForm(Exception):
    """The term is too large to multiply out, or divides by zero everywhere."""


def constant_value(term: Term, real_inputs: Collection[int], clock: Clock) -> Exact | None:
    """None unless the rules show the term to be constant."""
    try:
        value = _Expansion(real_inputs, clock).of(term)
    except _NoNormalForm:
        return None
    monomial, weight = _in_order(value.denominator)[0]
    ratio = dict(value.numerator).get(monomial, ZERO) * (ONE / weight)
    return None if (value + _constant(-ratio)).numerator else ratio


@dataclass(frozen=True)
class _Quotient:
    numerator: _Terms
    denominator: _Terms = _UNIT

    def __add__(self, other: _Quotient) -> _Quotient:
        if self.denominator == other.denominator:
            return _Quotient(_collected([*self.numerator, *other.numerator]), self.denominator)
        left = _times(self.numerator, other.denominator)
        right = _times(other.numerator, self.denominator)
        return _Quotient(_collected([*left, *right]), _times(self.denominator, other.denominator))

    def __mul__(self, other: _Quotient) -> _Quotient:
        numerator = _times(self.numerator, other.numerator)
        return _Quotient(numerator, _times(self.denominator, other.denominator))

    def __pow__(self, exponent: int) -> _Quotient:
        if abs(exponent) > _HIGHEST_POWER or (exponent < 0 and not self.numerator):
            raise _NoNormalForm
        if exponent < 0:
            return self._reciprocal() ** -exponent
        if exponent < 2:
            return self if exponent else _constant(ONE)
        root = self ** (exponent // 2)
        return root * root * self ** (exponent % 2)

    def _reciprocal(self) -> _Quotient:
        (monomial, weight), *others = self.numerator
        if others or not isinstance(weight, fmpq):
            return _Quotient(self.denominator, self.numerator)
        inverse = tuple((atom, -exponent) for atom, exponent in monomial), 1 / weight
        return _Quotient(_times(self.denominator, frozenset({inverse})))


class _Expansion:
    """Atoms are numbered as they appear. One with the exponent r stands for:

    - ("exp", c, m): exp(r c m), for a constant c and a monomial m;
    - ("power", p): the principal value of p^r;
    - ("conj", a): the conjugate of the atom a with that exponent;
    - any other: its value to the power r, which is then whole.
    """

    def __init__(self, real_inputs: Collection[int], clock: Clock) -> None:
        self._real_inputs, self._clock = real_inputs, clock
        self._atoms: list[Any] = []
        self._numbers: dict[Hashable, int] = {}
        self._real: set[int] = set()
        self._known: dict[Term, _Quotient] = {}

    def of(self, root: Term) -> _Quotient:
        known = self._known
        for term in postorder([root], lambda t: () if t in known else _always_evaluated(t)):
            if term not in known:
                self._clock.check()
                args = [known[arg] for arg in _always_evaluated(term)]
                known[term] = self._reduced(self._expanded(term, args))
        return known[root]

    def _expanded(self, term: Term, args: list[_Quotient]) -> _Quotient:
        match term.kind:
            case "input":
                return self._input(term.data)
            case "axis":
                return self._part(self._input(term.data // 2), is_imaginary=term.data % 2 == 1)
            case "sum":
                constant, weights = term.data
                return _total([_constant(constant), *map(mul, map(_constant, weights), args)])
            case "product":
                return reduce(mul, args)
            case "conj":
                return self._conjugate(args[0])
            case "re" | "im":
                return self._part(args[0], is_imaginary=term.kind == "im")
            case "power" if isinstance(term.data, fmpq):
                return self._power(args[0], term.data)
            case "abs" if isinstance(term.data, fmpq):
                return self._size(term.args[0], term.data)
            case "function" if (formula := _in_exponentials(term.data.formula.func)) is not None:
                return self._formula(formula, args[0])
        is_real = term.kind in ("abs", "max") or (
            term.kind == "neuron" and not term.data.is_complex
        )
        parts = tuple(args) or (term,)
        return self._atom(("opaque", term.kind, term.data, *parts), ONE, is_real)

    def _atom(self, key: Hashable, exponent: fmpq, is_real: bool = False) -> _Quotient:
        number = self._numbers.setdefault(key, len(self._atoms))
        if number == len(self._atoms):
            self._atoms.append(key)
        if is_real:
            self._real.add(number)
        return _single(((number, exponent),))

    def _input(self, index: int) -> _Quotient:
        return self._atom(("input", index), ONE, index in self._real_inputs)

    def _part(self, value: _Quotient, is_imaginary: bool) -> _Quotient:
        own, mirrored = (-_HALF_I, _HALF_I) if is_imaginary else (_HALF, _HALF)
        return _constant(own) * value + _constant(mirrored) * self._conjugate(value)

    def _power(self, base: _Quotient, exponent: fmpq, is_nonnegative: bool = False) -> _Quotient:
        if exponent.q == 1:
            return base ** int(exponent)
        if not base.numerator:
            return base ** exact.sign(exponent)
        # A positive factor comes out of a principal power, so that multiples share one atom.
        _, weight = _in_order(base.numerator)[0]
        is_short = isinstance(weight, fmpq) and (
            weight.height_bits() * max(abs(exponent.p), exponent.q) < _ROOTED_BITS
        )
        scale = abs(weight) if is_short else ONE
        factor = _constant(exact.from_sympy(exact.to_sympy(scale) ** exact.to_sympy(exponent)))
        unit = base * _constant(1 / scale)
        if unit == _constant(ONE):
            return factor
        return factor * self._atom(("power", unit), exponent, is_nonnegative)

    def _size(self, term: Term, exponent: fmpq) -> _Quotient:
        """|term|^exponent, factor by factor."""
        value = self._known[term]
        if term.kind in ("product", "conj"):
            return reduce(mul, (self._size(arg, exponent) for arg in term.args))
        if term.kind in ("power", "abs") and isinstance(term.data, fmpq):
            return self._size(term.args[0], exponent * term.data)
        if term.kind == "function" and term.data == EXP:
            real_part = self._part(self._known[term.args[0]], is_imaginary=False)
            return self._exp(real_part * _constant(exponent))
        rest = _constant(ONE)
        if term.kind == "sum" and len(term.args) == 1 and not term.data[0]:
            value, rest = _constant(term.data[1][0]), self._size(term.args[0], exponent)
        square = self._reduced(value * self._conjugate(value))
        return rest * self._power(square, exponent / 2, is_nonnegative=True)

    def _exp(self, argument: _Quotient) -> _Quotient:
        if argument.denominator != _UNIT:
            return self._atom(("opaque", "function", EXP, argument), ONE)
        factors = [
            self._atom(("exp", unit, monomial), times)
            if monomial
            else _constant(exact.from_sympy(sp.exp(unit * exact.to_sympy(times))))
            for monomial, weight in _in_order(argument.numerator)
            for unit, times in _summands(weight)
        ]
        return reduce(mul, factors, _constant(ONE))

    def _formula(self, formula: sp.Expr, argument: _Quotient) -> _Quotient:
        """A rational function of exponentials of `_U`."""
        if formula.is_Atom:
            return argument if formula == _U else _constant(exact.from_sympy(formula))
        parts = [self._formula(part, argument) for part in formula.args]
        if formula.is_Pow:
            return parts[0] ** int(formula.exp)
        if isinstance(formula, sp.exp):
            return self._exp(parts[0])
        return reduce({sp.Add: add, sp.Mul: mul}[formula.func], parts)

    def _conjugate(self, value: _Quotient) -> _Quotient:
        return self._replaced(value, _conjugate_number, self._conjugate_atom)

    def _conjugate_atom(self, atom: int, exponent: fmpq) -> _Quotient:
        kind, *data = key = self._atoms[atom]
        if atom in self._real:
            return self._atom(key, exponent)
        if kind == "exp":
            argument = _single(data[1], exact.from_sympy(data[0]) * exponent)
            return self._exp(self._conjugate(argument))
        return self._atom(self._atoms[data[0]] if kind == "conj" else ("conj", atom), exponent)

    def _reduced(self, value: _Quotient) -> _Quotient:
        """With the whole part of each principal power multiplied out."""

        def is_reducible(atom: int, exponent: fmpq) -> bool:
            return self._atoms[atom][0] == "power" and not 0 < exponent < 1

        def reduced_atom(atom: int, exponent: fmpq) -> _Quotient:
            if not is_reducible(atom, exponent):
                return _single(((atom, exponent),))
            whole = exponent.floor()
            rest = _single(((atom, exponent - whole),) if exponent != whole else ())
            return rest * self._atoms[atom][1] ** int(whole)

        while any(
            is_reducible(*power)
            for monomial, _ in (*value.numerator, *value.denominator)
            for power in monomial
        ):
            self._clock.check()
            value = self._replaced(value, lambda weight: weight, reduced_atom)
        return value

    def _replaced(self, value: _Quotient, of_weight: Any, of_atom: Any) -> _Quotient:
        above, below = (
            _total(
                reduce(mul, (of_atom(*power) for power in monomial), _constant(of_weight(weight)))
                for monomial, weight in _in_order(polynomial)
            )
            for polynomial in (value.numerator, value.denominator)
        )
        return above * below**-1


def _always_evaluated(term: Term) -> tuple[Term, ...]:
    """The arguments that are defined wherever the term is."""
    return () if term.kind == "choice" else term.args[:1] if term.kind == "sign" else term.args


@cache
def _in_exponentials(function: Any) -> sp.Expr | None:
    """Its denominator is zero only at the function's poles."""
    is_rational = issubclass(function, sp.exp | TrigonometricFunction | HyperbolicFunction)
    return function(_U).rewrite(sp.exp) if is_rational else None


def _summands(number: Exact) -> list[tuple[sp.Expr, fmpq]]:
    is_rational = not isinstance(number, exact.Combination)
    return [(sp.S.One, number)] if is_rational else list(number.terms.items())


def _conjugate_number(number: Exact) -> Exact:
    return sum((exact.from_sympy(unit.conjugate()) * r for unit, r in _summands(number)), ZERO)


def _in_order(polynomial: _Terms) -> list[tuple[_Monomial, Exact]]:
    return sorted(polynomial, key=lambda entry: entry[0])


def _single(monomial: _Monomial, weight: Exact = ONE) -> _Quotient:
    return _Quotient(_collected([(monomial, weight)]))


def _constant(value: Exact) -> _Quotient:
    return _single((), value)


def _total(values: Iterable[_Quotient]) -> _Quotient:
    by_denominator: dict[_Terms, list[tuple[_Monomial, Exact]]] = {}
    for value in values:
        by_denominator.setdefault(value.denominator, []).extend(value.numerator)
    groups = (_Quotient(_collected(terms), below) for below, terms in by_denominator.items())
    return reduce(add, groups, _constant(ZERO))


def _collected(terms: Iterable[tuple[_Monomial, Exact]]) -> _Terms:
    total: dict[_Monomial, Exact] = {}
    for monomial, weight in terms:
        total[monomial] = total[monomial] + weight if monomial in total else weight
    return frozenset(entry for entry in total.items() if entry[1])


def _times(first: _Terms, second: _Terms) -> _Terms:
    if _UNIT in (first, second):
        return second if first == _UNIT else first
    if len(first) * len(second) > _MOST_PRODUCTS:
        raise _NoNormalForm
    spend(len(first) * len(second) * _WORK_PER_PRODUCT)
    return _collected((_merged(m, n), v * w) for m, v in first for n, w in second)


def _merged(first: _Monomial, second: _Monomial) -> _Monomial:
    powers = dict(first)
    for atom, exponent in second:
        powers[atom] = powers.get(atom, ZERO) + exponent
    return tuple(sorted(power for power in powers.items() if power[1]))
