"""Figures that need no display and no pyplot, and writing them to files."""

import re
from collections.abc import Callable
from io import BytesIO
from threading import Lock
from typing import Any

import matplotlib
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine

from nnalg.algebra.network import Network
from nnalg.pictures.pgf import pgf_source
from nnalg.pictures.scene import FONTS
from nnalg.support.errors import NnalgError, brief
from nnalg.support.files import PathLike, read_path, write_atomically

INK, FAINT = "#1d2733", "#5d6b7a"
BLUE, ORANGE = "#2268b2", "#d9661f"
#: Keywords that make matplotlib take text as it stands, whatever the user's settings are.
PLAIN: dict[str, Any] = {"parse_math": False, "usetex": False, "fontfamily": FONTS}

_PNG_DPI = 192  # two pixels for each of a web page's
# Without dates and random ids, the same picture gives the same file.
_METADATA: dict[str, Any] = {"svg": {"Date": None}, "png": {}, "pdf": {"CreationDate": None}}
_FOR_LATEX = ("tex", "pgf", "tikz")
_FILE_SETTINGS: dict[Any, Any] = {"svg.hashsalt": "nnalg", "pdf.fonttype": 42, "savefig.bbox": None}
_SAVING = Lock()  # matplotlib keeps its settings for the whole process.


class Picture(Figure):
    """A figure that pyplot does not know of. A notebook shows it once, as the value of a cell."""

    def encoded(self, kind: str) -> bytes:
        data = BytesIO()
        with _SAVING, matplotlib.rc_context(_FILE_SETTINGS):
            self.savefig(
                data, format=kind, dpi=_PNG_DPI, facecolor="auto", metadata=_METADATA[kind]
            )
        return data.getvalue()

    def save(self, path: PathLike) -> None:
        """Write the figure as `draw` and `plot` do. The heat maps of LaTeX source go beside it."""
        if (kind := _kind(path)) not in _FOR_LATEX:
            return write_atomically(path, self.encoded(kind))
        file = read_path(path)
        # TeX must be able to read the images' names, and two names must stay two.
        stem = re.sub(r"[^A-Za-z0-9_-]", lambda other: f"+{ord(other[0]):x}+", file.stem)
        source, images = pgf_source(self, stem)
        write_atomically(path, source)
        for name, image in images.items():
            write_atomically(file.with_name(name), image)

    def _repr_png_(self) -> tuple[bytes, dict[str, int]]:
        return self.encoded("png"), {"width": round(self.get_figwidth() * _PNG_DPI / 2)}


def new_picture(width: float, height: float, is_plot: bool = False) -> Picture:
    """An empty white figure. Its size is in inches."""
    layout: Any = ConstrainedLayoutEngine(h_pad=0.08, w_pad=0.1) if is_plot else "none"
    picture = Picture(figsize=(width, height), facecolor="white", layout=layout)
    FigureCanvasAgg(picture)
    return picture


def produce(net: Any, path: Any, make: Callable[[], Picture]) -> Picture:
    """Check the network and the file's name, and only then make the picture and write it."""
    if not isinstance(net, Network):
        raise NnalgError(
            f"A picture needs a network, not {brief(net)}. For text or a file, use parse or load."
        )
    if path is None:
        return make()
    _kind(path)
    picture = make()
    picture.save(path)
    return picture


def _kind(path: PathLike) -> str:
    kind = read_path(path).suffix[1:].lower()
    if kind not in (*_METADATA, *_FOR_LATEX):
        raise NnalgError(
            "A picture's file name must end in .svg, .png or .pdf, or for LaTeX source in .tex, "
            f".pgf or .tikz, unlike {brief(path, 200)}."
        )
    return kind
