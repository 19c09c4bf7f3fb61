"""Writing ONNX: one Gemm for each layer, in the form that verifiers and OMLT read."""

from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from nnalg.algebra.layers.activations import LayerActivation, kinds_in
from nnalg.algebra.layers.affine import Affine
from nnalg.algebra.network import Network
from nnalg.formats import pairs, versions
from nnalg.formats.onnx.activation_forms import FormConstant, OnnxForm, X, form
from nnalg.support import limits
from nnalg.support.errors import LimitError
from nnalg.support.version import __version__

OPSET, IR_VERSION = 17, 8
_BYTES_FOR_A_LAYER = 1024


def require_fit(net: Network, dtype: np.dtype, notes: Mapping[str, str]) -> None:
    """Refuse, without lowering, what an ONNX file cannot hold."""
    for kind in net.kinds:
        form(kind, dtype)
    floats = net.params
    if net.is_complex:
        widths = pairs.paired_widths(net.layers, net.activations)
        floats = sum((inputs + 1) * outputs for inputs, outputs in pairwise(widths))
    size = floats * dtype.itemsize + net.depth * _BYTES_FOR_A_LAYER + sum(map(len, notes.values()))
    if size > limits.ONNX_BYTES:
        raise LimitError(
            f"As ONNX, the {net.params:,} dense parameters of {net.outline()} would take "
            f"{size // 2**20:,} MiB, and the format allows 2 GiB. Save to .npz, which leaves out "
            "zeros, or to .nnx."
        )


def onnx_bytes(
    net: Network, layers: Sequence[Affine], dtype: np.dtype, notes: Mapping[str, str]
) -> bytes:
    activations = net.activations
    metadata = {"format": str(versions.of_weights(net, notes)), **notes}
    if net.is_complex:
        layers, metadata["values"] = pairs.to_pairs(layers, activations), "pairs"
    model = helper.make_model(
        helper.make_graph([], "nnalg", [], []),
        ir_version=IR_VERSION,
        opset_imports=[helper.make_opsetid("", OPSET)],
        producer_name="nnalg",
        producer_version=__version__,
    )
    helper.set_model_props(model, {f"nnalg.{key}": text for key, text in metadata.items()})
    graph, value = _GraphWriter(model.graph, dtype), "input"
    for index, layer in enumerate(layers):
        is_last = index == len(activations)
        weights = graph.constant(f"W{index}", layer.dense().astype(dtype, copy=False))
        bias = graph.constant(f"b{index}", layer.bias.astype(dtype))
        output = "output" if is_last else None
        value = graph.node("Gemm", [value, weights, bias], output, alpha=1.0, beta=1.0, transB=1)
        if not is_last:
            value = graph.activated(value, activations[index])
    element = helper.np_dtype_to_tensor_dtype(dtype)
    for ends, name, width in (
        (model.graph.input, "input", layers[0].columns),
        (model.graph.output, "output", layers[-1].rows),
    ):
        ends.append(helper.make_tensor_value_info(name, element, ["batch", width]))
    data: bytes = model.SerializeToString()
    return data


class _GraphWriter:
    def __init__(self, graph: onnx.GraphProto, dtype: np.dtype) -> None:
        self._graph, self._dtype = graph, dtype

    def constant(self, name: str, values: np.ndarray) -> str:
        self._graph.initializer.append(numpy_helper.from_array(values, name))
        return name

    def node(self, operator: str, inputs: list[str], output: str | None, **settings: Any) -> str:
        name = f"{operator}_{len(self._graph.node)}"
        output = output or f"{name}_output"
        self._graph.node.append(helper.make_node(operator, inputs, [output], name, **settings))
        return output

    def activated(self, value: str, layer: LayerActivation) -> str:
        """Each activation of the layer runs on all neurons, and `Where` keeps it for its own."""
        first, *others = kinds_in(layer)
        result = self.emit(form(first, self._dtype), {X: value})
        for kind in others:
            assert isinstance(layer, tuple)
            mask = np.array([own == kind for own in layer])
            chosen = self.constant(f"mask_{len(self._graph.initializer)}", mask)
            own = self.emit(form(kind, self._dtype), {X: value})
            result = self.node("Where", [chosen, own, result], None)
        return result

    def emit(self, part: OnnxForm, names: dict[OnnxForm, str]) -> str:
        """The name of the form's value. `names` holds the parts that exist already."""
        if part not in names:
            if isinstance(part, FormConstant):
                name = f"constant_{len(self._graph.initializer)}"
                names[part] = self.constant(name, part.array(self._dtype))
            else:
                inputs = [self.emit(argument, names) for argument in part[1:]]
                settings = {"alpha": 0.01} if part[0] == "LeakyRelu" else {}
                names[part] = self.node(part[0], inputs, None, **settings)
        return names[part]
