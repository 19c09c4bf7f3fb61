"""The nodes that operators build. Each checks its dimensions when it is built."""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce
from itertools import pairwise
from typing import Any, ClassVar, Self

import sympy as sp

from nnalg.algebra.construction import Adder
from nnalg.algebra.late_imports import late
from nnalg.algebra.layers.activations import Activations
from nnalg.algebra.layers.affine import Affine
from nnalg.algebra.layers.layering import (
    activations_side_by_side,
    kinds_side_by_side,
    shared_complex_layers,
)
from nnalg.algebra.network import Change, Network, union
from nnalg.algebra.parameters import bare, without_domain
from nnalg.algebra.traversal import with_pair
from nnalg.algebra.whole_numbers import is_always_zero
from nnalg.scalars import exact
from nnalg.scalars.numbers import Scalar, Size, exact_number, is_scalar, plain
from nnalg.support import limits
from nnalg.support.errors import NnalgError, brief
from nnalg.support.threads import cached_property

_COMPARED_DEPTHS = 3


class DimensionMismatch(NnalgError):
    """Two networks do not fit under an operator."""


class Scale(Network):
    """`factor * net`; with `of_input`, x -> net(factor * x)."""

    factor: sp.Expr
    net: Network
    of_input: bool

    def __init__(self, factor: Scalar, net: Network, of_input: bool = False) -> None:
        _require_networks("Scale", [net])
        factor = exact_number(factor, "The factor of a network")
        is_complex = exact.is_complex(exact.from_sympy(factor))
        if is_complex and of_input:
            _require_complex_inputs(net)
        self._note_subtrees([net])
        self._note_scalars(factor)
        self._set(
            factor=factor,
            net=net,
            of_input=of_input,
            is_complex=is_complex or net.is_complex,
            chain_length=net.chain_length + 1,
            height=net.height + 1,
            _hash=hash((factor, net, of_input)),
            **{name: getattr(net, name) for name in ("input_dim", "output_dim", "depth")},
        )
        self._carry_domain()

    @property
    def parts(self) -> tuple[Network, ...]:
        return (self.net,)

    @property
    def label(self) -> tuple[sp.Expr, bool]:
        return self.factor, self.of_input

    @cached_property
    def map(self) -> Affine:
        size = self.input_dim if self.of_input else self.output_dim
        return Affine.identity(size, exact.from_sympy(self.factor))

    @classmethod
    def assemble(cls, label: Any, parts: Sequence[Network]) -> Network:
        return cls(label[0], parts[0], label[1])

    def changed_label(self, change: Change) -> tuple[sp.Expr, bool]:
        return change(self.factor), self.of_input

    def merge_activations(self, parts: list[Activations]) -> Activations:
        return parts[0]


