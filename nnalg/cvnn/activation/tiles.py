"""The activation of Theorem 4.2, which holds every polynomial on a tile of its own.

Around 3 * index it is the polynomial with that index, and around 0 it is exp(re(u)).
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache, reduce
from math import comb
from typing import Any, NamedTuple

import numpy as np
import sympy as sp
from flint import acb, acb_mat, acb_poly, arb, ctx, fmpq

from nnalg.algebra.layers.activations import Activation
from nnalg.scalars import exact
from nnalg.scalars.balls import Ball, rational_end
from nnalg.scalars.complex import tensors
from nnalg.scalars.complex.expansions import Offsets, ScaledSeries, WirtingerSeries
from nnalg.scalars.complex.gaussian import parts_of
from nnalg.scalars.exact import Exact
from nnalg.support import limits
from nnalg.support.threads import working_precision
from nnalg.verify.complex.terms.term_balls import UNDEFINED

# The cutoff is 1 up to the first distance from a tile's centre, and 0 from the second.
_FLAT, _EDGE = fmpq(11, 10), fmpq(14, 10)
_VALUE_BITS = 256


class Tile(NamedTuple):
    """The sum of (a + ib) x^p y^q / denominator over the terms {(p, q): (a, b)}."""

    denominator: int
    terms: Mapping[tuple[int, int], tuple[int, int]]

    def encoded(self) -> int:
        """Its index in hexadecimal: a 1, and then numbers in base 15 with an F between each two."""
        numbers = [self.denominator - 1]
        for powers, parts in self.terms.items():
            if any(parts):
                numbers += [*powers, *(2 * v if v >= 0 else -2 * v - 1 for v in parts)]
        return int("1" + "F".join(np.base_repr(v, 15) if v else "" for v in numbers), 16)

    @property
    def degree(self) -> int:
        return max(map(sum, self.terms), default=0)


@lru_cache(maxsize=2 * limits.DIRECTIONS)
def tile_at(index: int) -> Tile:
    pieces = f"{index:x}"[1:].split("f")
    first, *rest = (reduce(lambda v, digit: 15 * v + int(digit, 15), piece, 0) for piece in pieces)
    terms: dict[tuple[int, int], tuple[int, int]] = {}
    for p, q, *codes in zip(*[iter(rest)] * 4, strict=False):
        limits.require(p + q, limits.TILE_DEGREE, "powers on this tile of the special activation")
        a, b = (-(code + 1) // 2 if code % 2 else code // 2 for code in codes)
        before = terms.get((p, q), (0, 0))
        terms[p, q] = before[0] + a, before[1] + b
    return Tile(first + 1, terms)


class special_activation(sp.Function):
    """The activation in a formula. At a number it becomes its value."""

    @classmethod
    def eval(cls, value: sp.Expr) -> sp.Expr | None:
        if not value.is_number:
            return None
        return exact.to_sympy(SpecialActivation().exact(exact.from_sympy(value)))


class SpecialActivation(Activation):
    """A smooth admissible activation whose biases select polynomials."""

    name = "special"
    is_complex = reads_long_biases = True
    point, radius = sp.S.Zero, 1.0

    def floats(self, values: np.ndarray) -> np.ndarray:
        with working_precision(_VALUE_BITS):
            return np.vectorize(lambda u: complex(self.ball(acb(u))), [complex])(values + 0j)

    def ball(self, value: Ball) -> Ball:
        if not value.is_finite() or not value.real.rad() < 1:
            return UNDEFINED
        index = _nearest_tile(rational_end(value.real.mid()))
        x, y = value.real - 3 * index, value.imag
        if not abs(x) < 3 - _EDGE:
            return UNDEFINED
        cutoff = _cutoff(x) * _cutoff(y)
        if index < 0 or cutoff.is_zero():
            return acb(0)
        if index == 0:
            return acb(cutoff * x.exp())
        tile, rows = _in_balls(index)
        # Once the bias is gone, so is the need for its many bits.
        with working_precision(min(ctx.prec, max(_VALUE_BITS, ctx.prec - index.bit_length()))):
            return cutoff * acb_poly([row(+x) for row in rows])(+y) / tile.denominator

    def exact(self, value: Exact) -> Exact:
        real, y = parts_of(value)
        index = _nearest_tile(real)
        x = real - 3 * index
        cutoff = _exact_cutoff(x) * _exact_cutoff(y)
        if index < 0 or not cutoff:
            return exact.ZERO
        if index == 0:
            return cutoff * exact.from_sympy(sp.exp(exact.to_sympy(x)))
        tile = tile_at(index)
        xs, ys = tensors.powers(x, tile.degree), tensors.powers(y, tile.degree)
        terms = (
            exact.gaussian(fmpq(a), fmpq(b)) * (xs[p] * ys[q])
            for (p, q), (a, b) in tile.terms.items()
        )
        return cutoff * sum(terms, exact.ZERO) / tile.denominator

    def formula(self, value: sp.Expr) -> sp.Expr:
        return special_activation(value)

    def expansion(self, center: Exact, offsets: Offsets) -> list[ScaledSeries] | None:
        index = _nearest_tile(parts_of(center)[0])
        shift = center - 3 * index
        box = offsets.box + exact.to_ball(shift)
        if index < 0 or not (abs(box.real) <= _FLAT and abs(box.imag) <= _FLAT):
            return None
        if index == 0:
            return [ScaledSeries(acb(exact.to_ball(shift).real.exp()), acb(8), _EXPONENTIAL)]
        tile = tile_at(index)
        # Re-centred, a term is at most (|shift| + |u|)^degree in its sizes.
        mass = sum((abs(acb(*parts)) for parts in tile.terms.values()), arb(0)) / tile.denominator
        series = _TileSeries(tile, shift, (mass * 3**tile.degree).upper(), tile.degree)
        return [ScaledSeries(acb(1), acb(1), series)]

    def source(self) -> str:
        return "cvnn.SpecialActivation()"


@dataclass(frozen=True, eq=False)
class _TileSeries(WirtingerSeries):
    tile: Tile
    shift: Exact
    size: arb
    degree: int

    def table(self, order: int) -> np.ndarray:
        side = max(order, self.degree) + 1
        powers = tensors.zeros((side, side))
        for place, parts in self.tile.terms.items():
            powers[place] = acb(*parts) / self.tile.denominator
        for axis, part in enumerate(parts_of(self.shift)):
            if part:
                steps = tensors.powers(exact.to_ball(part), side)
                rows = [[comb(p, j) * steps[abs(p - j)] for p in range(side)] for j in range(side)]
                powers = tensors.along(acb_mat(rows), powers, axis)
        return tensors.from_real(powers)[: order + 1, : order + 1]


class _Exponential(WirtingerSeries):
    """exp(4v + 4 conj(v)), whose terms of degree s add up to (8|v|)^s / s!."""

    size = arb(420)

    def table(self, order: int) -> np.ndarray:
        row = np.array([acb(4) ** k / arb.fac_ui(k) for k in range(order + 1)])
        return np.multiply.outer(row, row)


_EXPONENTIAL = _Exponential()


def _nearest_tile(real: Exact) -> int:
    return exact.floor(real / 3 + fmpq(1, 2))


@lru_cache(maxsize=2 * limits.DIRECTIONS)
def _in_balls(index: int) -> tuple[Tile, list[acb_poly]]:
    """The tile, and its numerator as a polynomial in x for each power of y."""
    tile = tile_at(index)
    rows = [acb_poly() for _ in range(1 + max((q for _, q in tile.terms), default=0))]
    for (p, q), parts in tile.terms.items():
        rows[q][p] = acb(*parts)
    return tile, rows


def _cutoff(t: arb) -> arb:
    inner, outer = abs(t) - _FLAT, _EDGE - abs(t)
    if inner <= 0 or outer <= 0:
        return arb(1 if inner <= 0 else 0)
    # exp(-1/s) rises with s, so its values at a ball's ends enclose it.
    rising, falling = (
        _smooth_ramp(s.lower()).union(_smooth_ramp(s.upper())) for s in (inner, outer)
    )
    share = falling / (falling + rising)
    return share if share.is_finite() else arb(0.5, 0.5)


def _smooth_ramp(s: arb) -> arb:
    return (-1 / s).exp() if s > 0 else arb(0)


def _exact_cutoff(t: Exact) -> Any:
    inner, outer = abs(t) - _FLAT, _EDGE - abs(t)
    if inner <= 0 or outer <= 0:
        return exact.ONE if inner <= 0 else exact.ZERO
    return exact.from_sympy(1 / (1 + sp.exp(exact.to_sympy(1 / outer - 1 / inner))))
