"""Networks as `.nnx` text."""

import re
from collections import Counter
from collections.abc import Callable, Container, Hashable, Mapping, Sequence
from inspect import signature
from itertools import chain, count
from typing import Any, NamedTuple

import sympy as sp

from nnalg.algebra.construction import Construction
from nnalg.algebra.families.members import Member, RecursiveCall
from nnalg.algebra.families.open_network import OpenNetwork, is_bound
from nnalg.algebra.families.repetition import Repetition
from nnalg.algebra.families.sizes_of import SizeOf
from nnalg.algebra.families.unknowns import NetworkSymbol
from nnalg.algebra.layers.activations import RELU
from nnalg.algebra.layers.affine import Affine
from nnalg.algebra.leaf import Leaf
from nnalg.algebra.network import Network, union
from nnalg.algebra.nodes import Joined, Scale, Sum
from nnalg.algebra.parameters import OMITTED, SizeFunction, in_plain_symbols, omitted
from nnalg.algebra.traversal import UnknownName, as_shown, fold
from nnalg.passes.text.scalar_text import quoted, scalar_source, symbol_source
from nnalg.scalars import exact
from nnalg.scalars.functions.function_table import FUNCTIONS
from nnalg.support import limits

# A subtree gets a name of its own if it is nested this deep, or is shared and this long.
_DEEPEST_NESTING = 30
_LONGEST_REPEAT = 120
_STACK, _SUM, _SCALE, _COMPOSE, _ATOM = range(5)
_BINDING = {"|": _STACK, "+": _SUM, "@": _COMPOSE}
_SYMBOL_NAMES = frozenset([*"abcdefghijklmnopqrstuvwxyzKLMN", "eps"])  # None is a built-in name.
_KEYWORDS = (
    *("and", "check", "def", "else", "for", "given", "if", "in", "not", "or", "print", "using"),
    *("compose", "cvnn", "eps", "omitted", "oo", "pi", "q", "sqrt", "stack", "sum"),
    *("Aff", "False", "I", "Piecewise", "Symbol", "True"),
)
_INDEX = re.compile(r"i\d*")

_Spellings = Mapping[Any, str]


class _Text(NamedTuple):
    text: str
    binding: int = _ATOM
    nesting: int = 0

    def inside(self, binding: int) -> str:
        return self.text if self.binding >= binding else f"({self.text})"


def network_source(net: Network) -> str:
    """Text that reads back to an equal network: bindings and `def`s, then an expression."""
    source = _Source(net)
    last = source.text(net, source.symbols).text
    return "\n".join([*source.lines, last])


