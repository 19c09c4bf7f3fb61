import pytest
import sympy as sp
from sympy import Sum, cos, exp, factorial, sin

from nnalg import prove
from nnalg.verify.parametric.relaxations.taylor_sums import remainder_bounds

n, i = sp.symbols("n i", integer=True, nonnegative=True)
x, total = sp.symbols("x total", real=True)
TERMS = {
    exp: x**i / factorial(i),
    cos: (-1) ** i * x ** (2 * i) / factorial(2 * i),
    sin: (-1) ** i * x ** (2 * i + 1) / factorial(2 * i + 1),
}


@pytest.mark.parametrize("function", TERMS)
def test_the_bound_holds_and_is_nearly_sharp(function):
    (bound,) = remainder_bounds(TERMS[function], i, n, total, {function})
    for last in range(5):
        for place in map(sp.Rational, ("-7", "-1/100", "1/100", "9/2")):
            point = {
                n: last,
                x: place,
                total: Sum(TERMS[function], (i, 0, last)).doit().subs(x, place),
            }
            error, most = (side.subs(point).evalf(60) for side in bound.args)
            assert error <= most
            assert abs(place) > 1 or error > 0.9 * most


@pytest.mark.parametrize("term", [x**i, x**i / factorial(i + 1), x ** (2 * i) / factorial(2 * i)])
def test_other_sums_get_no_bound(term):
    assert not list(remainder_bounds(term, i, n, total, set(TERMS)))


def test_only_a_sum_from_zero_is_a_taylor_polynomial():
    def claim(first):
        return abs(sin(x) - Sum(TERMS[sin], (i, first, n))) <= 1 / factorial(2 * n + 3)

    remainder = abs(x) ** (2 * n + 3) / factorial(2 * n + 3)
    assert prove(claim(0).lhs <= remainder, timeout=600)
    assert prove(claim(1), (x, 0, 1), timeout=600).status == "refuted"
