"""Sizes and sparse lowering against building the dense weights in plain NumPy."""

from collections.abc import Callable
from functools import partial
from math import factorial

import numpy as np
from scipy.linalg import block_diag

from benchmarks.measure import peak_bytes, seconds, table, timed
from nnalg import MC, Act, Aff, Id, Mxm, Network, Prd, Pwr, Xpn

Layers = list[tuple[np.ndarray, np.ndarray]]


def after(f: Layers, g: Layers) -> Layers:
    (W, c), (V, d) = f[0], g[-1]
    return [*g[:-1], (W @ V, W @ d + c), *f[1:]]


def affine(W: object) -> Layers:
    return [(matrix := np.array(W, float), np.zeros(len(matrix)))]


def tunnel(depth: int) -> Layers:
    middle = affine([[1, -1], [-1, 1]]) * (depth - 2)
    return affine([[1]]) if depth == 1 else affine([[1], [-1]]) + middle + affine([[1, -1]])


def on_one_input(nets: list[Layers]) -> Layers:
    stacked = [
        (block_diag(*(W for W, _ in layers)), np.concatenate([b for _, b in layers]))
        for layers in zip(*nets, strict=True)
    ]
    return after(stacked, affine([[1]] * len(nets)))


def dense_exponential(n: int) -> Layers:
    """Xpn(n, 3, 1e-6), given the weights of its Prd."""
    product, powers = list(Prd(3, 1e-6).lower()), [[(np.zeros((1, 1)), np.ones(1))]]
    for _ in range(n):
        powers.append(after(product, on_one_input([tunnel(len(powers[-1])), powers[-1]])))
    padded = [after(tunnel(len(powers[-1]) + 1 - len(power)), power) for power in powers]
    return after(affine([[1 / factorial(i) for i in range(n + 1)]]), on_one_input(padded))


def compared(n: int) -> list[object]:
    def sparse() -> object:
        return Xpn(n, 3, 1e-6).lower(sparse=True)

    dense, net = partial(dense_exponential, n), Xpn(n, 3, 1e-6)
    assert sum(W.size + b.size for W, b in dense()) == net.params
    own, plain = seconds(sparse, 3), seconds(dense, 2)
    sizing = seconds(lambda: Xpn(n, 3, 1e-6).params, 3)
    memory = peak_bytes(dense) / peak_bytes(sparse)
    return [net.outline(), net.params, own, plain / own, memory, plain / sizing]


def chain(length: int) -> Network:
    net = Id()
    for _ in range(length - 1):
        net = net @ Id()
    return net


def interpolant(count: int) -> Network:
    points = np.linspace(0, 1, count)
    return MC(points, np.sin(points), 1)


LARGE = {
    "Xpn(n, 3, 1e-12).params": (200, lambda n: Xpn(n, 3, 1e-12).params),
    "Pwr(n, 3, 0.01).params": (2000, lambda n: Pwr(n, 3, 0.01).params),
    "Pwr(n, 3, 0.01)(0.5)": (2000, lambda n: Pwr(n, 3, 0.01)(0.5)),
    "a chain of n: build, size, evaluate": (10_000, lambda n: ((c := chain(n)).params, c(0.5))),
    "a chain of n: build and lower": (10_000, lambda n: chain(n).lower()),
    "Mxm(n): sparse weights": (10_000, lambda n: Mxm(n).lower(sparse=True)),
    "MC on n samples: 1,000 points": (10_000, lambda n: interpolant(n)(np.linspace(0, 1, 1000))),
    "MC on n samples: sparse weights": (10_000, lambda n: interpolant(n).lower(sparse=True)),
}


Step = Callable[[Network, Network], Network]
LOOPS: dict[str, Step] = {
    "net & u": lambda net, u: net & u,
    "u & net": lambda net, u: u & net,
    "Stack(u, net)": lambda net, u: u | net,
    "u + net": lambda net, u: u + net,
    "(net + u)/2": lambda net, u: (net + u) / 2,
    "u + u @ net": lambda net, u: u + u @ net,
}


def in_a_loop(name: str, count: int) -> list[object]:
    """The times of each job on a network that `net = ...` builds from `count` terms."""

    def build() -> Network:
        net: Network = Act(1)
        for knot in range(1, count):
            net = LOOPS[name](net, Act(1) @ Aff(1, -knot))
        return net

    net, building = timed(build)
    jobs = (lambda: net.params, lambda: net(np.ones(net.input_dim)), lambda: str(net))
    # A loop that deepens the network pads every term, so its weights are quadratic in number.
    lowering = seconds(lambda: net.lower(sparse=True)) if net.depth == 2 else ""
    return [name, count, building, *map(seconds, jobs), lowering]


def main() -> None:
    ratios = ["Dense time / sparse", "Dense memory / sparse", "Dense time / .params"]
    table(["Network", "Parameters", "Sparse lowering (s)", *ratios], map(compared, (10, 20)))
    table(
        ["Job", "n", "Time (s)", "At 10 n (s)"],
        (
            [name, n, *(seconds(partial(job, size)) for size in (n, 10 * n))]
            for name, (n, job) in LARGE.items()
        ),
    )
    table(
        [
            "Loop",
            "Terms",
            "Build (s)",
            ".params (s)",
            "Value (s)",
            "Text (s)",
            "Sparse weights (s)",
        ],
        (in_a_loop(name, count) for name in LOOPS for count in (2000, 20_000)),
    )
