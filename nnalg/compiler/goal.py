"""What a build tries to keep small."""

from dataclasses import dataclass

from nnalg.compiler.scheduling import ScheduleSize

MEASURES = ("neurons", "params", "depth")
#: The most neurons that read one value in one layer.
WIDEST_BANK = 4096


@dataclass(frozen=True)
class Goal:
    minimize: str = "neurons"
    widest: int = WIDEST_BANK

    def rank(self, size: ScheduleSize) -> tuple[int, ...]:
        """Smaller is better. Ties go to the network with fewer neurons, then fewer parameters."""
        return getattr(size, self.minimize), size.neurons, size.params
