"""Two-sided bounds on the error of a complex network."""

import heapq
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import count
from math import inf
from typing import Any

import sympy as sp

from nnalg.algebra.certificate import Certificate
from nnalg.algebra.network import Network
from nnalg.scalars import exact
from nnalg.scalars.ranges import Range
from nnalg.support import limits
from nnalg.support.clock import Clock, OutOfTime
from nnalg.support.errors import NnalgError
from nnalg.verify.complex.meaning import require_meaning
from nnalg.verify.complex.patch_models import PROBES, Models, split_axis
from nnalg.verify.complex.reading import Reader
from nnalg.verify.complex.rectangles import Cell, Place, Region
from nnalg.verify.complex.sampled_targets import sampled_certificate
from nnalg.verify.complex.targets import read_targets
from nnalg.verify.complex.term_balls import Values
from nnalg.verify.complex.terms import Term
from nnalg.verify.search.boxes import float_above, float_below

# The search stops at this upper / lower. After each so many cells it settles for a wider one.
# The first pair is for up to two real axes, and the second for more.
_STANDARDS = (1.02, 400), (1.2, 100)
# In several variables each further degree costs much, and the standard is lower anyway.
_SHARPNESS = 10, 7
_DEEPEST = 200
_METHOD = "Taylor sums of the neurons in balls, and Chebyshev bounds"


def certify_complex(
    net: Network,
    target: Any,
    ranges: Sequence[Range],
    clock: Clock,
    tol: sp.Expr | None = None,
    cells: int = limits.CERTIFICATE_CELLS,
) -> Certificate:
    """Bounds on |net - target| from the weights alone. They are wide if time runs out.

    With `tol`, the search goes on until it knows on which side of that the error is. It cuts
    at most that many `cells`.
    """
    net.require_numbers("Certifying")
    region = Region(ranges)
    _require_match(net, "input", len(ranges), "ranges")
    if region.has_symbolic_ends:
        raise NnalgError("The ends of the ranges of a certificate must be numbers.")
    target = read_targets(target, region.symbols)
    if not isinstance(target, sp.Expr | tuple):
        return replace(sampled_certificate(net, target, ranges), tol=tol)
    targets = target if isinstance(target, tuple) else (target,)
    _require_match(net, "output", len(targets), "targets")

    models = Models(region, clock, _SHARPNESS[len(ranges) > 1])
    search = _Search(models, None if tol is None else float_below(exact.from_sympy(tol)))
    doubts = []
    with suppress(OutOfTime):
        reader, outputs = Reader(region.symbols, clock, models), sp.flatten([net(*region.symbols)])
        doubts = require_meaning([*targets, *outputs], reader, models)
        pairs = zip(map(reader.read, outputs), map(reader.read, targets), strict=True)
        search.run([reader.difference(*pair) for pair in pairs], cells)
    if doubts:
        search.upper = inf  # The part in doubt may have cancelled.
    method = "exact identities" if search.upper == 0 else _METHOD
    witness = region.point(search.witness)
    return Certificate(search.lower, search.upper, witness, target, tuple(ranges), method, tol)


def _require_match(net: Network, side: str, given: int, what: str) -> None:
    if (size := getattr(net, f"{side}_dim")) != given:
        raise NnalgError(
            f"Dimensions {size} and {given} do not match: {net.outline()} has {size} {side}s, so "
            f"it needs that many {what}."
        )


class _Search:
    """Cuts the cell with the largest bound, until that bound is near an error that was seen."""

    def __init__(self, models: Models, tol: float | None) -> None:
        self._models, self._region, self._tol = models, models.region, tol
        self.lower, self.upper = 0.0, inf
        self.witness = self._region.inside(self._region.samples(1)[0])
        self._cells: list[tuple[float, int, Term, Cell]] = []
        self._order = count(0, -1)
        axes = len(self._region.cell.axes) if self._region.cell else 0
        self._tight, self._patience = _STANDARDS[axes > 2]

    def run(self, errors: Sequence[Term], cells: int) -> None:
        errors = [error for error in errors if not (error.is_constant and not error.data[0])]
        root = self._region.cell
        for error in errors:
            for place in self._region.samples(64 if root is None else PROBES):
                self._look(error, place)
        if not errors or root is None:
            self.upper = inf if errors else 0.0
            return
        # Plain balls lose all cancellation, but they leave a finite bound if time runs out.
        crude = [float_above(abs(Values(root.balls())(error))) for error in errors]
        self.upper = max(crude)
        for error, bound in zip(errors, crude, strict=True):
            self._add(error, root, bound)
        stuck = 0.0
        for step in range(cells):
            self.upper = max(stuck, -self._cells[0][0] if self._cells else 0)
            if not self._cells or self._is_done(step) or stuck >= self.upper:
                return
            self._models.clock.check(f"between {self.lower:.3g} and {self.upper:.3g}")
            bound, _, error, cell = heapq.heappop(self._cells)
            model = self._models.model(error, cell)
            if model.rest is not None and model.patch.radius > self.lower * (self._tight - 1) / 4:
                axis = cell.widest(model.blamed if model.blamed & cell.axes else cell.axes)
            else:
                axis = split_axis(model, cell)
            is_all_radius = model.rest is None and model.patch.size < model.patch.radius
            if axis is None or cell.depth > _DEEPEST or is_all_radius:
                stuck = max(stuck, -bound)
                continue
            for half in cell.halves(axis):
                self._add(error, half, -bound)

    def _is_done(self, step: int) -> bool:
        if self._tol is not None and self._tol < self.upper:
            return self._tol < self.lower and self._is_near(4 * step)
        return self._is_near(step)

    def _is_near(self, step: int) -> bool:
        return self.upper <= self.lower * min(2, self._tight ** (1 + (step / self._patience) ** 2))

    def _add(self, error: Term, cell: Cell, inherited: float) -> None:
        patch, _, rest, _ = self._models.model(error, cell)
        bound = min(inherited, patch.size + patch.radius * (1 + 2**-20))
        if bound > self.lower:
            bound = min(bound, patch.largest_size())
            size, shares = patch.peak()
            # A wide patch says little about where the error is, so it gets a look now and then.
            is_promising = size - patch.radius > self.lower * 1.001
            if is_promising or (bound > self.lower and len(self._cells) % 32 == 0):
                self._look(error, cell.place(shares))
                # A value on a branch cut may be taken only on an edge.
                if rest is not None and not is_promising:
                    for corner in range(min(4, 2 ** len(cell.axes))):
                        self._look(error, cell.landmark(corner))
        heapq.heappush(self._cells, (-bound, next(self._order), error, cell))

    def _look(self, error: Term, place: Place) -> None:
        point = self._region.inside(place)
        value = self._models.value(error, point)
        if value.is_finite() and (size := float_below(value.abs_lower())) > self.lower:
            self.lower, self.witness = size, point
