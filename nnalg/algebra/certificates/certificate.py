"""The record of a bound on a network's error, tied to the network that it was proved for."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import partial
from typing import Any, TypeAlias

import sympy as sp

from nnalg.algebra.certificates.tolerance import Tolerance
from nnalg.algebra.late_imports import late
from nnalg.scalars.exact import from_sympy, nearest_float
from nnalg.scalars.formatting import bound_text
from nnalg.scalars.ranges import ByVariable, Range
from nnalg.scalars.unevaluated import LARGEST_TREE, formula_text, tree_size
from nnalg.support.clock import Clock
from nnalg.support.errors import NnalgError, brief
from nnalg.support.threads import cached_property

CertifiedNetwork: TypeAlias = Any  # a Network, whose module imports this one


@dataclass(frozen=True, repr=False)
class Certificate:
    """`lower <= sup |net - target| <= upper` on the ranges, in exact arithmetic.

    `lower` and `upper` are floats rounded outward, and the error at `witness` is at least `lower`.
    With several outputs `target` is a tuple, and the error is the largest of theirs. If `sampled`,
    the target was a bare callable: `lower` is the largest error seen, and `upper` is infinite.

    With a `dtype`, a program that computes in that type adds at most `rounding` to the error.

    `rtol` and `side` are recorded only once they are proved, for that program too. At each point
    the error is then at most `tol + rtol*|target|`, and on that side of the target.

    With `norm` 1 or 2, the bounds are on that integral norm of the error. `witness` is then only
    the point with the largest error seen, and the certificate attaches to no network.

    If `certify` could not make the bounds tight, or decide `tol`, then `reason` says why.

    Only nnalg's provers tie a certificate to a network. One that is made or changed by hand is a
    claim about none.
    """

    lower: float
    upper: float
    witness: dict[sp.Symbol, sp.Expr]
    target: Any
    ranges: tuple[Range, ...]
    method: str
    tol: sp.Expr | None = None
    sampled: bool = False
    dtype: str | None = None
    rounding: float | None = None
    rtol: sp.Expr | None = None
    side: str | None = None
    norm: Any = sp.oo
    reason: str | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "witness", ByVariable(self.witness))
        if self.lower > self.upper:
            raise AssertionError(
                f"A fault in nnalg: {self.method} gave the bounds {self.lower} > {self.upper} for "
                f"{self.target} on {self.ranges}. Trust neither, and please report this."
            )

    @property
    def network(self) -> CertifiedNetwork | None:
        """The network that it was found for. This is no field, so a changed copy has none."""
        return vars(self).get("_network")

    @property
    def unrounded(self) -> Certificate | None:
        """If the weights were rounded: the certificate from before, which this rests on."""
        return vars(self).get("_unrounded")

    @property
    def is_pending(self) -> bool:
        """Whether it was stored, and has not been proved again yet."""
        return False

    def proved(self, clock: Clock) -> Certificate:
        """Itself, or for a pending one, what can be proved within the clock's limits."""
        return self

    def is_about(self, net: CertifiedNetwork) -> bool:
        """Whether it was found for this network, or for one with exactly the same weights."""
        own = self.network
        if own is None or own == net:
            return own is not None
        if net.free_symbols or own.depth != net.depth or own.neurons != net.neurons:
            return False
        if (own.layers, own.activations) != (net.layers, net.activations):
            return False
        return own.lower(sparse=True, exact=True) == net.lower(sparse=True, exact=True)

    @property
    def tolerance(self) -> Tolerance:
        return Tolerance(self.tol, self.rtol, self.side)

    @property
    def keeps_tolerance(self) -> bool:
        """Whether it has a tolerance that is proved, any rounding included."""
        if self.rtol is not None:
            return True
        parts = self.upper, self.rounding or 0.0
        if self.tol is None or not all(map(math.isfinite, parts)):
            return False
        return bool(sp.Rational(sum(map(Fraction, parts))) <= self.tol)

    @property
    def status(self) -> str:
        """The words that introduce it wherever it is shown."""
        if self.sampled:
            return "sampled, not certified"
        return "claimed, not certified" if self.network is None else "certified"

    def __repr__(self) -> str:
        where = ", ".join(f"{symbol} in [{low}, {high}]" for symbol, low, high in self.ranges)
        if self.sampled:
            return f"{self.status}: the largest error seen is {self.lower:.3g} for {where}"
        lower, upper = self.rounded_bounds()
        if self.rounding is not None:
            rounding = bound_text(self.rounding, 2, is_upper=True)
            upper += f", plus at most {rounding} of rounding in {self.dtype},"
        error = f"net - ({target_text(self.target)})"
        size = f"sup |{error}|" if self.norm is sp.oo else f"L{self.norm} norm of {error}"
        bounds = f"{self.status}: {lower} <= {size} <= {upper} for {where}"
        reason = self.reason and f"not tight: {self.reason}"
        return "; ".join(filter(None, [bounds, self._pointwise_text(), reason]))

    def allowed_terms(self) -> tuple[str, str]:
        """`tol` and `rtol` as short decimals that still hold; empty for one that is left out."""
        tol, rtol = ("" if x is None else _decimal_above(x) for x in (self.tol, self.rtol))
        return tol, rtol

    def _pointwise_text(self) -> str:
        claims = []
        if self.rtol is not None:
            tol, rtol = self.allowed_terms()
            claims.append(f"|net - target| <= {tol + ' + ' if tol else ''}{rtol}*|target|")
        if self.side is not None:
            claims.append(f"net {'<=' if self.side == 'below' else '>='} target")
        included = ", rounding included" * (self.dtype is not None)
        return f"at every point {' and '.join(claims)}{included}" if claims else ""

    def _repr_latex_(self) -> str:
        return late().latex.certificate_display(self)

    def rounded_bounds(self, digits: int = 4) -> tuple[str, str]:
        """The two bounds as short decimals that still hold."""
        lower = bound_text(self.lower, digits, is_upper=False)
        return lower, bound_text(self.upper, digits, is_upper=True)


