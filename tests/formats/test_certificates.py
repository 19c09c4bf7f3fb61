"""A certificate travels with its file, and is recomputed there."""

import pickle
from dataclasses import replace

import numpy as np
import pytest
import sympy as sp

from nnalg import Id, Leaf, NnalgError, Phi, Prd, approximate, certify, load, save
from nnalg.algebra.certificates.certificate import issued
from nnalg.language import read_program
from tests.formats.models import run

x, y = sp.Symbol("x"), sp.Symbol("y", real=True)
SUFFIXES = [".nnx", ".onnx", ".npz"]


def certified(net, target, *ranges, tol=None):
    return net.with_certificate(certify(net, target, *ranges, tol=tol))


@pytest.mark.parametrize("suffix", SUFFIXES)
@pytest.mark.parametrize(
    ("net", "target", "ranges", "tol"),
    [
        (Phi(3), x**2, [(x, 0, 1)], sp.Rational(1, 100)),
        (Prd(3, 0.1), x * y, [(x, -1, 1), (y, 0, sp.pi)], None),
        (Phi(2) & Id(), (x**2, sp.sin(x)), [(x, 0, 1)], None),
    ],
)
def test_it_comes_back(net, target, ranges, tol, suffix, tmp_path):
    save(net := certified(net, target, *ranges, tol=tol), path := tmp_path / f"net{suffix}")
    for found in (load(path).certificate, pickle.loads(pickle.dumps(load(path))).certificate):
        assert (found.target, found.ranges, found.tol) == (target, tuple(ranges), tol)
        assert found.lower <= net.certificate.upper
        assert net.certificate.lower <= found.upper <= (tol or 1.5 * net.certificate.upper)


@pytest.mark.parametrize(("tol", "dtype"), [(1e-3, "float32"), (1e-9, "float64")])
def test_an_approximation_keeps_its_tolerance_in_onnxruntime(tol, dtype, tmp_path):
    net = approximate(sp.exp(x), (x, -1, 1), tol=tol)
    save(net, path := tmp_path / "net.onnx", dtype=dtype)
    points = np.linspace(-1, 1, 5001, dtype=dtype)[:, None]
    assert abs(run(path, points) - np.exp(points.astype(float))).max() <= tol


@pytest.mark.parametrize("activation", ["modrelu", "cardioid"])
def test_so_does_a_complex_one(activation, tmp_path):
    net = approximate(sp.exp(x), (x, -1 - 1j, 1 + 1j), tol=0.01, activation=activation)
    save(net, path := tmp_path / "net.onnx")
    pairs = np.random.default_rng(0).uniform(-1, 1, (2000, 2))
    assert abs(run(path, pairs).view(complex) - np.exp(pairs.view(complex))).max() <= 0.01
    assert (load(path), load(path).certificate.tol) == (net, net.certificate.tol)


def test_a_bound_that_leaves_no_room_for_rounding_is_tightened(tmp_path):
    net, tol = Phi(3) / 3, sp.Rational(1, 512)
    loose = replace(certify(net, x**2 / 3, (x, 0, 1)), upper=float(tol), tol=tol)
    save(net.with_certificate(issued(loose, net)), tmp_path / "net.npz", dtype="float32")
    tight = certified(net, x**2 / 3, (x, 0, 1), tol=1 / 768 + 1e-9)
    with pytest.raises(NnalgError, match="not proved to keep tol"):
        save(tight, tmp_path / "net.npz", dtype="float32")


@pytest.mark.parametrize("name", ["lambda", "gamma", "θ", "net", "flow rate", "eps"])
@pytest.mark.parametrize("real", [True, None])
def test_a_variable_keeps_a_name_that_the_language_cannot_use(name, real, tmp_path):
    symbol = sp.Symbol(name, real=real)
    save(certified(Phi(1), symbol**2, (symbol, 0, 1)), path := tmp_path / "net.nnx")
    assert load(path).certificate.target == symbol**2
    assert read_program(path).checks[0].prove().status == "proved"


def test_it_is_kept_when_the_text_is_left_out(tmp_path):
    wide = Leaf([(np.ones((1500, 1)), np.zeros(1500)), (np.full((1, 1500), 2.0**-10), 0)])
    save(certified(wide, x, (x, 0, 1), tol=sp.S.Half), path := tmp_path / "net.npz")
    assert "nnx" not in np.load(path)
    assert load(path).certificate.upper == 1500 / 1024 - 1


@pytest.mark.parametrize("edit", [("Phi(3)", "Phi(1)"), ("0.01", "1e-9")])
def test_what_a_file_claims_is_not_believed(edit, tmp_path):
    save(certified(Phi(3), x**2, (x, 0, 1), tol=sp.Rational(1, 100)), path := tmp_path / "net.nnx")
    path.write_text(path.read_text().replace(*edit))
    found = load(path)
    assert found.certificate.tol is None
    assert found.certificate.upper >= (4.0**-2 if found == Phi(1) else 4.0**-4)


def test_another_network_of_the_file_has_none(tmp_path):
    save(certified(Phi(3), x**2, (x, 0, 1)), path := tmp_path / "net.nnx")
    path.write_text(path.read_text() + "double = 2 * net\n")
    assert load(path).certificate is None
    assert load(path, "net").certificate.target == x**2
