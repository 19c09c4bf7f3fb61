"""What each ONNX operator does to a constant, or to the one value that flows from the input."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from onnx import TensorProto, helper

from nnalg.algebra.activations import BUILT_IN
from nnalg.algebra.affine import Affine
from nnalg.formats.chain import Step, entrywise, finite, leaky_steps, normalising_factors
from nnalg.formats.onnx.activation_forms import OPERATORS
from nnalg.scalars import exact
from nnalg.support import limits
from nnalg.support.errors import NnalgError

_exactly = np.frompyfunc(exact.from_float, 1, 1)


@dataclass(frozen=True, eq=False)
class Flow:
    """A tensor that depends on the input: the result of `step` after `earlier`.

    `places` has the tensor's shape, and says where each entry is in that flat result.
    """

    places: np.ndarray
    step: Step | None = None
    earlier: "Flow | None" = None

    def then(self, step: Step, shape: tuple[int, ...]) -> "Flow":
        return Flow(np.arange(math.prod(shape)).reshape(shape), step, self)

    def steps(self) -> Iterator[Step]:
        """From the last to the first."""
        flow: Flow | None = self
        while flow is not None and flow.step is not None:
            yield flow.step
            flow = flow.earlier


Value = Any  # a Flow, or a constant as a NumPy array


class MixedRows(NnalgError):
    """The first axis was taken for a batch, and an operator does not keep its rows apart."""


class Operators:
    """Each method named after an operator takes its inputs, and its attributes as keywords."""

    def __init__(self, budget: int, fixed_batch: int | None) -> None:
        """`budget` bounds the entries made. With `fixed_batch`, one row stands for that many."""
        self._budget, self._spent, self._fixed_batch = budget, 0, fixed_batch

    @classmethod
    def knows(cls, operator: str) -> bool:
        return operator in OPERATORS.values() or (operator[:1].isupper() and operator in vars(cls))

    def run(self, operator: str, inputs: list[Value], attributes: dict[str, Any]) -> Value:
        names = [name for name, own in OPERATORS.items() if own == operator]
        method = getattr(self, "activate" if names else operator)
        result = method(*inputs, *names, **attributes)
        if isinstance(result, Flow) and result.places.shape[:1] != (1,):
            self._mix_rows()
        return result if isinstance(result, Flow) else np.asarray(result)

    def activate(self, x: Value, name: str) -> Flow:
        self._spend(_flow(x).places.size)
        return Flow(x.places, BUILT_IN[name], x)

    def LeakyRelu(self, x: Value, alpha: float = 0.01) -> Flow:
        self._spend(4 * _flow(x).places.size)
        for step in leaky_steps(alpha, x.places.size):
            x = Flow(x.places, step, x)
        return _flow(x)

    # Dense layers

    def MatMul(self, a: Value, b: Value) -> Flow:
        if isinstance(a, Flow):
            return self._dense(a, _weights(b).T)
        if _flow(b).places.ndim == 1:
            return self._dense(b, _weights(a))
        if b.places.ndim == 2:
            self._mix_rows()
        product = self._dense(replace(b, places=b.places.swapaxes(-1, -2)), _weights(a))
        return replace(product, places=product.places.swapaxes(-1, -2)) if a.ndim > 1 else product

    def Gemm(
        self,
        a: Value,
        b: Value,
        c: Value = None,
        alpha: float = 1.0,
        beta: float = 1.0,
        transA: int = 0,
        transB: int = 0,
        broadcast: int = 1,
    ) -> Flow:
        a, b = (self.Transpose(m) if turned else m for m, turned in ((a, transA), (b, transB)))
        product = self.MatMul(a, b)
        if alpha != 1:
            product = self._entrywise(product, factors=_weights(alpha))
        if c is None:
            return product
        offsets = _weights(c) if beta == 1 else _exactly(_weights(c)) * _exactly(_weights(beta))
        return self._entrywise(product, offsets=offsets)

    def Conv(self, x: Value, kernel: Value, bias: Value = None, **settings: Any) -> Flow:
        shape, kernel = _flow(x).places.shape, _weights(kernel)
        if is_padded(settings) or settings.get("group", 1) != 1 or kernel.shape[1:] != shape[1:]:
            raise NnalgError("it slides over its input. Only a Conv that is a dense layer imports.")
        if settings.get("auto_pad", b"").startswith(b"SAME") and math.prod(shape[2:]) > 1:
            raise NnalgError("it pads its input. Only a Conv that is a dense layer imports.")
        y = self._dense(self.Flatten(x), kernel.reshape(len(kernel), -1))
        y = y if bias is None else self._entrywise(y, offsets=_weights(bias))
        return replace(y, places=y.places.reshape(y.places.shape + (1,) * (len(shape) - 2)))

    def _dense(self, x: Flow, matrix: np.ndarray) -> Flow:
        """The matrix applied along the last axis."""
        *leading, width = x.places.shape
        if matrix.ndim not in (1, 2) or matrix.shape[-1] != width or not matrix.size:
            raise NnalgError(
                f"weights of shape {matrix.shape} do not fit values of shape {x.places.shape}."
            )
        count, rows = math.prod(leading), np.atleast_2d(matrix)
        self._spend(count * matrix.size)
        order = np.argsort(x.places.ravel())
        if count > 1:
            from scipy.sparse import eye_array, kron

            rows = kron(eye_array(count), rows, "csr")
        if (order != np.arange(len(order))).any():
            rows = rows[:, order]
        layer = Affine.from_arrays(rows, np.zeros(rows.shape[0]))
        return x.then(layer, (*leading, *matrix.shape[:-1]))

    # Arithmetic with a constant

    def Add(self, a: Value, b: Value, broadcast: int = 1) -> Value:
        if self._are_constants(a, b):
            return a + b
        x, constant = (a, b) if isinstance(a, Flow) else (b, a)
        return self._entrywise(x, offsets=_weights(constant))

    def Sub(self, a: Value, b: Value, broadcast: int = 1) -> Value:
        if self._are_constants(a, b):
            return a - b
        if isinstance(a, Flow):
            return self._entrywise(a, offsets=-_weights(b))
        return self._entrywise(b, -1.0, _weights(a))

    def Mul(self, a: Value, b: Value, broadcast: int = 1) -> Value:
        if self._are_constants(a, b):
            return a * b
        x, constant = (a, b) if isinstance(a, Flow) else (b, a)
        return self._entrywise(x, factors=_weights(constant))

    def Div(self, a: Value, b: Value, broadcast: int = 1) -> Value:
        divisors = _weights(b)
        if not divisors.all():
            raise NnalgError("it divides by zero.")
        if self._are_constants(a, b):
            return np.asarray(a / b).astype(a.dtype)
        if b.dtype.kind != "f":
            raise NnalgError("it divides integers, which rounds. Cast the input to float first.")
        return self._entrywise(a, factors=exact.ONE / _exactly(divisors))

    def Neg(self, x: Value) -> Value:
        return self.Mul(x, np.array(-1, np.int8))

    def Scaler(self, x: Value, offset: Any = 0.0, scale: Any = 1.0) -> Value:
        return self.Mul(self.Sub(x, np.array(offset)), np.array(scale))

    def BatchNormalization(
        self, x: Value, *statistics: Value, epsilon: float = 1e-5, **settings: Any
    ) -> Value:
        if settings.get("training_mode") or not settings.get("spatial", 1):
            raise NnalgError("it is in training mode or not spatial. Export it after model.eval().")
        shape = (-1, *[1] * (_flow(x).places.ndim - 2))
        scale, bias, mean, variance = (_weights(array).reshape(shape) for array in statistics)
        return self._entrywise(
            self.Sub(x, mean), normalising_factors(scale, variance, epsilon), bias
        )

    def _are_constants(self, a: Value, b: Value) -> bool:
        if isinstance(a, Flow) or isinstance(b, Flow):
            return False
        self._spend(math.prod(np.broadcast_shapes(a.shape, b.shape)))
        return True

    def _entrywise(self, x: Flow, factors: Any = 1.0, offsets: Any = 0.0) -> Flow:
        shape = np.broadcast_shapes(x.places.shape, np.shape(factors), np.shape(offsets))
        if len(shape) != x.places.ndim:
            self._mix_rows()
        self._spend(math.prod(shape))
        sources = np.broadcast_to(x.places, shape)
        return x.then(entrywise(sources, x.places.size, factors, offsets), shape)

    # Operators that only move or relabel entries

    def Identity(self, x: Value) -> Value:
        return x

    def Dropout(self, x: Value, rate: Value = None, training: Value = None, **unused: Any) -> Value:
        if training is not None and _constant(training).any():
            raise NnalgError("it is in training mode. Export the model after model.eval().")
        return x

    def Cast(self, x: Value, to: int, **unused: Any) -> Value:
        if not isinstance(x, Flow):
            self._spend(x.size)
            return x.astype(helper.tensor_dtype_to_np_dtype(to))
        if to not in (TensorProto.FLOAT, TensorProto.DOUBLE):
            raise NnalgError("it rounds its input. Only a Cast to float or double imports.")
        return x

    def Flatten(self, x: Value, axis: int = 1) -> Value:
        if axis == 0:
            self._mix_rows()
        return self._moved(x, lambda a: a.reshape(math.prod(a.shape[:axis]), -1))

    def Reshape(self, x: Value, shape: Value, allowzero: int = 0) -> Value:
        sizes = _constant(shape).tolist()
        if isinstance(x, Flow) and self._fixed_batch:
            if sizes[0] not in (0, -1, self._fixed_batch):
                self._mix_rows()
            sizes[0] = min(sizes[0], 1)
        return self._moved(x, lambda a: a.reshape([n or a.shape[i] for i, n in enumerate(sizes)]))

    def Transpose(self, x: Value, perm: list[int] | None = None) -> Value:
        if isinstance(x, Flow) and (perm is None or perm[0]):
            self._mix_rows()
        return self._moved(x, lambda a: a.transpose(perm))

    def Squeeze(self, x: Value, axes: Any = None) -> Value:
        return self._moved(x, lambda a: a.squeeze(None if axes is None else _axes(axes)))

    def Unsqueeze(self, x: Value, axes: Any) -> Value:
        if isinstance(x, Flow) and 0 in _axes(axes):
            self._mix_rows()
        return self._moved(x, lambda a: np.expand_dims(a, _axes(axes)))

    def _moved(self, x: Value, move: Callable[[np.ndarray], np.ndarray]) -> Value:
        if isinstance(x, Flow):
            self._spend(x.places.size)
            return replace(x, places=move(x.places))
        self._spend(x.size)
        return move(x)

    # What exporters use to compute a shape, or to pick columns

    def Constant(self, **attribute: Any) -> Value:
        ((kind, value),) = attribute.items()
        return np.asarray(value, np.float32 if kind.startswith("value_float") else None)

    def Shape(self, x: Value, start: int = 0, end: int | None = None) -> Value:
        shape = list(x.places.shape if isinstance(x, Flow) else x.shape)
        if isinstance(x, Flow) and self._fixed_batch:
            shape[0] = self._fixed_batch
        return np.array(shape[start:end], np.int64)

    def Gather(self, x: Value, indices: Value, axis: int = 0) -> Value:
        entries = x.places if isinstance(x, Flow) else x
        self._spend(entries.size // max(entries.shape[axis], 1) * _constant(indices).size)
        picked = np.take(entries, indices, axis)
        if not isinstance(x, Flow):
            return picked
        if axis % entries.ndim == 0:
            self._mix_rows()
        return x.then(entrywise(np.asarray(picked), entries.size), picked.shape)

    def Slice(self, x: Value, starts: Any, ends: Any, axes: Any = None, steps: Any = None) -> Value:
        count = len(_axes(starts))
        axes = range(count) if axes is None else _axes(axes)
        steps = [1] * count if steps is None else _axes(steps)
        for axis, start, end, step in zip(axes, _axes(starts), _axes(ends), steps, strict=True):
            size = (x.places if isinstance(x, Flow) else x).shape[axis]
            x = self.Gather(x, np.arange(size)[max(start, -size) : end : step], axis)
        return x

    def Concat(self, *parts: Value, axis: int) -> Value:
        self._spend(sum(_constant(part).size for part in parts))
        return np.concatenate(parts, axis)

    def _spend(self, entries: int) -> None:
        self._spent += entries
        limits.require(self._spent, self._budget, "weights and values for a file of this size")

    def _mix_rows(self) -> None:
        if self._fixed_batch:
            raise MixedRows("it mixes the rows of a batch.")


def is_padded(settings: dict[str, Any]) -> bool:
    return bool(np.any(settings.get("pads", 0)))


def _flow(value: Value) -> Flow:
    if not isinstance(value, Flow):
        raise NnalgError("it works on constants alone. Export with constant folding.")
    return value


def _constant(value: Value) -> np.ndarray:
    if isinstance(value, Flow):
        raise NnalgError(
            "an operand depends on the input where a constant is needed. Only a plain chain of "
            "dense layers imports, with no skip connection, branch or product."
        )
    return np.asarray(value)


def _weights(value: Value) -> np.ndarray:
    weights = finite(_constant(value), "its constant")
    if np.iscomplexobj(weights):
        raise NnalgError("its constant is complex, which ONNX does not allow here.")
    return weights


def _axes(axes: Any) -> tuple[int, ...]:
    return tuple(_constant(axes).ravel().tolist())
