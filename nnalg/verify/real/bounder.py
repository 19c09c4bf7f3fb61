"""What Taylor models and linear bounds have in common: rigorous bounds on forms over boxes."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

from flint import fmpq

from nnalg.verify.real.circuits.forms import Form
from nnalg.verify.search.boxes import Box


class Estimate(NamedTuple):
    """Bounds on each form over a box, and where to cut it next; None is the middle."""

    bounds: dict[Form, tuple[float, float]]
    axis: int
    cut: fmpq | None = None


class Bounder(Protocol):
    method: str
    #: How many boxes it likes to take at once.
    batch: int
    #: A count of the work done so far, which does not depend on the machine.
    work: float

    def estimate(self, boxes: Sequence[Box], forms: Sequence[Form]) -> list[Estimate]: ...
