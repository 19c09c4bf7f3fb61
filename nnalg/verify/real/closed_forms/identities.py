"""Rewriting a form by the identities of the elementary functions.

Establishes: wherever a form is defined, each form of `same_sign` has its sign. Every atom is
expanded into an exponential sum of equal value. A quotient, a root or a logarithm stays a variable,
with its defining equation beside it. A form is zero if nothing is left once those equations have
cleared the denominators, which are not zero where it is defined, and reduced the powers of roots.
A form with logarithms has the sign of exp(form) - 1, in which they are gone.

A branch that is not taken may be undefined, so in a form with branches no such equation is used.
"""

import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cache, reduce

import sympy as sp
from flint import fmpq

from nnalg.scalars.exact import ONE, Exact
from nnalg.scalars.functions.unary import EXP, LOG, STEP, UnaryFunction, power, unary
from nnalg.support.clock import Clock
from nnalg.support.errors import Undecided
from nnalg.verify.real.circuits.circuit import Circuit
from nnalg.verify.real.circuits.forms import Atom, Form, Input, Product, Relu, Smooth, atoms_under
from nnalg.verify.real.closed_forms.exponential_sums import (
    ExponentialSum,
    ExponentialTerm,
    leads_negative,
)

_SIN, _COS, _TAN, _TANH = map(unary, (sp.sin, sp.cos, sp.tan, sp.tanh))
_RECIPROCAL = power(sp.S.NegativeOne)
_UNIT = ExponentialSum.constant(ONE)
_HALF = fmpq(1, 2)
_HIGHEST_POWER = 64
#: Work after which a form counts as too large to expand.
_MOST_WORK = 0.5


def same_sign(form: Form, inputs: Sequence[Input], clock: Clock) -> list[Form]:
    """Other spellings of the form's sign. A form that is shown to be zero gives the zero form."""
    found = []
    with suppress(Undecided):
        expander = _Expander(form, inputs, clock.share(1, at_most=_MOST_WORK))
        for expansion in expander.expansions():
            if expander.vanishes(expansion):
                return [Form()]
            found.append(expander.collected(expansion))
    clock.check()
    return found


