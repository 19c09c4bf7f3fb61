"""A figure as PGF source for LaTeX's `\\input`.

matplotlib's own PGF backend runs TeX to measure text. This one keeps the layout that the other
formats have, and lets the document set each text around the point that it is aligned to.
"""

import math
import unicodedata
from io import BytesIO
from typing import Any

import numpy as np
from matplotlib.backend_bases import RendererBase
from matplotlib.figure import Figure
from matplotlib.image import imsave
from matplotlib.path import Path

from nnalg.support import limits

_IMAGE_DPI = 300
_FAR = 5000.0  # points; TeX has no length beyond 16,384
_HEAD = r"""%% Written by nnalg. Needs \usepackage{pgf} or \usepackage{tikz}; then \input this file.
\begin{pgfpicture}%%
\pgfpathrectangle{\pgfpointorigin}{\pgfqpoint{%.2fbp}{%.2fbp}}\pgfusepath{use as bounding box}%%
\providecommand\nnalgfont{\sffamily}%%
\def\nnalgtext#1#2#3#4#5#6{\begin{pgfscope}\pgftransformshift{\pgfqpoint{#1bp}{#2bp}}%%
\pgftransformrotate{#3}\pgftransformscale{#4}%%
\pgftext[base,#5]{\normalfont\nnalgfont\fontsize{10}{12}\selectfont#6}\end{pgfscope}}%%
\edef\nnalgfolder{\ifx\CurrentFilePathUsed\empty\else\CurrentFilePathUsed/\fi}%%
"""
_MATH = dict(
    zip(
        "αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΣΦΨΩ·×≈≤≥∞→…⋮<>|\\{}",  # noqa: RUF001
        r"""\alpha \beta \gamma \delta \varepsilon \zeta \eta \theta \iota \kappa \lambda \mu \nu
        \xi \pi \rho \sigma \tau \upsilon \varphi \chi \psi \omega \Gamma \Delta \Theta \Lambda \Xi
        \Pi \Sigma \Phi \Psi \Omega \cdot \times \approx \le \ge \infty \to \ldots \vdots < > |
        \backslash \{ \}""".split(),  # noqa: SIM905
        strict=True,
    )
)
_MATH |= {"\N{MINUS SIGN}": "-"}
_MATH |= {raised: f"^{{{c}}}" for raised, c in zip("⁻⁰¹²³⁴⁵⁶⁷⁸⁹", "-0123456789", strict=True)}
# Only what every font encoding has. Braces keep pairs such as -- from becoming one sign.
_LETTERS = {
    **{c: c for c in map(chr, range(32, 127))},
    **{c: f"{{{c}}}" for c in "-`',"},
    **{c: f"\\{c}" for c in "#%&_ "},
    **{c: rf"{{\ttfamily\char{ord(c)}}}" for c in '"^~'},
    **{c: f"${{{sign}}}$" for c, sign in _MATH.items()},
    "$": r"{\char36}",
    "ß": r"{\ss}",
}
_ACCENTS = dict(zip("\u0300\u0301\u0302\u0303\u0308\u030c\u0327", "`'^~\"vc", strict=True))


def pgf_source(figure: Figure, stem: str) -> tuple[bytes, dict[str, bytes]]:
    """The source, and the PNG files that it includes, by names that start with `stem`."""
    width, height = 72 * figure.get_size_inches()
    renderer, dpi = _PgfRenderer(width, height, stem), figure.dpi
    figure.dpi = 72
    try:
        figure.draw(renderer)
    finally:
        figure.dpi = dpi
    body = "".join(f"{line}%\n" for line in [*renderer.lines, r"\end{pgfpicture}"])
    return (_HEAD % (width, height) + body).encode("ascii"), renderer.images


def _typeset(text: str) -> str | None:
    """LaTeX that prints exactly this text, or None if a standard font lacks one of its letters."""
    pieces = []
    for letter in text:
        spelt = unicodedata.normalize("NFD", letter)
        base, marks = spelt[0], spelt[1:]
        if letter in _LETTERS:
            pieces.append(_LETTERS[letter])
        elif base.isascii() and base.isalpha() and (accent := _ACCENTS.get(marks)):
            pieces.append(f"\\{accent}{{{base}}}")
        else:
            return None
    return "".join(pieces)


def _rgb(colour: Any) -> str:
    return ",".join(f"{channel:.3f}" for channel in colour[:3])


