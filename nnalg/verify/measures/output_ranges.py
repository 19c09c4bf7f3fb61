"""`bounds`: rigorous ranges of a network's outputs, or of the neurons of one layer.

Establishes: each value stays within its pair on the whole box. The enclosures are those of
`certify`, with a target of zero and both signs kept apart. Samples only say when to stop.
"""

import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from copy import copy
from functools import partial
from itertools import islice
from numbers import Integral
from typing import Any, NamedTuple

import sympy as sp

from nnalg.algebra.leaf import Leaf
from nnalg.algebra.network import Network
from nnalg.passes.lowering.layers import affine_layers
from nnalg.scalars import exact
from nnalg.support.clock import Clock, OutOfTime
from nnalg.support.errors import NnalgError, brief, plural
from nnalg.verify.measures.measured_box import box_problem, outputs_of, read_box, require_real
from nnalg.verify.real.circuits.forms import Form, Input
from nnalg.verify.real.circuits.sampling import SampleSearch
from nnalg.verify.real.enclosures.taylor_bounds import TaylorBounds
from nnalg.verify.real.error_bounds import ErrorBounds, if_it_applies
from nnalg.verify.real.linear.back_substitution import LinearBounds
from nnalg.verify.real.loops.zonotopes import ZonotopeBounds
from nnalg.verify.real.problem import Problem
from nnalg.verify.real.range_bounds import SIDES
from nnalg.verify.search.boxes import centre, float_above, float_below

#: A spread below this share of the values is rounding.
_FLAT = 1e-10


class OutputRange(NamedTuple):
    low: float
    high: float
    #: Whether the two are within 1% of the spread of the true extremes.
    is_tight: bool = False


def bounds(
    net: Network, *ranges: Any, layer: int | None = None, timeout: float = 60
) -> list[tuple[float, float]]:
    """A rigorous `(low, high)` for each output, given one `(x, low, high)` for each input.

    Each is tightened to 1% of its spread while time lasts. With `layer=k` they are for the neurons
    of hidden layer k, counted from 1, before their activation.
    """
    return [(low, high) for low, high, _ in output_ranges(net, ranges, layer, timeout)]


def output_ranges(
    net: Network, ranges: Sequence[Any], layer: Any, timeout: float
) -> list[OutputRange]:
    known = read_box(net, ranges, "bounds")
    require_real(net, known, "bounds")
    count = net.output_dim if layer is None else net.width(_read_layer(net, layer))
    found = [OutputRange(-math.inf, math.inf)] * int(count)
    with Clock(timeout, "Bounding values") as clock, suppress(OutOfTime):
        if layer is not None:
            net = Leaf(islice(affine_layers(net), int(layer)), net.activations[: layer - 1])
        problem, formulas = box_problem(outputs_of(net, known), known, clock)
        found = _all_at_once(problem, formulas)
        loose = [index for index, own in enumerate(found) if not own.is_tight]
        for position, index in enumerate(loose):
            own = copy(problem)  # It keeps the circuits that have been built.
            own.clock = clock.share(1 / (len(loose) - position))
            search = _ValueBounds(own, formulas[index], found[index])
            with suppress(OutOfTime):
                search.find()
            found[index] = OutputRange(
                0.0 - search.sides[-1][0], search.sides[1][0], search.is_finished
            )
            clock.check(f"{position + 1} of {len(loose)}")
    return found


def _read_layer(net: Network, layer: Any) -> int:
    if isinstance(layer, bool) or not isinstance(layer, Integral) or not 0 < int(layer) < net.depth:
        choices = f"a whole number from 1 to {net.hidden}, or " if net.hidden else ""
        raise NnalgError(
            f"{net.outline()} has {plural(net.hidden, 'hidden layer')}, so layer must be "
            f"{choices}left out for the outputs, not {brief(layer)}."
        )
    return int(layer)


def _all_at_once(problem: Problem, formulas: Sequence[sp.Expr]) -> list[OutputRange]:
    """First bounds, so that each value has some however soon the time ends."""
    problem = problem.stepwise() if problem.loop else problem
    forms = list(map(problem.circuit(problem.usual_circuit).form, formulas))
    found = [_of_affine(form, problem) for form in forms]
    others = [form for form, own in zip(forms, found, strict=True) if own is None]
    first: dict[Form, tuple[float, float]] = dict.fromkeys(others, (-math.inf, math.inf))
    inputs, box, clock = problem.inputs, problem.box(), problem.clock
    with if_it_applies():
        if others and problem.is_stepwise:
            first = ZonotopeBounds(inputs, box, others, clock).estimate([box], others)[0].bounds
        elif others and problem.is_dense:
            first = LinearBounds(inputs, others, clock).estimate([box], others)[0].bounds
        elif others:
            first = TaylorBounds(inputs, box, others, clock, 3).estimate([box], others)[0].bounds
    return [own or OutputRange(*first[form]) for form, own in zip(forms, found, strict=True)]


def _of_affine(form: Form, problem: Problem) -> OutputRange | None:
    if not all(isinstance(atom, Input) for atom in form.terms):
        return None
    low = high = form.constant
    for atom, ends in zip(problem.inputs, problem.ends, strict=True):
        least, most = sorted(form.terms.get(atom, exact.ZERO) * end for end in ends)
        low, high = low + least, high + most
    return OutputRange(float_below(low), float_above(high), True)


def _score(side: int, form: Form, value: Callable[[Form], Any]) -> Any:
    return -side * value(form)


class _ValueBounds(ErrorBounds):
    """Each end is set against the spread of the samples, and may miss by half a percent of it."""

    tight, sharp, many_neurons = 1.005, 1.005, 12

    def __init__(self, problem: Problem, formula: sp.Expr, known: OutputRange) -> None:
        super().__init__(problem, formula, sp.S.Zero, None)
        self.sides = {-1: (-known.low, "a first look"), 1: (known.high, "a first look")}

    @property
    def is_finished(self) -> bool:
        return self.sides[1][0] == -self.sides[-1][0] or (
            bool(self._searches) and super().is_finished
        )

    @property
    def _seen(self) -> float:
        ends = [-search.lowest for search in self._searches.values()]
        return max(sum(ends), _FLAT * max(map(abs, ends)))

    def _circuit_kind(self) -> Any:
        return self._problem.usual_circuit

    def _sample(self, error: Form) -> None:
        searches = {
            side: SampleSearch(self._problem.inputs, [error], partial(_score, side, error))
            for side in SIDES
        }
        for search in searches.values():
            search.consider(centre(self._box))
            search.sweep(self._box, effort=0.1)
        self._searches = searches

    def _excess(self, side: int, bound: float) -> float:
        miss = bound + self._searches[side].lowest
        return 1 + (miss / self._seen if self._seen else math.inf if miss > 0 else 0)

    def _is_exact(self) -> bool:
        return False
