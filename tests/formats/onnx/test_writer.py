import numpy as np
import onnx
import pytest

from nnalg import Aff, Leaf, Mxm, NnalgError, Pwr, Sqr, Xpn, load, random_network, save
from tests.formats.models import random_leaf, run

REAL = {name: random_leaf(name) for name in ("relu", "tanh", "sigmoid", "leaky_relu", "softplus")}
REAL |= {"mixed": random_leaf(["tanh", "relu"]), "maximum": Mxm(5), "affine": Aff([1, 2], 3)}
COMPLEX = {name: random_leaf(name, is_complex=True) for name in ("modrelu", "cardioid")}
COMPLEX["affine"] = Aff([1j, 2], 1 - 1j)
PRECISIONS = [("float64", 1e-12), ("float32", 2e-5)]


def exported(net, tmp_path, dtype="float64"):
    save(net, path := tmp_path / "net.onnx", dtype=dtype)
    onnx.checker.check_model(path, full_check=True)
    return path


def without_metadata(path):
    built = onnx.load(path)
    del built.metadata_props[:]
    onnx.save(built, path)
    return path


@pytest.mark.parametrize(("dtype", "tolerance"), PRECISIONS)
@pytest.mark.parametrize("name", REAL)
def test_real_networks_run_in_onnxruntime_and_load_back(name, dtype, tolerance, tmp_path):
    net = REAL[name]
    path = exported(net, tmp_path, dtype)
    x = np.random.default_rng(0).uniform(-1, 1, (50, net.input_dim)).astype(dtype)
    expected = net(x).reshape(50, -1)
    np.testing.assert_allclose(run(path, x), expected, atol=tolerance, rtol=0)
    np.testing.assert_allclose(run(path, x[:1]), expected[:1], atol=tolerance, rtol=0)
    assert dtype == "float32" or load(path) == net
    plain = load(without_metadata(path))
    assert (plain.layers, plain.activations) == (net.layers, net.activations)
    np.testing.assert_allclose(plain(x), net(x), atol=tolerance, rtol=0)


@pytest.mark.parametrize(("dtype", "tolerance"), PRECISIONS)
@pytest.mark.parametrize("name", COMPLEX)
def test_complex_networks_run_on_pairs(name, dtype, tolerance, tmp_path):
    net = COMPLEX[name]
    path = exported(net, tmp_path, dtype)
    pairs = np.random.default_rng(0).uniform(-1, 1, (50, 4)).astype(dtype)
    z = pairs.astype(float).view(complex)
    values = run(path, pairs).astype(float).view(complex)
    np.testing.assert_allclose(values, net(z).reshape(50, -1), atol=tolerance, rtol=0)
    np.testing.assert_allclose(load(path)(z), net(z), atol=tolerance, rtol=0)


@pytest.mark.parametrize("activation", ["modrelu", "cardioid"])
def test_complex_activations_at_zero_and_without_metadata(activation, tmp_path):
    net = Leaf([(1j, 0), (2, 0)], activation=activation)
    path = without_metadata(exported(net, tmp_path))
    assert run(path, np.zeros((1, 2))).tolist() == [[0, 0]]
    assert load(path) == net


@pytest.mark.parametrize("outer", [Aff([1j, 2, 3], 1j), COMPLEX["cardioid"] @ Aff(np.eye(2, 3), 0)])
def test_real_activations_keep_real_inputs(outer, tmp_path):
    net, x = outer @ REAL["relu"], np.random.default_rng(0).uniform(-1, 1, (9, 2))
    path = exported(net, tmp_path)
    np.testing.assert_allclose(run(path, x).view(complex), net(x).reshape(9, -1), atol=1e-12)
    assert load(path) == net


def test_the_graph_is_what_verifiers_read(tmp_path):
    built = onnx.load(exported(Pwr(3, 3, 0.01), tmp_path))
    nodes = built.graph.node
    assert [node.op_type for node in nodes] == ["Gemm", "Relu"] * (len(nodes) // 2) + ["Gemm"]
    assert len({node.name for node in nodes}) == len(nodes)
    settings = {a.name: onnx.helper.get_attribute_value(a) for a in nodes[0].attribute}
    assert settings == {"alpha": 1, "beta": 1, "transB": 1}
    assert (built.ir_version, [opset.version for opset in built.opset_import]) == (8, [17])
    assert [value.type.tensor_type.shape.dim[0].dim_param for value in built.graph.input] == [
        "batch"
    ]
    metadata = {entry.key: entry.value for entry in built.metadata_props}
    assert "net = Pwr(3, 3, 0.01)" in metadata["nnalg.nnx"]


@pytest.mark.parametrize(("net", "eps"), [(Pwr(3, 3, 0.01), 0.01), (Xpn(4, 3, 1e-6), 1e-6)])
def test_the_papers_networks_stay_within_eps_singly_and_in_a_batch(net, eps, tmp_path):
    path, x = exported(net, tmp_path), np.linspace(-1, 1, 11)[:, None]
    singly = np.concatenate([run(path, point[None]) for point in x[::3]])
    assert np.abs(run(path, x) - net(x)).max() < eps
    assert np.abs(singly - net(x[::3])).max() < eps


def test_edited_weights_win_over_the_text(tmp_path):
    net = Sqr(3, 0.1)
    built = onnx.load(path := exported(net, tmp_path))
    bias = built.graph.initializer[-1]
    bias.CopyFrom(onnx.numpy_helper.from_array(np.array([2.0**-60]), bias.name))
    onnx.save(built, path)
    assert isinstance(load(path), Leaf)
    assert load(path)(0) == 2.0**-60


def test_an_edited_activation_wins_over_the_text(tmp_path):
    built = onnx.load(path := exported(random_network([1, 3, 1], seed=0), tmp_path))
    built.graph.node[1].op_type = "Tanh"
    onnx.save(built, path)
    assert load(path).activations == ("tanh",)


def test_edited_pairs_that_are_no_longer_complex_are_refused(tmp_path):
    built = onnx.load(path := exported(Leaf([(1j, 0), (2, 0)], activation="modrelu"), tmp_path))
    conjugation = np.array([[1.0, 0], [0, -1]])
    built.graph.initializer[0].CopyFrom(onnx.numpy_helper.from_array(conjugation, "W0"))
    onnx.save(built, path)
    with pytest.raises(NnalgError, match="as complex matrices do"):
        load(path)


def test_past_two_gigabytes_nothing_is_lowered(tmp_path, monkeypatch):
    monkeypatch.delattr("nnalg.formats.floats.weights.affine_layers")
    with pytest.raises(NnalgError, match=r"allows 2 GiB\. Save to \.npz"):
        save(Mxm(100_000), tmp_path / "huge.onnx")
