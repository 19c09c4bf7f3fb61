"""The ways in which a formula may be computed, most promising first."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np
import sympy as sp

from nnalg.compiler.curves.breaks import can_jump
from nnalg.compiler.goal import Band, OutOfReach
from nnalg.compiler.quadratic_forms import as_squares
from nnalg.compiler.stage_graph import Recipe, is_piecewise_linear
from nnalg.scalars.ranges import Range
from nnalg.scalars.unevaluated import simplified, subterms, with_arguments
from nnalg.verify.real.circuits.sampling import random_points
from nnalg.verify.real.restating.following import box_of
from nnalg.verify.real.restating.restatements import (
    Intermediate,
    Restater,
    in_floats,
    joined_cases,
    pivot_of,
    without_factor,
)

_SAMPLES = 600
_SAME = 1e-9


def recipes(
    targets: Sequence[sp.Expr], ranges: Sequence[Range], band: Band
) -> Iterator[list[Recipe]]:
    """Groups of recipes. A later group is only for when none of the earlier ones gets a proof."""
    rewriter = _Rewriter(ranges)
    plain = Recipe(tuple(map(rewriter.without_cases, targets)))
    usual, reserve = [plain], list[Recipe]()
    pivots = {pivot_of(part) for part in subterms(*plain.targets) if isinstance(part, sp.Expr)}
    if any(pivot.is_Add and as_squares(pivot, ranges) for pivot in pivots):
        usual.insert(0, plain._replace(uses_norms=True))
    logarithmic = Recipe(tuple(map(rewriter.through_logarithms, plain.targets)))
    if logarithmic != plain:
        # Logarithms cost more than a product, unless they keep a range of many decades short.
        if rewriter.restater.has_joined_exponentials:
            yield [logarithmic]
        else:
            (usual if band.rtol or rewriter.has_free_exponential else reserve).insert(
                0, logarithmic
            )
    yield usual
    yield from ([recipe] for recipe in [*reserve, plain._replace(fuses=False)])


class _Rewriter:
    def __init__(self, ranges: Sequence[Range]) -> None:
        self._symbols = [symbol for symbol, _, _ in ranges]
        self._points = random_points(box_of(ranges), _SAMPLES, np.random.default_rng(0))
        self.restater = Restater(self._symbols, self._points)
        #: Whether some exp costs nothing, because it joins the function that reads it.
        self.has_free_exponential = False

    def through_logarithms(self, part: sp.Expr, is_argument: bool = False) -> sp.Expr:
        if len(part.free_symbols) < 2:
            return part
        rest = without_factor(part) if isinstance(part, sp.Expr) else part
        if isinstance(rest, sp.Expr) and (found := self.restater.through_logarithms(rest)):
            constants = (own for own in part.args if rest != part and not own.free_symbols)
            self.has_free_exponential |= is_argument
            part = sp.Mul(*constants, found.formula)
        is_argument = not (part.is_Add or part.is_Mul or isinstance(part, Intermediate)) or (
            is_argument and pivot_of(part) != part
        )
        return _mapped(part, lambda inner: self.through_logarithms(inner, is_argument))

    def without_cases(self, part: sp.Expr) -> sp.Expr:
        """Cases in one value stay, as a curve for a spline, unless they are straight."""
        if not can_jump(part):
            return part
        if pivot_of(part) == part and (angle := self.restater.in_a_half_plane(part)):
            return self.without_cases(angle.formula)
        pivot, is_choice = pivot_of(part), isinstance(part, sp.Piecewise | sp.sign | sp.Heaviside)
        if isinstance(part, sp.Piecewise) and (split := joined_cases(part)):
            jumps = [found for border in split[1] if (found := self._jump(*border))]
            joined = simplified(split[0]).replace(_is_extreme_number, lambda p: p.func(*p.args))
            if not jumps and (pivot == part or is_piecewise_linear(joined, pivot)):
                return self.without_cases(joined)
            if pivot == part:
                advice = "cases that meet exactly, or ranges on one side of the jump"
                raise OutOfReach(part, f"{jumps[0]}, and a network is continuous", 2, advice)
        if is_choice and pivot == part:
            advice = "Max and Min, or conditions that are linear in some variable"
            raise OutOfReach(
                part, "has cases whose border is curved in several variables", 2, advice
            )
        return _mapped(part, self.without_cases)

    def _jump(self, symbol: sp.Symbol, place: sp.Expr, jump: sp.Expr) -> str:
        """Words for the largest jump that samples find, if any."""
        points, axis = self._points.copy(), self._symbols.index(symbol)
        low, high = points[axis].min(), points[axis].max()
        points[axis] = in_floats(place, *self._symbols)(*points)
        sizes, first = (
            np.abs(in_floats(part, *self._symbols)(*points)) for part in (jump, jump.args[0])
        )
        sizes = np.nan_to_num(sizes, nan=np.inf)
        if sizes.max() <= _SAME * np.nan_to_num(first, posinf=0).max() + 1e-15:
            return ""
        worst = np.where(
            (low <= points[axis]) & (points[axis] <= high), sizes, sizes / 1e300
        ).argmax()
        point = zip(self._symbols, points[:, worst], strict=True)
        return f"jumps by {sizes[worst]:.3g} at " + ", ".join(f"{s} = {x:.4g}" for s, x in point)


def _is_extreme_number(part: sp.Basic) -> bool:
    return isinstance(part, sp.Max | sp.Min) and bool(part.is_number)


def _mapped(part: sp.Expr, change: Callable[[sp.Expr], sp.Expr]) -> sp.Expr:
    arguments = list(map(change, part.args))
    if arguments == list(part.args):
        return part
    return part.func(*arguments) if part.is_Add or part.is_Mul else with_arguments(part, arguments)
