"""What each ONNX operator does. To import another one, add a row or a method with its name."""

import math
from collections.abc import Callable
from fractions import Fraction
from functools import partial, partialmethod, reduce
from typing import Any

import numpy as np
from onnx import TensorProto, helper

from nnalg.algebra.layers.activations import BUILT_IN, ModReLU
from nnalg.formats.importing.tensor_operations import (
    NO_ACTIVATION,
    NO_JUMP,
    NO_PRODUCT,
    Tensor,
    TensorOperations,
    constant,
    exactly,
    require_plain_padding,
    traced,
    weights,
)
from nnalg.formats.importing.tracing import Traced
from nnalg.formats.onnx.activation_forms import OPERATORS
from nnalg.support.errors import NnalgError


def _activation(name: str) -> tuple[Callable[..., Any], Callable[..., Any]]:
    def on_constants(x: np.ndarray) -> np.ndarray:
        return BUILT_IN[name].floats(np.array(x, np.float64)).astype(x.dtype)

    return on_constants, lambda self, x: self.activation(name, x)


def _of_many(rule: Callable[..., Any]) -> Callable[..., Any]:
    """A rule for two operands, on any number. The traced ones go first."""
    return lambda self, *xs: reduce(
        partial(rule, self), sorted(xs, key=lambda x: not isinstance(x, Traced))
    )


#: Entrywise operators: how each computes on constants, and on values that depend on the input.
#: In place of the latter stands the reason if there is no way.
_ENTRYWISE: dict[str, tuple[Callable[..., Any], Callable[..., Any] | str]] = {
    **{operator: _activation(name) for name, operator in OPERATORS.items()},
    "Add": (lambda a, b: a + b, TensorOperations.add),
    "Sub": (lambda a, b: a - b, TensorOperations.subtract),
    "Mul": (lambda a, b: a * b, TensorOperations.multiply),
    "Neg": (lambda x: -x, lambda self, x: self.scaled(x, -1.0)),
    "Abs": (abs, lambda self, x: self.bent(x, -1.0)),
    "Sum": (lambda *xs: reduce(np.add, xs), _of_many(TensorOperations.add)),
    "Max": (lambda *xs: reduce(np.maximum, xs), _of_many(TensorOperations.maximum)),
    "Min": (lambda *xs: reduce(np.minimum, xs), _of_many(TensorOperations.minimum)),
    "PRelu": (lambda x, slope: np.where(x < 0, slope * x, x), TensorOperations.bent),
    "Where": (lambda mask, a, b: np.where(mask, a, b), TensorOperations.where),
    "Equal": (lambda a, b: a == b, NO_JUMP),
    "Exp": (lambda x: np.exp(x), NO_ACTIVATION),
    "Sqrt": (lambda x: np.sqrt(x), NO_ACTIVATION),
    "Pow": (lambda x, power: np.asarray(x**power).astype(x.dtype), NO_PRODUCT),
    "Reciprocal": (lambda x: 1 / x, NO_PRODUCT),
}


