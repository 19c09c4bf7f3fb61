"""Output weights in complex128, by regularised least squares on a fixed first layer."""

from math import ceil, hypot, pi, sqrt

import numpy as np

from nnalg.algebra.layers.activations import Activation
from nnalg.algebra.leaf import Leaf
from nnalg.cvnn.constructions.specification import Specification, complex_grid
from nnalg.scalars import exact
from nnalg.support.threads import working_precision
from nnalg.verify.complex.patches.chebyshev import grid_axes

_REGULARISATION = 1e-16
_WORK_PER_PRODUCT, _WORK_PER_ENTRY = 3e-10, 2e-7
_SAMPLES_PER_NEURON = 4
_CHECKED_SAMPLES = 8192


def fitted(spec: Specification, activation: Activation, neurons: int) -> tuple[Leaf, float] | None:
    """The network, and the largest error of a plain forward pass on a finer grid.

    None if the numbers leave the range of floats.
    """
    from scipy.linalg import qr, solve_triangular

    axes = max(1, sum(map(bool, spec.halves)))
    side = ceil((_SAMPLES_PER_NEURON * neurons) ** (1 / axes) - 1e-9)

    def sampled(count: int) -> tuple[np.ndarray, np.ndarray]:
        """The neurons' values and the target's, each with a row for each point of a grid."""
        with working_precision(spec.bits):
            wanted = np.array([v.ravel() for v in spec.samples(count, with_edges=True)], complex)
            points = complex_grid(grid_axes(spec.box, spec.counts(count), with_edges=True))
        return activation.floats(points.T @ weights.T + biases), wanted.T

    with np.errstate(all="ignore"):
        weights, biases = _first_layer(spec, activation, neurons)
        hidden, wanted = sampled(side)
        norm = np.linalg.norm(hidden)
        penalty = np.eye(neurons, neurons + wanted.shape[1]) * _REGULARISATION * norm
        system = np.vstack([np.hstack([hidden, wanted]), penalty])
        if not np.isfinite(system).all() or not penalty.any():
            return None
        spec.clock.spend(system.size * (neurons * _WORK_PER_PRODUCT + _WORK_PER_ENTRY))
        # The triangular factor keeps digits that the normal equations and a pseudo-inverse lose.
        factor = qr(system, overwrite_a=True, mode="r")[0][:neurons]
        amplitudes = solve_triangular(factor[:, :neurons], factor[:, neurons:], check_finite=False)
        hidden, wanted = sampled(
            max(side + 1, min(2 * side + 1, int(_CHECKED_SAMPLES ** (1 / axes))))
        )
        error = np.abs(hidden @ amplitudes - wanted).max()
    if not np.isfinite(error):
        return None
    layers = [(weights, biases), (amplitudes.T, np.zeros(wanted.shape[1]))]
    return Leaf(layers, activation), float(error)


def _first_layer(
    spec: Specification, activation: Activation, neurons: int
) -> tuple[np.ndarray, np.ndarray]:
    """Weights that keep every neuron's input near the activation's point, where it is smooth."""
    inputs = spec.inputs
    reach = activation.radius * min(1 / 2, inputs * neurons ** (1 / (2 * inputs)) / 40)
    halves = [exact.to_float(half) for _, half in spec.box]
    corners = np.array([hypot(x, y) or 1 for x, y in zip(halves[::2], halves[1::2], strict=True)])
    mantissas, exponents = np.frexp(reach / inputs / corners)
    # Short weights make the biases exact where the centres are short, so that the neurons agree
    # there. The certificate then needs one series of the activation, not one for each neuron.
    short = (_in_unit_discs(inputs, neurons) * mantissas).astype(np.complex64)
    weights = short.astype(complex) * np.ldexp(1.0, exponents)
    centers = np.array([exact.to_float(center) for center in spec.centers])
    return weights, complex(activation.point) - weights @ centers


def _in_unit_discs(inputs: int, count: int) -> np.ndarray:
    """Evenly spread points: a spiral for one disc, and a Kronecker sequence for several."""
    steps = np.arange(count)[:, None]
    if inputs == 1:
        return np.sqrt((steps + 0.5) / count) * np.exp(1j * pi * (3 - sqrt(5)) * steps)
    root = np.roots([1, *[0] * (2 * inputs - 1), -1, -1]).real.max()
    shares = (0.5 + (steps + 1) * root ** -np.arange(1.0, 2 * inputs + 1)) % 1
    return np.sqrt(shares[:, ::2]) * np.exp(2j * pi * shares[:, 1::2])
