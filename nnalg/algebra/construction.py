"""The node for a named construction, and the two that the operators themselves use."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import sympy as sp

from nnalg.algebra.activations import RELU
from nnalg.algebra.affine import Affine
from nnalg.algebra.leaf import Leaf
from nnalg.algebra.network import Change, Network
from nnalg.algebra.parameters import OMITTED, counted, read_count
from nnalg.algebra.widths import Run
from nnalg.scalars.exact import Exact
from nnalg.scalars.hinges import Hinges
from nnalg.scalars.numbers import Scalar, Size, plain
from nnalg.support import limits
from nnalg.support.threads import cached_property


@dataclass(frozen=True)
class Kernel:
    """A closed form in floats, from an (inputs, points) array to an (outputs, points) one."""

    run: Callable[[np.ndarray], np.ndarray]
    #: Rows of working memory for each point.
    scratch: int = 8


class Construction(Network):
    """A name with arguments, whose definition is expanded only on demand.

    A subclass reads its arguments, calls `_describe`, and gives `definition` and `hidden_runs`.
    `route`, `kernel`, `exact_values` and `hinges_between` are optional shortcuts. Each is a
    theorem about the definition's weights, and needs a test that ties it to them.
    """

    arguments: tuple[Any, ...]

    def _describe(
        self,
        arguments: tuple[Any, ...],
        input_dim: Size = 1,
        output_dim: Size = 1,
        depth: Size = 1,
        pair: tuple[sp.Expr, sp.Expr] | None = None,
    ) -> None:
        written = pair is not None and OMITTED.isdisjoint(sp.Tuple(*pair).free_symbols)
        self._set(
            arguments=arguments,
            input_dim=plain(input_dim),
            output_dim=plain(output_dim),
            depth=plain(depth),
            kinds=frozenset() if depth == 1 else frozenset({RELU}),
            free_symbols=_symbols(arguments),
            written_pairs=frozenset({pair} if written else ()),
            _hash=hash((self.name, arguments)),
        )

    @property
    def name(self) -> str:
        return type(self).__name__

    @abstractmethod
    def definition(self) -> Network:
        """The construction in the public algebra, one level down."""

    def hidden_runs(self) -> list[Run]:
        """The widths of the hidden layers, in closed form."""
        return []

    def route(self, values: tuple[Any, ...]) -> tuple[Any, ...] | None:
        """The outputs, if they are only copies of the inputs."""
        return None

    def kernel(self) -> Kernel | None:
        return None

    def exact_values(self, values: tuple[Exact, ...]) -> tuple[Exact, ...] | None:
        return None

    def hinges_between(self, low: Exact, high: Exact, most: int) -> Hinges | None:
        """The function of one input, right between these two, in at most `most` pieces."""
        return None

    def written_arguments(self) -> tuple[Sequence[Any], dict[str, Any]]:
        """The positional and keyword arguments with which the construction prints."""
        return self.arguments, {}

    def known(self, count: Size) -> int:
        """A count that the definition needs as a number."""
        if not isinstance(count, int):
            self.require_numbers(f"The definition of {self.name}")
        return int(count)

    def repeated(self, net: Network, count: Size) -> list[Network]:
        limits.require(self.known(count), limits.WIDTH, f"parts in the definition of {self.name}")
        return [net] * count

    @cached_property
    def _definition(self) -> Network:
        return self.definition()

    def unfolded(self) -> Network:
        return self._definition

    @property
    def label(self) -> tuple[Any, ...]:
        return self.arguments

    @classmethod
    def assemble(cls, label: Any, parts: Sequence[Network]) -> Network:
        return cls(*label)

    def changed_label(self, change: Change) -> Any:
        return _changed(self.arguments, change)


class Cpy(Construction):
    """n copies of k inputs."""

    def __init__(self, n: Scalar, k: Scalar) -> None:
        n, k = read_count(n, "n of Cpy", 1), read_count(k, "k of Cpy", 1)
        self._describe((n, k), counted(k, 1), counted(n, 1) * counted(k, 1))

    def definition(self) -> Network:
        return Leaf([Affine.copies(*map(self.known, self.arguments))])

    def route(self, values: tuple[Any, ...]) -> tuple[Any, ...]:
        return values * int(self.arguments[0])


class Adder(Construction):
    """The paper's Sum(n, k): the sum of n vectors of k entries."""

    name = "Sum"

    def __init__(self, n: Scalar, k: Scalar) -> None:
        n, k = read_count(n, "n of Sum", 1), read_count(k, "k of Sum", 1)
        self._describe((n, k), counted(n, 1) * counted(k, 1), counted(k, 1))

    def definition(self) -> Network:
        return Leaf([Affine.adder(*map(self.known, self.arguments))])


def _symbols(argument: Any) -> frozenset[sp.Symbol]:
    if isinstance(argument, tuple):
        return frozenset().union(*map(_symbols, argument))
    if isinstance(argument, Affine):
        return argument.symbols
    return frozenset(argument.free_symbols if isinstance(argument, sp.Expr) else ())


def _changed(argument: Any, change: Change) -> Any:
    if isinstance(argument, tuple):
        return tuple(_changed(entry, change) for entry in argument)
    if isinstance(argument, Affine):
        return argument.mapped(change)
    return change(argument) if isinstance(argument, sp.Expr) else argument
