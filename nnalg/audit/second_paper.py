"""The second paper's claims on the Wirtinger derivatives of modReLU and of the cardioid.

Establishes: a formula for the derivative of every order (m, l), by induction. Where it is smooth,
the activation is a multiple of z plus terms c f(0, 0). The two derivatives take each f(m, l) to
(alpha - m) f(m + 1, l) and to (beta - l) f(m, l + 1), which is checked with symbols for m and l.
So the term's derivative is c f(m, l) times the falling factorials of alpha and of beta.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import sympy as sp

from nnalg.algebra.layers.activations import Cardioid, modrelu_formula
from nnalg.audit.findings import Finding
from nnalg.support.clock import Clock
from nnalg.verify.proving import prove

_M, _L = sp.symbols("m l", integer=True, nonnegative=True)
_B = sp.Symbol("b", negative=True)
_SIZE, _ANGLE = sp.Symbol("r", positive=True), sp.Symbol("t", real=True)
_COS, _SIN = sp.symbols("cos_t sin_t", real=True)
_Z, _CONJUGATE = _SIZE * sp.exp(sp.I * _ANGLE), _SIZE * sp.exp(-sp.I * _ANGLE)
_HALF = sp.S.Half

#: A sentence, and whether it has been shown.
Shown = tuple[str, bool]


class PowerTerm(NamedTuple):
    weight: sp.Expr
    alpha: sp.Rational
    beta: sp.Rational
    #: f(m, l) with a power of z, and the same with a power of conj(z).
    forms: tuple[sp.Expr, sp.Expr]

    def derivative(self, m: int, conjugate_order: int) -> sp.Expr:
        factor = self.weight * sp.ff(self.alpha, m) * sp.ff(self.beta, conjugate_order)
        return factor * self.forms[0].subs({_M: m, _L: conjugate_order})


@dataclass(frozen=True)
class DerivativeFormula:
    id: str
    statement: str
    #: The activation at z = r exp(I t), on the set where the claim is made.
    value: sp.Expr
    slope: sp.Rational
    terms: tuple[PowerTerm, ...]

    def derivative(self, m: int, conjugate_order: int) -> sp.Expr:
        linear = {(0, 0): _Z, (1, 0): 1}.get((m, conjugate_order), 0)
        return self.slope * linear + sum(t.derivative(m, conjugate_order) for t in self.terms)

    def examine(self, timeout: float) -> Finding:
        return _finding(self.id, self.statement, self.steps(Clock(timeout)))

    def steps(self, clock: Clock) -> Iterator[Shown]:
        yield (
            "Base case: with z = r exp(I t), the activation is the formula at m = l = 0.",
            _is_zero(self.value - self.derivative(0, 0)),
        )
        for _, alpha, beta, (form, other) in self.terms:
            yield f"Both ways to write f(m, l) = {sp.powsimp(form)} agree.", _is_zero(form - other)
            for name, sign, order, top in (("d/dz", -1, _M, alpha), ("d/dconj(z)", 1, _L, beta)):
                later = (top - order) * form.subs(order, order + 1)
                yield (
                    f"Step: {name} raises {order} by 1, and brings the factor {top - order}.",
                    _is_zero(_wirtinger(form, sign) - later),
                )
                yield (
                    f"That factor is rational, and is 0 for no whole {order}.",
                    _holds(sp.Ne(top, order, evaluate=False), [], clock),
                )


@dataclass(frozen=True)
class Admissibility:
    """No derivative vanishes. The k-th power of the Laplacian is 4^k times that of order (k, k)."""

    id: str
    statement: str
    formula: DerivativeFormula
    where: tuple[sp.Basic, ...]

    def examine(self, timeout: float) -> Finding:
        return _finding(self.id, self.statement, self.steps(Clock(timeout)))

    def steps(self, clock: Clock) -> Iterator[Shown]:
        formula = self.formula
        yield f"{formula.id} gives every derivative.", all(ok for _, ok in formula.steps(clock))
        for m in (0, 1):
            value = formula.derivative(m, 0)
            yield f"That of order ({m}, 0) is not 0.", self._is_nonzero(value, [], clock)
        factors = sp.symbols(f"c:{len(formula.terms)}", real=True)
        pairs = zip(factors, formula.terms, strict=True)
        first = formula.terms[0].forms[0]
        rest = sum(c * term.weight * sp.expand(term.forms[0] / first) for c, term in pairs)
        yield (
            f"Any other is a power of z and abs(z) times {rest}, in which no c is 0. It is not 0.",
            self._is_nonzero(rest, [sp.Ne(c, 0) for c in factors], clock),
        )

    def _is_nonzero(self, value: sp.Expr, given: list[sp.Basic], clock: Clock) -> bool:
        on_circle = {sp.cos(_ANGLE): _COS, sp.sin(_ANGLE): _SIN}
        parts = (sp.expand_trig(part).subs(on_circle) for part in value.as_real_imag())
        claim = sp.Or(*(sp.Ne(part, 0, evaluate=False) for part in parts))
        return _holds(claim, [sp.Eq(_COS**2 + _SIN**2, 1), *self.where, *given], clock)


def _finding(name: str, statement: str, steps: Iterator[Shown]) -> Finding:
    shown: list[str] = []
    for sentence, holds in steps:
        if not holds:
            return Finding(name, statement, "unknown", f"Not shown: {sentence}", tuple(shown))
        shown.append(sentence)
    return Finding(name, statement, "proved", "By induction on m and l.", tuple(shown))


def _wirtinger(value: sp.Expr, sign: int) -> sp.Expr:
    """(d/dx + sign I d/dy) / 2, in polar coordinates."""
    polar = value.diff(_SIZE) + sign * sp.I * value.diff(_ANGLE) / _SIZE
    return sp.exp(sign * sp.I * _ANGLE) * polar / 2


def _is_zero(value: sp.Expr) -> bool:
    return bool(sp.expand(value.rewrite(sp.cos, sp.exp)) == 0)


def _holds(claim: sp.Basic, given: list[sp.Basic], clock: Clock) -> bool:
    return bool(prove(claim, given=given, timeout=max(clock.remaining, 1e-3)))


def _modrelu_outside_its_disc() -> sp.Expr:
    excess = sp.Dummy(positive=True)
    return modrelu_formula(_Z.subs(_SIZE, excess - _B), _B).subs(excess, _SIZE + _B)


def _raised(value: sp.Expr, whole: sp.Expr) -> sp.Expr:
    return sp.Mul(*(factor**whole for factor in value.args))


def _term(weight: sp.Expr, turns: int, power: int) -> PowerTerm:
    """For z^turns / |z|^power."""
    forms = (
        _raised(_Z, _L - _M + turns) / _SIZE ** (2 * _L + power),
        _raised(_CONJUGATE, _M - _L - turns) / _SIZE ** (2 * _M + power - 2 * turns),
    )
    return PowerTerm(weight, turns - power * _HALF, -power * _HALF, forms)


MODRELU = DerivativeFormula(
    "II A.3",
    "For b < 0 and abs(z) > -b, the derivative of order (m, l) of modReLU is that of z plus "
    "b q z^(l - m + 1)/abs(z)^(2l + 1) = b q conj(z)^(m - l - 1)/abs(z)^(2m - 1), "
    "with a rational q = q(m, l) != 0 and q(0, 0) = 1",
    _modrelu_outside_its_disc(),
    sp.S.One,
    (_term(_B, 1, 1),),
)
CARDIOID = DerivativeFormula(
    "II A.5",
    "For z != 0, the derivative of order (m, l) of the cardioid is that of z/2 plus "
    "a z^(l - m)/abs(z)^(2l - 1) + b z^(l - m + 2)/abs(z)^(2l + 1), "
    "with rational a = a(m, l) != 0 and b = b(m, l) != 0",
    Cardioid().formula(_Z),
    _HALF,
    (_term(_HALF / 2, 0, -1), _term(_HALF / 2, 2, 1)),
)
SECOND_PAPER = (
    MODRELU,
    Admissibility(
        "II A.4",
        "For b < 0 and abs(z) > -b, no Wirtinger derivative of modReLU is 0 at z, "
        "so it is not polyharmonic there",
        MODRELU,
        (_SIZE + _B > 0,),
    ),
    CARDIOID,
    Admissibility(
        "II A.6",
        "For z on neither axis, no Wirtinger derivative of the cardioid is 0 at z, "
        "so it is not polyharmonic there",
        CARDIOID,
        (sp.Ne(_COS, 0), sp.Ne(_SIN, 0)),
    ),
)
