"""`nnalg bounds`."""

import math
from typing import Annotated

import typer

from nnalg.cli import common, measure_options
from nnalg.scalars.formatting import bound_text
from nnalg.verify.measures.output_ranges import output_ranges

_DIGITS = 6


def command(
    net: common.NetArgument,
    on: common.OnOption = None,
    layer: Annotated[
        int | None,
        typer.Option("--layer", metavar="K", help="Hidden layer K, before its activation."),
    ] = None,
    timeout: measure_options.BudgetOption = 60,
    name: common.NameOption = None,
    as_json: common.JsonOption = False,
) -> None:
    """Bound each output of a network, or each neuron of a hidden layer, one line for each.

    Ranges default to those of the network's certificate.
    """
    network, ranges = measure_options.read_measured(net, name, on)
    found = output_ranges(network, ranges, layer, timeout)
    if as_json:
        entries = [{"low": low, "high": high, "tight": is_tight} for low, high, is_tight in found]
        common.print_json({"layer": layer, "ranges": ranges, "bounds": entries})
    else:
        kind = "output" if layer is None else "neuron"
        for index, (low, high, is_tight) in enumerate(found):
            ends = f"{bound_text(low, _DIGITS, False)}, {bound_text(high, _DIGITS, True)}"
            print(f"{kind} {index}: [{ends}]{'' if is_tight else ', not shown to be tight'}")
    common.finish("unknown" for low, high, _ in found if math.isinf(low) or math.isinf(high))
