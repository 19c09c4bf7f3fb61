"""A verdict is about the claim as written: its numbers, shapes, sets and sums."""

import numpy as np
import pytest
import sympy as sp
from sympy import Contains, Eq, Integral, Le, Lt, Matrix, Ne, Rational, Sum, oo

from nnalg import Act, Aff, Id, Leaf, NnalgError, Nrm, Phi, Prd, Tun, certify, prove
from nnalg.scalars.unevaluated import node, subterms
from nnalg.support.clock import Clock
from nnalg.verify.claims.reading import read_claim

x, y, a, i = sp.symbols("x y a i")
n = sp.Symbol("n", integer=True)
X = sp.IndexedBase("X")
UNIT = (x, 0, 1)
HAT = 1000 * Act(1) @ (1 - Nrm(1) @ Aff(1000, -300))


def whole(relation, left, right):
    return relation(left, right, evaluate=False)


@pytest.mark.parametrize(
    "below_one",
    [
        np.float32(0.9999999),
        np.float16(0.9995),
        np.nextafter(1.0, 0),
        sp.Float("0.999", 3),
        1 - sp.Float(2, 30) ** -102,
    ],
)
def test_a_float_just_below_one_is_below_one(below_one):
    assert prove(Id()(x) <= below_one, UNIT).counterexample[x] > 0.99
    assert prove(Id()(x) < 1, (x, 0, below_one))
    assert prove(Id()(x) < 1, UNIT, given=[x <= below_one])


@pytest.mark.parametrize("claim", [Id().exact(0.1) < 0.1, Eq(Id().exact(1), 1), sp.true, sp.false])
def test_a_claim_that_sympy_has_reduced_is_refused(claim):
    with pytest.raises(NnalgError, match=f"reduced the claim to {claim}.*evaluate=False"):
        prove(claim)


@pytest.mark.parametrize(
    ("claim", "status"),
    [
        (whole(Eq, 1, 1), "proved"),
        (whole(Lt, Id().exact(0.1), 0.1), "refuted"),
        (whole(Le, Id().exact(0.1), 0.1), "proved"),
        (whole(Lt, sp.exp(sp.pi * sp.sqrt(163)), 640320**3 + 744), "proved"),
        (whole(Eq, sp.log(6), sp.log(2) + sp.log(3)), "proved"),
        (whole(Eq, (1 + sp.I) ** 2, 2 * sp.I), "proved"),
        (whole(Lt, 1, oo), "proved"),
        (Eq(Sum(i, (i, 1, 10)), 55), "proved"),
        (whole(Eq, Sum(i, (i, 1, 10)), 56), "refuted"),
        (whole(Eq, Sum(i**2, (i, 1, 2000)), 2668667000), "proved"),
        (whole(Eq, Sum(i, (i, 5, 2)), -7), "proved"),
        (whole(Eq, Sum(i * a, (i, 1, a), (a, 1, 3)), 25), "proved"),
        (whole(Eq, sp.Product(i, (i, 1, 5)), 120), "proved"),
        (whole(Le, Sum(HAT(i / 1000), (i, 1, 999)), 999), "refuted"),
    ],
)
def test_a_claim_about_plain_numbers_gets_a_verdict(claim, status):
    assert prove(claim).status == status


def test_a_short_sum_is_written_out():
    assert prove(Sum(x**i, (i, 0, 4)) <= 5 * Act(1)(x) + 1, UNIT)
    assert prove(Eq(Sum(Tun(i).depth, (i, 1, 3)) * Id()(x), 6 * x))


@pytest.mark.parametrize(
    "join", [lambda c: c, lambda c: c & (x <= 1), lambda c: c | (x > 1), lambda c: ~c >> (x > 1)]
)
@pytest.mark.parametrize(
    "area", [Integral(HAT(y), (y, 0, 1)), Integral(sp.tanh(HAT(y)), (y, 0, 1))]
)
def test_no_quadrature_decides_a_claim(join, area):
    proof = prove(join(area <= 1e-6), UNIT)
    assert proof.status == "refuted" and "Integral" in proof.steps[0]


@pytest.mark.parametrize("part", [sp.Function("f")(x), sp.Derivative(x**2, x), sp.EulerGamma])
def test_a_node_that_is_not_known_is_refused_even_if_it_cancels(part):
    proof = prove(whole(Le, part + Id()(x), part + 1), UNIT)
    assert proof.status == "unknown" and "outside" in proof.steps[-1]


def test_tuples_and_matrices_are_compared_entry_by_entry():
    pair = Id(2)(x, y)
    assert prove(whole(Eq, pair, Matrix([x, y])))
    assert prove(whole(Eq, Matrix([pair]), Matrix([[x, y]])))
    assert prove(whole(Ne, pair, Matrix([x, y]))).status == "refuted"
    assert prove(whole(Ne, pair, (x, y + 1)))
    assert prove(Ne((Id(2) - Id(2))(x, y), (0, 0))).status == "refuted"
    assert prove(whole(Eq, Matrix([pair, pair]), Matrix([[x, y], [y, x]]))).status == "refuted"


@pytest.mark.parametrize(
    "claim",
    [
        lambda: Ne((Id(2) - Id(2))(x, y), 0),
        lambda: Ne((Id(2) - Id(2))(x, y), 0) & (x**2 >= 0),
        lambda: Eq(0, (Id(2) - Id(2))(x, y)) | (x**2 < 0),
        lambda: Ne(Id(2)(x, y), (x, y, 0)) & (x**2 >= 0),
        lambda: Ne(Id(2)(x, y), Matrix([x, y])) & (x**2 >= 0),
        lambda: Eq(Id(2)(x, y), Matrix([x, y])),
        lambda: whole(Eq, Id(2)(x, y), x),
        lambda: whole(Eq, Id(2)(x, y), Matrix([x, y, 0])),
    ],
)
def test_sides_of_different_shapes_are_an_error(claim):
    with pytest.raises(NnalgError, match=r"Dimensions|shape"):
        prove(claim())


