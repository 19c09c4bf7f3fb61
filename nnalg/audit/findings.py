"""The verdict on one claim, and how a `check` line comes to one."""

from dataclasses import dataclass
from typing import Literal

import sympy as sp

from nnalg.language import Check
from nnalg.verify.proof import point_text

Verdict = Literal["proved", "proved-on-instances", "refuted", "unknown"]


@dataclass(frozen=True)
class Finding:
    id: str
    statement: str
    verdict: Verdict
    #: One line: the method, the instances, the counterexample, or why there is no verdict.
    evidence: str
    steps: tuple[str, ...]
    counterexample: dict[sp.Symbol, sp.Expr] | None = None
    #: With "proved-on-instances", the values that each variable took.
    instances: dict[str, str] | None = None


@dataclass(frozen=True)
class Checked:
    """A claim that is a `check` line."""

    check: Check

    @property
    def id(self) -> str:
        return self.check.label or f"line {self.check.line}"

    def examine(self, timeout: float) -> Finding:
        proof = self.check.prove(timeout)
        verdict: Verdict = proof.status
        evidence, instances = f"By {proof.method}.", None
        if proof.status == "unknown":
            evidence = proof.steps[-1]
        elif proof.status == "refuted":
            place = f"At {point_text(proof.counterexample)}. " if proof.counterexample else ""
            evidence = place + proof.steps[-1]
        elif any(own.is_set or own.count for own in self.check.ranges().values()):
            instances = {name: str(own) for name, own in self.check.ranges().items()}
            listed = ", ".join(f"{name} in {values}" for name, values in instances.items())
            verdict, evidence = "proved-on-instances", f"Only for {listed}."
        return Finding(
            self.id,
            self.check.text,
            verdict,
            evidence,
            proof.steps,
            proof.counterexample,
            instances,
        )
