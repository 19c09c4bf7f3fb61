"""Finding where a target jumps, which no network can follow.

This is a search by bisection along a few lines. It explains a refusal, and proves no continuity.
"""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from flint import arb, fmpq

from nnalg.verify.complex.patches.patch_models import PatchModels
from nnalg.verify.complex.rectangles import AxisValues, Cell
from nnalg.verify.complex.terms.term_balls import is_whole
from nnalg.verify.complex.terms.term_graph import Term, postorder

_LINES, _STEPS, _HALVINGS = 6, 4, 80


class Jump(NamedTuple):
    place: AxisValues
    size: arb
    #: Whether the term has a function with a branch cut, and nothing else that may jump.
    is_a_cut: bool


def find_jump(term: Term, models: PatchModels, least: arb) -> Jump | None:
    """A place where the term changes by more than `least` within 2^-80 of the ranges' width."""
    causes = list(filter(_may_jump, postorder([term])))
    if not causes or models.region.cell is None:
        return None

    def change(ends: tuple[AxisValues, AxisValues]) -> arb:
        first, second = (models.value(term, models.region.inside(end)) for end in ends)
        return (first - second).abs_lower() if (first - second).is_finite() else arb(0)

    for ends in _segments(models, models.region.cell, term):
        for _ in range(_HALVINGS):
            middle = tuple((a + b) / 2 for a, b in zip(*ends, strict=True))
            ends = max((ends[0], middle), (middle, ends[1]), key=change)
            if not change(ends) > least:
                break
        else:
            return Jump(ends[0], change(ends), all(map(_has_a_cut, causes)))
    return None


def _segments(
    models: PatchModels, cell: Cell, term: Term
) -> Iterator[tuple[AxisValues, AxisValues]]:
    """Pieces of some lines along each axis. Edges and the lines through the centre come first."""
    for place in models.region.samples(_LINES):
        for axis in sorted(cell.axes & term.axes):
            center, half = cell.box[axis]
            stops = (center + half * fmpq(2 * k - _STEPS, _STEPS) for k in range(_STEPS + 1))
            yield from pairwise((*place[:axis], stop, *place[axis + 1 :]) for stop in stops)


def _has_a_cut(term: Term) -> bool:
    if term.kind == "function":
        return term.data.cut is not None
    return term.kind == "power" and not is_whole(term.data)


def _may_jump(term: Term) -> bool:
    is_a_step = term.kind == "function" and not term.data.is_analytic
    return is_a_step or term.kind in ("choice", "sign") or _has_a_cut(term)
