"""ONNX files as other programs write them, and running any file in onnxruntime."""

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper

from nnalg import Leaf

onnxruntime.set_default_logger_severity(4)
X = object()  # In a step: the value that the step before gave.


def weights(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).normal(size=shape).astype(np.float32)


def model(shape, *steps, output_shape=None, opset=17):
    """Each step is (operator, *inputs), with a dict of attributes last if it has any."""
    nodes, constants, value = [], [], "in"
    for number, (operator, *inputs) in enumerate(steps):
        attributes = inputs.pop() if inputs and isinstance(inputs[-1], dict) else {}
        names = []
        for entry in inputs:
            if entry is X or isinstance(entry, str):
                names.append(value if entry is X else entry)
            else:
                names.append(f"c{len(constants)}")
                constants.append(numpy_helper.from_array(np.asarray(entry), names[-1]))
        value = f"v{number}"
        nodes.append(helper.make_node(operator, names, [value], **attributes))
    ends = [
        [helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, sizes)]
        for name, sizes in (("in", shape), (value, output_shape))
    ]
    opsets = [helper.make_opsetid("", opset), helper.make_opsetid("ai.onnx.ml", 1)]
    graph = helper.make_graph(nodes, "test", *ends, constants)
    return helper.make_model(graph, ir_version=8, opset_imports=opsets)


def run(path, inputs):
    session = onnxruntime.InferenceSession(str(path))
    return session.run(None, {session.get_inputs()[0].name: inputs})[0]


def random_leaf(activation, is_complex=False):
    def draw(*shape):
        real, imaginary = np.random.default_rng(shape).normal(size=(2, *shape))
        return real + 1j * imaginary if is_complex else real

    widths = [(5, 2), (4, 5), (3, 4)]
    return Leaf([(draw(*shape), draw(shape[0])) for shape in widths], activation=activation)
