"""What each ONNX operator does. To import another one, add a method with its name."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
from onnx import TensorProto, helper

from nnalg.algebra.activations import BUILT_IN
from nnalg.formats.chain import finite, leaky_steps, normalising_factors
from nnalg.formats.onnx.activation_forms import OPERATORS
from nnalg.formats.onnx.tracing import Traced, Tracer
from nnalg.scalars import exact
from nnalg.support.errors import NnalgError

OnnxValue = Any  # a `Traced` tensor, or a constant as a NumPy array
#: What to try in place of an operator that does not import.
ADVICE = dict.fromkeys(
    ["Softmax", "LogSoftmax"], "Export the model without its last step, so that it gives logits."
)
_ACTIVATIONS = {operator: name for name, operator in OPERATORS.items()}
_exactly = np.frompyfunc(exact.from_float, 1, 1)


class Operators(Tracer):
    """Each method named after an operator takes its inputs, and its attributes as keywords.

    It builds its result with `dense`, `scaled`, `picked`, `activated`, `moved` or other operators.
    """

    @classmethod
    def knows(cls, operator: str) -> bool:
        return operator in _ACTIVATIONS or (operator[:1].isupper() and operator in vars(cls))

    def run(self, operator: str, inputs: list[OnnxValue], attributes: dict[str, Any]) -> OnnxValue:
        if operator in _ACTIVATIONS:
            return self.activation(_ACTIVATIONS[operator], *inputs, **attributes)
        result = getattr(self, operator)(*inputs, **attributes)
        return result if isinstance(result, Traced) else np.asarray(result)

    # Activations

    def activation(self, name: str, x: OnnxValue) -> Traced:
        if BUILT_IN[name].is_complex:  # It takes neighbours in the tensor as pairs.
            x = self.scaled(_traced(x))
        return self.activated(_traced(x), lambda _: [BUILT_IN[name]])

    def LeakyRelu(self, x: OnnxValue, alpha: float = 0.01) -> Traced:
        return self.activated(_traced(x), lambda width: leaky_steps(alpha, width))

    # Dense layers

    def MatMul(self, a: OnnxValue, b: OnnxValue) -> Traced:
        if isinstance(a, Traced):
            return self.dense(a, _weights(b).T)
        if len(_traced(b).shape) == 1:
            return self.dense(b, _weights(a))
        product = self.dense(_transposed(b), _weights(a))
        return _transposed(product) if a.ndim > 1 else product

    def Gemm(
        self,
        a: OnnxValue,
        b: OnnxValue,
        c: OnnxValue = None,
        alpha: float = 1.0,
        beta: float = 1.0,
        transA: int = 0,
        transB: int = 0,
        broadcast: int = 1,
    ) -> Traced:
        a, b = (self.Transpose(m) if turned else m for m, turned in ((a, transA), (b, transB)))
        product = self.MatMul(a, b)
        if alpha != 1:
            product = self.scaled(product, factors=_weights(alpha))
        if c is None:
            return product
        offsets = _weights(c) if beta == 1 else _exactly(_weights(c)) * _exactly(_weights(beta))
        return self.scaled(product, offsets=offsets)

    def Conv(
        self, x: OnnxValue, kernel: OnnxValue, bias: OnnxValue = None, **settings: Any
    ) -> Traced:
        shape, kernel = _traced(x).shape, _weights(kernel)
        pads_to_same = settings.get("auto_pad", b"").startswith(b"SAME")
        if np.any(settings.get("pads", 0)) or (pads_to_same and math.prod(kernel.shape[2:]) > 1):
            raise NnalgError("it pads its input, and a Conv with padding is not a dense layer.")
        if settings.get("group", 1) != 1 or kernel.shape[1:] != shape[1:]:
            raise NnalgError("it slides over its input. Only a Conv that is a dense layer imports.")
        y = self.dense(self.Flatten(x), kernel.reshape(len(kernel), -1))
        y = y if bias is None else self.scaled(y, offsets=_weights(bias))
        return self.moved(y, lambda a: a.reshape(a.shape + (1,) * (len(shape) - 2)))

    # Arithmetic with a constant

    def Add(self, a: OnnxValue, b: OnnxValue, broadcast: int = 1) -> OnnxValue:
        if self._are_constants(a, b):
            return a + b
        x, constant = (a, b) if isinstance(a, Traced) else (b, a)
        return self.scaled(x, offsets=_weights(constant))

    def Sub(self, a: OnnxValue, b: OnnxValue, broadcast: int = 1) -> OnnxValue:
        if self._are_constants(a, b):
            return a - b
        if isinstance(a, Traced):
            return self.scaled(a, offsets=-_weights(b))
        return self.scaled(b, -1.0, _weights(a))

    def Mul(self, a: OnnxValue, b: OnnxValue, broadcast: int = 1) -> OnnxValue:
        if self._are_constants(a, b):
            return a * b
        x, constant = (a, b) if isinstance(a, Traced) else (b, a)
        return self.scaled(x, factors=_weights(constant))

    def Div(self, a: OnnxValue, b: OnnxValue, broadcast: int = 1) -> OnnxValue:
        divisors = _weights(b)
        if not divisors.all():
            raise NnalgError("it divides by zero.")
        if self._are_constants(a, b):
            return np.asarray(a / b).astype(a.dtype)
        if b.dtype.kind != "f":
            raise NnalgError("it divides integers, which rounds. Cast the input to float first.")
        return self.scaled(a, factors=exact.ONE / _exactly(divisors))

    def Neg(self, x: OnnxValue) -> OnnxValue:
        return self.Mul(x, np.array(-1, np.int8))

    def Scaler(self, x: OnnxValue, offset: Any = 0.0, scale: Any = 1.0) -> OnnxValue:
        return self.Mul(self.Sub(x, np.array(offset)), np.array(scale))

    def BatchNormalization(
        self, x: OnnxValue, *statistics: OnnxValue, epsilon: float = 1e-5, **settings: Any
    ) -> OnnxValue:
        if settings.get("training_mode") or not settings.get("spatial", 1):
            raise NnalgError("it is in training mode or not spatial. Export it after model.eval().")
        shape = (-1, *[1] * (len(_traced(x).shape) - 2))
        scale, bias, mean, variance = (_weights(array).reshape(shape) for array in statistics)
        return self.scaled(self.Sub(x, mean), normalising_factors(scale, variance, epsilon), bias)

    def _are_constants(self, a: OnnxValue, b: OnnxValue) -> bool:
        if isinstance(a, Traced) or isinstance(b, Traced):
            return False
        self.spend(math.prod(np.broadcast_shapes(a.shape, b.shape)))
        return True

    # Operators that only move or relabel entries

    def Identity(self, x: OnnxValue) -> OnnxValue:
        return x

    def Dropout(
        self, x: OnnxValue, rate: OnnxValue = None, training: OnnxValue = None, **unused: Any
    ) -> OnnxValue:
        if training is not None and _constant(training).any():
            raise NnalgError("it is in training mode. Export the model after model.eval().")
        return x

    def Cast(self, x: OnnxValue, to: int, **unused: Any) -> OnnxValue:
        if not isinstance(x, Traced):
            self.spend(x.size)
            return x.astype(helper.tensor_dtype_to_np_dtype(to))
        if to not in (TensorProto.FLOAT, TensorProto.DOUBLE):
            raise NnalgError("it rounds its input. Only a Cast to float or double imports.")
        return x

    def Flatten(self, x: OnnxValue, axis: int = 1) -> OnnxValue:
        return self.moved(x, lambda a: a.reshape(math.prod(a.shape[:axis]), -1))

    def Reshape(self, x: OnnxValue, shape: OnnxValue, allowzero: int = 0) -> OnnxValue:
        sizes = _constant(shape).tolist()
        return self.moved(x, lambda a: a.reshape([n or a.shape[i] for i, n in enumerate(sizes)]))

    def Transpose(self, x: OnnxValue, perm: list[int] | None = None) -> OnnxValue:
        return self.moved(x, lambda a: a.transpose(perm))

    def Squeeze(self, x: OnnxValue, axes: Any = None) -> OnnxValue:
        return self.moved(x, lambda a: a.squeeze(None if axes is None else _axes(axes)))

    def Unsqueeze(self, x: OnnxValue, axes: Any) -> OnnxValue:
        return self.moved(x, lambda a: np.expand_dims(a, _axes(axes)))

    # What exporters use to compute a shape, or to pick columns

    def Constant(self, **attribute: Any) -> OnnxValue:
        ((kind, value),) = attribute.items()
        return np.asarray(value, np.float32 if kind.startswith("value_float") else None)

    def Shape(self, x: OnnxValue, start: int = 0, end: int | None = None) -> OnnxValue:
        return np.array(x.shape[start:end], np.int64)

    def Gather(self, x: OnnxValue, indices: OnnxValue, axis: int = 0) -> OnnxValue:
        self.spend_on(x, math.prod(x.shape) // max(x.shape[axis], 1) * _constant(indices).size)
        if isinstance(x, Traced):
            return self.picked(x, np.asarray(np.take(x.indices, indices, axis)))
        return np.take(x, indices, axis)

    def Slice(
        self, x: OnnxValue, starts: Any, ends: Any, axes: Any = None, steps: Any = None
    ) -> OnnxValue:
        count = len(_axes(starts))
        axes = range(count) if axes is None else _axes(axes)
        steps = [1] * count if steps is None else _axes(steps)
        for axis, start, end, step in zip(axes, _axes(starts), _axes(ends), steps, strict=True):
            size = x.shape[axis]
            x = self.Gather(x, np.arange(size)[max(start, -size) : end : step], axis)
        return x

    def Concat(self, *parts: OnnxValue, axis: int) -> OnnxValue:
        self.spend(sum(_constant(part).size for part in parts))
        return np.concatenate(parts, axis)


def _transposed(x: Traced) -> Traced:
    return replace(x, indices=x.indices.swapaxes(-1, -2))


def _traced(value: OnnxValue) -> Traced:
    if not isinstance(value, Traced):
        raise NnalgError("it works on constants alone. Export with constant folding.")
    return value


def _constant(value: OnnxValue) -> np.ndarray:
    if isinstance(value, Traced):
        raise NnalgError(
            "an operand depends on the input where a constant is needed. Only a plain chain of "
            "dense layers imports, with no skip connection, branch or product."
        )
    return np.asarray(value)


def _weights(value: OnnxValue) -> np.ndarray:
    weights = finite(_constant(value), "its constant")
    if np.iscomplexobj(weights):
        raise NnalgError("its constant is complex, which ONNX does not allow here.")
    return weights


def _axes(axes: Any) -> tuple[int, ...]:
    return tuple(_constant(axes).ravel().tolist())
