"""A certificate as a `check` in `.nnx` text. What a file claims is recomputed, never believed."""

import keyword
import math
import re
from dataclasses import fields, replace
from typing import Any

import sympy as sp

from nnalg.algebra.certificate import Certificate
from nnalg.algebra.network import Network
from nnalg.language import read_formula, read_number
from nnalg.language.evaluation.library import NAMES
from nnalg.passes.text.scalar_text import scalar_source
from nnalg.scalars.ranges import Range, is_rectangle, read_ranges
from nnalg.support.errors import NnalgError
from nnalg.support.threads import cached_property

_RESERVED = re.compile(r"net|part\d+|check|print|given")
_CHECK = re.compile(r'^check "certified (tolerance|bound)": (.*) for (.*)$', re.MULTILINE)
_ERROR = re.compile(r"abs\(net\([\w, ]+\)(?:\[\d+\])? - \((.*)\)\) <= (.*)")
_RANGE = re.compile(r"(\w+) in \[([^][]*)\]")


def check_text(net: Network) -> str:
    """Lines that claim the certificate of a network named `net`; none if nothing is certified."""
    certificate = net.certificate
    if certificate is None or certificate.sampled or not math.isfinite(certificate.upper):
        return ""
    symbols = [symbol for symbol, _, _ in certificate.ranges]
    is_usable = all(_is_free_name(symbol.name) for symbol in symbols)
    names = {s: s.name if is_usable else f"x{i}" for i, s in enumerate(symbols, start=1)}
    if certificate.tol is not None and certificate.upper <= certificate.tol:
        kind, bound = "tolerance", scalar_source(sp.S(certificate.tol))
    else:
        kind, bound = "bound", certificate.rounded_bounds()[1]
    targets = certificate.target if net.output_dim > 1 else [certificate.target]
    call = f"net({', '.join(names.values())})"
    claims = (
        f"abs({call}{f'[{i}]' * (net.output_dim > 1)} - ({scalar_source(t, names)})) <= {bound}"
        for i, t in enumerate(targets)
    )
    ranges = (
        f"{names[symbol]} in [{scalar_source(low, names)}, {scalar_source(high, names)}]"
        for symbol, low, high in certificate.ranges
    )
    lines = [_plain_symbol(name) for symbol, name in names.items() if not symbol.is_real]
    lines.append(f'check "certified {kind}": {" and ".join(claims)} for {", ".join(ranges)}\n')
    text = "\n".join(lines)
    return text if with_claim(net.with_certificate(None), text).certificate else ""


def with_claim(net: Network, text: str) -> Network:
    """The network, with the certificate that `check_text` wrote into this text if there is one."""
    found = _CHECK.search(text)
    if not found or net.free_symbols:
        return net
    errors = [_ERROR.fullmatch(claim) for claim in found[2].split(" and ")]
    try:
        ranges = read_ranges([_range(name, ends, text) for name, ends in _RANGE.findall(found[3])])
        symbols = [symbol for symbol, _, _ in ranges]
        targets = [read_formula(error[1], symbols) for error in errors if error]
        bounds = {read_number(error[2]) for error in errors if error}
    except NnalgError:  # Someone edited it, and it is now an ordinary check.
        return net
    if (len(ranges), len(targets), len(bounds)) != (net.input_dim, net.output_dim, 1):
        return net
    target = tuple(targets) if net.output_dim > 1 else targets[0]
    tol = bounds.pop() if found[1] == "tolerance" else None
    return net.with_certificate(_Recomputed(net, target, ranges, tol))


def _is_free_name(name: str) -> bool:
    is_taken = name in NAMES or keyword.iskeyword(name) or _RESERVED.fullmatch(name)
    return name.isascii() and name.isidentifier() and not is_taken


def _plain_symbol(name: str) -> str:
    return f'{name} = Symbol("{name}")'


def _range(name: str, ends: str, text: str) -> tuple[Any, ...]:
    given = (sp.Symbol(name), *read_formula(f"[{ends}]"))
    if len(given) != 3 or is_rectangle(given) or _plain_symbol(name) in text:
        return given
    return sp.Symbol(name, real=True), *given[1:]


class _Recomputed(Certificate):
    """Certifies when a bound is first asked for, so that loading stays quick.

    If the claimed tolerance does not hold, `tol` is None and the bounds are the true ones.
    """

    def __init__(self, net: Network, target: Any, ranges: tuple[Range, ...], tol: Any) -> None:
        vars(self).update(_net=net, _claimed=tol, target=target, ranges=ranges)

    @cached_property
    def _found(self) -> Certificate:
        from nnalg.verify import certify

        net, claimed = vars(self)["_net"], vars(self)["_claimed"]
        try:
            found: Certificate = certify(net, self.target, *self.ranges, tol=claimed)
        except NnalgError as error:
            return Certificate(0.0, math.inf, {}, self.target, self.ranges, f"none: {error}")
        holds = claimed is not None and found.upper <= claimed
        return replace(found, tol=claimed if holds else None)

    def __getattribute__(self, name: str) -> Any:
        is_computed = name in _COMPUTED
        return getattr(self._found, name) if is_computed else super().__getattribute__(name)

    def __eq__(self, other: object) -> bool:
        return self._found == other

    def __reduce__(self) -> tuple[Any, ...]:
        return Certificate, tuple(getattr(self, field.name) for field in fields(Certificate))


_COMPUTED = frozenset(field.name for field in fields(Certificate)) - {"target", "ranges", "sampled"}
