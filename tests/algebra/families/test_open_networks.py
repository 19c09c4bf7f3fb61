"""Repetitions, symbols for networks and names."""

import pickle

import numpy as np
import pytest
import sympy as sp

from nnalg import (
    Act,
    Aff,
    Compose,
    Id,
    Leaf,
    NetworkSymbol,
    NnalgError,
    Nrm,
    Phi,
    Stack,
    Sum,
    Tun,
    certify,
    family,
    load,
    parse,
    save,
)  # fmt: skip

N, M, d, h, i, j, x = sp.symbols("N M d h i j x")
F, A = NetworkSymbol("F", d, 1), NetworkSymbol("A", d, d, depth=1)
tanh = Leaf([(1, 0), (2, 0)], activation="tanh")


@family({0: lambda c: c * Id()})
def Phi_like(n, c):
    return Phi(n) @ Phi_like(n - 1, c)


def called(name):
    def body(n):
        return Phi(n) @ Sum(f(n - 1) / i, (i, 1, M))

    body.__name__ = name
    f = family({0: Id()})(body)
    return f(N)


NETWORKS = [
    (Id(d) + Act(d) / N).iterate(N) + 1,
    Act(1).iterate(10**30),
    Sum(F @ A[i], (i, 1, M)),
    Sum(Sum(F @ A[i, j], (j, i, M)), (i, 1, M)),
    Stack(Phi_like(N, i) @ Tun(Phi_like(i, h).depth), (i, 0, M)),
    Stack(NetworkSymbol("G", i, 1)[i], (i, 1, M)),
    Compose(Aff(1, i), (i, N, M)),
    Sum(Phi_like(N, h), Id()),
    Tun(F.depth) | NetworkSymbol("F", 2, 2) | NetworkSymbol("I", 1, 1, depth=N),
    Id().named("a") @ Id().named('say "b"') @ Id(),
    ((h * Id() + Act(1)).named("s") + Tun(3)).named("all"),
    *map(called, ["Phi", "sum", "if", "i", "k", "M", "größe"]),
]


@pytest.mark.parametrize("net", NETWORKS, ids=lambda net: net.outline(30))
def test_text_files_and_pickles_give_it_back(net, tmp_path):
    save(net, tmp_path / "net.nnx")
    assert (tmp_path / "net.nnx").read_text("utf-8").startswith("# nnalg format 2")
    for copy in (parse(str(net)), load(tmp_path / "net.nnx"), pickle.loads(pickle.dumps(net))):
        assert copy == net and hash(copy) == hash(net)
        assert str(copy) == str(net)


def test_a_binding_names_a_network_and_leaves_its_text():
    net = parse("a = Id() + Act(1); b = a + Tun(3)")
    assert (net.title, net.as_written()[1][0].title) == ("b", "a")
    assert str(net) == "Id(1) + Act(1) + Tun(3)"


def test_names_survive_subs():
    net = (h * Id()).named("a") @ (h * Id()).named("b")
    assert net.subs(h=2).outline() == "a @ b"


def test_a_name_keeps_the_certificate():
    net = Phi(2).with_certificate(certify(Phi(2), x**2, (x, 0, 1)))
    assert net.named("square").certificate is net.certificate


@pytest.mark.parametrize("suffix", [".npz", ".onnx"])
def test_an_iteration_of_mixed_layers_is_stored(suffix, tmp_path):
    step = Id() + tanh / 4
    save(step.iterate(3), tmp_path / f"net{suffix}")
    net = load(tmp_path / f"net{suffix}")
    assert net == step.iterate(3) and net.activations == (step @ step @ step).activations
    assert net(0.3) == pytest.approx(step(step(step(0.3))))


def test_a_huge_iteration_has_sizes_and_refuses_weights():
    net = Act(2).iterate(10**15) @ Id(2)
    assert (net.depth, net.neurons) == (10**15 + 2, 2 * 10**15 + 4)
    for work in (net.lower, lambda: net(1, 2), Aff(2, 0).iterate(10**15).lower):
        with pytest.raises(NnalgError, match=r"limit|GiB"):
            work()


def test_a_range_is_written_from_left_to_right():
    assert Compose(Aff(2, i), (i, 1, 3)) == Aff(2, 1) @ Aff(2, 2) @ Aff(2, 3)
    assert Compose(Aff(2, i), (i, N, M)).subs(N=1, M=3)(0) == 17
    assert Stack(Aff(2, i), (i, -1, M)).subs(M=0) == Aff(2, -1) | Aff(2, 0)
    assert Sum(Tun(i), (i, 2, 2)) == Tun(2) == Tun(2).iterate(1)


