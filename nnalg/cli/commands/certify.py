"""`nnalg certify`."""

from typing import Annotated

import typer

from nnalg.cli import common, measure_options
from nnalg.language import read_number
from nnalg.support.errors import NnalgError
from nnalg.verify.certifying import certify


def command(
    net: common.NetArgument,
    target: measure_options.TargetOption = None,
    on: common.OnOption = None,
    norm: measure_options.NormOption = "oo",
    tol: Annotated[
        str | None,
        typer.Option("--tol", metavar="TOL", help="Only decide whether the error is at most this."),
    ] = None,
    timeout: measure_options.BudgetOption = 60,
    name: common.NameOption = None,
    as_json: common.JsonOption = False,
) -> None:
    """Bound a network's error against a target: the largest, or with --norm its L1 or L2 norm.

    Ranges and target default to those of the network's certificate.
    """
    network, ranges = measure_options.read_measured(net, name, on)
    if target is not None:
        formula = measure_options.read_target_option(target, ranges)
    elif network.certificate is not None:
        formula = network.certificate.target
    else:
        raise NnalgError('Say what the network should compute, as in --target "x^2".')
    limit, size = None if tol is None else read_number(tol), measure_options.norm_option(norm)
    found = certify(network, formula, *ranges, tol=limit, norm=size, timeout=timeout)
    status = "proved" if found.keeps_tolerance else "unknown" if found.reason else "refuted"
    measure_options.report(found, None if tol is None else status, as_json)
