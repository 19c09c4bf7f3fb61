"""The record of a bound on a network's error."""

from collections.abc import Sequence
from dataclasses import dataclass
from decimal import ROUND_CEILING, ROUND_FLOOR, Context
from typing import Any

import sympy as sp

from nnalg.algebra.late_imports import late
from nnalg.scalars.ranges import Range


@dataclass(frozen=True, repr=False)
class Certificate:
    """`lower <= sup |net - target| <= upper` on the ranges, for the exact weights.

    `lower` and `upper` are floats rounded outward, and the error at `witness` is at least `lower`.
    With several outputs `target` is a tuple, and the error is the largest of theirs. If `sampled`,
    the target was a bare callable: `lower` is the largest error seen, and `upper` is infinite.
    """

    lower: float
    upper: float
    witness: dict[sp.Symbol, sp.Expr]
    target: Any
    ranges: tuple[Range, ...]
    method: str
    tol: sp.Expr | None = None
    sampled: bool = False

    def __post_init__(self) -> None:
        if self.lower > self.upper:
            raise AssertionError(
                f"A fault in nnalg: {self.method} gave the bounds {self.lower} > {self.upper} for "
                f"{self.target} on {self.ranges}. Trust neither, and please report this."
            )

    def __repr__(self) -> str:
        where = ", ".join(f"{symbol} in [{low}, {high}]" for symbol, low, high in self.ranges)
        if self.sampled:
            return f"sampled, not certified: the largest error seen is {self.lower:.3g} for {where}"
        lower, upper = self.rounded_bounds()
        return f"certified: {lower} <= sup |net - ({self.target})| <= {upper} for {where}"

    def _repr_latex_(self) -> str:
        return late().latex.certificate_display(self)

    def rounded_bounds(self, digits: int = 4) -> tuple[str, str]:
        """The two bounds as short decimals that still hold."""
        lower = Context(digits, ROUND_FLOOR).create_decimal(self.lower)
        upper = Context(digits, ROUND_CEILING).create_decimal(self.upper)
        return f"{lower:g}", f"{upper:g}"


def in_input_order(certificate: Certificate | None, ranges: Sequence[Range]) -> tuple[Range, ...]:
    """A range with a name from the certificate goes to that input. The others fill up in order."""
    names = [symbol.name for symbol, _, _ in certificate.ranges] if certificate else []
    if len(names) != len(ranges):
        return tuple(ranges)
    named = {given[0].name: given for given in ranges if given[0].name in names}
    others = (given for given in ranges if given[0].name not in named)
    return tuple(named.get(name) or next(others) for name in names)
