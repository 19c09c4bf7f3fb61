"""Networks as `torch.nn.Sequential`, both ways."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from nnalg.core import limits
from nnalg.core.activations import BUILT_IN
from nnalg.core.affine import Affine
from nnalg.core.errors import NnalgError, brief
from nnalg.core.network import Network
from nnalg.formats.chain import Step, chained, finite, leaky_steps
from nnalg.formats.rounding import checked_layers, read_dtype, require_exportable

_MODULES = {
    "relu": "ReLU",
    "leaky_relu": "LeakyReLU",
    "tanh": "Tanh",
    "sigmoid": "Sigmoid",
    "softplus": "Softplus",
}
_NO_EFFECT = ("Identity", "Flatten", "Dropout")
# Above its threshold torch's Softplus is the identity. The default, 20, is off by 2e-9.
_SOFTPLUS_THRESHOLD = 40


def to_torch(net: Network, *ranges: Any, dtype: Any = "float64") -> Any:
    """A `torch.nn.Sequential` of Linear layers. The weights are checked as `save` checks them."""
    torch = _torch()
    require_exportable(net, "to_torch")
    precision = read_dtype(dtype)
    if net.is_complex or not all(kind.name in _MODULES for kind in net.kinds):
        raise NnalgError(
            f"to_torch takes real networks, and {net.outline()} is complex. Save to .npz or .onnx."
        )
    size, advice = net.params * precision.itemsize, "Save to .npz, which leaves out zeros."
    limits.require(size, limits.DENSE_BYTES, "bytes of dense weights", advice)
    modules = []
    layers = checked_layers(net, ranges, precision)
    for layer, activation in zip(layers, [*net.activations, None], strict=True):
        # On the meta device no weights are drawn, so the user's random stream stays as it was.
        linear = torch.nn.Linear(layer.columns, layer.rows, device="meta")
        linear.weight, linear.bias = (
            torch.nn.Parameter(torch.from_numpy(array.astype(precision)))
            for array in (layer.dense(), layer.bias)
        )
        modules.append(linear)
        if activation is not None:
            settings = {"threshold": _SOFTPLUS_THRESHOLD} if activation == "softplus" else {}
            modules.append(getattr(torch.nn, _MODULES[activation.name])(**settings))
    return torch.nn.Sequential(*modules)


def from_torch(module: Any) -> Network:
    """The network that a Sequential of Linear layers and activations computes in eval mode."""
    torch = _torch()
    if not isinstance(module, torch.nn.Module):
        raise NnalgError(f"from_torch takes a torch.nn.Sequential, not {brief(module)}.")
    parts = list(_parts(module, "the module", torch.nn))
    linear = [part for _, kind, part in parts if kind == "Linear"]
    if not linear:
        raise NnalgError("The module has no Linear layer, so its number of inputs is unknown.")
    input_dim = width = linear[0].in_features
    steps: list[Step] = []
    for place, kind, part in parts:
        if kind == "Linear":
            steps.append(layer := _linear(part, place, width, torch))
            width = layer.rows
        elif kind == "LeakyReLU":
            steps += leaky_steps(part.negative_slope, width)
        elif kind == "Softplus" and (part.beta != 1 or part.threshold < 20):
            raise NnalgError(f"Softplus imports with beta 1 and a threshold from 20, not {part}.")
        else:
            steps += [BUILT_IN[name] for name, own in _MODULES.items() if own == kind]
    return chained(steps, input_dim)


def _parts(module: Any, place: str, nn: Any) -> Iterator[tuple[str, str, Any]]:
    """Each step with its place and kind. A subclass counts only if it computes the same."""
    kinds = ("Sequential", "Linear", *_MODULES.values(), *_NO_EFFECT)
    forward = getattr(module.forward, "__func__", None)
    kind = next((kind for kind in kinds if forward is getattr(nn, kind).forward), None)
    if kind is None:
        raise NnalgError(
            f"from_torch cannot read {place}, a {type(module).__name__}. It reads "
            f"{', '.join(kinds)}; for a model with its own forward, go through torch.onnx.export."
        )
    if module._forward_hooks or module._forward_pre_hooks:
        raise NnalgError(f"A hook may change what {place} computes. Remove it first.")
    if kind != "Sequential":
        yield place, kind, module
        return
    for index, part in enumerate(module):
        yield from _parts(part, f"{place.removeprefix('the ')}[{index}]", nn)


def _linear(module: Any, place: str, width: int, torch: Any) -> Affine:
    def floats(tensor: Any) -> np.ndarray:
        if tensor.is_meta or not tensor.numel():
            raise NnalgError(f"There are no weights in {place}. Load or initialise them first.")
        wide = tensor.detach().cpu().to(torch.complex128 if tensor.is_complex() else torch.float64)
        return finite(wide.numpy(), f"A parameter of {place}")

    weights = floats(module.weight)
    if weights.shape[1] != width:
        raise NnalgError(
            f"Dimensions {weights.shape[1]} and {width} do not match: {place} takes "
            f"{weights.shape[1]} but the layer before it gives {width}."
        )
    bias = np.zeros(len(weights)) if module.bias is None else floats(module.bias)
    return Affine.from_arrays(weights, bias)


def _torch() -> Any:
    try:
        import torch
    except ImportError:
        raise NnalgError("PyTorch is not installed. Run: pip install torch") from None
    return torch
