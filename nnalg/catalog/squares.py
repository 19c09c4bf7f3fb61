"""Squares and products: Phi, Sqr and Prd.

Their weights cancel almost totally, so floats evaluate them by closed forms. Phi(k) joins the
points of x^2 on the grid 2^-k by chords; Sqr does so on the grid h inside [-R, R].
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import sympy as sp
from flint import arb, fmpq

from nnalg.algebra.construction import Construction, Kernel
from nnalg.algebra.layers.layer_runs import Run
from nnalg.algebra.leaf import Leaf
from nnalg.algebra.network import Network
from nnalg.algebra.parameters import counted, read_accuracy, read_count, read_real
from nnalg.catalog.basic import Aff
from nnalg.catalog.levels import M_phi, M_prd, M_sqr, shrink_factor, square_accuracy
from nnalg.scalars import exact
from nnalg.scalars.balls import ball
from nnalg.scalars.exact import Exact
from nnalg.scalars.hinges import Hinges, require_few_pieces
from nnalg.scalars.numbers import Scalar
from nnalg.support import limits
from nnalg.support.clock import charged
from nnalg.support.errors import NnalgError
from nnalg.support.threads import working_precision

_SMALLEST_FLOAT = 5e-324


class Phi(Construction, closed_forms=True):
    """x^2 on [0, 1] to within 4^-(k+1), and relu(x) elsewhere. `Phi(eps=...)` chooses k."""

    def __init__(self, k: Scalar = None, eps: Scalar = None) -> None:
        if (k is None) == (eps is None):
            raise NnalgError("Phi takes either k or eps: write Phi(4) or Phi(eps=0.001).")
        if eps is None:
            k = read_count(k, "k of Phi (an accuracy is written eps=...)", 1)
            self._describe((k, None), depth=counted(k, 1) + 1)
        else:
            eps = read_real(eps, "eps of Phi", above=0)
            self._describe((None, eps), depth=M_phi(eps) + 1)

    @staticmethod
    def layers_around(c: Any) -> tuple[tuple[Any, Any], ...]:
        """The first layer, a middle one and the last, for the weight c = 2^(1-2j) of level j."""
        bias, tent, remainder = [0, -0.5, -1, 0], [2, -4, 2, 0], [-c, 2 * c, -c, 1]
        return ([[1]] * 4, bias), ([tent, tent, tent, remainder], bias), ([remainder], 0)

    def definition(self) -> Network:
        k = self._levels()
        if self.arguments[0] is None:
            return Phi(k)
        layers = [self.layers_around(fmpq(2, 4**level)) for level in range(1, k + 1)]
        return Leaf([layers[0][0], *(level[1] for level in layers[:-1]), layers[-1][2]])

    def hidden_runs(self) -> list[Run]:
        return [Run(4, self.hidden)]

    def written_arguments(self) -> tuple[Sequence[Any], dict[str, Any]]:
        k, eps = self.arguments
        return ((k,), {}) if eps is None else ((), {"eps": eps})

    def kernel(self) -> Kernel:
        step = max(0.5 ** min(self.hidden, 1100), _SMALLEST_FLOAT)

        def run(x: np.ndarray) -> np.ndarray:
            offset = np.mod(x, step)
            return np.where((x > 0) & (x < 1), x * x + offset * (step - offset), np.maximum(x, 0))

        return Kernel(run)

    def exact_values(self, values: tuple[Exact, ...]) -> tuple[Exact, ...]:
        return (phi_value(values[0], self._levels()),)

    def hinges_between(self, low: Exact, high: Exact, most: int) -> Hinges:
        return phi_hinges(self._levels(), low, high, most)

    def _levels(self) -> int:
        limits.require(self.known(self.hidden), limits.LEVELS, "layers in a Phi")
        return int(self.hidden)


def phi_value(x: Exact, levels: int) -> Exact:
    """Phi(levels) at an exact point."""
    if not exact.ZERO < x < exact.ONE:
        return x if x > 0 else exact.ZERO
    step = fmpq(1, 2**levels)
    left = step * exact.floor(x / step)
    return x * (2 * left + step) - left * (left + step)


def phi_hinges(levels: int, low: Exact, high: Exact, most: int) -> Hinges:
    """Phi(levels), right between two inputs."""
    cells, step = 2**levels, fmpq(1, 2**levels)
    first, last = (exact.floor(min(max(x, exact.ZERO), exact.ONE) * cells) for x in (low, high))
    require_few_pieces(last - first, most)
    knots = [index * step for index in range(first - 1, last + 3)]
    values = [phi_value(knot, levels) for knot in charged(knots, 3e-6)]
    slopes = [(right - left) * cells for left, right in pairwise(charged(values, 1e-6))]
    turns = zip(knots[1:], pairwise(slopes), strict=False)
    bends = [(knot, after - before) for knot, (before, after) in turns if after != before]
    return Hinges(slopes[0], values[0] - slopes[0] * knots[0], bends)


class Sqr(Construction, closed_forms=True):
    """x^2 to within eps * max(1, |x|^q), on the whole line."""

    def __init__(self, q: Scalar = None, eps: Scalar = None) -> None:
        pair = read_accuracy("Sqr", q, eps)
        self._describe(pair, depth=M_sqr(*pair) + 1, pair=pair)

    def definition(self) -> Network:
        q, eps = self.arguments
        if isinstance(self.hidden, int):
            limits.require(self.hidden, limits.LEVELS, "layers in a Sqr", "Try a larger q or eps.")
        alpha = shrink_factor(q, eps)
        # The paper writes Phi(eps * alpha^2). Its M is this network's, already decided.
        square = Aff(alpha**-2, 0) @ Phi(self.hidden)
        return square @ Aff(alpha, 0) + square @ Aff(-alpha, 0)

    def hidden_runs(self) -> list[Run]:
        return [Run(8, self.hidden)]

    def kernel(self) -> Kernel:
        q, eps = self.arguments
        reach, step = _grid(q, eps, self.hidden)

        def run(x: np.ndarray) -> np.ndarray:
            size = np.abs(x)
            return np.where(size < reach, x * x + _chord_gap(size, step), reach * size)

        return Kernel(run)


class Prd(Construction, closed_forms=True):
    """x y to within eps * max(1, |x|^q, |y|^q), on the whole plane."""

    def __init__(self, q: Scalar = None, eps: Scalar = None) -> None:
        pair = read_accuracy("Prd", q, eps)
        self._describe(pair, input_dim=2, depth=M_prd(*pair) + 1, pair=pair)

    def definition(self) -> Network:
        q, eps = self.arguments
        square, half = Sqr(q, square_accuracy(q, eps)), sp.S.Half
        return (
            half * (square @ Aff([1, 1], 0))
            + -half * (square @ Aff([1, 0], 0))
            + -half * (square @ Aff([0, 1], 0))
        )

    def hidden_runs(self) -> list[Run]:
        return [Run(24, self.hidden)]

    def kernel(self) -> Kernel:
        q, eps = self.arguments
        reach, step = _grid(q, square_accuracy(q, eps), self.hidden)

        def run(pair: np.ndarray) -> np.ndarray:
            cells = pair / step
            cells -= np.floor(cells)
            u, v = cells
            gap = u * v
            gap -= np.maximum(u + v - 1, 0)  # min(uv, (1-u)(1-v))
            gap *= step * step
            product = pair[0] * pair[1] - gap
            if not 2 * max(pair.max(), -pair.min()) < reach:
                x, y = pair
                outside = np.maximum(np.abs(pair).max(axis=0), np.abs(x + y)) > reach
                product[outside] = _far_product(x[outside], y[outside], reach, step)
            return product[None]

        return Kernel(run)


def _grid(q: sp.Expr, eps: sp.Expr, levels: int) -> tuple[float, float]:
    """R and h of Sqr(q, eps). R may overflow to infinity, which the closed forms allow."""
    with working_precision(128 + levels.bit_length()):
        reach = ball(2 / eps) ** ball(1 / (q - 2))
        return float(reach), max(float(reach / arb(2) ** levels), 1e-160)


def _chord_gap(size: np.ndarray, step: float) -> np.ndarray:
    cell = size / step
    cell -= np.floor(cell)
    gap: np.ndarray = step * step * cell * (1 - cell)
    return gap


def _far_product(x: np.ndarray, y: np.ndarray, reach: float, step: float) -> np.ndarray:
    """Prd where a square has left its grid. Writing Sqr(u) = R|u| - sag(u) avoids cancellation."""

    def sag(value: np.ndarray) -> np.ndarray:
        size = np.minimum(np.abs(value), reach)
        return np.where(size < reach, size * (reach - size) - _chord_gap(size, step), 0)

    corner = np.where((x < 0) != (y < 0), -reach * np.minimum(np.abs(x), np.abs(y)), 0)
    product: np.ndarray = corner - (sag(x + y) - sag(x) - sag(y)) / 2
    return product
