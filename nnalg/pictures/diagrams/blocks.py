"""What a block diagram shows: which definitions are open, and what is left out for lack of room."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple, TypeAlias, TypeVar

from nnalg.algebra.construction import Adder, Construction, Cpy
from nnalg.algebra.leaf import Leaf
from nnalg.algebra.network import Network
from nnalg.algebra.nodes import Compose, Scale, Stack, Sum
from nnalg.algebra.parameters import bare
from nnalg.catalog import Act, Id, Phi, Tun
from nnalg.passes.text.latex import affine_notation, notation
from nnalg.pictures.labels import Label, activation_text, printable, scalar_text
from nnalg.scalars.numbers import Size
from nnalg.support import limits
from nnalg.support.errors import LimitError, NnalgError

T = TypeVar("T")


class DiagramBox(NamedTuple):
    label: Label
    inputs: Size
    outputs: Size
    style: str
    note: str = ""


class Gap(NamedTuple):
    """Parts of a row, or lanes, that are left out."""

    left_out: int
    inputs: Size = None
    outputs: Size = None


class Lanes(NamedTuple):
    """Rows side by side, from the first at the top."""

    rows: list[BlockRow | Gap]


class Frame(NamedTuple):
    """An opened definition."""

    label: Label
    row: BlockRow


#: Blocks in the order in which they run.
BlockRow: TypeAlias = "list[DiagramBox | Gap | Lanes | Frame]"


class Room(NamedTuple):
    """How much a diagram may show."""

    lanes: int
    links: int  # blocks in a row
    nesting: int
    #: Whether a definition that is open in one place is opened again elsewhere.
    repeats: bool


class TooManyBoxes(Exception):
    """The diagram has more than `limits.DIAGRAM_BOXES` boxes."""


class _Link(NamedTuple):
    """One step of a chain: a network, or only the factor of a `Scale`."""

    node: Network
    is_factor: bool = False


class Planner:
    """Plans one network's diagram, for as many rooms as it takes to find one that fits."""

    def __init__(self, net: Network, levels: int) -> None:
        self._net, self._levels = net, levels
        self._links = cache(_chain)
        self._definition = cache(_definition)

    def plan(self, room: Room) -> BlockRow:
        self._room, self._boxes = room, 0
        self._opened: set[Network] = set()
        #: Why some definitions stayed closed, though `levels` asks for them.
        self.remarks: set[str] = set()
        return self._row(self._net, self._levels, 0)

    def _row(self, net: Network, levels: int, nesting: int) -> BlockRow:
        head, left_out, tail = _ends(self._links(net), self._room.links)
        first, last = (
            [block for link in links for block in self._blocks(link, levels, nesting)]
            for links in (head, tail)
        )
        if not left_out:
            return first
        return [*first, Gap(left_out, _outputs(head[-1]), _inputs(tail[0])), *last]

    def _blocks(self, link: _Link, levels: int, nesting: int) -> BlockRow:
        node = link.node
        self._boxes += 1
        if self._boxes > limits.DIAGRAM_BOXES:
            raise TooManyBoxes
        if isinstance(node, Scale):
            factor = ("({})" if node.factor.is_Add else "{}").format(scalar_text(node.factor))
            label = Label(f"\N{MULTIPLICATION SIGN} {factor}")
            return [DiagramBox(label, _inputs(link), _outputs(link), "factor")]
        if not isinstance(node, Stack | Sum):
            return [self._named(node, levels, nesting)]
        if nesting >= self._room.nesting:
            label = Label("stack" if isinstance(node, Stack) else "sum")
            note = f"of {len(node.parts):,}"
            return [DiagramBox(label, node.input_dim, node.output_dim, "folded", note)]
        lanes = self._lanes(node, levels, nesting + 1)
        if isinstance(node, Stack):
            return [lanes]
        count = len(node.parts)
        return [_box(Cpy(count, node.input_dim)), lanes, _box(Adder(count, node.output_dim))]

    def _lanes(self, node: Network, levels: int, nesting: int) -> Lanes:
        def lane(part: Network) -> BlockRow:
            row = self._row(part, levels, nesting)
            if (missing := bare(node.depth - part.depth)) != 0:
                depth = scalar_text(missing + 1, 14)
                label = Label("Tun", "" if depth.endswith("…") else depth)
                row.append(DiagramBox(label, part.output_dim, part.output_dim, "padding"))
            return row

        head, left_out, tail = _ends(node.parts, self._room.lanes)
        gaps = [Gap(left_out)] if left_out else []
        return Lanes([*map(lane, head), *gaps, *map(lane, tail)])

    def _named(self, node: Network, levels: int, nesting: int) -> DiagramBox | Frame:
        box = _box(node)
        try:
            inside = self._definition(node, node is self._net) if levels else None
        except NnalgError as error:
            reason = (
                "is too large to open" if isinstance(error, LimitError) else "depends on a symbol"
            )
            self.remarks.add(f"a box stays closed if its definition {reason}")
            return box
        if inside is None:
            return box
        if node in self._opened and not self._room.repeats:
            self.remarks.add("a box that occurs several times is opened once")
            return box
        if nesting + 2 > self._room.nesting:  # One for the frame, and one for the lanes in it.
            self.remarks.add("deeper levels do not fit on the page")
            return box
        self._opened.add(node)
        if isinstance(inside, Leaf):
            return Frame(box.label, self._layers(inside))
        return Frame(box.label, self._row(inside, levels - 1, nesting + 1))

    def _layers(self, leaf: Leaf) -> BlockRow:
        def layer(index: int) -> DiagramBox:
            weights = leaf.maps[index]
            style, note = "affine", "linear"
            if index < leaf.hidden:
                style, note = "layers", f"then {activation_text(leaf.between[index])}"
            return DiagramBox(
                Label.of(affine_notation(weights)), weights.columns, weights.rows, style, note
            )

        head, left_out, tail = _ends(range(leaf.depth), self._room.links)
        first, last = [*map(layer, head)], [*map(layer, tail)]
        self._boxes += len(first) + len(last)
        gaps = [Gap(left_out, first[-1].outputs, last[0].inputs)] if left_out else []
        return [*first, *gaps, *last]


