import random
from itertools import count
from types import SimpleNamespace

import pytest
import sympy as sp

from nnalg import (
    Leaf,
    Mxm,
    NnalgError,
    Phi,
    Prd,
    Pwr,
    Sqr,
    Tun,
    Xpn,
    approximate,
    certify,
    equivalent,
    optimize,
    pieces,
    prove,
)
from nnalg.support import clock

x, y = sp.symbols("x y", real=True)


def test_a_tunnel_vanishes():
    assert optimize(Tun(6)) == Leaf([(1, 0)])


def test_dead_and_duplicate_neurons_go():
    hidden = ([[1, 1], [2, 2], [1, -1], [0, 0]], [1, 2, 0, -1])
    net = Leaf([hidden, ([[1, 3, 0, 5]], [0])])
    smaller = optimize(net)
    assert smaller.neurons == 1
    assert prove(equivalent(smaller, net))


def test_neurons_that_never_switch_go_only_on_the_ranges():
    net = Leaf([([[1], [1], [1]], [5, 0, -5]), ([[1, 1, 1]], [0])])
    assert optimize(net) is net
    smaller = optimize(net, (x, -1, 1))
    assert smaller.neurons == 2
    assert pieces(smaller, -1, 1) == pieces(net, -1, 1)


def test_the_exponential_loses_most_of_its_neurons_and_none_of_its_pieces():
    net = Xpn(6, 3, 0.01)
    smaller = optimize(net, (x, -1, 1))
    assert smaller.neurons <= net.neurons / 15
    assert pieces(smaller, -1, 1) == pieces(net, -1, 1)


@pytest.mark.parametrize("net", [Sqr(3, 0.1), Phi(5), Pwr(2, 3, 0.5), Mxm(3)], ids=str)
def test_the_function_stays_the_same_everywhere(net):
    smaller = optimize(net)
    assert smaller.neurons <= net.neurons
    assert smaller.params <= net.params
    assert prove(equivalent(smaller, net))


@pytest.mark.parametrize("net", [Prd(3, 0.01), Prd(3.5, 0.1)], ids=str)
def test_two_inputs_and_irrational_weights_keep_their_exact_values(net):
    smaller = optimize(net, (x, -1, 1), (y, 0, 2))
    assert smaller.neurons < net.neurons / 2
    for a, b in [(-7, 0), (7, 14), (3, 5), (-2, 13), (0, 1)]:
        point = sp.Rational(a, 7), sp.Rational(b, 7)
        assert sp.expand(smaller.exact(*point) - net.exact(*point)) == 0


@pytest.mark.parametrize("seed", range(24))
def test_a_random_network_is_proved_unchanged(seed):
    chooser = random.Random(seed)
    symbols = (x, y)[: 1 + seed % 2]
    ranges = [(symbol, -1, chooser.choice([1, sp.oo])) for symbol in symbols if seed % 3]
    layers, columns = [], len(symbols)
    for rows in (5, 4, 3, 1):
        weights = [chooser.choices([-2, -1, 0, 0, 1, 1], k=columns) for _ in range(rows)]
        layers.append((weights, chooser.choices([-3, 0, 0, 1, 4], k=rows)))
        columns = rows
    net = Leaf(layers)
    smaller = optimize(net, *ranges)
    assert smaller.neurons <= net.neurons
    assert prove(sp.Eq(smaller(*symbols), net(*symbols), evaluate=False), *ranges)


def test_other_activations_lose_only_equal_and_unread_neurons():
    net = Leaf([([[1], [1], [2], [3]], [1, 1, 2, 0]), ([[1, 2, 1, 0]], [0])], activation="tanh")
    smaller = optimize(net, (x, 0, 1))
    assert smaller.neurons == 2
    assert smaller(x).doit() == net(x).doit()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((x**2,), "needs a network"),
        ((Sqr(),), "needs a value for eps, q"),
        ((Mxm(2), (x, 0, 1)), "Dimensions 2 and 1"),
        ((Phi(2), (x, 0, y)), "numbers as ends"),
        ((Xpn(40, 3, 1e-9),), "Too many neurons"),
    ],
)
def test_bad_input_is_refused(arguments, message):
    with pytest.raises(NnalgError, match=message):
        optimize(*arguments)


def test_ranges_go_by_the_names_in_the_certificate_which_is_kept_only_if_they_hold_it():
    x, y = sp.symbols("x y")
    product = approximate(x * y, (x, -2, 1), (y, 0, 3), tol=1e-2)
    padded = Tun(3) @ product
    padded = padded.with_certificate(certify(padded, x * y, *product.certificate.ranges))
    for ranges in ([], [(y, 0, 3), (x, -2, 1)], [(x, -sp.oo, 5), (y, 0, 3)]):
        small = optimize(padded, *ranges)
        assert small.neurons < padded.neurons and small.certificate == padded.certificate
        assert small.exact(-2, 3) == product.exact(-2, 3)
    assert optimize(padded, (x, 0, 1), (y, 0, 3)).certificate is None


def test_the_function_stays_the_same_wherever_the_timeout_falls(monkeypatch):
    looks = count()  # Here a second passes at each look at the time.
    monkeypatch.setattr(clock, "time", SimpleNamespace(monotonic=lambda: next(looks)))
    net = Pwr(2, 3, 1)
    smallest = optimize(net, (x, 0, 1), timeout=10**9).neurons
    needed, sizes = next(looks), set()
    for timeout in range(1, needed + needed // 12, needed // 12):
        started = next(looks)
        smaller = optimize(net, (x, 0, 1), timeout=timeout)
        assert next(looks) - started <= 1.1 * timeout + 5
        assert pieces(smaller, 0, 1) == pieces(net, 0, 1)
        sizes.add(smaller.neurons)
    assert sizes > {net.neurons, smallest}
