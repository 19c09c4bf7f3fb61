"""Two-sided bounds on the error of a complex network.

Establishes: lower <= max |net - target| <= upper over the ranges, for the exact function that the
weights define. `lower` is the error at a point of the ranges, in balls. `upper` is the largest
bound of a Chebyshev model with a remainder, over cells that cover the ranges (branch and bound).
"""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from math import inf
from typing import Any, NamedTuple

import sympy as sp

from nnalg.algebra.certificates.certificate import Certificate
from nnalg.algebra.certificates.targets import read_target, written_formulas
from nnalg.algebra.network import Network
from nnalg.scalars import exact
from nnalg.scalars.ranges import Range
from nnalg.support import limits
from nnalg.support.clock import Clock, OutOfTime
from nnalg.support.errors import NnalgError
from nnalg.verify.complex.defined_values import require_values
from nnalg.verify.complex.patches.patch_models import PROBES, PatchModels, split_axis
from nnalg.verify.complex.rectangles import AxisValues, Cell, Region
from nnalg.verify.complex.term_reader import TermReader
from nnalg.verify.complex.terms.normal_form import constant_value
from nnalg.verify.complex.terms.term_balls import TermBalls
from nnalg.verify.complex.terms.term_graph import Term
from nnalg.verify.search.boxes import float_above, float_below
from nnalg.verify.search.maximise import BoxMaximum
from nnalg.verify.search.sampled_error import sampled_certificate

# The search stops at this upper / lower. After each so many cells it settles for a wider one.
# The first pair is for up to two real axes, and the second for more.
_RATIO_AND_STEPS = (1.02, 400), (1.2, 100)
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
    net.require_ranges(ranges)
    if region.has_symbolic_ends:
        raise NnalgError("The ends of the ranges of a certificate must be numbers.")
    target = read_target(target, region.symbols, net)
    if not (targets := written_formulas(target)):
        return replace(sampled_certificate(net, target, ranges), tol=tol)

    models = PatchModels(region, clock, _SHARPNESS[len(ranges) > 1])
    search = _ErrorSearch(models, None if tol is None else float_below(exact.from_sympy(tol)))
    unproved = []
    with suppress(OutOfTime):
        reader, outputs = (
            TermReader(region.symbols, clock, models),
            sp.flatten([net(*region.symbols)]),
        )
        unproved = require_values([*targets, *outputs], reader, models)
        pairs = zip(map(reader.read, outputs), map(reader.read, targets), strict=True)
        search.run([reader.difference(*pair) for pair in pairs], cells)
    upper = inf if unproved else search.upper  # A part that may be undefined may have cancelled.
    method = "exact identities" if upper == 0 else _METHOD
    witness = region.point(search.witness)
    return Certificate(search.lower, upper, witness, target, tuple(ranges), method, tol)


class _ErrorCell(NamedTuple):
    """The size of one output's error is at most `bound` on the cell."""

    error: Term
    cell: Cell
    bound: float


class _ErrorSearch:
    """Cuts the cell with the largest bound, until that bound is near an error that was seen."""

    def __init__(self, models: PatchModels, tol: float | None) -> None:
        self._models, self._region, self._tol = models, models.region, tol
        self.lower = 0.0
        self.witness = self._region.inside(self._region.samples(1)[0])
        self._first_upper = inf
        self._maximum: BoxMaximum[_ErrorCell] | None = None
        self._bounded_cells = 0
        axes = len(self._region.cell.axes) if self._region.cell else 0
        self._wanted_ratio, self._steps_to_relax = _RATIO_AND_STEPS[axes > 2]

    @property
    def upper(self) -> float:
        return self._first_upper if self._maximum is None else self._maximum.upper

    def run(self, errors: Sequence[Term], cells: int) -> None:
        errors = [error for error in errors if not (error.is_constant and not error.data[0])]
        root = self._region.cell
        for error in errors:
            for place in self._region.samples(64 if root is None else PROBES):
                self._look(error, place)
        errors = [error for error in errors if self.lower or not self._is_zero(error)]
        if not errors or root is None:
            self._first_upper = inf if errors else 0.0
            return
        # Plain balls lose all cancellation, but they leave a finite bound if time runs out.
        roots = [_ErrorCell(e, root, float_above(abs(TermBalls(root.balls())(e)))) for e in errors]
        self._first_upper = max(whole.bound for whole in roots)
        self._maximum = maximum = BoxMaximum(map(self._bounded, roots), partial(map, self._halves))
        maximum.run(
            self._models.clock, lambda: maximum.steps >= cells or self._is_done(maximum.steps)
        )

    def _is_zero(self, error: Term) -> bool:
        return constant_value(error, self._region.real_inputs, self._models.clock) == 0

    def _halves(self, whole: _ErrorCell) -> list[tuple[float, _ErrorCell]]:
        """None where cutting would not help."""
        error, cell, _ = whole
        model = self._models.model(error, cell)
        wanted_radius = self.lower * (self._wanted_ratio - 1) / 4
        if model.rest is not None and model.patch.radius > wanted_radius:
            axis = cell.widest(model.cut_axes if model.cut_axes & cell.axes else cell.axes)
        else:
            axis = split_axis(model, cell)
        is_all_radius = model.rest is None and model.patch.size < model.patch.radius
        if axis is None or cell.depth > _DEEPEST or is_all_radius:
            return []
        return [self._bounded(whole._replace(cell=half)) for half in cell.halves(axis)]

    def _is_done(self, step: int) -> bool:
        if self._tol is not None and self._tol < self.upper:
            return self._tol < self.lower and self._is_near(4 * step)
        return self._is_near(step)

    def _is_near(self, step: int) -> bool:
        ratio = self._wanted_ratio ** (1 + (step / self._steps_to_relax) ** 2)
        return self.upper <= self.lower * min(2, ratio)

    def _bounded(self, part: _ErrorCell) -> tuple[float, _ErrorCell]:
        error, cell, inherited = part
        self._bounded_cells += 1
        patch, _, rest, _ = self._models.model(error, cell)
        bound = min(inherited, patch.size + patch.radius * (1 + 2**-20))
        if bound > self.lower:
            bound = min(bound, patch.largest_size())
            size, shares = patch.peak()
            # A wide patch says little about where the error is, so it gets a look now and then.
            is_promising = size - patch.radius > self.lower * 1.001
            if is_promising or (bound > self.lower and self._bounded_cells % 64 < 2):
                self._look(error, cell.place(shares))
                # A value on a branch cut may be taken only on an edge.
                if rest is not None and not is_promising:
                    for corner in range(min(4, 2 ** len(cell.axes))):
                        self._look(error, cell.grid_point(corner))
        return bound, part._replace(bound=bound)

    def _look(self, error: Term, place: AxisValues) -> None:
        point = self._region.inside(place)
        value = self._models.value(error, point)
        if value.is_finite() and (size := float_below(value.abs_lower())) > self.lower:
            self.lower, self.witness = size, point
