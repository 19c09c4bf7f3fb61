"""Placing the blocks of a diagram. Values flow from left to right.

Each block is laid out around its own axis, y = 0. A box grows as tall as it must for the wires
of its neighbours to meet it straight.
"""

import math
from dataclasses import dataclass, field
from itertools import pairwise
from typing import NamedTuple

from nnalg.algebra.parameters import bare
from nnalg.pictures.diagrams.blocks import BlockRow, DiagramBox, Frame, Gap, Lanes, Repeat
from nnalg.pictures.labels import Label, count_text
from nnalg.pictures.scene import PagePoint, Scene, Shape, Text, Wire, text_width
from nnalg.scalars.numbers import Size

_NAME, _TITLE, _SMALL = 10.5, 9.5, 7.0  # font sizes
_HALF_BOX, _BOX_MARGIN = 12.5, 7.0
_WIRE, _BEND = 22.0, 30.0  # the length of a straight wire, and the extra for a curved one
_LANE_GAP, _LINE_GAP = 8.0, 14.0
_CONNECTOR = 44.0  # with its wire
_FRAME_MARGIN, _FRAME_TITLE = 8.0, 20.0


class _Port(NamedTuple):
    x: float
    y: float
    size: Size


@dataclass
class _Placed:
    width: float
    top: float
    bottom: float
    inputs: list[_Port]
    outputs: list[_Port]
    scene: Scene = field(default_factory=Scene)
    #: Whether lanes are left out on that side, so that its ports do not show every value.
    hides_inputs: bool = False
    hides_outputs: bool = False


def lay_out(row: BlockRow, width: float = math.inf) -> Scene:
    """The diagram with its input and output wires, with its top left corner at (0, 0).

    A row that is wider than `width` continues on further lines.
    """
    whole = _with_ends(_wrapped(row, width - 2 * _WIRE))
    scene = Scene(whole.width, whole.bottom - whole.top)
    scene.include(whole.scene, 0, -whole.top)
    return scene


def _with_ends(body: _Placed) -> _Placed:
    before = _Placed(0, 0, 0, [], [port._replace(x=0) for port in body.inputs])
    after = _Placed(0, 0, 0, [port._replace(x=0) for port in body.outputs], [])
    return _joined([before, body, after])


def _wrapped(row: BlockRow, width: float) -> _Placed:
    if len(row) == 1 and isinstance(row[0], Frame):
        return _frame(row[0], width)
    if len(row) == 1 and isinstance(row[0], Repeat):
        return _repeat(row[0], width)
    lines: list[_Placed] = []
    start: BlockRow = []
    while (rest := _row([*start, *row])).width > width and len(row) > 1:
        count = _line_length(start, row, width)
        before, after = row[count - 1 : count + 1]
        if not isinstance(before, Lanes | Frame):
            size = before.outputs
        elif not isinstance(after, Lanes | Frame):
            size = after.inputs
        elif (end := _row([before])).hides_outputs:
            break
        else:
            size = sum(port.size for port in end.outputs)
        connector = DiagramBox(Label(chr(ord("a") + len(lines) % 26)), size, size, "connector")
        lines.append(_row([*start, *row[:count], connector]))
        start, row = [connector], row[count:]
    lines.append(rest)
    first = lines[0]
    whole = _Placed(max(line.width for line in lines), first.top, first.top - _LINE_GAP, [], [])
    for line in lines:
        down = whole.bottom + _LINE_GAP - line.top
        whole.scene.include(line.scene, 0, down)
        whole.bottom, whole.outputs = down + line.bottom, _moved(line.outputs, 0, down)
    whole.inputs = first.inputs
    whole.hides_inputs, whole.hides_outputs = first.hides_inputs, rest.hides_outputs
    return whole


def _line_length(start: BlockRow, row: BlockRow, width: float) -> int:
    """How many blocks go on a line. It ends between two boxes, if it can, and not at lanes."""
    ends = [1]
    while (
        ends[-1] + 1 < len(row) and _row([*start, *row[: ends[-1] + 1]]).width + _CONNECTOR <= width
    ):
        ends.append(ends[-1] + 1)
    return max(
        ends,
        key=lambda end: (
            sum(not isinstance(b, Lanes | Frame) for b in row[end - 1 : end + 1]),
            end,
        ),
    )


def _row(row: BlockRow, widths: list[float] | None = None) -> _Placed:
    placed = [_block(block, widths[index] if widths else 0) for index, block in enumerate(row)]
    for index, block in enumerate(row):
        if isinstance(block, DiagramBox | Gap):
            before = placed[index - 1].outputs if index else []
            after = placed[index + 1].inputs if row[index + 1 :] else []
            levels = [0, *(port.y for port in (*before, *after))]
            placed[index] = _flat(block, placed[index].width, min(levels), max(levels))
    return _joined(placed, [isinstance(block, DiagramBox | Gap) for block in row])


