"""A network's instantiated formula, in sympy."""

from collections.abc import Sequence

import sympy as sp
from sympy.functions.elementary.piecewise import ExprCondPair

from nnalg.algebra.flow import Machine, Values
from nnalg.algebra.layers.activations import Activation
from nnalg.algebra.layers.affine import Affine
from nnalg.algebra.network import Network
from nnalg.passes.values.piecewise import is_piecewise_linear, network_hinges
from nnalg.scalars import exact
from nnalg.scalars.hinges import Hinges
from nnalg.support import limits


def formulas(net: Network, inputs: Sequence[sp.Expr]) -> tuple[sp.Expr, ...]:
    """One formula for each output: a `Piecewise` for one input, and else nested activations."""
    if net.input_dim == 1 and is_piecewise_linear(net) and not net.free_symbols:
        return tuple(_piecewise(f, inputs[0]) for f in network_hinges(net, None, None))
    return tuple(value for value, _ in _FormulaMachine().run(net, [(x, 1) for x in inputs]))


def _piecewise(function: Hinges, x: sp.Expr) -> sp.Expr:
    limits.require(
        len(function.lines), limits.SYMPY_TERMS // 10, "pieces for a formula", "Use pieces()."
    )
    lines = [exact.to_sympy(m) * x + exact.to_sympy(c) for m, c in function.lines]
    if len(lines) == 1:
        return lines[0]
    # Evaluating a Piecewise compares all its conditions, and these are already in order.
    conditions = [*(sp.Le(x, exact.to_sympy(k), evaluate=False) for k in function.knots), sp.true]
    return sp.Piecewise(*map(ExprCondPair, lines, conditions), evaluate=False)


class _FormulaMachine(Machine):
    """Values are formulas with their written length, which can double in every layer."""

    def affine(self, layer: Affine, values: Values) -> Sequence[tuple[sp.Expr, int]]:
        results = []
        for row, bias in zip(layer.exact_rows, layer.exact_bias, strict=True):
            length = 1 + sum(values[column][1] for column, _ in row)
            limits.require(
                length, limits.SYMPY_TERMS, "terms in the formula", "Use net(x) in claims."
            )
            terms = (exact.to_sympy(weight) * values[column][0] for column, weight in row)
            results.append((sp.Add(exact.to_sympy(bias), *terms), length))
        return results

    def activate(self, activation: Activation, values: Values) -> Sequence[tuple[sp.Expr, int]]:
        return [(activation.formula(value), length + 1) for value, length in values]
