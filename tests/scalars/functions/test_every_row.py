"""A row of the table is all that the language, the provers, the compiler and the plots need."""

import subprocess
import sys
import textwrap

import numpy as np
import pytest
import sympy as sp

from nnalg import Aff, Id, NnalgError, approximate, certify, parse, plot, prove
from nnalg.pictures.plots.plot_request import read_plot_request
from nnalg.scalars.functions.function_table import FUNCTIONS

x, z = sp.Symbol("x", real=True), sp.Symbol("z")
R = sp.Rational
SMOOTH = [
    head for head, row in FUNCTIONS.items() if row.regularity == "analytic" and row.has_real_bounds
]


def applied(head, variable):
    takes_one = 1 in head.nargs and head not in (sp.Max, sp.Min)
    return head(*[R(5, 2)] * (not takes_one), variable)


def in_domain(head):
    return (R(5, 4), R(3, 2)) if head is sp.acosh else (R(1, 4), R(1, 2))


def by_mpmath(formula, points):
    return np.array([float(formula.evalf(20, subs={x: R(point)})) for point in points])


@pytest.mark.parametrize("head", FUNCTIONS, ids=str)
def test_it_prints_parses_and_plots(head):
    net = Aff(applied(head, z), 0)
    assert parse(str(net)) == net
    formula, points = applied(head, x), np.linspace(*map(float, in_domain(head)), 3)
    drawn = read_plot_request(Id(), [(x, *in_domain(head))], formula).target.floats(points[None])
    assert drawn[0] == pytest.approx(by_mpmath(formula, points))


@pytest.mark.parametrize("head", SMOOTH, ids=str)
def test_it_is_proved_certified_and_approximated(head):
    formula, (low, high) = applied(head, x), in_domain(head)
    points = np.linspace(float(low), float(high), 9)
    values = by_mpmath(formula, points)
    net = approximate(formula, (x, low, high), tol=1e-2)
    assert np.abs(net(points) - values).max() <= net.certificate.upper + 1e-12 <= 1.001e-2
    found = certify(0 * Id(), formula, (x, low, high))
    assert found.lower - 1e-12 <= np.abs(values).max() <= found.upper + 1e-12 <= 1.05 * found.lower
    assert prove(formula <= values.max() + 1e-3, (x, low, high)).status == "proved"
    assert prove(formula <= values.max() - 1e-3, (x, low, high)).status == "refuted"


@pytest.mark.parametrize("head", [h for h in SMOOTH if not FUNCTIONS[h].real_only], ids=str)
def test_it_is_certified_on_a_rectangle(head):
    formula, low, high = applied(head, z), (1 + sp.I) / 4, (1 + sp.I) / 2
    found = certify(Aff(0, 0), formula, (z, low, high))
    edge = [low + (step + side * sp.I) / 4 for step in (0, R(1, 2), 1) for side in (0, R(1, 2), 1)]
    largest = max(abs(complex(formula.subs(z, point))) for point in edge)
    assert largest <= found.upper + 1e-12 <= 1.1 * largest


@pytest.mark.parametrize(
    ("formula", "low", "high", "where"),
    [
        (sp.gamma(x), -1.5, -0.25, "x = -1"),
        (sp.loggamma(x), 0, 1, "x = 0"),
        (sp.sec(x), 0, 2, r"x = 1\.5707"),
        (sp.erfinv(x), 0, 1, "x = 1"),
        (sp.besselj(R(1, 2), x), -1, 1, "x = -"),
    ],
    ids=str,
)
def test_a_point_without_a_value_is_named(formula, low, high, where):
    with pytest.raises(NnalgError, match=f"undefined .*{where}"):
        prove(sp.Le(formula, formula + 1, evaluate=False), (x, low, high))
    with pytest.raises(NnalgError, match=f"undefined .*{where}"):
        approximate(formula, (x, low, high), tol=0.1)


def test_a_function_of_two_arguments_is_drawn(tmp_path):
    net = approximate(sp.besselj(0, x), (x, -6, 6), tol=0.05)
    plot(net, path=tmp_path / "bessel.svg")
    assert "besselj(0, x)" in (tmp_path / "bessel.svg").read_text(encoding="utf-8")
    with pytest.raises(NnalgError, match="Only the last argument"):
        approximate(sp.besselj(x, 1), (x, 0, 1), tol=0.05)


def test_adding_a_row():
    program = """
        import numpy as np, sympy as sp
        from flint import arb_series
        from scipy.special import sici
        from nnalg.scalars.functions.function_table import FUNCTIONS
        from nnalg.scalars.functions.scalar_function import ScalarFunction

        assert sp.Si not in FUNCTIONS
        FUNCTIONS[sp.Si] = ScalarFunction(
            sp.Si, lambda x: sici(x)[0], lambda x: x.si(), arb_series.si
        )

        from nnalg import Aff, approximate, certify, parse, prove
        from nnalg.pictures.plots.plot_request import read_plot_request

        x = sp.Symbol("x")
        assert parse(str(Aff(sp.Si(2), 0)))(1.0) == float(sp.Si(2))
        assert prove(sp.Si(x) <= 1.852, (x, 1, 9)).status == "proved"
        assert prove(sp.Si(x) <= 1.851, (x, 1, 9)).status == "refuted"
        net = approximate(sp.Si(x), (x, 1, 5), tol=0.01)
        assert abs(net(np.pi) - 1.851937) <= certify(net, sp.Si(x), (x, 1, 5)).upper < 0.011
        drawn = read_plot_request(net, (), None).target
        assert abs(drawn.floats(np.array([[np.pi]])) - 1.851937) < 1e-6
    """
    subprocess.run([sys.executable, "-c", textwrap.dedent(program)], check=True)
