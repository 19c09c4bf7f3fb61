"""A `check` statement that can be asked for its verdict."""

from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING

from nnalg.language.checks.check_line import CheckLine
from nnalg.scalars.numbers import Scalar
from nnalg.support.clock import Clock

if TYPE_CHECKING:
    from nnalg.verify.proof import Proof


class Check(CheckLine):
    def prove(self, timeout: float = 60, fixed: Mapping[str, Scalar] | None = None) -> "Proof":
        """The verdict: for all values at once if that works, and else value by value."""
        from nnalg.language.checks.verdicts import verdict  # It loads the provers.

        with Clock(timeout, "Checking") as clock, self.scope.source.blaming(self.claim_node.start):
            timed = CheckLine(self.node, replace(self.scope, clock=clock))
            return verdict(timed, self.read_values(fixed or {}), clock)
