"""The operations that one tensor of an ONNX graph needs, and why some graphs do not import."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from textwrap import shorten
from typing import Any, NamedTuple

import numpy as np
import onnx

from nnalg.formats.importing.tensor_operations import (
    NO_ACTIVATION,
    NO_JUMP,
    NO_STATISTICS,
    NO_WINDOWS,
)
from nnalg.formats.onnx.activation_forms import COMPOUND, FormConstant, OnnxForm, X, modrelu_form
from nnalg.formats.onnx.op_rules import Operators
from nnalg.support.errors import NnalgError, brief, suggestion

_DOMAINS = ("", "ai.onnx", "ai.onnx.ml")
_SCALED = ("Mul", X, "beta")
#: Several nodes that are one method of `TensorOperations`. A string in a form names an argument.
_IDIOMS: list[tuple[str, OnnxForm, dict[str, str]]] = [
    *(("activation", form, {"name": name}) for name, form in COMPOUND.items()),
    ("modrelu", modrelu_form("numerator", "denominator"), {}),
    ("softplus", ("Where", ("Greater", X, "threshold"), X, ("Softplus", X)), {}),
    (
        "softplus",
        ("Where", ("Greater", _SCALED, "threshold"), X, ("Div", ("Softplus", _SCALED), "beta")),
        {},
    ),
    ("log_sigmoid", ("Log", ("Sigmoid", X)), {}),
]
#: What turns a classifier's scores into probabilities and labels.
_HEADS = ("Softmax", "LogSoftmax", "Hardmax", "ArgMax", "Normalizer", "ZipMap", "LinearClassifier")
_TRANSFORMS = {b"NONE": "Identity", b"LOGISTIC": "Sigmoid", b"SOFTMAX": "Softmax"}
_OBSTACLES = {
    operator: reason
    for reason, operators in {
        NO_WINDOWS: "AveragePool ConvTranspose GlobalAveragePool GlobalMaxPool MaxPool Resize "
        "GRU LSTM RNN Attention",
        NO_ACTIVATION: "Atan Celu Cos Elu Erf Gelu HardSwish Log Mish Selu Sin Softsign Swish",
        NO_STATISTICS: "GroupNormalization InstanceNormalization LayerNormalization LogSoftmax "
        "LpNormalization Normalizer RMSNormalization Softmax",
        NO_JUMP: "ArgMax ArgMin Ceil Floor Greater GreaterOrEqual If Less LessOrEqual Round Sign "
        "ThresholdedRelu QuantizeLinear DynamicQuantizeLinear TreeEnsembleClassifier "
        "TreeEnsembleRegressor",
    }.items()
    for operator in operators.split()
}


class OnnxOperation(NamedTuple):
    """How one tensor is made."""

    operator: str
    inputs: Sequence[str]
    attributes: Sequence[onnx.AttributeProto] = ()
    #: Arguments besides the attributes.
    settings: Mapping[str, Any] = {}
    #: For an idiom, the name of the argument that each input is.
    arguments: Sequence[str] = ()


class OperationGraph:
    def __init__(self, graph: onnx.GraphProto, stored: Callable[[str], np.ndarray | None]) -> None:
        """`stored` gives the initializer of a name, if there is one."""
        self._stored = stored
        self._given = [value.name for value in (*graph.input, *graph.initializer)]
        self._outputs = [value.name for value in graph.output]
        taken = {*self._given, *(name for node in graph.node for name in node.output)}
        self._makers = dict(pair for node in graph.node for pair in _operations(node, taken))

    def plan(self, name: str | None) -> tuple[str, dict[str, OnnxOperation]]:
        """The tensor that is wanted, and what makes each value that it needs, in running order."""
        if name is not None and name not in self._makers and name not in self._given:
            names = [own for own in self._makers if isinstance(own, str)]
            hint = suggestion(str(name), names) or f" Its last ones are {_listed(names[-4:])}."
            raise NnalgError(f"it has no tensor named {brief(name)}.{hint}")
        wanted = self._outputs if name is None else [name]
        found: dict[str, OnnxOperation] = {}
        pending = list(wanted)
        while pending:
            own = pending.pop()
            if self._stored(own) is None and own in self._makers and own not in found:
                found[own] = self._idiom(own) or self._makers[own]
                pending += found[own].inputs
        plan = {own: found[own] for own in self._makers if own in found}
        _require_known(list(plan.values()))
        if len(wanted) > 1:
            raise NnalgError(
                f"it has {len(wanted)} outputs, {_listed(wanted)}. Choose one with "
                f"{_as_option(wanted[0])}."
            )
        return wanted[0], plan

    def _idiom(self, name: str) -> OnnxOperation | None:
        for method, form, settings in _IDIOMS:
            bound: dict[str, str] = {}
            if self._matches(form, name, bound):
                return OnnxOperation(method, [*bound.values()], (), settings, [*bound])
        return None

    def _matches(self, form: OnnxForm, name: str, bound: dict[str, str]) -> bool:
        if isinstance(form, str):
            return bound.setdefault(form, name) == name
        if isinstance(form, FormConstant):
            if (value := self._stored(name)) is None:
                return False
            precision = np.float32 if value.dtype == np.float32 else np.float64
            return np.array_equal(value, form.array(np.dtype(precision)))
        maker = self._makers.get(name)
        if maker is None or maker.operator != form[0] or maker.attributes:
            return False
        parts = zip(form[1:], maker.inputs, strict=False)
        return len(maker.inputs) == len(form) - 1 and all(self._matches(*p, bound) for p in parts)


def _operations(node: onnx.NodeProto, taken: set[str]) -> Iterator[tuple[str, OnnxOperation]]:
    operator = str(node.op_type) if node.domain in _DOMAINS else f"{node.domain}.{node.op_type}"
    if operator == "LinearClassifier" and len(node.output) == 2:
        yield from _classifier(node, taken)
        return
    outputs = node.output[:1] if Operators.knows(operator) and operator != "Split" else node.output
    for place, name in enumerate(outputs):
        settings = {"place": place, "num_outputs": len(outputs)} if operator == "Split" else {}
        if name:
            yield name, OnnxOperation(operator, node.input, node.attribute, settings)


def _classifier(node: onnx.NodeProto, taken: set[str]) -> Iterator[tuple[str, OnnxOperation]]:
    """The file has no tensor for the scores of a linear classifier, so they get the name logits."""
    given = {attribute.name: attribute for attribute in node.attribute}
    absent = onnx.AttributeProto(s=b"NONE")
    logits = f"{node.output[1]}_logits" if "logits" in taken else "logits"
    taken.add(logits)
    rows = len(given.get("intercepts", absent).floats)
    linear = [given[name] for name in ("coefficients", "intercepts") if name in given]
    yield logits, OnnxOperation("LinearRegressor", node.input, linear, {"targets": rows})
    yield node.output[0], OnnxOperation("ArgMax", [logits])
    # From one score, runtimes make two in ways of their own.
    transform = _TRANSFORMS.get(given.get("post_transform", absent).s) if rows > 1 else None
    yield node.output[1], OnnxOperation(transform or "LinearClassifier", [logits])


def _require_known(plan: list[OnnxOperation]) -> None:
    places = [
        i for i, own in enumerate(plan) if not (own.arguments or Operators.knows(own.operator))
    ]
    if not places:
        return
    others = [plan[place].operator for place in places]
    is_last = not any(own.operator in ("Gemm", "MatMul") for own in plan[places[0] :])
    if is_last and set(others) <= {*_HEADS} and plan[places[0]].inputs:
        head = next(
            (own for own in ("Softmax", "LogSoftmax") if own in others), "a choice of label"
        )
        raise NnalgError(
            f"it ends in {head}, which no network computes exactly. For the logits or scores "
            f"before it, pass {_as_option(plan[places[0]].inputs[0])}."
        )
    others = [own for own in others if own not in _HEADS] or others
    reason = _OBSTACLES.get(others[0], "nnalg has no rule for that operator.")
    alike = dict.fromkeys(own for own in others if _OBSTACLES.get(own) == _OBSTACLES.get(others[0]))
    rest = dict.fromkeys(own for own in others if own not in alike)
    also = f" Nor does it read {_listed([*rest])}." if rest else ""
    raise NnalgError(f"it uses {_listed([*alike])}, and {reason}{also}")


def _listed(names: Sequence[str]) -> str:
    return shorten(", ".join(map(str, names)), 120, placeholder=" ...")


def _as_option(name: str) -> str:
    shown = " ".join(str(name).split())[:200]
    return f'name="{shown}" (in a command, --name "{shown}")'
