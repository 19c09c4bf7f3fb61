"""`nnalg approximate`."""

from typing import Annotated

import typer

from nnalg.cli import common
from nnalg.cli.export import DtypeOption
from nnalg.core.errors import NnalgError
from nnalg.formats import save
from nnalg.formats.storage import read_suffix
from nnalg.language import read_formula, read_number
from nnalg.synthesis.compiling import TIMEOUT, approximate

# A formula may start with a minus sign.
CONTEXT_SETTINGS = {"ignore_unknown_options": True}


def command(
    formula: Annotated[
        str, typer.Argument(metavar="FORMULA", help="What to compute; [f, g] for two outputs.")
    ],
    on: common.OnOption = None,
    tol: Annotated[
        str | None, typer.Option("--tol", metavar="TOL", help="The largest error allowed.")
    ] = None,
    out: Annotated[
        str | None, typer.Option("--out", "-o", metavar="OUT", help="A .nnx, .onnx or .npz file.")
    ] = None,
    minimize: Annotated[
        str, typer.Option("--minimize", metavar="SIZE", help="neurons, params or depth.")
    ] = "neurons",
    activation: Annotated[
        str,
        typer.Option(
            "--activation", metavar="NAME", help="relu; or modrelu or cardioid, on a rectangle."
        ),
    ] = "relu",
    neurons: Annotated[
        int | None,
        typer.Option("--neurons", metavar="M", help="For a complex network, in place of --tol."),
    ] = None,
    dtype: DtypeOption = "float64",
    timeout: Annotated[
        float, typer.Option("--timeout", metavar="SECONDS", help="The time for the whole build.")
    ] = TIMEOUT,
    as_json: common.JsonOption = False,
) -> None:
    """Build a small network for a formula, prove its error, and save it if -o is given."""
    if out is not None:
        read_suffix(out)
    ranges = common.read_on(on)
    if not ranges:
        raise NnalgError("Give the range of each variable, as in --on x=-1:1.")
    if tol is None and neurons is None:
        raise NnalgError("Give the largest error allowed, as in --tol 1e-6.")
    net = approximate(
        read_formula(formula, [symbol for symbol, _, _ in ranges]),
        *ranges,
        tol=None if tol is None else read_number(tol),
        minimize=minimize,
        activation=activation,
        neurons=neurons,
        timeout=timeout,
    )
    if out is not None:
        save(net, out, dtype=dtype)
    certificate = net.certificate
    assert certificate is not None
    if as_json:
        common.print_json({"path": out, **common.sizes(net), "certificate": vars(certificate)})
    else:
        print(common.summary(net) if out is None else f"Wrote {out}: {common.summary(net)}")
        print(certificate)
