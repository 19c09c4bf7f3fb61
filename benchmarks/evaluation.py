"""`net(x)` against other programs that run the same network's weights."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
import onnxruntime
import torch
from onnx import TensorProto, helper, numpy_helper

from benchmarks.measure import peak_bytes, seconds, table
from nnalg import Network, Xpn, random_network

Layers = Sequence[tuple[Any, np.ndarray]]
Runner = Callable[[np.ndarray], Any]


def in_onnxruntime(layers: Layers) -> Runner:
    nodes, weights, value = [], [], "x"
    for i, (W, b) in enumerate(layers):
        weights += [numpy_helper.from_array(W, f"W{i}"), numpy_helper.from_array(b, f"b{i}")]
        nodes.append(helper.make_node("Gemm", [value, f"W{i}", f"b{i}"], [f"y{i}"], transB=1))
        nodes.append(helper.make_node("Relu", [f"y{i}"], [value := f"x{i}"]))
    ends = ("x", nodes[-2].output[0])
    start, end = ([helper.make_tensor_value_info(name, TensorProto.DOUBLE, None)] for name in ends)
    graph = helper.make_graph(nodes[:-1], "net", start, end, weights)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    return lambda x: session.run(None, {"x": x})[0]


def in_pytorch(layers: Layers) -> Runner:
    tensors = [(torch.from_numpy(W), torch.from_numpy(b)) for W, b in layers]

    def run(x: np.ndarray) -> np.ndarray:
        values = torch.from_numpy(x)
        for W, b in tensors[:-1]:
            values = torch.nn.functional.linear(values, W, b).relu_()
        return torch.nn.functional.linear(values, *tensors[-1]).numpy()

    return run


def in_a_loop(layers: Layers) -> Runner:
    def run(x: np.ndarray) -> np.ndarray:
        values = x.T
        for W, b in layers[:-1]:
            values = np.maximum(W @ values + b[:, None], 0)
        return (layers[-1][0] @ values + layers[-1][1][:, None]).T

    return run


def compared(name: str, net: Network, ours: int, theirs: int) -> list[object]:
    """The others get fewer points where they are slow; all times are per point."""
    x = np.random.default_rng(0).uniform(-1, 1, (ours, net.input_dim))
    dense, wanted = net.lower(), net(x[:theirs])
    own = seconds(partial(net, x), 3) / ours
    ratios = []
    for run in (
        in_onnxruntime(dense),
        in_pytorch(dense),
        in_a_loop(dense),
        in_a_loop(net.lower(sparse=True)),
    ):
        np.testing.assert_allclose(run(x[:theirs]).ravel(), wanted.ravel(), atol=1e-6)
        ratios.append(seconds(partial(run, x[:theirs]), 3) / theirs / own)
    return [name, ours, own * 1e6, *ratios]


def growth() -> Iterator[list[object]]:
    jobs = [(10, 10**6), (10, 10**7), (100, 10**6)]
    for n, count in jobs:
        net, x = Xpn(n, 3, 1e-6), np.linspace(-1, 1, count)
        net(0.5)
        extra = (peak_bytes(partial(net, x)) - x.nbytes) / 1e6
        one = seconds(partial(net, 0.5), 200) * 1e3
        yield [net.outline(), count, seconds(partial(net, x), 2), extra, one]


def main() -> None:
    torch.set_num_threads(1)
    widths = [64, 256, 256, 256, 10]
    leaf = random_network(widths, seed=0)
    label = f"dense Leaf, {sum(a * b for a, b in pairwise(widths)):,} weights"
    jobs = [
        ("Xpn(10, 3, 1e-6)", Xpn(10, 3, 1e-6), 10**6, 1000),
        (label, leaf, 20_000, 20_000),
        (label, leaf, 1, 1),
    ]
    others = ["onnxruntime", "PyTorch", "NumPy loop", "SciPy CSR"]
    table(
        ["Network", "Points", "µs a point", *(f"{other} / nnalg" for other in others)],
        (compared(*job) for job in jobs),
    )
    table(["Network", "Points", "Time (s)", "Working memory (MB)", "One point (ms)"], growth())
