"""The identity as a deep complex network, with two neurons in each layer."""

from typing import Any

from nnalg.algebra.layers.activations import ModReLU, read_activation
from nnalg.algebra.layers.affine import Affine
from nnalg.algebra.layers.written_arrays import read_layer
from nnalg.algebra.leaf import Leaf
from nnalg.algebra.network import Network
from nnalg.algebra.parameters import read_known_count, read_real
from nnalg.passes.lowering.layers import tunnel_maps
from nnalg.scalars import exact
from nnalg.support import limits
from nnalg.support.errors import NnalgError


def tunnel(depth: Any, activation: Any, bound: Any = None) -> Network:
    """z -> z in this many layers: everywhere for the cardioid, for modReLU if |z| <= bound."""
    depth, kind = read_known_count(depth, "The depth of a tunnel", 1), read_activation(activation)
    limits.require(depth, limits.LISTED_LAYERS, "layers in a tunnel")
    reach = None if bound is None else read_real(bound, "The bound of a tunnel", above=0)
    if depth == 1:
        return Leaf([Affine.identity(1)])
    if kind.tunnel_scale is not None:
        split, join = tunnel_maps(exact.from_sympy(kind.tunnel_scale))
    elif not isinstance(kind, ModReLU):
        raise NnalgError(f'{kind} has no exact tunnel. "cardioid" and "modrelu" have one.')
    elif reach is None:
        raise NnalgError(
            "A modrelu tunnel is exact only up to a bound on |z|. "
            f"Give one, as in tunnel({depth}, {kind.source()}, bound=10)."
        )
    else:
        # Where |u| >= -b, f(2u) - f(u) = u. The shift keeps u there.
        shift = reach - kind.b
        split = read_layer([[2], [1]], [2 * shift, shift], "a tunnel")
        join = read_layer([[1, -1]], [-shift], "a tunnel")
    return Leaf([split, *[split.after(join)] * (depth - 2), join], kind)
