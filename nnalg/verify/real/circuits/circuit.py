"""Turning networks and sympy expressions into forms, neuron by neuron.

Establishes: wherever an expression is defined, its form has the same value. Layers are applied with
their exact weights, and each operation that is not linear becomes an atom that stands for it.
"""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import fields
from functools import reduce
from itertools import chain
from typing import Any

import sympy as sp
from flint import fmpq_mat

from nnalg.algebra.application import Application
from nnalg.algebra.flow import Machine, Values
from nnalg.algebra.layers.activations import Activation
from nnalg.algebra.layers.affine import Affine
from nnalg.scalars import exact
from nnalg.scalars.exact import ONE, ZERO
from nnalg.scalars.functions.function_table import FUNCTIONS
from nnalg.scalars.functions.unary import EXP, STEP, Filled, UnaryFunction, power, unary
from nnalg.scalars.gaps.filling import without_gaps
from nnalg.scalars.unevaluated import denied, formula_text, symbols_in
from nnalg.support import limits
from nnalg.support.clock import Clock
from nnalg.support.errors import Undecided, brief
from nnalg.verify.real.circuits.forms import Atom, Form, Input, Product, Relu, Smooth

_SUPPORTED = {sp.Add, sp.Mul, sp.Pow, sp.Abs, sp.Max, sp.Min}
# Products of matrices pay once each entry that they convert saves this many single products.
_MATRIX_GAIN, _ROWS_AT_ONCE, _WORK_PER_ENTRY = 3, 64, 2e-6


