"""The operations of a model that have exact networks, under no framework's names.

An operand is a `Traced` tensor or a NumPy array, and at least one of them is traced.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from nnalg.algebra.layers.activations import (
    BUILT_IN,
    RELU,
    each_neuron,
    is_complex_layer,
    layer_activation,
)
from nnalg.formats.importing.branches import Vertex
from nnalg.formats.importing.chain import finite
from nnalg.formats.importing.tracing import Traced, Tracer
from nnalg.scalars import exact
from nnalg.support.errors import NnalgError

Tensor = Any
#: From this threshold on, the identity is within 2.1e-9 of softplus.
SOFTPLUS_CUT_OFF = 20
_NO_BOUND = (math.inf, float(np.finfo(np.float32).max), float(np.finfo(np.float64).max))
#: Why a kind of operation has no network, as the end of a sentence that names one.
NO_PRODUCT = "a product or quotient of two values that depend on the input has no exact network."
NO_ACTIVATION = (
    "that is neither piecewise linear nor one of nnalg's activations: tanh, sigmoid and softplus."
)
NO_JUMP = (
    "a comparison or a rounding can make a jump, which no network has. If the model is continuous "
    "all the same, write that step with relu, clamp, min or max."
)
NO_STATISTICS = "that divides by a function of the input, which has no exact network."
NO_WINDOWS = "only fully connected networks import."


def require_plain_padding(mode: str, sizes: Sequence[int]) -> None:
    if mode != "constant":
        raise NnalgError(f"it pads in the mode {mode!r}. Only padding by a constant imports.")
    if min(sizes) < 0:
        raise NnalgError("it crops by a negative padding. Use a slice for that.")


class TensorOperations(Tracer):
    # Affine operations

    def add(self, a: Tensor, b: Tensor, sign: float = 1.0) -> Traced:
        """a + sign * b, for a sign of 1 or -1."""
        if not isinstance(b, Traced):
            return self.scaled(traced(a), offsets=sign * weights(b))
        if not isinstance(a, Traced):
            return self.scaled(b, sign, weights(a))
        both, indices = self.joined(self.broadcast(a, b))
        return self.summed(both, np.stack(indices, axis=-1), np.array([1.0, sign]))

    def subtract(self, a: Tensor, b: Tensor) -> Traced:
        return self.add(a, b, -1.0)

    def multiply(self, a: Tensor, b: Tensor) -> Traced:
        x, factors = (a, b) if isinstance(a, Traced) else (b, a)
        return self.scaled(traced(x), _factors(factors))

    def divide(self, x: Tensor, divisors: Tensor) -> Traced:
        if not (divisors := _factors(divisors)).all():
            raise NnalgError("it divides by zero.")
        return self.scaled(traced(x), exact.ONE / exactly(divisors))

    def matmul(self, a: Tensor, b: Tensor) -> Traced:
        if isinstance(a, Traced):
            return self.dense(a, _factors(b).T)
        if len(traced(b).shape) == 1:
            return self.dense(b, weights(a))
        product = self.dense(_transposed(b), weights(a))
        return _transposed(product) if a.ndim > 1 else product

    def normalised(self, x: Tensor, statistics: Sequence[Tensor], eps: float) -> Traced:
        """Batch normalisation. Its factor is irrational, so it is rounded."""
        shape = (-1, *[1] * (len(traced(x).shape) - 2))
        scale, bias, mean, variance = (weights(array).reshape(shape) for array in statistics)
        if not (variance + eps > 0).all():
            raise NnalgError("a variance is not positive.")
        return self.scaled(self.subtract(x, mean), weights(scale / np.sqrt(variance + eps)), bias)

    def concatenate(self, parts: Sequence[Tensor], axis: int) -> Traced:
        parts = [part for part in parts if math.prod(part.shape)]
        some = next(part for part in [*parts, None] if isinstance(part, Traced | None))
        edge = self.picked(traced(some), np.take(traced(some).indices, [0], axis))
        parts = [p if isinstance(p, Traced) else self.scaled(edge, 0.0, weights(p)) for p in parts]
        whole, indices = self.joined(parts)
        return self.picked(whole, np.concatenate(indices, axis))

    def padded(self, x: Traced, margins: Sequence[tuple[int, int]], value: Tensor) -> Traced:
        self.spend_on(x, math.prod(n + sum(m) for n, m in zip(x.shape, margins, strict=True)))
        is_inside = np.pad(np.ones(x.shape), margins)
        offsets = (1 - is_inside) * weights(value)
        return self.picked(x, np.pad(x.indices, margins, "edge"), is_inside, offsets)

    def reduced(self, kind: str, x: Traced, axes: Sequence[int], keeps_axes: bool) -> Traced:
        """The "sum", "mean", "max" or "min" along the axes."""
        rows = np.moveaxis(x.indices, axes, range(-len(axes), 0))
        x = replace(x, indices=rows.reshape(*rows.shape[: rows.ndim - len(axes)], -1))
        count = x.shape[-1]
        while kind in ("max", "min") and x.shape[-1] > 1:
            half = (x.shape[-1] + 1) // 2
            left, right = (self.picked(x, x.indices[..., part]) for part in np.s_[:half, -half:])
            x = self.maximum(left, right, 1.0 if kind == "max" else -1.0)
        x = self.summed(x, x.indices, 1.0)
        x = self.divide(x, count) if kind == "mean" else x
        return self.moved(x, lambda a: np.expand_dims(a, tuple(axes))) if keeps_axes else x

    # Activations

    def activation(self, name: str, x: Tensor) -> Traced:
        if BUILT_IN[name].is_complex:  # It takes neighbours in the tensor as pairs.
            x = self.scaled(traced(x))
        return self.activated(traced(x), BUILT_IN[name])

    def leaky(self, x: Tensor, slope: float) -> Traced:
        if slope in (0.01, float(np.float32(0.01))):
            return self.activation("leaky_relu", x)
        return self.bent(x, slope)

    def bent(self, x: Tensor, slopes: Tensor) -> Traced:
        """relu(x) - slopes * relu(-x)."""
        slopes = _factors(slopes)
        signs = np.broadcast_to([1.0, -1.0], (*slopes.shape, 2))
        halves = self.activated(self.scaled(self.moved(traced(x), _as_column), signs), RELU)
        return self.summed(halves, halves.indices, np.stack([signs[..., 0], -slopes], axis=-1))

    def softplus(self, x: Tensor, threshold: Tensor, beta: Tensor = 1.0) -> Traced:
        """PyTorch's, which is the identity where beta x is past the threshold."""
        if not np.all(constant(threshold) >= SOFTPLUS_CUT_OFF):
            raise NnalgError(
                f"its threshold is {np.min(threshold):g}, where the identity takes over with a "
                f"jump. Softplus imports with a threshold from {SOFTPLUS_CUT_OFF}."
            )
        if np.all(constant(beta) == 1):
            return self.activation("softplus", x)
        return self.divide(self.activation("softplus", self.multiply(x, beta)), beta)

    def log_sigmoid(self, x: Tensor) -> Traced:
        return self.scaled(self.activation("softplus", self.scaled(traced(x), -1.0)), -1.0)

    def maximum(self, a: Tensor, b: Tensor, sign: float = 1.0) -> Traced:
        """b + relu(a - b); or, for the sign -1, the minimum b - relu(b - a)."""
        a, b = (a, b) if isinstance(a, Traced) else (b, a)
        if not isinstance(b, Traced) and (is_open := np.isin(-sign * b, _NO_BOUND)).any():
            if is_open.all():
                return self.scaled(traced(a), np.ones(is_open.shape))
            return self.where(is_open, a, self.maximum(a, np.where(is_open, 0, b), sign))
        excess = self.subtract(a, b) if sign > 0 else self.subtract(b, a)
        return self.add(b, self.activated(excess, RELU), sign)

    def minimum(self, a: Tensor, b: Tensor) -> Traced:
        return self.maximum(a, b, -1.0)

    def clipped(self, x: Tensor, low: Tensor = None, high: Tensor = None) -> Traced:
        """In two layers. In one, no interval would show the bounds, and floats would cancel."""
        x = x if low is None else self.maximum(x, low)
        return traced(x) if high is None else self.minimum(x, high)

    def where(self, mask: Tensor, a: Tensor, b: Tensor) -> Traced:
        """A fixed choice for each entry. Between two activations it makes one mixed layer."""
        mask = constant(mask).astype(bool)
        if isinstance(a, Traced) and isinstance(b, Traced) and _share_a_layer(a, b, mask):
            width, (source,) = a.vertex.width, a.vertex.sources
            self.spend(width)
            options: list[Any] = [each_neuron(x.vertex.step, width) for x in (b, a)]  # type: ignore[arg-type]
            choices = enumerate(self.for_each_value(a, mask).tolist())
            layer = layer_activation([options[choice][place] for place, choice in choices])
            return Traced(a.indices, Vertex(width, layer, (source,)))
        first, second = (
            self.scaled(x, 1.0 * own) if isinstance(x, Traced) else np.where(own, x, 0)
            for x, own in ((a, mask), (b, ~mask))
        )
        return self.add(first, second)


