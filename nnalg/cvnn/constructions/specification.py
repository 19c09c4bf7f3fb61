"""What a construction is asked for: a target on rectangles, and a size or a tolerance."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from math import ceil, prod
from typing import Any

import numpy as np
import sympy as sp
from flint import acb, arb, ctx

from nnalg.algebra.certificates.certificate import issued
from nnalg.algebra.certificates.targets import finite_samples, read_target, written_formulas
from nnalg.algebra.layers.activations import Activation
from nnalg.algebra.layers.affine import Affine
from nnalg.algebra.leaf import Leaf
from nnalg.algebra.parameters import read_known_count, read_positive
from nnalg.scalars import exact
from nnalg.scalars.complex import tensors
from nnalg.scalars.exact import Exact
from nnalg.scalars.ranges import read_ranges
from nnalg.support import limits
from nnalg.support.clock import Clock, OutOfTime
from nnalg.support.errors import LimitError, NnalgError, brief
from nnalg.support.threads import cached_property, working_precision
from nnalg.verify.complex import certify_complex
from nnalg.verify.complex.defined_values import require_values
from nnalg.verify.complex.jumps import find_jump
from nnalg.verify.complex.patches.chebyshev import grid_axes, on_grid
from nnalg.verify.complex.patches.patch_models import PatchModels
from nnalg.verify.complex.rectangles import Region
from nnalg.verify.complex.term_reader import TermReader
from nnalg.verify.complex.terms.term_graph import Term

_SPARE_BITS = 128
# With no tolerance to settle, a certificate gets this many cells: in one variable, and in more.
_QUICK_CELLS = 2000, 100


class Specification:
    """The constructions work in the variables (z - center) / scale, each in the unit square."""

    def __init__(
        self, expr: Any, ranges: Sequence[Any], tol: Any, neurons: Any, clock: Clock
    ) -> None:
        self.clock, self.ranges = clock, read_ranges(ranges)
        self.tol = None if tol is None else _read_tolerance(tol)
        self.neurons = None if neurons is None else read_known_count(neurons, "neurons", 1)
        limits.require(self.neurons or 0, limits.COMPLEX_NEURONS, "neurons", "Ask for fewer.")
        region = Region(self.ranges)
        if region.cell is None or not self.ranges:
            raise NnalgError(
                "Give a bounded range for each variable, with numbers as its corners, "
                "such as (z, -1-1j, 1+1j)."
            )
        self.inputs, self.box = len(self.ranges), region.cell.box
        limits.require(self.inputs, limits.COMPLEX_INPUTS, "complex variables")
        sides = list(zip(self.box[::2], self.box[1::2], strict=True))
        self.centers = [exact.gaussian(x, y) for (x, _), (y, _) in sides]
        self.scales = [max(x, y) or exact.ONE for (_, x), (_, y) in sides]
        #: Half the width of each real axis in the scaled variables; 0 for a real range's height.
        self.halves = [half / self.scales[axis // 2] for axis, (_, half) in enumerate(self.box)]

        self.target = read_target(expr, region.symbols)
        expressions = written_formulas(self.target)
        reader, models = TermReader(region.symbols, clock), PatchModels(region, clock)
        require_values(expressions, reader, models)
        #: One for each output; none for a bare callable.
        self.terms = list(map(reader.read, expressions))
        if self.tol is not None:
            for expression, term in zip(expressions, self.terms, strict=True):
                self._refuse_jump(expression, term, models)
        self._grids: dict[tuple[int, bool, int], list[np.ndarray]] = {}

    def _refuse_jump(self, expression: sp.Expr, term: Term, models: PatchModels) -> None:
        if (jump := find_jump(term, models, 2 * self.goal)) is not None:
            size, cause = float(jump.size), ", on a branch cut" if jump.is_a_cut else ""
            raise NnalgError(
                f"tol={float(self.goal):.3g} cannot be met for {brief(expression)}: it jumps by "
                f"{size:.3g} near {models.region.near(jump.place)}{cause}. A network is "
                "continuous, so it misses by half of that. Choose ranges that stay off the jump."
            )

    def require_one_goal(self, name: str) -> None:
        if (self.tol is None) == (self.neurons is None):
            raise NnalgError(f"{name} takes either tol or neurons, as in tol=1e-6 or neurons=100.")

    @cached_property
    def goal(self) -> arb:
        """The tolerance, as a ball."""
        assert self.tol is not None
        return exact.to_ball(exact.from_sympy(self.tol)).lower()

    @cached_property
    def size(self) -> arb:
        """About the largest size of the target, or 1 if it seems to be zero."""
        with working_precision(2 * _SPARE_BITS):
            values = self.samples(9 if self.inputs < 3 else 3, with_edges=True)
        size = largest(values)
        return size if size > 0 else arb(1)

    @cached_property
    def bits(self) -> int:
        """Enough precision for the target's values."""
        needed = 0 if self.tol is None else tensors.log2(self.size / self.goal)
        return _SPARE_BITS + max(0, ceil(needed))

    def counts(self, count: int) -> list[int]:
        """That many along each axis that has some width."""
        return [count if half else 1 for half in self.halves]

    def samples(self, count: int, with_edges: bool = False) -> list[np.ndarray]:
        """Each output in balls, on a grid of Chebyshev points."""
        key = count, with_edges, ctx.prec
        if key not in self._grids:
            self.clock.check("sampling the target")
            counts = self.counts(count)
            limits.require(
                prod(counts), limits.GRID_POINTS, "samples of the target", "Ask for less."
            )
            self._grids[key] = self._values(grid_axes(self.box, counts, with_edges))
        return self._grids[key]

    def _values(self, axes: list[list[arb]]) -> list[np.ndarray]:
        if not self.terms:
            rows = finite_samples(self.target, complex_grid(axes))
            return [tensors.tensor_of(map(acb, row.tolist()), [*map(len, axes)]) for row in rows]
        values = [on_grid(term, axes) for term in self.terms]
        if not all(value.is_finite() for output in values for value in output.flat):
            raise NnalgError(
                f"The target {brief(self.target)} has no finite value at some points of the "
                "ranges. Choose ranges on which it is defined and bounded."
            )
        return values

    def first_layer(self, weights: Sequence[Sequence[Exact]], biases: Sequence[Exact]) -> Affine:
        """The layer on the user's variables that has these weights on the scaled ones."""
        rows = [[w / scale for w, scale in zip(row, self.scales, strict=True)] for row in weights]
        shifted = [
            sum((-w * z for w, z in zip(row, self.centers, strict=True) if z), bias)
            for row, bias in zip(rows, biases, strict=True)
        ]
        return Affine.from_rows((dict(enumerate(row)) for row in rows), shifted, self.inputs)

    def certified(self, net: Leaf, share: float = 1) -> Leaf:
        """The network with its certificate, found in that share of the time that is left."""
        clock = self.clock.share(share)
        cells = _QUICK_CELLS[self.inputs > 1] if self.tol is None else limits.CERTIFICATE_CELLS
        found = certify_complex(net, self.target, self.ranges, clock, self.tol, cells)
        return net.with_certificate(issued(found, net))


