"""Telling a loop, however it is written. This only chooses methods, and never decides."""

from collections import Counter
from collections.abc import Sequence
from functools import cache, reduce
from operator import or_
from typing import NamedTuple

import sympy as sp

from nnalg.algebra.application import Application, applications_in
from nnalg.algebra.families.repetition import Repetition
from nnalg.algebra.layers.affine import Affine
from nnalg.algebra.leaf import Leaf
from nnalg.algebra.network import Network
from nnalg.algebra.nodes import Compose, Stack, Sum
from nnalg.algebra.traversal import fold
from nnalg.scalars.unevaluated import folded
from nnalg.support.clock import Clock

#: How many times in a row each building block is applied.
_Uses = Counter[Network | Affine | None]
_FEWEST_STEPS, _FEWEST_UNEQUAL_STEPS, _MOST_BLOCKS = 4, 8, 200
# A plain chain repeats its activation, which makes up half of its blocks.
_REPEATED_SHARE = 0.7
#: For each neuron and each later step.
_WORK_TO_UNROLL = 1e-4


class LoopSize(NamedTuple):
    steps: int
    #: In all steps together.
    neurons: int

    def head_start(self, clock: Clock) -> float:
        """The work that a loop's own methods get first. Unrolling it costs about that much."""
        work = _WORK_TO_UNROLL * self.steps * self.neurons
        return min(work, clock.timeout / 2, clock.work_left / 2)


def loop_in(formulas: Sequence[sp.Basic]) -> LoopSize | None:
    """The longest loop, if most of what the networks do is one, or else a row of like steps."""
    applied = {call.net for call in applications_in(*formulas)}
    return _repeated_in(formulas) or max(filter(None, map(_row_in, applied)), default=None)


def _row_in(net: Network) -> LoopSize | None:
    """Sums or stacks of one shape, whose weights may change with the time."""
    parts = net.parts if isinstance(net, Compose) else ()
    joined = (part for part in parts if isinstance(part, Sum | Stack) and part.hidden)
    steps = max(Counter((p.input_dim, p.depth, p.output_dim) for p in joined).values(), default=0)
    return LoopSize(steps, net.neurons) if steps >= _FEWEST_UNEQUAL_STEPS else None


def _repeated_in(formulas: Sequence[sp.Basic]) -> LoopSize | None:
    of_network = cache(lambda net: fold(net, _in_network, _below))

    def in_formula(part: sp.Basic, inner: list[_Uses]) -> _Uses:
        uses = _side_by_side(inner)
        return uses + of_network(part.net) if isinstance(part, Application) else uses

    uses = _side_by_side([folded(formula, in_formula) for formula in formulas])
    repeated = {b: count for b, count in uses.items() if b is not None and count >= _FEWEST_STEPS}
    if sum(repeated.values()) < _REPEATED_SHARE * uses.total():
        return None
    sizes = [(n, b.rows if isinstance(b, Affine) else b.neurons) for b, n in repeated.items()]
    steps = max((count for count, neurons in sizes if neurons), default=0)
    return LoopSize(steps, sum(count * neurons for count, neurons in sizes)) if steps else None


def _below(node: Network) -> Sequence[Network]:
    return (node.body,) if isinstance(node, Repetition) else node.subtrees


def _in_network(node: Network, inner: list[_Uses]) -> _Uses:
    if isinstance(node, Repetition):
        return Counter({block: count * node.count for block, count in inner[0].items()})
    if isinstance(node, Leaf) and node.depth > _FEWEST_STEPS:
        return _shortened(Counter(node.maps))
    if not isinstance(node, Compose):
        return _side_by_side(inner) or Counter([node])
    uses: _Uses = Counter()
    for own in inner:
        uses.update(own)
    return _shortened(uses)


def _side_by_side(inner: Sequence[_Uses]) -> _Uses:
    return _shortened(reduce(or_, filter(None, inner), Counter()))


def _shortened(uses: _Uses) -> _Uses:
    """Rare blocks are counted together under None, so that a huge network takes linear time."""
    if len(uses) <= _MOST_BLOCKS:
        return uses
    kept = Counter(dict(uses.most_common(_MOST_BLOCKS // 2)))
    kept[None] += uses.total() - kept.total()
    return kept
