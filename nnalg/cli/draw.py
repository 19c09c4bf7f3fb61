"""`nnalg draw`."""

from typing import Annotated

import typer

from nnalg.cli import common

PictureArgument = Annotated[str, typer.Argument(metavar="OUT", help="A .svg, .png or .pdf file.")]


def command(
    net: common.NetArgument,
    out: PictureArgument,
    name: common.NameOption = None,
    levels: Annotated[
        int | None,
        typer.Option("--levels", metavar="N", help="How many levels of definitions to open."),
    ] = None,
    neurons: Annotated[
        bool, typer.Option("--neurons", help="Show every neuron and weight of a small network.")
    ] = False,
) -> None:
    """Draw a network's block diagram: named boxes, stacks side by side, wires with dimensions."""
    from nnalg.pictures import draw

    draw(common.read_network(net, name), out, levels=levels, neurons=neurons)
    print(f"Wrote {out}")
