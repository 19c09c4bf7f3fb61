"""C files are compiled with every warning as an error, and run."""

import ctypes
import re
import subprocess

import numpy as np
import pytest
import sympy as sp

from nnalg import Aff, Id, Leaf, NnalgError, Phi, approximate, certify, load, save

FLAGS = ["-std=c99", "-Wall", "-Wextra", "-Wpedantic", "-Wdouble-promotion", "-Werror", "-O1"]
x = sp.Symbol("x", real=True)


def compiled(path, name, dtype, outputs, libraries=()):
    library = path.with_name("net.so")
    command = ["cc", *FLAGS, "-shared", "-fPIC", "-Wl,--no-undefined", path, "-o", library]
    result = subprocess.run([*command, *libraries], capture_output=True, text=True, check=False)
    assert (result.returncode, result.stderr) == (0, "")
    function = getattr(ctypes.CDLL(library), name)

    def run(points):
        points, values = np.array(points, dtype), np.empty((len(points), outputs), dtype)
        for point, value in zip(points, values, strict=True):
            function(*(ctypes.c_void_p(array.ctypes.data) for array in (point, value)))
        return values

    return run


def dense(widths, activation):
    rng = np.random.default_rng(0)
    shapes = zip(widths[1:], widths, strict=False)
    pairs = [(rng.normal(size=shape) / shape[1], rng.normal(size=shape[0])) for shape in shapes]
    return Leaf(pairs, activation=activation)


NETWORKS = {
    "affine": lambda: Aff([[1, -1], [0, 0]], [0, -2.5]),
    "constant": lambda: Leaf([([[0, 0]], [1]), ([[0]], [3])]),
    "unread": lambda: Leaf([([[1, 0], [0, 1]], [0, 0]), ([[2, 0]], [0])]),
    "unread tanh": lambda: Leaf([([[1]], [0]), ([[0]], [1])], activation="tanh"),
    "every activation": lambda: dense(
        [2, 3, 3, 3, 3, 2], ["tanh", "sigmoid", "leaky_relu", "softplus"]
    ),
    "mixed": lambda: Id(2) & dense([2, 3, 1], "tanh"),
    "mixed loop": lambda: (Id(2) + dense([2, 3, 2], "tanh") / 8).iterate(5),
    "tables": lambda: dense([3, 70, 70, 2], "relu"),
    "affine tables": lambda: dense([70, 70], "relu"),
    "mixed tables": lambda: dense([2, 66, 66, 1], "tanh") & Id(2) & dense([2, 2, 2, 1], "tanh"),
}


@pytest.mark.parametrize("name", NETWORKS)
@pytest.mark.parametrize(("dtype", "tolerance"), [("float32", 1e-5), ("float64", 1e-13)])
def test_it_computes_the_network(name, dtype, tolerance, tmp_path):
    net = NETWORKS[name]()
    save(net, path := tmp_path / "net.c", dtype=dtype)
    needs_math = name.startswith(("every activation", "mixed"))
    assert ("#include" in path.read_text()) == needs_math
    run = compiled(path, "nnalg_net", dtype, net.output_dim, ["-lm"] * needs_math)
    points = np.random.default_rng(1).uniform(-1, 1, (20, net.input_dim)).astype(dtype)
    expected = np.reshape(net(points.astype(float)), (20, -1))
    np.testing.assert_allclose(run(points), expected, atol=tolerance)


def test_a_certified_file_keeps_what_its_header_says(tmp_path):
    silu = x / (1 + sp.exp(-x))
    net = approximate(silu, (x, -6, 6), tol=1e-3, dtype="float32")
    save(net, path := tmp_path / "silu.c", dtype="float32")
    header, code = path.read_text().split("*/")
    for part in (str(silu), "x, in [-6, 6]", "|output - f| <= 0.001.", "(rounding proved)"):
        assert part in header
    assert "void nnalg_silu(const float *input, float *output)" in code
    points = np.linspace(-6, 6, 2001, dtype=np.float32)[:, None]
    errors = compiled(path, "nnalg_silu", "float32", 1)(points) - points / (1 + np.exp(-points))
    assert 1e-4 < np.abs(errors).max() <= 1e-3


def test_weights_are_exact_and_zeros_are_left_out(tmp_path):
    net = Aff([[0.1, 0, 0, 1e-300], [0, 0, -1 / 3, 0]], [0, 0])
    save(net, path := tmp_path / "net.c")
    written = map(float.fromhex, re.findall(r"-?0x[\w.]+p[+-]\d+", path.read_text()))
    assert sorted(written) == [-1 / 3, 1e-300, 0.1]


def test_only_what_is_proved_is_called_so(tmp_path):
    save(Phi(2), path := tmp_path / "net.c")
    assert "No bound on its error is proved" in path.read_text()
    save(Phi(2).with_certificate(certify(Phi(2), x**2, (x, 0, 1))), path)
    assert "exact arithmetic only" in path.read_text()
    assert "(rounding sampled)" in path.read_text()


@pytest.mark.parametrize(
    "name",
    ["a*/ b /* c", "a??/", "*??/\n/ b", "a\\", "a\nb\r\0", "\u202eθ", "*/" * 90 + "\\" * 300],
)
def test_names_stay_text(name, tmp_path):
    u = sp.Symbol(name, real=True)
    net = Phi(2).with_certificate(certify(Phi(2), u**2, (u, 0, 1), tol=0.1))
    save(net, path := tmp_path / "2 θ-net.v1.c")
    assert path.read_text(encoding="utf-8").count("*/") == 1
    assert compiled(path, "nnalg_2___net_v1", "float64", 1)([[0.5]]) == 0.25


def test_refusals(tmp_path):
    with pytest.raises(NnalgError, match="is complex"):
        save(Leaf([(1, 0), (1, 0)], activation="modrelu"), tmp_path / "net.c")
    with pytest.raises(NnalgError, match="not proved to keep tol"):
        save(approximate(sp.exp(x), (x, 0, 1), tol=1e-8), tmp_path / "net.c", dtype="float32")
    assert not list(tmp_path.iterdir())
    with pytest.raises(NnalgError, match="cannot be loaded"):
        load(tmp_path / "net.c")
