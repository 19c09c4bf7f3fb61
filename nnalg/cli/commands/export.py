"""`nnalg export`."""

import os
from collections.abc import Sequence
from typing import Annotated

import typer

from nnalg.algebra.network import Network
from nnalg.cli import common
from nnalg.formats.floats.weights import checked_on, needs_proof
from nnalg.formats.storage import read_suffix, save
from nnalg.scalars.ranges import Range
from nnalg.support.errors import NnalgError

DtypeOption = Annotated[
    str, typer.Option("--dtype", metavar="TYPE", help="float64 or float32, for all but .nnx.")
]


def command(
    net: common.NetArgument,
    out: Annotated[str, typer.Argument(metavar="OUT", help="A .nnx, .onnx, .npz or .c file.")],
    on: common.OnOption = None,
    dtype: DtypeOption = "float64",
    name: common.NameOption = None,
    as_json: common.JsonOption = False,
) -> None:
    """Save a network. Rounding is proved to keep a certified tolerance, and else sampled."""
    read_suffix(out)
    paths = [os.path.expanduser(path) for path in (net, out)]
    if all(map(os.path.exists, paths)) and os.path.samefile(*paths):
        raise NnalgError(f"Writing {out} would replace the file being read. Choose another name.")
    network = common.read_network(net, name)
    ranges = common.read_on(on)
    save(network, out, *ranges, dtype=dtype)
    if as_json:
        common.print_json({"path": out, **rounding_entry(network, out), **common.sizes(network)})
    else:
        print(f"Wrote {out}: {common.summary(network)}{checked(network, out, ranges)}")


def rounding_entry(net: Network, out: str | None) -> dict[str, str | None]:
    """For JSON: how the file's float weights were checked, if it has any."""
    if out is None or read_suffix(out) == ".nnx":
        return {"rounding": None}
    return {"rounding": "proved" if needs_proof(net) else "sampled"}


def checked(net: Network, out: str, ranges: Sequence[Range] = ()) -> str:
    """The end of a "Wrote" line: where and how the file's float weights were checked."""
    return "" if read_suffix(out) == ".nnx" else f"; weights checked {checked_on(net, ranges)}"
