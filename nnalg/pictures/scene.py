"""Shapes on a page, in points, with y running down. Layouts make them; `render` paints them."""

from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple

from matplotlib.font_manager import FontProperties, get_font_names
from matplotlib.textpath import text_to_path

PagePoint = tuple[float, float]

_EAST_ASIAN = {
    "Noto Sans CJK JP", "Noto Sans CJK SC", "WenQuanYi Micro Hei", "Arial Unicode MS",
    "Hiragino Sans", "Microsoft YaHei", "Malgun Gothic",
}  # fmt: skip
#: The first comes with matplotlib, so that a layout fits on every machine. The others only give
#: the letters that it lacks.
FONTS = ["DejaVu Sans", *sorted(_EAST_ASIAN.intersection(get_font_names()))]
#: One for each activation in a picture of neurons.
NEURON_STYLES = [f"neuron {index}" for index in range(10)]


class Shape(NamedTuple):
    """A rectangle with round corners. `style` names its colours in `render`."""

    x: float
    y: float
    width: float
    height: float
    style: str


class Text(NamedTuple):
    """Plain text. `y` is the middle of its capitals, and `align` says where `x` is."""

    x: float
    y: float
    text: str
    size: float
    style: str = "ink"
    align: str = "center"


class Wire(NamedTuple):
    """A path through points: straight where they are level, and an S-curve between levels."""

    points: tuple[PagePoint, ...]
    is_wide: bool = False
    has_arrow: bool = True


class Edge(NamedTuple):
    """A weight between two neurons. `strength` runs from 0 to 1."""

    start: PagePoint
    end: PagePoint
    strength: float
    style: str


@dataclass
class Scene:
    width: float = 0
    height: float = 0
    shapes: list[Shape] = field(default_factory=list)
    texts: list[Text] = field(default_factory=list)
    wires: list[Wire] = field(default_factory=list)
    edges: list[Edge] = field(default_factory=list)
    #: The size of one of its points on paper.
    scale: float = 1

    def include(self, other: "Scene", right: float, down: float) -> None:
        """Add everything in another scene, moved by this much."""

        def moved(point: PagePoint) -> PagePoint:
            return point[0] + right, point[1] + down

        self.shapes += [s._replace(x=s.x + right, y=s.y + down) for s in other.shapes]
        self.texts += [t._replace(x=t.x + right, y=t.y + down) for t in other.texts]
        self.wires += [w._replace(points=tuple(map(moved, w.points))) for w in other.wires]
        self.edges += [e._replace(start=moved(e.start), end=moved(e.end)) for e in other.edges]


@lru_cache(maxsize=4096)
def text_width(text: str, size: float) -> float:
    font = FontProperties(family=FONTS, style="normal", weight="normal", size=size)
    return float(text_to_path.get_text_width_height_descent(text, font, ismath=False)[0])
