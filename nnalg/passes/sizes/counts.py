"""A network's sizes, from its expression alone."""

from collections.abc import Callable
from functools import reduce
from itertools import chain
from typing import Any

import sympy as sp

from nnalg.algebra.construction import Construction
from nnalg.algebra.families.open_network import OpenNetwork
from nnalg.algebra.families.repetition import Repetition
from nnalg.algebra.families.sizes_of import opaque_size, summands
from nnalg.algebra.layers.layer_runs import Run
from nnalg.algebra.leaf import Leaf
from nnalg.algebra.network import Network
from nnalg.algebra.nodes import Compose, Scale, Stack, Sum
from nnalg.algebra.parameters import (
    bare,
    counted,
    read_count,
    size_functions_in,
    with_domain,
    without_domain,
)
from nnalg.algebra.traversal import fold
from nnalg.passes.sizes.cases import Case, NoFormula, by_cases
from nnalg.passes.sizes.widths import Widths, side_by_side
from nnalg.scalars.numbers import Size, plain
from nnalg.support import limits


def params(net: Network) -> Size:
    return _measure(net, "params")


def neurons(net: Network) -> Size:
    return _measure(net, "neurons")


def width(net: Network, index: Size) -> Size:
    given = read_count(index, "The index of a layer", 0)
    index = counted(given, 0)
    return _measure(net, "width", index, size_functions_in(sp.Tuple(given, index)))


def layers(net: Network) -> list[Size]:
    if not isinstance(net.depth, int):
        net.require_numbers("A list of layers")
    limits.require(net.depth, limits.LISTED_LAYERS, "layers to list", "Ask for one with .width(i).")
    try:
        runs = hidden_widths(net, Case({})).runs()
    except NoFormula:
        return [net.input_dim, *map(net.width, range(1, net.depth)), net.output_dim]
    hidden = ([with_domain(plain(r.width), net.size_functions)] * r.length for r in runs)
    return [net.input_dim, *chain.from_iterable(hidden), net.output_dim]


def _params(net: Network, hidden: Widths, index: None, case: Case) -> Size:
    if not hidden.run_count:
        return net.output_dim * (net.input_dim + 1)
    ends = net.input_dim * hidden.first + net.output_dim * (hidden.last + 1)
    return ends + hidden.inner_weights + hidden.neurons


def _width(net: Network, hidden: Widths, index: Size, case: Case) -> Size:
    if not case.positive(index):
        return net.input_dim
    if case.positive(index - hidden.length):
        return 0 if case.positive(index - hidden.length - 1) else net.output_dim
    if index == 1 or bare(index - hidden.length) == 0:
        return hidden.first if index == 1 else hidden.last
    position = index - 1
    if not net.free_symbols and isinstance(position, int):
        return hidden.at(position)
    for run in hidden.runs():
        if case.positive(run.length - position):
            break
        position -= run.length
    return run.at(position if run.repeat == 1 else sp.floor(sp.S(position) / run.repeat))


#: The sizes that depend on the hidden widths. A node has its others from the start.
FROM_WIDTHS: dict[str, Callable[[Network, Widths, Size, Case], Size]] = {
    "params": _params,
    "neurons": lambda net, hidden, index, case: hidden.neurons,
    "width": _width,
}


def measured(net: Network, what: str, index: Size, case: Case) -> Size:
    if what == "neurons":
        return _neurons(net, case)
    index = None if index is None else case.value(index)
    return FROM_WIDTHS[what](net, hidden_widths(net, case, what == "width"), index, case)


def _neurons(net: Network, case: Case) -> Size:
    """Unlike the weights, they do not depend on which layers stand side by side."""

    def combine(node: Any, parts: list[tuple[Size, Size]]) -> tuple[Size, Size]:
        if not parts:
            widths = hidden_widths(node, case)
            return widths.length, widths.neurons
        lengths, count = [length for length, _ in parts], sum(own for _, own in parts)
        if not isinstance(node, Stack | Sum):
            return sum(lengths), count
        longest = reduce(lambda a, b: b if case.positive(b - a) else a, lengths)
        pairs = zip(_tunnels(node, case), lengths, strict=True)
        padding = (tunnels * (longest - length) for tunnels, length in pairs)
        return longest, count + 2 * sum(padding)

    return fold(net, combine)[1]


def _tunnels(node: Stack | Sum, case: Case) -> list[Size]:
    """How many values each part hands on, once it has ended."""
    outputs = [part.output_dim for part in node.parts]
    if isinstance(node, Sum) and node.splices:
        outputs[0] *= summands(node.parts[0])
    return list(map(case.value, outputs))


def is_opaque(node: Network) -> bool:
    """Whether the sums over its hidden layers cannot be read off it, or off its parts."""
    if isinstance(node, Construction) and not node.has_summable_runs:
        return bool(node.has_closed_forms and node.free_symbols)
    return isinstance(node, OpenNetwork) and node.depth != 1 and not _is_counted(node)


def _is_counted(node: Network) -> bool:
    return isinstance(node, Repetition) and isinstance(node.count, int)


def stated_runs(node: Construction, case: Case) -> list[Run]:
    runs = (Run(*map(case.value, run)) for run in node.hidden_runs())
    return [run for run in runs if case.positive(run.length)]


def hidden_widths(net: Network, case: Case, lists_runs: bool = False) -> Widths:
    """With `lists_runs`, a construction gives its runs even if they cannot be summed."""

    def combine(node: Any, parts: list[Widths]) -> Widths:
        if isinstance(node, Leaf):
            return Widths([Run(layer.rows, 1) for layer in node.maps[:-1]])
        if _is_counted(node):
            return parts[0].repeated(node.count)
        if is_opaque(node) and (isinstance(node, OpenNetwork) or not lists_runs):
            return case.open_widths(node)
        if isinstance(node, OpenNetwork):
            return Widths([])
        if isinstance(node, Construction):
            return Widths(stated_runs(node, case)) if node.has_closed_forms else parts[0]
        if isinstance(node, Compose | Scale):
            return Widths([part for part in reversed(parts) if part.run_count])
        return side_by_side(list(zip(parts, _tunnels(node, case), strict=True)), case)

    return fold(net, combine, lambda node: (node.body,) if _is_counted(node) else node.subtrees)


def _measure(
    net: Network, what: str, index: Size = None, needs: frozenset[sp.Expr] = frozenset()
) -> Size:
    def compute(case: Case) -> Size:
        value = without_domain(measured(net, what, index, case))
        if isinstance(value, int):
            return value
        return sp.expand(value, power_base=False, power_exp=False, log=False)

    try:
        size = by_cases(compute)
    except NoFormula:
        size = opaque_size(net, what, index)
    return with_domain(size, net.size_functions | needs)
