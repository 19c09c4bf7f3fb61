"""From a graph of steps to a network, in time and size that grow with the graph.

The graph is cut into chains at its forks and joins. Chains that can run at the same time become one
stack, beside an identity that carries what later chains still read. That identity is padded like
any shallow part, so a skip connection costs the provers no neurons.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import accumulate

import numpy as np

from nnalg.algebra.construction import Cpy
from nnalg.algebra.layers.affine import Affine
from nnalg.algebra.network import Network
from nnalg.algebra.nodes import Stack
from nnalg.catalog import Tun
from nnalg.formats.importing.chain import ChainStep, chained, entrywise
from nnalg.support.errors import NnalgError


@dataclass(frozen=True, eq=False, repr=False)
class Vertex:
    """The values of one sample: `step` applied to those of the sources, laid end to end."""

    width: int
    step: ChainStep | None = None
    sources: tuple[Vertex, ...] = ()

    @property
    def is_activation(self) -> bool:
        return self.step is not None and not isinstance(self.step, Affine)


def steps_to(output: Vertex, spend: Callable[[int], None]) -> list[ChainStep | Network]:
    """What `chained` needs. `spend` is told how many values each stack passes on."""
    start, chains = _chains(output)
    readers: dict[Vertex, list[list[Vertex]]] = defaultdict(list)
    for chain in chains:
        for source in chain[0].sources:
            readers[source].append(chain)
    unread = Counter({source: len(own) for source, own in readers.items()})
    missing = {chain[0]: len(chain[0].sources) for chain in chains}
    steps: list[ChainStep | Network] = []
    live, finished = [start], [start]
    ready: list[list[Vertex]] = []
    while True:
        for chain in (chain for source in finished for chain in readers[source]):
            missing[chain[0]] -= 1
            ready += [] if missing[chain[0]] else [chain]
        if not ready:
            return steps
        running, ready = _next_round(ready)
        unread.subtract(source for chain in running for source in chain[0].sources)
        carried = [vertex for vertex in live if unread[vertex] > 0]
        spend(sum(vertex.width for vertex in live) + sum(map(len, ready)))
        steps += _round(live, running, carried)
        finished = [chain[-1] for chain in running]
        unread.update(end for end in finished if not readers[end])  # The rest of a cut chain.
        live = finished + carried


def _chains(output: Vertex) -> tuple[Vertex, list[list[Vertex]]]:
    """The input, and the longest paths whose inner values nothing else reads."""
    uses, found = Counter([output]), [output]
    for vertex in found:
        if not vertex.width:
            raise NnalgError("it computes with a tensor that has no entries.")
        uses.update(vertex.sources)
        found += [source for source in vertex.sources if uses[source] == 1]

    def continues(vertex: Vertex) -> bool:
        source, *others = vertex.sources
        return not others and uses[source] == 1 and bool(source.sources)

    (start,) = (vertex for vertex in found if not vertex.sources)
    inner = {v.sources[0] for v in found if v is not start and continues(v)}
    chains = [[vertex] for vertex in found if vertex is not start and vertex not in inner]
    for chain in chains:
        while continues(chain[-1]):
            chain.append(chain[-1].sources[0])
        chain.reverse()
    return start, chains


def _next_round(ready: list[list[Vertex]]) -> tuple[list[list[Vertex]], list[list[Vertex]]]:
    """What runs now, and what waits. Each activation gets the earliest layer that it can have."""
    places = [[i for i, vertex in enumerate(chain) if vertex.is_activation] for chain in ready]
    layers = min(map(len, places))
    running, waiting = [], []
    for chain, own in zip(ready, places, strict=True):
        cut = len(chain) if len(own) == layers else own[layers - 1] + 1 if layers else 0
        running += [chain[:cut]] if cut else []
        waiting += [chain[cut:]] if cut < len(chain) else []
    return running, waiting


def _round(
    live: Sequence[Vertex], running: Sequence[Sequence[Vertex]], carried: Sequence[Vertex]
) -> list[ChainStep | Network]:
    """From the live values to the ends of the running chains, followed by the carried values."""
    read = [*(source for chain in running for source in chain[0].sources), *carried]
    own_steps = [[vertex.step for vertex in chain if vertex.step] for chain in running]
    if len(running) == 1 and not carried:
        return [_selection(live, read), *own_steps[0]]
    widths = (_width(chain[0].sources) for chain in running)
    parts = [*map(chained, own_steps, widths), *([Tun(1, _width(carried))] if carried else [])]
    return [_selection(live, read), Stack(*parts)]


def _selection(live: Sequence[Vertex], read: list[Vertex]) -> Affine | Network:
    copies = len(read) // len(live)
    if copies > 1 and read == [*live] * copies:
        return Cpy(copies, _width(live))
    starts = dict(zip(live, accumulate((vertex.width for vertex in live), initial=0), strict=False))
    return entrywise(np.concatenate([starts[v] + np.arange(v.width) for v in read]), _width(live))


def _width(vertices: Iterable[Vertex]) -> int:
    return sum(vertex.width for vertex in vertices)
