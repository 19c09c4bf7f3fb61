"""Small networks that stand in for the unknown ones of a claim, when it is tried at a point.

A point gives an unknown network a number, as it does every symbol. That number seeds the network,
so the search for counterexamples and the second look mean the same one by it.
"""

import random
from collections.abc import Iterable, Mapping
from functools import lru_cache
from itertools import pairwise
from typing import Any

import sympy as sp

from nnalg.algebra.application import Held
from nnalg.algebra.families.open_network import nodes_in, scalars_of
from nnalg.algebra.families.sizes_of import SizeOf, opaque_size, size_of
from nnalg.algebra.families.unknowns import NetworkSymbol
from nnalg.algebra.leaf import Leaf
from nnalg.algebra.network import Network
from nnalg.algebra.parameters import NoSuchConstruction, eps, q
from nnalg.algebra.traversal import UnknownName, substituted, with_pair
from nnalg.scalars.arrays import Entry, entry_symbol
from nnalg.scalars.unevaluated import subterms
from nnalg.support.errors import NnalgError, Undecided

_WIDEST, _DEEPEST, _MOST_UNKNOWNS = 40, 12, 200
_MOST_STEPS = 500  # of a recursion whose size has no closed form
_WEIGHTS = (1, -1, 2, -2, 1, 0, 3)

Point = Mapping[sp.Symbol, sp.Expr]


class Counterexample(dict[Any, Any]):
    """Values by symbol. The network for an unknown one is found under its `NetworkSymbol` too."""

    def __missing__(self, key: Any) -> Any:
        if not isinstance(key, NetworkSymbol):
            raise KeyError(key)
        value = self[key.symbol]
        return value[key.indices if key.indices[1:] else key.indices[0]] if key.indices else value

    def __contains__(self, key: Any) -> bool:
        return super().__contains__(key.symbol if isinstance(key, NetworkSymbol) else key)


def network_at(net: Network, point: Point) -> Network:
    """The network with the point's numbers, and with examples for its unknown networks."""
    net = _with_numbers(net, point)
    examples = _examples([net], point)
    return substituted(net, examples) if examples else net


def size_at(size: SizeOf, values: Iterable[sp.Expr]) -> sp.Expr:
    """The size with these values for its index and its symbols."""
    index, *given = values
    point = dict(zip(size.symbols, given, strict=True))
    point = {symbol: value for symbol, value in point.items() if symbol != value}
    if any(value.is_Integer and value > _MOST_STEPS for value in given):
        general = opaque_size(size.args[0].net, size.what, index)
        if general.doit() == general:
            raise Undecided(f"{general} is too large to count there")
    try:
        if not any(isinstance(symbol, UnknownName) for symbol in point):
            return SizeOf(size.args[0], index, *given)
        net = with_pair(size.args[0].net, (q, eps))
        return sp.S(size_of(network_at(net, point), size.what, index))
    except (Undecided, NoSuchConstruction):
        raise
    except NnalgError as error:  # Such as a weight with no value, which no size depends on.
        raise Undecided(str(error)) from None


def with_networks(point: Point, formulas: Iterable[sp.Basic]) -> dict[Any, Any]:
    """The point with the networks that its seeds stand for in these formulas."""
    if not any(isinstance(symbol, UnknownName) for symbol in point):
        return dict(point)
    held = (part.net for part in subterms(*formulas) if isinstance(part, Held | SizeOf))
    examples = _examples([_with_numbers(net, point) for net in held], point)
    numbers = {s: value for s, value in point.items() if not isinstance(s, UnknownName)}
    return {**numbers, **examples}


def _with_numbers(net: Network, point: Point) -> Network:
    """The counts go first, since they say which entries of an array are weights."""
    symbols = net.free_symbols & point.keys() - {entry.array for entry in entries_in_weights(net)}
    numbers = {s: point[s] for s in symbols if not isinstance(s, UnknownName)}
    net = substituted(net, numbers) if numbers else net
    entries = {
        entry: point.get(entry_symbol(entry.array, entry.indices), point[entry.array])
        for entry in entries_in_weights(net)
        if entry.array in point and all(index.is_Integer for index in entry.indices)
    }
    return substituted(net, entries) if entries else net


def entries_in_weights(net: Network) -> set[Entry]:
    nodes = nodes_in(net) if net.free_symbols else ()
    return {entry for node in nodes for own in scalars_of(node) for entry in own.atoms(Entry)}


def _examples(nets: Iterable[Network], point: Point) -> dict[sp.Symbol, Any]:
    """For each name a network, or one for each of its indices."""
    open_nets = (net for net in nets if any(isinstance(s, UnknownName) for s in net.free_symbols))
    nodes = (node for net in open_nets for node in nodes_in(net) if isinstance(node, NetworkSymbol))
    unknowns = dict.fromkeys(node for node in nodes if node.symbol in point)
    if len(unknowns) > _MOST_UNKNOWNS:
        raise Undecided("there are too many unknown networks to try")
    found: dict[sp.Symbol, Any] = {}
    for unknown in unknowns:
        example, indices = _example(unknown, point[unknown.symbol]), unknown.indices
        if indices:
            found.setdefault(unknown.symbol, {})[indices if indices[1:] else indices[0]] = example
        else:
            found[unknown.symbol] = example
    return found


@lru_cache(maxsize=64)
def _example(unknown: NetworkSymbol, seed: sp.Expr) -> Network:
    """A larger seed allows a larger network."""
    inputs, outputs, depth = unknown.shape
    sizes = (inputs, outputs, depth or 1)
    if not all(isinstance(n, int) for n in (*sizes, *unknown.indices)) or max(sizes) > _WIDEST:
        raise Undecided(f"{unknown.outline()} is too large to try, or its shape is open")
    chance = random.Random(f"{unknown.name} {unknown.indices} {seed}")
    room = int(min(abs(seed), _WIDEST)) if seed.is_Rational else 1
    depth = depth or (2 if seed == 1 else chance.randint(1, min(3 + room // 3, _DEEPEST)))
    widths = [inputs, *(chance.randint(1 + room // 2, 2 + room) for _ in range(depth - 1)), outputs]

    def numbers(count: int) -> list[int]:
        return chance.choices(_WEIGHTS, k=count)

    return Leaf(([numbers(a) for _ in range(b)], numbers(b)) for a, b in pairwise(widths))
