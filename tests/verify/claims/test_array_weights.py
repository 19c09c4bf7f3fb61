import sympy as sp

from nnalg import Aff, Cpy, Maximum, Mxm, Stack, prove

n, i = sp.Symbol("n", integer=True, positive=True), sp.Symbol("i", integer=True)
x, Y, EACH = sp.Symbol("x"), sp.IndexedBase("Y"), (i, 0, n - 1)
LINES = Mxm(n) @ Stack(Aff(Y[i], i), EACH) @ Cpy(n, 1)


def test_entries_of_an_array_may_be_weights():
    assert prove(sp.Eq(LINES(x), Maximum(Y[i] * x + i, EACH)), timeout=600)


def test_a_claim_that_needs_equal_entries_is_refuted():
    point = prove(sp.Eq(LINES(x), Y[n - 1] * x + n - 1), timeout=600).counterexample
    lines = [point[Y[k]] * point[x] + k for k in range(point[n])]
    assert max(lines) > lines[-1]
