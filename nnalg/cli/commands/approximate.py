"""`nnalg approximate`."""

from collections.abc import Callable
from dataclasses import replace
from typing import Annotated

import sympy as sp
import typer

from nnalg.algebra.certificates.certificate import issued
from nnalg.algebra.network import Network
from nnalg.cli import common
from nnalg.cli.commands.export import checked, rounding_entry
from nnalg.compiler.compiling import TIMEOUT, approximate
from nnalg.formats.floats.weights import RoundingError, tol_with_room
from nnalg.formats.storage import read_suffix, save
from nnalg.language import read_formula, read_number
from nnalg.scalars.float_types import read_dtype
from nnalg.scalars.ranges import is_rectangle
from nnalg.support.clock import Clock
from nnalg.support.errors import NnalgError

_REBUILDS = 2


def command(
    formula: Annotated[
        str, typer.Argument(metavar="FORMULA", help="What to compute; [f, g] for two outputs.")
    ],
    on: common.OnOption = None,
    tol: Annotated[
        str | None, typer.Option("--tol", metavar="TOL", help="The largest error allowed.")
    ] = None,
    rtol: Annotated[
        str | None,
        typer.Option("--rtol", metavar="RTOL", help="Allow this share of |formula|, besides TOL."),
    ] = None,
    side: Annotated[
        str | None,
        typer.Option("--side", metavar="SIDE", help="below or above: stay on that side."),
    ] = None,
    out: Annotated[
        str | None,
        typer.Option("--out", "-o", metavar="OUT", help="A .nnx, .onnx, .npz or .c file."),
    ] = None,
    minimize: Annotated[
        str, typer.Option("--minimize", metavar="SIZE", help="neurons, params or depth.")
    ] = "neurons",
    activation: Annotated[
        str,
        typer.Option(
            "--activation",
            metavar="NAME",
            help="relu; on a rectangle modrelu, modrelu(B) or cardioid.",
        ),
    ] = "relu",
    neurons: Annotated[
        int | None,
        typer.Option("--neurons", metavar="M", help="In place of a tolerance: at most M neurons."),
    ] = None,
    dtype: Annotated[
        str | None,
        typer.Option("--dtype", metavar="TYPE", help="float32; float files default to float64."),
    ] = None,
    timeout: Annotated[
        float, typer.Option("--timeout", metavar="SECONDS", help="The time for the whole build.")
    ] = TIMEOUT,
    as_json: common.JsonOption = False,
) -> None:
    """Build a small network for a formula, prove its error, and save it if -o is given."""
    if out is not None and read_suffix(out) != ".nnx":
        dtype = dtype or "float64"
    if dtype is not None:
        read_dtype(dtype)
    ranges = common.read_on(on)
    if not ranges:
        raise NnalgError("Give the range of each variable, as in --on x=-1:1.")
    if tol is None and rtol is None and neurons is None:
        raise NnalgError("Give the largest error allowed, as in --tol 1e-6 or --rtol 0.01.")
    if activation == "relu" and any(map(is_rectangle, ranges)):
        raise NnalgError("A complex range needs --activation modrelu or --activation cardioid.")
    target, clock = read_formula(formula, [symbol for symbol, _, _ in ranges]), Clock(timeout)

    def build(limit: sp.Expr | float | None) -> Network:
        return approximate(
            target,
            *ranges,
            tol=limit,
            rtol=None if rtol is None else read_number(rtol),
            side=side,
            minimize=minimize,
            activation=activation,
            neurons=neurons,
            dtype=dtype if activation == "relu" else None,
            timeout=max(clock.remaining, 1e-9),
        )

    net = build(None if tol is None else read_number(tol))
    if out is not None:
        net = _saved(net, out, dtype or "float64", build)
    if as_json:
        common.print_json(
            {"path": out, **rounding_entry(net, out), **common.sizes(net), **common.certified(net)}
        )
    else:
        summary = common.summary(net)
        print(summary if out is None else f"Wrote {out}: {summary}{checked(net, out)}")
        print(net.certificate)


def _saved(net: Network, out: str, dtype: str, build: Callable[[float], Network]) -> Network:
    """The network that was saved: this one, or a tighter one if sampled rounding needs room."""
    tol = net.certificate.tol if net.certificate else None
    for _ in range(_REBUILDS):
        try:
            save(net, out, dtype=dtype)
            return net
        except RoundingError as error:
            if tol is None or not (smaller := tol_with_room(float(tol), error.rounding)):
                raise
        net = build(smaller)
        net = net.with_certificate(
            net.certificate and issued(replace(net.certificate, tol=tol), net)
        )
    save(net, out, dtype=dtype)
    return net
