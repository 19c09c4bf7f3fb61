"""`.nnx` files, and the same text as a note beside float weights."""

import re
from collections.abc import Mapping, Sequence

from nnalg.algebra.activations import Activation
from nnalg.algebra.affine import Affine
from nnalg.algebra.construction import Construction
from nnalg.algebra.leaf import Leaf
from nnalg.algebra.network import Network
from nnalg.algebra.traversal import fold
from nnalg.formats import versions
from nnalg.formats.stored_certificates import check_text, with_claim
from nnalg.language import parse, parse_program
from nnalg.passes.lowering.float_layers import rounded
from nnalg.passes.lowering.layers import affine_layers
from nnalg.scalars.float_types import DOUBLE
from nnalg.support import limits
from nnalg.support.errors import NnalgError, brief
from nnalg.support.files import prefixed

#: A note repeats the weights of a plain leaf only up to this many.
_REPEATED_WEIGHTS = 2_000
_VERSION = re.compile(r"# nnalg format (\S+)")


def nnx_bytes(net: Network) -> bytes:
    advice = "Save to .npz."
    limits.require(_written_weights(net), limits.NNX_WEIGHTS, "weights for a .nnx file", advice)
    data = (text := _text(net)).encode()
    limits.require(len(data), limits.FILE_BYTES, "bytes for a .nnx file", advice)
    try:
        cause = "" if parse(text) == net else "it reads back as another network"
    except NnalgError as error:
        cause = getattr(error, "reason", str(error))
    if cause:
        raise NnalgError(f"The text of {net.outline()} would not load, so it is not saved: {cause}")
    return data


def read_nnx(text: str, origin: str, name: str | None) -> Network:
    if version := _VERSION.match(text):
        with prefixed(f"Cannot load {origin}"):
            versions.require_readable(version[1], versions.NNX)
    program = parse_program(text, origin)
    net = program.network(name)
    return with_claim(net, text) if program.networks.get("net") is net else net


def notes_for(net: Network, layers: Sequence[Affine]) -> dict[str, str]:
    """The text to store beside the layers; only the certificate if the text would be too long."""
    is_repeated = type(net) is Leaf and all(layer.in_floats for layer in net.maps)
    most = _REPEATED_WEIGHTS if is_repeated else limits.NOTE_WEIGHTS
    if _written_weights(net) <= most and all(layer.in_floats for layer in layers):
        return {"nnx": _text(net)}
    return {"check": text} if (text := check_text(net)) else {}


def with_notes(stored: Network, notes: Mapping[str, str]) -> Network:
    """The expression in the notes if it lowers to exactly the stored weights, and else those."""
    if "nnx" not in notes:
        return with_claim(stored, notes.get("check", ""))
    try:
        net = read_nnx(notes["nnx"], "", None)
        if not isinstance(stored, Leaf) or net.free_symbols or net.depth != stored.depth:
            return stored
        if (net.layers, net.activations) != (stored.layers, stored.activations):
            return stored
        layers = zip(affine_layers(net, rounded=True), stored.maps, strict=True)
        return net if all(rounded(mine, DOUBLE) == theirs for mine, theirs in layers) else stored
    except NnalgError:
        return stored


def read_activation_text(text: str) -> Activation:
    """An activation that is not built in, from its `source()`."""
    try:
        (activation,) = parse(f"Leaf([(1, 0), (1, 0)], activation={text})").kinds
    except (NnalgError, ValueError):
        raise NnalgError(f"it names an unknown activation, {brief(text)}.") from None
    return activation


def _text(net: Network) -> str:
    *bindings, expression = str(net).split("\n")
    lines = [f"# nnalg format {versions.NNX}", *bindings, f"net = {expression}", check_text(net)]
    return "\n".join(lines)


def _written_weights(net: Network) -> int:
    counts: list[int] = []

    def count(node: Network, parts: list[None]) -> None:
        if isinstance(node, Leaf | Construction):
            entries = node.maps if isinstance(node, Leaf) else node.arguments
            counts.extend(a.rows * (a.columns + 1) for a in entries if isinstance(a, Affine))

    fold(net, count)
    return sum(counts)
