import io
import zipfile

import numpy as np
import pytest
import sympy as sp
from scipy.sparse import csr_array

from nnalg import Leaf, Mxm, NnalgError, Sqr, load, random_network, save
from tests.formats.models import random_leaf

TINY = sp.Rational(1, 2**200)
#: A difference quotient of the cardioid: its two terms agree in their first 200 bits.
DELICATE = Leaf(
    [([[TINY], [-TINY]], [1 + sp.I, 1 + sp.I]), ([[1 / TINY + sp.I / 3, -1 / TINY]], 0)],
    activation="cardioid",
)


def arrays_of(net, path, **options):
    save(net, path, **options)
    with np.load(path, allow_pickle=False) as file:
        return dict(file)


@pytest.mark.parametrize("dtype", ["float64", "float32"])
@pytest.mark.parametrize("net", [Mxm(64), random_network([3, 8, 2], seed=1)])
def test_numpy_alone_runs_the_file(net, dtype, tmp_path):
    arrays = arrays_of(net, tmp_path / "net.npz", dtype=dtype)
    widths, x = arrays["layers"], np.random.default_rng(0).uniform(-1, 1, net.input_dim)
    values = x
    for k in range(len(widths) - 1):
        W = arrays.get(f"W{k}")
        if W is None:
            parts = tuple(arrays[f"W{k}_{part}"] for part in ("data", "indices", "indptr"))
            W = csr_array(parts, (widths[k + 1], widths[k]))
        assert W.dtype == dtype
        values = W @ (np.maximum(values, 0) if k else values) + arrays[f"b{k}"]
    np.testing.assert_allclose(values, net(x), atol=1e-6)


def test_each_layer_takes_the_smaller_form(tmp_path):
    arrays = arrays_of(Mxm(64), tmp_path / "net.npz")
    assert {"W0_data", "W6"} <= arrays.keys()
    assert not {"W0", "W6_data"} & arrays.keys()


def test_complex_weights_are_complex_arrays(tmp_path):
    net = random_leaf("modrelu", is_complex=True)
    arrays = arrays_of(net, tmp_path / "net.npz")
    assert (arrays["W1"] == net.lower()[1][0]).all()
    assert arrays["activations"].tolist() == ["modrelu"] * 2


def test_a_network_that_needs_more_digits_is_stored_exactly(tmp_path):
    arrays = arrays_of(DELICATE, tmp_path / "net.npz")
    assert "W1_exact" in arrays
    assert not {"W1", "W1_data"} & arrays.keys()
    assert load(tmp_path / "net.npz") == DELICATE


@pytest.mark.parametrize(("name", "dtype"), [("net.onnx", "float64"), ("net.npz", "complex64")])
def test_floats_are_refused_for_it(name, dtype, tmp_path):
    with pytest.raises(NnalgError, match=r"Save to \.npz or \.nnx"):
        save(DELICATE, tmp_path / name, dtype=dtype)


def test_edited_weights_win_over_the_text(tmp_path):
    arrays = arrays_of(net := Sqr(3, 0.1), path := tmp_path / "net.npz")
    np.savez(path, **arrays | {f"b{net.hidden}": np.array([5.0])})
    assert load(path)(0.5) == pytest.approx(net(0.5) + 5)


@pytest.mark.parametrize("text", ["net = Sqr(3, 0.11)", "net = Id(10^9)", "net = Tun(n)", "((("])
def test_an_edited_text_is_ignored(text, tmp_path):
    arrays = arrays_of(net := Sqr(3, 0.1), path := tmp_path / "net.npz")
    np.savez(path, **arrays | {"nnx": np.array(text)})
    assert load(path) == Leaf(net.lower())


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"nnalg_format": None}, "no nnalg_format"),
        ({"b1": None}, "b1 is missing"),
        ({"W6": None}, "W6 is missing"),
        ({"W6": np.ones((2, 2))}, r"W6 must be of shape \(1, 3\)"),
        ({"b6": np.array([np.nan])}, "NaN"),
        ({"b6": np.array([print], object)}, "cannot be of type object"),
        ({"W0_indices": np.full(128, 64)}, "not a sparse matrix"),
        ({"layers": np.array([10**12, 1])}, "Too many inputs"),
        ({"nnx": np.full(1, 2**30, "u4").view("U1").reshape(())}, "damaged"),
        ({"activations": np.array(["swish"] * 6)}, "unknown activation"),
    ],
)
def test_a_damaged_file_is_refused(change, message, tmp_path):
    arrays = arrays_of(Mxm(64), path := tmp_path / "net.npz") | change
    np.savez(path, **{name: array for name, array in arrays.items() if array is not None})
    with pytest.raises(NnalgError, match=message):
        load(path)


def test_an_array_that_claims_to_be_huge_is_never_allocated(tmp_path):
    path, header = tmp_path / "net.npz", io.BytesIO()
    np.savez(path, nnalg_format=1, layers=[10**6, 10**6], activations=np.array([], str))
    claim = {"descr": "<f8", "fortran_order": False, "shape": (10**6, 10**6)}
    np.lib.format.write_array_header_1_0(header, claim)
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr("W0.npy", header.getvalue())
    with pytest.raises(NnalgError, match="W0 claims shape"):
        load(path)


def test_what_could_not_be_loaded_is_not_saved(tmp_path, monkeypatch):
    save(Mxm(64), path := tmp_path / "net.npz")
    monkeypatch.setattr("nnalg.support.limits.NPZ_BYTES", 10_000)
    for action in (lambda: load(path), lambda: save(Mxm(64), path)):
        with pytest.raises(NnalgError, match="Too many bytes"):
            action()