class Operators(TensorOperations):
    """Each method named after an operator takes its inputs, and its attributes as keywords."""

    @classmethod
    def knows(cls, operator: str) -> bool:
        return operator in _ENTRYWISE or (operator[:1].isupper() and operator in vars(cls))

    def run(self, operator: str, inputs: list[Tensor], attributes: dict[str, Any]) -> Tensor:
        if operator not in _ENTRYWISE:
            result = getattr(self, operator)(*inputs, **attributes)
            return result if isinstance(result, Traced) else np.asarray(result)
        on_constants, rule = _ENTRYWISE[operator]
        if others := attributes.keys() - {"broadcast"}:
            raise TypeError(f"unknown attribute {min(others)}")
        if self._are_constants(*inputs):
            return np.asarray(on_constants(*inputs))
        if isinstance(rule, str):
            raise NnalgError(rule)
        return rule(self, *inputs)

    def _are_constants(self, *operands: Tensor) -> bool:
        if any(isinstance(operand, Traced) for operand in operands):
            return False
        self.spend(math.prod(np.broadcast_shapes(*(operand.shape for operand in operands))))
        return True

    # Activations

    def LeakyRelu(self, x: Tensor, alpha: float = 0.01) -> Traced:
        return self.leaky(x, alpha)

    def modrelu(self, x: Tensor, numerator: Tensor, denominator: Tensor) -> Traced:
        parts = [numerator, denominator]
        if any(isinstance(p, Traced) or p.size != 1 or not 0 < p.item() < np.inf for p in parts):
            raise NnalgError("the threshold of a modReLU must be one positive constant.")
        top, bottom = (Fraction(part.item()) for part in parts)
        return self.activated(self.scaled(traced(x)), ModReLU(-top / bottom))

    def Clip(self, x: Tensor, min: Tensor = None, max: Tensor = None) -> Tensor:
        for operator, bound in (("Max", min), ("Min", max)):
            x = x if bound is None else self.run(operator, [x, _operand(bound)], {})
        return x

    def HardSigmoid(self, x: Tensor, alpha: float = np.float32(0.2), beta: float = 0.5) -> Traced:  # type: ignore[assignment]
        return self.clipped(self.scaled(traced(x), weights(alpha), weights(beta)), 0.0, 1.0)

    # Dense layers

    def MatMul(self, a: Tensor, b: Tensor) -> Tensor:
        if isinstance(a, Traced) or isinstance(b, Traced):
            return self.matmul(a, b)
        self.spend(a.size * b.size // max(a.shape[-1], 1))
        return a @ b

    def Gemm(
        self,
        a: Tensor,
        b: Tensor,
        c: Tensor = None,
        alpha: float = 1.0,
        beta: float = 1.0,
        transA: int = 0,
        transB: int = 0,
        broadcast: int = 1,
    ) -> Traced:
        a, b = (self.Transpose(m) if turned else m for m, turned in ((a, transA), (b, transB)))
        product = self.matmul(a, b)
        if alpha != 1:
            product = self.multiply(product, alpha)
        if c is None:
            return product
        if beta == 1 or isinstance(c, Traced):
            return self.add(product, c if beta == 1 else self.multiply(c, beta))
        return self.scaled(product, offsets=exactly(weights(c)) * exactly(weights(beta)))

    def Conv(self, x: Tensor, kernel: Tensor, bias: Tensor = None, **settings: Any) -> Traced:
        shape, kernel = traced(x).shape, weights(kernel)
        pads_to_same = settings.get("auto_pad", b"").startswith(b"SAME")
        if np.any(settings.get("pads", 0)) or (pads_to_same and math.prod(kernel.shape[2:]) > 1):
            raise NnalgError("it pads its input, and a Conv with padding is not a dense layer.")
        if settings.get("group", 1) != 1 or kernel.shape[1:] != shape[1:]:
            raise NnalgError("it slides over its input. Only a Conv that is a dense layer imports.")
        y = self.dense(self.Flatten(x), kernel.reshape(len(kernel), -1))
        y = y if bias is None else self.scaled(y, offsets=weights(bias))
        return self.moved(y, lambda a: a.reshape(a.shape + (1,) * (len(shape) - 2)))

    def LinearRegressor(
        self,
        x: Tensor,
        coefficients: Any,
        intercepts: Any = 0.0,
        targets: int = 1,
        post_transform: bytes = b"NONE",
    ) -> Traced:
        if post_transform != b"NONE":
            raise NnalgError(f"it ends in the transform {post_transform.decode()}, not in NONE.")
        x = self.moved(traced(x), np.atleast_2d)
        return self.add(self.dense(x, weights(coefficients).reshape(targets, -1)), intercepts)

    # Other arithmetic

    def Div(self, a: Tensor, b: Tensor, broadcast: int = 1) -> Tensor:
        if not isinstance(b, Traced) and not weights(b).all():
            raise NnalgError("it divides by zero.")
        if self._are_constants(a, b):
            return np.asarray(a / b).astype(a.dtype)
        if not isinstance(b, Traced) and b.dtype.kind != "f":
            raise NnalgError("it divides integers, which rounds. Cast the input to float first.")
        return self.divide(a, b)

    def Mean(self, *parts: Tensor) -> Traced:
        return self.divide(self.run("Sum", [*parts], {}), len(parts))

    def Scaler(self, x: Tensor, offset: Any = 0.0, scale: Any = 1.0) -> Traced:
        return self.multiply(self.subtract(x, offset), scale)

    def BatchNormalization(
        self, x: Tensor, *statistics: Tensor, epsilon: float = 1e-5, **settings: Any
    ) -> Traced:
        if settings.get("training_mode") or not settings.get("spatial", 1):
            raise NnalgError("it is in training mode or not spatial. Export it after model.eval().")
        return self.normalised(x, statistics, epsilon)

    def _reduce(
        self,
        kind: str,
        x: Tensor,
        axes: Any = None,
        keepdims: int = 1,
        noop_with_empty_axes: int = 0,
    ) -> Tensor:
        along = () if axes is None else _axes(axes)
        along = along or (() if noop_with_empty_axes else tuple(range(len(x.shape))))
        if kind == "norm" and isinstance(x, Traced):
            raise NnalgError("the Euclidean norm of the input has no exact network.")
        if isinstance(x, Traced):
            return self.reduced(kind, x, along, bool(keepdims))
        self.spend(x.size)
        if kind == "norm":
            squares = np.square(x, dtype=np.float64).sum(along, keepdims=bool(keepdims))
            return np.sqrt(squares).astype(x.dtype)
        return getattr(x, kind)(along, keepdims=bool(keepdims)).astype(x.dtype)

    ReduceSum = partialmethod(_reduce, "sum")
    ReduceMean = partialmethod(_reduce, "mean")
    ReduceMax = partialmethod(_reduce, "max")
    ReduceMin = partialmethod(_reduce, "min")
    ReduceL2 = partialmethod(_reduce, "norm")

    # Operators that only move or relabel entries

    def Identity(self, x: Tensor) -> Tensor:
        return x

    def Dropout(
        self, x: Tensor, rate: Tensor = None, training: Tensor = None, **unused: Any
    ) -> Tensor:
        if training is not None and constant(training).any():
            raise NnalgError("it is in training mode. Export the model after model.eval().")
        return x

    def Cast(self, x: Tensor, to: int, **unused: Any) -> Tensor:
        if not isinstance(x, Traced):
            self.spend(x.size)
            return x.astype(helper.tensor_dtype_to_np_dtype(to))
        if to not in (TensorProto.FLOAT, TensorProto.DOUBLE):
            raise NnalgError("it rounds its input. Only a Cast to float or double imports.")
        return x

    def CastLike(self, x: Tensor, other: Tensor, **unused: Any) -> Tensor:
        if isinstance(other, Traced):
            return x if isinstance(x, Traced) or x.dtype.kind == "f" else x.astype(np.float64)
        return self.Cast(x, helper.np_dtype_to_tensor_dtype(other.dtype))

    def Flatten(self, x: Tensor, axis: int = 1) -> Tensor:
        return self.moved(x, lambda a: a.reshape(math.prod(a.shape[:axis]), -1))

    def Reshape(self, x: Tensor, shape: Tensor, allowzero: int = 0) -> Tensor:
        sizes = constant(shape).tolist()
        return self.moved(x, lambda a: a.reshape([n or a.shape[i] for i, n in enumerate(sizes)]))

    def Transpose(self, x: Tensor, perm: list[int] | None = None) -> Tensor:
        return self.moved(x, lambda a: a.transpose(perm))

    def Squeeze(self, x: Tensor, axes: Any = None) -> Tensor:
        return self.moved(x, lambda a: a.squeeze(None if axes is None else _axes(axes)))

    def Unsqueeze(self, x: Tensor, axes: Any) -> Tensor:
        return self.moved(x, lambda a: np.expand_dims(a, _axes(axes)))

    # Operators that pick, repeat or join entries

    def _taken(self, x: Tensor, entries: int, take: Callable[[np.ndarray], Any]) -> Tensor:
        self.spend_on(x, max(entries, 0))
        return self.picked(x, np.asarray(take(x.indices))) if isinstance(x, Traced) else take(x)

    def Gather(self, x: Tensor, indices: Tensor, axis: int = 0) -> Tensor:
        entries = math.prod(x.shape) // max(x.shape[axis], 1) * constant(indices).size
        return self._taken(x, entries, lambda a: np.take(a, indices, axis))

    def ArrayFeatureExtractor(self, x: Tensor, indices: Tensor) -> Tensor:
        return self.Gather(self.moved(x, np.atleast_2d), constant(indices).ravel(), -1)

    def Slice(
        self, x: Tensor, starts: Any, ends: Any, axes: Any = None, steps: Any = None
    ) -> Tensor:
        count = len(_axes(starts))
        axes = range(count) if axes is None else _axes(axes)
        steps = [1] * count if steps is None else _axes(steps)
        for axis, start, end, step in zip(axes, _axes(starts), _axes(ends), steps, strict=True):
            size = x.shape[axis]
            x = self.Gather(x, np.arange(size)[max(start, -size) : end : step], axis)
        return x

    def Split(
        self, x: Tensor, split: Any = None, *, place: int, num_outputs: int, axis: int = 0
    ) -> Tensor:
        """One of its outputs."""
        self.spend(num_outputs)
        sizes = [-(-x.shape[axis] // num_outputs)] * num_outputs if split is None else _axes(split)
        start = sum(sizes[:place])
        return self.Slice(x, [start], [start + sizes[place]], [axis])

    def Expand(self, x: Tensor, shape: Tensor) -> Tensor:
        sizes = np.broadcast_shapes(x.shape, _axes(shape))
        return self._taken(x, math.prod(sizes), lambda a: np.broadcast_to(a, sizes))

    def Tile(self, x: Tensor, repeats: Tensor) -> Tensor:
        counts = _axes(repeats)
        return self._taken(x, math.prod(x.shape + counts), lambda a: np.tile(a, counts))

    def Pad(
        self,
        x: Tensor,
        pads: Any,
        value: Tensor = None,
        axes: Any = None,
        mode: bytes = b"constant",
    ) -> Traced:
        sizes, margins = _axes(pads), [(0, 0)] * len(traced(x).shape)
        require_plain_padding(mode.decode(errors="replace"), sizes)
        for place, axis in enumerate(range(len(margins)) if axes is None else _axes(axes)):
            margins[axis] = sizes[place], sizes[place + len(sizes) // 2]
        return self.padded(x, margins, 0.0 if value is None else value)

    def Concat(self, *parts: Tensor, axis: int) -> Tensor:
        if any(isinstance(part, Traced) for part in parts):
            return self.concatenate(parts, axis)
        self.spend(sum(part.size for part in parts))
        return np.concatenate(parts, axis)

    # Constants

    def Constant(self, **attribute: Any) -> Tensor:
        ((kind, value),) = attribute.items()
        return np.asarray(value, np.float32 if kind.startswith("value_float") else None)

    def ConstantOfShape(self, shape: Tensor, value: Any = None) -> Tensor:
        entry = np.zeros((), np.float32) if value is None else np.reshape(value, ())
        return self.Expand(entry, shape)

    def Shape(self, x: Tensor, start: int = 0, end: int | None = None) -> Tensor:
        return np.array(x.shape[start:end], np.int64)


def _operand(value: Any) -> Tensor:
    """An input, or the number that early opsets give as an attribute in its place."""
    return value if isinstance(value, Traced) else np.asarray(value)


def _axes(axes: Any) -> tuple[int, ...]:
    return tuple(constant(axes).ravel().tolist())
