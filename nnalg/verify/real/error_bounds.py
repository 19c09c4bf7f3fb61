"""The largest size of an expression on a box: a witness from below, and a proof from above.

Establishes: lower <= max |output - target| <= upper. `lower` is the error at one point of the box,
in balls. `upper` is the least of the bounds from exact pieces, Taylor models and linear relaxation,
each on parts that cover the box. Samples only choose the point, the method and when to stop.
"""

import math
from contextlib import suppress
from itertools import count

import numpy as np
import sympy as sp

from nnalg.scalars import exact
from nnalg.support.clock import OutOfTime
from nnalg.support.errors import LimitError, Undecided
from nnalg.verify.claims.literal import Literal, settled
from nnalg.verify.real.circuits.circuit import Circuit
from nnalg.verify.real.circuits.forms import (
    Chord,
    Curve,
    Form,
    Noise,
    Relu,
    Smooth,
    atoms_under,
    has_irrational_weights,
)
from nnalg.verify.real.circuits.sampling import FloatSamples, SampleSearch, random_points
from nnalg.verify.real.decision import decide_concrete
from nnalg.verify.real.enclosures.simplifier import Simplifier
from nnalg.verify.real.enclosures.taylor_bounds import TaylorBounds, digits_for
from nnalg.verify.real.exact_pieces import as_hinges, linear_part
from nnalg.verify.real.linear.back_substitution import LinearBounds
from nnalg.verify.real.problem import Problem
from nnalg.verify.real.range_bounds import SIDES, Refinement, Total
from nnalg.verify.real.restating.following import following_circuit
from nnalg.verify.search.boxes import centre, float_above, float_below, rational_bounds

#: The ratio upper / lower that is good enough, once this much work has been done.
_GOOD_ENOUGH = ((0, 1.001), (1000, 1.02), (2500, 1.25), (4000, 1.5), (6000, 3))
_MOST_PIECES = 3000
_MANY_NEURONS, _FEW_ATOMS = 80, 20
# A method is dropped if, after this much work, it is this many times behind an earlier one.
_BEHIND = ((2500, 30), (10_000, 1))
_LOOKS_EXACT = 1e-30


