"""`nnalg info`."""

from itertools import groupby
from typing import Annotated, Any

import sympy as sp
import typer

from nnalg.algebra.layers.layering import activation_names
from nnalg.algebra.network import Network
from nnalg.cli import common
from nnalg.language.display import shown

# Past these, a size is left out unless it is asked for, so that the command stays quick.
_LISTED_DEPTH = 100_000
_COUNTED_NEURONS, _COUNTED_PARAMS = 2_000, 2_000_000
_SHOWN_RUNS = 12


def command(
    net: common.NetArgument,
    name: common.NameOption = None,
    nonzeros: Annotated[
        bool,
        typer.Option("--nonzeros", help="Count the non-zero weights, even of a large network."),
    ] = False,
    as_json: common.JsonOption = False,
) -> None:
    """Show a network's sizes, without computing its weights. With symbols, they are formulas."""
    network = common.read_network(net, name)
    sizes = common.sizes(network)
    if nonzeros or _is_small(network):
        sizes["nonzeros"] = network.nonzeros
    is_listed = isinstance(network.depth, int) and network.depth <= _LISTED_DEPTH
    if as_json:
        activations = activation_names(network) if is_listed else None
        layers = network.layers if is_listed else None
        lists = {"layers": layers, "activations": activations}
        common.print_json({"nonzeros": None} | sizes | lists | common.certified(network))
        return
    rows = {key: common.size_text(size) for key, size in sizes.items()}
    if is_listed:
        rows["layers"] = _runs(network.layers)
    rows["activations"] = ", ".join(sorted(map(str, network.kinds))) or "none"
    print(network.outline(100))
    for key, text in rows.items():
        print(f"  {key:<12}{text}")
    if network.certificate:
        print(network.certificate)


def _is_small(net: Network) -> bool:
    if net.free_symbols:
        return False
    return bool(net.neurons <= _COUNTED_NEURONS and net.params <= _COUNTED_PARAMS)


def _runs(widths: tuple[Any, ...]) -> str:
    """The widths, with "4 x 10" for ten layers of four."""
    runs: list[str] = []
    for width, group in groupby(widths):
        text, count = shown(sp.S(width)), len(list(group))
        runs += [f"{text} x {count}"] if count > 2 else [text] * count
    if len(runs) > _SHOWN_RUNS:
        runs[_SHOWN_RUNS - 4 : -3] = ["..."]
    return ", ".join(runs)
