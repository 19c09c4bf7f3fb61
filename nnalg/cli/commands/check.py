"""`nnalg check`."""

import os
import re
import sys
from decimal import Context, Inexact
from typing import Annotated, Any

import numpy as np
import sympy as sp
import typer

from nnalg.algebra.network import Network
from nnalg.cli import common
from nnalg.formats import storage
from nnalg.formats.vnnlib import properties
from nnalg.passes.values.precise import PreciseValues
from nnalg.scalars import exact

_STATUS = {"unsat": "proved", "sat": "refuted", "unknown": "unknown"}


def command(
    net: common.NetArgument,
    vnnlib_file: Annotated[
        str,
        typer.Argument(metavar="PROPERTY", help="A .vnnlib file, which asserts what is unsafe."),
    ],
    timeout: common.TimeoutOption = 60,
    name: common.NameOption = None,
    as_json: common.JsonOption = False,
) -> None:
    """Print unsat if the property holds, sat with a counterexample if not, or unknown."""
    network = _as_stored(net, name)
    verdict = properties.check(network, vnnlib_file, timeout)
    values: dict[str, Any] = {f"X_{i}": value for i, value in enumerate(verdict.inputs)}
    if values:
        outputs = PreciseValues(network)(list(map(exact.from_sympy, verdict.inputs)))
        values |= {f"Y_{i}": value for i, value in enumerate(outputs)}
    if as_json:
        common.print_json(
            {
                "result": verdict.result,
                "status": _STATUS[verdict.result],
                "counterexample": values or None,
                "reason": verdict.reason or None,
            }
        )
    else:
        print(verdict.result)
        if values:
            print("(" + "\n ".join(f"({key} {_number(v)})" for key, v in values.items()) + ")")
        if verdict.reason:
            print(verdict.reason, file=sys.stderr)
    common.finish([_STATUS[verdict.result]])


def _as_stored(net: str, name: str | None) -> Network:
    """A verdict on a weights file is about its floats, not the expression that they round."""
    is_file = os.path.exists(os.path.expanduser(net))
    if is_file and storage.stored_suffix(net) != ".nnx":
        return storage.read_weights(net, name)[0]
    return common.read_network(net, name)


def _number(value: Any) -> str:
    """An input exactly, as a decimal if it has one; an output as its nearest float."""
    if not isinstance(value, sp.Basic):
        return np.format_float_positional(value, trim="0")
    if not value.is_Rational:
        return _irrational(value)
    try:
        return f"{Context(2000, traps=[Inexact]).divide(value.p, value.q):f}"
    except Inexact:
        return f"(/ {value.p} {value.q})"


def _irrational(value: sp.Expr) -> str:
    """As z3 writes it: a polynomial, and which of its real roots this is, counted from 1."""
    if not value.is_algebraic:
        return f"|{value}|"
    polynomial = sp.minimal_polynomial(value, polys=True)
    gaps = [abs((root - value).evalf(30)) for root in polynomial.real_roots()]
    terms = (f"(* {c} (^ x {n}))" if n else str(c) for (n,), c in polynomial.terms())
    sum_of_terms = re.sub(r"-(\d+)", r"(- \1)", " ".join(terms))
    return f"(root-obj (+ {sum_of_terms}) {gaps.index(min(gaps)) + 1})"
