"""Which claims an audit covers, and in what order."""

import re
from collections.abc import Sequence
from pathlib import Path

from nnalg.audit.asymptotics import RATES, Rate
from nnalg.audit.findings import Checked
from nnalg.audit.second_paper import SECOND_PAPER, Admissibility, DerivativeFormula
from nnalg.language import read_program
from nnalg.support.errors import NnalgError, brief, suggestion
from nnalg.support.files import PathLike

CLAIMS = Path(__file__).with_name("claims.nnx")

_STEP = "step:"

Item = Checked | Rate | DerivativeFormula | Admissibility


def items(wanted: Sequence[str] = (), path: PathLike | None = None) -> list[Item]:
    """The claims in the papers' order, or else the checks of another file in theirs.

    A name in `wanted` is an id, or the start of several: A.7 stands for A.7(1), A.7(3) and so on.
    """
    checks = read_program(path or CLAIMS).checks
    listed: list[Item] = [Checked(c) for c in checks if not (c.label or "").startswith(_STEP)]
    if not listed:
        raise NnalgError(f'{path} has no claim. Write each as check "label": a <= b.')
    for rate in RATES if path is None else ():
        listed.insert([item.id for item in listed].index(f"{rate.id} corrected"), rate)
    listed += SECOND_PAPER if path is None else ()
    for name in wanted:
        if not any(_selects(name, item) for item in listed):
            raise NnalgError(
                f"There is no claim {brief(name)}.{suggestion(name, (i.id for i in listed))} "
                "Statements of continuity and those about metric spaces are left out."
            )
    return [item for item in listed if not wanted or any(_selects(n, item) for n in wanted)]


def _selects(name: str, item: Item) -> bool:
    number = re.sub(r"(?i)^(lemma|theorem|corollary|proposition)", "", name.strip()).strip()
    return bool(re.match(rf"{re.escape(number)}($|[ (])", item.id, re.IGNORECASE))
