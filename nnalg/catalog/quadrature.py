"""The trapezoid rule."""

from nnalg.algebra.construction import Adder, Construction
from nnalg.algebra.network import Network
from nnalg.algebra.parameters import counted, read_count, read_real
from nnalg.catalog.basic import Aff
from nnalg.scalars.numbers import Scalar
from nnalg.support import limits


class Trp(Construction, closed_forms=True):
    """One trapezoid of width h: h (x + y) / 2."""

    def __init__(self, h: Scalar) -> None:
        self._describe((read_real(h, "h of Trp"),), input_dim=2)

    def definition(self) -> Network:
        (h,) = self.arguments
        return Aff([h / 2, h / 2], 0)


class Etr(Construction, closed_forms=True):
    """N trapezoids of width h, from N + 1 samples."""

    def __init__(self, N: Scalar, h: Scalar) -> None:
        N = read_count(N, "N, the number of trapezoids,", 1)
        self._describe((N, read_real(h, "h, the width of a trapezoid,")), counted(N, 1) + 1)

    def definition(self) -> Network:
        N, h = self.arguments
        if not isinstance(N, int):  # The sums of the left ends and of the right ends.
            return Trp(h) @ ((Adder(N, 1) | Aff(0, 0)) + (Aff(0, 0) | Adder(N, 1)))
        limits.require(N, limits.WIDTH, "trapezoids")
        return Aff([h / 2, *[h] * (N - 1), h / 2], 0)
