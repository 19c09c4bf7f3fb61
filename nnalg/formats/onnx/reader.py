"""Reading a fully connected network from ONNX, by tracing one input through its graph."""

import math
from contextlib import suppress
from pathlib import Path
from textwrap import shorten
from typing import Any, NamedTuple

import numpy as np
import onnx
from google.protobuf.message import DecodeError  # type: ignore[import-untyped]
from onnx import helper, numpy_helper

from nnalg.algebra.activations import BUILT_IN, Activation
from nnalg.algebra.affine import Affine
from nnalg.algebra.leaf import Leaf
from nnalg.algebra.network import Network
from nnalg.formats import pairs, versions
from nnalg.formats.chain import ChainStep, chained
from nnalg.formats.onnx.activation_forms import COMPOUND, FormConstant, OnnxForm, X
from nnalg.formats.onnx.op_rules import ADVICE, OnnxValue, Operators
from nnalg.formats.onnx.tracing import NotABatch, Traced
from nnalg.support import limits
from nnalg.support.errors import NnalgError, brief

# What NumPy and onnx raise on tensors and attributes that break the specification.
_MALFORMED = (
    *(ArithmeticError, AttributeError, LookupError, OSError, TypeError, ValueError),
    onnx.checker.ValidationError,
)
_DOMAINS = ("", "ai.onnx", "ai.onnx.ml")


class _Compound(NamedTuple):
    """Several nodes that together are one activation."""

    activation: str
    source: str


def read_onnx(data: bytes, folder: Path) -> tuple[Network, dict[str, str]]:
    """The network that the weights define, and nnalg's own notes in the metadata."""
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
            steps, input_dim = _GraphReader(model.graph, folder).steps()
            return _network(steps, input_dim, notes.get("values") == "pairs"), notes
    raise NnalgError("it is not an ONNX model, or it is cut short. Export or download it again.")


def _network(steps: list[ChainStep], input_dim: int, in_pairs: bool) -> Network:
    activations = [step for step in steps if isinstance(step, Activation)]
    has_complex_activation = any(kind.is_complex for kind in activations)
    if not in_pairs and not has_complex_activation:
        return chained(steps, input_dim)
    relu = BUILT_IN["relu"]
    real = chained([step if isinstance(step, Affine) else relu for step in steps], input_dim)
    if isinstance(real, Leaf) and (layers := pairs.from_pairs(real.maps, activations)):
        return Leaf(layers, activations)
    if has_complex_activation:
        raise pairs.not_complex_linear()
    return chained(steps, input_dim)


