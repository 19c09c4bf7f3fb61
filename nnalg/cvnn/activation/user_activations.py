"""An activation that a user gives as a sympy expression."""

from contextlib import suppress
from functools import lru_cache
from typing import Any

import numpy as np
import sympy as sp
from flint import acb, arb

from nnalg.algebra.application import Application
from nnalg.algebra.layers.activations import Activation, read_activation
from nnalg.cvnn.activation.admissibility import hidden_defect, plain_defect, taylor_coefficients
from nnalg.cvnn.activation.wirtinger import CauchySeries, InSymbols, InTwoVariables
from nnalg.passes.text.scalar_text import scalar_source, symbol_source
from nnalg.scalars import exact
from nnalg.scalars.balls import Ball
from nnalg.scalars.complex.expansions import Offsets, ScaledSeries
from nnalg.scalars.exact import Exact
from nnalg.scalars.floats import float_function
from nnalg.scalars.numbers import exact_number
from nnalg.support.clock import Clock
from nnalg.support.errors import NnalgError, brief
from nnalg.support.threads import cached_property, working_precision
from nnalg.verify.claims.obligations import Obligations
from nnalg.verify.complex.defined_values import is_evident
from nnalg.verify.complex.patches.continuation import localised
from nnalg.verify.complex.term_reader import TermReader
from nnalg.verify.complex.terms.term_balls import TermBalls
from nnalg.verify.complex.terms.term_graph import Term

_U = sp.Symbol("u")
_PAIR = sp.Dummy("u"), sp.Dummy("v")
_USUAL_POINTS = (sp.Rational(3, 2) + 2 * sp.I, sp.Rational(1, 2) + sp.I / 4, -3 - 5 * sp.I / 2)
# Derivatives up to this order in u and in conj(u) are checked at once, and others when needed.
_CHECKED_ORDER = 4
# Centres are rounded to this many bits, so that nearby ones share a search for their radius.
_CENTER_BITS = 30


