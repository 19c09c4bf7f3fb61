"""A `check` statement that can be asked for its verdict."""

from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING

from nnalg.language.checks.check_line import CheckLine
from nnalg.language.evaluation.scope import Scope
from nnalg.language.syntax.tree import Node
from nnalg.scalars.numbers import Scalar
from nnalg.support.clock import Clock
from nnalg.support.errors import brief, suggestion

if TYPE_CHECKING:
    from nnalg.verify.proof import Proof


class Check(CheckLine):
    def __init__(self, node: Node, scope: Scope, earlier: Mapping[str, "Check"]) -> None:
        """`earlier` has the checks above it, by their labels."""
        super().__init__(node, scope)
        labels = [label for part in node.parts[1:] if part.kind == "lemmas" for label in part.parts]
        for label in labels:
            if label.word not in earlier:
                advice = suggestion(label.word, earlier) or ' Label one with check "name": ...'
                reason = f"No check above has the label {brief(label.word)}.{advice}"
                raise scope.source.error(reason, label.at)
        #: The checks that it is `using`.
        self.lemmas = [earlier[label.word] for label in labels]
        #: Its verdict for all values, with the proofs of its cases.
        self._decided: tuple[Proof, list[Proof]] | None = None

    def prove(self, timeout: float = 60, fixed: Mapping[str, Scalar] | None = None) -> "Proof":
        """The verdict: for all values at once if that works, and else value by value."""
        with Clock(timeout, "Checking") as clock:
            return self._verdict(fixed or {}, clock)[0]

    def _verdict(self, fixed: Mapping[str, Scalar], clock: Clock) -> tuple["Proof", list["Proof"]]:
        from nnalg.language.checks.verdicts import verdict  # It loads the provers.

        lemmas = [(own.label, *(own._decided or own._verdict({}, clock))) for own in self.lemmas]
        with self.scope.source.blaming(self.claim_node.start):
            timed = CheckLine(self.node, replace(self.scope, clock=clock))
            result = verdict(timed, self.read_values(fixed), clock, lemmas)
        if not fixed:
            self._decided = result
        return result
