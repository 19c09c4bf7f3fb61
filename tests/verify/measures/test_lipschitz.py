import math

import numpy as np
import pytest
import sympy as sp
from sympy import Piecewise, Rational, exp, oo, pi, sin, sqrt

from nnalg import Act, Aff, Id, Leaf, Mxm, NnalgError, Nrm, Phi, Prd, Pwr, Sqr, lipschitz, pieces
from nnalg.support.clock import Clock
from tests.verify.measures.plain_networks import Plain

x, y, n = sp.symbols("x y n")
UNIT, X, Y = (x, 0, 1), (x, -1, 1), (y, -1, 1)
DUALS = {1: np.inf, 2: 2, oo: 1}
TANH = Leaf([([[1]], [0]), ([[1]], [0])], "tanh")


def assert_tight(found, value, slack=0):
    assert found.lower <= value * (1 + slack) and value * (1 - slack) <= found.upper
    assert found.upper <= 1.01 * found.lower and found.reason is None


@pytest.mark.parametrize("k", [1, 3, 30, 70])
def test_phi_costs_no_more_for_a_billion_pieces(k):
    for net in (Phi(k), Leaf(Phi(k).lower(exact=True))):
        with Clock(work=0.5):
            assert_tight(lipschitz(net, UNIT), 2 - Rational(1, 2**k))
            assert_tight(lipschitz(net, UNIT, target=x**2), Rational(1, 2**k))


@pytest.mark.parametrize(
    ("net", "ranges", "options", "value"),
    [
        (Act(1), [(x, -1, 0)], {}, 0),
        (Id() - Act(1), [UNIT], {}, 0),
        (Id(2), [X, Y], {"norm": oo}, 1),
        (Nrm(2), [X, Y], {"norm": 2}, sqrt(2)),
        (Nrm(2), [X, Y], {"norm": math.inf}, 2),
        (Aff([[1, 5]], [0]), [X, (y, pi, pi)], {}, 1),
        (Aff([[1, 5]], [0]), [(x, 0, 0), (y, 2, 2)], {}, 0),
        (Mxm(8), [(s, -1, 1) for s in sp.symbols("x:8")], {"norm": oo}, 1),
        (Phi(30), [(x, -3, Rational(1, 2))], {}, 1 - Rational(1, 2**30)),
        (Phi(30), [(x, 1, 2)], {}, 1),
        (Phi(3), [UNIT], {"target": Phi(4)}, Rational(1, 16)),
        (Id(), [(x, 0, pi)], {"target": sin(x)}, 2),
        (Id() & Act(1), [X], {"target": [x, 3 * x]}, 3),
        (0 * Id(), [UNIT], {"target": x ** Rational(3, 2)}, Rational(3, 2)),
        (Id(), [X], {"target": Piecewise((x, x > 0), (exp(x) - 1, True))}, 1 - exp(-1)),
        (TANH, [(x, 1, 2)], {}, sp.cosh(1) ** -2),
        (TANH @ Act(1), [(x, -1, 0)], {}, 0),
        (Act(1) @ TANH, [(x, -1, 0)], {}, 0),
        (Id() + TANH, [X], {}, 2),
    ],
)
def test_closed_forms(net, ranges, options, value):
    with Clock(work=2):
        found = lipschitz(net, *ranges, **options)
    assert_tight(found, value)
    assert all(low <= found.witness[symbol] <= high for symbol, low, high in ranges)


@pytest.mark.parametrize("net", [Sqr(3, 0.01), Sqr(4, 0.1), Pwr(3, 3, 0.5)], ids=str)
def test_against_the_exact_pieces(net):
    lines = pieces(net, -1, 2)
    assert_tight(lipschitz(net, (x, -1, 2)), max(abs(slope) for _, _, slope, _ in lines))
    errors = (abs(slope - 2 * end) for *ends, slope, _ in lines for end in ends)
    assert_tight(lipschitz(net, (x, -1, 2), target=x**2), max(errors))


