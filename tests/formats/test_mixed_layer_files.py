"""Layers with several activations, in each format."""

import io

import numpy as np
import onnx
import pytest
import sympy as sp

from nnalg import Id, Leaf, certify, from_torch, load, save, to_torch
from nnalg.formats.storage import read_weights
from tests.formats.models import random_leaf, run

NAMES = ["tanh", "relu", "softplus", "tanh", "leaky_relu"]
NETWORKS = {
    "leaf": random_leaf([NAMES, ["sigmoid", *NAMES[:3]]]),
    "stack": Id(2) & random_leaf("tanh"),
    "iterated": (Id(2) + Leaf([([[1, -2]], [1]), ([[1], [3]], [0, 1])], "tanh") / 8).iterate(5),
}
POINTS = np.random.default_rng(0).uniform(-1, 1, (9, 2))


def version(path):
    if path.suffix == ".npz":
        with np.load(path) as file:
            return int(file["nnalg_format"])
    if path.suffix == ".nnx":
        return int(path.read_text().split()[3])
    return int({e.key: e.value for e in onnx.load(path).metadata_props}["nnalg.format"])


@pytest.mark.parametrize("suffix", [".nnx", ".npz", ".onnx"])
@pytest.mark.parametrize("name", NETWORKS)
def test_they_come_back_and_only_they_need_version_two(name, suffix, tmp_path):
    net, path = NETWORKS[name], tmp_path / f"net{suffix}"
    save(net, path)
    assert (load(path), version(path)) == (net, 2)
    if suffix != ".nnx":
        assert read_weights(path)[0] == Leaf(net.lower(), net.activations)
    save(random_leaf(["tanh", "relu"]) + random_leaf(["tanh", "relu"]), path)
    assert version(path) == 1


@pytest.mark.parametrize(("dtype", "error"), [("float64", 1e-12), ("float32", 1e-4)])
@pytest.mark.parametrize("name", NETWORKS)
def test_onnxruntime_and_torch_run_them(name, dtype, error, tmp_path):
    net, points = NETWORKS[name], POINTS.astype(dtype)
    save(net, path := tmp_path / "net.onnx", dtype=dtype)
    np.testing.assert_allclose(run(path, points), net(points), atol=error)
    assert load(path).activations == net.activations
    torch = pytest.importorskip("torch")
    torch.save(to_torch(net, dtype=dtype), stored := io.BytesIO())
    module = torch.load(io.BytesIO(stored.getvalue()), weights_only=False)
    np.testing.assert_allclose(module(torch.from_numpy(points)).detach(), net(points), atol=error)
    assert from_torch(module) == read_weights(path)[0]


def test_a_complex_map_after_a_mixed_layer(tmp_path):
    save(net := 1j * NETWORKS["leaf"], path := tmp_path / "net.onnx")
    np.testing.assert_allclose(run(path, POINTS).view(complex), net(POINTS), atol=1e-12)
    assert load(path) == net


def test_rounding_is_proved_for_two_kinds_of_rectifier(tmp_path):
    x = sp.Symbol("x", real=True)
    net = Leaf([([[1], [-1]], 0), ([[1 / 3, 100]], 0)], [["relu", "leaky_relu"]])
    target = sp.Max(0, x) / 3 + 100 * sp.Max(-x, -x / 100)
    net = net.with_certificate(certify(net, target, (x, -1, 1), tol=1e-3))
    save(net, path := tmp_path / "net.onnx", dtype="float32")
    loaded, points = load(path), np.linspace(-1, 1, 999, dtype=np.float32)[:, None]
    seen = np.abs(run(path, points)[:, 0] - loaded(points[:, 0])).max()
    assert 0 < seen <= loaded.certificate.rounding < 100 * seen