class _Source:
    """The lines above the expression, and the names that they have taken."""

    def __init__(self, net: Network) -> None:
        spelled = Counter(symbol.name for symbol in net.free_symbols)
        self.symbols = {
            symbol: symbol.name
            for symbol in sp.ordered(net.free_symbols - OMITTED)
            if spelled[symbol.name] == 1
            and symbol.name.rstrip("0123456789_") in _SYMBOL_NAMES
            and not isinstance(symbol, UnknownName)
        }
        self.lines = [f"{name} = {symbol_source(symbol)}" for symbol, name in self.symbols.items()]
        self._taken = set(self.symbols.values())
        self._bindings: dict[str, str] = {}
        self._definitions: dict[Hashable, str] = {}
        #: For each def, the bound symbols from around it, which it takes as further parameters.
        self._lifted: dict[str, list[str]] = {}

    def text(self, root: Network, names: _Spellings) -> _Text:
        """`names` has the text of the symbols, also of those that are bound around the root."""
        key, uses = _printed_key(root), Counter[Hashable]()
        fold(root, lambda node, _: uses.update(map(key, _printed(node))), _printed, key)

        def write(node: Network, parts: list[_Text]) -> _Text:
            if isinstance(node, OpenNetwork):
                written = self._open(node, names)
            else:
                written = _node_text(node, parts, lambda value: self._argument(value, names))
            if node.prints_title:
                call = f"{written.inside(_ATOM)}.named({quoted(str(node.title))})"
                written = _Text(call, _ATOM, written.nesting)
            repeats = uses[key(node)] > 1 and len(written.text) > _LONGEST_REPEAT
            is_short = not repeats and (written.nesting < _DEEPEST_NESTING or node is root)
            if is_short or any(map(is_bound, node.free_symbols)):
                return written
            return _Text(self._bound(f"part{len(self.lines) + 1}", written.text))

        return fold(root, write, _printed, key)

    def _argument(self, value: Any, names: _Spellings) -> str:
        if isinstance(value, Network):
            return self.text(value, names).text
        sizes = {}
        for size in _sizes_in(value):
            layer = "" if size.index is None else f"({self._argument(size.index, names)})"
            sizes[size] = f"{self.text(size.net, names).inside(_ATOM)}.{size.what}{layer}"
        return _argument(value, {**names, **sizes} if sizes else names)

    def _open(self, node: OpenNetwork, names: _Spellings) -> _Text:
        def listed(values: Sequence[Any]) -> list[str]:
            return [self._argument(value, names) for value in values]

        if isinstance(node, Repetition):
            index = _unused("i", {*self._taken, *names.values()})
            body = self.text(node.body, {**names, node.index: index})
            return _repetition_text(node, body, index, listed([node.first, node.last]))
        if isinstance(node, NetworkSymbol):
            name = names.get(node.symbol) or self._unknown(node, listed(node.shape))
            return _Text(name + "".join(f"[{index}]" for index in listed(node.indices)))
        assert isinstance(node, Member | RecursiveCall)
        name = self._defined(node, names) if isinstance(node, Member) else names[node.symbol]
        given = listed([node.count, *node.varying])
        if isinstance(node, Member) and not (node.recurrence.recurs or node.count.is_integer):
            given[0] = f"whole({given[0]}, 0)"  # Only this makes such a def a family.
        return _Text(f"{name}({', '.join(given + self._lifted[name])})")

    def _unknown(self, node: NetworkSymbol, shape: list[str]) -> str:
        depth = [] if node.shape[2] is None else [f"depth={shape[2]}"]
        call = f"NetworkSymbol({', '.join([quoted(node.name), *shape[:2], *depth])})"
        symbols = sp.Tuple(*(size for size in node.shape if size is not None)).free_symbols
        return call if any(map(is_bound, symbols)) else self._bound(node.name, call)

    def _defined(self, member: Member, names: _Spellings) -> str:
        """The name of the def for a family. Its lines are added when it is first met."""
        recurrence = member.recurrence
        free = union([net.free_symbols for net in (*recurrence.bases, recurrence.equation)])
        around = sorted(names[s] for s in free - set(recurrence.bound) if is_bound(s))
        if (key := (recurrence, *around)) in self._definitions:
            return self._definitions[key]
        name = self._definitions[key] = self._new_name(recurrence.name, names)
        lifted = {inner for outer in around for inner in self._lifted.get(outer, [outer])}
        self._lifted[name] = sorted(lifted)
        inside = {**names, recurrence.itself: name}
        for symbol in recurrence.bound[1:]:
            letter = "k" if symbol == recurrence.variable else "p"
            inside[symbol] = _unused(letter, {*self._taken, *names.values(), *inside.values()})
            self._taken.add(inside[symbol])
        variable, *others = [inside[symbol] for symbol in recurrence.bound[1:]] + self._lifted[name]
        cases = [*enumerate(recurrence.bases, recurrence.least), (variable, recurrence.equation)]
        clauses = [
            f"def {name}({', '.join([str(case), *others])}) = {self.text(net, inside).text}"
            for case, net in cases
        ]
        self.lines += clauses
        return name

    def _bound(self, wanted: str, text: str) -> str:
        if text not in self._bindings:
            self._bindings[text] = self._new_name(wanted, {})
            self.lines.append(f"{self._bindings[text]} = {text}")
        return self._bindings[text]

    def _new_name(self, wanted: str, names: _Spellings) -> str:
        is_plain = wanted.isascii() and wanted.isidentifier() and not _INDEX.fullmatch(wanted)
        name = wanted if is_plain and not _is_reserved(wanted) else f"net_{wanted * is_plain}"
        self._taken.add(name := _unused(name, self._taken, set(names.values())))
        return name


def _unused(wanted: str, *taken: Container[str]) -> str:
    candidates = chain([wanted], (f"{wanted}{number}" for number in count(2)))
    return next(name for name in candidates if not any(name in names for names in taken))


