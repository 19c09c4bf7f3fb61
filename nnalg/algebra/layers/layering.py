"""Which activation each hidden neuron has, also where networks stand side by side."""

from collections.abc import Sequence
from itertools import groupby
from typing import Any

from nnalg.algebra.layers.activations import (
    RELU,
    Activation,
    Activations,
    LayerActivation,
    ModReLU,
    each_neuron,
    is_complex_layer,
    kinds_in,
)
from nnalg.algebra.network import Network, union
from nnalg.algebra.traversal import fold
from nnalg.support import limits
from nnalg.support.errors import NnalgError


def activation_list(net: Network) -> Activations:
    if not isinstance(net.depth, int):
        net.require_numbers("A list of activations")
    limits.require(net.depth, limits.LISTED_LAYERS, "layers to list")

    def listed(node: Network) -> Activations | None:
        return getattr(node, "listed_activations", None)

    def below(node: Network) -> Sequence[Network]:
        return node.subtrees if len(node.kinds) > 1 and not listed(node) else ()

    def combine(node: Any, parts: list[Activations]) -> Activations:
        if len(node.kinds) <= 1:
            return tuple(node.kinds) * node.hidden
        return tuple(listed(node) or node.merge_activations(parts))

    return fold(net, combine, below)


def activation_names(net: Network) -> list[str | list[str]]:
    return [
        [kind.name for kind in layer] if isinstance(layer, tuple) else layer.name
        for layer in net.activations
    ]


def tunnel_kind(layer: LayerActivation) -> Activation:
    """What pads beside a layer: its first neuron's activation if that has a tunnel, else ReLU.

    Padding in front of that neuron has the same kind, so `(a | b) | c` agrees with `a | b | c`.
    """
    first = layer[0] if isinstance(layer, tuple) else layer
    return RELU if first.tunnel_scale is None else first


def tunnel_kinds(parts: Sequence[Network]) -> list[Activation]:
    """For each hidden layer of these networks side by side, the activation of its padding."""
    found: list[Activation] = []
    for part in parts:
        if part.hidden > len(found):
            found += map(tunnel_kind, activation_list(part)[len(found) :])
    return found


def activations_side_by_side(parts: Sequence[Network], lists: Sequence[Activations]) -> Activations:
    layers: list[LayerActivation] = []
    for index in range(max(map(len, lists))):
        padding = tunnel_kind(next(own[index] for own in lists if index < len(own)))
        blocks = [own[index] if index < len(own) else padding for own in lists]
        is_uniform = len(set(blocks)) == 1 and not isinstance(blocks[0], tuple)
        layers.append(blocks[0] if is_uniform else _joined(parts, blocks, index))
    return tuple(layers)


def _joined(
    parts: Sequence[Network], blocks: Sequence[LayerActivation], index: int
) -> LayerActivation:
    neurons: list[Activation] = []
    for part, block in zip(parts, blocks, strict=True):
        width = part.layers[index + 1] if index < part.hidden else 2 * part.output_dim
        if not isinstance(width, int):
            part.require_numbers("A list of activations")
        limits.require(len(neurons) + width, limits.WIDTH, "activations to list in one layer")
        neurons += each_neuron(block, width)
    return tuple(neurons)


def kinds_side_by_side(parts: Sequence[Network]) -> frozenset[Activation]:
    """The activations of the parts and their padding. With symbols, ReLU may be one too many."""
    kinds = union([part.kinds for part in parts])
    depths = {part.depth for part in parts}
    if RELU in kinds or len(depths) == 1 or all(tunnel_kind(kind) == kind for kind in kinds):
        return kinds
    if any(kind.is_complex for kind in kinds) or not any(part.free_symbols for part in parts):
        return kinds.union(tunnel_kinds(parts)[min(depths) - 1 :])
    return kinds | {RELU}


def shared_complex_layers(parts: Sequence[Network]) -> Activations | None:
    """Refuse complex networks that cannot stand side by side. Real ones always can.

    It gives their activations if it had to list them, and each layer has only one.
    """
    if not any(part.is_complex for part in parts):
        return None
    lists = [activation_list(part) for part in parts]
    deepest = max(lists, key=len)
    is_uniform = True
    for part, own in zip(parts, lists, strict=True):
        for layer, (mine, theirs) in enumerate(zip(own, deepest, strict=False), start=1):
            if mine != theirs and (is_complex_layer(mine) or is_complex_layer(theirs)):
                raise NnalgError(
                    f"Hidden layer {layer} would mix {kinds_in(theirs)[0]} and "
                    f"{kinds_in(mine)[0]}. A complex activation needs a layer to itself."
                )
            is_uniform &= mine == theirs and not isinstance(mine, tuple)
        for beside, _ in groupby(deepest[len(own) :]):
            _require_tunnel(part, kinds_in(beside)[0], len(deepest) + 1)
            is_uniform &= tunnel_kind(beside) == beside
    return deepest if is_uniform else None


def _require_tunnel(part: Network, activation: Activation, depth: int) -> None:
    padding = f"Padding a network from depth {part.depth} to {depth}"
    if part.is_complex and not activation.is_complex:
        raise NnalgError(
            f"{padding} would send complex values into {activation}, which is real. "
            "Apply the complex factor after stacking or adding."
        )
    if activation.tunnel_scale is not None or not activation.is_complex:
        return
    if isinstance(activation, ModReLU):
        raise NnalgError(
            f"{padding} needs a modrelu tunnel, which is exact only up to a bound. Pad it first: "
            f"cvnn.tunnel({depth - part.depth + 1}, {activation.source()}, bound=...) @ net."
        )
    raise NnalgError(
        f"{padding} needs a tunnel, and {activation} has no exact one. Use networks of equal depth."
    )


def has_mixed_layer(net: Network) -> bool:
    """Whether some layer holds several activations; with symbols, whether one may."""
    try:
        return len(net.kinds) > 1 and any(isinstance(layer, tuple) for layer in net.activations)
    except NnalgError:  # It cannot be listed, so the answer is that of its pieces.
        return fold(net, _may_mix)


def _may_mix(node: Any, below: list[bool]) -> bool:
    if getattr(node, "sign", None) in ("|", "+"):
        return len(node.kinds) > 1
    return any(below) or any(isinstance(layer, tuple) for layer in getattr(node, "between", ()))
