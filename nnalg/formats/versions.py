"""The version of the file formats. Every release reads all earlier versions."""

from collections.abc import Mapping

from nnalg.algebra.layers.activations import ModReLU
from nnalg.algebra.layers.layering import has_mixed_layer
from nnalg.algebra.network import Network
from nnalg.support.errors import NnalgError, brief

NEWEST = 2
#: How `.nnx` text starts, in a file or in a note. Its version follows.
HEADER = "# nnalg format "


def needed(*are_new: bool) -> int:
    """The version of a file: 1, so that the first release opens it, unless something is new."""
    return 2 if any(are_new) else 1


def has_new_activation(net: Network) -> bool:
    """Version 1 has one activation for a layer, and modReLU with b = -1."""
    return has_mixed_layer(net) or any(isinstance(k, ModReLU) and k.b != -1 for k in net.kinds)


def of_weights(net: Network, notes: Mapping[str, str]) -> int:
    """The version of a `.npz` or `.onnx` file."""
    return needed(has_new_activation(net), *(n.startswith(f"{HEADER}2") for n in notes.values()))


def require_readable(version: str) -> None:
    if version in map(str, range(1, NEWEST + 1)):
        return
    if version.isdecimal() and version.strip("0"):
        raise NnalgError(
            f"it has format version {version[:20]}, and this nnalg reads up to version {NEWEST}. "
            "Upgrade nnalg to open it."
        )
    raise NnalgError(f"its format version is {brief(version)}, so it is damaged. Save it again.")