def _ends(parts: Sequence[T], room: int) -> tuple[Sequence[T], int, Sequence[T]]:
    """The first and last parts that fit beside a gap, and the number between them."""
    if len(parts) <= room:
        return parts, 0, parts[:0]
    last = max(1, (room - 1) // 3)
    first = room - 1 - last
    return parts[:first], len(parts) - first - last, parts[-last:]


def _chain(net: Network) -> list[_Link]:
    """The steps of nested compositions and scalings, in the order in which they run."""
    links, pending = [], [_Link(net)]
    while pending:
        node, is_factor = link = pending.pop()
        if isinstance(node, Scale) and not is_factor:
            steps = [_Link(node, True), _Link(node.net)]
            pending += steps[::-1] if node.of_input else steps
        elif not is_factor and (isinstance(node, Compose) or len(node.parts) == 1):
            pending += map(_Link, node.parts)
        else:
            links.append(link)
    return links


def _inputs(link: _Link) -> Size:
    scales_output = isinstance(link.node, Scale) and not link.node.of_input
    return link.node.output_dim if scales_output else link.node.input_dim


def _outputs(link: _Link) -> Size:
    scales_input = isinstance(link.node, Scale) and link.node.of_input
    return link.node.input_dim if scales_input else link.node.output_dim


def _definition(node: Network, is_whole_diagram: bool) -> Network | None:
    """What a box opens into. The paper's building blocks open only when they are drawn alone."""
    if isinstance(node, Leaf):
        return node if node.depth > 1 else None
    if not is_whole_diagram and (node.depth == 1 or type(node) in (Act, Id, Phi, Tun)):
        return None
    inside = node
    while isinstance(inside, Construction):  # A mere other name, as Pnm is for Xpn, is skipped.
        _, below, above = notation(inside)
        counts = [count for count in (*below, *above) if isinstance(count, int)]
        limits.require(max(counts, default=0), limits.DIAGRAM_PARTS, "parts to draw")
        inside = inside.unfolded()
    return None if isinstance(inside, Leaf) and not is_whole_diagram else inside


def _box(node: Network) -> DiagramBox:
    note = ""
    if type(node) in (Cpy, Adder, Id, Tun):
        style = "wiring"
    elif isinstance(node, Leaf) and node.depth == 1:
        style = "affine"
    elif isinstance(node, Leaf):
        style, note = "layers", ", ".join(sorted(printable(kind, 16) for kind in node.kinds))
    else:
        style = "named"
    return DiagramBox(Label.of(notation(node)), node.input_dim, node.output_dim, style, note)
