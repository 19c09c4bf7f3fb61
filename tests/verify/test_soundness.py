"""On random networks and claims, no method may contradict an exact evaluation.

The methods run one at a time, because in `prove` sampling would refute a false claim before an
unsound method could prove it.
"""

from fractions import Fraction
from functools import cache
from itertools import product
from random import Random

import numpy as np
import pytest
import sympy as sp
from flint import fmpq

from nnalg import Aff, Leaf, Phi, Pnm, Prd, Sqr, certify, prove
from nnalg.support.clock import Clock
from nnalg.verify.claims.statement import read_statement
from nnalg.verify.real import methods
from nnalg.verify.real.circuits.rewriting import MaximumCircuit, NormalCircuit
from nnalg.verify.real.enclosures.taylor_bounds import TaylorBounds
from nnalg.verify.real.growth import holds_beyond
from nnalg.verify.real.problem import Problem
from tests.trees import fraction, random_tree
from tests.verify.real.turns import verdict_of

x, y = sp.symbols("x y", real=True)
# Each method, and how many of the true claims it must prove on the budget that the false ones get.
# The first two prove only identities, and end long before that budget does.
PROVERS = {
    methods.by_cancellation: 0,
    methods.by_identities: 0,
    methods.by_pieces: 11,
    methods.by_monotonicity: 8,
    methods.by_linear_bounds: 23,
    methods.by_enclosures: 23,
    methods.by_solver: 21,
    methods.by_solver_on_neurons: 5,
}
seeds = pytest.mark.parametrize("seed", range(24))


def random_net(random, inputs):
    net = random_tree(random, inputs, 1, height=random.randint(0, 2))[0]
    match random.randint(0, 5):
        case 0:
            return Phi(random.randint(2, 9)) @ (net / 4)
        case 1:
            return Prd(3, 0.1) @ (net & Aff([fraction(random, 1) for _ in range(inputs)], 0.5))
        case 2:
            return Pnm([fraction(random, 1) for _ in range(3)], 3, 0.01) @ (net / 3)
        case 3:  # Flat weights, one of which is off.
            layers = [list(layer) for layer in Sqr(3, 0.2).lower(exact=True)]
            matrix = random.choice(random.choice(layers))
            matrix[random.randrange(len(matrix))] += sp.S(fraction(random)) / 100
            return Leaf(layers) @ net
    return net


def random_target(random, symbols, height=2):
    if height == 0:
        return fraction(random, 1) * random.choice(symbols) + fraction(random, 1)
    a, b = (random_target(random, symbols, random.randrange(height)) for _ in range(2))
    algebraic = [a + b, a * b, a**2, a**3, sp.sqrt(sp.Abs(a)), b / (2 + a**2)]
    kinked = [sp.Abs(a), sp.Max(a, b), sp.Min(a, b), sp.Piecewise((a, b >= 0), (b, True))]
    smooth = [function(a) for function in (sp.sin, sp.cos, sp.tanh, sp.atan, sp.erf)]
    return random.choice([*algebraic, *kinked, *smooth, sp.exp(a / 4), sp.log(1 + a**2)])


class Case:
    def __init__(self, seed):
        self.random = random = Random(seed)
        self.symbols = (x, y)[: random.choice([1, 1, 2])]
        self.net = random_net(random, len(self.symbols))
        self.target = random_target(random, self.symbols, random.randint(0, 2))
        lows = [sp.S(fraction(random, 1)) for _ in self.symbols]
        width = sp.Rational(random.choice([1, 10, 100]), 50)
        self.ranges = [(s, low, low + width) for s, low in zip(self.symbols, lows, strict=True)]
        self.error = self.net(*self.symbols) - self.target

    def error_at(self, point):
        values = dict(zip(self.symbols, map(sp.S, point), strict=True))
        return (self.net.exact(*point) - self.target.xreplace(values)).evalf(60)

    def extreme(self):
        """A side, and a value that the error exceeds on that side at some rational point."""
        random = np.random.default_rng(0)
        points = np.array([random.uniform(float(a), float(b), 2000) for _, a, b in self.ranges])
        errors = self.net(*points) - sp.lambdify(self.symbols, self.target, "scipy")(*points)
        side = self.random.choice([1, -1])
        worst = side * self.error_at([Fraction(c) for c in points[:, np.argmax(side * errors)]])
        return side, sp.Rational(int(worst * 10**12) - 2, 10**12), float(np.ptp(errors))


