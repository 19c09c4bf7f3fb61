"""What the nodes of this folder share: they hold networks, and some bind symbols in them."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import sympy as sp

from nnalg.algebra.construction import Construction
from nnalg.algebra.families.sizes_of import SizeOf
from nnalg.algebra.layers.layer_runs import Run
from nnalg.algebra.network import Change, Network, union
from nnalg.algebra.parameters import omitted
from nnalg.algebra.traversal import Rewriting, nodes_of
from nnalg.support.errors import NnalgError

_BOUND = "bound "  # No program can spell a name with a space.


class OpenNetwork(Construction, closed_forms=True):
    """A network that is not written out, because a count or a network in it is a symbol.

    To a pass that does not know it, it is a construction whose definition asks for numbers.
    """

    #: Its bound symbols have this level, which is above those of all the binders inside it.
    level = 0

    @property
    def inner(self) -> tuple[Network, ...]:
        """The networks that it holds."""
        return ()

    @property
    def scalars(self) -> tuple[Any, ...]:
        """The formulas that it holds outside those networks."""
        return ()

    @abstractmethod
    def rewritten_label(self, rewriting: Rewriting) -> Any:
        """The label from which `assemble` builds the rewritten network."""

    def rewritten(self, rewriting: Rewriting, label: Any, parts: Sequence[Network]) -> Network:
        return self.assemble(self.rewritten_label(rewriting), ())

    def changed_label(self, change: Change) -> Any:
        """`change` sees the largest formulas that hold no bound symbol."""
        formulas = (formula for node in nodes_in(self) for formula in scalars_of(node))
        changes = {free: change(free) for formula in formulas for free in _free_parts(formula)}
        if all(old == new for old, new in changes.items()):
            return self.label
        return self.rewritten_label(Rewriting(changes))

    def definition(self) -> Network:
        self.require_numbers(f"Writing out {self.outline()}")
        raise NnalgError(f"{self.outline()} cannot be written out.")

    def expanded(self) -> Network:
        """What `expand` puts in its place. It stays where its definition needs numbers."""
        return self

    def hidden_runs(self) -> list[Run]:
        raise NnalgError(f"The widths of {self.outline()} have no closed form.")

    def _note_inner(self, networks: Sequence[Network], bound: Iterable[sp.Symbol]) -> None:
        """Take over the symbols and kinds of these networks, and the conditions that stay free."""
        bound = frozenset(bound)
        self._note_subtrees(networks)
        needed = union([needs_of(net) for net in networks])
        self._set(
            free_symbols=self.free_symbols - bound,
            size_functions=frozenset(f for f in needed if bound.isdisjoint(f.free_symbols)),
        )


def call_title(name: str, arguments: Sequence[Any]) -> str:
    """Such as "pool(5, 1/2)". Only short numbers are spelt out, since `subs` changes symbols."""
    shown = [
        str(a)
        if isinstance(a, int | sp.Rational) and abs(a.numerator) + a.denominator < 10**9
        else "…"
        for a in arguments
    ]
    return name if set(shown) == {"…"} else f"{name}({', '.join(shown)})"


def bound_symbol(level: int, position: int, like: sp.Expr) -> sp.Symbol:
    """The symbol that a binder uses. Equal networks thus bind equal symbols."""
    facts = {f: True for f in ("integer", "nonnegative", "positive") if getattr(like, f"is_{f}")}
    return sp.Symbol(f"{_BOUND}{level}.{position}", **facts)


def bound_name(level: int, position: int) -> str:
    return f"{_BOUND}{level}.{position}"


def is_bound(symbol: sp.Symbol) -> bool:
    return str(symbol.name).startswith(_BOUND)


def level_around(*networks: Network) -> int:
    nodes = (node for net in networks for node in nodes_in(net))
    return 1 + max((node.level for node in nodes if isinstance(node, OpenNetwork)), default=0)


def needs_of(net: Network) -> frozenset[sp.Expr]:
    """Its size functions, with those of the network in place of each opaque size."""
    return union(
        [
            frozenset(),
            *(
                needs_of(function.net) if isinstance(function, SizeOf) else frozenset({function})
                for function in net.size_functions
            ),
        ]
    )


def scalars_of(node: Network) -> list[sp.Expr]:
    """The formulas with symbols that this node itself holds."""
    found: list[Any] = []

    def record(formula: sp.Expr) -> sp.Expr:
        found.append(formula)
        return formula

    if isinstance(node, OpenNetwork):
        found += node.scalars
    elif node.free_symbols:
        node.changed_label(record)
    return [formula for formula in found if isinstance(formula, sp.Expr) and formula.free_symbols]


def directly_inside(node: Network) -> list[Network]:
    """The parts, the networks that an open node holds, and those whose sizes are arguments."""
    measured = [size.net for formula in scalars_of(node) for size in formula.atoms(SizeOf)]
    held = node.inner if isinstance(node, OpenNetwork) else node.subtrees
    return [*held, *(net for net in measured if net != node)]


def nodes_in(root: Network) -> list[Network]:
    """Every node, also those that open nodes and their sizes hold."""
    return nodes_of(root, directly_inside)


def _free_parts(formula: sp.Basic) -> Iterator[sp.Expr]:
    if isinstance(formula, sp.Expr) and not any(map(is_bound, formula.free_symbols)):
        if formula.free_symbols:
            yield formula
    elif not isinstance(formula, omitted):
        for argument in formula.args:
            yield from _free_parts(argument)
