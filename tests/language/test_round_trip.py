"""`parse(str(net)) == net`, which ties `nnalg.passes.text.printing` to the language."""

import random
from fractions import Fraction

import numpy as np
import pytest
import sympy as sp

import nnalg
from nnalg import (
    MC,
    Act,
    Aff,
    Compose,
    Cpy,
    Csn,
    E,
    Etr,
    Id,
    Leaf,
    Mxm,
    NnalgError,
    Nrm,
    Phi,
    Pnm,
    Prd,
    Pwr,
    Sne,
    Sqr,
    Stack,
    Sum,
    Trp,
    Tun,
    Xpn,
    parse,
    random_network,
)  # fmt: skip

a, n, d = sp.Symbol("a"), sp.Symbol("n"), sp.Symbol("d", integer=True, positive=True)
x = sp.Symbol("x", real=True)
NUMBERS = [
    *(0, 1, -1, 2, -7, 10**30, 0.1, -2.5e-9, 1e300, 5e-324, 4.0**-13, 1 / 3, Fraction(-2, 3)),
    *(sp.pi, -sp.pi / 2, sp.E, sp.sqrt(2), 1 - sp.sqrt(3), sp.log(3), sp.Rational(1, 7) ** 0.25),
]
ODD_SYMBOLS = [
    *(sp.Symbol(name) for name in ("I", "pi", "Id", "for", "part1", "e", "q", "eps", "ε", "λ")),
    *(sp.Symbol(name) for name in ("w_{1}", "two words", r"\alpha", "x'", 'a"b', "a#b")),
    *(sp.Symbol("a", **{key: True}) for key in ("real", "positive", "odd", "extended_positive")),
    sp.Symbol("b", zero=False),
    sp.Symbol("c", real=None),
    nnalg.q,
    nnalg.eps,
]


def assert_reads_back(net):
    assert parse(str(net)) == net, str(net)


def formula(rng, depth, atoms):
    if not depth or rng.random() < 0.2:
        return nnalg.scalars.numbers.exact_number(rng.choice(atoms))
    u, v = formula(rng, depth - 1, atoms), formula(rng, depth - 1, atoms)
    if rng.random() < 0.3:
        function = rng.choice([sp.sin, sp.cos, sp.Abs, sp.tanh, sp.sqrt, sp.conjugate, sp.re])
        return function(u)
    choices = [
        *(lambda: u + v, lambda: u - v, lambda: u * v, lambda: u * v * 3, lambda: -u),
        *(lambda: u / v, lambda: u**2, lambda: u ** sp.Rational(-2, 3), lambda: 2 ** (a * u)),
        *(lambda: sp.exp(a * u), lambda: sp.log(u), lambda: sp.floor(u), lambda: sp.ceiling(u)),
    ]
    return rng.choice(choices)()


def tree(rng, depth, numbers):
    """A network with one input and one output."""
    number = rng.choice(numbers)
    if not depth or rng.random() < 0.1:
        return rng.choice([
            Id(), Tun(3), Act(1), Phi(2), Sqr(), Pwr(2, 3, 0.1), Aff(number, -number),
            Pnm([1, number], 3, 0.1), random_network([1, 2, 1], seed=rng.randrange(9)),
        ])  # fmt: skip
    u, v = tree(rng, depth - 1, numbers), tree(rng, depth - 1, numbers)
    choices = [
        *(lambda: u @ v, lambda: u + v, lambda: u - v, lambda: -u, lambda: u + number),
        *(lambda: number * u, lambda: u.scale_input(number), lambda: Mxm(2) @ (u & v)),
        *(lambda: Sum(u), lambda: Stack(u), lambda: Compose(u), lambda: Compose(u, v, u)),
        *(lambda: Sum(u, v), lambda: (u & v & u).output(1), lambda: u.expand()),
        lambda: Sum(3, 1) @ Stack(u | v, u) @ Cpy(3, 1),
    ]
    return rng.choice(choices)()