class FormulaActivation(Activation):
    """A complex activation `expr` in the symbol `u`, refused unless it is admissible.

    `point` is where the constructions put their biases: the function must be smooth there, and
    none of its Wirtinger derivatives may vanish. Without one, a few usual points are tried.
    """

    is_complex = True

    def __init__(self, expr: Any, u: Any, point: Any = None) -> None:
        self.expr = _read_formula(expr, u)
        self.name = brief(self.expr)
        self._term = TermReader([_U], Clock()).read(self.expr)
        self.is_total = all(map(is_evident, Obligations(is_complex=True).of(self.expr)))
        self._disc = lru_cache(256)(self._find_disc)
        points = _USUAL_POINTS if point is None else [exact_number(point, "The point")]
        refusals = []
        for self.point in points:
            try:
                with working_precision(256):
                    self._require_admissible()
                return
            except NnalgError as refusal:
                refusals.append(refusal)
        raise refusals[0]

    def _require_admissible(self) -> None:
        if not self.point.is_number:
            raise NnalgError(f"The point must be a number, not {brief(self.point)}.")
        center = exact.from_sympy(self.point)
        term = self._smooth_piece(center, Offsets.disc(arb(2) ** -20))
        local = None if term is None else InSymbols(term)(_PAIR)
        if local is not None and (defect := plain_defect(local, _PAIR)):
            raise self._refusal(defect)
        if term is None or (disc := self._disc(_rounded(center))) is None:
            raise NnalgError(
                f"The activation {self} is not smooth at {self.point}. Choose a point where it is."
            )
        # Past a kink the series still converges, but to another function.
        self.radius = disc[1]
        while self._smooth_piece(center, Offsets.disc(arb(self.radius / 2))) is None:
            self.radius *= 0.8
        try:
            taylor_coefficients(self, *np.indices((_CHECKED_ORDER + 1,) * 2).reshape(2, -1))
        except NnalgError:
            if defect := hidden_defect(self, local, _PAIR):
                raise self._refusal(defect) from None
            raise

    def _refusal(self, defect: str) -> NnalgError:
        return NnalgError(
            f"The activation {self} is not admissible: near {self.point} it is {defect}. "
            'Use one that is smooth and not polyharmonic there, such as "modrelu" or "cardioid".'
        )

    def _smooth_piece(self, center: Exact, offsets: Offsets) -> Term | None:
        """A term without kinks that equals the activation at all these offsets."""
        box = offsets.box + exact.to_ball(center)
        term, rough_axes = localised(self._term, TermBalls([box.real, box.imag]))
        return None if rough_axes else term

    def _find_disc(self, center: complex) -> tuple[InTwoVariables, float, arb] | None:
        term = self._smooth_piece(exact.from_float(center), Offsets.disc(arb(2) ** -_CENTER_BITS))
        with working_precision(64):
            found = term and (function := InTwoVariables(term)).polydisc(center)
        return (function, found[0] - 2.0**-_CENTER_BITS, found[1]) if found else None

    def expansion(self, center: Exact, offsets: Offsets) -> list[ScaledSeries] | None:
        # The box is widened to hold the rounded centre, so that both lie on one smooth piece.
        margin = Offsets.disc(arb(2) ** -_CENTER_BITS).box
        if self._smooth_piece(center, offsets._replace(box=offsets.box + margin)) is None:
            return None
        nearby = _rounded(center)
        is_near = abs(exact.to_ball(center - exact.from_float(nearby))) < 2.0**-_CENTER_BITS
        if not is_near or (disc := self._disc(nearby)) is None:
            return None
        function, radius, size = disc
        return [ScaledSeries(acb(1), acb(radius), CauchySeries(function, center, radius, size))]

    @cached_property
    def _in_floats(self) -> Any:
        return float_function(self.expr, _U)

    def floats(self, values: np.ndarray) -> np.ndarray:
        return np.asarray(self._in_floats(values.astype(complex)), complex)

    def ball(self, value: Ball) -> Ball:
        return acb(TermBalls([value.real, value.imag])(self._term))

    def formula(self, value: sp.Expr) -> sp.Expr:
        return self.expr.xreplace({_U: value})

    def exact(self, value: Exact) -> Exact:
        number = exact.to_sympy(value)
        with suppress(TypeError, ValueError):  # Max and Piecewise refuse to compare nan.
            if not (result := self.formula(number)).has(sp.nan, sp.zoo, sp.oo, -sp.oo):
                return exact.from_sympy(result)
        raise NnalgError(
            f"The activation {self} is undefined at {brief(number)}. For u/Abs(u) write sign(u), "
            "or give it a value there with Piecewise."
        )

    def __repr__(self) -> str:
        return f"cvnn.Activation({self.expr}, {_U}, {self.point})"

    def source(self) -> str:
        return self._source

    @cached_property
    def _source(self) -> str:
        expr, point = scalar_source(self.expr), scalar_source(self.point)
        return f"cvnn.Activation({expr}, {symbol_source(_U)}, {point})"

    def __reduce__(self) -> tuple[Any, ...]:
        return FormulaActivation, (self.expr, _U, self.point)


def read_admissible(activation: Any) -> Activation:
    """An activation for the constructions: a name, an `Activation`, or a sympy expression."""
    if isinstance(activation, sp.FunctionClass | sp.Lambda):
        activation = activation(_U)
    if isinstance(activation, sp.Expr):
        return FormulaActivation(activation, next(sp.ordered(activation.free_symbols), _U))
    known = read_activation(activation)
    if known.is_complex:
        return known
    if known.leak is not None:
        raise NnalgError(
            f'{known} is a real activation. For a complex network use "modrelu" or "cardioid".'
        )
    return FormulaActivation(known.formula(_U), _U)


def _read_formula(expr: Any, u: Any) -> sp.Expr:
    formula = exact_number(expr, "An activation")
    if not isinstance(u, sp.Symbol) or u.is_real or u.is_imaginary:
        raise NnalgError(
            f"An activation's variable must be a symbol that may be complex, not {brief(u)}. "
            "Declare it as Symbol('u')."
        )
    if formula.free_symbols - {u} or formula.has(Application):
        raise NnalgError(f"The activation {brief(formula)} must be a formula in {u} alone.")
    return formula.xreplace({u: _U})


def _rounded(center: Exact) -> complex:
    value = complex(np.nan_to_num(exact.to_float(center), posinf=0, neginf=0))
    return complex(np.round(value * 2**_CENTER_BITS) / 2**_CENTER_BITS)
