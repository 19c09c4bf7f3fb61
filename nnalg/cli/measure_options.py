"""What `nnalg certify`, `nnalg bounds` and `nnalg lipschitz` share."""

import math
from collections.abc import Sequence
from dataclasses import fields
from typing import Annotated, Any

import sympy as sp
import typer

from nnalg.algebra.certificates.certificate import in_input_order
from nnalg.algebra.network import Network
from nnalg.cli import common
from nnalg.language import read_formula
from nnalg.scalars.ranges import Range
from nnalg.support.errors import NnalgError
from nnalg.verify.proof import point_text

TargetOption = Annotated[
    str | None,
    typer.Option(
        "--target",
        metavar="FORMULA",
        help="What to compare with: a formula, [f, g] for two outputs, or a network's file.",
    ),
]
NormOption = Annotated[str, typer.Option("--norm", metavar="NORM", help="1, 2 or oo.")]
BudgetOption = Annotated[
    float, typer.Option("--timeout", metavar="SECONDS", help="The time for tightening the bounds.")
]
_NORMS = {"1": 1, "2": 2, "oo": sp.oo, "inf": sp.oo}


def read_measured(
    net: str, name: str | None, on: Sequence[str] | None
) -> tuple[Network, tuple[Range, ...]]:
    """The network, and its ranges: those of --on, or else those of its certificate."""
    ranges, network = common.read_on(on), common.read_network(net, name)
    if not (ranges := ranges or (network.certificate.ranges if network.certificate else ())):
        raise NnalgError("Give the range of each input, in order, as in --on x=-1:1.")
    return network, in_input_order(network.certificate, ranges)


def read_target_option(text: str, ranges: Sequence[Range]) -> Any:
    if text.endswith((".nnx", ".onnx", ".npz", ".gz")):
        return common.read_network(text)
    return read_formula(text, [symbol for symbol, _, _ in ranges])


def norm_option(text: str) -> Any:
    return _NORMS.get(text.strip(), text.strip())


def report(found: Any, status: str | None, as_json: bool) -> None:
    """Print bounds and exit. With no question to answer, only an infinite bound is unknown."""
    if as_json:
        entries = {field.name: getattr(found, field.name) for field in fields(found)}
        common.print_json(entries if status is None else {"status": status, **entries})
    else:
        print(found)
        print(f"by {found.method}; the witness is {point_text(found.witness)}")
        if status is not None:
            print(f"the tolerance is {status}")
    common.finish([status or ("proved" if math.isfinite(found.upper) else "unknown")])
