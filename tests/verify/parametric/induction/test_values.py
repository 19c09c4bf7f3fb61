import pytest
import sympy as sp
from sympy import Abs, Eq

from nnalg import (
    Act,
    Aff,
    Compose,
    Id,
    Leaf,
    NetworkSymbol,
    Pwr,
    Sum,
    Tun,
    eps,
    equivalent,
    family,
    prove,
    q,
)
from tests.verify.parametric.induction.examples import (
    UNIT,
    N,
    R,
    X,
    by_induction,
    d,
    h,
    horner,
    i,
    in_unit,
    inner_saw,
    j,
    k,
    m,
    n,
    saw,
    tent,
    x,
    y,
)


@family({1: tent / 2})
def takagi(n):
    return takagi(n - 1) + saw(n) / 2**n


@family({0: Aff(1, 0)})
def chords(n):
    return chords(n - 1) - saw(n) / 4**n


@family({1: tent})
def halving(n):
    return tent @ halving(sp.ceiling(n / 2))


@family({0: Aff(0, 0), 1: Aff(1, 0)})
def mean(n):
    return (mean(n - 1) + Act(1) @ mean(n - 2)) / 2


@family({0: lambda c: Aff(c, 0)})
def shrinking(n, c):
    return shrinking(n - 1, c / 2) + Aff(c, 0)


F, G = NetworkSymbol("F", d, d), NetworkSymbol("G", d, d)
f, A = NetworkSymbol("f", 1, 1), NetworkSymbol("A", 1, 1, depth=1)
whole = sp.Symbol("n", integer=True)
HALF = (x, 0, R(1, 2))
decay = Id() - h * Act(1)

THEOREMS = {
    "saw": (in_unit(saw(n)(x)), UNIT),
    "horner": (Abs(horner(n)(x) - (1 - x ** (n + 1)) / (1 - x)) <= R(1, 50), HALF),
    "decay": (Eq(decay.iterate(k)(x), x * (1 - h) ** k), (x, 0, sp.oo), (h, 0, 1)),
    "the error of Euler": (
        Abs(decay.iterate(k)(x) - x * sp.exp(-k * h)) <= k * h**2 / 2,
        UNIT,
        (h, 0, 1),
    ),
    "powers": (Abs(Pwr(n, q, eps)(x) - x**n) <= 2 * eps, HALF, (n, 1, sp.oo), (eps, 0, R(1, 4))),
    "two inputs at once": (Abs(saw(n)(x) - saw(n)(y)) <= 2**n * Abs(x - y),),
    "a step to half the count": (in_unit(halving(n)(x)), UNIT),
    "two base cases": (in_unit(mean(n)(x)), UNIT),
    "a later start": (mean(n)(x) >= x / 2, UNIT, (n, 1, sp.oo)),
    "an argument that changes": (Eq(shrinking(n, h)(x), h * x * (2 - 2**-n)),),
    "a count that moves by two": (in_unit(saw(2 * whole)(x)), UNIT),
    "a range of parts": (Eq(Compose(Aff(1, i), (i, 1, n))(x), x + n * (n + 1) / 2),),
    "many cases": (in_unit(saw(n)(x)), UNIT, (n, 1, 900)),
    "tanh": (Abs(Leaf([(1, 0), (2, 0)], "tanh").iterate(k)(x)) <= 2,),
    "equivalent families": (equivalent(saw(n), inner_saw(n)),),
    "two counts": (equivalent(saw(n + m), saw(n) @ saw(m)),),
    "equivalent at any width": (equivalent(Act(d).iterate(k) @ Tun(n, d), Act(d)),),
    "unknown networks": (Eq((h * F + G.scale_input(y))(X)[j], h * F(X)[j] + G(y * X)[j]),),
    "a sum of unknowns": (Eq(Sum(f @ A[i], (i, 1, N))(x), sp.Sum(f(A[j](x)), (j, 1, N))),),
    "an unknown affine map": (Eq(2 * A((x + y) / 2), A(x) + A(y)),),
}


@pytest.mark.parametrize("name", THEOREMS)
def test_a_theorem_for_all_counts(name):
    assert prove(*THEOREMS[name], timeout=600)


@pytest.mark.parametrize(
    ("claim", "domain", "found"),
    [
        (saw(n)(x) >= 0, UNIT, "saw(k)(x) >= 0 and saw(k)(x) <= 1"),
        (inner_saw(n)(x) >= 0, (x, 0, R(1, 3)), "inner_saw(k)(u) <= 1"),
        (takagi(n)(x) <= 1, UNIT, "strengthened to takagi(n)(x) <= 1 - "),
        (Eq(chords(n)(x), x**2 + saw(n)(x) * (1 - saw(n)(x)) / 4**n), UNIT, "saw(k)(x) <= 1"),
        (
            Eq((Id() - Act(1) / N).iterate(N)(x), x * (1 - 1 / N) ** N),
            (x, 0, sp.oo),
            "x*(1 - 1/N)**k",
        ),
    ],
    ids=["a range", "a wider domain", "a geometric bound", "another family", "a count used twice"],
)
def test_the_hypothesis_is_strengthened(claim, domain, found):
    proof = prove(claim, domain, timeout=600)
    assert proof and found in proof.explain()


@pytest.mark.parametrize(
    ("claim", "ranges"),
    [
        # The step holds, and the base case does not.
        (Eq(decay.iterate(k)(x), 2 * x * (1 - h) ** k), [(x, 0, sp.oo), (h, 0, 1)]),
        (mean(n)(x) >= x / 2, [UNIT]),
        # The hypothesis would be needed outside its domain.
        (inner_saw(n)(x) <= R(1, 2), [(x, 0, R(1, 4))]),
        (Aff(1, 1).iterate(n)(x) <= x + 40, []),
        (Eq(F(G(X))[j], G(F(X))[j]), []),
        (Eq(A[i](x), A[j](x)), []),
    ],
)
def test_the_induction_alone_proves_no_false_claim(claim, ranges):
    assert not by_induction(claim, *ranges, work=0.35)


def test_the_hypothesis_keeps_to_the_assumptions_of_its_symbol():
    """The step holds, and the first count of the range is outside the domain."""
    p, even = sp.Symbol("p", prime=True), sp.Symbol("n", even=True)
    assert not by_induction(Aff(1, 1).iterate(even)(x) >= x + even + 1, (even, 3, sp.oo), work=0.3)
    assert not by_induction(Aff(1, 1).iterate(p)(x) >= x + p + 1, (p, 4, sp.oo), work=0.5)


def test_a_late_failure_is_found_and_confirmed():
    proof = prove(Aff(1, R(1, 100)).iterate(k)(x) <= x + R(1, 2), UNIT, timeout=600)
    assert proof.status == "refuted" and proof.counterexample[k] > 50


def test_the_proof_of_a_size_names_the_count_as_its_own_claim_does():
    saw(j).neurons.doit()
    assert "By induction on m, saw(m).neurons = 2*m" in prove(saw(m).neurons >= m).explain()


def test_a_geometric_sum_is_replaced_by_its_formula():
    error = Abs(horner(n)(x) - Sum(x**i, (i, 0, n)))
    assert by_induction(error <= R(1, 50), (x, 0, R(1, 2)), work=8.0)
