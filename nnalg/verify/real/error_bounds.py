"""The largest size of an expression on a box: a witness from below, and a proof from above.

Establishes: lower <= max |output - target| <= upper. `lower` is the error at one point of the box,
in balls. `upper` is the least of the bounds from exact pieces, linear regions, Taylor models,
linear relaxation and zonotopes, each on parts that cover the box. Samples only choose the point,
the method and when to stop.
"""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from itertools import count
from typing import Any

import numpy as np
import sympy as sp

from nnalg.scalars import exact
from nnalg.scalars.exact import Exact
from nnalg.scalars.unevaluated import node
from nnalg.support.clock import OutOfTime
from nnalg.support.errors import LimitError, Undecided
from nnalg.verify.claims.literal import Literal, settled
from nnalg.verify.real.circuits.circuit import Circuit
from nnalg.verify.real.circuits.forms import (
    Chord,
    Curve,
    Form,
    Input,
    Noise,
    Product,
    Relu,
    Smooth,
    State,
    atoms_under,
    has_irrational_weights,
)
from nnalg.verify.real.circuits.sampling import FloatSamples, Place, SampleSearch, random_points
from nnalg.verify.real.decision import decide_concrete
from nnalg.verify.real.enclosures.simplifier import Simplifier
from nnalg.verify.real.enclosures.taylor_bounds import TaylorBounds, digits_for
from nnalg.verify.real.exact_pieces import as_hinges, linear_part
from nnalg.verify.real.linear.back_substitution import LinearBounds
from nnalg.verify.real.loops.loop_methods import FEW_PIECES
from nnalg.verify.real.loops.zonotopes import ZonotopeBounds
from nnalg.verify.real.problem import Problem
from nnalg.verify.real.range_bounds import SIDES, Refinement, Total
from nnalg.verify.real.regions.region_range import RegionRange
from nnalg.verify.real.restating.following import following_circuit
from nnalg.verify.search.boxes import centre, float_above, float_below, rational_bounds

#: The ratio upper / lower from which on bounds count as tight.
TIGHT = 1.02
#: A method may do this much work to get closer than that.
_WORK_FOR_SHARP = 1000
_MOST_PIECES = 3000
_MANY_NEURONS, _FEW_ATOMS = 80, 20
# A method is dropped if, after this much work, it is this many times behind another.
_BEHIND = ((2500, 30), (10_000, 1))
_LOOKS_EXACT = 1e-30
_SHARE_FOR_PROVING, _TRIES_AT_PROVING = 0.1, 4
#: The clock's work for one turn. The method with the best bound gets the longer one.
_SHORT_TURN, _LONG_TURN = 1.0, 3.0
#: Past this share of the timeout, doubling a method's work must close this share of its gap.
_PATIENCE, _LEAST_GAIN = 0.05, 0.1


@dataclass
class _Contender:
    total: Total
    method: str
    #: Whether its boxes are those of the inputs, so that they show where to sample.
    follows_boxes: bool = True
    #: The clock's work in its turns; and that work and its ratio when it was last reviewed.
    spent: float = 0.0
    reviewed: tuple[float, float] = (0.0, math.inf)

    def has_stalled(self, ratio: float, patience: float) -> bool:
        """Whether doubling its work has gained next to nothing. Regions gain only at their end."""
        work, earlier = self.reviewed
        if self.spent < max(2 * work, patience) or self.method == RegionRange.method:
            return False
        self.reviewed = self.spent, ratio
        return math.inf > ratio - 1 > (1 - _LEAST_GAIN) * (earlier - 1)


