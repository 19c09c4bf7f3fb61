"""Walking expression trees: each shared subtree once, and without recursion."""

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from typing import Any, TypeVar

import sympy as sp

from nnalg.algebra.certificates.certificate import Certificate
from nnalg.algebra.late_imports import late
from nnalg.algebra.network import Network
from nnalg.algebra.parameters import OMITTED, eps, omitted, q
from nnalg.scalars.numbers import exact_number, plain
from nnalg.support.errors import NnalgError, suggestion

T = TypeVar("T")
FlatTree = list[tuple[type[Network], Any, list[int], str | None, bool]]


def fold(
    root: Network,
    combine: Callable[[Any, list[T]], T],
    below: Callable[[Any], Sequence[Network]] = lambda node: node.subtrees,
    key: Callable[[Network], Hashable] = lambda node: node,
) -> T:
    """`combine(node, results for below(node))`, from the leaves up. Equal nodes share a result."""
    results: dict[Hashable, T] = {}
    pending: list[tuple[Network, Sequence[Network] | None]] = [(root, None)]
    while pending:
        node, children = pending.pop()
        if children is not None:
            results[key(node)] = combine(node, [results[key(child)] for child in children])
        elif key(node) not in results:
            children = below(node)
            pending.append((node, children))
            pending.extend((child, None) for child in reversed(children))
    return results[key(root)]


def nodes_of(
    root: Network, below: Callable[[Any], Sequence[Network]] = lambda node: node.subtrees
) -> list[Network]:
    """Each distinct node, after its parts."""
    nodes: list[Network] = []
    fold(root, lambda node, _: nodes.append(node), below)
    return nodes


def through_definitions(node: Network) -> Sequence[Network]:
    """A `below` for `fold` that goes on into the definitions of constructions."""
    definition = node.unfolded()
    return node.parts if definition is node else (definition,)


def expanded(root: Network) -> Network:
    """The expression with each construction replaced by one level of its definition."""

    def rebuilt(node: Network, parts: list[Network]) -> Network:
        if parts:
            return node.assemble(node.label, parts)
        return node.expanded()

    return fold(root, rebuilt, lambda node: node.parts)


def same_tree(first: Network, second: Network) -> bool:
    pending, seen = [(first, second)], set()
    while pending:
        left, right = pending.pop()
        if left is right or (id(left), id(right)) in seen:
            continue
        if type(left) is not type(right) or hash(left) != hash(right):
            return False
        if left.label != right.label or len(left.subtrees) != len(right.subtrees):
            return False
        seen.add((id(left), id(right)))
        pending.extend(zip(left.subtrees, right.subtrees, strict=True))
    return True


def with_titles(
    root: Network,
    combine: Callable[[Any, Any, list[T]], T],
    is_opened: Callable[[Network], bool] = lambda node: True,
) -> T:
    """A `fold` of `combine(node, label, results)` that keeps nodes with different titles apart."""
    labels: dict[int, Any] = {}

    def below(node: Network) -> Sequence[Network]:
        labels[id(node)], parts = node.as_written() if is_opened(node) else (None, ())
        return parts

    return fold(root, lambda node, parts: combine(node, labels[id(node)], parts), below, as_shown)


def as_shown(node: Network) -> Hashable:
    """A `key` for `fold` that tells equal nodes apart if they may be shown differently."""
    return id(node) if node.has_titles else node


def flattened(root: Network) -> FlatTree:
    """The distinct nodes, parts first, each with the positions of its parts in the list."""
    nodes: FlatTree = []

    def record(node: Network, label: Any, positions: list[int]) -> int:
        nodes.append((type(node), label, positions, node.title, node.prints_title))
        return len(nodes) - 1

    with_titles(root, record)
    return nodes


def unflattened(nodes: FlatTree, certificate: Certificate | None) -> Network:
    built: list[Network] = []
    for kind, label, positions, title, prints in nodes:
        net = kind.assemble(label, [built[position] for position in positions])
        built.append(net if title is None else net.titled(title, prints))
    return built[-1].with_certificate(certificate)


class UnknownName(sp.Symbol):
    """Among the free symbols of a network or a formula, one that stands for a network."""


class Rewriting:
    """Replacing some formulas, all at once. An `UnknownName` is replaced by a network."""

    def __init__(self, changes: Mapping[sp.Expr, Any]) -> None:
        self._given = changes
        self.fillings = {old: new for old, new in changes.items() if isinstance(old, UnknownName)}
        self._changes = {old: new for old, new in changes.items() if old not in self.fillings}
        self.symbols = frozenset().union(*(old.free_symbols for old in changes))
        self._only_omitted = all(isinstance(old, omitted) for old in changes)

    def __call__(self, formula: sp.Expr) -> sp.Expr:
        if self.symbols.isdisjoint(formula.free_symbols):
            return formula
        sizes = {size: size.rewritten(self) for size in formula.atoms(late().sizes_of.SizeOf)}
        return exact_number(formula.xreplace(sizes | self._changes))

    def network(self, root: Network) -> Network:
        def replace(node: Network, label: Any, parts: list[Network]) -> Network:
            if not self._affects(node):
                return node
            net = node.rewritten(self, label, parts)
            if node.title is None or (net.prints_title and not node.prints_title):
                return net
            return net.titled(node.title, node.prints_title)

        return with_titles(root, replace, self._affects)

    def each(self, values: Iterable[Any]) -> tuple[Any, ...]:
        """Networks and sizes, rewritten. Anything else stays."""
        return tuple(
            self.network(value)
            if isinstance(value, Network)
            else plain(self(value) if isinstance(value, sp.Expr) else value)
            for value in values
        )

    def also(self, changes: Mapping[sp.Expr, Any]) -> "Rewriting":
        return Rewriting({**self._given, **changes})

    def _affects(self, node: Network) -> bool:
        is_spared = self._only_omitted and not node.has_omitted
        return not is_spared and not node.free_symbols.isdisjoint(self.symbols)


def substituted(root: Network, values: Mapping[sp.Symbol, Any]) -> Network:
    """The network with these exact symbols replaced, all at once, be they written or omitted."""
    left_out = {omitted(symbol): values[symbol] for symbol in OMITTED if symbol in values}
    return Rewriting({**values, **left_out}).network(root)


def with_pair(root: Network, pair: tuple[sp.Expr, sp.Expr]) -> Network:
    """The network with this (q, eps) for its omitted arguments. Written ones stay."""
    if not root.has_omitted:
        return root
    return Rewriting({omitted(q): pair[0], omitted(eps): pair[1]}).network(root)


def filled_in(root: Network, by_name: Mapping[str, Any]) -> Network:
    """`substituted`, by name. Spare names are fine, unless they leave every symbol open."""
    present = {symbol.name for symbol in root.free_symbols}
    for name in by_name.keys() - present:
        if present and present.isdisjoint(by_name):
            raise NnalgError(
                f"The network has no symbol {name}.{suggestion(name, present)} "
                f"Its symbols are {', '.join(sorted(present))}."
            )
    given = {s: by_name[s.name] for s in root.free_symbols if s.name in by_name}
    unknowns = {s: given.pop(s) for s in list(given) if isinstance(s, UnknownName)}
    net = substituted(root, {s: exact_number(value, s.name) for s, value in given.items()})
    # The counts go first, since they say which of the networks A[i] there are.
    return late().unknowns.with_unknowns_filled(net, unknowns) if unknowns else net
