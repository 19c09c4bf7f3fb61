"""Block diagrams: what they show, and that nothing in them collides."""

import operator
from functools import reduce
from itertools import combinations, pairwise
from random import Random

import numpy as np
import pytest
import sympy as sp

from nnalg import MC, Aff, Cpy, E, Id, Leaf, Mxm, NnalgError, Phi, Prd, Pwr, Sne, Tun, Xpn, draw
from nnalg.pictures.diagrams import drawing
from nnalg.pictures.diagrams.blocks import DiagramBox, Frame, Lanes, Planner, Room
from nnalg.pictures.diagrams.drawing import page
from nnalg.pictures.scene import text_width
from tests.trees import random_tree

n = sp.Symbol("n")
TIMES = "\N{MULTIPLICATION SIGN}"
AMPLE = Room(lanes=99, links=99, nesting=99, repeats=True)


def shown(net, levels=0):
    """The plan as nested lists of names with their subscripts."""

    def names(block):
        if isinstance(block, Lanes):
            return tuple([*map(names, row)] for row in block.rows)
        name = f"{block.label.name} {block.label.below}".strip()
        return {name: [*map(names, block.row)]} if isinstance(block, Frame) else name

    return [*map(names, Planner(net, levels).plan(AMPLE))]


def words(scene):
    return [text.text for text in scene.texts]


def boxes(scene):
    return [
        (s.x, s.y, s.x + s.width, s.y + s.height)
        for s in scene.shapes
        if s.style not in ("frame", "repeat", "bar")
    ]


def extent(text):
    width = text_width(text.text, text.size)
    left = text.x - width * {"left": 0, "center": 0.5, "right": 1}[text.align]
    return left, text.y - 0.36 * text.size, left + width, text.y + 0.36 * text.size


def overlap(a, b):
    return min(a[2], b[2]) - max(a[0], b[0]) > 0.01 and min(a[3], b[3]) - max(a[1], b[1]) > 0.01


def contains(outer, inner):
    return all(outer[i] <= inner[i] and inner[i + 2] <= outer[i + 2] for i in (0, 1))


def assert_clean(scene):
    solid, texts = boxes(scene), [*map(extent, scene.texts)]
    assert all(contains((0, 0, scene.width, scene.height), part) for part in solid + texts)
    assert not any(overlap(*pair) for pair in combinations(solid, 2))
    assert not any(overlap(*pair) for pair in combinations(texts, 2))
    assert all(contains(box, text) for box in solid for text in texts if overlap(box, text))
    for wire in scene.wires:
        for (left, start), (right, end) in pairwise(wire.points):
            span = (left, min(start, end) - 0.1, right, max(start, end) + 0.1)
            assert not any(overlap(span, box) for box in solid)
    loose_ends = [
        (left, top)
        for left, top, right, bottom in solid
        for edge, end in ((left, -1), (right, 0))
        if not any(
            abs(x - edge) < 1e-6 and top < y < bottom
            for x, y in (wire.points[end] for wire in scene.wires)
        )
    ]
    assert loose_ends == [(s.x, s.y) for s in scene.shapes if s.style == "connector"]


def test_a_power_opens_into_its_definition_in_the_order_in_which_it_runs():
    power = Pwr(3, 3, 0.01)
    inside = ["Cpy 2, 1", (["Tun 29"], ["Pwr 2"]), "Prd"]
    assert shown(power) == ["Pwr 3"]
    assert shown(power, 1) == [{"Pwr 3": inside}]
    assert shown(Prd(3, 0.01) @ (Tun(29) | Pwr(2)) @ Cpy(2, 1)) == inside


def test_a_factor_that_is_a_sum_has_brackets():
    assert shown((1 + 2j) * Id())[-1] == f"{TIMES} (1 + 2·i)"


def test_each_level_opens_one_more_power():
    for levels in range(4):
        assert words(page(Pwr(5, 3, 0.01), levels)).count("Pwr") == levels + 1


def test_a_sum_shows_its_copy_its_padding_and_its_adder():
    assert shown(Phi(3) + Id()) == ["Cpy 2, 1", (["Φ 3"], ["Id 1", "Tun 3"]), "Sum 2, 1"]


