"""Formulas against plain sympy, proofs against z3 on the lowered weights, and certificates."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import sympy as sp
import z3
from sympy import Abs, Eq, Max, Rational, cos, exp, sin

from benchmarks.measure import seconds, table, timed
from nnalg import (
    MC,
    Act,
    Aff,
    Csn,
    E,
    Id,
    Leaf,
    Maximum,
    Mxm,
    Network,
    NetworkSymbol,
    Phi,
    Prd,
    Pwr,
    Sne,
    Sqr,
    Sum,
    Xpn,
    certify,
    eps,
    family,
    pieces,
    prove,
    q,
    to_sympy,
)

x, y, z = sp.symbols("x y z", real=True)
Z3_SECONDS = 20


def folded_by_sympy(net: Network) -> sp.Expr:
    *hidden, (W, b) = net.lower(exact=True)
    values = sp.Matrix([x])
    for V, c in hidden:
        values = (V * values + c).applyfunc(lambda u: sp.Piecewise((u, u > 0), (0, True)))
        values = values.applyfunc(sp.piecewise_fold)
    return sp.piecewise_fold((W * values + b)[0])


def formulas() -> Iterator[list[object]]:
    for k in (1, 2):
        own = seconds(partial(to_sympy, Phi(k), x), 3)
        yield [
            f"to_sympy(Phi({k}), x)",
            2**k + 2,
            own,
            seconds(partial(folded_by_sympy, Phi(k))) / own,
        ]
    yield ["to_sympy(Phi(6), x)", 66, seconds(partial(to_sympy, Phi(6), x)), "not run"]
    for net, low in ((Phi(12), 0), (Phi(15), 0), (Xpn(6, 3, 1e-4), -1)):
        found, time = timed(partial(pieces, net, low, 1))
        yield [f"pieces({net.outline()}, {low}, 1)", len(found), time, "not run"]


def by_z3(net: Network, holds: Callable[..., Any]) -> object:
    """The time that z3 takes with one exact constraint for each neuron."""
    solver, layers = z3.Solver(), net.lower(exact=True, sparse=True)
    solver.set(timeout=1000 * Z3_SECONDS)
    values = inputs = z3.RealVector("x", net.input_dim)
    for index, (W, b) in enumerate(layers):
        sums = [z3.RealVal(str(bias)) for bias in b]
        for (row, column), weight in W.todok().items():
            sums[row] += z3.RealVal(str(weight)) * values[column]
        values = z3.RealVector(f"layer{index}", len(sums))
        for value, total in zip(values, sums, strict=True):
            solver.add(value == (total if index == len(layers) - 1 else z3.If(total > 0, total, 0)))
    solver.add(z3.Not(holds(values[0], *inputs)))
    answer, time = timed(solver.check)
    assert answer != z3.sat
    return time if answer == z3.unsat else f"over {Z3_SECONDS}"


def phi_bound(k: int) -> tuple[Any, ...]:
    def holds(out: Any, u: Any) -> Any:
        return z3.Or(u < 0, u > 1, z3.Abs(out - u * u) * 4 ** (k + 1) <= 1)

    claim = Abs(Phi(k)(x) - x**2) <= Rational(1, 4 ** (k + 1))
    return f"Phi({k}) is within 4^-{k + 1} of x²", [claim, (x, 0, 1)], Phi(k), holds


def maximum(d: int) -> tuple[Any, ...]:
    def holds(out: Any, *inputs: Any) -> Any:
        return z3.And(z3.Or([out == u for u in inputs]), *(out >= u for u in inputs))

    symbols = sp.symbols(f"x:{d}", real=True)
    claim = Eq(Mxm(d)(*symbols), Max(*symbols, evaluate=False), evaluate=False)
    return f"Mxm({d}) is the maximum", [claim], Mxm(d), holds


def near(value: Any, target: Any, *inputs: Any) -> Any:
    gap = z3.Abs(value - target) * 100
    return z3.Or(gap <= 1, *(gap <= z3.Abs(u * u * u) for u in inputs))


def proofs() -> Iterator[list[object]]:
    step, square, product = Phi(10) - Phi(11), Sqr(3, 0.01), Prd(3, 0.01)
    for name, arguments, net, holds in (
        *map(phi_bound, (6, 30, 300)),
        *map(maximum, (16, 160)),
        (
            "Phi(10) - Phi(11) <= 4^-11",
            [step(x) <= Rational(1, 4**11), (x, 0, 1)],
            step,
            lambda out, u: z3.Or(u < 0, u > 1, out * 4**11 <= 1),
        ),
        (
            "the bound of Sqr(3, 0.01), on the line",
            [Abs(square(x) - x**2) <= Max(1, Abs(x) ** 3) / 100],
            square,
            lambda out, u: near(out, u * u, u),
        ),
        (
            "the bound of Prd(3, 0.01), on the plane",
            [Abs(product(x, y) - x * y) <= Max(1, Abs(x) ** 3, Abs(y) ** 3) / 100],
            product,
            lambda out, u, v: near(out, u * v, u, v),
        ),
    ):
        yield [name, seconds(partial(must_prove, *arguments)), by_z3(net, holds)]


def size_theorems() -> Iterator[list[object]]:
    n, d, m, M = sp.symbols("n d m M")
    P, F, A = Prd(3, 0.001), NetworkSymbol("F", d, 1), NetworkSymbol("A", d, d, depth=1)

    @family({0: Aff(1, 0)})
    def tree(k: Any) -> Network:
        return P @ (tree(k - 1) | tree(k - 1))

    @family({0: Aff(0, 1), 1: Aff(1, 0)})
    def cheb(k: Any) -> Network:
        return 2 * P @ (Aff(1, 0) & cheb(k - 1)) - cheb(k - 2)

    for name, call in (
        ("the closed form of a product tree's parameters", tree(n).params.doit),
        (
            "a bound on the neurons of Chebyshev's recurrence",
            cheb(n).neurons <= 600 * 2**n,
        ),
        ("Mxm(d).params <= 3d² + 10d", Mxm(d).params <= 3 * d**2 + 10 * d),
        ("M copies of any F", Sum(F @ A[m], (m, 1, M)).params <= M**2 * F.params),
    ):
        yield [name, timed(call if callable(call) else partial(must_prove, call))[1]]


def value_theorems() -> Iterator[list[object]]:
    n, k, d, i, h = sp.symbols("n k d i h")
    X, half = sp.IndexedBase("X"), (x, 0, Rational(1, 2))
    tent = Leaf([([[1], [1]], [0, -0.5]), ([[2, -4]], [0])])

    @family({1: tent})
    def saw(n: Any) -> Network:
        return tent @ saw(n - 1)

    @family({0: Aff(0, 1)})
    def horner(n: Any) -> Network:
        return Prd(3, 0.001) @ (Aff(1, 0) & horner(n - 1)) + 1

    euler = (Id() - h * Act(1)).iterate(k)(x)
    theorems = {
        "saw(n) maps [0, 1] into itself": [(saw(n)(x) >= 0) & (saw(n)(x) <= 1), (x, 0, 1)],
        "Horner's scheme is within 1/50": [
            Abs(horner(n)(x) - (1 - x ** (n + 1)) / (1 - x)) <= Rational(1, 50),
            half,
        ],
        "k Euler steps err by at most kh²/2": [
            Abs(euler - x * exp(-k * h)) <= k * h**2 / 2,
            (x, 0, 1),
            (h, 0, 1),
        ],
        "Pwr(n, q, eps) is within 2 eps": [
            Abs(Pwr(n, q, eps)(x) - x**n) <= 2 * eps,
            half,
            (n, 1, sp.oo),
            (eps, 0, Rational(1, 4)),
        ],
        "Mxm(d) is the maximum": [Eq(Mxm(d)(X), Maximum(X[i], (i, 0, d - 1)))],
    }
    for name, arguments in theorems.items():
        yield [name, seconds(partial(must_prove, *arguments))]


def must_prove(*arguments: Any) -> None:
    assert prove(*arguments)


def certificates() -> Iterator[list[object]]:
    samples = np.random.default_rng(0).uniform(-1, 1, (40, 2))
    for net, target in (
        (Xpn(10, 3, 1e-6), exp(x)),
        (Xpn(16, 3, 1e-12), exp(x)),
        (Csn(5, 3, 1e-6), cos(x)),
        (Sne(8, 3, 1e-6), sin(x)),
        (Pwr(5, 3, 1e-6), x**5),
        (Prd(3, 1e-6), x * y),
        (E(8, 2, 0.5, 3, 1e-6), exp((x + 2 * y + z) / 4)),
        (MC(samples, np.sin(samples.prod(axis=1)), 1), sin(x * y)),
    ):
        ranges = [(symbol, -1, 1) for symbol in (x, y, z)[: net.input_dim]]
        found, time = timed(partial(certify, net, target, *ranges, timeout=5))
        yield [net.outline(), target, found.lower, found.upper, found.upper / found.lower, time]


def main() -> None:
    must_prove(Eq(Mxm(2)(x, y), Max(x, y)))  # The first proof loads the provers.
    table(["Call", "Pieces", "Time (s)", "sympy / nnalg"], formulas())
    table(["Claim", "nnalg (s)", "z3 alone (s)"], proofs())
    table(["Size, for all values", "Time (s)"], size_theorems())
    table(["Value, for all counts", "Time (s)"], value_theorems())
    table(["Network", "Target", "Lower", "Upper", "Ratio", "Time (s)"], certificates())
