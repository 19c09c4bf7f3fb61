"""A network as the member of a sequence, which is what an induction needs to know of it."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from nnalg.scalars.numbers import Size

Net = TypeVar("Net")


@dataclass(frozen=True, eq=False)
class Recursion(Generic[Net]):
    """The networks `at(k)` for whole k >= least, of which this one is `at(count)`.

    For k >= start, `step(k)` has exactly the weights of `at(k)`. The members of the sequence in it
    are the nodes whose `recursion()` has the same `key`, and each has a count in least..k - 1.
    """

    key: Hashable
    count: Size
    least: int
    start: int
    at: Callable[[Size], Net]
    step: Callable[[Size], Net]
    #: The other arguments that change from a member to the members in its step.
    varying: tuple[Any, ...] = ()
    with_fresh_symbols: "Callable[[], Recursion[Net]] | None" = None

    @property
    def bases(self) -> dict[int, Net]:
        return {k: self.at(k) for k in range(self.least, self.start)}

    def general(self) -> "Recursion[Net]":
        """The same sequence with a fresh symbol for each varying argument."""
        return self.with_fresh_symbols() if self.with_fresh_symbols else self
