import random
from fractions import Fraction

import pytest
import sympy as sp
from sympy import Abs, Eq, Sum

from nnalg import Act, Aff, Cpy, Etr, Id, Maximum, Mxm, NnalgError, Nrm, Stack, prove
from nnalg import Sum as NetworkSum
from nnalg.scalars.arrays import entry_symbol
from nnalg.support.clock import Clock
from nnalg.verify.claims.statement import read_statement
from nnalg.verify.parametric.induction.opening import Opener
from nnalg.verify.parametric.substitution import filled
from tests import reference
from tests.verify.parametric.induction.examples import N, R, X, by_induction, d, h, i, j

EACH = (i, 0, d - 1)


@pytest.mark.parametrize(
    "arguments",
    [
        (Eq(Nrm(d)(X), Sum(Abs(X[i]), EACH)),),
        (Eq(Etr(N, h)(X), h * (X[0] / 2 + Sum(X[i], (i, 1, N - 1)) + X[N] / 2)),),
        (Eq(Mxm(d)(X), Maximum(X[i], EACH)),),
        (Eq(sp.Product(Mxm(d)(X) - X[i], EACH), 0),),
        (Mxm(d)(X) >= X[j], (j, 0, d - 1)),
        (Mxm(d)(X) <= Nrm(d)(X),),
        (Nrm(d)(X) <= d, (X, -1, 1)),
        (Eq(Act(d)(X), X), (X, 0, sp.oo)),
    ],
    ids=lambda arguments: str(arguments[0])[:40],
)
def test_a_value_for_every_dimension(arguments):
    assert prove(*arguments, timeout=600)


@pytest.mark.parametrize(
    "arguments",
    [
        (Eq(Nrm(d)(X), Sum(Abs(X[i]), (i, 0, d))),),
        (Eq(Etr(N, h)(X), h * Sum(X[i], (i, 1, N))),),
        (Mxm(d)(X) >= X[j], (j, 0, d)),
        (Eq(Mxm(d)(X), Maximum(X[i], (i, 0, d))),),
        (Nrm(d)(X) - Sum(X[i], EACH) <= X[0] ** 2 + 1,),
        (Nrm(d)(X) <= 3, (X, -1, 1)),
    ],
    ids=lambda arguments: str(arguments[0])[:40],
)
def test_a_false_claim_is_refuted_at_entries_of_the_array(arguments):
    assert not by_induction(*arguments, work=0.3)
    point = prove(*arguments, timeout=600).counterexample
    counts = {s: value for s, value in point.items() if s.is_Symbol}
    claim = (
        arguments[0]
        .subs(counts)
        .replace(Maximum, lambda f, r: sp.Max(*(f.subs(i, v) for v in range(r[2] + 1))))
    )
    assert claim.doit().subs(point) == sp.false


@pytest.mark.parametrize(
    ("net", "plain"),
    [
        (Nrm(d), reference.nrm),
        (Etr(d, R(1, 3)), lambda d: reference.etr(d, Fraction(1, 3))),
        (
            Mxm(d) @ (Act(d) - Id(d) / 2),
            lambda d: reference.compose(
                reference.mxm(d),
                reference.add(reference.act(d), reference.aff(-reference.eye(d) * Fraction(1, 2))),
            ),
        ),
        (
            NetworkSum(2, d) @ Cpy(2, d) @ Cpy(d, 1) @ NetworkSum(d, 1),
            lambda d: reference.compose(
                reference.aff(2 * reference.eye(d)), reference.cpy(d, 1), reference.adder(d, 1)
            ),
        ),
        (
            Act(d) & Nrm(d),
            lambda d: reference.compose(
                reference.stack(reference.act(d), reference.nrm(d)), reference.cpy(2, d)
            ),
        ),
        (
            Stack(Aff([[i, 1], [0, 2], [1, 1]], 0), (i, 1, d)),
            lambda d: reference.stack(
                *(reference.aff([[k, 1], [0, 2], [1, 1]]) for k in range(1, d + 1))
            ),
        ),
    ],
    ids=lambda net: getattr(net, "outline", lambda n: "")(30),
)
def test_opening_a_network_keeps_its_values(net, plain):
    value = net(X) if net.output_dim == 1 else net(X)[j]
    statement = read_statement(sp.Ge(value, 0, evaluate=False), [])
    opened = Opener(lambda net: False, opens_maxima=True).formula(statement.claim.lhs)
    symbols, chance = {s.name: s for s in statement.symbols}, random.Random(0)
    for size in (1, 2, 3, 5):
        inputs = [Fraction(chance.randint(-9, 9), 2) for _ in range(reference.inputs(plain(size)))]
        point = {entry_symbol(symbols["X"], [k]): sp.S(v) for k, v in enumerate(inputs)}
        point |= {symbols["X"]: sp.S(1000), symbols["d"]: sp.S(size)}
        for index, expected in enumerate(reference.forward(plain(size), inputs)):
            assert filled(opened, {**point, symbols.get("j", j): sp.S(index)}, Clock()) == expected


def test_a_number_for_the_dimension_lists_the_inputs():
    assert Nrm(d)(X).subs(d, 2) == Nrm(2)(X[0], X[1]) == Nrm(2)(X)


def test_a_range_of_an_array_holds_for_each_entry_that_is_named():
    assert prove(Nrm(3)(X) <= 3, (X, -1, 1))
    assert prove(Nrm(3)(X) < 3, (X, 0, 1)).counterexample == dict.fromkeys([X[0], X[1], X[2]], 1)


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: Nrm(d)(Id(d + 1)(X)), "takes d inputs"),
        (lambda: Nrm(d)(X, h), "either one array"),
        (lambda: Nrm(d)(h), "IndexedBase"),
        (lambda: list(Id(d)(X)), "Take one"),
        (lambda: Id(d)(X)[-1], "no output -1"),
        (lambda: prove(Nrm(d)(X) <= X), "compares a whole array"),
        (lambda: Maximum(X[i], i), "two ends"),
    ],
)
def test_misuse_is_explained(build, message):
    with pytest.raises(NnalgError, match=message):
        build()


def test_a_claim_that_fails_only_for_many_equal_entries_is_refuted():
    proof = prove(Nrm(d)(X) <= 90, (X, -1, 1), timeout=600)
    length = proof.counterexample[d]
    assert sum(abs(proof.counterexample[X[k]]) for k in range(length)) > 90
    assert f"X[0] = ... = X[{length - 1}] = " in str(proof)


def test_an_array_of_integers_is_not_listed_as_one_integer():
    bits = sp.IndexedBase("B", integer=True)
    assert prove(Nrm(d)(bits) <= d, (bits, 0, 1)).method == "induction on d"
    assert prove(sp.Eq(Nrm(d)(bits), d * bits[0]), (bits, 0, 1)).status == "refuted"
