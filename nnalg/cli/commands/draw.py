"""`nnalg draw`."""

from typing import Annotated, Any

import typer

from nnalg.cli import common

PictureArgument = Annotated[
    str, typer.Argument(metavar="OUT", help="A .svg, .png or .pdf file, or .tex for LaTeX's input.")
]
TitleOption = Annotated[
    str | None, typer.Option("--title", metavar="TEXT", help='The title, or "" for none.')
]
CaptionOption = Annotated[
    str | None, typer.Option("--caption", metavar="TEXT", help='The caption, or "" for none.')
]
WidthOption = Annotated[
    str | None,
    typer.Option("--width", metavar="LENGTH", help="The figure's width, such as 12cm or 345pt."),
]


def presentation(title: str | None, caption: str | None, width: str | None) -> dict[str, Any]:
    """The options that were given, as keywords of `draw` and `plot`."""
    options = {"title": title, "caption": caption, "width": width}
    return {name: value for name, value in options.items() if value is not None}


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
    title: TitleOption = None,
    caption: CaptionOption = None,
    width: WidthOption = None,
) -> None:
    """Draw a network's block diagram: named boxes, stacks side by side, wires with dimensions."""
    from nnalg.pictures import draw

    network = common.read_network(net, name)
    draw(network, out, levels=levels, neurons=neurons, **presentation(title, caption, width))
    print(f"Wrote {out}")
