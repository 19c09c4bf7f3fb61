"""Walking expression trees: each shared subtree once, and without recursion."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

import sympy as sp

from nnalg.algebra.certificate import Certificate
from nnalg.algebra.network import Network
from nnalg.algebra.parameters import OMITTED, eps, omitted, q
from nnalg.scalars.numbers import Scalar, exact_number
from nnalg.support.errors import NnalgError, suggestion

T = TypeVar("T")
FlatTree = list[tuple[type[Network], Any, list[int]]]


def fold(
    root: Network,
    combine: Callable[[Any, list[T]], T],
    below: Callable[[Any], Sequence[Network]] = lambda node: node.subtrees,
) -> T:
    """`combine(node, results for below(node))`, from the leaves up. Equal nodes share a result."""
    results: dict[Network, T] = {}
    pending: list[tuple[Network, Sequence[Network] | None]] = [(root, None)]
    while pending:
        node, children = pending.pop()
        if children is not None:
            results[node] = combine(node, [results[child] for child in children])
        elif node not in results:
            children = below(node)
            pending.append((node, children))
            pending.extend((child, None) for child in reversed(children))
    return results[root]


def through_definitions(node: Network) -> Sequence[Network]:
    """A `below` for `fold` that goes on into the definitions of constructions."""
    definition = node.unfolded()
    return node.parts if definition is node else (definition,)


def expanded(root: Network) -> Network:
    """The expression with each construction replaced by one level of its definition."""

    def rebuilt(node: Network, parts: list[Network]) -> Network:
        return node.assemble(node.label, parts) if parts else node.unfolded()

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


def flattened(root: Network) -> FlatTree:
    """The distinct nodes, parts first, each with the positions of its parts in the list."""
    nodes: FlatTree = []

    def record(node: Network, positions: list[int]) -> int:
        nodes.append((type(node), node.label, positions))
        return len(nodes) - 1

    fold(root, record)
    return nodes


def unflattened(nodes: FlatTree, certificate: Certificate | None) -> Network:
    built: list[Network] = []
    for kind, label, positions in nodes:
        built.append(kind.assemble(label, [built[position] for position in positions]))
    return built[-1].with_certificate(certificate)


def substituted(root: Network, values: Mapping[sp.Symbol, sp.Expr]) -> Network:
    """The network with these exact symbols replaced, all at once, be they written or omitted."""
    changes = {**values, **{omitted(s): values[s] for s in OMITTED if s in values}}
    return _replaced(root, changes, lambda node: not node.free_symbols.isdisjoint(values))


def with_pair(root: Network, pair: tuple[sp.Expr, sp.Expr]) -> Network:
    """The network with this (q, eps) for its omitted arguments. Written ones stay."""
    changes = {omitted(q): pair[0], omitted(eps): pair[1]}
    return _replaced(root, changes, lambda node: node.has_omitted)


def _replaced(
    root: Network, changes: Mapping[sp.Expr, sp.Expr], is_affected: Callable[[Network], bool]
) -> Network:
    def replace(node: Network, parts: list[Network]) -> Network:
        if not is_affected(node):
            return node
        return node.assemble(node.changed_label(lambda e: exact_number(e.xreplace(changes))), parts)

    return fold(root, replace, lambda node: node.subtrees if is_affected(node) else ())


def filled_in(root: Network, by_name: Mapping[str, Scalar]) -> Network:
    """`substituted`, by name. Spare names are fine, unless they leave every symbol open."""
    present = {symbol.name for symbol in root.free_symbols}
    for name in by_name.keys() - present:
        if present and present.isdisjoint(by_name):
            raise NnalgError(
                f"The network has no symbol {name}.{suggestion(name, present)} "
                f"Its symbols are {', '.join(sorted(present))}."
            )
    values = {
        symbol: exact_number(by_name[symbol.name], symbol.name)
        for symbol in root.free_symbols
        if symbol.name in by_name
    }
    return substituted(root, values)
