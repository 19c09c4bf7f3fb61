"""`nnalg audit`."""

from collections import Counter
from typing import Annotated

import typer

from nnalg.audit import CLAIMS, Finding, items
from nnalg.cli import common
from nnalg.support.clock import Clock

_MARGIN = " " * 4


def command(
    claims: Annotated[
        list[str] | None,
        typer.Argument(metavar="[CLAIM]...", help='Such as A.7 or "A.7(5)"; else all of them.'),
    ] = None,
    file: Annotated[
        str | None,
        typer.Option("--file", metavar="FILE.nnx", help="Audit this file's checks instead."),
    ] = None,
    source: Annotated[
        bool, typer.Option("--source", help="Print the .nnx text of the claims, and stop.")
    ] = False,
    explain: common.ExplainOption = False,
    timeout: common.TimeoutOption = 60,
    as_json: common.JsonOption = False,
) -> None:
    """Give a verdict on each numbered claim of the paper, and on a correction of each false one.

    The exit status is 0 once the audit has run, whatever the verdicts.
    """
    Clock(timeout)  # It refuses a bad timeout before anything is printed.
    if source:
        print(CLAIMS.read_text(encoding="utf-8"), end="")
        return
    findings = []
    for item in items(claims or (), file):
        findings.append(item.examine(timeout))
        if not as_json:
            print(_text(findings[-1], explain), flush=True)
    if as_json:
        common.print_json([vars(finding) for finding in findings])
    elif len(findings) > 1:
        counts = sorted(Counter(finding.verdict for finding in findings).items())
        print(f"{len(findings)} claims: {', '.join(f'{n} {verdict}' for verdict, n in counts)}")


def _text(finding: Finding, explain: bool) -> str:
    details = [finding.statement, finding.evidence, *(finding.steps if explain else ())]
    return "\n".join([f"{finding.id}: {finding.verdict}", *(_MARGIN + line for line in details)])
