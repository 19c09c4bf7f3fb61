"""`rtol` and `side` on networks whose errors are known in closed form."""

from dataclasses import replace

import numpy as np
import pytest
import sympy as sp
from sympy import Abs, Rational, exp, log, sin

from nnalg import Aff, Leaf, NnalgError, Phi, approximate, certify, load, optimize, prove, save
from nnalg.algebra.certificates.tolerance import read_tolerance
from nnalg.formats.storage import read_weights
from nnalg.language import parse_program
from nnalg.passes.lowering.float_layers import rounded
from nnalg.passes.lowering.layers import affine_layers
from nnalg.scalars.float_types import SINGLE
from nnalg.scalars.ranges import read_ranges
from nnalg.support.clock import Clock
from nnalg.verify.certifying import Accuracy, certify_accuracy
from nnalg.verify.rounding.guarantee import rounding_share
from tests.formats.models import run

x, y = sp.symbols("x y", real=True)
#: It is the chord of x^2 on each half of [1, 2]. The error is at most 1/16, and 1/24 of x^2.
CHORDS = Leaf([([[1], [1]], [0, -1.5]), ([[2.5, 1]], [-1.5])])
ARRHENIUS = 72 * 10**9 * exp(-8750 / x)


def certificate(net, target, *ranges, tol=None, rtol=None, side=None):
    ranges = read_ranges(ranges)
    accuracy = Accuracy(target, ranges, read_tolerance(tol, rtol, side))
    return certify_accuracy(net, accuracy, Clock(work=30))


def certified(net, *arguments, **tolerance):
    found = certificate(net, *arguments, **tolerance)
    assert found.keeps_tolerance
    return net.with_certificate(found)


def arrhenius():
    """Chords, raised by 0.1%. They stay above the formula, and within 1% of it."""
    knots = np.round(1 / np.linspace(1 / 300, 1 / 500, 50), 2)
    values = 1.001 * 7.2e10 * np.exp(-8750 / knots)
    bends = np.diff(np.diff(values) / np.diff(knots), prepend=0)
    return Leaf([(np.ones((49, 1)), -knots[:-1]), (bends[None], values[:1])])


@pytest.mark.parametrize(
    ("tolerance", "holds"),
    [
        ({"rtol": 0.0417}, True),
        ({"rtol": 0.0416}, False),
        ({"tol": 0.03, "rtol": 0.022}, True),
        ({"tol": 0.03, "rtol": 0.02}, False),
        ({"tol": 0.063, "side": "above"}, True),
        ({"tol": 0.062, "side": "above"}, False),
        ({"tol": 1, "side": "below"}, False),
        ({"rtol": 0.5, "side": "below"}, False),
    ],
    ids=str,
)
def test_only_what_holds_is_recorded(tolerance, holds):
    found = certificate(CHORDS + 1e-6, x**2, (x, 1, 2), **tolerance)
    assert found.keeps_tolerance == holds
    assert found.tolerance == (
        read_tolerance(*map(tolerance.get, found.tolerance._fields)) if holds else (None,) * 3
    )
    assert found.lower <= 1 / 16 + 2e-6 and found.upper >= 1 / 16


def test_a_side_that_fails_on_a_sliver_is_not_recorded():
    found = certificate(CHORDS - 1e-12, x**2, (x, 1, 2), tol=1, side="above")
    assert found.side is None and not found.keeps_tolerance


@pytest.mark.parametrize(("rtol", "holds"), [(0.0435, True), (0.0425, False)])
def test_a_relative_error_through_a_zero(rtol, holds):
    """u/sin(u) - 1 is 0.0429 at u = 1/2, and the zero is at x = 1/3."""
    ranges = (x, Rational(1, 6), Rational(1, 2))
    assert certificate(Aff(3, -1), sin(3 * x - 1), ranges, rtol=rtol).keeps_tolerance == holds


@pytest.mark.parametrize(
    "net", [Aff(1, -1 + Rational(1, 10**15)), Leaf([(1, -1 - Rational(1, 10**15)), (1, 0)])]
)
def test_a_network_that_misses_the_zero_is_not_certified(net):
    assert certificate(Aff(1, -1), log(x), (x, 1, 1.01), rtol=0.01).keeps_tolerance
    assert not certificate(net, log(x), (x, 1, 1.01), rtol=0.01).keeps_tolerance


