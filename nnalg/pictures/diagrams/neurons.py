"""Placing every neuron and every weight of a small network."""

import math
from itertools import cycle, groupby

from nnalg.algebra.layers.activations import Activation, LayerActivation, each_neuron, kinds_in
from nnalg.algebra.layers.affine import Affine
from nnalg.algebra.network import Network
from nnalg.passes.lowering.layers import affine_layers
from nnalg.pictures.labels import MINUS, activation_text, scalar_text, short_text
from nnalg.pictures.scene import NEURON_STYLES, Edge, PagePoint, Scene, Shape, Text, text_width
from nnalg.scalars import exact
from nnalg.scalars.exact import Exact
from nnalg.support import limits

_PAGE_WIDTH, _PAGE_HEIGHT = 760.0, 420.0
_NUMBERED_WIDTH, _NUMBERED_DEPTH, _NUMBERED_WEIGHTS = 6, 5, 14  # when the numbers fit in
_LONGEST_NUMBER = 6
_SMALL = 7.0
_FAINTEST = 0.25  # A weight that is not zero stays visible, however small it is.
_LEGEND = {"positive": "positive weight", "negative": "negative", "other": "complex or symbolic"}


def lay_out_neurons(net: Network, page_width: float = _PAGE_WIDTH) -> Scene:
    layers = _layers(net)
    widths = [net.input_dim, *(layer.rows for layer in layers)]
    busiest = max(len(layer.weights) for layer in layers)
    has_numbers = (
        max(widths) <= _NUMBERED_WIDTH
        and net.depth <= _NUMBERED_DEPTH
        and page_width / net.depth >= 100
        and busiest <= _NUMBERED_WEIGHTS
    )
    across = min(140.0 if has_numbers else 110.0, max(16.0, page_width / net.depth))
    down = 58.0 if has_numbers else min(28.0, max(7.0, _PAGE_HEIGHT / max(widths)))
    radius = 14.0 if has_numbers else 0.28 * min(down, across)
    size = 2 * radius
    height = (max(widths) - 1) * down + size
    places = [
        [(16 + index * across, height / 2 + (row - (width - 1) / 2) * down) for row in range(width)]
        for index, width in enumerate(widths)
    ]
    scene = Scene(32 + net.depth * across, height + 46)
    kinds = dict.fromkeys(kind for layer in net.activations for kind in kinds_in(layer))
    styles = dict(zip(kinds, cycle(NEURON_STYLES)))
    for index, column in enumerate(places):
        looks = ["terminal"] * len(column)
        if 0 < index < net.depth:
            looks = [styles[kind] for kind in each_neuron(net.activations[index - 1], len(column))]
        for (x, y), style in zip(column, looks, strict=True):
            scene.shapes.append(Shape(x - radius, y - radius, size, size, style))
        scene.texts.append(Text(column[0][0], height + 12, str(len(column)), _SMALL))
    for layer, starts, ends in zip(layers, places, places[1:], strict=False):
        _connect(scene, layer, starts, ends, has_numbers)
    _name_layers(scene, net, [column[0][0] for column in places], height + 23)
    _legend(scene, has_numbers)
    if len(styles) > 1:
        _activation_legend(scene, styles)
    return scene


def _layers(net: Network) -> list[Affine]:
    if not isinstance(net.depth + net.neurons + net.input_dim + net.output_dim, int):
        net.require_numbers("A picture of the neurons")
    advice = "Draw the block diagram instead, or a part of the network."
    limits.require(net.depth, limits.DRAWN_LAYERS, "layers to draw neuron by neuron", advice)
    limits.require(max(net.layers), limits.DRAWN_WIDTH, "neurons in one layer to draw", advice)
    layers = list(affine_layers(net))
    limits.require(
        sum(layer.nonzeros for layer in layers), limits.DRAWN_WEIGHTS, "weights to draw", advice
    )
    return layers


