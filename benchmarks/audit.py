"""The audit, and proofs for all values of the parameters."""

from collections import Counter

import sympy as sp

from benchmarks.measure import seconds, table
from nnalg import Cpy, Phi, Prd, Pwr, Tun, eps, prove, q
from nnalg.audit import items


def main() -> None:
    verdicts: Counter[str] = Counter()
    time = seconds(lambda: verdicts.update(item.examine(60).verdict for item in items()))
    counts = ", ".join(f"{count} {verdict}" for verdict, count in sorted(verdicts.items()))
    n, k, x = sp.symbols("n k x")
    step = Prd(q, eps) @ (Tun(Pwr(n - 1).depth) | Pwr(n - 1)) @ Cpy(2, 1)
    claims = {
        "Tun(n) is the identity": (sp.Eq(Tun(n)(x), x),),
        "The error of Phi(k)": (abs(Phi(k)(x) - x**2) <= 4 ** -(k + 1), (x, 0, 1)),
        "The size of Pwr(n) written by hand": (sp.Eq(step.params, Pwr(n).params),),
    }
    rows = [["`nnalg audit`", counts, time]]
    for name, arguments in claims.items():
        rows.append([name, *_timed_proof(*arguments)])
    table(["For all parameters", "Verdicts", "Seconds"], rows)


def _timed_proof(*arguments: object) -> tuple[str, float]:
    statuses = []
    time = seconds(lambda: statuses.append(prove(*arguments).status))
    return statuses[0], time


if __name__ == "__main__":
    main()
