"""A complex activation near a point, as power series in the offset u and its conjugate."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from flint import acb, arb, fmpq

from nnalg.scalars.complex.tensors import powers, tensor_of, zeros


class WirtingerSeries(ABC):
    """The sum of table[a, l] v^a conj(v)^l. Neurons with equal series are summed together."""

    #: The terms of total degree s add up to at most size * (s + 1) * |v|^s.
    size: arb
    #: The total degree, if the series ends.
    degree: int | None = None

    @abstractmethod
    def table(self, order: int) -> np.ndarray:
        """A square array of balls that is right wherever a + l <= order."""


class ScaledSeries(NamedTuple):
    """factor * series(u / unit)."""

    factor: acb
    unit: acb
    series: WirtingerSeries


class Offsets(NamedTuple):
    """Where u may be: in a box around zero, and in a disc."""

    box: acb
    reach: arb

    @classmethod
    def disc(cls, reach: arb) -> "Offsets":
        return cls(acb(arb(0, reach), arb(0, reach)), reach)


@dataclass(frozen=True)
class Binomials(WirtingerSeries):
    """(1 + v)^(p/2) (1 + conj(v))^(q/2), for -2 <= p, q <= 3."""

    p: int
    q: int
    size = arb(2.25)

    def table(self, order: int) -> np.ndarray:
        return np.multiply.outer(_binomials(self.p, order), _binomials(self.q, order))


class _LinearSeries(WirtingerSeries):
    size, degree = arb(1), 1

    def table(self, order: int) -> np.ndarray:
        return np.multiply.outer(_binomials(2, order), _binomials(0, order))


_LINE = _LinearSeries()


def power_part(weight: float | fmpq, p: int, q: int, center: acb) -> ScaledSeries:
    """weight * w^(p/2) conj(w)^(q/2) around w = center, for an even p - q >= 0."""
    factor = weight * center ** ((p - q) // 2) * abs(center) ** q
    return ScaledSeries(factor, center, _LINE if (p, q) == (2, 0) else Binomials(p, q))


def taylor_table(parts: Sequence[ScaledSeries], order: int) -> np.ndarray:
    """The coefficients of u^a conj(u)^l in the sum of the parts, wherever a + l <= order."""
    total = zeros((order + 1, order + 1))
    for factor, unit, series in parts:
        scales = tensor_of(powers(1 / unit, order), (order + 1,))
        total += series.table(order) * np.multiply.outer(scales * factor, scales.conjugate())
    return total


def _binomials(halves: int, order: int) -> np.ndarray:
    values = [fmpq(1)]
    for k in range(order):
        values.append(values[-1] * (fmpq(halves, 2) - k) / (k + 1))
    return tensor_of(map(acb, values), (order + 1,))
