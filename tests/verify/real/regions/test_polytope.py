import math
import random
from fractions import Fraction
from itertools import product

import numpy as np
import pytest
from flint import fmpq
from scipy.spatial import ConvexHull

from nnalg.verify.real.regions.polytope import Polytope


def cut_up(dimension, chance):
    """Small whole slopes send many planes through vertices and along earlier faces."""
    parts = [Polytope.of_box(((fmpq(-1), fmpq(2)),) * dimension)]
    for _ in range(5):
        *slopes, constant = (fmpq(chance.randint(-2, 2)) for _ in range(dimension + 1))
        heights = [part.heights(slopes, constant) for part in parts]
        parts = [
            own
            for part, values in zip(parts, heights, strict=True)
            for own in (part.cut(values) if min(values) < 0 < max(values) else [part])
        ]
    return parts


@pytest.mark.parametrize(("dimension", "seed"), list(product((2, 3, 4), range(3))))
def test_the_parts_tile_the_box(dimension, seed):
    chance = random.Random(seed)
    parts = cut_up(dimension, chance)
    assert len(parts) > 3
    for part in parts:
        hull = ConvexHull(np.array(part.vertices, float))
        assert float(part.volume) == pytest.approx(hull.volume)
    powers = tuple(chance.randint(0, 2) for _ in range(dimension))
    whole = math.prod(Fraction(2 ** (n + 1) - (-1) ** (n + 1), n + 1) for n in powers)
    assert sum(part.integral({powers: fmpq(1)}) for part in parts) == fmpq(
        *whole.as_integer_ratio()
    )


@pytest.mark.parametrize("seed", range(4))
def test_the_extremes_of_a_quadratic_are_attained_and_never_passed(seed):
    chance, dimension = random.Random(seed), 2 + seed % 2
    powers = [own for own in product(range(3), repeat=dimension) if sum(own) <= 2]
    terms = {own: fmpq(chance.randint(-3, 3)) for own in powers}

    def values(points):
        return sum(float(w) * (points**own).prod(axis=-1) for own, w in terms.items())

    for part in cut_up(dimension, chance)[:6]:
        (least, lowest), (most, highest) = part.extremes(terms)
        vertices = np.array(part.vertices, float)
        shares = np.random.default_rng(0).dirichlet([0.2] * len(vertices), 3000)
        seen, places = values(shares @ vertices), np.array([lowest, highest], float)
        assert float(least) - 1e-9 <= seen.min() and seen.max() <= float(most) + 1e-9
        assert values(places) == pytest.approx([float(least), float(most)])
        planes = ConvexHull(vertices).equations
        assert (places @ planes[:, :-1].T + planes[:, -1] <= 1e-9).all()
