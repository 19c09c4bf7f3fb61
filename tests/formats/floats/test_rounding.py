import re

import numpy as np
import pytest
import sympy as sp

from nnalg import Act, Aff, Id, Leaf, NnalgError, Phi, Prd, Pwr, Sqr, certify, random_network, save
from nnalg.formats.floats.accuracy import output_eps
from nnalg.formats.floats.weights import RoundingError, checked_layers
from nnalg.scalars.float_types import DOUBLE, SINGLE, read_dtype

x = sp.Symbol("x")
#: x + 1e6 - 1e6, which float32 gets wrong by up to 1/32.
CANCELLING = Leaf([(1, 10**6), (1, -(10**6))])


def certified(net, target, tol, low=-1, high=1):
    return net.with_certificate(certify(net, target, (x, low, high), tol=sp.Rational(tol)))


@pytest.mark.parametrize(
    ("net", "dtype"),
    [
        (Pwr(3, 3, 0.01), DOUBLE),
        (1e6 * Sqr(3, 0.01), SINGLE),
        (Phi(eps=1e-12), DOUBLE),
        (Phi(30), SINGLE),
        (Leaf([(10**3, 40), (1, 0)], activation="tanh") @ Sqr(3, 0.01), SINGLE),
        (Id() - Id(), SINGLE),
        (Act(1) @ Aff(1, -5) @ Sqr(3, 0.01), SINGLE),
        (1e-20 * random_network([4, 9, 2], seed=0), SINGLE),
        (1e20 * random_network([4, 9, 2], seed=0), SINGLE),
        (random_network([3, *[16] * 30, 1], seed=0), SINGLE),
        (random_network([200, 300, 10], seed=0), DOUBLE),
        (CANCELLING, DOUBLE),
        (certified(CANCELLING, x + 0.1, "1/2"), SINGLE),
    ],
)
def test_sound_weights_are_handed_over(net, dtype):
    layers = checked_layers(net, (), dtype)
    for layer, (W, b) in zip(layers, net.lower(), strict=True):
        assert (layer.dense() == W.astype(dtype)).all()
        assert (layer.bias == b.astype(dtype)).all()


@pytest.mark.parametrize(
    ("net", "dtype", "message"),
    [
        (Pwr(3, 2.1, 0.01), DOUBLE, r"the 0\.01 that its eps allows.*\.nnx.*larger q or eps"),
        (Pwr(2, 3, 1e-12), DOUBLE, "the 1e-12 that its eps allows"),
        (1e-20 * Pwr(2, 3, 1e-12), DOUBLE, r"reaches \S+e-2\d on"),
        (Phi(eps=1e-12), SINGLE, "the 1e-12 that its eps allows. Use dtype float64"),
        (Phi(eps=1e-20), DOUBLE, "the 1e-20 that its eps allows"),
        (Sqr(3, 0.5) | CANCELLING, SINGLE, "the 0.0003 "),
        (CANCELLING, SINGLE, "the 0.0003 of ordinary rounding"),
        (Aff(10**50, 0), SINGLE, "float64"),
        (Aff(10**400, 0), DOUBLE, "too large for any float"),
        (
            certified(CANCELLING, x + 0.49, "1/2"),
            SINGLE,
            r"keep tol=0\.5: .* 0\.49\d?, and rounding",
        ),
    ],
)
def test_weights_that_compute_something_else_are_refused(net, dtype, message):
    with pytest.raises(RoundingError, match=message):
        checked_layers(net, (), dtype)


def test_the_refusal_gives_the_rounding_with_its_margin():
    with pytest.raises(RoundingError) as error:
        checked_layers(CANCELLING, (), SINGLE)
    assert float(re.search(r"reaches (\S+)", str(error.value))[1]) == pytest.approx(2 / 32, 0.05)


def test_rounding_that_the_reference_shares_is_found():
    """Small weights raise no alarm in net(x), but 40 threefold zigzags amplify by 3^40."""
    zigzag = Leaf([([[3], [3], [3]], [0, -1, -2]), ([[1, -2, 2]], 0)])
    net = zigzag
    for _ in range(40):
        net = net @ zigzag
    with pytest.raises(RoundingError):
        checked_layers(net @ Aff(sp.Rational(1, 7), 0), [(x, 0, 1)], DOUBLE)


def test_the_ranges_are_the_users_then_the_certificates(tmp_path):
    far = Leaf([(sp.Rational(1, 3), -(10**6) // 3), (1, 0)])  # zero near the origin
    save(far, path := tmp_path / "net.npz", dtype="float32")
    with pytest.raises(RoundingError, match=r"on \[1000000, 1000003\]"):
        save(far, path, (x, 10**6, 10**6 + 3), dtype="float32")
    far = certified(far, x / 3 - (10**6 + 2) // 3, "1/1000", 10**6 + 2, 10**6 + 5)
    for ranges in ([], [(x, 0, 1)]):  # The file would hold the certificate in either case.
        with pytest.raises(RoundingError, match=r"not proved .* on \[1000002, 1000005\]"):
            save(far, path, *ranges, dtype="float32")


@pytest.mark.parametrize(
    ("ranges", "message"),
    [
        ([(x, 0, 1), (sp.Symbol("y"), 0, 1)], "one range for each"),
        ([(x, 0, sp.oo)], "finite ranges"),
        ([(x, -1 - 1j, 1 + 1j)], "must be real"),
        (["float32"], "A range is written"),
    ],
)
def test_unusable_ranges(ranges, message):
    with pytest.raises(NnalgError, match=message):
        checked_layers(Id(), ranges, DOUBLE)


@pytest.mark.parametrize(
    ("net", "expected"),
    [
        (1000 * Sqr(3, 0.01), [10]),
        (Sqr(3, 0.01).scale_input(5) + 3, [0.01]),
        (Sqr(3, 0.1) & Phi(eps=1e-20) & Phi(3), [0.1, 1e-20, 0]),
        (Sqr(3, 0.1) - 2 * Sqr(3, 0.01), [0.12]),
        (Prd(3, 1e-6) @ (Sqr(3, 1e-3) & Aff(0, 7)), [7e-3]),
    ],
)
def test_eps_follows_the_expression(net, expected):
    found = output_eps(net, np.linspace(-1, 1, 64)[None])
    np.testing.assert_allclose(found, expected, rtol=0.01)


def test_dtypes():
    assert {read_dtype(t) for t in ("float32", np.float32, np.dtype("c8"))} == {SINGLE}
    assert {read_dtype(t) for t in ("float64", float, np.complex128)} == {DOUBLE}
    for wrong in ("float16", "float", int, None):
        with pytest.raises(NnalgError, match="dtype must be"):
            read_dtype(wrong)
