"""The values that one variable of a check takes."""

from dataclasses import dataclass
from typing import Any

import sympy as sp

from nnalg.language.evaluation.formulas import comparisons
from nnalg.language.evaluation.formulas.simplification import is_infinite


@dataclass(frozen=True)
class VariableRange:
    """An interval, a complex rectangle, the whole numbers between two ends, or a set."""

    #: ".." for whole numbers, or else the brackets as written.
    brackets: str
    #: The two ends, or the members of a set. They may hold earlier variables.
    values: tuple[sp.Expr, ...]

    def __str__(self) -> str:
        if self.is_whole:
            return "..".join(map(str, self.values))
        return self.brackets[0] + ", ".join(map(str, self.values)) + self.brackets[1]

    @property
    def is_set(self) -> bool:
        return self.brackets == "{}"

    @property
    def is_whole(self) -> bool:
        return self.brackets == ".."

    @property
    def is_real(self) -> bool:
        return not any(value.has(sp.I) for value in self.values)

    @property
    def count(self) -> int | None:
        """How many values it lists; None if they are endless, or depend on other variables."""
        if self.is_set:
            return None if sp.Tuple(*self.values).free_symbols else len(self.values)
        low, high = self.values
        is_listed = self.is_whole and low.is_Integer and high.is_Integer
        return max(0, int(high - low) + 1) if is_listed else None

    def symbol(self, name: str) -> sp.Symbol:
        if self.is_whole:
            low = self.values[0]
            sign = "positive" if low.is_positive else "nonnegative" if low.is_nonnegative else None
            return sp.Symbol(name, integer=True, **({sign: True} if sign else {}))
        return sp.Symbol(name, real=True) if self.is_real else sp.Symbol(name)

    def members(self) -> tuple[sp.Expr, ...]:
        """The members of a set, or else a symbol with the assumptions that hold on the range."""
        if self.is_set:
            return self.values
        if not self.is_real:
            return (sp.Dummy(complex=True),)
        low, high = self.values
        facts = {
            "integer": self.is_whole,
            "nonnegative": low.is_nonnegative,
            "nonpositive": high.is_nonpositive,
            "positive": low.is_positive or (low.is_nonnegative and self.brackets[0] == "("),
            "negative": high.is_negative or (high.is_nonpositive and self.brackets[1] == ")"),
        }
        if (facts["positive"] and facts["nonpositive"]) or (
            facts["negative"] and facts["nonnegative"]
        ):
            facts = {"integer": self.is_whole}  # The range is empty, as the prover will report.
        return (sp.Dummy(real=True, **{fact: True for fact, holds in facts.items() if holds}),)

    def conditions(self, value: sp.Expr, closed_ends_too: bool) -> list[Any]:
        """What puts the value in the range. A range for `prove` already says the closed ends."""
        if self.is_set:
            equations = (comparisons.compare("==", value, member) for member in self.values)
            return [sp.true if value in self.values else comparisons.joined("or", equations)]
        is_open = (self.brackets[0] == "(", self.brackets[1] == ")")
        sides = [(value, *self.values)]
        if not self.is_real:
            sides = list(zip(*(number.as_real_imag() for number in sides[0]), strict=True))
        return [
            comparisons.compare(sign if strict else sign + "=", part, end)
            for part, *ends in sides
            for sign, end, strict in zip("><", ends, is_open, strict=True)
            if (strict or closed_ends_too) and not is_infinite(end)
        ]

    def is_empty(self) -> bool:
        if self.is_set or not self.is_real:
            return False
        low, high = self.values
        sign = "<=" if self.brackets in ("[]", "..") else "<"
        is_at_infinity = low is sp.oo or high is sp.S.NegativeInfinity
        return is_at_infinity or comparisons.truth(comparisons.compare(sign, low, high)) is False
