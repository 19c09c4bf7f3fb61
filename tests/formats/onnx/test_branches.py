"""Models that are not plain chains, against onnxruntime."""

from fractions import Fraction

import numpy as np
import onnx
import pytest
import sympy as sp

from nnalg import Leaf, NnalgError, load, parse, prove
from tests.formats.models import X, model, run, weights

W, B = weights(3, 4), weights(4)
F = np.float32
ML = {"domain": "ai.onnx.ml"}


@pytest.fixture
def saved(tmp_path):
    def write(built):
        onnx.save(built, path := tmp_path / "model.onnx")
        return path

    return write


def random_steps(random):
    """Each step reads any earlier values. The last joins those that no other has read."""
    widths, steps, unread = {"in": 3}, [], {"in"}

    def numbers(*shape):
        return random.normal(size=shape).astype(F)

    for _ in range(random.integers(3, 16)):
        a = str(random.choice([*widths][-4:]))
        b = str(random.choice([name for name in widths if widths[name] in (widths[a], 1)]))
        c, n, m = str(random.choice([*widths])), widths[a], int(random.integers(1, 5))
        options = [
            *[(m, "Gemm", a, numbers(n, m), numbers(m))] * 5,
            *((n, name, a) for name in ("Relu", "Tanh", "Sigmoid", "Softplus", "Abs", "Neg")),
            *((n, name, a, b) for name in ("Add", "Add", "Sub", "Max", "Min")),
            *((n, name, numbers(n), a) for name in ("Sub", "Mul", "Max", "Min")),
            *((1, f"Reduce{name}", a, {"axes": [1]}) for name in ("Max", "Min", "Mean")),
            (n, "Sum", a, numbers(n), b),
            (n, "Clip", a, numbers(), numbers()),
            (n, "Clip", a, "", numbers()),
            (n, "PRelu", a, numbers(n)),
            (n, "LeakyRelu", a),
            (n, "HardSigmoid", a),
            (n, "Where", numbers(n) > 0, a, b),
            (n + widths[c], "Concat", a, c, {"axis": -1}),
            (m, "Gather", a, random.integers(n, size=m), {"axis": 1}),
            (n + 3, "Pad", a, [0, 1, 0, 2], numbers()),
            (2 * n, "Tile", a, [1, 2]),
        ]
        width, *step = options[random.integers(len(options))]
        name = f"v{len(steps)}"
        unread = unread - {entry for entry in step if isinstance(entry, str)} | {name}
        widths[name] = width
        steps.append(step)
    return [*steps, ("Concat", *sorted(unread), {"axis": 1})]


@pytest.mark.parametrize("seed", range(60))
def test_random_graphs(seed, saved):
    steps, x = random_steps(np.random.default_rng(seed)), 2 * weights(5, 3)
    net = load(path := saved(model([5 if seed % 2 else "N", 3], *steps)))
    expected = run(path, x)
    assert net.input_dim == 3
    np.testing.assert_allclose(net(x).reshape(5, -1), expected, rtol=1e-4, atol=1e-4)
    if seed < 20:
        lowered = Leaf(net.lower(), net.activations)
        np.testing.assert_allclose(lowered(x).reshape(5, -1), expected, rtol=1e-4, atol=1e-4)
        assert parse(str(net)) == net


def softplus(threshold, chosen="in"):
    return ("Softplus", X), ("Greater", "in", F(threshold)), ("Where", X, chosen, "v0")


GRAPHS = {
    "softplus": softplus(20),
    "steep softplus": (
        *(("Constant", {"value_float": 2.0}), ("Mul", "in", X), ("Softplus", X), ("Div", X, "v0")),
        *(("Greater", "v1", F(20)), ("Where", X, "in", "v3")),
    ),
    "weight norm": (
        *(("ReduceL2", W, {"axes": [0]}), ("Div", W, X), ("Mul", X, B)),
        ("MatMul", "in", X),
    ),
    "a column of ones": (
        *(("Shape", X), ("ConstantOfShape", X), ("Add", X, F(1))),
        ("Concat", X, "in", {"axis": 1}),
    ),
    "some bounds are infinite": (("Max", X, F([-np.inf, 0.5, -np.inf])),),
    "a residual in Gemm": (("Gemm", X, weights(3, 3), X, {"beta": 0.5}),),
    "regression": (
        ("LinearRegressor", X, ML | {"coefficients": W.ravel(), "intercepts": B, "targets": 4}),
    ),
    "chosen features": (("ArrayFeatureExtractor", X, [2, 0], ML),),
}


