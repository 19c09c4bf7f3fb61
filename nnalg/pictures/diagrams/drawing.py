"""`draw`: the most detailed diagram that fits on a page."""

import math

from nnalg.algebra.families.repetition import Repetition
from nnalg.algebra.leaf import Leaf
from nnalg.algebra.network import Network
from nnalg.algebra.parameters import read_count
from nnalg.pictures.canvas import Picture, produce
from nnalg.pictures.captions import Presentation, Wording, broken, read_presentation, worded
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
#: What a diagram keeps to if it can: with its margins, a little less than a sheet of paper.
PAPER_WIDTH = 550.0
_LEGIBLE = 0.8  # how far a diagram is shrunk to a given width before it is rearranged
_MOST_SQUEEZE = 1.35  # how much further, before less is opened
_NEURON_MARGINS = 32.0
_USUAL = Presentation()
_MOST_ROOM = Room(lanes=13, links=11, nesting=16, repeats=True)
_FEWEST_LANES, _FEWEST_LINKS = 4, 5
_MARGIN, _TITLE, _CAPTION = 10.0, 10.5, 8.0


def draw(
    net: Network,
    path: PathLike | None = None,
    *,
    levels: int | None = None,
    neurons: bool = False,
    title: Wording = True,
    caption: Wording = True,
    width: float | str | None = None,
) -> Picture:
    """The network's block diagram as a matplotlib figure, also written to `path` if one is given.

    `levels` is how many levels of definitions to open. By default an expression is drawn as it is
    written, and a lone construction, or a network of leaves alone, is opened once. With `neurons`,
    the picture shows every neuron and weight of a small network instead.

    `path` ends in .svg, .png or .pdf, or in .tex, .pgf or .tikz for LaTeX's `\\input`. `title` and
    `caption` are plain text, or False for none. `width` is in inches, or a length such as "12cm".
    """
    if neurons and levels is not None:
        raise NnalgError("A picture of the neurons has no levels. Ask for one or the other.")
    if levels is not None and not isinstance(levels := read_count(levels, "levels", 0), int):
        raise NnalgError(f"levels must be a number, not {brief(levels)}.")
    wanted = read_presentation(title, caption, width)
    return produce(net, path, lambda: render(page(net, levels, neurons, wanted)))


def page(
    net: Network, levels: int | None = None, neurons: bool = False, wanted: Presentation = _USUAL
) -> Scene:
    """The diagram with margins, a title and a caption."""
    given = None if wanted.width is None else 72 * wanted.width
    room = None if given is None else given / _LEGIBLE - 2 * _MARGIN
    is_closed = levels == 0 and net.prints_title
    remarks: list[str] = []
    if neurons:
        body = lay_out_neurons(net, room - _NEURON_MARGINS) if room else lay_out_neurons(net)
    else:
        if levels is None:
            levels = int(all(isinstance(p, Leaf) and p.title is None for p in net.parts))
            levels = 0 if isinstance(net, Repetition) else levels
        body, remarks = _fitted(Planner(net, levels, is_closed), room)
    title = worded(wanted.title, lambda: [] if is_closed else [net.title or ""])
    caption = worded(wanted.caption, lambda: [sizes_text(net), *remarks])
    if given is None:
        lines = [
            *(text_width(t, _TITLE) for t in title),
            *(text_width(t, _CAPTION) for t in caption),
        ]
        given = max(body.width, min(max(lines, default=0) + 1, PAPER_WIDTH)) + 2 * _MARGIN
    scale = min(1, given / (body.width + 2 * _MARGIN))
    scene = Scene(given / scale, _MARGIN, scale=scale)

    def write(lines: list[str], size: float, style: str) -> None:
        for line in broken(lines, size, given - 2 * _MARGIN):
            middle = scene.height + 0.6 * size / scale
            scene.texts.append(Text(scene.width / 2, middle, line, size / scale, style))
            scene.height += 1.6 * size / scale

    write(title, _TITLE, "ink")
    scene.height += 4 * bool(title)
    scene.include(body, (scene.width - body.width) / 2, scene.height)
    scene.height += body.height + _MARGIN
    write(caption, _CAPTION, "faint")
    return scene


def _fitted(planner: Planner, width: float | None) -> tuple[Scene, list[str]]:
    """Fold equal steps and wrap the row, which lose nothing. Then leave out repeated definitions,
    then lanes and links; then grow, unless a `width` is given; and only then open less."""
    room, paper, widest = _MOST_ROOM, width or PAPER_WIDTH, width or PAGE_WIDTH
    while True:
        try:
            scene = lay_out(row := planner.plan(room))
        except TooManyBoxes:
            scene = Scene(math.inf, math.inf)
        if (scene.width > paper or planner.has_short_rows) and not room.folds:
            room = room._replace(folds=True)
            continue
        if scene.width > paper and scene.height * scene.width / paper < PAGE_HEIGHT:
            wrapped = lay_out(row, paper)
            is_narrower = wrapped.width <= paper or (width and wrapped.width < scene.width)
            scene = wrapped if is_narrower and wrapped.height <= PAGE_HEIGHT else scene
        is_wide, is_tall = scene.width > widest, scene.height > PAGE_HEIGHT
        overflow = max(scene.width / widest, scene.height / PAGE_HEIGHT)
        if overflow > 1 and room.repeats:
            room = room._replace(repeats=False)
        elif is_tall and room.lanes > _FEWEST_LANES:
            room = room._replace(lanes=room.lanes - (2 if room.lanes > 7 else 1))
        elif is_wide and room.links > _FEWEST_LINKS:
            room = room._replace(links=room.links - 2)
        elif overflow > (_MOST_SQUEEZE if width else MOST_OVERFLOW) and room.nesting:
            room = room._replace(nesting=room.nesting - 1)
        else:
            return scene, sorted(planner.remarks)
