"""The command's start-up, the interpreter at two sizes, and how soon a limit refuses."""

import subprocess
import sys
from contextlib import suppress
from functools import partial

import numpy as np

from benchmarks.measure import seconds, table
from nnalg import Aff, NnalgError, parse

PROGRAMS = {
    "compose(...) over a range": (10_000, "compose(Aff(1, 1) for i in 1..{})".format),
    "a chain that is written out": (10_000, lambda n: " @ ".join(["Id()"] * n)),
    "a recursive def": (10_000, "def f(1) = Id(); def f(n) = f(n-1) @ Id(); f({})".format),
    "weights that are written out": (
        50_000,
        lambda n: str(Aff(np.random.default_rng(0).normal(size=(n // 100, 100)), 0)),
    ),
}
REFUSED = {
    "9^9^9": "a = 9^9^9",
    "factorial(10^9)": "a = factorial(10^9)",
    "a sum over 0..10^12": "sum(Id() for i in 0..10^12)",
    "100,000 nested brackets": "(" * 100_000 + "Id()" + ")" * 100_000,
    "Id(10^9) evaluated": "a = (Mxm(10^9) @ Id(10^9) @ Cpy(10^9, 1))(1)",
    "a def with no base case": "def f(n) = Id() @ f(n - 1); f(3)",
    "a def that doubles a stack": "def f(a) = f(a | a); f(Id())",
    "a def that doubles a sum": "def f(a) = f(a + a); f(Id())",
    "a def that doubles a list": "def f(a) = f(a + a); f([1])",
}


def python(*words: str) -> float:
    run = partial(subprocess.run, [sys.executable, *words], check=True, capture_output=True)
    return seconds(run, repeats=5)


def refuse(text: str) -> None:
    with suppress(NnalgError):
        parse(text)
        raise AssertionError(f"{text[:50]} was not refused.")


def main() -> None:
    info, sympy = python("-m", "nnalg", "info", "Xpn(10, 3, 1e-6)"), python("-c", "import sympy")
    table(
        ['nnalg info "Xpn(10, 3, 1e-6)" (s)', "import sympy (s)", "Ratio"],
        [[info, sympy, info / sympy]],
    )
    parse("Id()")
    table(
        ["Program", "Size", "Time (s)", "At ten times the size (s)"],
        (
            [name, size, *(seconds(partial(parse, text(n))) for n in (size, 10 * size))]
            for name, (size, text) in PROGRAMS.items()
        ),
    )
    table(
        ["Input", "Refused after (s)"],
        ([name, seconds(partial(refuse, text))] for name, text in REFUSED.items()),
    )


if __name__ == "__main__":
    main()
