"""Polynomials near the target, as Chebyshev coefficients with one tensor for each output."""

from math import inf

import numpy as np
from flint import acb, acb_mat, arb, fmpq

from nnalg.cvnn.constructions.specification import Specification, largest
from nnalg.cvnn.constructions.stencil_size import require_room
from nnalg.scalars.complex import tensors
from nnalg.support.errors import NnalgError, brief
from nnalg.support.threads import working_precision
from nnalg.verify.complex.patches.chebyshev import chebyshev_points, transformed
from nnalg.verify.complex.patches.continuation import degrees

Polynomials = list[np.ndarray]

_CHECKED_POINTS = 70_000


def tapered(spec: Specification, order: int) -> Polynomials:
    """The de la Vallee-Poussin sum: it keeps degrees up to `order`, and fades out by twice that."""
    outputs = _coefficients(spec, 4 * order, 2 * order)
    taper = np.array([min(fmpq(1), 2 - fmpq(k, order)) for k in range(2 * order)])
    with working_precision(spec.bits):
        for output in outputs:
            for factors in np.ix_(*(taper[:length] for length in output.shape)):
                output *= factors
    return list(map(_centers, outputs))


def truncated(spec: Specification, order: int) -> Polynomials:
    """The Chebyshev series up to `order` in each real variable."""
    return _coefficients(spec, 4 * order, order + 1)


def by_total_degree(spec: Specification, degree: int) -> Polynomials:
    """The Chebyshev series up to this total degree."""
    # Few different grids occur, so that a search over degrees can reuse their samples.
    outputs = _coefficients(spec, _grid_side(spec, degree + 2), degree + 1)
    for output in outputs:
        output[sum(np.indices(output.shape, sparse=True)) > degree] = acb(0)
    return outputs


def exactly(spec: Specification) -> Polynomials:
    """The target itself, which must be a polynomial in the variables and their conjugates."""
    degree = max(axis_degrees(spec))
    if degree == inf:
        raise NnalgError(
            f"{brief(spec.target)} is not a polynomial in the variables and their conjugates. "
            "Use cvnn.analytic or cvnn.smooth, or approximate(..., activation=...)."
        )
    require_room([int(degree)] * spec.inputs)
    return _coefficients(spec, int(degree) + 1, int(degree) + 1)


def sampled_error(spec: Specification, outputs: Polynomials) -> arb:
    """The largest error on a grid that has the edges and the centre. It only guides the search."""
    side = _grid_side(spec, max(outputs[0].shape)) | 1
    errors = []
    with working_precision(spec.bits):
        for values, wanted in zip(outputs, spec.samples(side, with_edges=True), strict=True):
            for axis, count in enumerate(wanted.shape):
                points = chebyshev_points(count, with_edges=True)
                basis = [
                    [x.chebyshev_t(k).mid() for k in range(values.shape[axis])] for x in points
                ]
                values = tensors.along(acb_mat(basis), values, axis)
            errors.append(values - wanted)
    return largest(errors)


def in_powers(spec: Specification, chebyshev: np.ndarray) -> np.ndarray:
    """The coefficients of the powers of the scaled real variables."""
    return tensors.chebyshev_to_powers(chebyshev, spec.halves)


def axis_degrees(spec: Specification) -> list[float]:
    """At least the target's degree in each real axis; infinite where it is no polynomial."""
    axes = 2 * spec.inputs
    known = [degrees(term, axes) for term in spec.terms] or [[inf] * axes]
    return [max(own) for own in zip(*known, strict=True)]


def highest_degrees(outputs: Polynomials) -> list[int]:
    """The total degree in the two axes of each variable."""
    places = np.hstack([np.nonzero(tensors.present(output)) for output in outputs])
    return [int(own.max(initial=0)) for own in places[::2] + places[1::2]]


def _grid_side(spec: Specification, least: int) -> int:
    """Up to four times `least`, as far as the number of axes allows."""
    axes = max(1, sum(map(bool, spec.halves)))
    return max(least, min(2 << (least - 1).bit_length(), int(_CHECKED_POINTS ** (1 / axes))))


def _coefficients(spec: Specification, count: int, kept: int) -> Polynomials:
    """The first coefficients of the interpolant at `count` points an axis, as exact numbers."""
    with working_precision(spec.bits):
        outputs = [transformed(values, kept) for values in spec.samples(count)]
    return list(map(_centers, outputs))


def _centers(balls: np.ndarray) -> np.ndarray:
    """Exact numbers in the balls, zero where possible. The stencil would blow up any radius."""

    def center(value: acb) -> acb:
        return acb(*(arb(0) if 0 in part else part.mid() for part in (value.real, value.imag)))

    return tensors.tensor_of(map(center, balls.flat), balls.shape)
