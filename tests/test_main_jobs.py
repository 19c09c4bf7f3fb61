"""One use of each dependency. `.ci/run` repeats this on the lowest versions that are declared."""

import io
from pathlib import Path

import numpy as np
import onnx
import pytest
import sympy as sp

from nnalg import Leaf, Mxm, Phi, Tun, load, prove, save
from nnalg.cli import main
from nnalg.support.clock import Clock
from tests.formats import models

x, y = sp.symbols("x y", real=True)


@pytest.fixture
def nnalg(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def run(*words, status=0):
        with pytest.raises(SystemExit) as stop:
            main(list(words))
        printed = "".join(capsys.readouterr())
        assert stop.value.code == status, printed
        return printed

    return run


def test_help_and_a_usage_error(nnalg):
    assert "interpolate" in nnalg("--help")
    assert "--csv FILE" in nnalg("eval", "--help")
    assert "Missing argument" in nnalg("info", status=2)


def test_approximate_into_a_file_that_onnxruntime_runs(nnalg):
    nnalg("approximate", "sin(x)", "--on", "x=-1:1", "--tol", "1e-3", "-o", "sin.onnx")
    points = np.linspace(-1, 1, 101)[:, None]
    assert abs(models.run("sin.onnx", points) - np.sin(points)).max() <= 1e-3


@pytest.mark.parametrize("suffix", [".nnx", ".npz", ".onnx"])
def test_save_and_load(suffix, tmp_path):
    save(Mxm(24), path := tmp_path / f"max{suffix}")
    assert load(path) == Mxm(24)


@pytest.mark.parametrize("raw", [False, True])
def test_bfloat16_weights_are_numbers(raw, tmp_path):
    model = models.model([1, 2], ("MatMul", models.X, np.float32([[0], [0]])))
    weights = onnx.TensorProto(name="c0", data_type=onnx.TensorProto.BFLOAT16, dims=[2, 1])
    bits = [0x3F80, 0xC020]  # 1 and -2.5
    if raw:
        weights.raw_data = np.array(bits, "<u2").tobytes()
    else:
        weights.int32_data.extend(bits)
    model.graph.initializer[0].CopyFrom(weights)
    onnx.save(model, path := tmp_path / "half.onnx")
    assert load(path) == Leaf([([[1, -2.5]], [0])])


def test_z3_proves_and_reads(nnalg):
    n = sp.Symbol("n", integer=True)
    assert prove(Tun(n).params <= n**3, (n, 2, sp.oo)).status == "proved"
    assert prove(Mxm(2)(x**2, y**2) >= x * y).status == "proved"
    declared = "(declare-const X_0 Real) (declare-const Y_0 Real)"
    Path("p.vnnlib").write_text(f"{declared} (assert (= Y_0 2))")
    assert nnalg("check", "Aff(4, 0)", "p.vnnlib", status=1) == "sat\n((X_0 0.5)\n (Y_0 2.0))\n"
    Path("p.vnnlib").write_text(f"{declared} (assert (= Y_1 2))")
    assert "line 1: unknown constant Y_1." in nnalg("check", "Id()", "p.vnnlib", status=2)


def test_interpolate_in_two_inputs(nnalg):
    Path("s.csv").write_text("0,0,0\n1,0,3\n0,1,1\n")
    assert "L = 3 " in nnalg("interpolate", "s.csv", "-o", "fit.npz")


def test_pictures(nnalg):
    nnalg("plot", str(Phi(2)), "curve.png", "--on", "x=0:1", "--target", "x^2")
    nnalg("plot", "Mxm(2)", "map.svg")
    nnalg("draw", "Pwr(2, 3, 0.1)", "blocks.pdf")
    assert Path("curve.png").read_bytes().startswith(b"\x89PNG")
    assert "<svg" in Path("map.svg").read_text(encoding="utf-8")
    assert Path("blocks.pdf").read_bytes().startswith(b"%PDF")


def test_progress_on_a_terminal(monkeypatch):
    class Terminal(io.StringIO):
        def isatty(self):
            return True

    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr("sys.stderr", screen := Terminal())
    monkeypatch.setattr("nnalg.support.clock._QUIET_SECONDS", -1)
    with Clock(task="Counting") as clock:
        clock.check("step 1")
    assert "Counting" in screen.getvalue()