@pytest.mark.parametrize(("rtol", "holds"), [(0.043, True), (0.041, False)])
def test_each_of_several_outputs_in_two_inputs(rtol, holds):
    net = Aff([[1, 1], [0, -1]], [0, 0]) @ (CHORDS | 9 * CHORDS)
    target, ranges = (x**2 + 9 * y**2, -9 * y**2), [(x, 1, 2), (y, 1, 2)]
    assert certificate(net, target, *ranges, rtol=rtol).keeps_tolerance == holds


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"rtol": 1}, "below 1"),
        ({"rtol": -0.1}, "greater than 0"),
        ({"rtol": 0, "tol": 0}, "greater than 0"),
        ({"rtol": y}, "must be a number"),
        ({"tol": 1, "side": "under"}, '"below" or "above"'),
        ({"side": "below"}, "needs a tolerance"),
        ({"rtol": 0.1, "neurons": 5}, "not both"),
        ({"neurons": 2.5}, "whole number"),
        ({"rtol": 0.1, "activation": "modrelu"}, "for ReLU networks"),
    ],
    ids=str,
)
def test_bad_arguments(options, message):
    with pytest.raises(NnalgError, match=message):
        approximate(exp(x), (x, 0, 1), **options)


# Files


@pytest.mark.parametrize(
    ("name", "dtype"), [("a.nnx", "float64"), ("a.npz", "float64"), ("a.onnx", "float32")]
)
def test_a_file_keeps_rtol_and_side(name, dtype, tmp_path):
    net = certified(arrhenius(), ARRHENIUS, (x, 300, 500), rtol=0.01, side="above")
    save(optimize(net), path := tmp_path / name, dtype=dtype)
    found = load(path).certificate
    assert (found.tol, found.rtol, found.side) == (None, Rational(1, 100), "above")
    assert found.norm is sp.oo and 10 < found.lower <= found.upper < 18.1
    assert "<= 0.01*|target| and net >= target" in repr(found)
    assert r"0.01\,|f|" in found._repr_latex_()
    if name == "a.nnx":
        assert path.read_text().startswith("# nnalg format 2\n")
        assert parse_program(path.read_text()).checks[0].prove(timeout=600)
    else:
        assert read_weights(path)[1]["nnx"].startswith("# nnalg format 2\n")
    if name == "a.onnx":
        # Rounding at the top of the range is far more than is allowed at the bottom.
        assert found.dtype == "float32" and found.rounding > 1e-3
        points = np.linspace(300, 500, 20_001, dtype=np.float32)[:, None]
        ratios = run(path, points) / (7.2e10 * np.exp(-8750 / points.astype(float)))
        assert 1 <= ratios.min() < ratios.max() <= 1.01


@pytest.mark.parametrize(("old", "new"), [("0.05*abs", "0.04*abs"), (") >= (", ") <= (")])
def test_a_false_claim_in_a_file_is_dropped(old, new, tmp_path):
    net = certified(CHORDS + 1e-6, x**2, (x, 1, 2), rtol=0.05, side="above")
    save(net, path := tmp_path / "a.nnx")
    path.write_text(path.read_text().replace(old, new))
    loaded = load(path)
    claim = (loaded(x) <= x**2) if "<=" in new else (loaded(x) <= 1.04 * x**2)
    assert prove(claim, (x, 1, 2), timeout=600).status == "refuted"
    assert loaded.certificate.tolerance == (None, None, None)


def test_the_share_of_rounding_covers_a_program_at_every_point():
    """Run backwards, the curve's smallest values come from cancelling its largest terms."""
    (first, knots), (bends, _) = arrhenius().lower()
    falling = bends.sum()
    rows = [(np.vstack([-first, [[-1]]]), [*-knots, 500]), ([[*bends[0], -falling]], [0])]
    net = Leaf(rows)
    net += float(arrhenius()(500) - net(500))
    layers = [rounded(layer, SINGLE) for layer in affine_layers(net, rounded=True)]
    accuracy = Accuracy(ARRHENIUS, read_ranges([(x, 300, 500)]), read_tolerance(None, 0.5, None))
    share = rounding_share(net, layers, accuracy, SINGLE, Clock(work=30))
    points = np.linspace(300, 500, 2001, dtype=np.float32)
    (inner, shifts), (outer, bias) = (
        (m.dense().astype(SINGLE), m.floats[1].astype(SINGLE)) for m in layers
    )
    values = outer @ np.maximum(inner * points + shifts[:, None], 0) + bias
    errors = np.abs(values[0] - net(points.astype(float)[:, None]).ravel())
    seen = (errors / (0.5 * 7.2e10 * np.exp(-8750 / points.astype(float)))).max()
    assert 1e-3 < seen <= share < 300 * seen


