"""Claims for all values of the parameters, through `prove`."""

import pytest
import sympy as sp

from nnalg import (
    Cpy,
    Csn,
    E,
    NnalgError,
    Nrm,
    Phi,
    Pnm,
    Prd,
    Pwr,
    Sne,
    Sqr,
    Tun,
    Xpn,
    eps,
    equivalent,
    prove,
    q,
)
from nnalg.algebra.application import apply_to_symbols
from nnalg.support.clock import Clock

n, k, N, x, y, h = sp.symbols("n k N x y h")
m = sp.Symbol("m", integer=True)
R, oo = sp.Rational, sp.oo


def lg(value):
    return sp.log(value) / sp.log(2)


def levels(accuracy):
    return sp.Max(1, sp.ceiling(q * lg(2 / accuracy) / (2 * (q - 2)) - R(3, 2)))


S, M = levels(eps), levels(eps / (2 ** (q - 1) + 1))
POWER = M * n * (4 * n**2 + 141 * n + 1655) / 3 - (2 * n**2 + 44 * n + 481)
EXP = M * n * (n + 1) * (3 * n**3 + 182 * n**2 + 3088 * n + 1992) / 15
EXP -= (3 * n**4 + 142 * n**3 + 1731 * n**2 + 1736 * n + 126) / 6
COS = M * n * (n + 1) * (24 * n**3 + 746 * n**2 + 6574 * n + 4011) / 15
COS -= (6 * n**4 + 148 * n**3 + 942 * n**2 + 872 * n + 63) / 3


@pytest.mark.parametrize(
    ("net", "depth", "params"),
    [
        (Tun(n + 1), n + 1, 6 * n + 1),
        (Nrm(n), 2, 2 * n**2 + 4 * n + 1),
        (Phi(n), n + 1, 20 * n - 7),
        (Sqr(q, eps), S + 1, 72 * S - 47),
        (Prd(q, eps), M + 1, 600 * M - 503),
        (Pwr(n, q, eps), n * M + 1, POWER),
        (Pnm([x, y], q, eps, degree=n), n * M + 1, EXP),
        (Xpn(n, q, eps), n * M + 1, EXP),
        (Csn(n, q, eps), 2 * n * M + 1, COS),
        (Sne(n, q, eps), 2 * n * M + 1, COS),
        (E(n, N, h, q, eps), n * M + 1, EXP + N * (n**2 + 23 * n + 2)),
    ],
    ids=["Tun", "Nrm", "Phi", "Sqr", "Prd", "Pwr", "Pnm", "Xpn", "Csn", "Sne", "E"],
)
def test_size_formulas(net, depth, params):
    assert prove(sp.Eq(net.depth, depth) & sp.Eq(net.params, params), given=[n >= 1])
    assert prove(sp.Eq(net.params, params + 1), given=[n >= 1]).status == "refuted"


def test_the_power_written_by_hand():
    d = Pwr(n - 1, q, eps).depth
    step = Prd(q, eps) @ (Tun(d) | Pwr(n - 1)) @ Cpy(2, 1)
    assert prove(sp.Eq(step.depth, Pwr(n).depth) & sp.Eq(step.params, Pwr(n).params))
    assert prove(equivalent(step, Pwr(n)))
    longer = Prd(q, eps) @ (Tun(d + 1) | Pwr(n - 1)) @ Cpy(2, 1)
    assert prove(sp.Eq(longer.params, Pwr(n).params)).status == "refuted"


def test_a_tunnel_is_the_identity():
    assert prove(sp.Eq(Tun(n)(x), x))
    assert prove(sp.Eq(Tun(n).params, 6 * n - 5), given=[n >= 2])
    assert prove(sp.Eq(Tun(n).params, 6 * n - 5)).counterexample == {n: 1}


@pytest.mark.parametrize("error", [abs(Phi(k)(x) - x**2), Phi(k)(x) - Phi(k + 1)(x)])
def test_the_bounds_for_phi_are_sharp(error):
    bound = 4 ** -(k + 1)
    assert prove(error <= bound, (x, 0, 1))
    lowered = bound * (1 - R(1, 10**9))
    point = prove(error <= lowered, (x, 0, 1), given=[k >= 5]).counterexample
    assert point[k] >= 5 and error.subs(point) > lowered.subs(point)


@pytest.mark.parametrize(
    "claim",
    [
        Prd(q, eps).params <= 360 * q / (q - 2) * (lg(1 / eps) + q + 1) - 252,
        Prd(q, eps).depth <= q / (q - 2) * (lg(1 / eps) + q),
    ],
)
def test_the_sizes_of_a_product_need_a_small_eps(claim):
    assert prove(claim, given=[eps <= 1])
    point = prove(claim).counterexample
    assert point[q] > 2 and point[eps] > 1 and claim.subs(point) is sp.false


