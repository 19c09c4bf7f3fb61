"""Ranges as a box of real axes, two for each variable, and the cells into which it is cut."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import sympy as sp
from flint import arb, fmpq

from nnalg.passes.values.complex.neuron_sums import CenteredBox
from nnalg.scalars import exact
from nnalg.scalars.ranges import Range
from nnalg.support.threads import cached_property
from nnalg.verify.complex.terms.term_balls import between
from nnalg.verify.search.boxes import rational_bounds

#: A value for each real axis.
AxisValues = tuple[fmpq, ...]


class Cell:
    def __init__(
        self, box: CenteredBox, parent: Cell | None = None, axis: int = 0, side: int = 0
    ) -> None:
        self.box = box
        #: This is the lower (side -1) or upper (side 1) half of the parent across the axis.
        self.parent, self.axis, self.side = parent, axis, side
        self.depth: int = parent.depth + 1 if parent else 0
        #: What is known about terms here, for as long as the cell or one of its halves is in use.
        self.notes: dict[object, object] = {}

    @cached_property
    def axes(self) -> frozenset[int]:
        """The axes that have some width."""
        return frozenset(axis for axis, (_, half) in enumerate(self.box) if half)

    def balls(self) -> list[arb]:
        return [enclosing(center - half, center + half) for center, half in self.box]

    def place(self, shares: Sequence[float]) -> AxisValues:
        """The point with these coordinates, each from -1 to 1."""
        pairs = zip(self.box, shares, strict=True)
        return tuple(center + half * fmpq(round(s * 1024), 1024) for (center, half), s in pairs)

    def grid_point(self, number: int) -> AxisValues:
        """One of the corners, the middles of the sides and the centre. The corners come first."""
        axes = sorted(self.axes)
        stops = (-1, 1) if number < 2 ** len(axes) else (-1, 1, 0)
        shares = {
            axis: stops[number // len(stops) ** k % len(stops)] for k, axis in enumerate(axes)
        }
        return self.place([shares.get(axis, 0) for axis in range(len(self.box))])

    def widest(self, axes: frozenset[int]) -> int | None:
        return max(sorted(axes & self.axes), key=lambda axis: self.box[axis][1], default=None)

    def halves(self, axis: int) -> list[Cell]:
        center, half = self.box[axis]
        before, after = self.box[:axis], self.box[axis + 1 :]
        return [
            Cell((*before, (center + side * half / 2, half / 2), *after), self, axis, side)
            for side in (-1, 1)
        ]


class Region:
    """`cell` holds the ranges; it is None if one is unbounded or has symbols in its ends."""

    def __init__(self, ranges: Sequence[Range]) -> None:
        self.symbols = tuple(symbol for symbol, _, _ in ranges)
        self._sides = [
            side
            for _, low, high in ranges
            for side in zip(low.as_real_imag(), high.as_real_imag(), strict=True)
        ]
        #: The numbers of the inputs that have real ranges.
        self.real_inputs = {index for index, side in enumerate(self._sides[1::2]) if side == (0, 0)}
        self.has_symbolic_ends = any(end.free_symbols for side in self._sides for end in side)
        self.cell = None
        if not self.has_symbolic_ends and all(end.is_finite for s in self._sides for end in s):
            ends = [(_bounds(low)[0], _bounds(high)[1]) for low, high in self._sides]
            self.cell = Cell(tuple(((low + high) / 2, (high - low) / 2) for low, high in ends))

    def inside(self, place: AxisValues) -> list[exact.Exact]:
        """The nearest point that is truly in the ranges."""
        moved = []
        for axis, (value, (low, high)) in enumerate(zip(place, self._sides, strict=True)):
            if is_integer := axis % 2 == 0 and self.symbols[axis // 2].is_integer:
                low, high = sp.ceiling(low), sp.floor(high)
            value = fmpq(value.round()) if is_integer else value
            if low.is_finite and value < _bounds(low)[1]:
                value = exact.from_sympy(low)
            elif high.is_finite and value > _bounds(high)[0]:
                value = exact.from_sympy(high)
            moved.append(value)
        return moved

    def point(self, values: Sequence[exact.Exact]) -> dict[sp.Symbol, sp.Expr]:
        parts = [exact.to_sympy(value) for value in values]
        pairs = zip(self.symbols, parts[::2], parts[1::2], strict=True)
        return {symbol: x + sp.I * y for symbol, x, y in pairs}

    def near(self, place: AxisValues) -> str:
        """The place in a few digits, for a message."""
        parts = [round(exact.to_float(value), 8) + 0.0 for value in place]
        return ", ".join(
            f"{symbol} = {x:.6g}{y:+.6g}j" if y else f"{symbol} = {x:.6g}"
            for symbol, x, y in zip(self.symbols, parts[::2], parts[1::2], strict=True)
        )

    def samples(self, count: int) -> list[AxisValues]:
        """Two corners, the centre and seeded points; of all sizes if the ranges are unbounded."""
        axes = len(self._sides)
        shares = np.random.default_rng(0).uniform(-1, 1, (count, axes))
        shares[:3] = np.array([[1], [-1], [0]])[:count]
        if self.cell is not None:
            return [self.cell.place(row) for row in shares]
        sizes = [fmpq(2) ** (index % 16 * (-1) ** index) for index in range(count)]
        return [
            Cell(((fmpq(0), size),) * axes).place(row)
            for size, row in zip(sizes, shares, strict=True)
        ]


def enclosing(low: exact.Exact, high: exact.Exact) -> arb:
    """A ball from low to high, which does not pass an end that is zero."""
    start, end = exact.to_ball(low), exact.to_ball(high)
    return -between(-end, -start) if end <= 0 else between(start, end)


def _bounds(end: sp.Expr) -> tuple[fmpq, fmpq]:
    return rational_bounds(exact.from_sympy(end), bits=64)
