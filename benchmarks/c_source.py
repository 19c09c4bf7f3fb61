"""A certified float32 network as C, beside onnxruntime and the C library's own function."""

import ctypes
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import onnxruntime
import sympy as sp

from benchmarks.measure import seconds, table
from nnalg import approximate, save

x = sp.Symbol("x")
POINTS, SINGLE_CALLS = 200_000, 2000
#: Each formula with its range, its tolerance and its form in C.
CASES = {
    "exp": (sp.exp(x), 1, 1e-3, "expf(x)"),
    "SiLU": (x / (1 + sp.exp(-x)), 6, 1e-2, "x / (1 + expf(-x))"),
    "GELU": (x * (1 + sp.erf(x / sp.sqrt(2))) / 2, 6, 1e-4, "x * (1 + erff(x * 0.70710678f)) / 2"),
}
LOOPS = """
#include <math.h>
void nnalg_net(const float *input, float *output);
void network(const float *xs, float *ys, int n) {{
    for (int i = 0; i < n; i++) nnalg_net(xs + i, ys + i);
}}
void library(const float *xs, float *ys, int n) {{
    for (int i = 0; i < n; i++) {{ float x = xs[i]; ys[i] = {}; }}
}}
"""


def row(name: str, folder: Path) -> tuple[object, ...]:
    formula, reach, tol, in_c = CASES[name]
    net = approximate(formula, (x, -reach, reach), tol=tol, dtype="float32")
    for suffix in ("c", "onnx"):
        save(net, folder / f"net.{suffix}", dtype="float32")
    (folder / "loops.c").write_text(LOOPS.format(in_c))
    flags = ["-std=c99", "-O2", "-shared", "-fPIC"]
    subprocess.run(["cc", *flags, "net.c", "loops.c", "-o", name, "-lm"], cwd=folder, check=True)
    compiled = ctypes.CDLL(folder / name)
    points = np.random.default_rng(0).uniform(-reach, reach, (POINTS, 1)).astype(np.float32)
    values = np.empty_like(points)
    arguments = (*(ctypes.c_void_p(array.ctypes.data) for array in (points, values)), POINTS)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    run = onnxruntime.InferenceSession(folder / "net.onnx", options).run
    times = [
        seconds(lambda: compiled.network(*arguments), 5) / POINTS,
        seconds(lambda: compiled.library(*arguments), 5) / POINTS,
        seconds(lambda: [run(None, {"input": points[:1]}) for _ in range(SINGLE_CALLS)], 3)
        / SINGLE_CALLS,
        seconds(lambda: run(None, {"input": points}), 3) / POINTS,
    ]
    return f"{name} on [-{reach}, {reach}]", tol, net.neurons, *(1e9 * time for time in times)


def main() -> None:
    header = ["Formula", "tol", "Neurons", "The C file", "The C library"]
    with tempfile.TemporaryDirectory() as folder:
        rows = (row(name, Path(folder)) for name in CASES)
        table([*header, "onnxruntime, one point a call", "onnxruntime, one batch"], rows)
