"""The claims that a quantity is O(eps^p) as eps tends to 0.

No single point refutes one. What does is a family of accuracies, eps_j for j = 0, 1, 2, ..., with
a proof for all j that eps_j tends to 0 while the quantity is at least j eps_j^p.
"""

from collections.abc import Callable
from dataclasses import dataclass

import sympy as sp

from nnalg.algebra.application import apply_to_symbols
from nnalg.algebra.network import Network
from nnalg.audit.findings import Finding
from nnalg.catalog import Csn, Pnm, Pwr, Sne, Xpn
from nnalg.scalars import exact
from nnalg.verify.proof import point_text
from nnalg.verify.proving import prove

_MEMBER = sp.Symbol("j", integer=True, nonnegative=True)
# At q = 3 this gives Prd the grid 4^-j, and 1/3 stays a third of a step past a grid point.
_FAMILY = 5 / 4 ** (2 * _MEMBER + 1)
_SHOWN_MEMBERS = 4
_Q, _THIRD = 3, sp.Rational(1, 3)


@dataclass(frozen=True)
class Rate:
    id: str
    statement: str
    #: The case of the statement that is examined, apart from eps.
    case: dict[str, sp.Expr | int | tuple[int, ...]]
    #: The quantity in that case, for a given eps, and the exponent that is claimed for it.
    quantity: Callable[[sp.Expr], sp.Expr]
    order: int

    def examine(self, timeout: float) -> Finding:
        outgrows = self.quantity(_FAMILY) >= _MEMBER * _FAMILY**self.order
        proof = prove(sp.And(outgrows, _FAMILY * _MEMBER <= 1), timeout=timeout)
        family = {sp.Symbol(name): sp.S(value) for name, value in self.case.items()}
        family[sp.Symbol("eps")] = _FAMILY
        if not proof:
            reason = f"The family {point_text(family)} does not settle it."
            return Finding(self.id, self.statement, "unknown", reason, proof.steps)
        ratios = ", ".join(f"{self._ratio(j):.3g}" for j in range(_SHOWN_MEMBERS))
        evidence = (
            f"In the family {point_text(family)}, its ratio to eps^{self.order} is {ratios}, ... "
            "for j = 0, 1, 2, ..., and is proved to be at least j for every j."
        )
        return Finding(self.id, self.statement, "refuted", evidence, proof.steps, family)

    def _ratio(self, member: int) -> float:
        eps = _FAMILY.subs(_MEMBER, member)
        return float(exact.to_float(exact.from_sympy(self.quantity(eps) / eps**self.order)))


def _error(net: Network, x: sp.Expr, target: sp.Expr) -> sp.Expr:
    return abs(apply_to_symbols(net, [x]) - target)


_ORDER = 2 * _Q  # 2q(n - 1) at n = 2, and 2q(2n - 1) at n = 1
_COSINE = 1 - _THIRD**2 / 2

RATES = (
    Rate(
        "A.11",
        "p(n, eps, x) = O(eps^(2(n - 1)))",
        {"n": 2, "x": 0},
        lambda eps: eps + 2 * (eps + 2) ** 2,
        order=2,
    ),
    Rate(
        "A.13(5) rate",
        "abs(x^n - Pwr(n, q, eps)(x)) = O(eps^(2q(n - 1))) for n >= 2",
        {"n": 2, "q": _Q, "x": _THIRD},
        lambda eps: _error(Pwr(2, _Q, eps), _THIRD, _THIRD**2),
        _ORDER,
    ),
    Rate(
        "A.16(4) rate",
        "abs(polynomial(C, x) - Pnm(C, q, eps)(x)) = O(eps^(2q(n - 1))) for C of degree n",
        {"C": (0, 0, 1), "q": _Q, "x": _THIRD},
        lambda eps: _error(Pnm([0, 0, 1], _Q, eps), _THIRD, _THIRD**2),
        _ORDER,
    ),
    Rate(
        "A.18(4) rate",
        "abs(taylor_exp(n, x) - Xpn(n, q, eps)(x)) = O(eps^(2q(n - 1)))",
        {"n": 2, "q": _Q, "x": _THIRD},
        lambda eps: _error(Xpn(2, _Q, eps), _THIRD, 1 + _THIRD + _THIRD**2 / 2),
        _ORDER,
    ),
    Rate(
        "A.19 rate",
        "abs(exp(x) - Xpn(n, q, eps)(x)) = O(eps^(2q(n - 1)))",
        {"n": 2, "q": _Q, "x": 1},
        lambda eps: _error(Xpn(2, _Q, eps), sp.S.One, sp.E),
        _ORDER,
    ),
    Rate(
        "A.20(4) rate",
        "abs(taylor_cos(n, x) - Csn(n, q, eps)(x)) = O(eps^(2q(2n - 1)))",
        {"n": 1, "q": _Q, "x": _THIRD},
        lambda eps: _error(Csn(1, _Q, eps), _THIRD, _COSINE),
        _ORDER,
    ),
    Rate(
        "A.22(4) rate",
        "abs(taylor_cos(n, x - pi/2) - Sne(n, q, eps)(x)) = O(eps^(2q(2n - 1)))",
        {"n": 1, "q": _Q, "x": sp.pi / 2 + _THIRD},
        lambda eps: _error(Sne(1, _Q, eps), sp.pi / 2 + _THIRD, _COSINE),
        _ORDER,
    ),
)
