"""Names, families, repetitions and unknown networks in diagrams."""

import operator
from functools import reduce

import pytest
import sympy as sp

from nnalg import (
    Act,
    Aff,
    Compose,
    Id,
    Leaf,
    NetworkSymbol,
    Prd,
    Pwr,
    Sqr,
    Stack,
    Sum,
    Xpn,
    draw,
    family,
    parse,
    plot,
)
from nnalg.pictures.diagrams.drawing import page
from tests.pictures.diagrams.test_diagrams import TIMES, assert_clean, shown, words

n, d = sp.symbols("n d", integer=True, positive=True)
i = sp.Symbol("i")
F, A = NetworkSymbol("F", d, d), NetworkSymbol("A", d, d, depth=1)
A4_INCHES = 8.27
tent = Leaf([([[1], [1]], [0, -0.5]), ([[2, -4]], [0])]).named("tent")
step = Id() + Sqr(3, 0.01) / 4
different_steps = [Id(2) + (Prd(3, 0.01) & Aff([[1, k]], [0])) / 4 for k in range(4)]


@family({1: tent})
def saw(n):
    return tent @ saw(n - 1)


def chained(steps):
    return reduce(operator.matmul, steps)


def test_a_name_is_one_box_until_it_is_opened():
    net = step.named("step") @ tent
    assert shown(net) == ["tent", "step"]
    assert shown(net, 1)[1] == {"step": shown(step)}


def test_equal_networks_keep_their_own_names():
    a, b = (step @ step).named("a"), (step @ step).named("b")
    assert shown(a @ b) == ["b", "a"]
    assert shown(a | b) == [(["a"], ["b"])]
    assert shown((step.named("a") + Id()) | (step.named("b") + Id()))[0][1][1][0] == ["b"]
    assert {"a", "b", f"repeat {TIMES}9"} <= set(words(page(chained([a, b] * 9))))


def test_the_name_of_the_whole_is_the_title_or_the_only_box():
    assert words(page(step.named("step"))) == ["step", *words(page(step))]
    assert words(closed := page(step.named("step"), 0)).count("step") == len(closed.shapes) == 1


def test_a_program_names_its_bindings_and_calls():
    net = parse(
        'def step(h) = Id() - h*Act(1)\nt = Symbol("t")\nfirst = step(1/2)\n'
        "net = step(t) @ step(1/4) @ first"
    )
    assert shown(net) == ["first", "step(1/4)", "step"]
    assert "step" not in str(net)
    assert plot(net.subs(t=1)).get_suptitle() == "net = step @ step(1/4) @ first"


def test_a_member_is_named_with_all_its_numbers():
    @family({1: lambda scale: scale * Act(1)})
    def scaled(n, scale):
        return Act(1) @ scaled(n - 1, scale)

    assert shown(scaled(2, 3) @ scaled(2, 0.5)) == ["scaled(2, 1/2)", "scaled(2, 3)"]


def test_plots_and_latex_show_names():
    assert plot(saw(2) @ tent).get_suptitle() == "saw(2) @ tent"
    assert sp.latex(saw(2) @ tent) == r"\mathrm{saw(2)} \bullet \mathrm{tent}"
    assert r"\mathrm{saw(3)} = \mathrm{tent} \bullet \mathrm{saw(2)}" in saw(3)._repr_latex_()


def test_a_family_opens_into_its_equation_and_says_where_that_holds():
    assert shown(saw(n), 1) == [{"saw(n)": ["saw(n \N{MINUS SIGN} 1)", "tent"]}]
    assert "saw is opened for n ≥ 2" in words(page(saw(n)))
    assert "6·n + 1 parameters" in " ".join(words(page(saw(n))))
    assert not any("opened for" in text for text in words(page(saw(n + 1))))


@pytest.mark.parametrize(
    ("net", "mark", "inside"),
    [
        (tent.iterate(10**12), f"repeat {TIMES}1,000,000,000,000", "tent"),
        ((Id(d) + F / n).iterate(n), f"repeat {TIMES}n", "F"),
        (Compose(Id(d) + F[i], (i, 1, n)), f"repeat {TIMES}n, i = n, …, 1", "F"),
        (Sum(F @ A[i], (i, 1, n)), f"sum {TIMES}n, i = 1, …, n", "A"),
        (Stack(Id(i), (i, 1, n)), f"stack {TIMES}n, i = 1, …, n", "Id"),
        (Xpn(n), f"sum {TIMES}(n + 1), i = 0, …, n", "Pwr"),
    ],
    ids=range(6),
)
def test_a_repetition_is_one_box_with_its_count(net, mark, inside):
    assert_clean(scene := page(net))
    assert words(scene).count(mark) == words(scene).count(inside) == 1


@pytest.mark.parametrize("levels", [None, 1])
@pytest.mark.parametrize("name", [None, "step"])
@pytest.mark.parametrize("form", ["iterate", "equal", "different"])
def test_four_euler_steps_fit_a_page_with_nothing_left_out(form, name, levels):
    steps = different_steps if form == "different" else [step] * 4
    steps = [one.named(name) if name else one for one in steps]
    net = steps[0].iterate(4) if form == "iterate" else chained(steps)
    levels = levels if name else None
    assert_clean(scene := page(net, levels))
    assert scene.width / 72 < A4_INCHES and scene.scale == 1
    opened = "step" if name and not levels else "Sum"
    assert words(scene).count(opened) == (1 if f"repeat {TIMES}4" in words(scene) else 4)


@pytest.mark.parametrize("inches", [3.3, 4.8, 6.5])
@pytest.mark.parametrize(
    "net", [chained([step] * 4), chained(different_steps), Pwr(3, 3, 0.01)], ids=range(3)
)
def test_a_diagram_stays_legible_at_a_given_width(net, inches):
    picture = draw(net, width=inches)
    assert picture.get_figwidth() == pytest.approx(inches)
    assert min(text.get_fontsize() for text in picture.axes[0].texts) >= (5 if inches > 4 else 4)
