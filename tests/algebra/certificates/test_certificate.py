"""A certificate attaches only to the network that it was found for."""

import copy
import pickle
from dataclasses import asdict, replace

import pytest
import sympy as sp

from nnalg import Aff, Id, Leaf, NnalgError, Phi, Tun, certify, load, optimize, parse, save
from nnalg.algebra.certificates.certificate import Certificate

x = sp.Symbol("x")


@pytest.fixture(params=["fresh", "loaded", "pickled", "loaded and pickled"])
def net(request, tmp_path):
    net = Phi(2).with_certificate(certify(Phi(2), x**2, (x, 0, 1), tol=0.02))
    if "loaded" in request.param:
        save(net, tmp_path / "net.npz")
        net = load(tmp_path / "net.npz")
    return pickle.loads(pickle.dumps(net)) if "pickled" in request.param else net


def test_other_weights_are_refused(net):
    (W, b), *rest = net.lower()
    almost = Leaf([(W, b + 2.0**-50), *rest])
    for other in (Id(), Phi(3), almost, Leaf(net.lower(), "tanh"), Phi(sp.Symbol("k")), net | net):
        for certificate in (net.certificate, copy.copy(net.certificate)):
            assert not certificate.is_about(other)
            with pytest.raises(NnalgError, match=r"found for Phi\(2\), whose weights are not"):
                other.with_certificate(certificate)


def test_the_same_weights_are_accepted_however_they_are_written(net):
    for same in (Phi(2), net.expand(), Leaf(net.lower()), parse(str(net)), net @ Aff(1, 0)):
        attached = same.with_certificate(copy.deepcopy(net.certificate))
        assert repr(attached.certificate).startswith("certified: ")
        assert pickle.loads(pickle.dumps(attached)).certificate == net.certificate


@pytest.mark.parametrize(
    "change",
    [{"lower": 0.0, "upper": 0.0}, {"target": x}, {"ranges": ((x, 0, 9),)}, {"rounding": 0.0}, {}],
    ids=str,
)
def test_one_that_is_changed_or_made_by_hand_proves_nothing(net, change):
    changed = replace(net.certificate, **change)
    for certificate in (
        changed,
        Certificate(**asdict(changed)),
        pickle.loads(pickle.dumps(changed)),
    ):
        assert repr(certificate).startswith("claimed, not certified: ")
        with pytest.raises(NnalgError, match="made or changed by hand"):
            net.with_certificate(certificate)


def test_what_is_no_certificate_is_refused():
    with pytest.raises(NnalgError, match="Expected a certificate"):
        Id().with_certificate(0.01)


def test_a_new_function_has_none(net):
    c = sp.Symbol("c")
    derived = [2 * net, -net, net + 1, net @ net, net | net, net & Id(), net.scale_input(2)]
    derived += [(c * net).subs(c=3), (2 * net).expand(), (net & Id()).output(1), net @ Tun(3)]
    derived.append(optimize(net, (x, 0, 0.2)))
    assert [each.certificate for each in derived] == [None] * len(derived)