CATALOGUE = [
    *(Aff([[1, 2], [3, 4.5]], [0, -1]), Aff([1, 2], 3), Cpy(2, 3), Sum(2, 3), Id(), Id(3), Tun(4)),
    *(Tun(4, 2), Act(2), Phi(3), Phi(eps=0.01), Sqr(2.5, 1e-6), Prd(3, 0.1), Pwr(3, 3, 0.01)),
    *(Pnm([1, -0.5, sp.pi], 3, 0.1), Xpn(3, 3, 0.1), Csn(2, 3, 0.1), Sne(2, 3, 0.1), Trp(0.1)),
    *(Etr(3, 0.25), E(2, 3, 0.25, 3, 0.1), Nrm(3), Mxm(5), MC([0, 1], [2, 3], 1), MC([0], [1], 2)),
    MC(np.array([[0.1, 0.2], [0.3, 0.4]]), np.array([0.5, 0.6]), 1.5),
]
SYMBOLIC = [
    *(Pwr(n), Pwr(n - 1, 3), Pwr(2, eps=0.1), Sqr(), Phi(n), Phi(eps=nnalg.eps / 2), Id(d), Trp(a)),
    *(Xpn(2 * n, a, x), Cpy(n, d), Sum(n, d), Nrm(d), Mxm(2**d), E(n, d, a), Pnm([a, a**2])),
    Prd() @ (Tun(d) | Pwr(n - 1)) @ Cpy(2, 1),
    Prd(3, 0.1) @ (Tun(Pwr(n - 1, 3, 0.1).depth) | Pwr(n - 1)) @ Cpy(2, 1),
    *(Tun(size) for size in (Pwr(n).depth, Pwr(n).params, Mxm(d).depth, (Tun(n) | Tun(d)).depth)),
    Tun(Xpn(n).params),
    Aff([[a, 1], [x / 3, a * x]], [a + 1, 0]),
    Aff(sp.Piecewise((1, (x > 0) & (x < 2)), (a, sp.Eq(a, 1) | (x < -1)), (2, True)), 0),
    Aff(sp.Max(x, 1, d) + sp.Min(x, 2) + sp.Mod(d, 3) + sp.binomial(d, 2) + sp.sign(x), 0),
    Aff(sp.erf(x) + sp.atan2(x, 2), sp.factorial(d)),
]


@pytest.mark.parametrize("net", CATALOGUE + SYMBOLIC, ids=lambda net: net.outline(30))
def test_named_networks(net):
    assert_reads_back(net)


@pytest.mark.parametrize("net", CATALOGUE, ids=lambda net: net.outline(30))
def test_their_definitions(net):
    assert_reads_back(net.expand())
    assert_reads_back(net.expand().expand())


def test_the_text_is_what_a_person_would_write():
    for text in [
        "Prd(3, 0.01) @ (Tun(29) | Pwr(2, 3, 0.01)) @ Cpy(2, 1)",
        "2 * Phi(3) - Act(1).scale_input(1/3)",
        'Leaf([([[1], [I]], [0, 1]), ([[1, 2]], [0])], activation="cardioid")',
    ]:
        assert str(parse(text)) == text


@pytest.mark.parametrize("seed", range(3))
def test_random_trees(seed):
    rng = random.Random(seed)
    for _ in range(15):
        assert_reads_back(tree(rng, 4, [*NUMBERS, a, a - x, -a * x, 1 / a, nnalg.q]))


@pytest.mark.parametrize("seed", range(3))
def test_random_formulas_as_weights(seed):
    rng, tried = random.Random(seed), 0
    while tried < 40:
        weight = formula(rng, 3, [a, x, d, 1, 2, -3, 0.1, Fraction(2, 3), sp.pi, sp.I])
        try:
            net = weight * Aff(weight, 1)
        except NnalgError:  # The formula is infinite or undefined.
            continue
        tried += 1
        assert_reads_back(net)


@pytest.mark.parametrize("symbol", ODD_SYMBOLS, ids=sp.srepr)
def test_symbols_of_any_name(symbol):
    assert_reads_back(Aff(symbol, a) @ Sqr())


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64, np.complex128, np.int64])
def test_arrays_keep_every_bit(dtype):
    rng = np.random.default_rng(0)
    weights = 100 * rng.normal(size=(4, 5)) + 1j * rng.normal(size=(4, 5))
    weights = (weights if dtype is np.complex128 else weights.real).astype(dtype)
    (matrix, bias), *_ = parse(str(Aff(weights, weights[:, 0]))).lower()
    assert np.array_equal(matrix, weights) and np.array_equal(bias, weights[:, 0])


def test_the_ends_of_the_floats():
    ends = np.array([[5e-324, 2.2250738585072014e-308, 1.7976931348623157e308, -0.0, 2.0**70]])
    assert_reads_back(Aff(ends, 0))
    assert_reads_back(Aff(ends * (1 - 1j), 1j))
    assert_reads_back(Aff(10**5000, Fraction(1, 3**20_000)))


@pytest.mark.parametrize(
    "activation", ["tanh", "sigmoid", "softplus", "leaky_relu", "modrelu", ["relu", "cardioid"]]
)
def test_other_activations(activation):
    net = Leaf([([[1], [2]], [0, 0.5]), ([[1, -1]], 3), (2, 1)], activation=activation)
    assert_reads_back(net)
    assert_reads_back((1 - 2j) * (net + net) + 1j)


def test_a_deep_tree_on_either_side():
    left = right = scaled = Id()
    for step in range(400):
        left, right, scaled = left @ Aff(1, step), Aff(1, step) @ right, -scaled + Id()
    for net in (left, right, scaled):
        assert_reads_back(net)


def test_a_shared_tree_is_written_once():
    net = Id()
    for _ in range(150):
        net = Sum(net, 2 * net)
    assert len(str(net)) < 20_000
    assert_reads_back(net)


def test_a_wide_stack_that_doubles():
    net = Id()
    for _ in range(100):
        net = Stack(net, net)
    assert_reads_back(net)
