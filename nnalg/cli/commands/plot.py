"""`nnalg plot`."""

from typing import Annotated

import typer

from nnalg.cli import common
from nnalg.cli.commands.draw import (
    CaptionOption,
    PictureArgument,
    TitleOption,
    WidthOption,
    presentation,
)
from nnalg.language import read_formula


def command(
    net: common.NetArgument,
    out: PictureArgument,
    name: common.NameOption = None,
    on: common.OnOption = None,
    target: Annotated[
        str | None,
        typer.Option(
            "--target", metavar="FORMULA", help="What to compare with; [f, g] for two outputs."
        ),
    ] = None,
    title: TitleOption = None,
    caption: CaptionOption = None,
    width: WidthOption = None,
) -> None:
    """Plot a network's function, and its error if there is a target.

    Ranges and target default to the certificate's. Without one, x and y run over an interpolant's
    samples, or from -1 to 1. A range with equal ends, such as z=0.5:0.5, holds its input fixed.
    """
    from nnalg.pictures.plots.plot_request import usual_ranges
    from nnalg.pictures.plots.plotting import plot

    network = common.read_network(net, name)
    ranges = common.read_on(on) or usual_ranges(network)
    symbols = [symbol for symbol, _, _ in ranges]
    formula = None if target is None else read_formula(target, symbols)
    plot(network, *ranges, target=formula, path=out, **presentation(title, caption, width))
    print(f"Wrote {out}")
