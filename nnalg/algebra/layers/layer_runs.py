"""Runs of hidden layers: how a construction states its widths in closed form."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import sympy as sp

from nnalg.algebra.parameters import bare
from nnalg.scalars.numbers import Size, plain

BLOCK = sp.Dummy("j", integer=True, nonnegative=True)


class Run(NamedTuple):
    """`blocks` blocks of `repeat` equal layers. `width` may depend on the block's index, BLOCK."""

    width: Size
    repeat: Size
    blocks: Size = 1

    @property
    def length(self) -> Size:
        return self.repeat * self.blocks

    @property
    def is_constant(self) -> bool:
        return isinstance(self.width, int) or not self.width.has(BLOCK)

    def at(self, block: Size) -> Size:
        return self.width if self.is_constant else plain(self.width.xreplace({BLOCK: sp.S(block)}))

    def layer_by_layer(self) -> Run:
        return Run(self.at(sp.floor(BLOCK / self.repeat)), 1, self.length)

    def cut(self, length: Size) -> tuple[Run, Run]:
        """The first `length` layers, and the rest."""
        if self.is_constant:
            return Run(self.width, length), Run(self.width, self.length - length)
        blocks = sp.cancel(sp.S(length) / self.repeat)
        if not blocks.is_integer and self.repeat != 1:
            return self.layer_by_layer().cut(length)
        rest = Run(self.at(BLOCK + blocks), self.repeat, self.blocks - blocks)
        return Run(self.width, self.repeat, blocks), rest

    def beside(self, other: Run) -> Run:
        """The sum with a run of the same length."""
        if not (self.is_constant or other.is_constant) and bare(self.repeat - other.repeat) != 0:
            return self.layer_by_layer().beside(other.layer_by_layer())
        return (other if self.is_constant else self)._replace(width=self.width + other.width)


def staircase(blocks: Size, repeat: Size, width: Callable[[Any], Size]) -> list[Run]:
    """Blocks j = 1, 2, ... of `repeat` layers, each `width(j)` wide."""
    if isinstance(blocks, int):
        return [Run(plain(width(block)), repeat) for block in range(1, blocks + 1)]
    return [Run(width(BLOCK + 1), repeat, blocks)]
