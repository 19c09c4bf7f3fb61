from fractions import Fraction
from random import Random

import pytest
import sympy as sp
from flint import fmpq

from nnalg import Aff, Csn, Prd, Sqr, Xpn
from nnalg.support.clock import Clock
from nnalg.verify.claims.statement import read_statement
from nnalg.verify.real.circuits.forms import ChordGap, atoms_under
from nnalg.verify.real.enclosures.simplifier import Simplifier
from nnalg.verify.real.enclosures.taylor_bounds import TaylorBounds
from nnalg.verify.real.problem import Problem

x, y = sp.symbols("x y", real=True)
PRODUCT = Prd(3, 1)


@pytest.mark.parametrize(
    "net",
    [
        PRODUCT,
        PRODUCT @ Aff([[1, 0], [0, -3]], [0.5, 0]),
        PRODUCT + Sqr(3, 0.2) @ Aff([1, 0], 0) / 3,
        Xpn(3, 3, 1),
        Csn(2, 3, 1),
    ],
    ids=str,
)
def test_products_and_gaps_enclose_the_exact_value_on_and_off_the_grid(net):
    symbols, clock, random = (x, y)[: net.input_dim], Clock(), Random(0)
    ranges = [(symbol, -30, 30) for symbol in symbols]
    problem = Problem(read_statement(net(*symbols) <= 0, ranges), clock)
    plain = problem.circuit(problem.usual_circuit).form(net(*symbols))
    form = Simplifier(problem.inputs, problem.box(), clock, 1e-6).simplified(plain)
    assert any(isinstance(atom, ChordGap) for atom in atoms_under([form]))
    bounder = TaylorBounds(problem.inputs, problem.box(), [form], clock)
    for _ in range(150):
        size, reach = random.choice([100, 1000, 2500]), fmpq(4, 10 ** random.randint(0, 4))
        point = [random.randint(-size, size) for _ in symbols]
        box = tuple((fmpq(c, 100), fmpq(c, 100) + reach) for c in point)
        low, high = bounder.estimate([box], [form])[0].bounds[form]
        for share in (0, Fraction(1, 3), 1):
            inside = (Fraction(c, 100) + share * Fraction(str(reach)) for c in point)
            assert sp.Rational(low) <= net.exact(*inside) <= sp.Rational(high)