def test_wider_ranges_are_sampled_besides(tmp_path):
    net = certified(CHORDS, x**2, (x, 1, 2), tol=0.03, rtol=0.022)
    save(net, tmp_path / "a.npz", (x, 0, 3))
    assert load(tmp_path / "a.npz").certificate.rtol == Rational(11, 500)


def test_floats_are_refused_where_they_could_cross_the_side(tmp_path):
    net = certified(CHORDS + 1e-9, x**2, (x, 1, 2), tol=0.1, side="above")
    with pytest.raises(NnalgError, match=r'keep tol=0.1, side="above".*use dtype float64'):
        save(net, tmp_path / "a.onnx", dtype="float32")
    save(net, tmp_path / "a.onnx")


def test_floats_need_a_tol_where_the_formula_is_zero(tmp_path):
    net = certified(Aff(1, -1), log(x), (x, 1, 1.01), rtol=0.01)
    with pytest.raises(NnalgError, match="where the formula is zero") as refusal:
        save(net, tmp_path / "a.onnx")
    tol = float(str(refusal.value).split("tol=")[-1].split(",")[0])
    save(certified(Aff(1, -1), log(x), (x, 1, 1.01), tol=tol, rtol=0.01), tmp_path / "a.onnx")


# What a certificate implies


def is_implied(claim, *ranges):
    return prove(claim, *ranges, timeout=600).method == "its certificate"


def test_prove_uses_a_certificate():
    bare = arrhenius()
    assert not is_implied(Abs(bare(x) - ARRHENIUS) <= ARRHENIUS / 100, (x, 300, 500))
    net = certified(arrhenius(), ARRHENIUS, (x, 300, 500), rtol=0.01, side="above")
    # sympy's cache must not confuse the two equal networks, in either direction.
    assert is_implied(Abs(net(x) - ARRHENIUS) <= ARRHENIUS / 100, (x, 300, 500))
    assert not is_implied(Abs(bare(x) - ARRHENIUS) <= ARRHENIUS / 100, (x, 300, 500))
    assert is_implied(Abs(net(y) / ARRHENIUS.subs(x, y) - 1) <= 0.01, (y, 310, 400))
    assert is_implied(net(2 * y) >= ARRHENIUS.subs(x, 2 * y), (y, 150, 250))
    assert is_implied(net(x) + net(y) <= 3700, (x, 300, 500), (y, 300, 500))


def test_prove_uses_tol_and_rtol_together():
    net = certified(CHORDS, x**2, (x, 1, 2), tol=0.03, rtol=0.022)
    assert is_implied(Abs(net(x) - x**2) <= 0.03 + 0.022 * x**2, (x, 1, 2))
    assert prove(Abs(net(x) - x**2) <= 0.022 * x**2, (x, 1, 2), timeout=600).status == "refuted"


def test_a_bound_on_the_largest_error_gives_a_relative_one():
    net = approximate(ARRHENIUS, (x, 300, 500), tol=1e-4)
    assert is_implied(Abs(net(x) - ARRHENIUS) <= ARRHENIUS / 100, (x, 300, 500))


def test_a_certificate_says_nothing_beyond_its_ranges_and_weights():
    net = Phi(3).with_certificate(certify(Phi(3), x**2, (x, 0, 1), tol=0.004))
    assert is_implied(Abs(net(x) - x**2) <= 0.004, (x, 0, 1))
    for claim, high in [
        (Abs(net(x) - x**2) <= 0.004, 1.1),
        (Abs(net(2 * x) - 4 * x**2) <= 0.004, 1),
        (Abs(net(x) - x**2) <= 0.0039, 1),
        (Abs((net + 0.1)(x) - x**2) <= 0.004, 1),
        (net(x) <= x**2, 1),
        (1 / (net(x) - x**2 + 0.001) <= 999, 1),
    ]:
        assert prove(claim, (x, 0, high), timeout=600).status == "refuted"
    with pytest.raises(NnalgError, match="by hand"):
        net.with_certificate(replace(net.certificate, side="below"))