class _PgfRenderer(RendererBase):
    def __init__(self, width: float, height: float, stem: str) -> None:
        super().__init__()
        self._size, self._stem, self._paths = (width, height), stem, 0
        self.lines: list[str] = []
        self.images: dict[str, bytes] = {}

    def flipy(self) -> bool:
        return False

    def get_canvas_width_height(self) -> tuple[float, float]:
        return self._size

    def get_image_magnification(self) -> float:
        return _IMAGE_DPI / 72

    def draw_path(self, gc: Any, path: Any, transform: Any, rgbFace: Any = None) -> None:
        line, action, style = gc.get_rgb(), [], []
        if rgbFace is not None:
            opacity = gc.get_alpha() if gc.get_forced_alpha() else (*rgbFace, 1)[3]
            if opacity:
                action.append("fill")
                style.append(self._paint("fill", rgbFace, opacity))
        if gc.get_linewidth() and line[3]:
            action.append("stroke")
            style.append(self._paint("stroke", line, line[3]))
            style.append(rf"\pgfsetlinewidth{{{gc.get_linewidth():.2f}bp}}\pgfsetroundjoin")
            if dashes := gc.get_dashes()[1]:
                lengths = "".join(f"{{{length:.2f}bp}}" for length in dashes)
                style.append(rf"\pgfsetdash{{{lengths}}}{{0bp}}")
        elif action and not gc.get_antialiased():  # Else seams show between a colour bar's cells.
            action.append("stroke")
            style.append(self._paint("stroke", rgbFace, 1) + r"\pgfsetlinewidth{0.4bp}")
        if action and (segments := self._segments(path, transform, "fill" in action)):
            self._paths += 1
            limits.require(self._paths, limits.PGF_PATHS, "lines for TeX to draw", "Write a .pdf.")
            self._scope(gc, [*style, *segments, rf"\pgfusepathq{''.join(action)}"])

    def _paint(self, what: str, colour: Any, opacity: float) -> str:
        paint = rf"\definecolor{{nnalg}}{{rgb}}{{{_rgb(colour)}}}\pgfset{what}color{{nnalg}}"
        return paint + (rf"\pgfset{what}opacity{{{opacity:.2f}}}" if opacity < 1 else "")

    def _segments(self, path: Any, transform: Any, is_filled: bool) -> list[str]:
        names = {Path.MOVETO: "moveto", Path.LINETO: "lineto", Path.CURVE4: "curveto"}
        segments, last = [], np.zeros(2)
        clip = None if is_filled else (0, 0, *self._size)
        for points, code in path.iter_segments(transform, clip=clip):
            if code == Path.CURVE3:
                control, end = points[:2], points[2:]
                points = np.concatenate([(last + 2 * control) / 3, (end + 2 * control) / 3, end])
                code = Path.CURVE4
            last = points[-2:]
            lengths = "".join(f"{{{value:.2f}bp}}" for value in points.clip(-_FAR, _FAR))
            segments.append(
                rf"\pgfpathq{names[code]}{lengths}" if code in names else r"\pgfpathclose"
            )
        return segments

    def _scope(self, gc: Any, lines: list[str]) -> None:
        self.lines.append(r"\begin{pgfscope}")
        if (box := gc.get_clip_rectangle()) is not None:
            corners = "".join(
                rf"{{\pgfqpoint{{{x:.2f}bp}}{{{y:.2f}bp}}}}" for x, y in box.corners()[::3]
            )
            self.lines.append(rf"\pgfpathrectanglecorners{corners}\pgfusepathqclip")
        self.lines += [*lines, r"\end{pgfscope}"]

    def draw_image(self, gc: Any, x: float, y: float, im: Any, transform: Any = None) -> None:
        name, data = f"{self._stem}-img{len(self.images)}.png", BytesIO()
        imsave(data, np.ascontiguousarray(im[::-1]), format="png", origin="upper")
        self.images[name] = data.getvalue()
        height, width = (pixels * 72 / _IMAGE_DPI for pixels in im.shape[:2])
        size = f"width={width:.2f}bp,height={height:.2f}bp"
        place = rf"left,bottom,at=\pgfqpoint{{{x:.2f}bp}}{{{y:.2f}bp}}"
        self._scope(gc, [rf"\pgftext[{place}]{{\includegraphics[{size}]{{\nnalgfolder {name}}}}}"])

    def draw_text(
        self,
        gc: Any,
        x: float,
        y: float,
        s: str,
        prop: Any,
        angle: float,
        ismath: Any = False,
        mtext: Any = None,
    ) -> None:
        if ismath or (text := _typeset(s)) is None:
            super().draw_text(gc, x, y, s, prop, angle, ismath, mtext)  # as outlines
            return
        side = mtext.get_horizontalalignment() if mtext and not angle else "center"
        share = {"left": 0, "center": 0.5, "right": 1}[side]
        reach = share * self.get_text_width_height_descent(s, prop, False)[0]
        x, y = x + reach * math.cos(math.radians(angle)), y + reach * math.sin(math.radians(angle))
        numbers = "".join(f"{{{value:.2f}}}" for value in (x, y, angle, prop.get_size() / 10))
        coloured = rf"\color[rgb]{{{_rgb(gc.get_rgb())}}}{text}"
        self.lines.append(rf"\nnalgtext{numbers}{{{side.replace('center', '')}}}{{{coloured}}}")