def _share_a_layer(a: Traced, b: Traced, mask: np.ndarray) -> bool:
    steps: list[Any] = [x.vertex.step for x in (a, b) if x.vertex.is_activation]
    if len(steps) < 2 or any(map(is_complex_layer, steps)) or a.vertex.sources != b.vertex.sources:
        return False
    fits = np.broadcast_shapes(mask.shape, a.shape) == a.shape
    return fits and np.array_equal(a.indices, b.indices)


def _as_column(indices: np.ndarray) -> np.ndarray:
    return indices[..., None]


def _transposed(x: Traced) -> Traced:
    return replace(x, indices=x.indices.swapaxes(-1, -2))


def _factors(value: Tensor) -> np.ndarray:
    if isinstance(value, Traced):
        raise NnalgError(NO_PRODUCT)
    return weights(value)


def traced(value: Tensor) -> Traced:
    if not isinstance(value, Traced):
        raise NnalgError("it works on constants alone. Export with constant folding.")
    return value


def constant(value: Tensor) -> np.ndarray:
    if isinstance(value, Traced):
        raise NnalgError("an operand depends on the input where a constant is needed.")
    return np.asarray(value)


def weights(value: Tensor) -> np.ndarray:
    values = finite(constant(value), "its constant")
    if np.iscomplexobj(values):
        raise NnalgError("its constant is complex, where a real one is needed.")
    return values


exactly = np.frompyfunc(exact.from_float, 1, 1)