class Circuit(Machine):
    """Builds forms over the given inputs. It reads weights only, and changes no value."""

    def __init__(self, inputs: Sequence[Input], clock: Clock) -> None:
        self.clock = clock
        self.ranges = [(atom.symbol, *atom.ends) for atom in inputs if atom.ends]
        self._atoms: dict[object, Atom] = {}
        self._forms: dict[Any, Any] = {atom.symbol: atom.form for atom in inputs}

    def atom(self, kind: type[Atom], arguments: tuple[Form, ...], *details: Any) -> Form:
        key = (kind, arguments, details)
        if key not in self._atoms:
            self._atoms[key] = kind(arguments, *details)
        return self._atoms[key].form

    def copy(self, atom: Atom, arguments: Iterable[Form]) -> Form:
        """The same operation on other arguments."""
        details = (getattr(atom, field.name) for field in fields(atom)[len(fields(Atom)) :])
        return self.atom(type(atom), tuple(arguments), *details)

    # Networks

    def affine(self, layer: Affine, values: Values) -> Sequence[Form]:
        terms = sum(len(value.terms) for value in values)
        atoms = [*dict.fromkeys(atom for value in values for atom in value.terms)]
        products = len(layer.weights) * terms / layer.columns
        if products > _MATRIX_GAIN * (layer.rows + layer.columns) * (len(atoms) + layer.columns):
            with suppress(TypeError):  # Some weight is irrational.
                return self._by_matrices(layer, values, atoms)
        are_atoms = len(atoms) == len(values) and all(
            value is atom.form for value, atom in zip(values, atoms, strict=True)
        )
        forms = []
        for row, bias in zip(layer.exact_rows, layer.exact_bias, strict=True):
            self.clock.check()
            if are_atoms:  # As after a layer of ReLUs. There is nothing to multiply or add.
                forms.append(Form({atoms[column]: w for column, w in row}, bias))
            else:
                forms.append(Form.combined(((w, values[column]) for column, w in row), bias))
        return forms

    def _by_matrices(self, layer: Affine, values: Values, atoms: list[Atom]) -> list[Form]:
        """A dense layer on long forms, as after skip connections, is one product of matrices."""
        given = [[*(v.terms.get(atom, ZERO) for atom in atoms), v.constant] for v in values]
        matrix = fmpq_mat(given)
        forms: list[Form] = []
        self.clock.spend(_WORK_PER_ENTRY * layer.columns * len(atoms))
        for start in range(0, layer.rows, _ROWS_AT_ONCE):
            rows = map(dict, layer.exact_rows[start : start + _ROWS_AT_ONCE])
            weights = [[row.get(column, ZERO) for column in range(layer.columns)] for row in rows]
            self.clock.spend(_WORK_PER_ENTRY * len(weights) * len(atoms))
            for *own, constant in (fmpq_mat(weights) * matrix).tolist():
                terms = {atom: weight for atom, weight in zip(atoms, own, strict=True) if weight}
                forms.append(Form(terms, constant + layer.exact_bias[len(forms)]))
        return forms

    def activate(self, activation: Activation, values: Values) -> Sequence[Form]:
        if activation == "relu":
            return [self.relu(value) for value in values]
        neuron = sp.Dummy(real=True)
        formula = activation.formula(neuron)
        if activation == "sigmoid":  # One atom encloses more tightly than a quotient.
            formula = (1 + sp.tanh(neuron / 2)) / 2
        return [self.substituted(formula, neuron, value) for value in values]

    # Operations

    def relu(self, value: Form) -> Form:
        if not value.terms:
            return value if value.constant > 0 else Form()
        return self.atom(Relu, (value,))

    def product(self, first: Form, second: Form) -> Form:
        if not first.terms or not second.terms:
            return first * second.constant if first.terms else second * first.constant
        scales, factors = [], []
        for factor in (first, second):
            scale, base, knot = factor.normalised()
            scales.append(scale)
            factors.append(base - knot)
        factors.sort(key=lambda factor: factor.latest.serial)
        return self.atom(Product, tuple(factors)) * (scales[0] * scales[1])

    def smooth(self, function: UnaryFunction, value: Form) -> Form:
        if not value.terms:
            return self._constant(function.at_constant(value.constant))
        return self.atom(Smooth, (value,), function)

    # Expressions

    def form(self, expression: sp.Expr) -> Form:
        return self._translated(without_gaps(expression, self.ranges), self._forms)

    def substituted(self, formula: sp.Expr, symbol: sp.Symbol, value: Form) -> Form:
        """A formula in one symbol, at a form."""
        return self._translated(formula, {symbol: value})

    def _translated(self, expression: sp.Expr, known: dict[Any, Any]) -> Form:
        if expression not in known:
            known[expression] = self._translate(expression, known)
        form: Form = known[expression]
        return form

    def _translate(self, expression: sp.Expr, known: dict[Any, Any]) -> Form:
        self.clock.check()
        if isinstance(expression, Application):
            key = (expression.net, expression.inputs)
            if key not in known:
                inputs = [self._translated(entry, known) for entry in expression.inputs]
                known[key] = self.run(expression.net, inputs)
            output: Form = known[key][expression.index]
            return output
        kind = expression.func
        if not symbols_in(expression) and kind not in (sp.Abs, sp.Max, sp.Min):
            return self._constant(expression)
        if (row := FUNCTIONS.get(kind)) and row.real_rewrite:
            return self._translated(row.real_rewrite(*expression.args), known)
        if row and row.series:
            *fixed, variable = expression.args
            return self.smooth(unary(kind, *fixed), self._translated(variable, known))
        if expression.is_Pow and symbols_in(expression.exp):
            base, exponent = expression.args
            return self.smooth(EXP, self._translated(exponent * sp.log(base), known))
        if isinstance(expression, Filled):
            return self.smooth(expression.function, self._translated(expression.args[0], known))
        if kind is sp.Piecewise:
            return self._choice(expression, known)
        if kind not in _SUPPORTED:
            raise Undecided(f"{formula_text(expression)} is outside what the methods can bound")
        if kind is sp.Mul:
            first, second = (self._translated(half, known) for half in factor_halves(expression))
            return self.product(first, second)
        parts = [self._translated(part, known) for part in expression.args]
        if kind is sp.Add:
            return Form.combined((ONE, part) for part in parts)
        if kind is sp.Pow:
            return self.power(parts[0], expression.exp)
        if kind is sp.Abs:
            return self.relu(parts[0]) * 2 - parts[0]
        if kind is sp.Max:
            return self._largest(parts)
        return -self._largest([-part for part in parts])

    def _choice(self, choice: sp.Piecewise, known: dict[Any, Any]) -> Form:
        """It is defined, so its last case takes all the rest. Times zero, a branch is zero."""
        result = self._translated(choice.args[-1].expr, known)
        for value, case in reversed(choice.args[:-1]):
            chosen = self._indicator(case, known)
            own = self.product(chosen, self._translated(value, known))
            result = own + self.product(-chosen + ONE, result)
        return result

    def _indicator(self, case: sp.Basic, known: dict[Any, Any]) -> Form:
        """1 where the condition holds, and else 0."""
        if isinstance(case, sp.And):
            return reduce(self.product, (self._indicator(part, known) for part in case.args))
        if isinstance(case, sp.Or | sp.Le | sp.Ge | sp.Eq):
            return -self._indicator(denied(case), known) + ONE
        if not case.is_Relational:
            raise Undecided(f"{formula_text(case)} is outside what the methods can bound")
        gap = self._translated(case.lhs - case.rhs, known)
        gaps = {">": [gap], "<": [-gap], "!=": [gap, -gap]}[case.rel_op]
        return Form.combined((ONE, self.smooth(STEP, gap)) for gap in gaps)

    def _largest(self, values: Sequence[Form]) -> Form:
        """As a balanced tree, which is how a small network takes it."""
        if len(values) == 1:
            return values[0]
        half = len(values) // 2
        first, second = self._largest(values[:half]), self._largest(values[half:])
        return second + self.relu(first - second)

    def power(self, base: Form, exponent: sp.Expr) -> Form:
        if not exponent.is_Integer or exponent < 0:
            return self.smooth(power(exponent), base)
        if exponent > limits.WHOLE_POWER:
            raise Undecided(
                f"the power {brief(exponent)} is past the limit of {limits.WHOLE_POWER:,}"
            )
        result = Form(constant=ONE)
        for bit in f"{int(exponent):b}":
            result = self.product(result, result)
            result = self.product(result, base) if bit == "1" else result
        return result

    def _constant(self, value: sp.Expr) -> Form:
        number = exact.from_sympy(value)
        if exact.is_complex(number) or value.has(sp.oo, -sp.oo, sp.zoo, sp.nan):
            raise Undecided(f"{brief(value)} is not a finite real number")
        return Form(constant=number)


def factor_halves(product: sp.Mul) -> tuple[sp.Expr, sp.Expr]:
    """How a product is bracketed. A network that brackets it alike is bounded stage by stage.

    A constant comes off first. Factors in the same variables stay together, and the groups are
    halved in the order of those variables' names.
    """
    by_names: dict[tuple[str, ...], list[sp.Expr]] = {}
    for factor in product.args:
        by_names.setdefault(tuple(sorted(map(str, symbols_in(factor)))), []).append(factor)
    groups = [by_names[names] for names in sorted(by_names)]
    if len(groups) == 1:
        groups = [[factor] for factor in groups[0]]
    cut = 1 if () in by_names else len(groups) // 2
    first, second = (sp.Mul(*chain(*half)) for half in (groups[:cut], groups[cut:]))
    return first, second
