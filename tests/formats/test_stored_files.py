"""Files that earlier releases wrote still open whole. Never rewrite one; add a folder instead."""

from pathlib import Path

import numpy as np
import pytest
import sympy as sp

from nnalg import MC, Leaf, Mxm, NetworkSymbol, Phi, Pwr, Sne, Sqr, Sum, Tun, family, load
from nnalg.cvnn import Activation
from nnalg.formats import versions
from nnalg.formats.storage import read_weights
from tests.formats.models import run

STORED = Path(__file__).parent / "stored"
x, n, u = sp.symbols("x n u")
THIRD, TINY = sp.Rational(1, 3), sp.Rational(1, 2**200)


@family({1: Phi(1).named("tooth")})
def saw(k):
    return Phi(k) @ saw(k - 1)


NETWORKS = {
    "certified": Phi(2),
    "one_sided": Phi(2) + sp.Rational(1, 1024),
    "expression": (Sqr(3, 0.5).scale_input(sp.pi) / 3 - Tun(2) + 0.1) & MC([0, 1], [1, 0.5], 2),
    "symbolic": sp.Symbol("c") * Pwr(n) | Sne(n, 3, 0.1),
    "family": Sum(saw(n) @ NetworkSymbol("A", 1, 1, depth=1)[u], (u, 1, n)).iterate(2),
    "iterated": Phi(1).named("square").iterate(3),
    "sparse": Mxm(24),
    "real_activations": Leaf(
        [([[1, -2]], 0.25), (-3, 1), (2, -1), (-1, 0.5), (4, -2), (1.5, 1)],
        activation=["tanh", "sigmoid", "leaky_relu", "softplus", "relu"],
    ),
    "mixed": Leaf(
        [([[1], [-2], [3]], 0.25), ([[2, -1, 0.5]], 1)], activation=[["tanh", "relu", "tanh"]]
    ),
    "float32": Leaf([([[1], [-1]], [0, 0]), (np.float32([[1 / 3, -1 / 3]]), 0)]),
    "own_activation": Leaf([(1j, 1), (2, 0)], activation=Activation(u / (1 + abs(u)), u)),
    "complex": Leaf([(2 + 1j, 1), (1j, 0.5), (3, -1j)], activation=["modrelu", "cardioid"]),
    "every_digit": Leaf(
        [([[TINY], [-TINY]], [1 + sp.I, 1 + sp.I]), ([[1 / TINY + sp.I * THIRD, -1 / TINY]], 0)],
        activation="cardioid",
    ),
}
FILES = sorted(STORED.glob("*/*"))


def named(path):
    return f"{path.parent.name}/{path.name}"


def test_each_version_of_each_format_has_files():
    for suffix in (".nnx", ".npz", ".onnx"):
        folders = {path.parent.name for path in FILES if path.suffix == suffix}
        assert folders == {f"v{version}" for version in range(1, versions.NEWEST + 1)}
    assert {path.stem for path in FILES} == NETWORKS.keys()


@pytest.mark.parametrize("path", FILES, ids=named)
def test_the_network_comes_back(path):
    net, expected = load(path), NETWORKS[path.stem]
    assert net == expected
    if path.stem == "certified":
        found = net.certificate
        assert (found.target, found.ranges, found.tol) == (x**2, ((x, 0, 1),), sp.Rational(1, 50))
        assert found.lower <= 1 / 64 <= found.upper <= 1 / 50
    if path.stem == "one_sided":
        found = net.certificate
        assert (found.target, found.ranges) == (x**2, ((x, 0, 1),))
        assert found.tolerance == (sp.Rational(1, 50), sp.Rational(1, 100), "above")
        assert found.dtype == (None if path.suffix == ".nnx" else "float64")


@pytest.mark.parametrize("path", [path for path in FILES if path.suffix != ".nnx"], ids=named)
def test_the_weights_alone_give_the_values(path):
    net, expected = read_weights(path)[0], NETWORKS[path.stem]
    points = np.random.default_rng(0).uniform(-1, 1, (5, net.input_dim))
    np.testing.assert_allclose(net(points), expected(points), atol=1e-12)
    if path.suffix == ".onnx" and path.stem not in ("complex", "float32"):
        np.testing.assert_allclose(run(path, points), expected(points).reshape(5, -1), atol=1e-12)
