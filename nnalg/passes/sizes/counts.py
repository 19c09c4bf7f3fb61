"""A network's sizes, from its expression alone."""

from collections.abc import Callable
from itertools import chain

import sympy as sp

from nnalg.algebra.construction import Construction
from nnalg.algebra.layer_runs import Run
from nnalg.algebra.leaf import Leaf
from nnalg.algebra.network import Network
from nnalg.algebra.nodes import Compose, Scale
from nnalg.algebra.parameters import (
    bare,
    counted,
    read_count,
    size_functions_in,
    with_domain,
    without_domain,
)
from nnalg.algebra.traversal import fold
from nnalg.passes.sizes.cases import Case, by_cases
from nnalg.passes.sizes.widths import Widths, side_by_side
from nnalg.scalars.numbers import Size, plain
from nnalg.support import limits


def params(net: Network) -> Size:
    def count(hidden: Widths, case: Case) -> Size:
        if not hidden.run_count:
            return net.output_dim * (net.input_dim + 1)
        ends = net.input_dim * hidden.first + net.output_dim * (hidden.last + 1)
        return ends + hidden.inner_weights + hidden.neurons

    return _measure(net, count)


def neurons(net: Network) -> Size:
    return _measure(net, lambda hidden, case: hidden.neurons)


def layers(net: Network) -> list[Size]:
    if not isinstance(net.depth, int):
        net.require_numbers("A list of layers")
    limits.require(net.depth, limits.LISTED_LAYERS, "layers to list", "Ask for one with .width(i).")
    runs = hidden_widths(net, Case({})).runs()
    hidden = ([with_domain(plain(r.width), net.size_functions)] * r.length for r in runs)
    return [net.input_dim, *chain.from_iterable(hidden), net.output_dim]


def width(net: Network, index: Size) -> Size:
    given = read_count(index, "The index of a layer", 0)
    index = counted(given, 0)

    def find(hidden: Widths, case: Case) -> Size:
        if not case.positive(index):
            return net.input_dim
        if case.positive(index - hidden.length):
            return 0 if case.positive(index - hidden.length - 1) else net.output_dim
        if index == 1 or bare(index - hidden.length) == 0:
            return hidden.first if index == 1 else hidden.last
        position = index - 1
        for run in hidden.runs():
            if case.positive(run.length - position):
                break
            position -= run.length
        return run.at(sp.floor(sp.S(position) / run.repeat))

    return _measure(net, find, size_functions_in(sp.Tuple(given, index)))


def hidden_widths(net: Network, case: Case) -> Widths:
    def combine(node: Network, parts: list[Widths]) -> Widths:
        if isinstance(node, Leaf):
            return Widths([Run(layer.rows, 1) for layer in node.maps[:-1]])
        if isinstance(node, Construction):
            if not node.has_closed_forms:
                return parts[0]
            runs = (Run(*map(without_domain, run)) for run in node.hidden_runs())
            return Widths([run for run in runs if case.positive(run.length)])
        if isinstance(node, Compose | Scale):
            return Widths([part for part in reversed(parts) if part.run_count])
        outputs = (without_domain(part.output_dim) for part in node.parts)
        return side_by_side(list(zip(parts, outputs, strict=True)), case)

    return fold(net, combine)


def _measure(
    net: Network, size: Callable[[Widths, Case], Size], needs: frozenset[sp.Expr] = frozenset()
) -> Size:
    def compute(case: Case) -> Size:
        value = without_domain(size(hidden_widths(net, case), case))
        if isinstance(value, int):
            return value
        return sp.expand(value, power_base=False, power_exp=False, log=False)

    return with_domain(by_cases(compute), net.size_functions | needs)
