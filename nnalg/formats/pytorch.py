"""Networks as `torch.nn.Sequential`, both ways."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from nnalg.algebra.activations import BUILT_IN
from nnalg.algebra.affine import Affine
from nnalg.algebra.network import Network
from nnalg.formats.chain import Step, chained, entrywise, finite, leaky_steps, normalising_factors
from nnalg.formats.floats.sampled_check import checked_layers, require_exportable
from nnalg.scalars.float_types import read_dtype
from nnalg.support import limits
from nnalg.support.errors import NnalgError, brief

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
            steps.append(layer := _linear(part, place, width))
            width = layer.rows
        elif kind == "BatchNorm1d":
            steps += _normalisation(part, place, width)
        elif kind == "LeakyReLU":
            steps += leaky_steps(part.negative_slope, width)
        elif kind == "Softplus" and (part.beta != 1 or part.threshold < 20):
            raise NnalgError(f"Softplus imports with beta 1 and a threshold from 20, not {part}.")
        else:
            steps += [BUILT_IN[name] for name, own in _MODULES.items() if own == kind]
    return chained(steps, input_dim)


def _parts(module: Any, place: str, nn: Any) -> Iterator[tuple[str, str, Any]]:
    """Each step with its place and kind. A subclass counts only if it computes the same."""
    kinds = ("Sequential", "Linear", "BatchNorm1d", *_MODULES.values(), *_NO_EFFECT)
    forward = getattr(module.forward, "__func__", None)
    kind = next((kind for kind in kinds if forward is getattr(nn, kind).forward), None)
    if kind is None:
        raise NnalgError(
            f"from_torch cannot read {place}, a {type(module).__name__}. It reads "
            f"{', '.join(kinds)}; for a model with its own forward, go through torch.onnx.export."
        )
    if any(map(nn.parameter.is_lazy, module.parameters(recurse=False))):
        raise NnalgError(f"There are no weights in {place} yet, as it is lazy. Run the model once.")
    if module._forward_hooks or module._forward_pre_hooks:
        pruned = [name[:-5] for name, _ in module.named_buffers() if name.endswith("_mask")]
        raise NnalgError(
            f"Make the pruning of {place} permanent first, with "
            f"torch.nn.utils.prune.remove(layer, {pruned[0]!r})."
            if pruned
            else f"A hook may change what {place} computes. Remove it first."
        )
    if kind != "Sequential":
        yield place, kind, module
        return
    for index, part in enumerate(module):
        yield from _parts(part, f"{place.removeprefix('the ')}[{index}]", nn)


def _linear(module: Any, place: str, width: int) -> Affine:
    weights = _floats(module.weight, place)
    _require_width(weights.shape[1], width, place)
    bias = np.zeros(len(weights)) if module.bias is None else _floats(module.bias, place)
    return Affine.from_arrays(weights, bias)


def _normalisation(module: Any, place: str, width: int) -> list[Step]:
    if module.running_mean is None:
        raise NnalgError(
            f"The result of {place} depends on the rest of the batch, as it keeps no running "
            "statistics. Train it with track_running_stats=True."
        )
    _require_width(module.num_features, width, place)
    tensors = (module.weight, module.bias, module.running_mean, module.running_var)
    scale, bias, mean, variance = (
        np.array(default) if tensor is None else _floats(tensor, place)
        for tensor, default in zip(tensors, (1.0, 0.0, 0.0, 1.0), strict=True)
    )
    factors, every = normalising_factors(scale, variance, module.eps), np.arange(width)
    return [entrywise(every, width, offsets=-mean), entrywise(every, width, factors, bias)]


def _floats(tensor: Any, place: str) -> np.ndarray:
    if tensor.is_meta or not tensor.numel():
        raise NnalgError(f"There are no weights in {place}. Load or initialise them first.")
    values = tensor.detach().cpu()
    wide = values.cdouble() if values.is_complex() else values.double()
    return finite(wide.numpy(), f"A parameter of {place}")


def _require_width(taken: int, given: int, place: str) -> None:
    if taken != given:
        raise NnalgError(
            f"Dimensions {taken} and {given} do not match: {place} takes {taken} but the layer "
            f"before it gives {given}."
        )


def _torch() -> Any:
    try:
        import torch
    except ImportError:
        raise NnalgError("PyTorch is not installed. Run: pip install torch") from None
    return torch