def _is_reserved(name: str) -> bool:
    """Whether printed text may need this name for something else."""
    kinds: list[type] = [Network, SizeFunction]
    for kind in kinds:
        kinds += kind.__subclasses__()
    functions = (own for row in FUNCTIONS.values() for own in row.names)
    return name in {*_KEYWORDS, *functions, *(kind.__name__ for kind in kinds)}


def _printed(node: Network, every_name: bool = False) -> Sequence[Network]:
    return node.as_written(not every_name)[1] if isinstance(node, Joined) else node.parts


def _printed_key(root: Network) -> Callable[[Network], Hashable]:
    """Equal nodes print alike, unless `named` has given them different names."""
    titles: dict[int, int] = {}

    def note(node: Network, below: list[int]) -> int:
        own = (node.title if node.prints_title else None, *below)
        titles[id(node)] = hash(own) if any(own) else 0
        return titles[id(node)]

    fold(root, note, lambda node: _printed(node) if node.has_titles else (), as_shown)
    return lambda node: (node, titles[id(node)]) if titles.get(id(node)) else node


def _sizes_in(value: Any) -> set[SizeOf]:
    if isinstance(value, Affine):
        value = tuple(value.symbolic_terms)
    if isinstance(value, list | tuple):
        return set().union(*map(_sizes_in, value))
    return set(value.atoms(SizeOf)) if isinstance(value, sp.Expr) else set()


def outline(net: Network, length: int, every_name: bool = False) -> str:
    """The start of the expression, with large weights left out.

    With `every_name`, it shows the names of bindings and calls too.
    """

    def shown(value: Any) -> str:
        if isinstance(value, Affine) and value.rows * value.columns > 12:
            return f"<{value.rows} x {value.columns}>"
        if isinstance(value, Network):
            return outline(value, length // 2, every_name)
        value = in_plain_symbols(value) if isinstance(value, sp.Expr) else value
        return _argument(value, names | {size: str(size) for size in _sizes_in(value)})

    def write(node: Network, budget: int) -> _Text:
        if node.prints_title or (every_name and node.title):
            return _Text(str(node.title))
        if isinstance(node, Repetition):
            names[node.index] = index = _unused("i", set(names.values()))
            ends = [shown(node.first), shown(node.last)]
            return _repetition_text(node, write(node.body, budget - 2), index, ends)
        if isinstance(node, NetworkSymbol):
            return _Text(node.name + "".join(f"[{shown(index)}]" for index in node.indices))
        if isinstance(node, OpenNetwork):
            given = (a if isinstance(a, str) else shown(a) for a in node.arguments)
            return _Text(f"{node.name}({', '.join(given)})")
        if isinstance(node, Leaf) and node.depth > 1:
            widths = [str(width) for width in (node.input_dim, *(m.rows for m in node.maps))]
            widths[3:-1] = widths[3:-1] if len(widths) < 8 else ["..."]
            return _Text(f"Leaf<{'-'.join(widths)}>")
        parts, left = [], budget - 2
        for part in _printed(node, every_name)[: length // 4]:
            parts.append(write(part, left) if left > 0 else _Text("..."))
            left -= len(parts[-1].text)
        return _node_text(node, parts, shown, every_name)

    names: dict[Any, str] = {s: "i" if is_bound(s) else s.name for s in net.free_symbols}
    text = write(net, length).text
    return text if len(text) <= length else text[: length - 3] + "..."


def _repetition_text(node: Repetition, body: _Text, index: str, ends: Sequence[str]) -> _Text:
    if node.is_iteration:
        text = f"{body.inside(_ATOM)}.iterate({ends[1]})"
    else:
        text = f"{node.name.lower()}({body.text} for {index} in {ends[0]}..{ends[1]})"
    return _Text(text, _ATOM, body.nesting + 1)


def _node_text(
    node: Network, parts: Sequence[_Text], argument: Callable[[Any], str], every_name: bool = False
) -> _Text:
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
    extends, (first, *later) = node.as_written(only_printed=not every_name)
    if not later or (not extends and (type(first) is type(node) or first.may_splice)):
        listed = ", ".join(part.text for part in parts)
        return _Text(f"{type(node).__name__}({listed})", _ATOM, nesting)
    binding = _BINDING[node.sign]
    pieces = [parts[0].inside(binding + 1)]
    for net, part in zip(later, parts[1:], strict=False):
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
