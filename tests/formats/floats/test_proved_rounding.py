"""Files of certified networks, run by other programs."""

import re

import numpy as np
import onnx
import pytest
import sympy as sp

from nnalg import (
    Aff,
    Id,
    Leaf,
    NnalgError,
    Phi,
    Tun,
    approximate,
    certify,
    load,
    optimize,
    save,
    to_torch,
)
from nnalg.formats.floats.weights import checked_on
from nnalg.formats.storage import read_weights
from tests.formats.models import run

x, y = sp.symbols("x y", real=True)
X, Y = (x, -1, 1), (y, -1, 1)
GELU = x * (1 + sp.erf(x / sp.sqrt(2))) / 2
DISTANCE = sp.sqrt((x - 0.3) ** 2 + (y - 0.2) ** 2)


def certified(net, target, *ranges, tol):
    return net.with_certificate(certify(net, target, *ranges, tol=tol))


def hard_points(net, ranges, cusp, dtype):
    """Points all over the box, at every distance from the cusp, and beside the first kinks."""
    rng, (low, high) = np.random.default_rng(0), np.array([r[1:] for r in ranges], float).T
    spread = rng.uniform(low, high, (20_000, len(low)))
    near = cusp + rng.normal(size=spread.shape) * 10 ** rng.uniform(-9, -1, (len(spread), 1))
    W, b = (array[rng.integers(net.layers[1], size=len(spread))] for array in net.lower()[0])
    kinks = spread - W * (((W * spread).sum(1) + b) / (W * W).sum(1))[:, None]
    kinks *= 1 + np.finfo(dtype).eps * rng.integers(-3, 4, kinks.shape)
    return np.clip(np.concatenate([spread, near, kinks, [low, high]]), low, high).astype(dtype)


@pytest.mark.parametrize(
    ("target", "ranges", "tol", "cusp"),
    [
        (sp.exp(x), [X], 1e-4, 0),
        (x * y, [X, Y], 1e-4, 0),
        (GELU, [(x, -6, 6)], 1e-4, 0),
        (x / (1 + y**2), [X, Y], 1e-4, 0),
        (sp.sqrt(x), [(x, 0, 1)], 1e-3, 0),
        (sp.Abs(x - y) / 3, [X, Y], 1e-5, 0),
        (DISTANCE, [X, Y], 3e-4, [0.3, 0.2]),
    ],
    ids=lambda value: str(value)[:16],
)
def test_float32_keeps_its_tolerance_in_other_programs(target, ranges, tol, cusp, tmp_path):
    net = approximate(target, *ranges, tol=tol, dtype="float32")
    assert all(
        (array.astype(np.float32) == array).all() for layer in net.lower() for array in layer
    )
    save(net, path := tmp_path / "net.onnx", dtype="float32")
    assert load(path) == net
    for certificate in (net.certificate, load(path).certificate):
        assert (certificate.dtype, float(certificate.tol)) == ("float32", tol)
        assert 0 < certificate.rounding <= tol - certificate.upper
    points = hard_points(net, ranges, cusp, np.float32)
    truth = sp.lambdify([r[0] for r in ranges], target, "scipy")(*points.astype(float).T)
    unrounded = net(*points.astype(float).T)
    assert np.abs(unrounded - truth).max() <= net.certificate.upper + 1e-12
    values = run(path, points)[:, 0]
    assert np.abs(values - unrounded).max() <= net.certificate.rounding
    assert np.abs(values - truth).max() <= tol
    torch = pytest.importorskip("torch")
    values = to_torch(net, dtype="float32")(torch.from_numpy(points)).detach().numpy()[:, 0]
    assert np.abs(values - unrounded).max() <= net.certificate.rounding


def test_a_cusp_that_float32_would_miss_is_refused(tmp_path):
    # The third root depends on the others, so this is built from squares and not as a norm.
    target = sp.sqrt(x**2 + y**2 + (x + y) ** 2)
    net = approximate(target, X, Y, tol=3e-4)
    for path in (tmp_path / "net.onnx", tmp_path / "net.npz"):
        path.write_text("kept")
        with pytest.raises(NnalgError, match=r"not proved to keep tol=0\.0003.*use dtype float64"):
            save(net, path, dtype="float32")
        assert path.read_text() == "kept"
    save(net, path := tmp_path / "net.onnx")
    points = hard_points(net, [X, Y], 0, float)
    assert np.abs(run(path, points)[:, 0] - sp.lambdify([x, y], target)(*points.T)).max() <= 3e-4


def test_the_tolerance_that_a_refusal_suggests_works(tmp_path):
    net = certified(Phi(8) / 3, x**2 / 3, (x, 0, 1), tol=1.3e-6)
    with pytest.raises(NnalgError, match="certify it with") as refusal:
        save(net, path := tmp_path / "net.npz", dtype="float32")
    tol = float(re.search(r"with tol=(\S+),", str(refusal.value))[1])
    save(certified(net, x**2 / 3, (x, 0, 1), tol=tol), path, dtype="float32")
    assert load(path).certificate.keeps_tolerance


def test_to_torch_refuses_too():
    pytest.importorskip("torch")
    with pytest.raises(NnalgError, match="not proved to keep"):
        to_torch(certified(Id() / 3, x / 3, X, tol=1e-9), dtype="float32")


def test_a_tolerance_that_was_never_met_is_refused(tmp_path):
    with pytest.raises(NnalgError, match=r"not proved to keep tol=0\.001"):
        save(certified(Phi(2), x**2, (x, 0, 1), tol=1e-3), tmp_path / "net.onnx")


