"""Reading a claim's formulas in the way that its networks compute them.

Establishes: the circuit that `following_circuit` picks gives each formula its own value on the
problem's box. It applies only the identities of `restatements`, and only where enclosures have
proved their conditions. Samples guess which of them to apply, and that affects only tightness.
"""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cache, partial
from typing import Any

import numpy as np
import sympy as sp

from nnalg.algebra.application import Application, applications_in
from nnalg.scalars import exact
from nnalg.scalars.exact import Exact
from nnalg.scalars.gaps.filling import without_gaps
from nnalg.scalars.ranges import Range
from nnalg.scalars.unevaluated import simplified, symbols_in
from nnalg.support.clock import Clock, OutOfTime
from nnalg.support.errors import Undecided
from nnalg.verify.real.circuits.forms import Form, Input, Relu, atoms_under
from nnalg.verify.real.circuits.rewriting import NormalCircuit
from nnalg.verify.real.circuits.sampling import FloatSamples, random_points
from nnalg.verify.real.enclosures.simplifier import Simplifier
from nnalg.verify.real.problem import Problem
from nnalg.verify.real.restating.restatements import (
    Intermediate,
    Restatement,
    Restater,
    joined_cases,
    pivot_of,
    without_factor,
)
from nnalg.verify.search.boxes import Box, rational_bounds

_SAMPLES = 600
#: How far a value may be from the one it follows, relative to its range.
_WORST_MATCH = 0.05


class RestatingCircuit(NormalCircuit):
    #: Whether cases in one value are joined too. Enclosures gain nothing by that.
    joins_all_cases = False

    def __init__(
        self, inputs: Sequence[Input], clock: Clock, equal: Mapping[sp.Expr, sp.Expr] | None = None
    ) -> None:
        super().__init__(inputs, clock)
        self._equal = equal or {}

    def _translate(self, expression: sp.Expr, known: dict[Any, Any]) -> Form:
        if isinstance(expression, Intermediate):
            return self._translated(expression.args[0], known)
        if expression.is_number:  # A border may have been put in, as in 0**2.
            expression = simplified(expression)
        if expression in self._equal:
            return self._translated(self._equal[expression], known)
        is_joint = isinstance(expression, sp.Piecewise) and (
            self.joins_all_cases or pivot_of(expression) == expression
        )
        if is_joint and not expression.has(Application) and (split := joined_cases(expression)):
            with suppress(Undecided):  # A case may have no value on the border.
                if all(self._translated(border.jump, known) == Form() for border in split[1]):
                    return self._translated(split[0], known)
        return super()._translate(expression, known)


def box_of(ranges: Sequence[Range]) -> Box:
    ends = (map(exact.from_sympy, given[1:]) for given in ranges)
    return tuple((rational_bounds(low)[0], rational_bounds(high)[1]) for low, high in ends)


class FormulaRanges:
    """Rigorous rational bounds on formulas that are defined all over the ranges.

    Formulas in several variables share the bounds on their common parts.
    """

    def __init__(self, ranges: Sequence[Range], clock: Clock) -> None:
        self._ranges, self._clock = ranges, clock
        self._readers = cache(self._new_readers)

    def of(self, formula: sp.Expr) -> tuple[Exact, Exact]:
        own = tuple(given for given in self._ranges if given[0] in formula.free_symbols)
        if not own:
            return rational_bounds(exact.from_sympy(formula))
        circuit, simplifier = self._readers(tuple(self._ranges) if own[1:] else own)
        span: tuple[Exact, Exact] = simplifier.stages.range(
            simplifier.simplified(circuit.form(formula))
        )
        return span

    def _new_readers(self, own: Sequence[Range]) -> tuple[RestatingCircuit, Simplifier]:
        inputs, clock = [Input((), symbol, (low, high)) for symbol, low, high in own], self._clock
        return RestatingCircuit(inputs, clock), Simplifier(inputs, box_of(own), clock, 1e-6)


