"""What a build tries to keep small, and the arithmetic in which its network must run."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from nnalg.algebra.affine import Affine
from nnalg.algebra.network import Network
from nnalg.compiler.scheduling import ScheduleSize
from nnalg.passes.lowering.float_layers import rounded
from nnalg.passes.lowering.layers import affine_layers
from nnalg.passes.values.measured_rounding import box_corners, measure_rounding, seeded_points
from nnalg.scalars.float_types import DOUBLE
from nnalg.scalars.ranges import Range
from nnalg.support.clock import Clock
from nnalg.verify.rounding.guarantee import bound_rounding

MEASURES = ("neurons", "params", "depth")
#: The most neurons that read one value in one layer.
WIDEST_BANK = 4096
_MEASURED_POINTS = 256


@dataclass(frozen=True)
class Goal:
    minimize: str = "neurons"
    widest: int = WIDEST_BANK
    dtype: np.dtype = DOUBLE
    #: Whether the room for rounding is a proved bound, or else a measurement.
    proves_rounding: bool = True
    #: The rounding that a stage may have, relative to its tolerance.
    rounding_ratio: float = 0.5

    def rank(self, size: ScheduleSize) -> tuple[int, ...]:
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
