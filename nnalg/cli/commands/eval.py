"""`nnalg eval`."""

import sys
from collections.abc import Sequence
from typing import Annotated, Any

import numpy as np
import sympy as sp
import typer

from nnalg.algebra.network import Network
from nnalg.cli import common
from nnalg.language import read_formula
from nnalg.language.display import shown
from nnalg.scalars import exact as exact_numbers
from nnalg.scalars.numbers import exact_number
from nnalg.scalars.ranges import Range
from nnalg.support import limits
from nnalg.support.clock import Clock
from nnalg.support.errors import NnalgError, brief, plural


def command(
    net: common.NetArgument,
    points: Annotated[
        list[str] | None,
        typer.Argument(metavar="POINT", help="A number, or one for each input: 1,2."),
    ] = None,
    csv: Annotated[
        str | None,
        typer.Option("--csv", metavar="FILE", help="A table with one point in each row."),
    ] = None,
    exact: Annotated[bool, typer.Option("--exact", help="Give values with no rounding.")] = False,
    activation: Annotated[
        str | None,
        typer.Option("--activation", metavar="NAME", help="Use this one in every hidden layer."),
    ] = None,
    name: common.NameOption = None,
    as_json: common.JsonOption = False,
) -> None:
    """Evaluate a network, and print one line of outputs for each point."""
    if bool(points) == (csv is not None):
        raise NnalgError("Give either points, as in nnalg eval NET 0.5 -1, or --csv FILE.")
    if exact and activation is not None:
        raise NnalgError("Another activation works in floats only. Leave out --exact.")
    network = common.read_network(net, name)
    network.require_numbers("Evaluation")
    ranges = network.certificate.ranges if network.certificate else ()
    if csv is not None:
        inputs, lines = _table(csv, network, ranges, exact)
    else:
        inputs = np.array([_point(text, network) for text in points or ()], dtype=object)
        lines = []
    limits.require(
        len(inputs) * network.output_dim,
        limits.PRINTED_VALUES,
        "values to print",
        "Use fewer points.",
    )
    outputs = (
        _exactly(network, inputs) if exact else network(_floats(inputs), activation=activation)
    )
    rows = outputs.reshape(len(inputs), network.output_dim).tolist()
    if as_json:
        common.print_json([row[0] for row in rows] if network.output_dim == 1 else rows)
    else:
        sys.stdout.writelines(",".join(shown(v, exact) for v in row) + "\n" for row in rows)
    if len(outside := _outside(inputs, ranges)):
        first = f"in row {lines[outside[0]]}" if lines else (points or [])[outside[0]].strip()
        sys.stdout.flush()
        print(_warning(len(outside), first, ranges), file=sys.stderr)


def _point(text: str, net: Network) -> list[sp.Expr]:
    text = text.strip()
    if text.lower().endswith(".csv"):
        raise NnalgError(f"To read the points from a table, write --csv {text}.")
    value: Any = read_formula(f"({text})" if "," in text else text)
    numbers = value if isinstance(value, list) else [value]
    if len(numbers) != net.input_dim:
        raise NnalgError(
            f"Dimensions {net.input_dim} and {len(numbers)} do not match: {net.outline()} takes "
            f"{plural(net.input_dim, 'input')}, but the point {brief(text)} has {len(numbers)}. "
            "Commas join the inputs of one point, as in 1,2, and spaces separate points."
        )
    return [exact_number(number, "An input") for number in numbers]


def _table(
    path: str, net: Network, ranges: Sequence[Range], exact: bool
) -> tuple[np.ndarray, list[int]]:
    """The points, and the line of each."""
    from nnalg.formats.csv.tables import read_table

    takes_complex = all(kind.is_complex for kind in net.kinds)
    table = read_table(path, net.input_dim, takes_complex, [x.name for x, _, _ in ranges])
    return table.exact() if exact else table.values, table.lines


def _outside(inputs: np.ndarray, ranges: Sequence[Range]) -> np.ndarray:
    """The points that leave the ranges, as floats: so 0.1 in a table is inside [0, 1/10]."""
    is_outside = np.zeros(len(inputs), bool)
    for column, (_, *ends) in zip(inputs.T, ranges, strict=False):
        values = _nearest_floats(column)
        low, high = _nearest_floats(np.array(ends, dtype=object))
        for part in (np.real, np.imag):
            is_outside |= (part(values) < part(low)) | (part(values) > part(high))
    return np.flatnonzero(is_outside)


def _warning(count: int, first: str, ranges: Sequence[Range]) -> str:
    which = f"{count:,} points, the first {first}, are" if count > 1 else f"the point {first} is"
    where = ", ".join(f"{symbol} in [{low}, {high}]" for symbol, low, high in ranges)
    return f"Warning: {which} outside the certificate, which covers {where}."


def _exactly(net: Network, inputs: np.ndarray) -> np.ndarray:
    outputs = []
    with Clock(task="Evaluating") as clock:
        for done in range(len(inputs)):
            clock.check(f"{done:,} of {len(inputs):,} points")
            outputs.append(net.exact(inputs[done : done + 1]))
    return np.concatenate(outputs)


def _floats(inputs: np.ndarray) -> np.ndarray:
    floats = _nearest_floats(inputs)
    if not np.isfinite(floats).all():
        raise NnalgError("An input is too large for a float. Add --exact.")
    return floats


def _nearest_floats(numbers: np.ndarray) -> np.ndarray:
    """Of floats, exact numbers or sympy's, which may be infinite."""

    def nearest(number: Any) -> Any:
        if not isinstance(number, sp.Basic):
            return exact_numbers.to_float(number)
        return float(number) if number.is_infinite else nearest(exact_numbers.from_sympy(number))

    if numbers.dtype != object:
        return numbers
    return np.array(list(map(nearest, numbers.flat))).reshape(numbers.shape)