class Joined(Network):
    """Several networks under one operator.

    `a + b + c` extends the node `a + b`. The new node only points at the old one, so that a long
    chain is built in linear time; `parts` lists the whole chain on demand.
    """

    sign: ClassVar[str]
    #: What a stack or sum found when it checked its parts, so that a nest need not list it again.
    listed_activations: Activations | None = None
    #: Whether an operator built it on a first part that is still open. If that part turns out to
    #: be a chain of the same kind, the two become one, as they would have with numbers.
    splices = False
    _earlier: Joined | None = None
    _added: tuple[Network, ...]

    def __new__(cls, *parts: Any) -> Any:
        if len(parts) == 2 and isinstance(parts[0], Network) and _is_range(parts[1]):
            return late().repetition.over_range(cls, *parts)
        return super().__new__(cls)

    def __init__(self, *parts: Any) -> None:
        if self.__dict__:  # `__new__` has written out a range.
            return
        _require_networks(type(self).__name__, parts)
        parts = with_omitted_pair_filled(parts)
        self._gather(parts, hash(self.sign), parts)

    def extended(self, last: Network) -> Self:
        longer = object.__new__(type(self))
        longer._set(_earlier=self, splices=self.splices)
        longer._gather((self, last), self._hash, (last,))
        return longer

    def _gather(self, operands: Sequence[Network], seed: int, added: tuple[Network, ...]) -> None:
        for part in added:
            seed = hash((seed, part))
        tallest = max(part.height for part in added) + 1
        self._set(
            _added=added,
            _hash=seed,
            height=max(tallest, self._earlier.height) if self._earlier else tallest,
        )
        self._note_subtrees(operands)
        self._measure(operands)
        self._carry_domain()

    def _measure(self, operands: Sequence[Network]) -> None:
        """Check the operands and set the dimensions. This version is for parts side by side."""
        self._set(
            listed_activations=shared_complex_layers(operands),
            kinds=kinds_side_by_side(operands),
            depth=_greatest([without_domain(part.depth) for part in operands]),
            chain_length=max(part.chain_length for part in operands),
        )

    @cached_property
    def parts(self) -> tuple[Network, ...]:
        groups, node = [self._added], self
        while node._earlier is not None:
            node = node._earlier
            groups.append(node._added)
        return tuple(part for group in reversed(groups) for part in group)

    @property
    def label(self) -> bool:
        return self.splices

    def as_written(self, only_printed: bool = False) -> tuple[bool, tuple[Network, ...]]:
        """A chain with a title stays one part of the chain that extends it."""
        groups, node = [], self
        while self.has_titles and node._earlier is not None:
            groups.append(node._added)
            node = node._earlier
            if node.prints_title or (node.title is not None and not only_printed):
                return True, (node, *(part for group in reversed(groups) for part in group))
        return self.splices, self.parts

    def rewritten(self, rewriting: Any, label: Any, parts: Sequence[Network]) -> Network:
        return self.assemble(label, parts)

    @classmethod
    def assemble(cls, label: Any, parts: Sequence[Network]) -> Network:
        """With a true label, the parts are joined as by the operator, which extends the first.

        Only the operator itself fills in omitted arguments, so this goes around `__init__`.
        """
        if label and isinstance(parts[0], cls):
            return reduce(Joined.extended, parts[1:], parts[0])
        node = object.__new__(cls)
        if label and parts[0].may_splice:
            node._set(splices=True)
        node._gather(parts, hash(cls.sign), tuple(parts))
        return node

    def merge_activations(self, parts: list[Activations]) -> Activations:
        return activations_side_by_side(self.parts, parts)


class Compose(Joined):
    """`a @ b @ c`: the last part runs first, and the touching layers merge."""

    sign = "@"

    def _measure(self, operands: Sequence[Network]) -> None:
        complex_so_far = False
        for inner, outer in pairwise(reversed(operands)):
            if not _same(outer.input_dim, inner.output_dim):
                raise DimensionMismatch(
                    f"Dimensions {outer.input_dim} and {inner.output_dim} do not match: "
                    f"{outer.outline()} takes {outer.input_dim} but {inner.outline()} gives "
                    f"{inner.output_dim}. In a @ b, b runs first and its outputs feed a."
                )
            complex_so_far |= inner.is_complex
            if complex_so_far:
                _require_complex_inputs(outer)
        chain_length = sum(part.chain_length for part in operands)
        limits.require(chain_length, limits.CHAIN_LENGTH, "networks in a row")
        self._set(
            input_dim=operands[-1].input_dim,
            output_dim=operands[0].output_dim,
            depth=plain(sum(part.hidden for part in operands) + 1),
            chain_length=chain_length,
        )

    def merge_activations(self, parts: list[Activations]) -> Activations:
        return tuple(activation for part in reversed(parts) for activation in part)


class Stack(Joined):
    """`a | b`: side by side, each on its own inputs. The shallower is padded at its output."""

    sign = "|"

    def _measure(self, operands: Sequence[Network]) -> None:
        super()._measure(operands)
        self._set(
            input_dim=plain(sum(part.input_dim for part in operands)),
            output_dim=plain(sum(part.output_dim for part in operands)),
        )


