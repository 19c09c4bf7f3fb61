"""`nnalg run`."""

import os
import textwrap
from collections import Counter
from typing import Annotated, Any

import typer

from nnalg.cli import common
from nnalg.language import Built, Check, Print, read_program
from nnalg.support.clock import Clock
from nnalg.support.errors import NnalgError

# Counting parameters walks the whole expression. In a file that builds a network up over more
# lines than this, that would take quadratic time, so only the last network gets a count.
_COUNTED_NETWORKS = 1000


def command(
    file: Annotated[str, typer.Argument(metavar="FILE.nnx", help="The program.")],
    explain: common.ExplainOption = False,
    timeout: common.TimeoutOption = 60,
    as_json: common.JsonOption = False,
) -> None:
    """Run a .nnx file: print each network's sizes, each print and each check's verdict."""
    Clock(timeout)  # It refuses a bad timeout before anything is printed.
    if not os.path.exists(file):
        raise common.missing_file(file)
    if file.lower().removesuffix(".gz").endswith((".onnx", ".npz")):
        raise NnalgError(f"{file} holds weights, not a program. Try nnalg info {file}.")
    report: dict[str, list[Any]] = {"networks": [], "prints": [], "checks": []}
    steps = read_program(file).steps
    built = [step for step in steps if isinstance(step, Built)]
    for step in steps:
        if isinstance(step, Built):
            is_counted = len(built) <= _COUNTED_NETWORKS or step is built[-1]
            section, (record, text) = "networks", _network(step, is_counted)
        elif isinstance(step, Print):
            section, (record, text) = "prints", _print(step)
        else:
            section, (record, text) = "checks", _check(step, timeout, explain)
        report[section].append(record)
        if not as_json:
            print(text, flush=True)
    verdicts = Counter(record["status"] for record in report["checks"])
    if as_json:
        common.print_json(report)
    elif verdicts.total() > 1:
        counts = ", ".join(f"{count} {status}" for status, count in sorted(verdicts.items()))
        print(f"{verdicts.total()} checks: {counts}")
    common.finish(verdicts)


def _network(step: Built, is_counted: bool) -> tuple[dict[str, Any], str]:
    name, net = step
    if is_counted:
        sizes, text = common.sizes(net), common.summary(net)
    else:
        sizes, text = {key: getattr(net, key) for key in common.SHAPE}, common.shape(net)
    return {"name": name, **sizes}, f"{name or net.outline()}: {text}"


def _print(step: Print) -> tuple[dict[str, Any], str]:
    texts = step.texts()
    return {"line": step.line, "values": texts}, " ".join(texts)


def _check(check: Check, timeout: float, explain: bool) -> tuple[dict[str, Any], str]:
    proof = check.prove(timeout)
    record = {
        "label": check.label,
        "line": check.line,
        "statement": check.text,
        "status": proof.status,
        "method": proof.method,
        "counterexample": proof.counterexample,
        "steps": proof.steps,
    }
    title = check.label or textwrap.shorten(check.text[:1000], 200, placeholder=" ...")
    details = [repr(proof).removeprefix(proof.status).lstrip(": ")] if explain or not proof else []
    if explain or (proof.status == "refuted" and not proof.counterexample):
        details += proof.steps
    lines = [f"{proof.status:<8} {title}", *(f"         {line}" for line in details if line)]
    return record, "\n".join(lines)
