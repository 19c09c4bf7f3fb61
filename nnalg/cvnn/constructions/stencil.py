"""Theorem 3.1: a polynomial as differences, in the weight w, of the activation at w z + c.

At w = 0 the Wirtinger derivative of order (a, l) in w is z^a conj(z)^l times a constant. Central
differences of a small step stand in for the derivatives, with one neuron for each point they use.
"""

from collections.abc import Sequence
from math import ceil, comb, factorial, floor, log2
from typing import NamedTuple

import numpy as np
from flint import acb, acb_mat, arb, fmpq

from nnalg.algebra.layers.activations import Activation
from nnalg.algebra.leaf import Leaf
from nnalg.cvnn.activation.admissibility import taylor_coefficients
from nnalg.cvnn.constructions.polynomials import Polynomials, in_powers
from nnalg.cvnn.constructions.specification import Specification, shallow
from nnalg.cvnn.constructions.stencil_size import ADVICE, neuron_count, require_room
from nnalg.scalars import exact
from nnalg.scalars.complex import tensors
from nnalg.scalars.complex.gaussian import short_value
from nnalg.support import limits
from nnalg.support.threads import working_precision

# The rule for the step holds for activations whose series converge at least this far.
_USUAL_RADIUS = 2


class Stencil(NamedTuple):
    """The points |j| + |k| <= its degree in each variable, at steps of 2^-step_bits."""

    degrees: Sequence[int]
    step_bits: int
    #: Of each output weight.
    bits: int


def stencil_for(
    spec: Specification, activation: Activation, degrees: Sequence[int], mass: arb, error: arb
) -> Stencil:
    """The step and precision for a polynomial whose terms' sizes add up to at most `mass`."""
    require_room(degrees)
    total = sum(degrees)
    digits = max(8, tensors.log2(mass.max(1) / error))
    finer = max(0, ceil(log2(_USUAL_RADIUS / activation.radius)))
    step_bits = ceil((digits + 3 * log2(total + 1)) / 2) + finer
    # A wider activation has smaller derivatives, so its differences cancel more digits.
    wider = max(0, floor(log2(activation.radius / _USUAL_RADIUS)))
    bits = total * (step_bits + wider) + wider + ceil(digits) + 32
    stored = bits * neuron_count(degrees) * max(1, len(spec.terms))
    limits.require(stored, limits.STORED_BITS, "bits in the output weights", ADVICE)
    return Stencil(degrees, step_bits, bits)


def mass_of(spec: Specification, outputs: Polynomials, degrees: Sequence[int]) -> arb:
    """The largest sum, over an output's terms p z^a conj(z)^l, of their sizes at a corner."""
    require_room(degrees)
    masses = []
    with working_precision(spec.bits):
        for output in outputs:
            terms = _in_conjugates(spec, output, degrees)
            places = np.nonzero(tensors.present(terms))
            corner = np.array(tensors.powers(arb(2).sqrt(), sum(degrees)))
            masses.append(sum(abs(terms[places]) * corner[sum(places)], arb(0)).upper())
    return max(masses)


def differenced(
    spec: Specification,
    activation: Activation,
    outputs: Polynomials,
    stencil: Stencil,
    keep_idle: bool = True,
) -> Leaf:
    """The network for the polynomials; if not `keep_idle`, only the neurons that they use."""
    # The changes of basis cancel a few bits for each degree.
    with working_precision(stencil.bits + 8 * sum(stencil.degrees) + 64):
        grids = [_amplitudes(spec, activation, output, stencil) for output in outputs]
    radii = np.repeat(stencil.degrees, 2)[:, None]
    offsets = np.indices(grids[0].shape).reshape(len(radii), -1) - radii
    in_diamond = (abs(offsets[::2]) + abs(offsets[1::2]) <= radii[::2]).all(axis=0)
    with working_precision(stencil.bits):
        amplitudes = np.array([np.frompyfunc(short_value, 1, 1)(g.flat[in_diamond]) for g in grids])
    kept = (np.count_nonzero(amplitudes, axis=0) > 0) | keep_idle
    kept[0] |= not kept.any()
    step = fmpq(1, 2**stencil.step_bits)
    weights = [
        [exact.gaussian(j * step, k * step) for j, k in zip(point[::2], point[1::2], strict=True)]
        for point in offsets[:, in_diamond].T[kept].tolist()
    ]
    first = spec.first_layer(weights, [exact.from_sympy(activation.point)] * len(weights))
    return shallow(first, activation, amplitudes[:, kept].tolist())


def _in_conjugates(
    spec: Specification, chebyshev: np.ndarray, degrees: Sequence[int]
) -> np.ndarray:
    shape = [degree + 1 for degree in degrees for _ in "xy"]
    powers = in_powers(spec, chebyshev[tensors.corner(shape)])
    return tensors.from_real(tensors.padded(powers, shape))


def _amplitudes(
    spec: Specification, activation: Activation, chebyshev: np.ndarray, stencil: Stencil
) -> np.ndarray:
    terms = _in_conjugates(spec, chebyshev, stencil.degrees)
    places = np.array(np.nonzero(tensors.present(terms)))
    orders = places[::2].sum(axis=0), places[1::2].sum(axis=0)
    table = taylor_coefficients(activation, *orders)
    factorials = np.array([factorial(k) for k in range(sum(stencil.degrees) + 1)], object)
    terms[tuple(places)] /= table * factorials[orders[0]] * factorials[orders[1]]
    grid = tensors.to_real(terms, conjugated=True)
    for axis in range(grid.ndim):
        spec.clock.check("assembling the output weights")
        grid = tensors.along(
            _differences(stencil.degrees[axis // 2], stencil.step_bits), grid, axis
        )
    return grid


def _differences(degree: int, step_bits: int) -> acb_mat:
    """Column p is the central difference for half the derivative, applied p times."""
    matrix = acb_mat(2 * degree + 1, degree + 1)
    for p in range(degree + 1):
        scale = acb(2) ** (p * (step_bits - 2))
        for r in range(p + 1):
            matrix[degree + 2 * r - p, p] = scale * ((-1) ** (p - r) * comb(p, r))
    return matrix
