"""What a build tries to keep small, where its values must lie, and the arithmetic they run in."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import sympy as sp

from nnalg.algebra.certificates.tolerance import Tolerance
from nnalg.algebra.layers.affine import Affine
from nnalg.algebra.network import Network
from nnalg.compiler.signals.scheduling import ScheduleSize
from nnalg.passes.lowering.float_layers import rounded
from nnalg.passes.lowering.layers import affine_layers
from nnalg.passes.values.measured_rounding import box_corners, measure_rounding, seeded_points
from nnalg.scalars import exact
from nnalg.scalars.float_types import DOUBLE
from nnalg.scalars.ranges import Range
from nnalg.support import limits
from nnalg.support.clock import Clock
from nnalg.support.errors import brief
from nnalg.verify.rounding.guarantee import bound_rounding
from nnalg.verify.search.boxes import float_below

MEASURES = ("neurons", "params", "depth")
#: The most neurons that read one value in one layer.
WIDEST_BANK = 4096
_MEASURED_POINTS = 256


class OutOfReach(Exception):
    """A subexpression cannot be built as accurately as it would have to be."""

    def __init__(
        self, expression: sp.Expr, reason: str, shortfall: float = 1, advice: str = ""
    ) -> None:
        super().__init__(f"{brief(expression)} {reason}")
        #: The tolerance would have to be at least this many times larger.
        self.shortfall = shortfall
        #: What to try, if a larger tolerance would not help.
        self.advice = advice


class Band(NamedTuple):
    """A tolerance in floats: the network stays within `radius(f)` of `f + shift * radius(f)`."""

    tol: float
    rtol: float
    shift: float

    @classmethod
    def of(cls, tolerance: Tolerance) -> "Band":
        low, high = tolerance.band
        tol, rtol = (float_below(exact.from_sympy(size or sp.S.Zero)) for size in tolerance[:2])
        if tolerance.tol is not None:
            tol = min(max(tol, 1 / limits.COMPILED_VALUE), limits.COMPILED_VALUE)
        return cls(tol * (high - low) / 2, rtol * (high - low) / 2, low + high)

    def radius(self, values: Any) -> Any:
        return self.tol + self.rtol * abs(values)

    def middle(self, values: Any) -> Any:
        return values + self.shift * self.radius(values)


@dataclass(frozen=True)
class Goal:
    minimize: str = "neurons"
    #: A function that takes more neurons than this is of no use.
    most_neurons: float = math.inf
    #: The proof visits each cell of a nested spline, and is quicker at that in one variable.
    has_one_input: bool = True
    dtype: np.dtype = DOUBLE
    #: Whether the room for rounding is a proved bound, or else a measurement.
    proves_rounding: bool = True
    #: The rounding that a stage may have, relative to its tolerance.
    rounding_ratio: float = 0.5

    def rank(self, size: ScheduleSize | Network) -> tuple[int, ...]:
        """Smaller is better. Ties go to the network with fewer neurons, then fewer parameters."""
        return getattr(size, self.minimize), size.neurons, size.params

    def float_layers(self, net: Network) -> list[Affine]:
        return [rounded(layer, self.dtype) for layer in affine_layers(net, rounded=True)]

    def rounding(self, net: Network, ranges: Sequence[Range], enough: float, clock: Clock) -> float:
        """The room that the network needs. A bound below `enough` is not tightened."""
        layers = self.float_layers(net)
        if self.proves_rounding:
            return bound_rounding(net, layers, ranges, self.dtype, enough, clock).total
        points = seeded_points(box_corners(ranges), _MEASURED_POINTS, self.dtype)
        return float(measure_rounding(net, layers, points, self.dtype).errors.max())
