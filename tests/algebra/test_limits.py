"""Work past a limit is refused before it starts. Work below the limits succeeds."""

import tracemalloc

import numpy as np
import pytest
from sympy import Symbol

from nnalg import (
    MC,
    Cpy,
    Id,
    Mxm,
    NnalgError,
    Phi,
    Pwr,
    Sum,
    Tun,
    Xpn,
    equivalent,
    pieces,
    prove,
    random_network,
)


@pytest.mark.parametrize(
    ("work", "message"),
    [
        (lambda: Xpn(100, 3, 1e-6).lower(), r"GiB.*sparse=True"),
        (lambda: Xpn(2000, 3, 1e-12).lower(sparse=True), "limit"),
        (lambda: Xpn(60, 3, 1e-12).lower(exact=True), "limit"),
        (lambda: Id(10**9)(1.0), "1000000000|1,000,000,000"),
        (lambda: Id(10**9).nonzeros, "limit"),
        (lambda: (Sum(10**9, 1) @ Id(10**9) @ Cpy(10**9, 1))(1.0), "limit"),
        (lambda: Tun(10**12).layers, "limit"),
        (lambda: Pwr(10**9, 3, 0.01), "limit"),
        (lambda: Pwr(2, 10**12, 0.01), "at most 1,000"),
        (lambda: prove(equivalent(Id(10**9), Tun(3, 10**9))), "limit"),
        (lambda: Tun((Symbol("n") + 1) ** 100_000), "limit"),
        (lambda: Phi(10**9).exact(0.3), "limit"),
        (lambda: pieces(Phi(60)), "pieces"),
        (lambda: random_network([10**6, 10**6]), "limit"),
    ],
)
def test_work_past_a_limit_is_refused_before_it_allocates(work, message):
    tracemalloc.start()
    with pytest.raises(NnalgError, match=message):
        work()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 100e6


def test_sizes_of_huge_networks_need_no_weights():
    assert Id(10**9).params == 4 * 10**18 + 3 * 10**9
    assert Tun(10**12).params == 6 * 10**12 - 5


def test_a_maximum_of_100000():
    x = np.random.default_rng(0).normal(size=(3, 100_000))
    assert np.array_equal(Mxm(100_000)(x), x.max(axis=1))


def test_interpolation_of_100000_samples():
    points = np.linspace(0, 1, 100_000)
    net = MC(points, np.sin(points), 1)
    assert np.array_equal(net(points[::5000]), np.sin(points[::5000]))


def test_evaluation_memory_does_not_grow_with_the_batch():
    net, extra = Xpn(4, 3, 0.01), []
    net(0.5)
    for count in (200_000, 800_000):
        x = np.linspace(-1, 1, count)
        tracemalloc.start()
        values = net(x)
        extra.append(tracemalloc.get_traced_memory()[1] - values.nbytes)
        tracemalloc.stop()
    assert extra[1] < 1.2 * extra[0]
