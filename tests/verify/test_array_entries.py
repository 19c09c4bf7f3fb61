"""An entry of an `IndexedBase` is a variable wherever a range is taken."""

import pytest
import sympy as sp

from nnalg import Mxm, NnalgError, approximate, certify, load, optimize, prove, save

X = sp.IndexedBase("X")
BOX = (X[0], 0, 1), (X[1], 0, 2)


def test_certify():
    certificate = certify(Mxm(2), X[0], *BOX)
    assert certificate.lower == certificate.upper == 2
    assert (certificate.witness[X[0]], certificate.witness[X[1]]) == (0, 2)


@pytest.mark.parametrize("suffix", ["nnx", "npz"])
def test_approximate_and_its_file(suffix, tmp_path):
    net = approximate(X[0] * sp.exp(-X[1]), *BOX, tol=0.05)
    assert net(0.5, 2) == pytest.approx(0.0677, abs=0.05)
    assert prove(abs(net(X[0], X[1]) - X[0] * sp.exp(-X[1])) <= 0.05, *BOX)
    save(net, tmp_path / f"net.{suffix}")
    certificate = load(tmp_path / f"net.{suffix}").certificate
    assert certificate.keeps_tolerance and "X[1] in [0, 2]" in str(certificate)


def test_optimize():
    assert optimize(Mxm(2), (X[0], 0, 1), (X[1], 1, 2)).neurons == 0


@pytest.mark.parametrize("entry", [X[2], X[sp.Symbol("i")]])
def test_an_entry_with_no_range_is_refused(entry):
    with pytest.raises(NnalgError, match="range"):
        certify(Mxm(2), entry, *BOX)
    with pytest.raises(NnalgError, match="range"):
        approximate(entry, *BOX, tol=0.1)
