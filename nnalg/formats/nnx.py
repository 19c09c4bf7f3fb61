"""`.nnx` files, and the same text as a note beside float weights."""

import re
from collections.abc import Mapping, Sequence

import numpy as np

from nnalg.algebra.construction import Construction
from nnalg.algebra.families.open_network import nodes_in
from nnalg.algebra.layers.activations import Activation
from nnalg.algebra.layers.affine import Affine
from nnalg.algebra.leaf import Leaf
from nnalg.algebra.network import Network
from nnalg.formats import versions
from nnalg.formats.floats.weights import needs_proof
from nnalg.formats.stored_certificates import UNROUNDED, check_text, with_claim
from nnalg.language import Program, parse, parse_program
from nnalg.passes.lowering.float_layers import rounded
from nnalg.passes.lowering.layers import affine_layers
from nnalg.scalars.float_types import DOUBLE, SINGLE
from nnalg.support import limits
from nnalg.support.errors import NnalgError, brief
from nnalg.support.files import prefixed

#: A note repeats the weights of a plain leaf only up to this many.
_REPEATED_WEIGHTS = 2_000
#: How families, repetitions, symbols for networks and names print.
_SINCE_FORMAT_2 = re.compile(r"^def | for i\d* in |\.iterate\(|\.named\(|NetworkSymbol\(")
_VERSION = re.compile(rf"{versions.HEADER}(\S+)")


def nnx_bytes(net: Network) -> bytes:
    advice = "Save to .npz."
    limits.require(_written_weights(net), limits.NNX_WEIGHTS, "weights for a .nnx file", advice)
    certificate, lines = net.certificate, _bindings("net", net)
    if (source := _unrounded(net)) != net:
        lines = _bindings(UNROUNDED, source) + lines
    dtype = certificate.dtype if certificate and certificate.keeps_tolerance else None
    data = (text := _text(net, lines, check_text(net, dtype))).encode()
    limits.require(len(data), limits.FILE_BYTES, "bytes for a .nnx file", advice)
    try:
        cause = "" if parse(text) == net else "it reads back as another network"
    except NnalgError as error:
        cause = getattr(error, "reason", str(error))
    if cause:
        raise NnalgError(f"The text of {net.outline()} would not load, so it is not saved: {cause}")
    return data


def read_nnx(text: str, origin: str, name: str | None) -> Network:
    program = _program(text, origin)
    net = program.network(name)
    if program.networks.get("net") is not net:
        return net
    source = program.networks.get(UNROUNDED, net)
    return with_claim(net, program, source if _has_shape_of(source, net) else net)


def notes_for(net: Network, layers: Sequence[Affine], dtype: np.dtype) -> dict[str, str]:
    """The text to store beside checked layers; only the certificate if it would be too long."""
    check, source = check_text(net, dtype.name if needs_proof(net) else None), _unrounded(net)
    is_repeated = type(source) is Leaf and all(layer.in_floats for layer in source.maps)
    is_repeated &= source is net
    most = _REPEATED_WEIGHTS if is_repeated else limits.NOTE_WEIGHTS
    if _written_weights(source) <= most and all(layer.in_floats for layer in layers):
        return {"nnx": _text(net, _bindings("net", source), check)}
    header = f"{versions.HEADER}2\n" * _is_pointwise(net, check)
    return {"check": header + check} if check else {}


def with_notes(stored: Network, notes: Mapping[str, str]) -> Network:
    """The expression in the notes if it lowers to exactly the stored weights, and else those.

    The certificate comes too, unless the weights are no rounding of the expression.
    """
    if not isinstance(stored, Leaf) or not notes.keys() & {"nnx", "check"}:
        return stored
    try:
        if "nnx" not in notes:
            return with_claim(stored, _program(notes["check"], ""), stored, stored.maps)
        program = _program(notes["nnx"], "")
        if not _has_shape_of(source := program.network(), stored):
            return stored
        doubles = list(affine_layers(source, rounded=True))
    except NnalgError:
        return stored
    for net, dtype in ((source, DOUBLE), (stored, SINGLE)):
        if tuple(rounded(layer, dtype) for layer in doubles) == stored.maps:
            return with_claim(net, program, source, stored.maps)
    return stored


def read_activation_text(text: str) -> Activation:
    """An activation that is not built in, from its `source()`."""
    try:
        (activation,) = parse(f"Leaf([(1, 0), (1, 0)], activation={text})").kinds
    except (NnalgError, ValueError):
        raise NnalgError(f"it names an unknown activation, {brief(text)}.") from None
    return activation


def _program(text: str, origin: str) -> Program:
    if version := _VERSION.match(text):
        with prefixed(f"Cannot load {origin}"):
            versions.require_readable(version[1])
    return parse_program(text, origin)


def _has_shape_of(net: Network, other: Network) -> bool:
    if net is other or net.free_symbols or other.free_symbols or net.depth != other.depth:
        return net is other
    return (net.layers, net.activations) == (other.layers, other.activations)


def _unrounded(net: Network) -> Network:
    """The network on which the proof of its certificate rests."""
    earlier = net.certificate and net.certificate.unrounded
    return (earlier and earlier.network) or net


def _bindings(name: str, net: Network) -> list[str]:
    *bindings, expression = str(net).split("\n")
    return [*bindings, f"{name} = {expression}"]


def _text(net: Network, bindings: Sequence[str], check: str) -> str:
    is_new = any(map(_SINCE_FORMAT_2.search, bindings))
    version = versions.needed(is_new, _is_pointwise(net, check), versions.has_new_activation(net))
    return "\n".join([f"{versions.HEADER}{version}", *bindings, check])


def _is_pointwise(net: Network, check: str) -> bool:
    """Version 1 has no `rtol` and no `side`."""
    return bool(check and net.certificate and net.certificate.tolerance.is_pointwise)


def _written_weights(net: Network) -> int:
    counts: list[int] = []

    for node in nodes_in(net):
        if isinstance(node, Leaf | Construction):
            entries = node.maps if isinstance(node, Leaf) else node.arguments
            counts.extend(a.rows * (a.columns + 1) for a in entries if isinstance(a, Affine))

    return sum(counts)
