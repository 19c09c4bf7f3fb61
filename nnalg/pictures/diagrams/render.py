"""Painting a scene with matplotlib."""

from itertools import pairwise
from typing import Any

from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import to_rgba
from matplotlib.patches import Ellipse, FancyBboxPatch, Patch, PathPatch, Polygon
from matplotlib.path import Path

from nnalg.pictures.canvas import BLUE, FAINT, INK, ORANGE, PLAIN, Picture, new_picture
from nnalg.pictures.scene import NEURON_STYLES, Edge, Scene, Shape, Text, Wire

_WIRE = "#4a5766"
_ARROW = 5.0
_CAPITAL_HEIGHT = 0.73
_FRAMES, _LINES, _BOXES, _TEXTS = range(4)
# The fill, the outline and the radius of the corners, which a circle does not have.
_SHAPES: dict[str, tuple[str, str, float | None]] = {
    "named": ("#dbe9f8", BLUE, 3.5),
    "wiring": ("#f1f3f5", "#8793a0", 3.5),
    "padding": ("white", "#8793a0", 3.5),
    "folded": ("white", INK, 3.5),
    "affine": ("#fdf0d9", "#c58a1e", 3.5),
    "factor": ("#fdf0d9", "#c58a1e", 12),
    "layers": ("#e0f2e6", "#35895a", 3.5),
    "frame": (BLUE + "08", "#9dbbdb", 6),
    "repeat": ("#7a5aa60d", "#7a5aa6", 6),
    "own": ("#ece4f6", "#7a5aa6", 3.5),
    "unknown": ("white", "#7a5aa6", 3.5),
    "connector": ("white", _WIRE, 12),
    "bar": (_WIRE, _WIRE, 1.5),
    "terminal": ("#f1f3f5", _WIRE, None),
}
_NEURON_COLOURS = [
    ("#e0f2e6", "#35895a"), ("#fbe3b5", "#c58a1e"), ("#d9c9ee", "#7a5aa6"), ("#f6c9d5", "#b83d5e"),
    ("#b9e6ec", "#1c9aa8"),
]  # fmt: skip
# Circles and squares take turns, so that two activations differ in black and white too.
_SHAPES |= {
    style: (*_NEURON_COLOURS[index % 5], 0.5 if index % 2 else None)
    for index, style in enumerate(NEURON_STYLES)
}
_COLOURS = {
    "ink": INK,
    "faint": FAINT,
    "title": BLUE,
    "positive": BLUE,
    "negative": ORANGE,
    "other": "#7a5aa6",
}


def render(scene: Scene) -> Picture:
    picture = new_picture(scene.scale * scene.width / 72, scene.scale * scene.height / 72)
    axes = picture.add_axes((0, 0, 1, 1), xlim=(0, scene.width), ylim=(scene.height, 0))
    axes.set_axis_off()
    for shape in scene.shapes:
        _shape(axes, shape, scene.scale)
    for wire in scene.wires:
        _wire(axes, wire, scene.scale)
    _edges(axes, scene.edges, scene.scale)
    for text in scene.texts:
        _text(axes, text, scene.scale)
    return picture


def _shape(axes: Axes, shape: Shape, scale: float) -> None:
    fill, outline, radius = _SHAPES[shape.style]
    x, y, width, height, _ = shape
    patch: Patch
    if radius is None:
        patch = Ellipse((x + width / 2, y + height / 2), width, height)
    else:
        corners = f"round,pad=0,rounding_size={min(radius, width / 2, height / 2)}"
        patch = FancyBboxPatch((x, y), width, height, boxstyle=corners)
    patch.set(
        facecolor=fill,
        edgecolor=outline,
        linewidth=0.8 * scale,
        linestyle=(0, (4, 2.5)) if shape.style == "padding" else "solid",
        zorder=_FRAMES if shape.style in ("frame", "repeat") else _BOXES,
        clip_on=False,
    )
    axes.add_artist(patch)


def _wire(axes: Axes, wire: Wire, scale: float) -> None:
    tip, level = wire.points[-1]
    points = [*wire.points[:-1], (tip - (_ARROW if wire.has_arrow else 0), level)]
    vertices, codes = [points[0]], [Path.MOVETO]
    for (left, start), (right, end) in pairwise(points):
        middle = (left + right) / 2
        bend = [] if start == end else [(middle, start), (middle, end)]
        vertices += [*bend, (right, end)]
        codes += [Path.CURVE4] * 3 if bend else [Path.LINETO]
    style: dict[str, Any] = {"color": _WIRE, "zorder": _LINES, "clip_on": False, "snap": False}
    width, spread = (1.6, 2.9) if wire.is_wide else (0.8, 2.2)
    axes.add_artist(PathPatch(Path(vertices, codes), fill=False, linewidth=width * scale, **style))
    if wire.has_arrow:
        back = tip - _ARROW - 0.4
        corners = [(tip - 0.4, level), (back, level - spread), (back, level + spread)]
        axes.add_artist(Polygon(corners, linewidth=0, **style))


def _edges(axes: Axes, edges: list[Edge], scale: float) -> None:
    edges = sorted(edges, key=lambda edge: edge.strength)
    lines = LineCollection(
        [(edge.start, edge.end) for edge in edges],
        colors=[to_rgba(_COLOURS[edge.style], 0.25 + 0.65 * edge.strength) for edge in edges],
        linewidths=[scale * (0.25 + 1.35 * edge.strength) for edge in edges],
        zorder=_LINES,
    )
    axes.add_collection(lines, autolim=False)


def _text(axes: Axes, text: Text, scale: float) -> None:
    is_on_a_line = text.style in ("positive", "negative", "other")
    axes.text(
        text.x,
        text.y + _CAPITAL_HEIGHT * text.size / 2,
        text.text,
        color=_COLOURS[text.style],
        fontsize=text.size * scale,
        fontweight="normal",
        fontstyle="normal",
        horizontalalignment=text.align,
        verticalalignment="baseline",
        bbox={"boxstyle": "round,pad=0.15", "color": "white"} if is_on_a_line else None,
        zorder=_TEXTS,
        **PLAIN,
    )
