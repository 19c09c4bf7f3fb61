from fractions import Fraction

import numpy as np
import onnx
import pytest
import sympy as sp

from nnalg import Leaf, Mxm, NnalgError, load
from tests.formats.models import X, model, run, weights

W, B = weights(3, 4), weights(4)
DENSE = [("MatMul", X, W), ("Add", X, B)]
GRAPHS = {
    "keras": (["N", 3], *DENSE, ("Sigmoid", X), ("MatMul", X, weights(4, 2))),
    "bias first": ([None, 3], ("MatMul", X, W), ("Add", B, X), ("Tanh", X)),
    "weight first": ([3], ("MatMul", W.T, X), ("Add", X, B), ("Relu", X)),
    "column": ([3, 1], ("MatMul", W.T, X), ("Add", X, B[:, None]), ("Relu", X)),
    "gemm": (["N", 3], ("Gemm", X, W.T, B, {"transB": 1, "alpha": 0.3, "beta": -1.7})),
    "gemm, no bias": (["N", 3], ("Gemm", X, W), ("Relu", X), ("Identity", X)),
    "gemm, one bias": (["N", 3], ("Gemm", X, W, weights(1, 1))),
    "gemm, input turned": ([3, "N"], ("Gemm", X, W, B, {"transA": 1})),
    "gemm, input second": (["N", 3], ("Gemm", W, X, B[:, None], {"transA": 1, "transB": 1})),
    "matlab": (
        [1, 1, 1, 3],
        ("Sub", X, weights(1, 1, 1, 3)),
        ("Conv", X, weights(5, 1, 1, 3), weights(5), {"kernel_shape": [1, 3], "pads": [0] * 4}),
        ("Relu", X),
        ("Conv", X, weights(2, 5, 1, 1), {"auto_pad": "SAME_UPPER"}),
        ("Flatten", X),
    ),
    "scikit-learn": (
        [None, 3],
        (
            "Scaler",
            X,
            {"offset": [1.0, 2.0, 3.5], "scale": [0.1, 2.0, 3.0], "domain": "ai.onnx.ml"},
        ),
        ("Cast", X, {"to": onnx.TensorProto.FLOAT}),
        *DENSE,
        ("Relu", X),
        ("Reshape", X, [-1, 1]),
    ),
    "normalised": (
        ["N", 3],
        ("Sub", weights(3), X),
        ("Div", X, weights(3, seed=1)),
        *DENSE,
        ("Mul", weights(4, seed=2), X),
        ("Neg", X),
    ),
    "activations in a row": (["N", 3], ("Tanh", X), ("Softplus", X), *DENSE, ("Dropout", X)),
    "leaky": (["N", 3], *DENSE, ("LeakyRelu", X), ("LeakyRelu", X, {"alpha": 0.3})),
    "channels last": (
        ["N", 2, 2, 3],
        ("Transpose", X, {"perm": [0, 3, 1, 2]}),
        ("LeakyRelu", X, {"alpha": 0.2}),
        ("Reshape", X, [0, -1]),
        ("MatMul", X, weights(12, 2)),
    ),
    "rows share weights": (["N", 2, 3], *DENSE, ("Relu", X), ("Transpose", X, {"perm": [0, 2, 1]})),
    "computed shape": (
        ["N", 1, 3],
        ("Shape", X),
        ("Gather", X, 0),
        ("Unsqueeze", X, [0]),
        ("Concat", X, [-1], {"axis": 0}),
        ("Reshape", "in", X),
        *DENSE,
    ),
    "sliced shape": (
        ["N", 3, 1],
        ("Shape", X),
        ("Slice", X, [0], [2]),
        ("Reshape", "in", X),
        ("MatMul", X, weights(3)),
    ),
    "picked columns": (["N", 5], ("Gather", X, [4, 0, -1], {"axis": 1}), *DENSE),
    "one column": (["N", 2, 3], ("Relu", X), ("Gather", X, 1, {"axis": -2}), *DENSE),
    "sliced": (["N", 4, 5], ("Slice", X, [-1, 1], [-99, 4], [1, 2], [-2, 1]), *DENSE),
    "batch norm": (
        ["N", 2, 3],
        *DENSE,
        ("BatchNormalization", X, *weights(3, 2), abs(weights(2)), {"epsilon": 0.1}),
    ),
    "constant node": (
        ["N", 1, 3],
        ("Constant", {"value": onnx.numpy_helper.from_array(W.T)}),
        ("Transpose", X),
        ("MatMul", "in", X),
        ("Squeeze", X, [1]),
    ),
}


@pytest.fixture
def saved(tmp_path):
    def write(built, **options):
        onnx.save(built, path := tmp_path / "model.onnx", **options)
        return path

    return write


@pytest.mark.parametrize("name", GRAPHS)
def test_agrees_with_onnxruntime(name, saved):
    shape = [size if isinstance(size, int) else 1 for size in GRAPHS[name][0]]
    net = load(path := saved(model(*GRAPHS[name])))
    assert net.input_dim == np.prod(shape)
    for seed in range(5):
        x = weights(*shape, seed=seed + 10)
        np.testing.assert_allclose(net(x.ravel()), run(path, x).ravel(), rtol=2e-5, atol=2e-5)


