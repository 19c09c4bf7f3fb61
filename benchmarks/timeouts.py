"""How long calls take that cannot finish within their timeout."""

from collections.abc import Callable
from contextlib import suppress

from sympy import Abs, Le, Symbol, exp, sin, symbols

from benchmarks.measure import seconds, table
from nnalg import (
    NnalgError,
    Phi,
    approximate,
    certify,
    equivalent,
    optimize,
    pieces,
    prove,
    random_network,
)

TIMEOUT = 2


def _taken(call: Callable[..., object], *arguments: object, **options: object) -> float:
    def run() -> None:
        with suppress(NnalgError):
            call(*arguments, **options, timeout=TIMEOUT)

    return seconds(run)


def main() -> None:
    (x, y), z = symbols("x y", real=True), Symbol("z")
    square, control = [(x, -1, 1), (y, -1, 1)], random_network([2, 16, 16, 1], seed=0)
    angle, speed = x, y
    for _ in range(13):
        angle, speed = angle + speed / 10, speed + (sin(angle) + control(angle, speed)) / 10
    a, b, c = (random_network([300] * count, seed=k) for k, count in enumerate((3, 3, 4)))
    curve = random_network([1, 300, 300, 300, 1], seed=0)
    rows = {
        "prove, on 13 steps of a controlled pendulum written in sympy": _taken(
            prove, Le(angle, 4, evaluate=False), *square
        ),
        "prove(equivalent(a @ b, c)), 300 wide": _taken(prove, equivalent(a @ b, c)),
        "certify, 300 wide": _taken(certify, curve, sin(x), square[0]),
        "optimize, 300 wide": _taken(optimize, a @ b),
        "pieces, 300 wide": _taken(pieces, curve),
        "pieces(Phi(18))": _taken(pieces, Phi(18)),
        "approximate, real": _taken(approximate, exp(x) * sin(40 * x * y), *square, tol=1e-9),
        "approximate, complex": _taken(
            approximate, Abs(z) ** 3, (z, -1 - 1j, 1 + 1j), tol=1e-7, activation="modrelu"
        ),
    }
    table([f"Call with timeout={TIMEOUT}", "Time (s)"], rows.items())