def test_a_factor_stands_on_the_side_that_it_scales():
    assert shown(2 * Mxm(2).scale_input(3)) == [f"{TIMES} 3", "Mxm", f"{TIMES} 2"]


def test_the_exponential_of_degree_ten_shows_every_term():
    scene = page(Xpn(10, 3, 1e-6))
    assert words(scene).count("Pwr") == 11
    assert f"{TIMES} 1/3628800" in words(scene)
    assert "depth 341" in words(scene)[-1] and "13,421,521 parameters" in words(scene)[-1]
    assert scene.width <= drawing.PAGE_WIDTH and scene.height <= drawing.PAGE_HEIGHT


def test_what_is_left_out_is_counted():
    for net, name, count in [
        (Xpn(200, 3, 0.1), "Pwr", 201),
        (reduce(operator.matmul, [Tun(k) for k in range(2, 502)]), "Tun", 500),
    ]:
        texts = words(page(net))
        (more,) = (int(text.split()[0]) for text in texts if text.endswith(" more"))
        assert texts.count(name) + more == count


@pytest.mark.parametrize(
    ("net", "levels", "reason"),
    [
        (Cpy(n, 1), 1, "depends on a symbol"),
        (Xpn(50_000, 3, 0.1), 1, "too large"),
        (Pwr(2000, 3, 0.1), 50, "do not fit"),
        (Pwr(3, 3, 0.01), 4, "opened once"),
    ],
)
def test_the_caption_says_why_a_box_stays_closed(net, levels, reason):
    assert any(reason in text for text in words(page(net, levels)))


def test_a_network_of_leaves_shows_its_layers_by_default():
    leaf = Leaf([(np.ones((5, 2)), np.ones(5)), (np.ones((3, 5)), np.ones(3))], activation="tanh")
    for net in (leaf, leaf @ Aff(np.eye(2), [1, 2])):
        assert {f"5{TIMES}2", "then tanh", f"3{TIMES}5"} <= set(words(page(net)))


@pytest.mark.parametrize("levels", [0, 1, 2, 4])
@pytest.mark.parametrize(
    "net",
    [
        Pwr(3, 3, 0.01),
        Xpn(10, 3, 1e-6),
        Sne(2, 2.7, 0.01),
        E(2, 4, 0.25, 3, 0.1),
        Mxm(7),
        Mxm(1000),
        MC([0, 1, 2, 3], [0, 1, 0, 2], 2),
        Phi(40),
        Xpn(3),
        Mxm(n),
        (Mxm(n) | Id(n)) @ (Id(n) | Tun(3, n)),
    ],
    ids=lambda net: net.outline(30),
)
def test_the_catalogue_is_drawn_cleanly_on_a_page(net, levels):
    scene = page(net, levels)
    assert_clean(scene)
    assert scene.width <= drawing.MOST_OVERFLOW * drawing.PAGE_WIDTH + 20
    assert scene.height <= drawing.MOST_OVERFLOW * drawing.PAGE_HEIGHT + 80


def dimensions(row):
    """A row's inputs and outputs, checking that each block takes what the one before gives."""

    def of(block):
        if isinstance(block, Lanes):
            return tuple(map(sum, zip(*map(dimensions, block.rows), strict=True)))
        return (
            (block.inputs, block.outputs)
            if isinstance(block, DiagramBox)
            else dimensions(block.row)
        )

    ends = [*map(of, row)]
    assert all(before[1] == after[0] for before, after in pairwise(ends))
    return ends[0][0], ends[-1][1]


@pytest.mark.parametrize("seed", range(60))
def test_random_expressions_are_drawn_cleanly_with_the_right_dimensions(seed):
    net, weights = random_tree(Random(seed))
    expected = weights[0][0].shape[1], weights[-1][0].shape[0]
    assert dimensions(Planner(net, seed % 2).plan(AMPLE)) == expected
    assert_clean(page(net, seed % 3))


@pytest.mark.parametrize("levels", [-1, 1.5, "2", n])
def test_bad_levels_are_refused(levels):
    with pytest.raises(NnalgError, match="levels"):
        draw(Id(), levels=levels)
