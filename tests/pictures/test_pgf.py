"""Figures as LaTeX source."""

import re
import shutil
import subprocess

import pytest
import sympy as sp
from matplotlib.image import imread

from nnalg import Aff, Id, Mxm, NnalgError, Phi, draw, plot
from nnalg.pictures.diagrams.drawing import page
from nnalg.support import limits

x, y = sp.symbols("x y")
MARKUP = r"$x^2$ \undefined{a} 5% #1 _ & ~ -- <script> é ε"


def texts(path):
    found = re.findall(
        r"^\\nnalgtext\{(.*?)\}\{(.*?)\}.*?\[rgb\]\{.*?\}(.*)\}%$", path.read_text(), re.M
    )
    return {text: (float(across), float(up)) for across, up, text in found}


@pytest.mark.parametrize("suffix", ["tex", "pgf", "tikz"])
def test_the_source_has_the_layout_of_the_diagram(suffix, tmp_path):
    net = Id().named("first") | Id().named("second")
    draw(net, path := tmp_path / f"a.{suffix}")
    scene = page(net)
    for text in scene.texts:
        if text.text in ("first", "second"):
            across, baseline = texts(path)[text.text]
            assert across == pytest.approx(text.x, abs=0.3)
            assert baseline == pytest.approx(scene.height - text.y - 0.365 * text.size, abs=0.3)
    assert [*tmp_path.iterdir()] == [path]


def test_no_text_becomes_a_command(tmp_path):
    draw(Id().named(r"\input{a}%$_") @ Id().named("Шаг"), path := tmp_path / "a.tex")
    assert r"${\backslash}$input${\{}$a${\}}$\%{\char36}\_" in texts(path)
    assert path.read_bytes().isascii()


def test_a_heat_map_is_an_upright_image_beside_the_source(tmp_path):
    plot(Aff([[0, 1]], [0]), path=tmp_path / "a 5%.tex")
    (image,) = tmp_path.glob("*.png")
    assert f" {image.name}}}" in (tmp_path / "a 5%.tex").read_text()
    assert not set(image.name) & set(" %")
    red = imread(image)[..., 0]
    assert red[3, 9] > 0.9 > 0.4 > red[-4, 9]  # The largest values are yellow, and at the top.


def test_more_lines_than_tex_can_hold_are_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "PGF_PATHS", 10)
    with pytest.raises(NnalgError, match="pdf"):
        draw(Mxm(2), tmp_path / "a.tex", neurons=True)
    assert not [*tmp_path.iterdir()]


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex and pgf")
def test_latex_takes_the_source_at_the_given_width(tmp_path):
    (folder := tmp_path / "figures").mkdir()
    wording = {"title": MARKUP, "caption": "Шаг", "width": "345pt"}
    draw(Phi(2).named(MARKUP).iterate(3), folder / "a.tex", **wording)
    plot(Phi(2), (x, 0, 1), target=x**2, path=folder / "b.tex", **wording)
    plot(Mxm(2), (x, 0, 1), (y, 0, 1), target=x, path=folder / "c.tex", **wording)
    boxes = (
        rf"\sbox0{{\input{{figures/{f}}}}}\typeout{{wide \the\wd0}}\usebox0\par" for f in "abc"
    )
    (tmp_path / "paper.tex").write_text(
        rf"\documentclass{{article}}\usepackage{{pgf}}"
        rf"\begin{{document}}{' '.join(boxes)}\end{{document}}"
    )
    log = subprocess.check_output(["pdflatex", "-halt-on-error", "paper"], cwd=tmp_path, text=True)
    widths = [float(width) for width in re.findall(r"wide ([\d.]+)pt", log)]
    assert widths == pytest.approx([345] * 3, abs=0.05)