def following_circuit(problem: Problem) -> Any:
    """The kind of circuit to ask the problem for."""
    claim = problem.statement.claim
    if len(problem.inputs) < 2 or not problem.is_bounded or not claim.has(Application):
        return NormalCircuit
    try:
        equal = dict(_Follower(problem).restated(claim))
    except OutOfTime:
        raise
    except Undecided:
        equal = {}
    if equal or claim.has(sp.Piecewise):
        return partial(RestatingCircuit, equal=equal)
    return NormalCircuit


class _Follower:
    def __init__(self, problem: Problem) -> None:
        self._problem = problem
        self._points = random_points(problem.box(), _SAMPLES, np.random.default_rng(0))
        self._restater = Restater(problem.statement.symbols, self._points)
        self._circuit = problem.circuit(NormalCircuit)
        self._ranges = FormulaRanges(self._circuit.ranges, problem.clock)

    def restated(self, claim: sp.Basic) -> Iterator[tuple[sp.Expr, sp.Expr]]:
        """The parts whose restatement the networks follow."""
        pending, seen = [without_gaps(claim, self._circuit.ranges)], set()
        while pending:
            part = pending.pop()
            if part in seen or isinstance(part, Application) or len(symbols_in(part)) < 2:
                continue
            seen.add(part)
            self._problem.clock.check()
            if isinstance(part, sp.Expr) and not part.has(Application):
                part = without_factor(part)
                if (found := self._restater.in_a_half_plane(part)) and self._holds(found):
                    yield part, found.formula
                found = self._restater.through_logarithms(part)
                if found and self._is_followed(part, found) and self._holds(found):
                    yield part, found.formula
                    part = found.formula
            pending += part.args

    def _is_followed(self, part: sp.Expr, restatement: Restatement) -> bool:
        """Whether neurons read the last value of the restatement, rather than those of the part."""
        samples = FloatSamples(self._problem.inputs, self._points)
        calls = applications_in(self._problem.statement.claim)
        atoms = atoms_under(map(self._circuit.form, calls))
        read = dict.fromkeys(atom.arguments[0] for atom in atoms if isinstance(atom, Relu))
        if not read:
            return False
        values = np.array([samples(form) for form in read]).T
        circuit = RestatingCircuit(self._problem.inputs, self._problem.clock)
        last = [pivot_of(term) for term in sp.Add.make_args(restatement.formula)]
        forms = [circuit.form(value) for value in last if len(value.free_symbols) > 1]
        new = max((_misses(values, [samples(form)]).min() for form in forms), default=1.0)
        old = list(map(samples, circuit.form(part).latest.arguments))
        misses = _misses(values, old)
        for factor in old if old[1:] else ():  # Either way, neurons may read a factor by itself.
            misses[_misses(values, [factor]) < _WORST_MATCH] = 1
        return bool(new < min(misses.min(), _WORST_MATCH))

    def _holds(self, restatement: Restatement) -> bool:
        unknown = (
            formula
            for formula in restatement.positive
            if not all(isinstance(term, sp.exp) for term in sp.Add.make_args(formula))
        )
        return all(self._ranges.of(formula)[0] > 0 for formula in unknown)


@np.errstate(all="ignore")
def _misses(values: np.ndarray, basis: list[np.ndarray]) -> np.ndarray:
    """How near each column of values comes to an affine function of the basis, by its range."""
    columns = np.array([column - column.mean() for column in basis]).T
    columns = np.nan_to_num(columns / np.ptp(columns, axis=0), posinf=0, neginf=0)
    values = np.nan_to_num(values - values.mean(axis=0), posinf=0, neginf=0)
    misses = values - columns @ (np.linalg.pinv(columns) @ values)
    return np.asarray(np.nan_to_num(np.ptp(misses, axis=0) / np.ptp(values, axis=0), nan=1.0))