@pytest.mark.parametrize("name", GRAPHS)
def test_what_exporters_write(name, saved):
    path, x = saved(model(["N", 3], *GRAPHS[name])), 9 * weights(20, 3)
    np.testing.assert_allclose(load(path)(x), run(path, x), rtol=1e-5, atol=1e-5)


@pytest.mark.parametrize(
    ("steps", "message"), [(softplus(5), "threshold is 5"), (softplus(20, F(0)), "jump")]
)
def test_a_where_that_is_not_softplus_is_refused(steps, message, saved):
    with pytest.raises(NnalgError, match=message):
        load(saved(model(["N", 3], *steps)))


def test_a_split_gives_each_part(saved):
    built = model(["N", 5], ("Split", X, [2, 1, 2], {"axis": 1}), ("Sub", "last", "v0"))
    built.graph.node[0].output.extend(["middle", "last"])
    assert load(saved(built))([1, 2, 4, 8, 16]).tolist() == [7, 14]
    assert load(saved(built), name="middle")([1, 2, 4, 8, 16]) == 4


def test_piecewise_linear_operators_are_exact(saved):
    low, high, slope = F([-0.1, 0.7, 0.3])
    net = load(saved(model(["N", 1], ("Clip", X, low, high), ("PRelu", X, slope), ("Abs", X))))
    low, high, slope = (Fraction(float(number)) for number in (low, high, slope))
    third = sp.Rational(1, 3)
    assert [net.exact(x) for x in (-(10**30), third, 10**30)] == [-low * slope, third, high]


def residual(blocks, width):
    steps = [("Gemm", X, weights(2, width))]
    for k in range(blocks):
        inner, outer = (weights(width, width, seed=2 * k + i) / width for i in (0, 1))
        steps += [("Gemm", X, inner), ("Relu", X), ("Gemm", X, outer), ("Add", X, f"v{4 * k}")]
    return steps


def test_a_deep_residual_model_stays_small(saved):
    path, x = saved(model(["N", 2], *residual(300, 4))), weights(5, 2)
    net = load(path)
    assert net.layers == (2, *[4 + 2 * 4] * 300, 4)
    np.testing.assert_allclose(net(x), run(path, x), rtol=1e-3, atol=1e-3)


def test_branches_share_layers(saved):
    deep = [("Relu", "in"), ("Tanh", X), ("Relu", X)]
    forked = [("Neg", "in"), ("Tanh", X), ("Relu", X), ("Add", X, "v4"), ("Tanh", X)]
    assert load(saved(model(["N", 1], *deep, *forked, ("Add", X, "v2")))).depth == 4


def test_claims_about_a_clipped_residual_model(saved):
    steps = [*residual(3, 24), ("Gemm", X, weights(24, 1)), ("Clip", X, F(-1), F(1))]
    net, (a, b) = load(saved(model(["N", 2], *steps))), sp.symbols("a b")
    box = (a, -1, 1), (b, -1, 1)
    assert prove(abs(net(a, b)) <= 1, *box, timeout=600).status == "proved"
    assert prove(abs(net(a, b)) <= 0.99, *box, timeout=600).status == "refuted"


def test_a_classifier_names_its_logits(saved):
    head = [("Softmax", X), ("ArgMax", X, {"axis": 1})]
    path = saved(model(["N", 3], ("Relu", X), ("Gemm", X, W, B), *head))
    with pytest.raises(NnalgError, match=r'ends in Softmax.*name="v1"'):
        load(path)
    assert load(path, name="v1") == Leaf([(np.eye(3), 0), (W.T, B)])
    with pytest.raises(NnalgError, match=r"no tensor named 'V1'. Did you mean v1"):
        load(path, name="V1")


@pytest.mark.parametrize("transform", ["NONE", "LOGISTIC", "SOFTMAX"])
def test_a_linear_classifier(transform, saved):
    settings = {"coefficients": W.T.ravel(), "intercepts": B, "classlabels_ints": range(4)}
    built = model(["N", 3], ("LinearClassifier", X, ML | settings | {"post_transform": transform}))
    built.graph.node[0].output.insert(0, "label")
    path, x = saved(built), weights(5, 3)
    assert load(path, name="logits") == Leaf([(W.T, B)])
    if transform != "SOFTMAX":
        np.testing.assert_allclose(load(path)(x), run(path, x), atol=1e-5)
    built.graph.output.add(name="label")
    with pytest.raises(NnalgError, match='name="logits"'):
        load(saved(built))


def test_one_of_several_outputs(saved):
    built = model(["N", 3], ("Relu", X), ("Gemm", X, W, B))
    built.graph.output.add(name="v0")
    with pytest.raises(NnalgError, match=r"2 outputs, v1, v0\. Choose one with name="):
        load(saved(built))
    assert load(saved(built), name="v0").output_dim == 3
