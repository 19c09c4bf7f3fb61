"""From an expression to the weights of its layers.

Only the first and last layer of a subnetwork can still merge with a neighbour. The layers between
are kept as a plan of shared blocks, and are laid out once, at the end.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cache, lru_cache
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np

from nnalg.algebra.flattening import flat_form
from nnalg.algebra.layers.activations import RELU, Activation
from nnalg.algebra.layers.affine import Affine
from nnalg.algebra.layers.layering import tunnel_kind, tunnel_kinds
from nnalg.algebra.leaf import Leaf
from nnalg.algebra.network import Network
from nnalg.algebra.nodes import Compose, Scale, Stack, Sum
from nnalg.algebra.traversal import fold, through_definitions
from nnalg.passes.lowering.plan import Plan
from nnalg.scalars import exact
from nnalg.scalars.complex.gaussian import parts_of
from nnalg.support import limits
from nnalg.support.errors import NnalgError


class _Lowered(NamedTuple):
    """A network's layers. An affine network has only `first`."""

    first: Affine
    middle: Plan = Plan(())
    last: Affine | None = None

    def plan(self) -> Plan:
        return Plan([self.first, self.middle, self.last] if self.last else [self.first])


class _Lowering:
    def __init__(self, may_round: bool) -> None:
        self.merge = cache(lambda outer, inner: outer.after(inner, may_round))

    def combine(self, node: Network, parts: list[_Lowered]) -> _Lowered:
        if isinstance(node, Leaf):
            first, *rest = node.maps
            return _Lowered(first, Plan(rest[:-1]), rest[-1] if rest else None)
        if node.is_tunnel:
            return _tunnel(RELU, node.hidden, node.input_dim)
        if flat_form(node) is not None:
            return parts[0]
        if isinstance(node, Compose):
            return self.chain(parts[::-1])
        if isinstance(node, Scale):
            order = [_Lowered(node.map), parts[0]]
            return self.chain(order if node.of_input else order[::-1])
        if isinstance(node, Stack):
            return self.stack(node, parts)
        if isinstance(node, Sum):
            copies = _Lowered(Affine.copies(len(parts), node.input_dim))
            return self.chain([copies, self.stack(node, parts), _Lowered(node.adder)])
        return parts[0]

    def chain(self, parts: Sequence[_Lowered]) -> _Lowered:
        """The composition of parts that are given in running order."""
        finished: list[Any] = []
        touching = None
        for part in parts:
            touching = part.first if touching is None else self.merge(part.first, touching)
            if part.last is not None:
                finished += [touching, part.middle]
                touching = part.last
        assert touching is not None
        return (
            _Lowered(finished[0], Plan(finished[1:]), touching) if finished else _Lowered(touching)
        )

    def stack(self, node: Network, parts: list[_Lowered]) -> _Lowered:
        is_plain = set(map(tunnel_kind, node.kinds)) <= {RELU}
        kinds = [] if is_plain else tunnel_kinds(node.parts)
        padded = []
        for net, part in zip(node.parts, parts, strict=True):
            missing = [(kind, len(list(run))) for kind, run in groupby(kinds[net.hidden :])]
            if not kinds and net.depth < node.depth:
                missing = [(RELU, node.depth - net.depth)]
            tunnels = [_tunnel(kind, count, net.output_dim) for kind, count in missing]
            padded.append(self.chain([part, *tunnels]) if tunnels else part)
        first = Affine.diagonal([part.first for part in padded])
        if node.depth == 1:
            return _Lowered(first)
        last = Affine.diagonal([part.last for part in padded if part.last])
        return _Lowered(first, Plan([part.middle for part in padded], stacked=True), last)


def tunnel_maps(scale: exact.Exact) -> tuple[Affine, Affine]:
    """The two layers of x -> scale (f(x) - f(-x))."""
    split = Affine.from_rows([{0: exact.ONE}, {0: -exact.ONE}], [exact.ZERO] * 2, 1)
    return split, Affine.from_rows([{0: scale, 1: -scale}], [exact.ZERO], 2)


def _tunnel(activation: Activation, hidden: int, channels: int) -> _Lowered:
    first, step, last = _tunnel_layers(activation, channels)
    return _Lowered(first, Plan([step], times=hidden - 1), last)


@lru_cache(maxsize=16)
def _tunnel_layers(activation: Activation, channels: int) -> list[Affine]:
    split, join = tunnel_maps(exact.from_sympy(activation.tunnel_scale))
    return [Affine.diagonal([layer] * channels) for layer in (split, split.after(join), join)]


def _below(node: Network) -> Sequence[Network]:
    if (flat := flat_form(node)) is not None:
        return (flat,)
    return () if node.is_tunnel else through_definitions(node)


def _plan(net: Network, may_round: bool) -> Plan:
    if not isinstance(net.neurons + net.depth + net.input_dim + net.output_dim, int):
        net.require_numbers("Lowering")
    limits.require(max(net.input_dim, net.output_dim), limits.WIDTH, "values side by side")
    return fold(net, _Lowering(may_round).combine, _below).plan()


def nonzeros(net: Network) -> int:
    net.require_numbers("Counting the non-zero weights")  # A symbol may or may not be zero.
    return _plan(net, may_round=True).nonzeros


def bias_bits(net: Network) -> int:
    """The most bits in the whole part of a bias."""
    net.require_numbers("The length of the biases")
    biases = (bias for layer in affine_layers(net) for bias in layer.exact_bias)
    return max(exact.floor(abs(part)).bit_length() for bias in biases for part in parts_of(bias))


def affine_layers(net: Network, rounded: bool = False) -> Iterator[Affine]:
    """The network's layers: exact, or with each entry `rounded` to a float."""
    if rounded or not isinstance(net.depth + net.neurons, int):
        net.require_numbers("Lowering")
    limits.require(net.depth, limits.LISTED_LAYERS, "layers to lower")
    limit = limits.SPARSE_ENTRIES if rounded else limits.EXACT_ENTRIES
    advice = "Sizes and values need no lowering."
    limits.require(net.neurons, limit, "neurons to lower", advice)
    plan = _plan(net, may_round=rounded)
    limits.require(plan.nonzeros, limit, "non-zero weights to lower", advice)
    for number, layer in enumerate(plan.rounded_layers() if rounded else plan.exact_layers(), 1):
        if rounded and not all(np.isfinite(array).all() for array in layer.floats):
            raise NnalgError(
                f"Layer {number} of {net.outline()} has a weight too large for a float64. "
                "Use .lower(exact=True), or evaluate the network itself with net(x)."
            )
        yield layer
