"""The values that flow through a network whose widths may be symbols."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cache

import sympy as sp

from nnalg.algebra.parameters import bare
from nnalg.scalars.numbers import Size
from nnalg.scalars.unevaluated import branch, node

EntryRule = Callable[[sp.Expr], sp.Expr]


@dataclass(frozen=True)
class BlockVector:
    """Blocks one after another. Each has a length, and a formula for its entry at an index."""

    blocks: tuple[tuple[Size, EntryRule], ...]
    #: If it is made of copies of one vector, that vector's length and that vector.
    copied: tuple[Size, BlockVector] | None = None

    @staticmethod
    def of(length: Size, entry: EntryRule) -> BlockVector:
        if isinstance(length := bare(length), int):
            return BlockVector.listed(entry(sp.S(index)) for index in range(length))
        return BlockVector(((length, cache(entry)),))

    @staticmethod
    def listed(values: Iterable[sp.Expr]) -> BlockVector:
        return BlockVector(tuple((1, _constant(value)) for value in values))

    @staticmethod
    def joined(vectors: Sequence[BlockVector]) -> BlockVector:
        return BlockVector(tuple(block for vector in vectors for block in vector.blocks))

    def at(self, index: Size) -> sp.Expr:
        cases, rest = [], bare(index)
        for length, entry in self.blocks[:-1]:
            if not isinstance(beyond := bare(rest - length), int):
                cases.append((node(sp.Lt, rest, length), entry(sp.S(rest))))
            elif beyond < 0:
                break
            rest = beyond
        else:
            entry = self.blocks[-1][1]
        value = entry(sp.S(rest))
        for test, earlier in reversed(cases):
            value = branch(test, earlier, value)
        return value

    def values(self, count: int) -> list[sp.Expr]:
        return [self.at(index) for index in range(count)]

    def block(self, number: sp.Expr, length: Size) -> BlockVector:
        """The part of this length that follows so many others."""
        if self.copied is not None and self.copied[0] == length:
            return self.copied[1]
        return self.part(number * length, length)

    def part(self, start: Size, length: Size) -> BlockVector:
        offsets = [0]
        for own, _ in self.blocks:
            offsets.append(bare(offsets[-1] + own))
        start, end = bare(start), bare(start + length)
        if start in offsets and end in offsets:
            return BlockVector(self.blocks[offsets.index(start) : offsets.index(end)])
        return BlockVector.of(length, lambda index: self.at(start + index))


def _constant(value: sp.Expr) -> EntryRule:
    return lambda _: value
