"""Which activation each hidden layer has, and when networks can stand side by side."""

from collections.abc import Sequence
from itertools import groupby
from typing import Any

from nnalg.algebra.activations import RELU, Activation, Activations
from nnalg.algebra.network import Network
from nnalg.algebra.traversal import fold
from nnalg.support import limits
from nnalg.support.errors import NnalgError


def activation_list(net: Network) -> tuple[Activation, ...]:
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


def shared_activations(parts: Sequence[Network]) -> Activations | None:
    """The activations of networks side by side. None if they are plain ReLU networks.

    It refuses networks that mix activations in a layer, or have no exact padding.
    """
    if all(part.kinds <= {RELU} and not part.is_complex for part in parts):
        return None
    lists = [activation_list(part) for part in parts]
    deepest = max(lists, key=len)
    for part, own in zip(parts, lists, strict=True):
        for layer, (mine, theirs) in enumerate(zip(own, deepest, strict=False), start=1):
            if mine != theirs:
                raise NnalgError(
                    f"Hidden layer {layer} would mix {theirs} and {mine}. Networks that are "
                    "stacked or added need the same activation across each layer."
                )
        for activation, _ in groupby(deepest[len(own) :]):
            _require_tunnel(part, activation, len(deepest) + 1)
    return deepest


def _require_tunnel(part: Network, activation: Activation, depth: int) -> None:
    padding = f"Padding a network from depth {part.depth} to {depth}"
    if part.is_complex and not activation.is_complex:
        raise NnalgError(
            f"{padding} would send complex values into {activation}, which is real. "
            "Apply the complex factor after stacking or adding."
        )
    if activation.tunnel_scale is not None:
        return
    if activation == "modrelu":
        raise NnalgError(
            f"{padding} needs a modrelu tunnel, which is exact only up to a bound. Pad it first: "
            f'cvnn.tunnel({depth - part.depth + 1}, "modrelu", bound=...) @ net.'
        )
    raise NnalgError(
        f"{padding} needs a tunnel, and {activation} has no exact one. Use networks of equal depth."
    )
