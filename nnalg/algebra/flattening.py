"""Rewriting a long nest of stacks, sums and scalings as one stack between two affine maps.

A loop such as `net = net & u` or `net = (net + u) / 2` nests each network inside the next. Going
through those one by one copies all the earlier terms at each level, which is quadratic. Here the
maps around the nest are pushed inward once, and each term is met once.

The flat form has exactly the same weights. Only subtrees as deep as the whole are opened, so no
padding moves, and affine maps merge with their neighbours in any order.
"""

from collections.abc import Iterator
from typing import NamedTuple

from nnalg.algebra.construction import Cpy
from nnalg.algebra.layers.affine import Affine
from nnalg.algebra.layers.layering import tunnel_kind
from nnalg.algebra.leaf import Leaf
from nnalg.algebra.network import Network
from nnalg.algebra.nodes import Compose, Scale, Stack, Sum
from nnalg.scalars import exact
from nnalg.scalars.exact import ONE, ZERO, Exact
from nnalg.support import limits

_SHORTEST_NEST = 12
_SMALL_LAYER = 1000  # non-zeros of a leaf that the maps are pushed through
_CONSTANT = -1  # the key of a form's constant term

_Form = dict[int, Exact]


class _Forms(NamedTuple):
    """`factor` times each of `forms[start:]`, so that neither slicing nor scaling copies them."""

    forms: list[_Form]
    start: int = 0
    factor: Exact = ONE

    def first(self, count: int) -> list[_Form]:
        chosen = self.forms[self.start : self.start + count]
        return [{key: self.factor * value for key, value in form.items()} for form in chosen]

    def skipping(self, count: int) -> "_Forms":
        return self._replace(start=self.start + count)

    def times(self, factor: Exact) -> "_Forms":
        return self._replace(factor=self.factor * factor)


class _Term(NamedTuple):
    net: Network
    #: Each input of the term, in the inputs of the whole.
    inputs: list[_Form]
    #: What each output of the term adds to the outputs of the whole.
    outputs: list[_Form]


def flat_form(net: Network) -> Network | None:
    """A network with the same weights and no long nest at its top. None if it has none itself."""
    if net.height <= _SHORTEST_NEST or net.has_omitted:
        return None
    if not isinstance(net.depth + net.input_dim + net.output_dim, int):
        return None
    if len({tunnel_kind(kind) for kind in net.kinds if not kind.is_complex}) > 1:
        return None  # Then new neighbours could change the activation of a part's padding.
    if "_flat_form" not in net.__dict__:
        nest = list(_nest(net))
        net._set(_flat_form=_flattened(nest) if len(nest) >= _SHORTEST_NEST else None)
    flat: Network | None = net.__dict__["_flat_form"]
    return flat


def _nest(node: Network) -> Iterator[tuple[Network, int]]:
    """The nodes to open, from the outside in, each with the position of the part that is next."""
    while node.parts:
        heights = [part.height for part in node.parts]
        position = heights.index(max(heights))
        inner, others = node.parts[position], node.parts[:position] + node.parts[position + 1 :]
        # A part of similar height may share `inner`, which would then be opened again and again.
        if inner.depth != node.depth or any(2 * part.height > inner.height for part in others):
            return
        if isinstance(node, Compose) and not all(map(_is_small_map, others)):
            return
        yield node, position
        node = inner


def _is_small_map(net: Network) -> bool:
    if net.depth != 1 or (net.free_symbols and not isinstance(net, Leaf)):
        return False
    if isinstance(net, Scale):
        return net.net.height == 0 and _is_small_map(net.net)
    leaf = net.unfolded()
    return isinstance(leaf, Leaf) and (type(net) is Cpy or leaf.maps[0].nonzeros <= _SMALL_LAYER)


def _flattened(nest: list[tuple[Network, int]]) -> Network:
    whole = nest[0][0]
    limits.require(max(whole.input_dim, whole.output_dim), limits.WIDTH, "values side by side")
    inputs = _Forms([{index: ONE} for index in range(whole.input_dim)])
    outputs = _Forms([{index: ONE} for index in range(whole.output_dim)])
    bias = [ZERO] * whole.output_dim
    left: list[_Term] = []
    right: list[_Term] = []  # in reverse order
    for node, position in nest:
        if isinstance(node, Scale):
            factor = exact.from_sympy(node.factor)
            inputs = inputs.times(factor) if node.of_input else inputs
            outputs = outputs if node.of_input else outputs.times(factor)
        elif isinstance(node, Compose):
            for part in node.parts[:position]:
                outputs = _before_map(_map_of(part), outputs, bias)
            for part in reversed(node.parts[position + 1 :]):
                inputs = _after_map(_map_of(part), inputs)
        else:
            places = list(_places(node, inputs, outputs))
            inputs, outputs = places.pop(position)[1:]
            terms = [_term(*place) for place in places]
            left += terms[:position]
            right += reversed(terms[position:])
    innermost = _term(node.parts[position], inputs, outputs)
    return _joined([*left, innermost, *reversed(right)], whole.input_dim, bias)


def _places(
    node: Network, inputs: _Forms, outputs: _Forms
) -> Iterator[tuple[Network, _Forms, _Forms]]:
    """The parts of a stack or sum, each with where its inputs and outputs start."""
    for part in node.parts:
        yield part, inputs, outputs
        if not isinstance(node, Sum):
            inputs, outputs = inputs.skipping(part.input_dim), outputs.skipping(part.output_dim)


def _term(net: Network, inputs: _Forms, outputs: _Forms) -> _Term:
    return _Term(net, inputs.first(net.input_dim), outputs.first(net.output_dim))


def _map_of(net: Network) -> Affine:
    if isinstance(net, Scale):
        layer = _map_of(net.net)
        return layer.after(net.map) if net.of_input else net.map.after(layer)
    leaf = net.unfolded()
    assert isinstance(leaf, Leaf)
    return leaf.maps[0]


def _after_map(layer: Affine, inputs: _Forms) -> _Forms:
    """The layer's outputs, in the inputs of the whole."""
    given = inputs.first(layer.columns)
    results: list[_Form] = [{_CONSTANT: offset} for offset in layer.exact_bias]
    for result, row in zip(results, layer.exact_rows, strict=True):
        for column, weight in row:
            _add(result, given[column], weight)
    return _Forms(results)


def _before_map(layer: Affine, outputs: _Forms, bias: list[Exact]) -> _Forms:
    """What the layer's inputs add to the outputs of the whole. Its bias is added to `bias`."""
    results: list[_Form] = [{} for _ in range(layer.columns)]
    rows = zip(outputs.first(layer.rows), layer.exact_rows, layer.exact_bias, strict=True)
    for form, row, offset in rows:
        for column, weight in row:
            _add(results[column], form, weight)
        for output, share in form.items():
            bias[output] += share * offset
    return _Forms(results)


def _add(total: _Form, form: _Form, weight: Exact) -> None:
    for key, value in form.items():
        total[key] = total.get(key, ZERO) + weight * value


def _joined(terms: list[_Term], input_dim: int, bias: list[Exact]) -> Network:
    inputs = [form for term in terms for form in term.inputs]
    offsets = [form.pop(_CONSTANT, ZERO) for form in inputs]
    columns = [form for term in terms for form in term.outputs]
    rows: list[_Form] = [{} for _ in bias]
    for column, form in enumerate(columns):
        for output, share in form.items():
            rows[output][column] = share
    return Compose(
        Leaf([Affine.from_rows(rows, bias, len(columns))]),
        Stack(*(term.net for term in terms)),
        Leaf([Affine.from_rows(inputs, offsets, input_dim)]),
    )
