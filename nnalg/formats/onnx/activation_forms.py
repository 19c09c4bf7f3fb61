"""Each activation as ONNX operators. The writer emits these forms and the reader matches them.

A form is a nested tuple (operator, *inputs). `X` is the activation's input, and any other leaf is a
`FormConstant`. Files hold these forms, so one may be added but none changed.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from nnalg.algebra.layers.activations import BUILT_IN, Activation, ModReLU
from nnalg.support.errors import NnalgError

X = "x"
OnnxForm = Any


@dataclass(frozen=True)
class FormConstant:
    value: Any
    is_shape: bool = False

    def array(self, dtype: np.dtype) -> np.ndarray:
        return np.array(self.value, np.int64 if self.is_shape else dtype)


_ONE, _HALF = FormConstant(1.0), FormConstant(0.5)
_PAIRS = ("Reshape", X, FormConstant((-1, 2), is_shape=True))
_MODULUS = ("Sqrt", ("MatMul", ("Mul", _PAIRS, _PAIRS), FormConstant(((1.0,), (1.0,)))))
_REAL_PART = ("MatMul", _PAIRS, FormConstant(((1.0,), (0.0,))))
# Below this floor a float32 square underflows, and the whole value is negligible.
_COSINE = ("Div", _REAL_PART, ("Max", _MODULUS, FormConstant(2.0**-60)))


def _scaled_pairs(gain: OnnxForm) -> OnnxForm:
    return ("Reshape", ("Mul", _PAIRS, gain), ("Shape", X))


#: The activations that are one operator.
OPERATORS = {"relu": "Relu", "tanh": "Tanh", "sigmoid": "Sigmoid", "softplus": "Softplus"}

#: LeakyRelu keeps its slope as a float32, and onnxruntime has no Softplus in float64.
COMPOUND = {
    "leaky_relu": ("Max", X, ("Mul", X, FormConstant(0.01))),
    "softplus": ("Add", ("Relu", X), ("Log", ("Add", ("Exp", ("Neg", ("Abs", X))), _ONE))),
    "modrelu": _scaled_pairs(("Sub", _ONE, ("Reciprocal", ("Max", _MODULUS, _ONE)))),
    "cardioid": _scaled_pairs(("Mul", ("Add", _COSINE, _ONE), _HALF)),
}


def modrelu_form(numerator: OnnxForm, denominator: OnnxForm) -> OnnxForm:
    """For b = -numerator/denominator. Whole numbers keep b exact, where one float would not."""
    size = ("Max", ("Mul", _MODULUS, denominator), numerator)
    return _scaled_pairs(("Sub", _ONE, ("Div", numerator, size)))


def form(kind: Activation, dtype: np.dtype) -> OnnxForm:
    """How the activation is written: as one operator wherever that computes it."""
    name = kind.name
    if isinstance(kind, ModReLU) and kind.b != -1:
        parts = -kind.b.p, kind.b.q
        if any(int(dtype.type(float(part))) != part for part in parts):
            raise NnalgError(
                f"The b of {kind} has too many digits for ONNX in {dtype}. Save to .npz or .nnx."
            )
        return modrelu_form(*(FormConstant(float(part)) for part in parts))
    if kind not in BUILT_IN.values():
        raise NnalgError(f"ONNX has no form for the activation {kind}. Save to .npz or .nnx.")
    if name == "leaky_relu" and dtype == np.float32:
        return ("LeakyRelu", X)
    if name in OPERATORS and (name not in COMPOUND or dtype == np.float32):
        return (OPERATORS[name], X)
    return COMPOUND[name]
