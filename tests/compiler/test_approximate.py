import pickle
import random
from functools import reduce

import numpy as np
import pytest
import sympy as sp
from sympy import Abs, Max, Min, atan, cos, erf, exp, log, pi, sin, sqrt, tan, tanh

from nnalg import Aff, Leaf, NnalgError, approximate, certify, parse, prove

x, y, z = sp.symbols("x y z")
X, Y, Z = (x, -1, 1), (y, -1, 1), (z, -1, 1)
EIGHT = sp.symbols("x1:9")


def black_scholes(spot, volatility):
    first = log(spot / 100) / volatility + volatility / 2
    paid, kept = ((1 + erf(d / sqrt(2))) / 2 for d in (first - volatility, first))
    return spot * kept - 100 * paid


def float_error(net, formula, ranges):
    """The largest error of a plain float64 pass over the layers, ends of the ranges included."""
    shares = np.clip(np.random.default_rng(0).uniform(-0.02, 1.02, (len(ranges), 4000)), 0, 1)
    low, high = np.array([ends for _, *ends in ranges], float).T[:, :, None]
    values = points = low + shares * (high - low)
    for number, (weights, bias) in enumerate(net.lower()):
        values = weights @ (np.maximum(values, 0) if number else values) + bias[:, None]
    wanted = sp.lambdify([symbol for symbol, _, _ in ranges], formula, ["scipy", "numpy"])(*points)
    return np.abs(values - np.array(wanted)).max()


@pytest.mark.parametrize(
    ("formula", "ranges", "tol", "most_neurons"),
    [
        (exp(x), [X], 1e-3, 10),
        (exp(x), [X], 1e-6, 40),
        (exp(x), [X], 1e-12, 150),
        (sin(pi * x), [X], 1e-6, 58),
        (1 / (1 + 25 * x**2), [X], 1e-6, 66),
        (x * y, [X, Y], 1e-6, 46),
        (sqrt(x), [(x, 0, 1)], 1e-4, 32),
        (log(x), [(x, 0.01, 100)], 1e-4, 70),
        (tanh(10 * x), [X], 1e-4, 40),
        (x / (1 + y**2), [X, Y], 1e-4, 60),
        (exp(-(x**2) - y**2), [X, Y], 1e-4, 52),
        (sin(x * y) + Abs(x - y), [X, Y], 1e-4, 70),
        (sp.Mul(*EIGHT), [(symbol, -1, 1) for symbol in EIGHT], 1e-4, 260),
        (black_scholes(x, y), [(x, 80, 120), (y, 0.1, 0.5)], 1e-4, 420),
        (tan(x), [X], 1e-3, 20),
        (x**y, [(x, 1, 2), (y, 0, 2)], 1e-2, 50),
        (x ** sp.Rational(3, 2), [(x, 0, 2)], 1e-3, 20),
        (sqrt(Abs(x - sp.Rational(1, 3))) + x, [X], 1e-2, 20),
        (sqrt(Max(z, 2 * y + sp.Rational(1, 3)) ** 2 + 1), [Y, Z], 1e-3, 30),
        (sqrt((2 * x + y) ** 4 + 1), [(x, -0.5, 2), Y], 1e-2, 20),
        ([sin(x), cos(x) * y], [X, Y], 1e-3, 60),
        (exp(x) * y, [(x, 1, 1), Y], 1e-3, 4),
        (sqrt(Abs(sin(2 * x))), [X], 1e-5, 70),
        (exp(x), [X], 1e6, 0),
        (Min(x, x * y / 2), [(x, 0, 1), (y, 0, 1)], 1e-4, 34),
    ],
    ids=lambda value: str(value)[:24],
)
def test_a_formula_compiles_within_its_tolerance_and_size(formula, ranges, tol, most_neurons):
    net = approximate(formula, *ranges, tol=tol)
    assert net.certificate.lower <= net.certificate.upper <= tol
    assert net.neurons <= most_neurons
    assert float_error(net, formula, ranges) <= tol


