"""`to_torch`: a network as a `torch.nn.Sequential`."""

from typing import Any

import numpy as np

from nnalg.algebra.layers.activations import Activation, LayerActivation, kinds_in
from nnalg.algebra.network import Network
from nnalg.formats.floats.weights import checked_layers, require_exportable
from nnalg.scalars.float_types import read_dtype
from nnalg.support import limits
from nnalg.support.errors import NnalgError

#: Each activation, and its class in `torch.nn`. Its function in PyTorch has the same name as ours.
MODULES = {
    "relu": "ReLU",
    "leaky_relu": "LeakyReLU",
    "tanh": "Tanh",
    "sigmoid": "Sigmoid",
    "softplus": "Softplus",
}
# Above its threshold torch's Softplus is the identity. The default, 20, is off by 2e-9.
_SOFTPLUS_THRESHOLD = 40


def to_torch(net: Network, *ranges: Any, dtype: Any = "float64") -> Any:
    """A `torch.nn.Sequential` of Linear layers. The weights are checked as `save` checks them."""
    torch = import_torch()
    require_exportable(net, "to_torch")
    precision = read_dtype(dtype)
    if net.is_complex or not all(kind.name in MODULES for kind in net.kinds):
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
            modules.append(_activation_module(activation))
    return torch.nn.Sequential(*modules)


def _activation_module(layer: LayerActivation) -> Any:
    if isinstance(layer, Activation):
        settings = {"threshold": _SOFTPLUS_THRESHOLD} if layer == "softplus" else {}
        return getattr(import_torch().nn, MODULES[layer.name])(**settings)
    from nnalg.formats.pytorch.mixed_activation import MixedActivation

    kinds = kinds_in(layer)
    masks = np.array([[own == kind for own in layer] for kind in kinds])
    return MixedActivation([*map(_activation_module, kinds)], import_torch().from_numpy(masks))


def import_torch() -> Any:
    try:
        import torch
    except ImportError:
        raise NnalgError("PyTorch is not installed. Run: pip install torch") from None
    return torch