def test_dense_layers_become_one_leaf_with_the_same_weights(saved):
    steps = [("Sub", X, np.zeros(3, np.float32)), *DENSE, ("Relu", X), ("MatMul", X, W.T)]
    assert load(saved(model(["N", 3], *steps))) == Leaf([(W.T, B), (W, 0)])


def test_offsets_and_factors_are_not_rounded_into_the_weights(saved):
    a, b, c, d = numbers = weights(4)
    steps = [("Sub", X, a), ("Div", X, b), ("Gemm", X, [[c]], [d], {"alpha": a, "beta": b})]
    a, b, c, d = (Fraction(float(number)) for number in numbers)
    assert load(saved(model(["N", 1], *steps))).exact(7) == sp.S(a * c * (7 - a) / b + b * d)


def test_an_import_composes(saved):
    net = load(saved(model(["N", 3], *DENSE, ("Relu", X))))
    x = weights(6, 3)
    np.testing.assert_allclose((Mxm(4) @ net)(x), np.maximum(x @ W + B, 0).max(axis=1), atol=1e-5)


def test_a_fixed_batch_is_not_part_of_the_input(saved):
    path = saved(model([8, 1, 3], ("Reshape", X, [8, -1]), *DENSE, output_shape=[8, 4]))
    x = weights(8, 1, 3)
    np.testing.assert_allclose(load(path)(x[:, 0]), run(path, x), atol=1e-5)


LAYERS = [*DENSE, ("Relu", X), ("MatMul", X, weights(4, 1))]
#: The axis that holds a batch of four, the input's shape, and the steps.
BATCHES = {
    "squeezed": (0, [4, 3], *LAYERS, ("Squeeze", X)),
    "squeezed by axis": (0, [4, 3], *LAYERS, ("Squeeze", X, [-1])),
    "squeezed between layers": (0, [4, 1, 3], ("Squeeze", X), *LAYERS),
    "one column": (0, [4, 3], *DENSE, ("Gather", X, 2, {"axis": 1})),
    "flat": (0, [4, 3], *DENSE, ("Reshape", X, [-1])),
    "one row": (0, [4, 3], *DENSE, ("Flatten", X, {"axis": 0})),
    "wrapped": (0, [4, 3], ("Unsqueeze", X, [0]), *LAYERS),
    "broadcast up": (0, [4, 3], *LAYERS, ("Add", X, weights(1, 1, 1))),
    "folded into the batch": (0, [4, 2, 3], ("Reshape", X, [8, 3]), *LAYERS),
    "in columns inside": (0, [4, 3], ("Gemm", W.T, X, B[:, None], {"transB": 1}), ("Transpose", X)),
    "expanded bias": (0, [4, 3], ("Gemm", X, W, np.tile(B, (4, 1)))),
    "expanded divisor": (0, [4, 3], ("Div", X, np.tile(weights(3), (4, 1))), *LAYERS),
    "sliced whole": (0, [4, 3], ("Slice", X, [0, 0], [4, 3]), *LAYERS),
    "numbers": (0, [4], ("Unsqueeze", X, [1]), ("MatMul", X, weights(1, 5)), ("LeakyRelu", X)),
    "beside a dynamic axis": (0, [4, "N", 3], *LAYERS),
    "in columns": (1, [3, 4], ("MatMul", W.T, X), ("Add", X, B[:, None]), ("Transpose", X)),
}


@pytest.mark.parametrize("name", BATCHES)
def test_each_sample_of_a_fixed_batch_gives_what_onnxruntime_gives(name, saved):
    axis, shape, *steps = BATCHES[name]
    net = load(path := saved(model(shape, *steps)))
    x = weights(*(1 if size == "N" else size for size in shape))
    samples = np.moveaxis(x, axis, 0).reshape(4, -1)
    assert net.input_dim == samples.shape[1]
    np.testing.assert_allclose(net(samples).ravel(), run(path, x).ravel(), atol=1e-5)


@pytest.mark.parametrize("shape", [[3], [3, "N"]])
def test_features_with_only_an_activation_are_no_batch(shape, saved):
    assert load(saved(model(shape, ("Relu", X)))).input_dim == 3


@pytest.mark.parametrize(
    "steps",
    [
        [("Transpose", X), ("Reshape", X, [2, 3]), *DENSE],
        [("MatMul", X, W), ("Add", X, weights(2, 4))],
        [("MatMul", weights(2, 2), X), *DENSE],
        [*DENSE, ("Gather", X, [0, 0])],
        [*DENSE, ("Gather", X, [0])],
        [*DENSE, ("Gather", X, [1, 0])],
        [("Reshape", X, [3, 2]), ("MatMul", X, weights(2, 4))],
    ],
)
def test_a_first_axis_whose_rows_differ_is_no_batch(steps, saved):
    path, x = saved(model([2, 3], *steps)), weights(2, 3)
    np.testing.assert_allclose(load(path)(x.ravel()), run(path, x).ravel(), atol=1e-5)


