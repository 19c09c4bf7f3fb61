"""Sending values through an expression. A `Machine` says what the values are.

Padding is skipped, since a tunnel is the identity. A subtree that meets the very same values again
runs once, which is what makes a sum of powers cost no more than its highest power.
"""

from abc import ABC, abstractmethod
from collections.abc import Generator, Sequence
from typing import Any

from nnalg.algebra.construction import Construction
from nnalg.algebra.flattening import flat_form
from nnalg.algebra.layers.activations import Activation, LayerActivation, neuron_groups
from nnalg.algebra.layers.affine import Affine
from nnalg.algebra.leaf import Leaf
from nnalg.algebra.network import Network
from nnalg.algebra.nodes import Compose, Scale, Stack, Sum
from nnalg.support import limits
from nnalg.support.clock import spend

Values = tuple[Any, ...]
_Visit = Generator[tuple[Network, Values], Values, Values]
_WORK_PER_NODE = 5e-6


class Machine(ABC):
    def affine(self, layer: Affine, values: Values) -> Sequence[Any]:
        return layer.apply(values)

    @abstractmethod
    def activate(self, activation: Activation, values: Values) -> Sequence[Any]: ...

    def shortcut(self, node: Network, values: Values) -> Sequence[Any] | None:
        """The outputs of a leaf, or of a construction with closed forms, by a quicker way."""
        return None

    def run(self, net: Network, inputs: Sequence[Any]) -> Values:
        # Each entry keeps its inputs alive, so that no other values can take their ids.
        known: dict[tuple[Network, tuple[int, ...]], tuple[Values, Values]] = {}
        pending: list[tuple[Any, Values, _Visit]] = []
        request: tuple[Network, Values] | None = (net, tuple(inputs))
        result: Any = None
        # Equal constructions become one object, which expands its definition once.
        shared: dict[Network, Network] = {}
        while True:
            spend(_WORK_PER_NODE)
            if request is not None:
                node, values = request
                node = shared.setdefault(node, node) if isinstance(node, Construction) else node
                key = (node, tuple(map(id, values)))
                if key in known:
                    result = known[key][1]
                else:
                    limits.require(node.output_dim, limits.WIDTH, "values side by side")
                    limits.require(len(known), limits.EVALUATION_STEPS, "steps to evaluate")
                    pending.append((key, values, self._visit(node, values)))
                    result = None
            key, values, visit = pending[-1]
            try:
                request = visit.send(result)
            except StopIteration as finished:
                request, result = None, finished.value
                known[key] = values, result
                pending.pop()
                if not pending:
                    return tuple(result)

    def _visit(self, node: Network, values: Values) -> _Visit:
        if (flat := flat_form(node)) is not None:
            return (yield flat, values)
        if isinstance(node, Compose):
            for part in reversed(node.parts):
                values = yield part, values
            return values
        if isinstance(node, Stack | Sum):
            outputs: list[Any] = []
            start = 0
            for part in node.parts:
                outputs += yield part, values[start : start + part.input_dim]
                start += part.input_dim if isinstance(node, Stack) else 0
            return (
                self._map(node.adder, tuple(outputs)) if isinstance(node, Sum) else tuple(outputs)
            )
        if isinstance(node, Scale):
            if node.of_input:
                return (yield node.net, self._map(node.map, values))
            return self._map(node.map, (yield node.net, values))
        if isinstance(node, Construction):
            if not node.has_closed_forms:
                return (yield node.unfolded(), values)
            if (copies := node.route(values)) is not None:
                return copies
        if (direct := self.shortcut(node, values)) is not None:
            return tuple(direct)
        if not isinstance(node, Leaf):
            return (yield node.unfolded(), values)
        for layer, activation in zip(node.maps, node.between, strict=False):
            values = self.activate_layer(activation, self._map(layer, values))
        return self._map(node.maps[-1], values)

    def activate_layer(self, layer: LayerActivation, values: Values) -> Values:
        if not isinstance(layer, tuple):
            return tuple(self.activate(layer, values))
        results: dict[int, Any] = {}
        for kind, positions in neuron_groups(layer, len(values)).items():
            own = self.activate(kind, tuple(values[position] for position in positions))
            results.update(zip(positions, own, strict=True))
        return tuple(results[position] for position in range(len(values)))

    def _map(self, layer: Affine, values: Values) -> Values:
        spend(_WORK_PER_NODE)
        if layer.selection is not None:
            return tuple(values[position] for position in layer.selection)
        return tuple(self.affine(layer, values))