class ErrorBounds:
    """Bounds on the largest |output - target|. They are valid whenever the work is stopped."""

    def __init__(
        self, problem: Problem, output: sp.Expr, target: sp.Expr, tol: float | None
    ) -> None:
        self._problem, self._output, self._target, self._tol = problem, output, target, tol
        self._box = problem.box()
        self.upper, self.method = math.inf, "no method"
        self._witness = centre(self._box)
        self._search: SampleSearch | None = None
        #: How large the target's values get, or 1.
        self._size = 1.0

    @np.errstate(all="ignore")  # Samples only guide the search, and may overflow.
    def find(self, samples_only: bool = False) -> None:
        problem = self._problem
        circuit = problem.circuit(Circuit if problem.is_dense else following_circuit(problem))
        target = circuit.form(self._target)
        error = circuit.form(self._output) - target
        if not error.terms:
            self.upper, self.method = float_above(abs(error.constant)), "exact cancellation"
            return
        self._search = SampleSearch(problem.inputs, [error], lambda value: -np.abs(value(error)))
        self._search.sweep(self._box, effort=1 if self._tol is None else 0.2)
        if samples_only:
            return
        if self._seen < _LOOKS_EXACT and self._is_exact():
            self.upper, self.method = 0.0, "a proof of equality"
            return
        points = random_points(self._box, 200, np.random.default_rng(0))
        values = np.nan_to_num(FloatSamples(problem.inputs, points)(target))
        self._size = max(1.0, float(np.abs(values).max()) / 4)
        attempts = [self._by_pieces, self._by_enclosures, self._by_linear_bounds]
        if len(self._box) > 1 and self._is_coarse(error, values):
            attempts.reverse()
        for attempt in attempts:
            try:
                attempt(error, target)
            except OutOfTime:
                raise
            except (Undecided, LimitError):
                continue
            if self.upper <= 3 * self._seen or self._is_decided():
                return

    def witness(self) -> tuple[float, dict[sp.Symbol, sp.Expr]]:
        """A rigorous lower bound, from evaluating the network itself at the worst point seen."""
        place = (self._search and self._search.best) or self._witness
        inside = self._problem.clipped(place)
        values = dict(zip(self._problem.statement.symbols, inside, strict=True))
        lower = 0.0

        def measure(at: Literal) -> None:
            nonlocal lower
            error = abs(at.ball(self._output - self._target))
            lower = max(lower, float_below(error))
            if error.rel_accuracy_bits() < 60 and not error.is_zero():
                raise Undecided("the error has too few digits")

        with suppress(Undecided):
            settled(measure, values, False, self._problem.clock.overtime())
        return lower, {s: exact.to_sympy(x) for s, x in values.items()}

    @property
    def _seen(self) -> float:
        return max(0.0, -self._search.lowest) if self._search else 0.0

    def _is_decided(self) -> bool:
        return self._tol is not None and (
            self.upper <= self._tol or self._seen > self._tol * (1 + 1e-9)
        )

    def _is_coarse(self, error: Form, target_values: np.ndarray) -> bool:
        """Whether many plain neurons make a large error. Linear bounds suit that best."""
        atoms = atoms_under([error])
        if any(isinstance(atom, Chord) for atom in atoms) or len(atoms) < _MANY_NEURONS:
            return False
        return bool(self._seen > np.ptp(target_values) / 50)

    def _is_exact(self) -> bool:
        return bool(decide_concrete(self._problem.statement, self._problem.clock.share(0.3)))

    def _by_pieces(self, error: Form, target: Form) -> None:
        """One input and few pieces: the network becomes a single exact curve."""
        problem = self._problem
        relus = [atom for atom in atoms_under([error]) if isinstance(atom, Relu | Chord)]
        is_fine = 0 < self._seen < 1e-7 and len(relus) < 1000
        if len(problem.inputs) != 1 or not relus or is_fine or has_irrational_weights([error]):
            return
        ((low, high),) = self._box
        most = _MOST_PIECES * 10 if problem.is_dense else max(_MOST_PIECES // 6, 2 * len(relus))
        functions = as_hinges([error], low, high, most, problem.clock)
        curve = linear_part(error, functions)
        rest = Form({atom: weight for atom, weight in error.terms.items() if atom not in functions})
        if rest.terms:
            self._split(Curve((problem.inputs[0].form,), curve).form + rest, "exact pieces")
            return
        assert self._search is not None
        worst = max([low, *curve.knots, high], key=lambda x: abs(curve(x)))
        self._search.consider((rational_bounds(worst)[0],))
        self.upper, self.method = float_above(abs(curve(worst))), "exact pieces"

    def _by_enclosures(self, error: Form, target: Form) -> None:
        problem = self._problem
        if problem.is_dense:
            return
        scale = self._tol or self._seen
        simplifier = Simplifier(
            problem.inputs, self._box, problem.clock, scale, self._size, [target]
        )
        form = simplifier.simplified(error)
        atoms = atoms_under([form])
        if len(self._box) > 1:
            staged = simplifier.stages.total(form)
            if simplifier.gains_by(staged):
                self._tighten(staged, "enclosures, stage by stage", follows_boxes=False)
                # Stages forget how their values are related, which a short form can afford to keep.
                is_close = self.upper <= (1.001 if len(atoms) < _FEW_ATOMS else 1.5) * self._seen
                if is_close or self._is_decided():
                    return
        neurons = sum(isinstance(atom, Relu | Smooth) for atom in atoms)
        if (
            neurons < _MANY_NEURONS
            or len(self._box) == 1
            or any(isinstance(a, Chord | Noise) for a in atoms)
        ):
            self._tighten(Total([simplifier.refinement(form)]), "enclosures")

    def _by_linear_bounds(self, error: Form, target: Form) -> None:
        problem = self._problem
        form = problem.circuit(Circuit).form(self._output - self._target)
        bounder = LinearBounds(problem.inputs, [form], problem.clock)
        self._tighten(Total([Refinement(bounder, form, self._box)]), bounder.method)

    def _split(self, form: Form, method: str) -> None:
        digits = digits_for((self._tol or self._seen) / self._size)
        bounder = TaylorBounds(self._problem.inputs, self._box, [form], self._problem.clock, digits)
        self._tighten(Total([Refinement(bounder, form, self._box)]), method)

    def _tighten(self, total: Total, method: str, follows_boxes: bool = True) -> None:
        assert self._search is not None
        next_look, earlier = 4, self.upper
        for step in count():
            side = max(SIDES, key=total.bound)
            if (bound := total.bound(side)) < self.upper:
                self.upper, self.method = bound, method
            self._problem.clock.check(f"error between {self._seen:.3g} and {self.upper:.3g}")
            is_behind = any(total.work > work and bound > lag * earlier for work, lag in _BEHIND)
            if self._is_decided() or is_behind:
                return
            if self._tol is None:
                ratio = max(ratio for work, ratio in _GOOD_ENOUGH if work <= total.work)
                is_stuck = total.gap(side) <= bound / 200 < math.inf
                if self.upper <= ratio * self._seen or (is_stuck and not follows_boxes):
                    return
            else:
                is_stuck = bound - total.gap(side) > self._tol and total.gap(side) <= bound / 50
            if not total.gap(side) or (is_stuck and (not follows_boxes or total.work > 20_000)):
                return
            if follows_boxes and step >= next_look:
                next_look = step * 3 // 2
                worst = total.parts[0].worst_box(side)
                self._search.consider(centre(worst))
                self._search.sweep(worst, effort=0.02)
            total.improve(side)
