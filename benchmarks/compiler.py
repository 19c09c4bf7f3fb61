"""The compiler's networks beside the paper's, a one-layer interpolant and a trained perceptron."""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from itertools import product
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import sympy as sp

from benchmarks.measure import table
from nnalg import Network, Prd, Sne, Xpn, approximate, certify, from_torch, optimize, save

x, y = sp.symbols("x y", real=True)
X, Y = (x, -1, 1), (y, -1, 1)
EIGHT = sp.symbols("x1:9", real=True)
TOL = 1e-6
TRAINING_SECONDS = 15

Ranges = Sequence[tuple[Any, ...]]
Family = Callable[[int, int, float], Network]

# Each target with the paper's networks for it, by degree, q and eps.
COMPARED: list[tuple[sp.Expr, Ranges, Family | None]] = [
    (sp.exp(x), [X], Xpn),
    (sp.sin(sp.pi * x), [X], lambda n, q, eps: Sne(n, q, eps).scale_input(sp.pi)),
    (1 / (1 + 25 * x**2), [X], None),
    (x * y, [X, Y], lambda n, q, eps: Prd(q, eps)),
]


def main() -> None:
    table(["Target", "tol", "Depth", "Neurons", "Parameters", "Certified error", "CPU s"], sizes())
    table(["Target", "Ranges", "Asked", "Depth", "Neurons", "CPU s"], engineering_terms())
    columns = ["Target", "tol", "Type", "Neurons", "Certified error", "Proved rounding"]
    table([*columns, "Rounding seen", "CPU s"], roundings())
    measures = ["Depth", "Neurons", "Parameters", "Error at least", "Certified error"]
    table(["Target", "Network", *measures], comparisons())
    net = Xpn(6, 3, 0.01)
    both = {"Xpn(6, 3, 0.01)": net, "optimized on [-1, 1]": optimize(net, X)}
    table(["Network", "Neurons", "Parameters"], ([k, n.neurons, n.params] for k, n in both.items()))


def sizes() -> Iterator[list[object]]:
    first = sp.log(x / 100) / y + y / 2
    kept, paid = ((1 + sp.erf(d / sp.sqrt(2))) / 2 for d in (first, first - y))
    call = x * kept - 100 * paid
    names = {call: "Black-Scholes call", sp.Mul(*EIGHT): "x1*x2*...*x8"}
    cases: list[tuple[sp.Expr, Ranges, float]] = [
        *((sp.exp(x), [X], tol) for tol in (1e-3, 1e-6, 1e-9, 1e-12)),
        *((target, ranges, TOL) for target, ranges, _ in COMPARED[1:]),
        (sp.sqrt(x), [(x, 0, 1)], 1e-4),
        (sp.log(x), [(x, 0.01, 100)], 1e-4),
        (sp.tanh(10 * x), [X], 1e-4),
        (x / (1 + y**2), [X, Y], 1e-4),
        (sp.exp(-(x**2) - y**2), [X, Y], 1e-4),
        (sp.sin(x * y) + sp.Abs(x - y), [X, Y], 1e-4),
        (sp.Mul(*EIGHT), [(symbol, -1, 1) for symbol in EIGHT], 1e-4),
        (call, [(x, 80, 120), (y, 0.1, 0.5)], 1e-4),
    ]
    for target, ranges, tol in cases:
        start = time.process_time()
        net = approximate(target, *ranges, tol=tol)
        spent = time.process_time() - start
        assert net.certificate is not None
        row = [net.depth, net.neurons, net.params, net.certificate.upper, spent]
        yield [f"`{names.get(target, target)}`", tol, *row]


def engineering_terms() -> Iterator[list[object]]:
    a, b, c, z, T = sp.symbols("a b c z T", real=True)

    def each(low: Any, high: Any, *symbols: sp.Symbol) -> Ranges:
        return [(symbol, low, high) for symbol in symbols]

    def softmax(*values: sp.Symbol) -> list[sp.Expr]:
        return [sp.exp(value) / sum(map(sp.exp, values)) for value in values]

    centred = [value - (a + b + c) / 3 for value in (a, b, c)]
    deviation = sp.sqrt(sum(value**2 for value in centred) / 3 + 1e-5)
    srgb = sp.Piecewise((12.92 * x, x <= 0.0031308), (1.055 * x ** (1 / 2.4) - 0.055, True))
    rate, hot = 7.2e10 * sp.exp(-8750 / T), (T, 300, 500)
    governor = [y, z**2 * sp.sin(2 * x) / 2 - sp.sin(x) - 3 * y, 1 - sp.cos(x)]
    single = {"tol": 3e-4, "dtype": "float32"}
    cases: list[tuple[str, Any, Ranges, dict[str, Any]]] = [
        ("", sp.sin(x) / x, each(-10, 10, x), {"tol": 1e-5}),
        ("", sp.log((x + 3) / 4) / (x - 1), [X], {"tol": 1e-6}),
        ("", sp.sqrt(sp.sin(x)), each(0, sp.pi, x), {"tol": 1e-3}),
        ("", (a - b) / sp.log(a / b), each(20, 100, a, b), {"tol": 1e-2}),
        ("", sp.sign(x) * sp.Abs(x) ** 1.852, [X], {"tol": 1e-4}),
        ("sRGB", srgb, each(0, 1, x), {"tol": 1e-4}),
        ("", sp.atan2(y, x), [(x, 0.5, 2), Y], {"tol": 1e-4}),
        ("", sp.erfinv(x), each(-0.99, 0.99, x), {"tol": 1e-4}),
        ("", sp.besselj(0, x), each(0, 10, x), {"tol": 1e-4}),
        ("", sp.loggamma(x), each(0.5, 10, x), {"tol": 1e-4}),
        ("", sp.log(1 + 3.9999996 * (x**2 - x)), each(0, 1, x), {"tol": 1e-4}),
        ("", sp.sqrt((x - 0.3) ** 2 + (y - 0.2) ** 2), [X, Y], single),
        ("", a / sp.sqrt(a**2 + b**2 + 1e-5), each(-3, 3, a, b), {"tol": 1e-2}),
        ("layer norm of 3", [v / deviation for v in centred], each(-3, 3, a, b, c), {"tol": 1e-2}),
        ("", 1 / sp.sqrt(x**2 + y**2 + 1e-4), [X, Y], {"rtol": 0.01}),
        ("softmax of 3", softmax(a, b, c), each(-5, 5, a, b, c), {"tol": 1e-2}),
        ("softmax of 8", softmax(*EIGHT), each(-5, 5, *EIGHT), {"tol": 1e-2}),
        ("Arrhenius rate", rate, [hot], {"rtol": 0.01}),
        ("Arrhenius rate times c", rate * c, [hot, (c, 0.1, 2)], {"rtol": 0.01}),
        ("", sp.log(x), each(1, 2, x), {"rtol": 1e-6}),
        ("steam governor", governor, each(-1, 1, x, y, z), {"tol": 0.105}),
    ]
    for name, target, ranges, asked in cases:
        start = time.process_time()
        net = approximate(target, *ranges, **asked)
        spent = time.process_time() - start
        sides = ", ".join(dict.fromkeys(f"[{low}, {high}]" for _, low, high in ranges))
        options = ", ".join(f"{key}={value}" for key, value in asked.items())
        yield [
            name or f"`{sp.sstr(target, full_prec=False)}`",
            sides,
            options,
            net.depth,
            net.neurons,
            spent,
        ]


