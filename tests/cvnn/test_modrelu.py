import pickle
from fractions import Fraction

import mpmath
import numpy as np
import onnxruntime
import pytest
import sympy as sp

from nnalg import Aff, Leaf, NnalgError, approximate, cvnn, load, parse, prove, save

z, x = sp.symbols("z x")
SQUARE = (z, -1 - 1j, 1 + 1j)
THIRD = cvnn.ModReLU(Fraction(-1, 3))


def by_definition(u, b):
    with mpmath.workprec(200):
        u, b = mpmath.mpc(u), mpmath.mpf(b.numerator) / b.denominator
        return complex((abs(u) + b) * u / abs(u)) if abs(u) + b > 0 else 0


def neuron(activation):
    return Leaf([(1, 0), (1, 0)], activation)


@pytest.mark.parametrize("b", [Fraction(-1, 3), Fraction(-1000), Fraction(-1, 4096)])
def test_values_follow_the_definition(b):
    net = neuron(cvnn.ModReLU(b))
    for scale in (0.5, 1 - 1e-9, 1 + 1e-9, 1.01, 7):
        u = -float(b) * scale * (0.6 + 0.8j)
        assert net(u) == pytest.approx(by_definition(u, b), rel=1e-12, abs=0)
    assert net.exact(-sp.S(b) * (3 + 4 * sp.I)) == -sp.S(b) * (12 + 16 * sp.I) / 5


def test_each_spelling_gives_one_activation():
    assert cvnn.ModReLU(-1) == cvnn.ModReLU() == "modrelu" != THIRD
    assert str(neuron(cvnn.ModReLU(-1))) == str(neuron("modrelu"))
    assert neuron("modReLU(b = -0.5)") == neuron("modrelu(-1/2)") == neuron(cvnn.ModReLU(-0.5))
    net = neuron(THIRD)
    assert parse(str(net)) == pickle.loads(pickle.dumps(net)) == net != neuron("modrelu")


@pytest.mark.parametrize("b", [0, 0.5, 1j, x, -sp.pi, float("nan"), "low", -1e-300])
def test_a_bad_parameter_is_refused(b):
    with pytest.raises(NnalgError, match="b of modReLU"):
        cvnn.ModReLU(b)


@pytest.mark.parametrize("suffix", [".nnx", ".npz", ".onnx"])
def test_files_keep_the_parameter(suffix, tmp_path):
    net = Leaf([([[1j], [2]], [0.25, -1]), ([[1, 1j]], 0)], THIRD)
    save(net, path := tmp_path / f"net{suffix}")
    assert load(path) == net
    if suffix == ".onnx":
        (pair,) = onnxruntime.InferenceSession(path).run(None, {"input": np.array([[0.5, 1.0]])})[0]
        assert complex(*pair) == pytest.approx(net(0.5 + 1j), rel=1e-14)


@pytest.mark.parametrize(("activation", "version"), [(cvnn.ModReLU(-1), 1), (THIRD, 2)])
def test_only_another_parameter_needs_version_2(activation, version, tmp_path):
    for name in ("net.nnx", "net.npz"):
        save(neuron(activation), tmp_path / name)
    assert (tmp_path / "net.nnx").read_text().startswith(f"# nnalg format {version}")
    assert np.load(tmp_path / "net.npz")["nnalg_format"] == version


def test_the_prover_uses_the_parameter():
    wide, claim = cvnn.ModReLU(-3), sp.Eq(neuron(cvnn.ModReLU(-3))(x), x - 3)
    assert prove(claim, (x, 3, 5))
    assert prove(claim, (x, 1, 5)).status == "refuted"
    identity = sp.Eq(cvnn.tunnel(2, wide, bound=2)(z), z)
    assert prove(identity, SQUARE)
    assert prove(identity, (z, -4 - 1j, 1 + 1j)).status == "refuted"
    with pytest.raises(NnalgError, match=r"cvnn.tunnel\(2, cvnn.ModReLU\(-3\)"):
        neuron(wide) + Aff(1, 0)


@pytest.mark.parametrize("b", [Fraction(-1, 300), Fraction(-1000)])
def test_constructions_and_fits_meet_their_tolerance(b):
    activation, target, point = cvnn.ModReLU(b), z * sp.conjugate(z), 0.5 - 0.25j
    for net in (
        cvnn.polynomial(target, SQUARE, tol=1e-8, activation=activation),
        approximate(target, SQUARE, tol=1e-8, activation=activation),
    ):
        assert net.activations == (activation,)
        assert net.certificate.upper <= 1e-8
        assert abs(net(point) - abs(point) ** 2) <= 1e-8
