"""What a block diagram shows: which definitions are open, and what is left out for lack of room."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple, TypeAlias, TypeVar

import sympy as sp

from nnalg.algebra.construction import Adder, Construction, Cpy
from nnalg.algebra.families.members import Member, Recurrence
from nnalg.algebra.families.open_network import OpenNetwork
from nnalg.algebra.families.repetition import Repetition
from nnalg.algebra.families.unknowns import NetworkSymbol
from nnalg.algebra.leaf import Leaf
from nnalg.algebra.network import Network
from nnalg.algebra.nodes import Compose, Joined, Scale, Stack, Sum
from nnalg.algebra.parameters import bare
from nnalg.catalog import Act, Id, Phi, Tun
from nnalg.passes.text.latex import affine_notation, notation
from nnalg.pictures.labels import (
    LONGEST_NAME,
    Label,
    activation_text,
    count_text,
    member_text,
    printable,
    scalar_text,
)
from nnalg.scalars.numbers import Size
from nnalg.support import limits
from nnalg.support.errors import LimitError, NnalgError

T = TypeVar("T")

_TIMES = "\N{MULTIPLICATION SIGN}"
_LONGEST_PERIOD = 12  # links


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


class Repeat(NamedTuple):
    """One part of a repetition, which stands for all of them."""

    label: Label
    row: BlockRow
    inputs: Size
    outputs: Size


#: Blocks in the order in which they run.
BlockRow: TypeAlias = "list[DiagramBox | Gap | Lanes | Frame | Repeat]"


class Room(NamedTuple):
    """How much a diagram may show."""

    lanes: int
    links: int  # blocks in a row
    nesting: int
    #: Whether a definition that is open in one place is opened again elsewhere.
    repeats: bool
    #: Whether equal steps that are written out in a row are drawn as one repetition.
    folds: bool = False


class TooManyBoxes(Exception):
    """The diagram has more than `limits.DIAGRAM_BOXES` boxes."""


class _Link(NamedTuple):
    """One step of a chain: a network, or only the factor of a `Scale`."""

    node: Network
    is_factor: bool = False
    #: Whether it is drawn as the user's name for it.
    is_named: bool = False


class _Cycle(NamedTuple):
    """Links that follow each other several times."""

    links: list[_Link]
    times: int


class Planner:
    """Plans one network's diagram, for as many rooms as it takes to find one that fits.

    The network's own name is left to the title, unless it `is_closed`.
    """

    def __init__(self, net: Network, levels: int, is_closed: bool = False) -> None:
        self._net, self._levels, self._is_closed = net, levels, is_closed
        # Equal networks may have different names, so these go by identity too.
        self._links = cache(lambda _, net, is_open, folds: _steps(net, is_open, folds))
        self._definition = cache(lambda _, node, is_whole: _definition(node, is_whole))

    def plan(self, room: Room) -> BlockRow:
        self._room, self._boxes = room, 0
        self._opened: set[tuple[Network, str | None]] = set()
        #: The families whose equation is shown, which says all about their smaller members.
        self._equations: set[Recurrence] = set()
        self.has_short_rows = False
        #: Why some definitions stayed closed, though `levels` asks for them.
        self.remarks: set[str] = set()
        return self._row(self._net, self._levels, 0, is_open=not self._is_closed)

    def _row(self, net: Network, levels: int, nesting: int, is_open: bool = False) -> BlockRow:
        return self._chained(self._links(id(net), net, is_open, self._room.folds), levels, nesting)

    def _chained(self, steps: Sequence[_Link | _Cycle], levels: int, nesting: int) -> BlockRow:
        head, left_out, tail = _ends(steps, self._room.links)
        first, last = (
            [block for link in links for block in self._blocks(link, levels, nesting)]
            for links in (head, tail)
        )
        if not left_out:
            return first
        self.has_short_rows = True
        between = steps[len(head) : -len(tail)]
        left_out = sum(len(s.links) * s.times if isinstance(s, _Cycle) else 1 for s in between)
        return [*first, Gap(left_out, _outputs(head[-1]), _inputs(tail[0])), *last]

    def _blocks(self, link: _Link | _Cycle, levels: int, nesting: int) -> BlockRow:
        self._boxes += 1
        if self._boxes > limits.DIAGRAM_BOXES:
            raise TooManyBoxes
        if isinstance(link, _Cycle):
            row = self._chained(link.links, levels, nesting)
            return [
                Repeat(Label(f"repeat {_TIMES}{link.times:,}"), row, _inputs(link), _outputs(link))
            ]
        node = link.node
        if link.is_named:
            return [self._own(node, levels, nesting)]
        if isinstance(node, Scale):
            factor = ("({})" if node.factor.is_Add else "{}").format(scalar_text(node.factor))
            return [
                DiagramBox(Label(f"{_TIMES} {factor}"), _inputs(link), _outputs(link), "factor")
            ]
        if isinstance(node, Repetition):
            return [self._repeated(node, levels, nesting)]
        if not isinstance(node, Stack | Sum):
            return [self._named(node, levels, nesting)]
        count = len(_parts(node))
        if nesting >= self._room.nesting:
            label = Label("stack" if isinstance(node, Stack) else "sum")
            return [DiagramBox(label, node.input_dim, node.output_dim, "folded", f"of {count:,}")]
        lanes = self._lanes(node, levels, nesting + 1)
        if isinstance(node, Stack):
            return [lanes]
        return [_box(Cpy(count, node.input_dim)), lanes, _box(Adder(count, node.output_dim))]

    def _repeated(self, node: Repetition, levels: int, nesting: int) -> DiagramBox | Repeat:
        count = count_text(node.count)
        word = "repeat" if node.kind is Compose else node.name.lower()
        mark = f"{word} {_TIMES}" + (count if sp.S(node.count).is_Atom else f"({count})")
        if nesting >= self._room.nesting:
            return DiagramBox(Label(mark), node.input_dim, node.output_dim, "folded")
        taken = {symbol.name for symbol in node.free_symbols}
        name = next((c for c in "ijklmn" if c not in taken), f"i{nesting}")
        part = node.body
        if node.index is not None:
            part = node.part(sp.Symbol(name, **node.index.assumptions0))
            ends = [scalar_text(node.first), "…", scalar_text(node.last)]
            mark += f", {name} = {', '.join(ends[::-1] if node.kind is Compose else ends)}"
        row = self._row(part, levels, nesting + 1)
        return Repeat(Label(mark), row, node.input_dim, node.output_dim)

    def _lanes(self, node: Network, levels: int, nesting: int) -> Lanes:
        def lane(part: Network) -> BlockRow:
            row = self._row(part, levels, nesting)
            if (missing := bare(node.depth - part.depth)) != 0:
                depth = scalar_text(missing + 1, 14)
                label = Label("Tun", "" if depth.endswith("…") else depth)
                row.append(DiagramBox(label, part.output_dim, part.output_dim, "padding"))
            return row

        head, left_out, tail = _ends(_parts(node), self._room.lanes)
        gaps = [Gap(left_out)] if left_out else []
        return Lanes([*map(lane, head), *gaps, *map(lane, tail)])

    def _own(self, node: Network, levels: int, nesting: int) -> DiagramBox | Frame:
        """A network that the user has named opens into what the name stands for."""
        box = DiagramBox(
            Label(printable(node.title, LONGEST_NAME)), node.input_dim, node.output_dim, "own"
        )
        if not levels or not self._may_open(node, node.title, nesting):
            return box
        if isinstance(node, Leaf) and node.depth > 1:
            return Frame(box.label, self._layers(node))
        return Frame(box.label, self._row(node, levels - 1, nesting + 1, is_open=True))

    def _named(self, node: Network, levels: int, nesting: int) -> DiagramBox | Frame:
        box = _box(node)
        if isinstance(node, Member) and levels:
            if node.recurrence in self._equations:
                return box
            self._equations.add(node.recurrence)
        try:
            inside, case = (
                self._definition(id(node), node, node is self._net) if levels else (None, "")
            )
        except NnalgError as error:
            reason = (
                "is too large to open" if isinstance(error, LimitError) else "depends on a symbol"
            )
            self.remarks.add(f"a box stays closed if its definition {reason}")
            return box
        if inside is None or not self._may_open(node, None, nesting):
            return box
        if case:
            self.remarks.add(case)
        if isinstance(inside, Leaf):
            return Frame(box.label, self._layers(inside))
        return Frame(box.label, self._row(inside, levels - 1, nesting + 1))

    def _may_open(self, node: Network, name: str | None, nesting: int) -> bool:
        if (node, name) in self._opened and not self._room.repeats:
            self.remarks.add("a box that occurs several times is opened once")
            return False
        if nesting + 2 > self._room.nesting:  # One for the frame, and one for the lanes in it.
            self.remarks.add("deeper levels do not fit on the page")
            return False
        self._opened.add((node, name))
        return True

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


def _parts(node: Network) -> Sequence[Network]:
    return node.as_written()[1] if isinstance(node, Joined) else node.parts


def _steps(net: Network, is_open: bool, folds: bool) -> Sequence[_Link | _Cycle]:
    """The steps of nested compositions and scalings, in the order in which they run."""

    def link_to(part: Network) -> _Link:
        return _Link(part, is_named=part.title is not None)

    links, pending = [], [_Link(net) if is_open else link_to(net)]
    while pending:
        node, is_factor, is_named = link = pending.pop()
        if is_factor or is_named:
            links.append(link)
        elif isinstance(node, Scale):
            steps = [_Link(node, True), link_to(node.net)]
            pending += steps[::-1] if node.of_input else steps
        elif isinstance(node, Compose) or len(node.parts) == 1:
            pending += map(link_to, _parts(node))
        else:
            links.append(link)
    return _folded(links) if folds else links


def _folded(links: list[_Link]) -> list[_Link | _Cycle]:
    """From the left, the longest stretch that repeats a few links becomes a run."""
    kinds: dict[tuple[_Link, tuple[str | None, ...]], int] = {}
    codes = [kinds.setdefault((link, _names_in(link.node)), len(kinds)) for link in links]

    def stretch(start: int, period: int) -> int:
        end = start + period
        while end < len(codes) and codes[end] == codes[end - period]:
            end += 1
        times = (end - start) // period
        return times * period if times > 1 else 1

    steps: list[_Link | _Cycle] = []
    start = 0
    while start < len(links):
        period = max(range(1, _LONGEST_PERIOD + 1), key=lambda period: stretch(start, period))
        length = stretch(start, period)
        run = _Cycle(links[start : start + period], length // period)
        steps.append(run if length > 1 else links[start])
        start += length
    return steps


def _names_in(net: Network) -> tuple[str | None, ...]:
    """The outermost names, which tell equal networks apart in a picture."""
    names: list[str | None] = []
    pending = [net]
    while pending and len(names) < limits.DIAGRAM_BOXES:
        names.append((node := pending.pop()).title)
        if node.has_titles and node.title is None:
            pending += node.inner if isinstance(node, Repetition) else _parts(node)
    return tuple(names)


def _inputs(link: _Link | _Cycle) -> Size:
    node, is_factor, _ = link.links[0] if isinstance(link, _Cycle) else link
    scales_output = is_factor and isinstance(node, Scale) and not node.of_input
    return node.output_dim if scales_output else node.input_dim


def _outputs(link: _Link | _Cycle) -> Size:
    node, is_factor, _ = link.links[-1] if isinstance(link, _Cycle) else link
    scales_input = is_factor and isinstance(node, Scale) and node.of_input
    return node.input_dim if scales_input else node.output_dim


def _definition(node: Network, is_whole_diagram: bool) -> tuple[Network | None, str]:
    """What a box opens into, and for which counts if not for all.

    The paper's building blocks open only when they are drawn alone.
    """
    if isinstance(node, Leaf | NetworkSymbol):
        return node if isinstance(node, Leaf) and node.depth > 1 else None, ""
    if not is_whole_diagram and (node.depth == 1 or type(node) in (Act, Id, Phi, Tun)):
        return None, ""
    recursion = node.recursion() if is_whole_diagram or isinstance(node, Member) else None
    if recursion and not (past := sp.S(recursion.count - recursion.start)).is_number:
        counts_shown = f"{scalar_text(recursion.count)} ≥ {recursion.start}"
        case = f"{notation(node).name} is opened for {counts_shown}"
        return recursion.step(recursion.count), "" if past.is_nonnegative else case
    inside = node
    # A mere other name, as Pnm is for Xpn, is skipped.
    while inside is node or (_is_catalogued(inside) and inside.title is None):
        assert isinstance(inside, Construction)
        _, below, above = notation(inside)
        counts = [count for count in (*below, *above) if isinstance(count, int)]
        limits.require(max(counts, default=0), limits.DIAGRAM_PARTS, "parts to draw")
        inside = inside.unfolded()
    return None if isinstance(inside, Leaf) and not is_whole_diagram else inside, ""


def _is_catalogued(node: Network) -> bool:
    return isinstance(node, Construction) and not isinstance(node, OpenNetwork)


def _box(node: Network) -> DiagramBox:
    if isinstance(node, Member):
        label = Label(member_text(node))
        return DiagramBox(label, node.input_dim, node.output_dim, "own")
    note = ""
    if isinstance(node, NetworkSymbol):
        style = "unknown"
    elif type(node) in (Cpy, Adder, Id, Tun):
        style = "wiring"
    elif isinstance(node, Leaf) and node.depth == 1:
        style = "affine"
    elif isinstance(node, Leaf):
        style, note = "layers", ", ".join(sorted(printable(kind, 16) for kind in node.kinds))
    else:
        style = "named"
    return DiagramBox(Label.of(notation(node)), node.input_dim, node.output_dim, style, note)
