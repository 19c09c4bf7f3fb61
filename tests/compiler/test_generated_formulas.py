"""Formulas with no care taken: each gets a network that keeps its promise, or a plain refusal."""

import random
import re

import numpy as np
import pytest
import sympy as sp

from nnalg import NnalgError, approximate
from nnalg.support.clock import Clock

SYMBOLS = sp.symbols("x y z", real=True)
RANGES = [(-1, 1), (0, 1), (0.5, 3), (-3, 3), (0.01, 100), (20, 100)]
UNARY = [
    *(sp.sin, sp.cos, sp.tan, sp.exp, sp.log, sp.sqrt, sp.tanh, sp.atan, sp.asin, sp.erf, sp.Abs),
    lambda u: 1 / u,
    lambda u: u**2,
    lambda u: sp.sin(u) / u,
    lambda u: sp.sign(u) * sp.Abs(u) ** 1.852,
    lambda u: sp.log(1 + u**2),
    lambda u: sp.exp(-(u**2)),
    lambda u: 1 / sp.sqrt(u**2 + 1e-4),
    lambda u: sp.Piecewise((u**2, u < 1), (2 * u - 1, True)),
]
BINARY = [
    *(sp.Add, sp.Mul, sp.Mul, sp.Max, sp.Min, sp.atan2),
    lambda u, v: u / v,
    lambda u, v: u / (1 + v**2),
    lambda u, v: sp.sqrt(u**2 + v**2),
    lambda u, v: sp.exp(u) / (sp.exp(u) + sp.exp(v)),
    lambda u, v: sp.Piecewise((u, u > v), (v + random.Random(str(u)).choice([0, 1]), True)),
]
CAUSES = "is undefined|jumps by|may jump|rtol alone|kept below|out of reach|curved|is not real"


def formula_of(chooser, symbols, depth):
    if not depth:
        return chooser.choice(symbols) * chooser.choice([1, 1, -2, 0.3]) + chooser.choice([0, 0, 1])
    if chooser.random() < 0.5:
        return chooser.choice(UNARY)(formula_of(chooser, symbols, depth - 1))
    parts = (formula_of(chooser, symbols, d) for d in (depth - 1, chooser.randrange(depth)))
    return chooser.choice(BINARY)(*parts)


def request_for(seed):
    chooser = random.Random(seed)
    symbols = SYMBOLS[: chooser.choice([1, 1, 2, 2, 3])]
    formula = formula_of(chooser, symbols, chooser.choice([1, 2, 2]))
    ranges = [(symbol, *chooser.choice(RANGES)) for symbol in symbols]
    sizes = [{"tol": 0.01}] * 3 + [{"rtol": 0.02}, {"tol": 0.003, "rtol": 0.02}, {"neurons": 14}]
    extras = [{}] * 4 + [{"side": "below"}, {"side": "above"}, {"dtype": "float32"}]
    return formula, ranges, chooser.choice(sizes) | chooser.choice(extras)


def worst_share(net, formula, ranges):
    """How far samples of the error go towards the ends of the certified band; 1 is all the way."""
    shares = np.clip(np.random.default_rng(1).uniform(-0.02, 1.02, (len(ranges), 500)), 0, 1)
    low, high = np.array([ends for _, *ends in ranges], float).T[:, :, None]
    points = low * (1 - shares) + high * shares
    with np.errstate(all="ignore"):
        wanted = sp.lambdify([given[0] for given in ranges], formula, ["scipy", "numpy"])(*points)
        found = net.certificate
        allowed = float(found.tol or 0) + float(found.rtol or 0) * np.abs(wanted) + 1e-11
        errors = (net(*points) - wanted) / allowed
    shift = {None: 0, "below": 1, "above": -1}[found.side]
    return np.nanmax(np.abs(errors * (1 + abs(shift)) + shift))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("seed", range(12, 28))
def test_a_generated_formula_is_compiled_or_refused_for_a_reason(seed):
    formula, ranges, options = request_for(seed)
    try:
        with Clock(work=30):
            net = approximate(formula, *ranges, **options)
    except NnalgError as refusal:
        assert re.search(CAUSES, str(refusal))
    else:
        assert worst_share(net, formula, ranges) <= 1 + 1e-6
        assert net.neurons <= options.get("neurons", net.neurons)
