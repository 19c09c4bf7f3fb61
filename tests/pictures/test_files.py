"""Picture files, and users' text in them."""

import subprocess
import sys
from xml.etree import ElementTree

import matplotlib
import pytest
import sympy as sp
from matplotlib.figure import Figure
from matplotlib.image import imread
from matplotlib.text import Text

from nnalg import Aff, Id, Mxm, NnalgError, Phi, Pwr, draw, plot
from nnalg.pictures.labels import scalar_text

NAMES = [r"$\frac$", "$x^2$", "_hidden", "<b>&--></b>", "a*b-I", "pi"]


@pytest.mark.parametrize("make", [draw, plot])
def test_the_suffix_chooses_the_format(make, tmp_path):
    for name in ("a.svg", "a.PNG", "a.pdf"):
        assert isinstance(make(Phi(2), path=tmp_path / name), Figure)
    assert ElementTree.parse(tmp_path / "a.svg").getroot().tag.endswith("svg")
    assert imread(tmp_path / "a.PNG").std() > 0.02
    assert (tmp_path / "a.pdf").read_bytes().startswith(b"%PDF")


@pytest.mark.parametrize("kind", ["svg", "png", "pdf"])
def test_the_same_diagram_gives_the_same_bytes(kind):
    assert draw(Pwr(2, 3, 0.1)).encoded(kind) == draw(Pwr(2, 3, 0.1)).encoded(kind)


@pytest.mark.parametrize("make", [draw, plot])
def test_bad_arguments_write_nothing(make, tmp_path):
    for net, name, message in [
        (Id(), "a.jpg", "must end in .svg, .png or .pdf"),
        (Id(), "missing/a.svg", "folder does not exist"),
        ("Id(1)", "a.svg", "needs a network"),
    ]:
        with pytest.raises(NnalgError, match=message):
            make(net, path=tmp_path / name)
    assert not list(tmp_path.iterdir())


def test_a_failure_leaves_an_existing_file_whole(tmp_path):
    (path := tmp_path / "a.svg").write_text("old")
    with pytest.raises(NnalgError):
        plot(Mxm(3), path=path)
    assert path.read_text() == "old"


@pytest.mark.parametrize("name", NAMES)
def test_a_name_stays_text(name):
    s, t = sp.Symbol(name), sp.Symbol("t")
    for picture, places in [
        (draw(s * Aff(1, s + 1)), 2),
        (plot(Id(), (s, 0, 1), target=s / 2), 3),
        (plot(Mxm(2), (s, 0, 1), (t, 0, 1), target=s / 2), 5),
    ]:
        tags = {node.tag for node in ElementTree.fromstring(picture.encoded("svg")).iter()}
        assert not any(tag.endswith("}b") for tag in tags)
        texts = [text for text in picture.findobj(Text) if name in text.get_text()]
        assert len(texts) >= places
        assert not any(text.get_parse_math() for text in texts)


def test_a_control_character_does_not_break_an_svg_file():
    picture = draw(sp.Symbol("a\x00\nb") * Id())
    ElementTree.fromstring(picture.encoded("svg"))
    assert any("a??b" in text.get_text() for text in picture.findobj(Text))


def test_operators_are_respelt_and_names_are_not():
    assert scalar_text(sp.pi * sp.Symbol("pi*I") ** 2 + sp.Symbol("eps")) == "ε + π·pi*I²"


def test_a_dark_style_does_not_hide_the_picture():
    expected = draw(Phi(2)).encoded("png")
    with matplotlib.rc_context({"figure.facecolor": "black", "savefig.facecolor": "black"}):
        assert draw(Phi(2)).encoded("png") == expected


def test_a_notebook_gets_a_png_and_pyplot_is_never_loaded():
    code = (
        "import sys, nnalg; data, _ = nnalg.draw(nnalg.Id())._repr_png_();"
        "print(data[1:4].decode(), 'matplotlib.pyplot' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "PNG False\n"
