"""A figure's title, caption and width."""

import re

import pytest
from matplotlib.text import Text

from nnalg import NnalgError, Phi, draw, plot
from nnalg.cli import main

NET = Phi(2).named("square")
both = pytest.mark.parametrize("make", [draw, plot])


def written(picture):
    return [text for text in picture.findobj(Text) if text.get_text() and text.get_visible()]


def words(picture):
    return " ".join(text.get_text() for text in written(picture))


@both
def test_the_title_and_the_caption_are_set_or_dropped(make):
    options = {"target": Phi(3)} if make is plot else {}
    usual = words(make(NET, **options))
    assert "square" in usual and re.search("depth|largest error", usual)
    own = make(NET, title="$a_$ 5%", caption=r"<script>\b", **options)
    assert "$a_$ 5%" in words(own) and r"<script>\b" in words(own)
    for picture in [own, *(make(NET, title=no, caption=no, **options) for no in (False, None, ""))]:
        assert not re.search("square|depth|largest error", words(picture))


@both
def test_long_text_is_broken_into_lines_that_fit(make):
    picture = make(NET, title="W" * 80, caption="word " * 60, width=3)
    picture.draw_without_rendering()
    assert words(picture).count("W") == 80 and words(picture).count("word") == 60
    for text in written(picture):
        if text.get_text().startswith(("W", "word")):
            assert all(picture.bbox.contains(*p) for p in text.get_window_extent().corners())


@pytest.mark.parametrize("command", ["draw", "plot"])
def test_the_command_writes_a_pdf_of_the_text_width_with_its_fonts(command, tmp_path):
    out = tmp_path / "a.pdf"
    with pytest.raises(SystemExit) as stop:
        main([command, "Phi(2)", str(out), "--width", "345pt", "--title", "T", "--caption", ""])
    assert not stop.value.code
    width = re.search(rb"/MediaBox \[ 0 0 (\S+)", data := out.read_bytes())[1]
    assert float(width) == pytest.approx(345 * 72 / 72.27)
    assert b"/FontFile2" in data and b"/Type3" not in data


@pytest.mark.parametrize(
    ("width", "inches"), [("12.7cm", 5), ("127 mm", 5), ("4", 4), ("288bp", 4)]
)
def test_a_width_has_a_unit(width, inches):
    assert draw(NET, width=width).get_figwidth() == pytest.approx(inches)


@both
@pytest.mark.parametrize(
    "options",
    [
        *({"width": width} for width in (0, 345, True, float("nan"), r"\textwidth", "3em", 1j)),
        {"title": 3},
        {"caption": "a" * 1001},
    ],
)
def test_bad_options_are_refused(make, options):
    with pytest.raises(NnalgError, match=next(iter(options))):
        make(NET, **options)
