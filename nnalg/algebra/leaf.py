"""The node that holds explicit layers."""

from collections.abc import Iterable, Sequence
from typing import Any

from nnalg.algebra.layers.activations import (
    Activations,
    LayerActivation,
    is_complex_layer,
    kinds_in,
    layer_activation,
    read_activation,
)
from nnalg.algebra.layers.affine import Affine
from nnalg.algebra.layers.written_arrays import read_layer
from nnalg.algebra.network import Change, Network
from nnalg.support.errors import NnalgError, brief, plural


class Leaf(Network):
    """Explicit layers: `Leaf([(W1, b1), (W2, b2)])`, each W of shape (outputs, inputs).

    `activation` is a name, or a list with an entry for each hidden layer. An entry is a name, or a
    list with one for each neuron.
    """

    maps: tuple[Affine, ...]
    between: Activations

    def __init__(self, layers: Iterable[Any], activation: Any = "relu") -> None:
        maps = _read_layers(layers)
        is_listed = isinstance(activation, list | tuple)
        given = activation if is_listed else [read_activation(activation)] * (len(maps) - 1)
        if len(given) != len(maps) - 1:
            raise NnalgError(
                f"Leaf has {len(maps) - 1} hidden layers but {len(given)} activations. "
                "Give one name, or one for each hidden layer."
            )
        between = tuple(map(_read_layer_activation, given, maps, range(1, len(maps))))
        is_complex = False
        for layer, kind in zip(maps, between, strict=False):
            is_complex |= layer.is_complex or is_complex_layer(kind)
            if is_complex and not is_complex_layer(kind):
                raise NnalgError(
                    f"Complex values would enter {kinds_in(kind)[0]}, which is real. Use a complex "
                    'activation, such as activation="modrelu" or "cardioid".'
                )
        self._set(
            maps=maps,
            between=between,
            input_dim=maps[0].columns,
            output_dim=maps[-1].rows,
            depth=len(maps),
            kinds=frozenset().union(*map(kinds_in, set(between))),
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


def _read_layer_activation(given: Any, layer: Affine, number: int) -> LayerActivation:
    if not isinstance(given, list | tuple):
        return read_activation(given)
    if len(given) != layer.rows:
        raise NnalgError(
            f"Hidden layer {number} has {plural(layer.rows, 'neuron')} but "
            f"{plural(len(given), 'activation')}. Give one name, or one for each neuron."
        )
    activation = layer_activation([*map(read_activation, given)])
    if len(kinds := kinds_in(activation)) > 1 and any(kind.is_complex for kind in kinds):
        raise NnalgError(
            f"Hidden layer {number} would mix {' and '.join(map(str, kinds))}. "
            "A complex activation needs a layer to itself."
        )
    return activation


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
