"""What a construction shows of itself at a symbol has its weights at every number."""

import pytest
import sympy as sp

from nnalg import Act, Csn, E, Etr, Id, Mxm, Nrm, Pnm, Pwr, Sne, Tun, Xpn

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
        (lambda k: Xpn(k, *PAIR), (0, 1, 3)),
        (lambda k: Csn(k, *PAIR), (0, 1)),
        (lambda k: Sne(k, *PAIR), (1,)),
        (lambda k: E(k, 2, 1, *PAIR), (1,)),
        (lambda k: Pnm([2], *PAIR, degree=k), (0, 2)),
    ],
)
def test_a_definition_at_a_symbol_has_the_weights_at_each_number(build, counts):
    opened = build(n).expand()
    assert opened != build(n)
    for k in counts:
        assert opened.subs(n=k).lower(exact=True) == build(k).lower(exact=True)