class _Expander:
    def __init__(self, form: Form, inputs: Sequence[Input], clock: Clock) -> None:
        self._form, self._clock, self._circuit = form, clock, Circuit(inputs, clock)
        self._atoms = atoms_under([form])
        self._has_branches = any(isinstance(a, Smooth) and a.function == STEP for a in self._atoms)
        self._sums: dict[Atom, ExponentialSum] = {}
        #: The defining equations: a numerator and a denominator; an index and a radicand.
        self._quotients: dict[Atom, tuple[ExponentialSum, ExponentialSum]] = {}
        self._roots: dict[Atom, tuple[int, ExponentialSum]] = {}
        self._logarithms: dict[Atom, ExponentialSum] = {}

    def expansions(self) -> Iterator[ExponentialSum]:
        for atom in self._atoms:
            self._clock.check()
            self._sums[atom] = self._atom(atom, *map(self._expanded, atom.arguments))
        yield (whole := self._expanded(self._form))
        form = self.collected(whole)
        weights = [weight for atom, weight in form.terms.items() if atom in self._logarithms]
        if weights:
            scale = ONE / abs(weights[0])
            ratios = (weight * scale for weight in weights)
            scale *= math.lcm(*(int(r.q) for r in ratios if isinstance(r, fmpq)))
            yield self._exp(form * scale) - _UNIT

    def vanishes(self, total: ExponentialSum) -> bool:
        """Whether the sum is shown to be zero. A variable's equation has only earlier variables."""
        for atom in sorted({*self._quotients, *self._roots}, key=lambda atom: -atom.serial):
            self._clock.check()
            if atom not in total.atoms():
                continue
            coefficients, total = total.by_powers_of(atom), ExponentialSum()
            for exponent, coefficient in coefficients.items():
                self._clock.check()
                if atom in self._quotients:
                    top, bottom = self._quotients[atom]
                    total += coefficient * top**exponent * bottom ** (max(coefficients) - exponent)
                else:
                    index, radicand = self._roots[atom]
                    whole, left = divmod(exponent, index)
                    total += coefficient * radicand**whole * ExponentialSum.of(atom) ** left
        return total.is_zero()

    def collected(self, total: ExponentialSum) -> Form:
        return Form.combined((weight, self._term(term)) for term, weight in total.terms.items())

    def _term(self, term: ExponentialTerm) -> Form:
        self._clock.check()
        circuit = self._circuit
        powers = sorted(term.powers, key=lambda pair: pair[0].serial)
        factors = [circuit.power(atom.form, sp.Integer(exponent)) for atom, exponent in powers]
        factors.append(circuit.smooth(_SIN if term.is_sine else _COS, term.angle))
        return reduce(circuit.product, factors, circuit.smooth(EXP, term.rate))

    def _expanded(self, form: Form) -> ExponentialSum:
        parts = [(weight, self._sums[atom]) for atom, weight in form.terms.items()]
        return ExponentialSum.combined([(form.constant, _UNIT), *parts])

    def _atom(self, atom: Atom, *arguments: ExponentialSum) -> ExponentialSum:
        if isinstance(atom, Input):
            return ExponentialSum.of(atom)
        if isinstance(atom, Product):
            return arguments[0] * arguments[1]
        if isinstance(atom, Smooth):
            return self._function(atom.function, arguments[0])
        if isinstance(atom, Relu):
            return self._relu(arguments[0] - ExponentialSum.constant(atom.knot))
        return _variable(self._circuit.copy(atom, map(self.collected, arguments)))

    def _relu(self, value: ExponentialSum) -> ExponentialSum:
        form = self.collected(value)
        if not form.terms:
            return _variable(self._circuit.relu(form))
        scale, base, knot = form.normalised()
        hinge = _variable(self._circuit.relu(base - knot)).scaled(scale)
        return hinge if scale > 0 else value - hinge

    def _function(self, function: UnaryFunction, value: ExponentialSum) -> ExponentialSum:
        form = self.collected(value)
        if function == EXP:
            return self._exp(form)
        if function == _TANH:
            return self._tanh(form)
        if function in (_SIN, _COS):
            return ExponentialSum.wave(form, function == _SIN)
        if _is_odd(function) and leads_negative(form):
            return self._function(function, value.scaled(-ONE)).scaled(-ONE)
        if function.name == "power" and form.terms and (e := function.formula.exp).is_Rational:
            root = value if e.q == 1 else self._root(value, e.q)
            if abs(e.p) <= _HIGHEST_POWER:
                return self._power(root, e.p)
        result = self._circuit.smooth(function, form)
        for atom in result.terms:
            if function == _TAN and not self._has_branches:
                self._quotients[atom] = (
                    ExponentialSum.wave(form, True),
                    ExponentialSum.wave(form, False),
                )
            elif function == LOG and not self._has_branches:
                self._logarithms[atom] = value
        return _variable(result)

    def _exp(self, rate: Form) -> ExponentialSum:
        """With exp(n log u) = u^n."""
        result = _UNIT
        for atom, weight in rate.terms.items():
            if atom in self._logarithms and _is_a_small_integer(weight):
                result *= self._power(self._logarithms[atom], int(weight.p))
                rate -= atom.form * weight
        return result * ExponentialSum.exp(rate)

    def _tanh(self, form: Form) -> ExponentialSum:
        if leads_negative(form):
            return self._tanh(-form).scaled(-ONE)
        double = self._exp(form * 2)
        result = self._circuit.smooth(_TANH, form)
        self._quotients |= dict.fromkeys(result.terms, (double - _UNIT, double + _UNIT))
        return _variable(result)

    def _power(self, base: ExponentialSum, exponent: int) -> ExponentialSum:
        return (base if exponent > 0 else self._reciprocal(base)) ** abs(exponent)

    def _root(self, value: ExponentialSum, index: int) -> ExponentialSum:
        result = self._circuit.smooth(power(sp.Rational(1, index)), self.collected(value))
        if not self._has_branches:
            self._roots |= dict.fromkeys(result.terms, (index, value))
        return _variable(result)

    def _reciprocal(self, value: ExponentialSum) -> ExponentialSum:
        rates = [term.rate for term in value.terms if term == ExponentialTerm(rate=term.rate)]
        weights = set(value.terms.values())
        if len(rates) == len(value.terms) <= 2 and len(weights) == 1:
            result = ExponentialSum.exp(-rates[0]).scaled(ONE / weights.pop())
            if len(rates) == 1:
                return result
            # 1 / (1 + exp(u)) = (1 - tanh(u / 2)) / 2, which is how a sigmoid neuron is spelled.
            return result * (_UNIT - self._tanh((rates[1] - rates[0]) * _HALF)).scaled(_HALF)
        inverse = self._circuit.smooth(_RECIPROCAL, self.collected(value))
        if not self._has_branches:
            self._quotients |= dict.fromkeys(inverse.terms, (_UNIT, value))
        return _variable(inverse)


def _variable(form: Form) -> ExponentialSum:
    """A form whose atoms are not expanded."""
    parts = [(weight, ExponentialSum.of(atom)) for atom, weight in form.terms.items()]
    return ExponentialSum.combined([(form.constant, _UNIT), *parts])


def _is_a_small_integer(weight: Exact) -> bool:
    return isinstance(weight, fmpq) and weight.q == 1 and abs(weight) <= _HIGHEST_POWER


@cache
def _is_odd(function: UnaryFunction) -> bool:
    u = sp.Dummy(real=True)
    return bool(function.at(-u) == -function.at(u))