@cache
def false_and_true_claims(seed):
    case = Case(seed)
    side, exceeded, spread = case.extreme()
    bounds = exceeded, exceeded + sp.Rational(spread / 10 + 1e-9)
    claims = (sp.Le(side * case.error, bound, evaluate=False) for bound in bounds)
    return [read_statement(claim, case.ranges) for claim in claims]


@pytest.mark.parametrize("method", PROVERS, ids=lambda method: method.__name__)
def test_no_method_proves_a_bound_that_is_barely_false(method):
    proofs = 0
    for seed in range(24):
        false, true = false_and_true_claims(seed)
        assert verdict_of(method, false, work=0.15) != "proved", seed
        proofs += verdict_of(method, true, work=0.15) == "proved"
    assert proofs >= PROVERS[method]


@seeds
def test_near_the_extreme_the_verdict_flips_and_counterexamples_hold(seed):
    case = Case(seed)
    side, exceeded, spread = case.extreme()
    at = prove(side * case.error <= exceeded, *case.ranges).counterexample
    assert all(low <= at[s] <= high for s, low, high in case.ranges)
    assert side * case.error_at([at[s] for s in case.symbols]) > exceeded
    assert prove(side * case.error <= exceeded + spread + 1e-9, *case.ranges)


@seeds
def test_a_certificate_holds_the_exact_errors(seed):
    case = Case(seed)
    with Clock(work=1):
        found = certify(case.net, case.target, *case.ranges)
    assert case.extreme()[1] <= found.upper <= 3 * found.lower + 1e-12
    assert (
        found.lower <= abs(case.error_at([found.witness[s] for s in case.symbols])) <= found.upper
    )


@seeds
@pytest.mark.parametrize("kind", [NormalCircuit, MaximumCircuit])
def test_enclosures_hold_the_exact_value_on_boxes_of_every_size(seed, kind):
    case, clock = Case(seed), Clock()
    problem = Problem(read_statement(sp.Le(case.error, 0, evaluate=False), case.ranges), clock)
    form = problem.circuit(kind).form(case.error)
    bounder = TaylorBounds(problem.inputs, problem.box(), [form], clock)
    for digits in (0, 1, 2, 4, 8):
        point = [fraction(case.random, 1) for _ in case.symbols]
        reach = [fmpq(case.random.randint(0, 9), 10 ** (digits + 1)) for _ in range(2)]
        centres = (fmpq(c.numerator, c.denominator) for c in point)
        box = tuple((c - reach[0], c + reach[1]) for c in centres)
        low, high = bounder.estimate([box], [form])[0].bounds[form]
        assert low - sp.Float("1e-50", 60) <= case.error_at(point) <= high + sp.Float("1e-50", 60)


def test_growth_settles_only_what_holds_far_out():
    settled = 0
    for seed in range(150):
        random = Random(seed)
        net = random_tree(random, 2, 1, height=0)[0] + Phi(2) @ Aff([1, fraction(random)], 0)
        powers = [x**2, y**2, x * y, x, sp.Abs(x) ** sp.Rational(3, 2), 1 / (1 + x**2), sp.S.One]
        bound = sum(abs(fraction(random)) * term for term in random.sample(powers, 3))
        start, reach = random.choice([-sp.oo, -30, 2]), random.choice([2, 16])
        ranges = [(x, start, sp.oo), (y, -3, random.choice([1, sp.oo]))]
        problem = Problem(read_statement(net(x, y) <= bound, ranges), Clock())
        if holds_beyond(problem, problem.condition(NormalCircuit), reach):
            settled += 1
            for size, share in product((reach, 10**6), (-1, 0, sp.S.Half, 1)):
                for a, b in ((size, share * size), (-size, share * size), (share * size, size)):
                    a, b = sp.Max(a, start), sp.Min(sp.Max(b, -3), ranges[1][2])
                    if a >= reach or b >= reach or (a <= -reach and start == -sp.oo):
                        assert net.exact(a, b) <= bound.xreplace({x: a, y: b})
    assert settled > 10