@pytest.mark.parametrize("other", [(x,), Matrix([x])])
def test_one_output_is_no_tuple(other):
    with pytest.raises(NnalgError, match="shapes do not match"):
        prove(Ne(Id()(x), other) | (x > 2), UNIT)


def test_tuples_have_no_order():
    for claim in (lambda: Id(2)(x, y) <= (1, 1), lambda: Le(Id(2)(x, y), (1, 1), evaluate=False)):
        with pytest.raises(NnalgError, match="no order"):
            prove(claim(), UNIT)


def test_a_target_is_read_like_a_claim():
    square = node(sp.Mul, 1.0, sp.sqrt(x), sp.sqrt(x))
    with pytest.raises(NnalgError, match=r"sqrt\(x\) is undefined at x = -"):
        certify(Id(), square, (x, -1, 1))
    assert certify(Id(), x * np.float32(0.9999999), UNIT).lower == 2.0**-23
    assert certify(Id(), Sum(x**i, (i, 1, 3)), UNIT).lower == 2


def test_entries_of_an_array_are_variables():
    ranges = [(X[0], 0, 1), (X[1], 0, X[0])]
    assert prove(Eq(Nrm(2)(X[0], X[1]), Sum(X[i], (i, 0, 1))), *ranges)
    assert prove(Nrm(2)(X[0], X[1]) < 2, *ranges).counterexample == {X[0]: 1, X[1]: 1}
    with pytest.raises(NnalgError, match="index of X"):
        prove(Id()(X[sp.pi]) >= 0)


@pytest.mark.parametrize(
    ("members", "least"),
    [
        (sp.FiniteSet(0.5, 2), Rational(1, 2)),
        (sp.Interval(1, 3), 1),
        (sp.Naturals, 1),
        (sp.Range(2, 9), 2),
        (sp.Interval(2, 3) | sp.FiniteSet(-1), -1),
    ],
)
def test_given_takes_sets(members, least):
    given = Contains(a, members, evaluate=False)
    assert prove(Id()(a) >= least, given=given)
    assert prove(Id()(a) > least, given=given).counterexample == {a: least}


@pytest.mark.parametrize(
    ("ranges", "given"),
    [
        ([(x, 0, 0)], [x > 0, x < 0]),
        ([(x, 0, 1)], [sp.false]),
        ([(x, 0, 1), (y, 2, x)], []),
        ([(x, 0, 1)], [sp.log(x - 2) > 0]),
        ([(x, -1 - sp.I, 1 + sp.I)], [abs(x) > 2]),
    ],
)
def test_an_empty_domain_is_an_error(ranges, given):
    with pytest.raises(NnalgError, match="domain is empty"):
        prove(abs(Aff(1, 0)(x)) > 5, *ranges, given=given)


@pytest.mark.parametrize("end", [0, sp.pi, 1e305, 10**400], ids=lambda end: str(end)[:8])
def test_degenerate_and_huge_ranges_get_verdicts(end):
    assert prove(Nrm(1)(x) <= end, (x, -end, end))
    assert prove(Nrm(1)(x) < end, (x, end, end)).status == "refuted"


def test_a_complex_part_on_a_real_range_takes_its_principal_value():
    assert prove(Eq(sp.im(x**sp.I), 0), (x, 1, 2)).status == "refuted"
    assert prove(sp.im(x**sp.I) <= 0.64, (x, 1, 2))
    assert prove(whole(Eq, sp.re(sp.I * sp.log(x), evaluate=False), 0), (x, -2, -1)).counterexample


def test_nested_remainders_are_not_handed_to_sympy():
    remainder = node(sp.Mod, node(sp.Mul, 2, node(sp.Mod, n, 3)), 5)
    assert prove(node(Le, remainder, 3), (n, 0, 10)).counterexample == {n: 2}
    assert prove(node(Le, remainder, 4), (n, 0, 10))


def test_the_explanation_states_the_true_domain():
    statement = prove(whole(Le, 2, Prd().depth)).explain().splitlines()[0]
    assert "q > 2" in statement and "eps > 0" in statement and "q > 0" not in statement
    assert "n >= 1" in prove(whole(Le, 2, Phi(n).depth)).statement


def test_a_rollout_is_read_as_a_graph():
    control = Leaf([([[1, 1], [1, -1]], [0, 0]), ([[-1, -1]], [0])])
    angle, speed = x, y
    for _ in range(13):
        angle, speed = angle + 0.1 * speed, speed + (sp.sin(angle) + control(angle, speed)) / 10
    claim, ranges = whole(Le, angle, 100), [UNIT, (y, 0, 1)]
    assert len(list(subterms(read_claim(claim, ranges).claim))) < 400
    with Clock(work=2):
        proof = prove(whole(Le, angle, Rational(1, 10)), *ranges)
    assert proof.status == "refuted" and "..." in proof.statement


@pytest.mark.parametrize(
    "formula",
    [
        node(sp.Mod, sp.Float(0), x),
        sp.Add(0.5, node(sp.sin, sp.acos(2 * x))),
        node(sp.exp, sp.log(0.5 * x)),
    ],
    ids=range(3),
)
def test_a_float_in_an_input_does_not_have_its_functions_simplified(formula):
    with pytest.raises(NnalgError, match="undefined at x = "):
        prove(whole(Le, Id()(formula), 9), (x, -1, 1))
