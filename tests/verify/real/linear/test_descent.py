"""Gradients, and the counterexamples that they lead to."""

import numpy as np
import onnxruntime
import sympy as sp

from nnalg import Leaf, prove, save
from nnalg.support.clock import Clock
from nnalg.verify.real.circuits.circuit import Circuit
from nnalg.verify.real.circuits.forms import Input
from nnalg.verify.real.linear.matrices import AtomLevels
from tests.verify.real.linear.dense import random_layers


def test_gradients_agree_with_sympy():
    x, y = symbols = sp.symbols("x y", real=True)
    formulas = [sp.tanh(sp.Abs(x - y) * y) + x, sp.Max(sp.exp(x), 2 * y) - 1, sp.S(9) + y]
    inputs, clock = [Input((), symbol) for symbol in symbols], Clock()
    forms = list(map(Circuit(inputs, clock).form, formulas))
    points = np.random.default_rng(0).normal(size=(8, 2))
    among = np.tile([True, True, False], (8, 1))
    _, gradients = AtomLevels(inputs, forms, clock).gradients(points, forms, among)
    for point, gradient in zip(points, gradients, strict=True):
        at = dict(zip(symbols, point, strict=True))
        largest = max(formulas[:2], key=lambda formula: formula.subs(at))
        expected = [float(largest.diff(symbol).subs(at)) for symbol in symbols]
        np.testing.assert_allclose(gradient, expected, atol=1e-5)


def test_a_narrow_window_is_hit_with_room_for_float32(tmp_path):
    """Three outputs must each come within 0.001 of their values at a hidden point."""
    layers = [(W.astype("f"), b.astype("f")) for W, b in random_layers([25, 24, 24, 3], seed=0)]
    net, xs = Leaf(layers), sp.symbols("x:25", real=True)
    wanted = net(np.random.default_rng(0).uniform(0.1, 0.7, 25))
    claim = sp.Or(*(abs(y - float(own)) > 1e-3 for y, own in zip(net(*xs), wanted, strict=True)))
    with Clock(work=5):
        found = prove(claim, *((x, 0.1, 0.7) for x in xs), timeout=600).counterexample
    point = np.array([[float(found[x]) for x in xs]], np.float32)
    assert [sp.Rational(own) for own in point[0].tolist()] == [found[x] for x in xs]
    save(net, tmp_path / "net.onnx", dtype="float32")
    session = onnxruntime.InferenceSession(tmp_path / "net.onnx")
    (outputs,) = session.run(None, {session.get_inputs()[0].name: point})
    assert abs(outputs - wanted).max() <= 1e-3
