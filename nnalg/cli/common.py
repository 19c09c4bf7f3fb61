"""What the subcommands share: their arguments, how they read them, and how they report.

A command is written as

    def command(net: NetArgument, name: NameOption = None, as_json: JsonOption = False) -> None:
        network = read_network(net, name)

It lets an `NnalgError` pass, which becomes a message and status 2, and ends with `finish` if it
has verdicts. The language is imported where it is used, since `check` on an ONNX file needs none.
"""

import json
import math
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import fields
from typing import Annotated, Any

import numpy as np
import sympy as sp
import typer

from nnalg.algebra.certificates.certificate import Certificate
from nnalg.algebra.network import Network
from nnalg.cli.status import Status
from nnalg.scalars.ranges import Range, read_ranges
from nnalg.support.errors import NnalgError, suggestion

_PATH = re.compile(r"[^()\[\]=]*\.[A-Za-z][A-Za-z0-9]*|[.~]*[/\\][^()]*|.*\.(nnx|onnx|npz|gz)")
_LONGEST_JSON_INTEGER_BITS = 14_000  # Python reads no longer ones.
#: The sizes that a network knows from the moment it is built.
SHAPE = ("input_dim", "output_dim", "depth")

NetArgument = Annotated[
    str,
    typer.Argument(metavar="NET", help="An expression, or a .nnx, .onnx or .npz file."),
]
NameOption = Annotated[
    str | None,
    typer.Option(
        "--name", metavar="NAME", help="A network of a .nnx file, or a tensor of a .onnx."
    ),
]
OnOption = Annotated[
    list[str] | None,
    typer.Option("--on", metavar="x=LOW:HIGH", help="The range of an input. Give one for each."),
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print JSON.")]
ExplainOption = Annotated[bool, typer.Option("--explain", help="Give each proof's steps.")]
TimeoutOption = Annotated[
    float, typer.Option("--timeout", metavar="SECONDS", help="The time for each proof.")
]


def read_network(net: str, name: str | None = None) -> Network:
    """The network that a NET argument stands for."""
    if os.path.exists(os.path.expanduser(net)):
        from nnalg.formats.storage import load

        return load(net, name)
    if _PATH.fullmatch(net):
        raise missing_file(net)
    return _read_expression(net.strip(), name)


def _read_expression(text: str, name: str | None) -> Network:
    from nnalg.language import SourceError, parse

    try:
        return parse(text, name)
    except SourceError as error:
        if "\n" in text:
            raise NnalgError(str(error)) from None
        # The place is given only where the expression has several.
        place = "" if re.fullmatch(r"\w+(\([^()]*\))?", text) else f" (column {error.column})"
        raise NnalgError(error.reason + place) from None


def missing_file(path: str) -> NnalgError:
    folder, name = os.path.split(path)
    neighbours = os.listdir(folder or ".") if os.path.isdir(folder or ".") else []
    return NnalgError(f"There is no file {path}.{suggestion(name, neighbours)}")


def read_on(texts: Sequence[str] | None) -> tuple[Range, ...]:
    """The ranges of the --on options. One option may hold several, as in x=0:1,y=0:1."""
    from nnalg.language import read_range

    pieces = [piece for text in texts or () for piece in re.split(r",(?=\s*\w+\s*=)", text)]
    return read_ranges([read_range(piece) for piece in pieces])


def sizes(net: Network) -> dict[str, Any]:
    """The sizes that cost no more than the expression, under their Python names."""
    names = (*SHAPE, "hidden", "neurons", "params")
    # An activation that reads digits of its biases has few neurons, so the count alone misleads.
    has_long_biases = any(kind.reads_long_biases for kind in net.kinds) and not net.free_symbols
    return {name: getattr(net, name) for name in (*names, *["bias_bits"] * has_long_biases)}


def size_text(size: Any) -> str:
    if isinstance(size, int) and size.bit_length() < _LONGEST_JSON_INTEGER_BITS:
        return f"{size:,}"
    return _shown(sp.S(size))


def _shown(value: sp.Basic, exactly: bool = False) -> str:
    from nnalg.language.display import shown

    return shown(value, exactly)


def certified(net: Network) -> dict[str, Any]:
    """The entry for the network's certificate in JSON, if it has one."""
    names = (field.name for field in fields(Certificate))
    found = net.certificate
    return {"certificate": {name: getattr(found, name) for name in names}} if found else {}


def summary(net: Network) -> str:
    """The main sizes in one line."""
    text = {name: size_text(size) for name, size in sizes(net).items()}
    biases = f" with biases of {text['bias_bits']} bits" if "bias_bits" in text else ""
    return f"{shape(net)}, {text['neurons']} neurons{biases}, {text['params']} parameters"


def shape(net: Network) -> str:
    return "{} -> {}, depth {}".format(*(size_text(getattr(net, name)) for name in SHAPE))


def print_json(value: Any) -> None:
    """Print strict JSON. A whole number stays a number, and any other exact value is text."""
    print(json.dumps(_for_json(value), indent=2, allow_nan=False))


def _for_json(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if value is None or isinstance(value, bool | str):
        return value
    if isinstance(value, Mapping):
        return {str(key): _for_json(entry) for key, entry in value.items()}
    if isinstance(value, list | tuple | sp.Tuple):
        return list(map(_for_json, value))
    if isinstance(value, int | sp.Integer):
        is_short = int(value).bit_length() < _LONGEST_JSON_INTEGER_BITS
        return int(value) if is_short else _shown(sp.Integer(value))
    if isinstance(value, float):
        return value if math.isfinite(value) else str(value)
    if isinstance(value, complex):
        return {"re": _for_json(value.real), "im": _for_json(value.imag)}
    return _shown(value, exactly=True) if isinstance(value, sp.Basic) else str(value)


def finish(verdicts: Iterable[str]) -> None:
    """Exit with the status for these verdicts: "proved", "refuted" or "unknown"."""
    found = set(verdicts)
    if found & {"refuted", "unknown"}:
        raise SystemExit(Status.REFUTED if "refuted" in found else Status.UNKNOWN)