def _block(block: DiagramBox | Gap | Lanes | Frame | Repeat, width: float) -> _Placed:
    if isinstance(block, Lanes):
        return _lanes(block)
    if isinstance(block, Frame):
        return _frame(block)
    if isinstance(block, Repeat):
        return _repeat(block)
    return _flat(block, max(width, _flat_width(block)), 0, 0)


def _flat_width(block: DiagramBox | Gap) -> float:
    if isinstance(block, Gap):
        return text_width(_more(block), _SMALL) + _BOX_MARGIN
    size = _TITLE if block.style == "factor" else _NAME
    return max(block.label.width(size), text_width(block.note, _SMALL)) + 2 * _BOX_MARGIN


def _flat(block: DiagramBox | Gap, width: float, highest: float, lowest: float) -> _Placed:
    """A box, or the dots for a gap in a row, that takes wires between these two levels."""
    scene, middle = Scene(), (highest + lowest) / 2
    half = _HALF_BOX + (4 if isinstance(block, Gap) or block.note else 0)
    top, bottom = highest - half, lowest + half
    if isinstance(block, Gap):
        scene.texts.append(Text(width / 2, middle, "· · ·", _NAME + 2))
        scene.texts.append(Text(width / 2, middle + 10, _more(block), _SMALL, "faint"))
    else:
        size = _TITLE if block.style == "factor" else _NAME
        left = (width - block.label.width(size)) / 2
        scene.shapes.append(Shape(0, top, width, bottom - top, block.style))
        scene.texts += block.label.texts(left, middle - (5 if block.note else 0), size)
        if block.note:
            scene.texts.append(Text(width / 2, middle + 9.5, block.note, _SMALL, "faint"))
    inputs, outputs = [_Port(0, 0, block.inputs)], [_Port(width, 0, block.outputs)]
    return _Placed(width, top, bottom, inputs, outputs, scene)


def _more(gap: Gap) -> str:
    return f"{gap.left_out:,} more"


def _lanes(lanes: Lanes) -> _Placed:
    rows = [row for row in lanes.rows if not isinstance(row, Gap)]
    widths = _column_widths(rows)
    placed = [_lane_gap(r) if isinstance(r, Gap) else _row(r, widths) for r in lanes.rows]
    axes = [0.0]
    for above, below in pairwise(placed):
        axes.append(axes[-1] + above.bottom + _LANE_GAP - below.top)
    axes = [axis - axes[-1] / 2 for axis in axes]
    width = max(lane.width for lane in placed)
    narrowest = min(lane.width for lane in placed if lane.inputs)
    whole = _Placed(width, axes[0] + placed[0].top, axes[-1] + placed[-1].bottom, [], [])
    for lane, axis in zip(placed, axes, strict=True):
        left = 0 if lane.inputs else max(0, narrowest - lane.width) / 2
        whole.scene.include(lane.scene, left, axis)
        whole.inputs += _moved(lane.inputs, left, axis)
        whole.outputs += _moved(lane.outputs, left, axis)
        whole.hides_inputs |= lane.hides_inputs
        whole.hides_outputs |= lane.hides_outputs
    return whole


def _column_widths(rows: list[BlockRow]) -> list[float]:
    """Boxes at the same place in their lanes get the same width, so that they line up."""
    columns = [[row[i] for row in rows if row[i:]] for i in range(max(map(len, rows)))]
    return [
        max((_flat_width(b) for b in c if isinstance(b, DiagramBox)), default=0) for c in columns
    ]


def _lane_gap(gap: Gap) -> _Placed:
    width = 13 + text_width(_more(gap), _SMALL + 1)
    texts = [
        Text(0, 0, "⋮", _NAME + 2, "ink", "left"),
        Text(width, 0, _more(gap), 8, "faint", "right"),
    ]
    return _Placed(width + 2, -6, 6, [], [], Scene(texts=texts), True, True)


def _repeat(repeat: Repeat, room: float = math.inf) -> _Placed:
    """The wires inside are those of one part, and the wires outside those of all together."""
    inner = _with_ends(_wrapped(repeat.row, room - 2 * (_WIRE + _FRAME_MARGIN)))
    placed = _framed(inner, repeat.label, "repeat")
    inputs, outputs = [_Port(0, 0, repeat.inputs)], [_Port(placed.width, 0, repeat.outputs)]
    return _Placed(placed.width, placed.top, placed.bottom, inputs, outputs, placed.scene)


def _frame(frame: Frame, room: float = math.inf) -> _Placed:
    return _framed(_wrapped(frame.row, room - 2 * _FRAME_MARGIN), frame.label, "frame")


def _framed(inner: _Placed, label: Label, style: str) -> _Placed:
    width = max(inner.width, label.width(_TITLE)) + 2 * _FRAME_MARGIN
    left = (width - inner.width) / 2
    top, bottom = inner.top - _FRAME_TITLE - 3, inner.bottom + _FRAME_MARGIN
    scene = Scene(shapes=[Shape(0, top, width, bottom - top, style)])
    scene.texts += label.texts(_FRAME_MARGIN, top + 11.5, _TITLE, "title")
    scene.include(inner.scene, left, 0)
    inputs, outputs = _moved(inner.inputs, left, 0), _moved(inner.outputs, left, 0)
    return _Placed(
        width, top, bottom, inputs, outputs, scene, inner.hides_inputs, inner.hides_outputs
    )


