"""Float values of one complex hidden layer whose output weights cancel each other."""

import threading
from functools import cache
from math import ceil, frexp, ldexp

import numpy as np
from flint import acb, acb_mat, arb, fmpq
from numpy.polynomial.chebyshev import chebvander

from nnalg.algebra.layers.activations import Gained
from nnalg.algebra.layers.affine import Affine
from nnalg.algebra.leaf import Leaf
from nnalg.passes.values.complex.neuron_sums import NeuronSum, WeightedNeuron
from nnalg.scalars import exact
from nnalg.scalars.complex import tensors
from nnalg.scalars.complex.double_double import DoubleDouble
from nnalg.scalars.complex.tensors import log2
from nnalg.support.clock import Clock
from nnalg.support.threads import working_precision

# Every value is right to this, relative to itself or to the batch's largest, if that is under 1.
_ACCURACY = 2.0**-53
_LARGE, _DOUBLE_DOUBLE_MASS = 32, 2.0**48
_FLOATS_AT_ONCE, _BALLS_AT_ONCE, _SERIES_AT_ONCE = 2**13, 2**14, 2**18
_SMALLER_BOXES, _PROBES, _SMALLEST_SCALE = 6, 3, 2.0**-700
# Rough times, in units of one neuron at one point in double-double arithmetic.
_BALL_COST, _TERM_COST, _COEFFICIENT_COST = 16, 60, 1 / 30


def cancels(leaf: Leaf) -> bool:
    """Whether the leaf has one complex hidden layer that plain floats do not evaluate well."""
    if leaf.depth != 2 or not any(kind.is_complex for kind in leaf.kinds):
        return False
    with np.errstate(over="ignore"):
        mass = np.abs(leaf.maps[1].floats[0]).sum()
    return bool(max(mass, np.abs(leaf.maps[0].floats[1]).max()) > _LARGE)


