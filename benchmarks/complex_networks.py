"""Sizes, errors and times of the complex constructions. Every error is the network's own."""

import time
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import sympy as sp
from sympy import Abs, conjugate, cos, exp, im, re, sin

from benchmarks.measure import table
from nnalg import Network, approximate, cvnn

z, z1, z2 = sp.symbols("z z1 z2")
ROUGH, RUNGE, TWISTED = Abs(z) ** 2.5, 1 / (2 + z * conjugate(z)), exp(z) * conjugate(z)
ACTIVATIONS = ("modrelu", "cardioid")
HEADER = ["Call", "Target", "Activation", "Neurons", "Error from", "to", "Seconds, certified"]


def built(build: Callable[..., Network], target: sp.Expr, **options: Any) -> tuple[Network, float]:
    ranges = [(symbol, -1 - 1j, 1 + 1j) for symbol in sp.ordered(target.free_symbols)]
    start = time.process_time()
    net = build(target, *ranges, timeout=1200, **options)
    return net, time.process_time() - start


def row(build: Callable[..., Network], target: sp.Expr, **options: Any) -> list[object]:
    net, seconds = built(build, target, **options)
    assert net.certificate is not None
    (kind,) = net.kinds
    name = f"{kind}, biases of {net.bias_bits:,} bits" if kind.reads_long_biases else kind
    bounds = net.certificate.lower, net.certificate.upper
    return [build.__name__, f"`{target}`", name, net.neurons, *bounds, seconds]


def theorems() -> Iterator[list[object]]:
    for a, b in ((0, 1), (3, 2), (10, 10)):
        yield row(cvnn.polynomial, z**a * conjugate(z) ** b)
    for neurons in (421, 1861, 7813):
        yield row(cvnn.smooth, ROUGH, neurons=neurons)
    yield row(cvnn.smooth, ROUGH, neurons=1861, activation="cardioid")
    yield row(cvnn.smooth, (z1 * conjugate(z1) + z2 * conjugate(z2)) ** 1.5, neurons=7225)
    for neurons in (545, 2113, 4705):
        yield row(cvnn.analytic, RUNGE, neurons=neurons)
    for neurons in (31, 63):
        yield row(cvnn.special, ROUGH, neurons=neurons)
    yield row(cvnn.special, ROUGH, neurons=1, tol=4.7e-4)


def float_fits() -> Iterator[list[object]]:
    for activation in ACTIVATIONS:
        yield row(approximate, TWISTED, tol=1e-7, activation=activation)
    yield row(approximate, TWISTED, tol=1e-13, activation="modrelu")
    targets = conjugate(z), z * conjugate(z), TWISTED, sin(3 * re(z)) * cos(2 * im(z)), Abs(z) ** 3
    for activation in ACTIVATIONS:
        for neurons in (100, 400):
            for target in targets:
                yield row(approximate, target, neurons=neurons, activation=activation)
    for neurons in (400, 1600):
        for target in (z1 * conjugate(z2), exp(z1) * conjugate(z2)):
            yield row(approximate, target, neurons=neurons, activation="modrelu")


def slopes() -> Iterator[list[object]]:
    """Of the logarithm of the error against that of the neurons, in Theorem 3.2."""
    x, sizes = re(z), (421, 1861, 7813, 32_005)
    for k, target in enumerate((Abs(x), x * Abs(x), Abs(x) ** 3), start=1):
        errors = []
        for neurons in sizes:
            certificate = built(cvnn.smooth, target, neurons=neurons)[0].certificate
            assert certificate is not None
            errors.append(certificate.upper)
        slope = float(np.polyfit(np.log(sizes), np.log(errors), 1)[0])
        yield [f"`{target}`", *errors, slope, -k / 2]


def main() -> None:
    table(HEADER, theorems())
    table(HEADER, float_fits())
    table(["Target", "421 neurons", "1,861", "7,813", "32,005", "Slope", "Theory"], slopes())


if __name__ == "__main__":
    main()