class Sum(Joined):
    """`a + b`: the same input, outputs added.

    `Sum(n, k)` of two integers is the paper's adder. `Sum(f, (i, a, b))` of a scalar is sympy's.
    """

    sign = "+"

    def __new__(cls, *parts: Any) -> Any:
        if len(parts) == 2 and all(map(is_scalar, parts)):
            return Adder(*parts)
        if parts[1:] and is_scalar(parts[0]) and all(map(_is_range, parts[1:])):
            try:
                return sp.Sum(exact_number(parts[0]), *parts[1:])
            except (ValueError, TypeError) as error:
                raise NnalgError(f"Write Sum(f, (i, a, b)) with a symbol i: {error}") from None
        return super().__new__(cls, *parts)

    def _measure(self, operands: Sequence[Network]) -> None:
        for side in ("input", "output"):
            require_equal_dimensions(operands, side, "added")
        super()._measure(operands)
        self._set(input_dim=operands[0].input_dim, output_dim=operands[0].output_dim)

    @cached_property
    def adder(self) -> Affine:
        return Affine.adder(len(self.parts), self.output_dim)


def with_omitted_pair_filled(parts: Sequence[Network]) -> tuple[Network, ...]:
    """The parts, with omitted q and eps set to the one pair that is written beside them."""
    open_parts = [part for part in parts if part.has_omitted and not part.written_pairs]
    pairs = union([part.written_pairs for part in parts]) if open_parts else frozenset()
    if len(pairs) > 1:
        shown = " and ".join(sorted(f"({q}, {eps})" for q, eps in pairs)[:3])
        raise NnalgError(
            f"{open_parts[0].outline()} omits q or eps, but the networks beside it use {shown}. "
            "Write out the (q, eps) that you mean."
        )
    if not pairs:
        return tuple(parts)
    return tuple(part if part.written_pairs else with_pair(part, *pairs) for part in parts)


def require_equal_dimensions(parts: Sequence[Network], side: str, joined: str) -> None:
    first = getattr(parts[0], f"{side}_dim")
    for part in parts[1:]:
        if not _same(first, other := getattr(part, f"{side}_dim")):
            raise DimensionMismatch(
                f"Dimensions {first} and {other} do not match: networks that are {joined} need the "
                f"same number of {side}s, but {parts[0].outline()} has {first} and "
                f"{part.outline()} has {other}. To run them on separate inputs, use a | b."
            )


def _require_networks(name: str, parts: Sequence[Any]) -> None:
    if not parts:
        raise NnalgError(f"{name} needs at least one network.")
    for part in parts:
        if not isinstance(part, Network):
            raise NnalgError(f"{name} takes networks, not {brief(part)}.")


def _require_complex_inputs(net: Network) -> None:
    for kind in net.kinds:
        if not kind.is_complex:
            raise NnalgError(
                f"Complex values would enter {net.outline()}, whose activation {kind} is real. "
                "Only an affine network or one with a complex activation can take them."
            )


def _same(first: Size, second: Size) -> bool:
    gap = bare(first - second)
    return gap == 0 if isinstance(gap, int) else is_always_zero(first - second)


def _is_range(value: Any) -> bool:
    is_listed = isinstance(value, tuple | list | sp.Tuple)
    return is_listed and not any(isinstance(entry, Network) for entry in value)


def _greatest(depths: list[Size]) -> Size:
    greatest = depths[0]
    for depth in depths[1:]:
        if isinstance(gap := depth - greatest, int):
            greatest = max(depth, greatest)
        elif gap.is_nonpositive or sp.S(bare(gap)).is_nonpositive:
            continue
        elif gap.is_nonnegative or sp.S(bare(gap)).is_nonnegative:
            greatest = depth
        else:
            either = {*sp.Max.make_args(sp.S(greatest)), *sp.Max.make_args(sp.S(depth))}
            # sympy compares every pair, which takes seconds for a dozen.
            greatest = sp.Max(*either, evaluate=len(either) <= _COMPARED_DEPTHS)
    return greatest
