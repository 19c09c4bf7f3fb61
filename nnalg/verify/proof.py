"""The outcome of `prove`."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from html import escape
from itertools import groupby
from typing import Any, Literal

import sympy as sp

from nnalg.support.errors import brief
from nnalg.verify.steps import line_latex, paragraph_latex, rendered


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
    #: What `prove` established, for use as a lemma. No constructor or `replace` can set it.
    _theorem: Any = field(default=None, init=False, compare=False)

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy is no lemma: sympy would simplify the claim as it rebuilds it."""
        return Proof, (self.status, self.method, self.steps, self.counterexample, self.statement)

    def __bool__(self) -> bool:
        return self.status == "proved"

    def explain(self, latex: bool = False) -> str:
        """The claim, the verdict and the steps: as plain text, or as part of a LaTeX document."""
        if not latex:
            steps = (f"  {number}. {step}" for number, step in enumerate(self.steps, start=1))
            return "\n".join([*filter(None, [self.statement]), repr(self), *steps])
        claim = [rf"\textbf{{Claim.}} {paragraph_latex(self.statement)}.", ""]
        items = [rf"\item{{}} {paragraph_latex(step)}" for step in self.steps]
        lines = [
            *(claim if self.statement else []),
            rf"\textbf{{{self.status.title()}}}{paragraph_latex(self._how)}.",
            *([r"\begin{enumerate}", *items, r"\end{enumerate}"] if items else []),
        ]
        return "\n".join(lines)

    @property
    def _how(self) -> str:
        """The words after the status. Why a claim is unknown stands in the last step."""
        return "" if self.status == "unknown" else repr(self).removeprefix(self.status)

    def _latex(self, printer: Any) -> str:
        steps = [rf"{n}.\ {line_latex(step)}" for n, step in enumerate(self.steps, start=1)]
        verdict = rf"\textbf{{{self.status}}}{line_latex(self._how)}"
        rows = r" \\ ".join(f"{{{row}}}" for row in [line_latex(self.statement), verdict, *steps])
        return rf"\begin{{array}}{{l}} {rows} \end{{array}}"

    def _repr_html_(self) -> str:
        colour = {"proved": "#2e8555", "refuted": "#c8402f", "unknown": "#b07a10"}[self.status]
        steps = "".join(f"<li>{_html(step)}</li>" for step in self.steps)
        return (
            f'<div style="border-left: 4px solid {colour}; padding: 2px 12px">'
            f"<div>{_html(self.statement)}</div>"
            f'<b style="color: {colour}">{self.status}</b>{_html(self._how)}'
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
    """A long run of an array's entries with one value is given by its ends."""
    parts = []
    for _, group in groupby(point, lambda symbol: (str(symbol).split("[")[0], point[symbol])):
        run = list(group)
        for symbol in run if len(run) <= 3 else run[-1:]:
            lead = f"{run[0]} = ... = " * (len(run) > 3)
            parts.append(f"{lead}{symbol} = {brief(point[symbol], 90)}")
    return ", ".join(parts)


def _html(sentence: str) -> str:
    # The classes keep MathJax from reading a name in the words as a formula.
    return rendered(
        sentence,
        lambda words: f'<span class="tex2jax_ignore mathjax_ignore">{escape(words)}</span>',
        lambda formula: rf"\({escape(formula)}\)",
    )
