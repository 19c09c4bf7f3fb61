"""Reading a fully connected network from ONNX, by tracing one input through its graph."""

import math
import os
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from google.protobuf.message import DecodeError  # type: ignore[import-untyped]
from onnx import helper, numpy_helper

from nnalg.algebra.layers.activations import RELU, Activation, is_complex_layer
from nnalg.algebra.layers.affine import Affine
from nnalg.algebra.leaf import Leaf
from nnalg.algebra.network import Network
from nnalg.formats import pairs, versions
from nnalg.formats.importing.chain import ChainStep, chained
from nnalg.formats.importing.tensor_operations import Tensor
from nnalg.formats.importing.tracing import NotABatch, Traced
from nnalg.formats.onnx.op_rules import Operators
from nnalg.formats.onnx.operation_graph import OnnxOperation, OperationGraph
from nnalg.support import limits
from nnalg.support.errors import NnalgError, brief

# What NumPy and onnx raise on tensors and attributes that break the specification.
_MALFORMED = (
    *(ArithmeticError, AttributeError, LookupError, OSError, TypeError, ValueError),
    onnx.checker.ValidationError,
)


def read_onnx(data: bytes, path: Path, name: str | None = None) -> tuple[Network, dict[str, str]]:
    """The network up to a tensor, by default the output; and nnalg's own notes about it."""
    model = onnx.ModelProto()
    with suppress(DecodeError):
        model.ParseFromString(data)
        if model.graph.output and model.opset_import:
            notes = {
                entry.key.removeprefix("nnalg."): entry.value
                for entry in model.metadata_props
                if isinstance(entry.key, str) and isinstance(entry.value, str)
                if entry.key.startswith("nnalg.")
            }
            versions.require_readable(notes.get("format", "1"))
            steps, input_dim = _GraphReader(model.graph, path, name).steps()
            net = _network(steps, input_dim, notes.get("values") == "pairs")
            return net, notes if name in (None, model.graph.output[0].name) else {}
    raise NnalgError("it is not an ONNX model, or it is cut short. Export or download it again.")


def _network(steps: list[ChainStep | Network], input_dim: int, in_pairs: bool) -> Network:
    activations = [step for step in steps if isinstance(step, Activation | tuple)]
    kinds = [kind for step in steps if isinstance(step, Network) for kind in step.kinds]
    has_complex_activation = any(map(is_complex_layer, [*activations, *kinds]))
    if not in_pairs and not has_complex_activation:
        return chained(steps, input_dim)
    real = chained([s if isinstance(s, Affine | Network) else RELU for s in steps], input_dim)
    if isinstance(real, Leaf) and (layers := pairs.from_pairs(real.maps, activations)):
        return Leaf(layers, activations)
    if has_complex_activation:
        raise pairs.not_complex_linear()
    return chained(steps, input_dim)