@pytest.mark.parametrize(
    ("graph", "message"),
    [
        (([1, 1, 4, 4], ("MaxPool", X, {"kernel_shape": [2, 2]})), "uses MaxPool"),
        (([1, 1, 4, 4], ("Conv", X, weights(1, 1, 2, 2))), "Conv node.*slides"),
        (([1, 1, 3, 3], ("Conv", X, weights(1, 1, 3, 3), {"pads": [1] * 4})), "Conv with padding"),
        (([1, 1, 3], ("Conv", X, weights(1, 1, 3), {"auto_pad": "SAME_UPPER"})), "pads"),
        (([1, 3], *DENSE, ("Softmax", X)), "Softmax.*logits"),
        (([1, 3], ("Relu", X, {"domain": "com.example"})), "com.example.Relu"),
        (([1, 3], ("Elu", X)), "uses Elu, and that is neither piecewise linear"),
        (([1, 3], ("Sqrt", X)), "Sqrt node.*neither piecewise linear"),
        (([1, 3], ("LayerNormalization", X, weights(3))), "divides by a function of the input"),
        (([1, 3], ("Softmax", X), *DENSE), "uses Softmax, and that divides"),
        (([1, 3], ("Greater", X, B[0]), ("Where", X, "in", B[1])), "Greater.*jump"),
        (([1, 3], ("ReduceL2", X)), "Euclidean norm"),
        (([1, 3], ("Einsum", X), ("Erf", X)), "Einsum.*no rule.*Nor does it read Erf"),
        (([1, 3], ("Mul", X, X)), "Mul node.*product"),
        (([1, 3], ("Div", weights(3), X)), "Div node"),
        (([1, 3], ("Div", X, np.float32(0))), "divides by zero"),
        (([1, 3], ("Div", X, 2)), "divides integers"),
        (([1, 3], ("Cast", X, {"to": onnx.TensorProto.INT32})), "Cast node.*rounds"),
        (([1, 3], ("Dropout", X, np.float32(0.5), True)), "training mode"),
        (([1, 5], *DENSE), "do not fit"),
        (([1, 3], ("Add", X, np.float32("nan"))), "NaN"),
        (([1, 3], ("Add", X, weights(3), {"axis": 0})), "malformed"),
        (([1, 3], ("Identity", W)), "does not depend"),
        ((None, ("Relu", X)), "no shape"),
        (([10**6, 10**6, 1], ("Relu", X)), "Too many inputs"),
        (([10**9, 3], *DENSE), "batch of one"),
        (([1, 10**6], ("Mul", X, weights(1000, 1))), "Too many weights"),
    ],
)
def test_refusals_name_the_cause(graph, message, saved):
    with pytest.raises(NnalgError, match=f"model.onnx: .*{message}") as error:
        load(saved(model(*graph)))
    assert "\n" not in str(error.value)


def test_a_tensor_that_claims_to_be_huge(saved):
    built = model([1, 3], *DENSE)
    built.graph.initializer[0].dims[:] = [10**6, 10**6]
    with pytest.raises(NnalgError, match="Too many weights"):
        load(saved(built))


def test_external_data_must_lie_in_the_folder_of_the_model(saved, tmp_path):
    options = {"save_as_external_data": True, "location": "data.bin", "size_threshold": 0}
    path = saved(model([1, 3], *DENSE), **options)
    assert load(path) == Leaf([(W.T, B)])

    (inner := tmp_path / "inner").mkdir()
    (inner / "link.bin").symlink_to(tmp_path / "data.bin")
    outside = "outside its own folder"
    places = {"../data.bin": outside, str(tmp_path / "data.bin"): outside, "link.bin": outside}
    for location, message in (places | {"data.bin": "missing"}).items():
        built = onnx.load(path, load_external_data=False)
        for tensor in built.graph.initializer:
            tensor.external_data[0].value = location
        (inner / "model.onnx").write_bytes(built.SerializeToString())
        with pytest.raises(NnalgError, match=message):
            load(inner / "model.onnx")


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("options", [{}, {"input_names": ["x"], "dynamic_axes": {"x": [0]}}])
def test_reads_what_torch_exports(options, tmp_path):
    torch = pytest.importorskip("torch")

    class Classifier(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.first, self.last = torch.nn.Linear(6, 5), torch.nn.Linear(5, 2, bias=False)

        def forward(self, x):
            x = (x.view(x.size(0), -1) - 0.13) / 0.31
            return torch.sigmoid(self.last(torch.relu(self.first(x))))

    torch.manual_seed(0)
    module, x = Classifier(), torch.randn(4, 2, 3)
    torch.onnx.export(module, (x,), tmp_path / "t.onnx", dynamo=False, **options)
    values = load(tmp_path / "t.onnx")(x.reshape(4, 6).numpy())
    np.testing.assert_allclose(values, module(x).detach(), atol=1e-6)
