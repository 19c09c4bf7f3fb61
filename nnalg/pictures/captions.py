"""What the user asks of a figure as a whole: its title, its caption and its width."""

import re
from collections.abc import Callable, Sequence
from numbers import Real
from typing import Any, NamedTuple

from nnalg.pictures.labels import printable
from nnalg.pictures.scene import text_width
from nnalg.support import limits
from nnalg.support.errors import NnalgError, brief

#: Text of one's own, True for the usual text, or False, None or "" for none.
Wording = str | bool | None

_IN_AN_INCH = {"in": 1, "": 1, "cm": 2.54, "mm": 25.4, "pt": 72.27, "bp": 72}
_LENGTH = re.compile(rf"\s*([0-9]+\.?[0-9]*)\s*({'|'.join(_IN_AN_INCH)})\s*")


class Presentation(NamedTuple):
    title: Wording = True
    caption: Wording = True
    #: In inches, or None for the figure's natural width.
    width: float | None = None


def read_presentation(title: Any, caption: Any, width: Any) -> Presentation:
    for role, wording in {"title": title, "caption": caption}.items():
        if not isinstance(wording, Wording):
            raise NnalgError(f"A {role} is text, or False for none, not {brief(wording)}.")
        limits.require(len(str(wording)), limits.CAPTION_LENGTH, f"characters in a {role}")
    return Presentation(title, caption, None if width is None else _inches(width))


def _inches(width: Any) -> float:
    inches: Any = width
    if isinstance(width, str) and (length := _LENGTH.fullmatch(width)):
        inches = float(length[1]) / _IN_AN_INCH[length[2]]
    least, most = limits.FIGURE_INCHES
    is_number = isinstance(inches, Real)
    if not (is_number and least <= inches <= most):
        raise NnalgError(
            f"A figure's width is from {least} to {most} inches, not {brief(width)}. Give a number "
            "of inches, or a length such as 12cm or 345pt, which LaTeX prints for \\the\\textwidth."
        )
    return float(inches)


def worded(wording: Wording, usual: Callable[[], Sequence[str]]) -> list[str]:
    """The lines of a title or a caption."""
    lines = usual() if wording is True else (wording or "").expandtabs(1).splitlines()
    return [printable(line, limits.CAPTION_LENGTH) for line in lines if line.strip()]


def broken(lines: Sequence[str], size: float, width: float) -> list[str]:
    """The lines, broken to this width in points: at a space, or else within a word."""
    pieces = []
    for line in lines:
        while (full := text_width(line, size)) > width and len(line) > 1:
            end = max(1, int(len(line) * width / full))
            while end > 1 and text_width(line[:end], size) > width:
                end -= 1
            end = space if (space := line.rfind(" ", 0, end + 1)) > 0 else end
            pieces.append(line[:end].rstrip(" ·"))
            line = line[end:].lstrip(" ·")
        pieces.append(line)
    return pieces