def _moved(ports: list[_Port], right: float, down: float) -> list[_Port]:
    return [port._replace(x=port.x + right, y=port.y + down) for port in ports]


def _joined(blocks: list[_Placed], are_flat: list[bool] | None = None) -> _Placed:
    """Blocks in a row, wired together. Without `are_flat`, their ports already face each other."""
    first, last = blocks[0], blocks[-1]
    top, bottom = min(b.top for b in blocks), max(b.bottom for b in blocks)
    row = _Placed(first.width, top, bottom, first.inputs, first.outputs)
    row.hides_inputs, row.hides_outputs = first.hides_inputs, last.hides_outputs
    row.scene.include(first.scene, 0, 0)
    for index, (before, block) in enumerate(pairwise(blocks)):
        sources, sinks = row.outputs, block.inputs
        if are_flat and are_flat[index] and not are_flat[index + 1]:
            sources = [sink._replace(x=row.width) for sink in sinks]
        elif are_flat and are_flat[index + 1]:
            sinks = [source._replace(x=0) for source in sources]
        is_level = [(p.y, p.size) for p in sources] == [(p.y, p.size) for p in sinks]
        is_direct = are_flat is None or any(are_flat[index : index + 2])
        is_whole = is_direct or not (before.hides_outputs or block.hides_inputs)
        links = _links(sources, sinks) if is_whole else None
        sizes = [size for _, _, size in links] if links else [port.size for port in sources]
        straight = max(_WIRE, 12 + max(text_width(count_text(size), _SMALL) for size in sizes))
        gap = straight if is_level and links else straight + _BEND
        sinks = _moved(sinks, row.width + gap, 0)
        if links:
            _wire(row.scene, sources, sinks, links, row.width, straight, gap)
        else:
            _bus(row.scene, sources, sinks, row.width, straight)
        row.scene.include(block.scene, row.width + gap, 0)
        row.outputs = _moved(block.outputs, row.width + gap, 0)
        row.width += gap + block.width
    return row


def _links(sources: list[_Port], sinks: list[_Port]) -> list[tuple[int, int, Size]] | None:
    """How many values go from which source to which sink; None if symbols leave that open."""
    links, source, sink = [], 0, 0
    unsent, unfilled = [bare(p.size) for p in sources], [bare(p.size) for p in sinks]
    while source < len(sources) and sink < len(sinks):
        surplus = bare(unsent[source] - unfilled[sink])
        if isinstance(surplus, int):
            sink_is_smaller = surplus > 0
        elif len(sources) == source + 1 or len(sinks) == sink + 1:
            sink_is_smaller = len(sources) == source + 1
        else:
            return None
        size = unfilled[sink] if sink_is_smaller else unsent[source]
        links.append((source, sink, size))
        unsent[source], unfilled[sink] = bare(unsent[source] - size), bare(unfilled[sink] - size)
        source, sink = source + (unsent[source] == 0), sink + (unfilled[sink] == 0)
    return links


def _wire(
    scene: Scene,
    sources: list[_Port],
    sinks: list[_Port],
    links: list[tuple[int, int, Size]],
    edge: float,
    straight: float,
    gap: float,
) -> None:
    """Wires across the gap that starts at `edge`. A wire's size stands where it runs alone."""
    for source, sink, size in links:
        start, end = sources[source], sinks[sink]
        is_split = sum(link[0] == source for link in links) > 1
        is_merged = sum(link[1] == sink for link in links) > 1
        bend = edge + (6 if is_split else straight - 6)
        points = ((start.x, start.y), (bend, start.y), (bend + gap - straight, end.y), end[:2])
        scene.wires.append(Wire(points, size != 1))
        if is_split and is_merged:
            place = (bend + _BEND / 2 + 6, (start.y + end.y) / 2)
        elif is_split:
            place = (edge + gap - straight / 2, end.y)
        else:
            place = (edge + straight / 2 - 2, start.y)
        _size(scene, place, size)


def _bus(scene: Scene, sources: list[_Port], sinks: list[_Port], edge: float, reach: float) -> None:
    """A bar that gathers all values and deals them out again, where not every lane is shown."""
    bar, levels = edge + reach, [port.y for port in (*sources, *sinks)]
    scene.shapes.append(Shape(bar - 1.5, min(levels) - 5, 3, max(levels) - min(levels) + 10, "bar"))
    for port in sources:
        scene.wires.append(Wire((port[:2], (bar, port.y)), port.size != 1, has_arrow=False))
        _size(scene, (edge + reach / 2, port.y), port.size)
    for port in sinks:
        scene.wires.append(Wire(((bar, port.y), port[:2]), port.size != 1))
        _size(scene, (bar + _BEND / 2 - 2, port.y), port.size)


def _size(scene: Scene, place: PagePoint, size: Size) -> None:
    scene.texts.append(Text(place[0], place[1] - 5.5, count_text(size), _SMALL, "faint"))
