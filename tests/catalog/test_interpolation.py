import random
from fractions import Fraction
from itertools import combinations

import pytest
import sympy as sp

from nnalg import NnalgError
from nnalg.catalog.interpolation import interpolant, one_layer_form
from nnalg.formats.csv.samples import read_samples


@pytest.fixture
def samples_of(tmp_path):
    def read(rows):
        (path := tmp_path / "s.csv").write_text("\n".join(",".join(map(str, r)) for r in rows))
        return read_samples(path)[0]

    return read


def steepest(rows):
    rows = [[Fraction(str(entry)) for entry in row] for row in rows]
    return max(
        abs(a[-1] - b[-1]) / sum(abs(p - q) for p, q in zip(a[:-1], b[:-1], strict=True))
        for a, b in combinations(rows, 2)
    )


@pytest.mark.parametrize("inputs", [1, 2, 3])
@pytest.mark.parametrize("offset", [0, 10**9])
@pytest.mark.parametrize("seed", range(2))
def test_the_constant_is_the_smallest_rounded_up(inputs, offset, seed, samples_of, monkeypatch):
    monkeypatch.setattr("nnalg.catalog.interpolation._PAIRS_AT_ONCE", 100)
    draw = random.Random(seed)
    rows = [[offset + draw.uniform(-1, 1) for _ in range(inputs + 1)] for _ in range(25)]
    net = interpolant(samples_of(rows))
    assert 1 <= net.arguments[1] / sp.S(steepest(rows)) <= 1 + sp.Rational(1, 10**11)
    for *point, value in ([sp.Rational(str(entry)) for entry in row] for row in rows):
        assert net.exact(*point) == value


def test_ties_and_near_ties_are_decided_exactly(samples_of):
    plane = [[f"0.{i}", f"0.{j}", f"{3 * i + j}e-1"] for i in range(10) for j in range(10)]
    assert interpolant(samples_of(plane)).arguments[1] == 3
    plane[55][2] = "2." + "0" * 30 + "1"
    assert interpolant(samples_of(plane)).arguments[1] == sp.Rational("3.00000000001")


def test_points_that_floats_cannot_tell_apart(samples_of):
    rows = [[1, 0, 0], ["1." + "0" * 29 + "1", 0, 1], [5, 5, 0]]
    assert interpolant(samples_of(rows)).arguments[1] == 10**30


@pytest.mark.parametrize("rows", [[[2, 5]], [[2, 5], [2, 5.0], [3, 5]], [[0, 0, 5], [1, 1, 5]]])
def test_constant_samples(rows, samples_of):
    net = interpolant(samples_of(rows))
    assert net.arguments[1] == 0
    assert net.exact(*[9] * net.input_dim) == 5


@pytest.mark.parametrize("rows", [[[0, 0], [5, 1], [3, 1]], [[0, 0, 0], [5, 5, 1], [1, 2, 1]]])
def test_a_given_constant_must_fit(rows, samples_of):
    samples = samples_of(rows)
    assert interpolant(samples, sp.Rational(1, 3)).arguments[1] == sp.Rational(1, 3)
    with pytest.raises(NnalgError, match=r"rows 1 and 3 need 0\.333333333334"):
        interpolant(samples, sp.Rational("0.333"))


def test_bad_samples(samples_of):
    with pytest.raises(NnalgError, match="rows 1 and 3 give two values"):
        samples_of([[1, 2], [2, 2], [1.0, 3]])
    with pytest.raises(NnalgError, match="one column"):
        samples_of([[1], [2]])


@pytest.mark.parametrize("seed", range(8))
def test_the_one_layer_form_is_the_same_function(seed, samples_of):
    draw = random.Random(seed)
    samples = samples_of([[x, draw.randint(0, 3)] for x in draw.sample(range(12), seed + 1)])
    for given in (None, sp.Integer(7)):
        net = interpolant(samples, given)
        small = one_layer_form(samples, net.arguments[1])
        assert (small.depth, small.neurons <= 2 * (seed + 1)) == (2, True)
        points = [sp.Rational(k, 7) for k in range(-14, 98)]
        assert small.exact(points).tolist() == net.exact(points).tolist()