@pytest.mark.parametrize("norm", [1, 2, oo])
def test_the_error_of_a_fine_product_is_as_steep_as_its_grid_is_wide(norm):
    net = Prd(3, 1e-9)
    step = pieces(net @ Aff([[1], [1]], [0, 0]), 0, Rational(1, 10**4))[0][1] * 2
    with Clock(work=0.5):
        assert_tight(lipschitz(net, X, Y, target=x * y, norm=norm), step)


@pytest.mark.parametrize("seed", range(9))
def test_against_every_pattern_of_neurons(seed):
    plain, norm = Plain(seed, [1 + seed % 3, 4, 3, 2], whole=seed > 2), [1, 2, oo][seed // 3]
    slopes = np.array([affine[:, :-1] for _, affine in plain.linear_regions()])
    with Clock(work=3):
        found = lipschitz(plain.net, *plain.ranges, norm=norm)
    assert_tight(found, np.linalg.norm(slopes, DUALS[norm], axis=2).max(), slack=1e-12)


@pytest.mark.parametrize("kinds", ["tanh", "relu tanh", "leaky_relu softplus sigmoid"])
@pytest.mark.parametrize(("norm", "widths"), [(1, [1, 3, 3, 1]), (2, [2, 8, 7, 2])])
def test_smooth_and_mixed_layers_against_their_jacobians(kinds, norm, widths):
    plain = Plain(len(kinds), widths, kinds)

    def steepest(points):
        return np.linalg.norm(plain.at(points)[1], DUALS[norm], axis=1).max()

    with Clock(work=4):
        found = lipschitz(plain.net, *plain.ranges, norm=norm)
    assert steepest(plain.grid()) <= found.upper <= 1.01 * found.lower
    assert steepest(np.array([list(found.witness.values())], float)) >= found.lower * (1 - 1e-6)


def test_with_many_inputs_the_norms_of_the_layers_cap_the_bound():
    plain = Plain(0, [40, 20, 20, 1], "relu tanh")
    product = math.prod(np.linalg.norm(weights, 2) for weights, _ in plain.layers)
    with Clock(work=0.3):
        found = lipschitz(plain.net, *plain.ranges, norm=2)
    assert found.lower > 0 and product <= found.upper <= 1.01 * product
    assert "ran out" in found.reason


def test_an_unbounded_slope_is_named():
    found = lipschitz(Id(), UNIT, target=sqrt(x))
    assert found.lower > 1e6 and found.upper == math.inf and "unbounded" in str(found)


@pytest.mark.parametrize(
    ("net", "ranges", "options", "message"),
    [
        (Id(), [X], {"norm": 3}, "1, 2 or oo"),
        (Id(), [X], {"norm": True}, "1, 2 or oo"),
        (Id(), [X], {"norm": np.ones(2)}, "1, 2 or oo"),
        (Id(), [X], {"timeout": 0}, "timeout"),
        (Id(), [X], {"target": math.sin}, "Python function"),
        (Id(), [X], {"target": sp.sign(x)}, "jump"),
        (Id(), [UNIT], {"target": sp.Heaviside(x)}, "jump"),
        (Id(), [X], {"target": 1 / x}, "undefined at x = 0"),
        (Id(), [X], {"target": sp.floor(x)}, "cannot be bounded"),
        (Id(), [X, Y], {}, "^Dimensions 1 and 2"),
        (Id(), [(x, 0, oo)], {}, "finite"),
        (Id(), [(x, 0, 1 + 1j)], {}, "rectangle"),
        (sp.I * Id(), [X], {}, "complex"),
        (Phi(n), [X], {}, "n"),
        (x, [X], {}, "takes a network"),
    ],
)
def test_bad_input(net, ranges, options, message):
    with pytest.raises(NnalgError, match=message):
        lipschitz(net, *ranges, **options)


def test_a_slope_past_the_floats_has_its_reason():
    found = lipschitz(Aff(10**400, 0), UNIT)
    assert found.upper == math.inf and "too large" in found.reason
