"""The outcome of `prove`."""

from collections.abc import Mapping
from dataclasses import dataclass
from html import escape
from typing import Literal

import sympy as sp

from nnalg.support.errors import brief


@dataclass(frozen=True, repr=False)
class Proof:
    """A verdict with its reasons. It is true in an `if` only when the claim is proved."""

    status: Literal["proved", "refuted", "unknown"]
    #: A few words, such as "exact pieces".
    method: str
    #: Sentences that say how the verdict was reached, or why there is none.
    steps: tuple[str, ...]
    counterexample: dict[sp.Symbol, sp.Expr] | None = None
    #: The claim with its ranges, as text. `prove` fills it in.
    statement: str = ""

    def __bool__(self) -> bool:
        return self.status == "proved"

    def explain(self) -> str:
        """The claim, the verdict and the steps."""
        steps = (f"  {number}. {step}" for number, step in enumerate(self.steps, start=1))
        return "\n".join([*filter(None, [self.statement]), repr(self), *steps])

    def _repr_html_(self) -> str:
        colour = {"proved": "#2e8555", "refuted": "#c8402f", "unknown": "#b07a10"}[self.status]
        verdict = "" if self.status == "unknown" else repr(self).removeprefix(self.status)
        steps = "".join(f"<li>{escape(step)}</li>" for step in self.steps)
        # The classes keep MathJax from reading a symbol's name as a formula.
        return (
            f'<div class="tex2jax_ignore mathjax_ignore" style="border-left: 4px solid {colour}; '
            f'padding: 2px 12px"><div style="font-family: monospace">{escape(self.statement)}</div>'
            f'<b style="color: {colour}">{self.status}</b>{escape(verdict)}'
            f'<ol style="margin: 4px 0; opacity: 0.8">{steps}</ol></div>'
        )

    def __repr__(self) -> str:
        if self.status == "refuted":
            return (
                f"refuted at {point_text(self.counterexample)}"
                if self.counterexample
                else "refuted"
            )
        return f"proved by {self.method}" if self else f"unknown: {self.steps[-1]}"


def proved(method: str, *steps: str) -> Proof:
    return Proof("proved", method, steps)


def refuted(method: str, counterexample: Mapping[sp.Symbol, sp.Expr], *steps: str) -> Proof:
    """Only for a counterexample that exact or outward-rounded arithmetic has confirmed."""
    return Proof("refuted", method, steps, dict(counterexample))


def unknown(*reasons: str) -> Proof:
    return Proof("unknown", "no method", reasons)


def point_text(point: Mapping[sp.Symbol, sp.Expr]) -> str:
    return ", ".join(f"{symbol} = {brief(value, 90)}" for symbol, value in point.items())
