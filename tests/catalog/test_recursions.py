"""What a construction shows of itself at a symbol has its weights at every number."""

import pytest
import sympy as sp

from nnalg import Act, Etr, Id, Mxm, Nrm, Pwr, Tun

n = sp.Symbol("n", integer=True)
later = sp.Symbol("n", integer=True, nonnegative=True)
PAIR = (4, sp.Rational(1, 2))


@pytest.mark.parametrize(
    ("build", "last"), [(lambda k: Pwr(k, *PAIR), 3), (Mxm, 12), (lambda k: Tun(k, 2), 5)]
)
def test_the_step_has_the_weights_of_the_member(build, last):
    recursion = build(n).recursion()
    assert recursion.count == n
    assert recursion.bases == {k: build(k) for k in range(recursion.least, recursion.start)}
    step = recursion.step(later + recursion.start)
    for k in range(recursion.start, last + 1):
        assert step.subs(n=k - recursion.start).lower(exact=True) == build(k).lower(exact=True)


@pytest.mark.parametrize(
    ("build", "counts"),
    [
        *((build, (1, 2, 4)) for build in (Id, Act, Nrm, lambda d: Tun(3, d))),
        (lambda N: Etr(N, sp.Rational(1, 3)), (1, 2, 4)),
    ],
)
def test_a_definition_at_a_symbol_has_the_weights_at_each_number(build, counts):
    opened = build(n).expand()
    assert opened != build(n)
    for k in counts:
        assert opened.subs(n=k).lower(exact=True) == build(k).lower(exact=True)