@contextmanager
def deadline(timeout: Any) -> Iterator[Clock]:
    with Clock(timeout, "Building") as clock:
        try:
            yield clock
        except OutOfTime as reason:
            raise NnalgError(f"No network was built: {reason}. Raise timeout.") from None


def shallow(first: Affine, activation: Activation, amplitudes: Sequence[Sequence[Exact]]) -> Leaf:
    """One hidden layer, with a row of amplitudes for each output and no output bias."""
    rows = [dict(enumerate(row)) for row in amplitudes]
    return Leaf([first, Affine.from_rows(rows, [exact.ZERO] * len(rows), first.rows)], activation)


def complex_grid(axes: Sequence[Sequence[arb]]) -> np.ndarray:
    """The grid of these real axes, as an (inputs, points) array."""
    floats = [np.array(axis, float) for axis in axes]
    parts = np.array(np.meshgrid(*floats, indexing="ij")).reshape(len(axes), -1)
    return parts[::2] + 1j * parts[1::2]


def largest(outputs: Sequence[np.ndarray]) -> arb:
    """The largest size that an entry surely has."""
    return max(value.abs_lower() for output in outputs for value in output.flat)


def _read_tolerance(tol: Any) -> sp.Expr:
    tolerance = read_positive(tol, "tol")
    if tolerance < limits.SMALLEST_TOLERANCE / 1.001:
        raise LimitError(f"tol must be at least {limits.SMALLEST_TOLERANCE}.")
    return sp.Min(tolerance, 10**300)
