"""A symbol for a network."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import sympy as sp

from nnalg.algebra.families.open_network import OpenNetwork, is_bound, nodes_in
from nnalg.algebra.families.sizes_of import opaque_size
from nnalg.algebra.layers.activations import RELU
from nnalg.algebra.network import Network
from nnalg.algebra.parameters import bare, counted, read_count
from nnalg.algebra.traversal import Rewriting, UnknownName, substituted
from nnalg.scalars.numbers import Scalar, Size, exact_number, plain
from nnalg.support.errors import NnalgError, brief


class NetworkSymbol(OpenNetwork, closed_forms=True):
    """Any ReLU network with these dimensions, and with this depth if one is given.

    `A[i]` are different networks of the same shape. `.subs(F=net)` fills one in.
    """

    symbol: UnknownName
    indices: tuple[Size, ...]
    #: The dimensions and the depth, as given.
    shape: tuple[Size, Size, Size | None]

    def __init__(
        self, name: str, input_dim: Scalar, output_dim: Scalar, depth: Scalar = None
    ) -> None:
        if not isinstance(name, str) or not name.isidentifier():
            raise NnalgError(
                f'NetworkSymbol takes a name first, as in NetworkSymbol("F", 2, 1), '
                f"not {brief(name)}."
            )
        self._build(UnknownName(name), (input_dim, output_dim, depth), ())

    def _build(self, symbol: UnknownName, shape: Sequence[Any], indices: Sequence[Any]) -> None:
        roles = zip(shape, ("input_dim", "output_dim", "depth"), strict=True)
        inputs, outputs, depth = shape = tuple(
            None if size is None and role == "depth" else read_count(size, f"{role} of {symbol}", 1)
            for size, role in roles
        )
        indices = tuple(_read_index(index, symbol) for index in indices)
        self._set(
            symbol=symbol,
            shape=shape,
            indices=indices,
            arguments=indices,
            input_dim=counted(inputs, 1),
            output_dim=counted(outputs, 1),
            kinds=frozenset() if depth == 1 else frozenset({RELU}),
            # A user's symbol is one term of a sum. A family's parameter is whatever is passed.
            may_splice=not symbol.name.isidentifier(),
            _hash=hash((symbol, shape, indices)),
        )
        known = [counted(size, 1) for size in shape if size is not None]
        self._note_scalars(symbol, *map(sp.S, (*known, *indices)))
        self._set(depth=opaque_size(self, "depth") if depth is None else known[2])
        self._carry_domain()

    @property
    def name(self) -> str:
        return str(self.symbol.name).split()[0]

    @property
    def summands(self) -> Size:
        return opaque_size(self, "summands") if self.may_splice else 1

    @property
    def label(self) -> tuple[Any, ...]:
        return self.symbol, self.shape, self.indices

    @property
    def scalars(self) -> tuple[Any, ...]:
        return *self.shape, *self.indices

    @classmethod
    def assemble(cls, label: Any, parts: Sequence[Network]) -> NetworkSymbol:
        node = object.__new__(cls)
        node._build(*label)
        return node

    def __getitem__(self, index: Any) -> NetworkSymbol:
        more = index if isinstance(index, tuple) else (index,)
        return self.assemble((self.symbol, self.shape, self.indices + more), ())

    __iter__ = None  # Else Python would list A[0], A[1], ... for ever.

    def rewritten_label(self, rewriting: Rewriting) -> Any:
        return self.symbol, rewriting.each(self.shape), rewriting.each(self.indices)

    def rewritten(self, rewriting: Rewriting, label: Any, parts: Sequence[Network]) -> Network:
        node = self.assemble(self.rewritten_label(rewriting), ())
        filling = rewriting.fillings.get(self.symbol)
        return node if filling is None else node._filled(filling)

    def _filled(self, filling: Any) -> Network:
        if isinstance(filling, UnknownName):
            return self.assemble((filling, self.shape, self.indices), ())
        if callable(filling) and not isinstance(filling, Network):
            filling = filling(*self.indices)
        elif isinstance(filling, NetworkSymbol) and self.indices:
            filling = filling[self.indices]
        elif self.indices:
            filling = self._entry(filling)
        shown = self.outline()
        if not isinstance(filling, Network):
            raise NnalgError(f"{shown} stands for a network, not for {brief(filling)}.")
        if not filling.kinds <= {RELU} or filling.is_complex:
            raise NnalgError(f"{shown} stands for a real ReLU network, not {filling.outline()}.")
        for size, role in zip(self.shape, ("input_dim", "output_dim", "depth"), strict=True):
            if size is not None and bare(size - getattr(filling, role)) != 0:
                raise NnalgError(
                    f"{shown} has {role} {size}, so it cannot be {filling.outline()}, "
                    f"which has {getattr(filling, role)}."
                )
        return filling

    def _entry(self, filling: Any) -> Any:
        if not all(isinstance(index, int) for index in self.indices):
            raise NnalgError(
                f"Filling in {self.name} needs a number for each of its indices. In the same call "
                "of .subs, give the counts too."
            )
        if not isinstance(filling, Mapping | list | tuple):
            raise NnalgError(
                f"{self.outline()} has an index, so fill in a list: .subs({self.name}=[...])."
            )
        try:
            if isinstance(filling, Mapping):
                return filling[self.indices if self.indices[1:] else self.indices[0]]
            for index in self.indices:
                filling = filling[index if index >= 0 else len(filling)]
        except (LookupError, TypeError):
            raise NnalgError(
                f"{self.outline()} is not among the networks given for {self.name}. Give one for "
                "each index that is used."
            ) from None
        return filling


def with_unknowns_filled(root: Network, fillings: Mapping[UnknownName, Any]) -> Network:
    """`subs` for networks. A dimension that is a plain symbol takes its value from the filling."""
    unknowns = [node for node in nodes_in(root) if isinstance(node, NetworkSymbol)]
    keyed, dimensions = {}, {}
    for symbol, filling in fillings.items():
        own = [node for node in unknowns if node.symbol == symbol]
        keyed[symbol] = _by_index(filling, {node.indices for node in own})
        example = _some_network(filling)
        for node in own if example is not None else ():
            found = (example.input_dim, example.output_dim, example.depth)
            for size, value in zip(node.shape, found, strict=True):
                if isinstance(size, sp.Symbol) and not is_bound(size) and isinstance(value, int):
                    dimensions[size] = sp.Integer(value)
    return substituted(root, {**dimensions, **keyed})


def _by_index(filling: Any, used: set[tuple[Size, ...]]) -> Any:
    """A list with one entry for each index in use fills them in order, wherever they start."""
    is_flat = all(len(index) == 1 and isinstance(index[0], int) for index in used)
    if isinstance(filling, list | tuple) and is_flat and len(filling) == len(used):
        return dict(zip(sorted(index for (index,) in used), filling, strict=True))
    return filling


def _some_network(filling: Any) -> Any:
    while isinstance(filling, Mapping | list | tuple) and filling:
        filling = [*(filling.values() if isinstance(filling, Mapping) else filling)][-1]
    return filling if isinstance(filling, Network) else None


def _read_index(index: Any, symbol: UnknownName) -> Size:
    value = plain(exact_number(index, f"An index of {symbol}"))
    if not isinstance(value, int) and (value.is_number or value.is_integer is False):
        raise NnalgError(f"An index of {symbol} must be a whole number, not {brief(index)}.")
    return value