class _GraphReader:
    def __init__(self, graph: onnx.GraphProto, folder: Path) -> None:
        limits.require(len(graph.node), limits.ONNX_NODES, "nodes")
        self._folder, self._stored = folder, 0
        self._tensors = {tensor.name: tensor for tensor in graph.initializer}
        self._producers = {name: node for node in graph.node for name in node.output[:1]}
        self._order = {name: position for position, name in enumerate(self._producers)}
        self._constants: dict[str, np.ndarray] = {}
        inputs = [value for value in graph.input if value.name not in self._tensors]
        self._plan = self._needed([value.name for value in graph.output])
        self._refuse_other_operators()
        for side, values in (("input", inputs), ("output", graph.output)):
            if len(values) != 1:
                raise NnalgError(f"it has {len(values)} {side}s. Export it with one {side} tensor.")
        self._input, self._output = inputs[0], graph.output[0]
        self._attributes = {
            name: self._read_attributes(node)
            for name, node in self._plan.items()
            if not isinstance(node, _Compound)
        }

    def steps(self) -> tuple[list[ChainStep], int]:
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

    def _trace(self, operators: Operators) -> list[ChainStep]:
        values: dict[str, OnnxValue] = {"": None, **self._constants}
        values[self._input.name] = operators.input
        for name, node in self._plan.items():
            try:
                if isinstance(node, _Compound):
                    values[name] = operators.activation(node.activation, values[node.source])
                    continue
                inputs = [values[source] for source in node.input]
                with np.errstate(all="ignore"):
                    values[name] = operators.run(node.op_type, inputs, self._attributes[name])
            except NnalgError as error:
                raise type(error)(f"{_place(name, node)}: {error}") from None
            except _MALFORMED as error:
                raise _malformed(_place(name, node), error) from None
        result = values.get(self._output.name)
        if not isinstance(result, Traced) or not result.indices.size:
            raise NnalgError("its output does not depend on its input, so it is not a network.")
        return [*operators.picked(result, result.indices).steps()][::-1]

    def _needed(self, outputs: list[str]) -> dict[str, Any]:
        """What makes each value that the outputs need, in running order."""
        found: dict[str, Any] = {}
        pending = list(outputs)
        while pending:
            name = pending.pop()
            if name in self._tensors:
                self._constant(name)
            elif name in self._producers and name not in found:
                node = found[name] = self._compound(name) or self._producers[name]
                pending += [node.source] if isinstance(node, _Compound) else node.input
        return {name: found[name] for name in sorted(found, key=self._order.__getitem__)}

    def _refuse_other_operators(self) -> None:
        others = {}
        for node in self._plan.values():
            if isinstance(node, _Compound):
                continue
            name = str(node.op_type)
            if node.domain not in _DOMAINS:
                others[f"{node.domain}.{name}"] = ""
            elif not Operators.knows(name):
                others[name] = ADVICE.get(name, "")
        if others:
            names = shorten(", ".join(others), 120, placeholder=" ...")
            raise NnalgError(
                f"it uses {names}, and only fully connected networks import. "
                f"{max(others.values())}".strip()
            )

    def _compound(self, name: str) -> _Compound | None:
        for activation, form in COMPOUND.items():
            bound: dict[str, str] = {}
            if self._matches(form, name, bound):
                return _Compound(activation, bound[X])
        return None

    def _matches(self, form: OnnxForm, name: str, bound: dict[str, str]) -> bool:
        if form == X:
            return bound.setdefault(X, name) == name
        if isinstance(form, FormConstant):
            if name not in self._tensors:
                return False
            value = self._constant(name)
            precision = np.float32 if value.dtype == np.float32 else np.float64
            return np.array_equal(value, form.array(np.dtype(precision)))
        node = self._producers.get(name)
        if node is None or node.op_type != form[0] or node.domain or node.attribute:
            return False
        parts = zip(form[1:], node.input, strict=False)
        return len(node.input) == len(form) - 1 and all(self._matches(*p, bound) for p in parts)

    def _constant(self, name: str) -> np.ndarray:
        if name not in self._constants:
            self._constants[name] = self._array(self._tensors[name])
        return self._constants[name]

    def _read_attributes(self, node: onnx.NodeProto) -> dict[str, Any]:
        try:
            values = {entry.name: helper.get_attribute_value(entry) for entry in node.attribute}
        except _MALFORMED as error:
            raise _malformed(_place(node.output[0], node), error) from None
        return {
            name: self._array(value) if isinstance(value, onnx.TensorProto) else value
            for name, value in values.items()
        }

    def _array(self, tensor: onnx.TensorProto) -> np.ndarray:
        place = f"the tensor {brief(tensor.name)}"
        try:
            entries = self._stored + math.prod(tensor.dims)
            limits.require(entries, limits.ONNX_ENTRIES, "weights")
            if tensor.data_location == onnx.TensorProto.EXTERNAL:
                self._require_inside_folder(tensor)
            values = numpy_helper.to_array(tensor, str(self._folder))
            if tensor.data_type == onnx.TensorProto.BFLOAT16:
                values = values.astype(np.float32)
        except _MALFORMED as error:
            raise _malformed(place, error) from None
        self._stored += values.size
        return values

    def _require_inside_folder(self, tensor: onnx.TensorProto) -> None:
        for location in (entry.value for entry in tensor.external_data if entry.key == "location"):
            file = (self._folder / location).resolve()
            if not file.is_relative_to(self._folder.resolve()):
                raise NnalgError(
                    f"it points at external data outside its own folder, {brief(location)}. "
                    "Save the weights inside the model, or beside it."
                )
            if not file.is_file():
                raise NnalgError(
                    f"its weights file {brief(location)} is missing. Put it beside it."
                )
            limits.require(file.stat().st_size, limits.DENSE_BYTES, "bytes of external data")


def _place(name: str, node: Any) -> str:
    operator = node.activation if isinstance(node, _Compound) else node.op_type
    return f"the {operator} node that makes {brief(name, 40)}"


def _malformed(place: str, error: Exception) -> NnalgError:
    return NnalgError(f"{place} is malformed ({brief(error, 100)}). Export the model again.")
