"""Claims that follow from the certificates of their networks.

Statement: where a network's inputs are proved to lie in the ranges of a certificate for its very
weights, its output is the target plus an error that obeys the certificate. So a claim holds if it
holds with a new variable for that error. That claim has no network, and is much easier. If it is
false or stays open, nothing follows.
"""

import math
from contextlib import suppress
from dataclasses import replace

import sympy as sp

from nnalg.algebra.application import Application, applications_in
from nnalg.algebra.certificates.certificate import Certificate
from nnalg.algebra.certificates.targets import written_formulas
from nnalg.scalars.ranges import is_rectangle
from nnalg.scalars.unevaluated import folded, node, simplified, substitute, with_arguments
from nnalg.support.clock import Clock
from nnalg.support.errors import NnalgError, Undecided
from nnalg.verify.claims.definedness import require_defined
from nnalg.verify.claims.statement import Statement, read_statement
from nnalg.verify.proof import Proof, proved, unknown
from nnalg.verify.real.decision import decide_concrete

# The work for a claim with no network left, and for a try before a stored certificate is proved.
_WORK, _WORK_FIRST = 4.0, 0.3


def decide_by_certificates(statement: Statement, clock: Clock) -> Proof:
    """For concrete real networks. It assumes that the claim is defined on the whole domain."""
    calls = applications_in(statement.claim)
    found = {call: own for call in calls if (own := call.net.certificate) and _fits(own, call)}
    if any(certificate.is_pending for certificate in found.values()):
        verdict = decide_concrete(statement, clock.share(0.1, _WORK_FIRST))
        if verdict.status != "unknown":
            return verdict
    with suppress(Undecided):
        if found and (relaxed := _WithoutNetworks(statement, found, clock)).steps:
            verdict = _decided(relaxed.statement, clock.share(0.2, _WORK))
            if verdict:
                last = f"The claim holds for every such error, by {verdict.method}."
                return proved("its certificate", *dict.fromkeys(relaxed.steps), last)
    return unknown()


def _decided(statement: Statement, clock: Clock) -> Proof:
    """The new variables take more values than the errors do, and must leave the claim defined."""
    try:
        statement = read_statement(statement.claim, statement.ranges, statement.given)
        require_defined(statement, clock)
    except NnalgError:
        return unknown()
    return decide_concrete(statement, clock)


def _fits(certificate: Certificate, call: Application) -> bool:
    is_real = not any(map(is_rectangle, certificate.ranges))
    is_written = bool(written_formulas(certificate.target))
    return is_real and is_written and certificate.is_about(call.net)


class _WithoutNetworks:
    def __init__(
        self, statement: Statement, found: dict[Application, Certificate], clock: Clock
    ) -> None:
        self.statement, self._clock = statement, clock
        self.steps: list[str] = []
        replaced: dict[sp.Basic, sp.Basic] = {}

        def combine(part: sp.Basic, inner: list[sp.Basic]) -> sp.Basic:
            if not isinstance(part, Application) or part not in found:
                return with_arguments(part, inner)
            if part not in replaced:
                call = with_arguments(part, inner)
                value = self._with_error(call, found[part])
                replaced[part] = call if value is None else value
            return replaced[part]

        claim = simplified(folded(statement.claim, combine))
        self.statement = replace(self.statement, claim=claim)

    def _with_error(self, call: Application, certificate: Certificate) -> sp.Expr | None:
        formula = written_formulas(certificate.target)[call.index]
        own = read_statement(sp.Le(formula, 0, evaluate=False), certificate.ranges)
        inputs = dict(zip(own.symbols, call.inputs, strict=True))
        inside = [
            *(node(sp.Ge, inputs[symbol], low) for symbol, low, _ in own.ranges),
            *(node(sp.Le, inputs[symbol], high) for symbol, _, high in own.ranges),
            *(substitute(condition, inputs) for condition in own.given),
        ]
        covered = replace(self.statement, claim=node(sp.And, *inside))
        if own.is_complex or not _decided(covered, self._clock.share(0.1, _WORK)):
            return None
        certificate = certificate.proved(self._clock.share(0.5))
        if math.isinf(certificate.upper) or certificate.norm is not sp.oo:
            return None
        self.steps.append(f"The inputs lie in the ranges of a certificate: {certificate}.")
        target, (tol, rtol, side) = (
            simplified(substitute(own.claim.lhs, inputs)),
            certificate.tolerance,
        )
        if rtol is None:
            return target + self._error(sp.Rational(certificate.upper), certificate)
        share = self._error(rtol, certificate)
        # As a product it cancels in a claim about net/target. With no side, its sign is free.
        is_product = side is None or sp.Abs(target) == target
        value = target * (1 + share) if is_product else target + share * sp.Abs(target)
        return value if tol is None else value + self._error(tol, certificate)

    def _error(self, size: sp.Expr, certificate: Certificate) -> sp.Symbol:
        """A new variable, which is at most this large and on the certificate's side."""
        error = sp.Dummy(f"error {len(self.statement.ranges)}", real=True)
        low, high = certificate.tolerance.band
        ranges = (*self.statement.ranges, (error, low * size, high * size))
        self.statement = replace(self.statement, ranges=ranges)
        return error
