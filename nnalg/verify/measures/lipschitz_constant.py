"""`lipschitz`: rigorous bounds on how fast a network, or its error, can change on a box.

Establishes: lower <= L <= upper. `lower` comes from a difference quotient at two points of the box.
`upper` bounds the dual norm of each output's gradient almost everywhere. The function is continuous
and the box convex, so integrating along a segment shows that this bounds every quotient.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import sympy as sp

from nnalg.algebra.certificates.certificate import target_text
from nnalg.algebra.certificates.targets import read_target
from nnalg.algebra.network import Network
from nnalg.scalars import exact
from nnalg.scalars.formatting import bound_text
from nnalg.scalars.functions.unary import STEP
from nnalg.scalars.gaps.filling import filled
from nnalg.scalars.ranges import Range
from nnalg.scalars.unevaluated import node
from nnalg.support.clock import Clock
from nnalg.support.errors import LimitError, NnalgError, Undecided
from nnalg.verify.measures.measured_box import (
    Turns,
    box_problem,
    good_enough,
    is_single_point,
    outputs_of,
    read_box,
    read_norm,
    refusing_targets,
    require_formulas,
    require_real,
)
from nnalg.verify.measures.method_choice import coverings, exact_forms
from nnalg.verify.measures.steepness import BoxSteepness, RegionSteepness, SteepestSeen
from nnalg.verify.real.circuits.forms import Smooth, atoms_under
from nnalg.verify.real.problem import Problem


@dataclass(frozen=True, repr=False)
class LipschitzBounds:
    """`lower <= L <= upper` for the least L with |f(a) - f(b)| <= L |a - b| on the ranges.

    f is the network, less `target` if there is one. Inputs are measured in `norm`, and outputs by
    their largest entry. From `witness` to a point right beside it, f's slope is at least `lower`.
    If the bounds are more than 1% apart, `reason` says why.
    """

    lower: float
    upper: float
    witness: dict[sp.Symbol, sp.Expr]
    target: Any
    ranges: tuple[Range, ...]
    norm: sp.Expr
    method: str
    reason: str | None = None

    def __post_init__(self) -> None:
        if self.lower > self.upper:
            raise AssertionError(
                f"A fault in nnalg: {self.method} gave the bounds {self.lower} > {self.upper} for "
                f"a Lipschitz constant on {self.ranges}. Trust neither, and please report this."
            )

    def __repr__(self) -> str:
        where = ", ".join(f"{symbol} in [{low}, {high}]" for symbol, low, high in self.ranges)
        subject = "net" if self.target is None else f"net - ({target_text(self.target)})"
        lower, upper = bound_text(self.lower, 4, False), bound_text(self.upper, 4, True)
        norm = f" in the {self.norm}-norm" if self.ranges[1:] else ""
        text = f"{lower} <= Lipschitz constant of {subject} <= {upper}{norm} for {where}"
        return f"{text}; not tight: {self.reason}" if self.reason else text


def lipschitz(
    net: Network, *ranges: Any, target: Any = None, norm: Any = 1, timeout: float = 60
) -> LipschitzBounds:
    """Bound the Lipschitz constant of `net`, or of `net - target`, on one range for each input.

    Inputs are measured in `norm` (1, 2 or oo), and outputs by their largest entry. The result has
    rigorous `lower` and `upper` bounds and a `witness`; at the timeout they are only wider.
    """
    known = read_box(net, ranges, "lipschitz")
    require_real(net, known, "lipschitz")
    norm, formulas = read_norm(norm), outputs_of(net, known)
    if target is not None:
        target = read_target(target, [symbol for symbol, _, _ in known], net)
        pairs = zip(formulas, require_formulas(target, "lipschitz"), strict=True)
        formulas = [node(sp.Add, own, node(sp.Mul, -1, filled(f, known))) for own, f in pairs]
    search, reason = _Search(known, norm), None
    with Clock(timeout, "Bounding slopes") as clock:
        try:
            with refusing_targets(clock, "bounded"):
                problem, formulas = box_problem(formulas, known, clock)
                has_room = not all(map(is_single_point, known))
                _require_no_jump(problem, formulas if has_room and target is not None else [])
            reason = search.run(problem, formulas) if has_room else None
        except (Undecided, LimitError) as error:
            reason = str(error).rstrip(".")
    lower, (upper, method) = search.lower, search.upper()
    if math.isinf(2 * lower) and math.isinf(upper):
        reason = "the slope is too large for a float"
    elif upper <= lower * good_enough(math.inf):
        reason = None
    return LipschitzBounds(lower, upper, search.witness(), target, known, norm, method, reason)


def _require_no_jump(problem: Problem, formulas: Sequence[sp.Expr]) -> None:
    forms = exact_forms(problem, formulas)
    if any(isinstance(atom, Smooth) and atom.function is STEP for atom in atoms_under(forms)):
        raise NnalgError(
            "The target's cases could not be shown to meet, and a jump has no Lipschitz constant. "
            "If it is continuous, write it with Abs, Max or Min, or take each case's range alone."
        )


class _Search:
    """The bounds are valid whenever the work is stopped."""

    def __init__(self, ranges: tuple[Range, ...], norm: sp.Expr) -> None:
        self._ranges, self._norm = ranges, norm
        self._seen: SteepestSeen | None = None
        #: The searches for each output, once all have been set up.
        self._outputs: list[list[RegionSteepness | BoxSteepness]] = []

    @property
    def lower(self) -> float:
        return self._seen.lower if self._seen else 0.0

    def upper(self) -> tuple[float, str]:
        if all(map(is_single_point, self._ranges)):
            return 0.0, "exact evaluation"
        return max(map(_least_bound, self._outputs), default=(math.inf, "no method"))

    def witness(self) -> dict[sp.Symbol, sp.Expr]:
        point = {symbol: low for symbol, low, _ in self._ranges}
        free = (given[0] for given in self._ranges if not is_single_point(given))
        place = self._seen.place if self._seen else ()
        return point | dict(zip(free, map(exact.to_sympy, place), strict=False))

    def run(self, problem: Problem, formulas: Sequence[sp.Expr]) -> str | None:
        """Why the bounds stay apart, if they do."""
        seen = self._seen = SteepestSeen(problem, self._norm)
        forms, in_floats = coverings(problem, formulas)
        self._outputs = [
            [
                *([RegionSteepness(problem, formula, forms[index], seen)] if forms else []),
                *([BoxSteepness(problem, formula, in_floats, index, seen)] if in_floats else []),
            ]
            for index, formula in enumerate(formulas)
        ]
        clock = problem.clock
        turns, started = [Turns(searches, clock) for searches in self._outputs], clock.work
        while True:
            uppers = [_least_bound(searches)[0] for searches in self._outputs]
            upper, done = max(uppers), clock.work - started
            if upper <= seen.lower * good_enough(done):
                return None
            if not (steepest := turns[uppers.index(upper)]).can_improve:
                if math.isinf(upper):
                    return "the slope has no finite enclosure near some point, and may be unbounded"
                return "cutting the ranges further gains nothing"
            clock.check(f"between {seen.lower:.3g} and {upper:.3g}")
            steepest.step()


def _least_bound(searches: Sequence[RegionSteepness | BoxSteepness]) -> tuple[float, str]:
    return min(search.bound for search in searches)
