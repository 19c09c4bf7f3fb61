"""The node for a named construction, and the two that the operators themselves use."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable, Sequence
from contextvars import ContextVar
from dataclasses import dataclass
from functools import wraps
from inspect import signature
from typing import Any, ClassVar

import numpy as np
import sympy as sp

from nnalg.algebra.late_imports import late
from nnalg.algebra.layers.activations import RELU, Activations
from nnalg.algebra.layers.affine import Affine
from nnalg.algebra.layers.layer_runs import Run
from nnalg.algebra.leaf import Leaf
from nnalg.algebra.network import Change, Network
from nnalg.algebra.parameters import counted, omitted, read_count
from nnalg.scalars.exact import Exact
from nnalg.scalars.hinges import Hinges
from nnalg.scalars.numbers import Scalar, Size, exact_number, is_scalar, plain
from nnalg.support import limits
from nnalg.support.errors import LimitError, NnalgError, brief
from nnalg.support.threads import cached_property


@dataclass(frozen=True)
class Kernel:
    """A closed form in floats, from an (inputs, points) array to an (outputs, points) one."""

    run: Callable[[np.ndarray], np.ndarray]
    #: Rows of working memory for each point.
    scratch: int = 8


class Construction(Network):
    """A network with a name and arguments. A subclass needs only `definition`.

    Its sizes, values and proofs all come from that definition, which is built with the network.
    The arguments of the call are `self.arguments`.

    A class of this package may declare `closed_forms=True`. Its definition is then expanded only
    on demand, so that its counts can be huge or symbols. It calls `_describe` with its sizes and
    gives `hidden_runs`, and may give `route`, `kernel`, `exact_values` and `hinges_between`. Each
    is a theorem about the definition's weights, which `tests/catalog/test_closed_forms.py` checks.
    The declaration is not inherited, and without it none of these is consulted.
    """

    arguments: tuple[Any, ...]
    has_closed_forms: ClassVar[bool] = False
    #: Whether the sums over its `hidden_runs` have a closed form at a symbolic count.
    has_summable_runs: ClassVar[bool] = True

    def __init_subclass__(cls, closed_forms: bool = False) -> None:
        cls.has_closed_forms = closed_forms and cls.__module__.startswith("nnalg.")
        if not cls.has_closed_forms:
            cls.__init__ = _building_definition(cls, cls.__init__)  # type: ignore[method-assign]

    def __init__(self, *arguments: Any) -> None:
        self._set(arguments=arguments)

    def __setattr__(self, name: str, value: object) -> None:
        if self.has_closed_forms or "_definition" in self.__dict__:
            super().__setattr__(name, value)
        self._set(**{name: value})  # Its `__init__` is still running.

    @property
    def name(self) -> str:
        return type(self).__name__

    @abstractmethod
    def definition(self) -> Network:
        """The construction in the public algebra, one level down."""

    def _follow(self, definition: Network, arguments: tuple[Any, ...]) -> None:
        """Take all sizes from the definition, whatever has been declared."""
        self._note_subtrees([definition])
        self._set(
            _definition=definition,
            arguments=arguments,
            is_tunnel=False,
            _hash=hash((self.name, arguments, definition)),
            **{
                name: getattr(definition, name)
                for name in ("input_dim", "output_dim", "depth", "chain_length")
            },
        )
        self._note_scalars(*_scalars(arguments))
        self._carry_domain()

    def _describe(
        self,
        arguments: tuple[Any, ...],
        input_dim: Size = 1,
        output_dim: Size = 1,
        depth: Size = 1,
        pair: tuple[sp.Expr, sp.Expr] | None = None,
        needs: Size = 0,
    ) -> None:
        """`needs` holds the size functions that must exist, besides those in the sizes."""
        is_written = pair is not None and not any(value.has(omitted) for value in pair)
        self._set(
            arguments=arguments,
            input_dim=plain(input_dim),
            output_dim=plain(output_dim),
            depth=plain(depth),
            kinds=frozenset() if depth == 1 else frozenset({RELU}),
            written_pairs=frozenset({pair} if is_written else ()),
            _hash=hash((self.name, arguments)),
        )
        self._note_scalars(*_scalars((arguments, input_dim, output_dim, depth, needs)))
        self._carry_domain()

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

    def merge_activations(self, parts: list[Activations]) -> Activations:
        return parts[0]

    def known(self, count: Size) -> int:
        """A count that the definition needs as a number."""
        if not isinstance(count, int):
            self.require_numbers(f"The definition of {self.name}")
        return int(count)

    def repeated(self, kind: Any, net: Network, count: Size) -> Network:
        """`count` copies of `net` under one operator. The count may be a symbol."""
        if not isinstance(count, int):
            return late().repetition.repeated(kind, net, None, 1, count)
        limits.require(count, limits.WIDTH, f"parts in the definition of {self.name}")
        joined: Network = kind(*[net] * count)
        return joined

    @cached_property
    def _definition(self) -> Network:
        return self.definition()

    def unfolded(self) -> Network:
        return self._definition

    @property
    def subtrees(self) -> tuple[Network, ...]:
        return () if self.has_closed_forms else (self._definition,)

    @property
    def label(self) -> tuple[Any, ...]:
        return self.arguments

    @classmethod
    def assemble(cls, label: Any, parts: Sequence[Network]) -> Network:
        if cls.has_closed_forms:
            return cls._from_arguments(label)
        node = object.__new__(cls)
        node._follow(parts[0], _recorded(label))
        return node

    @classmethod
    def _from_arguments(cls, arguments: tuple[Any, ...]) -> Network:
        return cls(*arguments)

    def changed_label(self, change: Change) -> Any:
        return _changed(self.arguments, change)


#: The definitions built so far for the outermost call, so that a recursion shares its subtrees.
_BUILT: ContextVar[dict[Any, Network]] = ContextVar("built definitions")


def _building_definition(kind: type, initialise: Callable[..., None]) -> Callable[..., None]:
    """The `__init__` of a construction without closed forms."""

    @wraps(initialise)
    def __init__(self: Construction, *given: Any, **named: Any) -> None:
        initialise(self, *given, **named)
        if type(self) is not kind:  # A subclass has called it, and is not finished.
            return
        call = (*given, *named.values())
        if "arguments" not in self.__dict__:
            self._set(arguments=signature(initialise).bind(self, *given, **named).args[1:])
        is_plain = all(isinstance(value, int | float | str | sp.Expr | Network) for value in call)
        key = (kind, call, tuple(map(type, call)), tuple(named)) if is_plain else object()
        built = _BUILT.get({})
        token = _BUILT.set(built)
        try:
            if key not in built:
                built[key] = self.definition()
        except RecursionError:
            raise LimitError(
                f"The definition of {self.name} recurs too deeply. Give it a base case and a "
                "number to recur on, or build it in a loop."
            ) from None
        finally:
            _BUILT.reset(token)
        if not isinstance(built[key], Network):
            raise NnalgError(f"{self.name}.definition() gives {brief(built[key])}, not a network.")
        self._follow(built[key], _recorded(self.arguments))

    return __init__


class Cpy(Construction, closed_forms=True):
    """n copies of k inputs."""

    def __init__(self, n: Scalar, k: Scalar) -> None:
        n, k = read_count(n, "n of Cpy", 1), read_count(k, "k of Cpy", 1)
        self._describe((n, k), counted(k, 1), counted(n, 1) * counted(k, 1))

    def definition(self) -> Network:
        return Leaf([Affine.copies(*map(self.known, self.arguments))])

    def route(self, values: tuple[Any, ...]) -> tuple[Any, ...]:
        return values * int(self.arguments[0])


class Adder(Construction, closed_forms=True):
    """The paper's Sum(n, k): the sum of n vectors of k entries."""

    name = "Sum"

    def __init__(self, n: Scalar, k: Scalar) -> None:
        n, k = read_count(n, "n of Sum", 1), read_count(k, "k of Sum", 1)
        self._describe((n, k), counted(n, 1) * counted(k, 1), counted(k, 1))

    def definition(self) -> Network:
        return Leaf([Affine.adder(*map(self.known, self.arguments))])


def _scalars(argument: Any) -> list[sp.Expr]:
    if isinstance(argument, tuple):
        return [scalar for entry in argument for scalar in _scalars(entry)]
    if isinstance(argument, Affine):
        return list(argument.symbolic_terms)
    return [argument] if isinstance(argument, sp.Expr) else []


def _recorded(argument: Any) -> Any:
    """An argument in a form that hashes and prints. The definition holds what this leaves out."""
    if isinstance(argument, tuple | list):
        return tuple(map(_recorded, argument))
    if is_scalar(argument):
        return plain(exact_number(argument, "An argument of a construction"))
    if isinstance(argument, Network):
        return argument.outline()
    return argument if isinstance(argument, Affine | str | None) else brief(argument)


def _changed(argument: Any, change: Change) -> Any:
    if isinstance(argument, tuple):
        return tuple(_changed(entry, change) for entry in argument)
    if isinstance(argument, Affine):
        return argument.mapped(change)
    return change(argument) if isinstance(argument, sp.Expr) else argument