def random_formula(chooser, symbols, depth):
    if not depth:
        return chooser.choice(symbols) * chooser.choice([1, -2, sp.S.Half]) + chooser.randint(0, 1)
    a, b = (random_formula(chooser, symbols, d) for d in (depth - 1, chooser.randrange(depth)))
    binary = [a + b, a * b, a / (2 + b**2), Max(a, b), Min(a, b)]
    unary = [sin(a), cos(a), exp(a / 4), tanh(a), atan(a), erf(a), Abs(a), a**2, log(2 + a**2)]
    return chooser.choice(chooser.choice([binary, unary]))


@pytest.mark.parametrize("seed", range(16))
def test_the_exact_error_of_a_random_formula_never_exceeds_the_certificate(seed):
    chooser, symbols = random.Random(seed), sp.symbols("x y z", real=True)[: 1 + seed % 3]
    formula, tol = random_formula(chooser, symbols, 2), chooser.choice([1e-2, 1e-3, 1e-4])
    net = approximate(formula, *((symbol, -1, 1) for symbol in symbols), tol=tol)
    assert net.certificate.upper <= tol
    for _ in range(20):
        point = {symbol: sp.Rational(chooser.randint(-997, 997), 997) for symbol in symbols}
        error = net.exact(*point.values()) - formula.subs(point)
        assert abs(error.evalf(40)) <= net.certificate.upper


@pytest.mark.parametrize(
    "formula",
    [Abs(x - y) / 3 + Max(x, y, z, 0), Min(pi * x, 1 - Abs(y)), 2 * x - z, sp.S(7)],
    ids=str,
)
def test_a_piecewise_linear_formula_comes_out_exact(formula):
    net = approximate(formula, X, Y, Z, tol=1e-30)
    assert net.certificate.upper == 0
    for point in np.random.default_rng(0).integers(-7, 8, (10, 3)).tolist():
        values = [sp.Rational(value, 7) for value in point]
        assert net.exact(*values) == formula.subs(zip((x, y, z), values, strict=True))


def test_the_result_is_an_ordinary_expression():
    net = approximate(exp(x), X, tol=1e-4)
    assert parse(str(net)) == net
    assert pickle.loads(pickle.dumps(net)).certificate == net.certificate
    assert (net.certificate.target, net.certificate.ranges) == (exp(x), (X,))
    halved = net @ Aff(0.5, 0)
    assert halved.certificate is None
    assert halved(1.0) == pytest.approx(np.exp(0.5), abs=1e-4)
    assert certify(Leaf(net.lower()), exp(x), X).upper <= 1e-4
    assert prove(Abs(net(x) - exp(x)) <= 1e-4, X)


@pytest.mark.parametrize(("formula", "ranges"), [(exp(x), [X]), (x * y, [X, Y])], ids=str)
def test_each_measure_is_smallest_when_it_is_minimized(formula, ranges):
    measures = ("neurons", "params", "depth")
    nets = {name: approximate(formula, *ranges, tol=1e-5, minimize=name) for name in measures}
    for name, net in nets.items():
        assert getattr(net, name) == min(getattr(other, name) for other in nets.values())
    assert nets["depth"].depth == 2 < nets["neurons"].depth


def test_a_common_subexpression_is_built_once():
    alone = approximate(sin(x * y), X, Y, tol=1e-3)
    assert approximate([sin(x * y), 1 - sin(x * y)], X, Y, tol=1e-3).neurons == alone.neurons


def test_size_grows_slowly_with_accuracy_and_with_the_variables():
    coarse, fine = (approximate(x * y, X, Y, tol=tol).neurons for tol in (1e-5, 1e-10))
    assert fine <= 2.3 * coarse
    few, many = (
        approximate(sum(map(exp, EIGHT[:n])), *((s, -1, 1) for s in EIGHT[:n]), tol=n * 1e-3)
        for n in (2, 8)
    )
    assert many.neurons <= 4.5 * few.neurons


def test_an_activation_gives_a_complex_network():
    net = approximate(z**2, (z, -1 - 1j, 1 + 1j), neurons=12, activation="modrelu")
    assert (net.activations, net.neurons) == (("modrelu",), 12)


