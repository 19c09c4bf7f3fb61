"""`nnalg interpolate`."""

from typing import Annotated, Any

import typer

from nnalg.algebra.network import Network
from nnalg.catalog import interpolation
from nnalg.cli import common
from nnalg.cli.commands.export import DtypeOption, checked
from nnalg.formats import storage
from nnalg.formats.csv.samples import read_samples
from nnalg.formats.csv.tables import Column
from nnalg.language import read_number
from nnalg.scalars import exact
from nnalg.support.errors import plural

#: Past this many dense parameters, an ONNX file for one input holds the one-layer form.
_DENSE_PARAMS = 1_000_000


def command(
    table: Annotated[
        str, typer.Argument(metavar="SAMPLES", help="A CSV file with one sample in each row.")
    ],
    out: Annotated[
        str | None,
        typer.Option("--output", "-o", metavar="FILE", help="A .nnx, .onnx, .npz or .c file."),
    ] = None,
    inputs: Annotated[
        list[str] | None,
        typer.Option(
            "--input",
            metavar="COLUMN",
            help="An input's column, by name or number. Give one for each; else all but the value.",
        ),
    ] = None,
    value: Annotated[
        str | None,
        typer.Option("--value", metavar="COLUMN", help="The value's column; else the last."),
    ] = None,
    lipschitz: Annotated[
        str | None,
        typer.Option(
            "--lipschitz", "-L", metavar="L", help="In the 1-norm; else the smallest that fits."
        ),
    ] = None,
    dtype: DtypeOption = "float64",
    as_json: common.JsonOption = False,
) -> None:
    """Build the maximum convolution MC, which passes through every sample."""
    suffix = None if out is None else storage.read_suffix(out)
    given = None if lipschitz is None else read_number(lipschitz)
    samples, (*input_columns, value_column) = read_samples(table, inputs or (), value)
    convolution = interpolation.interpolant(samples, given)
    slope = convolution.arguments[1]
    is_compact = suffix == ".onnx" and convolution.input_dim == 1
    is_compact &= convolution.params > _DENSE_PARAMS
    net: Network = interpolation.one_layer_form(samples, slope) if is_compact else convolution
    if out is not None:
        storage.save(net, out, *samples.ranges(), dtype=dtype)
    if as_json:
        facts = {"samples": len(samples.values), "L": exact.nearest_float(slope)}
        columns = {"inputs": list(map(_record, input_columns)), "value": _record(value_column)}
        common.print_json({**facts, **columns, "path": out, **common.sizes(net)})
        return
    origin = "the smallest Lipschitz constant that fits" if given is None else "as given"
    shown = f"{float(slope):.12g}" if given is None else lipschitz
    print(f"{plural(len(samples.values), 'sample')}, L = {shown} ({origin})")
    print(f"Inputs: {', '.join(map(str, input_columns))}. Value: {value_column}.")
    print(f"{'MC in one hidden layer' if is_compact else 'MC'}: {common.summary(net)}")
    if out is not None:
        print(f"Wrote {out}{checked(net, out, samples.ranges())}")


def _record(column: Column) -> dict[str, Any]:
    return {"column": column.place + 1, "name": column.name}
