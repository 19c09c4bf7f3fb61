"""`nnalg check` on VNN-LIB properties, each as a whole process on one thread.

`python -m benchmarks.properties [FOLDER ...] [--timeout SECONDS]`. A folder is laid out as in
VNN-COMP: each row of its `instances.csv` names a network, a property and a timeout. An
`expected.csv` may stand beside it or in its place, with a verdict as the third entry.
With no folder, the properties are made here, on random networks.
"""

import argparse
import csv
import json
import os
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from statistics import median

import numpy as np

from benchmarks.measure import table
from benchmarks.run import ONE_THREAD
from nnalg import Network, random_network, save

Row = tuple[object, ...]


def checked(network: Path, vnnlib: Path, timeout: float) -> tuple[str, float]:
    """The verdict, and the seconds of processor time that the process took."""
    before = os.times()
    run = subprocess.run(
        [sys.executable, "-m", "nnalg", "check", network, vnnlib, f"--timeout={timeout}", "--json"],
        capture_output=True,
        env=os.environ | ONE_THREAD,
        check=False,
    )
    after = os.times()
    took = after.children_user + after.children_system - before.children_user
    return json.loads(run.stdout or "{}").get("result", "error"), took - before.children_system


def listed(path: Path) -> dict[tuple[str, str], str]:
    rows = csv.reader(path.read_text().splitlines() if path.exists() else [])
    return {(row[0], row[1]): row[2] for row in rows if row and ".vnnlib" in row[1]}


def summary(folder: Path, timeout: float | None) -> Row:
    """Each instance's own line goes to standard error."""
    limits, expected = listed(folder / "instances.csv"), listed(folder / "expected.csv")
    if not limits and not expected:
        sys.exit(f"{folder} has no instances.csv or expected.csv that lists properties.")
    counts: Counter[str] = Counter()
    times = []
    for names in limits or expected:
        network, vnnlib = (folder / name for name in names)
        verdict, took = checked(network, vnnlib, timeout or float(limits.get(names, 60)))
        print(*names, verdict, f"{took:.2f}", file=sys.stderr)
        counts[verdict] += 1
        counts["wrong"] += {verdict, expected.get(names)} == {"sat", "unsat"}
        times.append(took)
    outcomes = counts["sat"] + counts["unsat"], counts["wrong"], counts["error"]
    return folder.name, len(times), *outcomes, median(times), max(times)


def bound_property(net: Network, radius: float, slack: float) -> str:
    """The first output stays below its largest sample, plus a share of the samples' spread."""
    points = np.random.default_rng(0).uniform(-1.2, 1.2, (20_000, net.input_dim)).clip(-1, 1)
    values = net(radius * points)[:, 0]
    inputs = [f"X_{i}" for i in range(net.input_dim)]
    names = inputs + [f"Y_{i}" for i in range(net.output_dim)]
    return "\n".join(
        [
            *(f"(declare-const {name} Real)" for name in names),
            *(f"(assert (<= {-radius} {name} {radius}))" for name in inputs),
            f"(assert (>= Y_0 {values.max() + slack * np.ptp(values)}))",
        ]
    )


def on_random_networks(folder: Path, timeout: float) -> Iterator[Row]:
    for widths, radius, slack in [
        ([5, *[50] * 6, 5], 0.2, 0.05),
        ([5, *[50] * 6, 5], 0.35, 0.05),
        ([5, *[50] * 6, 5], 0.5, -0.001),
        ([30, 64, 2], 1, 0.5),
        ([30, 64, 2], 1, 0.9),
        ([30, 32, 32, 2], 0.5, 1.2),
        ([784, 256, 256, 10], 0.002, 20),
        ([784, 256, 256, 10], 0.01, 2),
    ]:
        net = random_network(widths, seed=0)
        save(net, network := folder / "net.npz")
        (vnnlib := folder / "p.vnnlib").write_text(bound_property(net, radius, slack))
        yield "-".join(map(str, widths)), radius, slack, *checked(network, vnnlib, timeout)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="*", type=Path)
    parser.add_argument("--timeout", type=float, help="seconds for each, in place of those listed")
    options = parser.parse_args()
    if options.folders:
        header = ["Folder", "Instances", "Decided", "Wrong", "Errors", "Median (s)", "Longest (s)"]
        table(header, (summary(folder, options.timeout) for folder in options.folders))
        return
    with tempfile.TemporaryDirectory() as name:
        rows = on_random_networks(Path(name), options.timeout or 60)
        table(["Network", "Radius", "Slack", "Verdict", "nnalg check (s)"], rows)


if __name__ == "__main__":
    main()