def target_text(target: Any) -> str:
    if isinstance(target, tuple):
        return f"({', '.join(map(target_text, target))})"
    is_long = isinstance(target, sp.Basic) and tree_size(target) > LARGEST_TREE
    return formula_text(target, 2000) if is_long else str(target)


def _decimal_above(value: sp.Expr) -> str:
    nearest = f"{nearest_float(value):.4g}"
    if from_sympy(sp.Rational(nearest)) >= from_sympy(value):
        return nearest
    return bound_text(math.nextafter(nearest_float(value), math.inf), 4, is_upper=True)


def issued(
    certificate: Certificate, net: CertifiedNetwork, unrounded: Certificate | None = None
) -> Certificate:
    """A copy that is tied to the network. The caller must have proved it for that network."""
    copy = Certificate(*_values(certificate))
    vars(copy).update(_network=net.with_certificate(None), _unrounded=unrounded)
    return copy


def carried_over(certificate: Certificate, net: CertifiedNetwork) -> Certificate:
    """For other weights that compute exactly the same function on the certificate's ranges.

    They round differently, so what was proved about rounding is dropped.
    """
    if isinstance(certificate, DeferredCertificate):
        prove = partial(_in_exact_arithmetic, certificate)
        return DeferredCertificate.of(net, certificate.target, certificate.ranges, prove)
    return issued(_in_exact_arithmetic(certificate), net)


def _in_exact_arithmetic(certificate: Certificate) -> Certificate:
    found = certificate.proved(Clock())
    return replace(Certificate(*_values(found)), dtype=None, rounding=None)


def require_about(certificate: Any, net: CertifiedNetwork) -> None:
    advice = "Get one for this network from certify(net, target, *ranges, tol=...)."
    if not isinstance(certificate, Certificate):
        raise NnalgError(f"Expected a certificate or None, not {brief(certificate)}. {advice}")
    if certificate.network is None:
        raise NnalgError(
            f"This certificate was made or changed by hand, so it proves nothing. {advice}"
        )
    if certificate.norm is not sp.oo:
        raise NnalgError(
            f"Only a bound on the largest error attaches to a network, and this is one on the "
            f"L{certificate.norm} norm. {advice}"
        )
    if not certificate.is_about(net):
        raise NnalgError(
            f"This certificate was found for {certificate.network.outline()}, whose weights are "
            f"not those of {net.outline()}. {advice}"
        )


def _values(certificate: Certificate) -> list[Any]:
    return [getattr(certificate, name) for name in Certificate.__dataclass_fields__]


def _from_the_proof(name: str) -> Any:
    return cached_property(lambda self: getattr(self._proved, name))


class DeferredCertificate(Certificate):
    """Its target and ranges are known. The proof runs when anything else is first asked for."""

    _prove: Callable[[], Certificate]

    @classmethod
    def of(
        cls,
        net: CertifiedNetwork,
        target: Any,
        ranges: tuple[Range, ...],
        prove: Callable[[], Certificate],
    ) -> Certificate:
        """`prove` must give a certificate that holds for `net`."""
        deferred = object.__new__(cls)
        vars(deferred).update(_network=net, target=target, ranges=ranges, _prove=prove)
        return deferred

    @cached_property
    def _proved(self) -> Certificate:
        return self._prove()

    @property
    def is_pending(self) -> bool:
        return "_proved" not in vars(self)

    def proved(self, clock: Clock) -> Certificate:
        if not self.is_pending:
            return self
        with clock:
            found = self._prove()
        # A result that may have suffered from the clock's limits is not kept.
        if found.keeps_tolerance or (math.isinf(clock.work_left) and not clock.is_over):
            vars(self)["_proved"] = found
        return issued(found, self.network)

    lower = _from_the_proof("lower")
    upper = _from_the_proof("upper")
    witness = _from_the_proof("witness")
    method = _from_the_proof("method")
    tol = _from_the_proof("tol")
    dtype = _from_the_proof("dtype")
    rounding = _from_the_proof("rounding")
    rtol = _from_the_proof("rtol")
    side = _from_the_proof("side")
    reason = _from_the_proof("reason")

    @property
    def unrounded(self) -> Certificate | None:
        return None if self.network is None else self._proved.unrounded

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Certificate) and _values(self) == _values(other)


def in_input_order(certificate: Certificate | None, ranges: Sequence[Range]) -> tuple[Range, ...]:
    """A range with a name from the certificate goes to that input. The others fill up in order."""
    names = [symbol.name for symbol, _, _ in certificate.ranges] if certificate else []
    if len(names) != len(ranges):
        return tuple(ranges)
    named = {given[0].name: given for given in ranges if given[0].name in names}
    others = (given for given in ranges if given[0].name not in named)
    return tuple(named.get(name) or next(others) for name in names)
