"""Files at their usual size and at ten times that."""

import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import onnx
import onnxruntime

from benchmarks.measure import seconds, table
from nnalg import Mxm, load, random_network, save
from nnalg.catalog.interpolation import interpolant
from nnalg.formats.csv.samples import read_samples
from nnalg.formats.csv.tables import read_table

Row = tuple[object, ...]


def compared(job: str, own: float, name: str, other: float) -> Row:
    return job, own, name, other, own / other


def weight_files(folder: Path) -> Iterator[Row]:
    for net, name in [
        (random_network([100, 300, 300, 10], seed=0), "dense, 123,310 parameters"),
        (random_network([100, 1050, 1050, 10], seed=0), "dense, 1,220,110 parameters"),
    ]:
        path, copy = folder / "net.onnx", folder / "copy.onnx"
        own = seconds(partial(save, net, path), 3)
        other = seconds(partial(onnx.save, onnx.load(path), copy), 3)
        yield compared(f"check and save .onnx, {name}", own, "onnx.save", other)
        other = seconds(partial(onnxruntime.InferenceSession, path), 3)
        yield compared(f"load .onnx, {name}", seconds(partial(load, path), 3), "onnxruntime", other)
    for net in (Mxm(1000), Mxm(10_000)):
        path = folder / "net.npz"
        own = seconds(partial(save, net, path), 3)
        other = seconds(partial(np.savez_compressed, folder / "copy.npz", **arrays(path)), 3)
        yield compared(f"check and save .npz, {net}", own, "np.savez_compressed", other)
        other = seconds(partial(arrays, path), 3)
        yield compared(f"load .npz, {net}", seconds(partial(load, path), 3), "np.load", other)


def residual_files(folder: Path) -> Iterator[Row]:
    for blocks in (100, 1000):
        lines = (
            f"a{k} = MatMul(h{k}, W) b{k} = Relu(a{k}) c{k} = MatMul(b{k}, W) "
            f"h{k + 1} = Add(h{k}, c{k})"
            for k in range(blocks)
        )
        entries = ", ".join(f"{w:.4f}" for w in np.random.default_rng(0).normal(size=256) / 50)
        text = (
            f'<ir_version: 8, opset_import: ["": 17]> net (float[N, 16] h0) => (float[N, 16] '
            f"h{blocks}) <float[16, 16] W = {{{entries}}}> {{ {' '.join(lines)} }}"
        )
        onnx.save(onnx.parser.parse_model(text), path := folder / "residual.onnx")
        own, other = (seconds(partial(f, path)) for f in (load, onnxruntime.InferenceSession))
        yield compared(f"load .onnx, {blocks:,} residual blocks of 16", own, "onnxruntime", other)


def arrays(path: Path) -> dict[str, np.ndarray]:
    with np.load(path) as file:
        return dict(file)


def interpolate_and_evaluate(path: Path, points: np.ndarray) -> None:
    interpolant(read_samples(path)[0])(points)


def tables(folder: Path) -> Iterator[Row]:
    for count in (10_000, 100_000):
        x = np.random.default_rng(0).uniform(0, 10, count)
        np.savetxt(path := folder / "samples.csv", np.c_[x, np.sin(x)], "%.12f", ",")
        other = seconds(partial(np.loadtxt, path, delimiter=","), 3)
        own = seconds(partial(read_table, path), 3)
        yield compared(f"read {count:,} rows of CSV", own, "np.loadtxt", other)
        own = seconds(partial(interpolate_and_evaluate, path, x[:1000]))
        yield f"interpolate {count:,} samples, evaluate 1,000 points", own, "", "", ""


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        header = ["Job", "nnalg (s)", "Compared with", "That (s)", "Times as long"]
        table(header, [*weight_files(folder), *residual_files(folder), *tables(folder)])


if __name__ == "__main__":
    main()
