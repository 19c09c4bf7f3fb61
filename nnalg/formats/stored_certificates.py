"""A certificate as a `check` in `.nnx` text. What a file claims is proved again, never believed."""

import keyword
import math
import re
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import sympy as sp

from nnalg.algebra.certificates.certificate import Certificate, DeferredCertificate
from nnalg.algebra.certificates.tolerance import Tolerance
from nnalg.algebra.layers.affine import Affine
from nnalg.algebra.leaf import Leaf
from nnalg.algebra.network import Network
from nnalg.formats.floats.weights import PROOF_SECONDS
from nnalg.language import Program, parse_program
from nnalg.language.checks.error_claims import ErrorClaim, read_error_claim
from nnalg.language.evaluation.library import NAMES
from nnalg.passes.lowering.float_layers import rounded
from nnalg.passes.text.scalar_text import scalar_source, symbol_source
from nnalg.passes.values.piecewise import has_only_rectifiers
from nnalg.scalars.float_types import DOUBLE, SINGLE
from nnalg.support.clock import Clock
from nnalg.support.errors import NnalgError
from nnalg.verify.certifying import Accuracy, certify_accuracy
from nnalg.verify.rounding.guarantee import (
    certify_rounded,
    exact_layers,
)

#: The name of the network from which `net` was rounded. A proof about `net` starts from it.
UNROUNDED = "unrounded"

_RESERVED = re.compile(rf"net|{UNROUNDED}|part\d+|check|print|given")
_BOUND, _TOLERANCE = "certified bound", "certified tolerance"
#: Each label, with the type whose rounding its claim includes.
_LABELS = {_BOUND: None, _TOLERANCE: None} | {f"{_TOLERANCE} in {t}": t for t in (SINGLE, DOUBLE)}


def check_text(net: Network, dtype: str | None) -> str:
    """Lines that claim the certificate of a network named `net`; none if nothing is certified.

    `dtype` is the type in which the tolerance was proved to survive rounding, if any.
    """
    certificate = net.certificate
    if certificate is None or certificate.sampled:
        return ""
    if dtype or certificate.keeps_tolerance:
        label = f"{_TOLERANCE} in {dtype}" if dtype else _TOLERANCE
        tolerance = certificate.tolerance
        bound = "" if tolerance.tol is None else scalar_source(tolerance.tol)
    elif math.isfinite(certificate.upper):
        label, bound, tolerance = _BOUND, certificate.rounded_bounds()[1], Tolerance()
    else:
        return ""
    symbols = [symbol for symbol, _, _ in certificate.ranges]
    is_usable = all(_is_free_name(symbol.name) for symbol in symbols)
    names = {s: s.name if is_usable else f"x{i}" for i, s in enumerate(symbols, start=1)}
    targets = certificate.target if net.output_dim > 1 else [certificate.target]
    call = f"net({', '.join(names.values())})"
    claims = (
        _claim(call + f"[{i}]" * (net.output_dim > 1), scalar_source(t, names), bound, tolerance)
        for i, t in enumerate(targets)
    )
    ranges = (
        f"{names[symbol]} in [{scalar_source(low, names)}, {scalar_source(high, names)}]"
        for symbol, low, high in certificate.ranges
    )
    lines = [_declaration(s, name) for s, name in names.items() if not (s.is_real and is_usable)]
    lines.append(f'check "{label}": {" and ".join(claims)} for {", ".join(ranges)}\n')
    text = "\n".join(lines)
    try:
        return text if _stored_claim(parse_program(text), net) else ""
    except NnalgError:  # The language has no name for some part of the target.
        return ""


def _claim(output: str, target: str, bound: str, tolerance: Tolerance) -> str:
    if (rtol := tolerance.rtol) is not None:
        factor = f"({scalar_source(rtol)})" if rtol.is_Add else scalar_source(rtol)
        bound = " + ".join(filter(None, [bound, f"{factor}*abs({target})"]))
    claim = f"abs({output} - ({target})) <= {bound}"
    if tolerance.side is None:
        return claim
    return f"{claim} and {output} {'<=' if tolerance.side == 'below' else '>='} ({target})"


def with_claim(
    net: Network, program: Program, source: Network, weights: Sequence[Affine] | None = None
) -> Network:
    """The network, with the certificate that `check_text` wrote into the program if there is one.

    `net` is `source`, or has its rounded weights. `weights` are the floats in the file, if it has
    any, and the certificate holds for them too.
    """
    if not (found := _stored_claim(program, net)):
        return net
    label, claim = found
    accuracy = Accuracy(
        claim.target, claim.ranges, Tolerance() if label == _BOUND else claim.tolerance
    )
    prove = partial(_proved_again, net, source, weights, accuracy, _LABELS[label])
    return net.with_certificate(DeferredCertificate.of(net, claim.target, claim.ranges, prove))


def _stored_claim(program: Program, net: Network) -> tuple[str, ErrorClaim] | None:
    for check in () if net.free_symbols else program.checks:
        if check.label in _LABELS and (claim := read_error_claim(check)):
            outputs = len(claim.target) if isinstance(claim.target, tuple) else 1
            if (len(claim.ranges), outputs) == (net.input_dim, net.output_dim):
                return check.label, claim
    return None


def _proved_again(
    net: Network,
    source: Network,
    weights: Sequence[Affine] | None,
    accuracy: Accuracy,
    dtype: np.dtype | None,
) -> Certificate:
    """The true bounds. If the claimed tolerance does not hold, it has none."""
    target, ranges, _ = accuracy
    try:
        with Clock(PROOF_SECONDS, "Certifying") as clock:
            if weights is None and (dtype is not None or source is not net):
                weights = [
                    rounded(m, DOUBLE if dtype is None else dtype) for m in exact_layers(net)
                ]
                source = source if weights == exact_layers(net) else net
            if weights is None or (dtype is None and list(weights) == exact_layers(source)):
                found = certify_accuracy(net, accuracy, clock)
            elif has_only_rectifiers(net) and all(layer.in_floats for layer in weights):
                is_typed = dtype is not None and all(rounded(m, dtype) == m for m in weights)
                found = certify_rounded(
                    source, weights, accuracy, dtype if is_typed else None, clock
                )
            else:
                nets = dict.fromkeys([net, Leaf(weights, net.activations)])
                both = [certify_accuracy(each, accuracy, clock) for each in nets]
                lower, upper = min(c.lower for c in both), max(c.upper for c in both)
                found = replace(
                    min(both, key=lambda c: c.keeps_tolerance), lower=lower, upper=upper
                )
    except NnalgError as error:
        return Certificate(0.0, math.inf, {}, target, ranges, f"none: {error}")
    holds = found.keeps_tolerance and (dtype is None or found.dtype == dtype.name)
    return found if holds else replace(found, **Tolerance()._asdict())


def _is_free_name(name: str) -> bool:
    is_taken = name in NAMES or keyword.iskeyword(name) or _RESERVED.fullmatch(name)
    return name.isascii() and name.isidentifier() and not is_taken


def _declaration(symbol: sp.Symbol, name: str) -> str:
    """The binding that gives a variable of the check its own name, where text can hold that."""
    own = symbol.name if symbol.name.isprintable() and '"' not in symbol.name else name
    return (
        f"{name} = {symbol_source(sp.Symbol(own, real=True) if symbol.is_real else sp.Symbol(own))}"
    )
