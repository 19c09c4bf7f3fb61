"""Whatever is in a file, the outcome is a result or a one-line NnalgError.

NNALG_FUZZ_ROUNDS makes the run longer.
"""

import os
import random
from collections import Counter

import numpy as np
import onnx
import pytest

from nnalg import Mxm, NnalgError, load, save
from nnalg.formats.csv.tables import read_table
from nnalg.formats.vnnlib.properties import read_claims
from tests.formats.models import model, random_leaf
from tests.formats.onnx.test_branches import GRAPHS as BRANCHED
from tests.formats.onnx.test_branches import random_steps
from tests.formats.onnx.test_reader import GRAPHS as CHAINS
from tests.formats.test_npz import DELICATE

ROUNDS = int(os.environ.get("NNALG_FUZZ_ROUNDS", 400))
GRAPHS = CHAINS | {name: ([2, 3], *steps) for name, steps in BRANCHED.items()}
GRAPHS |= {seed: ([2, 3], *random_steps(np.random.default_rng(seed))) for seed in range(10)}
ARRAYS = [
    *(np.array(value) for value in (0, -1, 2, 10**12, 1.5, np.inf, 1j, True, "relu")),
    *(np.array(value) for value in ([], [0], [1], [-1, -1], [0, 1], [2**62, 2], [[1.0]], [1e308])),
    *(np.zeros((0, 3), "f4"), np.ones((3, 3), "f2"), np.ones(3, "u1"), np.ones((1, 1, 3), "f4")),
]
pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def survive(read, path, make):
    outcomes = Counter()
    for seed in range(ROUNDS):
        path.write_bytes(make(random.Random(seed)))
        try:
            read(path)
            outcomes["read"] += 1
        except NnalgError as error:
            assert "\n" not in str(error), seed
            outcomes["refused"] += 1
    assert outcomes["read"] and outcomes["refused"]


def load_and_run(path):
    net = load(path)
    if net.input_dim < 1000:
        assert np.size(net(np.zeros((1, net.input_dim)))) == net.output_dim


def damaged(data, draw):
    data = bytearray(data)
    for _ in range(draw.randint(1, 3)):
        start = draw.randrange(len(data) + 1)
        length = draw.choice([1, 1, 1, 1, 1, 1, 0, 4, len(data)])
        data[start : start + length] = draw.randbytes(draw.choice([1, 1, 1, 1, 0, 4]))
    return bytes(data)


def own_files(path):
    for net in (Mxm(24), random_leaf("softplus"), random_leaf("cardioid", is_complex=True)):
        save(net, path)
        yield path.read_bytes()


@pytest.mark.parametrize("suffix", ["onnx", "npz"])
def test_damaged_bytes(suffix, tmp_path):
    files = list(own_files(path := tmp_path / f"net.{suffix}"))[1:]
    if suffix == "onnx":
        files += [model(*graph).SerializeToString() for graph in GRAPHS.values()]
    survive(load_and_run, path, lambda draw: damaged(draw.choice(files), draw))


def test_damaged_graphs(tmp_path):
    models = [model(*graph) for graph in GRAPHS.values()]
    files = [*own_files(path := tmp_path / "net.onnx"), *(m.SerializeToString() for m in models)]
    nodes = [node for built in models for node in built.graph.node]

    def make(draw):
        built = onnx.load_from_string(draw.choice(files))
        graph = built.graph
        for change in draw.choices(range(6), k=draw.randint(1, 3)):
            node, other = draw.choice(graph.node), draw.choice(nodes)
            tensor = draw.choice(graph.initializer or [onnx.TensorProto()])
            if change == 0:
                node.op_type = other.op_type
            elif change == 1:
                node.attribute.extend(other.attribute)
            elif change == 2:
                names = ["", "in", tensor.name, *node.input, *draw.choice(graph.node).output]
                node.input[:] = draw.choices(names, k=draw.randint(0, 3))
            elif change == 3:
                tensor.CopyFrom(onnx.numpy_helper.from_array(draw.choice(ARRAYS), tensor.name))
            elif change == 4:
                tensor.data_type = draw.randrange(30)
            else:
                axis = draw.choice(graph.input[0].type.tensor_type.shape.dim)
                axis.dim_value = draw.choice([-1, 0, 1, 2, 3, 2**40])
        return built.SerializeToString()

    survive(load_and_run, path, make)


def test_damaged_arrays(tmp_path):
    path, archives = tmp_path / "net.npz", []
    for net in (Mxm(24), DELICATE):
        save(net, path)
        with np.load(path) as file:
            archives.append(dict(file))

    def make(draw):
        arrays = dict(draw.choice(archives))
        old = arrays[name := draw.choice(sorted(arrays))]
        noise = np.frombuffer(damaged(old.tobytes(), draw).ljust(old.nbytes), old.dtype, old.size)
        arrays[name] = draw.choice([noise.reshape(old.shape), draw.choice(ARRAYS)])
        np.savez(path, **arrays)
        return path.read_bytes()

    survive(load_and_run, path, make)


@pytest.mark.parametrize("columns", [None, 1])
def test_tables(columns, tmp_path):
    pieces = [*'0123456789,,,;;\t\n\n\n\r ."-e#x\xa0\u2212\u0663\x0b', "sep=;\n", "NaN", "1,000"]

    def read(path):
        table = read_table(path, columns)
        assert table.exact().shape == table.values.shape

    survive(
        read, tmp_path / "t.csv", lambda d: "".join(d.choices(pieces, k=d.randint(1, 14))).encode()
    )


def test_properties(tmp_path):
    declared = "".join(f"(declare-const {name} Real)" for name in ("X_0", "X_1", "Y_0"))
    text = "( assert ( or ( and ( <= ( * 2 X_0 ) 1e-1 ) ( >= X_1 ( - 1 ) ) ) ( > Y_0 X_1 ) ) )"
    others = [*text.split(), "not", "=>", "=", "/", "+", "0", "true", "false", "Real", '"', ";", ""]

    def make(draw):
        words = text.split()
        for _ in range(draw.randint(1, 2)):
            words[draw.randrange(len(words))] = draw.choice(others)
        return (declared + " ".join(words)).encode()

    survive(lambda path: read_claims(Mxm(2), path), tmp_path / "p.vnnlib", make)
