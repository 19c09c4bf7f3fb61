"""What each PyTorch function does. To import another one, add a row with its name.

A rule takes the `TensorOperations` and the function's own arguments, with tensors as operands.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from nnalg.formats.importing.chain import finite
from nnalg.formats.importing.tensor_operations import (
    NO_ACTIVATION,
    NO_JUMP,
    NO_PRODUCT,
    NO_STATISTICS,
    NO_WINDOWS,
    Tensor,
    TensorOperations,
    constant,
    require_plain_padding,
    traced,
)
from nnalg.formats.importing.tracing import Traced
from nnalg.formats.pytorch.module_writer import MODULES
from nnalg.support.errors import NnalgError

#: They only pick, move or repeat entries, so PyTorch itself runs them, on the entries' indices.
MOVES = {
    *("T", "mT", "t", "chunk", "contiguous", "data", "detach", "expand", "expand_as", "flatten"),
    *("flip", "getitem", "hsplit", "index_select", "movedim", "narrow", "permute", "repeat"),
    *("repeat_interleave", "reshape", "reshape_as", "roll", "select", "split", "split_with_sizes"),
    *("squeeze", "swapaxes", "tensor_split", "tile", "transpose", "unbind", "unflatten"),
    *("unsqueeze", "view", "view_as"),
}
#: Their numbers are settings, kept as they are. Any other number is rounded to the model's type.
UNROUNDED = {"batch_norm", "leaky_relu"}
OBSTACLES = {
    function: reason
    for reason, functions in {
        NO_WINDOWS: "conv1d conv2d conv3d avg_pool1d avg_pool2d max_pool1d max_pool2d embedding "
        "gru lstm rnn_tanh multi_head_attention_forward scaled_dot_product_attention",
        NO_ACTIVATION: "celu cos elu erf exp gelu hardswish log mish selu silu sin softsign sqrt",
        NO_STATISTICS: "group_norm instance_norm layer_norm normalize rms_norm",
        NO_PRODUCT: "bilinear glu pow reciprocal square",
        NO_JUMP: "argmax bool ceil eq floor ge gt int le long lt ne round sign threshold",
        "no network computes that exactly. Leave it out, so that the module gives logits.": (
            "softmax log_softmax"
        ),
        "only `y = ...`, `y += ...` and `torch.cat` can be followed, not writing into a part of a "
        "tensor.": "setitem",
        "that takes the values out of PyTorch, where they cannot be followed.": (
            "array item numpy tolist"
        ),
    }.items()
    for function in functions.split()
}


class Extremes(NamedTuple):
    """What `max` and `min` give along an axis. The indices jump, so they are left out."""

    values: Any
    indices: None = None


def _linear(ops: TensorOperations, x: Tensor, weight: Tensor, bias: Tensor = None) -> Traced:
    if constant(weight).shape[-1] != traced(x).shape[-1]:
        raise NnalgError(
            f"Dimensions {weight.shape[-1]} and {x.shape[-1]} do not match: it takes "
            f"{weight.shape[-1]} but is given {x.shape[-1]}."
        )
    y = ops.dense(x, finite(weight, "its weight"))
    if bias is None or isinstance(bias, Traced):
        return y if bias is None else ops.add(y, bias)
    return ops.scaled(y, offsets=finite(bias, "its bias"))


def _add(sign: int, ops: TensorOperations, x: Tensor, other: Tensor, alpha: float = 1) -> Traced:
    if alpha != 1:
        other = ops.multiply(other, alpha) if isinstance(other, Traced) else other * alpha
    return ops.add(x, other, sign)


def _batch_norm(
    ops: TensorOperations,
    x: Tensor,
    running_mean: Tensor,
    running_var: Tensor,
    weight: Tensor = None,
    bias: Tensor = None,
    training: bool = False,
    momentum: float = 0.1,
    eps: float = 1e-5,
) -> Traced:
    if running_mean is None:
        raise NnalgError(
            "its result depends on the rest of the batch, as it keeps no running statistics. "
            "Train it with track_running_stats=True."
        )
    _require_eval_mode(training)
    scale, shift = 1.0 if weight is None else weight, 0.0 if bias is None else bias
    return ops.normalised(x, (scale, shift, running_mean, running_var), eps)


def _dropout(ops: TensorOperations, x: Traced, p: float = 0.5, training: bool = True) -> Traced:
    _require_eval_mode(training and p > 0)
    return x


def _require_eval_mode(training: bool) -> None:
    if training:
        raise NnalgError(
            "eval() leaves it in training mode, where its result depends on chance or on the rest "
            "of the batch. Pass training=self.training, or use the plain module."
        )


def _reduce(
    kind: str, ops: TensorOperations, x: Traced, dim: Any = None, keepdim: bool = False
) -> Traced:
    axes = [] if dim is None else np.ravel(dim).tolist()
    return ops.reduced(kind, x, axes or range(len(x.shape)), keepdim)


def _extreme(
    kind: str,
    ops: TensorOperations,
    x: Tensor,
    dim: Any = None,
    keepdim: bool = False,
    other: Any = None,
) -> Any:
    if other is not None or isinstance(dim, Traced | np.ndarray):
        return ops.maximum(x, dim if other is None else other, 1.0 if kind == "max" else -1.0)
    values = _reduce(kind, ops, x, dim, keepdim)
    return values if dim is None else Extremes(values)


def _stack(ops: TensorOperations, tensors: Sequence[Tensor], dim: int = 0) -> Traced:
    return ops.concatenate([ops.moved(x, lambda a: np.expand_dims(a, dim)) for x in tensors], dim)


def _pad(
    ops: TensorOperations, x: Traced, pad: Sequence[int], mode: str = "constant", value: Any = None
) -> Traced:
    require_plain_padding(mode, pad)
    margins = [*zip(pad[::2], pad[1::2], strict=True)][::-1]
    return ops.padded(x, [(0, 0)] * (len(x.shape) - len(margins)) + margins, value or 0.0)


def _prelu(ops: TensorOperations, x: Tensor, weight: Tensor) -> Traced:
    return ops.bent(x, constant(weight).reshape(-1, *[1] * (len(traced(x).shape) - 2)))


def _activation(name: str) -> Callable[..., Traced]:
    return lambda ops, x: ops.activation(name, x)


_ROWS: dict[str, Callable[..., Any]] = {
    "linear": _linear,
    "matmul mm": TensorOperations.matmul,
    "addmm": lambda ops, x, a, b: ops.add(ops.matmul(a, b), x),
    "add radd": partial(_add, 1),
    "sub subtract": partial(_add, -1),
    "rsub": lambda ops, x, other: ops.subtract(other, x),
    "mul multiply rmul": TensorOperations.multiply,
    "div divide truediv true_divide": TensorOperations.divide,
    "rdiv rtruediv": lambda ops, x, other: ops.divide(other, x),
    "neg negative": lambda ops, x: ops.scaled(x, -1.0),
    "batch_norm": _batch_norm,
    "dropout alpha_dropout": _dropout,
    "clone": lambda ops, x: ops.scaled(x),
    "zeros_like": lambda ops, x: ops.scaled(x, 0.0),
    "ones_like": lambda ops, x: ops.scaled(x, 0.0, 1.0),
    **{name: _activation(name) for name in MODULES},  # The next two take settings.
    "leaky_relu": lambda ops, x, negative_slope=0.01: ops.leaky(x, negative_slope),
    "softplus": lambda ops, x, beta=1, threshold=20: ops.softplus(x, threshold, beta),
    "log_sigmoid": TensorOperations.log_sigmoid,
    "prelu": _prelu,
    "abs absolute": lambda ops, x: ops.bent(x, -1.0),
    "clamp clip": lambda ops, x, min=None, max=None: ops.clipped(x, min, max),
    "hardtanh": lambda ops, x, min_val=-1, max_val=1: ops.clipped(x, min_val, max_val),
    "relu6": lambda ops, x: ops.clipped(x, 0, 6),
    "hardsigmoid": lambda ops, x: ops.divide(ops.clipped(ops.add(x, 3), 0, 6), 6),
    "maximum clamp_min": TensorOperations.maximum,
    "minimum clamp_max": TensorOperations.minimum,
    **{name: partial(_extreme, name) for name in ("max", "min")},
    **{name: partial(_reduce, name.lstrip("a")) for name in ("sum", "mean", "amax", "amin")},
    "cat concat concatenate": lambda ops, tensors, dim=0: ops.concatenate(tensors, dim),
    "hstack": lambda ops, tensors: ops.concatenate(tensors, min(len(tensors[0].shape) - 1, 1)),
    "stack": _stack,
    "pad": _pad,
    "where": TensorOperations.where,
}
RULES = {name: rule for names, rule in _ROWS.items() for name in names.split()}
