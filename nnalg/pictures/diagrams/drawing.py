"""`draw`: the most detailed diagram that fits on a page."""

import math

from nnalg.algebra.leaf import Leaf
from nnalg.algebra.network import Network
from nnalg.algebra.parameters import read_count
from nnalg.pictures.canvas import Picture, produce
from nnalg.pictures.diagrams.blocks import Planner, Room, TooManyBoxes
from nnalg.pictures.diagrams.layout import lay_out
from nnalg.pictures.diagrams.neurons import lay_out_neurons
from nnalg.pictures.diagrams.render import render
from nnalg.pictures.labels import sizes_text
from nnalg.pictures.scene import Scene, Text, text_width
from nnalg.support.errors import NnalgError, brief
from nnalg.support.files import PathLike

#: In points. At this size the names can still be read when the page is shrunk into a notebook.
PAGE_WIDTH, PAGE_HEIGHT = 1050.0, 760.0
MOST_OVERFLOW = 1.6  # how much larger it may grow for the sake of the levels that were asked for
_MOST_ROOM = Room(lanes=13, links=11, nesting=16, repeats=True)
_FEWEST_LANES, _FEWEST_LINKS = 4, 5
_MARGIN, _CAPTION = 10.0, 8.0


def draw(
    net: Network,
    path: PathLike | None = None,
    *,
    levels: int | None = None,
    neurons: bool = False,
) -> Picture:
    """The network's block diagram as a matplotlib figure, also written to `path` if one is given.

    `levels` is how many levels of definitions to open. By default an expression is drawn as it is
    written, and a lone construction, or a network of leaves alone, is opened once. With `neurons`,
    the picture shows every neuron and weight of a small network instead. `path` ends in .svg, .png
    or .pdf.
    """
    if neurons and levels is not None:
        raise NnalgError("A picture of the neurons has no levels. Ask for one or the other.")
    if levels is not None and not isinstance(levels := read_count(levels, "levels", 0), int):
        raise NnalgError(f"levels must be a number, not {brief(levels)}.")
    return produce(net, path, lambda: render(page(net, levels, neurons)))


def page(net: Network, levels: int | None = None, neurons: bool = False) -> Scene:
    """The diagram with margins and a caption."""
    if levels is None:
        levels = 1 if all(isinstance(part, Leaf) for part in net.parts) else 0
    body, remarks = (lay_out_neurons(net), []) if neurons else _fitted(net, levels)
    lines = [line for line in (sizes_text(net), *remarks) if line]
    width = max([body.width, *(text_width(line, _CAPTION) for line in lines)]) + 2 * _MARGIN
    scene = Scene(width, body.height + 2 * _MARGIN + 4)
    scene.include(body, (width - body.width) / 2, _MARGIN)
    for line in lines:
        scene.texts.append(Text(width / 2, scene.height, line, _CAPTION, "faint"))
        scene.height += 13
    return scene


def _fitted(net: Network, levels: int) -> tuple[Scene, list[str]]:
    """Leave out repeated definitions, then lanes and links; then grow; and only then open less."""
    planner, room = Planner(net, levels), _MOST_ROOM
    while True:
        try:
            scene = lay_out(planner.plan(room))
        except TooManyBoxes:
            scene = Scene(math.inf, math.inf)
        is_wide, is_tall = scene.width > PAGE_WIDTH, scene.height > PAGE_HEIGHT
        overflow = max(scene.width / PAGE_WIDTH, scene.height / PAGE_HEIGHT)
        if overflow > 1 and room.repeats:
            room = room._replace(repeats=False)
        elif is_tall and room.lanes > _FEWEST_LANES:
            room = room._replace(lanes=room.lanes - (2 if room.lanes > 7 else 1))
        elif is_wide and room.links > _FEWEST_LINKS:
            room = room._replace(links=room.links - 2)
        elif overflow > MOST_OVERFLOW and room.nesting:
            room = room._replace(nesting=room.nesting - 1)
        else:
            return scene, sorted(planner.remarks)