def test_expand_opens_the_parts_of_a_repetition():
    assert (Nrm(1).iterate(N) | F).expand() == Nrm(1).expand().iterate(N) | F


def test_the_index_is_bound():
    net = Sum(Aff(i, h), (i, 1, M))
    assert net == Sum(Aff(j, h), (j, 1, M)) and net.free_symbols == {h, M}
    assert net.subs(h=i).subs(M=2) == Aff(1, i) + Aff(2, i)


def test_the_other_meanings_of_sum_stay():
    assert Sum(i**2, (i, 1, N)) == sp.Sum(i**2, (i, 1, N))
    assert Sum(3, 2).layers == (6, 2)
    assert Sum(Id(), Act(1)) == Id() + Act(1)


def test_a_number_is_added_to_a_symbolic_number_of_outputs():
    assert (Id(d) - 2).subs(d=3).lower(exact=True) == (Id(3) - 2).lower(exact=True)


def test_indexed_networks_are_filled_from_a_list_or_a_dict():
    a, b, c = (Aff(k, 0) for k in (1, 2, 3))
    from_one, from_zero = (Stack(A[i], (i, first, M)) for first in (1, 0))
    assert from_one.subs(M=2, A=[a, b]) == from_zero.subs(M=1, A=[a, b]) == a | b
    assert from_one.subs(M=2, A=[c, a, b]) == from_one.subs(M=2, A={1: a, 2: b}) == a | b
    assert A[1] != A[2] and A[0, 1].subs(A=[[a, b]]) == b


def test_a_filling_reaches_sizes_and_takes_symbols():
    net = Tun(F.depth) | F
    assert net.subs(F=Nrm(3)) == Tun(2) | Nrm(3)
    assert net.subs({F: Nrm(d)}) == Tun(2) | Nrm(d)


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: Nrm(2).iterate(N), "parts of iterate do not fit"),
        (lambda: Id().iterate(0), "at least 1"),
        (lambda: Id().iterate(N).subs(N=2.5), "whole number"),
        (lambda: Sum(Id(i), (i, 1, M)), "parts of Sum do not fit"),
        (lambda: Compose(Id(i), (i, 1, M)), "parts of Compose do not fit"),
        (lambda: Stack(Id(), (i, 1, 0)), "is empty"),
        (lambda: Stack(Id(), (i, 1, M)).subs(M=0), "is empty"),
        (lambda: Stack(Tun(i), (i, 0, M)), "at least 1"),
        (lambda: Stack(Id(), (i, 1)), "a sympy symbol and two ends"),
        (lambda: Stack(Id(), (i, 1, i)), "holds i"),
        (lambda: Stack(Id(), (i, 0.5, M)), "whole number"),
        (lambda: Sum(Id() / (i - 5), (i, 1, M)), "not known to be defined"),
        (lambda: Sum(Aff(p := sp.Symbol("p", positive=True), 0), (p, 0, M)), "assumptions"),
        (lambda: Stack(Id(), (i, 1, 10**9)), "limit"),
        (lambda: NetworkSymbol(2, 1, 1), "takes a name"),
        (lambda: NetworkSymbol("F", 0, 1), "at least 1"),
        (lambda: F.subs(F=Id(2)), "has output_dim 1"),
        (lambda: F.subs(F=Nrm(2), d=3), "has input_dim 3"),
        (lambda: A.subs(A=Id()), "has depth 1"),
        (lambda: F.subs(F=tanh), "real ReLU"),
        (lambda: F.subs(F=np.eye(2)), "stands for a network"),
        (lambda: A[1].subs(A=Aff(1, 0)), "fill in a list"),
        (lambda: (A[1] | A[5]).subs(A=[Aff(1, 0)]), "not among"),
        (lambda: Sum(A[i], (i, 1, M)).subs(A=[Aff(1, 0)]), "give the counts"),
        (lambda: A[0.5], "whole number"),
        (lambda: F.subs(d=1).lower(), "needs a value for F"),
        (lambda: Id().named(""), "one line of text"),
        (lambda: Id().named("a\nb"), "one line of text"),
    ],
)
def test_bad_input(build, message):
    with pytest.raises(NnalgError, match=message):
        build()