class ErrorBounds:
    """Bounds on the largest |output - target|. They are valid whenever the work is stopped."""

    tight, sharp, many_neurons = TIGHT, 1.001, _MANY_NEURONS

    def __init__(
        self,
        problem: Problem,
        output: sp.Expr,
        target: sp.Expr,
        tol: float | None,
        persists: bool = True,
    ) -> None:
        """Unless it `persists`, it gives up on a tolerance that the first methods come close to."""
        self._problem, self._output, self._target, self._tol = problem, output, target, tol
        self._box, self._persists = problem.box(), persists
        #: For each side, a bound on that multiple of output - target, and its method.
        self.sides = dict.fromkeys(SIDES, (math.inf, "no method"))
        self._witness = centre(self._box)
        #: For each side, the search for the point that is worst on it.
        self._searches: dict[int, SampleSearch] = {}
        self._waiting: list[_Contender] = []
        #: How large the target's values get, or 1.
        self._size = 1.0

    @property
    def upper(self) -> float:
        return max(0.0, max(self.sides.values())[0])

    @property
    def method(self) -> str:
        return max(self.sides.values())[1]

    @np.errstate(all="ignore")  # Samples only guide the search, and may overflow.
    def find(self, samples_only: bool = False) -> None:
        """It returns when the bounds are tight, `tol` is decided, or no method can gain more."""
        whole = self._problem
        if whole.loop:
            self._problem = whole.stepwise()
            self._find(samples_only, whole.loop.head_start(whole.clock))
            if samples_only or not self._searches or not self.upper or self.is_finished:
                return
        self._problem = whole
        self._find(samples_only)

    def _find(self, samples_only: bool, work: float = math.inf) -> None:
        """After that much work, the methods that wait get no further turn."""
        problem = self._problem
        limit = problem.clock.work + work
        circuit = problem.circuit(self._circuit_kind())
        target = circuit.form(self._target)
        error = circuit.form(self._output) - target
        if not error.terms:
            self._note_range(error.constant, error.constant, "exact cancellation")
            return
        self._sample(error)
        if samples_only:
            return
        if self._tol is None and self.is_finished:
            return
        if self._seen < _LOOKS_EXACT and self._is_exact():
            self._note_range(exact.ZERO, exact.ZERO, "a proof of equality")
            return
        points = random_points(self._box, 200, np.random.default_rng(0))
        values = np.nan_to_num(FloatSamples(problem.inputs, points)(target))
        self._size = max(1.0, float(np.abs(values).max()) / 4)
        for attempt in self._attempts(error, values):
            with if_it_applies():
                attempt(error, target)
            if self.is_finished or (not self._persists and self.upper <= 3 * self._seen):
                return
        while self._waiting and not self.is_finished and problem.clock.work < limit:
            with if_it_applies():
                self._tighten(self._waiting.pop(0))

    @property
    def is_finished(self) -> bool:
        return self._is_decided() if self._tol is not None else self._ratio() <= self.tight

    def _circuit_kind(self) -> Any:
        problem = self._problem
        is_plain = problem.is_dense or problem.is_stepwise
        return problem.usual_circuit if is_plain else following_circuit(problem)

    def _sample(self, error: Form) -> None:
        search = SampleSearch(self._problem.inputs, [error], lambda value: -np.abs(value(error)))
        self._searches = dict.fromkeys(SIDES, search)
        search.sweep(self._box, effort=1 if self._tol is None else 0.2)

    def _attempts(self, error: Form, values: np.ndarray) -> list[Callable[[Form, Form], None]]:
        if self._problem.is_stepwise:
            return [self._by_pieces, self._by_zonotopes]
        attempts: list[Callable[[Form, Form], None]]
        attempts = [self._by_pieces, self._by_enclosures, self._by_linear_bounds]
        if len(self._box) > 1 and self._is_coarse(error, values):
            attempts.reverse()
        if len(self._box) > 1 and self._persists:
            is_plain = set(map(type, atoms_under([error]))) <= {Input, Relu, Product}
            is_first = is_plain and len(self._box) <= 3
            is_first &= self._tol is None and not self._problem.is_dense
            attempts += [self._by_proving] * is_plain
            attempts.insert(0 if is_first else 2, self._by_regions)
        return attempts

    def witness(self) -> tuple[float, dict[sp.Symbol, sp.Expr]]:
        """A rigorous lower bound, from evaluating the network itself at the worst point seen."""
        place = (self._searches[1].best if self._searches else None) or self._witness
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
        """The scale of what is to be bounded, from samples."""
        return max(0.0, -self._searches[1].lowest) if self._searches else 0.0

    def _excess(self, side: int, bound: float) -> float:
        """How far a bound is from the samples, as a ratio that is 1 if they meet."""
        return bound / self._seen if self._seen else math.inf if bound > 0 else 1

    def _ratio(self) -> float:
        return max(self._excess(side, bound) for side, (bound, _) in self.sides.items())

    def _note(self, side: int, bound: float, method: str) -> None:
        if bound < self.sides[side][0]:
            self.sides[side] = bound, method

    def _note_range(self, low: Exact, high: Exact, method: str) -> None:
        self._note(-1, float_above(-low), method)
        self._note(1, float_above(high), method)

    def _is_decided(self) -> bool:
        return self._tol is not None and (
            self.upper <= self._tol or self._seen > self._tol * (1 + 1e-9)
        )

    def _is_coarse(self, error: Form, target_values: np.ndarray) -> bool:
        """Whether many plain neurons make a large error. Linear bounds suit that best."""
        atoms = atoms_under([error])
        if any(isinstance(atom, Chord) for atom in atoms) or len(atoms) < self.many_neurons:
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
        most = FEW_PIECES if problem.is_stepwise else most
        functions = as_hinges([error], low, high, most, problem.clock)
        curve = linear_part(error, functions)
        rest = Form({atom: weight for atom, weight in error.terms.items() if atom not in functions})
        if problem.is_stepwise and any(isinstance(a, State) for a in atoms_under([rest])):
            return
        if rest.terms:
            self._split(Curve((problem.inputs[0].form,), curve).form + rest, "exact pieces")
            return
        places = sorted([low, *curve.knots, high], key=curve)
        for side, place in ((-1, places[0]), (1, places[-1])):
            self._searches[side].consider((rational_bounds(place)[0],))
        self._note_range(curve(places[0]), curve(places[-1]), "exact pieces")

    def _by_regions(self, error: Form, target: Form) -> None:
        def report(side: int, value: float, place: Place) -> None:
            if value > -self._searches[side].lowest:
                self._searches[side].consider(place)

        problem, digits = self._problem, digits_for((self._tol or self._seen) / self._size)
        form = problem.circuit(problem.usual_circuit).form(self._output - self._target)
        regions = RegionRange(problem, form, digits, report)
        self._tighten(_Contender(Total([regions]), regions.method))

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
                self._tighten(_Contender(staged, "enclosures, stage by stage", False))
                # Stages forget how their values are related, which a short form can afford to keep.
                enough = self.tight if self._persists else 1.5
                is_close = self._ratio() <= (self.sharp if len(atoms) < _FEW_ATOMS else enough)
                if is_close or self._is_decided():
                    return
        neurons = sum(isinstance(atom, Relu | Smooth) for atom in atoms)
        if (
            neurons < _MANY_NEURONS
            or len(self._box) == 1
            or any(isinstance(a, Chord | Noise) for a in atoms)
        ):
            self._tighten(_Contender(Total([simplifier.refinement(form)]), "enclosures"))

    def _by_linear_bounds(self, error: Form, target: Form) -> None:
        problem = self._problem
        form = problem.circuit(Circuit).form(self._output - self._target)
        bounder = LinearBounds(problem.inputs, [form], problem.clock)
        self._tighten(_Contender(Total([Refinement(bounder, form, self._box)]), bounder.method))

    def _by_zonotopes(self, error: Form, target: Form) -> None:
        bounder = ZonotopeBounds(self._problem.inputs, self._box, [error], self._problem.clock)
        self._tighten(_Contender(Total([Refinement(bounder, error, self._box)]), bounder.method))

    def _by_proving(self, error: Form, target: Form) -> None:
        """`prove` has methods that need a bound to aim at. Here it lies just past the samples."""
        statement, clock = self._problem.statement, self._problem.clock.share(_SHARE_FOR_PROVING)
        for side in SIDES * _TRIES_AT_PROVING:
            goal = self._tol or self._aim(side)
            if not math.isfinite(goal) or self.sides[side][0] <= goal or self._is_decided():
                continue
            claim = node(sp.Le, side * (self._output - self._target), sp.Rational(goal))
            if verdict := decide_concrete(replace(statement, claim=claim), clock):
                self._note(side, goal, verdict.method)
            elif (point := verdict.counterexample) is None:
                return
            else:
                place = (rational_bounds(exact.from_sympy(point[s]))[0] for s in statement.symbols)
                self._searches[side].consider(tuple(place))

    def _aim(self, side: int) -> float:
        """A bound that would count as tight."""
        return -self._searches[side].lowest + self._seen * (self.tight - 1) / 2

    def _split(self, form: Form, method: str) -> None:
        digits = digits_for((self._tol or self._seen) / self._size)
        bounder = TaylorBounds(self._problem.inputs, self._box, [form], self._problem.clock, digits)
        self._tighten(_Contender(Total([Refinement(bounder, form, self._box)]), method))

    def _tighten(self, contender: _Contender) -> None:
        """One turn of a method. It waits for another, unless it is stuck or far behind."""
        total, method, follows_boxes = contender.total, contender.method, contender.follows_boxes
        clock = self._problem.clock
        next_look, started = 4, clock.work
        for step in count():
            for side in SIDES:
                self._note(side, total.bound(side), method)
            side = max(
                SIDES, key=lambda own: (self._excess(own, self.sides[own][0]), total.bound(own))
            )
            bound, (best, leader) = total.bound(side), self.sides[side]
            clock.check(f"the bounds are {self._ratio():.3g} times apart")
            lag = self._excess(side, bound) / self._excess(side, best) if leader != method else 1
            if self._is_decided() or any(total.work > w and lag > most for w, most in _BEHIND):
                return
            if self._tol is None:
                if self._ratio() <= (self.tight if total.work > _WORK_FOR_SHARP else self.sharp):
                    return
                is_stuck = (
                    total.gap(side) <= self._seen * self._ratio() * (self.tight - 1) / 4 < math.inf
                )
            else:
                is_stuck = bound - total.gap(side) > self._tol and total.gap(side) <= bound / 50
            if not total.gap(side) or (is_stuck and (not follows_boxes or total.work > 20_000)):
                return
            turn = _LONG_TURN if leader == method else _SHORT_TURN
            if self._persists and clock.work - started > turn:
                contender.spent += clock.work - started
                ratio, patience = self._excess(side, bound), _PATIENCE * clock.timeout
                if self._tol is not None or not contender.has_stalled(ratio, patience):
                    self._waiting.append(contender)
                return
            if follows_boxes and step >= next_look:
                next_look = step * 3 // 2
                worst = total.parts[0].worst_box(side)
                self._searches[side].consider(centre(worst))
                self._searches[side].sweep(worst, effort=0.02)
            total.improve(side)


@contextmanager
def if_it_applies() -> Iterator[None]:
    """A method that does not apply just ends."""
    try:
        yield
    except (Undecided, LimitError) as error:
        if isinstance(error, OutOfTime):
            raise