class ShallowValues:
    """Takes the cheapest sure way: a polynomial with a proved error, double-doubles, or balls."""

    def __init__(self, leaf: Leaf) -> None:
        (self._first, self._last), (self._activation,) = leaf.maps, leaf.kinds
        self._matrices = cache(lambda bits: [_ball_matrix(layer) for layer in leaf.maps])
        self._sums = cache(self._neuron_sums)
        self._polynomials: dict[float, list[_Polynomial]] = {}
        self._points_seen = 0
        self._latest = np.empty(0), np.empty(0)
        self._batch = threading.local()
        with working_precision(64):
            weights = [abs(exact.to_ball(w)) for row in self._last.exact_rows for _, w in row]
            self._mass = sum(weights, arb(1))
            offsets = sum((abs(exact.to_ball(b)) for b in self._first.exact_bias), arb(1))
        self._bits = 128 + ceil(log2(self._mass * offsets))
        self._fits_double_double = (
            isinstance(self._activation, Gained)
            and all(layer.in_floats for layer in leaf.maps)
            and self._mass < _DOUBLE_DOUBLE_MASS
        )

    def __call__(self, points: np.ndarray) -> np.ndarray:
        """From an (inputs, points) array to an (outputs, points) one."""
        latest = self._latest  # Another thread may replace it meanwhile.
        if not np.array_equal(points, latest[0]):  # The test for rounding asks again.
            self._latest = latest = points.copy(), self._values(points)
        return latest[1].copy()

    def _values(self, points: np.ndarray) -> np.ndarray:
        values = np.full((self._last.rows, points.shape[1]), np.nan, complex)
        pending = np.flatnonzero(np.isfinite(points).all(axis=0))
        self._points_seen += len(pending)
        self._batch.scale = _SMALLEST_SCALE
        methods = [
            self._by_polynomials,
            *[self._by_double_double] * self._fits_double_double,
            self._by_balls,
        ]
        for method in methods:
            if len(pending):
                values[:, pending] = method(points[:, pending].astype(complex))
                pending = pending[np.isnan(values[:, pending]).any(axis=0)]
        return values

    def _checked(self, values: np.ndarray, errors: np.ndarray | float) -> np.ndarray:
        """The values, with NaN for each that may be too far off. They raise the batch's scale."""
        sizes = np.abs(values)
        self._batch.scale = min(
            1.0, np.fmax.reduce(sizes - errors, axis=None, initial=self._batch.scale)
        )
        return np.where(errors <= _ACCURACY * np.maximum(self._batch.scale, sizes), values, np.nan)

    def _by_polynomials(self, points: np.ndarray) -> np.ndarray:
        values = np.full((self._last.rows, points.shape[1]), np.nan, complex)
        axes = np.stack([points.real, points.imag], axis=1).reshape(-1, points.shape[1])
        sizes = np.abs(axes).max(axis=0) * (1 - 2**-44)  # Rounding may overstep a square's edge.
        mantissa, exponent = frexp(min(sizes.max(), 2.0**1000) or 1)
        halves = [ldexp(ceil(8 * mantissa), exponent - 3)]
        halves += [ldexp(1, exponent - step) for step in range(1, _SMALLER_BOXES)]
        for half in sorted({*halves, *self._polynomials}, key=self._preference):
            inside = np.flatnonzero((sizes <= half) & np.isnan(values).any(axis=0))
            for row, polynomial in enumerate(self._models(half, points[:, inside])):
                found = self._checked(*polynomial.floats(axes[:, inside]))
                rough = np.isnan(found)
                found[rough] = self._checked(*polynomial.balls(axes[:, inside[rough]]))
                values[row, inside] = found
        return values

    def _preference(self, half: float) -> tuple[bool, float]:
        return half not in self._polynomials, -half

    def _models(self, half: float, points: np.ndarray) -> list["_Polynomial"]:
        """A polynomial for each output on a square around zero, if they are worth finding."""
        count = points.shape[1]
        if not count or half in self._polynomials:
            return self._polynomials[half] if count else []
        if count < 16:
            return []
        if self._batch.scale == _SMALLEST_SCALE:
            self._by_balls(points[:, :: count // _PROBES + 1])
        goal, sums = arb(self._batch.scale * _ACCURACY / 16), self._sums(half)
        if any(own.left_out or not own.tail(own.order(goal)) <= goal for own in sums):
            return []
        neurons = self._first.rows
        saved: float = neurons * (1 if self._fits_double_double else _BALL_COST)
        saved -= sum(_COEFFICIENT_COST * (own.order(goal) + 1) ** len(own.box) for own in sums) / 4
        if self._points_seen * saved < sum(own.terms(goal) for own in sums) * _TERM_COST:
            return []
        self._polynomials[half] = [_Polynomial(own, goal, half) for own in sums]
        return self._polynomials[half]

    def _neuron_sums(self, half: float) -> list[NeuronSum]:
        box = ((fmpq(0), exact.from_float(half)),) * (2 * self._first.columns)
        weights, biases = _full_rows(self._first), self._first.exact_bias
        return [
            NeuronSum(
                [WeightedNeuron(a, self._activation, weights[j], biases[j]) for j, a in row],
                box,
                bias,
            )
            for row, bias in zip(self._last.exact_rows, self._last.exact_bias, strict=True)
        ]

    def _by_double_double(self, points: np.ndarray) -> np.ndarray:
        assert isinstance(self._activation, Gained)
        first, last = self._first.dense(), self._last.dense()
        weights, amplitudes = [_parts(column) for column in first.T], [_parts(row) for row in last]
        values = np.empty((len(last), points.shape[1]), complex)
        step = max(1, _FLOATS_AT_ONCE // len(first))
        for start in range(0, points.shape[1], step):
            real, imaginary = _parts(self._first.bias)
            for weight, column in zip(weights, points[:, start : start + step, None], strict=True):
                product = _times(weight, _parts(column))
                real, imaginary = real + product[0], imaginary + product[1]
            gain = self._activation.gain(real, (real * real + imaginary * imaginary).inverse_root())
            hidden = gain * real, gain * imaginary
            for row, (amplitude, bias) in enumerate(zip(amplitudes, self._last.bias, strict=True)):
                pairs = zip(_times(amplitude, hidden), _parts(bias), strict=True)
                x, y = ((terms.row_sums() + offset).floats() for terms, offset in pairs)
                values[row, start : start + step] = x + 1j * y
        reach = (np.abs(first).max(axis=0) @ np.abs(points)) + np.abs(self._first.bias).max() + 1
        return self._checked(values, float(self._mass) * reach * 2.0**-100)

    def _by_balls(self, points: np.ndarray) -> np.ndarray:
        values = np.full((self._last.rows, points.shape[1]), np.nan, complex)
        step = max(1, _BALLS_AT_ONCE // self._first.rows)
        for start in range(0, points.shape[1], step):
            block = slice(start, start + step)
            # A value that no precision settles, as at a pole of the activation, stays NaN.
            for bits in (self._bits, self._bits + 1024, 4 * self._bits + 4096):
                unsure = start + np.flatnonzero(np.isnan(values[:, block]).any(axis=0))
                if len(unsure):
                    values[:, unsure] = self._checked(*self._ball_values(points[:, unsure], bits))
        return values

    def _ball_values(self, points: np.ndarray, bits: int) -> tuple[np.ndarray, np.ndarray]:
        with working_precision(bits):
            first, last = self._matrices(bits)
            ones = [acb(1)] * points.shape[1]
            before = first * acb_mat([*points.tolist(), ones])
            hidden = [*map(self._activation.ball, before.entries()), *ones]
            values = (last * acb_mat(last.ncols(), len(ones), hidden)).entries()
        return _centers_and_radii(tensors.tensor_of(values, (last.nrows(), len(ones))))


class _Polynomial:
    """One output on a square around zero. Each method gives values and their errors."""

    def __init__(self, neuron_sum: NeuronSum, goal: arb, half: float) -> None:
        coefficients, tail = neuron_sum.chebyshev(goal, Clock())
        high, radii = _centers_and_radii(coefficients)
        kept = tensors.corner(tensors.trimmed_shape(np.abs(high), float(goal)))
        dropped = np.abs(high)
        dropped[kept] = 0
        self._error = float(tail) + radii.sum() + dropped.sum()
        self._half, self._coefficients, high = half, coefficients[kept], high[kept]
        self._bits = 128 + high.shape[0] * 3 + max(0, frexp(np.abs(high).sum())[1])
        with working_precision(self._bits):
            low = (self._coefficients - high.astype(object)).astype(complex)
        self._long = high.astype(np.clongdouble) + low
        slopes = (np.indices(high.shape) ** 2).sum(axis=0)
        self._rounding = float(
            np.finfo(np.longdouble).eps * (np.abs(high) * (4 + slopes / 4)).sum()
        )

    def floats(self, axes: np.ndarray) -> tuple[np.ndarray, float]:
        values = np.empty(axes.shape[1], complex)
        step = max(1, _SERIES_AT_ONCE * len(self._long) // self._long.size)
        for start in range(0, len(values), step):
            bases = self._bases(axes[:, start : start + step].astype(np.longdouble))
            partial = np.tensordot(bases[0], self._long.real, 1)
            partial = partial + 1j * np.tensordot(bases[0], self._long.imag, 1)
            values[start : start + step] = _contracted(partial, bases[1:])
        return values, self._error + self._rounding

    def balls(self, axes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        values = tensors.zeros(axes.shape[1:])
        step = max(1, _BALLS_AT_ONCE * len(self._long) // self._long.size)
        with working_precision(self._bits + 3 * max(self._long.shape)):
            for start in range(0, len(values), step):
                bases = self._bases(np.frompyfunc(arb, 1, 1)(axes[:, start : start + step]))
                partial = tensors.along(acb_mat(bases[0].tolist()), self._coefficients, 0)
                values[start : start + step] = _contracted(partial, bases[1:])
        centers, radii = _centers_and_radii(values)
        return centers, radii + self._error

    def _bases(self, axes: np.ndarray) -> list[np.ndarray]:
        pairs = zip(axes / self._half, self._long.shape, strict=True)
        return [chebvander(axis, size - 1) for axis, size in pairs]


def _contracted(partial: np.ndarray, bases: list[np.ndarray]) -> np.ndarray:
    for basis in bases:
        partial = (np.moveaxis(partial, (0, 1), (-2, -1)) * basis).sum(axis=-1)
        partial = np.moveaxis(partial, -1, 0)
    return partial


def _centers_and_radii(balls: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return balls.astype(complex), np.frompyfunc(acb.rad, 1, 1)(balls).astype(float)


def _full_rows(layer: Affine) -> list[tuple[exact.Exact, ...]]:
    rows = map(dict, layer.exact_rows)
    return [tuple(row.get(column, exact.ZERO) for column in range(layer.columns)) for row in rows]


def _ball_matrix(layer: Affine) -> acb_mat:
    """[W b] at the current precision."""
    rows = zip(_full_rows(layer), layer.exact_bias, strict=True)
    return acb_mat([[exact.to_ball(entry) for entry in (*row, bias)] for row, bias in rows])


def _parts(values: np.ndarray) -> tuple[DoubleDouble, DoubleDouble]:
    return DoubleDouble(values.real.copy()), DoubleDouble(values.imag.copy())


def _times(
    a: tuple[DoubleDouble, DoubleDouble], b: tuple[DoubleDouble, DoubleDouble]
) -> tuple[DoubleDouble, DoubleDouble]:
    return a[0] * b[0] + -(a[1] * b[1]), a[0] * b[1] + a[1] * b[0]