@pytest.mark.parametrize("suffix", [".onnx", ".npz"])
@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("tol", [None, 1e-5])
@pytest.mark.parametrize("activation", ["relu", "leaky_relu", "softplus"])
def test_a_loaded_certificate_is_about_the_stored_weights(suffix, dtype, tol, activation, tmp_path):
    net = Leaf([([[1], [-1]], 0), ([[1, -1]], 0)], activation) / 3
    target = x / 3 * (sp.Rational(101, 100) if activation == "leaky_relu" else 1)
    if activation == "softplus":
        net, target = Leaf([(0, 0), (0, sp.Rational(1, 3))], activation), sp.S.One / 3
    save(certified(net, target, X, tol=tol), path := tmp_path / f"net{suffix}", dtype=dtype)
    missed = abs(read_weights(path)[0].exact(1) - target.subs(x, 1))
    found = load(path).certificate
    assert 0 < missed <= found.upper < 1e-6
    assert (found.tol is None) == (tol is None)
    assert found.dtype == (dtype if tol and activation != "softplus" else None)


def test_a_text_file_keeps_the_type_and_believes_no_edit(tmp_path):
    net = approximate(sp.exp(x), X, tol=1e-3, dtype="float32")
    save(net, path := tmp_path / "net.nnx")
    text, loaded = path.read_text(), load(path)
    assert (loaded, loaded.certificate) == (net, net.certificate)
    for old, new in [
        ("\nnet = ", "\nnet = 2 * "),
        ("exp(x)", "exp(-x)"),
        ("[-1, 1]\n", "[-1, 2]\n"),
    ]:
        assert old in text
        path.write_text(text.replace(old, new))
        found = load(path).certificate
        assert found.tol is None and found.upper > 1
    path.write_text(text.replace("unrounded = ", "unrounded = 2 * "))
    assert load(path).certificate.upper >= net.certificate.lower


def test_a_claim_about_another_type_is_not_believed(tmp_path):
    save(certified(Id() / 3, x / 3, X, tol=1e-12), path := tmp_path / "net.onnx")
    model = onnx.load(path)
    for entry in model.metadata_props:
        entry.value = entry.value.replace("in float64", "in float32")
    onnx.save(model, path)
    assert load(path).certificate.tol is None


@pytest.mark.parametrize(
    "check",
    [
        "abs(net(1 - x) - (x^2)) <= 0.02 for x in [0, 1]",
        "abs(net(x) - (x^2)) <= 0.02 for x in [0, 1] given x > 0.5",
        "abs(net(x) - (x^2)) <= 0.02 or x < 2 for x in [0, 1]",
        "abs(net(x) - (x^2)) >= 0.02 for x in [0, 1]",
        "abs(net(x) - (x^2)) <= 0.02 for x in {0, 1}",
        "abs(net(x) - (x^2)) <= 0.02 for x in 0..1",
    ],
)
def test_another_claim_is_no_certificate(check, tmp_path):
    (path := tmp_path / "net.nnx").write_text(f'net = Phi(2)\ncheck "certified tolerance": {check}')
    assert load(path).certificate is None


def test_a_claim_is_read_however_it_is_laid_out(tmp_path):
    check = "check 'certified tolerance' : abs(net( x ) - # f\n x**2) ≤ 1/50 for x in [0,1]"
    (path := tmp_path / "net.nnx").write_text(f"net = Phi(2)\r\n{check}\r\n", encoding="utf-8")
    found = load(path).certificate
    assert (found.target, found.tol) == (x**2, sp.Rational(1, 50))


@pytest.mark.parametrize(
    ("net", "target", "given"),
    [
        (sp.I * Tun(3) / 3, sp.I * x / 3, X),
        (Aff(1 + sp.I / 3, 0), (1 + sp.I / 3) * sp.Symbol("z"), (sp.Symbol("z"), 0, 1 + sp.I)),
    ],
)
def test_complex_weights_in_a_piecewise_linear_network(net, target, given, tmp_path):
    save(certified(net, target, given, tol=1e-5), path := tmp_path / "net.npz", dtype="float32")
    assert 1e-8 < load(path).certificate.rounding < 1e-5
    with pytest.raises(NnalgError, match="not proved"):
        save(certified(net, target, given, tol=1e-8), path, dtype="float32")


def test_what_is_only_sampled_is_called_so():
    smooth = Leaf([(1, 0), (1, 0)], "tanh")
    proved = certified(Phi(2), x**2, (x, 0, 1), tol=0.02)
    for net in (certified(smooth, sp.tanh(x), X, tol=0.1), certified(Id(), x, X, tol=None), Phi(2)):
        assert checked_on(net, ()) == "on [-1, 1] (rounding sampled)"
    assert checked_on(proved, [(x, 0, 0.5)]) == "on [0, 1] (rounding proved)"
    assert (
        checked_on(proved, [X]) == "on [0, 1] (rounding proved) and on [-1, 1] (rounding sampled)"
    )


def test_other_weights_do_not_inherit_the_bound_on_rounding(tmp_path):
    save(certified(Tun(3) @ Phi(2), x**2, (x, 0, 1), tol=0.02), path := tmp_path / "net.npz")
    smaller = optimize(net := load(path), X)
    assert net.certificate.rounding > 0
    assert smaller.neurons < net.neurons
    assert (smaller.certificate.upper, smaller.certificate.rounding) == (
        net.certificate.upper,
        None,
    )