def roundings() -> Iterator[list[object]]:
    """The proved bound beside the largest difference between onnxruntime and `net.exact`."""
    import onnxruntime

    cases: list[tuple[sp.Expr, Ranges, float, str]] = [
        (sp.exp(x), [X], 1e-4, "float32"),
        (x * y, [X, Y], 1e-4, "float32"),
        (x * (1 + sp.erf(x / sp.sqrt(2))) / 2, [(x, -6, 6)], 1e-4, "float32"),
        (sp.sin(sp.pi * x), [X], 1e-4, "float32"),
        (sp.exp(x), [X], 1e-12, "float64"),
    ]
    for target, ranges, tol, dtype in cases:
        start = time.process_time()
        net = approximate(target, *ranges, tol=tol, dtype=dtype)
        spent = time.process_time() - start
        with TemporaryDirectory() as folder:
            save(net, path := f"{folder}/net.onnx", dtype=dtype)
            session = onnxruntime.InferenceSession(path)
        _, low, high = zip(*ranges, strict=True)
        points = np.random.default_rng(0).uniform(low, high, (500, len(ranges))).astype(dtype)
        values = session.run(None, {"input": points})[0][:, 0]
        seen = max(
            abs(net.exact(*map(sp.Rational, point)) - sp.Rational(value))
            for point, value in zip(points.tolist(), values.tolist(), strict=True)
        )
        assert net.certificate is not None
        bounds = net.certificate.upper, net.certificate.rounding
        yield [f"`{target}`", tol, dtype, net.neurons, *bounds, float(seen), spent]


def comparisons() -> Iterator[list[object]]:
    for target, ranges, family in COMPARED:
        points = np.random.default_rng(0).uniform(-1, 1, (4096, len(ranges)))
        points[:2] = [[-1], [1]]
        values = sp.lambdify([symbol for symbol, _, _ in ranges], target)(*points.T)
        compiled = approximate(target, *ranges, tol=TOL)
        nets = {
            "approximate": compiled,
            "the paper's": family and smallest_of_the_paper(family, points, values),
            "one hidden layer": approximate(target, *ranges, tol=TOL, minimize="depth"),
            "trained perceptron": trained(compiled.neurons, points, values),
        }
        for name, net in nets.items():
            if net is not None:
                found = net.certificate or certify(net, target, *ranges)
                row = [net.depth, net.neurons, net.params, found.lower, found.upper]
                yield [f"`{target}`", name, *row]


def smallest_of_the_paper(family: Family, points: np.ndarray, values: np.ndarray) -> Network:
    """The one with the fewest neurons whose sampled error is within the tolerance."""
    choices = product(range(6, 15), (3, 5, 10), (10.0**-k for k in range(3, 16)))
    nets = sorted({family(*choice) for choice in choices}, key=lambda net: net.neurons)
    return next(net for net in nets if np.abs(net(*points.T) - values).max() <= TOL)


def trained(neurons: int, points: np.ndarray, values: np.ndarray) -> Network:
    """Two hidden layers that share the neurons, fitted by Adam with a falling rate."""
    import torch
    from torch.nn import Linear, ReLU

    torch.manual_seed(0)
    torch.set_num_threads(1)
    first, second = neurons // 2, neurons - neurons // 2
    layers = Linear(points.shape[1], first), ReLU(), Linear(first, second), ReLU()
    model = torch.nn.Sequential(*layers, Linear(second, 1)).double()
    optimizer = torch.optim.Adam(model.parameters())
    inputs, wanted = torch.from_numpy(points), torch.from_numpy(values)[:, None]
    start = time.process_time()
    while (progress := (time.process_time() - start) / TRAINING_SECONDS) < 1:
        optimizer.param_groups[0]["lr"] = 5e-3 * (1 + math.cos(math.pi * progress)) / 2
        batch = torch.randint(len(inputs), (256,))
        optimizer.zero_grad()
        torch.nn.functional.mse_loss(model(inputs[batch]), wanted[batch]).backward()
        optimizer.step()
    return from_torch(model)


if __name__ == "__main__":
    main()