def _connect(
    scene: Scene, layer: Affine, starts: list[PagePoint], ends: list[PagePoint], has_numbers: bool
) -> None:
    weights = [
        (starts[column], end, weight, *_look(weight))
        for end, row in zip(ends, layer.exact_rows, strict=True)
        for column, weight in row
    ]
    largest = max((size for *_, size, _ in weights if size < math.inf), default=1) or 1
    thinning = min(1, 9 / math.sqrt(len(weights) or 1))  # Else a dense layer is a solid block.
    taken: list[PagePoint] = []
    for start, end, weight, size, style in weights:
        strength = _FAINTEST + (1 - _FAINTEST) * min(1, size / largest)
        scene.edges.append(Edge(start, end, strength * thinning, style))
        if has_numbers:
            taken.append(_free_place(start, end, taken, [edge[:2] for edge in weights]))
            scene.texts.append(Text(*taken[-1], _number(weight), _SMALL, style))
    for end, bias in zip(ends, layer.exact_bias, strict=True):
        if has_numbers and bias:
            scene.texts.append(Text(*end, _number(bias), _SMALL))


def _look(weight: Exact) -> tuple[float, str]:
    """A weight's size and its style. A symbol counts as large."""
    if isinstance(weight, exact.Combination) and exact.to_sympy(weight).free_symbols:
        return math.inf, "other"
    size = abs(exact.to_float(weight))
    return size, "other" if exact.is_complex(weight) else "positive" if weight > 0 else "negative"


def _number(value: Exact) -> str:
    number = exact.to_sympy(value)
    text = scalar_text(number, 12)
    if (len(text.lstrip(MINUS)) <= _LONGEST_NUMBER and "≈" not in text) or number.free_symbols:
        return text
    return short_text(number, 2)


def _free_place(
    start: PagePoint,
    end: PagePoint,
    taken: list[PagePoint],
    lines: list[tuple[PagePoint, PagePoint]],
) -> PagePoint:
    """The place along a line that is furthest from other numbers and from the other lines."""

    def along(line: tuple[PagePoint, PagePoint], share: float) -> PagePoint:
        (left, top), (right, bottom) = line
        return left + share * (right - left), top + share * (bottom - top)

    def room(share: float) -> float:
        x, y = along((start, end), share)
        to_numbers = [max(abs(x - u) / 2.5, abs(y - v)) for u, v in taken]
        to_lines = [abs(y - along(line, share)[1]) + 3 for line in lines if line != (start, end)]
        return min([14, *to_numbers, *to_lines]) - abs(share - 0.5)

    return along((start, end), max((step / 20 for step in range(4, 17)), key=room))


def _name_layers(scene: Scene, net: Network, columns: list[float], y: float) -> None:
    """Under the columns: "in", each run of one activation, and "out"."""
    names = ["in", *map(_layer_name, net.activations), "out"]
    for name, run in groupby(zip(names, columns, strict=True), key=lambda pair: pair[0]):
        places = [x for _, x in run]
        is_roomy = columns[1] - columns[0] > text_width(name, _SMALL) + 12
        for x in places if is_roomy else [(places[0] + places[-1]) / 2]:
            scene.texts.append(Text(x, y, name, _SMALL, "faint"))


def _layer_name(layer: LayerActivation) -> str:
    return "mixed" if isinstance(layer, tuple) else activation_text(layer)


def _activation_legend(scene: Scene, styles: dict[Activation, str]) -> None:
    x, y = 6.0, scene.height + 9
    for kind, style in styles.items():
        name = activation_text(kind)
        scene.shapes.append(Shape(x, y - 4, 8, 8, style))
        scene.texts.append(Text(x + 12, y, name, _SMALL, "faint", "left"))
        x += 24 + text_width(name, _SMALL)
    scene.width, scene.height = max(scene.width, x), y + 5


def _legend(scene: Scene, has_numbers: bool) -> None:
    x, y = 6.0, scene.height - 4
    present = {edge.style for edge in scene.edges}
    for style, name in _LEGEND.items():
        if style in present:
            scene.edges.append(Edge((x, y), (x + 14, y), 1, style))
            scene.texts.append(Text(x + 18, y, name, _SMALL, "faint", "left"))
            x += 30 + text_width(name, _SMALL)
    hint = (
        "a number in a neuron is its bias" if has_numbers else "thicker is larger, within a layer"
    )
    scene.texts.append(Text(x, y, hint, _SMALL, "faint", "left"))
    scene.width = max(scene.width, x + text_width(hint, _SMALL))
