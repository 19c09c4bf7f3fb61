"""A claim at one point, decided from the networks themselves and with no rounding.

Every counterexample and witness passes through here. It shares no code with the rewriting that
found the point, so a fault there cannot confirm itself.
"""

import math
import operator
from collections.abc import Mapping

import sympy as sp
from flint import arb
from sympy.logic.boolalg import Boolean

from nnalg.algebra.application import Application
from nnalg.passes.values.piecewise import is_piecewise_linear
from nnalg.passes.values.precise import BallMachine, ExactMachine
from nnalg.scalars import exact
from nnalg.scalars.balls import Ball, ball
from nnalg.scalars.exact import Exact
from nnalg.support.errors import Undecided, brief
from nnalg.support.threads import working_precision

_COMPARISONS = {
    "==": operator.eq, "!=": operator.ne, "<": operator.lt,
    "<=": operator.le, ">": operator.gt, ">=": operator.ge,
}  # fmt: skip
_MOST_EXACT_SMOOTH_NEURONS = 12
_LARGEST_ARGUMENT = 2**4096


class Point:
    def __init__(self, values: Mapping[sp.Symbol, Exact]) -> None:
        self._values: dict[sp.Basic, Exact] = dict(values)
        self._outputs: dict[object, tuple[Exact, ...]] = {}

    def holds(self, claim: Boolean) -> bool:
        """Raises `Undecided` if a tie cannot be settled."""
        if claim.is_Relational:
            return bool(_COMPARISONS[claim.rel_op](self.sign(claim.lhs - claim.rhs), 0))
        if isinstance(claim, sp.And | sp.Or):
            return (all if isinstance(claim, sp.And) else any)(map(self.holds, claim.args))
        if claim in (sp.true, sp.false):
            return bool(claim)
        return bool(claim.func(*map(self.holds, claim.args)))

    def sign(self, expression: sp.Expr) -> int:
        smooth = [a.net for a in expression.atoms(Application) if not is_piecewise_linear(a.net)]
        if smooth:
            for bits in (128, 1024):
                with working_precision(bits):
                    value = self.ball(expression)
                if isinstance(value, arb) and (value > 0 or value < 0 or value.is_zero()):
                    return int(value > 0) - int(value < 0)
            if sum(net.neurons for net in smooth) > _MOST_EXACT_SMOOTH_NEURONS:
                raise Undecided(f"{brief(expression)} is too close to zero to tell its sign")
        return exact.sign(self.value(expression))

    def ball(self, expression: sp.Expr) -> Ball:
        """An enclosure at the current precision."""
        applications = expression.atoms(Application)
        if all(is_piecewise_linear(application.net) for application in applications):
            return exact.to_ball(self.value(expression))
        known = {symbol: exact.to_ball(self._values[symbol]) for symbol in expression.free_symbols}
        outputs = {}
        for application in applications:
            key = (application.net, application.inputs)
            if key not in outputs:
                outputs[key] = BallMachine().run(key[0], [self.ball(entry) for entry in key[1]])
            known[application] = outputs[key][application.index]
        return ball(expression, known)

    def value(self, expression: sp.Expr) -> Exact:
        if expression not in self._values:
            self._values[expression] = self._compute(expression)
        return self._values[expression]

    def _compute(self, expression: sp.Expr) -> Exact:
        if isinstance(expression, Application):
            key = (expression.net, expression.inputs)
            if key not in self._outputs:
                self._outputs[key] = ExactMachine().run(key[0], [self.value(x) for x in key[1]])
            return self._outputs[key][expression.index]
        if isinstance(expression, sp.Piecewise):
            for value, case in expression.args:
                if self.holds(case):
                    return self.value(value)
            raise Undecided(f"{brief(expression)} is undefined here")
        if expression.is_Atom:
            return exact.from_sympy(expression)
        parts = [self.value(part) for part in expression.args]
        if expression.is_Add or expression.is_Mul:
            return sum(parts, exact.ZERO) if expression.is_Add else math.prod(parts)
        if isinstance(expression, sp.Abs | sp.Max | sp.Min):
            choose = min if isinstance(expression, sp.Min) else max
            return choose([*parts, -parts[0]] if isinstance(expression, sp.Abs) else parts)
        if not all(abs(exact.to_ball(part)) < _LARGEST_ARGUMENT for part in parts):
            raise Undecided(f"{brief(expression)} has too large an argument here")
        result = expression.func(*map(exact.to_sympy, parts))
        if result.has(sp.nan, sp.zoo, sp.oo, -sp.oo, sp.I) or result.is_extended_real is False:
            raise Undecided(f"{brief(expression)} is undefined here")
        return exact.from_sympy(result)