def test_a_value_on_a_whole_family_of_grids():
    accuracy = 5 / 4 ** (2 * m + 1)
    claim = sp.Eq(apply_to_symbols(Pwr(2, 3, accuracy), [R(1, 3)]), R(1, 9) - 4 * accuracy / 45)
    assert prove(claim, (m, 0, oo))
    # 2^k / 5 is 1/5 past an integer only for every fourth k.
    for count, status in ((4 * m, "proved"), (m + 3, "refuted")):
        error = apply_to_symbols(Phi(count), [R(1, 5)]) - R(1, 25)
        proof = prove(sp.Eq(error, R(4, 25) / 4**count), (m, 1, oo))
        assert proof.status == status


def test_induction_needs_its_first_case():
    i = sp.Symbol("i", integer=True)
    total = sp.Sum(2**i, (i, 0, m))
    assert prove(sp.Eq(total, 2 ** (m + 1) - 1), (m, 0, oo)).method == "induction on m"
    assert prove(sp.Eq(total, 2 ** (m + 1)), (m, 0, oo)).status == "refuted"


def test_integers_and_reals_differ():
    assert prove(m**2 >= m, (m, -oo, oo))
    assert prove(sp.ceiling(x) ** 2 >= sp.ceiling(x))
    assert prove(sp.ceiling(x) <= x).status == "refuted"
    assert prove(sp.Eq(Tun(n).depth, sp.floor(n)))  # A construction makes n whole.


def test_a_negative_base_stays_in_the_domain():
    proof = prove(x >= sp.floor(y) - 1000, (y, 1001, 1003), given=[x**y > 0, x**2 >= 9])
    assert not proof


def test_a_factorial_between_integers_stays_in_the_domain():
    proof = prove(x < 0, given=[sp.factorial(x) < 1])
    assert not proof and "ran out" not in proof.explain()


@pytest.mark.parametrize(
    ("claim", "ranges", "given"),
    [
        (Prd(q, eps).depth >= 5, [(q, 1, 2)], []),
        (Tun(n).depth >= 5, [(n, R(5, 4), R(7, 4))], []),
        (Tun(n).depth >= 5, [], [n > 3, n < 4]),
        (m >= 5, [], [sp.Eq(m**2, 2)]),
        (Phi(k)(x) >= 5, [(k, 1, 3)], [x > k, x < 1]),
    ],
)
def test_an_empty_domain_is_an_error(claim, ranges, given):
    with pytest.raises(NnalgError, match="empty"):
        prove(claim, *ranges, given=given)


@pytest.mark.parametrize(
    ("claim", "ranges", "place"),
    [
        (Tun(n).depth / (n - 37) ** 2 >= 0, [], "n = 37"),
        (sp.log(Tun(n).depth - 1) >= 0, [], "n = 1"),
        (Phi(k)(x) / (7 * x - 3) ** 2 >= 0, [(k, 1, 2), (x, 0, 1)], "x = (3/7|0.42857)"),
    ],
)
def test_an_undefined_claim_is_an_error_that_names_the_point(claim, ranges, place):
    with pytest.raises(NnalgError, match=place):
        prove(claim, *ranges)


def test_an_equivalence_keeps_to_its_ranges():
    claim = equivalent(Phi(k), Phi(k + 1))
    assert prove(claim, (x, 1, 2))
    assert R(1, 2) <= prove(claim, (x, R(1, 2), 2)).counterexample[x] <= 1
    # y only restricts k, so it is no input.
    assert prove(claim, given=[k + y <= 0]).status == "refuted"
    with pytest.raises(NnalgError, match="Dimensions 1 and 2"):
        prove(claim, (x, 1, 2), (y, 1, 2))


def test_a_claim_outside_the_methods_is_unknown():
    proof = prove(sp.binomial(2 * m, m) <= 4**m, (m, 0, oo))
    assert proof.status == "unknown"
    assert "binomial" in proof.explain()


def test_a_large_q_does_not_break_the_search():
    assert prove(sp.Eq(Pwr(1, q, eps)(x), Prd(q, eps)(x, 1)), (q, 99, 100))


def test_a_run_that_is_cut_short_says_how_far_it_got():
    with Clock(work=0.3):
        proof = prove(sp.binomial(m, 2) <= m**2, (m, 0, 90_000))
    assert proof.status == "unknown"
    assert "proved for each case up to m = " in proof.explain()
