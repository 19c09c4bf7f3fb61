"""`nnalg export`."""

import os
from collections.abc import Sequence
from typing import Annotated

import typer

from nnalg.algebra.network import Network
from nnalg.cli import common
from nnalg.formats import save
from nnalg.formats.floats.sampled_check import checked_on
from nnalg.formats.storage import read_suffix
from nnalg.scalars.ranges import Range
from nnalg.support.errors import NnalgError

DtypeOption = Annotated[
    str, typer.Option("--dtype", metavar="TYPE", help="float64 or float32, for .onnx and .npz.")
]


def command(
    net: common.NetArgument,
    out: Annotated[str, typer.Argument(metavar="OUT", help="A .nnx, .onnx or .npz file.")],
    on: common.OnOption = None,
    dtype: DtypeOption = "float64",
    name: common.NameOption = None,
    as_json: common.JsonOption = False,
) -> None:
    """Save a network. Float weights are first run on the ranges, and refused if they go wrong."""
    read_suffix(out)
    paths = [os.path.expanduser(path) for path in (net, out)]
    if all(map(os.path.exists, paths)) and os.path.samefile(*paths):
        raise NnalgError(f"Writing {out} would replace the file being read. Choose another name.")
    network = common.read_network(net, name)
    ranges = common.read_on(on)
    save(network, out, *ranges, dtype=dtype)
    if as_json:
        common.print_json({"path": out, **common.sizes(network)})
    else:
        print(f"Wrote {out}: {common.summary(network)}{checked(network, out, ranges)}")


def checked(net: Network, out: str, ranges: Sequence[Range] = ()) -> str:
    """The end of a "Wrote" line: where the file's float weights were run."""
    return "" if read_suffix(out) == ".nnx" else f"; weights checked {checked_on(net, ranges)}"
