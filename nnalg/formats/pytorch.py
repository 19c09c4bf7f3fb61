"""Networks as `torch.nn.Sequential`, both ways."""

import copy
from collections.abc import Iterator
from types import MethodType
from typing import Any

import numpy as np

from nnalg.algebra.activations import BUILT_IN
from nnalg.algebra.affine import Affine
from nnalg.algebra.network import Network
from nnalg.formats.chain import (
    ChainStep,
    chained,
    entrywise,
    finite,
    leaky_steps,
    normalising_factors,
)
from nnalg.formats.floats.weights import checked_layers, require_exportable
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
    """The network that a Sequential of Linear layers and activations computes in eval mode.

    The module stays as it is, in its own mode.
    """
    torch = _torch()
    if not isinstance(module, torch.nn.Module):
        raise NnalgError(f"from_torch takes a torch.nn.Sequential, not {brief(module)}.")
    registry = torch.nn.modules.module
    if registry._global_forward_hooks or registry._global_forward_pre_hooks:
        raise NnalgError(
            "A global forward hook may change what every module computes. Remove it first, with "
            "the handle that its registration returned."
        )
    if not any(kind == "Linear" for _, kind, _ in list(_parts(module, "the module"))):
        raise NnalgError("The module has no Linear layer, so its number of inputs is unknown.")
    with torch.no_grad(), torch.random.fork_rng(devices=[]):
        return _network(list(_parts(_copy_in_eval_mode(module), "the module")))


def _network(parts: list[tuple[str, str, Any]]) -> Network:
    layers = {place: _linear(part, place) for place, kind, part in parts if kind == "Linear"}
    input_dim = width = next(iter(layers.values())).columns
    steps: list[ChainStep] = []
    for place, kind, part in parts:
        if part.training and kind in ("Dropout", "BatchNorm1d"):
            raise NnalgError(
                f"eval() leaves {place} in training mode, where its result depends on chance or on "
                f"the rest of the batch. Use a plain {kind}."
            )
        if kind == "Linear":
            _require_width(layers[place].columns, width, place)
            steps.append(layers[place])
            width = layers[place].rows
        elif kind == "BatchNorm1d":
            steps += _normalisation(part, place, width)
        elif kind == "LeakyReLU":
            steps += leaky_steps(part.negative_slope, width)
        elif kind == "Softplus" and (part.beta != 1 or part.threshold < 20):
            raise NnalgError(f"Softplus imports with beta 1 and a threshold from 20, not {part}.")
        else:
            steps += [BUILT_IN[name] for name, own in _MODULES.items() if own == kind]
    return chained(steps, input_dim)


def _parts(module: Any, place: str) -> Iterator[tuple[str, str, Any]]:
    """Each step with its place and kind."""
    kind = _kind(module, place)
    if any(map(_torch().nn.parameter.is_lazy, module.parameters(recurse=False))):
        raise NnalgError(f"There are no weights in {place} yet, as it is lazy. Run the model once.")
    if module._forward_hooks or not all(map(_sets_weights, module._forward_pre_hooks.values())):
        raise NnalgError(f"A hook may change what {place} computes. Remove it first.")
    if kind != "Sequential":
        yield place, kind, module
        return
    for index, part in enumerate(module):
        yield from _parts(part, f"{place.removeprefix('the ')}[{index}]")


def _kind(module: Any, place: str) -> str:
    """A subclass counts only if calling it runs the same code."""
    nn = _torch().nn
    kinds = ("Sequential", "Linear", "BatchNorm1d", *_MODULES.values(), *_NO_EFFECT)
    kind = next((kind for kind in kinds if isinstance(module, getattr(nn, kind))), None)
    advice = "For a model that computes in its own way, go through torch.onnx.export."
    subject = f"from_torch cannot read {place}, a {type(module).__name__}"
    if kind is None:
        raise NnalgError(f"{subject}. It reads {', '.join(kinds)}. {advice}")
    for method in ("__call__", "_call_impl", "forward"):
        if getattr(module, method) != MethodType(getattr(getattr(nn, kind), method), module):
            raise NnalgError(f"{subject} with its own {method}. {advice}")
    return kind


def _sets_weights(hook: Any) -> bool:
    """Whether it is one of the hooks by which torch itself computes a layer's weights."""
    from torch.nn.utils.prune import BasePruningMethod
    from torch.nn.utils.spectral_norm import SpectralNorm
    from torch.nn.utils.weight_norm import WeightNorm

    known = (BasePruningMethod, SpectralNorm, WeightNorm)
    return any(type(hook).__call__ is kind.__call__ for kind in known)


def _copy_in_eval_mode(module: Any) -> Any:
    """Reading a weight can change a module: `spectral_norm` takes a step of its iteration."""
    # deepcopy refuses tensors that were computed with gradients, such as the hooks' weights.
    attributes = (value for part in module.modules() for value in vars(part).values())
    detached = {id(t): t.detach().clone() for t in attributes if _torch().is_tensor(t)}
    try:
        twin = copy.deepcopy(module, detached)
    except (TypeError, RuntimeError) as error:
        raise NnalgError(
            f"from_torch works on a copy, and the module cannot be copied ({brief(error, 100)}). "
            "Pass a plain Sequential of its layers."
        ) from None
    twin.eval()
    for part in twin.modules():
        for hook in filter(_sets_weights, part._forward_pre_hooks.values()):
            hook(part, ())
    return twin


def _linear(module: Any, place: str) -> Affine:
    weights = _floats(module, "weight", place)
    return Affine.from_arrays(weights, _floats(module, "bias", place, np.zeros(len(weights))))


def _normalisation(module: Any, place: str, width: int) -> list[ChainStep]:
    if module.running_mean is None:
        raise NnalgError(
            f"The result of {place} depends on the rest of the batch, as it keeps no running "
            "statistics. Train it with track_running_stats=True."
        )
    _require_width(module.num_features, width, place)
    defaults = {"weight": 1.0, "bias": 0.0, "running_mean": 0.0, "running_var": 1.0}
    scale, bias, mean, variance = (
        _floats(module, name, place, default) for name, default in defaults.items()
    )
    factors, every = normalising_factors(scale, variance, module.eps), np.arange(width)
    return [entrywise(every, width, offsets=-mean), entrywise(every, width, factors, bias)]


def _floats(module: Any, name: str, place: str, default: Any = None) -> np.ndarray:
    torch = _torch()
    if torch.nn.utils.parametrize.is_parametrized(module, name):
        # The attribute would go through a cache that the copy shares with the original.
        tensor, again = (module.parametrizations[name]() for _ in range(2))
        if not tensor.is_meta and not torch.allclose(tensor, again, 0, 0, equal_nan=True):
            raise NnalgError(
                f"The {name} of {place} changes from call to call, even in eval mode. Fix it with "
                f"torch.nn.utils.parametrize.remove_parametrizations(layer, {name!r})."
            )
    elif (tensor := getattr(module, name)) is None:
        return np.asarray(default)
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
