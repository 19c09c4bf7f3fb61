"""Networks as `.nnx` text."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from inspect import signature
from typing import Any, NamedTuple

import sympy as sp

from nnalg.algebra.activations import RELU
from nnalg.algebra.affine import Affine
from nnalg.algebra.construction import Construction
from nnalg.algebra.leaf import Leaf
from nnalg.algebra.network import Network
from nnalg.algebra.nodes import Joined, Scale, Sum
from nnalg.algebra.parameters import OMITTED, in_plain_symbols, omitted
from nnalg.algebra.traversal import fold
from nnalg.passes.text.scalar_text import scalar_source, symbol_source
from nnalg.scalars import exact
from nnalg.support import limits

# A subtree gets a name of its own if it is nested this deep, or is shared and this long.
_DEEPEST_NESTING = 30
_LONGEST_REPEAT = 120
_STACK, _SUM, _SCALE, _COMPOSE, _ATOM = range(5)
_BINDING = {"|": _STACK, "+": _SUM, "@": _COMPOSE}
_SYMBOL_NAMES = frozenset([*"abcdefghijklmnopqrstuvwxyzKLMN", "eps"])  # None is a built-in name.


class _Text(NamedTuple):
    text: str
    binding: int = _ATOM
    nesting: int = 0

    def inside(self, binding: int) -> str:
        return self.text if self.binding >= binding else f"({self.text})"


def network_source(net: Network) -> str:
    """Text that reads back to an equal network: bindings, if it needs any, then an expression."""
    spelled = Counter(symbol.name for symbol in net.free_symbols)
    names = {
        symbol: symbol.name
        for symbol in sp.ordered(net.free_symbols - OMITTED)
        if spelled[symbol.name] == 1 and symbol.name.rstrip("0123456789_") in _SYMBOL_NAMES
    }
    lines = [f"{name} = {symbol_source(symbol)}" for symbol, name in names.items()]
    uses: Counter[Network] = Counter()
    fold(net, lambda node, parts: uses.update(node.parts), _as_written)

    def write(node: Network, parts: list[_Text]) -> _Text:
        written = _node_text(node, parts, lambda value: _argument(value, names))
        repeats = uses[node] > 1 and len(written.text) > _LONGEST_REPEAT
        if not repeats and (written.nesting < _DEEPEST_NESTING or node is net):
            return written
        name = f"part{len(lines) + 1}"
        lines.append(f"{name} = {written.text}")
        return _Text(name)

    last = fold(net, write, _as_written).text
    return "\n".join([*lines, last])


def _as_written(node: Network) -> Sequence[Network]:
    return node.parts


def outline(net: Network, length: int) -> str:
    """The start of the expression, with large weights left out."""
    names = {symbol: symbol.name for symbol in net.free_symbols}

    def shown(value: Any) -> str:
        if isinstance(value, Affine) and value.rows * value.columns > 12:
            return f"<{value.rows} x {value.columns}>"
        return _argument(in_plain_symbols(value) if isinstance(value, sp.Expr) else value, names)

    def write(node: Network, budget: int) -> _Text:
        if isinstance(node, Leaf) and node.depth > 1:
            widths = [str(width) for width in (node.input_dim, *(m.rows for m in node.maps))]
            widths[3:-1] = widths[3:-1] if len(widths) < 8 else ["..."]
            return _Text(f"Leaf<{'-'.join(widths)}>")
        parts, left = [], budget - 2
        for part in node.parts[: length // 4]:
            parts.append(write(part, left) if left > 0 else _Text("..."))
            left -= len(parts[-1].text)
        return _node_text(node, parts, shown)

    text = write(net, length).text
    return text if len(text) <= length else text[: length - 3] + "..."


def _node_text(node: Network, parts: Sequence[_Text], argument: Callable[[Any], str]) -> _Text:
    nesting = 1 + max((part.nesting for part in parts), default=0)
    if isinstance(node, Leaf):
        return _Text(_leaf_text(node, argument))
    if isinstance(node, Construction):
        return _Text(_call_text(node, argument))
    if isinstance(node, Scale):
        factor, scaled = argument(node.factor), parts[0].inside(_ATOM)
        if node.of_input:
            return _Text(f"{scaled}.scale_input({factor})", _ATOM, nesting)
        factor = f"({factor})" if node.factor.is_Add else factor
        return _Text(f"-{scaled}" if factor == "-1" else f"{factor} * {scaled}", _SCALE, nesting)
    assert isinstance(node, Joined)
    # The operator would extend a first part of its own kind, instead of nesting it.
    if len(node.parts) == 1 or type(node.parts[0]) is type(node):
        listed = ", ".join(part.text for part in parts)
        return _Text(f"{type(node).__name__}({listed})", _ATOM, nesting)
    binding = _BINDING[node.sign]
    pieces = [parts[0].inside(binding + 1)]
    for net, part in zip(node.parts[1:], parts[1:], strict=False):
        is_negated = isinstance(net, Scale) and net.label == (-1, False) and part.text[0] == "-"
        if isinstance(node, Sum) and is_negated:
            pieces.append(f"- {part.text[1:]}")
        else:
            pieces.append(f"{node.sign} {part.inside(binding + 1)}")
    return _Text(" ".join(pieces), binding, nesting)


def _call_text(node: Construction, argument: Callable[[Any], str]) -> str:
    """An omitted q or eps stays omitted, and the arguments after it go by name."""
    positional, keywords = node.written_arguments() if node.has_closed_forms else (node.label, {})
    if node.has_closed_forms and node.has_omitted:
        named = dict(zip(signature(type(node)).parameters, positional, strict=False))
        left_out = {s.name for s in OMITTED if named.get(s.name) == omitted(s)}
        first = next((i for i, name in enumerate(named) if name in left_out), len(named))
        later = {name: named[name] for name in list(named)[first:] if name not in left_out}
        positional, keywords = positional[:first], later | keywords
    given = [*map(argument, positional), *(f"{k}={argument(v)}" for k, v in keywords.items())]
    return f"{node.name}({', '.join(given)})"


def _leaf_text(leaf: Leaf, argument: Callable[[Any], str]) -> str:
    if leaf.depth == 1:
        return f"Aff({argument(leaf.maps[0])})"
    layers = ", ".join(f"({argument(layer)})" for layer in leaf.maps)
    if leaf.kinds == {RELU}:
        return f"Leaf([{layers}])"
    sources = [
        f"[{', '.join(map(repr, layer))}]" if isinstance(layer, tuple) else layer.source()
        for layer in leaf.between
    ]
    activation = sources[0] if len(leaf.kinds) == 1 else f"[{', '.join(sources)}]"
    return f"Leaf([{layers}], activation={activation})"


def _argument(value: Any, names: Mapping[sp.Symbol, str]) -> str:
    """A construction's argument. A layer stands for two: its matrix and its bias."""
    if isinstance(value, Affine):
        limits.require(value.rows * value.columns, limits.SPARSE_ENTRIES, "weights to print")
        rows, bias = value.sympy_rows(), [exact.to_sympy(entry) for entry in value.exact_bias]
        pair = (rows[0][0], bias[0]) if (value.rows, value.columns) == (1, 1) else (rows, bias)
        return ", ".join(_argument(half, names) for half in pair)
    if isinstance(value, str | None):
        return repr(value)
    if isinstance(value, list | tuple):
        return f"[{', '.join(_argument(entry, names) for entry in value)}]"
    return scalar_source(sp.Integer(value) if isinstance(value, int) else value, names)