class _GraphReader:
    def __init__(self, graph: onnx.GraphProto, path: Path, name: str | None) -> None:
        limits.require(len(graph.node), limits.ONNX_NODES, "nodes")
        self._path, self._stored = path, 0
        self._tensors = {tensor.name: tensor for tensor in graph.initializer}
        self._constants: dict[str, np.ndarray] = {}
        self._output, self._plan = OperationGraph(graph, self._constant).plan(name)
        read = {self._output, *(source for own in self._plan.values() for source in own.inputs)}
        inputs = [value for value in graph.input if value.name not in self._tensors]
        inputs = [value for value in inputs if value.name in read] or inputs
        if len(inputs) != 1:
            raise NnalgError(
                f"it has {len(inputs)} inputs. Export it with one input tensor, which it may split."
            )
        self._input = inputs[0]
        self._attributes = {own: self._read_attributes(own) for own in self._plan}

    def steps(self) -> tuple[list[ChainStep | Network], int]:
        """The steps in running order, and the number of inputs."""
        if not self._input.type.tensor_type.HasField("shape"):
            raise NnalgError("its input has no shape. Export it with an example input.")
        sizes = [axis.dim_value for axis in self._input.type.tensor_type.shape.dim]
        limits.require(len(sizes), 16, "axes in the input")
        shape = [max(size, 1) for size in sizes]  # A dynamic axis has no size.
        # An exporter fixes the batch at the size of the example, unless it is told otherwise. So
        # the batch is the first axis that has size 1, or along which the model is one function.
        needs_dense_layer = len(shape) == 1 or shape != sizes  # Else those may be the features.
        for axis in range([*shape, 1].index(1)):
            operators = Operators(shape, axis, self._stored)
            with suppress(NotABatch):
                steps = self._trace(operators)
                if operators.has_dense_layer or not needs_dense_layer:
                    return steps, operators.input_dim
        operators = Operators(shape, None, self._stored)
        return self._trace(operators), operators.input_dim

    def _trace(self, operators: Operators) -> list[ChainStep | Network]:
        values: dict[str, Tensor] = {"": None, **self._constants}
        values[self._input.name] = operators.input
        for name, operation in self._plan.items():
            try:
                inputs = [values[source] for source in operation.inputs]
                with np.errstate(all="ignore"):
                    values[name] = _run(operators, operation, inputs, self._attributes[name])
            except NnalgError as error:
                raise type(error)(f"{_place(name, operation)}: {error}") from None
            except _MALFORMED as error:
                raise _malformed(_place(name, operation), error) from None
        result = values.get(self._output)
        if not isinstance(result, Traced) or not result.indices.size:
            raise NnalgError("its output does not depend on its input, so it is not a network.")
        return operators.steps_to(result)

    def _constant(self, name: str) -> np.ndarray | None:
        if name in self._tensors and name not in self._constants:
            self._constants[name] = self._array(self._tensors[name])
        return self._constants.get(name)

    def _read_attributes(self, name: str) -> dict[str, Any]:
        operation = self._plan[name]
        try:
            values = {own.name: helper.get_attribute_value(own) for own in operation.attributes}
        except _MALFORMED as error:
            raise _malformed(_place(name, operation), error) from None
        self._stored += sum(len(own.floats) for own in operation.attributes)
        return {
            name: self._array(value) if isinstance(value, onnx.TensorProto) else value
            for name, value in values.items()
        } | dict(operation.settings)

    def _array(self, tensor: onnx.TensorProto) -> np.ndarray:
        place = f"the tensor {brief(tensor.name)}"
        try:
            entries = self._stored + math.prod(tensor.dims)
            limits.require(entries, limits.ONNX_ENTRIES, "weights")
            folder = self._path.parent
            for entry in tensor.external_data:
                if entry.key == "location" and tensor.data_location == onnx.TensorProto.EXTERNAL:
                    file = _data_file(self._path, entry.value)
                    folder, entry.value = file.parent, file.name
            values = numpy_helper.to_array(tensor, str(folder))
            if tensor.data_type == onnx.TensorProto.BFLOAT16:
                values = values.astype(np.float32)
        except _MALFORMED as error:
            raise _malformed(place, error) from None
        self._stored += values.size
        return values


def _data_file(model: Path, location: str) -> Path:
    """It is in the model's folder, or both are links from there into one folder, as in a cache."""
    folder, named = model.parent.resolve(), model.parent / location
    file = Path(os.path.realpath(named))
    is_linked = (
        Path(os.path.realpath(named.parent)) == folder and file.parent == model.resolve().parent
    )
    if not (file.is_relative_to(folder) or is_linked):
        raise NnalgError(
            f"it points at external data outside its own folder, {brief(location)}. "
            "Save the weights inside the model, or beside it."
        )
    if not file.is_file():
        raise NnalgError(f"its weights file {brief(location)} is missing. Put it beside it.")
    limits.require(file.stat().st_size, limits.DENSE_BYTES, "bytes of external data")
    return file


def _run(
    operators: Operators, operation: OnnxOperation, inputs: list[Tensor], attributes: dict[str, Any]
) -> Tensor:
    if not operation.arguments:
        return operators.run(operation.operator, inputs, attributes)
    named = dict(zip(operation.arguments, inputs, strict=True))
    return getattr(operators, operation.operator)(**named, **attributes)


def _place(name: str, operation: OnnxOperation) -> str:
    operator = operation.settings.get("name", operation.operator)
    return f"the {operator} node that makes {brief(name, 40)}"


def _malformed(place: str, error: Exception) -> NnalgError:
    return NnalgError(f"{place} is malformed ({brief(error, 100)}). Export the model again.")
