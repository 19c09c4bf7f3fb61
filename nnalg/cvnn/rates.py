"""The paper's lower bounds. They concern the worst target in a unit ball, never a given one."""

from dataclasses import dataclass
from typing import Any

import sympy as sp

from nnalg.support.errors import NnalgError, brief

m, n, k = sp.symbols("m n k", integer=True, positive=True)
_FUNCTIONS = "The worst f with C^k norm at most 1 is meant, on n unit squares."


@dataclass(frozen=True, repr=False)
class LowerBound:
    """The worst error is at least c * rate, where `condition` and the `hypotheses` hold.

    `rate` and `condition` are in the size m, the number n of complex variables and the smoothness
    k. `constant` is c: a number, or the unknown positive function c(n, k).
    """

    theorem: str
    rate: sp.Expr
    constant: sp.Expr
    condition: sp.Basic
    hypotheses: tuple[str, ...]

    @property
    def symbols(self) -> tuple[sp.Symbol, ...]:
        return m, n, k

    def __repr__(self) -> str:
        where = "" if self.condition is sp.true else f" if {self.condition}"
        claim = f"Theorem {self.theorem}: the worst error is at least {self.constant * self.rate}"
        return "\n  ".join([claim + where, *self.hypotheses])


_UNKNOWN = sp.Function("c", positive=True)(n, k)
_CONTINUOUS = "The m complex parameters depend continuously on f; any decoder may read them."
_BOUNDS = (
    LowerBound("4.1", m ** (-k / (2 * n)), _UNKNOWN, sp.true, (_FUNCTIONS, _CONTINUOUS)),
    LowerBound(
        "4.3",
        (m * sp.log(m)) ** (-k / (2 * n)),
        _UNKNOWN,
        m >= 2,
        (
            _FUNCTIONS,
            "The network has one hidden layer of m neurons, with activation 1/(1 + exp(-re(u))).",
            "Its weights may be chosen in any way.",
        ),
    ),
    LowerBound(
        "5.1",
        sp.S.One,
        sp.S.One,
        m <= 2 ** (2 * n - 1) - 1,
        (
            "The worst f with all derivatives at most 1 is meant, on n unit squares.",
            _CONTINUOUS,
            "A shallow network has n + 2 parameters for each neuron.",
            "For real f on [-1, 1]^s, the same holds with up to 2^s - 1 real parameters.",
        ),
    ),
)


def lower_bound(theorem: Any) -> LowerBound:
    """Theorem "4.1", "4.3" or "5.1", as a sympy rate with its hypotheses."""
    for bound in _BOUNDS:
        if brief(theorem).strip("'").removeprefix("Theorem ") == bound.theorem:
            return bound
    known = ", ".join(f'"{bound.theorem}"' for bound in _BOUNDS)
    raise NnalgError(f"The lower bounds are {known}, not {brief(theorem)}.")