@pytest.mark.parametrize(
    ("formula", "ranges", "options", "message"),
    [
        (exp(x) + 1 / x, [X], {}, r"1/x is undefined at x = 0\. Choose .* point\.$"),
        (x**x, [X], {}, r"x\*\*x (is undefined|can be bounded only)"),
        (tan(2 * x), [X], {}, r"tan\(2\*x\) is undefined"),
        (log(x + y), [(x, 0, 1), (y, 0, 1)], {}, r"log\(x \+ y\) is undefined"),
        (sqrt(x), [X], {}, r"sqrt\(x\) is undefined"),
        (x + sp.floor(x), [X], {}, r"floor\(x\) has jumps"),
        (x + sp.zeta(x + 3), [X], {}, r"zeta\(x \+ 3\) is not supported"),
        (x * y, [X], {}, "y has no range"),
        (sp.S.One, [], {}, "needs a range"),
        (exp(x), [(x, 0, sp.oo)], {}, "unbounded"),
        (exp(x), [(x, 0, y), Y], {}, "numbers as ends"),
        (exp(x), [(x, -1 - 1j, 1 + 1j)], {}, "modrelu"),
        (sp.I * x, [X], {}, "I is not real"),
        (exp(exp(x)), [(x, 0, 9)], {}, r"exp\(exp\(x\)\) could not be kept below"),
        ("exp(x)", [X], {}, "sympy expression"),
        ([], [X], {}, "empty"),
        (sp.Add(*(sin(k * x) for k in range(800))), [X], {}, "too long"),
        (reduce(lambda a, _: sin(a) + cos(a), range(18), x), [X], {}, "too long"),
        (sin(Aff(2, 1)(x)), [X], {}, r"Aff\(2, 1\)\(x\) is a network already"),
        (sin(10**6 * x), [X], {}, "too many pieces"),
        (exp(x), [X], {"tol": sp.Rational(1, 10**400)}, "more digits"),
        (exp(x), [X], {"tol": None}, "needs a tolerance"),
        (exp(x), [X], {"tol": 0}, "greater than 0"),
        (exp(x), [X], {"tol": y}, "must be a number"),
        (exp(x), [X], {"minimize": "param"}, '"params" or "depth", not .param.'),
        (exp(x), [X], {"neurons": 5}, "not both"),
        (exp(x), [X], {"timeout": 1e-9}, "time ran out"),
        (exp(x), [X], {"tol": None, "rtol": 0.1, "timeout": 1e-9}, "Try a larger rtol"),
        (exp(x), [X], {"tol": None, "neurons": 9, "timeout": 1e-9}, "Try fewer neurons"),
        (
            exp(x),
            [(x, 80, 95)],
            {"rtol": 0.05, "dtype": "float32"},
            "may overflow in float32. Try dtype float64, or narrower ranges",
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_input_is_refused_with_its_cause(formula, ranges, options, message):
    with pytest.raises(NnalgError, match=message):
        approximate(formula, *ranges, **{"tol": 1e-3, **options})


@pytest.mark.parametrize(
    ("formula", "low", "limit"),
    [(x**x, 0, 1), ((1 + x) ** (1 / x), -0.5, sp.E), (x * log(abs(x)), -1, 0)],
    ids=str,
)
def test_gaps_of_powers_and_logarithms_are_filled(formula, low, limit):
    net = approximate(formula, (x, low, 1), tol=0.01)
    assert abs(net(0.0) - float(limit)) <= 0.01
    for point in (low or 1e-9, 1e-6, 1e-3, 0.05, 0.37, 1.0):
        assert abs(net(point) - float(formula.subs(x, point))) <= 0.01


def test_a_tolerance_out_of_reach_is_refused_with_one_that_is_met():
    with pytest.raises(NnalgError, match=r"out of reach: x\*y would need") as refusal:
        approximate(x * y, X, Y, tol=1e-20)
    tol = float(str(refusal.value).rpartition("tol=")[2].rstrip("."))
    assert tol <= 1e-12
    net = approximate(x * y, X, Y, tol=tol)
    assert max(net.certificate.upper, float_error(net, x * y, [X, Y])) <= tol
