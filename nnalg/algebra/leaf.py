"""The node that holds explicit layers."""

from collections.abc import Iterable, Sequence
from typing import Any

from nnalg.algebra.activations import Activations, read_activation
from nnalg.algebra.affine import Affine
from nnalg.algebra.network import Change, Network
from nnalg.algebra.written_arrays import read_layer
from nnalg.support.errors import NnalgError, brief


class Leaf(Network):
    """Explicit layers: `Leaf([(W1, b1), (W2, b2)])`, each W of shape (outputs, inputs).

    `activation` is a name, or a list with one for each hidden layer.
    """

    maps: tuple[Affine, ...]
    between: Activations

    def __init__(self, layers: Iterable[Any], activation: Any = "relu") -> None:
        maps = _read_layers(layers)
        if isinstance(activation, list | tuple):
            between = tuple(map(read_activation, activation))
        else:
            between = (read_activation(activation),) * (len(maps) - 1)
        if len(between) != len(maps) - 1:
            raise NnalgError(
                f"Leaf has {len(maps) - 1} hidden layers but {len(between)} activations. "
                "Give one name, or one for each hidden layer."
            )
        is_complex = False
        for layer, kind in zip(maps, between, strict=False):
            is_complex |= layer.is_complex or kind.is_complex
            if is_complex and not kind.is_complex:
                raise NnalgError(
                    f"Complex values would enter {kind}, which is real. Use a complex activation, "
                    'such as activation="modrelu" or "cardioid".'
                )
        self._set(
            maps=maps,
            between=between,
            input_dim=maps[0].columns,
            output_dim=maps[-1].rows,
            depth=len(maps),
            kinds=frozenset(between),
            is_complex=is_complex or maps[-1].is_complex,
            _hash=hash((maps, between)),
        )
        self._note_scalars(*(term for layer in maps for term in layer.symbolic_terms))

    @property
    def label(self) -> tuple[tuple[Affine, ...], Activations]:
        return self.maps, self.between

    @classmethod
    def assemble(cls, label: Any, parts: Sequence[Network]) -> Network:
        return cls(*label)

    def changed_label(self, change: Change) -> tuple[tuple[Affine, ...], Activations]:
        return tuple(layer.mapped(change) for layer in self.maps), self.between

    def merge_activations(self, parts: list[Activations]) -> Activations:
        return self.between


def _read_layers(layers: Any) -> tuple[Affine, ...]:
    given = list(layers) if isinstance(layers, Iterable) else []
    if not given:
        raise NnalgError(f"Leaf needs a list of (W, b) pairs, not {brief(layers)}.")
    maps: list[Affine] = []
    for number, layer in enumerate(given, start=1):
        if not isinstance(layer, Affine):
            if not isinstance(layer, list | tuple) or len(layer) != 2:
                raise NnalgError(f"Layer {number} must be a pair (W, b), not {brief(layer)}.")
            layer = read_layer(layer[0], layer[1], f"layer {number}")
        if maps and layer.columns != maps[-1].rows:
            raise NnalgError(
                f"Dimensions {layer.columns} and {maps[-1].rows} do not match: layer {number} "
                f"takes {layer.columns} but layer {number - 1} gives {maps[-1].rows}. "
                "Each W has shape (outputs, inputs)."
            )
        maps.append(layer)
    return tuple(maps)
